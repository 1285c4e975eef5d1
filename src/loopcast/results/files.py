"""Reads the user's files, and writes a command's output without ever losing one."""

import json
import os
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from loopcast.errors import InputError


def read_text(path: Path, errors: str = "replace") -> str:
    content = path.read_bytes()
    return content.decode(json.detect_encoding(content), errors)


def require_replaceable(path: Path, kind: str, is_of_kind: Callable[[BinaryIO], bool], option: str = "-o") -> None:
    """Refuses, before any work is done, a place where the output cannot go or would destroy something else."""
    if str(path) == "-":
        raise InputError(f"{option} takes a file's name. For standard output, give --json or --format instead.")
    if path.is_dir() or not path.resolve().parent.is_dir() or not os.access(path.resolve().parent, os.W_OK):
        raise InputError(f"{option} {path}: cannot write a file there.")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not is_of_kind(file):
                raise InputError(f"{option} {path} exists and is not {kind}. Choose another name.")


def replace_file(path: Path, content: bytes, *, executable: bool = False) -> None:
    """An earlier file stays whole until the new one is."""
    if path.exists() and not path.is_file():
        path.write_bytes(content)
        return
    draft = path.resolve().with_name(f".{uuid.uuid4().hex}")
    try:
        draft.touch(0o777 if executable else 0o666)
        draft.write_bytes(content)
        draft.replace(path.resolve())
    finally:
        draft.unlink(missing_ok=True)
