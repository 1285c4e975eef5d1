"""Tells the test that a loop is meant to end by from those by which it gives up, such as a solver's breakdown."""

from loopcast.analysis.dependence import Dependence
from loopcast.analysis.slice import Cut
from loopcast.ir.model import Block, Instruction

_ERROR_STREAMS = frozenset({"@stderr", "@_ZSt4cerr"})
_ERROR_UNIT = "0"


def main_exit(graph: Dependence, exits: list[Cut]) -> Cut | None:
    """Of one loop's cut exits. None where several could be meant."""
    meant = [cut for cut in exits if not _gives_up(graph, cut)] or exits
    return meant[0] if len(meant) == 1 else None


def _gives_up(graph: Dependence, cut: Cut) -> bool:
    """Whether it tests for what is not a number, or leaves only with a message on standard error."""
    assert cut.loop and cut.leave
    flow = graph.flows[cut.branch.function]
    if (test := flow.instruction(cut.branch.args[0])) and _tests_for_nan(test):
        return True
    arms = graph.controls[flow.function].arms
    exits = [(block, to) for block, to in flow.exits(cut.loop) if to in arms[block]]
    ways = [to for block, to in exits if to is cut.leave or flow.dominates(cut.leave, block)]
    return bool(ways) and all(_complains(graph, to) for to in ways)


def _tests_for_nan(test: Instruction) -> bool:
    is_unordered = test.op == "fcmp" and (test.detail in ("uno", "ord") or test.args[0] == test.args[1])
    return is_unordered or test.args[0].startswith("@llvm.is.fpclass")


def _complains(graph: Dependence, way_out: Block) -> bool:
    flow, arms = graph.flows[way_out.function], graph.controls[way_out.function].arms
    blocks = [way_out]
    while len(after := arms[blocks[-1]]) == 1 and after[0] not in blocks and flow.dominates(way_out, after[0]):
        blocks += after
    return any(_writes_error(graph, each) for block in graph.calls.with_callees(blocks) for each in block.instructions)


def _writes_error(graph: Dependence, call: Instruction) -> bool:
    roles = graph.effects.roles(call)
    if "begin output" in roles:
        return call.args[1] == _ERROR_UNIT
    return "output" in roles and any(
        graph.objects[region.target].name in _ERROR_STREAMS for region in graph.effects.reads(call)
    )
