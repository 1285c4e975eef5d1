"""The program's sources, with each loop's counts and formulas beside its line."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import NamedTuple

from loopcast.results.breakdown import Breakdown
from loopcast.results.schema import LoopRow, Result
from loopcast.toolchain.cache import file_digest
from loopcast.views.loops import trips_of
from loopcast.views.words import count, duration

_WHOLE_BYTES, _EXCERPT_BYTES = 900_000, 500_000  # Of the page, for all files together.
_LINE_BYTES, _NOTE_BYTES = 40, 300  # What the markup adds.
_BEFORE, _AFTER, _WIDEST = 2, 8, 400
_SUFFIX = re.compile(r"\.(c|cc|cpp|cxx|c\+\+|cp|h|hh|hpp|hxx|tcc|inc|f\d*|for|ftn|fpp)", re.I)
_LEAST_CALL = 0.001  # Of the time.
_SYSTEM = ("/usr/include/", "/usr/lib/")


class Note(NamedTuple):
    figures: list[str]
    details: list[tuple[str, str]]
    share: float


class Line(NamedTuple):
    number: int
    text: str
    notes: list[Note]
    follows_gap: bool


@dataclass
class Listing:
    path: str
    number: int
    share: float | None  # Of the time, in its own code.
    remark: str | None
    lines: list[Line] = field(default_factory=list)

    @property
    def name(self) -> str:
        return PurePath(self.path).name


def _loop_note(row: LoopRow, result: Result) -> Note:
    share = (row.seconds or 0) / (result.seconds or 1)
    figures = [f"{duration(row.seconds)} ({share:.1%})"] if row.seconds and row.seconds >= 1e-5 else []
    if row.entries:
        entries = f" in {count(row.entries, row.exact)} entries" * (row.entries > 1)
        figures.append(f"{count(row.iterations, row.exact)} iterations{entries}")
    elif row.entries == 0:
        figures.append("never reached" if row.exact else "taken not to be reached")
    details = {
        "trips": trips_of(row),
        "total": None if (total := row.total_text or row.total or "").isdigit() and row.entries else total,
        "why": row.reason,
        "seen": row.trips and f"{row.trips.minimum:,} to {row.trips.maximum:,} trips, {row.pattern}",
        "real run": row.measured_iterations not in (None, row.iterations) and f"{row.measured_iterations:,}",
    }
    return Note(figures, [(label, text) for label, text in details.items() if text], share)


def _calls(number: int, exact: bool, callee: str) -> str:
    return f"{count(number, exact)} call{'s' * (number != 1)} of {callee}"


def _notes(result: Result, graph: Breakdown) -> dict[str, dict[int, list[Note]]]:
    notes: dict[str, dict[int, list[Note]]] = defaultdict(lambda: defaultdict(list))
    for part, seconds in graph.own.items():
        (file, line), share = graph.place(part), seconds / (result.seconds or 1)
        if part.kind == "function" and file and line and share > _LEAST_CALL:
            notes[file][line].append(Note([f"{duration(seconds)} ({share:.1%})", f"{part.name}'s own code"], [], share))
    for row in result.loops:
        if row.file and row.line and (row.entries or not row.file.startswith(_SYSTEM)):
            notes[row.file][row.line].append(_loop_note(row, result))
    for call in result.calls:
        if call.file and call.line and (share := (call.seconds or 0) / (result.seconds or 1)) > _LEAST_CALL:
            figures = [f"{duration(call.seconds or 0)} ({share:.1%})", _calls(call.count, call.exact, call.callee)]
            notes[call.file][call.line].append(Note(figures, [], share))
    for each in result.assumptions:
        if each.file and each.line and not each.file.startswith(_SYSTEM):
            notes[each.file][each.line].append(Note([], [("assumed", each.text)], 0))
    for message in result.messages:
        if message.file and message.line and message.calls:
            figures = [duration(message.seconds)] if message.seconds else []
            figures.append(_calls(message.calls, message.exact, message.call))
            figures += [f"{count(message.bytes, message.exact)} bytes"] * bool(message.bytes)
            notes[message.file][message.line].append(Note(figures, [], (message.seconds or 0) / (result.seconds or 1)))
    return notes


def _read(file: str, digest: str | None) -> tuple[list[str] | None, str | None]:
    """Its lines, and what the reader must know. A result may come from anyone, so it cannot name just any file."""
    path = Path(file)
    moved = (Path(*path.parts[start:]) for start in range(1, len(path.parts)))  # To under the current folder.
    found = next((each for each in (path, *moved) if each.is_file() and file_digest(each) == digest), None)
    if digest and found:
        return _lines(found), None
    if not path.is_file() or not file_digest(path):
        return None, "This file is gone, so only its figures are shown."
    if digest:
        return None, "This file has changed since the result was made, so only its figures are shown."
    if not _SUFFIX.fullmatch(path.resolve().suffix):
        return None, "This file is not known to be the program's source, so only its figures are shown."
    return _lines(path), "The result does not say which version of this file it is for. It may have changed."


def _lines(path: Path) -> list[str]:
    data = path.read_bytes()
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("latin-1")
    return [line.rstrip()[:_WIDEST] for line in re.split(r"\r\n?|\n", text.rstrip())]  # As compilers count them.


class Sources:
    """The hottest files are whole. Once the page is large, the others show only their loops."""

    def __init__(self, result: Result) -> None:
        graph = Breakdown(result, "seconds")
        notes, spent = _notes(result, graph), defaultdict[str | None, float](float)
        for part, seconds in graph.own.items():
            spent[graph.place(part)[0]] += seconds
        work = defaultdict[str | None, int](int)
        for row in result.loops:
            work[row.file] += row.iterations or 0
        self.listings: list[Listing] = []
        self.left_out = 0
        self._anchors: dict[tuple[str | None, int | None], str] = {}
        size = 0
        for file in sorted(notes, key=lambda file: (-spent[file], -work[file], file)):
            if size > _WHOLE_BYTES + _EXCERPT_BYTES:
                self.left_out += 1
                continue
            text, remark = _read(file, result.sources.get(file))
            listing = Listing(file, len(self.listings), result.seconds and spent[file] / result.seconds, remark)
            fits = size + sum(len(line) + _LINE_BYTES for line in text or []) < _WHOLE_BYTES
            self._fill(listing, text or [], notes[file], whole=fits and not file.startswith(_SYSTEM))
            size += sum(len(line.text) + _LINE_BYTES + _NOTE_BYTES * len(line.notes) for line in listing.lines)
            self.listings.append(listing)

    def _fill(self, listing: Listing, text: list[str], notes: dict[int, list[Note]], *, whole: bool) -> None:
        numbers = set(range(1, len(text) + 1))
        if not whole:
            numbers &= {near for number in notes for near in range(number - _BEFORE, number + _AFTER + 1)}
        numbers |= notes.keys()
        for number in sorted(numbers):
            words = text[number - 1] if 0 < number <= len(text) else ""
            follows_gap = bool(text) and number > 1 and number - 1 not in numbers
            listing.lines.append(Line(number, words, notes.get(number, []), follows_gap))
            self._anchors[listing.path, number] = f"#s{listing.number}-{number}"

    def anchor(self, file: str | None, line: int | None) -> str | None:
        return self._anchors.get((file, line))
