"""The command line. Arguments and environment variables are read in this package, and nowhere else.

Each command imports the rest of loopcast only when it runs, so that --help is quick.
"""

import atexit
import gc
import signal
import sys

import click

from loopcast.cli import calibrate, completion, inspect, loops, minicore, profile, runs, saved, sweep
from loopcast.errors import LoopcastError


@click.group(
    commands=[
        runs.predict,
        profile.profile,
        runs.check,
        calibrate.calibrate,
        sweep.sweep,
        loops.loops,
        minicore.minicore,
        inspect.inspect,
        saved.show,
        saved.report,
        saved.diff,
        saved.merge,
        completion.completion,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="loopcast")
def loopcast() -> None:
    """Predicts how long a C, C++ or Fortran simulation will run, and why, without running it."""


def main() -> None:
    # The process is brief, and freeing its millions of objects one by one would only delay its end.
    gc.disable()
    atexit.register(gc.freeze)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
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
