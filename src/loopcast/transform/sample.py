"""The sampler: the real program, in which chosen loops can switch to a skeleton that only keeps their state.

All other code is left as the user's build would compile it.
"""

from dataclasses import dataclass

from loopcast.analysis.frequency import Edge
from loopcast.analysis.lanes import Lanes
from loopcast.analysis.messages import MESSAGES
from loopcast.analysis.outline import Key, key_of
from loopcast.analysis.skeleton import Skeleton
from loopcast.analysis.slice import Slice
from loopcast.ir.model import CALLS, Block, Function, Instruction, Module
from loopcast.ir.syntax import suffixed
from loopcast.transform import observe, shrink
from loopcast.transform.collapse import leap
from loopcast.transform.edit import (
    at_end,
    code,
    declare,
    remove_unreachable,
    set_terminator,
    split_edge,
)  # fmt: skip
from loopcast.transform.regions import share_out_evenly
from loopcast.transform.slopes import HELPERS
from loopcast.transform.splice import passes_left, splice
from loopcast.transform.teams import on_runtime

_DECIDERS = {
    "serial": "@loopcast_sample", "together": "@loopcast_lanes_together", "apart": "@loopcast_lanes_apart",
    "balanced": "@loopcast_lanes_apart",
}  # fmt: skip
_DECIDER = """
declare i64 {0}_enter(i64, i64) nounwind
declare i64 {0}_next() nounwind
declare void {0}_leave(i64) nounwind
"""
_RUNTIME = f"""{"".join(map(_DECIDER.format, _DECIDERS.values()))}
@loopcast_has_skipped = external global i8
declare void @loopcast_fail()
"""


@dataclass(frozen=True)
class Sampling:
    limits: list[Key]  # The loops whose iterations the run is told.
    edges: list[Edge]  # What each counter counts.
    lanes: list[Lanes]  # Of each sampled loop.


def sampler(
    module: Module, piece: Slice, skeletons: list[Skeleton], settled: list[Key], watched: list[Key], observes: bool
) -> Sampling:
    """Changes `module`, the specialised program of which the slice's own is a copy without error arms.

    The `settled` loops make the iterations that the run is told. The `watched` ones report their steps. One that
    `observes` counts the ways that cut branches go.
    """
    graph, sites = piece.graph, shrink.limit_sites(piece)
    changed = [*(key_of(each.loop.header) for each in skeletons), *settled, *watched]
    stand_in = _merge_copies(module, piece, {name for name, _ in changed})
    # What lowering OpenMP declared, skeletons may use.
    module.globals = graph.module.copy_globals() | module.globals
    module.functions |= {name: each for name, each in graph.module.functions.items() if name not in module.functions}
    edges = (
        observe.count_cut_branches(module, piece, lambda each: module.functions[stand_in[each.name]])
        if observes
        else []
    )
    guarded = set()
    may_be_wrong = skeletons or graph.points_to.memory.find(MESSAGES)  # A rank is timed without the others' data.
    for branch, cut in piece.cuts.items():
        function = module.functions[stand_in[branch.function.name]]
        if cut.loop and key_of(cut.loop.header) in settled:
            shrink.apply_limit(function, graph.flows[branch.function], cut, sites[cut.loop.header])
        elif cut.kind in ("error", "stay") and may_be_wrong and (function, branch.block.name) not in guarded:
            guarded.add((function, branch.block.name))
            _guard(function.blocks[branch.block.name], cut.follow.name)
    for site, (name, header) in enumerate(watched):
        exits = [cut for cut in piece.cuts.values() if cut.loop and key_of(cut.loop.header) == (name, header)]
        observe.watch(module.functions[name], header, site, piece, exits)
    for number, skeleton in enumerate(skeletons):
        suffix = f".skip{number}"
        for callee in skeleton.callees:
            copy = _skeleton_of(piece, skeleton, callee, suffix)
            copy.name, copy.linkage = suffixed(callee.name, suffix), "linkonce_odr"
            copy.suffix = f"{shrink.target_attributes(module, copy)}{_personality(copy)}"
            module.functions[copy.name] = copy
            on_runtime(module, copy)
        loop, function = skeleton.loop, skeleton.loop.header.function
        bare = _skeleton_of(piece, skeleton, function, suffix)
        on_runtime(module, bare)
        if skeleton.only_counts:
            leap(bare, graph, loop, skeleton.kept, passes_left(number))
        if skeleton.lanes.kind != "serial":
            module.link_with("lanes.c")
        if skeleton.lanes.kind == "balanced":
            share_out_evenly(module, module.functions[function.name], loop.header.name)
        splice(module.functions[function.name], bare, loop, number, _DECIDERS[skeleton.lanes.kind], len(skeletons))
    declare(module, f"{_RUNTIME}{HELPERS}{observe.RUNTIME}@loopcast_limit_count = constant i64 {len(sites)}")
    shrink.add_runtime(module)
    return Sampling([*map(key_of, sites)], edges, [each.lanes for each in skeletons])


