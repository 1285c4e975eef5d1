"""Static estimates: how often code runs where nothing counts it, and how much work a block is."""

from collections import defaultdict
from typing import NamedTuple

from loopcast.analysis.dependence import Dependence
from loopcast.analysis.flow import Loop
from loopcast.analysis.heuristics import condition_chance
from loopcast.ir.model import CALLS, Block, Function, Instruction
from loopcast.ir.syntax import integer

GUESSED_TRIPS = 10
_WORK = {
    "load": 1.0, "store": 1.0, "fadd": 1.0, "fsub": 1.0, "fmul": 1.0, "fdiv": 4.0, "frem": 20.0, "fcmp": 1.0,
    "sdiv": 2.0, "udiv": 2.0, "srem": 2.0, "urem": 2.0, "br": 0.5, "switch": 1.0, "phi": 0.0,
}  # fmt: skip
_OTHER_WORK, _CALL_WORK, _LIBRARY_WORK, _BULK_WORK, _SLEEP_WORK = 0.05, 2.0, 30.0, 200.0, 1e6
_SLOW_INTRINSICS = tuple(f"@llvm.{name}" for name in ("sin", "cos", "tan", "exp.", "log", "pow.", "atan"))


_BULK_NAMES = ("sleep", "RandomNumber", "write", "OutputDescriptor")


class Edge(NamedTuple):
    function: str
    source: str  # Empty for the way into the function.
    target: str


Taken = dict[Edge, float]


def is_bulk(graph: Dependence, call: Instruction) -> bool:
    """Whether a library call may take any time at all, however the program's own loops count."""
    if call.args[0].startswith(("@llvm.mem", "@mem")):
        return len(call.args) > 3 and (integer(call.args[3]) or 1 << 20) > 4096
    slow = {"bulk", "assign", "unknown", "sort"}
    return bool(graph.effects.roles(call) & slow) or any(name in call.args[0] for name in _BULK_NAMES)


def work_of(graph: Dependence, instruction: Instruction) -> float:
    """A rough weight. Only ratios matter: they spread measured time over the code that took it."""
    if instruction.op not in CALLS:
        return _WORK.get(instruction.op, _OTHER_WORK)
    callee = instruction.args[0]
    if is_bulk(graph, instruction):
        return _SLEEP_WORK if "sleep" in callee.lower() and graph.effects.roles(instruction) else _BULK_WORK
    is_cheap = callee.startswith("@llvm.") and not callee.startswith(_SLOW_INTRINSICS)
    return _CALL_WORK if is_cheap or instruction in graph.calls.targets else _LIBRARY_WORK


def guessed_trips(graph: Dependence, loop: Loop) -> int:
    return graph.calls.inductions[loop].rough_trips() or GUESSED_TRIPS


def branch_chances(graph: Dependence, block: Block) -> dict[Block, float]:
    """For each way out of the block, other than an error exit or an exception."""
    arms = graph.controls[block.function].arms[block]
    weights = dict.fromkeys(arms, 1.0)
    if (loop := graph.flows[block.function].loop_of.get(block)) and not loop.members.issuperset(arms):
        weights = {arm: guessed_trips(graph, loop) if arm in loop.members else 1.0 for arm in arms}
    elif block.terminator.op == "br" and arms[1:]:
        holds = condition_chance(graph, block)
        weights = {arms[0]: holds, arms[1]: 1 - holds}
    return {arm: weight / sum(weights.values()) for arm, weight in weights.items()}


class Frequencies:
    def __init__(self, graph: Dependence) -> None:
        self._graph = graph
        self._of_function: dict[Function, Taken] = {}

    def of_function(self, function: Function) -> Taken:
        """How often each edge is taken in one call. A recursive call counts as nothing."""
        if function not in self._of_function:
            self._of_function[function] = {}
            edges = self._spread(function.entry, set(self._graph.flows[function].order))
            edges[Edge(function.name, "", function.entry.name)] += 1
            self._of_function[function] = edges
        return self._of_function[function]

    def of_arms(self, block: Block, arms: list[Block] | None = None) -> Taken:
        """How often each edge is taken between one execution of a branch and the meeting of its arms."""
        return self._spread(block, self._graph.controls[block.function].region(block, arms) - {block}, arms or [])

    def work(self, edges: Taken) -> float:
        functions = self._graph.module.functions
        return sum(
            times * work_of(self._graph, instruction)
            for edge, times in edges.items()
            for instruction in functions[edge.function].blocks[edge.target].instructions
        )

    def _spread(self, start: Block, region: set[Block], arms: list[Block] | None = None) -> Taken:
        graph, function = self._graph, start.function
        flow = graph.flows[function]
        edges: Taken = defaultdict(float)
        arriving = {start: 1.0}
        for block in sorted(region | {start}, key=lambda each: -1 if each is start else flow.position[each]):
            times = arriving.get(block, 0.0)
            loop = flow.loop_of.get(block)
            if loop and loop.header is block and block in region:
                times *= guessed_trips(graph, loop) + 1
            for call in graph.calls.calls_in.get(block, ()) if block in region else ():
                for callee in (callees := graph.points_to.callees.get(call, [])):
                    for edge, each in self.of_function(callee).items():
                        edges[edge] += each * times / len(callees)
            for arm, chance in (
                dict.fromkeys(arms, 1 / len(arms)) if arms and block is start else branch_chances(graph, block)
            ).items():
                edges[Edge(function.name, block.name, arm.name)] += times * chance
                arriving[arm] = arriving.get(arm, 0.0) + times * chance
        return edges
