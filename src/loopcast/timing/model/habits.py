"""What the data does to branches and addresses, as far as a glimpse of the run has shown it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from loopcast.analysis.model.accesses import Site
from loopcast.analysis.outline import Key


class Locality(NamedTuple):
    """Of the addresses that one instruction uses."""

    # For lines and for pages: at each i, the part of the accesses that none of the 2**i before them shared one with.
    novelty: tuple[Sequence[float], Sequence[float]]
    disorder: float  # The part of the new lines that are not next to a recent one, so that no prefetcher gets them.

    def pieces(self, grain: int, accesses: float, most: float) -> float:
        """The lines or pages that so many accesses touch, of an array that has `most`."""
        pieces = done = 1.0
        for power, novelty in enumerate(self.novelty[grain]):
            more = min(2.0 ** (power + 1), accesses) - done
            if more <= 0:
                return min(pieces, most)
            pieces, done = pieces + more * novelty, done + more
        beyond = (accesses - done) * self.novelty[grain][-1]
        at_random = random_pieces(self.disorder * beyond, max(most - pieces, 1.0))
        return min(pieces + at_random + (1 - self.disorder) * beyond, most)


def random_pieces(accesses: float, most: float) -> float:
    return -most * math.expm1(-accesses / most)


@dataclass(frozen=True)
class Habits:
    # By block: the wrong predictions of its branch, for each time that it goes its rarer way.
    surprises: Mapping[Key, float] = field(default_factory=dict)
    localities: Mapping[Site, Locality] = field(default_factory=dict)
    volumes: Mapping[Site, float] = field(default_factory=dict)  # By call of BLAS: the mean product of its sizes.


UNSEEN = Habits()
