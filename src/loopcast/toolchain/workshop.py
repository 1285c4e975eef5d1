"""What one command builds with: the cache, child processes that end when it does, and a progress line."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from loopcast.errors import InputError, LoopcastError
from loopcast.toolchain.cache import Cache, open_cache

T = TypeVar("T")
R = TypeVar("R")


class Workshop:
    def __init__(self, cache: Cache, progress: Callable[[str], None]) -> None:
        self.cache, self.progress = cache, progress
        self.cores = len(os.sched_getaffinity(0))
        self._running: set[subprocess.Popen[str]] = set()
        self._lock = threading.Lock()
        self._stopped = False

    def run(self, command: Sequence[str | Path], cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
        environment = {**os.environ, "TMPDIR": str(self.cache.lease), "LC_MESSAGES": "C", "LANGUAGE": "C"}
        with self._lock:
            if self._stopped:
                raise LoopcastError("the build was stopped")
            try:
                process = subprocess.Popen(
                    command, cwd=cwd, env=environment, process_group=0, errors="replace",
                    stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                )  # fmt: skip
            except OSError as error:
                raise InputError(f"cannot run {command[0]}: {error.strerror}") from error
            self._running.add(process)
        output, errors = process.communicate()
        with self._lock:
            self._running.discard(process)
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Does `work` on all items, on every core."""
        with ThreadPoolExecutor(self.cores) as pool:
            try:
                return list(pool.map(work, items))
            except BaseException:
                self.stop()
                raise

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            running = list(self._running)
        for process in running:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def open_workshop(cache_folder: Path, cache_limit: int, progress: Callable[[str], None]) -> Iterator[Workshop]:
    with open_cache(cache_folder, cache_limit) as cache:
        workshop = Workshop(cache, progress)
        try:
            yield workshop
        finally:
            workshop.stop()
