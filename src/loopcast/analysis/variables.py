"""What the source calls a piece of memory, for messages."""

import re
from collections import defaultdict
from functools import cached_property

from loopcast.analysis.facts import Facts
from loopcast.analysis.regions import Region
from loopcast.ir.debug import DebugInfo, Place
from loopcast.ir.model import Instruction
from loopcast.ir.syntax import plain

_RECORD = re.compile(r"#dbg_(?:value|declare|assign)\(ptr (%\S+), (!\d+), [^#]*(!\d+)\)")
_OFFSET = re.compile(r"DW_OP_plus_uconst, (\d+)")


def is_users(place: Place | None) -> bool:
    return place is not None and not re.search(r"/usr/(local/)?include/|/lib/(gcc|clang|include)/", place.file)


class Variables:
    def __init__(self, facts: Facts) -> None:
        self._facts, self._debug = facts, DebugInfo(facts.module)

    def name(self, region: Region) -> str | None:
        """The variable itself, or else the nearest one that leads to it."""
        targets, seen = [region.target], {region.target}
        for target in targets:
            start = max(region.low, region.offset) if target == region.target else 0
            if name := self._of_global(target, start) or self._locals.get(target):
                return name
            holders = sorted(self._facts.holders.get(target, set()) - seen)
            targets += holders
            seen.update(holders)
        return None

    def place(self, instruction: Instruction) -> Place | None:
        """In the user's own code: a helper, a wrapper or a system header stands for its caller."""
        outermost, calls = instruction.copy(), self._facts.calls
        while caller := self._debug.fields(outermost.location).get("inlinedAt"):
            outermost.location = caller
        place = self._debug.place(outermost)
        function, callers = instruction.function, calls.callers[instruction.function]
        is_wrapper = function.name != function.origin and function.type == "ptr"
        if len(callers) == 1 and function not in calls.recursive and (is_wrapper or not is_users(place)):
            return self.place(callers[0]) or place
        return place

    def _of_global(self, target: int, offset: int) -> str | None:
        variable = self._facts.module.globals.get(self._facts.objects[target].name)
        if not variable:
            return None
        members = {}
        for node in variable.variables:
            start = _OFFSET.search(self._facts.module.metadata[node])
            members[int(start[1]) if start else 0] = self._debug.fields(self._debug.fields(node)["var"]).get("name")
        return members.get(max((start for start in members if start <= offset), default=0), plain(variable.name))

    @cached_property
    def _locals(self) -> dict[int, str]:
        """For each object, the outermost local variable that is it, or that points to it and to the fewest others."""
        facts = self._facts
        found: dict[int, list[tuple[int, int, int, str]]] = defaultdict(list)
        for order, function in enumerate(function for group in facts.calls.groups for function in group):
            for each in function.instructions():
                for value, node, location in _RECORD.findall(" ".join(each.records)):
                    variable = self._debug.fields(node)
                    targets = {pointer.target for pointer in facts.points_to.of(each, value)}
                    name, is_inlined = variable.get("name", "this"), "inlinedAt" in self._debug.fields(location)
                    for target in targets if name != "this" and not name.startswith(("_", ".")) else ():
                        found[target].append(
                            (len(targets), order + is_inlined * len(facts.flows), len(found[target]), name)
                        )
        return {target: min(names)[-1] for target, names in found.items()}
