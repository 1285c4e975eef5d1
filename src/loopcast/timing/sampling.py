"""The tables that steer the tracer and the sampler, and the time that their records add up to.

runtime/trace.c and runtime/sample.c describe the layouts.
"""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

_PLACES = 48  # Where a burst may start, in each loop.
_FIRST_STRETCH = 2e4  # Work. Each further stretch of a burst doubles it, so any speed of work is met soon.
_GOLDEN = (5**0.5 - 1) / 2  # Keeps the places out of step with any period in the loop.
_DRIFT = 0.06  # How much a machine's speed differs between one second and the run's many.
_LARGEST = (1 << 63) - 1


class Mark(NamedTuple):
    passes: int
    work: int
    starts_burst: bool


class Kind(enum.IntEnum):
    WARMING = 0
    TIMED = 1
    SKIPPED = 2
    OVERHEAD = 3


class Stretch(NamedTuple):
    kind: Kind
    seconds: float
    work: int


def _targets(work: float) -> list[tuple[int, bool]]:
    starts = [work * (place + 0.5 * (place * _GOLDEN % 1)) / _PLACES for place in range(_PLACES)]
    targets = []
    for start, end in pairwise([*starts, work]):
        targets.append((int(start), True))
        step = min(_FIRST_STRETCH, max((end - start) / 64, 1))
        while start + step < end:
            targets.append((int(start + step), False))
            step *= 2
    return [(min(target, _LARGEST), starts) for target, starts in targets[1:]]


class Trace:
    """Asks the tracer where each loop's work has reached certain amounts."""

    def __init__(self, limits: Sequence[int], works: Sequence[float]) -> None:
        self._targets, self._table = [_targets(work) for work in works], len(limits)
        self.inputs = [*limits, *[0] * (2 * len(works))]
        for number, targets in enumerate(self._targets):
            self.inputs[self._table + 2 * number : self._table + 2 * number + 2] = (
                len(self.inputs),
                len(targets),
            )
            self.inputs += [work for work, _ in targets]

    def marks(self, output: Sequence[int]) -> list[list[Mark]]:
        found = []
        for number, targets in enumerate(self._targets):
            totals = self._table + 2 * number
            indices = [*range(self.inputs[totals], self.inputs[totals] + len(targets)), totals]
            marks = {0: Mark(0, 0, True)}
            for index, (_, starts) in zip(indices, [*targets, (0, False)], strict=True):
                passes, work = output[2 * index : 2 * index + 2]
                marks[passes] = Mark(passes, work, starts or (passes in marks and marks[passes].starts_burst))
            found.append(sorted(marks.values()))
        return found


def sampler_inputs(limits: Sequence[int], marks: list[list[Mark]]) -> list[int]:
    inputs = [*limits, *[0] * (3 * len(marks))]
    total = sum(each[-1].work for each in marks) or 1
    for number, each in enumerate(marks):
        at = len(limits) + 3 * number
        inputs[at : at + 3] = len(inputs), len(each), 10**6 * each[-1].work // total
        inputs += [int(value) for mark in each for value in mark]
    return inputs


@dataclass(frozen=True)
class Estimate:
    seconds: float
    spread: float  # Half the width of the range.
    real_seconds: float  # The part that really ran.
    per_loop: list[float]
    skipped: bool
    finished: list[bool]  # Whether each loop made all the passes that were expected of it.


def estimate(wall_seconds: float, records: Sequence[int], marks: list[list[Mark]]) -> Estimate:
    """The run's time: all that really ran, and each skipped stretch at the speed of the bursts around it."""
    stretches: list[list[Stretch]] = [[] for _ in marks]
    reached = [0] * len(marks)
    for at in range(0, len(records), 5):
        loop, first, last, nanoseconds, kind = records[at : at + 5]
        stretches[loop].append(Stretch(Kind(kind), nanoseconds / 1e9, marks[loop][last].work - marks[loop][first].work))
        reached[loop] = max(reached[loop], last)
    unreal = sum(each.seconds for listed in stretches for each in listed if each.kind >= Kind.SKIPPED)
    real, added, variance, per_loop = wall_seconds - unreal, 0.0, 0.0, []
    for listed in stretches:
        skipped, own_variance = _skipped_seconds([each for each in listed if each.kind != Kind.OVERHEAD])
        per_loop.append(skipped + sum(each.seconds for each in listed if each.kind < Kind.SKIPPED))
        added, variance = added + skipped, variance + own_variance
    spread = math.hypot(2 * math.sqrt(variance), _DRIFT * (real + added))
    finished = [last == len(each) - 1 for last, each in zip(reached, marks, strict=True)]
    return Estimate(real + added, spread, real, per_loop, added > 0, finished)


def _skipped_seconds(stretches: list[Stretch]) -> tuple[float, float]:
    """The time that the skipped stretches would have taken, and its variance."""
    rates: list[float] = []
    gaps: list[tuple[int, int]] = []  # Work, and how many bursts came before it.
    for kind, run in groupby(stretches, lambda each: each.kind):
        _, seconds, works = zip(*run, strict=True)
        if kind == Kind.TIMED and sum(works):
            rates.append(sum(seconds) / sum(works))
        elif kind == Kind.SKIPPED:
            gaps.append((sum(works), len(rates)))
    if not rates:
        return 0.0, 0.0
    weights = [0.0] * len(rates)
    for work, before in gaps:
        weights[max(before - 1, 0)] += work / 2
        weights[min(before, len(rates) - 1)] += work / 2
    # Differences between neighbours tell noise apart from a trend, which the estimate follows.
    noise = sum((later - earlier) ** 2 for earlier, later in pairwise(rates)) / max(2 * (len(rates) - 1), 1)
    return sum(map(math.prod, zip(weights, rates, strict=True))), noise * sum(weight**2 for weight in weights)
