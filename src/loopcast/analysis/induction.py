"""Counters: the values that move by the same step in every iteration of a loop."""

from loopcast.analysis.flow import Flow, Loop
from loopcast.analysis.graphs import reachable
from loopcast.ir.model import Instruction
from loopcast.ir.syntax import integer
from loopcast.ir.types import bits

_WIDENINGS = ("sext", "zext", "trunc", "freeze")


class Induction:
    def __init__(self, flow: Flow, loop: Loop) -> None:
        self._flow, self._loop = flow, loop
        phis = loop.header.phis
        # What may differ between iterations, as far as registers tell.
        self.carried = reachable(
            phis, lambda each: (user for user in flow.users.get(each.name, ()) if user.block in loop.members)
        )
        self.counters = {phi: steps for phi in phis if loop.is_simple and (steps := self._steps(phi)) is not None}

    def _steps(self, phi: Instruction) -> list[Instruction] | None:
        """The additions that lead from `phi` to its next value, if nothing else does."""
        flow, steps = self._flow, []
        current = flow.instruction(self._loop.next(phi))
        while bits(phi.type) > 1 and current is not phi:
            if not current or flow.loop_of.get(current.block) is not self._loop:
                return None
            moving = [index for index, arg in enumerate(current.args) if flow.instruction(arg) in self.carried]
            if not (len(moving) == 1 and current.op == "add") and not (
                moving == [0] and current.op in ("sub", "getelementptr")
            ):
                return None
            steps.append(current)
            current = flow.instruction(current.args[moving[0]])
        return steps if current is phi else None

    def _counter(self, value: str) -> Instruction | None:
        """The counter that `value` follows, at a fixed distance."""
        current = self._flow.instruction(value)
        while current in self.carried and current and current not in self.counters:
            moving = [each for arg in current.args if (each := self._flow.instruction(arg)) in self.carried]
            if len(moving) != 1 or current.op not in (*_WIDENINGS, "add", "sub", "getelementptr"):
                return None
            current = moving[0]
        return current if current in self.counters else None

    def is_counted(self, branch: Instruction) -> bool:
        """Whether `branch` compares a counter with something that the loop's registers do not change."""
        test = self._flow.instruction(branch.args[0]) if branch.args else None
        if not test or test.op != "icmp":
            return False
        moving = [arg for arg in test.args if self._flow.instruction(arg) in self.carried]
        return len(moving) == 1 and self._counter(moving[0]) is not None

    def rough_trips(self) -> int | None:
        """About how often the loop runs at most, where constants alone say so. For weighing, never for counts."""
        for block, _ in self._flow.exits(self._loop):
            test = self._flow.instruction(block.terminator.args[0]) if block.terminator.op == "br" else None
            if test and test.op == "icmp" and (counter := self._counter(test.args[0])):
                start, end = self._constant(self._loop.start(counter)), self._constant(test.args[1])
                steps = [self._constant(step.args[-1]) for step in self.counters[counter]]
                if start is not None and end is not None and len(steps) == 1 and steps[0]:
                    return max(abs(end - start) // abs(steps[0]) + test.detail.endswith(("le", "ge")), 1)
        return None

    def _constant(self, value: str) -> int | None:
        found = self._flow.instruction(value)
        return self._constant(found.args[0]) if found and found.op in _WIDENINGS else integer(value)
