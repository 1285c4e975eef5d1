"""The run in which nothing is skipped. It is given up once it is on course to reach a cap, or to miss the budget."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from loopcast.analysis.outline import Key, Note
from loopcast.analysis.variables import is_users
from loopcast.execute.run import Outcome
from loopcast.timing import trend
from loopcast.timing.extrapolation import extrapolate, only_repeats
from loopcast.timing.trend import Steps
from loopcast.transform.observe import Form
from loopcast.workflows import variants
from loopcast.workflows.assume import option_for
from loopcast.workflows.counting import NO_LIMIT, Counted, where
from loopcast.workflows.program import Program
from loopcast.workflows.runner import Runner, require_success
from loopcast.workflows.timing import Timing, measured, samplers_for, stopped

_CAP_SECONDS = 2.0  # For counting a loop up to its cap, beyond what the counting took before.
_FIRST_LOOK = 0.4  # Seconds of steps.
_WORTH_SAMPLING = 2.0  # Seconds of steps that are still to come.
_LONG_SET_UP, _FEWEST_STEPS = 1.0, 4
_MOST_ENTRIES = 1e5  # Watching a loop that is entered more often would slow the run.
_PART_TO_SETTLE = 0.25  # Of the steps up to the cap.


class Watched(NamedTuple):
    counted: Counted  # Up to a loop's cap, where the run shows that the cap comes first.
    time: Timing | None  # None where that is yet to be sampled.


class _Cap(NamedTuple):
    loop: Key
    counted: Counted  # With that loop run to its cap.

    @property
    def steps(self) -> float:
        return self.counted.load.counts[self.loop]


def _cap_seconds(counted: Counted) -> float:
    return _CAP_SECONDS + 3 * counted.outcome.seconds


def settle_by_caps(runner: Runner, counted: Counted, one: Callable[[Counted], Counted] = lambda own: own) -> Counted:
    """Runs to its cap each loop of steps whose tested values nothing changes before the cap's last iteration.

    Where the counts are of several processes, `one` picks one of them.
    """
    stepping = [note.loop for note in counted.notes if note.loop and note.has_cap and note.loop not in counted.settled]
    for loop in dict.fromkeys(each for each in stepping if counted.outline.loops[each].holds_loops):
        tests = [note.tested_writers for note in counted.notes if note.loop == loop]
        writers = [block for blocks in tests for block in blocks or ()]
        if None in tests or not writers or any(counted.load.counts[block] for block in writers):
            continue
        capped = counted.again(runner, {loop: NO_LIMIT}, _cap_seconds(counted))
        if capped.succeeded:
            load = one(capped).load
            all_but_last = int(load.counts[capped.outline.loops[loop].body] - load.entries(loop))
            shorter = counted.again(runner, {loop: all_but_last}, _cap_seconds(counted))
            if shorter.succeeded and not any(shorter.load.counts[block] for block in writers):
                counted = capped
    return counted


def run_whole(program: Program, runner: Runner, counted: Counted, undecided: list[Note]) -> Watched:
    loops = counted.outline.loops
    stepping = dict.fromkeys(note.loop for note in undecided if note.loop and loops[note.loop].holds_loops)
    watched = [loop for loop in stepping if counted.load.entries(loop) <= _MOST_ENTRIES]
    if watched or counted.settled:
        sampler = samplers_for(program, counted).build([], watched)
        executable, inputs = sampler.executable, counted.limit_inputs(sampler.data.limits)
    else:
        executable, inputs = variants.plain(program), []
    watch = _Watch(runner, counted, watched, _up_to_cap(runner, counted, undecided, watched))
    outcome = runner.run(
        "Running the program", executable, inputs=inputs, outputs=trend.WORDS * len(watched), is_hopeless=watch.look
    )
    require_success(outcome, any_status=counted.has_free_status)
    steps = watch.read(outcome.report.output)
    if not outcome.stopped_by:
        return Watched(counted, replace(measured(outcome), steps={loop: each.begun for loop, each in steps.items()}))
    if (cap := watch.cap) and watch.cap_comes_first:
        return Watched(cap.counted, _from_first_steps(counted, cap, steps[cap.loop], outcome))
    return Watched(counted, _unfinished(runner, counted, undecided, steps, outcome, cap))


def _from_first_steps(first: Counted, cap: _Cap, steps: Steps, outcome: Outcome) -> Timing | None:
    """None where sampling, which meets all that the steps do, is needed or costs little."""
    set_up, whole = outcome.seconds - (outcome.ended_ns - steps.first_ns) / 1e9, cap.counted
    outputs = {note.block for note in whole.notes if note.kind == "output"}
    is_long = set_up + whole.outcome.seconds > _LONG_SET_UP and steps.begun > _FEWEST_STEPS
    if not is_long or not only_repeats(first.load, whole.load, cap.loop, outputs):
        return None
    guessing = whole.load.runs_in_loops(note.block for note in whole.open_guesses)
    seconds, in_loop, spread = extrapolate(whole.load, cap.loop, steps, set_up, bool(guessing[cap.loop]))
    return Timing(seconds, (max(seconds - spread, outcome.seconds), seconds + spread), "sampled", {cap.loop: in_loop})


def _unfinished(
    runner: Runner, counted: Counted, undecided: list[Note], steps: dict[Key, Steps], outcome: Outcome, cap: _Cap | None
) -> Timing:
    running = [loop for loop, each in steps.items() if each.was_running(outcome.ended_ns)]
    reached = [note for note in undecided if note.loop not in steps or steps[note.loop].begun < 2]
    if not running or outcome.stopped_by == "memory":
        if reached and outcome.stopped_by == "time":
            note = max(reached, key=lambda each: _importance(counted, each))
            verb = "was not reached" if note.loop in steps and not steps[note.loop].begun else "did not end"
            return Timing(range=(outcome.seconds, None), reason=open_reason(runner, note, verb=verb))
        return stopped(runner, outcome, outcome.seconds, "No part of this run can be skipped, and it")
    loop = min(running, key=lambda each: steps[each].begun)
    affordable = (outcome.seconds + runner.left) / steps[loop].seconds_each
    expected = steps[loop].expected(affordable) if counted.load.entries(loop) == 1 else None
    note = next(note for note in undecided if note.loop == loop)
    return _bounds(runner, outcome, note, steps[loop], expected, cap if cap and cap.loop == loop else None)


def _importance(counted: Counted, note: Note) -> tuple[bool, bool, float]:
    """The user can say most about a loop of their own that is entered once."""
    is_once = note.loop is not None and counted.load.entries(note.loop) == 1
    return is_users(note.place), is_once and note.has_cap, sum(counted.load.block_work[key] for key in note.stake)


def _up_to_cap(runner: Runner, counted: Counted, undecided: list[Note], watched: list[Key]) -> _Cap | None:
    """Where all that is open is one capped loop and what it holds: the most that the run can do."""
    load = counted.load
    capped = [note.loop for note in undecided if note.loop in watched and note.loop and note.has_cap]
    loop = max((each for each in capped if load.entries(each) == 1), key=load.loop_work.__getitem__, default=None)
    if not loop:
        return None
    most = counted.again(runner, {loop: NO_LIMIT}, min(_cap_seconds(counted), runner.left / 3))
    is_all = most.succeeded and not most.undecided
    return _Cap(loop, most) if is_all else None


class _Watch:
    """Looks at the steps of a real run as they are made."""

    def __init__(self, runner: Runner, counted: Counted, loops: list[Key], cap: _Cap | None) -> None:
        self._load, self._loops, self._budget = counted.load, loops, runner.left
        self.cap = cap
        self.cap_comes_first = False

    def read(self, output: Sequence[int]) -> dict[Key, Steps]:
        return {loop: Steps.read(output[trend.WORDS * site :]) for site, loop in enumerate(self._loops)}

    def look(self, output: Sequence[int]) -> bool:
        """Whether to stop the run."""
        return any(
            self._load.entries(loop) == 1 and self._stops(loop, each) for loop, each in self.read(output).items()
        )

    def _stops(self, loop: Key, steps: Steps) -> bool:
        if not steps.was_running(time.monotonic_ns()) or steps.seconds < min(_FIRST_LOOK, self._budget / 8):
            return False
        affordable = self._budget / steps.seconds_each
        if not self.cap or self.cap.loop != loop:
            return steps.outlasts(affordable)
        if steps.reaches_cap(self.cap.steps):
            rest = (self.cap.steps - steps.begun) * steps.seconds_each
            is_safe = Form.NORM in steps.form  # Any other value may yet run away.
            self.cap_comes_first = (is_safe and rest > _WORTH_SAMPLING) or self.cap.steps > affordable
            return self.cap_comes_first
        # A trend that is still slowing down may yet settle the count, which is worth a part of the budget.
        is_near = _PART_TO_SETTLE * self.cap.steps < affordable and steps.begun < _PART_TO_SETTLE * self.cap.steps
        return self.cap.steps > affordable and steps.outlasts(affordable) and not is_near


def _bounds(
    runner: Runner, outcome: Outcome, note: Note, steps: Steps, expected: float | None, cap: _Cap | None
) -> Timing:
    made, most = steps.begun - 1, None
    if cap:
        steps_of_work = cap.steps * cap.counted.load.total / cap.counted.load.loop_work[cap.loop]
        most = outcome.seconds + steps.seconds_each * (steps_of_work - made)
    progress = f" It made {made:,} iterations, of {steps.seconds_each:.3g} s each."
    if expected is not None and expected < NO_LIMIT:
        progress += f" If its test keeps to its present trend, that ends it after some {float(f'{expected:.2g}'):,.0f}."
    elif expected is not None:
        progress += " Its tolerance is zero."
    verb = "is not on course to end" if outcome.stopped_by == "hopeless" else "did not end"
    return Timing(range=(outcome.seconds, most), reason=open_reason(runner, note, progress, verb))


def open_reason(runner: Runner, note: Note, progress: str = "", verb: str = "did not end") -> str:
    within = f"{verb} within the budget of {runner.budget:g} s"
    if note.loop:
        return (
            f"The computation decides when the loop at {where(note.place)} ends, and it {within}.{progress} "
            f"Raise --budget, or {option_for(note.place)}"
        )
    return f"The time depends on the computation's result at {where(note.place)}, and the run {within}. Raise --budget."
