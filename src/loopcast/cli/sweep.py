"""The command that predicts over a grid."""

from pathlib import Path
from typing import Any

import click

from loopcast.cli import runs
from loopcast.cli.options import PATH, ProgramCommand, call
from loopcast.cli.output import Output
from loopcast.errors import InputError, LoopcastError


def _list(ctx: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> list[str] | None:
    return [value for text in texts for value in text.split(",")] or None


def _varied(ctx: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[str]]:
    varied = {}
    for text in texts:
        name, equals, values = (part.strip() for part in text.partition("="))
        if not equals:
            raise click.BadParameter(f"write {text!r} as NAME=V1,V2.")
        if name in varied:
            raise click.BadParameter(f"{name} is given twice. Put all its values in one list.")
        varied[name] = values.split(",")
    return varied


# Whatever `predict` takes, but for those that are lists here.
_OF_PREDICT = [each for each in runs.predict.params if each.name not in ("ranks", "threads", "lists_blocks")]


@click.command(cls=ProgramCommand, params=_OF_PREDICT)
@click.option("--vary", multiple=True, callback=_varied, metavar="NAME=V1,V2", help="Values for {NAME}. Repeatable.")
@click.option("--np", "ranks", multiple=True, callback=_list, metavar="N1,N2", help="MPI ranks, and values for {np}.")
@click.option("--threads", multiple=True, callback=_list, metavar="N1,N2", help="OpenMP threads, and {threads}.")
@click.option("--points", type=PATH, metavar="FILE.csv", help="Values that go together: names, then a line each.")
@click.option(
    "--template", "templates", multiple=True, type=PATH, metavar="FILE",
    help="An input file with {NAME} in it. The program reads it filled in. Repeatable.",
)  # fmt: skip
@click.option("--weak", is_flag=True, help="Each rank has the same work, however many there are.")
@click.option("--fresh", is_flag=True, help="Take no point from an earlier sweep.")
@click.option("--scheduler", metavar="ADDRESS|FILE", help="Run the points on this Dask cluster.")
@click.option("--csv", type=PATH, metavar="FILE", help="Also save the table as CSV.")
@click.option("--plot", type=PATH, metavar="FILE", help="Also plot time, speed-up and efficiency, as .png or .svg.")
def sweep(csv: Path | None, plot: Path | None, **options: Any) -> None:
    """Predict at every point of a grid, and say what limits scaling. Run it again to resume."""
    from loopcast import api
    from loopcast.views.exports.kinds import format_for

    saved = [path for path in (options["output"], csv, plot) if path]
    if len({path.resolve() for path in saved}) < len(saved):
        raise InputError("Two of -o, --csv and --plot name the same file. Give each its own.")
    if options["output"] and options["output"].suffix.lower() in (".csv", ".png", ".svg", ".html"):
        raise InputError("-o saves JSON. Use --csv for a table, --plot for plots, and `loopcast report` for a page.")
    if plot and plot.suffix.lower() not in (".png", ".svg"):
        raise InputError(f"--plot {plot}: a plot is saved as .png or .svg. Choose a name that ends so.")
    exports = {csv: format_for(csv, "csv", "--csv")} if csv else {}
    exports |= {plot: format_for(plot, None, "--plot")} if plot else {}
    output = Output(options)
    try:
        result = call(api.sweep, options)
    except KeyboardInterrupt:
        again = "again without --fresh" if options["fresh"] else "again"
        raise LoopcastError(f"Interrupted. The finished points are kept: run this {again} to resume.") from None
    output.show(result)
    for path, format in exports.items():
        api.report(result, path, format=format)
