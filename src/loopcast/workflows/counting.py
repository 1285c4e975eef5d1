"""The counting run: builds and runs the minicore, cutting deeper for as long as it is too slow."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from loopcast.analysis.catalogue import Catalogue
from loopcast.analysis.frequency import GUESSED_TRIPS
from loopcast.analysis.outline import Key, Note, Outline
from loopcast.analysis.slice import Depth
from loopcast.errors import LoopcastError, ProgramFailure
from loopcast.execute.channel import Flag
from loopcast.execute.run import Outcome
from loopcast.ir.debug import Place
from loopcast.results.schema import BlockClass
from loopcast.timing.plan import GUESSES, decisive_cuts, make_plan
from loopcast.timing.workload import Workload
from loopcast.transform import sizes
from loopcast.transform.counting import Counting
from loopcast.workflows import probes, variants
from loopcast.workflows.counts import taken_edges
from loopcast.workflows.program import Program, Variant
from loopcast.workflows.runner import Runner, ending

NO_LIMIT = _FULL = (1 << 64) - 1
_GLANCE_SECONDS = 0.3
_MANY_BLOCKS = 7000  # Another minicore of so many takes seconds to build, so the first gets more than a glance.
_PART_OF_BUDGET = 4  # Tracing takes as long again, and sampling may too.
_MAIN_PART = 0.3  # Of all the work.
Limits = Mapping[Any, int]  # By a loop's place in the source, or by its key.


def where(place: Place | None) -> str:
    return f"{place.file}:{place.line}" if place else "a place that has no debug information"


@dataclass(frozen=True)
class Counted:
    depth: Depth
    minicore: Variant[tuple[Counting, Outline]]
    limits: Limits
    outcome: Outcome

    @property
    def outline(self) -> Outline:
        return self.minicore.data[1]

    @property
    def succeeded(self) -> bool:
        return not self.outcome.status and not self.outcome.stopped_by and not self.saturated

    @cached_property
    def load(self) -> Workload:
        return Workload(self.outline, taken_edges(self.minicore.data[0], self.outcome.report.counters))

    @cached_property
    def saturated(self) -> list[Key]:
        """The blocks whose counters are full."""
        pairs = zip(self.minicore.data[0].counters, self.outcome.report.counters, strict=True)
        return [(edge.function, edge.target) for edges, count in pairs if count == _FULL for edge in edges]

    @property
    def walked_loops(self) -> list[Key]:
        collapsed = set(self.minicore.data[0].collapsed)
        return [key for key in self.outline.loops if key not in collapsed and self.load.counts[key]]

    @cached_property
    def notes(self) -> list[Note]:
        """Those whose block ran, or may have, and that made a difference."""
        blocks, active, before = self.outline.blocks, 0, -1
        while active != before:
            before = active
            ran = [
                each
                for each in self.outline.notes
                if self.load.counts[each.block] or blocks[each.block].doubts & active
            ]
            active = sum(note.bit for note in ran)
        felt = 0
        for block in blocks.values():
            felt |= block.doubts
        return [note for note in ran if not note.bit or note.bit & felt]

    @cached_property
    def settled(self) -> dict[Key, int]:
        return {
            key: limit
            for key in self.minicore.data[0].limits
            if (limit := given_limit(self.outline, self.limits, key)) is not None
        }

    @property
    def has_guessed(self) -> bool:
        """Whether the run may have taken a path that the program never does."""
        return any(note.kind in GUESSES for note in self.notes)

    @property
    def has_free_status(self) -> bool:
        return any(note.kind == "status" for note in self.notes)

    @property
    def how_it_failed(self) -> str:
        return "took an error exit" if Flag.FAILED in self.outcome.report.flags else ending(self.outcome)

    @property
    def open_guesses(self) -> list[Note]:
        return [note for note in self.notes if note.kind in GUESSES and note.loop not in self.settled]

    @cached_property
    def undecided(self) -> list[Note]:
        """The cuts on which the time would depend even if every loop could be sampled."""
        return make_plan(self.load, self.notes, self.settled, lambda loop: {}).open

    def peak_bytes(self, catalogue: Catalogue) -> int:
        return catalogue.static_bytes + self.outcome.report.peak_bytes

    def origin(self, function: str) -> str:
        return self.outline.blocks[function, self.outline.entries[function].target].origin

    def in_doubt(self, notes: list[Note]) -> set[Key]:
        doubts = sum(note.bit for note in notes)
        return {(block.origin, name) for (_, name), block in self.outline.blocks.items() if block.doubts & doubts}

    def classes(self) -> dict[Key, BlockClass]:
        outline, collapsed = self.outline, set(self.minicore.data[0].collapsed)
        cuts = sum(note.bit for note in self.notes if note.stake or note.kind == "skip")
        classes: dict[Key, BlockClass] = {}
        for (_, name), block in outline.blocks.items():
            if block.doubts & cuts:
                under_guess = block.loop and outline.blocks[block.loop].doubts & cuts
                classes[block.origin, name] = "static_loop" if under_guess else "static"
            elif block.loop in collapsed and block.loop:
                classes.setdefault(
                    (block.origin, name),
                    "constant_trip" if outline.loops[block.loop].constant else "computed_trip",
                )
        return classes

    def again(self, runner: Runner, limits: Limits, most: float = float("inf")) -> "Counted":
        told, sites = replace(self, limits={**self.limits, **limits}), self.minicore.data[0].limits
        if self.succeeded and told.limit_inputs(sites) == self.limit_inputs(sites):
            return told
        return run_minicore(runner, self.depth, self.minicore, told.limits, most)

    def limit_inputs(self, sites: list[Key]) -> list[int]:
        return limit_inputs(self.outline, self.limits, sites)


def given_limit(outline: Outline, limits: Limits, loop: Key) -> int | None:
    place = outline.loops[loop].place
    return limits.get(loop, limits.get(place[:3]) if place else None)


def limit_inputs(outline: Outline, limits: Limits, sites: list[Key]) -> list[int]:
    given = (given_limit(outline, limits, key) if key in outline.loops else None for key in sites)
    return [GUESSED_TRIPS if limit is None else limit for limit in given]


def run_minicore(
    runner: Runner, depth: Depth, minicore: Variant[tuple[Counting, Outline]], limits: Limits, most: float
) -> Counted:
    counting, outline = minicore.data
    inputs = limit_inputs(outline, limits, counting.limits)
    words = probes.WORDS + sizes.WORDS
    outcome = runner.run_soonest(
        "Counting", minicore, most=most, inputs=inputs, outputs=words, counters=len(counting.counters)
    )
    return Counted(depth, minicore, limits, outcome)


def count(program: Program, runner: Runner, limits: Limits, *, timed: bool) -> Counted:
    """Raises where the counting cannot end. Whether the run succeeded is for the caller to look at."""

    def attempt(depth: Depth, seconds: float) -> Counted:
        return run_minicore(runner, depth, variants.minicore(program, depth), limits, seconds)

    first = variants.minicore(program, Depth.ARITHMETIC)
    glance = runner.left / 8 if len(first.data[1].blocks) > _MANY_BLOCKS else min(_GLANCE_SECONDS, runner.left / 8)
    tries = [run_minicore(runner, Depth.ARITHMETIC, first, limits, glance)]
    for depth in list(Depth)[1:]:
        if tries[-1].outcome.stopped_by and variants.cut_branches(program, depth) != variants.cut_branches(
            program, tries[-1].depth
        ):
            tries.append(attempt(depth, min(_GLANCE_SECONDS, runner.left / 8)))
    counted = tries[-1]
    if counted.outcome.stopped_by == "time":
        tries[-1] = counted = attempt(counted.depth, runner.left)
    # A shallower cut counts more exactly, and is run to its end where that is worth the wait.
    reserved = runner.left * (1 - 1 / _PART_OF_BUDGET)
    for slow in tries[:-1]:
        if slow.outcome.stopped_by == "time" and (seconds := _patience(slow, counted, runner.left - reserved, timed)):
            tries.append(attempt(slow.depth, seconds))
            if not tries[-1].outcome.stopped_by:
                counted = tries[-1]
                break
    too_large = [each for each in tries if each.outcome.stopped_by == "memory" and each.depth < counted.depth]
    # Loops that are only guessed at are no answer in the place of those that the array decides.
    is_guess = too_large and counted.succeeded and decisive_cuts(counted.load, counted.notes, counted.settled)
    refuse_unfinished(too_large[0] if is_guess else counted, runner.budget)
    return counted


def _patience(slow: Counted, quick: Counted, seconds: float, timed: bool) -> float:
    """How long to give a minicore that did not end at first, judged by how far it got; 0 if it cannot end in that."""
    if seconds <= slow.outcome.seconds:
        return 0.0
    if not quick.succeeded:
        return seconds if not quick.outcome.stopped_by else 0.0
    if seconds < 2 * slow.outcome.seconds:
        return 0.0  # It would have to be nearly through, and the loops that it has not begun may be the slow ones.
    whole, so_far = quick.load, slow.load.counts
    begun = [key for key in slow.walked_loops if whole.counts[key] and not quick.outline.blocks[key].doubts]
    if not begun:
        return seconds
    slowest = min(begun, key=lambda key: so_far[key] / whole.counts[key])
    # Set-up has to run for sampling in any case. The main loops do not, unless the quick count leaves them open.
    is_main = whole.loop_work[slowest] > _MAIN_PART * whole.total
    undecided = quick.undecided if timed else []
    if timed and is_main and not undecided:
        return 0.0
    if any(note.has_cap for note in undecided):
        seconds /= 2  # It will be run up to that cap too.
    return seconds if slow.outcome.seconds * whole.counts[slowest] / so_far[slowest] < seconds else 0.0


def _too_large(counted: Counted) -> str:
    report = counted.outcome.report
    if not report.largest_needed:
        return "The program's control depends on more data than fits in this machine's memory."
    name, place = counted.minicore.data[0].arrays[report.largest_needed - 1]
    array = (f"the array {name}" if name else "an array") + (f", allocated at {where(place)}" if place else "")
    return (
        f"The program's control depends on {array}. It takes {report.largest_needed_bytes:,} bytes, and does not "
        "fit in this machine's memory. Predict a smaller size, or on a larger machine. `loopcast minicore` shows "
        "what needs it."
    )


def refuse_unfinished(counted: Counted, budget: float | None) -> None:
    outcome, outline = counted.outcome, counted.outline
    if Flag.ENDLESS in outcome.report.flags and not counted.has_guessed:
        loop = outline.loops[counted.minicore.data[0].collapsed[outcome.report.endless_loop]]
        raise ProgramFailure(
            f"The program never ends: nothing can stop the loop at {where(loop.place)}. Check its arguments."
        )
    guesses = sum(note.bit for note in counted.open_guesses)
    if any(not outline.blocks[key].doubts & guesses for key in counted.saturated):
        raise LoopcastError("Some part of this run would execute more than 2**64 times, which is too many to count.")
    if outcome.stopped_by == "memory":
        raise LoopcastError(_too_large(counted))
    if outcome.stopped_by == "scratch":
        raise LoopcastError(
            "The program filled its scratch folder. Turn its output down, or raise LOOPCAST_SCRATCH_BYTES."
        )
    if outcome.stopped_by:
        busiest = max(counted.walked_loops or outline.loops, key=counted.load.counts.__getitem__, default=None)
        place = f" It was busiest in the loop at {where(outline.loops[busiest].place)}." if busiest else ""
        waits = " It reads its standard input, which is empty without --stdin." * (
            Flag.READ_STDIN in outcome.report.flags
        )
        raise ProgramFailure(
            f"The program did not end within the budget of {budget:g} s, even with its arithmetic left out."
            f"{place}{waits} If it does end, raise --budget."
        )
