"""What all the frames of one program share: its facts, and what has been evaluated so far."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from loopcast.analysis.catalogue import scopes_in
from loopcast.analysis.control import is_failure
from loopcast.analysis.facts import Facts
from loopcast.analysis.failures import is_failing_exit
from loopcast.analysis.flow import Flow, Loop
from loopcast.analysis.formulas.access import Accesses
from loopcast.analysis.formulas.arithmetic import Results
from loopcast.analysis.formulas.unknowns import Integer, Step, Unknown
from loopcast.analysis.formulas.writers import Writers
from loopcast.analysis.graphs import reachable
from loopcast.analysis.variables import is_users
from loopcast.ir.debug import DebugInfo
from loopcast.ir.model import Block, Function, Instruction
from loopcast.ir.syntax import plain
from loopcast.symbolic.expression import Expr, Symbol
from loopcast.symbolic.operations import substitute

if TYPE_CHECKING:
    from loopcast.analysis.formulas.frames import Frame

_MOST_FRAMES, _MOST_STEPS = 6000, 200_000
DEEPEST = 250  # Steps that wait for one another.


class World:
    def __init__(self, facts: Facts) -> None:
        self.facts, self.layout = facts, facts.points_to.layout
        self.debug = DebugInfo(facts.module)
        self.accesses = Accesses(facts.module, self.debug, self.flow, facts.context.optimised)
        self.writers = Writers(facts)
        self.demangled: Mapping[str, str] = {}  # The symbols of C++ libraries.
        self.frames = 0
        self.roots: list[Frame] = []  # Those in which the run begins.
        self.observer: Callable[[Step, Instruction, Integer | None], Integer | None] | None = None
        self.observed: dict[Symbol, Expr] = {}  # What loads were seen to get. Each has a symbol, so that its uses show.
        self.results: Results = {}
        self.values: dict[Step, Integer] = {}
        self.needs: dict[Step, dict[Step, None]] = defaultdict(dict)
        self.globals: dict[str, Unknown] = {}
        # A value that a loop carries is a symbol while its next value is worked out, and may then be solved.
        self.pending: set[Symbol] = set()
        self.solved: dict[Symbol, Expr] = {}
        self.carried: dict[Symbol, tuple[Expr, Expr]] = {}  # The first and next value of those that are not.
        self.waiting: list[Step] = []
        self._flows = dict(facts.flows)
        self._between: dict[tuple[Block, Block], set[Block]] = {}
        self._since: dict[Block, set[Block]] = {}
        self._arms: dict[Block, list[Block]] = {}

    @property
    def has_room(self) -> bool:
        """For another frame. Chains of calls may be exponentially many."""
        return self.frames < _MOST_FRAMES and len(self.values) < _MOST_STEPS

    def evaluate(self, step: Step, compute: Callable[[Step], Integer]) -> Integer:
        if self.waiting:
            self.needs[self.waiting[-1]][step] = None
        if (found := self.values.get(step)) is None:
            self.waiting.append(step)
            found = self.values[step] = compute(step)
            self.waiting.pop()
        if (expr := self.settled(found.expr)) is not found.expr:
            found = self.values[step] = Integer(expr, found.signed)
        return found

    def settled(self, expr: Expr) -> Expr:
        while not self.solved.keys().isdisjoint(expr.symbols):
            expr = substitute(expr, {each: self.solved[each] for each in expr.symbols if each in self.solved})
        return expr

    def is_observed(self, expr: Expr) -> bool:
        return not self.observed.keys().isdisjoint(expr.symbols)

    def as_observed(self, expr: Expr) -> Expr:
        return substitute(expr, self.observed) if self.is_observed(expr) else expr

    def flow(self, function: Function) -> Flow:
        if function not in self._flows:
            self._flows[function] = Flow(function)
        return self._flows[function]

    def function_name(self, symbol: str) -> str | None:
        """The source's, where debug information or a mangled name has it."""
        function = self.facts.module.functions.get(symbol)
        if function and (name := self.debug.name(function)):
            return name.partition("<")[0]
        return scopes_in(self.demangled.get(plain(symbol), ""))[-1] or None

    def is_system(self, at: Instruction) -> bool:
        """Whether the code is from one of the system's headers."""
        place = self.debug.place(at)
        return place is not None and not is_users(place)

    def between(self, top: Block, block: Block) -> set[Block]:
        """What may run after `top`, which dominates `block`, and before `block`."""
        if (top, block) not in self._between:
            before = self.flow(block.function).predecessors
            self._between[top, block] = reachable(set(before[block]) - {top}, before.__getitem__, {top})
        return self._between[top, block]

    def since_dominator(self, block: Block) -> set[Block]:
        """The same for the block's nearest dominator, with all of each loop that is left on the way."""
        if block not in self._since:
            flow = self.flow(block.function)
            left = (each.members for each in flow.loops_around(flow.dominator[block]) if block not in each.members)
            self._since[block] = self.between(flow.dominator[block], block).union(*left)
        return self._since[block]

    def arms(self, block: Block) -> list[Block]:
        """Where a run that does not fail can go on."""
        if block not in self._arms:
            after, last = self.flow(block.function).successors[block], block.terminator
            if last.op == "invoke" and last not in self.leaving.get(block, ()):
                after = after[:1]
            self._arms[block] = [
                to for to in after if not is_failure(to) and to.instructions[0].op != "unreachable"
            ] or after
        return self._arms[block]

    def exits(self, loop: Loop) -> list[tuple[Block, Block]]:
        return [(block, to) for block, to in self.flow(loop.header.function).exits(loop) if to in self.arms(block)]

    @cached_property
    def leaving(self) -> dict[Block, list[Instruction]]:
        """The calls that may not return although the run does not fail."""
        facts = self.facts
        catches = any(each.terminator.op == "invoke" for flow in facts.flows.values() for each in flow.order)
        roles = {"exit", "stop", "jump", *(("throw", "unknown") if catches else ())}
        calls = [
            call
            for call, behaviours in facts.points_to.behaviours.items()
            if any(each.role in roles or (catches and each.throws) for each in behaviours) and not is_failing_exit(call)
        ]
        functions = facts.calls.reaching(call.function for call in calls)
        if not functions.isdisjoint(facts.points_to.exposed):
            calls += [call for call in facts.points_to.behaviours if "unknown" in facts.effects.roles(call)]
            functions = facts.calls.reaching(call.function for call in calls)
        found: dict[Block, list[Instruction]] = {}
        for call in dict.fromkeys([*calls, *(call for callee in functions for call in facts.calls.callers[callee])]):
            found.setdefault(call.block, []).append(call)
        return found

    @cached_property
    def reentered(self) -> set[Function]:
        """Functions that `longjmp` may come back into, anywhere."""
        facts = self.facts
        return {call.function for call in facts.points_to.behaviours if "landing" in facts.effects.roles(call)}
