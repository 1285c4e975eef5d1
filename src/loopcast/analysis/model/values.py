"""One function's integers and pointers, as polynomials in its loops' iteration numbers.

They are for costs, never for counts, so they may be rough: a choice between values is taken as the one that moves, a
remainder as its dividend, and all loads of one address as one value.
"""

from collections import defaultdict
from typing import Literal, NamedTuple

from loopcast.analysis.addressing import index_steps
from loopcast.analysis.flow import Flow, Loop
from loopcast.analysis.model.polynomials import (
    MOST_TERMS,
    Frozen,
    Polynomial,
    atom,
    atoms_of,
    constant,
    frozen,
    plus,
    product,
)
from loopcast.ir.constants import as_instruction
from loopcast.ir.model import Instruction
from loopcast.ir.syntax import integer
from loopcast.ir.types import Layout, bits

_UNCHANGED = frozenset("sext zext trunc freeze ptrtoint inttoptr bitcast".split())
_CHOICES = ("@llvm.smax", "@llvm.smin", "@llvm.umax", "@llvm.umin")
_DEEPEST = 80  # Operations that are followed back from one value.
_ADJUSTMENTS = {"le": -1, "ge": 1}


class Atom(NamedTuple):
    # The last is a value that cannot be followed. It differs in each iteration of `loop` and of all round that.
    kind: Literal["parameter", "object", "counter", "trips", "load", "opaque"]
    name: str = ""
    loop: str = ""  # Its header.
    address: Frozen = ()


