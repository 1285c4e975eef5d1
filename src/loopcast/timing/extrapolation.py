"""The time of a whole run from its first steps, where the rest only repeats them. That saves a second set-up."""

import math

from loopcast.analysis.outline import Key
from loopcast.timing.sampling import DATA_DRIFT, DRIFT
from loopcast.timing.trend import Steps
from loopcast.timing.workload import Workload

_ALIKE = 0.02  # How much the work of a step may differ between the first few and all.
_UNSEEN = 0.02  # The part of the work that the first steps may leave unmet.
_SLOWEST_CALL = 50  # A library call may take this many times as long as it looks.
_EVERY_STEP = 0.9


def only_repeats(first: Workload, whole: Workload, loop: Key, outputs: set[Key]) -> bool:
    """`first` counts the run with a few steps of the loop, and `whole` with all. The `outputs` write to files."""
    steps, (_, end) = whole.counts[loop], whole.outline.loops[loop].span
    body = whole.outline.loops[loop].body
    if not math.isclose(
        first.loop_work[loop] / max(first.counts[body], 1), whole.loop_work[loop] / whole.counts[body], rel_tol=_ALIKE
    ):
        return False
    unseen = 0.0
    for key, shares in whole.owners([loop]).items():
        block, inside = whole.outline.blocks[key], shares.get(loop, 0.0) * whole.counts[key]
        weight = _SLOWEST_CALL if block.bulk or key in outputs else 1
        if block.bulk and 1 < inside < _EVERY_STEP * steps:
            return False
        # What runs on the way is in the steps' work. Calls that the first few do not make may hide time.
        if inside and weight > 1 and not first.counts[key] >= first.counts[body] * _EVERY_STEP * inside / steps:
            unseen += weight * inside * block.work
        if block.last_moment > end:
            unseen += weight * shares.get(None, 0.0) * whole.work[key]
    return unseen < _UNSEEN * whole.total


def extrapolate(
    whole: Workload, loop: Key, steps: Steps, set_up: float, has_guesses: bool
) -> tuple[float, float, float]:
    """The seconds of the run and of the loop, and half the width of the range."""
    rest = (whole.counts[whole.outline.loops[loop].body] - steps.begun + 1) * steps.seconds_each_once_warm
    seconds = set_up + steps.seconds + rest
    return seconds, steps.seconds + rest, math.hypot(DRIFT * seconds, DATA_DRIFT * rest * has_guesses)
