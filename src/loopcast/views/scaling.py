"""A sweep's plots: time, speed-up and efficiency along its axis."""

import itertools
import textwrap
from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator, PercentFormatter

from loopcast.results.sweep import RANKS, Point, Sweep, as_number, label
from loopcast.views.plotting import COLOURS, GUIDE, new_figure
from loopcast.views.sweep import findings, has_speedups

_WIDTH, _HEIGHT = 12.0, 3.6
_WIDE = 8  # Values that span this factor get a logarithmic scale.
_MOST_TICKS, _MOST_LABELS = 11, 12
_MARKERS = "os^Dv"

Figures = Callable[[Point], float | None]


def scaling_figure(sweep: Sweep, *, captioned: bool = True) -> Figure:
    """Without times, it plots the counts."""
    wanted: dict[str, Figures] = {"Time (s)": lambda point: point.seconds}
    if not any(point.seconds for point in sweep.points):
        wanted = {"Loop iterations": lambda point: point.iterations, "Memory (MB)": _megabytes}
    elif sweep.scaling:
        wanted["Speed-up" if sweep.scaling == "strong" else "Scaled speed-up"] = lambda point: point.speedup
        wanted["Efficiency"] = lambda point: point.efficiency
    else:
        wanted |= {"Speed-up": lambda point: point.speedup} if has_speedups(sweep) else {}
        wanted["Memory (MB)"] = _megabytes
    figure, panels = new_figure(1, len(wanted), (_WIDTH / len(wanted), _HEIGHT))
    for panel, (title, figures) in zip(panels, wanted.items(), strict=True):
        _draw(panel, sweep, title, figures)
    if 1 < len(sweep.series) <= _MOST_LABELS:
        lines = [line for line in panels[0].lines if line.get_marker() != "None"]
        names = [label(series.fixed) for series in sweep.series]
        figure.legend(lines, names, loc="outside lower center", ncols=min(len(names), 6), frameon=False, fontsize=9)
    if captioned and len(said := findings(sweep)) == 1:
        figure.suptitle(textwrap.fill(said[0], 140), fontsize=10)
    return figure


def _megabytes(point: Point) -> float | None:
    return point.peak_bytes and point.peak_bytes / 1e6


def _positions(panel: Axes, sweep: Sweep) -> dict[str, float]:
    """Sets up the horizontal axis, and says where each of its values goes."""
    numbers = {str(point.values[sweep.axis]): as_number(point.values[sweep.axis]) for point in sweep.points}
    places = {text: number for text, number in numbers.items() if number is not None}
    if len(places) < len(numbers):
        places = {text: at for at, text in enumerate(numbers)}
    elif _is_wide(list(places.values())):
        panel.set_xscale("log", base=2)
    if len(places) <= _MOST_TICKS:
        panel.set_xticks(list(places.values()), list(places))
        panel.xaxis.set_minor_locator(NullLocator())
    panel.set_xlabel("MPI ranks" if sweep.axis == RANKS else sweep.axis, fontsize=9)
    return places


def _is_wide(values: list[float]) -> bool:
    return bool(values) and min(values) > 0 and max(values) >= _WIDE * min(values)


def _draw(panel: Axes, sweep: Sweep, title: str, figures: Figures) -> None:
    places, drawn = _positions(panel, sweep), []
    styles = itertools.cycle(itertools.product(_MARKERS, COLOURS))
    for series, (marker, colour) in zip(sweep.series, styles, strict=False):
        shown = [(point, float(y)) for at in series.points if (y := figures(point := sweep.points[at]))]
        xs, ys = [places[str(point.values[sweep.axis])] for point, _ in shown], [y for _, y in shown]
        panel.plot(xs, ys, marker=marker, markersize=4, color=colour, clip_on=not xs)
        drawn += ys
        if title == "Time (s)":
            ranges = [point.seconds_range or (y, y) for point, y in shown]
            lows, highs = [low for low, _ in ranges], [high or low for low, high in ranges]
            panel.fill_between(xs, lows, highs, color=colour, alpha=0.15, linewidth=0)
        if sweep.scaling and xs and (ideal := _ideal(sweep, title, xs, ys[0])):
            panel.plot(xs, ideal, linestyle="--", linewidth=1, color=GUIDE, zorder=1)
            drawn += ideal
    panel.set_title(title, loc="left", fontsize=10, fontweight="bold")
    if title == "Efficiency":
        panel.set_ylim(0, 1.08 * max(drawn, default=1))
        panel.yaxis.set_major_formatter(PercentFormatter(1))
    elif _is_wide(drawn):
        panel.set_yscale("log")
        panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(drawn) < 300 * min(drawn) else (1,)))
    else:
        panel.set_ylim(bottom=0)
        panel.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def _ideal(sweep: Sweep, title: str, xs: list[float], first: float) -> list[float]:
    if title.lower().endswith("speed-up"):
        return [x / xs[0] for x in xs]
    if title == "Time (s)":
        return [first * xs[0] / x if sweep.scaling == "strong" else first for x in xs]
    return [1.0] * len(xs) if title == "Efficiency" else []
