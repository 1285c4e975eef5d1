"""What `sweep` gives: a prediction for each point, and how they scale. docs/sweep.md describes each field."""

import math
import re
from typing import Literal

from msgspec import Struct

from loopcast.results.schema import Result

Value = int | float | str  # A number only where it prints as the user wrote it.
Values = dict[str, Value]
RANKS, THREADS = "np", "threads"


def label(values: Values) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def as_number(value: Value) -> float | None:
    """Also of one that is kept as the user spelt it, such as 1e-3 or Fortran's 1d-3."""
    found = re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([ed][-+]?[0-9]+)?", str(value).lower())
    return number if found and math.isfinite(number := float(found[0].replace("d", "e"))) else None


class Limit(Struct, kw_only=True):
    """The part of the program that loses the most time against the first point of its series."""

    kind: Literal["loop", "message", "function"]
    name: str
    file: str | None
    line: int | None
    seconds: float  # What it loses: beyond ideal scaling or, along a size, beyond its time at the first point.
    share: float  # Of all the time that is lost.
    message_share: float = 0.0  # That of all MPI calls together.


class Point(Struct, kw_only=True):
    values: Values
    status: Literal["complete", "partial", "failed"]
    reason: str | None = None
    seconds: float | None = None
    seconds_range: tuple[float, float | None] | None = None
    peak_bytes: int | None = None
    speedup: float | None = None
    efficiency: float | None = None
    limit: Limit | None = None
    reused: bool = False  # From an earlier sweep.
    result: Result | None = None

    @property
    def iterations(self) -> int | None:
        """Of all its loops together."""
        return sum(row.iterations or 0 for row in self.result.loops) if self.result else None


class Series(Struct):
    """The points that differ only along the axis."""

    fixed: Values
    points: list[int]  # Their positions in the sweep, in order along the axis.


class Sweep(Struct, kw_only=True):
    format: Literal[1] = 1
    kind: Literal["sweep"] = "sweep"
    status: Literal["complete", "partial"]
    reason: str | None = None
    files: list[str]
    arguments: list[str]
    names: list[str]
    axis: str
    scaling: Literal["strong", "weak"] | None = None  # Where the axis counts ranks or threads.
    notes: list[str] = []
    series: list[Series]
    points: list[Point]

    def __post_init__(self) -> None:
        """A file that was edited by hand is refused as it is read."""
        if sorted(at for series in self.series for at in series.points) != list(range(len(self.points))):
            raise ValueError("its series do not match its points")
        if any({self.axis, *self.names} != point.values.keys() for point in self.points):
            raise ValueError("its names do not match its points")
        if not any(point.result for point in self.points):
            raise ValueError("no point has a result")

    def timed(self, series: Series) -> list[Point]:
        return [self.points[at] for at in series.points if self.points[at].seconds]
