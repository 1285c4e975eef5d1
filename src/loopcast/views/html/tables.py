"""The page's tables, as rows of cells."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from rich.filesize import decimal

from loopcast.results.breakdown import RUN, Breakdown, Node, Part
from loopcast.results.schema import LoopRow, Result
from loopcast.results.sweep import Sweep, as_number
from loopcast.views import sweep as sweeps
from loopcast.views.loops import trips_of
from loopcast.views.words import count, duration, place

_MOST_PATHS, _MOST_PARTS, _MOST_MESSAGES, _MOST_FORMULAS = 1500, 10, 200, 60
_LEAST_SHARE, _OPEN_SHARE = 1e-5, 0.1

Anchor = Callable[[str | None, int | None], str | None]  # Where on the page a line of the source is.


class Cell(NamedTuple):
    text: str
    key: float | None = None  # To sort by, in place of the text.
    link: str | None = None
    share: float | None = None  # Drawn as a bar.
    kind: str = ""


class Row(NamedTuple):
    cells: list[Cell]
    depth: int = 0
    is_open: bool | None = None  # None without children.


@dataclass
class Table:
    titles: list[str]
    figures: range  # The columns that are aligned right.
    rows: list[Row]

    def __post_init__(self) -> None:
        kept = [at for at in range(len(self.titles)) if any(row.cells[at].text for row in self.rows)]
        self.right = [at in self.figures for at in kept]
        self.titles = [self.titles[at] for at in kept]
        self.rows = [row._replace(cells=[row.cells[at] for at in kept]) for row in self.rows]


def _count(number: int | None, exact: bool = True) -> Cell:
    return Cell(count(number, exact), number)


def _time(seconds: float | None) -> Cell:
    if not seconds:
        return Cell("", 0)
    return Cell(duration(seconds) if seconds >= 1e-5 else "<0.01 ms", seconds)


def _share(part: float, whole: float) -> Cell:
    return Cell(f"{part / whole:.1%}", part, share=part / whole)


def _place(file: str | None, line: int | None, anchor: Anchor) -> Cell:
    return Cell(place(file, line), link=anchor(file, line), kind="place")


def header_of(row: LoopRow) -> str:
    return f"loop over {row.variable}" if row.variable else "loop"


class Costs:
    """Where the time goes or, in a result that has none, where the iterations are."""

    def __init__(self, result: Result, anchor: Anchor) -> None:
        self.is_timed = any(row.seconds for row in result.loops)
        self._graph = Breakdown(result, "seconds" if self.is_timed else "iterations")
        self._whole, self._anchor = self._graph.total[RUN], anchor

    def _cost(self, cost: float) -> Cell:
        return _time(cost if self.is_timed else None)

    def _iterations(self, part: Part) -> list[Cell]:
        row = self._graph.rows.get(part)
        return [_count(row.iterations, row.exact), _count(row.measured_iterations)] if row else [Cell("")] * 2

    def hottest(self) -> Table:
        own, rows = self._graph.own, []
        for part in sorted(own, key=lambda part: -own[part])[:_MOST_PARTS]:
            if own[part] > 0.001 * self._whole:
                row = self._graph.rows.get(part)
                name = Cell(f"{part.name}: {header_of(row)}" if row else part.name, kind="name")
                figures = [_share(own[part], self._whole), self._cost(own[part]), *self._iterations(part)]
                rows.append(Row([name, _place(*self._graph.place(part), self._anchor), *figures]))
        return Table(["Part", "Source", "Share", "Own time", "Iterations", "Real run"], range(2, 6), rows)

    def tree(self) -> Table:
        titles = ["Call or loop", "Source", "Share", "Time", "Own time", "Calls or entries", "Iterations", "Real run"]
        return Table(titles, range(2, 8), list(self._rows(self._graph.tree(_MOST_PATHS, _LEAST_SHARE))))

    def _rows(self, root: Node) -> Iterator[Row]:
        waiting = [(child, 0) for child in reversed(root.children)]
        while waiting:
            node, depth = waiting.pop()
            link, row = node.link, self._graph.rows.get(node.link.part)
            cells = [
                Cell(header_of(row) if row else link.part.name, kind=f"name {link.part.kind}"),
                _place(link.file, link.line, self._anchor), _share(node.cost, self._whole), self._cost(node.cost),
                self._cost(node.own), _count(link.count, link.exact), *self._iterations(link.part),
            ]  # fmt: skip
            is_open = any(child.cost > _OPEN_SHARE * self._whole for child in node.children) or depth == 0
            yield Row(cells, depth, is_open if node.children else None)
            waiting += [(child, depth + 1) for child in reversed(node.children)]


def messages(result: Result, anchor: Anchor) -> Table:
    """Where times are known, it leaves out the calls that neither take any nor carry anything."""
    is_timed = any(row.seconds for row in result.messages)
    made = [row for row in result.messages if row.seconds or row.bytes or (row.calls and not is_timed)]
    made.sort(key=lambda row: (-(row.seconds or 0), -row.bytes))
    rows = [
        Row([
            Cell(row.call, kind="name"), _place(row.file, row.line, anchor), _time(row.seconds),
            _time(row.waiting_seconds), _count(row.calls, row.exact),
            Cell("~" * (not row.exact) + decimal(row.bytes) if row.bytes else "", row.bytes),
        ])
        for row in made[:_MOST_MESSAGES]
    ]  # fmt: skip
    return Table(["Call", "Source", "Time", "Of which waiting", "Calls", "Bytes"], range(2, 6), rows)


def roofline(result: Result, anchor: Anchor) -> Table:
    places = {row.id: (row.file, row.line) for row in result.loops}
    rows = [
        Row([
            Cell(loop.function, kind="name"), _place(*places.get(loop.id, (None, None)), anchor), Cell(loop.limit),
            _time(loop.seconds), Cell(f"{(rate := loop.operations / loop.seconds / 1e9):.3g}", rate),
            Cell(f"{loop.vector_bits} bits" if loop.vector_bits else "scalar", loop.vector_bits),
        ])
        for loop in (result.roofline.loops if result.roofline else [])
        if loop.seconds
    ]  # fmt: skip
    return Table(["Function", "Source", "Limit", "Time", "GFLOP/s", "Vectors"], range(3, 6), rows)


def inputs(result: Result) -> Table:
    rows = [Row([Cell(each.name, kind="name"), _count(each.value), Cell(each.source)]) for each in result.inputs]
    return Table(["Name", "Value", "From"], range(1, 2), rows)


def points(sweep: Sweep) -> Table:
    figures = sweeps.columns(sweep)
    rows = [
        Row(
            [Cell(str(point.values[name]), as_number(point.values[name]), kind="value") for name in sweep.names]
            + [
                Cell(*cells[at], share=point.efficiency if title == "Efficiency" else None)
                for title, cells in figures.items()
            ]
        )
        for at, point in enumerate(sweep.points)
    ]
    titles = [*sweep.names, *figures]
    return Table(titles, range(len(sweep.names), len(titles) - any(each.limit for each in sweep.points)), rows)


def formulas(result: Result) -> Table:
    """For a result that has nothing else."""
    rows = [
        Row([
            Cell(f"{row.function}: {header_of(row)}", kind="name"), Cell(place(row.file, row.line), kind="place"),
            Cell(trips_of(row) or "unknown"), Cell(row.total_text or ""),
        ])
        for row in result.loops[:_MOST_FORMULAS]
        if result.kind == "loops"
    ]  # fmt: skip
    return Table(["Loop", "Source", "Trip count", "Total"], range(0), rows)
