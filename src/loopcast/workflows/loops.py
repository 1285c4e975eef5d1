"""`loops`: every loop as a formula. The same formulas complete a prediction."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from msgspec.structs import replace

from loopcast.analysis.facts import Context, Facts
from loopcast.analysis.flow import Loop
from loopcast.analysis.formulas import blocks, work
from loopcast.analysis.formulas.inputs import Probe, name_inputs, origin, probe
from loopcast.analysis.formulas.survey import Formula, Formulas
from loopcast.analysis.formulas.unknowns import Unknown, unknowns
from loopcast.analysis.formulas.world import DEEPEST
from loopcast.analysis.slice import Depth
from loopcast.ir.debug import DebugInfo, Place
from loopcast.results.schema import Assumption, BlockRow, Growth, Input, LoopRow, Result
from loopcast.symbolic.expression import Expr
from loopcast.symbolic.growth import leading_terms
from loopcast.symbolic.notation import Notation, write
from loopcast.transform.failures import isolate_failures
from loopcast.workflows.counts import Counts
from loopcast.workflows.profile import new_result
from loopcast.workflows.program import Program

_CALLS_PER_STEP = 20
_ENDS_WELL = Assumption(
    "run-ends-well", None, None,
    "Formulas are for runs that end, that take no error exit, and in which library calls return.",
)  # fmt: skip
_PER_PROCESS = Assumption("per-process", None, None, "Totals are those of one process.")


@contextmanager
def formulas_of(program: Program, facts: Facts | None = None) -> Iterator[Formulas]:
    """`facts` are the slice's, where those are at hand."""
    if not facts or facts.context.released_calls:  # A formula does not take the user's word.
        module = program.specialised()
        isolate_failures(module)
        facts = Facts(module, Context(program.context.exported, program.context.optimised))
    program.workshop.progress("Finding each loop's formula")
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + DEEPEST * _CALLS_PER_STEP)
    try:
        yield Formulas(program.module, facts)
    finally:
        sys.setrecursionlimit(limit)


@dataclass
class _Row:
    row: LoopRow
    copies: list[Loop]
    formula: Formula
    total: Expr | None


class Table:
    """The program's source loops, with their inputs named."""

    def __init__(self, program: Program, formulas: Formulas) -> None:
        counts = Counts(program.survey.catalogue, program.survey.names, {})
        self.loops: list[_Row] = []
        self.inputs: list[Unknown] = []
        for row, listed in zip(counts.loop_rows(set()), counts._source_loops(), strict=True):
            copies = [loop for each in listed for loop in formulas.copies(each.function, each.header)]
            self.loops.append(_Row(row, copies, formulas.formula(copies), formulas.total(copies)))
        self.include([expr for each in self.loops for expr in (each.total, each.formula.resolved) if expr])

    def include(self, exprs: list[Expr]) -> None:
        found = {each for expr in exprs for each in unknowns(expr) if each.is_input}.difference(self.inputs)
        self.inputs += sorted(found, key=lambda each: each.key)
        name_inputs(self.inputs)

    def rows(self, notation: Notation) -> list[LoopRow]:
        def text(expr: Expr | None, notation: Notation = "text") -> str | None:
            return write(expr, notation) if expr else None

        return [
            replace(
                each.row, **asdict(each.formula.header), trip_kind=each.formula.kind, reason=each.formula.reason,
                trip_count=text(each.formula.written), resolved=text(each.formula.resolved),
                total=text(each.total, "python"), total_text=text(each.total, notation),
                entries=None, iterations=None, exact=False,
            )
            for each in self.loops
        ]  # fmt: skip

    def listed_inputs(self) -> list[Input]:
        return [Input(each.name, origin(each)) for each in self.inputs]

    def probes(self) -> list[Probe | None]:
        return [probe(each) for each in self.inputs]


def block_places(program: Program) -> list[Place | None]:
    """In the order of a result's blocks."""

    def compute() -> list[Place | None]:
        debug, functions = DebugInfo(program.module), program.module.functions
        listed = (functions[function].blocks[block] for function, block in program.survey.catalogue.blocks)
        return [next(filter(None, map(debug.place, each.instructions[len(each.phis) :])), None) for each in listed]

    return program.cached("block places", compute)


def _block_rows(program: Program, formulas: Formulas, table: Table) -> list[BlockRow]:
    by_header = {
        (loop.header.function.origin, loop.header.name): each.formula for each in table.loops for loop in each.copies
    }
    found = blocks.frequencies(formulas, program.slice(Depth.ARITHMETIC), by_header)
    catalogue = program.survey.catalogue
    rows = Counts(catalogue, {}, {}).block_rows(set(), {key: each.kind for key, each in found.items()})
    return [
        replace(
            row, file=place and place.file, line=place and place.line, count=None, exact=False,
            frequency=found[key].text if key in found else None,
        )
        for row, key, place in zip(rows, catalogue.blocks, block_places(program), strict=True)
    ]  # fmt: skip


def loops(program: Program, *, with_blocks: bool, notation: Notation) -> Result:
    def compute() -> Result:
        result = new_result(program, "prediction", [])
        result.kind = "loops"
        result.assumptions += [_ENDS_WELL] + [_PER_PROCESS] * bool(program.survey.parallel_calls)
        with formulas_of(program, program.slice(Depth.ARITHMETIC).graph if with_blocks else None) as formulas:
            table, world, run = Table(program, formulas), formulas.world, formulas.whole_run
            amounts = [
                work.operations(world, run),
                work.traffic(world, run),
                work.allocated(world, run, program.survey.catalogue.static_bytes),
            ]
            terms = [leading_terms(each.known) for each in amounts]
            table.include(terms)
            operations, traffic, allocated = (
                Growth(write(expr, notation), each.is_whole) for expr, each in zip(terms, amounts, strict=True)
            )
            result.leading = {"operations": operations, "traffic_bytes": traffic, "allocated_bytes": allocated}
            result.loops, result.inputs = table.rows(notation), table.listed_inputs()
            result.blocks = _block_rows(program, formulas, table) if with_blocks else []
        return result

    found = program.cached(("loops", with_blocks, notation), compute)
    return replace(found, files=[str(path) for path in program.build.files], toolchain=program.toolchain)
