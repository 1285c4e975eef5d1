"""A minicore's size, and the chains that say why it keeps something."""

import linecache
from contextlib import suppress

from rich.console import Console
from rich.table import Table
from rich.text import Text

from loopcast.results.minicore import Step
from loopcast.views.assumptions import show_assumptions
from loopcast.views.tables import grid, table
from loopcast.views.words import count, place
from loopcast.workflows.minicore import Minicore

_MOST_STORES = 10


def _source(step: Step) -> str:
    line = ""
    with suppress(SyntaxError, ValueError):  # linecache knows only the encodings that Python's own sources have.
        line = linecache.getline(step.file or "", step.line or 0)
    return "".join(filter(str.isprintable, " ".join(line.split())))


def _steps(steps: list[Step], joint: str = "") -> Table:
    rows = (
        (place(step.file, step.line) or step.function, joint * bool(index) + step.what, _source(step))
        for index, step in enumerate(steps)
    )
    return grid(rows, ["", "", "dim"], indented=True)


def show(result: Minicore, console: Console) -> None:
    rows = []
    for title, name in (("Instructions", "instructions"), ("Real arithmetic", "arithmetic"), ("Stores", "stores")):
        before, after = getattr(result.before, name), getattr(result.after, name)
        rows.append((title, count(before), count(after), f"{after / before:.1%}" if before else ""))
    console.print(table([""], ["Program", "Minicore", "Kept"], rows))
    if result.kept_stores and not result.why:
        console.print(
            "Arrays that it still computes, innermost first. Ask about one with --why FILE:LINE.", style="bold"
        )
        console.print(_steps(result.kept_stores[:_MOST_STORES]))
        if more := result.kept_stores[_MOST_STORES:]:
            console.print(f"  {len(more)} more are in --json.")
    for why in result.why:
        console.print(Text(f"Why {why.asked} is kept" if why.chains else f"Nothing of {why.asked} is kept.", "bold"))
        for chain in why.chains:
            console.print(_steps(chain, "needs "), "")
    if not result.why:
        show_assumptions(result.assumptions, console)
    if result.output:
        console.print(Text(f"Wrote {result.output}"))
