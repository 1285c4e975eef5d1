"""Polynomials over atoms, canonical when built. An atom is a symbol, or an operation that is no polynomial.

Every atom has a finite range, so every expression has. Coefficients may be fractions, as in n*(n - 1)/2, while
the value is always an integer. `operations` builds the atoms.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import count
from operator import attrgetter
from typing import Any, Literal
from weakref import WeakValueDictionary

from loopcast.symbolic.memory import remembered

Number = int | Fraction
Range = tuple[Number, Number]
# ge, eq and ne compare their argument with 0, and are 1 or 0. div rounds down, and quot towards zero.
Kind = Literal["max", "min", "div", "mod", "quot", "ge", "eq", "ne", "signed", "unsigned", "digits", "power"]
TESTS: tuple[Kind, ...] = ("ge", "eq", "ne")
_serials = count()
_key_of = attrgetter("key")


class Symbol:
    """Compares by identity: two that share a name are still different."""

    def __init__(self, name: str, low: Number = -(1 << 63), high: Number = 1 << 64) -> None:
        self.name, self.range = name, (low, high)
        self.key: tuple[Any, ...] = (0, next(_serials))
        self.symbols = frozenset([self])
        self.size = 0
        self.alone = Expr({(self,): 1})


class Operation:
    """Compares by identity, which is quick: `operation` makes each one only once."""

    def __init__(self, kind: Kind, args: tuple[Expr, ...], low: Number, high: Number) -> None:
        self.kind, self.args, self.range = kind, args, (low, high)
        self.key: tuple[Any, ...] = (1, kind, *[arg.key for arg in args])
        self.symbols: frozenset[Symbol] = args[0].symbols | args[-1].symbols
        self.size: int = sum([arg.size for arg in args])
        self.alone = Expr({(self,): 1})


_operations = WeakValueDictionary[tuple[Kind, tuple["Expr", ...]], Operation]()


def operation(kind: Kind, args: tuple[Expr, ...], low: Number, high: Number) -> Operation:
    """The range must follow from the arguments alone, since all who ask for this operation share it."""
    if (found := _operations.get((kind, args))) is None:
        found = _operations[kind, args] = Operation(kind, args, low, high)
    return found


Atom = Symbol | Operation
_ATOMS = (Symbol, Operation)
Monomial = tuple[Atom, ...]  # In order of their keys. A power repeats its atom.


def _product(left: Monomial, right: Monomial) -> Monomial:
    if not left or not right:
        return left or right
    fresh = [atom for atom in right if atom.range != (0, 1) or atom not in left]
    return tuple(sorted([*left, *fresh], key=_key_of))


def without(monomial: Monomial, factors: Monomial) -> Monomial:
    """What remains once each of `factors` that it has is taken out."""
    rest = list(monomial)
    for atom in factors:
        if atom in rest:
            rest.remove(atom)
    return tuple(rest)


def is_test(atom: Atom) -> bool:
    return isinstance(atom, Operation) and atom.kind in TESTS


class Expr:
    """Millions are made and few are asked anything, so each works out its properties only then."""

    __slots__ = ("_hash", "_key", "_range", "_size", "_symbols", "terms")

    def __init__(self, terms: dict[Monomial, Number]) -> None:
        """It keeps `terms`, which the caller must leave alone."""
        for factor in terms.values():
            if not factor or type(factor) is not int:
                terms = {each: int(part) if part.denominator == 1 else part for each, part in terms.items() if part}
                break
        self.terms = terms
        self._hash: int | None = None
        self._key: tuple[Any, ...] | None = None
        self._range: Range | None = None
        self._size: int | None = None
        self._symbols: frozenset[Symbol] | None = None

    @property
    def key(self) -> tuple[Any, ...]:
        if self._key is None:
            self._key = tuple(sorted([(tuple(map(_key_of, each)), factor) for each, factor in self.terms.items()]))
        return self._key

    @property
    def symbols(self) -> frozenset[Symbol]:
        if self._symbols is None:
            parts = [atom.symbols for monomial in self.terms for atom in monomial]
            self._symbols = parts[0] if len(parts) == 1 else frozenset().union(*parts)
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
            self._size = len(self.terms) + sum([atom.size for each in self.terms for atom in each])
        return self._size

    @property
    def offset(self) -> Number:
        return self.terms.get((), 0)

    @property
    def value(self) -> int | None:
        """Where the expression is a constant integer."""
        offset = self.terms.get((), 0)
        return offset if len(self.terms) == bool(offset) and type(offset) is int else None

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
        return list({atom: None for monomial in self.terms for atom in monomial})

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
            rest = tuple([each for each in monomial if each is not atom]) if atom in monomial else monomial
            found.setdefault(len(monomial) - len(rest), {})[rest] = factor
        return {power: Expr(terms) for power, terms in found.items()}

    def linear(self, atom: Atom) -> tuple[Expr, Expr] | None:
        """Slope and intercept, where `atom` occurs in neither."""
        powers = self.powers(atom)
        parts = powers.pop(1, ZERO), powers.pop(0, ZERO)
        if powers or (isinstance(atom, Symbol) and any(atom in part.symbols for part in parts)):
            return None
        return None if isinstance(atom, Operation) and any(atom in part.operations() for part in parts) else parts

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.terms == other.terms

    def __add__(self, other: Expr | Number) -> Expr:
        return self._plus(other, 1) if self.terms else of(other)

    def _plus(self, other: Expr | Number, sign: int) -> Expr:
        if not (added := other.terms if isinstance(other, Expr) else {(): other} if other else None):
            return self
        terms = self.terms.copy()
        for monomial, factor in added.items():
            if total := terms.get(monomial, 0) + sign * factor:
                terms[monomial] = total
            else:
                del terms[monomial]
        return Expr(terms)

    def __neg__(self) -> Expr:
        return Expr({monomial: -factor for monomial, factor in self.terms.items()})

    def __sub__(self, other: Expr | Number) -> Expr:
        return self._plus(other, -1)

    def __mul__(self, other: Expr | Number) -> Expr:
        if not isinstance(other, Expr):
            return self if other == 1 else Expr({monomial: factor * other for monomial, factor in self.terms.items()})
        return other if self is ONE else self if other is ONE else _expanded(self, other)


@remembered
def _expanded(first: Expr, second: Expr) -> Expr:
    terms: dict[Monomial, Number] = {}
    for left, factor in first.terms.items():
        for right, scale in second.terms.items():
            monomial = _product(left, right)
            terms[monomial] = terms.get(monomial, 0) + factor * scale
    return Expr(terms)


def of(item: Expr | Atom | Number) -> Expr:
    """The same object each time, so that its properties are worked out once."""
    return item.alone if isinstance(item, _ATOMS) else item if isinstance(item, Expr) else _constant(item)


@lru_cache(1 << 10)
def _constant(number: Number) -> Expr:
    return Expr({(): number})


def add(parts: Iterable[Expr]) -> Expr:
    terms: dict[Monomial, Number] = {}
    for part in parts:
        for monomial, factor in part.terms.items():
            terms[monomial] = terms.get(monomial, 0) + factor
    return Expr(terms)


def multiply(parts: Iterable[Expr]) -> Expr:
    product = ONE
    for part in parts:
        product = product * part
    return product


ZERO, ONE = of(0), of(1)
