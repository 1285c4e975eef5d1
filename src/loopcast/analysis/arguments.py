"""The constants that a library call is given, by value or, as Fortran passes them, by reference."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from loopcast.analysis.pointers import PointsTo
from loopcast.analysis.regions import Region
from loopcast.ir.model import Instruction

_WORD = 4


class Arguments:
    def __init__(self, points_to: PointsTo, writes: Callable[[Instruction], list[Region]]) -> None:
        self._points_to, self._writes = points_to, writes

    def behind(self, call: Instruction, argument: int) -> str | None:
        """The constant that an argument certainly points to."""
        points_to, address = self._points_to, call.args[argument + 1]
        if (variable := points_to.module.globals.get(address)) and variable.kind == "constant":
            return variable.initializer
        flow, read = points_to.flows[call.function], points_to.regions(call, address, "i32")
        block, earlier = call.block, call.block.instructions[: call.block.instructions.index(call)]
        while True:
            for each in reversed(earlier):
                if each.op == "store" and each.args[1] == address and each.types[0] in ("i32", "i64"):
                    return each.args[0] if each.args[0][0] != "%" else None
                is_opaque = any(one.role in ("unknown", "message") for one in points_to.behaviours.get(each, ()))
                if is_opaque or points_to.callees.get(each) or each in points_to.callbacks or self._hits(each, read):
                    return None
            if len(flow.predecessors[block]) != 1:
                return None
            block = flow.predecessors[block][0]
            earlier = block.instructions

    def possible(self, call: Instruction, argument: int, by_reference: bool) -> set[str] | None:
        """The constants that the program ever assigns to an argument. None where it assigns anything else."""
        value = call.args[argument + 1]
        if not by_reference:
            return self._values(call, value, set())
        found = self.behind(call, argument)
        return {found} if found else self._held(call, value, set())

    def _values(self, user: Instruction, value: str, seen: set[Instruction]) -> set[str] | None:
        if value[0] != "%":
            return {value}
        load = self._points_to.flows[user.function].instruction(value)
        if not load or load.op != "load" or load in seen:
            return None
        return self._held(load, load.args[0], seen | {load})

    def _held(self, user: Instruction, address: str, seen: set[Instruction]) -> set[str] | None:
        points_to, found = self._points_to, set[str]()
        for pointer in points_to.of(user, address):
            target = points_to.memory.objects[pointer.target]
            variable = points_to.module.globals.get(target.name)
            if target.escaped:
                return None
            if variable and variable.initializer not in ("0", "null", "zeroinitializer"):
                if variable.type not in ("i32", "ptr"):
                    return None
                found.add(variable.initializer)
            for writer in self._writers[pointer.target]:
                if self._hits(writer, [pointer.reach(_WORD)]):
                    if writer.op != "store" or (values := self._values(writer, writer.args[0], seen)) is None:
                        return None
                    found |= values
        return found or None

    def _hits(self, writer: Instruction, read: list[Region]) -> bool:
        objects = self._points_to.memory.objects
        return any(
            (written.target == each.target and written.overlaps(each))
            or (objects[written.target].escaped and objects[each.target].escaped)
            for written in self._writes(writer)
            for each in read
        )

    @cached_property
    def _writers(self) -> dict[int, list[Instruction]]:
        writers = defaultdict(list)
        for function in self._points_to.flows:
            for each in function.instructions():
                for target in {region.target for region in self._writes(each)}:
                    writers[target].append(each)
        return writers
