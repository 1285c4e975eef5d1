"""All that is needed of the analyses once the minicore is built, as plain data that the cache can hold."""

from dataclasses import dataclass

from loopcast.analysis import exactness
from loopcast.analysis.catalogue import loop_place
from loopcast.analysis.dependence import Dependence
from loopcast.analysis.flow import Loop
from loopcast.analysis.frequency import Edge, branch_chances, guessed_trips, is_bulk, work_of
from loopcast.analysis.graphs import reachable
from loopcast.analysis.slice import Cut, Slice
from loopcast.ir.debug import DebugInfo, Place
from loopcast.ir.model import CALLS, Block, Instruction
from loopcast.ir.syntax import plain
from loopcast.ir.types import is_real

Key = tuple[str, str]  # A block, or the loop that it heads: its function's name and its own.


def key_of(block: Block) -> Key:
    return block.function.name, block.name


@dataclass(frozen=True)
class BlockFacts:
    origin: str
    work: float
    loop: Key | None
    calls: tuple[tuple[str, ...], ...]  # For each call, the functions that it may reach.
    doubts: int
    bulk: bool
    last_moment: int
    chances: tuple[tuple[str, float], ...]  # Of each way out, by the heuristics.
    allocations: int = 0  # Less those that it frees.


@dataclass(frozen=True)
class LoopFacts:
    place: Place | None
    body: Key
    entrances: tuple[Edge, ...]
    parent: Key | None
    holds_loops: bool
    constant: bool
    computes: bool
    depth: int  # In long loops, those of its callers included.
    span: tuple[int, int]
    guessed_passes: int
    is_counted: bool = False  # One of its tests compares a counter with a bound.


@dataclass(frozen=True)
class Note:
    """Something that is assumed or in doubt, if the block that it is in runs."""

    kind: str
    block: Key
    place: Place | None
    moment: int
    bit: int = 0
    name: str = ""  # Of the library function, where it is one.
    loop: Key | None = None
    has_cap: bool = False
    stake: tuple[Key, ...] = ()  # The blocks that a cut decides on.
    # The blocks in `loop` that may change what its exit tests; None if every iteration may.
    tested_writers: tuple[Key, ...] | None = None


@dataclass(frozen=True)
class Outline:
    blocks: dict[Key, BlockFacts]
    loops: dict[Key, LoopFacts]
    entries: dict[str, Edge]
    groups: list[list[str]]  # Functions that call one another, callers first.
    notes: list[Note]


def outline(piece: Slice) -> Outline:
    graph = piece.graph
    debug, doubts = DebugInfo(graph.module), exactness.find_doubts(piece)
    masks = exactness.taint(piece, doubts)
    blocks = {}
    for function, flow in graph.flows.items():
        for block in flow.order:
            calls = tuple(
                tuple(each.name for each in graph.calls.targets[call]) for call in graph.calls.calls_in.get(block, ())
            )
            loop = flow.loop_of.get(block)
            blocks[key_of(block)] = BlockFacts(
                function.origin, sum(work_of(graph, each) for each in block.instructions),
                key_of(loop.header) if loop else None, calls, masks[block],
                any(each.op in CALLS and is_bulk(graph, each) for each in block.instructions),
                graph.calls.span[block.terminator][1],
                tuple((arm.name, chance) for arm, chance in branch_chances(graph, block).items()),
                sum(_allocations(graph, each) for each in block.instructions if each.op in CALLS),
            )  # fmt: skip

    def note(kind: str, at: Instruction, bit: int = 0, cut: Cut | None = None) -> Note:
        name = plain(at.args[0]) if at.op in CALLS and at.args[0][0] == "@" else ""
        places = (debug.place(each) for each in (at, *reversed(at.block.instructions)))
        place, moment = next(filter(None, places), None), graph.calls.span[at][0]
        if not cut:
            return Note(kind, key_of(at.block), place, moment, bit, name)
        stake = tuple(map(key_of, cut.loop.blocks if cut.loop else graph.controls[at.function].region(at.block)))
        if not cut.loop:
            return Note(kind, key_of(at.block), place, moment, bit, stake=stake)
        return Note(
            kind, key_of(at.block), loop_place(debug, cut.loop), moment, bit, "", key_of(cut.loop.header),
            piece.has_cap(cut.loop), stake, _tested_writers(graph, at, cut.loop),
        )  # fmt: skip

    notes = [
        note(_kind(piece, cut), cut.branch, 1 << bit, cut)
        if doubt.kind == "cut" and (cut := piece.cuts[doubt.place])
        else note(doubt.kind, doubt.place, 1 << bit)
        for bit, doubt in enumerate(doubts)
    ]
    notes += [note("error", cut.branch) for cut in piece.cuts.values() if cut.kind == "error"]
    notes += [note("status", each) for each in piece.statuses if each not in piece.kept]
    notes += [note("allocation", each) for each in piece.allocations if each not in piece.kept]
    if not any(
        each in piece.kept and each.args[0].startswith("@_ZNKSt9basic_ios") for each in graph.points_to.behaviours
    ):
        notes += [note("unchecked", each) for each in graph.points_to.behaviours if _is_unchecked_read(piece, each)]
    notes += [note("output", each) for each in graph.points_to.behaviours if writes_to_file(graph, each)]
    return Outline(
        blocks, _loops(graph, debug),
        {function.name: Edge(function.name, "", function.entry.name) for function in graph.flows},
        [[function.name for function in group] for group in graph.calls.groups], notes,
    )  # fmt: skip


