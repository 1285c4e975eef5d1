"""From counts and a machine to seconds: the core's time and the memory's, put together for each loop."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from loopcast.analysis.frequency import Edge
from loopcast.analysis.model.accesses import Accesses, Array, LibraryCall, Site
from loopcast.analysis.model.code import Code
from loopcast.analysis.model.routines import ROUTINES, routine_name
from loopcast.analysis.outline import Key
from loopcast.results.machine import Machine
from loopcast.timing.model.core import Core, CoreWork, Waits, overlapped
from loopcast.timing.model.faults import faults_by_place
from loopcast.timing.model.frequencies import Running, running_code
from loopcast.timing.model.habits import Habits
from loopcast.timing.model.nests import Nests
from loopcast.timing.model.reuse import Reuses
from loopcast.timing.model.traffic import Traffic, traffic_by_place
from loopcast.timing.workload import Workload

_REDUCTION = re.compile("Sum|Product|Norm|M..(val|loc)|Random")
_LUCKY_TLB = 0.4  # Of the time of its misses, with contiguous pages, where the machine file has no figures for those.
_MISSED = 0.5  # The part of the misses of a random branch that is counted for one on data that nothing has shown.


@dataclass(frozen=True)
class Memory:
    """What the run asks for."""

    peak_bytes: float
    sites: Mapping[int, tuple[int, int]]  # For each allocation site, its largest block and all its new memory.


@dataclass(frozen=True)
class Cost:
    """Of a loop or a function of the optimised code, without the loops and functions under it, in the whole run."""

    seconds: float
    limits: dict[str, float]  # The seconds that each resource would take alone.
    operations: dict[int, float]  # On real numbers, by the width of their instructions.
    bytes: list[float]  # By level.
    less: float  # Seconds that it may be under, or over, for what depends on the data.
    more: float
    scattered: float  # Seconds that rest on the guess that an index array points anywhere.
    guessed: frozenset[Site]  # The accesses of which that is guessed.
    gambles: dict[Key, float]  # By branch: the seconds that rest on a guess of how well it is predicted.
    swings: dict[Key, float]  # And those that rest on its chance.


@dataclass(frozen=True)
class Costs:
    places: dict[Key, Cost]
    library: list[tuple[LibraryCall, float]]  # With a rough time, which is 0 where nothing is known.
    functions: frozenset[str]  # Those whose code was at hand.

    def block_seconds(self) -> dict[Key, float]:
        """`Workload.inclusive` sums these for each loop."""
        seconds = defaultdict(float, {place: cost.seconds for place, cost in self.places.items()})
        for call, spent in self.library:
            seconds[call.block] += spent
        return seconds


def costs(
    code: Code, accesses: Accesses, load: Workload, memory: Memory, machine: Machine, habits: Habits, busy_cores: int
) -> Costs:
    """`busy_cores` run such work at once, and share the caches and the bandwidth."""

    @cache
    def size_of(arrays: frozenset[Array]) -> float:
        known = sum(each.size or memory.sites.get(-1 if each.site is None else each.site, (0, 0))[0] for each in arrays)
        return max(min(known or memory.peak_bytes, memory.peak_bytes), 1.0)

    def rarity(block: Key) -> float:
        facts = load.outline.blocks.get(block)
        ways = [load.edges.get(Edge(*block, target), 0) for target, _ in facts.chances] if facts else []
        return 1 - max(ways) / sum(ways) if ways[1:] and sum(ways) else 0.5

    at_places: dict[Key, list[Running]] = defaultdict(list)
    for running in running_code(code, load):
        at_places[running.place].append(running)
    root, sizes = Nests(accesses, load, at_places).root, (machine.line_bytes, machine.pages.bytes)
    reuses = Reuses(root, size_of, memory.peak_bytes, sizes, habits.localities)
    traffic = traffic_by_place(reuses, machine, busy_cores)
    faults = faults_by_place(reuses, size_of, memory.sites, memory.peak_bytes, machine.pages.bytes)
    core, places = Core(machine, load.outline.entries, rarity), {}
    for place, copies in at_places.items():
        work, waits = CoreWork(), _waits(machine, traffic[place], copies)
        for running in copies:
            core.add(work, running, waits)
        places[place] = _cost(machine, work, traffic[place], faults.get(place, 0.0), habits)
    library = [
        (call, load.counts[call.block] * _library_seconds(machine, call, size_of, habits.volumes.get(call.site)))
        for call in accesses.library_calls
        if load.counts[call.block] and call.name not in machine.calls_ns
    ]
    return Costs(places, library, code.inlined.union(code.functions))


def _waits(machine: Machine, traffic: Traffic, copies: list[Running]) -> Waits:
    iterations = sum(each.iterations * each.region.width for each in copies)
    return [
        (sum(traffic.unforeseen[at:]) / iterations, max(level.latency_ns - before.latency_ns, 0) * machine.core.ghz)
        for at, (before, level) in enumerate(pairwise(machine.levels), 1)
    ]


def _together(machine: Machine, work: CoreWork, traffic: Traffic, tlb: float, *, in_order: bool = False) -> float:
    """The seconds for the core's work and the traffic at once. `in_order`, no address is guessed to be random."""
    cycle, moving = 1e-9 / machine.core.ghz, sum(traffic.seconds)
    core, ports, scale = cycle * sum(work.cycles.values()), cycle * work.port_cycles, 1.0
    if in_order and traffic.irregular:
        core, scale = core - cycle * work.waited, 1 - traffic.irregular / moving
    *caches, far = (scale * (each - burst) for each, burst in zip(traffic.seconds, traffic.bursts, strict=True))
    weighted = sum(level.overlap * part for level, part in zip(machine.levels, traffic.seconds, strict=True))
    overlap = weighted / moving if moving else 1.0

    def with_memory(seconds: float) -> float:
        lines = overlapped(
            max(sum(caches[:2]), scale * tlb, traffic.conflict_seconds), sum(caches[2:]) + seconds, overlap
        )
        # Lines come and go through the same ports of the first cache as the loads and stores.
        return max(core, overlapped(ports, lines, overlap))

    # A cache that is a little too small holds some stretches of a sweep and misses others.
    missing = traffic.distant / traffic.exposed if traffic.distant else 1.0
    return missing * with_memory(far / missing) + (1 - missing) * with_memory(0.0) + sum(traffic.bursts)


