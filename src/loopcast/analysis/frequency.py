"""Static estimates: how often code runs where nothing counts it, and how much work a block is."""

from collections import defaultdict
from typing import NamedTuple

from loopcast.analysis.dependence import Dependence
from loopcast.analysis.flow import Loop
from loopcast.ir.model import CALLS, Block, Function, Instruction
from loopcast.ir.syntax import integer

GUESSED_TRIPS = 10
_UNLIKELY = 0.375  # That two values are equal; the figure of Ball and Larus that LLVM uses too.
_WORK = {
    "load": 1.0, "store": 1.0, "fadd": 1.0, "fsub": 1.0, "fmul": 1.0, "fdiv": 4.0, "frem": 20.0, "fcmp": 1.0,
    "sdiv": 2.0, "udiv": 2.0, "srem": 2.0, "urem": 2.0, "br": 0.5, "switch": 1.0, "phi": 0.0,
}  # fmt: skip
_OTHER_WORK, _CALL_WORK, _LIBRARY_WORK, _BULK_WORK = 0.05, 2.0, 30.0, 200.0
_SLOW_INTRINSICS = tuple(f"@llvm.{name}" for name in ("sin", "cos", "tan", "exp.", "log", "pow.", "atan"))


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
    return bool(graph.effects.roles(call) & slow) or any(name in call.args[0] for name in ("sleep", "RandomNumber"))


def work_of(graph: Dependence, instruction: Instruction) -> float:
    """A rough weight. Only ratios matter: they spread measured time over the code that took it."""
    if instruction.op not in CALLS:
        return _WORK.get(instruction.op, _OTHER_WORK)
    callee = instruction.args[0]
    if is_bulk(graph, instruction):
        return _BULK_WORK
    is_cheap = callee.startswith("@llvm.") and not callee.startswith(_SLOW_INTRINSICS)
    return _CALL_WORK if is_cheap or instruction in graph.calls.targets else _LIBRARY_WORK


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
                times *= self._trips(loop) + 1
            for call in graph.calls.calls_in.get(block, ()) if block in region else ():
                for callee in (callees := graph.points_to.callees.get(call, [])):
                    for edge, each in self.of_function(callee).items():
                        edges[edge] += each * times / len(callees)
            for arm, chance in self._chances(block, arms if block is start else None).items():
                edges[Edge(function.name, block.name, arm.name)] += times * chance
                arriving[arm] = arriving.get(arm, 0.0) + times * chance
        return edges

    def _trips(self, loop: Loop) -> int:
        return self._graph.calls.inductions[loop].rough_trips() or GUESSED_TRIPS

    def _chances(self, block: Block, only: list[Block] | None) -> dict[Block, float]:
        flow = self._graph.flows[block.function]
        arms = only or self._graph.controls[block.function].arms[block]
        weights = dict.fromkeys(arms, 1.0)
        test = flow.instruction(block.terminator.args[0]) if block.terminator.op == "br" and arms[1:] else None
        if (loop := flow.loop_of.get(block)) and not loop.members.issuperset(arms):
            weights = {arm: self._trips(loop) if arm in loop.members else 1.0 for arm in arms}
        elif test and test.detail in ("eq", "oeq", "ueq", "ne", "one", "une"):
            equal, different = arms if test.detail.endswith("eq") else arms[::-1]
            weights = {equal: _UNLIKELY, different: 1 - _UNLIKELY}
        return {arm: weight / sum(weights.values()) for arm, weight in weights.items()}
