"""Which instructions may write a cell, from the points-to analysis and the effects of library calls."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property

from loopcast.analysis.facts import Facts
from loopcast.analysis.memory import OUTSIDE
from loopcast.analysis.regions import Region
from loopcast.ir.model import CALLS, Block, Function, Instruction
from loopcast.ir.syntax import plain
from loopcast.ir.types import is_real

Writes = dict[Block, dict[Instruction, None]]
_OWN_NAME = re.compile(r"@(?!_ZN?K?S|_QM|_Fortran|__|llvm\.)")
_FORTRAN_PROCEDURE = re.compile(r"@(?!p?mpi_)(_Q\w*P\w+|[a-z]\w*_)$")


def _only_borrows(call: Instruction) -> bool:
    """Whether Fortran's rules forbid the callee to use an argument after it has returned. MPI breaks them."""
    return bool(_FORTRAN_PROCEDURE.match(call.args[0]))


class Writers:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._by_object: dict[int, dict[Region, list[Instruction]]] = defaultdict(lambda: defaultdict(list))
        self._unknown_calls = [
            call for call in facts.points_to.behaviours if facts.effects.roles(call) & {"unknown", "parallel"}
        ]
        self._calls: dict[frozenset[Region], list[Instruction]] = {}
        self._any_writes = cache(_any_writes)
        self._found: dict[frozenset[Region], dict[Function, Writes]] = {}
        for instruction in facts.effects.accesses:
            if instruction.op == "store":  # Effects counts all escaped objects as one.
                regions = facts.points_to.regions(instruction, instruction.args[1], instruction.types[0])
            else:
                regions = facts.effects.writes(instruction)
                if any(region.target == OUTSIDE.target for region in regions):
                    regions += [each for each in self._handed(instruction) if each.target in self._lent]
            for region in regions:
                self._by_object[region.target][region].append(instruction)

    def _handed(self, user: Instruction) -> list[Region]:
        return [pointer.reach(None) for value in user.args for pointer in self._facts.points_to.of(user, value)]

    @cached_property
    def _lent(self) -> set[int]:
        """Objects that unknown code sees only during the calls that are handed them."""
        facts = self._facts
        lent = {each.target for call in self._unknown_calls if _only_borrows(call) for each in self._handed(call)}
        kept = [call for call in self._unknown_calls if not _only_borrows(call)]
        kept += [each for function in facts.points_to.exposed for each in function.instructions() if each.op == "ret"]
        lent -= {region.target for user in kept for region in self._handed(user)}
        for store in facts.effects.accesses if lent else ():
            if store.op == "store":
                lent -= {pointer.target for pointer in facts.points_to.of(store, store.args[0])}
        exported = facts.context.exported
        return {
            each for each in lent - {OUTSIDE.target, *facts.holders} if plain(facts.objects[each].name) not in exported
        }

    @cached_property
    def unseen(self) -> list[Instruction]:
        """Calls that may be of the user's own code, in a file that was left out."""
        exported = self._facts.context.exported
        calls = [call for call in self._unknown_calls if "unknown" in self._facts.effects.roles(call)]
        return [each for each in calls if _OWN_NAME.match(each.args[0]) and plain(each.args[0]) not in exported]

    def _is_set_elsewhere(self, region: Region) -> bool:
        variable = self._facts.module.globals.get(self._facts.objects[region.target].name)
        return bool(variable and variable.kind == "global" and variable.linkage not in ("internal", "private"))

    def _is_shared(self, target: int) -> bool:
        return self._facts.objects[target].escaped and target not in self._lent

    def direct(self, regions: Iterable[Region]) -> list[Instruction]:
        """The stores and library calls, anywhere in the program."""
        found: list[Instruction] = []
        for region in regions:
            if self._facts.objects[region.target].constant:
                continue
            aliases = [OUTSIDE.target] * self._is_shared(region.target)
            if region.target == OUTSIDE.target:
                aliases = list(filter(self._is_shared, self._by_object))
            found += [each for alias in aliases for listed in self._by_object[alias].values() for each in listed]
            for written, listed in self._by_object[region.target].items():
                found += listed if written.overlaps(region) else ()
        return list(dict.fromkeys(found))

    def calls(self, regions: frozenset[Region]) -> list[Instruction]:
        """The library calls among them."""
        if regions not in self._calls:
            self._calls[regions] = [
                each for each in self.direct(regions) if each.op in CALLS and "@llvm.mem" not in each.args[0]
            ]
        return self._calls[regions]

    def within(self, function: Function, regions: frozenset[Region]) -> Writes:
        """The function's own instructions that may write, themselves or in a callee."""
        if not regions or function not in self._facts.flows:
            return self._any_writes(function)
        if regions not in self._found:
            calls, writers = self._facts.calls, self.direct(regions)
            if not writers and any(map(self._is_set_elsewhere, regions)):
                writers = self.unseen[:]
            writing = calls.reaching(each.function for each in writers)
            if not writing.isdisjoint(self._facts.points_to.exposed):
                writers += self._unknown_calls
                writing = calls.reaching(each.function for each in writers)
            found = self._found[regions] = {}
            for each in (*writers, *(call for callee in writing for call in calls.callers[callee])):
                found.setdefault(each.function, {}).setdefault(each.block, {})[each] = None
        return self._found[regions].get(function, {})


def _any_writes(function: Function) -> Writes:
    """For code that never runs, of which the points-to analysis says nothing."""
    found: Writes = {}
    for each in function.instructions():
        is_store = each.op in ("atomicrmw", "cmpxchg") or (each.op == "store" and not is_real(each.types[0]))
        if is_store or (each.op in CALLS and not re.match(r"@llvm\.(?!mem|masked)", each.args[0])):
            found.setdefault(each.block, {})[each] = None
    return found
