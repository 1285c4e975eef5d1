"""Takes constant operands and initialisers apart."""

from collections.abc import Iterator

from loopcast.ir.instructions import parse_instruction
from loopcast.ir.model import Instruction, Module
from loopcast.ir.syntax import mask, split, symbols_in, typed_value, unescape
from loopcast.ir.types import Layout, sequence


def as_instruction(expression: str) -> Instruction | None:
    """A constant `getelementptr` or cast, as the instruction that computes the same."""
    if not expression.startswith(("getelementptr ", "ptrtoint ", "inttoptr ", "bitcast ")):
        return None
    operands = expression[mask(expression).rindex("(") + 1 : -1]
    return parse_instruction(f"{expression.partition(' ')[0]} {operands}")


def items_of(aggregate: str) -> list[tuple[str, str]]:
    """The type and value of each item of a constant array, vector or struct."""
    return [
        typed_value(item)
        for item in split(aggregate[2:-2] if aggregate[1] == "{" and aggregate[0] == "<" else aggregate[1:-1])
    ]


def addresses_in(type_: str, value: str, layout: Layout, offset: int = 0) -> Iterator[tuple[int, str]]:
    """The offset and text of each scalar in a constant that mentions a symbol."""
    if not symbols_in(value):
        return
    if value[0] not in "[{<":
        yield offset, value
        return
    shape = sequence(type_)
    for index, item in enumerate(items_of(value)):
        at = index * layout.size(shape[1]) if shape else layout.fields(type_)[index][0]
        yield from addresses_in(*item, layout, offset + at)


def string_at(module: Module, operand: str) -> str | None:
    """The text of the string constant that `operand` names."""
    variable = module.globals.get(operand)
    if variable and variable.kind == "constant" and variable.initializer.startswith('c"'):
        return unescape(variable.initializer[2:-1]).rstrip("\0")
    return None
