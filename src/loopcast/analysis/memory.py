"""The abstract memory: the program's objects, and the pointers that each may hold."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from math import gcd

from loopcast.analysis.regions import Pointer, Region, RegionIndex, merged
from loopcast.ir.model import Function, Instruction

OUTSIDE = Pointer(0, 0, 1)  # All that unknown code owns or has been given.
_MOST_PER_OBJECT = 16  # Beyond this, pointers into one object merge into a stride.
_STEPS = 3
_MOST_SLOTS = 1 << 14
_MOST_COPIED_SLOTS = 256  # A copy within one object can shift its slots without end.


@dataclass(eq=False)
class Object:
    name: str
    site: Instruction | None = None
    function: Function | None = None  # Where the object is code.
    type: str = ""
    constant: bool = False
    escaped: bool = False
    slots: dict[Region, set[Pointer]] = field(default_factory=dict, repr=False)

    @property
    def frame(self) -> Function | None:
        return self.site.function if self.site and self.site.op == "alloca" else None


def _is_stepping(peers: list[Pointer]) -> bool:
    """As the end of a vector is. Following it step by step would revisit all of its users each time."""
    if len(peers) != _STEPS or any(peer.stride for peer in peers):
        return False
    return len({b - a for a, b in pairwise(sorted(peer.offset for peer in peers))}) == 1


def widen(known: set[Pointer], more: set[Pointer], most: int = _MOST_PER_OBJECT, *, stepping: bool = False) -> bool:
    """Adds `more` to `known`, and says whether that changed it. With `stepping`, even steps soon become a stride."""
    if more <= known:
        return False
    fresh = more - known
    by_target: dict[int, list[Pointer]] = {pointer.target: [] for pointer in fresh}
    for pointer in known:
        if pointer.target in by_target:
            by_target[pointer.target].append(pointer)
    changed = False
    for pointer in fresh:
        peers = by_target[pointer.target]
        if not peers or not any(peer.covers(pointer) for peer in peers):
            changed = True
            if pointer.stride and (covered := [peer for peer in peers if pointer.covers(peer)]):
                known.difference_update(covered)
                peers[:] = [peer for peer in peers if peer in known]
            peers.append(pointer)
            if len(peers) > most or (stepping and _is_stepping(peers)):
                known.difference_update(peers)
                peers[:] = [merged(peers)]
            known.add(peers[-1])
    return changed


class Memory:
    def __init__(self, revisit: Callable[[Instruction], None], expose: Callable[[Function], None]) -> None:
        self.objects = [Object("outside", escaped=True)]
        self._numbers: dict[Hashable, int] = {}
        self._revisit, self._expose = revisit, expose
        self._readers: dict[Region, dict[Instruction, None]] = {}
        self._read, self._filled = RegionIndex(), RegionIndex()
        # Which slots each read overlaps, and the reverse. Both are visited again and again, so this is worked out once.
        self._slots_of: dict[Region, dict[Region, set[Pointer]]] = {}
        self._reads_of: dict[Region, list[Region]] = {}

    def find(self, key: Hashable) -> Pointer | None:
        return Pointer(self._numbers[key]) if key in self._numbers else None

    def create(self, key: Hashable, created: Object) -> Pointer:
        self._numbers[key] = len(self.objects)
        self.objects.append(created)
        return Pointer(self._numbers[key])

    def made_by(self, site: Instruction) -> Pointer:
        return self.find(site) or self.create(site, Object(site.name, site, type=site.detail))

    def opaque(self, name: str) -> Pointer:
        """A library's memory. Its pointers lead to more of the same."""
        if not (pointer := self.find(("opaque", name))):
            pointer = self.create(("opaque", name), Object(name))
            self.store([Region(pointer.target)], {pointer.anywhere()})
        return pointer.anywhere()

    def load(self, regions: Iterable[Region], reader: Instruction) -> set[Pointer]:
        found: set[Pointer] = set()
        for region in set(regions):
            if region not in self._readers:
                self._add_read(region)
            self._readers[region][reader] = None
            if self.objects[region.target].escaped:
                found.add(OUTSIDE)
            found.update(*self._slots_of[region].values())
        return found

    def _add_read(self, read: Region) -> None:
        slots = self.objects[read.target].slots
        self._readers[read], self._slots_of[read] = {}, {slot: slots[slot] for slot in self._filled.overlapping(read)}
        self._read.add(read)
        for slot in self._slots_of[read]:
            self._reads_of[slot].append(read)

    def _add_slot(self, slot: Region) -> None:
        held = self.objects[slot.target].slots[slot] = set()
        self._reads_of[slot] = self._read.overlapping(slot)
        self._filled.add(slot)
        for read in self._reads_of[slot]:
            self._slots_of[read][slot] = held

    def store(self, regions: Iterable[Region], pointers: set[Pointer], most: int = _MOST_SLOTS) -> None:
        for region in regions if pointers else ():
            target = self.objects[region.target]
            if target.escaped:
                self.escape(pointers)
            if region not in target.slots and len(target.slots) >= most:
                region = Region(region.target)
            if region.target and not target.constant:
                if region not in target.slots:
                    self._add_slot(region)
                if widen(target.slots[region], pointers, stepping=True):
                    self._changed(self._reads_of[region])

    def copy(self, targets: set[Pointer], sources: set[Pointer], size: int | None, reader: Instruction) -> None:
        reads = {source: source.reach(size) for source in sources}
        self.store([each.reach(size) for each in targets], self.load(reads.values(), reader) & {OUTSIDE})
        # Many sources have their pointers at the same distances, as the buffers of one vector do.
        held: dict[tuple[int, int, int], set[Pointer]] = {}
        for source, read in reads.items():
            for slot, pointers in self._slots_of[read].items():
                stride, distance = gcd(slot.stride, source.stride), slot.offset - source.offset
                place = distance % stride if stride else distance, slot.size, stride
                held.setdefault(place, set()).update(pointers)
        for target in targets:
            written = target.reach(size)
            bounds = written[4:] if written.stride else (written.offset, written.offset + written.size, 0)
            for (distance, length, period), pointers in held.items():
                stride, offset = gcd(period, target.stride), distance + target.offset
                moved = Region(target.target, offset % stride if stride else offset, length, stride, *bounds)
                self.store([moved], pointers, _MOST_COPIED_SLOTS)

    def escape(self, pointers: Iterable[Pointer]) -> None:
        pending = [pointer.target for pointer in pointers]
        while pending:
            target = self.objects[number := pending.pop()]
            if not target.escaped:
                target.escaped = True
                pending += [pointer.target for held in target.slots.values() for pointer in held]
                self._changed(self._read.overlapping(Region(number)))
                if target.function:
                    self._expose(target.function)

    def _changed(self, reads: list[Region]) -> None:
        for read in reads:
            for reader in self._readers[read]:
                self._revisit(reader)
