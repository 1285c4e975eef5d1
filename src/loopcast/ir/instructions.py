"""One instruction, from text and back."""

import re

from loopcast.ir.model import CALLS, LABEL, Instruction
from loopcast.ir.syntax import EXPRESSION, NAME, TYPE, TYPED, VALUE, mask, split
from loopcast.ir.types import Layout, is_vector, sequence

BINARY = frozenset("add sub mul udiv sdiv urem srem shl lshr ashr and or xor fadd fsub fmul fdiv frem".split())
CASTS = frozenset(
    "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr bitcast"
    " addrspacecast".split()
)
# How many typed operands lead the instruction, for those that have nothing else.
_OPERAND_COUNTS = {
    "store": 2, "select": 3, "fneg": 1, "freeze": 1, "extractelement": 2, "insertelement": 3,
    "shufflevector": 3, "extractvalue": 1, "insertvalue": 2, "cmpxchg": 3, "va_arg": 1, "resume": 1,
    "switch": 1, "indirectbr": 1, "fence": 0, "unreachable": 0,
}  # fmt: skip
_NO_RESULT = frozenset({"store", "resume", "switch", "indirectbr", "fence", "unreachable"})

_HEAD = re.compile(
    rf"(?:(%{NAME}) = )?((?:tail |musttail |notail )?(\w+) ?(?:(?:nuw|nsw|exact|disjoint|nneg|samesign|inbounds"
    r"|nusw|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc|volatile|atomic|weak|inalloca|swifterror) )*)"
)
_TYPE = re.compile(TYPE)
_VALUE = re.compile(VALUE)
_ARGUMENT = re.compile(rf"({TYPE}) (?:[^,]*? )??({VALUE})(?:, |$)")
_CALLEE = re.compile(
    rf'(?<= )({TYPE})(?: \(_*\))? ([@%][^\s(]+|asm [a-z ]*"_*", "_*"|null|undef|poison|{EXPRESSION})\((_*)\)'
)
_BUNDLED = re.compile(rf"(?<= )%{NAME}(?=[,)])")
_LABEL = re.compile(rf"(?<=label )%{NAME}")
_LOCATION = re.compile(r", !dbg (!\d+)")
_LOCAL = re.compile(r"(%(?!struct\.|class\.|_Q\w*T)[-\w.$]+)")  # Not the usual names of types.
_NO_STRUCTS = Layout({})


class _Cursor:
    """Walks along an instruction's text, collecting operands and the text between them."""

    __slots__ = ("args", "at", "done", "masked", "parts", "text", "types")

    def __init__(self, text: str, masked: str, start: int, at: int) -> None:
        self.text, self.masked, self.done, self.at = text, masked, start, at
        self.args: list[str] = []
        self.types: list[str] = []
        self.parts: list[str] = []

    def match(self, pattern: re.Pattern[str]) -> re.Match[str]:
        found = pattern.match(self.masked, self.at)
        if not found:
            raise ValueError(f"cannot read the instruction {self.text!r}")
        self.at = found.end() + 2
        return found

    def take(self, type_: str, start: int, end: int) -> None:
        self.parts.append(self.text[self.done : start])
        self.args.append(self.text[start:end])
        self.types.append(type_)
        self.done = end

    def type(self) -> str:
        start, end = self.match(_TYPE).span()
        return self.text[start:end]

    def word(self) -> str:
        start, self.at = self.at, self.text.index(" ", self.at) + 1
        return self.text[start : self.at - 1]

    def typed(self) -> str:
        found = self.match(TYPED)
        type_ = self.text[found.start() : found.end(1)]
        self.take(type_, *found.span(2))
        return type_

    def pair(self) -> str:
        type_ = self.typed()
        self.take(type_, *self.match(_VALUE).span())
        return type_

    def call(self) -> str:
        found = _CALLEE.search(self.masked, self.at - 1)
        if not found:
            raise ValueError(f"cannot read the call {self.text!r}")
        self.take("ptr", *found.span(2))
        start, end = found.span(3)
        for argument in _ARGUMENT.finditer(mask(self.text[start:end])):
            type_ = self.text[start + argument.start() : start + argument.end(1)]
            self.take(type_, start + argument.start(2), start + argument.end(2))
        if (bundles := self.masked.find(" [", end)) >= 0 and self.text[bundles + 2] == " ":
            for local in _BUNDLED.finditer(self.text, bundles, self.masked.index("]", bundles)):
                self.take("bundle", *local.span())
        return self.text[found.start(1) : found.end(1)]


