"""The command that gives loops as formulas."""

from typing import Any

import click

from loopcast.cli.options import PATH, ProgramCommand, build_options, call
from loopcast.cli.output import Output, result_options

stores_option = click.option(
    "--profile", "profiles", type=PATH, multiple=True, metavar="FILE",
    help="A result of `profile --stores`, for the loads that analysis cannot follow. Repeatable.",
)  # fmt: skip


@click.command(cls=ProgramCommand)
@build_options
@result_options
@stores_option
@click.option("--blocks", "lists_blocks", is_flag=True, help="Add each block's class and frequency.")
@click.option(
    "--notation", type=click.Choice(["text", "python", "latex"]), default="text", show_default=True,
    help="For totals and leading terms.",
)  # fmt: skip
def loops(**options: Any) -> None:
    """Show how often each loop runs, as a formula. Runs nothing."""
    from loopcast import api

    options["blocks"] = options["lists_blocks"]
    output = Output(options)
    if options.pop("arguments"):
        click.echo("loopcast: loops runs nothing, so the arguments are unused. predict gives inputs values.", err=True)
    output.show(call(api.loops, options))
