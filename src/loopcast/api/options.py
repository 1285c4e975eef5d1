"""Options as flat keywords, which is how people and the command line give them, and the groups that they go into."""

import inspect
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypedDict, TypeVar

from loopcast import api
from loopcast.errors import InputError
from loopcast.results.machine import Machine

File = str | PathLike[str]
Files = File | Iterable[File]
Words = File | float | Iterable[object]  # One string is split as a shell would.
T = TypeVar("T")


class BuildOptions(TypedDict, total=False):
    includes: Files
    defines: Words | Mapping[str, object]
    libraries: Words
    library_folders: Files
    optimisation: int | str
    cflags: Words
    fflags: Words
    cc: File
    fc: File
    mpicc: File
    target: str
    cache: File
    cache_bytes: int
    progress: Callable[[str], None]


class RunOptions(BuildOptions, total=False):
    arguments: Words
    stdin: File
    cwd: File
    scratch_limit: int


class AskedOfEach(TypedDict, total=False):
    """The options of `predict` that are in no group, and are the same at each point of a sweep."""

    time: Literal["sampled", "model", "none"] | None
    machine: File | Machine | None
    budget: float
    assume: Sequence[str]
    profiles: Files
    ranks_per_node: int | None
    latency: float | None  # Seconds.
    bandwidth: float | None  # Bytes a second.
    platform: File | None


class Asked(AskedOfEach, total=False):
    ranks: int
    launcher: str | None


class SweepOptions(RunOptions, AskedOfEach, total=False):
    shrink_level: int
    functions: File
    libcalls: File


class PredictOptions(SweepOptions, Asked, total=False):
    pass


def paths(files: Files) -> tuple[Path, ...]:
    if isinstance(files, str | PathLike):
        return (Path(files),)
    return tuple(path for each in files for path in paths(each))


def _words(words: Words | Mapping[str, object]) -> tuple[str, ...]:
    if isinstance(words, Mapping):
        return tuple(name if value is None else f"{name}={value}" for name, value in words.items())
    if not isinstance(words, str):
        return tuple(map(str, words if isinstance(words, Iterable) else [words]))
    try:
        return tuple(shlex.split(words))
    except ValueError as error:
        raise InputError(f"{words!r} cannot be split into words: {error}. Give a list of them.") from error


_READERS: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("files", "includes", "library_folders", "profiles", "templates"), paths),
    **dict.fromkeys(("defines", "libraries", "cflags", "fflags", "arguments"), _words),
    **dict.fromkeys(("stdin", "cwd", "cache", "functions", "libcalls", "against", "outdir"), Path),
    **dict.fromkeys(("optimisation", "cc", "fc", "mpicc"), str),
}
_GROUPS = ("build", "invocation", "controls", "settings")


def grouped(command: Callable[..., object], given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords to call `command` with. What it does not name itself goes to the group that has such a field."""
    named = inspect.signature(command).parameters
    keywords: dict[str, Any] = {
        name: _READERS[name](value) if name in _READERS else value for name, value in given.items() if value is not None
    }
    for group in (each for each in _GROUPS if each in named and each not in keywords):
        kind = getattr(api, group.capitalize())
        own = [each.name for each in fields(kind) if each.name in keywords and each.name not in named]
        keywords[group] = kind(**{name: keywords.pop(name) for name in own})
    return keywords


def call(command: Callable[..., T], /, **given: Any) -> T:
    return command(**grouped(command, given))


def require_asked(keywords: Iterable[str]) -> None:
    """As Python would, were they all written out."""
    if unknown := sorted(set(keywords) - Asked.__annotations__.keys()):
        raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
