"""The command line. Arguments and environment variables are read here, and nowhere else."""

import shlex
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from loopcast.errors import InputError, LoopcastError

if TYPE_CHECKING:
    from loopcast.api import Build, Invocation

_PATH = click.Path(path_type=Path)
_BYTES = click.IntRange(min=1)
Command = Callable[..., None]


class _ProgramCommand(click.Command):
    """What follows `--` belongs to the user's program."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["arguments"] = tuple(args[end + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["PROGRAM...", "[OPTIONS]", "[-- ARGUMENTS]"]


def _words(ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    try:
        return tuple(word for value in values for word in shlex.split(value))
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


def _with(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


_program_options = _with(
    click.argument("files", nargs=-1, required=True, type=_PATH, metavar="PROGRAM..."),
    click.option("-I", "includes", multiple=True, type=_PATH, metavar="DIR", help="Look for headers and modules here."),
    click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="Define a macro."),
    click.option("-l", "libraries", multiple=True, metavar="NAME", help="Link with a library."),
    click.option("-L", "library_folders", multiple=True, type=_PATH, metavar="DIR", help="Look for libraries here."),
    click.option("-O", "optimisation", default="2", metavar="LEVEL", show_default=True, help="As for a compiler."),
    click.option("--cflags", multiple=True, callback=_words, metavar="FLAGS", help="More flags for C and C++."),
    click.option("--fflags", multiple=True, callback=_words, metavar="FLAGS", help="More flags for Fortran."),
    click.option("--cc", metavar="PATH", help="Another clang than the one that came with loopcast."),
    click.option("--fc", metavar="PATH", help="Another flang than the one on PATH."),
    click.option("--stdin", type=_PATH, metavar="FILE", help="The program's standard input, else empty."),
    click.option("--cwd", type=_PATH, metavar="DIR", help="The program's folder, else the current one."),
    click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
    click.option("-o", "output", type=_PATH, metavar="FILE", help="Save the result as JSON."),
    click.option("--cache-dir", "cache", type=_PATH, envvar="LOOPCAST_CACHE_DIR", hidden=True),
    click.option("--cache-bytes", type=_BYTES, envvar="LOOPCAST_CACHE_BYTES", hidden=True),
    click.option("--scratch-bytes", "scratch_limit", type=_BYTES, envvar="LOOPCAST_SCRATCH_BYTES", hidden=True),
)
_prediction_options = _with(
    click.option(
        "--time",
        type=click.Choice(["sampled", "none"]),
        default="sampled",
        show_default=True,
        help="`none` only counts.",
    ),
    click.option(
        "--budget",
        type=click.FloatRange(min=0, min_open=True),
        default=30.0,
        metavar="SECONDS",
        show_default=True,
        help="The most to spend executing.",
    ),
    click.option(
        "--assume", multiple=True, metavar="FILE:LINE=N", help="Iterations of a loop that depends on the computation."
    ),
    click.option("--np", "ranks", type=click.IntRange(min=1), default=1, hidden=True),
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="loopcast")
def loopcast() -> None:
    """Predicts how long a C, C++ or Fortran simulation will run, and why, without running it."""


@loopcast.command(cls=_ProgramCommand)
@_program_options
@_prediction_options
def predict(**options: Any) -> None:
    """Predict a run's time and memory, and where the time goes. Your files are not changed."""
    _answer("predict", options)


@loopcast.command(cls=_ProgramCommand)
@_program_options
def profile(**options: Any) -> None:
    """Run the program for real, and count its loops, blocks and edges."""
    _answer("profile", options)


@loopcast.command(cls=_ProgramCommand)
@_program_options
@_prediction_options
@click.option("--against", type=_PATH, metavar="EXECUTABLE", help="Also time this build of your own.")
def check(**options: Any) -> None:
    """Predict, run the program for real, and show the two side by side."""
    _answer("check", options)


def _take(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := options.pop(name)) is not None}


def program_of(options: dict[str, Any]) -> "tuple[Build, Invocation]":
    """Takes out of a command's parsed options those that say what to build and how to run it."""
    from loopcast.api import Build, Invocation

    return Build(**_take(options, *Build.__dataclass_fields__)), Invocation(
        **_take(options, *Invocation.__dataclass_fields__)
    )


@contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty():
        yield lambda doing: None
        return
    from rich.console import Console
    from rich.text import Text

    # Seldom redrawn, so as not to disturb the samples.
    with Console(stderr=True).status("Starting", refresh_per_second=4) as status:
        yield lambda doing: status.update(Text(doing))


def _answer(command: str, options: dict[str, Any]) -> None:
    # Imported here, so that --help is quick.
    from loopcast import api
    from loopcast.results import schema
    from loopcast.toolchain.frontend import PARALLEL_REFUSAL

    if options.pop("ranks", 1) > 1:
        raise InputError(PARALLEL_REFUSAL)
    output, as_json = options.pop("output"), options.pop("as_json")
    build, invocation = program_of(options)
    if output:
        schema.require_writable(output)
    with _progress() as progress:
        settings = api.Settings(**_take(options, "cache", "cache_bytes"), progress=progress)
        result: schema.Result = getattr(api, command)(build, invocation, settings=settings, **options)
    if output:
        schema.save(result, output)
    if as_json:
        sys.stdout.buffer.write(schema.to_json(result))
    else:
        from rich.console import Console

        from loopcast.views import terminal

        terminal.show(result, Console(width=None if sys.stdout.isatty() else 120))
    if result.comparison and result.comparison.wrong_exact_counts:
        raise LoopcastError("Counts that were called exact differ from the real run's. Please report this.")


def main() -> None:
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)  # So that the same clean-up runs as on Ctrl-C.
    try:
        loopcast()
    except LoopcastError as error:
        click.echo(f"loopcast: {error}", err=True)
        sys.exit(error.exit_status)
    except OSError as error:
        click.echo(f"loopcast: {error}", err=True)
        sys.exit(1)
