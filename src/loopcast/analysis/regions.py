"""Abstract pointers and the bytes that they reach.

A pointer is some `offset + k * stride` in one object. Where the source guarantees it, that is within an array
that takes bytes `low` to `high` of the object, or of each `period` bytes of it.
"""

from collections.abc import Iterable
from functools import lru_cache
from math import gcd
from typing import NamedTuple

FAR = 1 << 70
_BUCKET = 32
_remembered = lru_cache(1 << 16)  # The analyses ask the same of a few pointers, millions of times.


class Pointer(NamedTuple):
    target: int
    offset: int = 0
    stride: int = 0
    low: int = -FAR
    high: int = FAR
    period: int = 0

    @_remembered
    def moved(self, distance: int, stride: int = 0) -> "Pointer":
        target, offset, own, low, high, period = self
        offset += distance
        if not own and not low <= offset <= high:
            low, high = -FAR, FAR
        stride = gcd(stride, own)
        return Pointer(target, offset % stride if stride else offset, stride, low, high, period)

    def narrowed(self, size: int) -> "Pointer":
        """At the start of an array field of `size` bytes."""
        if 0 < self.stride < size:
            return self
        return self._replace(low=self.offset, high=self.offset + size, period=self.stride)

    def anywhere(self) -> "Pointer":
        return self.moved(0, 1)

    def covers(self, other: "Pointer") -> bool:
        stride = self.stride
        return (
            stride > 0
            and other.stride % stride == (other.offset - self.offset) % stride == 0
            and (self.high == FAR or self[3:] == other[3:])
        )

    @_remembered
    def reach(self, size: int | None) -> "Region":
        """The bytes of one access. With no size, it may run to the end of the array."""
        target, offset, stride, low, high, period = self
        if not stride:
            end = offset + size if size is not None else high if offset < high else FAR
            return Region(target, offset, end - offset, 0, -FAR, FAR, 0)
        if size is None:
            return Region(target, 0, 1, 1, low, high, period)
        return Region(target, offset, size, stride, low, max(high, low + size), period)

    def lane(self, start: int, size: int, whole: int) -> "Region":
        """Part of an access of `whole` bytes."""
        return self.reach(whole)._replace(offset=self.offset + start, size=size)

    def comb(self, start: int, size: int, period: int) -> "Region":
        """The same part of every `period` bytes of an access of unknown size."""
        whole, stride = self.reach(None), gcd(self.stride, period)
        bounds = whole[4:] if self.stride else (whole.offset, whole.offset + whole.size, 0)
        return Region(self.target, (self.offset + start) % stride, size, stride, *bounds)


def merged(pointers: list[Pointer]) -> Pointer:
    first = pointers[0]
    stride = gcd(*(each.stride for each in pointers), *(each.offset - first.offset for each in pointers)) or 1
    bounds = first[3:] if all(each[3:] == first[3:] for each in pointers) else (-FAR, FAR, 0)
    return Pointer(first.target, first.offset % stride, stride, *bounds)


class Region(NamedTuple):
    target: int
    offset: int = 0
    size: int = 1
    stride: int = 1
    low: int = -FAR
    high: int = FAR
    period: int = 0

    def overlaps(self, other: "Region") -> bool:
        _, offset, size, stride, low, high, period = self
        _, offset2, size2, stride2, low2, high2, period2 = other
        return (
            _meet(offset, size, stride, offset2, size2, stride2)
            and _meet(offset, size, stride, low2, high2 - low2, period2)
            and _meet(low, high - low, period, offset2, size2, stride2)
            and _meet(low, high - low, period, low2, high2 - low2, period2)
        )


class RegionIndex:
    """Finds the regions that overlap another, without trying each field of a large struct."""

    def __init__(self, regions: Iterable[Region] = ()) -> None:
        self._wide: dict[int, list[Region]] = {}
        self._narrow: dict[int, dict[int, list[Region]]] = {}
        for region in regions:
            self.add(region)

    def add(self, region: Region) -> None:
        if region.stride or region.size > _BUCKET:
            self._wide.setdefault(region.target, []).append(region)
        else:
            self._narrow.setdefault(region.target, {}).setdefault(region.offset // _BUCKET, []).append(region)

    def overlapping(self, region: Region) -> list[Region]:
        if region.target not in self._narrow:
            return [each for each in self._wide.get(region.target, ()) if each.overlaps(region)]
        buckets = self._narrow[region.target]
        near: Iterable[int] = buckets
        if not region.stride and region.size <= _BUCKET:
            near = range(region.offset // _BUCKET - 1, region.offset // _BUCKET + 2)
        candidates = [*self._wide.get(region.target, ()), *(each for key in near for each in buckets.get(key, ()))]
        return [each for each in candidates if each.overlaps(region)]


def _meet(start: int, size: int, period: int, start2: int, size2: int, period2: int) -> bool:
    """Whether two intervals share a byte, when each repeats with its period."""
    if common := gcd(period, period2):
        distance = (start2 - start) % common
        return distance < size or common - distance < size2
    return start < start2 + size2 and start2 < start + size
