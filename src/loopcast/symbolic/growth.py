"""The terms of an expression that matter once all its symbols are large."""

from collections import Counter
from fractions import Fraction

from loopcast.symbolic.expression import ONE, TESTS, ZERO, Atom, Expr, Monomial, Operation, add, multiply, of

_BEYOND = 1 << 30  # A constant this large is some type's limit, which even large symbols stay below.


def leading_terms(expr: Expr) -> Expr:
    """A test that all its growing terms share is the condition for the program to do anything, and is left out."""
    growing = [each for each in expr.terms if not all(map(_is_test, each))]
    shared = [atom for atom in expr.atoms() if _is_test(atom) and all(atom in each for each in growing)]
    terms = (Expr({tuple(atom for atom in each if atom not in shared): expr.terms[each]}) for each in growing)
    return _leading(add(terms) if growing else expr)


def _is_test(atom: Atom) -> bool:
    return isinstance(atom, Operation) and atom.kind in TESTS


def _leading(expr: Expr) -> Expr:
    smooth = _smooth(expr)
    return Expr({each: factor for each, factor in smooth.terms.items() if not _is_outgrown(each, smooth)})


def _is_outgrown(monomial: Monomial, expr: Expr) -> bool:
    logarithms = [atom for atom in monomial if of(atom).operands("digits")]
    whole, core = Counter(monomial), Counter(atom for atom in monomial if atom not in logarithms)

    def outgrows(other: Counter[Atom]) -> bool:
        more = other - core
        covers = whole < other or (core < other and all(atom.symbols <= more.keys() for atom in logarithms))
        return covers and not any(map(_is_test, more))

    return any(outgrows(Counter(other)) for other in expr.terms)


def _smooth(expr: Expr) -> Expr:
    images = {atom: _limit(atom) for atom in expr.atoms()}
    return add(multiply(images[atom] for atom in monomial) * factor for monomial, factor in expr.terms.items())


def _sign(expr: Expr) -> int:
    """0 where that depends on which symbol is the larger."""
    terms = {(): expr.offset} if max(expr.offset, -expr.offset) >= _BEYOND else _leading(expr).terms
    signs = {1 if factor > 0 else -1 for factor in terms.values()}
    return signs.pop() if len(signs) == 1 and not any(_is_test(atom) for each in terms for atom in each) else 0


def _limit(atom: Atom) -> Expr:
    if not isinstance(atom, Operation):
        return of(atom)
    first, last = atom.args[0], atom.args[-1]
    match atom.kind:
        case "max" | "min":
            first, last = _smooth(first), _smooth(last)
            if first == last or (sign := _sign(first - last)):
                return first if first == last or (sign > 0) == (atom.kind == "max") else last
        case "div" | "quot" if last.value:
            return _smooth(first) * Fraction(1, last.value)
        case "mod" if last.value:
            return ZERO
        case "signed" | "unsigned" if _sign(first) > 0:
            return _smooth(first)
        case "ge" if _sign(first) > 0:
            return ONE
        case "eq" | "ne" if _sign(first):
            return ONE if atom.kind == "ne" else ZERO
    return of(Operation(atom.kind, tuple(map(_leading, atom.args)) if not _is_test(atom) else atom.args, *atom.range))
