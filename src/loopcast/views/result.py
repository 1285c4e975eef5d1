"""Any saved result in a terminal: the views that apply to it, in order."""

from rich.console import Console

from loopcast.results.schema import Result
from loopcast.results.sweep import Sweep
from loopcast.views import blocks, checked, difference, limits, loops, ranks, stores, terminal, trips
from loopcast.views.assumptions import show_assumptions
from loopcast.views.sweep import show_sweep


def show(
    result: Result | Sweep, console: Console, *, lists_blocks: bool = False, lists_all: bool = False,
    lists_values: bool = False,
) -> None:  # fmt: skip
    if isinstance(result, Sweep):
        show_sweep(result, console)
        return
    if result.difference:
        difference.show_difference(result.difference, console, lists_blocks=lists_blocks)
    elif result.kind == "loops":
        loops.show_loops(result, console)
    else:
        _show_run(result, console, lists_all)
    if lists_blocks:
        blocks.show_blocks(result, console)
    if lists_values:
        trips.show_values(trips.listed(result, every=lists_all), console)


def _show_run(result: Result, console: Console, lists_all: bool) -> None:
    terminal.show_summary(result, console)
    has_trips = result.kind != "check" and any(row.trips for row in result.loops)
    if (lists_all or has_trips) and (rows := trips.listed(result, every=lists_all)):
        console.print(trips.trips_table(result, rows))
    else:
        terminal.show_hottest(result, console)
    ranks.show(result, console)
    limits.show_limits(result, console)
    show_assumptions(result.assumptions, console)
    loops.show_inputs(result, console)
    stores.show_loads(result, console, lists_all=lists_all)
    checked.show_errors(result, console)
    loops.show_checked(result, console)
