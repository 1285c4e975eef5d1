"""The input and output of a run of all ranks on SMPI. runtime/mpi_world.h describes the same layout."""

import enum
import mmap
import os
from array import array
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from loopcast.errors import InputError

PARTS = ("memory.c", "mpi_world.c", "mpi_simulate.c", "mpi_steps.c", "mpi_fortran.c", "mpi_record.c", "mpi_mend.c")
MOST_STEPS = 2 << 20
_PAGE, _OUTPUT_WORDS, _LOG_WORDS = mmap.PAGESIZE // 8, 24 << 20, 3 << 20
_REQUEST, _SUMMARY, _REPORT, _TALLY = 19, 4, 6, 5  # Words.
_OWN_OUTPUT = 8 << 10  # Words, of each rank's minicore.
_RANKS_AT = _PAGE + 2 * _OWN_OUTPUT


class Mode(enum.IntEnum):
    COUNTING = 0
    SURVEYING = 1
    TIMING = 2


class Trouble(enum.IntEnum):
    NONE = 0
    TOO_FEW_HOSTS = 1
    NOT_SUPPORTED = 2
    COPIED_SECTION = 3


class Doubt(enum.IntFlag):
    ARGUMENTS = 1  # It receives from any source, adds up real numbers, or chooses among dimensions.
    DATATYPE = 2  # It carries data with gaps, which the simulator may misplace.


class State(enum.IntEnum):
    NOT_STARTED = 0
    COMPUTING = 1
    IN_CALL = 2
    ENDED = 3


@dataclass(frozen=True)
class Job:
    mode: Mode = Mode.COUNTING
    step_loops: Collection[int] = ()
    steps: int = 0  # How many to survey.
    plan: Sequence[int] = ()
    costs: Sequence[Sequence[float]] = ()  # Tables, of what one count of each counter costs.
    table_of_rank: Sequence[int] = ()
    jitter: float = 0.0  # As timing/jitter.py defines it.
    logged: Sequence[int] = ()  # Ranks.


class Tally(NamedTuple):
    calls: int
    bytes: int
    doubts: int
    simulated: int
    seconds: float  # Of the simulated calls.


class RankReport(NamedTuple):
    state: State
    site: int  # The last that it called.
    peak_bytes: int
    compute_seconds: float
    call_seconds: float
    tallies: list[Tally]
    passes: Sequence[int]  # Through each loop that communicates.
    counters: Sequence[int]


@dataclass(frozen=True)
class Findings:
    trouble: Trouble
    hosts: int
    last_rank: int
    calls_from_threads: bool  # Whether a rank asked for MPI_THREAD_MULTIPLE.
    ranks: list[RankReport]
    most: Sequence[int]  # Of each word of the minicore's own output, over the ranks.
    least: Sequence[int]
    signatures: Sequence[int] = ()  # Of each step.
    balances: Sequence[int] = ()
    logs: dict[int, bytes] = field(default_factory=dict)  # Without those that grew too long.


def _pages(words: int) -> int:
    return -(-words // _PAGE) * _PAGE


class Layout:
    def __init__(self, job: Job, ranks: int, ranks_per_node: int, counters: int, sites: int, loops: int) -> None:
        self._job, self._sizes = job, (ranks, ranks_per_node, counters, sites, loops)
        self._counters_at = _pages(_REPORT + _TALLY * sites + loops)
        self._rank_words = self._counters_at + _pages(counters)
        self._steps_at = _RANKS_AT + ranks * self._rank_words
        self._logs_at = self._steps_at + 2 * job.steps
        self.outputs = self._logs_at + _LOG_WORDS * len(job.logged)
        if self.outputs > _OUTPUT_WORDS:
            most = (_OUTPUT_WORDS - self.outputs + self._steps_at) // self._rank_words
            raise InputError(f"--np {ranks}: the counts of at most {most:,} ranks of this program can be held.")

    def inputs(self, texts: Sequence[str]) -> list[int]:
        """`texts` are the path of the ranks' library, and then SimGrid's options."""
        job, (ranks, _, counters, _, loops) = self._job, self._sizes
        words = [0] * _REQUEST

        def add(more: Sequence[int]) -> int:
            words.extend(more)
            return len(words) - len(more)

        tables = [add(array("Q", array("d", costs).tobytes())) for costs in job.costs or [[0.0] * counters]]
        logs = {rank: self._logs_at + _LOG_WORDS * at for at, rank in enumerate(job.logged)}
        text = b"".join(os.fsencode(each) + b"\0" for each in texts)
        places = [
            add([loop in job.step_loops for loop in range(loops)]),
            add([tables[table] for table in job.table_of_rank or [0] * ranks]),
            add([logs.get(rank, 0) for rank in range(ranks)]),
            add(job.plan),
            add(array("Q", text + bytes(8 - len(text) % 8))),
        ]
        words[:_REQUEST] = [
            len(words), job.mode, *self._sizes, job.steps or len(job.plan), round(1e12 * job.jitter), *places,
            _RANKS_AT, self._rank_words, self._counters_at, self._steps_at, _LOG_WORDS,
        ]  # fmt: skip
        return words

    def read(self, output: Sequence[int]) -> Findings:
        assert isinstance(output, array)
        _, _, counters, sites, loops = self._sizes
        reals, reports = memoryview(output).cast("B").cast("d"), []
        for start in range(_RANKS_AT, self._steps_at, self._rank_words):
            end = start + _REPORT + _TALLY * sites
            tallies = [Tally._make([*output[at : at + 4], reals[at + 4]]) for at in range(start + _REPORT, end, _TALLY)]
            state, site, peak = output[start : start + 3]
            counts = output[start + self._counters_at : start + self._counters_at + counters]
            seconds = reals[start + 4], reals[start + 5]
            reports.append(RankReport(State(state), site, peak, *seconds, tallies, output[end : end + loops], counts))
        starts = {rank: self._logs_at + _LOG_WORDS * at for at, rank in enumerate(self._job.logged)}
        logs = {rank: output[at : at + output[at] // 8].tobytes() for rank, at in starts.items() if output[at]}
        steps = output[self._steps_at : self._logs_at]
        most, least = (output[at : at + _OWN_OUTPUT] for at in (_SUMMARY, _SUMMARY + _OWN_OUTPUT))
        summary = Trouble(output[0]), output[1], output[2], bool(output[3])
        return Findings(*summary, reports, most, least, steps[::2], steps[1::2], logs)
