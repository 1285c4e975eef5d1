"""The commands that work on saved results."""

import sys
from pathlib import Path
from typing import Any, Literal

import click

from loopcast.cli.options import PATH, cache_options, call
from loopcast.cli.output import Output, blocks_option, result_options, trip_options


@click.command()
@click.argument("file", type=PATH)
@result_options
@blocks_option
@trip_options
def show(file: Path, **options: Any) -> None:
    """Show a saved result, or what a minicore or a profiled program left: a file, or a folder of one run's."""
    from loopcast import api

    Output(options).show(api.load(file))


@click.command()
@click.argument("first", type=PATH)
@click.argument("second", type=PATH)
@result_options
@blocks_option
def diff(first: Path, second: Path, **options: Any) -> None:
    """Compare two saved results, such as a prediction and a profile, or two versions of a program."""
    from loopcast import api

    Output(options).show(api.diff(first, second))


@click.command()
@click.argument("files", nargs=-1, required=True, type=PATH)
@click.option("--sum", "how", flag_value="sum", default=True, help="Add the counts and times up. The default.")
@click.option("--mean", "how", flag_value="mean", help="Take their mean.")
@result_options
@blocks_option
@trip_options
def merge(files: tuple[Path, ...], how: Literal["sum", "mean"], **options: Any) -> None:
    """Add up or average saved results of one build, or what its profiled runs left."""
    from loopcast import api

    Output(options).show(api.merge(files, how))


@click.command()
@click.argument("file", type=PATH, metavar="RESULT")
@click.option("-o", "output", type=PATH, metavar="FILE", help="Else RESULT's name, with .html for its suffix.")
@click.option(
    "--format",
    type=click.Choice(["html", "csv", "callgrind", "speedscope", "extrap", "png", "svg"]),
    help="Else the name of FILE decides. Without -o, this goes to standard output.",
)
@cache_options
def report(file: Path, **options: Any) -> None:
    """Turn a saved result into one web page, or into another tool's format."""
    from loopcast import api

    output = options["output"] or (None if options["format"] else file.parent / f"{file.stem or 'report'}.html")
    content = call(api.report, {**options, "result": file, "output": output})
    if output:
        click.echo(f"Wrote {click.format_filename(output)}", err=True)
    else:
        sys.stdout.buffer.write(content)