class Values:
    def __init__(self, flow: Flow, layout: Layout) -> None:
        self._flow, self._layout = flow, layout
        self.atoms: list[Atom] = []
        self._numbers: dict[Atom, int] = {}
        self._known = {each.name: self._atom(Atom("parameter", each.name)) for each in flow.function.parameters}
        self._steps: dict[Instruction, Polynomial | None] = {}
        self._depth = 0
        self._stores: dict[str, list[Instruction]] = defaultdict(list)
        for block in flow.order:
            for each in block.instructions:
                if each.op == "store" and bits(each.types[0]):
                    self._stores[each.args[1]].append(each)

    def of(self, value: str) -> Polynomial:
        if value not in self._known:
            instruction = self._flow.instruction(value) or as_instruction(value)
            if not instruction:
                self._known[value] = (
                    self._atom(Atom("object", value)) if value[0] == "@" else constant(integer(value) or 0)
                )
                return self._known[value]
            loop = self._flow.loop_of.get(instruction.block) if value[0] == "%" else None
            self._known[value] = self._atom(Atom("opaque", value, loop.header.name if loop else ""))
            self._depth += 1
            found = self._evaluate(instruction) if self._depth < _DEEPEST else None
            self._depth -= 1
            if found is not None and len(found) <= MOST_TERMS:
                self._known[value] = found
        return self._known[value]

    def counter(self, loop: Loop) -> int:
        return self._number(Atom("counter", loop=loop.header.name))

    def is_data(self, polynomial: Polynomial, loop: Loop | None) -> bool:
        """Whether it changes from one iteration to the next in a way that no counter explains."""
        for each in map(self.atoms.__getitem__, atoms_of(polynomial)):
            if each.kind == "opaque" and each.loop == (loop.header.name if loop else ""):
                return True
            if each.kind == "load" and loop and self.moves(dict(each.address), loop):
                return True
        return False

    def moves(self, polynomial: Polynomial, loop: Loop) -> bool:
        return self.counter(loop) in atoms_of(polynomial) or self.is_data(polynomial, loop)

    def ending(self, loop: Loop) -> Polynomial | None:
        """What is zero in the loop's last pass, if one test of a counter ends it."""
        blocks = (block for block, _ in self._flow.exits(loop) if block.terminator.op == "br")
        for test in (self._flow.instruction(block.terminator.args[0]) for block in blocks):
            if test and test.op == "icmp":
                gap = plus(self.of(test.args[0]), self.of(test.args[1]), -1)
                if (self.counter(loop),) in gap and not self.is_data(gap, loop):
                    return plus(gap, constant(_ADJUSTMENTS.get(test.detail[-2:], 0)))
        return None

    def stored(self, address: str, user: Instruction) -> str | None:
        """What the function last put at `address` before `user`, unless a loop between the two may change it."""
        flow, stores = self._flow, self._stores.get(address, [])
        last = next((each for each in reversed(stores) if flow.precedes(each, user)), None)
        between = [loop for loop in flow.loops_around(user.block) if last and last.block not in loop.members]
        is_changed = between and any(each.block in between[-1].members for each in stores)
        return last.args[0] if last and not is_changed else None

    def _number(self, new: Atom) -> int:
        if new not in self._numbers:
            self._numbers[new] = len(self.atoms)
            self.atoms.append(new)
        return self._numbers[new]

    def _atom(self, new: Atom) -> Polynomial:
        return atom(self._number(new))

    def _evaluate(self, instruction: Instruction) -> Polynomial | None:
        op, args = instruction.op, instruction.args
        if not bits(instruction.type):
            return None
        if op in _UNCHANGED or op in ("srem", "urem", "and"):
            return self.of(args[0])
        number = integer(args[1]) if len(args) == 2 else None
        match op:
            case "add" | "or" | "sub":
                return plus(self.of(args[0]), self.of(args[1]), -1 if op == "sub" else 1)
            case "xor" if number == -1:
                return plus(constant(-1), self.of(args[0]), -1)
            case "mul":
                return product(self.of(args[0]), self.of(args[1]))
            case "shl" | "lshr" | "ashr" if number is not None:
                return plus({}, self.of(args[0]), 2.0 ** (number if op == "shl" else -number))
            case "sdiv" | "udiv" if number:
                return plus({}, self.of(args[0]), 1 / number)
            case "getelementptr":
                return plus(self.of(args[0]), self._offset(instruction))
            case "alloca":
                return self._atom(Atom("object", instruction.name))
            case "load" if forwarded := self.stored(args[0], instruction):
                return self.of(forwarded)
            case "load" if cursor := self._cursor(instruction):
                return plus(self._atom(Atom("object", instruction.name)), cursor)
            case "load":
                return self._atom(Atom("load", address=frozen(self.of(args[0]))))
            case "extractvalue":
                return self._field(instruction)
            case "phi" if loop := self._headed(instruction):
                step = self._step(instruction, loop)
                if step is None:
                    return None
                return plus(self.of(_start(instruction, loop)), product(step, atom(self.counter(loop))))
            case "phi" | "select" | "call" if op != "call" or args[0].startswith(_CHOICES):
                return max(map(self.of, args if op == "phi" else args[1:]), key=self._liveliness)
        return None

    def _cursor(self, load: Instruction) -> Polynomial | None:
        """`out[next[bucket]++]` fills its array in order, if in many places at once."""
        loop = self._flow.loop_of.get(load.block)
        for store in self._stores.get(load.args[0], ()) if loop else ():
            added = self._flow.instruction(store.args[0])
            if loop and added and added.op == "add" and added.args[0] == load.name and store.block is load.block:
                return plus({}, atom(self.counter(loop)), integer(added.args[1]) or 0)
        return None

    def _field(self, extract: Instruction) -> Polynomial | None:
        """flang builds each descriptor as one value."""
        value = extract.args[0]
        while (insert := self._flow.instruction(value)) and insert.op == "insertvalue":
            if insert.parts[-1] == extract.parts[-1]:
                return self.of(insert.args[1])
            value = insert.args[0]
        return None

    def _liveliness(self, polynomial: Polynomial) -> tuple[int, int]:
        kinds = [self.atoms[each].kind for each in atoms_of(polynomial)]
        return kinds.count("counter"), bool(kinds)

    def _offset(self, gep: Instruction) -> Polynomial:
        total: Polynomial = {}
        for index, _, size, _ in index_steps(gep, self._layout):
            total = plus(total, self.of(index), size)
        return total

    def _headed(self, phi: Instruction) -> Loop | None:
        loop = self._flow.loop_of.get(phi.block)
        return loop if loop and loop.header is phi.block and loop.entrances else None

    def _step(self, phi: Instruction, loop: Loop) -> Polynomial | None:
        if phi not in self._steps:
            self._steps[phi] = None
            step = self._beyond(loop.next(phi), phi, loop, set())
            self._steps[phi] = None if step is None or self.moves(step, loop) else step
        return self._steps[phi]

    def _beyond(self, value: str, phi: Instruction, loop: Loop, seen: set[str]) -> Polynomial | None:
        """How far `value` is past `phi`, if it comes from it by additions."""
        if value == phi.name:
            return {}
        at = self._flow.instruction(value)
        if not at or at.block not in loop.members or value in seen or len(seen) > _DEEPEST:
            return None
        seen.add(value)
        if at.op == "phi" and (inner := self._headed(at)):
            step = self._step(at, inner) if inner is not loop else None
            before = self._beyond(_start(at, inner), phi, loop, seen) if step else None
            trips = self._atom(Atom("trips", loop=inner.header.name))
            return None if before is None or not step else plus(before, product(step, trips))
        if at.op in ("phi", "select"):
            arms = {arm: self._beyond(arm, phi, loop, seen) for arm in at.args[at.op == "select" :]}
            steps = [step for step in arms.values() if step is not None]
            # What either stays or is replaced, as a bound of a binary search is, takes no steps.
            others = (self._flow.instruction(arm) for arm, step in arms.items() if step is None)
            is_replaced = not any(steps) and any(each and each.block in loop.members for each in others)
            return None if is_replaced else max(steps, key=len, default=None)
        if at.op == "load":
            return self._beyond(self.stored(at.args[0], at) or "", phi, loop, seen)
        sides = (0, 1) if at.op in ("add", "or") else (0,) if at.op in (*_UNCHANGED, "sub", "getelementptr") else ()
        for side in sides:
            if (before := self._beyond(at.args[side], phi, loop, seen)) is not None:
                if at.op in _UNCHANGED:
                    return before
                more = self._offset(at) if at.op == "getelementptr" else self.of(at.args[1 - side])
                return plus(before, more, -1 if at.op == "sub" else 1)
        return None


def _start(phi: Instruction, loop: Loop) -> str:
    """An optimiser's remainder loop has several ways in, and any will do."""
    return phi.args[phi.labels.index(loop.entrances[0].name)]
