"""Evaluates a loop's trip-count formula each time that the loop is entered, from what the program holds there.

The test `i < f->nx` loads its bound within the loop, so the same load is put before it:

    br label %loop    =>    %nx = load i32, ptr %f
                            ... max(%nx, 0), added to a pair of counters ...
                            br label %loop
"""

from typing import NamedTuple

from loopcast.analysis.flow import Loop
from loopcast.analysis.formulas import loads, steady
from loopcast.analysis.formulas.frames import Frame
from loopcast.analysis.formulas.spelling import Written
from loopcast.analysis.formulas.unknowns import Step, Unknown, object_of
from loopcast.ir.instructions import print_instruction
from loopcast.ir.model import Function, Instruction, Parameter
from loopcast.ir.types import bits
from loopcast.symbolic.expression import Expr, Symbol, of
from loopcast.transform.edit import at_end, at_start, code
from loopcast.transform.evaluate import Code, Held


class Evaluation(NamedTuple):
    """In names that all copies of the function share."""

    entrance: str
    lines: tuple[str, ...]
    counted: tuple[tuple[str, str, str, str], ...]  # Outer loops whose rounds it needs: name, header, entrance, latch.


class _OutOfReach(Exception):
    pass


def evaluation(plain: Frame, loop: Loop, formula: Expr, stem: str, counter: int) -> Evaluation | None:
    """None if some part of the formula cannot safely be had before the loop."""
    entry = _Entry(plain, loop, stem)
    try:
        entry.code.add_up(entry.compute(formula), counter)
    except _OutOfReach:
        return None
    return Evaluation(loop.entrances[0].name, tuple(entry.code.lines), tuple(entry.counted.values()))


def evaluate_at_entry(function: Function, planned: Evaluation) -> None:
    for name, header, entrance, latch in planned.counted:
        at_start(function.blocks[header], code(f"{name}.next = add i64 {name}, 1"))
        function.blocks[header].insert(0, code(f"{name} = phi i64 [ 0, {entrance} ], [ {name}.next, {latch} ]"))
    at_end(function.blocks[planned.entrance], code(*planned.lines))


class _Entry:
    def __init__(self, plain: Frame, loop: Loop, stem: str) -> None:
        self._plain, self._loop, self._stem = plain, loop, stem
        self._point = loop.entrances[0].terminator
        self.code = Code(stem)
        self.counted: dict[Loop, tuple[str, str, str, str]] = {}

    def compute(self, expr: Expr) -> Held:
        return self.code.compute(self._plain.world.settled(expr), self._symbol)

    def _symbol(self, symbol: Symbol) -> Held:
        assert isinstance(symbol, Unknown)
        frame, at, _ = symbol.step
        if symbol.kind == "counter":
            return "i64", self._rounds(symbol.step)
        if symbol.kind == "object" and not at:
            return "ptr", symbol.name
        for holder in symbol.holders:
            if self._is_own(holder.frame) and (held := self._at_hand(holder.at)) and held[0] == symbol.type:
                return held
        if isinstance(frame, Written) and isinstance(at, Instruction) and not symbol.cell:
            return symbol.type, self._register(at, symbol.type)
        if symbol.cell and self._can_load(symbol):
            address = self.code.cast(self.compute(symbol.cell.address), "ptr")
            return symbol.type, self.code.emit(f"load {symbol.type}, ptr {address}, align 1")
        if frame is self._plain and isinstance(at, Instruction) and at.op != "invoke" and not symbol.cell:
            return symbol.type, self._repeated(at)
        raise _OutOfReach

    def _is_own(self, frame: Frame) -> bool:
        return frame is self._plain or (isinstance(frame, Written) and frame.plain is self._plain)

    def _at_hand(self, at: object) -> Held | None:
        is_earlier = isinstance(at, Instruction) and self._plain.flow.precedes(at, self._point)
        return (
            (at.type, at.name)
            if isinstance(at, Instruction | Parameter) and (is_earlier or isinstance(at, Parameter))
            else None
        )

    def _rounds(self, step: Step) -> str:
        outer = next((each for each in self._loop.nest() if each.header is step.at), None)
        if not outer or outer is self._loop or not self._is_own(step.frame):
            raise _OutOfReach
        name = f"{self._stem}.rounds{len(self.counted)}"
        return self.counted.setdefault(
            outer, (name, outer.header.name, outer.entrances[0].name, outer.latches[0].name)
        )[0]

    def _register(self, at: Instruction | Parameter, type_: str) -> str:
        """What a register will hold in the first iteration."""
        if held := self._at_hand(at):
            return held[1]
        value = self._plain.value(at.name).expr
        if bits(type_):
            return self.code.cast(self.compute(value), type_)
        if not isinstance(value.atom, Unknown) or value.atom.type != type_:
            raise _OutOfReach
        return self._symbol(value.atom)[1]

    def _repeated(self, at: Instruction) -> str:
        """An operation that has no formula, such as `atoi(argv[1])`, is done once more."""
        scopes = steady.scopes(self._plain, at)
        if scopes is None or (self._plain, self._loop) in scopes or not self._runs_first(Step(self._plain, at)):
            raise _OutOfReach
        copy, definitions = at.copy(), self._plain.flow.definitions
        copy.name = ""
        copy.args = [
            self._register(definitions[each], type_) if each[0] == "%" else each
            for each, type_ in zip(at.args, at.types, strict=True)
        ]
        return self.code.emit(print_instruction(copy))

    def _can_load(self, symbol: Unknown) -> bool:
        """Whether the cell holds this value at the entry, and reading it there cannot fault."""
        assert symbol.cell
        cell, base = symbol.cell, object_of(symbol.cell.address)
        is_variable = base and not base.step.at and (cell.address - of(base)).value is not None
        is_safe = is_variable or any(map(self._runs_first, symbol.holders))
        return bool(is_safe) and loads.before(self._plain, cell, self._point).expr == of(symbol)

    def _runs_first(self, step: Step) -> bool:
        """Whether the program itself gets there, before the loop or in its first iteration."""
        frame, at, _ = step
        if not isinstance(at, Instruction):
            return False
        if frame.caller:
            is_sure = all(frame.flow.dominates(at.block, each.block) for each in frame.flow.returns)
            return is_sure and self._runs_first(Step(*frame.caller))
        ends = (
            [*(block for block, _ in frame.flow.exits(self._loop)), *self._loop.latches] if self._is_own(frame) else []
        )
        return bool(ends) and all(frame.flow.dominates(at.block, each) for each in ends)
