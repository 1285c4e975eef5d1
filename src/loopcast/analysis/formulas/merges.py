"""The value of a register or a cell where paths meet: after branches, at a loop's header, and after a loop."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING

from loopcast.analysis.flow import Loop
from loopcast.analysis.formulas import invariants
from loopcast.analysis.formulas.unknowns import Cell, Integer, Step, Unknown, moving, sources_of, unknowns
from loopcast.analysis.formulas.unrolling import MOST_TURNS, MOST_UNROLLED, iterations
from loopcast.ir.model import CALLS, Block, Instruction, Parameter
from loopcast.ir.types import bits
from loopcast.symbolic.expression import ZERO, Expr, Symbol, of
from loopcast.symbolic.operations import choose, substitute, wrap

if TYPE_CHECKING:
    from loopcast.analysis.formulas.frames import Frame

Arm = Callable[["Frame", Block], Integer]  # The value that comes from a predecessor.
_MOST_ARMS, _LARGEST = 6, 40
_CONVERSION = re.compile(r"@(__isoc\d+_)?(ato|strto)")


def merged(step: Step, block: Block, type_: str, arm: Arm, cell: Cell | None = None) -> Integer:
    frame = step.frame
    if (turn := frame.turn) and block is turn.loop.header:
        return arm(turn.previous, turn.loop.latches[0]) if turn.previous else arm(turn.whole, turn.loop.entrances[0])
    loop = frame.flow.loop_of.get(block)
    is_header = loop is not None and loop.header is block
    if block in frame.flow.knots or (loop and is_header and not (loop.is_simple and bits(type_))):
        return frame.unknown(step, type_, None, cell).integer
    if loop and is_header:
        return _carried(step, loop, frame.unknown(step, type_, None, cell), arm)
    arms = {
        before: arm(frame, before) for before in frame.flow.predecessors[block] if block in frame.world.arms(before)
    }
    arrived = {
        before: _after_loops(step, value, before, block)
        or (_last_turn(frame, arm, before, block) if bits(type_) else None)
        for before, value in arms.items()
    }
    values = {before: value for before, value in arrived.items() if value}
    gates: dict[Block, Expr] = {}
    if len(values) == len(arms):
        if len({value.expr for value in values.values()}) > 1:
            gates = {before: frame.paths.gate(before, block) for before in values}
            values = {before: value for before, value in values.items() if gates[before] != ZERO} or values
        if len({value.expr for value in values.values()}) == 1:
            views = {value.signed for value in values.values()}
            return Integer(next(iter(values.values())).expr, views.pop() if len(views) == 1 else None)
    given = [value.expr for value in arms.values() if value.expr.atom not in frame.world.pending]
    sources = sources_of(given)
    if all(each.value is not None for each in given):
        sources = sources_of(list(gates.values()))
    is_setting = sources is not None and any(_is_status(each) for gate in gates.values() for each in unknowns(gate))
    if gates and bits(type_) and not is_setting and (found := _selected(values, gates, type_)):
        return found
    return frame.unknown(step, type_, sources, cell).integer


def _is_status(unknown: Unknown) -> bool:
    """Whether it says that a setting was given, as `argc` does. The setting is then the better input."""
    at = unknown.step.at
    if unknown.sources is None or unknown.cell:
        return False
    is_result = isinstance(at, Instruction) and at.op in CALLS and not _CONVERSION.match(at.args[0])
    return is_result or isinstance(at, Parameter) or unknown.type == "i1"


def _selected(values: dict[Block, Integer], gates: dict[Block, Expr], type_: str) -> Integer | None:
    if len(values) > _MOST_ARMS:
        return None
    signed = all(value.signed is not False or value.expr.value is not None for value in values.values())
    signed = signed and type_ != "i1"
    *others, last = sorted(values, key=lambda before: gates[before].size)
    found = values[last].read(type_, signed)
    for before in others:
        found = choose(gates[before], values[before].read(type_, signed), found)
        if found.size > _LARGEST or any(each.kind == "choice" for each in unknowns(found)):
            return None
    return Integer(found, signed)


def _after_loops(step: Step, value: Integer, before: Block, block: Block) -> Integer | None:
    """The value in the last iteration of the loops that end on the way from `before` to `block`."""
    frame, expr = step.frame, value.expr
    for loop in frame.flow.loops_around(before):
        if block in loop.members or not (varying := moving(expr, (frame, loop))):
            continue
        is_followed = all(each is frame.counter(loop) or each in frame.world.carried for each in varying)
        if not is_followed or (trips := frame.trips(loop)).doubt or before not in trips.rounds:
            return None
        rounds = frame.world.settled(trips.rounds[before])
        last: dict[Symbol, Expr] = {frame.counter(loop): rounds}
        if varying != [frame.counter(loop)] and rounds.value is not None and rounds.value <= MOST_UNROLLED:
            last = next(islice(iterations(frame, loop, expr), rounds.value, None), last)
        if moving(expr := substitute(expr, last), (frame, loop)):
            return None
    return Integer(expr, value.signed)


def _last_turn(frame: Frame, arm: Arm, before: Block, block: Block) -> Integer | None:
    """The same, by going through a short loop one iteration at a time."""
    world, left = frame.world, [loop for loop in frame.loops_around(before) if block not in loop.members]
    if not frame.is_in_run or not world.has_room or len(left) != 1 or (trips := frame.trips(left[0])).doubt:
        return None
    rounds = world.settled(trips.rounds[before]).value if before in trips.rounds else None
    if rounds is None or rounds > MOST_TURNS:
        return None
    found = arm(frame.iteration(left[0], rounds), before)
    is_clear = all(each.is_input or each.kind in ("object", "counter") for each in unknowns(found.expr))
    return found if is_clear else None


def _carried(step: Step, loop: Loop, own: Unknown, arm: Arm) -> Integer:
    frame, world = step.frame, step.frame.world
    scope, signed = (frame, loop), bool(own.integer.signed)
    if own.cell and moving(own.cell.address, scope):
        return own.integer
    first = arm(frame, loop.entrances[0]).read(own.type, signed)
    if step in world.values:  # An outer loop carries it too, and has come back here.
        return world.values[step]
    world.values[step] = own.integer
    world.pending.add(own)
    following = arm(frame, loop.latches[0]).read(own.type, signed)
    world.pending.remove(own)
    first = world.settled(first)
    inner = following.operands("signed", "unsigned")
    wraps = bool(inner) and inner[1].value == bits(own.type) and (following.range[0] < 0) == signed
    stride = (inner[0] if wraps else following) - of(own)
    if not moving(stride, scope):
        closed = first + stride * of(frame.counter(loop))
        world.solved[own] = wrap(closed, bits(own.type), signed) if wraps else closed
    else:
        world.carried[own] = first, following
        own.sources = sources_of([first, following]) or None
        invariants.solve(world, own)
    return own.integer
