"""The command that measures this machine."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from loopcast.api.settings import Settings, workshop_of
from loopcast.execute.placement import Cluster
from loopcast.results import machine as machine_file
from loopcast.results.machine import Machine
from loopcast.workflows import calibrate as calibrating
from loopcast.workflows.mpi import network


def calibrate(
    output: str | PathLike[str] | None = None, *, seconds: float = calibrating.SECONDS,
    ranks: int = 2, launcher: str | None = None, mpicc: str | None = None,
    settings: Settings | None = None, advance: Callable[[float], None] | None = None,
) -> Machine:  # fmt: skip
    """Measures this machine, remembers it, and saves it in `output`. `advance` is told the part that is done.

    Where there is an MPI, the network is measured between that many `ranks`, wherever the `launcher` puts them.
    """
    if output:
        machine_file.require_writable(Path(output))
    with workshop_of(settings) as workshop:
        measured = network.if_possible(workshop, Cluster(ranks, launcher=launcher), mpicc)
        machine = calibrating.calibrate(workshop, seconds, advance, measured)
    if output:
        machine_file.save(machine, Path(output))
    return machine
