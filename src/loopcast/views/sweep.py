"""A sweep in words and as a table."""

from rich.console import Console
from rich.filesize import decimal
from rich.text import Text

from loopcast.results.schema import Assumption
from loopcast.results.sweep import RANKS, Limit, Point, Series, Sweep, label
from loopcast.views.assumptions import show_assumptions
from loopcast.views.ranks import network_text
from loopcast.views.tables import table
from loopcast.views.words import count, duration, place

_EFFICIENT, _DOMINANT = 0.7, 0.3


def _culprit(limit: Limit) -> str:
    where = place(limit.file, limit.line)
    if limit.kind == "loop":
        return f"the loop at {where} in {limit.name}" if where else f"a loop in {limit.name}"
    return f"{limit.name} at {where}" if where else limit.name


def findings(sweep: Sweep) -> list[str]:
    """A sentence for each series that has something to compare."""
    return [
        f"{label(series.fixed)}: " * (len(sweep.series) > 1) + _finding(sweep, series)
        for series in sweep.series
        if len(sweep.timed(series)) > 1
    ]


def _finding(sweep: Sweep, series: Series) -> str:
    timed = sweep.timed(series)
    first, last = timed[0], timed[-1]

    def at(point: Point) -> str:
        return f"{sweep.axis}={point.values[sweep.axis]}"

    if not sweep.scaling:
        assert first.seconds and last.seconds
        words = f"From {at(first)} to {at(last)}, the time goes from {duration(first.seconds)} to "
        words += f"{duration(last.seconds)}."
        return words + (f" {last.limit.share:.0%} of the rise is in {_culprit(last.limit)}." if last.limit else "")
    poor = next((point for point in timed if (point.efficiency or 0) < _EFFICIENT), None)
    words = f"{sweep.scaling.capitalize()} scaling from {at(first)} is {last.efficiency:.0%} efficient at {at(last)}"
    words += f", and first falls below {_EFFICIENT:.0%} at {at(poor)}." if poor and poor is not last else "."
    fastest = min(timed, key=lambda point: point.seconds or 0)
    if sweep.scaling == "strong" and fastest is not last:
        words += f" The run is fastest at {at(fastest)}."
    return f"{words} {_blame(last.limit)}" if last.limit else words


def _blame(limit: Limit) -> str:
    if limit.share >= _DOMINANT:
        return f"It is limited by {_culprit(limit)}, with {limit.share:.0%} of the loss."
    in_messages = f", {limit.message_share:.0%} of it in MPI calls" * bool(limit.message_share)
    return f"The loss is spread out{in_messages}. Its largest part is {_culprit(limit)}, with {limit.share:.0%}."


def has_speedups(sweep: Sweep) -> bool:
    """A larger problem that takes longer is not worth calling a slowdown."""
    return bool(sweep.scaling) or any((point.speedup or 0) > 1 for point in sweep.points)


def _time(point: Point) -> str:
    return duration(point.seconds) if point.seconds else "" if point.status == "complete" else point.status


def _range(point: Point) -> str:
    low, high = point.seconds_range or (None, None)
    return "" if not low else f"{duration(low)} to {duration(high)}" if high else f"at least {duration(low)}"


def _iterations(point: Point) -> str:
    return count(point.iterations, all(row.exact for row in point.result.loops)) if point.result else ""


def _limit(point: Point) -> str:
    return " ".join(filter(None, (point.limit.name, place(point.limit.file, point.limit.line)))) if point.limit else ""


def columns(sweep: Sweep) -> dict[str, list[tuple[str, float | None]]]:
    """Those that say something. Each cell has its text, and the number to sort by."""
    points = sweep.points
    is_timed = any(point.seconds for point in points)
    compares = has_speedups(sweep)
    found: dict[str, list[tuple[str, float | None]]] = {
        "Time" if is_timed else "Status": [(_time(each), each.seconds) for each in points],
        "Range": [(_range(each), each.seconds) for each in points],
        "Speed-up": [(f"{each.speedup:.2f}" if each.speedup and compares else "", each.speedup) for each in points],
        "Efficiency": [(f"{each.efficiency:.0%}" if each.efficiency else "", each.efficiency) for each in points],
        "Iterations": [("" if is_timed else _iterations(each), each.iterations) for each in points],
        "Rank's memory" if RANKS in sweep.names else "Memory": [
            (decimal(each.peak_bytes) if each.peak_bytes else "", each.peak_bytes) for each in points
        ],
        "Limited by" if sweep.scaling else "Grows most": [(_limit(each), None) for each in points],
    }
    return {title: cells for title, cells in found.items() if any(text for text, _ in cells)}


def _network(sweep: Sweep) -> list[str]:
    """That of the largest job, which uses every kind of link."""
    jobs = [point.result.mpi for point in sweep.points if point.seconds and point.result and point.result.mpi]
    if not (job := max(jobs, key=lambda job: job.nodes or 0, default=None)) or not job.network:
        return []
    return [f"Ranks on each node: {job.ranks_per_node}. Network: {network_text(job.network, job)}."]


def remarks(sweep: Sweep) -> list[str]:
    reused = sum(point.reused for point in sweep.points)
    resumed = f"{reused} of {len(sweep.points)} points are from an earlier sweep. --fresh predicts them again."
    return [*sweep.notes, *_network(sweep), *[resumed] * bool(reused)]


def problems(sweep: Sweep) -> dict[str, str]:
    """Each reason for a failed or partial point, and the points that have it."""
    found: dict[str, list[str]] = {}
    for point in sweep.points:
        if point.status != "complete":
            found.setdefault(point.reason or point.status, []).append(label(point.values))
    return {reason: "; ".join(points) for reason, points in found.items()}


def assumptions(sweep: Sweep) -> list[Assumption]:
    """Those of any point, once for each place."""
    results = (point.result for point in sweep.points if point.result)
    return list({(each.id, each.file, each.line): each for result in results for each in result.assumptions}.values())


def show_sweep(sweep: Sweep, console: Console) -> None:
    figures = columns(sweep)
    rows = (
        [*(str(point.values[name]) for name in sweep.names), *(cells[at][0] for cells in figures.values())]
        for at, point in enumerate(sweep.points)
    )
    made = table(sweep.names, list(figures), rows)
    if any(point.limit for point in sweep.points):
        last = made.columns[-1]
        last.justify, last.no_wrap, last.overflow = "left", False, "fold"
    console.print(made)
    for line in (*findings(sweep), *remarks(sweep)):
        console.print(Text(line))
    if sweep.reason:
        console.print(Text(sweep.reason, "bold"))
    for reason, points in problems(sweep).items():
        console.print(Text(f"  {points}: {reason}"))
    show_assumptions(assumptions(sweep), console)
