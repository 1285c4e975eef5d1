"""What the simulations found, as the parts of a result that are about ranks."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from loopcast.analysis.outline import Key
from loopcast.analysis.traffic import Traffic
from loopcast.execute.channel import Flag
from loopcast.execute.simulation import Findings, RankReport
from loopcast.results.ranks import RankRow, Ranks, spread
from loopcast.results.schema import LoopRow, Result
from loopcast.timing.estimates import Seen, estimated_edges
from loopcast.toolchain import mpi
from loopcast.workflows import probes
from loopcast.workflows.counting import Counted
from loopcast.workflows.counts import Counts
from loopcast.workflows.mpi.clocks import Clocks
from loopcast.workflows.mpi.compute import Compute, of_rank
from loopcast.workflows.mpi.counted import grouped
from loopcast.workflows.mpi.rows import blank_rows
from loopcast.workflows.mpi.runners import Simulator, findings_of
from loopcast.workflows.program import Program

_NETWORK_DOUBT = 0.3  # How far a real network's time may be from that of its latency and bandwidth.


def used_sites(counted: Counted) -> list[int]:
    ranks = findings_of(counted.outcome).ranks
    return [at for at in range(len(ranks[0].tallies)) if any(rank.tallies[at].calls for rank in ranks)]


def agreed_inputs(counted: Counted) -> list[int]:
    """The output of the probes (workflows/probes.py), without the inputs on which ranks differ."""
    found, words = findings_of(counted.outcome), list[int]()
    for at in range(0, probes.WORDS, 2):
        words += found.most[at : at + 2] if found.most[at : at + 2] == found.least[at : at + 2] else (0, 0)
    return words


def _like(ranks: Sequence[RankReport]) -> list[int]:
    """For each rank, the first that has the same counters."""
    first: dict[tuple[int, ...], int] = {}
    return [first.setdefault(tuple(rank.counters), number) for number, rank in enumerate(ranks)]


def add_counts(
    result: Result, program: Program, simulator: Simulator, counted: Counted, traffic: Traffic, seen: Seen
) -> Ranks:
    ranks, used, rows, survey = (
        findings_of(counted.outcome).ranks,
        used_sites(counted),
        blank_rows(program),
        program.survey,
    )
    ran = [note for note in counted.outline.notes if counted.load.counts[note.block]]
    doubts = sum({note.bit for note in (*ran, *counted.notes)})
    for at in used:
        rows[at].calls = sum(rank.tallies[at].calls for rank in ranks)
        rows[at].bytes = sum(rank.tallies[at].bytes for rank in ranks)
        is_doubted = traffic.site_doubts.get(simulator.sites[at], 0) & doubts
        rows[at].exact = not is_doubted and not (Flag.VIEW_DIFFERS | Flag.THREADS_VARY) & counted.outcome.report.flags

    @cache
    def loops_of(rank: int) -> list[LoopRow]:
        edges = estimated_edges(of_rank(counted, rank).load, counted.notes, seen)
        return Counts(survey.catalogue, survey.names, edges, counted.origin).loop_rows(set())

    peaks, per_node = [survey.catalogue.static_bytes + rank.peak_bytes for rank in ranks], simulator.ranks_per_node
    fullest = max(sum(peaks[at : at + per_node]) for at in range(0, len(peaks), per_node))
    result.ranks, result.messages = len(ranks), [rows[at] for at in used]
    result.mpi = Ranks(
        library=mpi.simgrid().name, ranks_per_node=per_node, nodes=simulator.nodes, network=simulator.network,
        peak_bytes=spread(peaks), node_bytes=fullest,
        per_rank=[RankRow(rank=number, peak_bytes=peak) for number, peak in enumerate(peaks)],
        counts=grouped(
            (number, loops_of(like), [rank.tallies[at].calls for at in used], [rank.tallies[at].bytes for at in used])
            for number, (rank, like) in enumerate(zip(ranks, _like(ranks), strict=True))
        ),
    )  # fmt: skip
    return result.mpi


def whole_time(clocks: Clocks, compute: Compute, startup: float) -> tuple[float, tuple[float, float]]:
    def end(found: Findings) -> float:
        return max(rank.compute_seconds + rank.call_seconds for rank in found.ranks)

    seconds = end(clocks.actual)
    computing = min(end(clocks.ideal), seconds) if clocks.ideal else seconds
    rest = _NETWORK_DOUBT * (seconds - computing + startup)
    less, more = (math.hypot(part * computing, rest) for part in (compute.less, compute.more))
    return seconds + startup, (max(seconds + startup - less, 0.0), seconds + startup + more)


def _site_seconds(found: Findings) -> list[float]:
    """The mean rank's. Calls in skipped steps share their rank's time as the simulated ones do."""
    totals = [0.0] * len(found.ranks[0].tallies)
    for rank in found.ranks:
        weights = [each.seconds * each.calls / (each.simulated or 1) for each in rank.tallies]
        scale = rank.call_seconds / (sum(weights) or 1) / len(found.ranks)
        totals = [total + scale * weight for total, weight in zip(totals, weights, strict=True)]
    return totals


def add_times(result: Result, counted: Counted, clocks: Clocks) -> None:
    assert result.mpi
    for row, rank in zip(result.mpi.per_rank, clocks.actual.ranks, strict=True):
        row.compute_seconds = rank.compute_seconds
        if clocks.ideal:  # The simulator's precision is a nanosecond.
            row.waiting_seconds = min(round(clocks.ideal.ranks[row.rank].call_seconds, 9), rank.call_seconds)
        row.communication_seconds = rank.call_seconds - (row.waiting_seconds or 0.0)
    for name in ("compute_seconds", "communication_seconds", *["waiting_seconds"] * bool(clocks.ideal)):
        setattr(result.mpi, name, spread([getattr(row, name) for row in result.mpi.per_rank]))
    seconds, waiting = _site_seconds(clocks.actual), _site_seconds(clocks.ideal) if clocks.ideal else None
    for message, at in zip(result.messages, used_sites(counted), strict=True):
        message.seconds, message.waiting_seconds = seconds[at], min(waiting[at], seconds[at]) if waiting else None


def block_seconds(
    simulator: Simulator, counted: Counted, traffic: Traffic, compute: Compute, clocks: Clocks,
    representatives: Sequence[int],
) -> dict[Key, float]:  # fmt: skip
    """The mean rank's in each block, its MPI calls included."""
    ranks, spent = findings_of(counted.outcome).ranks, defaultdict[Key, float](float)
    for chosen, costs in compute.costs.items():
        group = [rank.counters for rank, its in zip(ranks, representatives, strict=True) if its == chosen]
        for edges, column in zip(counted.minicore.data[0].counters, zip(*group, strict=True), strict=True):
            for (function, _, target), times in edges.items():
                spent[function, target] += times * sum(column) * costs.get((function, target), 0.0) / len(ranks)
    for at, seconds in enumerate(_site_seconds(clocks.actual)):
        blocks = {key: counted.load.counts[key] for key in traffic.blocks.get(simulator.sites[at], ())}
        for key, times in blocks.items():
            spent[key] += seconds * times / (sum(blocks.values()) or 1)
    return spent
