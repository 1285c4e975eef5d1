"""What the first steps of a real run say about a loop that the computation ends. It is evidence, never a bound."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

WORDS = 2048  # For each watched loop; runtime/steps.c describes the layout.
_FEWEST_TESTS = 12
_VANISHED = 1e-18  # Of its first value: rounding may well make a residual exactly zero by then.
_STEADY = 1.5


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
    tests: list[Test]  # Ever more thinly spaced.

    @classmethod
    def read(cls, words: Sequence[int]) -> "Steps":
        begun, first_ns, last_ns, is_strict, count, _ = words[:6]
        raw = struct.pack(f"{3 * count}Q", *words[6 : 6 + 3 * count])
        return cls(begun, first_ns, last_ns, bool(is_strict), [Test(*each) for each in struct.iter_unpack("Qdd", raw)])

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
        if is_residual and len(recent) > 2 and (last.high < 0 or (last.high == 0 and self.is_strict)):
            return math.inf
        if len(recent) < _FEWEST_TESTS:
            return None
        # A residual falls by a factor in each step, and the simulated time rises by an amount.
        goal = last.high or _VANISHED * recent[0].low
        gaps = [math.log(each.low / goal) if is_residual else each.low - each.high for each in recent]
        if any(later >= earlier for earlier, later in pairwise(gaps)):
            return None
        middle = len(recent) // 2
        before = (gaps[0] - gaps[middle]) / (recent[middle].step - recent[0].step)
        lately = (gaps[middle] - gaps[-1]) / (last.step - recent[middle].step)
        return last.step + max(gaps[-1], 0) / lately if lately <= _STEADY * before else None
