"""The options that commands share, and the call of the API that they turn into."""

import shlex
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

T = TypeVar("T")
PATH = click.Path(path_type=Path)
_BYTES = click.IntRange(min=1)
_WHERE_FLAGS_GO = "Put a compiler's flags in --cflags or --fflags, and the program's own after --."
Command = Callable[..., None]


def _is_argument(word: Path) -> bool:
    """Rather than a file of the program's that is missing, or that a sweep will name."""
    return not word.exists() and not word.suffix[1:2].isalpha() and not {"/", "{"} & {*str(word)}


class ProgramCommand(click.Command):
    """What follows `--` belongs to the user's program."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        try:
            rest = super().parse_args(ctx, args[:end])
        except click.NoSuchOption as error:
            word = next((each for each in args if each.startswith(error.option_name)), error.option_name)
            if error.possibilities or word.startswith("--"):
                raise
            advice = "Write --np." if word == "-np" else _WHERE_FLAGS_GO
            raise click.UsageError(f"No such option {word!r}. {advice}", ctx) from None
        strays = [each for each in (ctx.params["files"] or ())[1:] if _is_argument(each)]
        if strays and not ctx.resilient_parsing:
            raise click.UsageError(f"{strays[0]}: no such file. The program's own arguments go after --.", ctx)
        ctx.params["arguments"] = tuple(args[end + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["PROGRAM...", "[OPTIONS]", "[-- ARGUMENTS]"]


def _words(ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    try:
        return tuple(word for value in values for word in shlex.split(value))
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


cache_options = together(
    click.option("--cache-dir", "cache", type=PATH, envvar="LOOPCAST_CACHE_DIR", hidden=True),
    click.option("--cache-bytes", type=_BYTES, envvar="LOOPCAST_CACHE_BYTES", hidden=True),
)
compiler_options = together(
    click.option("--cc", metavar="PATH", help="Another clang than the one that came with loopcast."),
    click.option("--fc", metavar="PATH", help="Another flang than the one on PATH."),
)
mpicc_option = click.option(
    "--mpicc", metavar="PATH", help="Another MPI's compiler than the mpicc on PATH, for real runs."
)
build_options = together(
    click.argument("files", nargs=-1, required=True, type=PATH, metavar="PROGRAM..."),
    click.option("-I", "includes", multiple=True, type=PATH, metavar="DIR", help="Look for headers and modules here."),
    click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="Define a macro."),
    click.option("-l", "libraries", multiple=True, metavar="NAME", help="Link with a library."),
    click.option("-L", "library_folders", multiple=True, type=PATH, metavar="DIR", help="Look for libraries here."),
    click.option("-O", "optimisation", metavar="LEVEL", help="As for a compiler. Else as your build has it, or 2."),
    click.option("--target", metavar="NAME", help="Which of the programs in a compile_commands.json."),
    click.option("--cflags", multiple=True, callback=_words, metavar="FLAGS", help="More flags for C and C++."),
    click.option("--fflags", multiple=True, callback=_words, metavar="FLAGS", help="More flags for Fortran."),
    compiler_options,
    mpicc_option,
    cache_options,
)
run_options = together(
    click.option("--stdin", type=PATH, metavar="FILE", help="The program's standard input, else empty."),
    click.option("--cwd", type=PATH, metavar="DIR", help="The program's folder, else the current one."),
    click.option("--threads", type=int, metavar="N", help="OpenMP threads, else OMP_NUM_THREADS. Implies -fopenmp."),
    click.option("--scratch-bytes", "scratch_limit", type=_BYTES, envvar="LOOPCAST_SCRATCH_BYTES", hidden=True),
)
assume_option = click.option(
    "--assume", multiple=True, metavar="FILE:LINE=N", help="Iterations of a loop that depends on the computation."
)
shrink_options = together(
    click.option(
        "--shrink-level", type=click.IntRange(0, 2), default=1, envvar="SHRINK_LEVEL", show_envvar=True,
        metavar="0|1|2", help="0 shrinks nothing and marks IR; 1 shrinks all but --functions; 2 shrinks only those.",
    ),
    click.option(
        "--functions", type=PATH, envvar="IGNOREFUNC_FILE", show_envvar=True, metavar="FILE",
        help="Symbols, source names or globs.",
    ),
    click.option(
        "--libcalls", type=PATH, envvar="LIBCALL_FILE", show_envvar=True, metavar="FILE",
        help="Library calls to keep (NAME Mod) or let go (NAME Ref).",
    ),
)  # fmt: skip


def call(command: Callable[..., T], options: Mapping[str, Any]) -> T:
    """Calls a function of the API with a command's options, and shows its progress on a terminal."""
    from loopcast.api import options as keywords

    if not sys.stderr.isatty():
        return keywords.call(command, **options)
    from rich.console import Console
    from rich.text import Text

    # Seldom redrawn, so as not to disturb the samples.
    with Console(stderr=True).status("Starting", refresh_per_second=4) as status:
        return keywords.call(command, **options, progress=lambda doing: status.update(Text(doing)))
