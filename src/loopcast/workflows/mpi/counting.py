"""Counts all ranks: by their minicores, and with nothing left out where that is needed and can be afforded."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import or_

from loopcast.analysis.outline import Key, Note
from loopcast.analysis.slice import Depth
from loopcast.analysis.traffic import Traffic
from loopcast.execute.simulation import Doubt
from loopcast.results.schema import Result
from loopcast.workflows import timing, variants, watching
from loopcast.workflows.controls import Choices
from loopcast.workflows.counting import Counted, run_minicore
from loopcast.workflows.idleness import idleness
from loopcast.workflows.mpi.compute import of_rank
from loopcast.workflows.mpi.programs import Alone, Simulated, traffic_of
from loopcast.workflows.mpi.runners import Simulator, findings_of
from loopcast.workflows.program import Program
from loopcast.workflows.runner import failure, require_success
from loopcast.workflows.settling import Settling, observed_limits

_DIAGNOSIS_SECONDS, _BRIEF_SECONDS = 2.0, 1.0
_WORK_A_SECOND = 1e10  # The most that a core does.
_BRIEF_WORK = 3e9  # Of all ranks. Such a run is counted whole, where the minicore leaves much in doubt.
_NOTHING_SHRUNK = Choices(0, [], {})


@dataclass(frozen=True)
class Run:
    counted: Counted
    traffic: Traffic


@dataclass(frozen=True)
class Census:
    reduced: Run  # This is the one to time.
    best: Run  # The whole program's counts, if there are any.
    steps: dict[Key, int] = field(default_factory=dict)  # Passes through the loops that the computation ends.
    open: Note | None = None  # A cut on which the time still depends.


def census(
    program: Program, simulator: Simulator, settling: Settling, draft: Callable[[Counted], Result], *, timed: bool
) -> Census:
    """`draft` gives the answer so far, for the profiles to be held against."""
    counted = _run(program, simulator, settling.count(Simulated(program), timed=timed)).counted
    _require_work(program, simulator, counted)
    counted = watching.settle_by_caps(simulator, counted, lambda each: of_rank(each, 0))
    counted = settling.by_profiles(Alone(program), counted, partial(draft, counted))
    undecided, whole, steps = _undecided(program, counted), None, {}
    if (
        undecided
        and not settling.told
        and _least_work(simulator, counted, undecided) < _WORK_A_SECOND * simulator.left / 2
    ):
        whole = _whole(program, simulator, simulator.left / 2)
    elif not settling.told and counted.load.total < _BRIEF_WORK and timing.is_worth_observing(counted):
        whole = _whole(program, simulator, _BRIEF_SECONDS)
    if whole and undecided:
        steps = {note.loop: round(whole.counted.load.counts[note.loop]) for note in undecided if note.loop}
        if (observed := counted.again(simulator, observed_limits(counted, steps))).succeeded:
            counted, undecided = observed, _undecided(program, observed)
    reduced = _run(program, simulator, counted)
    return Census(reduced, whole or reduced, steps, next(iter(undecided), None))


def _run(program: Program, simulator: Simulator, counted: Counted) -> Run:
    """With all ranks running, what a message brings is in doubt only where the run says so."""
    ranks, plain = findings_of(counted.outcome).ranks, variants.minicore(Simulated(program), counted.depth)
    doubts = {site: reduce(or_, (rank.tallies[at].doubts for rank in ranks)) for at, site in enumerate(simulator.sites)}
    seen = [site for site, bits in doubts.items() if bits & Doubt.ARGUMENTS]
    has_gaps = any(bits & Doubt.DATATYPE for bits in doubts.values())
    traffic = traffic_of(program, counted.depth)
    minicore = replace(plain, data=(plain.data[0], traffic.outline(plain.data[1], seen, has_gaps=has_gaps)))
    return Run(replace(counted, minicore=minicore), traffic)


def _require_work(program: Program, simulator: Simulator, counted: Counted) -> None:
    """The minicore has lost the program's own messages, so the program itself is run for what it has to say."""
    failed = f"With its arithmetic left out, the program {counted.how_it_failed}."
    if what := idleness(counted) if counted.succeeded else failed:
        outcome = simulator.run("Running the program", variants.plain(Simulated(program)), most=_DIAGNOSIS_SECONDS)
        require_success(outcome)
        raise failure(what, outcome)


def _undecided(program: Program, counted: Counted) -> list[Note]:
    return timing.plan_for(timing.samplers_for(Alone(program), counted), counted).open if counted.has_guessed else []


def _least_work(simulator: Simulator, counted: Counted, undecided: list[Note]) -> float:
    return counted.again(simulator, {note.loop: 1 for note in undecided if note.loop}).load.total


def _whole(program: Program, simulator: Simulator, seconds: float) -> Run | None:
    whole = Program(program.workshop, program.build, _NOTHING_SHRUNK)
    minicore = variants.minicore(Simulated(whole), Depth.ARITHMETIC)
    counted = run_minicore(simulator, Depth.ARITHMETIC, minicore, {}, seconds)
    if counted.outcome.stopped_by:
        return None
    if not counted.succeeded:
        _require_work(program, simulator, counted)
    return _run(whole, simulator, counted)
