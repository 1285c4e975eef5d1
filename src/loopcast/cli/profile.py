"""The command that counts a real run."""

from pathlib import Path
from typing import Any

import click

from loopcast.cli.mpi import launcher_option, ranks_option
from loopcast.cli.options import PATH, ProgramCommand, build_options, call, run_options
from loopcast.cli.output import Output, blocks_option, result_options, trip_options


@click.command(cls=ProgramCommand)
@build_options
@run_options
@result_options
@blocks_option
@trip_options
@ranks_option
@launcher_option
@click.option("--edges-only", is_flag=True, help="Record no trip counts and no inputs, which is cheapest.")
@click.option("--stores", is_flag=True, help="Also record which stores feed each load of a global. It is slow.")
@click.option("--emit", type=PATH, metavar="FILE", help="Run nothing, but write the executable that counts.")
@click.option(
    "--outdir", type=PATH, envvar="PROFILING_OUTDIR", show_envvar=True, metavar="DIR",
    help="Also leave each process's own file in this folder.",
)  # fmt: skip
def profile(edges_only: bool, emit: Path | None, outdir: Path | None, **options: Any) -> None:
    """Run the program for real, and count its loops, blocks and edges."""
    from loopcast import api

    output, options["trips"] = Output(options), not edges_only
    if edges_only and output.needs_trips:
        raise click.UsageError("--values and --plot need the trip counts that --edges-only leaves out.")
    if not emit:
        output.show(call(api.profile, {**options, "outdir": outdir}))
        return
    if not output.is_default or any(options[name] for name in ("arguments", "stdin", "cwd", "launcher")):
        raise click.UsageError("--emit runs nothing. Give arguments to the executable, and show what it leaves.")
    call(api.emit_profiler, {**options, "output": emit, "ranks": None})
    typed = emit if emit.parent.name or emit.is_absolute() else f"./{emit}"
    click.echo(f"Run {typed} as you would the program, then: loopcast show {outdir or '.'}", err=True)
