"""Source names and places, read from debug information when first asked for."""

import re
from functools import cached_property, lru_cache
from math import prod
from pathlib import PurePath
from typing import NamedTuple

from loopcast.ir.model import Function, Global, Instruction, Module
from loopcast.ir.syntax import unescape

_FIELD = re.compile(r'(\w+): ("[^"]*"|!DIExpression\([^)]*\)|[^,)]+)')
_NODE = re.compile(r"!\d+")
_LOOP = re.compile(r"!llvm\.loop (!\d+)")
_OFFSET = re.compile(r"DW_OP_plus_uconst, (\d+)")
_RECORD = re.compile(r"#dbg_(\w+)\((?:\w+ )?(.*?), (!\d+), !DIExpression\(([^)]*)\).*(!\d+)\)$")
_FRAGMENT = re.compile(r"DW_OP_LLVM_fragment, (\d+), \d+$")
_ALIASES = {f"DW_TAG_{each}" for each in ("typedef", "const_type", "volatile_type", "restrict_type", "atomic_type")}
UNKNOWN_SIZE = 1 << 62


class Place(NamedTuple):
    file: str
    line: int
    column: int
    scope: str  # The source function: its symbol if it has one, else its name.
    scope_name: str


class Binding(NamedTuple):
    variable: str
    value: str  # Empty where the variable is no single value.
    is_address: bool
    is_inlined: bool
    operand: str  # What the record gives, be it the variable's value, a part of that, or its source.
    part: int | None  # The offset in the variable, where the operand is one of its fields.


def extent(dimension: dict[str, str]) -> int:
    return int(dimension["count"]) if dimension.get("count", "").isdigit() else UNKNOWN_SIZE


@lru_cache(1 << 16)  # Each analysis has a DebugInfo of its own.
def _fields_in(text: str) -> dict[str, str]:
    return {key: unescape(value[1:-1]) if value[0] == '"' else value for key, value in _FIELD.findall(text)}


@lru_cache(1 << 10)
def _path(directory: str, name: str) -> str:
    return str(PurePath(directory, name))


