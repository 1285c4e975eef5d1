"""What a slice needs of each MPI call, and which counts depend on how messages happen to arrive.

Every call stays in the minicore, but most need little of MPI:

    carried   The slice needs its data, so the message is sent for real.
    hollow    Only its size matters. It is simulated with a buffer that all ranks share.
    mutable   Hollow, and nothing that the slice keeps could tell if it were left out. It only takes time.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from loopcast.analysis import exactness
from loopcast.analysis.dependence import Dependence, Node, access_node
from loopcast.analysis.messages import MESSAGES, results_of
from loopcast.analysis.mpi_calls import COMMUNICATING, Call, call_of
from loopcast.analysis.outline import Key, Note, Outline, key_of, writes_to_file
from loopcast.analysis.regions import Region
from loopcast.analysis.slice import Slice
from loopcast.ir.debug import DebugInfo
from loopcast.ir.model import CALLS, Instruction, Module

# These doubts hold only if the run shows their cause at the call: see `Traffic.outline`.
_IF_SEEN = ("wildcard", "reduction", "dimensions", "datatype")


class Site(NamedTuple):
    """All copies of one call in the source. Without debug information, all such calls in one function."""

    file: str | None
    line: int | None
    symbol: str
    function: str = ""

    @property
    def call(self) -> Call:
        found = call_of(self.symbol)
        assert found
        return found


def site_of(module: Module, debug: DebugInfo, instruction: Instruction) -> Site | None:
    if instruction.op not in CALLS or not call_of(symbol := instruction.args[0]):
        return None
    if symbol not in module.functions or module.functions[symbol].is_defined:
        return None
    place = debug.place(instruction)
    return Site(place.file, place.line, symbol) if place else Site(None, None, symbol, instruction.function.origin)


def sites(module: Module) -> list[Site]:
    debug = DebugInfo(module)
    found = {site_of(module, debug, each) for function in module.defined() for each in function.instructions()}
    return sorted(filter(None, found), key=lambda site: (site.file or "", site.line or 0, site.function, site.symbol))


def _calls(graph: Dependence) -> dict[Instruction, Site]:
    debug = DebugInfo(graph.module)
    return {call: site for call in graph.points_to.behaviours if (site := site_of(graph.module, debug, call))}


def type_across_variables(graph: Dependence) -> Site | None:
    """A datatype that is made from the addresses of several variables reaches memory that no call is given."""
    taken: dict[str, set[int]] = {}
    for call, site in _calls(graph).items():
        if site.call.name == "MPI_Get_address":
            own = {pointer.target for pointer in graph.points_to.of(call, call.args[1])}
            if taken.setdefault(call.function.name, own) != own:
                return site
    return None


def step_loops(graph: Dependence) -> list[Key]:
    """The loops that communicate, under their functions' own names."""
    own = {call.block for call, site in _calls(graph).items() if site.call.pattern in COMMUNICATING}
    callers = graph.calls.reaching(block.function for block in own)
    loops = [
        (loop.header.function.origin, loop.header.name)
        for loop in graph.calls.inductions
        if any(block in own or graph.calls.calls_any(block, callers) for block in loop.blocks)
    ]
    return sorted(set(loops))


@dataclass(frozen=True)
class Traffic:
    carried: frozenset[Site]
    mutable: frozenset[Site]
    blocks: dict[Site, list[Key]]
    site_doubts: dict[Site, int]  # On its arguments.
    felt_doubts: int  # Those that reach what the minicore runs. The others get no further than a cut.
    block_doubts: dict[Key, int]  # As the outline's, with those of `notes` added.
    notes: list[tuple[Site, Note]]
    starved: frozenset[Key]  # The cut branches that test what hollow messages would have brought.

    def outline(self, plain: Outline, seen: Collection[Site], *, has_gaps: bool) -> Outline:
        """The outline of a run of all ranks, in which what a message brings is known.

        The run has `seen` a site receive from any source, add up real numbers, or choose among dimensions. It
        `has_gaps` if it carried data in a datatype that the simulator may get wrong.
        """
        has_wildcard = any(site.call.place("source") >= 0 for site in seen)  # It may take another receive's message.
        everywhere = {"wildcard": has_wildcard, "datatype": has_gaps}
        notes = [note for note in plain.notes if note.kind != "message"]
        for site, note in self.notes:
            if note.kind not in _IF_SEEN or everywhere.get(note.kind, site in seen):
                notes.append(note)
        left = sum(note.bit for note in notes)
        blocks = {key: replace(block, doubts=self.block_doubts[key] & left) for key, block in plain.blocks.items()}
        return replace(plain, notes=notes, blocks=blocks)


