"""Where a command keeps its builds, and whom it tells of its progress."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from loopcast.toolchain.workshop import DEFAULT_CACHE_BYTES, Workshop, default_cache, open_workshop


@dataclass(frozen=True)
class Settings:
    cache: Path = field(default_factory=default_cache)
    cache_bytes: int = DEFAULT_CACHE_BYTES
    progress: Callable[[str], None] = lambda doing: None


def workshop_of(settings: Settings | None) -> AbstractContextManager[Workshop]:
    settings = settings or Settings()
    return open_workshop(settings.cache.absolute(), settings.cache_bytes, settings.progress)
