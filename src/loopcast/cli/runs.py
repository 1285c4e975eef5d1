"""The commands that predict."""

import math
from typing import Any

import click

from loopcast.cli.mpi import cluster_options, launcher_option, ranks_option
from loopcast.cli.options import (
    PATH,
    ProgramCommand,
    assume_option,
    build_options,
    call,
    run_options,
    shrink_options,
    together,
)
from loopcast.cli.output import Output, blocks_option, result_options
from loopcast.errors import LoopcastError

_common_options = together(build_options, run_options, result_options, blocks_option)
_prediction_options = together(
    click.option(
        "--time",
        type=click.Choice(["sampled", "model", "none"]),
        help="`sampled` is the default. `model` runs none of the computation. `none` only counts.",
    ),
    click.option("--machine", type=PATH, metavar="FILE", help="Predict for this machine, by the model. See calibrate."),
    click.option(
        "--budget",
        type=click.FloatRange(min=0, min_open=True),
        default=30.0,
        metavar="SECONDS",
        show_default=True,
        help="The most to spend executing.",
    ),
    assume_option,
    click.option(
        "--profile",
        "profiles",
        multiple=True,
        type=PATH,
        metavar="FILE",
        help="A profile of a smaller run, for what depends on the computation. Repeatable.",
    ),
    shrink_options,
    ranks_option,
    cluster_options,
)


def _fraction(text: str) -> float:
    number = float(text.removesuffix("%"))
    if not 0 <= number < (math.inf if text.endswith("%") else 1):
        raise ValueError("write it as 15% or as 0.15.")
    return number / 100 if text.endswith("%") else number


@click.command(cls=ProgramCommand)
@_common_options
@_prediction_options
def predict(**options: Any) -> None:
    """Predict a run's time and memory, and where the time goes. Your files are not changed."""
    _answer("predict", options)


@click.command(cls=ProgramCommand)
@_common_options
@_prediction_options
@launcher_option
@click.option("--against", type=PATH, metavar="EXECUTABLE", help="Also time this build of your own.")
@click.option("--tolerance", type=_fraction, metavar="PERCENT%", help="Fail if the time is off by more than this.")
def check(**options: Any) -> None:
    """Predict, run the program for real, and show the two side by side."""
    _answer("check", options)


def _answer(command: str, options: dict[str, Any]) -> None:
    from loopcast import api

    output = Output(options)
    result: api.Result = call(getattr(api, command), options)
    output.show(result)
    if result.comparison and result.comparison.failures:
        raise LoopcastError(" ".join(result.comparison.failures))
