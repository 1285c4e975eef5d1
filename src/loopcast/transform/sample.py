"""The sampler: the real program, in which chosen loops can switch to a skeleton that only keeps their state.

    ask:    n = next stretch of passes, from the runtime
            if n > 0: up to n passes of the real loop, else up to -n passes of its skeleton
            unless the loop has ended, go back to ask

All other code is left as the user's build would compile it.
"""

from loopcast.analysis.control import is_failure

from loopcast.analysis.outline import Key, key_of
from loopcast.analysis.skeleton import Skeleton
from loopcast.analysis.slice import Slice
from loopcast.ir.model import CALLS, Block, Function, Instruction, Module
from loopcast.ir.syntax import suffixed
from loopcast.transform import shrink
from loopcast.transform.edit import (
    add_incoming, at_end, at_start, code, declare, new_block, remove_unreachable, rename_values,
    set_terminator, split_edge,
)  # fmt: skip

_RUNTIME = """
@loopcast_has_skipped = external global i8
declare i64 @loopcast_sample_enter(i64) nounwind
declare i64 @loopcast_sample_next() nounwind
declare void @loopcast_sample_leave(i64) nounwind
declare void @loopcast_step(i64) nounwind
declare void @loopcast_fail()
"""


def sampler(
    module: Module, piece: Slice, skeletons: list[Skeleton], settled: list[Key], watched: list[Key]
) -> None:
    """Changes `module`, the specialised program of which the slice's own is a copy without error arms.

    The `settled` loops make the iterations that the run is told. The `watched` ones report their steps.
    """
    graph, sites = piece.graph, shrink.limit_sites(piece)
    changed = [*(key_of(each.loop.header) for each in skeletons), *settled, *watched]
    stand_in = _merge_copies(module, piece, {name for name, _ in changed})
    guarded = set()
    for branch, cut in piece.cuts.items():
        function = module.functions[stand_in[branch.function.name]]
        if cut.loop and key_of(cut.loop.header) in settled:
            shrink.apply_limit(function, graph.flows[branch.function], cut, sites[cut.loop.header])
        elif cut.kind in ("error", "stay") and skeletons and (function, branch.block.name) not in guarded:
            guarded.add((function, branch.block.name))
            _guard(function.blocks[branch.block.name], cut.follow.name)
    for site, (name, header) in enumerate(watched):
        at_start(module.functions[name].blocks[header], code(f"call void @loopcast_step(i64 {site})"))
    for number, skeleton in enumerate(skeletons):
        suffix = f".skip{number}"
        for callee in skeleton.callees:
            copy = _skeleton_of(piece, skeleton, callee, suffix)
            copy.name, copy.linkage = suffixed(callee.name, suffix), "linkonce_odr"
            copy.suffix = f"{shrink.target_attributes(module, copy)}{_personality(copy)}"
            module.functions[copy.name] = copy
        function = skeleton.loop.header.function
        _splice(
            module.functions[function.name], _skeleton_of(piece, skeleton, function, suffix), skeleton, number
        )
    declare(module, f"{_RUNTIME}{shrink.RUNTIME}@loopcast_limit_count = constant i64 {len(sites)}\n")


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
        name: name
        if graph.module.functions[name] in special
        else shared.get(function.origin, function.origin)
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


