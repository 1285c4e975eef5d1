"""Follows a load back to what feeds it: a store, a copy, a library call or an initialiser, through calls both ways."""

from __future__ import annotations

from typing import TYPE_CHECKING

from loopcast.analysis.formulas import descriptors, merges
from loopcast.analysis.formulas.unknowns import Cell, Integer, Step, object_of, unknowns
from loopcast.analysis.formulas.world import DEEPEST
from loopcast.analysis.regions import Pointer
from loopcast.ir.constants import items_of
from loopcast.ir.model import CALLS, Block, Instruction
from loopcast.ir.types import Layout, bits, is_vector, sequence
from loopcast.symbolic.expression import ZERO, Expr, of
from loopcast.symbolic.operations import choose, divide, nonzero

if TYPE_CHECKING:
    from loopcast.analysis.formulas.frames import Frame


def cell_at(frame: Frame, user: Instruction, pointer: str, offset: Expr, type_: str, load: Step) -> Cell:
    """The cell at some offset from one of `user`'s operands."""
    world = frame.world
    address, size = frame.value(pointer).expr + offset, world.layout.size(type_)
    base = object_of(address)
    if base and base.target is not None and (place := (address - of(base)).value) is not None:
        pointers = {Pointer(base.target, place)}
    elif frame.function in world.facts.flows:
        known = world.facts.points_to.of(user, pointer)
        pointers = {each.anywhere() if offset.value is None else each.moved(offset.value) for each in known}
    else:
        pointers = set()
    return Cell(address, type_, frozenset(each.reach(size) for each in pointers), load)


def loaded(frame: Frame, load: Instruction, offset: int, type_: str) -> Integer:
    return before(frame, cell_at(frame, load, load.args[0], of(offset), type_, Step(frame, load)), load)


def before(frame: Frame, cell: Cell, point: Instruction | Block) -> Integer:
    """The cell's value just before an instruction, or at the end of a block."""
    at = _last_change(frame, cell, point)
    if frame.turn and (at.block if isinstance(at, Instruction) else at) not in frame.turn.loop.members:
        return before(frame.turn.whole, cell, frame.turn.loop.entrances[0])
    return left_by(Step(frame, at, cell[:2]), cell)


def left_by(step: Step, cell: Cell) -> Integer:
    """The cell's value after a write, where paths meet, or on entry to the function."""
    frame = step.frame
    return frame.world.evaluate(
        step, lambda step: _changed(step, cell) or frame.unknown(step, cell.type, None, cell).integer
    )


def _last_change(frame: Frame, cell: Cell, point: Instruction | Block) -> Instruction | Block | None:
    """A write, or a block in which paths with different writes meet. None if the caller's value still stands."""
    world, flow = frame.world, frame.flow
    writes = world.writers.within(frame.function, cell.regions)
    if writes and frame.function in world.reentered:
        return point if isinstance(point, Instruction) else point.terminator
    block = point if isinstance(point, Block) else point.block
    end = None if isinstance(point, Block) else block.instructions.index(point)
    while writes:
        own = writes.get(block)
        if own and (last := next(filter(own.__contains__, reversed(block.instructions[:end])), None)):
            return last
        top = flow.dominator[block]
        if top is block:
            break
        if not writes.keys().isdisjoint(world.since_dominator(block)):
            return block
        block, end = top, None
    return None


def _changed(step: Step, cell: Cell) -> Integer | None:
    frame, at = step.frame, step.at
    if len(frame.world.waiting) >= DEEPEST or (at and frame.function in frame.world.reentered):
        return None
    if isinstance(at, Block):
        return merges.merged(step, at, cell.type, lambda own, block: before(own, cell, block), cell)
    if not isinstance(at, Instruction):
        return _on_entry(frame, cell)
    if at.op == "store":
        return _stored(frame, cell, at)
    if at.op not in CALLS:
        return None
    if callee := frame.child(at):
        if at.op == "invoke" and at in frame.world.leaving.get(at.block, ()):
            return None  # It may have been left half way.
        results = {before(callee, cell, each) for each in callee.flow.returns}
        return results.pop() if len(results) == 1 else None
    return _after_library(step, cell, at)


def _on_entry(frame: Frame, cell: Cell) -> Integer | None:
    world, base = frame.world, object_of(cell.address)
    if base and base.step.frame is frame and base.step.at:
        return None
    if frame.caller:
        return before(frame.caller[0], cell, frame.caller[1])
    variable = world.facts.module.globals.get(base.name) if base else None
    if not base or not variable or not variable.initializer or not (frame.is_once or variable.kind == "constant"):
        return None
    offset = (cell.address - of(base)).value
    if offset is None or any(world.writers.within(each, cell.regions) for each in world.facts.points_to.constructors):
        return None
    return _part(frame, variable.initializer, variable.type, offset, cell.type)


