"""What the first steps of a real run say about a loop that the computation ends. It is evidence, never a bound."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from loopcast.transform.observe import NORM, STRICT

WORDS = 2048  # For each watched loop; runtime/steps.c describes the layout.
_FEWEST_TESTS = 12
_VANISHED = 1e-18  # Of its first value: rounding may well make a residual exactly zero by then.
_SLOWING, _STEADY, _SPEEDING = 0.85, 1.05, 1.2  # A rate, over the one before.


class Test(NamedTuple):
    """The loop is left when `low` is below `high`."""

    step: int
    low: float
    high: float


@dataclass(frozen=True)
class Steps:
    begun: int
    first_ns: int
    last_ns: int
    is_strict: bool  # Equal values do not end the loop.
    is_norm: bool  # The lower value cannot be negative.
    tests: list[Test]  # Ever more thinly spaced.

    @classmethod
    def read(cls, words: Sequence[int]) -> "Steps":
        begun, first_ns, last_ns, form, count, _ = words[:6]
        raw = struct.pack(f"{3 * count}Q", *words[6 : 6 + 3 * count])
        tests = [Test(*each) for each in struct.iter_unpack("Qdd", raw)]
        return cls(begun, first_ns, last_ns, bool(form & STRICT), bool(form & NORM), tests)

    @property
    def seconds_each(self) -> float:
        return (self.last_ns - self.first_ns) / 1e9 / (self.begun - 1)

    def was_running(self, at_ns: int) -> bool:
        return self.begun > 1 and (at_ns - self.last_ns) / 1e9 < 3 * self.seconds_each + 0.1

    def expected(self) -> float | None:
        """The step at which the test will end the loop, if it goes on as it has; None where that shows no trend."""
        if not self.tests or not all(math.isfinite(each.low) and math.isfinite(each.high) for each in self.tests[1:]):
            return None
        last = self.tests[-1]
        recent = [each for each in self.tests if 4 * each.step >= last.step]
        is_residual = all(each.high == last.high and each.low > 0 for each in recent)
        if self.is_norm and is_residual and recent[2:] and (last.high < 0 or (last.high == 0 and self.is_strict)):
            return math.inf
        steps, gaps = [each.step for each in recent], [each.low - each.high for each in recent]
        if len(recent) < _FEWEST_TESTS or any(later >= earlier for earlier, later in pairwise(gaps)):
            return None
        # The simulated time moves on by an amount in each step. A residual may fall by a factor, and so slow down.
        left, speeding = _course(steps, gaps)
        if is_residual and last.high >= 0 and speeding < _SLOWING:
            goal = last.high or _VANISHED * recent[0].low
            by_factor = _course(steps, [math.log(each.low / goal) for each in recent])
            left = by_factor[0] if by_factor[1] < _STEADY else left
        return last.step + left if speeding < _SPEEDING else None


def _course(steps: list[int], gaps: list[float]) -> tuple[float, float]:
    """The steps that closing the gap takes at its latest rate, and that rate over the one before."""
    middle = len(steps) // 2
    before = (gaps[0] - gaps[middle]) / (steps[middle] - steps[0])
    lately = (gaps[middle] - gaps[-1]) / (steps[-1] - steps[middle])
    return (max(gaps[-1], 0) / lately, lately / before) if before and lately else (0.0, math.inf)
