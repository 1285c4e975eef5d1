"""A program's formulas as the rows of a result, and their inputs' values in a prediction."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from loopcast.analysis.dependence import Dependence
from loopcast.analysis.facts import Context, Facts
from loopcast.analysis.flow import Loop
from loopcast.analysis.formulas.explain import TooLarge
from loopcast.analysis.formulas.inputs import RANKS, Probe, name_inputs, origin, probe
from loopcast.analysis.formulas.observed import Feeders
from loopcast.analysis.formulas.ranks import Ranks
from loopcast.analysis.formulas.survey import Formula, Formulas
from loopcast.analysis.formulas.unknowns import Unknown, unknowns
from loopcast.analysis.formulas.world import DEEPEST
from loopcast.analysis.team_formulas import TeamFormulas
from loopcast.results.inspection import Graph
from loopcast.results.schema import Input, LoopRow, Result
from loopcast.symbolic.expression import Expr
from loopcast.symbolic.memory import forget
from loopcast.symbolic.notation import Notation, write
from loopcast.toolchain import link
from loopcast.transform.failures import isolate_failures
from loopcast.transform.one_thread import as_one_thread
from loopcast.transform.regions import is_threaded, lower_threads
from loopcast.workflows.counts import Counts
from loopcast.workflows.dependences import graph_of
from loopcast.workflows.probes import with_value
from loopcast.workflows.program import Program

_CALLS_PER_STEP = 20
_GRAPHS_MADE, _GRAPHS_KEPT, _MOST_NODES = 8, 5, 40
_COUNTED = ("entries", "iterations", "exact", "seconds")


@contextmanager
def formulas_of(program: Program, facts: Facts | None = None, feeders: Feeders | None = None) -> Iterator[Formulas]:
    """`facts` are the slice's, where those are at hand."""
    context = Context(program.context.exported, program.context.optimised)
    if is_threaded(program.module):
        module = program.specialised()
        lower_threads(module)
        as_one_thread(module)
        isolate_failures(module)
        facts = Dependence(module, context)
    elif not facts or facts.context.released_calls:  # A formula does not take the user's word.
        module = program.specialised()
        isolate_failures(module)
        facts = Facts(module, context)
    program.workshop.progress("Finding each loop's formula")
    formulas = (TeamFormulas if is_threaded(program.module) else Formulas)(program.module, facts, feeders)
    declared = (each.symbol for each in program.module.functions.values() if not each.blocks)
    formulas.world.demangled = link.demangle(program.workshop, declared)
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + DEEPEST * _CALLS_PER_STEP)
    try:
        yield formulas
    finally:
        sys.setrecursionlimit(limit)
        forget()


@dataclass
class Row:
    row: LoopRow
    copies: list[Loop]
    formula: Formula
    total: Expr | None = None
    rank_total: Expr | None = None


class Table:
    """The program's source loops, with their inputs named."""

    def __init__(self, program: Program, formulas: Formulas, *, totals: bool = True) -> None:
        counts = Counts(program.survey.catalogue, program.survey.names, {})
        self._formulas, self.ranks = formulas, Ranks(formulas.world)
        self.loops: list[Row] = []
        self.inputs: list[Unknown] = []
        for row, listed in zip(counts.loop_rows(set()), counts.source_loops(), strict=True):
            copies = [loop for each in listed for loop in formulas.copies(each.function, each.header)]
            self.loops.append(found := Row(row, copies, formulas.formula(copies)))
            if totals and (total := formulas.total(copies)):
                found.total = formulas.tidied(total)
                found.formula.is_observed |= formulas.world.is_observed(total)
        exprs = [expr for each in self.loops for expr in (each.total, each.formula.resolved) if expr]
        self.ranks.learn_size(exprs, formulas.run.totals)
        for each in self.loops if self.ranks.are_used else ():
            each.rank_total, each.total = each.total, each.total and self.ranks.summed(each.total)
        self.include([*exprs, *(each.total for each in self.loops if each.total)])

    def include(self, exprs: list[Expr]) -> None:
        found = {each for expr in exprs for each in unknowns(expr) if each.is_input}.difference(self.inputs)
        self.inputs += sorted(found, key=lambda each: each.key)
        name_inputs(self.inputs)

    def rows(self, notation: Notation) -> list[LoopRow]:
        @cache  # Loops that lie side by side often have the same total.
        def text(expr: Expr | None, notation: Notation = "text") -> str | None:
            return write(expr, notation) if expr else None

        return [
            replace(
                each.row, **asdict(each.formula.header), trip_kind=each.formula.kind, reason=each.formula.reason,
                trip_count=text(each.formula.written), resolved=text(each.formula.resolved),
                total=text(each.total, "python"), total_text=text(each.total, notation),
                rank_total=text(each.rank_total, notation), observed=each.formula.is_observed,
                entries=None, iterations=None, exact=False,
            )
            for each in self.loops
        ]  # fmt: skip

    def listed_inputs(self) -> list[Input]:
        return [Input(each.name, origin(each)) for each in self.inputs]

    def probes(self) -> list[Probe | None]:
        return [probe(each) for each in self.inputs]

    def graphs(self) -> dict[str, Graph]:
        """Of the deepest loops whose counts vary, by their ids. It may name more inputs."""
        depth = self._formulas.world.facts.calls.depth
        varying = {
            (each.row.function, each.formula.header.test or each.row.id): each
            for each in self.loops
            if each.formula.kind != "constant" and each.copies[0].header in depth
        }
        deepest = sorted(varying.values(), key=lambda each: -max(depth.get(loop.header, 0) for loop in each.copies))
        made = {}
        for each in deepest[:_GRAPHS_MADE]:
            with suppress(TooLarge):
                made[each.row.id] = graph_of(self._formulas, each.copies, each.row.id, self.include, _MOST_NODES)
        return made


class Summary(NamedTuple):
    rows: list[LoopRow]
    inputs: list[Input]
    probes: list[Probe | None]
    graphs: dict[str, Graph]


def summary(program: Program, facts: Facts | None = None) -> Summary:
    def compute() -> Summary:
        with formulas_of(program, facts) as formulas:
            table = Table(program, formulas)
            return Summary(table.rows("text"), table.listed_inputs(), table.probes(), table.graphs())

    return program.cached("formulas", compute)


def add_formulas(result: Result, program: Program, output: Sequence[int]) -> None:
    """`output` is that of a minicore with the summary's probes. An input gets a value if an exact count rests on it."""
    rows, inputs, probes, graphs = summary(program)
    result.loops = [
        replace(row, **{name: getattr(counted, name) for name in _COUNTED})
        for row, counted in zip(rows, result.loops, strict=True)
    ]
    hottest = sorted(result.loops, key=lambda row: (-(row.seconds or 0), -(row.iterations or 0)))
    result.graphs = dict([(row.id, graphs[row.id]) for row in hottest if row.id in graphs][:_GRAPHS_KEPT])
    sure = {name for row in result.loops if row.exact for name in re.findall(r"\w+", f"{row.total} {row.resolved}")}
    result.inputs = [
        Input(each.name, RANKS, result.ranks)
        if each.source == RANKS
        else with_value(each, probes[index] if each.name in sure else None, index, output)
        for index, each in enumerate(inputs)
    ]
