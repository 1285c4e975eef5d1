"""From a counted run to its time: by sampling where that is honest, and by running for real where it is not."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from loopcast.analysis.outline import Key, Note
from loopcast.execute.limits import available_memory
from loopcast.execute.run import Outcome
from loopcast.timing import sampling
from loopcast.timing.plan import Plan, decisive_cuts, make_plan
from loopcast.workflows import variants
from loopcast.workflows.assume import option_for
from loopcast.workflows.counting import NO_LIMIT, Counted, where
from loopcast.workflows.program import Program
from loopcast.workflows.runner import Runner, ending, failure, require_success

_CAP_SECONDS = 2.0  # For counting a loop up to its cap.


class Steps(NamedTuple):
    """What a real run reports of an open loop."""

    begun: int
    first_ns: int
    last_ns: int

    @property
    def seconds_each(self) -> float:
        return (self.last_ns - self.first_ns) / 1e9 / (self.begun - 1)

    def was_running(self, at_ns: int) -> bool:
        return self.begun > 1 and (at_ns - self.last_ns) / 1e9 < 3 * self.seconds_each + 0.1


@dataclass(frozen=True)
class Timing:
    seconds: float | None = None
    range: tuple[float, float | None] | None = None
    method: Literal["sampled", "measured"] | None = None
    sampled: dict[Key, float] = field(default_factory=dict)
    steps: dict[Key, int] = field(default_factory=dict)  # Passes through open loops, in a real run that ended.
    reason: str | None = None  # Why there is no figure.


def _samplers(program: Program, counted: Counted, strict: bool = False) -> variants.Samplers:
    decisive = decisive_cuts(counted.load, counted.notes, counted.settled)
    return variants.Samplers(program, counted.depth, list(counted.settled), decisive, strict)


def plan_for(program: Program, counted: Counted, *, strict: bool = False) -> Plan:
    samplers = _samplers(program, counted, strict)
    return make_plan(counted.load, counted.notes, counted.settled, samplers.skeleton_work)


def settle_by_caps(runner: Runner, counted: Counted) -> Counted:
    """Runs to its cap each loop of steps whose tested values nothing changes before the cap's last iteration."""
    stepping = [note.loop for note in counted.notes if note.loop and note.has_cap and note.loop not in counted.settled]
    for loop in dict.fromkeys(each for each in stepping if counted.outline.loops[each].holds_loops):
        tests = [note.tested_writers for note in counted.notes if note.loop == loop]
        writers = [block for blocks in tests for block in blocks or ()]
        if None in tests or not writers or any(counted.load.counts[block] for block in writers):
            continue
        capped = counted.again(runner, {loop: NO_LIMIT}, _CAP_SECONDS)
        if capped.succeeded:
            all_but_last = int(capped.load.counts[capped.outline.loops[loop].body] - capped.load.entries(loop))
            shorter = counted.again(runner, {loop: all_but_last}, _CAP_SECONDS)
            if shorter.succeeded and not any(shorter.load.counts[block] for block in writers):
                counted = capped
    return counted


def time_run(program: Program, runner: Runner, counted: Counted, plan: Plan, peak_bytes: int) -> Timing:
    if peak_bytes > available_memory():
        return Timing(reason="The run does not fit in this machine's memory, so it cannot be timed here.")
    if not plan.sampled:
        return _run_whole(program, runner, counted, plan.open)
    timing, outcome = _sample(program, runner, counted, plan, strict=False)
    if not timing:  # Stale indices may be to blame, so compute them all.
        plan = plan_for(program, counted, strict=True)
        if not plan.sampled:
            return _run_whole(program, runner, counted, plan.open)
        timing, outcome = _sample(program, runner, counted, plan, strict=True)
    if not timing:
        raise failure(f"The program {ending(outcome)} before its work was done, while it was being sampled.", outcome)
    return timing


def _has_free_status(counted: Counted) -> bool:
    return any(note.kind == "status" for note in counted.notes)


def _stopped(runner: Runner, outcome: Outcome, real_seconds: float, why: str) -> Timing:
    if outcome.stopped_by == "memory":
        return Timing(reason="The run needs more memory than this machine has free, so it cannot be timed here.")
    return Timing(
        range=(real_seconds, None),
        reason=f"{why} did not end within the budget of {runner.budget:g} s. Raise --budget.",
    )


