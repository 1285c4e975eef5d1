"""The time that the sampler's records add up to, and how far off that may be."""

import enum
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import mul, sub
from typing import NamedTuple

from loopcast.analysis.lanes import Lanes
from loopcast.timing.jitter import jitter
from loopcast.timing.marks import Mark

DRIFT = 0.09  # How much a machine's speed differs between one second and the run's many.
_UNSEEN = 1.0  # The doubt in the time of a part that no burst met, which goes by its looks alone.
DATA_DRIFT = 0.1  # How much work that the data decides may change after the few steps that really ran.
_SPARE_BURSTS, _FITTING_ROUNDS = 5, 40


class Kind(enum.IntEnum):
    WARMING = 0
    TIMED = 1
    SKIPPED = 2
    OVERHEAD = 3
    FIRST_TOUCH = 4


class Stretch(NamedTuple):
    kind: Kind
    seconds: float
    parts: list[int]  # Of its work.


@dataclass(frozen=True)
class Estimate:
    seconds: float
    spread: float  # Half the width of the range.
    real_seconds: float  # The part that really ran.
    per_loop: list[float]
    skipped: bool
    finished: list[bool]  # Whether each loop made all the passes that were expected of it.
    jitter: float


class _Share(NamedTuple):
    """One thread's time in some loops."""

    whole: float  # In a real run.
    doubt: float
    real: float
    taken: float  # By the sampler.


def estimate(
    wall_seconds: float, records: Sequence[int], marks: list[list[Mark]], data_dependent: Collection[int] = (),
    lanes: Sequence[Lanes] = (),
) -> Estimate:  # fmt: skip
    """The run's time: all that really ran, and each skipped stretch at the speed of the bursts around it.

    The work in `data_dependent` loops follows numbers that move on only in real iterations. With `lanes`, one for each
    loop, `marks` holds those of all loops on one thread after those on the thread before.
    """
    stretches: list[list[Stretch]] = [[] for _ in marks]
    reached, lanes = [0] * len(marks), lanes or [Lanes()] * len(marks)
    for at in range(0, len(records), 5):
        loop, first, last, nanoseconds, kind = records[at : at + 5]
        parts = list(map(sub, marks[loop][last].parts, marks[loop][first].parts))
        stretches[loop].append(Stretch(Kind(kind), nanoseconds / 1e9, parts))
        reached[loop] = max(reached[loop], last)
    count = len(lanes)
    shares = [_share(listed, number % count in data_dependent) for number, listed in enumerate(stretches)]
    at_once: dict[object, list[int]] = defaultdict(list)
    for loop, each in enumerate(lanes):
        at_once[loop if each.team is None else each].append(loop)
    seconds, real, squared_doubt, per_loop = wall_seconds, wall_seconds, 0.0, [0.0] * count
    for loops in at_once.values():
        threads = [_sum(shares[first + loop] for loop in loops) for first in range(0, len(shares), count)]
        taken, busy = max(each.taken for each in threads), [each for each in threads if each.taken] or threads
        is_balanced = lanes[loops[0]].kind == "balanced"
        found = _Share(*(each / len(busy) for each in _sum(busy))) if is_balanced else max(threads)
        seconds, real, squared_doubt = (
            seconds - taken + found.whole,
            real - taken + found.real,
            squared_doubt + found.doubt**2,
        )
        for loop in loops:
            per_loop[loop] = found.whole * _sum(shares[loop::count]).whole / (_sum(threads).whole or 1)
    spread = math.hypot(math.sqrt(squared_doubt), DRIFT * seconds)
    ended = [last == len(each) - 1 for last, each in zip(reached, marks, strict=True)]
    skipped = any(each.whole > each.real for each in shares)
    finished = [all(ended[loop::count]) for loop in range(count)]
    timed = ([(each.seconds, sum(each.parts)) for each in listed if each.kind == Kind.TIMED] for listed in stretches)
    return Estimate(seconds, spread, real, per_loop, skipped, finished, jitter(timed))


