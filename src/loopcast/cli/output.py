"""Where a command's result goes: the terminal, standard output as JSON, a file, or a folder of plots."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from loopcast.cli.options import PATH, together
from loopcast.errors import InputError

if TYPE_CHECKING:
    from msgspec import Struct
    from rich.console import Console

    from loopcast.results.schema import Result
    from loopcast.results.sweep import Sweep

result_options = together(
    click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
    click.option("-o", "output", type=PATH, metavar="FILE", help="Save the result as JSON."),
)
blocks_option = click.option(
    "--blocks", "lists_blocks", is_flag=True, help="List every block, with its class and count."
)
trip_options = together(
    click.option("--list-all", "lists_all", is_flag=True, help="List every loop, not only the hottest."),
    click.option("--values", "lists_values", is_flag=True, help="Print each listed loop's trip counts, in order."),
    click.option("--plot", "plots", type=PATH, metavar="DIR", help="Plot each loop's trip counts in this folder."),
    click.option("--plot-format", type=click.Choice(["png", "svg"]), default="png", help="png by default."),
)


def console() -> "Console":
    from loopcast.views.tables import plain_console

    return plain_console(sys.stdout)


class Output:
    """Takes the options above out of a command's, and refuses a bad place before any work is done."""

    def __init__(self, options: dict[str, Any]) -> None:
        from loopcast.results import saving

        self._file: Path | None = options.pop("output", None)
        self.is_json: bool = options.pop("as_json")
        self._lists = {name: options.pop(name, False) for name in ("lists_blocks", "lists_all", "lists_values")}
        self._plots: Path | None = options.pop("plots", None)
        self._plot_format: Literal["png", "svg"] = options.pop("plot_format", "png")
        if self._file:
            saving.require_writable(self._file)
        if self._plots and self._plots.exists() and not self._plots.is_dir():
            raise InputError(f"--plot {self._plots} is a file. Name a folder.")

    @property
    def is_default(self) -> bool:
        return not any((self._file, self.is_json, self._plots, *self._lists.values()))

    @property
    def needs_trips(self) -> bool:
        return self._lists["lists_values"] or self._plots is not None

    def write(self, result: "Struct") -> None:
        """Unless `is_json`, showing the result is left to the command."""
        from loopcast.results import saving

        if self._file:
            saving.save(result, self._file)
        if self.is_json:
            sys.stdout.buffer.write(saving.to_json(result))

    def show(self, result: "Result | Sweep") -> None:
        if self.needs_trips:
            _require_trips(result)
        self.write(result)
        if not self.is_json:
            from loopcast.views.result import show

            show(result, console(), **self._lists)
        if self._plots and result.kind != "sweep":
            from loopcast.views.trip_plots import save_plots

            count = save_plots(result, self._plots, self._plot_format)
            click.echo(f"{count} plot{'s are' if count != 1 else ' is'} in {self._plots}.", err=True)


def _require_trips(result: "Result | Sweep") -> None:
    if result.kind == "sweep":
        raise InputError("A sweep has no trip counts. For its scaling plots: loopcast report FILE -o plots.png")
    has_none_to_have = result.kind == "profile" and not any(row.entries for row in result.loops)
    if not has_none_to_have and not any(row.trips for row in result.loops):
        raise InputError("This result has no trip counts. `loopcast profile` records them, unless --edges-only.")
