"""The blocks of any result, one to a line."""

from collections.abc import Callable

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from loopcast.results.schema import BlockRow, Result
from loopcast.views.words import count, place

_WIDEST = 40  # One long C++ symbol must not push every other row aside.
_FIGURES = ("Count", "Real run")


_COLUMNS: dict[str, Callable[[BlockRow], str]] = {
    "Place": lambda row: place(row.file, row.line),
    "Function": lambda row: row.function,
    "Block": lambda row: row.block,
    "Class": lambda row: row.kind,
    "Count": lambda row: count(row.count),
    "Exact": lambda row: "" if row.count is None else "yes" if row.exact else "no",
    "Real run": lambda row: count(row.measured_count),
    "Per call": lambda row: row.frequency or "",
}


def show_blocks(result: Result, console: Console) -> None:
    """Pads the columns itself: rich takes seconds to lay out a table of thousands of rows."""
    columns = []
    for title, cell in _COLUMNS.items():
        if any(cells := [cell(row) for row in result.blocks]):
            width = min(max(map(cell_len, [title, *cells])), _WIDEST)
            pad = str.rjust if title in _FIGURES else str.ljust
            columns.append([pad(text, width) for text in (title, *cells)])
    if not columns:
        return
    head, *lines = ("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
    if any("~" in (row.frequency or "") for row in result.blocks):
        lines.append("~ marks an estimate.")
    console.print(Text(head, style="bold"), soft_wrap=True)
    console.print(Text("\n".join(lines)), soft_wrap=True)
