"""Where a command keeps its builds, and whom it tells of its progress."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from loopcast.errors import InputError
from loopcast.toolchain.workshop import DEFAULT_CACHE_BYTES, Workshop, default_cache, open_workshop


@dataclass(frozen=True)
class Settings:
    cache: Path = field(default_factory=default_cache)
    cache_bytes: int = DEFAULT_CACHE_BYTES
    progress: Callable[[str], None] = lambda doing: None


@contextmanager
def workshop_of(settings: Settings | None) -> Iterator[Workshop]:
    settings = settings or Settings()
    opening = open_workshop(settings.cache.absolute(), settings.cache_bytes, settings.progress)
    with ExitStack() as stack:
        try:
            workshop = stack.enter_context(opening)
        except OSError as error:
            raise InputError(
                f"The cache cannot be kept in {settings.cache}: {error.strerror}. Name a folder that you can write to "
                "in LOOPCAST_CACHE_DIR, or from Python in `cache`."
            ) from error
        yield workshop
