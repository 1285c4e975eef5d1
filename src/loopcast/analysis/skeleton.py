"""What must still be done in an iteration that sampling skips, for the real code around it to stay right.

That is all of the control state, and the data from which addresses and bounds are made, with one exception.
Where each iteration overwrites the same such data, as a time step does its particles' cells, an earlier
iteration's is as good, and it is left alone. Where each fills in its own part, all must be computed.
"""

from collections.abc import Callable, Container
from dataclasses import dataclass

from loopcast.analysis.control import is_failure
from loopcast.analysis.dependence import Node, access_node, instruction_of
from loopcast.analysis.flow import Loop
from loopcast.analysis.frequency import is_bulk, work_of
from loopcast.analysis.graphs import reachable
from loopcast.analysis.iteration import Iteration
from loopcast.analysis.lanes import LaneFinder, Lanes
from loopcast.analysis.library import LEAVING
from loopcast.analysis.outline import Key, key_of
from loopcast.analysis.regions import Region
from loopcast.analysis.slice import Slice
from loopcast.ir.model import CALLS, Block, Function, Instruction, Parameter
from loopcast.ir.types import is_real

_LASTING = frozenset({"unknown", "keep", "allocate", "map", "free", "close", "alarm", "landing"})


@dataclass(frozen=True)
class Skeleton:
    loop: Loop
    callees: list[Function]
    kept: set[Node]
    work: dict[Block, float]
    only_counts: bool  # It writes nothing and calls none of the program's functions.
    lanes: Lanes