def parse_instruction(text: str, layout: Layout = _NO_STRUCTS) -> Instruction:
    attachments = location = ""
    if (end := (mask(text) if '"' in text or "metadata" in text else text).find(", !")) >= 0:
        text, attachments = text[:end], text[end:]
        if found := _LOCATION.search(attachments):
            location, attachments = found[1], attachments.replace(found[0], "", 1)
    head = _HEAD.match(text)
    if not head:
        raise ValueError(f"cannot read the instruction {text!r}")
    name, op = head[1] or "", head[3]
    cursor = _Cursor(text, mask(text), head.start(2), head.end())
    if op == "phi":
        type_ = cursor.type()
        pairs = [split(pair[1:-1]) for pair in split(text[cursor.at - 1 :])]
        args, labels = [value for value, _ in pairs], [label for _, label in pairs]
        return Instruction(op, name, type_, args, [type_] * len(args), [head[2]], labels, "", attachments, location)
    type_, detail = _read_operands(op, cursor, layout)
    rest, labels = text[cursor.done :], []
    if "label %" in rest:
        labels, rest = _LABEL.findall(rest), _LABEL.sub(LABEL, rest)
    cursor.parts.append(rest)
    return Instruction(op, name, type_, cursor.args, cursor.types, cursor.parts, labels, detail, attachments, location)


class Parser:
    """Most instructions differ from an earlier one only in their local names and place, and are copied from it."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._shapes: dict[tuple[str, ...], tuple[Instruction, list[int]]] = {}

    def parse(self, text: str) -> Instruction:
        if '"' in text:
            return parse_instruction(text, self._layout)
        code, _, rest = text.partition(", !dbg ")
        location, _, attached = rest.partition(",")
        pieces = _LOCAL.split(code)
        shape, names = (*pieces[::2], attached), pieces[1::2]
        if known := self._shapes.get(shape):
            like, slots = known
            args = like.args[:]
            name = names.pop(0) if like.name else ""
            for slot in slots:
                args[slot] = names.pop(0)
            return Instruction(
                like.op,
                name,
                like.type,
                args,
                like.types[:],
                like.parts,
                names,
                like.detail,
                like.attachments,
                location,
            )
        found = parse_instruction(text, self._layout)
        slots = [index for index, value in enumerate(found.args) if _LOCAL.fullmatch(value)]
        if (
            names == [*filter(None, [found.name]), *(found.args[slot] for slot in slots), *found.labels]
            and found.op != "phi"
        ):
            self._shapes[shape] = found.copy(), slots
        return found


def _read_operands(op: str, cursor: _Cursor, layout: Layout) -> tuple[str, str]:
    """Returns the result's type and the instruction's `detail`."""
    text = cursor.text
    if op in BINARY:
        return cursor.pair(), ""
    if op in CASTS:
        cursor.typed()
        return text[cursor.done + len(" to ") :], ""
    if op in CALLS:
        return cursor.call(), ""
    match op:
        case "load":
            type_ = cursor.type()
            cursor.typed()
            return type_, ""
        case "getelementptr":
            indexed = cursor.type()
            while cursor.at < len(text):
                cursor.typed()
            lanes = next((sequence(type_) for type_ in cursor.types if is_vector(type_)), None)
            return (f"<{lanes[0]} x ptr>" if lanes else cursor.types[0]), indexed
        case "icmp" | "fcmp":
            predicate = cursor.word()
            lanes = sequence(cursor.pair())
            return (f"<{lanes[0]} x i1>" if lanes else "i1"), predicate
        case "alloca":
            allocated = cursor.type()
            if text.startswith("i", cursor.at):
                cursor.typed()
            return "ptr", allocated
        case "br" | "ret":
            if not text.startswith(("label ", "void"), cursor.at):
                cursor.typed()
            return "void", ""
        case "atomicrmw":
            operation = cursor.word()
            cursor.typed()
            return cursor.typed(), operation
        case "landingpad":
            return cursor.type(), ""
    if op not in _OPERAND_COUNTS:
        raise ValueError(f"the instruction {op} is not supported")
    for _ in range(_OPERAND_COUNTS[op]):
        cursor.typed()
    return _result_type(op, cursor.types, text[cursor.at :], layout), ""


def _result_type(op: str, types: list[str], rest: str, layout: Layout) -> str:
    match op:
        case "select":
            return types[1]
        case "extractelement":
            return layout.member(types[0], 0)
        case "shufflevector":
            return f"{types[2].rpartition(' x ')[0]} x {layout.member(types[0], 0)}>"
        case "extractvalue":
            type_ = types[0]
            for index in rest.split(", "):
                type_ = layout.member(type_, int(index))
            return type_
        case "cmpxchg":
            return f"{{ {types[1]}, i1 }}"
        case "va_arg":
            return rest
    return "void" if op in _NO_RESULT else types[0]


def print_instruction(instruction: Instruction) -> str:
    """The instruction's text, without its metadata."""
    parts, args = instruction.parts, instruction.args
    if instruction.op == "phi":
        pairs = ", ".join(f"[ {value}, {label} ]" for value, label in zip(args, instruction.labels, strict=True))
        text = f"{parts[0]}{instruction.type} {pairs}"
    else:
        text = "".join([part + arg for part, arg in zip(parts, args, strict=False)]) + parts[-1]
        for label in instruction.labels:
            text = text.replace(LABEL, label, 1)
    return f"{instruction.name} = {text}" if instruction.name else text


def switch_cases(switch: Instruction) -> list[int]:
    """The value of each case, in the order of `labels[1:]`."""
    values = re.findall(r"i\d+ (-?\d+|true|false), label", switch.parts[-1])
    return [int({"true": "1", "false": "0"}.get(value, value)) for value in values]
