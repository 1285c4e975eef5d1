"""Loops and their formulas, nested by function."""

from collections import Counter
from itertools import groupby

from rich.console import Console
from rich.text import Text

from loopcast.results.schema import LoopRow, Result
from loopcast.views.assumptions import show_assumptions
from loopcast.views.words import place

_KINDS = {"constant": "constant", "symbolic": "symbolic", "upper_bound": "with an upper bound", "unknown": "unknown"}
_AMOUNTS = {
    "operations": "Arithmetic operations",
    "traffic_bytes": "Bytes loaded and stored",
    "allocated_bytes": "Bytes allocated",
}
_WIDEST = 44


def _header(row: LoopRow) -> str:
    start = f"{row.variable} = {row.start}" if row.start else None
    step = f"step {row.step}" if row.step not in (None, "1") else None
    return "  " * (row.depth - 1) + (", ".join(filter(None, (start, row.test, step))) or "loop")


def trips_of(row: LoopRow, *, resolved: bool = True) -> str | None:
    value = f" = {row.resolved}" * (resolved and row.resolved not in (None, row.trip_count))
    return row.trip_count and "at most " * (row.trip_kind == "upper_bound") + row.trip_count + value


def _trips(row: LoopRow) -> str:
    return trips_of(row, resolved=False) or "unknown"


def _function(rows: list[LoopRow]) -> Text:
    """Formulas may be of any length, so each row's details go below it."""
    cells = [(place(row.file, row.line) or row.id, _header(row), _trips(row)) for row in rows]
    first, second = (min(max(len(each[column]) for each in cells), _WIDEST) for column in (0, 1))
    text = Text.assemble((rows[0].function, "bold"))
    for row, (where, header, trips) in zip(rows, cells, strict=True):
        text.append(f"\n  {where:{first}}  {header:{second}}  ")
        text.append(trips, "yellow" if row.reason else "cyan")
        if row.resolved not in (None, row.trip_count):
            text.append(f"  = {row.resolved}")
        if row.observed:
            text.append("  (observed, not proved)", "yellow")
        totals = (
            f"{what} {text}" for what, text in (("total", row.total_text), ("in one rank", row.rank_total)) if text
        )
        for detail in filter(None, (row.reason, *totals)):
            text.append(f"\n{'':{first + 2 * row.depth + 4}}{detail}", "dim")
    return text


def show_inputs(result: Result, console: Console) -> None:
    names = [each.name + ("" if each.value is None else f" = {each.value:,}") for each in result.inputs]
    if names:
        console.print("Inputs", style="bold")
    for name, each in zip(names, result.inputs, strict=True):
        console.print(Text(f"  {name:{max(map(len, names))}}  {each.source}"), soft_wrap=True)


def show_checked(result: Result, console: Console) -> None:
    """What `check` found of the formulas."""
    if result.comparison and (checked := result.comparison.checked_formulas):
        borne_out = checked - result.comparison.wrong_formulas
        console.print(f"Formulas that the real run bears out: {borne_out} of {checked}.")
    for row in (row for row in result.loops if row.formula_holds is False):
        summed = "" if row.formula_iterations is None else f", which sums to {row.formula_iterations:,}"
        words = f"{_trips(row)}{summed}; total {row.total_text or 'unknown'}; really {row.measured_iterations:,}"
        console.print(Text(f"  {place(row.file, row.line) or row.id}  {words}", "red"), soft_wrap=True)


def show_loops(result: Result, console: Console) -> None:
    for _, rows in groupby(result.loops, key=lambda row: (row.function, row.file)):
        console.print(_function(list(rows)), soft_wrap=True, end="\n\n")
    show_inputs(result, console)
    if result.leading:
        console.print("Leading terms", style="bold")
    for key, growth in result.leading.items():
        rest = "" if growth.complete else ", and more that has no formula"
        amount = "no formula" if rest and growth.terms == "0" else growth.terms + rest
        console.print(Text(f"  {_AMOUNTS[key]:23}  {amount}"), soft_wrap=True)
    show_assumptions(result.assumptions, console)
    kinds = Counter[str | None](row.trip_kind for row in result.loops)
    listed = ", ".join(f"{kinds[kind]} {words}" for kind, words in _KINDS.items())
    totals = sum(row.total is not None for row in result.loops)
    console.print(Text(f"Loops: {len(result.loops)} ({listed}). With a total: {totals}."), soft_wrap=True)
