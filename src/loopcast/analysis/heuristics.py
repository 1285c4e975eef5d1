"""Which way a branch is likely to go, by the look of it alone.

Each rule gives the chance that the condition holds, or none. As in Wu and Larus's method, the chances of the rules
that apply are combined as independent evidence.
"""

import math
import struct

from loopcast.analysis.dependence import Dependence
from loopcast.analysis.flow import Flow
from loopcast.ir.model import CALLS, Block, Instruction
from loopcast.ir.syntax import integer

_EQUAL = 0.375  # LLVM's figure, for integers and pointers.
_RARE = 0.01  # A real number that is exactly some value, next to zero, or not a number.
_NEW_RECORD = 0.1  # The k-th of a series of values is the largest so far with a chance of 1 in k.
_PRINTS = 0.2
_TINY = 1e-6
_PRINTING = frozenset({"output", "begin output"})


def condition_chance(graph: Dependence, block: Block) -> float:
    """For a block that ends in a two-way `br`."""
    flow = graph.flows[block.function]
    yes, no = flow.successors[block]
    test = flow.instruction(block.terminator.args[0])
    evidence = [_PRINTS if arm is yes else 1 - _PRINTS for arm in (yes, no) if _prints(graph, block, arm)]
    if test and test.op in ("icmp", "fcmp"):
        evidence += [_by_comparison(test), _by_record(flow, test, yes, no)]
    holds, fails = math.prod(evidence), math.prod(1 - chance for chance in evidence)
    return holds / (holds + fails)


def _by_comparison(test: Instruction) -> float:
    relation, right = test.detail[-2:], test.args[1]
    if test.detail in ("uno", "ord"):
        return _RARE if test.detail == "uno" else 1 - _RARE
    if relation in ("eq", "ne"):
        unlikely = _RARE if test.op == "fcmp" else _EQUAL
        return unlikely if relation == "eq" else 1 - unlikely
    if test.op == "icmp":
        below = _EQUAL if integer(right) == 0 else 0.5
    else:
        below = _RARE if 0 < _real(right) < _TINY else 0.5
    return below if relation[0] == "l" else 1 - below


def _real(value: str) -> float:
    if value.startswith("0x"):
        return float(struct.unpack(">d", bytes.fromhex(value[2:]))[0]) if len(value) == 18 else math.nan
    return float(value) if value[0].isdigit() else math.nan


def _by_record(flow: Flow, test: Instruction, yes: Block, no: Block) -> float:
    """A search for a least or greatest value: one arm keeps the old value, and the other replaces it."""
    for old in filter(None, map(flow.instruction, test.args if test.detail[-2] in "lg" else ())):
        loop = flow.loop_of.get(old.block)
        if old.op == "phi" and loop and loop.header is old.block and loop.is_simple:
            merge = flow.instruction(loop.next(old))
            sources = dict(zip(merge.labels, merge.args, strict=True)) if merge and merge.op == "phi" else {}
            keeps = [sources.get(arm.name, sources.get(test.block.name)) == old.name for arm in (yes, no)]
            if keeps[0] != keeps[1]:
                return 1 - _NEW_RECORD if keeps[0] else _NEW_RECORD
    return 0.5


def _prints(graph: Dependence, block: Block, arm: Block) -> bool:
    return arm is not graph.controls[block.function].join.get(block) and any(
        each.op in CALLS and (graph.effects.roles(each) & _PRINTING or each.args[0] in ("@printf", "@puts"))
        for each in arm.instructions
    )
