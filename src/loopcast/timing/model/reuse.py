"""Reuse distances: how much other memory the run touches between two uses of a line, or of a page.

It works outwards from the innermost loops. What one run of a loop touches is less than the sum over its iterations,
and the difference is used again after about one iteration's footprint. Any cache can then be held against that.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from loopcast.analysis.model.accesses import Array, Site
from loopcast.analysis.outline import Key
from loopcast.timing.model.boxes import Box, union
from loopcast.timing.model.habits import Locality, random_pieces
from loopcast.timing.model.nests import Node, Sweep

Pattern = Literal["open", "sequential", "strided", "random"]
UNEVEN = ("strided", "random")  # The rates of the other patterns were measured with their TLB misses.
_PREFETCHED_LINES = 4  # A run of so many counts as sequential.
_SHORT_COLUMN = 32  # Lines. One that begins at a random place is over before a prefetcher has its stride.
_GAP_FACTOR = 6  # Between the numbers of iterations at which footprints are taken, where addresses jump.
LINES, PAGES = 0, 1
# The row in the middle of each quarter of the work, in times the average row: of a rectangle, a triangle, a pyramid.
_ROWS = (1.0,), (0.71, 1.22, 1.58, 1.87), (0.66, 1.25, 1.75, 2.34)


class User(NamedTuple):
    place: Key
    array: int  # Tells apart those that a place sweeps at once.
    pattern: Pattern
    mode: Literal["read", "write", "update"]
    crowding: float = 1.0  # Its strides let it use only one in so many of a cache's sets.
    stride: float = 0.0  # In bytes, if it is `strided`.
    disorder: float = 1.0  # The part of its lines that no prefetcher foresees, unless it is `sequential`.
    guessed: Site | None = None  # Where nothing has shown that it is `random`.


class Reuse(NamedTuple):
    user: User
    times: float
    nearest: float  # They are spread evenly from here to `distance`.
    distance: float  # In lines or pages. Infinite for a first use.


@dataclass
class _Stream:
    """The accesses to one array that move alike in all loops farther out."""

    base: object
    arrays: frozenset[Array]
    strides: dict[Node, float]
    jumps: frozenset[Node]
    boxes: list[Box]
    users: tuple[dict[User, float], dict[User, float]]  # Their uses of lines and of pages that no reuse explains yet.
    presence: float  # The part of the iterations that it takes part in.
    site: Site
    locality: Locality | None
    widths: Sequence[float] = ()  # The lines and pages of one access.
    accesses: float = 1.0  # By its `site`, in the loops that move it.
    touches: Sequence[float] = (0.0, 0.0)  # The lines and pages that its jumps would reach if none came twice.
    bounds: frozenset[Node] = frozenset()  # The loops in whose iterations its extent grows or shrinks.
    scattered: list[float] = field(default_factory=lambda: [0.0, 0.0])  # Lines and pages, beside the boxes.


class Reuses:
    def __init__(
        self, root: Node, size_of: Callable[[frozenset[Array]], float], whole: float, sizes: tuple[int, int],
        localities: Mapping[Site, Locality],
    ) -> None:  # fmt: skip
        """`size_of` gives the bytes of some arrays, `whole` those of all, and `sizes` those of a line and a page."""
        self._size_of, self._whole, self._sizes, self._localities = size_of, whole, sizes, localities
        self.found: tuple[list[Reuse], list[Reuse]] = [], []
        self.first_uses: list[tuple[frozenset[Array], float, dict[User, float]]] = []  # With the pages of each.
        for stream in self._through(root):
            self.first_uses.append((stream.arrays, self._pieces(stream, PAGES), stream.users[LINES]))
            for grain in (LINES, PAGES):
                self.found[grain].extend(Reuse(*use, math.inf, math.inf) for use in stream.users[grain].items())

    def _most(self, arrays: frozenset[Array], grain: int) -> float:
        return self._size_of(arrays) / self._sizes[grain] + 1

    def _pieces(self, stream: _Stream, grain: int) -> float:
        pieces = stream.scattered[grain] + sum(box.pieces(self._sizes[grain]) for box in stream.boxes)
        return min(pieces, self._most(stream.arrays, grain))

    def _footprint(self, streams: Iterable[tuple[_Stream, float]], grain: int) -> float:
        totals: dict[frozenset[Array], float] = defaultdict(float)
        for stream, pieces in streams:
            most = self._most(stream.arrays, grain)
            # Two columns of one matrix share a page now and then.
            is_column = grain == PAGES and stream.boxes and stream.boxes[0].repeats
            totals[stream.arrays] += (
                stream.presence * pieces * (max(1 - totals[stream.arrays] / most, 0) if is_column else 1)
            )
        total = sum(min(pieces, self._most(arrays, grain)) for arrays, pieces in totals.items())
        return min(total, self._whole / self._sizes[grain] + 1)

    def _start(self, node: Node, sweep: Sweep) -> _Stream:
        access = sweep.access
        user = User(
            node.place, hash(sweep.base), "open", "read" if not access.writes else "update" if access.reads else "write"
        )
        # A copy of unknown length that moves through its array is taken to cover it once.
        moves = math.prod(max(each.trips, 1) for each in sweep.strides)
        length = sweep.size or self._size_of(access.arrays) / len(access.arrays) / moves
        boxes = union([Box(sweep.offset + offset, size or length) for offset, size in access.spans], self._sizes[LINES])
        presence = min(sweep.times / (node.entries * node.trips or 1), 1.0)
        stream = _Stream(
            sweep.base, access.arrays, dict(sweep.strides), sweep.jumps, boxes, ({}, {}), presence, access.site,
            self._localities.get(access.site),
        )  # fmt: skip
        stream.widths = [self._pieces(stream, grain) for grain in (LINES, PAGES)]
        for users, width in zip(stream.users, stream.widths, strict=True):
            users[user] = sweep.times * width
        return stream

    def _gathered(self, node: Node) -> Iterator[_Stream]:
        yield from (self._start(node, sweep) for sweep in node.sweeps)
        for child in node.children:
            for stream in self._through(child):
                stream.presence *= min(child.entries / (node.entries * node.trips or 1), 1.0)
                yield stream

    def _merged(self, node: Node) -> list[_Stream]:
        streams, grown = dict[object, _Stream](), dict[int, _Stream]()
        for stream in self._gathered(node):
            first = streams.setdefault(
                (stream.base, stream.arrays, frozenset(stream.strides.items()), stream.jumps), stream
            )
            if first is not stream:
                grown[id(first)] = first
                first.boxes += stream.boxes
                first.bounds |= stream.bounds
                first.presence = max(first.presence, stream.presence)
                first.touches = [one + other for one, other in zip(first.touches, stream.touches, strict=True)]
                if not stream.boxes and stream.accesses > first.accesses:
                    first.accesses, first.locality, first.widths = stream.accesses, stream.locality, stream.widths
                for grain in (LINES, PAGES):
                    first.scattered[grain] += stream.scattered[grain]
                    for user, times in stream.users[grain].items():
                        first.users[grain][user] = first.users[grain].get(user, 0.0) + times
        for stream in grown.values():
            stream.boxes = union(stream.boxes, self._sizes[LINES])
        return list(streams.values())

    def _through(self, node: Node) -> list[_Stream]:
        """The streams of one run of the loop."""
        streams = self._merged(node)
        before = [[self._pieces(stream, grain) for stream in streams] for grain in (LINES, PAGES)]
        crowded = [
            sum(box.pieces(self._sizes[LINES]) * (box.crowding(*self._sizes) - 1) for box in each.boxes if box.repeats)
            for each in streams
        ]
        uneven = [len(stream.bounds) for stream in streams]
        jumping = [
            self._advance(stream, node, (before[LINES][at], before[PAGES][at])) for at, stream in enumerate(streams)
        ]
        for grain in (LINES, PAGES):
            after = [self._pieces(stream, grain) for stream in streams] if node.trips > 1 else before[grain]
            near = self._footprint(zip(streams, before[grain], strict=True), grain)
            gaps = self._gaps(node, streams, jumping, (before[grain], after), grain) if any(jumping) else {}
            apart = self._apart(streams, before[grain]) if grain == PAGES else {}
            for at, stream in enumerate(streams):
                users, distance = stream.users[grain], near + crowded[at] * (grain == LINES)
                if (total := sum(users.values())) <= (left := node.entries * after[at]):
                    continue
                rows = _ROWS[min(uneven[at], 2)]
                spread = gaps.get(at) or [(1 / len(rows), part * distance, part * distance) for part in rows]
                for user, times in users.items():
                    users[user], reused = times * left / total, times * (1 - left / total) * apart.get(at, 1.0)
                    if grain == LINES or user.pattern in UNEVEN:
                        self.found[grain].extend(Reuse(user, reused * part, low, high) for part, low, high in spread)
        return streams

    def _apart(self, streams: list[_Stream], pages: list[float]) -> dict[int, float]:
        """For columns of one matrix, the part of their pages that no other of them has just looked up."""
        columns: dict[frozenset[Array], list[int]] = defaultdict(list)
        for at, stream in enumerate(streams):
            if stream.boxes and stream.boxes[0].repeats and stream.presence == 1:
                columns[stream.arrays].append(at)
        return {
            at: self._footprint(((streams[each], pages[each]) for each in group), PAGES)
            / sum(pages[each] for each in group)
            for group in columns.values()
            for at in group
            if group[1:]
        }

    def _gaps(
        self, node: Node, streams: list[_Stream], jumping: list[bool], ends: tuple[list[float], list[float]], grain: int
    ) -> dict[int, list[tuple[float, float, float]]]:
        """What is reached by jumps comes round again after any number of iterations.

        For each such stream: parts of its reuses, each with its least and greatest distance. `ends` are the pieces
        of all streams in one iteration, and in all.
        """
        steps = math.ceil(math.log(node.trips, _GAP_FACTOR))
        lengths = [node.trips ** (step / steps) for step in range(steps + 1)]

        def touched(at: int, iterations: float) -> float:
            if jumping[at]:
                return self._scattered(streams[at], grain, iterations / node.trips)
            return ends[0][at] + (ends[1][at] - ends[0][at]) * (iterations - 1) / (node.trips - 1)

        pieces = [[touched(at, length) for at in range(len(streams))] for length in lengths]
        distances = [0.0, *(self._footprint(zip(streams, each, strict=True), grain) for each in pieces)]
        gaps = {}
        for at in (at for at, jumps in enumerate(jumping) if jumps):
            # What an iteration adds to so many before it.
            fresh = [ends[0][at], *(touched(at, each + 1) - now[at] for each, now in zip(lengths, pieces, strict=True))]
            weights = [max(more - fewer, 0.0) for more, fewer in pairwise(fresh)]
            if total := sum(weights):
                gaps[at] = [(weight / total, *span) for weight, span in zip(weights, pairwise(distances), strict=True)]
        return gaps

    def _scattered(self, stream: _Stream, grain: int, part: float = 1.0) -> float:
        """The lines or pages that it reaches by a part of its jumps."""
        most = self._most(stream.arrays, grain)
        if stream.locality:
            return min(stream.widths[grain] * stream.locality.pieces(grain, part * stream.accesses, most), most)
        return random_pieces(part * stream.touches[grain], most)

    def _advance(self, stream: _Stream, node: Node, pieces: tuple[float, float]) -> bool:
        """From one iteration to all of them. Says whether it jumps."""
        line, stride, jumps = self._sizes[LINES], stream.strides.pop(node, 0), node in stream.jumps
        stream.jumps -= {node}
        stream.bounds -= {node}
        if node.trips <= 1 or not (stride or jumps):
            return False
        stream.bounds |= node.bounds
        times = max(node.trips * stream.presence, 1)
        stream.accesses *= times
        is_short = all(box.run < _PREFETCHED_LINES * line for box in stream.boxes)
        settled: dict[str, Any] = {"pattern": "sequential"}
        replaced = {"open"}
        if jumps := jumps or not stream.boxes:
            if stream.boxes and pieces[LINES] < _SHORT_COLUMN:
                replaced.add("strided")
            stream.touches = [times * each for each in (pieces if stream.boxes else stream.touches)]
            stream.boxes, stream.base = [], None
            stream.scattered = [self._scattered(stream, grain) for grain in (LINES, PAGES)]
            if is_short and stream.locality:
                settled = {"pattern": "random", "disorder": stream.locality.disorder}
            elif is_short:
                settled = {"pattern": "random", "guessed": stream.site}
        else:
            stream.boxes = union([box.swept(stride, node.trips, line) for box in stream.boxes], line)
            if is_short and all(box.repeats for box in stream.boxes):
                crowding = max(box.crowding(*self._sizes) for box in stream.boxes)
                settled = {"pattern": "strided", "crowding": crowding, "stride": stream.boxes[0].repeats[0][0]}
            elif is_short:
                settled = {}
        for users in stream.users if settled else ():
            for user in [each for each in users if each.pattern in replaced]:
                known = user._replace(**settled)
                users[known] = users.get(known, 0.0) + users.pop(user)
        stream.presence = min(stream.presence * node.trips, 1.0)
        return jumps
