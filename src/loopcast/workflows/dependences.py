"""What a trip count depends on, as a graph."""

from collections.abc import Callable
from math import inf

from loopcast.analysis.flow import Loop
from loopcast.analysis.formulas.explain import Explanation, Part, TooLarge
from loopcast.analysis.formulas.inputs import origin
from loopcast.analysis.formulas.survey import Formulas
from loopcast.analysis.formulas.unknowns import Step, Unknown
from loopcast.ir.debug import DebugInfo
from loopcast.ir.instructions import print_instruction
from loopcast.ir.model import Block, Instruction
from loopcast.results.inspection import Graph, Link, Node
from loopcast.symbolic.expression import Expr

_MOST_CALLERS = 4


def graph_of(
    formulas: Formulas, loops: list[Loop], title: str, name_inputs: Callable[[list[Expr]], None], most: float = inf
) -> Graph:
    """With a root for each of the loops, and for each of the first few callers that give it another count."""
    found: dict[object, Explanation] = {}
    for loop in loops:
        function = loop.header.function
        frames = [] if function in formulas.run.lost else formulas.run.frames.get(function, [])
        for frame in frames or [formulas.plain(function)]:
            count = frame.trips(loop).passes(loop.body)
            if (key := (loop.header.name, count and formulas.tidied(count))) not in found and len(
                found
            ) < _MOST_CALLERS:
                found[key] = Explanation(formulas, frame, loop, most)
    parts = {part.step: (part, each) for each in found.values() for part in each.parts}
    if len(parts) > most:
        raise TooLarge
    name_inputs([part.value for part, _ in parts.values() if part.value])
    ids = {step: f"n{index}" for index, step in enumerate(parts)}
    nodes = {step: _node(formulas.world.debug, ids[step], *each) for step, each in parts.items()}
    edges = [
        Link(ids[step], ids[need], "observed" if part.is_observed else "memory" if need.cell else "plain")
        for step, (part, _) in parts.items()
        for need in part.needs
    ]
    counts = dict.fromkeys(nodes[each.parts[0].step].value or "" for each in found.values())
    return Graph(kind="deps", title=title, expression="; ".join(counts), nodes=list(nodes.values()), edges=edges)


def _instruction_at(step: Step) -> Instruction | None:
    if isinstance(step.at, Block):
        return step.at.terminator if not step.cell else step.at.instructions[len(step.at.phis)]
    return step.at if isinstance(step.at, Instruction) else None


def _node(debug: DebugInfo, name: str, part: Part, explanation: Explanation) -> Node:
    node = Node(id=name, label=part.label + " (observed)" * part.is_observed, resolved=part.is_resolved)
    node.value = explanation.text(part.value) if part.value else "unknown"
    if part.value and isinstance(own := part.value.atom, Unknown) and own.is_input and own.step == part.step:
        node.label = f"input: {origin(own)}"
    if (instruction := _instruction_at(part.step)) and (place := debug.place(instruction)):
        node.file, node.line = place.file, place.line
    node.instruction = print_instruction(part.step.at) if isinstance(part.step.at, Instruction) else None
    return node
