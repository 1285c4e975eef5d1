"""One function's registers as expressions, in one chain of calls. A frame with no parent stands for any call."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

from loopcast.analysis.flow import Loop
from loopcast.analysis.formulas import loads, merges, steady
from loopcast.analysis.formulas.arithmetic import Arithmetic
from loopcast.analysis.formulas.paths import Paths
from loopcast.analysis.formulas.trips import Trips, solve
from loopcast.analysis.formulas.unknowns import (
    Cell,
    Integer,
    Scope,
    Source,
    Step,
    Unknown,
    range_of,
    sources_of,
    unknowns,
)
from loopcast.analysis.formulas.world import DEEPEST, World
from loopcast.ir.constants import as_instruction
from loopcast.ir.model import CALLS, Block, Function, Instruction, Parameter
from loopcast.ir.syntax import integer
from loopcast.ir.types import bits, is_real
from loopcast.symbolic.expression import ZERO, Expr, of

_LARGEST = 200
_READS_OUTSIDE = {
    "plain",
    "unknown",
    "parallel",
    "input",
    "item",
    "open",
    "exists",
    "clock",
    "entropy",
    "keep",
    "message",
}


class Turn(NamedTuple):
    """One iteration of a loop of `whole`, whose frame covers only that loop's blocks."""

    whole: Frame
    loop: Loop
    previous: Frame | None


