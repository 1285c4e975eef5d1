"""Which counts may differ from a real run's, and because of what.

A *doubt* is a cut branch, or a value that changes from run to run or from build to build. It taints all that
depends on it, by data or by control. Each block gets a bit for every doubt that reaches it; after the counting
run, the doubts that never executed are cleared.
"""

import platform
import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from operator import or_
from typing import Literal

from loopcast.analysis.dependence import Dependence, Node
from loopcast.analysis.graphs import components, reverse_postorder
from loopcast.analysis.library import LEAVING, Role
from loopcast.analysis.openmp import TASK_LOOP
from loopcast.analysis.schedules import order_dependent
from loopcast.analysis.slice import Slice
from loopcast.ir.model import CALLS, Block, Function, Instruction
from loopcast.ir.types import is_real

Kind = Literal[
    "cut", "dropped", "clock", "entropy", "unknown", "command", "address", "rounding", "outside", "released", "message",
    "order",
]  # fmt: skip
_REORDERED = re.compile(r" (fast|reassoc|arcp|afn|nnan|ninf|nsz) ")
_ROLE_KINDS: dict[Role, Kind] = {
    "clock": "clock", "entropy": "entropy", "unknown": "unknown", "parallel": "unknown", "command": "command",
    "message": "message",
}  # fmt: skip


@dataclass(frozen=True)
class Doubt:
    kind: Kind
    node: Node
    place: Instruction


def has_fused_multiply(groups: dict[str, str], function: Function) -> bool:
    """Whether the compiler may round a multiplication and an addition once, in some places and not others."""
    attributes = " ".join(groups.get(group, "") for group in re.findall(r"#\d+", function.suffix))
    processor = re.search(r'"target-cpu"="([^"]*)"', attributes)
    is_baseline = not processor or processor[1] in ("x86-64", "x86-64-v2")
    return platform.machine() != "x86_64" or "+fma" in attributes or not is_baseline


def find_doubts(piece: Slice) -> list[Doubt]:
    graph = piece.graph
    doubts = [Doubt("cut", branch, branch) for branch, cut in piece.cuts.items() if cut.kind != "error"]
    dropped = [call for call in (*graph.points_to.callbacks, *piece.throwers) if call not in piece.kept]
    doubts += [Doubt("dropped", call, call) for call in dropped]
    start = graph.points_to.main.entry.instructions[0]
    for function in graph.points_to.exposed:
        doubts += [Doubt("outside", node, start) for node in (("entered", function), *function.parameters)]
    fuses = {function: has_fused_multiply(graph.module.attributes, function) for function in graph.flows}
    # Only a doubt that some branch can see is worth a bit.
    watched = piece.kept | graph.backward(piece.cuts, piece.kept)
    ordered = order_dependent(graph, piece.ended_loops)
    doubts += [Doubt("order", node, at) for node, at in ordered.items() if node in watched or at.detail == TASK_LOOP]
    for each in graph.instructions:
        if each in graph.effects.released and ("released", each) in watched:
            doubts.append(Doubt("released", ("released", each), each))
        if each in watched:
            roles = graph.effects.roles(each)
            doubts += [Doubt(kind, each, each) for role, kind in _ROLE_KINDS.items() if role in roles]
            if _is_loosely_rounded(each, fuses[each.function]):
                doubts.append(Doubt("rounding", each, each))
            elif _depends_on_addresses(graph, each):
                doubts.append(Doubt("address", each, each))
    return doubts


def _is_loosely_rounded(instruction: Instruction, fuses: bool) -> bool:
    if instruction.op in ("load", "phi") or not (is_real(instruction.type) or instruction.op == "fcmp"):
        return False
    may_fuse = instruction.has_flag("contract") or instruction.args[0].startswith("@llvm.fmuladd")
    return bool(_REORDERED.search(" " + instruction.parts[0])) or (fuses and may_fuse and instruction.op != "fcmp")


