"""A content-addressed store of folders, bounded in size and safe to share between commands.

An entry is built aside and renamed into place, so it is whole or absent. Each command holds a *lease*, a
locked folder for its work in progress. Trimming spares whatever was used since the oldest live lease began.
"""

import fcntl
import hashlib
import os
import pickle
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar, cast

T = TypeVar("T")
_TRIMMED_TO = 0.9


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="surrogateescape")).hexdigest()[:32]


def file_digest(path: Path | str) -> str | None:
    """None where there is no such file, which is itself a fact that a build can rest on."""
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError:
        return None


def stamp(path: Path) -> tuple[str, int, int]:
    """Identifies a file that is too large to hash on every command, such as a compiler."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns


def _size(folder: Path) -> int:
    return sum(
        _size(Path(each)) if each.is_dir(follow_symlinks=False) else each.stat(follow_symlinks=False).st_size
        for each in os.scandir(folder)
    )


@contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    with (folder / "lock").open("a+") as file:
        fcntl.flock(file, mode)
        yield


class Cache:
    def __init__(self, root: Path, limit: int, lease: Path) -> None:
        self._root, self._limit, self.lease = root, limit, lease
        self._added: list[int] = []

    def find(self, key: str) -> Path | None:
        entry = self._root / "entries" / key
        with _locked(self._root, fcntl.LOCK_SH), suppress(FileNotFoundError):
            os.utime(entry)
            return entry
        return None

    def draft(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.lease))

    def publish(self, key: str, draft: Path) -> Path:
        entry = self._root / "entries" / key
        self._added.append(_size(draft))
        with _locked(self._root, fcntl.LOCK_SH):
            try:
                draft.rename(entry)
            except OSError:
                if not entry.is_dir():  # Otherwise another command got there first, with the same content.
                    raise
            os.utime(entry)
        return entry

    def entry(self, key: str, build: Callable[[Path], object]) -> Path:
        if found := self.find(key):
            return found
        draft = self.draft()
        build(draft)
        return self.publish(key, draft)

    def value(self, key: str, compute: Callable[[], T]) -> T:
        entry = self.entry(key, lambda folder: (folder / "value").write_bytes(pickle.dumps(compute())))
        return cast(T, pickle.loads((entry / "value").read_bytes()))

    def note(self, key: str, text: str) -> None:
        """Saves a hint under `key`. Unlike an entry, a later one replaces it."""
        draft = self.draft() / "note"
        draft.write_text(text)
        draft.replace(self.entry(key, lambda _: None) / "note")

    def read_note(self, key: str) -> str | None:
        entry = self.find(key)
        return (entry / "note").read_text() if entry and (entry / "note").exists() else None

    def trim(self) -> None:
        """Adding up a large cache is slow, so its size is kept in a file, and checked only once that is too large."""
        if not self._added:
            return
        tally = self._root / "size"
        with _locked(self._root, fcntl.LOCK_EX):
            with suppress(OSError, ValueError):
                if (total := int(tally.read_text()) + sum(self._added)) <= self._limit:
                    tally.write_text(str(total))
                    return
            in_use_since = min(self._live_leases(), default=float("inf"))
            entries = [(entry.stat().st_mtime, _size(entry), entry) for entry in (self._root / "entries").iterdir()]
            total = sum(size for _, size, _ in entries)
            for used, size, path in sorted(entries):
                if total <= _TRIMMED_TO * self._limit or used >= in_use_since:
                    break
                shutil.rmtree(path.rename(self.draft() / "evicted"))
                total -= size
            tally.write_text(str(total))

    def _live_leases(self) -> Iterator[float]:
        for lease in (self._root / "leases").iterdir():
            if lease != self.lease:
                try:
                    with _locked(lease, fcntl.LOCK_EX | fcntl.LOCK_NB):
                        shutil.rmtree(lease, ignore_errors=True)
                except BlockingIOError:
                    yield (lease / "lock").stat().st_mtime


@contextmanager
def open_cache(root: Path, limit: int) -> Iterator[Cache]:
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    for folder in ("entries", "leases"):
        (root / folder).mkdir(exist_ok=True)
    with _locked(root, fcntl.LOCK_SH):
        lease = Path(tempfile.mkdtemp(dir=root / "leases"))
        held = (lease / "lock").open("a+")
        fcntl.flock(held, fcntl.LOCK_SH)
    cache = Cache(root, limit, lease)
    try:
        yield cache
    finally:
        cache.trim()
        with held, _locked(root, fcntl.LOCK_SH):
            shutil.rmtree(lease, ignore_errors=True)
