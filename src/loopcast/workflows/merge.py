"""`merge`: the sum or the mean of several results of one build."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from fractions import Fraction
from itertools import chain
from typing import Any, Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from loopcast.errors import InputError
from loopcast.results.schema import LoopRow, Merged, Result
from loopcast.results.stores import LoadRow
from loopcast.workflows.diff import is_same_build
from loopcast.workflows.trips import add_trips

Row = TypeVar("Row", bound=Struct)
# How each field of a row is combined. Any other keeps the value that all have, or else becomes null.
_COUNTS = ("entries", "iterations", "count", "calls", "bytes", "elsewhere")
_AMOUNTS = (*_COUNTS, "seconds", "waiting_seconds", "minicore_seconds", "executed_seconds")
_RANGES = ("seconds_range", "iterations_range")
_FORMULAS = "variable start step test trip_count resolved trip_kind reason total total_text observed".split()


class _Merger:
    def __init__(self, divisor: int) -> None:
        self._divisor = divisor

    def amount(self, values: Sequence[Any]) -> Any:
        if None in values:
            return None
        total = sum(values)
        return round(Fraction(total, self._divisor)) if isinstance(total, int) else total / self._divisor

    def field(self, name: str, values: Sequence[Any]) -> Any:
        if name in _AMOUNTS:
            return self.amount(values)
        if name in _RANGES:
            return None if None in values else tuple(map(self.amount, zip(*values, strict=True)))
        return values[0] if values.count(values[0]) == len(values) else None

    def row(self, rows: Sequence[Row], **settled: Any) -> Row:
        fields = {name: [getattr(row, name) for row in rows] for name in rows[0].__struct_fields__}
        merged = {name: self.field(name, values) for name, values in fields.items() if name not in settled}
        if "exact" in fields:  # A mean is exact only if it is what each run counted.
            is_alike = all(fields[name] == [merged[name]] * self._divisor for name in _COUNTS if name in fields)
            merged["exact"] = all(fields["exact"]) and (self._divisor == 1 or is_alike)
        return replace(rows[0], **merged, **settled)

    def loop(self, rows: Sequence[LoopRow]) -> LoopRow:
        described = next((row for row in rows if row.trip_kind), rows[0])
        formulas = {name: getattr(described, name) for name in _FORMULAS}
        whole = _Merger(1).row(rows, trips=None, pattern=None)
        # The series of some runs alone would not match the totals.
        recorded = [row.trips for row in rows if row.trips] if all(row.trips for row in rows if row.entries) else []
        add_trips(whole, (replace(series) for trips in recorded for series in trips.series))
        if whole.trips:
            whole.trips.minimum = min(each.minimum for each in recorded)
            whole.trips.maximum = max(each.maximum for each in recorded)
            whole.trips.more_series += sum(each.more_series for each in recorded)
        return self.row(rows, trips=whole.trips, pattern=whole.pattern, **formulas)

    def load(self, rows: Sequence[LoadRow]) -> LoadRow:
        feeders = _alike((row.stores for row in rows), lambda each: (each.kind, each.id))
        return self.row(rows, stores=[*map(self.row, feeders)])


def _alike(lists: Iterable[list[Row]], key: Callable[[Row], Hashable]) -> list[list[Row]]:
    """The rows that stand for one thing. Those with one key in one list, as two calls on a line, go by order."""
    groups: dict[tuple[Hashable, int], list[Row]] = defaultdict(list)
    for rows in lists:
        seen: dict[Hashable, int] = defaultdict(int)
        for row in rows:
            seen[key(row)] += 1
            groups[key(row), seen[key(row)]].append(row)
    return list(groups.values())


def _require_mergeable(named: Sequence[tuple[str, Result]]) -> None:
    for name, result in named:
        if result.kind not in ("prediction", "profile", "check"):
            raise InputError(f"{name} is the result of `{result.kind}`, and has no counts to merge.")
        if not is_same_build(named[0][1], result):
            raise InputError(f"{name} is of another build than {named[0][0]}. `loopcast diff` compares two builds.")


def merge(named: Sequence[tuple[str, Result]], how: Literal["sum", "mean"]) -> Result:
    _require_mergeable(named)
    results = [result for _, result in named]
    merger, first = _Merger(len(results) if how == "mean" else 1), results[0]

    def every(name: str) -> list[Any]:
        return [getattr(result, name) for result in results]

    method = min(every("time_method"), key=(None, "model", "sampled", "measured").index)
    amounts = {
        name: merger.field(name, every(name))
        for name in ("seconds", "seconds_range", "minicore_seconds", "executed_seconds")
    }
    blocks = _alike(every("blocks"), lambda row: (row.function, row.block))
    # A prediction has no edges, and those of the others alone would not match the blocks.
    edges = _alike(every("edges") if all(every("edges")) else [], lambda row: (row.function, row.source, row.target))
    return Result(
        kind="profile" if {*every("kind")} == {"profile"} else "prediction",
        status="partial" if "partial" in every("status") else "complete",
        reason=" ".join(f"{name}: {each.reason}" for name, each in named if each.status == "partial") or None,
        files=first.files, arguments=merger.field("arguments", every("arguments")) or [], toolchain=first.toolchain,
        sources=first.sources, fingerprint=next(filter(None, every("fingerprint")), None),
        merged=Merged(how, [name for name, _ in named]),
        time_method=method, **amounts,
        peak_bytes=None if None in every("peak_bytes") else max(every("peak_bytes")), ranks=max(every("ranks")),
        threads=max(filter(None, every("threads")), default=None),
        inputs=[merger.row(rows, source=rows[0].source) for rows in _alike(every("inputs"), lambda row: row.name)],
        assumptions=list(dict.fromkeys(chain(*every("assumptions")))),
        loops=[*map(merger.loop, _alike(every("loops"), lambda row: row.id))],
        blocks=[merger.row(rows, kind=min(rows, key=lambda row: row.exact).kind) for rows in blocks],
        edges=[*map(merger.row, edges)],
        calls=[*map(merger.row, _alike(every("calls"), lambda row: (row.caller, row.loop, row.callee, row.line)))],
        loads=[*map(merger.load, _alike(every("loads"), lambda row: row.id))],
        messages=[*map(merger.row, _alike(every("messages"), lambda row: (row.file, row.line, row.call)))],
    )  # fmt: skip
