"""From predicted points to a sweep: its axis and series, speed-up and efficiency, and what limits them."""

import math

from loopcast.results.breakdown import Breakdown, own_seconds
from loopcast.results.schema import Result
from loopcast.results.sweep import RANKS, THREADS, Limit, Point, Series, Sweep, as_number, label
from loopcast.workflows.sweep.grid import Grid
from loopcast.workflows.sweep.request import Request

_NOISE = 0.05  # A smaller loss, as a part of the point's time, is blamed on nothing.
_GROWING = 0.5  # Work that grows with the ranks by this power, or a higher one, is not just being shared out.


def summarise(request: Request, grid: Grid, points: list[Point], *, weak: bool) -> Sweep:
    axis = _axis(grid)
    sweep = Sweep(
        status="complete", files=[str(path) for path in request.build.files], names=grid.names, axis=axis,
        arguments=list(request.invocation.arguments), series=_series(grid, axis), points=points,
    )  # fmt: skip
    failed, partial = (sum(point.status == status for point in points) for status in ("failed", "partial"))
    if failed or partial:
        counts = [f"{failed} failed"] * bool(failed) + [f"{partial} gave a partial answer"] * bool(partial)
        sweep.status, sweep.reason = "partial", f"Of {len(points)} points, {' and '.join(counts)}."
    if axis in (RANKS, THREADS):
        # Other columns may give a size for each number of ranks, or only the shape of the process grid.
        has_columns = any(name != axis and name not in sweep.series[0].fixed for name in grid.names)
        grows = _work_grows(sweep)
        sweep.scaling = "weak" if weak or (has_columns and grows) else "strong"
        if grows and sweep.scaling == "strong":
            sweep.notes.append(f"The work grows with {axis}. If it is meant to, add --weak.")
    for series in sweep.series:
        _compare(sweep, sweep.timed(series))
    sweep.notes += _notes(request, sweep)
    return sweep


def _axis(grid: Grid) -> str:
    """Ranks or threads if they vary, and else the name with the most numbers among its values."""

    def rank(name: str) -> tuple[int, ...]:
        values = {row[name] for row in grid.dimension_of(name)}
        return len(values) > 1, name == RANKS, name == THREADS, sum(as_number(each) is not None for each in values)

    return max(grid.names, key=rank)


def _series(grid: Grid, axis: str) -> list[Series]:
    rows = grid.dimension_of(axis)
    moving = rows[0].keys() if len({row[axis] for row in rows}) == len(rows) else {axis}
    found: dict[str, Series] = {}
    points = grid.points
    is_numeric = all(as_number(row[axis]) is not None for row in rows)
    for at in sorted(range(len(points)), key=lambda at: (is_numeric and as_number(points[at][axis])) or 0):
        fixed = {name: value for name, value in points[at].items() if name not in moving}
        found.setdefault(label(fixed), Series(fixed, [])).points.append(at)
    return sorted(found.values(), key=lambda series: min(series.points))


def _workers(sweep: Sweep, point: Point) -> int:
    """Both count where they change together."""
    return math.prod(int(point.values.get(name, 1)) for name in (RANKS, THREADS)) if sweep.scaling else 1


def _work_grows(sweep: Sweep) -> bool:
    for series in sweep.series:
        points = [sweep.points[at] for at in series.points]
        work = [(int(point.values[sweep.axis]), point.iterations or 0) for point in points if point.result]
        if len(work) > 1 and work[-1][1] > work[0][1] * (work[-1][0] / work[0][0]) ** _GROWING:
            return True
    return False


def _compare(sweep: Sweep, timed: list[Point]) -> None:
    """Each point with the first."""
    for point in timed:
        first = timed[0]
        assert first.seconds and point.seconds and first.result and point.result
        ratio, more = first.seconds / point.seconds, _workers(sweep, point) / _workers(sweep, first)
        point.speedup = ratio * more if sweep.scaling == "weak" else ratio
        point.efficiency = point.speedup / more if sweep.scaling else None
        point.limit = _limit(first.result, point.result, 1 / more if sweep.scaling == "strong" else 1)


def _scatter(result: Result) -> float:
    """How far two timings of the same code may differ by chance, as a fraction. The model's never do."""
    low, high = result.seconds_range or (0, 0)
    return (high - low) / (high + low) if high and result.time_method != "model" else 0.0


def _limit(first: Result, result: Result, ideal: float) -> Limit | None:
    """Ideally, each part would take `ideal` times what it did at first. Messages are simulated, and have no scatter."""
    assert first.seconds and result.seconds
    graph, before = Breakdown(result, "seconds"), own_seconds(first)
    chance = math.hypot(_scatter(first), _scatter(result))
    losses = {
        part: lost
        for part, own in graph.own.items()
        if (lost := own - (due := ideal * before.get(part, 0.0))) > chance * due * (part.kind != "message")
    }
    if min(sum(losses.values()), result.seconds - ideal * first.seconds) < _NOISE * result.seconds:
        return None
    worst, whole = max(losses, key=lambda part: losses[part]), sum(losses.values())
    file, line = graph.place(worst)
    return Limit(
        kind=worst.kind, name=worst.name, file=file, line=line, seconds=losses[worst], share=losses[worst] / whole,
        message_share=sum(seconds for part, seconds in losses.items() if part.kind == "message") / whole,
    )  # fmt: skip


def _notes(request: Request, sweep: Sweep) -> list[str]:
    notes = [
        f"{{{name}}} in a template has no values, and was left as it is."
        for name in request.left_in_templates(sweep.names)
    ]
    results = [point.result for point in sweep.points if point.result]
    if len(processors := sorted({result.toolchain.processor for result in results})) > 1:
        notes.append(f"The points were timed on different processors: {'; '.join(processors)}.")
    return notes
