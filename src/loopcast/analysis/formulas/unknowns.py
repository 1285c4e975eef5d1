"""The values that frames compute, and the symbols that stand for what they cannot."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Literal, NamedTuple

from loopcast.analysis.flow import Loop
from loopcast.analysis.regions import Region
from loopcast.ir.model import Block, Instruction, Parameter
from loopcast.ir.types import bits
from loopcast.symbolic.expression import Expr, Symbol
from loopcast.symbolic.operations import limits, wrap

if TYPE_CHECKING:
    from loopcast.analysis.formulas.frames import Frame

Scope = tuple["Frame", Loop]
Source = Instruction | Parameter  # A library call, or a parameter of `main`.
_ADDRESSES = 1 << 56


class Integer(NamedTuple):
    """A register. It equals `expr` read as `signed` says, or with None, only modulo its width."""

    expr: Expr
    signed: bool | None

    def read(self, type_: str, signed: bool) -> Expr:
        if signed == self.signed or type_ == "ptr" or not bits(type_):
            return self.expr
        return wrap(self.expr, bits(type_), signed)


class Cell(NamedTuple):
    address: Expr
    type: str
    regions: frozenset[Region]  # Empty where it could be anywhere.
    load: Step  # What asked for it, and can tell its name.


class Step(NamedTuple):
    """One thing that a frame evaluates: a register, or a cell as some write or merge leaves it."""

    frame: Frame
    at: Instruction | Parameter | Block | None
    cell: tuple[Expr, str] | None = None


@cache
def range_of(type_: str, signed: bool) -> tuple[int, int]:
    return (0, _ADDRESSES) if type_ == "ptr" else limits(bits(type_) or 64, signed and type_ != "i1")


@dataclass(eq=False)
class Unknown(Symbol):
    """A `counter` is how often a loop has gone round, an `object` an address, and a `choice` a way through branches."""

    kind: Literal["value", "counter", "object", "choice"]
    step: Step
    type: str
    range: tuple[int, int]
    loops: frozenset[Scope]  # Those in which it may vary.
    name: str = ""
    is_once: bool = False  # It gets its value at most once in a run.
    sources: tuple[Source, ...] | None = None  # Where it comes from, unless the program's computation has a part.
    cell: Cell | None = None
    holders: list[Step] = field(default_factory=list)  # The registers that are known to equal it.
    target: int | None = None  # An object's number in the points-to analysis.

    def __post_init__(self) -> None:
        super().__init__(self.name, *self.range)
        self.integer = Integer(self.alone, self.range[0] < 0 or self.type == "ptr")

    @property
    def is_input(self) -> bool:
        return self.is_once and self.sources is not None and self.type != "ptr" and bits(self.type) > 0


def unknowns(expr: Expr) -> list[Unknown]:
    found = [each for each in expr.symbols if isinstance(each, Unknown)]
    return sorted(found, key=attrgetter("key")) if found[1:] else found


def moving(expr: Expr, scope: Scope) -> list[Unknown]:
    return [each for each in unknowns(expr) if scope in each.loops]


def object_of(address: Expr) -> Unknown | None:
    found = [each for each in address.symbols if isinstance(each, Unknown) and each.kind == "object"]
    if len(found) != 1 or address.terms.get(tuple(found)) != 1:
        return None
    base = found[0]
    return base if sum(base in atom.symbols for monomial in address.terms for atom in monomial) == 1 else None


def sources_of(exprs: list[Expr]) -> tuple[Source, ...] | None:
    """None if any of them owes something to the program's computation."""
    found = [each.sources for expr in exprs for each in unknowns(expr) if each.kind != "object"]
    return None if None in found else tuple(dict.fromkeys(source for each in found for source in each or ()))
