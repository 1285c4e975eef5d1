"""Runs variants within one budget, and puts into words what went wrong with a run."""

import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from loopcast.errors import LoopcastError, ProgramFailure
from loopcast.execute.channel import Flag
from loopcast.execute.run import Invocation, Outcome, Verdict, run
from loopcast.toolchain.workshop import Workshop
from loopcast.workflows.program import Variant

_SHOWN_LINES = 12
_DRAFT_SECONDS = 2.0


class Runner:
    """With a budget, runs are confined and limited. With none, the program runs as it is."""

    def __init__(self, workshop: Workshop, invocation: Invocation, budget: float | None) -> None:
        invocation.validate()
        self._workshop, self.invocation, self.budget = workshop, invocation, budget
        self.executed = 0.0
        self.flags = Flag(0)  # Of all runs together.

    @property
    def left(self) -> float:
        return float("inf") if self.budget is None else self.budget - self.executed

    def run(
        self, doing: str, executable: Path, *, most: float = float("inf"), inputs: Sequence[int] = (),
        outputs: int = 0, counters: int = 0, is_hopeless: Verdict | None = None,
        environment: Mapping[str, str] | None = None, gentle: bool = False,
    ) -> Outcome:  # fmt: skip
        self._workshop.progress(doing)
        outcome = run(
            executable, self.invocation, confined=self.budget is not None, seconds=min(most, self.left),
            inputs=inputs, outputs=outputs, counters=counters, is_hopeless=is_hopeless,
            environment=environment, gentle=gentle,
        )  # fmt: skip
        self.executed += outcome.seconds
        self.flags |= outcome.report.flags
        if outcome.stopped_by == "scratch":
            raise LoopcastError(
                f"The program wrote more than {self.invocation.scratch_limit:,} bytes, the most that predict lets it "
                "put in its scratch folder. Turn its output down, or raise LOOPCAST_SCRATCH_BYTES."
            )
        return outcome

    def run_soonest(self, doing: str, variant: Variant[Any], *, most: float = float("inf"), **options: Any) -> Outcome:
        """Tries its draft first. That is slower and takes more stack, so only a run of it that ends is trusted."""
        if draft := variant.draft():
            outcome = self.run(doing, draft, most=min(most, self.left / 8, _DRAFT_SECONDS), **options)
            if not outcome.stopped_by and outcome.status >= 0:
                return outcome
        return self.run(doing, variant.executable, most=most, **options)


def failure(what: str, outcome: Outcome) -> ProgramFailure:
    lines = ["".join(filter(str.isprintable, line.expandtabs())) for line in outcome.printed.strip().splitlines()]
    shown = "".join(f"\n    {line}" for line in lines[-_SHOWN_LINES:])
    message = f"{what} It last printed:{shown}" if shown else f"{what} It printed nothing."
    if Flag.READ_STDIN in outcome.report.flags:
        message += "\nIt read its standard input, which was empty. Give it one with --stdin FILE."
    elif Flag.TRIED_PROGRAM in outcome.report.flags:
        message += "\nIt tried to start another program, which predict does not allow."
    elif Flag.VIEW_DIFFERS in outcome.report.flags:
        message += "\nIf it changes a large file and reads it again, raise LOOPCAST_SCRATCH_BYTES to twice its size."
    else:
        message += "\nCheck its arguments, which go after --, and its input files (see --cwd and --stdin)."
    return ProgramFailure(message)


def ending(outcome: Outcome) -> str:
    if outcome.status < 0:
        return f"crashed ({signal.strsignal(-outcome.status)})"
    return f"ended with status {outcome.status}"


def require_success(outcome: Outcome, *, any_status: bool = False) -> None:
    if not outcome.stopped_by and (outcome.status < 0 or (outcome.status and not any_status)):
        raise failure(f"The program {ending(outcome)}.", outcome)
