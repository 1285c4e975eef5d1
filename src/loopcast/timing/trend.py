"""What the first steps of a real run say about a loop that the computation ends. It is evidence, never a bound."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from loopcast.transform.observe import Form

WORDS = 2048  # For each watched loop; runtime/steps.c describes the layout.
# A trend is only trusted with this much to spare. Conjugate gradients can end 3.5 times sooner than theirs says.
_FAR_BEYOND, _FAR_BEYOND_A_CAP = 3, 5
_MANY_TESTS, _FEWEST_TESTS = 12, 4
# The part of the way that must be over for a trend to count, where it has few tests and where it has setbacks.
_SEEN_IF_FEW, _SEEN_IF_UNEVEN = 0.05, 0.1
_LEAST_UNEVEN_FALL = 10  # A Krylov method's residual may wander for long before it starts to fall.
_VANISHED = 1e-18  # Of its first value: rounding may well make a difference exactly zero by then.
_UNDERFLOWN = 1e-150  # Any other norm is zero only once its squares underflow.
_SLOWING, _LEVEL, _STEADY, _SPEEDING = 0.85, 1.02, 1.05, 1.2  # A rate, over the one before.


class Test(NamedTuple):
    """The loop is left when `low` is below `high`."""

    step: int
    low: float
    high: float

    @property
    def gap(self) -> float:
        return self.low - self.high


@dataclass(frozen=True)
class Steps:
    begun: int
    first_ns: int
    last_ns: int
    form: Form
    tests: list[Test]  # Ever more thinly spaced.
    second_ns: int = 0

    @classmethod
    def read(cls, words: Sequence[int]) -> "Steps":
        begun, first_ns, last_ns, form, count, _, second_ns = words[:7]
        raw = struct.pack(f"{3 * count}Q", *words[7 : 7 + 3 * count])
        tests = [Test(*each) for each in struct.iter_unpack("Qdd", raw)]
        return cls(begun, first_ns, last_ns, Form(form), tests, second_ns)

    @property
    def seconds(self) -> float:
        return (self.last_ns - self.first_ns) / 1e9

    @property
    def seconds_each(self) -> float:
        return self.seconds / (self.begun - 1)

    @property
    def seconds_each_once_warm(self) -> float:
        """The first step touches memory for the first time."""
        return (self.last_ns - self.second_ns) / 1e9 / (self.begun - 2)

    def was_running(self, at_ns: int) -> bool:
        return self.begun > 1 and (at_ns - self.last_ns) / 1e9 < 3 * self.seconds_each + 0.1

    def outlasts(self, steps: float) -> bool:
        """Whether the test is on course to let the loop make far more than this many."""
        return (self.expected(steps) or 0) > _FAR_BEYOND * steps

    def reaches_cap(self, cap: float) -> bool:
        """The answer will rest on this, so it takes more than giving up does."""
        return (self.expected(cap) or 0) > _FAR_BEYOND_A_CAP * cap

    def expected(self, horizon: float = math.inf) -> float | None:
        """The step at which the test will end the loop, if it goes on as it has; None where that shows no trend.

        A weaker trend serves where it has only to hold up to a `horizon` that is near.
        """
        if not self.tests or not all(math.isfinite(each.low) and math.isfinite(each.high) for each in self.tests[1:]):
            return None
        last = self.tests[-1]
        recent = [each for each in self.tests if 4 * each.step >= last.step]
        is_residual = all(each.high == last.high and each.low > 0 for each in recent)
        is_unreachable = last.high < 0 or (last.high == 0 and Form.STRICT in self.form)
        if Form.NORM in self.form and is_residual and recent[2:]:
            if is_unreachable:
                return math.inf
            is_seen = len(recent) >= _MANY_TESTS or last.step >= horizon * _SEEN_IF_FEW
            if last.high == 0 and Form.CHANGE not in self.form and is_seen:
                return _underflow(recent)
        records = _records(recent)
        is_few, is_uneven = len(records) < _MANY_TESTS, len(records) < len(recent)
        if len(records) < max(_FEWEST_TESTS, len(recent) / 2):
            return None
        if last.step < horizon * (_SEEN_IF_UNEVEN if is_uneven else _SEEN_IF_FEW) and (is_few or is_uneven):
            return None
        if is_uneven and not (is_residual and _LEAST_UNEVEN_FALL * last.low < self.tests[0].low):
            return None
        # The simulated time moves on by an amount in each step. A residual may fall by a factor, and so slow down.
        steps = [each.step for each in records]
        left, speeding = _course(steps, [each.gap for each in records])
        if is_residual and last.high >= 0 and speeding < _SLOWING:
            goal = last.high or _VANISHED * recent[0].low
            by_factor = _course(steps, [math.log(each.low / goal) for each in records])
            left = by_factor[0] if by_factor[1] < _STEADY else left
        return steps[-1] + left if speeding < (_LEVEL if is_few else _SPEEDING) else None


def _underflow(tests: list[Test]) -> float:
    """The step at which the value is gone, at the fastest rate that it has shown."""
    rate = max(math.log(earlier.low / later.low) / (later.step - earlier.step) for earlier, later in pairwise(tests))
    return tests[-1].step + math.log(tests[-1].low / _UNDERFLOWN) / rate if rate > 0 else math.inf


def _records(tests: list[Test]) -> list[Test]:
    """Those that came nearer to ending the loop than all before them."""
    records = tests[:1]
    for each in tests:
        if each.gap < records[-1].gap:
            records.append(each)
    return records


def _course(steps: list[int], gaps: list[float]) -> tuple[float, float]:
    """The steps that closing the gap takes at its latest rate, and that rate over the one before."""
    middle = len(steps) // 2
    before = (gaps[0] - gaps[middle]) / (steps[middle] - steps[0])
    lately = (gaps[middle] - gaps[-1]) / (steps[-1] - steps[middle])
    return (max(gaps[-1], 0) / lately, lately / before) if before and lately else (0.0, math.inf)