def _splice(function: Function, bare: Function, skeleton: Skeleton, number: int) -> None:
    """Puts the skeleton's version of the loop, which is in `bare`, beside the real one."""
    loop, prefix, suffix = skeleton.loop, f"%loopcast.sampled{number}", f".skip{number}"
    header, entrance = function.blocks[loop.header.name], function.blocks[loop.entrances[0].name]
    inside = [bare.blocks[block.name] for block in loop.blocks if block.name in bare.blocks]
    ways_out = dict.fromkeys(label for block in inside for label in block.terminator.labels)
    failures = [bare.blocks[label] for label in ways_out if is_failure(bare.blocks[label])]
    exits = [function.blocks[to.name] for to in _exits(loop.header.function, skeleton)]
    names = {block.name: suffixed(block.name, suffix) for block in (*inside, *failures)}
    names |= {
        each.name: suffixed(each.name, suffix) for block in inside for each in block.instructions if each.name
    }
    # What the skeleton does not compute keeps the value that it had when the real loop last ran.
    stale = {phi.name: suffixed(phi.name, ".asked") for phi in header.phis}
    stale |= {loop.next(phi): stale[phi.name] for phi in header.phis if loop.next(phi) not in stale}
    real_values = {each.name for block in loop.blocks for each in function.blocks[block.name].instructions}

    def skipped(value: str) -> str:
        return names.get(value) or (stale.get(value, "zeroinitializer") if value in real_values else value)

    for to in exits:
        for block in inside:
            for phi in to.phis * block.terminator.labels.count(to.name):
                add_incoming(phi, skipped(phi.args[phi.labels.index(block.name)]), names[block.name])
    for block in (*inside, *failures):
        rename_values(block.instructions, names)
        block.name = names[block.name]
        function.add(block)

    function.entry.insert(0, code(f"{prefix}.left = alloca i64"))
    at_end(entrance, code(f"{prefix}.first = call i64 @loopcast_sample_enter(i64 {number})"))
    ask = new_block(
        function, f"{prefix}.ask", f"{prefix}.passes = phi i64 [ {prefix}.first, {entrance.name} ]",
        f"{prefix}.real = icmp sgt i64 {prefix}.passes, 0", f"{prefix}.minus = sub i64 0, {prefix}.passes",
        f"{prefix}.count = select i1 {prefix}.real, i64 {prefix}.passes, i64 {prefix}.minus",
        f"store i64 {prefix}.count, ptr {prefix}.left",
        f"br i1 {prefix}.real, label {header.name}, label {names[header.name]}",
    )  # fmt: skip
    asked = {
        phi.name: code(f"{stale[phi.name]} = phi {phi.type} [ {loop.start(phi)}, {entrance.name} ]")[0]
        for phi in header.phis
    }
    nexts = {phi.name: loop.next(phi) for phi in header.phis}
    ask.insert(1, list(asked.values()))
    entrance.terminator.labels = [ask.name]
    for rename in (str, lambda name: names.get(name, name)):
        head = function.blocks[rename(header.name)]
        for phi in head.phis:
            index, own = (
                phi.labels.index(entrance.name),
                phi.name if head is header else phi.name.replace(suffix, ""),
            )
            phi.args[index], phi.labels[index] = stale[own], ask.name
        if latch := function.blocks.get(rename(loop.latches[0].name)):
            again = _count_down(latch, head, ask, prefix)
            for name, phi in asked.items():
                value = (
                    nexts[name]
                    if head is header
                    else names.get(nexts[name], nexts[name])
                    if name in names
                    else phi.name
                )
                add_incoming(phi, value, again.name)
    for index, to in enumerate(exits):
        left = f"{prefix}.unused{index}"
        at_start(
            to, code(f"{left} = load i64, ptr {prefix}.left", f"call void @loopcast_sample_leave(i64 {left})")
        )


def _exits(function: Function, skeleton: Skeleton) -> list[Block]:
    labels = dict.fromkeys(label for block in skeleton.loop.blocks for label in block.terminator.labels)
    blocks = (function.blocks[label] for label in labels)
    return [block for block in blocks if block not in skeleton.loop.members and not is_failure(block)]


def _count_down(latch: Block, header: Block, ask: Block, prefix: str) -> Block:
    """Makes the back edge return to `ask` when the stretch is over. Returns the block that does so."""
    tick = split_edge(latch, header.name, ".tick")
    had, has, over, more = (suffixed(tick.name, end) for end in (".had", ".has", ".over", ".more"))
    again = new_block(
        latch.function,
        suffixed(latch.name, ".again"),
        f"{more} = call i64 @loopcast_sample_next()",
        f"br label {ask.name}",
    )
    add_incoming(ask.instructions[0], more, again.name)
    at_end(tick, code(
        f"{had} = load i64, ptr {prefix}.left", f"{has} = add nsw i64 {had}, -1", f"store i64 {has}, ptr {prefix}.left",
        f"{over} = icmp eq i64 {has}, 0",
    ))  # fmt: skip
    branch = code(f"br i1 {over}, label {again.name}, label {header.name}")[0]
    branch.attachments = tick.terminator.attachments
    set_terminator(tick, branch)
    return again
