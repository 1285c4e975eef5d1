"""The time that the caches, the memory and the TLBs take, from reuse distances."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from loopcast.analysis.model.accesses import Site
from loopcast.analysis.outline import Key
from loopcast.results.machine import Level, Machine, Tlb
from loopcast.timing.model.reuse import LINES, PAGES, UNEVEN, Reuse, Reuses, User

TLB_EDGE = 5  # Beyond its entries, a TLB's hits fall with about this power of the pages, as the probe shows.
_NEAR, _FAR = 0.7, 2.3  # The lines of page tables that the probes of `miss_ns` and `far_miss_ns` use, for each entry.
_TABLE_ENTRY = 8  # Bytes.


@dataclass
class Traffic:
    """Sums over the whole run. The lists go by the machine's levels."""

    seconds: list[float]
    bytes: list[float]
    bursts: list[float]  # Of the seconds, those in which a column reaches new lines, and all else waits.
    unforeseen: list[float]  # The lines that no prefetcher gets.
    tlb_seconds: list[float]  # With the pages scattered over the memory, and with them contiguous.
    conflict_seconds: float = 0.0  # Of the array that crowds its lines most into a few sets.
    irregular: float = 0.0  # What is added to the seconds by a guess that addresses are random.
    guessed: set[Site] = field(default_factory=set)  # The accesses of which that is guessed.
    distant: float = 0.0  # Lines from the memory.
    exposed: float = 0.0  # Those, and the lines of the same sweeps that the last cache still held.


def _ramp(value: float, low: float, high: float) -> float:
    return 0.0 if value <= low else 1.0 if value >= high else math.log(value / low) / math.log(high / low)


def _beyond(reuse: Reuse, capacity: float) -> float:
    """The part of the reuses at random places that come after so many other lines or pages."""
    if not reuse.nearest < capacity < reuse.distance:
        return float(capacity < reuse.distance)
    return (reuse.distance - capacity) / (reuse.distance - reuse.nearest)


def _misses(reuse: Reuse, level: Level, capacity: float) -> float:
    half, fullness = level.misses_half or math.sqrt(level.misses_from * level.misses_until), reuse.distance / capacity
    if reuse.nearest < reuse.distance:
        return _beyond(reuse, capacity * min(half, 1.0))
    return (_ramp(fullness, level.misses_from, half) + _ramp(fullness, half, level.misses_until)) / 2


def _conflict_ns(machine: Machine, user: User) -> float:
    """Only so many lines can be on their way to one set."""
    reads = user.mode == "read"
    for each in machine.partial_conflicts:
        if each.crowding == round(user.crowding):
            return each.read_ns if reads else each.write_ns
    whole = machine.conflict_ns if reads else machine.write_conflict_ns
    return whole * user.crowding * machine.line_bytes / machine.pages.bytes


def _line_ns(machine: Machine, level: Level, user: User, busy_cores: int) -> tuple[float, float]:
    """For this pattern, and for a sequential one."""
    rate = {"read": level.read_gb_per_s, "write": level.write_gb_per_s, "update": level.update_gb_per_s}[user.mode]
    sharing = min(busy_cores, machine.cores) * level.read_gb_per_s / level.all_cores_gb_per_s if busy_cores > 1 else 1
    sequential = max(sharing, 1) * machine.line_bytes / rate
    writing = max(machine.line_bytes / rate - machine.line_bytes / level.read_gb_per_s, 0.0)
    at_random = (user.mode != "read" and level.random_update_ns) or level.random_ns + writing
    own = {"strided": level.strided_ns + writing, "random": at_random}.get(user.pattern, 0.0)
    return sequential + user.disorder * max(own - sequential, 0.0), sequential


def _miss_ns(machine: Machine, tlbs: list[Tlb], reuse: Reuse) -> float:
    user, cost = reuse.user, 0.0
    table_lines = reuse.distance * min(user.stride / machine.pages.bytes * _TABLE_ENTRY / machine.line_bytes, 1.0)
    for tlb in tlbs:
        entries, ns = (tlb.entries, tlb.miss_ns) if user.mode == "read" else (tlb.write_entries, tlb.write_miss_ns)
        if user.pattern == "random":  # Its rates were measured with the misses of all but the last.
            cost = ns * _beyond(reuse, entries) * user.disorder
        elif reuse.distance > entries:
            ns += ((tlb.far_miss_ns or tlb.miss_ns) - tlb.miss_ns) * _ramp(table_lines / entries, _NEAR, _FAR)
            cost += (ns - cost) * (1 - (entries / reuse.distance) ** TLB_EDGE)
    return cost


def traffic_by_place(reuses: Reuses, machine: Machine, busy_cores: int) -> dict[Key, Traffic]:
    levels, size, line = machine.levels, len(machine.levels), machine.line_bytes
    traffic = defaultdict[Key, Traffic](lambda: Traffic([0.0] * size, [0.0] * size, [0.0] * size, [0.0] * size, [0, 0]))
    capacities = [level.bytes / min(busy_cores, level.shared_by) / line for level in levels[:-1]]
    served: dict[User, list[float]] = defaultdict(lambda: [0.0] * size)
    for reuse in reuses.found[LINES]:
        user, times, left, lines = reuse.user, reuse.times, 1.0, served[reuse.user]
        for at, capacity in enumerate(capacities):
            misses = min(_misses(reuse, levels[at], capacity), left)
            lines[at] += times * (left - misses)
            if not (left := misses):
                break
        else:
            lines[-1] += times * left
            traffic[user.place].distant += times * left
            traffic[user.place].exposed += times * (left if user.pattern == "random" else 1)
    alone: dict[tuple[Key, int, int], float] = defaultdict(float)  # What one array takes, whatever goes beside it.
    for user, lines in served.items():
        total = traffic[user.place]
        if user.crowding > 1:
            total.conflict_seconds = max(total.conflict_seconds, 1e-9 * sum(lines[1:]) * _conflict_ns(machine, user))
        for at, level in enumerate(levels[1:], 1) if any(lines[1:]) else ():
            own, sequential = _line_ns(machine, level, user, busy_cores)
            total.seconds[at] += 1e-9 * lines[at] * own
            if user.pattern == "strided" and at > 1 and 2 * lines[at] < sum(lines):
                total.bursts[at] += 1e-9 * lines[at] * own
            total.bytes[at] += sum(lines[at:]) * line * (1 + (user.mode != "read"))
            total.unforeseen[at] += lines[at] * user.disorder * (user.pattern == "random" and user.mode != "write")
            if user.guessed:
                total.irregular += 1e-9 * lines[at] * (own - sequential)
                total.guessed.add(user.guessed)
            alone[user.place, user.array, at] += 1e-9 * lines[at] * line / level.one_stream_gb_per_s
    for (place, _, at), seconds in alone.items():
        traffic[place].seconds[at] = max(traffic[place].seconds[at], seconds)
    layouts = machine.pages.tlbs, machine.pages.contiguous_tlbs or machine.pages.tlbs
    for reuse in reuses.found[PAGES]:
        if reuse.user.pattern in UNEVEN:
            for at, tlbs in enumerate(layouts):
                traffic[reuse.user.place].tlb_seconds[at] += 1e-9 * reuse.times * _miss_ns(machine, tlbs, reuse)
    return traffic
