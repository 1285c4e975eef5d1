"""`predict`: count, plan, sample."""

from dataclasses import replace

from loopcast.analysis.outline import Note
from loopcast.errors import LoopcastError
from loopcast.execute.limits import available_memory
from loopcast.execute.run import Invocation
from loopcast.results.schema import Result
from loopcast.workflows import calibrate, roofline, timing, variants, watching
from loopcast.workflows.answer import answer
from loopcast.workflows.counting import Counted
from loopcast.workflows.counts import Counts
from loopcast.workflows.formulas import add_formulas
from loopcast.workflows.idleness import idleness, is_starved
from loopcast.workflows.model import modelled
from loopcast.workflows.profile import new_result, run_profile
from loopcast.workflows.program import Program
from loopcast.workflows.question import Question
from loopcast.workflows.runner import Runner, failure, require_success
from loopcast.workflows.settling import Settling
from loopcast.workflows.threads import too_many_threads
from loopcast.workflows.timing import Timing

_DIAGNOSIS_SECONDS = 5.0
_BRIEF_SECONDS = 0.5  # Such a run is counted for real, where the minicore leaves much in doubt.
_SLOWDOWN_WITH_COUNTERS = 2.0
_NO_COUNTS = "The minicore cannot follow this run, so the model has no counts."


def predict(program: Program, invocation: Invocation, question: Question) -> Result:
    runner = Runner(program.workshop, invocation, question.budget)
    settling = Settling(program, runner, question)
    counted = settling.count(program, timed=question.time != "none")
    withheld = too_many_threads(counted) if question.time == "sampled" else None
    timed = question.time == "sampled" and not withheld
    if not counted.succeeded:
        return _partial(
            _despite_minicore(program, runner, counted, timed), _NO_COUNTS if question.time == "model" else withheld
        )
    _require_main_loops(program, runner, counted)
    counted = watching.settle_by_caps(runner, counted)
    counted = settling.by_profiles(program, counted, lambda: _result(program, runner, counted, Timing(), None))
    if question.time == "model":
        return _by_model(program, runner, settling, counted, question)
    counted, undecided, time = _time(program, runner, counted, timed)
    if time == timing.TOO_LARGE and calibrate.IS_X86:
        return _by_model(program, runner, settling, counted, question)
    if time.seconds is not None:
        time = settling.widened(counted, time)

    real = None
    is_affordable = not timed or (time.seconds and _SLOWDOWN_WITH_COUNTERS * time.seconds < runner.left)
    is_brief = time.seconds is not None and time.seconds < _BRIEF_SECONDS and timing.is_worth_observing(counted)
    if (undecided or is_brief) and not settling.told and is_affordable:
        real, outcome = run_profile(program, runner)
        require_success(outcome, any_status=counted.has_free_status)
        real = None if outcome.stopped_by else real
    counted = settling.final(counted, time.steps)
    result = _result(
        program, runner, counted, replace(time, seen={**time.seen, **settling.evidence.seen(counted)}), real
    )
    settling.evidence.cite(result, counted)
    result.roofline = roofline.beside_samples(result, program, counted)
    return _partial(
        result, withheld, watching.open_reason(runner, undecided[0]) if undecided and not timed and not real else None
    )


def _partial(result: Result, *reasons: str | None) -> Result:
    if any(reasons):
        result.status, result.reason = "partial", " ".join(filter(None, reasons))
    return result


def _by_model(program: Program, runner: Runner, settling: Settling, counted: Counted, question: Question) -> Result:
    counted = settling.final(counted, {})
    machine = question.machine or calibrate.this_machine(program.workshop)
    model = modelled(program, runner, counted, machine, settling.evidence.seen(counted))
    result = _result(program, runner, counted, settling.widened(counted, model.timing()), None)
    settling.evidence.cite(result, counted)
    model.complete(result, is_fallback=question.time == "sampled")
    return result


def _time(program: Program, runner: Runner, counted: Counted, timed: bool) -> tuple[Counted, list[Note], Timing]:
    """By sampling where that is honest, and by running for real where it is not. Also gives the cuts that stay open."""
    if not timed and not counted.has_guessed:
        return counted, [], Timing()
    if timed and counted.peak_bytes(program.survey.catalogue) > available_memory():
        return counted, [], timing.TOO_LARGE
    samplers = timing.samplers_for(program, counted)
    plan = timing.plan_for(samplers, counted)
    if not timed:
        return counted, plan.open, Timing()
    if plan.sampled and (sampled := timing.sample(program, runner, counted, samplers, plan)):
        return counted, plan.open, sampled
    capped, time = watching.run_whole(program, runner, counted, plan.open)
    if not time:
        return _time(program, runner, capped, timed)
    return capped, plan.open if capped is counted else [], time


def _require_main_loops(program: Program, runner: Runner, counted: Counted) -> None:
    """Refuses a run that ends well but only because it was given nothing to do."""
    if what := idleness(counted):
        most = _DIAGNOSIS_SECONDS / (5 if is_starved(counted) else 1)
        raise failure(what, runner.run("Running the program", variants.plain(program), most=most))


def _despite_minicore(program: Program, runner: Runner, counted: Counted, timed: bool) -> Result:
    """The minicore failed. Either the program does too, or the minicore was led down a path that it never takes."""
    is_sure = not counted.has_guessed
    most = _DIAGNOSIS_SECONDS if is_sure else runner.left
    outcome = runner.run("Running the program", variants.plain(program), most=most)
    require_success(outcome)
    if outcome.stopped_by and is_sure:
        ran = f"The whole program was still running after {outcome.seconds:.0f} s."
        raise failure(f"With its arithmetic left out, the program {counted.how_it_failed}. {ran}", outcome)
    real, profiled = run_profile(program, runner) if not outcome.stopped_by else (None, outcome)
    if profiled.stopped_by:
        raise LoopcastError(
            f"The program's path depends on its computation in a way that cannot be cut, and it did not end within "
            f"the budget of {runner.budget:g} s. Raise --budget."
        )
    result = _result(program, runner, counted, timing.measured(outcome) if timed else Timing(), real)
    result.peak_bytes = result.minicore_seconds = None
    for row in result.loops:
        row.seconds = None
    return result


def _result(program: Program, runner: Runner, counted: Counted, time: Timing, real: Counts | None) -> Result:
    result, survey = new_result(program, "prediction", runner.invocation.arguments), program.survey
    result.executed_seconds = runner.executed
    answer(result, survey.catalogue, survey.names, counted, runner.flags, time, real)
    is_faithful = counted.succeeded and not (real and counted.has_guessed)
    add_formulas(result, program, counted.outcome.report.output if is_faithful else ())
    return result
