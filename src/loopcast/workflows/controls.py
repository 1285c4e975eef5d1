"""The user's word on what to shrink: a level, a file of functions, and a file of library calls."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from loopcast.analysis.catalogue import scopes_in, without_unit
from loopcast.errors import InputError
from loopcast.ir.debug import DebugInfo
from loopcast.ir.model import Function

_KEEPS = {"mod": True, "modref": True, "ref": False, "nomodref": False}


class Word(NamedTuple):
    text: str
    file: str
    line: int


class Names(NamedTuple):
    """What the user may call a function."""

    spellings: frozenset[str]
    is_fortran: bool

    def matches(self, pattern: str) -> bool:
        patterns = {pattern, pattern.lower() if self.is_fortran else re.sub(r"(?<=\w)\(.*", "", pattern)}
        return any(name == each or fnmatchcase(name, each) for name in self.spellings for each in patterns)


@dataclass(frozen=True)
class Controls:
    shrink_level: int = 1
    functions: Path | None = None
    libcalls: Path | None = None

    def read(self) -> "Choices":
        if self.shrink_level not in (0, 1, 2):
            raise InputError(f"The shrink level is {self.shrink_level}. Use 0, 1 or 2.")
        if self.shrink_level == 2 and not self.functions:
            raise InputError("Shrink level 2 shrinks only the functions in a file. Name one with --functions.")
        functions = list(_words(self.functions, "--functions or IGNOREFUNC_FILE"))
        return Choices(self.shrink_level, functions, _pairs(list(_words(self.libcalls, "--libcalls or LIBCALL_FILE"))))


@dataclass(frozen=True)
class Choices:
    level: int
    functions: list[Word]
    libcalls: dict[str, bool]  # Whether to keep each.

    def whole(self, defined: Mapping[str, Names]) -> frozenset[str]:
        listed = {
            symbol for symbol, names in defined.items() if any(names.matches(each.text) for each in self.functions)
        }
        return frozenset([defined.keys(), listed, defined.keys() - listed][self.level])

    def unmatched(self, defined: Mapping[str, Names]) -> list[Word]:
        return [each for each in self.functions if not any(names.matches(each.text) for names in defined.values())]

    def calls(self, declared: Mapping[str, Names], *, kept: bool) -> frozenset[str]:
        patterns = [name for name, keeps in self.libcalls.items() if keeps == kept]
        return frozenset(symbol for symbol, names in declared.items() if any(map(names.matches, patterns)))


DEFAULTS = Choices(1, [], {})


def names_of(function: Function, debug: DebugInfo, demangled: Mapping[str, str]) -> Names:
    symbol = without_unit(function.symbol)
    spellings = {function.symbol, symbol, demangled.get(symbol, symbol), debug.name(function) or symbol}
    scopes = scopes_in(demangled.get(symbol, ""))
    spellings |= {"::".join(scopes[start:]) for start in range(len(scopes))}
    if in_module := re.fullmatch(r"_QM([a-z_0-9]+)\w*P([a-z_0-9]+)", symbol):
        spellings |= {in_module[2], f"{in_module[1]}::{in_module[2]}", f"__{in_module[1]}_MOD_{in_module[2]}"}
    elif is_external := re.fullmatch(r"([a-z]\w*)_", symbol):
        spellings.add(is_external[1])
    is_fortran = debug.is_fortran(function) or symbol.startswith("_Q") or (symbol.endswith("_") and symbol[0] != "_")
    return Names(frozenset(spellings | {name.lower() for name in spellings if is_fortran}), is_fortran)


def _words(path: Path | None, option: str) -> Iterator[Word]:
    try:
        data = path.read_bytes() if path else b""
    except OSError as error:
        raise InputError(f"{path}, from {option}, cannot be read: {error.strerror}.") from error
    if b"\0" in data:
        raise InputError(f"{path}, from {option}, is not UTF-8 text. Save it as that.")
    for number, line in enumerate(re.split(r"\r\n?|\n", data.decode("utf-8-sig", errors="replace")), 1):
        yield from (Word(word, str(path), number) for word in line.partition("#")[0].split())


def _pairs(words: list[Word]) -> dict[str, bool]:
    pairs: dict[str, bool] = {}
    for name, keyword in zip(words[::2], [*words[1::2], None], strict=False):
        keeps = _KEEPS.get(keyword.text.lower()) if keyword else None
        if keeps is None:
            found = f", not {keyword.text}" if keyword and keyword.line == name.line else ""
            raise InputError(
                f"{name.file}:{name.line}: {name.text} needs Mod, ModRef, Ref or NoModRef after it{found}."
            )
        if pairs.setdefault(name.text, keeps) != keeps:
            raise InputError(f"{name.file}:{name.line}: {name.text} is both kept and let go. Leave one of them out.")
    return pairs
