"""The machine file: what `calibrate` measures and `predict --machine` reads. docs/model.md describes each field."""

import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from loopcast.errors import InputError
from loopcast.results.files import read_text, replace_file, require_replaceable
from loopcast.results.ranks import Network

Positive = Annotated[float, Meta(gt=0, le=1e12)]
Count = Annotated[int, Meta(gt=0, le=1 << 60)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Width = Literal["64", "128", "256", "512"]  # In bits. The first stands for any one number.


class _Section(Struct, forbid_unknown_fields=True):
    """A misspelt field is an error, since it would otherwise change nothing without a word."""


class Operation(_Section):
    latency: Positive  # In cycles.
    per_cycle: dict[Width, Positive]

    def cycles(self, bits: int) -> float:
        """For one of many independent instructions. One wider than any listed is made of narrower ones."""
        width, rate = max((int(width), rate) for width, rate in self.per_cycle.items() if int(width) <= bits)
        return bits / width / rate


class Operations(_Section):
    add: Operation
    multiply: Operation
    fused: Operation
    divide: Operation
    divide_single: Operation
    root: Operation
    root_single: Operation
    shuffle: Operation
    convert: Operation
    logic: Operation
    load: Operation
    store: Operation
    gather: Operation
    integer: Operation
    integer_load: Operation
    integer_multiply: Operation
    integer_divide: Operation


class Core(_Section):
    ghz: Positive
    instructions_per_cycle: Positive
    vector_instructions_per_cycle: Positive
    window: Positive
    taken_branch_cycles: Positive
    branch_miss_cycles: Positive
    overlap: Fraction
    chain_overlap: Fraction
    transfer_cycles: Annotated[float, Meta(ge=0, le=1e12)] = 0.0  # Between the integer and the vector units.


class Level(_Section):
    """A cache, or the memory, as one core finds it while the others are idle."""

    name: str
    bytes: Count
    misses_from: Positive  # Times `bytes`.
    misses_until: Positive
    read_gb_per_s: Positive
    write_gb_per_s: Positive
    update_gb_per_s: Positive
    one_stream_gb_per_s: Positive
    all_cores_gb_per_s: Positive
    strided_ns: Positive
    random_ns: Positive
    latency_ns: Positive
    overlap: Fraction
    shared_by: Count
    misses_half: Positive | None = None
    random_update_ns: Positive | None = None


class Tlb(_Section):
    entries: Count
    miss_ns: Positive
    write_entries: Count
    write_miss_ns: Positive
    far_miss_ns: Positive | None = None  # Of a read, where the pages lie so far apart that their tables share no line.


class Pages(_Section):
    bytes: Count
    fault_ns: Positive
    tlbs: list[Tlb]  # Where the system has scattered an array's pages over the memory.
    contiguous_tlbs: list[Tlb] = []


class Conflict(_Section):
    """Per access, where a stride uses only one in `crowding` of the first cache's sets."""

    crowding: Count
    read_ns: Positive
    write_ns: Positive


class Machine(_Section):
    format: Annotated[int, Meta(ge=1, le=1)]
    kind: Literal["machine"]
    processor: str
    march: Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_.-]*$")]
    cores: Count
    noise: Fraction
    core: Core
    operations: Operations
    line_bytes: Count
    conflict_ns: Positive
    write_conflict_ns: Positive
    levels: Annotated[list[Level], Meta(min_length=2)]  # The caches from the smallest up, and then the memory.
    pages: Pages
    calls_ns: dict[str, Positive]
    network: Network | None = None
    partial_conflicts: list[Conflict] = []
    call_latencies_ns: dict[str, Positive] = {}
    blas_gflops: dict[str, Positive] = {}


def _flaw(machine: Machine) -> str | None:
    for name in Operations.__struct_fields__:
        if "64" not in getattr(machine.operations, name).per_cycle:
            return f"Object missing required field `64` - at `$.operations.{name}.per_cycle`"
    for at, (below, level) in enumerate(zip(machine.levels, machine.levels[1:], strict=False), 1):
        if level.bytes <= below.bytes:
            return f"{level.name} must be larger than {below.name} - at `$.levels[{at}].bytes`"
        if level.name in [each.name for each in machine.levels[:at]]:
            return f"Two levels are called {level.name} - at `$.levels[{at}].name`"
    if machine.pages.bytes % machine.line_bytes:
        return "A page must hold a whole number of lines - at `$.pages.bytes`"
    if missing := [name for name in ("other", "print_number") if name not in machine.calls_ns]:
        return f"Object missing required field `{missing[0]}` - at `$.calls_ns`"
    return None


def parse(text: str, source: object) -> Machine:
    try:
        machine = msgspec.json.decode(text, type=Machine, strict=False)  # Which takes 4e9 for a number of bytes.
        flaw = _flaw(machine)
    except msgspec.ValidationError as error:
        flaw = str(error)
        if "$.format" in flaw:
            flaw = "Its `format` is not 1, the one that this loopcast reads"
        elif not re.search(r'"kind"\s*:\s*"machine"', text):
            flaw = 'Its `kind` is not "machine"'
    except msgspec.DecodeError as error:
        at = re.search(r"\(byte (\d+)\)", str(error))
        line = text.encode()[: int(at[1]) if at else None].count(b"\n") + 1
        flaw = f"{error} - on line {line}"
    if flaw:
        raise InputError(
            f"{source} is not a usable machine file: {flaw.replace('`$.', '`')}. "
            "Correct it, or make a new one with `loopcast calibrate -o FILE`."
        )
    return machine


def load(path: Path) -> Machine:
    try:
        text = read_text(path)
    except OSError as error:
        raise InputError(f"--machine {path}: {error.strerror}. Make one with `loopcast calibrate -o FILE`.") from error
    return parse(text, path)


def to_json(machine: Machine) -> bytes:
    """With each operation on a line of its own, which is easier to edit."""
    text = msgspec.json.format(msgspec.json.encode(machine), indent=2)
    operation = rb'{\s*"latency":[^}]*}\s*}'
    return re.sub(operation, lambda found: msgspec.json.format(found[0], indent=0), text) + b"\n"


def require_writable(path: Path) -> None:
    require_replaceable(path, "a machine file", lambda file: bool(re.search(rb'"kind"\s*:\s*"machine"', file.read())))


def save(machine: Machine, path: Path) -> None:
    require_writable(path)
    replace_file(path, to_json(machine))
