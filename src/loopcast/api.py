"""The commands, as Python functions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path

from loopcast.errors import InputError
from loopcast.execute.run import Invocation
from loopcast.results.schema import Result
from loopcast.toolchain.build import Build
from loopcast.toolchain.workshop import open_workshop
from loopcast.workflows import check as checking
from loopcast.workflows import predict as predicting
from loopcast.workflows import profile as profiling
from loopcast.workflows.program import Program
from loopcast.workflows.runner import Runner

__all__ = ["Build", "Invocation", "Result", "Settings", "check", "native_seconds", "predict", "profile"]

Time = Literal["sampled", "none"]


@dataclass(frozen=True)
class Settings:
    cache: Path = field(default_factory=lambda: user_cache_path("loopcast"))
    cache_bytes: int = 2 << 30
    progress: Callable[[str], None] = lambda doing: None


@contextmanager
def _program(build: Build, invocation: Invocation, settings: Settings | None) -> Iterator[Program]:
    settings = settings or Settings()
    build.validate()
    invocation.validate()
    with open_workshop(settings.cache.absolute(), settings.cache_bytes, settings.progress) as workshop:
        yield Program(workshop, build)


def predict(
    build: Build, invocation: Invocation = Invocation(), *, time: Time = "sampled", budget: float = 30.0,
    assume: Sequence[str] = (), settings: Settings | None = None,
) -> Result:  # fmt: skip
    """How long the run would take, the memory that it asks for, and where the time goes."""
    with _program(build, invocation, settings) as program:
        return predicting.predict(program, invocation, timed=time != "none", budget=budget, assumed=assume)


def profile(build: Build, invocation: Invocation = Invocation(), *, settings: Settings | None = None) -> Result:
    """Runs the program as it is, writing whatever it writes, and counts every edge and block."""
    with _program(build, invocation, settings) as program:
        return profiling.profile(program, Runner(program.workshop, invocation, None))


def check(
    build: Build, invocation: Invocation = Invocation(), *, time: Time = "sampled", budget: float = 30.0,
    assume: Sequence[str] = (), against: Path | None = None, settings: Settings | None = None,
) -> Result:  # fmt: skip
    """Predicts, then runs the program as it is, and gives both."""
    if against and not against.is_file():
        raise InputError(f"--against {against}: no such file.")
    with _program(build, invocation, settings) as program:
        predicted = predicting.predict(program, invocation, timed=time != "none", budget=budget, assumed=assume)
        return checking.check(program, invocation, predicted, against)


def native_seconds(build: Build, invocation: Invocation = Invocation(), *, settings: Settings | None = None) -> float:
    """Runs the program as it is, built by its own compilers, and times it."""
    with _program(build, invocation, settings) as program:
        return checking.time_native(program, Runner(program.workshop, invocation, None), any_status=True)
