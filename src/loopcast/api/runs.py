"""The command that predicts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from loopcast.api.display import displayed
from loopcast.api.options import Asked, paths, require_asked
from loopcast.api.saved import load_result
from loopcast.api.session import open_program
from loopcast.api.settings import Settings
from loopcast.errors import InputError
from loopcast.execute.placement import Cluster
from loopcast.execute.run import Invocation
from loopcast.results import machine as machine_file
from loopcast.results.schema import Result
from loopcast.toolchain.build import Build
from loopcast.workflows import predict as predicting
from loopcast.workflows.controls import Controls
from loopcast.workflows.program import Program
from loopcast.workflows.question import Question


def read_asked(asked: Asked) -> tuple[Question, Cluster]:
    """With the files that it names."""
    require_asked(asked)
    rest: dict[str, Any] = {name: value for name, value in asked.items() if value is not None}
    rest["profiles"] = [(path, load_result(path)) for path in paths(rest.get("profiles", ()))]
    if isinstance(rest.get("assume"), str):
        rest["assume"] = [rest["assume"]]
    if "platform" in rest:
        rest["platform"] = Path(rest["platform"])
    if isinstance(rest.get("machine"), str | PathLike):
        rest["machine"] = machine_file.load(Path(rest["machine"]))
    if "machine" in rest and rest.setdefault("time", "model") == "sampled":
        raise InputError("--machine is for the model: only this machine can be sampled. Leave out --time sampled.")
    cluster = Cluster(**{each.name: rest.pop(each.name) for each in fields(Cluster) if each.name in rest})
    return Question(**rest), cluster


class Predictor(NamedTuple):
    program: Program
    question: Question
    cluster: Cluster

    def predict(self, invocation: Invocation) -> Result:
        if not self.program.survey.uses_mpi:
            return predicting.predict(self.program, invocation, self.question)
        from loopcast.workflows.mpi import predict as simulating  # A serial program's answer comes sooner without it.

        return simulating.predict(self.program, invocation, self.question, self.cluster)


@contextmanager
def open_predictor(
    build: Build, invocation: Invocation, settings: Settings | None, controls: Controls = Controls(),
    **asked: Unpack[Asked],
) -> Iterator[Predictor]:  # fmt: skip
    question, cluster = read_asked(asked)
    with open_program(
        build, invocation, settings, controls, machine=question.machine, ranks=cluster.ranks, simulated=True
    ) as program:
        yield Predictor(program, question, cluster)


@displayed
def predict(
    build: Build, invocation: Invocation = Invocation(), *, controls: Controls = Controls(),
    settings: Settings | None = None, **asked: Unpack[Asked],
) -> Result:  # fmt: skip
    """How long the run would take, the memory that it asks for, and where the time goes."""
    with open_predictor(build, invocation, settings, controls, **asked) as predictor:
        return predictor.predict(invocation)
