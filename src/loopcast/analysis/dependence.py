"""The dependence graph of the whole program: data and control, through memory and across calls.

A node is one of these:

    Instruction         its result and effects; for a branch, the way that it goes
    Parameter           its value in any call
    Function            its result
    Block               whether the block runs, given that its function does
    ("entered", f)      whether, and how often, function f runs
    ("extra", f)        the variable arguments of f
    ("target", call)    which function an indirect call reaches
    ("moved", i, n)     the data that access n of instruction i moves
    ("released", call)  what a call that the user lets go may have written; it needs nothing, not even the call
    ("stored", r, n)    what the first n writers of region r may have left there
    ("synchronised", c) the barriers of the threads that call c starts
    ("team size", None) the clauses that say how many threads a region has
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Container, Hashable, Iterable
from functools import cached_property

from loopcast.analysis.control import Control
from loopcast.analysis.effects import STATEMENT
from loopcast.analysis.facts import Context, Facts
from loopcast.analysis.flow import Flow
from loopcast.analysis.graphs import reachable
from loopcast.analysis.messages import MESSAGES
from loopcast.analysis.regions import Region, RegionIndex
from loopcast.analysis.threads import add_needs, find_teams
from loopcast.ir.model import CALLS, Function, Instruction, Module
from loopcast.ir.types import bits

Node = Hashable
_DIVISIONS = ("sdiv", "udiv", "srem", "urem")
_PRINTING = frozenset({"output", "begin output", "item"})
_DONE_FOR_THEIR_EFFECT = frozenset({"allocate", "free", "map", "sort", "close", "assign"})


def access_node(instruction: Instruction, index: int) -> Node:
    return ("moved", instruction, index) if index else instruction


def instruction_of(node: Node) -> Instruction | None:
    found = node[1] if isinstance(node, tuple) else node
    return found if isinstance(found, Instruction) else None


class Dependence(Facts):
    def __init__(self, module: Module, context: Context) -> None:
        super().__init__(module, context)
        self.controls = {function: Control(flow) for function, flow in self.flows.items()}
        self.needs: dict[Node, list[Node]] = defaultdict(list)
        self.instructions = [
            each for flow in self.flows.values() for block in flow.order for each in block.instructions
        ]
        self.file_states: set[Node] = set()  # What the files hold, and which there are, at each moment.
        for function, flow in self.flows.items():
            self._add_function(function, flow)
        self._add_memory()
        self.teams = find_teams(self)
        add_needs(self, self.teams, self.needs)

    def backward(self, roots: Iterable[Node], avoiding: Container[Node] = ()) -> set[Node]:
        return reachable(roots, lambda node: self.needs.get(node, ()), avoiding)

    def forward(self, seeds: Iterable[Node], ending_at: Container[Node] = ()) -> set[Node]:
        """All that depends on `seeds`, other than by way of a node in `ending_at`."""
        return reachable(seeds, lambda node: () if node in ending_at else self.needed_by.get(node, ()))

    @cached_property
    def needed_by(self) -> dict[Node, list[Node]]:
        users = defaultdict(list)
        for node, needs in self.needs.items():
            for need in needs:
                users[need].append(node)
        return users

    def values(self, user: Instruction, values: Iterable[str]) -> list[Node]:
        definitions = self.flows[user.block.function].definitions
        return [definitions[value] for value in values if value[0] == "%"]

    def addresses(self, instruction: Instruction) -> list[Node]:
        """The operands that must be right for the instruction not to crash."""
        if instruction.op in ("load", "store", *_DIVISIONS):
            return self.values(instruction, instruction.args[-1:])
        if instruction not in self.effects.accesses or self.effects.roles(instruction) & _PRINTING:
            return []
        takes_sizes = "ptr" in (*instruction.types[1:], instruction.type) and "printf" not in instruction.args[0]
        operands = zip(instruction.args, instruction.types, strict=True)
        used = [value for value, type_ in operands if "ptr" in type_ or (takes_sizes and bits(type_))]
        return self.values(instruction, used)

    def nodes_of(self, instruction: Instruction) -> list[Node]:
        return [
            access_node(instruction, index) for index in range(len(self.effects.accesses.get(instruction, ())) or 1)
        ]

    def _add_function(self, function: Function, flow: Flow) -> None:
        control, needs, definitions = self.controls[function], self.needs, flow.definitions
        needs[function] = [*flow.returns, *(each.block for each in flow.returns if flow.returns[1:])]
        for block in flow.order:
            needs[block] = [each for decider in control.deciders[block] for each in (decider, decider.terminator)]
            if block.instructions[len(block.phis)].op == "landingpad":
                needs[block] += flow.predecessors[block]
            choosers = [each.terminator for each in control.choosers(block.phis[0])] if block.phis else []
            for instruction in block.instructions:
                if instruction.op in CALLS:
                    self._add_call(instruction)
                else:
                    needs[instruction] += [definitions[value] for value in instruction.args if value[0] == "%"]
                if instruction.op == "phi":
                    needs[instruction] += choosers
                if instruction in self.effects.accesses and (
                    self.effects.writes(instruction) or self.effects.roles(instruction) & _DONE_FOR_THEIR_EFFECT
                ):
                    needs[instruction] += self._conditions(instruction, flow)

    def _add_call(self, call: Instruction) -> None:
        points_to, needs = self.points_to, self.needs
        target = ("target", call)
        needs[target] = self.values(call, call.args[:1])
        needs[call].append(target)
        for callee in points_to.callees.get(call, ()):
            needs[call].append(callee)
            needs["entered", callee] += [call.block, ("entered", call.function), target]
            for parameter, value in zip(callee.parameters, call.args[1:], strict=False):
                needs[parameter] += self.values(call, [value])
            needs["extra", callee] += self.values(call, call.args[1 + len(callee.parameters) :])
        for callback in points_to.callbacks.get(call, ()):
            needs[call].append(callback)
            needs["entered", callback] += [call.block, ("entered", call.function), call]
            for parameter in callback.parameters:
                needs[parameter].append(call)
        if roles := self.effects.roles(call):
            needs[call] += self.values(call, call.args[1:])
        if "varargs" in roles:
            needs[call].append(("extra", call.function))
        if "unknown" in roles:
            needs[call] += points_to.exposed
        if "item" in roles:
            needs[call].append(call.block)
            for pointer in points_to.of(call, call.args[1]):
                if (begin := self.effects.objects[pointer.target].site) and self.effects.roles(begin) & STATEMENT:
                    needs[begin].append(call)

    def _conditions(self, effect: Instruction, flow: Flow) -> list[Node]:
        """What decides whether `effect` happens, as far as anything that reads it can tell."""
        frames = {self.effects.objects[region.target].frame for region in self.effects.writes(effect)}
        if (
            frames != {flow.function}
            or flow.function in self.calls.recursive
            or self.effects.roles(effect) - {"plain", "copy"}
        ):
            return [effect.block, ("entered", flow.function)]
        # A temporary that is set before each of its uses, such as a Fortran argument, is as good as a register.
        if effect.op == "store" and (variable := flow.instruction(effect.args[1])) and variable.op == "alloca":
            others = (user for user in flow.users[variable.name] if user is not effect)
            if all(user.op in CALLS and user.block is effect.block and flow.precedes(effect, user) for user in others):
                return []
        return [effect.block]

    def _add_memory(self) -> None:
        span, needs = self.calls.span, self.needs
        writers: dict[Region, list[tuple[int, Node]]] = defaultdict(list)
        for instruction, accesses in self.effects.accesses.items():
            for index, access in enumerate(accesses):
                if index:
                    needs[access_node(instruction, index)].append(instruction)
                if index > 1 and any(each.copies for each in self.points_to.behaviours[instruction]):
                    needs[access_node(instruction, index)].append(access_node(instruction, 1))
                is_released = instruction in self.effects.released
                writer = ("released", instruction) if is_released else access_node(instruction, index)
                for region in access.writes:
                    # Another rank may be further on in the program.
                    moment = 0 if self.objects[region.target].name == MESSAGES else span[instruction][0]
                    writers[region].append((moment, writer))
        # Writers are chained in order of time, so a reader needs one edge for all that can come before it.
        moments: dict[Region, list[int]] = {}
        for region, listed in writers.items():
            listed.sort(key=lambda writer: writer[0])
            moments[region] = sorted({moment for moment, _ in listed})
            for moment, node in listed:
                needs["stored", region, bisect_right(moments[region], moment)].append(node)
            if self.objects[region.target].name in ("@files", "@names"):
                self.file_states.update(("stored", region, count + 1) for count in range(len(moments[region])))
            for count in range(2, len(moments[region]) + 1):
                needs["stored", region, count].append(("stored", region, count - 1))
        written_regions = RegionIndex(writers)
        overlapping: dict[Region, list[Region]] = {}
        for instruction, accesses in self.effects.accesses.items():
            for index, access in enumerate(accesses):
                for region in access.reads:
                    if region not in overlapping:
                        overlapping[region] = written_regions.overlapping(region)
                    for written in overlapping[region]:
                        if count := bisect_right(moments[written], span[instruction][1]):
                            needs[access_node(instruction, index)].append(("stored", written, count))
