"""What every command starts from: its settings, and the user's program."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_cache_path

from loopcast.execute.run import Invocation
from loopcast.toolchain.build import Build
from loopcast.toolchain.workshop import open_workshop
from loopcast.workflows.controls import Controls
from loopcast.workflows.program import Program


@dataclass(frozen=True)
class Settings:
    cache: Path = field(default_factory=lambda: user_cache_path("loopcast"))
    cache_bytes: int = 2 << 30
    progress: Callable[[str], None] = lambda doing: None


@contextmanager
def open_program(
    build: Build, invocation: Invocation | None, settings: Settings | None, controls: Controls = Controls()
) -> Iterator[Program]:
    """Without an `invocation`, the program is not going to run."""
    settings = settings or Settings()
    build.validate()
    if invocation:
        invocation.validate()
    choices = controls.read()
    with open_workshop(settings.cache.absolute(), settings.cache_bytes, settings.progress) as workshop:
        program = Program(workshop, build, choices)
        if invocation:
            program.require_serial()
        yield program