class Frame:
    def __init__(
        self, world: World, function: Function, caller: tuple[Frame, Instruction] | None = None, *, once: bool = False,
        turn: Turn | None = None,
    ) -> None:  # fmt: skip
        self.world, self.function, self.caller, self.turn = world, function, caller, turn
        self.flow = world.flow(function)
        # What it runs within.
        self.outer = (turn.whole, turn.loop.entrances[0]) if turn else (caller[0], caller[1].block) if caller else None
        self.around: frozenset[Scope] = self.outer[0].scopes(self.outer[1]) if self.outer else frozenset()
        self.is_in_run: bool = self.outer[0].is_in_run if self.outer else once
        self._repeats_in_scopes: bool = not turn and (caller[0].repeats_in_scopes(caller[1].block) if caller else once)
        self.depth: int = caller[0].depth + 1 if caller else 0
        self.paths = Paths(self)
        self._unknowns: dict[Hashable, Unknown] = {}
        self._constants: dict[str, Integer] = {}
        self._scopes: dict[Loop | None, frozenset[Scope]] = {}
        self._children: dict[Instruction, Frame | None] = {}
        self._turns: dict[Loop, list[Frame]] = {}
        self._trips: dict[Loop, Trips] = {}

    @property
    def is_once(self) -> bool:
        return self._repeats_in_scopes and not self.around

    @cached_property
    def _arithmetic(self) -> Arithmetic:
        world = self.world
        # flang flags only some of its arithmetic, and none with -fwrapv.
        is_fortran = world.debug.is_fortran(self.function) and not world.facts.context.optimised
        trusted = is_fortran and any(each.has_flag("nsw") for each in self.function.instructions())
        return Arithmetic(self.value, world.layout, trusted, world.results)

    def loops_around(self, block: Block) -> list[Loop]:
        loops = self.flow.loops_around(block)
        return loops[: loops.index(self.turn.loop)] if self.turn else loops

    def scopes(self, block: Block) -> frozenset[Scope]:
        if (innermost := self.flow.loop_of.get(block)) not in self._scopes:
            self._scopes[innermost] = self.around.union([(self, loop) for loop in self.loops_around(block)])
        return self._scopes[innermost]

    def repeats_in_scopes(self, block: Block) -> bool:
        """Whether nothing but those loops runs the block again, in the whole run."""
        return self._repeats_in_scopes and block not in self.flow.tangled and self.function not in self.world.reentered

    def runs_once(self, block: Block) -> bool:
        return self.repeats_in_scopes(block) and not self.around and block not in self.flow.loop_of

    def iteration(self, loop: Loop, index: int) -> Frame:
        turns = self._turns.setdefault(loop, [])
        while len(turns) <= index:
            self.world.frames += 1
            turns.append(
                Frame(self.world, self.function, self.caller, turn=Turn(self, loop, turns[-1] if turns else None))
            )
        return turns[index]

    def child(self, call: Instruction) -> Frame | None:
        """The callee's frame, where the call reaches one function, which is the program's own and not recursive."""
        if call not in self._children:
            world, callee = self.world, None
            callees = world.facts.points_to.callees.get(call, [])
            if len(callees) == 1 and call not in world.facts.points_to.behaviours:
                callee = callees[0]
            elif callees and isinstance(target := self.value(call.args[0]).expr.atom, Unknown):
                callee = next((each for each in callees if world.globals.get(each.name) is target), None)
            fits = callee and all(a.type == b for a, b in zip(callee.parameters, call.types[1:], strict=False))
            is_plain = callee and fits and callee not in world.facts.calls.recursive and world.has_room
            world.frames += bool(is_plain)
            self._children.setdefault(call, Frame(world, callee, (self, call)) if callee and is_plain else None)
        return self._children[call]

    def called(self) -> list[Frame]:
        """The callees' frames that have been needed so far."""
        return list(filter(None, self._children.values()))

    def counter(self, loop: Loop) -> Unknown:
        if loop not in self._unknowns:
            step, scopes = Step(self, loop.header), self.scopes(loop.header)
            self._unknowns[loop] = Unknown("counter", step, "i64", (0, 1 << 64), scopes)
        return self._unknowns[loop]

    def choice(self, at: Instruction, block: Block) -> Expr:
        """Stands for how often control gets from `at` to `block`."""
        unknown = Unknown("choice", Step(self, at), "i64", (0, 1 << 64), self.scopes(block))
        return of(self._unknowns.setdefault((at, block), unknown))

    def unknown(
        self, step: Step, type_: str, sources: tuple[Source, ...] | None = None, cell: Cell | None = None,
        scopes: frozenset[Scope] | None = None,
    ) -> Unknown:  # fmt: skip
        """It varies in all the loops around it, unless `scopes` names fewer."""
        if step not in self._unknowns:
            at, holder = step.at, cell.load if cell else step
            block = at if isinstance(at, Block) else at.block if isinstance(at, Instruction) else self.function.entry
            if scopes is None:
                scopes = self.scopes(block).union(*(each.loops for each in unknowns(cell.address if cell else ZERO)))
            signed = not self.world.accesses.is_unsigned(holder.frame.function, holder.at)
            is_once = self.repeats_in_scopes(block) and not scopes
            self._unknowns[step] = Unknown(
                "value", step, type_, range_of(type_, signed), scopes, "", is_once, sources, cell, [holder]
            )
        return self._unknowns[step]

    def trips(self, loop: Loop) -> Trips:
        if loop in self._trips:
            return self._trips[loop]
        self.world.waiting.append(Step(self, loop.header))
        found = solve(self, loop)
        self.world.waiting.pop()
        if not found.doubt or not self.world.pending:  # Otherwise it may succeed later.
            self._trips[loop] = found
        return found

    def value(self, operand: str) -> Integer:
        if operand[0] != "%":
            if operand not in self._constants:
                self._constants[operand] = self._constant(operand)
            return self._constants[operand]
        step = Step(self, made := self.flow.definitions[operand])
        if self.turn and (isinstance(made, Parameter) or made.block not in self.turn.loop.members):
            return self.turn.whole.value(operand)
        return self.world.evaluate(step, self._held)

    def _constant(self, operand: str) -> Integer:
        world = self.world
        if (number := integer(operand)) is not None or operand in ("null", "zeroinitializer"):
            return Integer(of(number or 0), operand != "true")
        if operand[0] in "-0123456789":  # A real number is followed only to learn whether it is always the same.
            return Integer(of(int.from_bytes(operand.encode())), True)
        if (expression := as_instruction(operand)) and (found := self._arithmetic.result(expression)):
            return found
        symbol = world.facts.module.globals.get(operand) or world.facts.module.functions.get(operand)
        if not symbol or symbol.linkage == "extern_weak" or getattr(symbol, "kind", "") in ("alias", "ifunc"):
            undefined = Unknown("value", Step(self, None), "i64", range_of("i64", True), frozenset(), operand)
            return Integer(of(self._unknowns.setdefault(operand, undefined)), None)
        if operand not in world.globals:
            pointer = world.facts.points_to.memory.find(operand)
            world.globals[operand] = Unknown(
                "object", Step(self, None), "ptr", range_of("ptr", True), frozenset(), operand,
                target=pointer.target if pointer else None,
            )  # fmt: skip
        return world.globals[operand].integer

    def _held(self, step: Step) -> Integer:
        at = step.at
        assert isinstance(at, Instruction | Parameter)
        found = self.compute(step, at) if len(self.world.waiting) < DEEPEST else None
        if found is None or found.expr.size > _LARGEST:
            is_opaque = found is None and len(self.world.waiting) < DEEPEST
            scopes = steady.scopes(self, at) if is_opaque and isinstance(at, Instruction) else None
            found = self.unknown(step, at.type, self._sources(at, scopes) if is_opaque else None, None, scopes).integer
        if isinstance(atom := found.expr.atom, Unknown) and (found.signed is not None or at.type == atom.type):
            atom.holders.append(step)
        return found

    def compute(self, step: Step, at: Instruction | Parameter) -> Integer | None:
        if isinstance(at, Parameter):
            index = self.function.parameters.index(at) + 1
            if not self.caller or index >= len(self.caller[1].args) or "byval" in at.attributes:
                return None
            return self.caller[0].value(self.caller[1].args[index])
        roles = self.world.facts.effects.roles(at)
        if at.op == "alloca" or (roles == {"allocate"} and at.type == "ptr" and "realloc" not in at.args[0]):
            made = self.world.facts.points_to.memory.find(at)
            unknown = self.unknown(step, "ptr")
            unknown.kind, unknown.target = "object", made.target if made else None
            return unknown.integer
        if at.op == "phi":
            return merges.merged(
                step, at.block, at.type, lambda frame, block: frame.value(at.args[at.labels.index(block.name)])
            )
        if at.op == "load":
            found = None if at.has_flag("volatile") or at.has_flag("atomic") else loads.loaded(self, at, 0, at.type)
            return self.world.observer(step, at, found) if self.world.observer else found
        if at.op == "extractvalue":
            return loads.extracted(self, at)
        if at.op in CALLS and (callee := self.child(at)):
            results = {callee.value(each.args[0]) for each in callee.flow.returns if each.types == [at.type]}
            return results.pop() if len(results) == 1 else None
        return None if self._converts_input(at) else self._arithmetic.result(at)

    def _converts_input(self, cast: Instruction) -> bool:
        """In `int n = strtol(...)`, the input is `n`. So it is after `std::stoi` has checked the range."""
        call = self.flow.instruction(cast.args[0]) if cast.op in ("trunc", "sext", "zext") else None
        is_library = call and call in self.world.facts.points_to.behaviours and not call.args[0].startswith("@llvm.")
        return bool(is_library) and (len(self.flow.users[cast.args[0]]) == 1 or self.world.is_system(cast))

    def reads_outside(self, call: Instruction) -> bool:
        facts = self.world.facts
        roles = facts.effects.roles(call)
        return bool(roles) and roles <= _READS_OUTSIDE and call not in facts.calls.targets

    def _sources(self, at: Instruction | Parameter, scopes: frozenset[Scope] | None) -> tuple[Source, ...] | None:
        if isinstance(at, Parameter):
            return (at,) if self.is_once and not self.caller else None
        if at.op == "load" or (at.op in CALLS and not self.reads_outside(at)):
            return None
        is_pure = at.op not in CALLS or (at.args[1:] and "ptr" not in at.types[1:])
        if not is_pure:
            return (at,)
        if not self.runs_once(at.block) and scopes != frozenset() and not self._converts_input(at):
            return None
        operands = [(each, type_) for each, type_ in zip(at.args, at.types, strict=True) if each[0] == "%"]
        if not all(bits(type_) or is_real(type_) for _, type_ in operands):
            return None
        return sources_of([self.value(each).expr for each, _ in operands])
