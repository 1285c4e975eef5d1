"""The one JSON object that every command gives. docs/formats.md describes each field."""

from typing import Literal

from msgspec import Struct, field

from loopcast.results.calls import CallRow
from loopcast.results.difference import Difference
from loopcast.results.inspection import Graph
from loopcast.results.ranks import MessageRow, Ranks
from loopcast.results.roofline import Roofline
from loopcast.results.stores import LoadRow
from loopcast.results.trips import Pattern, Trips

BlockClass = Literal["static", "static_loop", "constant_trip", "computed_trip", "counted"]
TripKind = Literal["constant", "symbolic", "upper_bound", "unknown"]


class Assumption(Struct, frozen=True):
    id: str
    file: str | None
    line: int | None
    text: str


class Input(Struct):
    name: str
    source: str
    value: int | None = None


class LoopRow(Struct, kw_only=True):
    id: str
    function: str
    file: str | None
    line: int | None
    column: int | None
    depth: int
    parent: str | None = None  # The id of the loop round it, in the same function.
    variable: str | None = None
    start: str | None = None
    step: str | None = None
    test: str | None = None
    trip_count: str | None = None
    resolved: str | None = None
    trip_kind: TripKind | None = None
    reason: str | None = None
    total: str | None = None
    total_text: str | None = None
    rank_total: str | None = None  # Under MPI, the same in one process.
    entries: int | None
    iterations: int | None
    iterations_range: tuple[int, int] | None = None
    exact: bool
    seconds: float | None = None
    measured_entries: int | None = None
    measured_iterations: int | None = None
    pattern: Pattern | None = None
    trips: Trips | None = None
    observed: bool = False  # Its formulas rest on the stores that a profile saw.
    formula_iterations: int | None = None  # The trip count, summed over the entries of a real run.
    formula_holds: bool | None = None


class BlockRow(Struct, kw_only=True):
    function: str
    block: str
    file: str | None = None
    line: int | None = None
    kind: BlockClass = field(name="class")
    count: int | None
    exact: bool
    frequency: str | None = None
    measured_count: int | None = None


class EdgeRow(Struct):
    function: str
    source: str
    target: str
    count: int


class Toolchain(Struct):
    compilers: list[str]
    flags: list[str]
    processor: str


class ClassError(Struct):
    """Over the blocks of one class: their executions in the real run, and the sum of the errors in them."""

    kind: BlockClass = field(name="class")
    blocks: int
    measured: int
    off: int


class Comparison(Struct, kw_only=True):
    measured_seconds: float
    time_error: float | None
    wrong_exact_counts: int
    checked_formulas: int = 0
    wrong_formulas: int = 0
    against_seconds: float | None = None
    against_ratio: float | None = None
    class_errors: list[ClassError] = []
    failures: list[str] = []


class Merged(Struct):
    how: Literal["sum", "mean"]
    sources: list[str]


class Growth(Struct):
    """The leading terms of a sum over the whole run."""

    terms: str
    complete: bool


class Result(Struct, kw_only=True):
    format: Literal[1] = 1
    kind: Literal["prediction", "profile", "check", "loops", "diff"]
    status: Literal["complete", "partial"] = "complete"
    reason: str | None = None
    files: list[str]
    arguments: list[str]
    toolchain: Toolchain
    fingerprint: str | None = None
    sources: dict[str, str] = {}  # The digest of each.
    seconds: float | None = None
    seconds_range: tuple[float, float | None] | None = None
    time_method: Literal["sampled", "model", "measured"] | None = None
    minicore_seconds: float | None = None
    executed_seconds: float
    peak_bytes: int | None = None
    ranks: int = 1
    threads: int | None = None  # The most at once, in a program that starts any.
    comparison: Comparison | None = None
    roofline: Roofline | None = None
    graphs: dict[str, Graph] = {}  # What the trip counts of the hottest loops depend on, by their ids.
    difference: Difference | None = None
    merged: Merged | None = None
    inputs: list[Input] = []
    leading: dict[Literal["operations", "traffic_bytes", "allocated_bytes"], Growth] = {}
    assumptions: list[Assumption] = []
    loops: list[LoopRow] = []
    blocks: list[BlockRow] = []
    edges: list[EdgeRow] = []
    calls: list[CallRow] = []
    loads: list[LoadRow] = []
    messages: list[MessageRow] = []
    mpi: Ranks | None = None
