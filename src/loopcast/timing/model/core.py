"""The cycles that optimised code takes in the core, beside the time for which its lines are on their way."""

from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field

from loopcast.analysis.model.chains import LIBM, Chain
from loopcast.analysis.outline import Key
from loopcast.results.machine import Machine, Operations
from loopcast.timing.model.frequencies import Running

# What an operation keeps busy.
_UNITS = {
    **dict.fromkeys(("multiply", "fused", "add"), "arithmetic"),
    **dict.fromkeys(("divide", "divide_single", "root", "root_single", "integer_divide"), "division"),
    **dict.fromkeys(("shuffle", "convert", "logic"), "shuffles"),
    **dict.fromkeys(("load", "gather", "integer_load"), "loads"),
    **dict.fromkeys(("integer", "integer_multiply"), "integer arithmetic"),
    "store": "stores",
}
_SAME_UNIT = {
    "fused": "multiply",
    "gather": "load",
    **dict.fromkeys(("divide_single", "root", "root_single"), "divide"),
}
_VECTOR = frozenset("add multiply fused shuffle convert logic".split())
_REMEMBERED_TRIPS = 64  # A branch predictor foresees the end of a shorter loop, if its trips are always the same.
_SAME_COST = {
    **dict.fromkeys("free calloc realloc posix_memalign aligned_alloc".split(), "malloc"),
    **dict.fromkeys(("memset", "memmove"), "memcpy"),
}
_CALL_LATENCY = 2  # In times a call's own time, where the machine file does not give it.
_LIBM = frozenset([*LIBM, "sincos", "sincosf"])

# From the second level on: the lines that no prefetcher gets, from there or farther, in each iteration of the source,
# and by how many cycles their latency exceeds that of the level before.
Waits = Sequence[tuple[float, float]]


@dataclass
class CoreWork:
    """Sums over the whole run."""

    cycles: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # By what limits them.
    port_cycles: float = 0.0  # In which loads and stores keep the first cache busy.
    waited: float = 0.0  # Of `cycles`, those that the `Waits` add.
    stalls: float = 0.0  # Cycles lost at the ends of long loops, with which nothing overlaps.
    # By the source block of a branch on data: the cycles lost if its way is a matter of chance, and the most by which
    # another chance would change `cycles`.
    gambles: dict[Key, float] = field(default_factory=lambda: defaultdict(float))
    swings: dict[Key, float] = field(default_factory=lambda: defaultdict(float))
    operations: dict[int, float] = field(default_factory=lambda: defaultdict(float))  # On real numbers, by width.
    bytes: float = 0.0


def overlapped(first: float, second: float, overlap: float) -> float:
    """The time for two kinds of work at once. They get in each other's way the more, the more alike their times."""
    longer, shorter = max(first, second), min(first, second)
    return longer + (1 - overlap) * shorter * shorter / longer if longer else 0.0


def call_ns(machine: Machine, name: str) -> float:
    calls = machine.calls_ns
    if name.startswith("sincos"):
        return call_ns(machine, name.replace("cos", "")) + call_ns(machine, name.replace("sin", "")) / 2
    if name.startswith("_ZGV"):  # A vector form takes about as long as the scalar one.
        name = name.rpartition("_")[2]
    same = "malloc" if name.startswith(("_Zn", "_Zd")) else _SAME_COST.get(name, name)
    return calls.get(name) or calls.get(same) or calls["other"]


def _wait(waits: Waits, iterations: float) -> float:
    """For the slowest of the lines that so many iterations ask for at once."""
    return sum(cycles * min(lines * iterations, 1.0) for lines, cycles in waits)


