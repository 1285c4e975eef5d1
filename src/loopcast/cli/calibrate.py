"""The command that measures this machine."""

import sys
from typing import Any

import click

from loopcast.cli.mpi import launcher_option
from loopcast.cli.options import PATH, cache_options, mpicc_option


@click.command()
@click.option("-o", "output", type=PATH, metavar="FILE", help="Save the machine file, for predict --machine.")
@click.option("--json", "as_json", is_flag=True, help="Print the machine file.")
@click.option(
    "--seconds", type=click.FloatRange(min=0, max=3600), default=30.0, show_default=True, metavar="SECONDS",
    help="How long to measure. A busy machine needs longer.",
)  # fmt: skip
@click.option("--np", "ranks", type=click.IntRange(min=2), default=2, metavar="N", help="Ranks, for the network.")
@launcher_option
@mpicc_option
@cache_options
def calibrate(as_json: bool, **options: Any) -> None:
    """Measure this machine for the model. It is remembered for predict --time model."""
    from rich.console import Console
    from rich.progress import Progress

    from loopcast import api
    from loopcast.api.options import call
    from loopcast.cli.output import console
    from loopcast.results import machine as machine_file
    from loopcast.views.limits import show_machine

    # It is redrawn only between rounds, so as not to disturb them.
    with Progress(
        console=Console(stderr=True), auto_refresh=False, transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("Calibrating", total=1.0)
        machine = call(api.calibrate, advance=lambda part: bar.update(task, completed=part, refresh=True), **options)
    if as_json:
        sys.stdout.buffer.write(machine_file.to_json(machine))
    else:
        show_machine(machine, console())
