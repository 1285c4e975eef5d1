"""Why the slice keeps what it keeps: for each node, the shortest chain of dependences from a root."""

from collections.abc import Iterator
from functools import cached_property

from loopcast.analysis.catalogue import loop_place
from loopcast.analysis.dependence import Node, access_node, instruction_of
from loopcast.analysis.regions import Region
from loopcast.analysis.slice import Slice
from loopcast.analysis.variables import Variables, is_users
from loopcast.ir.debug import DebugInfo, Place
from loopcast.ir.model import CALLS, Instruction
from loopcast.ir.syntax import plain
from loopcast.results.minicore import Step


class Reasons:
    def __init__(self, piece: Slice) -> None:
        self._slice, self._graph = piece, piece.graph
        self._debug, self._variables = DebugInfo(piece.graph.module), Variables(piece.graph)
        self._needed_by: dict[Node, Node] = {}
        self._root: dict[Node, Node] = {}
        instructions = [each for each in self._graph.instructions if each in piece.executed]
        ends = [each for each in instructions if each in piece.ended_loops]
        calls = [each for each in instructions if self._graph.effects.roles(each) - {"plain", "copy", "item"}]
        # Where several roots need a node, the one that the user can least do without is named.
        for roots in (ends, [each for each in piece.branches if each in piece.kept], calls, instructions):
            self._search([root for root in roots if root not in self._root])

    def _search(self, pending: list[Node]) -> None:
        self._root.update((root, root) for root in pending)
        for node in pending:
            for need in self._graph.needs.get(node, ()):
                if need not in self._root and need in self._slice.kept:
                    self._needed_by[need], self._root[need] = node, self._root[node]
                    pending.append(need)

    def _node(self, instruction: Instruction) -> Node:
        """What a copy moves matters more than the copy itself."""
        accesses = reversed(range(len(self._graph.effects.accesses.get(instruction, ()))))
        return next((node for at in accesses if (node := access_node(instruction, at)) in self._root), instruction)

    @cached_property
    def stores(self) -> list[Instruction]:
        """The kept writes, those deepest in loops first."""
        graph = self._graph
        kept = [each for each in graph.effects.accesses if each in self._slice.executed and graph.effects.writes(each)]
        return sorted(kept, key=lambda each: (-graph.calls.depth[each.block], not self.writes_array(each)))

    def writes_array(self, instruction: Instruction) -> bool:
        is_plain = self._graph.effects.roles(instruction) <= {"plain", "copy", "bulk", "assign"}
        return is_plain and any(region.stride for region in self._graph.effects.writes(instruction))

    def root(self, instruction: Instruction) -> Step:
        found = instruction_of(self._root[self._node(instruction)])
        assert found
        return self.step(found, is_root=True)

    def chain(self, instruction: Instruction) -> list[Step]:
        """From the root down. Arithmetic is left out where the same line has something else to show."""
        first, *rest = reversed([*self._ancestors(self._node(instruction))])
        steps = [self.step(first, is_root=True)]
        for each in rest:
            step = self.step(each)
            touches = each.op in ("load", "store", "br", "switch") or bool(self._graph.effects.roles(each))
            is_new = (step.file, step.line) != (steps[-1].file, steps[-1].line)
            is_shown = step.line and (is_new or touches) and is_users(self._place(each))
            if step != steps[-1] and (is_shown or each is instruction or (touches and not each.function.subprogram)):
                if not is_new and steps[-1].what == "a value":
                    steps.pop()
                steps.append(step)
        return steps

    def _ancestors(self, node: Node | None) -> Iterator[Instruction]:
        while node is not None:
            if instruction := instruction_of(node):
                yield instruction
            node = self._needed_by.get(node)

    def _place(self, instruction: Instruction) -> Place | None:
        if loops := self._slice.ended_loops.get(instruction):
            return self._debug.place(instruction) or loop_place(self._debug, loops[0])
        place = self._debug.place(instruction)
        return place if is_users(place) else self._variables.place(instruction)

    def step(self, instruction: Instruction, *, is_root: bool = False) -> Step:
        place, what = self._place(instruction), self._what(instruction)
        if is_root and instruction.function.symbol in self._graph.context.whole:
            what += ", in a function that is not shrunk"
        if not place:
            return Step(None, None, instruction.function.symbol, what)
        return Step(place.file, place.line, place.scope_name, what)

    def _what(self, instruction: Instruction) -> str:
        effects = self._graph.effects
        match instruction.op:
            case "br" | "switch":
                return "the loop's test" if instruction in self._slice.ended_loops else "the branch"
            case "load":
                return f"the read of {self._names(effects.reads(instruction))}"
            case "store":
                return f"the write to {self._names(effects.writes(instruction))}"
            case "ret":
                return "the result"
        if instruction.op in CALLS and not instruction.args[0].startswith("@llvm."):
            return f"the call of {plain(instruction.args[0])}" if instruction.args[0][0] == "@" else "the call"
        return f"the write to {self._names(effects.writes(instruction))}" if effects.writes(instruction) else "a value"

    def _names(self, regions: list[Region]) -> str:
        if any(not region.target for region in regions):
            return "memory that code without IR can reach"
        names = sorted(set(filter(None, map(self._variables.name, regions))))
        return " or ".join(names[:3] + ["others"] * (len(names) > 3)) or "memory"
