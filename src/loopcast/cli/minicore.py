"""The command that writes the reduced program."""

from typing import Any

import click

from loopcast.cli.options import PATH, ProgramCommand, assume_option, build_options, call, shrink_options
from loopcast.cli.output import Output, console
from loopcast.errors import InputError


@click.command(cls=ProgramCommand)
@build_options
@click.option("-o", "output", type=PATH, metavar="FILE", help="An executable, or IR if it ends in .ll or .bc.")
@click.option("--why", multiple=True, metavar="FUNCTION|FILE:LINE", help="Show why something there is kept.")
@click.option(
    "--cut", type=click.Choice(["arithmetic", "inner-state", "inner-bounds", "all-state"]), default="arithmetic",
    show_default=True,
    help="Which branches go. Each is quicker than the one before, and estimates more.",
)  # fmt: skip
@assume_option
@shrink_options
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def minicore(as_json: bool, **options: Any) -> None:
    """Write the reduced program, and show what it keeps and why. Runs nothing."""
    from loopcast import api
    from loopcast.views import minicore as view

    if options.pop("arguments"):
        raise InputError("minicore runs nothing. Give the program's arguments to the executable that it writes.")
    Output({"as_json": as_json}).write(result := call(api.minicore, options))
    if not as_json:
        view.show(result, console())
