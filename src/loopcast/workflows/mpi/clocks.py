"""From the ranks' counts to their times: surveys the steps, and simulates those that stand for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from loopcast.analysis.mpi_calls import COMMUNICATING
from loopcast.analysis.traffic import Traffic
from loopcast.execute.placement import IDEAL
from loopcast.execute.simulation import MOST_STEPS, Findings, Job, Mode
from loopcast.results.ranks import Network
from loopcast.timing.steps import plan_steps
from loopcast.workflows.counting import Counted
from loopcast.workflows.mpi.compute import per_counter, static_work
from loopcast.workflows.mpi.runners import Deadlock, Simulator, findings_of

_FEWEST_PASSES = 6  # On each rank. Fewer leave nothing to skip.
_MOSTLY = 0.5  # An inner loop that also runs once before the steps must not cut them up.
# Doubts that may differ between two runs.
_FICKLE = ("clock", "entropy", "unknown", "address", "order", "arrival", "wildcard")


@dataclass(frozen=True)
class Survey:
    job: Job  # For timing, still without costs.
    steps: int
    logs: dict[int, bytes]


@dataclass(frozen=True)
class Clocks:
    actual: Findings
    ideal: Findings | None  # On a network that takes no time.
    plan: Sequence[int]


def _simulate(
    simulator: Simulator, counted: Counted, doing: str, job: Job, network: Network | None = None
) -> Findings | None:
    counting = counted.minicore.data[0]
    inputs, counters = counted.limit_inputs(counting.limits), len(counting.counters) * bool(job.costs)
    outcome = simulator.simulate(doing, counted.minicore.executable, job, inputs, counters, network=network)
    return None if outcome.stopped_by or outcome.status else outcome.findings


def _step_loops(simulator: Simulator, counted: Counted, traffic: Traffic) -> list[int]:
    """The outermost loops that communicate and repeat. There are none unless every run makes the same calls."""
    fickle = sum(note.bit for note in counted.notes if note.kind in _FICKLE) & traffic.felt_doubts
    if not traffic.mutable or any(doubts & fickle for doubts in traffic.site_doubts.values()):
        return []
    ranks, numbers = findings_of(counted.outcome).ranks, {loop: at for at, loop in enumerate(simulator.loops)}
    repeating = {
        key: number
        for key in counted.outline.loops
        if (number := numbers.get((counted.origin(key[0]), key[1]))) is not None
        if max(rank.passes[number] for rank in ranks) >= _FEWEST_PASSES
    }
    owners = counted.load.owners(repeating)
    return sorted({number for key, number in repeating.items() if owners[key].get(key, 0.0) > _MOSTLY})


def survey(simulator: Simulator, counted: Counted, traffic: Traffic, logged: Sequence[int]) -> Survey | None:
    """None if the budget runs out."""
    loops, ranks = _step_loops(simulator, counted, traffic), findings_of(counted.outcome).ranks
    steps = max(sum(rank.passes[loop] for loop in loops) for rank in ranks)
    job = Job(Mode.SURVEYING, loops, min(steps + 1, MOST_STEPS), costs=[per_counter(counted, static_work(counted))])
    found = _simulate(simulator, counted, "Comparing the steps", replace(job, logged=logged))
    if not found:
        return None
    sending = [at for at, site in enumerate(simulator.sites) if site.call.pattern in COMMUNICATING]
    calls = sum(rank.tallies[at].calls * _weight(simulator, at) for rank in ranks for at in sending)
    return Survey(Job(Mode.TIMING, loops, plan=plan_steps(found.signatures, found.balances, calls)), steps, found.logs)


def _weight(simulator: Simulator, site: int) -> int:
    """About how many messages a rank's call turns into."""
    pattern = simulator.sites[site].call.pattern
    return simulator.ranks if pattern == "all" else 1 if pattern in ("point", "start") else simulator.ranks.bit_length()


def run_clocks(simulator: Simulator, counted: Counted, job: Job) -> Clocks | None:
    """Without costs in the `job`, it only looks for a deadlock."""
    try:
        actual = _simulate(simulator, counted, "Simulating the network", job)
    except Deadlock:
        if not job.plan:
            raise
        # A step may wait for a message that belongs to the next, so that none can be left out.
        return run_clocks(simulator, counted, replace(job, plan=()))
    if not actual:
        return None
    ideal = _simulate(simulator, counted, "Finding the time spent waiting", job, IDEAL) if job.costs else None
    return Clocks(actual, ideal, job.plan)
