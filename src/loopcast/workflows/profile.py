"""`profile`: what a real run counts."""

from loopcast.execute.run import Invocation, Outcome
from loopcast.results.schema import Result
from loopcast.workflows import notes, variants
from loopcast.workflows.counts import Counts, taken_edges
from loopcast.workflows.program import Program
from loopcast.workflows.runner import Runner, ending, require_success


def run_profile(program: Program, runner: Runner) -> tuple[Counts, Outcome]:
    counter = variants.profile(program)
    outcome = runner.run("Running the program, with counters", counter.executable, counters=len(counter.data.counters))
    return Counts(program.survey, taken_edges(counter.data, outcome.report.counters)), outcome


def new_result(program: Program, runner: Runner, kind: str) -> Result:
    return Result(
        kind="profile" if kind == "profile" else "prediction",
        files=[str(path) for path in program.build.files], arguments=list(runner.invocation.arguments),
        toolchain=program.toolchain, executed_seconds=runner.executed,
        assumptions=[notes.OPTIMISED] * program.was_optimised,
    )  # fmt: skip


def profile(program: Program, invocation: Invocation, *, any_status: bool = False) -> Result:
    runner = Runner(program.workshop, invocation, None)
    counts, outcome = run_profile(program, runner)
    require_success(outcome, any_status=any_status)
    result = new_result(program, runner, "profile")
    result.reason = f"The program {ending(outcome)}." if outcome.status else None
    result.loops, result.blocks, result.edges = (
        counts.loop_rows(set()),
        counts.block_rows(set(), {}),
        counts.edge_rows(),
    )
    return result