def _allocations(graph: Dependence, call: Instruction) -> int:
    roles = graph.effects.roles(call)
    return ("allocate" in roles) - ("free" in roles)


def _kind(piece: Slice, cut: Cut) -> str:
    if cut.kind == "skip" and piece.recurses(cut.branch.block):
        return "recursion"
    return "stop" if cut.kind == "stay" and piece.stops_with_message(cut) else cut.kind


def writes_to_file(graph: Dependence, call: Instruction) -> bool:
    written = {graph.objects[region.target].name for region in graph.effects.writes(call)}
    return "@files" in written and bool(graph.effects.roles(call) & {"output", "begin output"})


def _is_unchecked_read(piece: Slice, call: Instruction) -> bool:
    graph = piece.graph
    if call not in piece.kept or "input" not in graph.effects.roles(call):
        return False
    regions = graph.effects.reads(call)
    from_stdin = any(graph.objects[region.target].name in ("@stdin", "@_ZSt3cin") for region in regions)
    return from_stdin and call.name not in graph.flows[call.function].users


def _loops(graph: Dependence, debug: DebugInfo) -> dict[Key, LoopFacts]:
    loops = {}
    own = {each.block for each in graph.instructions if each.op[0] == "f" and is_real(each.type)}
    computing = graph.calls.reaching(block.function for block in own)
    for loop, induction in graph.calls.inductions.items():
        header = loop.header
        loops[key_of(header)] = LoopFacts(
            loop_place(debug, loop), key_of(loop.body),
            tuple(Edge(header.function.name, block.name, header.name) for block in loop.entrances),
            key_of(loop.parent.header) if loop.parent else None, graph.calls.holds_loops(loop),
            induction.rough_trips() is not None,
            any(block in own or graph.calls.calls_any(block, computing) for block in loop.blocks),
            graph.calls.depth[header], graph.calls.span[header.terminator], guessed_trips(graph, loop) + 1,
            any(induction.is_counted(block.terminator) for block, _ in graph.flows[header.function].exits(loop)),
        )  # fmt: skip
    return loops


def _tested_writers(graph: Dependence, branch: Instruction, loop: Loop) -> tuple[Key, ...] | None:
    def inside(values: list[object]) -> list[Instruction]:
        return [each for each in values if isinstance(each, Instruction) and each.block in loop.members]

    test = reachable([branch], lambda each: inside([*graph.values(each, each.args)]))
    if any(each.op == "phi" or (each.op in CALLS and not each.args[0].startswith("@llvm.f")) for each in test):
        return None
    tested = [region for each in test for region in graph.effects.reads(each)]

    def writes_tested(block: Block) -> bool:
        under = graph.calls.with_callees([block])
        written = (region for each in under for at in each.instructions for region in graph.effects.writes(at))
        return any(region.target == each.target and region.overlaps(each) for region in written for each in tested)

    return tuple(key_of(block) for block in loop.blocks if writes_tested(block))
