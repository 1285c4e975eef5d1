"""Polynomials over atoms, canonical when built. An atom is a symbol, or an operation that is no polynomial.

Every atom has a finite range, so every expression has. Coefficients may be fractions, as in n*(n - 1)/2, while
the value is always an integer. `operations` builds the atoms.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import count
from typing import Any, Literal

Number = int | Fraction
Range = tuple[Number, Number]
# ge, eq and ne compare their argument with 0, and are 1 or 0. div rounds down, and quot towards zero.
Kind = Literal["max", "min", "div", "mod", "quot", "ge", "eq", "ne", "signed", "unsigned", "digits", "power"]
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
    """Millions are made and few are asked anything, so each works out its properties only then."""

    __slots__ = ("_key", "_range", "_size", "_symbols", "terms")

    def __init__(self, terms: dict[Monomial, Number]) -> None:
        self.terms: dict[Monomial, Number] = {
            monomial: factor if type(factor) is int or factor.denominator != 1 else factor.numerator
            for monomial, factor in terms.items()
            if factor
        }
        self._key: tuple[Any, ...] | None = None
        self._range: Range | None = None
        self._size: int | None = None
        self._symbols: frozenset[Symbol] | None = None

    @property
    def key(self) -> tuple[Any, ...]:
        if self._key is None:
            self._key = tuple(sorted((tuple(atom.key for atom in each), factor) for each, factor in self.terms.items()))
        return self._key

    @property
    def symbols(self) -> frozenset[Symbol]:
        if self._symbols is None:
            self._symbols = frozenset().union(*[atom.symbols for monomial in self.terms for atom in monomial])
        return self._symbols

    @property
    def range(self) -> Range:
        if self._range is None:
            low: Number = 0
            high: Number = 0
            for monomial, factor in self.terms.items():
                least = most = factor
                for atom in monomial:
                    first, last = atom.range
                    corners = least * first, least * last, most * first, most * last
                    least, most = min(corners), max(corners)
                low, high = low + least, high + most
            self._range = low, high
        return self._range

    @property
    def size(self) -> int:
        """About how many names and numbers it takes to write."""
        if self._size is None:
            inner = [atom for each in self.terms for atom in each if isinstance(atom, Operation)]
            self._size = len(self.terms) + sum([arg.size for atom in inner for arg in atom.args])
        return self._size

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
        return self._plus(other, 1)

    def _plus(self, other: Expr | Number, sign: int) -> Expr:
        terms = self.terms.copy()
        for monomial, factor in other.terms.items() if isinstance(other, Expr) else [((), other)]:
            terms[monomial] = terms.get(monomial, 0) + sign * factor
        return Expr(terms)

    def __neg__(self) -> Expr:
        return self * -1

    def __sub__(self, other: Expr | Number) -> Expr:
        return self._plus(other, -1)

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
