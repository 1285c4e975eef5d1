"""Expressions in the names that one function's source has for their parts."""

from __future__ import annotations

import math
import re
import struct
from collections import Counter
from functools import cached_property
from itertools import starmap

from loopcast.analysis.flow import Loop
from loopcast.analysis.formulas.access import ELEMENT_SIZE, Access, readable
from loopcast.analysis.formulas.frames import Frame
from loopcast.analysis.formulas.totals import facts_at
from loopcast.analysis.formulas.unknowns import Integer, Step, Unknown, range_of, unknowns
from loopcast.ir.debug import UNKNOWN_SIZE
from loopcast.ir.model import CALLS, Instruction, Parameter
from loopcast.ir.types import bits, is_real
from loopcast.symbolic.expression import Expr, Symbol, of
from loopcast.symbolic.guards import without_idle_tests
from loopcast.symbolic.notation import write
from loopcast.symbolic.operations import substitute
from loopcast.symbolic.proof import holds

_VECTOR = re.compile(r"(.*(?:\.|->)|)_M_impl\._M_(start|finish)$")
_FORMS = {
    "fadd": "({} + {})", "fsub": "({} - {})", "fmul": "({}*{})", "fdiv": "({}/{})", "fneg": "-{}",
    "and": "({} & {})", "or": "({} | {})", "xor": "({} ^ {})", "fptosi": "int({})", "fptoui": "int({})",
    "sitofp": "{}", "uitofp": "{}", "fpext": "{}", "fptrunc": "{}",
}  # fmt: skip
_INTRINSIC = re.compile(r"^llvm\.(?:[su](?=max|min))?(\w+).*")
_MAKES_STRING = re.compile(r"@_FortranA(Trim|Adjustl|Adjustr|Repeat)$")
_DEEPEST, _LONGEST = 8, 80
_NATURAL = (0, 1 << 56)