def _sample(
    program: Program, runner: Runner, counted: Counted, plan: Plan, strict: bool
) -> tuple[Timing | None, Outcome]:
    sampler = _samplers(program, counted, strict).build(plan.sampled, [])
    tracer = variants.tracer(program, counted.depth, plan.sampled)
    limits = counted.limit_inputs(counted.minicore.data[0].limits)
    trace = sampling.Trace(limits, [counted.load.loop_work[loop] for loop in plan.sampled])
    outcome = runner.run("Placing samples", tracer, inputs=trace.inputs, outputs=2 * len(trace.inputs))
    if outcome.stopped_by:
        return _stopped(runner, outcome, 0.0, "Placing the samples"), outcome
    marks = trace.marks(outcome.report.output)
    inputs = sampling.sampler_inputs(counted.limit_inputs(sampler.data), marks)
    outcome = runner.run("Sampling", sampler.executable, inputs=inputs)
    found = sampling.estimate(outcome.seconds, outcome.report.output, marks)
    if outcome.stopped_by:
        return _stopped(
            runner,
            outcome,
            found.real_seconds if not found.skipped else 0.0,
            "The part that has to really run",
        ), outcome
    if not any(kind == sampling.Kind.SKIPPED for kind in outcome.report.output[4::5]):
        require_success(outcome, any_status=_has_free_status(counted))
    doubts = sum(note.bit for note in counted.notes if note.loop not in counted.settled and note.kind != "stop")
    must_finish = [not counted.outline.blocks[loop].doubts & doubts for loop in plan.sampled]
    if outcome.status < 0 or any(must and not did for must, did in zip(must_finish, found.finished, strict=True)):
        return None, outcome
    bounds = max(found.seconds - found.spread, 0.0), found.seconds + found.spread
    method: Literal["sampled", "measured"] = "sampled" if found.skipped else "measured"
    return Timing(found.seconds, bounds, method, dict(zip(plan.sampled, found.per_loop, strict=True))), outcome


def measured(outcome: Outcome) -> Timing:
    found = sampling.estimate(outcome.seconds, [], [])
    return Timing(found.seconds, (found.seconds - found.spread, found.seconds + found.spread), "measured")


def _run_whole(program: Program, runner: Runner, counted: Counted, undecided: list[Note]) -> Timing:
    loops = counted.outline.loops
    watched = list(dict.fromkeys(note.loop for note in undecided if note.loop and loops[note.loop].holds_loops))
    cap = _steps_to_cap(runner, counted, undecided)
    if watched or counted.settled:
        sampler = _samplers(program, counted).build([], watched)
        executable, inputs = sampler.executable, counted.limit_inputs(sampler.data)
    else:
        executable, inputs = variants.plain(program), []
    outcome = runner.run("Running the program", executable, inputs=inputs, outputs=3 * len(watched))
    require_success(outcome, any_status=_has_free_status(counted))
    steps = {loop: Steps(*outcome.report.output[3 * site : 3 * site + 3]) for site, loop in enumerate(watched)}
    if not outcome.stopped_by:
        return replace(measured(outcome), steps={loop: each.begun for loop, each in steps.items()})
    running = [loop for loop, each in steps.items() if each.was_running(outcome.ended_ns)]
    reached = [note for note in undecided if note.loop not in steps or steps[note.loop].begun < 2]
    if not running or outcome.stopped_by == "memory":
        if reached and outcome.stopped_by == "time":
            return Timing(range=(outcome.seconds, None), reason=open_reason(runner, reached[0]))
        return _stopped(runner, outcome, outcome.seconds, "No part of this run can be skipped, and it")
    loop = min(running, key=lambda each: steps[each].begun)
    made, each_step = steps[loop].begun - 1, steps[loop].seconds_each
    most = outcome.seconds + each_step * (cap - made) if cap else None
    note = next(note for note in undecided if note.loop == loop)
    progress = f" It made {made:,} iterations, of {each_step:.3g} s each."
    return Timing(range=(outcome.seconds, most), reason=open_reason(runner, note, progress))


def _steps_to_cap(runner: Runner, counted: Counted, undecided: list[Note]) -> float | None:
    """Where one capped loop is all that is open: the most work that the run can do, in steps of that loop."""
    loop = undecided[0].loop if undecided else None
    if not loop or any(note.loop != loop or not note.has_cap for note in undecided) or counted.load.entries(loop) != 1:
        return None
    capped = counted.again(runner, {loop: NO_LIMIT}, min(_CAP_SECONDS, runner.left / 10))
    return capped.load.counts[loop] * capped.load.total / capped.load.loop_work[loop] if capped.succeeded else None


def open_reason(runner: Runner, note: Note, progress: str = "") -> str:
    within = f"did not end within the budget of {runner.budget:g} s"
    if note.loop:
        return (
            f"The computation decides when the loop at {where(note.place)} ends, and it {within}.{progress} "
            f"Raise --budget, or {option_for(note.place)}"
        )
    return f"The time depends on the computation's result at {where(note.place)}, and the run {within}. Raise --budget."
