"""CSV: a row for each loop of a result, or for each point of a sweep."""

import csv
import io
from collections.abc import Iterable, Sequence

from loopcast.results.breakdown import loop_part, own_seconds
from loopcast.results.schema import Result
from loopcast.results.sweep import Point, Sweep, as_number

_LOOP_FIELDS = (
    "id function file line column depth parent trip_count trip_kind total entries iterations exact seconds".split()
)
_POINT_FIELDS = "status seconds seconds_low seconds_high speedup efficiency".split()
_POINT_FIELDS += "peak_bytes iterations limit_kind limit_name limit_file limit_line limit_seconds reason".split()
HEADERS = (",".join(_LOOP_FIELDS), ",".join(_POINT_FIELDS))


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) and as_number(value) is None:
        return f"'{value}"
    return value


def _written(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([header, *([*map(_cell, row)] for row in rows)])
    return text.getvalue()


def _figures(point: Point) -> list[object]:
    limit = point.limit
    return [
        point.status, point.seconds, *(point.seconds_range or (None, None)), point.speedup, point.efficiency,
        point.peak_bytes, point.iterations,
        *((limit.kind, limit.name, limit.file, limit.line, limit.seconds) if limit else [None] * 5), point.reason,
    ]  # fmt: skip


def as_csv(result: Result | Sweep) -> str:
    if isinstance(result, Sweep):
        names = [f"vary_{name}" if name in _POINT_FIELDS else name for name in result.names]
        rows = ([*(point.values[name] for name in result.names), *_figures(point)] for point in result.points)
        return _written([*names, *_POINT_FIELDS], rows)
    own = own_seconds(result)
    rows = (
        [*(getattr(row, name) for name in _LOOP_FIELDS), row.seconds and own.get(loop_part(row), 0.0)]
        for row in result.loops
    )
    return _written([*_LOOP_FIELDS, "own_seconds"], rows)
