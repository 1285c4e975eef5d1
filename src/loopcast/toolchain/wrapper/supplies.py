"""Flags for the libraries that loopcast finds by itself. Only a command that needs one pays for these imports."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import cast

from loopcast.toolchain import supplied
from loopcast.toolchain.build import Build, Language
from loopcast.toolchain.workshop import DEFAULT_CACHE_BYTES, default_cache, open_workshop


def _build(names: Collection[str], language: str, words: list[str]) -> Build:
    cache = Path(os.environ.get("LOOPCAST_CACHE_DIR") or default_cache()).absolute()
    limit = int(os.environ.get("LOOPCAST_CACHE_BYTES") or DEFAULT_CACHE_BYTES)
    with open_workshop(cache, limit, lambda doing: None) as workshop:
        return supplied.named(workshop, names, cast(Language, language), words)


def compiling_flags(names: Collection[str], language: str, words: list[str]) -> list[str]:
    return [
        flag for flag in _build(names, language, words).flags(cast(Language, language)) if not flag.startswith("-O")
    ]


def linking_flags(names: Collection[str], language: str, words: list[str]) -> list[str]:
    return _build(names, language, words).link_flags()
