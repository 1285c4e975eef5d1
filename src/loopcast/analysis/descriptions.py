"""Turns the library table's descriptions of memory, such as `0*` or `1:#2`, into pointers and regions."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator

from loopcast.analysis import library
from loopcast.analysis.addressing import LARGEST_DESCRIPTOR, SCALAR_DESCRIPTOR, Addressing
from loopcast.analysis.graphs import reachable
from loopcast.analysis.library import Behaviour, Memories
from loopcast.analysis.memory import Memory
from loopcast.analysis.regions import Pointer, Region
from loopcast.ir.model import Function, Instruction
from loopcast.ir.syntax import integer

# The names, components, bindings and bounds in a Fortran type's description. No variable points to them.
_TYPE_TABLE = re.compile(r"@_Q\w*?EX[ncvb]X")
_DEREFERENCEABLE = re.compile(r"dereferenceable\((\d+)\)")


class Descriptions(ABC):
    """The part of the points-to analysis that reads them."""

    memory: Memory
    addressing: Addressing
    behaviours: dict[Instruction, list[Behaviour]]

    @abstractmethod
    def of(self, user: Instruction, value: str) -> set[Pointer]: ...

    @abstractmethod
    def symbol(self, name: str) -> Pointer: ...

    def described(self, call: Instruction, memories: Memories) -> list[Region]:
        """The memory that the library table names."""
        return [pointer.reach(size) for pointer, size in self._named(call, memories)]

    def object_at(self, call: Instruction, argument: int, pointer: Pointer) -> Region:
        return pointer.reach(self._size(call, argument + 1, pointer, ""))

    def assigned(self, call: Instruction) -> tuple[set[Pointer], set[Pointer], bool]:
        """The data behind a call's first two descriptors, and whether both describe scalars."""
        boxes = [self.of(call, value) for value in call.args[1:3]]
        targets, sources = (self.memory.load([box.reach(8) for box in side], call) for side in boxes)
        return targets, sources, all(self._box_size(box) <= SCALAR_DESCRIPTOR for side in boxes for box in side)

    def _extra_arguments(self, function: Function) -> Pointer:
        return self.memory.opaque(f"{function.name}...")

    def _copy_described(self, call: Instruction) -> None:
        """Components stay apart where one scalar is copied to another. Arrays may be strided or reversed."""
        memory, (targets, sources, are_scalars) = self.memory, self.assigned(call)
        if are_scalars:
            memory.copy(targets, sources, None, call)
        else:
            held = memory.load([each.anywhere().reach(None) for each in sources], call)
            memory.store([each.anywhere().reach(None) for each in targets], held)

    def _named(self, call: Instruction, memories: Memories) -> Iterator[tuple[Pointer, int | None]]:
        for memory in memories:
            followed: dict[int | None, set[Pointer]] = {}  # Together, since they mostly lead to the same.
            for pointer, size in self._bases(call, memory):
                if memory.follow:
                    followed.setdefault(size, set()).add(pointer)
                elif memory.anywhere:
                    yield (pointer.narrowed(size) if size else pointer).anywhere(), None
                else:
                    yield pointer, size
            for size, pointers in followed.items():
                bound = size if memory.size.isdigit() and memory.follow == "*" else None
                yield from ((each, bound) for each in self._follow(call, pointers, size, memory.follow, bound))

    def _bases(self, call: Instruction, memory: library.Memory) -> Iterator[tuple[Pointer, int | None]]:
        if memory.base == "new":
            is_varargs = self.behaviours[call][0].role == "varargs"
            yield self._extra_arguments(call.function) if is_varargs else self.memory.made_by(call), None
        elif memory.base == "table":
            table = self.memory.opaque("table")
            self.memory.objects[table.target].constant = True
            yield table, None
        elif memory.base == "own":
            yield self.memory.opaque(call.args[0]), None
        elif memory.base[0] == "@":
            yield self.symbol(memory.base), None
        else:
            first = int(memory.base) + 1
            for index in range(first, len(call.args) if memory.and_later else min(first + 1, len(call.args))):
                if "ptr" in call.types[index] or not (memory.and_later or memory.follow or memory.size):
                    for pointer in list(self.of(call, call.args[index])):
                        yield pointer, self._size(call, index, pointer, memory.size)

    def _size(self, call: Instruction, index: int, pointer: Pointer, size: str) -> int | None:
        if size == "box":
            return self._box_size(pointer)
        if size:
            return integer(call.args[int(size[1:]) + 1]) if size[0] == "#" else int(size)
        # C++ says how large the object behind a reference is.
        found = _DEREFERENCEABLE.search(call.parts[index]) if call.args[0].startswith("@_Z") else None
        return int(found[1]) if found and found[1] != "1" else None

    def _box_size(self, pointer: Pointer) -> int:
        type_ = self.memory.objects[pointer.target].type
        if type_ and (size := self.addressing.descriptor_size(pointer, type_)):
            return size
        bounded = self.addressing.in_field(pointer, type_) if type_ and pointer.low != pointer.offset else pointer
        return min(bounded.high - bounded.low, LARGEST_DESCRIPTOR)

    def _follow(
        self,
        reader: Instruction,
        pointers: set[Pointer],
        size: int | None,
        steps: str,
        bound: int | None = None,
    ) -> set[Pointer]:
        """The pointers stored behind `pointers`: one level down for each `^`, or all levels for `*`."""

        def held(pointers: set[Pointer], size: int | None) -> set[Pointer]:
            found = self.memory.load([pointer.reach(size) for pointer in pointers], reader)
            return found if bound else {pointer.anywhere() for pointer in found}

        if steps in ("=", "&"):
            found = self.memory.load([pointer.reach(size) for pointer in pointers], reader)
            return {each for each in found if steps == "=" or self.memory.objects[each.target].constant}
        found = fresh = held(pointers, size)
        if steps == "^^":
            return held(found, None)
        if steps == "!":
            objects = self.memory.objects
            described = {each for each in found if objects[each.target].constant}
            found = reachable(described, lambda each: held({each}, None) if objects[each.target].constant else ())
            return {each for each in found if not _TYPE_TABLE.match(objects[each.target].name)}
        while steps in "*%" and (fresh := held(fresh, bound) - found):
            found = found | fresh
        if steps == "%":
            return {each for each in found if (target := self.memory.objects[each.target]).slots or target.escaped}
        return found
