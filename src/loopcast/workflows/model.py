"""Time by model: a counted run and a machine to a figure, a range and what they rest on."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from loopcast.analysis.model.accesses import LibraryCall, Site
from loopcast.analysis.model.routines import routine_name
from loopcast.analysis.outline import Key, Note
from loopcast.errors import InputError
from loopcast.results.machine import Machine
from loopcast.results.schema import Assumption, Result
from loopcast.timing.estimates import Seen, estimated_edges
from loopcast.timing.model.habits import UNSEEN, Habits
from loopcast.timing.model.shares import spread
from loopcast.timing.workload import Workload
from loopcast.toolchain.build import Build
from loopcast.toolchain.cache import digest
from loopcast.toolchain.workshop import Workshop
from loopcast.transform.glimpse import LAST
from loopcast.workflows import calibrate
from loopcast.workflows.assume import option_for
from loopcast.workflows.counting import Counted, where
from loopcast.workflows.glimpse import ENOUGH, take_glimpse
from loopcast.workflows.optimised import costs_of
from loopcast.workflows.program import Program
from loopcast.workflows.roofline import roofline
from loopcast.workflows.runner import Runner
from loopcast.workflows.timing import Timing

_UNDER, _OVER = 1.3, 1.45  # The model's own error, as factors. docs/model.md says how often they hold.
_NOTICEABLE, _DECISIVE, _WORTH_A_GLIMPSE, _MOSTLY = 0.02, 0.1, 0.25, 0.5  # Parts of the time.
_RANDOM = 0.3  # Misses of a branch, for each time that it goes its rarer way.
_ROUGH = 3  # A guessed count or a library call's time may be off by this factor.
_NATIVE = re.compile(r"^(-m(?:arch|tune|cpu)=)native$")


def built_for(workshop: Workshop, build: Build, machine: Machine) -> Build:
    """The same build on that machine, where -march=native means its processor."""
    calibrate.require_x86()
    if machine.march == calibrate.host_march(workshop):
        return build
    command = [*Build(()).compiler("c"), f"-march={machine.march}", "-fsyntax-only", "-x", "c", os.devnull]
    if workshop.cache.value(digest(command), lambda: workshop.run(command).returncode):
        raise InputError(
            f"The machine file's `march` is {machine.march}, which clang does not know. Use the name of an x86-64 "
            "processor as -march takes it, such as x86-64-v3, znver4 or sapphirerapids."
        )

    def moved(flags: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(_NATIVE.sub(rf"\g<1>{machine.march}", flag) for flag in flags)

    commands = tuple(replace(unit, flags=moved(unit.flags)) for unit in build.commands)
    return replace(build, cflags=moved(build.cflags), fflags=moved(build.fflags), commands=commands)


def modelled(program: Program, runner: Runner, counted: Counted, machine: Machine, seen: Seen) -> "Modelled":
    """With a glimpse of the data, if much of the time rests on it."""
    model = Modelled(program, counted, machine, seen)
    groups = sorted((each for each in model.open_questions() if each[0] > _NOTICEABLE / 2), key=lambda each: -each[0])
    if sum(part for part, _ in groups) < _WORTH_A_GLIMPSE or counted.outcome.report.threads > 1:
        return model
    glimpsed, habits = take_glimpse(program, runner, counted, groups)
    return Modelled(program, counted, machine, {**glimpsed, **seen}, habits=habits) if habits != UNSEEN else model


@dataclass(frozen=True)
class _Doubt:
    less: float
    more: float
    reason: str | None = None  # Why it leaves no honest figure.


def _depends_on(branch: Note) -> str:
    return (
        f"The time depends on how often the branch at {where(branch.place)} is taken, which the computation decides. "
        "Give a --profile of a smaller run."
    )


class Modelled:
    def __init__(
        self, program: Program, counted: Counted, machine: Machine, seen: Seen, busy_cores: int = 1,
        habits: Habits = UNSEEN,
    ) -> None:  # fmt: skip
        """`busy_cores` run such work at once."""
        self._program, self._counted, self._machine, self._seen, self._habits = program, counted, machine, seen, habits
        edges = estimated_edges(counted.load, counted.notes, seen)
        self._load = counted.load if edges is counted.load.edges else Workload(counted.outline, edges)
        self._skips = [note for note in counted.notes if note.kind == "skip" and not self._has_seen(note.block)]
        cuts = sum(note.bit for note in self._skips)
        self._guessed = {key for key, block in counted.outline.blocks.items() if block.doubts & cuts}
        costs = costs_of(program, counted, self._load, machine, habits, busy_cores)
        # What is printed only if the numbers say so is mostly a warning, so it goes into the range alone.
        likely = [each for each in costs.library if each[0].kind != "output" or each[0].block not in self._guessed]
        self._costs = replace(costs, library=likely)
        self._guessed_output = sum(seconds for _, seconds in costs.library) - sum(seconds for _, seconds in likely)
        self.blocks = spread(self._load, self._costs.block_seconds())
        self._total = sum(self.blocks.values())

    def _has_seen(self, block: Key) -> bool:
        return (self._counted.origin(block[0]), block[1]) in self._seen

    @cached_property
    def _within(self) -> dict[Key, float]:
        """Each block's seconds, with those of the functions that it calls."""
        return self._load.inclusive(self.blocks)[1]

    @cached_property
    def _swings(self) -> dict[Key, float]:
        """The seconds that rest on the heuristic chance of each branch without loops in its arms."""
        swings = {
            note.block: sum(self._within[key] - self.blocks.get(key, 0.0) for key in note.stake) for note in self._skips
        }
        for cost in self._costs.places.values():
            for key in cost.swings.keys() & swings.keys():
                swings[key] += cost.swings[key]
        return swings

    def open_questions(self) -> Iterator[tuple[float, set[Site]]]:
        """Sites that a glimpse could tell more of, in groups, each with the part of the time that rests on it."""
        load, total = self._counted.load, self._total or 1

        def branches(blocks: Iterable[Key]) -> set[Site]:
            return {Site(block, LAST) for block in blocks if block in load.counts}

        for cost in self._costs.places.values():
            yield (cost.scattered + sum(cost.gambles.values())) / total, branches(cost.gambles) | cost.guessed
        for block, seconds in self._swings.items():
            yield seconds / total * (load.counts[block] >= ENOUGH), branches([block])
        for note in (each for each in self._counted.open_guesses if not self._has_seen(each.block)):
            part = sum(self._within[key] for key in note.stake) / total
            part *= _ROUGH if self._of_guess(note, is_open=False).reason else 1
            if note.kind == "force" and load.counts[note.block] >= ENOUGH:
                yield part, branches([note.block])
            elif note.kind == "limit" and note.loop and load.entries(note.loop) >= ENOUGH:
                entrances = (edge[:2] for edge in load.outline.loops[note.loop].entrances)
                yield part, branches([note.block, note.loop, *entrances])
        # The rates in the machine file are those of the system's library.
        for call, _ in self._costs.library if "-lblas" in self._program.build.link_flags() else ():
            yield float(routine_name(call.name) in self._machine.blas_gflops), {call.site}

    def timing(self) -> Timing:
        if (threads := self._counted.outcome.report.threads) > 1:
            return Timing(reason=f"The model is for one thread, and this run has {threads}. Sample it on the machine.")
        places, total = self._costs.places.values(), self._total
        doubts = [
            _Doubt(sum(each.less for each in places), sum(each.more for each in places)),
            _Doubt(0.0, self._guessed_output),
            self._of_index_arrays(),
            self._of_heuristics(),
            *self._of_guesses(),
            *(self._of_call(call, seconds) for call, seconds in self._costs.library),
        ]
        low = max(total - sum(each.less for each in doubts), 0.0) / (_UNDER + self._machine.noise)
        high = (total + sum(each.more for each in doubts)) * (_OVER + self._machine.noise)
        if reason := next((each.reason for each in doubts if each.reason), None):
            return Timing(range=(low, high if high < float("inf") else None), reason=reason, seen=self._seen)
        return Timing(total, (low, high), "model", seen=self._seen, blocks=self.blocks)

    def _of_index_arrays(self) -> _Doubt:
        """Unseen, a banded matrix and a random one look alike, and differ severalfold in time."""
        places = self._costs.places
        if sum(each.scattered for each in places.values()) <= _MOSTLY * self._total:
            return _Doubt(0.0, 0.0)
        loop = self._load.outline.loops.get(max(places, key=lambda key: places[key].scattered))
        reason = (
            f"Most of the time depends on where an index array points, at {where(loop.place if loop else None)}, "
            "which the model has not seen. Predict a size that fits in this machine's memory, or raise --budget."
        )
        return _Doubt(0.0, 0.0, reason)

    def _of_heuristics(self) -> _Doubt:
        arms = sum(self.blocks.get(key, 0.0) for key in self._guessed)
        glimpsed = (
            note for note in self._counted.notes if note.kind == "skip" and note.block in self._habits.surprises
        )
        arms += sum(self._within[key] for note in glimpsed for key in note.stake) / _ROUGH  # The chance may drift.
        if sum(self._swings.values()) <= _MOSTLY * self._total:
            return _Doubt(arms, arms)
        return _Doubt(arms, arms, _depends_on(max(self._skips, key=lambda note: self._swings[note.block])))

    def _of_guesses(self) -> list[_Doubt]:
        counted = self._counted
        has_ends = any(note.kind not in ("stay", "force") for note in counted.open_guesses)
        steps = counted.undecided if has_ends else []
        return [self._of_guess(note, note in steps) for note in counted.open_guesses]

    def _was_glimpsed(self, note: Note) -> bool:
        """Many whole runs of a loop that the computation ends."""
        loop = self._load.outline.loops[note.loop] if note.loop else None
        return bool(loop and note.block in self._habits.surprises and self._has_seen(loop.entrances[0][:2]))

    def _may_change(self, note: Note) -> bool:
        """A search or a random draw goes on as it began. An iteration towards a result differs from place to place."""
        assert note.loop
        is_regular = self._habits.surprises[note.block] < _RANDOM
        return note.has_cap or (self._load.outline.loops[note.loop].computes and is_regular)

    def _of_guess(self, note: Note, is_open: bool) -> _Doubt:
        stake = sum(self._within[key] for key in note.stake)
        if note.kind == "stay":
            return _Doubt(0.0, 0.0)
        if note.kind == "force":  # The minicore took the longer arm each time, which is the most that it can cost.
            works = (sum(load.block_work[key] for key in note.stake) for load in (self._counted.load, self._load))
            more = max(next(works) - next(works), 0.0) * self._total / self._load.total
            if self._has_seen(note.block):
                return _Doubt(stake / _ROUGH, min(stake / _ROUGH, more))
            return _Doubt(stake, more, _depends_on(note) if stake + more > _ROUGH * _DECISIVE * self._total else None)
        if self._was_glimpsed(note) and (stake < _DECISIVE * self._total or not self._may_change(note)):
            return _Doubt(stake / _ROUGH, stake / _ROUGH)
        if not is_open and stake < _DECISIVE * self._total:
            return _Doubt(stake, _ROUGH * stake)
        if note.loop:
            what = f"when the loop at {where(note.place)} ends. Give a --profile of a smaller run, or "
            what += option_for(note.place)
        else:
            what = f"how deep the recursion at {where(note.place)} goes. Sample it on the machine itself."
        return _Doubt(stake, float("inf"), f"The model runs none of the computation, which decides {what}")

    def _of_call(self, call: LibraryCall, seconds: float) -> _Doubt:
        if call.kind != "unknown" or call.site in self._habits.volumes:
            return _Doubt(seconds * (1 - 1 / _ROUGH), seconds * (_ROUGH - 1) / 2)
        reason = (
            f"The model cannot know how long {call.name} takes, which is called at {where(call.place)}. Add its "
            f'source, or its nanoseconds a call as "{call.name}" under `calls_ns` in a machine file.'
        )
        return _Doubt(0.0, float("inf"), reason)

    def complete(self, result: Result, *, is_fallback: bool) -> None:
        """Adds what a result that has this `timing` does not hold yet."""
        machine, said = self._machine, list[Assumption]()
        result.toolchain = type(result.toolchain)(result.toolchain.compilers, result.toolchain.flags, machine.processor)
        result.roofline = roofline(result, self._program, self._load, self._counted.origin, self._costs, machine)
        if is_fallback:
            text = "The run does not fit in this machine's memory, so its time is from a model of this machine."
            said.append(Assumption("model-used", None, None, text))
        if (result.peak_bytes or 0) > machine.levels[-1].bytes:
            text = "The run needs more memory than the machine has. It is timed as if there were enough, as fast."
            said.append(Assumption("model-memory", None, None, text))
        if not any(flag.startswith(("-march=", "-mavx")) for flag in result.toolchain.flags):
            text = f"With no -march, this is code for any x86-64. With -march=native it would be for {machine.march}."
            said.append(Assumption("model-march", None, None, text))
        for call, seconds in self._costs.library:
            if (call.kind == "unknown" and not seconds) or seconds > _NOTICEABLE * self._total:
                known = "is a rough figure, which widens the range" if seconds else "is not known, and is left out"
                file, line = call.place[:2] if call.place else (None, None)
                said.append(Assumption("model-call", file, line, f"The time of {call.name} {known}."))
        if self._habits != UNSEEN:
            text = "Branches and addresses that depend on data are taken to go on as they do at the start of the run."
            said.append(Assumption("model-glimpse", None, None, text))
        for place in (note.place for note in self._counted.open_guesses if self._was_glimpsed(note) and note.place):
            text = "The computation ends this loop. Its counts rest on its first runs."
            result.assumptions[:] = [
                Assumption(each.id, each.file, each.line, text)
                if (each.id, each.line) == ("cut-loop", place.line)
                else each
                for each in result.assumptions
            ]
        if sum(each.less + each.more for each in self._costs.places.values()) > _DECISIVE * self._total:
            text = (
                "Much of the time rests on where addresses fall and which way branches go. The range allows for that."
            )
            said.append(Assumption("model-data", None, None, text))
        result.assumptions[:0] = dict.fromkeys(said)
