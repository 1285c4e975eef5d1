"""The command that predicts over a grid."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from loopcast.api.display import displayed
from loopcast.api.options import File, Files, paths, require_asked
from loopcast.api.points import Answer, Task, attempt, attempt_apart
from loopcast.api.settings import Settings
from loopcast.errors import LoopcastError
from loopcast.execute.cluster import on_cluster
from loopcast.execute.run import Invocation
from loopcast.results.sweep import RANKS, THREADS, Point, Sweep, Values, label
from loopcast.toolchain.build import Build
from loopcast.workflows.controls import Controls
from loopcast.workflows.sweep.grid import make_grid
from loopcast.workflows.sweep.points_file import read_points
from loopcast.workflows.sweep.request import Request, read_templates
from loopcast.workflows.sweep.summary import summarise

_Workers = int | Iterable[int] | None
_Outcomes = Iterator[tuple[int, Answer | Exception]]


@displayed
def sweep(
    build: Build, invocation: Invocation = Invocation(), *, vary: Mapping[str, Iterable[object]] | None = None,
    points: File | Sequence[Mapping[str, object]] = (), ranks: _Workers = None,
    threads: _Workers = None, templates: Files = (), weak: bool = False, fresh: bool = False,
    scheduler: object = None, controls: Controls = Controls(), settings: Settings | None = None, **asked: Any,
) -> Sweep:  # fmt: skip
    """`predict` at every point, with `{NAME}` filled in. The other keywords are those of `predict`.

    `scheduler` is a Dask scheduler's address or file, or a cluster. Only if every point fails is that an error.
    """
    require_asked(asked)
    settings = settings or Settings()
    given = {RANKS: ranks, THREADS: threads}
    workers = [(name, [n] if isinstance(n, int) else n) for name, n in given.items() if n is not None]
    request = Request(build, invocation, {"controls": controls, **asked}, read_templates(paths(templates), build))
    rows, unused = read_points(Path(points), request.names) if isinstance(points, PathLike | str) else (points, [])
    grid = make_grid(rows, [*(vary or {}).items(), *workers])
    request.validate(grid.names)
    values = grid.points
    tasks = [Task(request.at(each), fresh, Path.cwd(), settings.cache, settings.cache_bytes) for each in values]
    outcomes = dict(_on_workers(scheduler, tasks, settings) if scheduler else _here(values, tasks, settings))
    if all(isinstance(each, Exception) for each in outcomes.values()):
        raise _total_failure(values[0], outcomes[0])
    found = summarise(request, grid, [_point(each, outcomes[at]) for at, each in enumerate(values)], weak=weak)
    found.notes += [f"The column {name!r} of {points} is used nowhere, and was left out." for name in unused]
    return found


def _here(values: list[Values], tasks: list[Task], settings: Settings) -> _Outcomes:
    for at, task in enumerate(tasks):

        def progress(doing: str, at: int = at) -> None:
            settings.progress(f"Point {at + 1} of {len(tasks)} ({label(values[at])}): {doing}")

        progress("Starting")
        yield at, attempt(task, replace(settings, progress=progress))


def _on_workers(scheduler: object, tasks: list[Task], settings: Settings) -> _Outcomes:
    settings.progress(f"Waiting for the cluster to start on {len(tasks)} points")
    for done, outcome in enumerate(on_cluster(scheduler, attempt_apart, tasks), 1):
        settings.progress(f"{done} of {len(tasks)} points are done")
        yield outcome


def _reason(error: object) -> str:
    return str(error) if isinstance(error, LoopcastError) else f"The cluster gave no answer: {error!r}"


def _total_failure(values: Values, error: object) -> LoopcastError:
    kind = type(error) if isinstance(error, LoopcastError) else LoopcastError
    return kind(f"Every point failed. At {label(values)}: {_reason(error)}")


def _point(values: Values, outcome: Answer | Exception) -> Point:
    if isinstance(outcome, Exception):
        return Point(values=values, status="failed", reason=_reason(outcome))
    result, reused = outcome
    return Point(
        values=values, status=result.status, reason=result.reason, seconds=result.seconds,
        seconds_range=result.seconds_range, peak_bytes=result.peak_bytes, reused=reused, result=result,
    )  # fmt: skip