def distance(frame: Frame, cell: Cell, pointer: str, size: int | None) -> int | bool:
    """How far into the bytes at `pointer` the cell lies. False if it is apart from them, and True if unknown."""
    start = frame.value(pointer).expr
    mine, theirs = object_of(cell.address), object_of(start)
    if mine and theirs and mine is not theirs:
        return False
    gap, own = cell.address - start, frame.world.layout.size(cell.type)
    if gap.range[1] + own <= 0 or (size is not None and gap.range[0] >= size):
        return False
    return gap.value if gap.value is not None and size is not None and 0 <= gap.value <= size - own else True


def _stored(frame: Frame, cell: Cell, store: Instruction) -> Integer | None:
    offset = distance(frame, cell, store.args[1], frame.world.layout.size(store.types[0]))
    if isinstance(offset, bool):
        return _stored_in_turn(frame, cell, store) if offset else before(frame, cell, store)
    return _part(frame, store.args[0], store.types[0], offset, cell.type)


def _stored_in_turn(frame: Frame, cell: Cell, store: Instruction) -> Integer | None:
    """A loop that fills a table writes a given element in one of its iterations."""
    gap, size = cell.address - frame.value(store.args[1]).expr, frame.world.layout.size(cell.type)
    if store.types[0] != cell.type or not bits(cell.type) or any(each.loops for each in unknowns(cell.address)):
        return None
    if any(each.kind != "counter" for each in unknowns(gap)) or any(factor % size for factor in gap.terms.values()):
        return None
    kept, written = (each.read(cell.type, True) for each in (before(frame, cell, store), frame.value(store.args[0])))
    return Integer(choose(nonzero(gap), kept, written), True)


def _after_library(step: Step, cell: Cell, call: Instruction) -> Integer | None:
    frame = step.frame
    is_copy = frame.world.facts.effects.roles(call) == {"copy"}
    if is_copy or call.args[0].startswith(("@llvm.memset", "@memset")):
        offset = distance(frame, cell, call.args[1], frame.value(call.args[3]).expr.value)
        if isinstance(offset, bool):
            return None if offset else before(frame, cell, call)
        if is_copy:
            return before(frame, cell_at(frame, call, call.args[2], of(offset), cell.type, cell.load), call)
        return Integer(ZERO, True) if call.args[2] == "0" else None
    if descriptors.is_known(call):
        return descriptors.after(frame, cell, call)
    return frame.unknown(step, cell.type, (call,), cell).integer if frame.reads_outside(call) else None


def extracted(frame: Frame, extract: Instruction) -> Integer | None:
    offset = _offset_of(frame.world.layout, extract)
    return _part(frame, extract.args[0], extract.types[0], offset, extract.type)


def _offset_of(layout: Layout, access: Instruction) -> int:
    """Of the field that an `extractvalue` or `insertvalue` names."""
    offset, type_ = 0, access.types[0]
    for index in map(int, access.parts[-1].split(", ")[1:]):
        member = layout.member(type_, index)
        offset += index * layout.size(member) if sequence(type_) else layout.fields(type_)[index][0]
        type_ = member
    return offset


def _part(frame: Frame, value: str, type_: str, offset: int, wanted: str) -> Integer | None:
    """Some of the bytes of a register or a constant."""
    layout = frame.world.layout
    if not 0 <= offset <= layout.size(type_) - layout.size(wanted):
        return None
    if value == "zeroinitializer":
        return Integer(ZERO, True)
    if type_ == wanted or bits(type_) == bits(wanted) > 0:
        return frame.value(value)
    if bits(type_) and bits(wanted) and not bits(type_) % 8:
        return Integer(divide(frame.value(value).expr, of(1 << 8 * offset)), None)
    while (made := frame.flow.instruction(value)) and made.op == "insertvalue":
        start = _offset_of(layout, made)
        if start < offset + layout.size(wanted) and offset < start + layout.size(made.types[1]):
            return _part(frame, made.args[1], made.types[1], offset - start, wanted)
        value = made.args[0]
    if made and made.op in CALLS and (callee := frame.child(made)):
        results = {
            _part(callee, each.args[0], type_, offset, wanted) for each in callee.flow.returns if each.types == [type_]
        }
        return results.pop() if len(results) == 1 else None
    if made:
        return loaded(frame, made, offset, wanted) if made.op == "load" and not made.has_flag("volatile") else None
    if value[0] not in "[{<" or is_vector(type_):
        return None
    if shape := sequence(type_):
        index, rest = divmod(offset, layout.size(shape[1]))
    else:
        index = max(index for index, (start, _) in enumerate(layout.fields(type_)) if start <= offset)
        rest = offset - layout.fields(type_)[index][0]
    member, item = items_of(value)[index]
    return _part(frame, item, member, rest, wanted)
