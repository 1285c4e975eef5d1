"""The terminal's tables, in which whatever a program names stays text."""

from collections.abc import Iterable, Sequence
from typing import IO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_WIDTH = 120  # Where no terminal says.


def plain_console(file: IO[str]) -> Console:
    """It gives no meaning to brackets, colons or numbers in a text."""
    width = None if file.isatty() else _WIDTH
    return Console(file=file, width=width, markup=False, emoji=False, highlight=False, force_jupyter=False)


def grid(rows: Iterable[Sequence[str]], styles: Sequence[str], *, indented: bool = False) -> Table:
    """Without titles or rules. There is a column for each style."""
    made = Table.grid(padding=(0, 2), pad_edge=indented)
    for style in styles:
        made.add_column(style=style, overflow="fold")
    for row in rows:
        made.add_row(*map(Text, row))
    return made


def table(
    words: Sequence[str], figures: Sequence[str], rows: Iterable[Sequence[str | None]], caption: str = "", *,
    title: str = "",
) -> Table:  # fmt: skip
    """The columns titled `words` come first, and may fold. Those titled `figures` stay whole, on the right."""
    made = Table(
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        caption=Text(caption) or None,
        caption_justify="left",
        title=title,
        title_justify="left",
        title_style="bold",
    )
    for name in words:
        made.add_column(Text(name), overflow="fold")
    for name in figures:
        made.add_column(Text(name), justify="right", no_wrap=True)
    for row in rows:
        made.add_row(*(Text(cell or "") for cell in row))
    return made
