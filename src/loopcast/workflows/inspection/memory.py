"""Where values come from: the program's globals, and all that one trip count depends on."""

import re
from pathlib import PurePath

from loopcast.analysis.formulas.explain import Explanation, Part
from loopcast.analysis.formulas.inputs import origin
from loopcast.analysis.formulas.stored import stored
from loopcast.analysis.formulas.unknowns import Step, Unknown
from loopcast.errors import InputError
from loopcast.ir.instructions import print_instruction
from loopcast.ir.model import Block, Instruction
from loopcast.ir.syntax import plain
from loopcast.results.inspection import Globals, Graph, Link, Node, Variable
from loopcast.results.schema import LoopRow
from loopcast.symbolic.notation import write
from loopcast.workflows.formulas import Table, formulas_of
from loopcast.workflows.inspection.functions import Functions
from loopcast.workflows.program import Program

_PLACE = re.compile(r"(.+?):(\d+)(?::(\d+))?")
_MOST_CALLERS = 4


def globals_(program: Program) -> Globals:
    functions = Functions(program)
    with formulas_of(program) as formulas:
        table, found = Table(program, formulas), stored(formulas)
        table.include([each.value for each in found if each.value])
    return Globals(
        globals=[
            Variable(
                name=each.name, symbol=plain(each.symbol), offset=each.offset, once=each.is_once,
                writes=list(dict.fromkeys(map(functions.site, each.writers))),
                value=write(each.value) if each.value else None,
            )
            for each in found
        ]
    )  # fmt: skip


def _is_at(row: LoopRow, asked: str) -> bool:
    if row.id == asked or not (place := _PLACE.fullmatch(asked)) or not row.file:
        return row.id == asked
    is_in_file = PurePath(row.file).parts[-len(PurePath(place[1]).parts) :] == PurePath(place[1]).parts
    return is_in_file and row.line == int(place[2]) and int(place[3] or row.column or 0) == row.column


def deps(program: Program, asked: str) -> Graph:
    """With a root for each loop on the line, and for each of the first few callers that give it another count."""
    functions = Functions(program)
    with formulas_of(program) as formulas:
        table = Table(program, formulas)
        if not (loops := [loop for each in table.loops if _is_at(each.row, asked) for loop in each.copies]):
            raise InputError(f"No loop begins at {asked}. Give the FILE:LINE or the id that `loopcast loops` shows.")
        found: dict[object, Explanation] = {}
        for loop in loops:
            function = loop.header.function
            frames = [] if function in formulas.run.lost else formulas.run.frames.get(function, [])
            for frame in frames or [formulas.plain(function)]:
                key = loop.header.name, frame.trips(loop).passes(loop.body)
                if key not in found and len(found) < _MOST_CALLERS:
                    found[key] = Explanation(formulas, frame, loop)
        parts = {part.step: (part, each) for each in found.values() for part in each.parts}
        table.include([part.value for part, _ in parts.values() if part.value])
        ids = {step: f"n{index}" for index, step in enumerate(parts)}
        nodes = {step: _node(functions, ids[step], *each) for step, each in parts.items()}
    edges = [
        Link(ids[step], ids[need], "memory" if need.cell else "plain")
        for step, (part, _) in parts.items()
        for need in part.needs
    ]
    counts = dict.fromkeys(nodes[each.parts[0].step].value or "" for each in found.values())
    return Graph(kind="deps", title=asked, expression="; ".join(counts), nodes=list(nodes.values()), edges=edges)


def _instruction_at(step: Step) -> Instruction | None:
    if isinstance(step.at, Block):
        return step.at.terminator if not step.cell else step.at.instructions[len(step.at.phis)]
    return step.at if isinstance(step.at, Instruction) else None


def _node(functions: Functions, name: str, part: Part, explanation: Explanation) -> Node:
    node = Node(id=name, label=part.label, resolved=part.is_resolved)
    node.value = explanation.text(part.value) if part.value else "unknown"
    if part.value and isinstance(own := part.value.atom, Unknown) and own.is_input and own.step == part.step:
        node.label = f"input: {origin(own)}"
    if instruction := _instruction_at(part.step):
        site = functions.site(instruction)
        node.file, node.line = site.file, site.line
    node.instruction = print_instruction(part.step.at) if isinstance(part.step.at, Instruction) else None
    return node
