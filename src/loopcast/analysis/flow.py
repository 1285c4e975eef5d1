"""One function's control flow: order, dominators and natural loops."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from loopcast.analysis.graphs import components, immediate_dominators, reachable, reverse_postorder
from loopcast.ir.model import Block, Function, Instruction, Parameter


@dataclass(eq=False)
class Loop:
    header: Block
    blocks: list[Block] = field(repr=False)  # In reverse postorder, with those of inner loops.
    members: set[Block] = field(repr=False)
    latches: list[Block]
    entrances: list[Block]
    parent: Loop | None = None
    children: list[Loop] = field(default_factory=list, repr=False)

    @property
    def is_simple(self) -> bool:
        """One plain way in and one way round, as LLVM's loop simplification leaves nearly every loop."""
        return (
            len(self.latches) == len(self.entrances) == 1
            and len(self.entrances[0].terminator.labels) == 1
            and self.latches[0].terminator.op in ("br", "switch")
            and self.latches[0].terminator.labels.count(self.header.name) == 1
        )

    @property
    def body(self) -> Block:
        return self.header.function.blocks.get(self.header.body, self.header)

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions

    def nest(self) -> list[Loop]:
        """This loop and those around it, innermost first."""
        return [self, *self.parent.nest()] if self.parent else [self]

    def start(self, phi: Instruction) -> str:
        return phi.args[phi.labels.index(self.entrances[0].name)]

    def next(self, phi: Instruction) -> str:
        return phi.args[phi.labels.index(self.latches[0].name)]


class Flow:
    def __init__(self, function: Function) -> None:
        self.function = function
        blocks = function.blocks
        self.successors = {
            block: [blocks[label] for label in dict.fromkeys(block.terminator.labels)] for block in blocks.values()
        }
        self.order = reverse_postorder([function.entry], self.successors.__getitem__)
        self.position = {block: index for index, block in enumerate(self.order)}
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order:
            for successor in self.successors[block]:
                self.predecessors[successor].append(block)
        self.dominator = immediate_dominators(self.order, self.predecessors.__getitem__)
        self.loops: list[Loop] = []  # Outer ones first.
        self.loop_of: dict[Block, Loop] = {}
        self._find_loops()

    @cached_property
    def definitions(self) -> dict[str, Instruction | Parameter]:
        named: dict[str, Instruction | Parameter] = {each.name: each for each in self.function.parameters}
        named.update((each.name, each) for each in self.function.instructions() if each.name)
        return named

    def instruction(self, value: str) -> Instruction | None:
        found = self.definitions.get(value)
        return found if isinstance(found, Instruction) else None

    @cached_property
    def users(self) -> dict[str, list[Instruction]]:
        users: dict[str, list[Instruction]] = {}
        for instruction in self.function.instructions():
            for value in instruction.args:
                if value[0] == "%":
                    users.setdefault(value, []).append(instruction)
        return users

    @cached_property
    def returns(self) -> list[Instruction]:
        return [block.terminator for block in self.order if block.terminator.op == "ret"]

    @cached_property
    def components(self) -> list[list[Block]]:
        return components(self.order, self.predecessors.__getitem__)

    @cached_property
    def tangled(self) -> set[Block]:
        """Blocks on or near a cycle that is no simple loop: one with several ways in, say."""
        return self.knots | self._cycles_through({loop.header for loop in self.loops if not loop.is_simple})

    @cached_property
    def knots(self) -> set[Block]:
        """Blocks on or near a cycle that is no loop at all, since it has several ways in."""
        back = (
            (block, to)
            for block in self.order
            for to in self.successors[block]
            if self.position[to] <= self.position[block]
        )
        return self._cycles_through({to for block, to in back if not self.dominates(to, block)})

    def _cycles_through(self, blocks: set[Block]) -> set[Block]:
        return {each for cycle in self.components if blocks.intersection(cycle) for each in cycle} if blocks else blocks

    def dominates(self, first: Block, second: Block) -> bool:
        while self.position[second] > self.position[first]:
            second = self.dominator[second]
        return first is second

    def precedes(self, first: Instruction, second: Instruction) -> bool:
        """Whether every path to `second` runs `first`."""
        if first.block is second.block:
            return first.block.instructions.index(first) < first.block.instructions.index(second)
        return self.dominates(first.block, second.block)

    def loops_around(self, block: Block) -> list[Loop]:
        return self.loop_of[block].nest() if block in self.loop_of else []

    def exits(self, loop: Loop) -> list[tuple[Block, Block]]:
        return [(block, to) for block in loop.blocks for to in self.successors[block] if to not in loop.members]

    def _find_loops(self) -> None:
        for header in self.order:
            before = self.predecessors[header]
            if latches := [block for block in before if self.dominates(header, block)]:
                inside = [latch for latch in latches if latch is not header]
                members = reachable(inside, self.predecessors.__getitem__, {header}) | {header}
                entrances = [block for block in before if block not in members]
                blocks = sorted(members, key=self.position.__getitem__)
                loop = Loop(header, blocks, members, latches, entrances, self.loop_of.get(header))
                if loop.parent:
                    loop.parent.children.append(loop)
                self.loops.append(loop)
                self.loop_of.update(dict.fromkeys(blocks, loop))
