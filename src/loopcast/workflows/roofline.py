"""Why each hot loop is slow: the model's costs as the rows of a result."""

import platform
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from loopcast.analysis.outline import Key
from loopcast.errors import LoopcastError
from loopcast.results.machine import Level, Machine
from loopcast.results.roofline import HotLoop, Roofline
from loopcast.results.schema import Result
from loopcast.timing.model.costs import Cost, Costs
from loopcast.timing.model.shares import loops_served, spread
from loopcast.timing.workload import Workload
from loopcast.workflows import calibrate
from loopcast.workflows.counting import Counted
from loopcast.workflows.counts import Counts
from loopcast.workflows.optimised import costs_of
from loopcast.workflows.program import Program

_HOT, _MOST_LOOPS = 0.02, 12  # The first is a part of the run's time.
_HEAVY = 0.1  # A loop with this part of the work is explained, wherever that work is.
_MOSTLY = 0.9  # A loop is explained only if this part of its work is in code that was costed.
_WORTH_EXPLAINING = 0.1  # Seconds.
_MOST_FUNCTIONS = 3  # Beside sampled times, only the files of the hottest are optimised again.


@dataclass
class _Sum:
    seconds: float = 0.0
    limits: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    operations: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    bytes: dict[int, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, cost: Cost, part: float) -> None:
        self.seconds += part * cost.seconds
        for name, seconds in cost.limits.items():
            self.limits[name] += part * seconds
        for bits, count in cost.operations.items():
            self.operations[bits] += part * count
        for level, moved in enumerate(cost.bytes):
            self.bytes[level] += part * moved


def _ceilings(machine: Machine) -> dict[str, float]:
    fused = machine.operations.fused
    widest = max(map(int, fused.per_cycle))
    return {
        name: 2e9 * machine.core.ghz * bits / 64 / fused.cycles(bits)
        for name, bits in (("scalar", 64), ("vector", widest))
    }


def _bandwidth(level: Level) -> float:
    """Write-backs count as bytes, so the ceiling may be that of `y += x`: two lines in and one out."""
    return 1e9 * max(level.read_gb_per_s, 3 / (1 / level.read_gb_per_s + 1 / level.update_gb_per_s))


def roofline(
    result: Result, program: Program, load: Workload, origin: Callable[[str], str], costs: Costs, machine: Machine,
    *, calibrated: bool = True,
) -> Roofline:  # fmt: skip
    """Where the result's times are sampled, the model only says which part of a loop's time is its own."""
    sources = Counts(program.survey.catalogue, program.survey.names, {}).source_loops()
    rows = {(each.function, each.header): at for at, copies in enumerate(sources) for each in copies}
    sums, whole, served = defaultdict[int, _Sum](_Sum), defaultdict[int, float](float), loops_served(load, costs.places)

    costed = load.inclusive({key: work for key, work in load.work.items() if key[0] in costs.functions})[0]

    def row_of(loop: Key) -> int:
        return rows[origin(loop[0]), loop[1]]

    for place, cost in costs.places.items():
        for loop, part in [(place, 1.0)] if place in load.outline.loops else served[place].items():
            if loop in costs.places and costed[loop] >= _MOSTLY * load.loop_work[loop]:
                sums[row_of(loop)].add(cost, part)
    for loop, seconds in load.inclusive(spread(load, costs.block_seconds()))[0].items():
        whole[row_of(loop)] += seconds
    loops = []
    for at, total in sums.items():
        row, bits = result.loops[at], max(total.operations, key=total.operations.__getitem__, default=0)
        seconds = total.seconds * (row.seconds / whole[at] if row.seconds is not None and whole[at] else 1.0)
        hot = HotLoop(
            id=row.id, function=row.function, seconds=seconds, operations=sum(total.operations.values()),
            bytes={level.name: total.bytes[number] for number, level in enumerate(machine.levels)},
            vector_bits=bits * (bits > 64), limit=max(total.limits, key=total.limits.__getitem__),
        )  # fmt: skip
        loops.append(hot)
    least = _HOT * (result.seconds or sum(each.seconds for each in loops))
    return Roofline(
        processor=machine.processor, calibrated=calibrated, operations_per_second=_ceilings(machine),
        bytes_per_second={level.name: _bandwidth(level) for level in machine.levels},
        loops=sorted((each for each in loops if each.seconds > least), key=lambda each: -each.seconds)[:_MOST_LOOPS],
    )  # fmt: skip


def _hottest(load: Workload) -> list[str]:
    """The functions that do the most work, and those with the innermost loops round much of it."""
    work: dict[str, float] = defaultdict(float)
    for (function, _), amount in load.work.items():
        work[function] += amount
    hottest = sorted(work, key=work.__getitem__, reverse=True)[:_MOST_FUNCTIONS]
    heavy = {loop for loop, amount in load.loop_work.items() if amount > _HEAVY * load.total}
    within = load.inclusive(dict.fromkeys(heavy, 1.0))[0]
    innermost = sorted((loop for loop in heavy if within[loop] < 1.5), key=lambda loop: (-load.loop_work[loop], loop))
    return [each for each in hottest if work[each] > _HOT * load.total] + [
        name for name, _ in innermost[:_MOST_FUNCTIONS]
    ]


def beside_samples(result: Result, program: Program, counted: Counted) -> Roofline | None:
    """It never calibrates, and a time that was measured is never lost for it."""
    if (result.seconds or 0) < _WORTH_EXPLAINING or platform.machine() != "x86_64" or program.survey.needs.openmp:
        return None
    load, chosen = counted.load, _hottest(counted.load)
    with suppress(LoopcastError):
        machine = calibrate.remembered(program.workshop)
        costs = costs_of(program, counted, load, used := machine or calibrate.typical_machine(), functions=chosen)
        return roofline(result, program, load, counted.origin, costs, used, calibrated=bool(machine))
    return None