def _results(graph: Dependence, call: Instruction) -> dict[str, Node]:
    names, end = results_of(graph.points_to.behaviours[call][0]), len(graph.effects.accesses[call])
    return {name: access_node(call, end - len(names) + at) for at, name in enumerate(names)}


def _lanes(graph: Dependence, call: Instruction) -> set[Region]:
    """The parts of the hidden variable through which its data goes."""
    found = set()
    for access in graph.effects.accesses[call][1 : 1 + len(graph.points_to.behaviours[call][0].sends)]:
        found.update(access.writes)
    if data := _results(graph, call).get("data"):
        assert isinstance(data, tuple)
        found.update(graph.effects.accesses[call][data[2]].reads)
    return {region for region in found if graph.objects[region.target].name == MESSAGES}


def _carried(piece: Slice, calls: dict[Instruction, Site]) -> frozenset[Site]:
    """Both ends of a message must agree, so whatever may match a carried call is carried too."""
    graph, lanes = piece.graph, defaultdict[Site, set[Region]](set)
    for call, site in calls.items():
        lanes[site] |= _lanes(graph, call)
    carried: set[Site] = set()
    more = {site for call, site in calls.items() if _results(graph, call).get("data") in piece.executed}
    while more:
        carried |= more
        used = {lane for site in more for lane in lanes[site]}
        more = {site for site in lanes.keys() - carried if any(a.overlaps(b) for a in lanes[site] for b in used)}
    return frozenset(carried)


def _writes_for_others(graph: Dependence, call: Instruction) -> bool:
    """Unit 6 may have been opened on a file, but no rank reads another's."""
    if not writes_to_file(graph, call):
        return False
    numbers = [value for value, type_ in zip(call.args, call.types, strict=True) if type_ == "i32"]
    return "begin output" not in graph.effects.roles(call) or numbers[:1] != ["6"]


def _mutable(piece: Slice, calls: dict[Instruction, Site], carried: frozenset[Site]) -> frozenset[Site]:
    graph, patterns = piece.graph, {site.call.pattern for site in calls.values()}
    # Any message may be what keeps one rank from reading a file before another has written it.
    if "poll" in patterns or any(each in piece.kept and _writes_for_others(graph, each) for each in graph.instructions):
        return frozenset()
    is_watched = "probe" in patterns or any(_results(graph, call).get("status") in piece.executed for call in calls)
    unwanted = ("point", "persistent") if is_watched else ()
    possible = {*COMMUNICATING, "persistent"} - {"start", *unwanted}
    return frozenset(site for site in calls.values() if site.call.pattern in possible and site not in carried)


def _doubts(graph: Dependence, call: Instruction, site: Site) -> Iterator[tuple[str, Node]]:
    pattern = site.call.pattern
    if pattern in ("varying", "dimensions"):
        yield pattern, call
    for name, node in _results(graph, call).items():
        if name == "data":
            yield "datatype", node
        if name == "polled":
            yield "arrival", node
        elif pattern in ("reduce", "reduce_scatter"):
            yield "reduction", node
        elif pattern in ("point", "persistent", "wait", "probe"):
            yield "wildcard", node


def traffic(piece: Slice) -> Traffic:
    graph, debug = piece.graph, DebugInfo(piece.graph.module)
    calls, doubts, notes = _calls(graph), exactness.find_doubts(piece), []
    blocks = defaultdict[Site, list[Key]](list)
    for call, site in calls.items():
        blocks[site].append(key_of(call.block))
        for kind, node in _doubts(graph, call, site):
            moment, bit = graph.calls.span[call][0], 1 << len(doubts)
            notes.append((site, Note(kind, key_of(call.block), debug.place(call), moment, bit, site.call.name)))
            doubts.append(exactness.Doubt("message", node, call))
    masks, in_blocks = exactness.node_masks(piece, doubts), exactness.taint(piece, doubts)
    site_doubts = defaultdict[Site, int](int)
    for call, site in calls.items():
        site_doubts[site] |= in_blocks[call.block]
        site_doubts[site] |= masks.get(call, 0) if max(site.call.sent.buffer, site.call.received.buffer) >= 0 else 0
    felt = graph.backward([*calls, *piece.kept.intersection(piece.branches)], piece.cuts)
    carried = _carried(piece, calls)
    lost = [_results(graph, call).get("data") for call, site in calls.items() if site not in carried]
    starved = graph.forward(filter(None, lost), piece.step_exits)
    return Traffic(
        carried, _mutable(piece, calls, carried), dict(blocks), dict(site_doubts),
        sum(1 << bit for bit, doubt in enumerate(doubts) if doubt.node in felt),
        {key_of(block): mask for block, mask in in_blocks.items()}, notes,
        frozenset(key_of(branch.block) for branch in piece.cuts if branch in starved),
    )  # fmt: skip
