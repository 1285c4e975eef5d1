"""Whether a block runs, as an expression that is 1 or 0, in one iteration of its loop or one call of its function."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from loopcast.analysis.control import is_failure
from loopcast.analysis.flow import Loop
from loopcast.ir.instructions import switch_cases
from loopcast.ir.model import Block, Instruction
from loopcast.symbolic.expression import ONE, ZERO, Expr, add, multiply
from loopcast.symbolic.guards import joined
from loopcast.symbolic.operations import negation, nonzero

if TYPE_CHECKING:
    from loopcast.analysis.formulas.frames import Frame

_LARGEST = 150


class Paths:
    """A test that ends the loop in any iteration is no branch here: `Trips.passes` accounts for it."""

    def __init__(self, frame: Frame) -> None:
        self._frame, self._flow, self._world = frame, frame.flow, frame.world
        self._shares: dict[tuple[Block, Block | None], Expr] = {}

    def taken(self, block: Block, to: Block) -> Expr:
        """Whether the block's branch goes to `to`."""
        frame, branch, arms = self._frame, block.terminator, self._world.arms(block)
        if to not in arms or len(arms) == 1 or (branch.op == "invoke" and to is arms[0]):
            return ONE if to in arms else ZERO
        if branch.op not in ("br", "switch"):
            return frame.choice(branch, to)
        value = frame.value(branch.args[0]).read(branch.types[0], branch.types[0] != "i1")
        if branch.op == "br":
            return value if to is arms[0] else negation(value)
        cases = [
            (nonzero(value - case), label) for case, label in zip(switch_cases(branch), branch.labels[1:], strict=True)
        ]
        if branch.labels[0] != to.name:
            return add(negation(differs) for differs, label in cases if label == to.name)
        return multiply(differs for differs, label in cases if label != to.name)

    def through(self, block: Block, until: Instruction | None = None) -> Expr:
        """Whether the block's calls return, up to an instruction or to its end."""
        calls = [call for call in self._world.leaving.get(block, ()) if not until or self._flow.precedes(call, until)]
        return multiply(map(self.returns, calls))

    def returns(self, call: Instruction) -> Expr:
        callee = self._frame.child(call)
        return self._world.settled(callee.paths.returning) if callee else self._frame.choice(call, call.block)

    @cached_property
    def returning(self) -> Expr:
        if self._fails():
            return ONE  # Formulas are not for runs that get here.
        return add(self.share(each.block) * self.through(each.block) for each in self._flow.returns)

    def _fails(self) -> bool:
        """Whether this call is bound to take an error exit, as `finish(ABORT)` is, while others may end well."""
        frame = self._frame
        for block in self._flow.order:
            branch = block.terminator
            if block not in self._flow.loop_of and any(map(is_failure, self._flow.successors[block])):
                value = frame.value(branch.args[0]).read(branch.types[0], branch.op == "switch").value
                cases = switch_cases(branch) if branch.op == "switch" else [0]
                label = dict(zip(cases, branch.labels[1:], strict=True)).get(value or 0, branch.labels[0])
                is_sure = value is not None and self.share(block) * self.through(block) == ONE
                if is_sure and is_failure(frame.function.blocks[label]):
                    return True
        return False

    def gate(self, before: Block, block: Block) -> Expr:
        """Whether `block`, when it runs, is reached from `before`."""
        return self._world.settled(self._edge(before, block, self._above(block)))

    def share(self, block: Block, base: Block | None = None) -> Expr:
        """Given that `base` runs, or else the loop's header or the function's entry."""
        flow = self._flow
        while (block, base) not in self._shares:
            loop = flow.loop_of.get(block)
            if block in flow.knots or block.function in self._world.reentered:
                found = self._frame.choice(block.terminator, block)
            elif block in (base, block.function.entry) or (loop and loop.header is block):
                found = ONE
            elif self._must_reach(top := self._above(block), block):
                block = top
                continue
            else:
                found = joined(add(self._edge(before, block, base) for before in flow.predecessors[block]))
            self._shares[block, base] = found if found.size <= _LARGEST else self._frame.choice(block.terminator, block)
        return self._world.settled(self._shares[block, base])

    def _left(self, before: Block, block: Block) -> Loop | None:
        """The outermost loop that holds `before` and not `block`."""
        return next((each for each in reversed(self._flow.loops_around(before)) if block not in each.members), None)

    def _above(self, block: Block) -> Block:
        """The nearest dominator that is in no other loop."""
        top = self._flow.dominator[block]
        while loop := self._left(top, block):
            top = self._flow.dominator[loop.header]
        return top

    def _must_reach(self, top: Block, block: Block) -> bool:
        world = self._world
        passed = world.between(top, block)
        return all(
            (each not in world.leaving or self.through(each) == ONE)
            and (self.ends_loop(each, block) or all(to is block or to in passed for to in world.arms(each)))
            for each in (top, *passed)
        )

    def ends_loop(self, test: Block, inside: Block) -> bool:
        """Whether `test` runs in every iteration of the loop of `inside`, and has one way on in it."""
        flow = self._flow
        loop = flow.loop_of.get(inside)
        return (
            loop is not None
            and flow.loop_of.get(test) is loop
            and sum(to in loop.members for to in self._world.arms(test)) == 1
            and all(flow.dominates(test, latch) for latch in loop.latches)
        )

    def _edge(self, before: Block, block: Block, base: Block | None) -> Expr:
        if loop := self._left(before, block):
            is_only = self._world.exits(loop) == [(before, block)] and self._world.leaving.keys().isdisjoint(
                loop.members
            )
            entered = add(self._edge(entrance, loop.header, base) for entrance in loop.entrances)
            return entered if is_only else entered * self._frame.choice(before.terminator, block)
        is_only = self.ends_loop(before, block) and block in self._world.arms(before)
        taken = ONE if is_only else self.taken(before, block)
        last = before.terminator  # A call that unwinds has not returned.
        until = last if last.op == "invoke" and block.name == last.labels[1] else None
        return taken if taken == ZERO else self.share(before, base) * self.through(before, until) * taken