def _personality(function: Function) -> str:
    return "".join(function.suffix.partition(" personality ")[1:])


def _merge_copies(module: Module, piece: Slice, changed: set[str]) -> dict[str, str]:
    """Has all copies of a function that stay alike share one, as they do in the user's build."""
    graph = piece.graph
    special = graph.calls.reaching(graph.module.functions[name] for name in changed)
    shared: dict[str, str] = {}
    for function in sorted(graph.flows, key=lambda each: each.name != each.origin):
        if function not in special:
            shared.setdefault(function.origin, function.name)
    stand_in = {
        name: name if graph.module.functions[name] in special else shared.get(function.origin, function.origin)
        for name, function in module.functions.items()
    }
    for function in module.defined():
        for call in function.instructions():
            if call.op in CALLS:
                call.args[0] = stand_in.get(call.args[0], call.args[0])
    return stand_in


def _guard(block: Block, follow: str) -> None:
    """Once numbers may be wrong, the other arms lead back to `follow`. The test stays, since it takes time."""
    for arm in [label for label in dict.fromkeys(block.terminator.labels) if label != follow]:
        guard = split_edge(block, arm, ".guard")
        skipped = suffixed(guard.name, ".skipped")
        at_end(guard, code(f"{skipped} = load volatile i1, ptr @loopcast_has_skipped"))
        set_terminator(guard, f"br i1 {skipped}, label {follow}, label {arm}", {follow: block})


def _skeleton_of(piece: Slice, skeleton: Skeleton, function: Function, suffix: str) -> Function:
    graph, kept, loop = piece.graph, skeleton.kept, skeleton.loop
    flow, control = graph.flows[function], graph.controls[function]
    is_own = function is loop.header.function
    outside = {
        each
        for each in flow.definitions.values()
        if not isinstance(each, Instruction) or each.block not in loop.members
    }

    def runs(call: Instruction) -> bool:
        return any(("entered", callee) in kept for callee in graph.points_to.callees[call])

    copy = shrink.keep_only(graph, function, kept | outside if is_own else kept, runs)
    for block in loop.blocks if is_own else flow.order:
        branch, new = block.terminator, copy.blocks[block.name]
        _call_skeletons(piece, block, new, suffix)
        if branch.op not in ("br", "switch") or branch in kept or len(branch.labels) == 1:
            continue
        cut = piece.cuts.get(branch)
        if cut and cut.loop is loop:
            shrink.apply_limit(copy, flow, cut, shrink.limit_sites(piece)[loop.header])
            continue
        arms = control.arms[block]
        if cut and cut.leave and (cut.kind == "stay" or branch in piece.step_exits):
            target = cut.follow if cut.kind == "stay" else cut.leave
        else:
            target = arms[0] if len(arms) == 1 else control.join.get(block) or control.way_out(block)
        set_terminator(new, f"br label {target.name}")
    remove_unreachable(copy)
    return copy


def _call_skeletons(piece: Slice, original: Block, block: Block, suffix: str) -> None:
    callees = piece.graph.points_to.callees
    targets = {each.args[0]: callees[each] for each in original.instructions if callees.get(each)}
    for call in [each for each in block.instructions if each.op in CALLS and each.args[0] in targets]:
        pointer = call.args[0]
        if pointer[0] == "@":
            call.args[0] = suffixed(targets[pointer][0].name, suffix)
            continue
        index = block.instructions.index(call)
        for number, callee in enumerate(targets[pointer]):
            name = suffixed(block.name, f".call{index}.{number}")
            test, choice = suffixed(name, ".is"), f"ptr {suffixed(callee.name, suffix)}, ptr {call.args[0]}"
            lines = f"{test} = icmp eq ptr {pointer}, {callee.name}", f"{name} = select i1 {test}, {choice}"
            block.insert(block.instructions.index(call), code(*lines))
            call.args[0] = name
