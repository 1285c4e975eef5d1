"""Loops with their trip counts: a table, and each series."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from loopcast.results.schema import LoopRow, Result
from loopcast.results.trips import Run, Series, Stretch
from loopcast.views.tables import table
from loopcast.views.words import count, place

_HOTTEST = 15


def hottest_first(result: Result) -> list[LoopRow]:
    return sorted(result.loops, key=lambda row: (-(row.seconds or 0), -(row.iterations or 0), -(row.entries or 0)))


def listed(result: Result, *, every: bool) -> list[LoopRow]:
    rows = hottest_first(result)
    return rows if every else [row for row in rows if row.entries or row.iterations][:_HOTTEST]


def pattern_of(row: LoopRow) -> str:
    return f"{row.pattern} ({row.trips.period:,})" if row.trips and row.trips.period else row.pattern or ""


def _mean(value: float) -> str:
    return f"{value:,.2f}".removesuffix(".00") if value < 1000 else f"{value:,.0f}"


def _is_thinned(row: LoopRow) -> bool:
    return bool(row.trips and any(series.thinned for series in row.trips.series))


def _cells(row: LoopRow) -> list[str]:
    trips = row.trips
    mean = trips.mean if trips else (row.iterations or 0) / row.entries if row.entries else None
    least, most = (f"{trips.minimum:,}", f"{trips.maximum:,}") if trips else ("", "")
    return [
        place(row.file, row.line) or row.id, row.function, pattern_of(row) + "*" * _is_thinned(row),
        count(row.entries, row.exact), count(row.iterations, row.exact),
        least, "" if mean is None else _mean(mean), most,
    ]  # fmt: skip


def trips_table(result: Result, rows: list[LoopRow]) -> Table:
    more = len(result.loops) - len(rows)
    notes = [f"--list-all shows {more} more loop{'s' * (more > 1)}."] * bool(more)
    notes += ["~ marks a count that is not exact."] * any(not row.exact for row in rows)
    notes += ["* marks a series that was thinned, which keeps its totals and extremes."] * any(map(_is_thinned, rows))
    figures = ["Entries", "Iterations", "Minimum", "Mean", "Maximum"]
    made = table(["Loop", "Function", "Pattern"], figures, map(_cells, rows), " ".join(notes))
    made.columns[2].no_wrap = True
    return made


def _run(run: Run) -> str:
    if run.stride and run.entries > 2:
        return f"{run.first} to {run.last}" + (f" by {run.stride}" if abs(run.stride) > 1 else "")
    return f"{run.first}, {run.last}" if run.stride else str(run.first) + f" x{run.entries}" * (run.entries > 1)


def _stretch(stretch: Stretch) -> str:
    return f"{stretch.iterations} in {stretch.entries} ({stretch.minimum}..{stretch.maximum})"


def _series(series: Series, says_whose: bool) -> list[str]:
    others = f" and {series.copies - 1:,} alike" * (series.copies > 1)
    lines = [f"  A thread of rank {series.rank}{others}:"] * says_whose + ["  " + ", ".join(map(_run, series.runs))]
    if series.thinned:
        kept = sum(run.entries for run in series.runs)
        lines += [
            f"  Thinned after {kept:,} of {series.entries:,} entries. Then iterations in entries (least..most):",
            "  " + ", ".join(map(_stretch, series.stretches)),
        ]
    return lines


def show_values(rows: list[LoopRow], console: Console) -> None:
    for row in rows:
        if not (trips := row.trips):
            continue
        console.print(Text(f"{row.id}  {row.function}  {pattern_of(row)}", style="bold"), soft_wrap=True)
        says_whose = len(trips.series) > 1 or trips.series[0].copies > 1
        lines = [line for series in trips.series for line in _series(series, says_whose)]
        lines += [f"  {trips.more_series:,} more series are left out."] * bool(trips.more_series)
        if trips.unrecorded_entries or trips.unrecorded_iterations:
            missed = f"{trips.unrecorded_entries:,} entries and {trips.unrecorded_iterations:,} iterations"
            lines.append(f"  {missed} are in no series.")
        console.file.write("\n".join(lines) + "\n")  # rich takes seconds over so many numbers.
