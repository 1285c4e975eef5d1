"""Which probes to time, and the machine that their times describe. The probes are in execute/calibration."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple, get_args

from loopcast.analysis.model.chains import LIBM
from loopcast.analysis.model.routines import ROUTINES
from loopcast.execute.host import Host
from loopcast.results.machine import Conflict, Core, Level, Machine, Operation, Operations, Pages, Tlb, Width
from loopcast.timing.model.traffic import TLB_EDGE

LINE, PAGE = 64, 4096
_CALLS = [*LIBM, *"rand random drand48 malloc memcpy other print_number".split()]
_WIDTHS: tuple[Width, ...] = get_args(Width)
_PAGE_COUNTS = [round(16 * 2 ** (step / 8)) for step in range(77)]
_CROWDINGS = (2, 4, 8, 16, 32, PAGE // LINE)
_LAYOUTS = ("scattered", "contiguous")
_FIRST_TLB_AT_MOST = 256  # Pages. So many lines still fit in any first cache.
_ALL_MISS = 2.5  # Pages, in times the entries of a TLB.
_PARTS_OF_CACHE = (1 / 8, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 7 / 8, 1, 9 / 8, 3 / 2, 2, 3, 4)
_STENCILS = [f"stencil{points}" for points in (2, 3, 5, 9, 15)]
_CHASE, _UPDATE = 1, 2  # As in memory.c.
_WINDOW_CHAIN, _BESIDE_CHAIN = 48, 5  # As in core.c.


class Probe(NamedTuple):
    name: str
    size: int = 0
    detail: int = 0


Times = Callable[..., float]  # From a probe's fields to its nanoseconds per operation.


def _whole_lines(size: float) -> int:
    return int(size) // (8 * LINE) * (8 * LINE)


def _working_sets(host: Host) -> list[int]:
    """For each level, a size that is well inside it and well beyond the one before."""
    sizes = [size for size, _ in host.caches]
    inside = [sizes[0] / 2, *(math.sqrt(below * size) for below, size in pairwise(sizes))]
    beyond = min(max(8 * sizes[-1], 128 << 20), 1 << 30, host.memory_bytes / 8)
    return [_whole_lines(size) for size in (*inside, beyond)]


def _shares(host: Host) -> list[int]:
    """The same for each of many cores that work at once."""
    sharing = [*(min(cores, host.cores) for _, cores in host.caches), host.cores]
    return [_whole_lines(size / cores) for size, cores in zip(_working_sets(host), sharing, strict=True)]


def _about(host: Host, cache: int) -> list[int]:
    """Sizes across the edge of a cache."""
    inside, beyond = _working_sets(host)[cache : cache + 2]
    sizes = (_whole_lines(part * host.caches[cache][0]) for part in _PARTS_OF_CACHE)
    return [inside, *(size for size in sizes if inside < size < beyond), beyond]


def probes(host: Host) -> list[Probe]:
    """Those that fork come first, while there is little memory to copy."""
    listed = [Probe("read_together", size, host.cores) for size in _shares(host)]
    for name in Operations.__struct_fields__:
        listed += [Probe(f"{name}{width}{kind}") for width in _WIDTHS for kind in ("", "_chain")]
    listed += [
        Probe(name) for name in ("instruction", "mixed", "taken_branch", "window", "balanced", "busy_chain", "branch")
    ]
    listed += [Probe("round_trip_chain"), Probe("branch", 0, 1), Probe("fault", 32 << 20)]
    listed += [Probe(f"call_{name}") for name in (*_CALLS, *(f"{name}_chain" for name in LIBM))]
    # Before the large buffers, which use up the stray pages that the system gives a small program.
    listed += [Probe("crowded", crowding, writes) for crowding in _CROWDINGS for writes in (0, 1)]
    for layout in _LAYOUTS:
        listed += [Probe(f"{layout}_pages", count, writes) for writes in (0, 1) for count in _PAGE_COUNTS]
        listed.append(Probe(f"{layout}_far_pages"))
    for size in reversed(_working_sets(host)):
        listed += [
            Probe(name, size)
            for name in ("copy_lines", "update_lines", "read_lines", "read_one_stream", "strided", "scattered")
        ]
        listed += [
            *(Probe("scattered", size, how) for how in (_CHASE, _UPDATE)),
            *(Probe(name, size) for name in _STENCILS),
        ]
    listed += [Probe("read_lines", size) for at in range(len(host.caches)) for size in _about(host, at)]
    listed += [Probe(f"blas_{name}") for name in ROUTINES]  # Last, since the library may start threads.
    return list(dict.fromkeys(listed))


def _rounded(value: float) -> float:
    return float(f"{max(value, 1e-3):.3g}")


def _overlap(together: float, first: float, second: float) -> float:
    """The inverse of `core.overlapped`."""
    longer, shorter = max(first, second), min(first, second)
    return round(min(max(1 - (together - longer) * longer / shorter**2, 0.0), 1.0), 2)


def _crossing(sizes: Sequence[int], times: Sequence[float], mark: float) -> float:
    """The size beyond which the times stay above `mark`."""
    for (size, time), (larger, longer) in reversed(list(pairwise(zip(sizes, times, strict=True)))):
        if time < mark <= longer:
            return float(size * (larger / size) ** ((mark - time) / (longer - time)))
    return sizes[-1] if times[-1] < mark else sizes[0]


def _edge(host: Host, cache: int, ns: Times) -> tuple[float, float, float]:
    """Where a cache begins to miss, misses half and always does, in times its size: lines through the quartiles."""
    if cache == len(host.caches):
        return 1.0, 1.0, 1.0
    sizes = _about(host, cache)
    times = [ns("read_lines", size) for size in sizes]
    marks = (times[0] + part * (times[-1] - times[0]) for part in (0.25, 0.5, 0.75))
    low, half, high = sorted(_crossing(sizes, times, mark) / host.caches[cache][0] for mark in marks)
    return _rounded(low * low / half), _rounded(half), _rounded(high * high / half)


def _operations(ns: Times, cycle: float) -> Operations:
    def measured(name: str, less: float = 0.0) -> Operation | None:
        rates = {width: _rounded(cycle / ns(name + width)) for width in _WIDTHS if ns(name + width)}
        if not rates:
            return None
        narrowest = next(iter(rates))
        chain = ns(f"{name}{narrowest}_chain") or ns("integer_load64_chain")
        return Operation(latency=_rounded(chain / cycle - less), per_cycle={"64": rates[narrowest], **rates})

    add = ns("add64_chain") / cycle
    extras = {"root": add, "root_single": add, "store": add, "integer_divide": 1.0}  # What else is in their chains.
    found = {name: each for name in Operations.__struct_fields__ if (each := measured(name, extras.get(name, 0.0)))}
    by_element = Operation(latency=2 * found["load"].latency, per_cycle={"64": found["shuffle"].per_cycle["64"] / 2})
    return Operations(**{"fused": found["multiply"], "gather": by_element, **found})


def _core(ns: Times, cycle: float) -> Core:
    chain = _WINDOW_CHAIN / 2 * (ns("add64_chain") + ns("multiply64_chain"))
    busiest = max(ns("add64"), ns("multiply64"), ns("load64"))
    beside = (_BESIDE_CHAIN + 0.5) * busiest, (2 * _BESIDE_CHAIN + 1) * ns("mixed")
    return Core(
        ghz=_rounded(1 / cycle),
        instructions_per_cycle=_rounded(cycle / ns("instruction")),
        vector_instructions_per_cycle=_rounded(cycle / ns("mixed")),
        window=round(_WINDOW_CHAIN * chain / ns("window")),
        taken_branch_cycles=_rounded(ns("taken_branch") / cycle),
        branch_miss_cycles=_rounded(2 * (ns("branch", 0, 1) - ns("branch")) / cycle),
        overlap=_overlap(ns("balanced"), busiest, busiest),
        chain_overlap=_overlap(ns("busy_chain"), chain / _WINDOW_CHAIN, max(beside)),
        transfer_cycles=_rounded((ns("round_trip_chain") / 2 - ns("convert128_chain")) / cycle),
    )


def _levels(host: Host, ns: Times) -> list[Level]:
    sets, sizes = _working_sets(host), [size for size, _ in host.caches]
    levels: list[Level] = []
    names = [*(f"L{number + 1}" for number in range(len(sizes))), "memory"]
    sharing = [*(cores for _, cores in host.caches), host.cores]
    for name, size, used, share, cores in zip(
        names, [*sizes, host.memory_bytes], sets, _shares(host), sharing, strict=True
    ):
        read, copy = ns("read_lines", used), ns("copy_lines", used)
        stencil = min(_STENCILS, key=lambda name: abs(math.log(ns(name, sets[0]) / copy)))
        misses_from, misses_half, misses_until = _edge(host, len(levels), ns)
        level = Level(
            name=name, bytes=size, misses_from=misses_from, misses_half=misses_half, misses_until=misses_until,
            shared_by=cores,
            read_gb_per_s=_rounded(LINE / read),
            write_gb_per_s=_rounded(LINE / max(copy - read, read / 2)),
            update_gb_per_s=_rounded(LINE / max(ns("update_lines", used) - read, read / 2)),
            one_stream_gb_per_s=_rounded(LINE / ns("read_one_stream", used)),
            all_cores_gb_per_s=_rounded(LINE / ns("read_together", share, host.cores)),
            strided_ns=_rounded(ns("strided", used)),
            random_ns=_rounded(ns("scattered", used)),
            latency_ns=_rounded(ns("scattered", used, _CHASE)),
            random_update_ns=_rounded(ns("scattered", used, _UPDATE)),
            overlap=_overlap(ns(stencil, used), ns(stencil, sets[0]), copy),
        )  # fmt: skip
        levels.append(level)
    return levels


def _tlb(ns: Times, layout: str, counts: list[int]) -> Tlb:
    def step(writes: int) -> tuple[int, float]:
        """Where misses begin, and what one costs."""
        times = [ns(f"{layout}_pages", count, writes) for count in counts]
        hit, miss = median(times[:5]), median(times[-5:])
        entries = _crossing(counts, times, (hit + miss) / 2) / 2 ** (1 / TLB_EDGE)
        # Far beyond the entries, the page tables themselves leave the caches.
        nearest = sorted(zip(counts, times, strict=True), key=lambda pair: abs(pair[0] - _ALL_MISS * entries))
        return round(entries), _rounded(median(time for _, time in nearest[:3]))

    return Tlb(*step(0), *step(1))


def _tlbs(ns: Times, layout: str) -> list[Tlb]:
    ranges = groupby(_PAGE_COUNTS, lambda count: count > _FIRST_TLB_AT_MOST)
    tlbs = [_tlb(ns, layout, [*counts]) for _, counts in ranges]
    tlbs[-1].far_miss_ns = _rounded(ns(f"{layout}_far_pages"))
    return tlbs


def machine_from(host: Host, march: str, rounds: Sequence[Mapping[Probe, float]]) -> Machine:
    """Each figure is the median of its rounds, which lie seconds apart, so a burst of other work does not move it."""

    def ns(name: str, size: int = 0, detail: int = 0) -> float:
        return median(each[Probe(name, size, detail)] for each in rounds)

    cycle = ns("integer64_chain")
    spreads = [median(abs(each[probe] / ns(*probe) - 1) for each in rounds) for probe in rounds[0] if ns(*probe)]
    *partial, whole = (Conflict(each, *(_rounded(ns("crowded", each, how)) for how in (0, 1))) for each in _CROWDINGS)
    feeding = ns("add64_chain") + ns("multiply64_chain")  # What leads from one call's result to the next's argument.
    return Machine(
        format=1, kind="machine", processor=host.processor, march=march, cores=host.cores,
        noise=round(min(sum(spreads) / len(spreads), 1.0), 3), core=_core(ns, cycle), operations=_operations(ns, cycle),
        line_bytes=LINE, conflict_ns=whole.read_ns, write_conflict_ns=whole.write_ns, partial_conflicts=partial,
        levels=_levels(host, ns),
        pages=Pages(PAGE, _rounded(ns("fault", 32 << 20)), *(_tlbs(ns, layout) for layout in _LAYOUTS)),
        call_latencies_ns={name: _rounded(ns(f"call_{name}_chain") - feeding) for name in LIBM},
        blas_gflops={name: _rounded(1 / ns(f"blas_{name}")) for name in ROUTINES if ns(f"blas_{name}")},
        calls_ns={name: _rounded(ns(f"call_{name}")) for name in _CALLS},
    )  # fmt: skip
