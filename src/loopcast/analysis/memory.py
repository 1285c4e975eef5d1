"""The abstract memory: the program's objects, and the pointers that each may hold."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from math import gcd

from loopcast.analysis.regions import Pointer, Region, RegionIndex, merged
from loopcast.ir.model import Function, Instruction

OUTSIDE = Pointer(0, 0, 1)  # All that unknown code owns or has been given.
_MOST_PER_OBJECT = 16  # Beyond this, pointers into one object merge into a stride.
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


def widen(known: set[Pointer], more: Iterable[Pointer], most: int = _MOST_PER_OBJECT) -> bool:
    """Adds `more` to `known`, and says whether that changed it."""
    fresh = [pointer for pointer in more if pointer not in known]
    if not fresh:
        return False
    by_target: dict[int, list[Pointer]] = {}
    for pointer in known:
        by_target.setdefault(pointer.target, []).append(pointer)
    changed = False
    for pointer in fresh:
        peers = by_target.setdefault(pointer.target, [])
        if not any(peer.covers(pointer) for peer in peers):
            changed = True
            peers.append(pointer)
            if len(peers) > most:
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
            source = self.objects[region.target]
            if region not in self._readers:
                self._readers[region] = {}
                self._read.add(region)
            self._readers[region][reader] = None
            if source.escaped:
                found.add(OUTSIDE)
            for slot in self._filled.overlapping(region) if source.slots else ():
                found |= source.slots[slot]
        return found

    def store(self, regions: Iterable[Region], pointers: set[Pointer], most: int = _MOST_SLOTS) -> None:
        for region in regions if pointers else ():
            target = self.objects[region.target]
            if target.escaped:
                self.escape(pointers)
            if region not in target.slots and len(target.slots) >= most:
                region = Region(region.target)
            if region.target and not target.constant:
                if region not in target.slots:
                    self._filled.add(region)
                if widen(target.slots.setdefault(region, set()), pointers):
                    self._changed(region)

    def copy(self, targets: set[Pointer], sources: set[Pointer], size: int | None, reader: Instruction) -> None:
        for source in sources:
            read = source.reach(size)
            self.store([each.reach(size) for each in targets], self.load([read], reader) & {OUTSIDE})
            for slot in self._filled.overlapping(read):
                for target in targets:
                    written = target.reach(size)
                    stride = gcd(slot.stride, source.stride, target.stride)
                    offset = slot.offset - source.offset + target.offset
                    if not written.stride:
                        written = written._replace(low=written.offset, high=written.offset + written.size)
                    moved = written._replace(
                        offset=offset % stride if stride else offset, size=slot.size, stride=stride
                    )
                    self.store([moved], set(self.objects[source.target].slots[slot]), _MOST_COPIED_SLOTS)

    def escape(self, pointers: Iterable[Pointer]) -> None:
        pending = [pointer.target for pointer in pointers]
        while pending:
            target = self.objects[number := pending.pop()]
            if not target.escaped:
                target.escaped = True
                pending += [pointer.target for held in target.slots.values() for pointer in held]
                self._changed(Region(number))
                if target.function:
                    self._expose(target.function)

    def _changed(self, region: Region) -> None:
        for read in self._read.overlapping(region):
            for reader in self._readers[read]:
                self._revisit(reader)
