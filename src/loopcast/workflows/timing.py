"""From a counted run to its time, by sampling."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Literal

from loopcast.analysis.lanes import Lanes
from loopcast.analysis.outline import Key
from loopcast.execute.run import Outcome
from loopcast.timing import sampling
from loopcast.timing.estimates import Seen
from loopcast.timing.marks import Mark, Trace, sampler_inputs
from loopcast.timing.parts import find_parts
from loopcast.timing.plan import Plan, decisive_cuts, make_plan, repeating_loops
from loopcast.workflows import variants
from loopcast.workflows.counting import Counted
from loopcast.workflows.program import Program, Variant
from loopcast.workflows.runner import Runner, ending, failure, require_success

_WORTH_OBSERVING = 5e-4  # The part of all executed blocks that are estimates.
_OBSERVING_EFFORT, _OBSERVING_COST = 0.25, 0.02  # Beside sampling's, and beside the run's time.
_ENOUGH_TO_BALANCE = 20


@dataclass(frozen=True)
class Timing:
    seconds: float | None = None
    range: tuple[float, float | None] | None = None
    method: Literal["sampled", "model", "measured"] | None = None
    sampled: dict[Key, float] = field(default_factory=dict)
    steps: dict[Key, int] = field(default_factory=dict)  # Passes through open loops, in a real run that ended.
    reason: str | None = None  # Why there is no figure.
    seen: Seen = field(default_factory=dict)
    blocks: dict[Key, float] | None = None  # Each one's own seconds, where the model gives them.
    jitter: float = 0.0  # As timing/jitter.py defines it.


TOO_LARGE = Timing(reason="The run needs more memory than this machine has free, so it cannot be timed here.")


def samplers_for(program: Program, counted: Counted, strict: bool = False) -> variants.Samplers:
    decisive = decisive_cuts(counted.load, counted.notes, counted.settled)
    repeating = repeating_loops(counted.load, counted.notes, counted.settled)
    return variants.Samplers(program, counted.depth, list(counted.settled), decisive, strict, repeating)


def plan_for(samplers: variants.Samplers, counted: Counted) -> Plan:
    threads = max(counted.outcome.report.threads, 1)
    return make_plan(
        counted.load, counted.notes, counted.settled, samplers.skeleton_work, threads, set(counted.walked_loops)
    )


def measured(outcome: Outcome) -> Timing:
    found = sampling.estimate(outcome.seconds, [], [])
    return Timing(found.seconds, (found.seconds - found.spread, found.seconds + found.spread), "measured")


def stopped(runner: Runner, outcome: Outcome, real_seconds: float, why: str) -> Timing:
    if outcome.stopped_by == "memory":
        return TOO_LARGE
    return Timing(
        range=(real_seconds, None),
        reason=f"{why} did not end within the budget of {runner.budget:g} s. Raise --budget.",
    )


def sample(
    program: Program, runner: Runner, counted: Counted, samplers: variants.Samplers, plan: Plan
) -> Timing | None:
    """None where it turns out that nothing can be skipped."""
    timing, outcome = _sample(program, runner, counted, samplers, plan)
    if not timing:  # Stale indices may be to blame, so compute them all.
        samplers = samplers_for(program, counted, strict=True)
        if not (plan := plan_for(samplers, counted)).sampled:
            return None
        timing, outcome = _sample(program, runner, counted, samplers, plan)
    if not timing:
        raise failure(f"The program {ending(outcome)} before its work was done, while it was being sampled.", outcome)
    return timing


def _sample(
    program: Program, runner: Runner, counted: Counted, samplers: variants.Samplers, plan: Plan
) -> tuple[Timing | None, Outcome]:
    load, parts = counted.load, find_parts(counted.load, plan.sampled)
    with ThreadPoolExecutor(1) as aside:
        tracing = aside.submit(variants.tracer, program, counted.depth, plan.sampled, parts.of_block)
        sampler, tracer = samplers.build(plan.sampled, []), tracing.result()
    lanes = [_unless_lumpy(counted, *each) for each in zip(plan.sampled, sampler.data.lanes, strict=True)]
    marks, outcome = _place(runner, counted, tracer, parts.work, lanes)
    if outcome.stopped_by:
        return stopped(runner, outcome, 0.0, "Placing the samples"), outcome
    inputs = sampler_inputs(counted.limit_inputs(sampler.data.limits), marks, threads=len(marks) // len(lanes))
    outcome = runner.run("Sampling", sampler.executable, inputs=inputs)
    guesses = counted.open_guesses
    guessing = load.runs_in_loops(note.block for note in guesses) if guesses else {}
    dependent = [number for number, loop in enumerate(plan.sampled) if guessing.get(loop)]
    found = sampling.estimate(outcome.seconds, outcome.report.output, marks, dependent, lanes)
    if outcome.stopped_by:
        real_seconds = 0.0 if found.skipped else found.real_seconds
        return stopped(runner, outcome, real_seconds, "The part that has to really run"), outcome
    if not any(kind == sampling.Kind.SKIPPED for kind in outcome.report.output[4::5]):
        require_success(outcome, any_status=counted.has_free_status)
    doubts = sum(note.bit for note in counted.notes if note.loop not in counted.settled and note.kind != "stop")
    must_finish = [not counted.outline.blocks[loop].doubts & doubts for loop in plan.sampled]
    if outcome.status < 0 or any(must and not did for must, did in zip(must_finish, found.finished, strict=True)):
        return None, outcome
    bounds = max(found.seconds - found.spread, found.real_seconds * found.skipped), found.seconds + found.spread
    method: Literal["sampled", "measured"] = "sampled" if found.skipped else "measured"
    per_loop = dict(zip(plan.sampled, found.per_loop, strict=True))
    timing = Timing(found.seconds, bounds, method, per_loop, jitter=found.jitter)
    # Observing repeats the set-up, so it is left out where that is long.
    is_cheap = outcome.seconds < min(max(2.0, _OBSERVING_COST * found.seconds), runner.left / 2)
    if found.skipped and is_cheap and is_worth_observing(counted):
        timing = replace(timing, seen=_observe(runner, counted, samplers, plan, marks))
    return timing, outcome


def _unless_lumpy(counted: Counted, loop: Key, lanes: Lanes) -> Lanes:
    """With few iterations for each thread, a dynamic schedule cannot even out their times."""
    each = counted.load.counts[counted.outline.loops[loop].body] / counted.load.entries(loop)
    return Lanes("apart") if lanes.kind == "balanced" and each < _ENOUGH_TO_BALANCE else lanes


def _place(
    runner: Runner, counted: Counted, tracer: Variant[None], works: Sequence[Sequence[float]], lanes: list[Lanes]
) -> tuple[list[list[Mark]], Outcome]:
    def traced(works: Sequence[Sequence[float]]) -> tuple[list[list[Mark]], Outcome]:
        trace = Trace(counted.limit_inputs(counted.minicore.data[0].limits), works)
        outcome = runner.run_soonest("Placing samples", tracer, inputs=trace.inputs, outputs=trace.outputs)
        return trace.marks(outcome.report.output), outcome

    if all(each.kind == "serial" for each in lanes):
        return traced(works)
    # Only a run can tell how the work falls to the threads.
    threads = max(counted.outcome.report.threads, 1)
    totals, _ = traced([[0] * len(each) for each in works] * threads)
    marks, outcome = traced([each[-1].parts for each in totals])
    follows = [thread and each.kind == "together" for thread in range(threads) for each in lanes]
    return [each[:1] if is_follower else each for each, is_follower in zip(marks, follows, strict=True)], outcome


def is_worth_observing(counted: Counted) -> bool:
    kinds, counts = ("skip", "force", "limit"), counted.load.counts
    cuts = sum(note.bit for note in counted.notes if note.kind in kinds and note.loop not in counted.settled)
    estimated = sum(counts[key] for key, block in counted.outline.blocks.items() if block.doubts & cuts)
    return estimated > _WORTH_OBSERVING * sum(counts.values())


def _observe(
    runner: Runner, counted: Counted, samplers: variants.Samplers, plan: Plan, marks: list[list[Mark]]
) -> Seen:
    """A run of its own, since counters would change the speed of the samples."""
    observer = samplers.build(plan.sampled, [], observes=True)
    inputs, edges = (
        sampler_inputs(
            counted.limit_inputs(observer.data.limits), marks, _OBSERVING_EFFORT, len(marks) // len(plan.sampled)
        ),
        observer.data.edges,
    )
    outcome = runner.run("Observing branches", observer.executable, inputs=inputs, counters=len(edges))
    seen: dict[Key, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for edge, times in zip(edges, outcome.report.counters, strict=True):
        if times:
            seen[edge.function, edge.source][edge.target] += times
    return seen
