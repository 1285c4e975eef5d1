"""What one command builds with: the cache, child processes that end when it does, and a progress line."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from graphlib import TopologicalSorter
from pathlib import Path
from typing import TypeVar

from platformdirs import user_cache_path

from loopcast.errors import InputError, LoopcastError
from loopcast.toolchain.cache import Cache, open_cache

T = TypeVar("T")
R = TypeVar("R")
DEFAULT_CACHE_BYTES = 2 << 30
_SWITCH_SECONDS = 2e-4


def default_cache() -> Path:
    return user_cache_path("loopcast")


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
        with self._threads(self.cores) as pool:
            return list(pool.map(work, items))

    def each_in_turn(self, work: Callable[[T], object], needs: Mapping[T, Collection[T]]) -> None:
        """The same, but none begins before those that it needs have ended. The earlier in `needs`, the sooner."""
        order, rank = TopologicalSorter(needs), {item: -index for index, item in enumerate(needs)}
        order.prepare()
        ready, running = list[T](), dict[Future[object], T]()
        with self._threads(self.cores) as pool:
            while order.is_active():
                ready = sorted([*ready, *order.get_ready()], key=rank.__getitem__)
                while ready and len(running) < self.cores:
                    item = ready.pop()
                    running[pool.submit(work, item)] = item
                for ended in wait(running, return_when=FIRST_COMPLETED).done:
                    ended.result()
                    order.done(running.pop(ended))

    @contextmanager
    def aside(self, work: Callable[[], object]) -> Iterator[None]:
        """Does `work` while the block runs. That pays where one of the two mostly waits for a child process."""
        with self._threads(1, stopped_by=KeyboardInterrupt) as pool:
            working = pool.submit(work)
            yield
            working.result()

    @contextmanager
    def _threads(self, count: int, stopped_by: type[BaseException] = BaseException) -> Iterator[ThreadPoolExecutor]:
        with ThreadPoolExecutor(count) as pool:
            try:
                yield pool
            except stopped_by:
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
        workshop, interval = Workshop(cache, progress), sys.getswitchinterval()
        # Beside a busy analysis, a thread that starts a compiler waits this long after each of its system calls.
        sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            yield workshop
        finally:
            sys.setswitchinterval(interval)
            workshop.stop()
