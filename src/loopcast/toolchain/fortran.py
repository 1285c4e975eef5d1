"""What a Fortran source includes, defines and uses, which flang needs to be told in the right order."""

import re
from functools import lru_cache
from pathlib import Path

from loopcast.errors import InputError

_FLAGS = re.IGNORECASE | re.MULTILINE
_START = r"(?:^|;)[ \t\d]*"
_INCLUDE = re.compile(r"""^[ \t\d]*#?[ \t]*include[ \t]*["'<]([^"'>\n]+)""", _FLAGS)
_COMPUTED_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include[ \t]+\w", _FLAGS)
_NAME_IN_MACRO = re.compile(r"""^(?:-D\w+=|[ \t]*#[ \t]*define[ \t]+\w+[ \t]+)["'<]([\w./+-]{1,200})["'>]""", re.M)
_MODULE = re.compile(_START + r"module[ \t]+(\w+)[ \t]*(?=$|;)", _FLAGS)
_SUBMODULE = re.compile(_START + r"submodule[ \t]*\([ \t]*(\w+)[ \t]*(?::[ \t]*(\w+)[ \t]*)?\)[ \t]*(\w+)", _FLAGS)
_USE = re.compile(_START + r"use\b[ \t]*(?:,[ \t]*non_intrinsic[ \t]*)?(?:::)?[ \t]*(\w+)", _FLAGS)
_NEEDED_MODULE = re.compile(r"^!need\$ \w+ n (\S+)", re.M)
_COMMENT = re.compile(r"!.*")
_FREE_CONTINUATION = re.compile(r"&\s*\n\s*&?")
_FIXED_CONTINUATION = re.compile(r"\n(?: {5}[^\s0]|\t[1-9])")


class Source:  # No dataclass: loopcast-fc scans each file that it compiles, and must start quickly.
    def __init__(self, path: Path, folders: list[Path]) -> None:
        self.path, self.folders = path, folders
        self.defines: set[str] = set()
        self.uses: set[str] = set()
        # Every place where an included file was looked for: a file that appears in one changes the build.
        self.looked_at: set[Path] = set()
        self.includes_are_known = True


def _lines_with(text: str, *words: str) -> str:
    """The patterns are slow to try on every line."""
    return "\n".join(
        line for word in words if word in text.lower() for line in text.split("\n") if word in line.lower()
    )


class _Statements:
    def __init__(self, text: str) -> None:
        directives = _lines_with(text, "include")
        self.includes, self.computes_includes = _INCLUDE.findall(directives), _COMPUTED_INCLUDE.search(directives)
        self.names_in_macros = _NAME_IN_MACRO.findall(_lines_with(text, "define"))
        text = _COMMENT.sub("", text).lower()
        # Flags can give any suffix either form, so it is read as both.
        text = "\n".join(form.sub(" ", text) for form in (_FREE_CONTINUATION, _FIXED_CONTINUATION))
        text = _lines_with(text, "module", "use")
        self.defines, self.uses = set(_MODULE.findall(text)), set(_USE.findall(text))
        for ancestor, parent, name in _SUBMODULE.findall(text):
            self.defines.add(f"{ancestor}-{name}")
            self.uses.add(f"{ancestor}-{parent}" if parent else ancestor)


_statements = lru_cache(512)(_Statements)  # Many files include the same, and each is scanned for several purposes.


def scan(path: Path, folders: list[Path], flags: list[str] | None = None) -> Source:
    source, pending = Source(path, folders), [path]
    macros = _NAME_IN_MACRO.findall("\n".join(flags or ()))
    while pending:
        current = pending.pop()
        found = _statements(current.read_text(encoding="utf-8-sig", errors="replace"))
        source.includes_are_known &= not found.computes_includes
        macros += found.names_in_macros
        for name in found.includes + ([] if source.includes_are_known else macros):
            candidates = {folder / name for folder in (current.parent, path.parent, *folders)} - source.looked_at
            source.looked_at |= candidates
            pending += [candidate for candidate in candidates if candidate.is_file()]
        source.defines |= found.defines
        source.uses |= found.uses
    source.uses -= source.defines
    return source


def providers(sources: list[Source]) -> dict[int, set[int]]:
    """For each source, by its index, those that define the modules that it uses."""
    import graphlib

    definer = {name: index for index, source in enumerate(sources) for name in source.defines}
    found = {index: {definer[name] for name in source.uses if name in definer} for index, source in enumerate(sources)}
    try:
        graphlib.TopologicalSorter(found).prepare()
    except graphlib.CycleError as error:
        cycle = " -> ".join(sources[index].path.name for index in reversed(error.args[1]))
        raise InputError(f"The modules in these files use one another in a circle: {cycle}.") from error
    return found


def _is_flangs(module_file: Path) -> bool:
    with module_file.open("rb") as file:
        return b"!mod$" in file.read(16)


def module_files(names: set[str], folders: list[Path]) -> dict[str, Path | None]:
    """Where flang's files for these modules are, and for those that they use."""
    found, pending = dict[str, Path | None](), sorted(names)
    for name in pending:
        files = (file for folder in folders if (file := folder / f"{name}.mod").is_file() and _is_flangs(file))
        if name not in found and (first := found.setdefault(name, next(files, None))):
            pending += _NEEDED_MODULE.findall(first.read_text(errors="replace"))
    return found


def refuse_foreign_module(module_file: Path) -> None:
    if not _is_flangs(module_file):
        raise InputError(
            f"{module_file} was written by another compiler, and flang cannot read it. Add the source of "
            f"module {module_file.stem} to the command, or rebuild that module with flang."
        )
