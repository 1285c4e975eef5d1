"""Does work on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from loopcast.errors import InputError

T = TypeVar("T")
R = TypeVar("R")
_CONNECT_SECONDS = 10


def _connect(scheduler: object) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Install it with: pip install distributed") from error
    is_file = isinstance(scheduler, str | Path) and Path(scheduler).is_file()
    where = {"scheduler_file": str(scheduler)} if is_file else {"address": scheduler}
    try:
        return Client(**where, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(
            f"--scheduler {scheduler}: no Dask scheduler answers there ({error}). Give its address, such as "
            "tcp://HOST:8786, or its scheduler file."
        ) from error


def on_cluster(scheduler: object, work: Callable[[T], R], items: Sequence[T]) -> Iterator[tuple[int, R | Exception]]:
    """Each item's position and outcome, as it ends. `scheduler` is an address, a scheduler file or a cluster."""
    with _connect(scheduler) as client:
        from distributed import as_completed

        futures = [client.submit(work, item, pure=False, priority=-at) for at, item in enumerate(items)]
        positions = {future.key: at for at, future in enumerate(futures)}
        for future in as_completed(futures, loop=client.loop):  # type: ignore[no-untyped-call]
            try:
                outcome = future.result()
            except Exception as error:  # Its worker died, say, or lacks loopcast.
                outcome = error
            future.release()  # Or Dask would do it again once its worker's job has ended.
            yield positions[future.key], outcome
