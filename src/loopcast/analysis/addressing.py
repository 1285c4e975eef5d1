"""Where in its object an address computation lands, and which array it must stay within."""

from collections.abc import Iterator
from functools import cached_property

from loopcast.analysis.regions import Pointer
from loopcast.ir.debug import DebugInfo
from loopcast.ir.model import Instruction, Module
from loopcast.ir.syntax import integer
from loopcast.ir.types import Layout, sequence

_DESCRIPTOR = "{ ptr, i64, i32, i8, i8, i8, i8"
_WRAPPED_ARRAY = '%"struct.std::array'  # Inlining its accessors drops the step to the array inside.
SCALAR_DESCRIPTOR = 24 + 16
LARGEST_DESCRIPTOR = 24 + 15 * 24 + 16


def index_steps(gep: Instruction, layout: Layout) -> Iterator[tuple[str, str, int, int]]:
    """For each index: its text, its type, the bytes that one of it is worth, and a bound.

    A struct's field comes as an index of 1 that is worth the field's offset. The bound is the size of the
    field if addresses made from it cannot leave it, else 0.
    """
    current = gep.detail
    for position, (index, type_) in enumerate(zip(gep.args[1:], gep.types[1:], strict=True)):
        if position == 0:
            yield index, type_, layout.size(current), 0
        elif shape := sequence(current):
            current = shape[1]
            yield index, type_, layout.size(current), 0
        else:
            offset, current = layout.fields(current)[int(index.rstrip(")").rpartition(" ")[2])]
            is_bounded = _is_bounded(current) or current.startswith(_WRAPPED_ARRAY)
            yield "1", type_, offset, layout.size(current) if is_bounded else 0


def _is_bounded(type_: str) -> bool:
    shape = sequence(type_)  # An array of one element or none is C's way to spell one of any length.
    return shape[0] > 1 if shape else type_.startswith(_DESCRIPTOR)


class Addressing:
    """`trust_types` holds for code as a front end wrote it. Optimisers form addresses outside their arrays."""

    def __init__(self, module: Module, trust_types: bool) -> None:
        self.layout = Layout(module.structs)
        self._module, self._trust_types = module, trust_types
        self._debug = DebugInfo(module)

    def indexed(self, gep: Instruction, pointers: set[Pointer]) -> set[Pointer]:
        for index, _, size, bound in index_steps(gep, self.layout):
            count = integer(index)
            if count != 0 and size:
                pointers = {each.moved(0, size) if count is None else each.moved(count * size) for each in pointers}
            if bound and self._trust_types:
                pointers = {each.narrowed(bound) for each in pointers}
        return pointers

    def has_members(self, user: Instruction) -> bool:
        """Whether a constant address in `user` names one member of a global, as flang's do."""
        return self._trust_types and self._debug.is_fortran(user.function)

    def in_member(self, pointer: Pointer, name: str) -> Pointer:
        for low, high in self._common_members.get(name, ()):
            if low <= pointer.offset < high:
                return pointer._replace(low=low, high=high)
        return self.in_field(pointer, self._module.globals[name].type) if pointer.offset else pointer

    def in_field(self, pointer: Pointer, type_: str) -> Pointer:
        """Bounds an exact pointer by the array or descriptor that it falls in, in an object of `type_`."""
        start = 0
        while not _is_bounded(type_):
            fields = [field for field in self.layout.fields(type_) if start + field[0] <= pointer.offset]
            if pointer.stride or not fields:
                return pointer
            start, type_ = start + fields[-1][0], fields[-1][1]
        return pointer._replace(low=start, high=start + self.layout.size(type_))

    def descriptor_size(self, pointer: Pointer, type_: str) -> int:
        """Of the Fortran descriptor that begins at `pointer` in an object of `type_`; 0 if none is known to."""
        offset, stride = pointer.offset, pointer.stride
        while not type_.startswith(_DESCRIPTOR):
            if (shape := sequence(type_)) and (size := self.layout.size(shape[1])):
                type_, offset, stride = shape[1], offset % size, stride % size
            elif fields := [field for field in self.layout.fields(type_) if field[0] <= offset]:
                offset, type_ = offset - fields[-1][0], fields[-1][1]
            else:
                return 0
        return 0 if offset or stride else self.layout.size(type_)

    @cached_property
    def _common_members(self) -> dict[str, list[tuple[int, int]]]:
        """Members that overlap, where routines lay a block out differently, count as one."""
        joined: dict[str, list[tuple[int, int]]] = {}
        for name, members in self._debug.common_members().items():
            ranges = joined[name] = []
            for low, high in sorted(set(members)):
                if ranges and low < ranges[-1][1]:
                    low, high = ranges[-1][0], max(high, ranges.pop()[1])
                ranges.append((low, high))
        return joined
