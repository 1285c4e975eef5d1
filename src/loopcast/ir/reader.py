"""Reads a module from the text that LLVM prints.

Numbered values get names (`%7` becomes `%$7`), so that transforms are free to add, drop and reorder.
"""

import re

from loopcast.ir.instructions import Parser
from loopcast.ir.model import Block, Function, Global, Module, Parameter
from loopcast.ir.syntax import NAME, TYPE, VALUE, mask, split
from loopcast.ir.types import Layout

_LINKAGE = (
    r"(?:(private|internal|available_externally|linkonce_odr|linkonce|weak_odr|weak|common|appending"
    r"|extern_weak|external) )?"
)
_GLOBAL = re.compile(
    rf"(@{NAME}) = {_LINKAGE}(.*?)\b(global|constant|alias|ifunc) ({TYPE}(?: \(_*\))?)"
    rf"(?:,? ((?:ptr )?{VALUE}))??((?:, (?:align|section|comdat|partition|code_model|no_san|sanitize|!).*| #\d+)?)$"
)
_FUNCTION = re.compile(
    rf"(?:define|declare) (?:![-\w.]+ !\d+ )*{_LINKAGE}(.*?)({TYPE}) (@{NAME})\((_*)\)(.*?)(?: \{{)?$"
)
_PARAMETER = re.compile(rf"({TYPE})(.*?)(?: (%{NAME}))?$")
_ATTACHMENT = re.compile(r",? !([-\w.]+) (!\d+)")
_HAS_NUMBERED = re.compile(r"[%@]\d")
_NUMBERED = re.compile(r"(?<=[%@])(?=\d)")
_NUMBERED_OR_STRING = re.compile(r'"[^"]*"|(?<=[%@])(?=\d)')
_CONTINUATION = re.compile(r"\n(?: {4,}(?=[a-z])|  (?=\]))")
_BLOCK = re.compile(rf"({NAME}):")


def _name_numbers(line: str) -> str:
    if not _HAS_NUMBERED.search(line):
        return line
    if '"' in line:
        return _NUMBERED_OR_STRING.sub(lambda found: found[0] or "$", line)
    return _NUMBERED.sub("$", line)


def read_module(text: str, module: Module | None = None) -> Module:
    """Reads `text` into a new module, or adds what it holds to `module`."""
    module = module or Module()
    parser = Parser(Layout(module.structs))
    lines = iter(_CONTINUATION.sub(" ", text).split("\n"))
    for line in lines:
        if not line or line[0] == ";":
            continue
        if line[0] == "!":
            name, _, node = line.partition(" = ")
            module.metadata[name] = _name_numbers(node) if "@" in node else node
            continue
        line = _name_numbers(line)
        if line[0] == "@":
            variable = _read_global(line)
            module.globals[variable.name] = variable
        elif line[0] == "%":
            name, _, body = line.rpartition(" = type ")
            module.structs[name] = body
        elif line.startswith(("define ", "declare ")):
            function = _read_signature(line)
            module.functions[function.name] = function
            if line[2] == "f":
                _read_body(function, list(iter(lines.__next__, "}")), parser)
        elif line.startswith("attributes "):
            group, _, body = line.removeprefix("attributes ").partition(" = ")
            module.attributes[group] = body[1:-1].strip()
        elif line.startswith("module asm"):
            module.assembly.append(line)
        else:
            module.header.append(line)
    return module


def _groups(pattern: re.Pattern[str], text: str) -> list[str]:
    found = pattern.match(mask(text))
    if not found:
        raise ValueError(f"cannot read {text[:200]!r}")
    return [text[found.start(group) : found.end(group)] for group in range(1, pattern.groups + 1)]


def _read_global(line: str) -> Global:
    name, linkage, prefix, kind, type_, initializer, suffix = _groups(_GLOBAL, line)
    variables = tuple(node for key, node in _ATTACHMENT.findall(suffix) if key == "dbg")
    return Global(name, linkage, prefix, kind, type_, initializer, _ATTACHMENT.sub("", suffix), variables)


def _read_signature(line: str) -> Function:
    linkage, prefix, type_, name, listed, suffix = _groups(_FUNCTION, line.removesuffix(" {"))
    items = split(listed)
    parameters = []
    for item in items:
        if item != "...":
            parameter_type, attributes, parameter = _groups(_PARAMETER, item)
            parameters.append(Parameter(parameter, parameter_type, attributes))
    subprogram = dict(_ATTACHMENT.findall(suffix)).get("dbg", "")
    suffix = _ATTACHMENT.sub("", suffix)
    return Function(name, linkage, prefix, type_, parameters, "..." in items, suffix, subprogram, origin=name)


def _read_body(function: Function, lines: list[str], parser: Parser) -> None:
    block = None
    records: list[str] = []
    for line in map(_name_numbers, lines) if _HAS_NUMBERED.search("\n".join(lines)) else lines:
        if line.startswith("    #"):
            records.append(line[4:])
        elif line.startswith("  "):
            if block is None:  # An unnamed entry block takes the number after the parameters'.
                numbered = sum(parameter.name.startswith("%$") for parameter in function.parameters)
                block = function.add(Block(f"%${numbered}"))
            instruction = parser.parse(line[2:])
            if records:
                instruction.records, records = tuple(records), []
            block.append(instruction)
        elif label := _BLOCK.match(line):
            block = function.add(Block(_name_numbers("%" + label[1])))
