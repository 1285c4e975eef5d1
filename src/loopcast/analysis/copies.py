"""Splits a copy of memory into moves of its parts, so that the fields of a struct stay apart."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from loopcast.analysis.pointers import PointsTo
from loopcast.analysis.regions import Pointer, Region
from loopcast.ir.model import Instruction
from loopcast.ir.syntax import integer
from loopcast.ir.types import Layout, is_real, sequence

Move = tuple[list[Region], list[Region]]  # What is read, and what is written.
_LANE = 4
_MOST_BYTES = 128 * _LANE


def copied(points_to: PointsTo, call: Instruction) -> list[Move]:
    """Any split is right, since each byte keeps its distance from the start. Types only suggest a useful one."""
    targets, sources = (points_to.of(call, value) for value in call.args[1:3])
    size = integer(call.args[3])
    if size is not None and size <= _MOST_BYTES:
        return in_lanes(sources, targets, size)
    layout, period = points_to.layout, _factor(points_to, call)
    types = {points_to.memory.objects[each.target].type for each in sources | targets} - {""}
    for type_ in sorted(each for each in types if layout.size(each) == size):
        if size and (fields := layout.fields(type_)):
            return _parts(sources, targets, [offset for offset, _ in fields], size)
        while shape := sequence(type_):
            type_ = shape[1]
        period = layout.size(type_) if layout.fields(type_) else 0
    if _LANE < period <= _MOST_BYTES and not period % _LANE:
        return [
            ([each.comb(at, _LANE, period) for each in sources], [each.comb(at, _LANE, period) for each in targets])
            for at in range(0, period, _LANE)
        ]
    return [([each.reach(size) for each in sources], [each.reach(size) for each in targets])]


def assigned(points_to: PointsTo, call: Instruction, whole: Move) -> list[Move]:
    """Parts a derived type's real components from the rest, which comes first and which the runtime must walk."""
    objects, layout = points_to.memory.objects, points_to.layout
    targets, sources, are_scalars = points_to.assigned(call)
    outermost = {each.target for each in targets | sources}
    held = (slot for region in whole[0] + whole[1] for slot in objects[region.target].slots.values())
    if not are_scalars or any(each.target in outermost for slot in held for each in slot):
        return [whole]
    # A plain assignment only ever allocates the type that it already has.
    fresh = {points_to.memory.made_by(call)} if points_to.behaviours[call][0].role == "assign" else set()
    for side in (targets - fresh, sources):
        types = {"" if each.offset or each.stride else objects[each.target].type for each in side}
        if len(types) == 1 and (type_ := types.pop()) and layout.fields(type_):
            fields = dict(_leaves(layout, type_, 0))
            parts = dict(zip(sorted(fields), _parts(sources, targets, fields, layout.size(type_)), strict=False))
            reads, writes = ([each for each in regions if each.target not in outermost] for regions in whole)
            for read, written in (part for offset, part in parts.items() if not is_real(fields[offset])):
                reads += read + written
                writes += written
            return [(reads, writes), *(part for offset, part in parts.items() if is_real(fields[offset]))]
    return [whole]


def _leaves(layout: Layout, type_: str, start: int) -> Iterator[tuple[int, str]]:
    for offset, member in layout.fields(type_):
        yield from _leaves(layout, member, start + offset) if layout.fields(member) else [(start + offset, member)]


def in_lanes(sources: set[Pointer], targets: set[Pointer], size: int) -> list[Move]:
    return _parts(sources, targets, range(0, size, _LANE if size <= _MOST_BYTES else size), size)


def _parts(sources: set[Pointer], targets: set[Pointer], starts: Iterable[int], size: int) -> list[Move]:
    edges = sorted({*starts, size})
    return [
        ([each.lane(at, end - at, size) for each in sources], [each.lane(at, end - at, size) for each in targets])
        for at, end in pairwise(edges)
    ]


def _factor(points_to: PointsTo, call: Instruction) -> int:
    """The `sizeof` in a size of `n * sizeof(T)`, or 0."""
    product = points_to.flows[call.function].instruction(call.args[3])
    if not product or product.op not in ("mul", "shl"):
        return 0
    left, right = (integer(value) or 0 for value in product.args)
    return left or right if product.op == "mul" else 1 << min(max(right, 0), 32)
