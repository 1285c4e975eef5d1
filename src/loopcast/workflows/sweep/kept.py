"""Finished points, kept in the cache under all that they rest on, so that a sweep can resume."""

import dataclasses
import os
import re
import time
import uuid
from collections.abc import Iterable
from pathlib import Path

import msgspec

from loopcast.results.schema import Result
from loopcast.toolchain.cache import digest, file_digest
from loopcast.workflows.calibrate import remembered
from loopcast.workflows.program import Program
from loopcast.workflows.sweep.request import Request

# These differ between two logins or batch jobs. Any other variable may be one that the program reads.
_OF_THE_SESSION = re.compile(
    r"_|SHLVL|(OLD)?PWD|TMPDIR|HOSTNAME|DISPLAY|XAUTHORITY|WINDOWID|COLUMNS|LINES|STY|WINDOW|GPG_TTY|MAIL"
    r"|(COLOR)?TERM\w*|(SSH|TMUX|XDG|DBUS|SLURMD?|PBS|LSB|DASK|VSCODE|JPY)(_\w+)?|KRB5CCNAME"
)
_NOT_FILES = (b"/proc/", b"/sys/", b"/dev/null", b"/dev/zero", b"/dev/std", b"/dev/urandom", b"/dev/random")

_Stamp = tuple[int, int, int] | None


class _Kept(msgspec.Struct):
    inputs: list[tuple[bytes, _Stamp]]
    result: Result


def _stamp(path: bytes) -> _Stamp:
    """Input files can be too large to hash. That one is missing counts too."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _with_contents(value: object) -> object:
    """An option that names a file or a folder stands for what is in it."""
    if isinstance(value, Path) and value.is_dir():
        return value, [(each.name, file_digest(each)) for each in sorted(value.iterdir())]
    if isinstance(value, Path | str) and os.path.isfile(value):
        return value, file_digest(Path(value))
    if isinstance(value, tuple | list):
        return [_with_contents(each) for each in value]
    if isinstance(value, dict):
        return sorted((str(key), _with_contents(each)) for key, each in value.items())
    return _with_contents(vars(value)) if dataclasses.is_dataclass(value) else value


class KeptPoint:
    def __init__(self, program: Program, request: Request) -> None:
        self._workshop, self._cache = program.workshop, program.workshop.cache
        self._started_ns = time.time_ns()
        build = program.cached("identity", uuid.uuid4)  # Whatever makes the build stale makes a new one.
        machine = program.toolchain, program.workshop.cores
        environment = sorted(pair for pair in os.environ.items() if not _OF_THE_SESSION.fullmatch(pair[0]))
        run = request.invocation, request.templates, _with_contents(request.options)
        self._asked = digest(build, machine, environment, Path.cwd(), request.build, run)

    @property
    def _key(self) -> str:
        """Predicting may itself calibrate the machine."""
        return digest("point", self._asked, remembered(self._workshop))

    def find(self) -> Result | None:
        if not (note := self._cache.read_note(self._key)):
            return None
        kept = msgspec.json.decode(note, type=_Kept)
        return kept.result if all(_stamp(path) == stamp for path, stamp in kept.inputs) else None

    def keep(self, result: Result, read: Iterable[Path]) -> None:
        inputs = [(path, _stamp(path)) for path in map(os.fsencode, read) if not path.startswith(_NOT_FILES)]
        if all(not stamp or stamp[2] < self._started_ns for _, stamp in inputs):  # Else it changed under the run.
            self._cache.note(self._key, msgspec.json.encode(_Kept(inputs, result)).decode())
