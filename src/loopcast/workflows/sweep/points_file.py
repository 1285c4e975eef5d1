"""Reads --points: a table of values that go together, as a spreadsheet may save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection
from decimal import Decimal
from pathlib import Path

from loopcast.errors import InputError
from loopcast.results.files import read_text
from loopcast.results.sweep import as_number

_SHORTENED = re.compile(r"\d(\.\d+)?E\+\d\d")  # How a spreadsheet writes a large number.
_SEPARATOR = re.compile(r"[,;\t]")


def read_points(path: Path, wanted: Collection[str]) -> tuple[list[dict[str, str]], list[str]]:
    """The rows of the `wanted` columns, and the names of the other columns."""
    lines, separator = _lines(path, wanted)
    if len(lines) < 2:
        raise InputError(f"--points {path} needs a line of names, and then a line of values for each point.")
    (_, titles), *rows = lines
    header = [_name(title, wanted) or title for title in titles]
    names = [name for name in header if name in wanted]
    if not names:
        raise InputError(
            f"--points {path}: no column is used. Its first line must name the columns, such as n,steps, and the "
            "arguments, a -D or a --template must hold those names, as in {n}."
        )
    if len(set(names)) < len(names):
        raise InputError(f"--points {path}: two columns have the same name. Leave one out.")
    points = []
    for number, cells in rows:
        found = dict(zip(header, cells, strict=False))
        if any(cells[len(header) :]) or not all(map(found.get, names)):
            raise InputError(f"{path}:{number}: give one value for each of {', '.join(names)}.")
        points.append({name: _value(found[name], separator, f"{path}:{number}") for name in names})
    return points, [name for name in header if name and name not in names]


def _name(title: str, wanted: Collection[str]) -> str | None:
    """Case matters only where it tells two names apart."""
    alike = [name for name in wanted if name.lower() == title.lower()]
    return title if title in alike else alike[0] if len(alike) == 1 else None


def _value(cell: str, separator: str, where: str) -> str:
    """A program that reads an integer would take each of 1,000 and 1.00E+06 for 1."""
    plain = unicodedata.normalize("NFKC", cell)
    if re.fullmatch(r"#[A-Z/0]+[!?]|#N/A", cell):
        raise InputError(f"{where}: {cell} is a spreadsheet's error. Give a value.")
    if separator != "," and re.fullmatch(r"-?\d+,\d+([eE].*)?", plain):
        raise InputError(f"{where}: {cell} has a decimal comma. Write it with a point.")
    marks = ", '." if separator == ";" else ", '"
    if re.fullmatch(rf"-?[1-9]\d{{0,2}}([{marks}]\d{{3}})+([.,]\d+)?", plain):
        is_decimal = as_number(plain) is not None
        other = f"is a fraction, write {plain}0" if is_decimal else "is several values, give each a column"
        raise InputError(f"{where}: {cell} has a mark between its thousands. Leave that out. If it {other}.")
    if _SHORTENED.fullmatch(plain) and Decimal(plain) < 2**63:
        return f"{Decimal(plain).normalize():f}"
    return cell if as_number(plain) is None else plain


def _lines(path: Path, wanted: Collection[str]) -> tuple[list[tuple[int, list[str]]], str]:
    """From the line of names on, those that hold something, with their numbers; and what separates their cells."""

    def names_in(line: str) -> int:
        return sum(bool(_name(cell.strip().strip('"'), wanted)) for cell in _SEPARATOR.split(line))

    try:
        lines = list(io.StringIO(read_text(path, "surrogateescape"), newline="")) or [""]
        start = lines.index(max(lines, key=names_in))  # A title may stand above it.
        # Where the comma is the decimal mark, spreadsheets separate by semicolons.
        separator = found[0] if (found := _SEPARATOR.search(lines[start])) else ","
        reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
        rows = [(start + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except OSError as error:
        raise InputError(f"--points {path} cannot be read: {error.strerror}.") from error
    except (UnicodeError, csv.Error) as error:
        raise InputError(f"--points {path} is not CSV. Save it as that.") from error
    return [(number, cells) for number, cells in rows if any(cells)], separator
