"""The kinds of file that a result can become: how each is named, and how an earlier one is known."""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from loopcast.errors import InputError
from loopcast.results.files import require_replaceable
from loopcast.views.exports import callgrind, extra_p, speedscope, spreadsheet

Format = Literal["html", "csv", "callgrind", "speedscope", "extrap", "png", "svg"]


class _Kind(NamedTuple):
    names: str  # A pattern for the names of such files.
    what: str
    marks: tuple[str, ...]  # One of these is near the start of any that loopcast wrote.


_KINDS: dict[Format, _Kind] = {
    "html": _Kind(r".*\.html?", "a report", ('<meta name="generator" content="loopcast">',)),
    "csv": _Kind(r".*\.csv", "a table that loopcast wrote", spreadsheet.HEADERS),
    "callgrind": _Kind(r"callgrind\.out.*|.*\.callgrind", "an export for callgrind", (callgrind.HEADER,)),
    "speedscope": _Kind(r"(.*\.)?speedscope(\.json)?", "an export for speedscope", (speedscope.HEADER,)),
    "extrap": _Kind(r".*\.(extrap|txt)", "an export for Extra-P", (extra_p.HEADER,)),
    "png": _Kind(r".*\.png", "a plot that loopcast drew", ("Creator\0loopcast",)),
    "svg": _Kind(r".*\.svg", "a plot that loopcast drew", ("<dc:title>loopcast<",)),
}


def format_for(output: Path, given: Format | None = None, option: str = "-o") -> Format:
    """Refuses a place where that format cannot go, or where it would replace something else."""
    named = (name for name, kind in _KINDS.items() if re.fullmatch(kind.names, output.name, re.I | re.S))
    if not (chosen := given or next(named, None)):
        raise InputError(
            f"{output}: its name does not say which format to write. End it in .html, .csv, .callgrind, "
            ".speedscope.json, .extrap, .png or .svg, or give --format."
        )
    kind = _KINDS[chosen]
    marks = "|".join(map(re.escape, kind.marks)).encode()
    require_replaceable(output, kind.what, lambda file: bool(re.search(marks, file.read(4096))), option)
    return chosen
