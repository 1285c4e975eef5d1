"""Control dependence within a function (Ferrante, Ottenstein and Warren).

Error exits and unwinding are left out: they would make everything depend on every check before it. What
follows from leaving by them is handled in `exactness`.
"""

from loopcast.analysis.flow import Flow
from loopcast.analysis.graphs import breadth_first, immediate_dominators, reachable, reverse_postorder
from loopcast.ir.model import Block, Instruction

FAIL = "@loopcast_fail"  # What `transform.failures` leaves in the place of an error arm.


def is_failure(block: Block) -> bool:
    return block.instructions[0].args[:1] == [FAIL]


class Control:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self.arms: dict[Block, list[Block]] = {}
        for block in flow.order:
            successors = flow.successors[block][: 1 if block.terminator.op == "invoke" else None]
            self.arms[block] = [successor for successor in successors if not is_failure(successor)]
        self.join = self._post_dominators()  # Where a block's arms meet again; absent if they never do.
        self.deciders: dict[Block, list[Block]] = {block: [] for block in flow.order}
        for block, arms in self.arms.items():
            for arm in arms if len(arms) > 1 else ():
                current: Block | None = arm
                while current and current is not self.join.get(block):
                    self.deciders[current].append(block)
                    current = self.join.get(current)

    def region(self, block: Block, arms: list[Block] | None = None) -> set[Block]:
        """What runs between a branch and the meeting of its arms."""
        join = self.join.get(block)
        return reachable(
            (arm for arm in arms or self.arms[block] if arm is not join), self.arms.__getitem__, {join} if join else ()
        )

    def way_out(self, block: Block) -> Block:
        """For a branch whose arms never meet: the arm on the shortest path to a return, if there is one."""
        returns = [each for each in self.arms if each.terminator.op == "ret"]
        nearest = breadth_first(returns, self._flow.predecessors.__getitem__)
        return next((each for each in nearest if each in self.arms[block]), self.arms[block][0])

    def choosers(self, phi: Instruction) -> set[Block]:
        """The branches that decide which value `phi` takes."""
        flow, block = self._flow, phi.block
        loop = flow.loop_of.get(block)
        if loop and loop.header is block and loop.is_simple:
            return set()
        sources = flow.predecessors[block]
        top = flow.dominator[block]
        between = reachable((each for each in sources if each is not top), flow.predecessors.__getitem__, {top})
        between = between | {top} if len(sources) > 1 else set()
        for source in sources:
            for left in flow.loops_around(source):
                if block not in left.members:  # The value is that of the last iteration.
                    between |= left.members
        if block in flow.tangled or not flow.tangled.isdisjoint(sources):
            between |= flow.tangled
        deciding = reachable(sources, lambda each: (d for d in self.deciders[each] if d in between))
        return {each for each in deciding if each in between and len(self.arms[each]) > 1}

    def _post_dominators(self) -> dict[Block, Block]:
        end = Block("end")
        before: dict[Block, list[Block]] = {block: [] for block in self.arms}
        for block, arms in self.arms.items():
            for arm in arms:
                before[arm].append(block)
        before[end] = [block for block, arms in self.arms.items() if not arms]
        ending = reachable([end], before.__getitem__)
        for block in reversed(self._flow.order):  # An endless loop is taken to end at its last block.
            if block not in ending:
                before[end].append(block)
                ending |= reachable([block], before.__getitem__, ending)
        last = set(before[end])
        order = reverse_postorder([end], before.__getitem__)
        joins = immediate_dominators(order, lambda block: [*self.arms[block], *[end] * (block in last)])
        return {block: join for block, join in joins.items() if join is not end}
