"""Chooses what the minicore keeps, and what it does at each branch that it does not keep.

The slice is closed: whatever is kept has all that it depends on kept too, so the minicore never computes a
wrong value. The one exception is the exit of a loop of steps, whose body is computed as if it ran some given
number of times. A branch is cut when keeping it would bring back the computation.
"""

import copy
import enum
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from loopcast.analysis.control import is_failure
from loopcast.analysis.dependence import Dependence, Node, access_node, instruction_of
from loopcast.analysis.flow import Loop
from loopcast.analysis.frequency import Frequencies
from loopcast.analysis.graphs import breadth_first, reverse_postorder
from loopcast.analysis.library import LEAVING, NEVER_DROPPED
from loopcast.analysis.stored_counters import is_counted_in_memory
from loopcast.ir.model import CALLS, Block, Instruction
from loopcast.ir.syntax import integer
from loopcast.ir.types import is_real

_COUNTS_MEMORY = frozenset({"allocate", "map", "free", "assign"})
_READING = frozenset({"input", "begin input"})
_HARMLESS = frozenset({"plain", "copy", "bulk", "assign", "output", "begin output", "item", "exit", "stop", "fail"})


class Depth(enum.IntEnum):
    """How much to cut. Each is tried only if the minicore of the one before is too slow."""

    ARITHMETIC = 0  # Branches on arrays of real numbers, and on clocks.
    INNER_STATE = 1  # Also those on anything that inner loops compute, unless a counted loop needs it.
    INNER_BOUNDS = 2  # Those counted loops too.
    ALL_STATE = 3  # Also those on what outer loops carry round, and on real functions of counters.


@dataclass(frozen=True)
class Cut:
    """What stands in for a branch.

    error   Its error arm is not taken.
    skip    Both arms are left out, and estimated.
    force   It goes to `follow`, the arm with more at stake.
    stay    It goes to `follow`, since the other arm may end the program or jump far away.
    limit   It goes to `follow` until `loop` has made a given number of iterations, and then to `leave`.
    """

    kind: Literal["error", "skip", "force", "stay", "limit"]
    branch: Instruction
    follow: Block
    leave: Block | None = None
    loop: Loop | None = None


def is_variable_alloca(instruction: Instruction) -> bool:
    return instruction.op == "alloca" and any(integer(count) is None for count in instruction.args)


