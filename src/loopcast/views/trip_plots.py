"""Trip count against entry number, for one loop."""

import re
from collections import Counter
from itertools import accumulate
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from loopcast.errors import InputError
from loopcast.results.schema import LoopRow, Result
from loopcast.results.trips import Series
from loopcast.views import plotting
from loopcast.views.exports.kinds import format_for
from loopcast.views.trips import hottest_first, pattern_of

_FEW_ENTRIES, _MANY_RUNS, _SHOWN_PERIODS = 100, 200, 4
_LONGEST_NAME = 60


def plotted_loops(result: Result) -> list[LoopRow]:
    """Those whose trip count changes come first, and then the hottest."""
    return sorted((row for row in hottest_first(result) if row.trips), key=lambda row: row.pattern == "constant")


def _corners(series: Series, most_entries: int) -> tuple[list[int], list[int]]:
    """The points between which the series is a straight line, or every point of a short one."""
    entries, trips, done = [], [], 0
    for run in series.runs:
        if (count := min(run.entries, most_entries - done)) <= 0:
            break
        for index in range(count) if most_entries <= _FEW_ENTRIES else {0: 0, count - 1: 0}:
            entries.append(done + index + 1)
            trips.append(run.first + run.stride * index)
        done += count
    return entries, trips


def _draw(panel: Axes, series: Series, colour: str, label: str, most_entries: int) -> None:
    entries, trips = _corners(series, most_entries)
    marker, width = "o" if most_entries <= _FEW_ENTRIES else "", 1.4 if len(entries) < _MANY_RUNS else 0.4
    panel.plot(entries, trips, color=colour, marker=marker, markersize=3, linewidth=width, label=label)
    if series.stretches and most_entries > entries[-1]:
        ends = list(accumulate((each.entries for each in series.stretches), initial=entries[-1]))
        parts = [*series.stretches, series.stretches[-1]]
        least, most = [each.minimum for each in parts], [each.maximum for each in parts]
        panel.fill_between(ends, least, most, step="post", color=colour, alpha=0.25, linewidth=0)
        panel.step(ends, [each.iterations / each.entries for each in parts], where="post", color=colour, linewidth=1.4)


def trip_figure(row: LoopRow) -> Figure:
    """A long series gets a second panel, for its start. `row` must have trips."""
    assert row.trips
    listed, length = row.trips.series, max(series.entries for series in row.trips.series)
    start = _SHOWN_PERIODS * row.trips.period if row.trips.period else _FEW_ENTRIES
    is_dense = any(len(series.runs) > _MANY_RUNS for series in listed) and start < length
    figure, panels = plotting.new_figure(1, 2, (4.4, 3.2)) if is_dense else plotting.new_figure()
    for panel, most_entries in zip(panels, (length, start), strict=False):
        for index, series in enumerate(listed):
            label = f"rank {series.rank}" + f", x{series.copies}" * (series.copies > 1)
            _draw(
                panel, series, plotting.COLOURS[index % len(plotting.COLOURS)], label, min(most_entries, series.entries)
            )
        is_thinned = most_entries == length and any(series.thinned for series in listed)
        panel.set_xlabel("Entry" + " (thinned: the mean, and the range)" * is_thinned)
        panel.set_ylim(0, 1.08 * max(row.trips.maximum, 1))
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
            axis.set_major_formatter(EngFormatter(sep=""))
    panels[0].set_ylabel("Trip count")
    if listed[1:]:
        panels[0].legend(fontsize=8, frameon=False, ncols=2)
    figure.suptitle(f"{row.id[:_LONGEST_NAME]} in {row.function[:_LONGEST_NAME]}: {pattern_of(row)}", fontsize=10)
    return figure


def save_plots(result: Result, folder: Path, image_format: plotting.ImageFormat) -> int:
    """One file for each loop that has trips, named after it. Returns how many."""
    paths, stems = [], Counter[str]()
    for row in (rows := [row for row in result.loops if row.trips]):
        stem = re.sub(r"[^\w.]+", "_", row.id)[:_LONGEST_NAME].lstrip(".")
        stems[stem.lower()] += 1
        repeat = f"-{stems[stem.lower()]}" * (stems[stem.lower()] > 1)
        paths.append(folder / f"{stem}{repeat}.{image_format}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--plot {folder}: cannot make that folder: {error.strerror}.") from error
    for path in paths:
        format_for(path, option="--plot")
    for row, path in zip(rows, paths, strict=True):
        plotting.save(trip_figure(row), path)
    return len(rows)
