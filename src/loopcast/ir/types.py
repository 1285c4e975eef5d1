"""Sizes and offsets of types, on the 64-bit targets that loopcast supports."""

import re
from functools import cache

from loopcast.ir.syntax import split

_REAL_SIZES = {"half": 2, "bfloat": 2, "float": 4, "double": 8, "x86_fp80": 16, "fp128": 16}
_SEQUENCE = re.compile(r"[\[<](?:vscale x )?(\d+) x (.*)[\]>]$")


@cache
def sequence(type_: str) -> tuple[int, str] | None:
    """Length and element type of an array or vector."""
    match = _SEQUENCE.match(type_)
    return (int(match[1]), match[2]) if match else None


def is_vector(type_: str) -> bool:
    return type_[0] == "<" and type_[1] != "{"


@cache
def is_real(type_: str) -> bool:
    """Whether the type holds floating-point numbers and nothing else."""
    if shape := sequence(type_):
        return is_real(shape[1])
    if type_.startswith("{ "):
        return all(map(is_real, split(type_[1:-1])))
    return type_ in _REAL_SIZES


@cache
def bits(type_: str) -> int:
    """Width of a scalar integer or pointer; 0 for any other type."""
    if type_ == "ptr":
        return 64
    return int(type_[1:]) if type_[0] == "i" and type_[1:].isdigit() else 0


def _round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


def _power_of_two(size: int) -> int:
    return 1 << max(size - 1, 0).bit_length()


class Layout:
    def __init__(self, structs: dict[str, str]) -> None:
        self._structs = structs
        self._measured: dict[str, tuple[int, int, list[tuple[int, str]]]] = {}

    def size(self, type_: str) -> int:
        return self._measure(type_)[0]

    def fields(self, type_: str) -> list[tuple[int, str]]:
        """Offset and type of each field of a struct; empty for other types."""
        return self._measure(type_)[2]

    def member(self, type_: str, index: int) -> str:
        shape = sequence(type_)
        return shape[1] if shape else self.fields(type_)[index][1]

    def _measure(self, type_: str) -> tuple[int, int, list[tuple[int, str]]]:
        if type_ not in self._measured:
            self._measured[type_] = self._compute(self._structs.get(type_, type_))
        return self._measured[type_]

    def _compute(self, type_: str) -> tuple[int, int, list[tuple[int, str]]]:
        if shape := sequence(type_):
            length, element = shape
            size, alignment, _ = self._measure(element)
            if is_vector(type_):
                size = _power_of_two(_round_up(length * (bits(element) or 8 * size), 8) // 8)
                return size, size, []
            return length * size, alignment, []
        if type_.endswith(("}", "}>")):
            packed = type_[0] == "<"
            end, widest, fields = 0, 1, []
            for member in split(type_[2:-2] if packed else type_[1:-1]):
                size, alignment, _ = self._measure(member)
                if not packed:
                    end, widest = _round_up(end, alignment), max(widest, alignment)
                fields.append((end, member))
                end += size
            return _round_up(end, widest), widest, fields
        size = _REAL_SIZES.get(type_) or _round_up(bits(type_), 8) // 8 or 8
        alignment = min(_power_of_two(size), 16)
        return _round_up(size, alignment), alignment, []
