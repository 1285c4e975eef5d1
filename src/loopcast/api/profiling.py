"""The command that counts a real run."""

from pathlib import Path

from loopcast.api.display import displayed
from loopcast.api.session import open_program
from loopcast.api.settings import Settings
from loopcast.execute.placement import Cluster
from loopcast.execute.run import Invocation
from loopcast.results.schema import Result
from loopcast.toolchain.build import Build
from loopcast.workflows import profile as profiling
from loopcast.workflows.mpi import real
from loopcast.workflows.runner import Runner
from loopcast.workflows.stores import STORES


@displayed
def profile(
    build: Build, invocation: Invocation = Invocation(), *, trips: bool = True, stores: bool = False,
    outdir: Path | None = None, ranks: int = 1, launcher: str | None = None, settings: Settings | None = None,
) -> Result:  # fmt: skip
    """Runs the program as it is, writing whatever it writes, and counts every edge and block.

    With `trips`, each loop's trip counts are recorded too, and with `stores`, what fed each load of a global.
    Each process's own file is left in `outdir`.
    """
    with open_program(build, invocation, settings, serial=False, ranks=ranks) as program:
        runner = Runner(program.workshop, real.launched(program, invocation, Cluster(ranks, launcher=launcher)), None)
        return profiling.profile_to_any_end(
            program, runner, [STORES] * stores + real.extensions(program), trips=trips, keep_in=outdir
        )


def emit_profiler(
    build: Build, output: Path, invocation: Invocation = Invocation(), *, trips: bool = True, stores: bool = False,
    settings: Settings | None = None,
) -> None:  # fmt: skip
    """Writes the executable that `profile` would run. `load` reads the files that it leaves, or their folder."""
    profiling.require_emittable(output, build.files)
    with open_program(build, invocation, settings, serial=False) as program:
        profiling.emit(program, output, [STORES] * stores + real.extensions(program), trips=trips)
