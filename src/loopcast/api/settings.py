"""Where a command keeps its builds, and whom it tells of its progress."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_cache_path

from loopcast.toolchain.workshop import Workshop, open_workshop


@dataclass(frozen=True)
class Settings:
    cache: Path = field(default_factory=lambda: user_cache_path("loopcast"))
    cache_bytes: int = 2 << 30
    progress: Callable[[str], None] = lambda doing: None


def workshop_of(settings: Settings | None) -> AbstractContextManager[Workshop]:
    settings = settings or Settings()
    return open_workshop(settings.cache.absolute(), settings.cache_bytes, settings.progress)
