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
        regions, seen = [region], {region.target}
        for each in regions:
            if variable := self._of_global(each.target, max(each.low, each.offset)) or self._locals.get(each.target):
                fields = self._debug.fields(variable)
                return fields.get("name", variable) + ("" if each.stride else self._member(fields, each.offset))
            for holder in sorted(self._facts.holders.get(each.target, set()) - seen):
                slots = self._facts.objects[holder].slots
                regions.append(next(slot for slot in slots if any(held.target == each.target for held in slots[slot])))
                seen.add(holder)
        return None

    def _member(self, typed: dict[str, str], offset: int) -> str:
        """The path to the field at `offset`, as far as the user named it."""
        type_ = self._debug.fields(typed.get("type") or typed.get("baseType", ""))
        while "baseType" in type_ and type_.get("tag") != "DW_TAG_array_type":
            type_ = self._debug.fields(type_["baseType"])
        for node in re.findall(r"!\d+", self._facts.module.metadata.get(type_.get("elements", ""), "")):
            member = self._debug.fields(node)
            if member.get("tag") == "DW_TAG_member" and not member.get("name", "_").startswith("_"):
                start = int(member.get("offset", 0)) // 8
                if 0 <= offset - start < int(member.get("size", 0)) // 8:
                    return f".{member['name']}{self._member(member, offset - start)}"
        return ""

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
        """Its debug information, or else its symbol."""
        variable = self._facts.module.globals.get(self._facts.objects[target].name)
        if not variable:
            return None
        members = {}
        for node in variable.variables:
            start = _OFFSET.search(self._facts.module.metadata[node])
            members[int(start[1]) if start else 0] = self._debug.fields(node)["var"]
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
                            (len(targets), order + is_inlined * len(facts.flows), len(found[target]), node)
                        )
        return {target: min(names)[-1] for target, names in found.items()}