class Written(Frame):
    """A function as someone reads it at one of its loops: a variable stands for itself, however it got its value.

    `plain` is the function's frame for any call. What varies in the loop is followed, unless the frame is `literal`.
    """

    def __init__(self, plain: Frame, loop: Loop | None, *, literal: bool = False) -> None:
        super().__init__(plain.world, plain.function)
        self.plain, self._loop, self._is_literal = plain, loop, literal
        self._aliases: dict[object, Unknown] = {}
        self._spelling: list[Instruction] = []
        self._accesses: dict[Unknown, Access] = {}

    @cached_property
    def literal(self) -> Written:
        return self if self._is_literal else Written(self.plain, self._loop, literal=True)

    @cached_property
    def _live(self) -> dict[str, Access]:
        """The variable that holds each value when the loop's test runs."""
        names = self.world.accesses.held_after(self._loop.header) if self._loop else []
        return {value: name for value, name in names if not self._is_overwritten(value, name)}

    @cached_property
    def _assigned_in_loop(self) -> set[str]:
        world, own = self.world, self._loop.instructions() if self._loop else ()
        bound = (binding for each in own if each.records for binding in world.debug.bindings(each))
        return {world.accesses.named(each.variable).text for each in bound if not each.is_inlined}

    def _is_overwritten(self, value: str, name: Access) -> bool:
        """In `for (i = first[j]; ...)`, the first value is no `i`."""
        made = self.flow.instruction(value)
        return (
            bool(made and self._loop and made.block not in self._loop.members) and name.text in self._assigned_in_loop
        )

    def access(self, at: object) -> Access | None:
        """What the source calls a register."""
        if not isinstance(at, Instruction | Parameter):
            return None
        world, literal = self.world, self.literal
        found = self._live.get(at.name) or world.accesses.register(self.function, at, literal.operand)
        if found and not self._is_overwritten(at.name, found):
            return found
        if isinstance(at, Instruction) and at.op == "load":
            return world.accesses.scalar(self.function, at.args[0], 0, literal.operand) or found
        if isinstance(at, Parameter) or len(self._spelling) > _DEEPEST:
            return found
        self._spelling.append(at)
        text = literal.operation(at)
        self._spelling.pop()
        return Access(text) if text and len(text) <= _LONGEST else found

    def operation(self, at: Instruction) -> str | None:
        """A call, or what no expression can hold: arithmetic on real numbers and on bits."""
        world = self.world
        if string := self._trimmed(at):
            return f"len_trim({self._argument(string, 'ptr')})"
        if at.op in CALLS and at.args[0][0] == "@":
            name = world.function_name(at.args[0]) or re.sub(_INTRINSIC, r"\1", readable(at.args[0]))
            given = [each for each in zip(at.args[1:], at.types[1:], strict=True) if each[1] != "i1" or name != "abs"]
            return _without_doubles(f"{name}({', '.join(starmap(self._argument, given))})")
        if at.op not in _FORMS:
            return None
        args = list(map(self._argument, at.args, at.types))
        return None if "..." in args else _without_doubles(_FORMS[at.op].format(*args))

    def _trimmed(self, at: Instruction) -> str | None:
        """The string, where `at` ends the search for its last letter that flang makes of `len_trim`."""
        found = self.flow.instruction(at.args[0]) if at.op == "select" and at.args[1] == "0" else None
        if not found or found.op != "phi" or not self.world.debug.is_fortran(self.function):
            return None
        loop = self.flow.loop_of.get(self.function.blocks[found.labels[0]])
        tests = [each for each in loop.instructions() if each.op == "icmp" and each.args[1] == "32"] if loop else []
        letter = self.flow.instruction(tests[0].args[0]) if tests and tests[0].types[0] == "i8" else None
        address = letter and letter.op == "load" and self.flow.instruction(letter.args[0])
        return address.args[0] if address else None

    def _argument(self, value: str, type_: str) -> str:
        if bits(type_) and type_ != "ptr":
            return f"({text})" if " " in (text := self.operand(value)) and text[0] != "(" else text
        if is_real(type_) and value[0] != "%":
            return f"{_real(value):g}" if value[0] in "-0123456789" else "..."
        if is_real(type_):
            found = self.access(self.flow.definitions[value])
        else:
            found = self.world.accesses.address(self.function, value, self.operand)
        return found.text if found and found.text and not found.offset else "..."

    def operand(self, value: str) -> str:
        return self.text(self.value(value).expr)

    def _is_field(self, at: Instruction | Parameter) -> bool:
        """Of a struct that lives in registers."""
        return any(each.part is not None for each in self.world.accesses.bindings(self.function).get(at.name, ()))

    def compute(self, step: Step, at: Instruction | Parameter) -> Integer | None:
        is_memory = isinstance(at, Instruction) and (at.op == "load" or at.op in CALLS or self._trimmed(at))
        is_named = at.name in self._live or (
            (self._is_literal or self._is_field(at)) and self.world.accesses.variable(self.function, at.name)
        )
        if not bits(at.type) or not (is_memory or (is_named and (at.type != "ptr" or self._is_literal))):
            return super().compute(step, at)
        value = self.plain.value(at.name)
        scopes = {loop for each in unknowns(value.expr) for frame, loop in each.loops if frame is self.plain}
        if value.expr.value is not None:
            return value
        if (self._loop in scopes and not self._is_literal) or not (access := self.access(at)):
            return super().compute(step, at)
        signed = not self.world.accesses.is_unsigned(self.function, at) and at.type != "i1"
        expr, (low, high) = value.read(at.type, signed), range_of(at.type, signed)
        key = access.text if self._is_literal else expr
        if key not in self._aliases:
            within = max(int(expr.range[0]), low), min(int(expr.range[1]), high)
            if self._loop and scopes and not signed and not self._is_literal:
                facts = facts_at(self.plain, self._loop.entrances[0])
                is_below = holds(-substitute(expr, {}, facts) + high - 1, facts)  # Then `i + 1` does not wrap.
                within = within[0], min(within[1], high - is_below)
            loops = frozenset((self, loop) for loop in scopes)
            self._aliases[key] = Unknown("value", step, at.type, within, loops)
            self._accesses[self._aliases[key]] = access
        return Integer(of(self._aliases[key]), signed)

    def name(self, unknown: Unknown) -> Access | None:
        if unknown in self._accesses:
            return self._accesses[unknown]
        if unknown.kind == "object":
            at = unknown.step.at
            return self.world.accesses.address(self.function, at.name if at else unknown.name)
        own = [step.at for step in unknown.holders if step.frame.function is self.function]
        if found := next(filter(None, map(self.access, own)), None):
            return found
        return cell_name(unknown) if unknown.step.frame.function is self.function else None

    def is_observed(self, expr: Expr) -> bool:
        """Whether only a profile says that some part of it stays the same throughout the loop."""
        steps = (each.step.at for each in unknowns(expr) if each.step.frame is self and self.world.observed)
        own = [at for at in steps if isinstance(at, Instruction) and self._loop and at.block in self._loop.members]
        return any(map(self.world.is_observed, [expr, *(self.plain.value(at.name).expr for at in own if at.name)]))

    def is_named(self, expr: Expr) -> bool:
        return all(self.name(each) for each in unknowns(expr))

    def spelled(self, expr: Expr) -> Expr:
        """The same in symbols that bear source names. Different values of one variable are told apart by primes."""
        images: dict[Symbol, Expr] = {}
        symbols: dict[str, Symbol] = {}
        used: Counter[str] = Counter()

        def symbol(text: str, limits: tuple[int, int]) -> Expr:
            return of(symbols.setdefault(text, Symbol(text, *limits)))

        expr = self.world.settled(expr)
        for unknown in unknowns(expr):
            access = self.name(unknown) or Access(self._last_resort(unknown))
            primes = "'" * used[access.text] * (not self._is_literal)
            used[access.text] += 1
            size = self.world.debug.size(self.world.accesses.pointee(access)) if unknown.type == "ptr" else 1
            if vector := _VECTOR.match(access.text):
                image = symbol(f"{vector[1]}data(){primes}", _NATURAL)
                image += symbol(f"{vector[1]}size(){primes}", _NATURAL) * (vector[2] == "finish")
            else:
                image = symbol(
                    access.text + primes, _NATURAL if access.text.startswith(("size(", "len(")) else unknown.range
                )
            images[unknown] = image * (size if 0 < size < UNKNOWN_SIZE and unknown.kind != "object" else 1)
        return without_idle_tests(substitute(expr, images))

    def _last_resort(self, unknown: Unknown) -> str:
        at = unknown.holders[0].at if unknown.holders else unknown.step.at
        name = at.name if at and at.name else "%" + unknown.name
        if unknown.kind == "counter":
            return f"iteration({readable(name)})"
        return name if self.function.subprogram else readable(name)

    def text(self, expr: Expr) -> str:
        return write(self.spelled(expr))


