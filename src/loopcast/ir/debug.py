"""Source names and places, read from debug information when first asked for."""

import re
from pathlib import PurePath
from typing import NamedTuple

from loopcast.ir.model import Function, Instruction, Module
from loopcast.ir.syntax import unescape

_FIELD = re.compile(r'(\w+): ("[^"]*"|!DIExpression\([^)]*\)|[^,)]+)')
_NODE = re.compile(r"!\d+")
_LOOP = re.compile(r"!llvm\.loop (!\d+)")
_OFFSET = re.compile(r"DW_OP_plus_uconst, (\d+)")
_UNKNOWN_SIZE = 1 << 62


class Place(NamedTuple):
    file: str
    line: int
    column: int
    scope: str  # The source function: its symbol if it has one, else its name.
    scope_name: str


class DebugInfo:
    def __init__(self, module: Module) -> None:
        self._metadata = module.metadata
        self._fields: dict[str, dict[str, str]] = {}

    def fields(self, node: str) -> dict[str, str]:
        if node not in self._fields:
            self._fields[node] = {
                key: unescape(value[1:-1]) if value[0] == '"' else value
                for key, value in _FIELD.findall(self._metadata.get(node, ""))
            }
        return self._fields[node]

    def place(self, instruction: Instruction) -> Place | None:
        return self._place(instruction.location)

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

    def common_members(self) -> dict[str, list[tuple[int, int]]]:
        """The byte ranges of each COMMON block's members, as every routine lays them out."""
        blocks = {node: self.fields(node)["name"] for node, text in self._metadata.items() if "!DICommonBlock(" in text}
        members: dict[str, list[tuple[int, int]]] = {}
        for text in self._metadata.values() if blocks else ():
            if text.startswith("!DIGlobalVariableExpression("):
                variable = self.fields(_NODE.findall(text)[0])
                if name := blocks.get(variable.get("scope", "")):
                    offset = _OFFSET.search(text)
                    start = int(offset[1]) if offset else 0
                    symbol = "@__BLNK__" if name == "__BLNK__" else f"@{name}_"
                    members.setdefault(symbol, []).append((start, start + self._size(variable["type"])))
        return members

    def _size(self, node: str) -> int:
        type_ = self.fields(node)
        if type_.get("tag") != "DW_TAG_array_type":
            return int(type_["size"]) // 8 if type_.get("size", "").isdigit() else _UNKNOWN_SIZE
        size = self._size(type_["baseType"])
        for dimension in _NODE.findall(self._metadata[type_["elements"]]):
            count = self.fields(dimension).get("count", "")
            size *= int(count) if count.isdigit() else _UNKNOWN_SIZE
        return size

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
        path = str(PurePath(file.get("directory", ""), file.get("filename", "")))
        column = int(location.get("column", 0))
        return Place(path, int(location["line"]), column, function.get("linkageName", name), name)