def _sum(shares: Iterable[_Share]) -> _Share:
    return _Share(*map(sum, zip(*shares, strict=True)))


def _share(stretches: list[Stretch], is_data_dependent: bool) -> _Share:
    skipped, doubt = _skipped_seconds(_runs(stretches), is_data_dependent)
    # Filling the pages that skipped passes would have touched is the least that those could have taken.
    skipped = skipped and max(skipped, sum(each.seconds for each in stretches if each.kind == Kind.OVERHEAD))
    real = sum(each.seconds for each in stretches if each.kind not in (Kind.SKIPPED, Kind.OVERHEAD))
    return _Share(real + skipped, doubt, real, sum(each.seconds for each in stretches))


def _runs(stretches: list[Stretch]) -> list[Stretch]:
    """Neighbours of one kind, joined."""
    runs = []
    for kind, run in groupby((each for each in stretches if each.kind != Kind.OVERHEAD), lambda each: each.kind):
        _, seconds, parts = zip(*run, strict=True)
        runs.append(Stretch(kind, sum(seconds), [sum(part) for part in zip(*parts, strict=True)]))
    return [each for each in runs if any(each.parts)]


def _rates(bursts: list[Stretch]) -> list[float]:
    """Seconds for a unit of each part of the work, by multiplicative updates from one rate for all."""
    totals = [sum(part) for part in zip(*(each.parts for each in bursts), strict=True)]
    rates = [max(sum(each.seconds for each in bursts), 1e-9) / sum(totals)] * len(totals)
    for _ in range(_FITTING_ROUNDS if any(totals[1:]) else 0):
        ratios = [max(each.seconds, 1e-9) / sum(map(mul, rates, each.parts)) for each in bursts]
        for part, total in enumerate(totals):
            if total:
                rates[part] *= sum(ratio * each.parts[part] for ratio, each in zip(ratios, bursts, strict=True)) / total
    return rates


def _skipped_seconds(runs: list[Stretch], is_data_dependent: bool) -> tuple[float, float]:
    """The time that the skipped stretches would have taken, and how far off that may be."""
    timed = [index for index, each in enumerate(runs) if each.kind == Kind.TIMED]
    if len(timed) > _SPARE_BURSTS:  # The heap and the caches may still be settling in the first.
        runs = [each._replace(kind=Kind.WARMING) if index == timed[0] else each for index, each in enumerate(runs)]
    bursts = [each for each in runs if each.kind == Kind.TIMED]
    if not bursts:
        return 0.0, 0.0
    # A rare pass may be over before a warm-up is. It starts cold in the real run too.
    untimed = [part for part in range(len(bursts[0].parts)) if not any(each.parts[part] for each in bursts)]
    cold = [each for each in runs if each.kind == Kind.WARMING and any(each.parts[part] for part in untimed)]
    rates, unseen = _rates(bursts + cold), [part for part in untimed if not any(each.parts[part] for each in cold)]
    paces = [each.seconds / sum(map(mul, rates, each.parts)) for each in bursts]
    weights, before, guessed = [0.0] * len(bursts), 0, 0.0
    for each in runs:
        before += each.kind == Kind.TIMED
        if each.kind == Kind.SKIPPED:
            guessed += sum(rates[part] * each.parts[part] for part in unseen)
            for neighbour in (max(before - 1, 0), min(before, len(bursts) - 1)):
                weights[neighbour] += sum(map(mul, rates, each.parts)) / 2
    # Differences between neighbours tell noise apart from a trend, which the estimate follows.
    noise = sum((later - earlier) ** 2 for earlier, later in pairwise(paces)) / max(2 * (len(paces) - 1), 1)
    half = len(paces) // 2
    change = abs(sum(paces[-half:]) - sum(paces[:half])) / half if half else 0.0
    drift = math.hypot(change, DATA_DRIFT) * sum(weights) * is_data_dependent
    error = math.sqrt(noise * sum(weight**2 for weight in weights))
    return sum(map(mul, weights, paces)), math.hypot(2 * error, drift, _UNSEEN * guessed)
