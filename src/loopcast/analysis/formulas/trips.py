"""How often a loop goes round: the first iteration in which each of its tests fails.

A run is taken to end. So where a test is a loop's only way out, the values for which it would never fail need no
formula. Where there is another way out, they do, and the test counts only if there are none.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import reduce
from itertools import islice
from typing import TYPE_CHECKING, Literal, NamedTuple

from loopcast.analysis.flow import Loop
from loopcast.analysis.formulas.unknowns import Unknown, moving
from loopcast.analysis.formulas.unrolling import iterations
from loopcast.ir.model import Block, Instruction
from loopcast.symbolic import operations as ops
from loopcast.symbolic.expression import ONE, TESTS, ZERO, Atom, Expr, Operation, Symbol, of
from loopcast.symbolic.guards import one_factor
from loopcast.symbolic.proof import holds

if TYPE_CHECKING:
    from loopcast.analysis.formulas.frames import Frame

_MOST_SIMULATED = 600
_UNREACHED = 1 << 50  # No run makes this many iterations of one loop.


class Doubt(NamedTuple):
    """Why some way out of a loop has no count."""

    kind: Literal["tangled", "endless", "call", "sometimes", "varies", "wraps", "form"]
    at: Instruction
    value: Unknown | None = None


@dataclass(frozen=True)
class Trips:
    frame: Frame
    rounds: dict[Block, Expr]  # For each counted test, the iterations that it lets pass.
    doubt: Doubt | None
    margins: dict[Block, list[Expr]] = field(default_factory=dict)  # What each of those tests wants to be >= 0.

    def passes(self, block: Block) -> Expr | None:
        """In how many iterations no test ends the loop before `block`. With a doubt, this is an upper bound."""
        flow, settled = self.frame.flow, self.frame.world.settled
        each = [
            one_factor(settled(rounds) + (test is block or not flow.dominates(test, block)))
            for test, rounds in self.rounds.items()
        ]
        return reduce(ops.minimum, each) if each else None

    def known(self, block: Block, counter: Symbol) -> tuple[list[Expr], list[Expr]]:
        """Facts from a loop's only test, if it comes before `block`: within the loop, and once that has ended."""
        if self.doubt or len(self.rounds) != 1:
            return [], []
        ((test, rounds),), settled = self.rounds.items(), self.frame.world.settled
        lines = [line for each in self.margins[test] if (line := settled(each).linear(counter)) and line[0] != ZERO]
        if not lines or test is block or not self.frame.flow.dominates(test, block):
            return [], []
        ((slope, start),) = lines
        return [slope * of(counter) + start, -slope - 1], [-(slope * settled(rounds) + start) - 1]


def solve(frame: Frame, loop: Loop) -> Trips:
    world = frame.world
    if not loop.is_simple or loop.header in frame.flow.knots or frame.function in world.reentered:
        return Trips(frame, {}, Doubt("tangled", loop.header.terminator))
    calls = [call for block in loop.blocks for call in world.leaving.get(block, ()) if frame.paths.returns(call) != ONE]
    doubts = [Doubt("call", call) for call in calls]
    tests = list(dict.fromkeys(block for block, _ in world.exits(loop)))
    rounds, margins = {}, {}
    for test in tests:
        if not frame.paths.ends_loop(test, loop.header):
            doubts.append(Doubt("sometimes", test.terminator))
            continue
        stays = frame.paths.taken(test, next(to for to in world.arms(test) if to in loop.members))
        parts = _conjuncts(stays)
        solver = _Solver(frame, loop, is_sole=not calls and len(tests) == len(parts) == 1)
        found = [solver.rounds(each) for each in parts]
        if counted := [each for each in found if each is not None]:
            rounds[test] = reduce(ops.minimum, counted)
            margins[test] = [arg for each in parts for arg in each.operands("ge")] if len(parts) == 1 else []
        if len(counted) < len(found):
            doubts.insert(0, solver.doubt(stays, test.terminator))
    if not rounds and not doubts:
        doubts.append(Doubt("endless", loop.header.terminator))
    return Trips(frame, rounds, doubts[0] if doubts else None, margins)


def _conjuncts(test: Expr) -> list[Expr]:
    return [of(atom) for atom in test.atoms()] if list(test.terms.values()) == [1] else [test]


