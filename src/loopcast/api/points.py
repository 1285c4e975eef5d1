"""Predicts one point of a sweep: in this process, or for a Dask worker in a process of its own."""

import gc
import os
import pickle
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from loopcast.api.runs import open_predictor
from loopcast.api.settings import Settings
from loopcast.errors import InputError, LoopcastError
from loopcast.execute.cores import own_cores
from loopcast.execute.view import View
from loopcast.results.schema import Result
from loopcast.workflows.sweep.kept import KeptPoint
from loopcast.workflows.sweep.request import Request

Answer = tuple[Result, bool]  # With whether an earlier sweep made it.


@dataclass(frozen=True)
class Task:
    request: Request
    is_fresh: bool
    folder: Path
    cache: Path
    cache_bytes: int


def attempt(task: Task, settings: Settings) -> Answer | LoopcastError:
    """Whatever goes wrong with one point must not lose the others."""
    try:
        with own_cores(settings.progress):  # Compiling would disturb another's timing too.
            return _answer(task, settings)
    except LoopcastError as error:
        return type(error)(str(error))  # Without the traceback, which holds the whole analysis.
    except Exception as error:
        return LoopcastError(f"{type(error).__name__}: {error}")
    finally:
        gc.collect()  # The command line turns the collector off, which only a single prediction can afford.


def _answer(task: Task, settings: Settings) -> Answer:
    request, view = task.request, View(task.request.substitutes)
    with open_predictor(request.build, request.invocation, settings, **request.options) as predictor:
        kept = KeptPoint(predictor.program, request)
        if not task.is_fresh and (earlier := kept.find()):
            return earlier, True
        result = predictor.predict(replace(request.invocation, view=view))
        read = {path: Path(os.path.realpath(path)) for path in (*view.asked_for, request.invocation.stdin) if path}
        if unread := view.substitutes.keys() - read.values():
            raise InputError(
                f"--template {min(unread)}: the program never opened this file. Name the very file that it reads, "
                "and check --cwd; or give it with --stdin too."
            )
        result.blocks, result.edges = [], []  # They would be most of the sweep's size.
        kept.keep(result, (path for path, real in read.items() if real not in view.substitutes))
        return result, False


def attempt_apart(task: Task) -> Answer | LoopcastError:
    """A worker's threads share one current folder and one collector, and a crash would end them all."""
    if not task.folder.is_dir():
        return InputError(f"The worker has no folder {task.folder}. Workers must see the same files as you.")
    command = [sys.executable, "-P", "-c", f"import {__name__} as points; points.serve()"]
    done = subprocess.run(command, input=pickle.dumps(task), capture_output=True, cwd=task.folder)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return LoopcastError(f"Its process on the worker ended with status {done.returncode}. {said}".strip())
    outcome: Answer | LoopcastError = pickle.loads(done.stdout)
    return outcome


def serve() -> None:
    task: Task = pickle.load(sys.stdin.buffer)
    pickle.dump(attempt(task, Settings(task.cache, task.cache_bytes)), sys.stdout.buffer)
