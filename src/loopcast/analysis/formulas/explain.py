"""What a trip count was worked out from: the steps that evaluating it took, without those that only pass a value on."""

from dataclasses import dataclass, field

from loopcast.analysis.flow import Loop
from loopcast.analysis.formulas.frames import Frame
from loopcast.analysis.formulas.spelling import Written, cell_name
from loopcast.analysis.formulas.survey import Formulas
from loopcast.analysis.formulas.unknowns import Step, Unknown, unknowns
from loopcast.analysis.graphs import breadth_first
from loopcast.ir.instructions import CASTS
from loopcast.ir.model import Instruction, Parameter
from loopcast.symbolic.expression import Expr, Symbol, of
from loopcast.symbolic.notation import write
from loopcast.symbolic.operations import substitute

_OPERATIONS = {
    "add": "sum", "sub": "difference", "mul": "product", "sdiv": "quotient", "udiv": "quotient", "srem": "remainder",
    "urem": "remainder", "shl": "shift", "ashr": "shift", "lshr": "shift", "icmp": "test", "fcmp": "test",
    "phi": "paths meet", "getelementptr": "address",
}  # fmt: skip


@dataclass
class Part:
    step: Step
    label: str
    value: Expr | None
    needs: list[Step] = field(default_factory=list)
    is_observed: bool = False  # A load whose needs are the stores that a profile saw.

    @property
    def is_resolved(self) -> bool:
        known = ("counter", "object")
        return self.value is not None and all(each.is_input or each.kind in known for each in unknowns(self.value))


class TooLarge(Exception):
    pass


class Explanation:
    """The first of `parts` is the count itself. Raises TooLarge once there are over `most`."""

    def __init__(self, formulas: Formulas, frame: Frame, loop: Loop, most: float) -> None:
        self._formulas, self._world = formulas, formulas.world
        trips, root = frame.trips(loop), Step(frame, loop.header)
        count = trips.passes(loop.body)
        self._symbols = {*(count.symbols if count else ()), trips.doubt and trips.doubt.value}
        self.parts = [
            Part(root, "upper bound" if count and trips.doubt else "trip count", count and formulas.tidied(count))
        ]
        seen = {root}
        for part in self.parts:
            part.needs = [each for each in self._needs(part.step) if each != part.step]
            for step in part.needs:
                if step not in seen:
                    seen.add(step)
                    if len(seen) > most:
                        raise TooLarge
                    self.parts.append(Part(step, self._label(step), formulas.tidied(self._value(step))))
                    self.parts[-1].is_observed = self._is_observed(step)

    def _value(self, step: Step) -> Expr:
        return self._world.settled(self._world.values[step].expr)

    def _is_observed(self, step: Step) -> bool:
        own = self._value(step).atom
        return isinstance(own, Unknown) and own in self._world.observed and own.step == step

    def _direct(self, step: Step) -> list[Step]:
        """An input is where the story ends. Addresses are left out, unless the count is made of them."""
        own = self._value(step).atom if step in self._world.values else None
        if isinstance(own, Unknown) and own.is_input and own.step == step and not self._is_observed(step):
            return []
        found = []
        for each in self._world.needs.get(step, ()):
            type_ = each.cell[1] if each.cell else getattr(each.at, "type", "")
            symbols = {symbol for symbol in unknowns(self._value(each)) if symbol.kind != "object"}
            if self._is_increment(step, each):
                continue
            if type_ != "ptr" or not symbols.isdisjoint(self._symbols):
                found.append(each)
        return found

    def _is_increment(self, step: Step, need: Step) -> bool:
        """Whether `need` only adds a constant to the counter that `step` is."""
        at = need.at
        is_phi = isinstance(step.at, Instruction) and step.at.op == "phi"
        return (
            is_phi
            and isinstance(at, Instruction)
            and [each for each in at.args if each[0] == "%"] == [step.at and step.at.name]
        )

    def _needs(self, step: Step) -> list[Step]:
        found = breadth_first(self._direct(step), lambda each: self._direct(each) if self._passes_on(each) else ())
        return [each for each in found if not self._passes_on(each)]

    def _passes_on(self, step: Step) -> bool:
        needs = self._direct(step)
        same = [each for each in needs if self._value(each) == self._value(step)]
        if step.cell:
            is_store = isinstance(step.at, Instruction) and step.at.op == "store"
            return any(each.cell for each in same) or (bool(same) and not is_store)
        return (
            isinstance(step.at, Instruction)
            and step.at.op in (*CASTS, "phi", "extractvalue")
            and len(needs) == len(same) == 1
        )

    def _written(self, step: Step) -> Written:
        return Written(self._formulas.plain(step.frame.function), None, literal=True)

    def _label(self, step: Step) -> str:
        at, written = step.at, self._written(step)
        if step.cell and isinstance(at, Instruction) and at.op == "store":
            target = self._world.accesses.scalar(at.function, at.args[1], 0, written.operand)
            return f"store to {target.text}" if target else "store"
        if step.cell and isinstance(at, Instruction):
            return f"written by {(written.operation(at) or at.op).partition('(')[0]}"
        if step.cell:
            return "paths meet" if at else "initial value" if step.frame.is_once else "given by the caller"
        name = written.access(at)
        if not name and any(at in loop.header.phis for loop in step.frame.flow.loops):
            return "counter"
        if isinstance(at, Parameter):
            return f"parameter {name.text if name else at.name}"
        assert isinstance(at, Instruction)
        return ("load " * (at.op == "load") + name.text) if name else _OPERATIONS.get(at.op, at.op)

    def text(self, expr: Expr) -> str:
        """Once the inputs have their names."""
        images: dict[Unknown, Expr] = {}
        for each in unknowns(expr):
            written = self._written(each.holders[0] if each.holders else each.step)
            access = None if each.is_input else written.name(each) or cell_name(each)
            name = (
                access.text
                if access
                else "rounds"
                if each.kind == "counter"
                else each.name or ("address" if each.kind == "object" else "unknown")
            )
            while any(name == symbol.name for image in images.values() for symbol in image.symbols):
                name += "'"
            images[each] = of(Symbol(name, *each.range))
        return write(substitute(expr, images))
