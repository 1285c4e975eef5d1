"""Results as JSON files."""

import re
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from loopcast.errors import InputError
from loopcast.results.files import read_text, replace_file, require_replaceable

T = TypeVar("T", bound=Struct)
_START_OF_A_RESULT = rb'\s*{\s*"format":\s*\d+,\s*"kind":\s*"(?!machine)'


class Header(Struct):
    format: int
    kind: str


def to_json(result: Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(result), indent=1) + b"\n"


def require_writable(path: Path) -> None:
    require_replaceable(path, "a result", lambda file: bool(re.match(_START_OF_A_RESULT, file.read(256))))


def save(result: Struct, path: Path) -> None:
    replace_file(path, to_json(result))


def read(path: Path) -> str:
    try:
        return read_text(path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def decode(text: str, kind: type[T], path: Path) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        if "truncated" in str(error):
            raise InputError(f"{path} is not a result: it is truncated. Copy it again, or make it again.") from error
        is_ours = kind is not Header or re.match(_START_OF_A_RESULT, text[:256].encode())
        cause = f"It is damaged, or from a newer loopcast: {error}." if is_ours else "Give a file that -o wrote."
        raise InputError(f"{path} is not a result that this loopcast can read. {cause}") from error