class Core:
    def __init__(self, machine: Machine, own: Container[str], rarity: Callable[[Key], float]) -> None:
        """`own` are the program's functions, whose time is counted where they are.

        `rarity` gives the chance that a source block's branch goes its less usual way.
        """
        self._machine, self._own, self._rarity = machine, own, rarity
        self._latencies = {name: getattr(machine.operations, name).latency for name in Operations.__struct_fields__}
        self._latencies |= {"transfer": machine.core.transfer_cycles, "turn": 0.0}
        for name in _LIBM:
            ns = machine.call_latencies_ns.get(name) or _CALL_LATENCY * call_ns(machine, name)
            self._latencies[name] = ns * machine.core.ghz

    def add(self, work: CoreWork, running: Running, waits: Waits) -> None:
        region, core, mix = running.region, self._machine.core, self._mix(running)
        busy = self._busy(mix, region.parent is not None)
        second, (limit, _) = sorted(busy, key=busy.__getitem__)[-2], max(busy, key=busy.__getitem__)
        issuing, calls = overlapped(max(busy.values()), busy[second], core.overlap), mix["call cycles", 0]
        flow, limit = issuing + calls, "library calls" if calls > issuing else limit

        # The core works on as many iterations, or short runs of the loop, as fit in its window.
        size, trips = max(mix["instruction", 0], 1), running.iterations / running.entries
        overlaps = size * trips / (size * trips + core.window) if region.restarts else 1.0
        path, share = self._path(running, issuing * (1 - mix["called", 0] / size)), min(size / core.window, 1.0)
        carried, wait = self._latency(region.recurrence), _wait(waits, 1)
        near = max(overlaps * carried, share * path)
        waiting = max(
            overlaps * (carried + wait * region.recurrence.get("load", 0)),
            share * path + min(size / core.window, region.width) * _wait(waits, region.width * core.window / size),
        )
        cycles = overlapped(flow, waiting, core.chain_overlap)
        is_waiting = waiting > max(flow, 2 * near)
        work.cycles["latency" if is_waiting else "dependence" if waiting > flow else limit] += (
            running.iterations * cycles
        )
        work.waited += running.iterations * (cycles - overlapped(flow, near, core.chain_overlap))

        self._add_gambles(work, running, wait)
        self._add_swings(work, running, cycles / size)
        is_surprise = trips > _REMEMBERED_TRIPS or abs(trips - round(trips)) > 1e-3
        if region.parent is not None and not region.ending and trips > 1.5 and is_surprise:
            # While a chain of operations drains, the core has time to recover.
            work.stalls += running.entries * core.branch_miss_cycles * flow / max(near, flow)
        work.port_cycles += running.iterations * max(
            each for (name, _), each in busy.items() if name in ("loads", "stores", "instructions")
        )
        work.bytes += running.iterations * mix["bytes", 0]
        for (name, bits), amount in mix.items():
            if name == "flop":
                work.operations[bits] += running.iterations * amount

    def _latency(self, chain: Chain) -> float:
        return sum(count * self._latencies[kind] for kind, count in chain.items())

    def _path(self, running: Running, issuing: float) -> float:
        """The longest chain of an iteration, on average over which of its blocks run."""
        chains = zip((block.path for block in running.region.blocks), running.chances, strict=True)
        lengths = [(self._latency(chain) + issuing * chain["turn"], chance) for chain, chance in chains if chance]
        path = covered = 0.0
        for length, chance in sorted(lengths, reverse=True):
            path, covered = path + length * max(chance - covered, 0.0), max(chance, covered)
        return path

    def _call_size(self, name: str) -> float:
        """A routine of libm takes up as much of the window as makes its calls overlap as they were measured to."""
        core, cycles = self._machine.core, self._machine.core.ghz * call_ns(self._machine, name)
        return cycles * min(core.instructions_per_cycle / 2, core.window / self._latencies[name])

    def _mix(self, running: Running) -> dict[tuple[str, int], float]:
        """Of the average iteration, with its calls of libraries."""
        mix: dict[tuple[str, int], float] = defaultdict(float)
        for block, chance in zip(running.region.blocks, running.chances, strict=True):
            if not chance:
                continue
            for kind, count in block.mix.items():
                mix[kind] += chance * count
            mix["jump", 0] += 0.5 * chance * (block.tag is not None)  # Either to it or from it, half of the time.
            for name, times in ((name[1:], chance * times) for name, times in block.calls if name not in self._own):
                cycles = times * self._machine.core.ghz * call_ns(self._machine, name)
                mix["libm cycles" if name in _LIBM else "call cycles", 0] += cycles
                mix["called", 0] += times * self._call_size(name) if name in _LIBM else 0
        mix["instruction", 0] += mix["called", 0]
        return mix

    def _busy(self, mix: dict[tuple[str, int], float], is_loop: bool) -> dict[tuple[str, str], float]:
        """The cycles for which one iteration keeps each unit busy, by the unit's common name and its own."""
        core, operations, busy = (
            self._machine.core,
            self._machine.operations,
            defaultdict[tuple[str, str], float](float),
        )
        for (name, bits), count in mix.items():
            if name in _UNITS:
                busy[_UNITS[name], _SAME_UNIT.get(name, name)] += count * getattr(operations, name).cycles(bits)
                busy["arithmetic", "all"] += count * (name in _VECTOR) / core.vector_instructions_per_cycle
                if name in ("load", "store", "integer_load"):
                    busy["loads", "addresses"] += count * operations.integer_load.cycles(64)
        # A jump ends a group of instructions that start together, on average when it is half full.
        jumps, width = is_loop + mix["jump", 0], core.instructions_per_cycle
        busy["instructions", ""] = (mix["instruction", 0] + jumps * (width - 1) / 2) / width
        busy["branches", ""] = jumps * core.taken_branch_cycles
        busy["library calls", ""] = mix["libm cycles", 0]
        return busy

    def _add_gambles(self, work: CoreWork, running: Running, wait: float) -> None:
        region, core = running.region, self._machine.core
        blocks = zip(region.blocks, running.chances, strict=True)
        gambles = [(each, chance) for block, chance in blocks for each in block.gambles if chance]
        gambles += [(region.ending, region.width)] if region.ending else []
        for (source, test), times in gambles:
            # A wrong guess is found out only once the test's operands are there. The probe's test is one load.
            tested = self._latency(test) - self._latencies["integer_load"] + wait * region.width / len(gambles)
            misses = running.iterations * times * self._rarity(source)
            work.gambles[source] += misses * (core.branch_miss_cycles + max(tested, 0.0))

    def _add_swings(self, work: CoreWork, running: Running, cycles_per_instruction: float) -> None:
        blocks, chances = running.region.blocks, running.chances
        below, arms = [0.0] * len(blocks), defaultdict[int, list[float]](list)
        for at, block in reversed(list(enumerate(blocks))) if any(each.gambles for each in blocks) else ():
            if block.gambles and arms[at]:
                gap = max(arms[at]) - (min(arms[at]) if arms[at][1:] else 0.0)
                source = block.gambles[-1].source
                work.swings[source] += running.iterations * chances[at] * gap * min(2 * self._rarity(source), 1.0)
            called = sum(count * self._call_size(name[1:]) for name, count in block.calls if name[1:] in _LIBM)
            below[at] += chances[at] * (block.mix.get(("instruction", 0), 0) + called) * cycles_per_instruction
            if at:
                below[block.dominator] += below[at]
            if 0 < chances[at] < chances[block.dominator]:
                arms[block.dominator].append(below[at] / chances[at])
