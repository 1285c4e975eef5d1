"""The command that writes the reduced program."""

import sys
from pathlib import Path
from typing import Any

import click

from loopcast.cli.options import (
    PATH,
    ProgramCommand,
    assume_option,
    build_options,
    controls_of,
    program_of,
    settings_of,
    shrink_options,
)
from loopcast.cli.output import console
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
def minicore(output: Path | None, as_json: bool, **options: Any) -> None:
    """Write the reduced program, and show what it keeps and why. Runs nothing."""
    from loopcast import api
    from loopcast.results import schema
    from loopcast.views import minicore as view

    (build, invocation), controls = program_of(options), controls_of(options)
    if invocation.arguments:
        raise InputError("minicore runs nothing. Give the program's arguments to the executable that it writes.")
    with settings_of(options) as settings:
        result = api.minicore(build, output, controls=controls, settings=settings, **options)
    if as_json:
        sys.stdout.buffer.write(schema.to_json(result))
    else:
        view.show(result, console())