class DebugInfo:
    def __init__(self, module: Module) -> None:
        self._metadata = module.metadata
        self._fields: dict[str, dict[str, str]] = {}
        self._bindings: dict[tuple[str, ...], list[Binding]] = {}
        self._elements: dict[str, list[dict[str, str]]] = {}
        self._sizes: dict[str, int] = {}
        self._places: dict[str, Place | None] = {}

    def fields(self, node: str) -> dict[str, str]:
        if node not in self._fields:
            self._fields[node] = _fields_in(self._metadata.get(node, ""))
        return self._fields[node]

    def place(self, instruction: Instruction) -> Place | None:
        if (node := instruction.location) not in self._places:
            self._places[node] = self._place(node)
        return self._places[node]

    def loop_start(self, latch: Instruction) -> Place | None:
        """Where clang says that the loop closed by `latch` begins."""
        if loop := _LOOP.search(latch.attachments):
            for node in _NODE.findall(self._metadata[loop[1]]):
                if "!DILocation(" in self._metadata[node]:
                    return self._place(node)
        return None

    def name(self, function: Function) -> str | None:
        return self.fields(function.subprogram).get("name")

    def is_fortran(self, function: Function) -> bool:
        unit = self.fields(function.subprogram).get("unit", "")
        return "Fortran" in self.fields(unit).get("language", "")

    @cached_property
    def common_variables(self) -> dict[str, list[tuple[int, str]]]:
        """The offset and variable of each COMMON block's members, as every routine lays them out."""
        blocks = {node: self.fields(node)["name"] for node, text in self._metadata.items() if "!DICommonBlock(" in text}
        members: dict[str, list[tuple[int, str]]] = {}
        for node, text in self._metadata.items() if blocks else ():
            if text.startswith("!DIGlobalVariableExpression("):
                offset, variable = self._placed(node)
                if name := blocks.get(self.fields(variable).get("scope", "")):
                    symbol = "@__BLNK__" if name == "__BLNK__" else f"@{name}_"
                    members.setdefault(symbol, []).append((offset, variable))
        return members

    def common_members(self) -> dict[str, list[tuple[int, int]]]:
        """The byte ranges of those members."""
        return {
            symbol: [(start, start + self.size(self.fields(variable)["type"])) for start, variable in members]
            for symbol, members in self.common_variables.items()
        }

    def bindings(self, instruction: Instruction) -> list[Binding]:
        """What the records before an instruction say of source variables."""
        if (records := instruction.records) not in self._bindings:
            self._bindings[records] = self._bound_by(records)
        return self._bindings[records]

    def _bound_by(self, records: tuple[str, ...]) -> list[Binding]:
        listed = []
        for found in filter(None, map(_RECORD.match, records)):
            kind, operand, variable, expression, location = found.groups()
            part = int(fragment[1]) // 8 if (fragment := _FRAGMENT.match(expression)) else None
            is_inlined = "inlinedAt" in self.fields(location)
            listed.append(
                Binding(variable, "" if expression else operand, kind == "declare", is_inlined, operand, part)
            )
        return listed

    def variables(self, variable: Global) -> list[tuple[int, str]]:
        """The offset and node of each source variable in a global."""
        return list(map(self._placed, variable.variables))

    def _placed(self, expression: str) -> tuple[int, str]:
        offset = _OFFSET.search(text := self._metadata[expression])
        return int(offset[1]) if offset else 0, _NODE.findall(text)[0]

    def member_at(self, type_: str, offset: int) -> tuple[int, dict[str, str]] | None:
        """The start and description of the field or base class that holds a byte of a struct."""
        members = [
            (start, self.size(each["baseType"]), each)
            for each in self.elements(type_)
            if each.get("tag") in ("DW_TAG_member", "DW_TAG_inheritance") and "Static" not in each.get("flags", "")
            if (start := int(each.get("offset", 0)) // 8) <= offset < start + self.size(each["baseType"])
        ]
        return max(members, key=lambda each: each[:2])[::2] if members else None

    def elements(self, type_: str) -> list[dict[str, str]]:
        """The members of a struct, or the dimensions of an array."""
        if type_ not in self._elements:
            listed = self._metadata.get(self.fields(type_).get("elements", ""), "")
            self._elements[type_] = [self.fields(node) for node in _NODE.findall(listed)]
        return self._elements[type_]

    def bare(self, type_: str) -> str:
        """The type behind aliases and qualifiers."""
        while self.fields(type_).get("tag") in _ALIASES:
            type_ = self.fields(type_).get("baseType", "")
        fields = self.fields(type_)
        return self._classes.get(fields.get("identifier", ""), type_) if "FwdDecl" in fields.get("flags", "") else type_

    @cached_property
    def _classes(self) -> dict[str, str]:
        """clang describes a class in only one of the files that use it."""
        whole = (node for node, text in self._metadata.items() if "identifier: " in text and "FwdDecl" not in text)
        return {self.fields(node).get("identifier", ""): node for node in whole}

    def size(self, node: str) -> int:
        """In bytes. Huge where it is not a constant."""
        if node not in self._sizes:
            type_ = self.fields(bare := self.bare(node))
            if type_.get("tag") == "DW_TAG_array_type":
                self._sizes[node] = self.size(type_["baseType"]) * prod(map(extent, self.elements(bare)))
            else:
                self._sizes[node] = int(type_["size"]) // 8 if type_.get("size", "").isdigit() else UNKNOWN_SIZE
        return self._sizes[node]

    def _place(self, node: str) -> Place | None:
        location = self.fields(node)
        if location.get("line", "0") == "0":
            return None
        scope = location["scope"]
        file = self.fields(self.fields(scope).get("file", ""))
        while "DISubprogram(" not in self._metadata[scope]:
            scope = self.fields(scope)["scope"]
        function = self.fields(scope)
        name = function.get("name", "")
        path = _path(file.get("directory", ""), file.get("filename", ""))
        column = int(location.get("column", 0))
        return Place(path, int(location["line"]), column, function.get("linkageName", name), name)
