"""The commands that time a real run."""

from pathlib import Path
from typing import Unpack

from loopcast.api.display import displayed
from loopcast.api.options import Asked
from loopcast.api.runs import read_asked
from loopcast.api.session import open_program
from loopcast.api.settings import Settings
from loopcast.errors import InputError
from loopcast.execute.run import Invocation
from loopcast.results.schema import Result
from loopcast.toolchain.build import Build
from loopcast.workflows import check as checking
from loopcast.workflows import predict as predicting
from loopcast.workflows.controls import Controls
from loopcast.workflows.mpi import real
from loopcast.workflows.runner import Runner
from loopcast.workflows.verdict import judge


@displayed
def check(
    build: Build, invocation: Invocation = Invocation(), *, against: Path | None = None,
    tolerance: float | None = None, controls: Controls = Controls(), settings: Settings | None = None,
    **asked: Unpack[Asked],
) -> Result:  # fmt: skip
    """Predicts, then runs the program as it is, and gives both. `comparison.failures` says whether they agree."""
    if tolerance is not None and asked.get("time") == "none":
        raise InputError("--tolerance is for the time, and --time none gives none.")
    if against and not against.is_file():
        raise InputError(f"--against {against}: no such file.")
    question, cluster = read_asked(asked)
    # It is not built for `question.machine`, since the real run is on this one.
    with open_program(build, invocation, settings, controls, ranks=cluster.ranks, simulated=True) as program:
        if program.survey.uses_mpi:
            with open_program(build, invocation, settings, ranks=max(cluster.ranks, 2)) as built:
                return judge(real.check(program, built, invocation, question, cluster, against), tolerance)
        predicted = predicting.predict(program, invocation, question)
        return judge(checking.check(program, invocation, predicted, against), tolerance)


def native_seconds(build: Build, invocation: Invocation = Invocation(), *, settings: Settings | None = None) -> float:
    """Runs the program as it is, built by its own compilers, and times it."""
    with open_program(build, invocation, settings) as program:
        return checking.time_native(program, Runner(program.workshop, invocation, None), any_status=True)
