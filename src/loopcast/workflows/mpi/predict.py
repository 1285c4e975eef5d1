"""`predict` for an MPI program: count all ranks, time a few alone, and simulate the messages between them."""

from dataclasses import dataclass, field, replace
from functools import partial

from loopcast.execute.placement import Cluster
from loopcast.execute.run import Invocation
from loopcast.results.ranks import Network
from loopcast.results.schema import Assumption, Result
from loopcast.timing.representatives import represent
from loopcast.timing.steps import skipped
from loopcast.workflows import calibrate
from loopcast.workflows.answer import answer
from loopcast.workflows.counting import Counted
from loopcast.workflows.formulas import add_formulas
from loopcast.workflows.mpi import answer as ranked
from loopcast.workflows.mpi.clocks import Clocks, run_clocks, survey
from loopcast.workflows.mpi.compute import (
    Compute,
    fitting,
    model_ranks,
    per_counter,
    sample_ranks,
    static_work,
)
from loopcast.workflows.mpi.counting import Census, census
from loopcast.workflows.mpi.programs import require_simulable
from loopcast.workflows.mpi.runners import Simulator, ThreadsInCalls, findings_of, spans
from loopcast.workflows.profile import new_result
from loopcast.workflows.program import Program
from loopcast.workflows.question import Question
from loopcast.workflows.settling import Settling
from loopcast.workflows.timing import Timing
from loopcast.workflows.watching import open_reason


@dataclass(frozen=True)
class _Timed:
    time: Timing
    compute: Compute = field(default_factory=Compute)
    clocks: Clocks | None = None
    steps: int = 0


def predict(
    program: Program, invocation: Invocation, question: Question, cluster: Cluster, measured: Network | None = None
) -> Result:
    """`measured` is the network to assume, where the `cluster` does not name one."""
    require_simulable(program)
    machine = question.machine
    per_node = cluster.per_node(invocation.threads or 1, machine.cores if machine else None)
    described = machine or (calibrate.remembered(program.workshop) if question.time == "model" else None)
    measured = measured or (described.network if described else None)
    simulator = Simulator(program, invocation, question.budget, cluster.ranks, per_node, cluster.network(measured))
    settling = Settling(program, simulator, question)
    draft = partial(_answer, program, simulator, Timing())
    found = census(program, simulator, settling, draft, timed=question.time != "none")
    timed, best = _time(program, simulator, found, question), found.best
    time = settling.widened(found.reduced.counted, timed.time)
    time = replace(time, seen={**time.seen, **settling.evidence.seen(best.counted)})

    result = _answer(program, simulator, time, best.counted)
    settling.evidence.cite(result, best.counted)
    result.minicore_seconds = found.reduced.counted.outcome.main_seconds
    summary = ranked.add_counts(result, program, simulator, best.counted, best.traffic, time.seen)
    if not timed.clocks:
        result.assumptions.append(_UNCHECKED)
    elif time.seconds is not None:
        ranked.add_times(result, best.counted, timed.clocks)
        summary.sampled_ranks, summary.steps = sorted(timed.compute.costs), timed.steps
        summary.simulated_steps = timed.steps - skipped(timed.clocks.plan)
        result.assumptions += _assumptions(simulator, timed.compute, measured)
        if timed.compute.model:
            timed.compute.model.complete(result, is_fallback=question.time == "sampled")
            result.roofline = None  # It would be of one rank.
    result.executed_seconds = simulator.executed
    return result


def _answer(program: Program, simulator: Simulator, time: Timing, counted: Counted) -> Result:
    result = new_result(program, "prediction", simulator.invocation.arguments)
    result.ranks = simulator.ranks
    answer(result, program.survey.catalogue, program.survey.names, counted, simulator.flags, time)
    add_formulas(result, program, ranked.agreed_inputs(counted))
    return result


def _time(program: Program, simulator: Simulator, found: Census, question: Question) -> _Timed:
    """The messages are simulated even where no time is asked for, to look for a deadlock."""
    counted, traffic, is_timed = found.reduced.counted, found.reduced.traffic, question.time != "none"
    time, ranks = Timing(steps=found.steps), findings_of(counted.outcome).ranks
    if found.open and (is_timed or found.best is found.reduced):
        time = replace(time, reason=open_reason(simulator, found.open, verb="could not be followed on all ranks"))
    representatives = represent([rank.counters for rank in ranks], per_counter(counted, static_work(counted)))
    chosen = list(dict.fromkeys(representatives)) if is_timed and not time.reason else []
    is_sampled = question.time == "sampled" and fitting(program, counted) > 0
    too_slow = f"The simulation did not end within the budget of {question.budget:g} s. Raise --budget."
    if not (steps := survey(simulator, counted, traffic, chosen * is_sampled)):
        return _Timed(replace(time, reason=too_slow if chosen else time.reason))

    compute, job = Compute(), steps.job
    if chosen and is_sampled:
        compute = sample_ranks(program, simulator, counted, chosen, steps.logs)
    elif chosen:
        machine = question.machine or calibrate.this_machine(program.workshop)
        compute = model_ranks(program, counted, chosen, machine, simulator.ranks_per_node)
    if compute.costs:
        costs = [per_counter(counted, compute.costs[rank]) for rank in chosen]
        tables = [chosen.index(rank) for rank in representatives]
        job = replace(job, costs=costs, table_of_rank=tables, jitter=compute.jitter)
    time = replace(time, seen=compute.seen, reason=time.reason or compute.reason)
    try:
        clocks = run_clocks(simulator, counted, job)
    except ThreadsInCalls as error:
        return _Timed(replace(time, reason=str(error) if compute.costs else time.reason))
    if not clocks or not compute.costs:
        return _Timed(replace(time, reason=too_slow if compute.costs else time.reason), clocks=clocks)
    seconds, bounds = ranked.whole_time(clocks, compute, simulator.network.startup_seconds)
    blocks = ranked.block_seconds(simulator, counted, traffic, compute, clocks, representatives)
    time = replace(time, seconds=seconds, range=bounds, method="sampled" if is_sampled else "model", blocks=blocks)
    return _Timed(time, compute, clocks, steps.steps)


_UNCHECKED = Assumption(
    "deadlock-unchecked", None, None, "The messages were not simulated to the end, and no deadlock is assumed."
)


def _assumptions(simulator: Simulator, compute: Compute, measured: Network | None) -> list[Assumption]:
    network, ranks = simulator.network, sorted(compute.costs)
    texts = {}
    if not compute.model:
        texts["sampled-ranks"] = (
            f"Compute time is sampled on rank{'s' * bool(ranks[1:])} {spans(ranks)}, without the numbers that other "
            "ranks would send." + " Each rank is held up now and then, as the samples were." * bool(compute.jitter)
        )
    if compute.sharing < simulator.ranks_per_node:
        texts["shared-bandwidth"] = (
            f"Only {compute.sharing} of a node's {simulator.ranks_per_node} ranks could be run at once here. Each is "
            "taken to get as much memory bandwidth on a full node."
        )
    if network.source == "default" and simulator.ranks > 1:
        texts["default-network"] = (
            "The network is a typical one. Give yours with --latency and --bandwidth, --platform or --machine."
        )
    elif network.source == "measured" and measured and simulator.nodes > 1 and measured.latency is None:
        texts["default-network"] = "The network was measured within one node. Between nodes, it is a typical one."
    if not network.startup_seconds:
        texts["launch-time"] = "The time that it takes to launch the ranks is left out."
    return [Assumption(name, None, None, text) for name, text in texts.items()]