class _Solver:
    def __init__(self, frame: Frame, loop: Loop, is_sole: bool) -> None:
        self._scope, self._counter, self._carried = (frame, loop), frame.counter(loop), frame.world.carried
        self._settled, self._is_sole = frame.world.settled, is_sole

    def doubt(self, stays: Expr, branch: Instruction) -> Doubt:
        if others := [each for each in moving(stays, self._scope) if each is not self._counter]:
            return Doubt("varies", branch, others[0])
        wraps = any(
            each.kind in ("signed", "unsigned") and self._counter in each.symbols for each in stays.operations()
        )
        return Doubt("wraps" if wraps else "form", branch)

    def rounds(self, stays: Expr) -> Expr | None:
        if stays == ZERO:
            return ZERO
        found = None
        if isinstance(test := stays.atom, Operation) and test.kind in TESTS:
            if line := self._line(test.args[0], self._counter):
                found = self._linear(test.kind, *line)
            elif len(atoms := [each for each in test.args[0].atoms() if moving(of(each), self._scope)]) == 1:
                line = self._line(test.args[0], atoms[0])
                if line and line[0].value in (1, -1):
                    found = self._of_atom(test.kind, atoms[0], line[0].value, line[1])
        return self._simulated(stays) if found is None else found

    def _line(self, expr: Expr, atom: Atom) -> tuple[Expr, Expr] | None:
        line = expr.linear(atom)
        return line if line and not any(moving(part, self._scope) for part in line) else None

    def _linear(self, kind: str, slope: Expr, start: Expr) -> Expr | None:
        """The loop goes on while `start` + `slope` * counter compares with 0 as `kind` says."""
        if kind == "eq":
            return ops.negation(ops.nonzero(start)) if ops.nonzero(slope) == ONE else None
        if kind == "ne":
            steps = ops.divide(-start, slope)
            is_met = self._is_sole or (slope.value in (1, -1) and holds(steps))
            return ops.maximum(steps) if is_met and slope != ZERO else None
        if holds(slope) or not (self._is_sole or holds(-slope - 1)):
            return None
        stride = ops.maximum(-slope, ONE)
        return ops.maximum(ops.divide(start + stride, stride))

    def _of_atom(self, kind: str, atom: Atom, sign: int, rest: Expr) -> Expr | None:
        """The test compares `sign` * `atom` + `rest` with 0."""
        inner = of(atom).operands("signed", "unsigned")
        if inner and isinstance(atom, Operation) and (line := self._line(inner[0], self._counter)):
            first = ops.rebuild(atom.kind, [line[1], inner[1]])
            if kind == "ne":
                return self._meeting(atom, first, line[0], -rest * sign)
            # Mirrored where need be, so that the test is `value` <= `rest`.
            low, high = atom.range if sign < 0 else (-atom.range[1], -atom.range[0])
            return self._wrapping(first * -sign, line[0] * -sign, rest, of(low), of(high)) if kind == "ge" else None
        own = moving(of(atom), self._scope)[0]
        if own not in self._carried or kind == "eq":
            return None
        first, following = map(self._settled, self._carried[own])
        if atom is not own:  # The test is on the next value.
            if of(atom) != following:
                return None
            first = ops.substitute(following, {own: first})
        return self._geometric(kind, own, first, following, sign, rest)

    def _wrapping(self, first: Expr, stride: Expr, last: Expr, low: Expr, high: Expr) -> Expr | None:
        if stride.value == -1:  # It leaves by wrapping round.
            is_met = self._is_sole or holds(high - last - 1)
            return ops.at_least_zero(last - first) * (first - low + 1) if is_met else None
        step = stride.value or 0
        # After wrapping, a power of two would only revisit values that passed the test.
        is_safe = self._is_sole and step > 0 and step.bit_count() == 1
        is_safe = is_safe or (holds(stride) and holds(high - last - stride))
        is_safe = is_safe or (step > 0 and holds(high - first - step * _UNREACHED))
        return self._linear("ge", -stride, last - first) if is_safe else None

    def _meeting(self, atom: Operation, first: Expr, stride: Expr, end: Expr) -> Expr | None:
        width, step = int(atom.args[1].offset), stride.value
        if not step:
            return None
        even = step & -step
        is_met = even == 1 and holds(end - atom.range[0]) and holds(-end + atom.range[1])
        if not is_met and not self._is_sole:
            return None
        inverse = ops.wrap(of(pow(step // even, -1, 1 << width)), width, True)
        distance = ops.wrap((end - first) * inverse, width, False)
        return ops.divide(distance, of(even))

    def _geometric(self, kind: str, own: Symbol, first: Expr, following: Expr, sign: int, rest: Expr) -> Expr | None:
        wrapped = following.operands("signed", "unsigned")
        line = self._line(wrapped[0] if wrapped else following, own)
        if line and line[1] == ZERO and (factor := line[0].value or 0) > 1:
            # A power of two wraps to 0 and stays there. Any other start may come back as anything.
            wraps_to_zero = (first.value or 0) > 0 and (first.value or 0).bit_count() == 1 and wrapped
            stays_in = not wrapped or holds(rest * -factor + following.range[1])
            is_sure = self._is_sole and wraps_to_zero and factor.bit_count() == 1
            if (
                kind != "ge"
                or sign > 0
                or not (is_sure or (stays_in and holds(first - 1)) or (self._is_sole and not wrapped))
            ):
                return None
            return _steps(ops.divide(rest, ops.maximum(first, ONE)), factor)
        args = following.operands("div", "quot")
        if not args or args[0] != of(own) or (factor := args[1].value or 0) < 2:
            return None
        if kind == "ne":
            is_met = self._is_sole or following.operands("quot") or holds(first)
            return _steps(ops.maximum(first, -first), factor) if rest == ZERO and is_met else None
        if sign < 0 or not holds(-rest - 1):
            return None
        return _steps(ops.divide(first, -rest), factor)

    def _simulated(self, stays: Expr) -> Expr | None:
        """Where everything is a constant, any rule can be followed for a while."""
        for count, now in enumerate(islice(iterations(*self._scope, stays), _MOST_SIMULATED)):
            if (goes_on := ops.substitute(stays, now).value) != 1:
                return None if goes_on is None else of(count)
        return None


def _steps(ratio: Expr, factor: int) -> Expr:
    """How many powers of `factor`, from 1 up, are at most `ratio`."""
    if factor.bit_count() != 1:
        return ops.digits(ops.maximum(ratio), of(factor))
    return ops.divide_up(ops.digits(ops.maximum(ratio), of(2)), of(factor.bit_length() - 1))
