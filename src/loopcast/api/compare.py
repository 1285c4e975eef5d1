"""The commands that put saved results together."""

from collections.abc import Iterable
from os import PathLike
from typing import Literal

from loopcast.api.display import displayed
from loopcast.api.options import File
from loopcast.api.saved import load_result, load_runs
from loopcast.errors import InputError
from loopcast.results.schema import Result
from loopcast.workflows import diff as diffing
from loopcast.workflows import merge as merging

Saved = Result | File


@displayed
def diff(first: Saved, second: Saved) -> Result:
    """What changed from one result to another. It is in the result's `difference`."""
    return diffing.diff(*(each if isinstance(each, Result) else load_result(each) for each in (first, second)))


@displayed
def merge(results: Iterable[Saved] | File, how: Literal["sum", "mean"] = "sum") -> Result:
    """A folder stands for each of the profiled runs in it."""
    if how not in ("sum", "mean"):
        raise InputError(f"Results cannot be merged by their {how}. Choose sum or mean.")
    named: list[tuple[str, Result]] = []
    for number, each in enumerate([results] if isinstance(results, str | PathLike) else results, 1):
        if isinstance(each, Result):
            named.append((f"result {number}", each))
        else:
            named += [(str(each), run) for run in load_runs(each)]
    if not named:
        raise InputError("Give at least one result to merge.")
    return merging.merge(named, how)
