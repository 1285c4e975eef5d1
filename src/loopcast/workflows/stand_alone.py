"""The minicore as an executable of the user's, and the file of counts that it leaves.

The executable carries a *legend*, which runtime/alone.c copies into that file unread. The legend is part of
the saved format: a field that is added to any type in it needs a default.
"""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from loopcast.analysis.catalogue import Catalogue
from loopcast.analysis.frequency import Edge
from loopcast.analysis.outline import BlockFacts, Key, LoopFacts, Note, Outline, outline
from loopcast.analysis.slice import Depth
from loopcast.errors import InputError, ProgramFailure
from loopcast.execute.channel import Report
from loopcast.execute.run import Invocation, Limit, Outcome
from loopcast.ir.model import Module
from loopcast.results import saving
from loopcast.results.schema import Result
from loopcast.timing.plan import make_plan
from loopcast.transform import counting
from loopcast.transform.counting import Counting
from loopcast.transform.edit import declare
from loopcast.transform.needs import Array
from loopcast.workflows.answer import answer
from loopcast.workflows.assume import option_for
from loopcast.workflows.counting import Counted, Limits, limit_inputs, refuse_unfinished, where
from loopcast.workflows.idleness import idleness
from loopcast.workflows.legends import embed, unpack
from loopcast.workflows.profile import new_result
from loopcast.workflows.program import Program, Variant


class _Legend(Struct):
    result: Result
    catalogue: Catalogue
    depth: Depth
    assumed: list[tuple[tuple[str, int, int], int]]
    counters: list[list[tuple[Edge, int | float]]]
    limits: list[Key]
    collapsed: list[Key]
    arrays: list[Array]
    blocks: list[tuple[Key, BlockFacts]]
    loops: list[tuple[Key, LoopFacts]]
    entries: dict[str, Edge]
    groups: list[list[str]]
    notes: list[Note]
    names: dict[str, str]


class _Run(Struct):
    format: Literal[1]
    kind: Literal["counts"]
    arguments: list[str]  # In hexadecimal, since they may be any bytes.
    status: int
    stopped_by: Limit | None
    report: Report
    legend: str


def build(program: Program, depth: Depth, assumed: dict[tuple[str, int, int], int], mark: str) -> Path:
    def make() -> tuple[Module, None]:
        piece, survey = program.slice(depth), program.survey
        (module, counted), sketch = counting.minicore(piece), outline(piece)
        legend = _Legend(
            new_result(program, "prediction", ()), survey.catalogue, depth, [*assumed.items()],
            [[*each.items()] for each in counted.counters], counted.limits, counted.collapsed, counted.arrays,
            [*sketch.blocks.items()], [*sketch.loops.items()], sketch.entries, sketch.groups, sketch.notes,
            survey.names,
        )  # fmt: skip
        embed(module, legend, mark)
        numbers = [len(counted.counters), Invocation().scratch_limit, *limit_inputs(sketch, assumed, counted.limits)]
        words = ", ".join(f"i64 {each}" for each in numbers)
        declare(module, f"@loopcast_settings = constant [{len(numbers)} x i64] [{words}]")
        return module, None

    name = ("minicore", depth, assumed, program.build.files, program.toolchain, program.choices)
    return program.variant(name, make, ["memory.c", "alone.c"], bare=True).executable


def load(text: str, path: Path) -> Result:
    """The result that follows from a file of counts."""
    run = saving.decode(text, _Run, path)
    legend = unpack(run.legend, _Legend, path)
    try:
        legend.result.arguments = [bytes.fromhex(each).decode(errors="replace") for each in run.arguments]
        if len(legend.counters) != len(run.report.counters):
            raise ValueError("some counters are missing")
    except ValueError as error:
        raise InputError(f"{path} is not a result that this loopcast can read: {error}") from error
    return _result(path, run, legend)


def _result(path: Path, run: _Run, legend: _Legend) -> Result:
    counters = Counting([dict(each) for each in legend.counters], legend.limits, legend.collapsed, legend.arrays)
    sketch = Outline(dict(legend.blocks), dict(legend.loops), legend.entries, legend.groups, legend.notes)
    seconds = (run.report.ended_ns - run.report.started_ns) / 1e9
    outcome = Outcome(run.status, run.stopped_by, seconds, run.report.ended_ns, "", run.report)
    limits: Limits = dict(legend.assumed)
    counted = Counted(legend.depth, Variant(lambda: path, (counters, sketch)), limits, outcome)
    refuse_unfinished(counted, None)
    if not counted.succeeded:
        how = counted.how_it_failed
        raise ProgramFailure(f"The minicore {how}. Give the same arguments to `loopcast predict`, which shows why.")
    if what := idleness(counted):
        raise ProgramFailure(f"{what} Check the minicore's arguments and input.")
    legend.result.executed_seconds = seconds
    result = answer(legend.result, legend.catalogue, legend.names, counted, run.report.flags)
    for note in make_plan(counted.load, counted.notes, counted.settled, lambda loop: None).open[:1]:
        remedy = f"Build the minicore again, and {option_for(note.place)}" if note.loop else "Use `loopcast predict`."
        result.status, result.reason = "partial", f"The computation decides the work at {where(note.place)}. {remedy}"
    return result