def _depends_on_addresses(graph: Dependence, instruction: Instruction) -> bool:
    """A distance or an order within one object is the same in every run. An address itself is not."""
    flow = graph.flows[instruction.function]
    if instruction.op == "icmp" and instruction.types[0] == "ptr" and instruction.detail not in ("eq", "ne"):
        return _in_different_objects(graph, instruction)
    if instruction.op == "sub" and all(_is_address(graph, instruction, value) for value in instruction.args):
        return _in_different_objects(graph, instruction)
    if instruction.op in ("load", "inttoptr", "phi", "select", "freeze", "ret", "store") or instruction.op in CALLS:
        # An integer that was loaded from where a pointer is stored is an address too.
        is_punned = instruction.op == "load" and instruction.type == "i64" and not graph.context.optimised
        held = graph.points_to.of(instruction, instruction.name) if is_punned else set()
        return any(pointer.target and not pointer.stride for pointer in held) and _is_computed_with(graph, instruction)
    if instruction.op in ("ptrtoint", "ptrtoaddr"):
        # What points nowhere is a number in disguise, as a thread's argument often is.
        return bool(graph.points_to.of(instruction, instruction.args[0])) and not all(
            user.op == "inttoptr"
            or (user.op == "sub" and all(_is_address(graph, user, value) for value in user.args))
            or (user.op == "icmp" and user.detail in ("eq", "ne") and _compares_addresses(graph, user))
            for user in flow.users.get(instruction.name, ())
        )
    is_identity = instruction.detail in ("eq", "ne") and _compares_addresses(graph, instruction)
    return not is_identity and any("ptrtoint " in value for value in instruction.args)


def _compares_addresses(graph: Dependence, test: Instruction) -> bool:
    return all(value == "0" or _is_address(graph, test, value) for value in test.args)


def _is_computed_with(graph: Dependence, load: Instruction) -> bool:
    users = graph.flows[load.function].users.get(load.name, ())
    return any(user.op in ("and", "lshr", "urem", "xor", "trunc") for user in users)


def _is_address(graph: Dependence, user: Instruction, value: str) -> bool:
    made = graph.flows[user.function].instruction(value)
    return made.op in ("ptrtoint", "ptrtoaddr") if made else value.startswith("ptrtoint ")


def _in_different_objects(graph: Dependence, instruction: Instruction) -> bool:
    left, right = ({each.target for each in graph.points_to.of(instruction, value)} for value in instruction.args)
    return bool(left and right and (left != right if instruction.op == "icmp" else left.isdisjoint(right)))


def node_masks(piece: Slice, doubts: list[Doubt]) -> dict[Node, int]:
    """For each node, a bit for each doubt that reaches it."""
    # The cut exit of a loop of steps has a bit of its own, which stands for the cuts behind what it tests. Once the
    # loop is told its iterations, those no longer bear on it. A clock still does, in a real run.
    exits = {branch for branch in piece.step_exits if branch in piece.cuts and piece.cuts[branch].loop}
    bits = [(doubt, 1 << bit) for bit, doubt in enumerate(doubts)]
    masks = _spread(piece.graph, [each for each in bits if each[0].kind == "cut" or not exits], exits)
    for node, mask in _spread(piece.graph, [each for each in bits if each[0].kind != "cut" and exits], set()).items():
        masks[node] = masks.get(node, 0) | mask
    return masks


def _spread(graph: Dependence, bits: list[tuple[Doubt, int]], closed: set[Instruction]) -> dict[Node, int]:
    """Nothing gets into a `closed` node."""

    def needs(node: Node) -> Iterable[Node]:
        return () if node in closed else graph.needs.get(node, ())

    def users(node: Node) -> Iterable[Node]:
        return [user for user in graph.needed_by.get(node, ()) if user not in closed]

    masks: dict[Node, int] = {}
    for doubt, bit in bits:
        masks[doubt.node] = masks.get(doubt.node, 0) | bit
    # Each cycle of dependences is settled at once, after all that it depends on.
    for cycle in components(reverse_postorder(masks, users), needs):
        mask = 0
        for node in cycle:
            for source in (node, *needs(node)):
                if (more := masks.get(source)) and more is not mask:
                    mask = mask | more if mask else more
        masks.update(dict.fromkeys(cycle, mask))
    return masks


def taint(piece: Slice, doubts: list[Doubt]) -> dict[Block, int]:
    """For each block, a bit for each doubt that may change its count."""
    graph, masks = piece.graph, node_masks(piece, doubts)
    blocks = {
        block: masks.get(block, 0) | masks.get(("entered", function), 0)
        for function, flow in graph.flows.items()
        for block in flow.order
    }
    # If it is in doubt whether the program ends or jumps at some point, so is all that can come after it.
    span, throwers = graph.calls.span, set(piece.throwers)
    leaving = sorted(
        (span[call][0], blocks[call.block] | (masks.get(call, 0) if call in throwers else 0))
        for call in graph.points_to.behaviours
        if graph.effects.roles(call) & (LEAVING - {"fail"}) or call in throwers
    )
    moments = [moment for moment, _ in leaving]
    so_far = list(accumulate((mask for _, mask in leaving), or_, initial=0))
    return {
        block: mask | so_far[bisect_right(moments, span[block.instructions[0]][1])] for block, mask in blocks.items()
    }