class Skeletons:
    """What the `decisive` cut branches test counts as bounds. With `strict`, the exception is not made."""

    def __init__(self, piece: Slice, decisive: Container[Key], strict: bool) -> None:
        self._slice, self._graph, self._strict = piece, piece.graph, strict
        self._lanes = LaneFinder(piece.graph)
        self._assumed = {
            branch
            for branch, cut in piece.cuts.items()
            if cut.kind == "stay" or (cut.kind == "limit" and branch in piece.step_exits)
        }
        needed: list[Node] = [branch for branch in piece.cuts if key_of(branch.block) in decisive]
        for instruction in self._graph.instructions:
            # Outside loops a stale address costs no time. If it causes a crash, the strict form is tried.
            if strict or self._graph.calls.depth[instruction.block]:
                needed += self._graph.addresses(instruction)
        # Addresses in a stream follow from its state, but not from the numbers that were printed to it.
        effects = self._graph.effects
        printing = {each for each in effects.accesses if not strict and effects.roles(each) == {"output"}}
        self._state = self._graph.backward((each for each in needed if each not in printing), self._assumed | printing)

    def of(self, loop: Loop, is_settled: bool, repeats: bool) -> Skeleton | None:
        """None where the loop's iterations cannot be skipped one by one.

        A settled loop is told how many it has. In one that `repeats`, only counters and input move its addresses on.
        """
        piece, graph = self._slice, self._graph
        flow, iteration = graph.flows[loop.header.function], Iteration(graph, loop)
        exits = [each for each, loops in piece.ended_loops.items() if loop in loops]
        roles = {role for each in iteration.instructions for role in graph.effects.roles(each)}
        if (
            not loop.is_simple
            or iteration.is_reentered
            or (lanes := self._lanes.of(iteration)) is None
            or not flow.tangled.isdisjoint(loop.blocks)
            or roles & {"throw", "jump", "landing"}
            or any(
                each in piece.cuts and piece.cuts[each].loop not in (loop if is_settled else None, None)
                for each in exits
            )
        ):
            return None
        blocks, callees = set(iteration.blocks), set(iteration.callees)
        parameters = {parameter for callee in callees for parameter in callee.parameters}

        def inside(node: Node) -> bool:
            subject = node[1] if isinstance(node, tuple) else node
            if isinstance(subject, Instruction):
                return subject.block in blocks and subject not in self._assumed
            if isinstance(subject, Block | Function | Parameter):
                return subject in blocks or subject in callees or subject in parameters
            return True

        counters = graph.calls.inductions[loop].counters
        roots: list[Node] = [each for each in exits if each in piece.kept]
        roots += [phi for phi in loop.header.phis if phi in piece.kept or phi in counters]
        for block, to in flow.exits(loop):
            for phi in to.phis if not is_failure(to) else ():
                if phi in piece.kept or (phi in self._state and (self._strict or not is_real(phi.type))):
                    roots += graph.values(phi, [phi.args[phi.labels.index(block.name)]])
        effects = self._lasting_effects(iteration)
        control = [node for node in effects if node in piece.kept and (not repeats or self._moves_on(node))]
        varying = self._varying(iteration, control, inside)
        for node in effects:
            instruction = instruction_of(node)
            assert instruction
            fills_in = node in self._state and (
                self._strict or not varying.isdisjoint(self._graph.addresses(instruction))
            )
            if fills_in or node in piece.kept or self._reads_input(instruction):
                roots += [node, instruction.block, ("entered", instruction.function)]
        for each in iteration.instructions:
            if graph.effects.roles(each) & (LEAVING - {"fail"}):
                roots += [each.block, ("entered", each.function), *[each] * (each in piece.kept)]
        kept = reachable(filter(inside, roots), lambda node: filter(inside, graph.needs.get(node, ())))
        work = {block: sum(self._work(each, kept) for each in block.instructions) for block in iteration.blocks}
        left = [each for each in iteration.instructions if each in kept]
        calls = any(("entered", callee) in kept for callee in callees) or any(each.function in callees for each in left)
        only_counts = not calls and not any(map(graph.effects.writes, left))
        body_reads = any(each.op in ("load", "call") and each.block is not loop.header for each in left)
        if only_counts and not body_reads and all(phi in counters for phi in loop.header.phis if phi in kept):
            work = dict.fromkeys(work, 0.0)  # Such a skeleton leaps over its iterations.
        if lanes.kind == "balanced" and not any(
            each.op in CALLS and is_bulk(graph, each) for each in iteration.instructions
        ):
            # A plan then takes it only if its iterations are much longer.
            work[loop.body] += self._lanes.asking_work(loop)
        return Skeleton(loop, iteration.callees, kept, work, only_counts, lanes)

    def _work(self, instruction: Instruction, kept: set[Node]) -> float:
        only_shapes = "assign" in self._graph.effects.roles(instruction) and ("moved", instruction, 1) not in kept
        return work_of(self._graph, instruction) if instruction in kept and not only_shapes else 0.0

    def _moves_on(self, effect: Node) -> bool:
        """Whether it is a store to a counter, or a call that has a state of its own, as input and `rand` do."""
        graph = self._graph
        if not isinstance(effect, Instruction):
            return False
        if effect.op != "store":
            return not graph.effects.roles(effect) & {"allocate", "free", "assign", "copy"}
        written = graph.effects.writes(effect)
        parts = reachable(
            graph.values(effect, effect.args[:1]),
            lambda each: graph.values(each, each.args) if isinstance(each, Instruction) and each.op != "load" else (),
        )
        read = [region for each in parts if isinstance(each, Instruction) for region in graph.effects.reads(each)]
        return any(region.target == each.target and region.overlaps(each) for region in read for each in written)

    def _reads_input(self, call: Instruction) -> bool:
        return "input" in self._graph.effects.roles(call) or (call.op != "store" and "ioInput" in call.args[0])

    def _lasting_effects(self, iteration: Iteration) -> list[Node]:
        effects, nodes = self._graph.effects, []
        for each in iteration.instructions:
            for index, access in enumerate(effects.accesses.get(each, ())):
                acts = not index and effects.roles(each) & _LASTING and not iteration.is_local_allocation(each)
                if acts or any(region.target not in iteration.local for region in access.writes):
                    nodes.append(access_node(each, index))
        return nodes

    def _varying(self, iteration: Iteration, control: list[Node], inside: Callable[[Node], bool]) -> set[Node]:
        """Values that move on with the iterations, leaving out pointers that only swap."""
        loop, graph = iteration.loop, self._graph
        names = {phi.name for phi in loop.header.phis}
        seeds: list[Node] = [phi for phi in loop.header.phis if not is_real(phi.type) and loop.next(phi) not in names]
        for node in control:
            if isinstance(node, Instruction) and (node.op != "store" or node.types[0] != "ptr"):
                seeds.append(node)

        def is_carrier(node: Node) -> bool:
            return (
                (node in self._state or node in self._slice.kept)
                and inside(node)
                and not isinstance(node, Block)
                and not (isinstance(node, Instruction) and node.op in ("br", "switch"))
                and not (isinstance(node, tuple) and node[0] == "stored" and not self._carries(node, iteration))
            )

        return reachable(seeds, lambda node: filter(is_carrier, graph.needed_by.get(node, ())))

    def _carries(self, stored: tuple[object, ...], iteration: Iteration) -> bool:
        """Control state and single variables pass an index on. An array of data does not."""
        region = stored[1]
        assert isinstance(region, Region)
        return stored in self._slice.kept or (not region.stride and region.target in iteration.local)
