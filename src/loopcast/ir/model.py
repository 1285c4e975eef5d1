"""Modules, functions, blocks and instructions.

Types and operands are strings, spelled as LLVM spells them (`i32`, `%n`, `@grid`, `42`). Whatever no analysis
needs stays opaque text. Everything else compares by identity.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from loopcast.ir.syntax import plain

CALLS = frozenset({"call", "invoke", "callbr"})
LABEL = "\x01"  # Stands for a successor in `Instruction.parts`.


@dataclass(eq=False, slots=True)
class Instruction:
    op: str
    name: str  # Empty where there is no result.
    type: str
    args: list[str]  # A call's callee comes first.
    types: list[str]
    parts: list[str]  # The text before, between and after `args`.
    labels: list[str]  # Successors, or the block that each of a phi's `args` comes from.
    detail: str = ""  # A comparison's predicate, or the type that is allocated or indexed.
    attachments: str = ""
    location: str = ""
    records: tuple[str, ...] = ()
    block: Block = field(init=False, repr=False)

    def copy(self) -> Instruction:
        return Instruction(
            self.op, self.name, self.type, self.args[:], self.types[:], self.parts, self.labels[:],
            self.detail, self.attachments, self.location, self.records,
        )  # fmt: skip

    def has_flag(self, flag: str) -> bool:
        return f" {flag} " in self.parts[0]

    @property
    def function(self) -> Function:
        return self.block.function


@dataclass(eq=False, slots=True)
class Block:
    name: str
    instructions: list[Instruction] = field(default_factory=list, repr=False)
    body: str = ""  # On the header of a loop that tests first: the block in which its source body begins.
    function: Function = field(init=False, repr=False)

    @property
    def terminator(self) -> Instruction:
        return self.instructions[-1]

    @property
    def phis(self) -> list[Instruction]:
        count = 0
        while self.instructions[count].op == "phi":
            count += 1
        return self.instructions[:count]

    def insert(self, index: int, instructions: list[Instruction]) -> None:
        for instruction in instructions:
            instruction.block = self
        self.instructions[index:index] = instructions

    def append(self, instruction: Instruction) -> None:
        instruction.block = self
        self.instructions.append(instruction)

    def copy(self) -> Block:
        block = Block(self.name, body=self.body)
        block.insert(0, [instruction.copy() for instruction in self.instructions])
        return block


@dataclass(frozen=True, eq=False, slots=True)
class Parameter:
    name: str
    type: str
    attributes: str

    def with_attributes(self, attributes: str) -> Parameter:
        return Parameter(self.name, self.type, attributes)


@dataclass(eq=False, slots=True)
class Function:
    name: str
    linkage: str
    prefix: str  # Visibility, calling convention and attributes of the result.
    type: str  # Of the result.
    parameters: list[Parameter]
    variadic: bool
    suffix: str  # Attribute groups, personality and the like.
    subprogram: str = ""
    blocks: dict[str, Block] = field(default_factory=dict, repr=False)
    origin: str = ""  # The function that this one is a copy of, or its own name.
    unit: int = 0  # The input file that defines it.

    @property
    def entry(self) -> Block:
        return next(iter(self.blocks.values()))

    @property
    def is_defined(self) -> bool:
        """Whether the program itself holds the code, not just a library's copy to inline."""
        return bool(self.blocks) and self.linkage != "available_externally"

    @property
    def symbol(self) -> str:
        return plain(self.origin)

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks.values():
            yield from block.instructions

    def add(self, block: Block) -> Block:
        block.function = self
        self.blocks[block.name] = block
        return block

    def signature(self) -> Function:
        """A copy with no blocks yet."""
        return replace(self, parameters=[each.with_attributes(each.attributes) for each in self.parameters], blocks={})

    def declaration(self) -> Function:
        if not self.blocks:
            return self
        return replace(self.signature(), linkage="", suffix="".join(re.findall(r" #\d+", self.suffix)))

    def copy(self, name: str = "") -> Function:
        function = self.signature()
        function.name = name or self.name
        for block in self.blocks.values():
            function.add(block.copy())
        return function


@dataclass(eq=False, slots=True)
class Global:
    name: str
    linkage: str
    prefix: str  # Visibility, thread locality and the like.
    kind: str  # global, constant, alias or ifunc
    type: str
    initializer: str  # Empty in a declaration. For an alias or ifunc, its typed target.
    suffix: str
    variables: tuple[str, ...] = ()  # Debug information: one for each member of a COMMON block.
    unit: int = 0


@dataclass(eq=False, slots=True)
class Module:
    header: list[str] = field(default_factory=list)  # Data layout, triple and comdats.
    assembly: list[str] = field(default_factory=list)
    structs: dict[str, str] = field(default_factory=dict)
    globals: dict[str, Global] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)
    # The files of loopcast's runtime that transforms have added calls to, each with the flags that it takes.
    runtime: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def link_with(self, *files: str, flags: Iterable[str] = ()) -> None:
        self.runtime |= dict.fromkeys(files, tuple(flags))

    def defined(self) -> list[Function]:
        return [function for function in self.functions.values() if function.is_defined]

    def copy_globals(self) -> dict[str, Global]:
        return {name: replace(variable) for name, variable in self.globals.items()}

    def copy(self) -> Module:
        return Module(
            self.header[:], self.assembly[:], self.structs, self.copy_globals(),
            {name: function.copy() for name, function in self.functions.items()},
            dict(self.attributes), self.metadata, dict(self.runtime),
        )  # fmt: skip
