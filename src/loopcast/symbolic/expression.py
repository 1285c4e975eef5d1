"""Polynomials over atoms, canonical when built. An atom is a symbol, or an operation that is no polynomial.

Every atom has a finite range, so every expression has. Coefficients may be fractions, as in n*(n - 1)/2, while
the value is always an integer. `operations` builds the atoms.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cached_property
from itertools import count
from typing import Any, Literal

Number = int | Fraction
Range = tuple[Number, Number]
# ge, eq and ne compare their argument with 0, and are 1 or 0. div rounds down, and quot towards zero.
Kind = Literal["max", "min", "div", "mod", "quot", "ge", "eq", "ne", "signed", "unsigned", "length", "power"]
TESTS: tuple[Kind, ...] = ("ge", "eq", "ne")
_serials = count()


class Symbol:
    """Compares by identity: two that share a name are still different."""

    def __init__(self, name: str, low: Number = -(1 << 63), high: Number = 1 << 64) -> None:
        self.name, self.range = name, (low, high)
        self.key: tuple[Any, ...] = (0, next(_serials))

    @property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset([self])


class Operation:
    def __init__(self, kind: Kind, args: tuple[Expr, ...], low: Number, high: Number) -> None:
        self.kind, self.args, self.range = kind, args, (low, high)
        self.key: tuple[Any, ...] = (1, kind, *(arg.key for arg in args))
        self.symbols: frozenset[Symbol] = frozenset().union(*(arg.symbols for arg in args))
        self._hash = hash((kind, args))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Operation) and self._hash == other._hash and self.key == other.key


Atom = Symbol | Operation
Monomial = tuple[Atom, ...]  # In order of their keys. A power repeats its atom.


def _product(left: Monomial, right: Monomial) -> Monomial:
    if not left or not right:
        return left or right
    fresh = [atom for atom in right if atom.range != (0, 1) or atom not in left]
    return tuple(sorted([*left, *fresh], key=lambda atom: atom.key))


class Expr:
    def __init__(self, terms: dict[Monomial, Number]) -> None:
        self.terms = {
            monomial: factor.numerator if factor.denominator == 1 else factor
            for monomial, factor in terms.items()
            if factor
        }

    @cached_property
    def key(self) -> tuple[Any, ...]:
        return tuple(sorted((tuple(atom.key for atom in monomial), factor) for monomial, factor in self.terms.items()))

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset().union(*(atom.symbols for monomial in self.terms for atom in monomial))

    @cached_property
    def range(self) -> Range:
        low: Number = 0
        high: Number = 0
        for monomial, factor in self.terms.items():
            least = most = factor
            for atom in monomial:
                corners = [end * other for end in (least, most) for other in atom.range]
                least, most = min(corners), max(corners)
            low, high = low + least, high + most
        return low, high

    @cached_property
    def size(self) -> int:
        """About how many names and numbers it takes to write."""
        return len(self.terms) + sum(
            arg.size for each in self.terms for atom in each if isinstance(atom, Operation) for arg in atom.args
        )

    @property
    def offset(self) -> Number:
        return self.terms.get((), 0)

    @property
    def value(self) -> int | None:
        """Where the expression is a constant integer."""
        offset = self.offset
        return offset if len(self.terms) == bool(offset) and isinstance(offset, int) else None

    @property
    def atom(self) -> Atom | None:
        """Where the expression is one atom and no more."""
        if len(self.terms) != 1:
            return None
        ((monomial, factor),) = self.terms.items()
        return monomial[0] if factor == 1 and len(monomial) == 1 else None

    def operands(self, *kinds: Kind) -> tuple[Expr, ...]:
        """Empty unless the expression is one operation of such a kind."""
        atom = self.atom
        return atom.args if isinstance(atom, Operation) and atom.kind in kinds else ()

    def atoms(self) -> list[Atom]:
        return list(dict.fromkeys(atom for monomial in self.terms for atom in monomial))

    def operations(self) -> Iterator[Operation]:
        """At any depth, each after those within it."""
        for atom in self.atoms():
            if isinstance(atom, Operation):
                for arg in atom.args:
                    yield from arg.operations()
                yield atom

    def powers(self, atom: Atom) -> dict[int, Expr]:
        """The coefficient of each power of `atom`."""
        found: dict[int, dict[Monomial, Number]] = {}
        for monomial, factor in self.terms.items():
            rest = tuple(each for each in monomial if each != atom)
            found.setdefault(len(monomial) - len(rest), {})[rest] = factor
        return {power: Expr(terms) for power, terms in found.items()}

    def linear(self, atom: Atom) -> tuple[Expr, Expr] | None:
        """Slope and intercept, where `atom` occurs in neither."""
        powers = self.powers(atom)
        parts = powers.pop(1, ZERO), powers.pop(0, ZERO)
        return (
            None
            if powers or any(atom in part.symbols or atom in set[Atom](part.operations()) for part in parts)
            else parts
        )

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.terms == other.terms

    def __add__(self, other: Expr | Number) -> Expr:
        return add((self, of(other)))

    def __neg__(self) -> Expr:
        return self * -1

    def __sub__(self, other: Expr | Number) -> Expr:
        return self + -other

    def __mul__(self, other: Expr | Number) -> Expr:
        if not isinstance(other, Expr):
            return Expr({monomial: factor * other for monomial, factor in self.terms.items()})
        terms: dict[Monomial, Number] = {}
        for left, factor in self.terms.items():
            for right, scale in other.terms.items():
                monomial = _product(left, right)
                terms[monomial] = terms.get(monomial, 0) + factor * scale
        return Expr(terms)


def of(item: Expr | Atom | Number) -> Expr:
    if isinstance(item, Expr):
        return item
    return Expr({(item,): 1} if isinstance(item, Symbol | Operation) else {(): item})


def add(parts: Iterable[Expr]) -> Expr:
    terms: dict[Monomial, Number] = {}
    for part in parts:
        for monomial, factor in part.terms.items():
            terms[monomial] = terms.get(monomial, 0) + factor
    return Expr(terms)


def multiply(parts: Iterable[Expr]) -> Expr:
    product = ONE
    for part in parts:
        product = part if product is ONE else product * part
    return product


ZERO, ONE = of(0), of(1)