def _without_doubles(text: str) -> str:
    return re.sub(r"\(\(([^()]*)\)\)", r"(\1)", text)


def _real(constant: str) -> float:
    """Wider types than double are not decoded."""
    if not constant.startswith("0x"):
        return float(constant)
    return struct.unpack(">d", bytes.fromhex(constant[2:].zfill(16)))[0] if constant[2] not in "KLMHR" else math.nan


def _length_of_result(unknown: Unknown) -> Access | None:
    """flang's runtime returns a string in a descriptor that the source has no name for."""
    frame, call, _ = unknown.step
    if unknown.cell and isinstance(call, Instruction) and call.op in CALLS:
        found = _MAKES_STRING.match(call.args[0])
        if found and (unknown.cell.address - frame.value(call.args[1]).expr).value == ELEMENT_SIZE:
            return Access(f"len({found[1].lower()}(...))")
    return None


def cell_name(unknown: Unknown) -> Access | None:
    """By its address, where that is a constant distance from a variable's. Loads may have gone through a copy."""
    if made := _length_of_result(unknown):
        return made
    if not unknown.cell or not isinstance(base := (unknown.cell.address - unknown.cell.address.offset).atom, Unknown):
        return None
    frame, at = base.step.frame, base.step.at
    if base.cell:
        frame, at = base.cell.load.frame, base.cell.load.at
    owner = frame if at else unknown.step.frame
    return owner.world.accesses.scalar(owner.function, at.name if at else base.name, int(unknown.cell.address.offset))
