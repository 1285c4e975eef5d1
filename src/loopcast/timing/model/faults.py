"""Which code is the first to touch the pages of each array."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from loopcast.analysis.model.accesses import Array
from loopcast.analysis.outline import Key
from loopcast.timing.model.reuse import Reuses

_MAIN_USER = 4  # The faults go to the first code that touches an array, unless later code touches so many times more.


def faults_by_place(
    reuses: Reuses,
    size_of: Callable[[frozenset[Array]], float],
    sizes: Mapping[int, tuple[int, int]],
    whole: float,
    page: int,
) -> dict[Key, float]:
    """The pages that each place is the first to touch. A block that was freed may come back as new pages."""
    touched: dict[frozenset[Array], float] = defaultdict(float)
    first: dict[frozenset[Array], Key] = {}
    for arrays, pages, users in reuses.first_uses:
        if arrays not in first or pages > _MAIN_USER * touched[arrays]:
            most = max(users.values())
            first[arrays] = next(user.place for user, times in users.items() if _MAIN_USER * times >= most)
        touched[arrays] = min(touched[arrays] + pages, size_of(arrays) / page)
    pages_of: dict[Array, tuple[float, Key]] = {}
    for arrays, pages in touched.items():
        for array in arrays:
            share = pages * size_of(frozenset([array])) / sum(size_of(frozenset([each])) for each in arrays)
            before, place = pages_of.get(array, (0.0, first[arrays]))
            pages_of[array] = max(before, share), place
    faults: dict[Key, float] = defaultdict(float)
    for array, (pages, place) in pages_of.items():
        largest, fresh = sizes.get(-1 if array.site is None else array.site, (0, 0))
        faults[place] += pages * fresh / largest if largest else pages * bool(array.size or not sizes)
    # Without the sizes, each array may have been taken for all of the memory.
    fitting = 1.0 if sizes else min(whole / page / (sum(faults.values()) or 1), 1.0)
    return {place: fitting * pages for place, pages in faults.items()}
