"""Opens the user's program, which is what most commands start from."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from loopcast.api.settings import Settings, workshop_of
from loopcast.errors import InputError
from loopcast.execute.run import Invocation as Invocation
from loopcast.results.machine import Machine
from loopcast.toolchain import mpi, netcdf, openmp, recorded
from loopcast.toolchain.build import Build as Build
from loopcast.workflows.controls import Controls as Controls
from loopcast.workflows.program import Program


@contextmanager
def _without_collector() -> Iterator[None]:
    """The analyses make millions of objects and keep them all, so looking for garbage only doubles their time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def open_program(
    build: Build, invocation: Invocation | None, settings: Settings | None, controls: Controls = Controls(),
    *, serial: bool = True, machine: Machine | None = None, ranks: int = 1, simulated: bool = False,
) -> Iterator[Program]:  # fmt: skip
    """Without an `invocation`, the program is not going to run. A `simulated` one is built for SimGrid's MPI."""
    build.validate()
    if invocation:
        invocation.validate()
    choices = controls.read()
    with _without_collector(), workshop_of(settings) as workshop:
        build = netcdf.if_needed(workshop, recorded.resolve(workshop, build))
        build = openmp.switched_on(build, asked=bool(invocation and invocation.threads))
        build = (mpi.for_simulation if simulated else mpi.for_real)(workshop, build, asked=ranks > 1)
        if machine:
            from loopcast.workflows.model import built_for  # Most commands start sooner without the model.

            build = built_for(workshop, build, machine)
        program = Program(workshop, build, choices)
        if invocation and serial:
            program.require_serial()
        if ranks > 1 and not program.survey.uses_mpi:
            raise InputError(f"--np {ranks}: the program makes no MPI call. Check its -D options, or leave out --np.")
        yield program
