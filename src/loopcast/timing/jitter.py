"""How unevenly this machine computes. Ranks that keep in step all wait for whichever of them was held up."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import fmean

_SHORTEST = 1e-3  # Seconds. Most stretches below this meet no interrupt.
_FEWEST_PAIRS = 6
# Beyond these parts of their time, stretches differ by the work that they do, or by a rare accident.
_LARGEST_CHANGE, _LARGEST_DEVIATION = 0.15, 0.04


def jitter(loops: Iterable[Sequence[tuple[float, float]]]) -> float:
    """The variance that each second of computing adds to its time, in seconds.

    Each loop comes as the seconds and the work of its timed stretches. Neighbours are compared, to leave trends out.
    """
    squares, shortnesses = [], []
    for stretches in loops:
        paces = [(seconds, seconds / work) for seconds, work in stretches if seconds >= _SHORTEST and work]
        for (first, before), (second, after) in pairwise(paces):
            squares.append(min(abs(after - before) / fmean((before, after)), _LARGEST_CHANGE) ** 2)
            shortnesses.append(1 / first + 1 / second)
    if len(squares) < _FEWEST_PAIRS:
        return 0.0
    return min(fmean(squares), 2 * _LARGEST_DEVIATION**2) / fmean(shortnesses)