class Slice:
    def __init__(self, graph: Dependence, depth: Depth) -> None:
        self.graph, self.frequencies = graph, Frequencies(graph)
        self.branches = [
            each for each in graph.instructions if each.op in ("br", "switch") and len(set(each.labels)) > 1
        ]
        self.ended_loops = {branch: loops for branch in self.branches if (loops := self._loops_ended_by(branch))}
        step_loops = {loop for loop in graph.calls.inductions if graph.calls.holds_loops(loop)}
        self.step_exits = {
            branch
            for branch, loops in self.ended_loops.items()
            if step_loops.intersection(loops) and not self.recurses(branch.block)
        }
        self.allocations = [
            each
            for each in graph.instructions
            if graph.effects.roles(each) & _COUNTS_MEMORY or is_variable_alloca(each)
        ]
        self.statuses = [each for each in graph.instructions if "exit" in graph.effects.roles(each)]
        self.statuses += [each for each in graph.points_to.main.instructions() if each.op == "ret" and each.args]
        catches = any(each.op == "landingpad" for each in graph.instructions)
        behaviours = graph.points_to.behaviours if catches else {}
        self.throwers = [call for call, listed in behaviours.items() if any(each.throws for each in listed)]
        # They run only because the table says so, which is no reason to follow a branch on them.
        self._kept_clocks = {call for call, listed in graph.points_to.behaviours.items() if listed[0].kept}
        self._clocks = {call for call in graph.points_to.behaviours if "clock" in graph.effects.roles(call)}
        self._ends_of_clocks = self.step_exits | graph.file_states
        whole = {function for function in graph.flows if function.symbol in graph.context.whole}
        self._whole = [each for each in graph.instructions if each.function in whole] if whole else []
        self.kept: set[Node] = set()
        self._choose(depth)
        self.cuts = {branch: self._cut(branch) for branch in self.branches if branch not in self.kept}

    def widened(self, roots: list[Node]) -> "Slice":
        """With these kept too, whatever that costs. Other loops of steps are still told their iterations."""
        wider = copy.copy(self)
        wider.kept = set(self.kept)
        vars(wider).pop("executed", None)
        wider._keep(roots, self.step_exits.difference(roots))
        wider.cuts = {branch: cut for branch, cut in self.cuts.items() if branch not in wider.kept}
        return wider

    def _keep(self, roots: list[Node], assumed_exits: set[Instruction]) -> None:
        self.kept |= self.graph.backward([root for root in roots if root not in self.kept], self.kept | assumed_exits)

    def _keep_unless(self, wanted: list[Instruction], seeds: list[Node]) -> None:
        wanted = [each for each in wanted if each not in self.graph.effects.released]
        seeds = [seed for seed in seeds if seed not in self.kept or seed in self._kept_clocks]
        tainted = self.graph.forward((seed for seed in seeds if seed not in self._clocks), self.step_exits)
        # A date in a log, or in its name, is no reason to cut all that is read afterwards. It is still a doubt.
        tainted |= self.graph.forward((seed for seed in seeds if seed in self._clocks), self._ends_of_clocks)
        self._keep([each for each in wanted if each not in tainted], self.step_exits & tainted)

    def _choose(self, depth: Depth) -> None:
        graph, depths = self.graph, self.graph.calls.depth
        self._keep(self._indispensable(), self.step_exits)
        heavy, costly = self._heavy(), self._costly()
        self._keep_whole_functions(heavy)
        inner = [node for node, at in costly.items() if at > 1 or depth == Depth.ALL_STATE]
        if depth == Depth.ALL_STATE:  # No collapse sees through a real function of a counter.
            inner += [each for each in graph.instructions if each.op in ("sitofp", "uitofp") and depths[each.block]]
        closes = [each for each in graph.instructions if "close" in graph.effects.roles(each)]
        wanted = [branch for branch in self.branches if self._has_stake(branch)] + self.allocations + self.throwers
        if depth == Depth.INNER_STATE:
            inductions = graph.calls.inductions
            counted = [each for each, loops in self.ended_loops.items() if inductions[loops[0]].is_counted(each)]
            self._keep_unless(counted, heavy)
        self._keep_unless(wanted, heavy if depth == Depth.ARITHMETIC else heavy + inner)
        # The rest is kept where that costs nothing more.
        rest = [*self.branches, *self.statuses, *closes, *graph.points_to.callbacks]
        if depth > Depth.ARITHMETIC:
            varying = graph.forward(
                [phi for loop in graph.calls.inductions for phi in loop.header.phis], self.step_exits
            )
            rest = [each for each in rest if depths[each.block] == 0 or each not in varying]
        self._keep_unless(rest, [*heavy, *costly])

    def _keep_whole_functions(self, heavy: list[Node]) -> None:
        """Keeps all of them that needs no arithmetic from a shrunk function, and what the rest needs not to crash."""
        graph, own = self.graph, set(self._whole)
        if own:
            tainted = graph.forward(seed for seed in heavy if instruction_of(seed) not in own and seed not in self.kept)
            nodes = [node for each in own for node in (*graph.nodes_of(each), *graph.values(each, each.args))]
            roots = [node for node in nodes if node not in tainted]
            roots += [node for each in own for node in graph.addresses(each)]
            self._keep(roots + [each for each in own if not graph.effects.roles(each) <= _HARMLESS], set())

    @cached_property
    def executed(self) -> set[Node]:
        """What is kept, and the rest of the functions that are not shrunk. That rest runs on wrong numbers."""
        joins = {cut.follow for cut in self.cuts.values() if cut.kind == "skip"}
        rest = (
            each for each in self._whole if each not in self.cuts and not (each.op == "phi" and each.block in joins)
        )
        return self.kept.union(*map(self.graph.nodes_of, rest)) if self._whole else self.kept

    def _indispensable(self) -> list[Node]:
        graph = self.graph
        roots: list[Node] = list(graph.points_to.exposed)
        for each in graph.instructions:
            if not (each.op in CALLS or each is each.block.terminator):
                continue
            roles = graph.effects.roles(each)
            if each.op in CALLS and each in graph.calls.targets and each.args[0][0] != "@":
                # It runs for the program's own functions, so a library's must get its arguments or not mind zeros.
                takes_zeros = roles <= {"fail"} or (roles <= {"plain", "fail"} and all(map(is_real, each.types[1:])))
                roots.append(("target", each) if takes_zeros else each)
            if roles and self._is_demanded(each):
                roots += [each, each.block, ("entered", each.function)]
            if (
                roles & NEVER_DROPPED
                or ("unknown" in roles and each not in graph.effects.released)
                or each.op in ("indirectbr", "callbr", "resume")
                or (each.op in CALLS and not roles and each not in graph.calls.targets)
                or (
                    each is each.block.terminator
                    and each.op != "invoke"
                    and each.block in graph.flows[each.function].tangled
                )
            ):
                roots.append(each)
        return roots

    def _is_demanded(self, call: Instruction) -> bool:
        """Whether the table or the user says that a library call stays."""
        graph = self.graph
        callees = (graph.objects[pointer.target].function for pointer in graph.points_to.of(call, call.args[0]))
        return any(
            each.kept or each.role in ("message", "parallel") for each in graph.points_to.behaviours[call]
        ) or any(callee and callee.symbol in graph.context.kept_calls for callee in callees)

    def _heavy(self) -> list[Node]:
        """Values that are the computation itself, or that the minicore's speed would change."""
        graph = self.graph
        seeds: list[Node] = []
        for each in graph.effects.accesses:
            roles = graph.effects.roles(each)
            is_arithmetic = each.op == "store" and is_real(each.types[0]) and graph.calls.depth[each.block] > 1
            is_arithmetic = is_arithmetic and not self._is_parsing(each.block)
            if "clock" in roles or (is_arithmetic and any(region.stride for region in graph.effects.writes(each))):
                seeds.append(each)
            is_reduction = "bulk" in roles and is_real(each.type) and graph.calls.depth[each.block] > 0
            if is_reduction or each in graph.effects.computing:
                seeds.append(access_node(each, len(graph.effects.accesses[each]) - 1))
            if "alarm" in roles:
                seeds += [("entered", handler) for handler in graph.points_to.exposed]
        return seeds

    def _is_parsing(self, block: Block) -> bool:
        """Whether the innermost loop around it reads input, so that the numbers which it stores are settings."""
        return self.graph.flows[block.function].loop_of.get(block) in self._reading_loops

    @cached_property
    def _reading_loops(self) -> set[Loop | None]:
        graph = self.graph
        own = {call.block for call in graph.points_to.behaviours if graph.effects.roles(call) & _READING}
        functions = graph.calls.reaching(block.function for block in own)
        blocks = own | {block for block in graph.calls.calls_in if graph.calls.calls_any(block, functions)}
        return {graph.flows[block.function].loop_of.get(block) for block in blocks} - {None}

    def _costly(self) -> dict[Node, int]:
        """What would make a loop run every iteration, with the depth at which it would."""
        graph, depths = self.graph, self.graph.calls.depth
        costly: dict[Node, int] = {}
        for loop, induction in graph.calls.inductions.items():
            costly |= {phi: depths[loop.header] for phi in loop.header.phis if phi not in induction.counters}
        for each, accesses in graph.effects.accesses.items():
            is_input = graph.effects.roles(each) & {"input", "open", "exists", "begin open", "begin input", "item"}
            for index, access in enumerate(accesses if not is_input else ()):
                if any(region.stride or not graph.objects[region.target].frame for region in access.writes):
                    costly[access_node(each, index)] = depths[each.block]
        return {node: depth for node, depth in costly.items() if depth}

    @cached_property
    def _leaving(self) -> set[Block]:
        """Blocks that may end the program, or jump out of their function, other than by failing."""
        graph = self.graph
        own = {each.block for each in graph.points_to.behaviours if graph.effects.roles(each) & (LEAVING - {"fail"})}
        functions = graph.calls.reaching(block.function for block in own)
        return own | {block for block in graph.calls.calls_in if graph.calls.calls_any(block, functions)}

    def _loops_ended_by(self, branch: Instruction) -> list[Loop]:
        """The loops in which the branch helps to decide whether to go round again, innermost first."""
        control, flow = self.graph.controls[branch.function], self.graph.flows[branch.function]
        if len(control.arms[branch.block]) < 2:
            return []
        join = control.join.get(branch.block)
        return [loop for loop in flow.loops_around(branch.block) if join not in loop.members]

    def _has_stake(self, branch: Instruction) -> bool:
        control = self.graph.controls[branch.function]
        if len(control.arms[branch.block]) < 2:
            return False
        ends = branch.block not in control.join or branch in self.ended_loops
        return ends or self._loops(region := control.region(branch.block)) or not self._leaving.isdisjoint(region)

    def _loops(self, region: set[Block]) -> bool:
        calls = self.graph.calls
        return any(
            calls.calls_any(block, calls.looping)
            or ((loop := calls.flows[block.function].loop_of.get(block)) and loop.header is block)
            for block in region
        )

    def _cut(self, branch: Instruction) -> Cut:
        graph, block = self.graph, branch.block
        control = graph.controls[block.function]
        arms, join = control.arms[block], control.join.get(block)
        if len(arms) == 1:
            return Cut("error", branch, arms[0])
        # A loop over a node's children cannot be given some iterations: each would start it again.
        if (loops := self.ended_loops.get(branch)) and not (join and self.recurses(block)):
            return self._limit(branch, loops)
        if join and (not self._has_stake(branch) or self.recurses(block)):
            return Cut("skip", branch, join)
        regions = {arm: control.region(block, [arm]) for arm in arms}
        # An arm that only tries again, as the first half of `while (a || b)` does, would never get to the way out.
        if len(onward := [arm for arm in arms if block not in regions[arm]]) == 1 and join:
            return Cut("force", branch, onward[0])
        staying = [arm for arm in arms if self._leaving.isdisjoint(regions[arm])]
        # Weighing an arm that is all the rest of a long function is slow, and needless where no other has a loop.
        choices = [arm for arm in staying or arms if self._loops(regions[arm])] or staying or arms
        follow = choices[0]
        if choices[1:]:
            follow = max(choices, key=lambda arm: self.frequencies.work(self.frequencies.of_arms(block, [arm])))
        if 0 < len(staying) < len(arms):
            return Cut("stay", branch, follow, next(arm for arm in arms if arm not in staying))
        return Cut("force", branch, follow)

    def recurses(self, block: Block) -> bool:
        """Whether an arm of the block's branch may call its function again. Forcing that arm would never end."""
        calls, function = self.graph.calls, block.function
        return function in calls.recursive and function in calls.under(self.graph.controls[function].region(block))

    def _limit(self, branch: Instruction, loops: list[Loop]) -> Cut:
        loop = loops[-1] if self.has_cap(loops[0]) else loops[0]
        flow, control = self.graph.flows[branch.function], self.graph.controls[branch.function]
        # Blocks in order of their distance from a way out, short of going round again, failing or unwinding.
        nearest = breadth_first(
            (to for block, to in flow.exits(loop) if to in control.arms[block]),
            lambda block: (
                each for each in flow.predecessors[block] if each in loop.members and block is not loop.header
            ),
        )
        distance = {block: index for index, block in enumerate(nearest) if block is not loop.header}
        leave, *_, follow = sorted(control.arms[branch.block], key=lambda arm: distance.get(arm, len(nearest)))
        if not self.has_cap(loop) or not self._only_stops(leave):
            return Cut("limit", branch, follow, leave, loop)
        return Cut("stay", branch, follow, leave)

    def _only_stops(self, arm: Block) -> bool:
        after = reverse_postorder([arm], self.graph.controls[arm.function].arms.__getitem__)
        return len(after) == 1 and any("stop" in self.graph.effects.roles(each) for each in arm.instructions)

    def stops_with_message(self, cut: Cut) -> bool:
        """Whether the arm that is not taken is Fortran's usual way to give up, which has status 0."""
        if not cut.leave:
            return False
        region = self.graph.controls[cut.branch.function].region(cut.branch.block, [cut.leave])
        blocks = self.graph.calls.with_callees(region)
        roles = {role for block in blocks for each in block.instructions for role in self.graph.effects.roles(each)}
        return roles & (LEAVING - {"fail"}) <= {"stop", "throw"}

    def has_cap(self, loop: Loop) -> bool:
        """Whether a counted test that the minicore keeps ends the loop in any case."""
        flow, induction = self.graph.flows[loop.header.function], self.graph.calls.inductions[loop]
        return any(
            block.terminator in self.kept
            and not is_failure(to)
            and (induction.is_counted(block.terminator) or is_counted_in_memory(self.graph, loop, block.terminator))
            for block, to in flow.exits(loop)
        )
