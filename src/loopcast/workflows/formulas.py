"""Completes a prediction with its loops' formulas, and with the values that its counting run gave their inputs."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from loopcast.analysis.formulas.inputs import Probe
from loopcast.analysis.slice import Depth
from loopcast.results.schema import Input, LoopRow, Result
from loopcast.transform.probes import probed_values
from loopcast.workflows.loops import Table, block_places, formulas_of
from loopcast.workflows.program import Program

_COUNTED = ("entries", "iterations", "exact", "seconds")


class Summary(NamedTuple):
    rows: list[LoopRow]
    inputs: list[Input]
    probes: list[Probe | None]


def summary(program: Program) -> Summary:
    def compute() -> Summary:
        with formulas_of(program, program.slice(Depth.ARITHMETIC).graph) as formulas:
            table = Table(program, formulas)
            return Summary(table.rows("text"), table.listed_inputs(), table.probes())

    return program.cached("formulas", compute)


def add_formulas(result: Result, program: Program, output: Sequence[int]) -> None:
    """`output` is that of a minicore with the summary's probes. An input gets a value if an exact count rests on it."""
    rows, inputs, probes = summary(program)
    result.loops = [
        replace(row, **{name: getattr(counted, name) for name in _COUNTED})
        for row, counted in zip(rows, result.loops, strict=True)
    ]
    sure = {name for row in result.loops if row.exact for name in re.findall(r"\w+", f"{row.total} {row.resolved}")}
    values = probed_values(probes, output)
    result.inputs = [
        replace(each, value=value if each.name in sure else None) for each, value in zip(inputs, values, strict=True)
    ]
    for block, place in zip(result.blocks, block_places(program), strict=True):
        block.file, block.line = (place.file, place.line) if place else (None, None)