def _cost(machine: Machine, work: CoreWork, traffic: Traffic, faults: float, habits: Habits) -> Cost:
    cycle = 1e-9 / machine.core.ghz
    misses = cycle * (
        work.stalls + sum(each * habits.surprises.get(key, _MISSED) for key, each in work.gambles.items())
    )
    tlb = math.prod(traffic.tlb_seconds) ** 0.5
    limits = {
        max(work.cycles, key=work.cycles.__getitem__): cycle * sum(work.cycles.values()),
        max(zip(traffic.seconds, (level.name for level in machine.levels), strict=True))[1]: sum(traffic.seconds),
        "TLB": tlb,
        "conflicts": traffic.conflict_seconds,
        "branch misses": misses,
        "page faults": (faulting := 1e-9 * faults * machine.pages.fault_ns),
    }
    worst, best = (_together(machine, work, traffic, each) for each in traffic.tlb_seconds)
    likely = math.sqrt(worst * best)  # Nothing says where the system will put the pages.
    if not machine.pages.contiguous_tlbs:
        best = _together(machine, work, traffic, _LUCKY_TLB * tlb)
    scattered = _together(machine, work, traffic, tlb) - _together(machine, work, traffic, tlb, in_order=True)
    gambles = {key: cycle * _MISSED * each for key, each in work.gambles.items() if key not in habits.surprises}
    return Cost(
        seconds=likely + misses + faulting, limits=limits, operations=work.operations,
        bytes=[max(work.bytes, traffic.bytes[1]), *traffic.bytes[1:]],
        less=likely - min(best, worst) + scattered + sum(gambles.values()),
        more=max(best, worst) - likely + sum(gambles.values()),
        scattered=scattered, guessed=frozenset(traffic.guessed), gambles=gambles,
        swings={key: cycle * each for key, each in work.swings.items()},
    )  # fmt: skip


def _library_seconds(
    machine: Machine, call: LibraryCall, size_of: Callable[[frozenset[Array]], float], volume: float | None
) -> float:
    size = size_of(call.arrays) if call.arrays else 0.0
    level = next((level for level in machine.levels if size <= level.bytes), machine.levels[-1])
    if volume is not None:
        routine = ROUTINES[name := routine_name(call.name)]
        computing, moving = routine.operations / machine.blas_gflops[name], 8 * routine.words / level.read_gb_per_s
        return 1e-9 * volume * overlapped(computing, moving, level.overlap)
    sweep = size / 2 * (1 / level.read_gb_per_s + 1 / level.write_gb_per_s)
    if _REDUCTION.search(call.name):
        sweep = max(sweep, size / 8 * machine.operations.add.latency / machine.core.ghz)
    printing = call.numbers * machine.calls_ns["print_number"]
    return 1e-9 * {"output": printing + sweep, "sweep": sweep, "unknown": 0.0}[call.kind]
