"""What each rank's counts cost in seconds, from samples of a few ranks that run alone."""

import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from loopcast.analysis.outline import Key
from loopcast.errors import ProgramFailure
from loopcast.execute.limits import available_memory
from loopcast.results.machine import Machine
from loopcast.timing.estimates import Seen, estimated_edges
from loopcast.timing.workload import Workload
from loopcast.workflows import timing
from loopcast.workflows.counting import Counted, where
from loopcast.workflows.model import Modelled
from loopcast.workflows.mpi.programs import Alone, traffic_of
from loopcast.workflows.mpi.runners import Replayer, Simulator, findings_of
from loopcast.workflows.program import Program
from loopcast.workflows.runner import require_success
from loopcast.workflows.threads import too_many_threads
from loopcast.workflows.timing import Timing
from loopcast.workflows.watching import open_reason

_MOST_STARVED = 0.5  # A part of the work.
BlockCosts = Mapping[Key, float]  # Of one execution.


@dataclass(frozen=True)
class Compute:
    costs: dict[int, BlockCosts] = field(default_factory=dict)  # By representative.
    less: float = 0.0  # How far the range reaches each way, as parts of the time.
    more: float = 0.0
    jitter: float = 0.0
    model: Modelled | None = None  # The first representative's, where they were not sampled.
    sharing: int = 1  # How many ranks ran at once.
    seen: Seen = field(default_factory=dict)
    reason: str | None = None  # Why there are no costs.


def of_rank(counted: Counted, rank: int) -> Counted:
    own = findings_of(counted.outcome).ranks[rank]
    report = counted.outcome.report._replace(counters=own.counters, peak_bytes=own.peak_bytes)
    return replace(counted, outcome=replace(counted.outcome, report=report))


def static_work(counted: Counted) -> BlockCosts:
    return {key: block.work for key, block in counted.outline.blocks.items()}


def per_counter(counted: Counted, costs: BlockCosts) -> list[float]:
    return [
        sum(times * costs.get((edge.function, edge.target), 0.0) for edge, times in edges.items())
        for edges in counted.minicore.data[0].counters
    ]


def fitting(program: Program, counted: Counted) -> int:
    """How many ranks this machine's memory holds."""
    return available_memory() // max(counted.peak_bytes(program.survey.catalogue), 1)


def sample_ranks(
    program: Program, simulator: Simulator, counted: Counted, ranks: Sequence[int], logs: Mapping[int, bytes]
) -> Compute:
    share, starved = _starved(counted, traffic_of(program, counted.depth).starved)
    if reason := too_many_threads(counted) or starved:
        return Compute(reason=reason)
    cores = len(os.sched_getaffinity(0)) // max(counted.outcome.report.threads, 1)
    sharing, times = max(min(simulator.ranks_per_node, cores, fitting(program, counted)), 1), []
    for rank in ranks:
        if rank not in logs:
            return Compute(reason=f"Rank {rank}'s control depends on too much received data for it to be timed alone.")
        own = of_rank(counted, rank)
        time = _time_alone(Alone(program), Replayer(simulator, program, logs[rank], sharing), own, rank)
        if time.seconds is None:
            return Compute(reason=time.reason)
        times.append((rank, own, replace(time, blocks=own.load.seconds_per_block(time.seconds, time.sampled))))
    found = _compute(times, sharing)
    return replace(found, less=math.hypot(found.less, share), more=math.hypot(found.more, share))


def _starved(counted: Counted, branches: Collection[Key]) -> tuple[float, str | None]:
    """The part of the work that received numbers decide on, which a rank alone lacks; and a reason, if it is large."""
    load = Workload(counted.outline, estimated_edges(counted.load, counted.notes, {}))
    cuts = [note for note in counted.notes if note.block in branches and note.loop not in counted.settled]
    share = sum(load.block_work[key] for key in {key for note in cuts for key in note.stake}) / (load.total or 1)
    if share < _MOST_STARVED:
        return share, None
    place = where(max(cuts, key=lambda note: sum(load.block_work[key] for key in note.stake)).place)
    return share, (
        f"The time depends on the branch at {place}, which tests numbers that ranks send each other. A rank that is "
        "timed alone does not have them. `profile --np` times a real run."
    )


def model_ranks(program: Program, counted: Counted, ranks: Sequence[int], machine: Machine, sharing: int) -> Compute:
    owns = [of_rank(counted, rank) for rank in ranks]
    models = [Modelled(program, own, machine, {}, sharing) for own in owns]
    times = [model.timing() for model in models]
    if reason := next((time.reason for time in times if time.reason), None):
        return Compute(reason=reason)
    return replace(_compute(list(zip(ranks, owns, times, strict=True)), sharing), model=models[0])


def _compute(times: list[tuple[int, Counted, Timing]], sharing: int) -> Compute:
    ends = [[(end or 0.0) / (time.seconds or 1) for end in time.range or ()] for _, _, time in times]
    return Compute(
        _block_costs({rank: (own, time.blocks or {}) for rank, own, time in times}),
        less=1 - min(low for low, _ in ends), more=max(high for _, high in ends) - 1, sharing=sharing,
        jitter=min(time.jitter for _, _, time in times),
        seen={key: ways for _, _, time in reversed(times) for key, ways in time.seen.items()},
    )  # fmt: skip


def _block_costs(spent: Mapping[int, tuple[Counted, Mapping[Key, float]]]) -> dict[int, BlockCosts]:
    """A block that a representative never ran costs what it did on another, or else what its work suggests."""
    known = {
        rank: {key: seconds[key] / times for key, times in own.load.counts.items() if times and key in seconds}
        for rank, (own, seconds) in spent.items()
    }
    own, seconds = next(iter(spent.values()))
    rate = sum(seconds.values()) / (own.load.total or 1)
    others = {key: rate * work for key, work in static_work(own).items()}
    others |= {key: cost for costs in known.values() for key, cost in costs.items()}
    return {rank: others | costs for rank, costs in known.items()}


def _time_alone(program: Alone, runner: Replayer, counted: Counted, rank: int) -> Timing:
    samplers = timing.samplers_for(program, counted)
    plan = timing.plan_for(samplers, counted)
    if plan.open:  # It would have to run for real, and alone it lacks the other ranks' numbers.
        return Timing(reason=open_reason(runner, plan.open[0], verb="could not be followed on all ranks"))
    try:
        if plan.sampled and (sampled := timing.sample(program, runner, counted, samplers, plan)):
            return sampled
        whole = samplers.build([], [])
        outcome = runner.run("Running one rank", whole.executable, inputs=counted.limit_inputs(whole.data.limits))
        require_success(outcome, any_status=counted.has_free_status)
    except ProgramFailure as error:
        said = str(error).partition(" It ")[0]
        return Timing(reason=f"Rank {rank} cannot be timed without the data that other ranks send it. {said}")
    if outcome.stopped_by:
        return timing.stopped(runner, outcome, 0.0, f"No part of rank {rank}'s work can be skipped, and it")
    return timing.measured(outcome)
