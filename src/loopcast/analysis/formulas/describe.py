"""One loop in words and source names: its variable, its test, its trip count, and why that may be unknown."""

from dataclasses import dataclass
from fractions import Fraction

from loopcast.analysis.flow import Loop
from loopcast.analysis.formulas.frames import Frame
from loopcast.analysis.formulas.inputs import where
from loopcast.analysis.formulas.spelling import Written
from loopcast.analysis.formulas.trips import Doubt
from loopcast.analysis.formulas.unknowns import Unknown, moving, unknowns
from loopcast.ir.model import CALLS, Block, Instruction
from loopcast.ir.types import bits, is_real
from loopcast.symbolic.expression import Expr, Symbol, of
from loopcast.symbolic.notation import write
from loopcast.symbolic.operations import divide, substitute

_SIGNS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}


@dataclass(frozen=True)
class Header:
    variable: str | None = None
    start: str | None = None
    step: str | None = None
    test: str | None = None


def header_of(written: Written, loop: Loop) -> Header:
    world, literal = written.world, written.literal
    tests = [(block, to) for block, to in world.exits(loop) if written.paths.ends_loop(block, loop.header)]
    compared = [(written.flow.instruction(block.terminator.args[0]), block, to) for block, to in tests]
    compared = [each for each in compared if each[0] and each[0].op == "icmp"]
    if not loop.is_simple or not compared or not (first := compared[0][0]):
        return Header()
    if world.debug.is_fortran(written.function) and (found := _do_header(written, loop, first)):
        return found
    parts = [_comparison(literal, test, block.terminator.labels[0] == to.name) for test, block, to in compared if test]
    test = " and ".join(filter(None, parts)) or None
    for each in (each for arg in first.args for each in unknowns(literal.value(arg).expr)):
        at, name = each.step.at, literal.name(each)
        if name and isinstance(at, Instruction) and at.block in loop.members:
            phi = next((phi for phi in loop.header.phis if literal.access(phi) == name), at)
            if motion := _motion(written, loop, phi):
                is_told = written.is_named(motion[0]) or not written.function.subprogram
                start = _shown(written, motion[0], phi) if is_told else None
                return Header(name.text, start if start != name.text else None, motion[1], test)
    return Header(test=test)


def _comparison(literal: Written, test: Instruction, leaves: bool) -> str | None:
    sides = [literal.value(each).expr for each in test.args]
    if not all(map(literal.is_named, sides)) and literal.function.subprogram:
        return None
    sign = _SIGNS[_OPPOSITES[test.detail[-2:]] if leaves else test.detail[-2:]]
    return f" {sign} ".join(_shown(literal, side, test) for side in sides)


def _shown(written: Written, expr: Expr, at: Instruction) -> str:
    """Pointers count in elements, as they do in the source."""
    spelled = written.spelled(expr)
    sizes = [abs(int(factor)) for monomial, factor in spelled.terms.items() if monomial]
    return write(divide(spelled, of(min(sizes))) if sizes and at.types[:1] == ["ptr"] else spelled)


def _motion(written: Written, loop: Loop, at: Instruction) -> tuple[Expr, str] | None:
    """The first value, and how it changes."""
    world, scope = written.world, (written, loop)
    value = written.value(at.name).expr
    value = next(iter(value.operands("signed", "unsigned")), value)
    if (line := value.linear(written.counter(loop))) and moving(value, scope) == [written.counter(loop)]:
        name = written.access(at)
        size = world.debug.size(world.accesses.pointee(name)) if name and at.type == "ptr" else 1
        return line[1], written.text(divide(line[0], of(size)) if not line[0].offset % (size or 1) else line[0])
    if isinstance(own := value.atom, Unknown) and own in world.carried:
        first, following = world.carried[own]
        following = next(iter(following.operands("signed", "unsigned")), following)
        if (args := following.operands("div", "quot")) and args[0] == value:
            return first, f"/{written.text(args[1])}"
        if (line := following.linear(own)) and line[0].value and line[1].value == 0:
            return first, f"*{line[0].value}"
    return None


def _do_header(written: Written, loop: Loop, test: Instruction) -> Header | None:
    """flang counts a `do` loop down on a counter of its own, from (end - start + step)/step."""
    flow, accesses = written.flow, written.world.accesses
    countdown = flow.instruction(test.args[0])
    if countdown not in loop.header.phis or not countdown or written.access(countdown):
        return None
    for phi in loop.header.phis:
        stores = [user for user in flow.users.get(phi.name, ()) if user.op == "store" and user.block is loop.body]
        name = written.access(phi) or (accesses.scalar(written.function, stores[0].args[1]) if stores else None)
        line = written.value(phi.name).expr.linear(written.counter(loop)) if name and bits(phi.type) else None
        if name and line and not any(moving(each, (written, loop)) for each in line):
            step, start = line
            count = flow.instruction(loop.start(countdown))
            span = (
                written.value(count.args[0]).expr
                if count and count.op == "sdiv"
                else written.value(loop.start(countdown)).expr * step
            )
            sign = "<=" if step.range[0] > 0 else ">=" if step.range[1] < 0 else "not past"
            end = written.text(span - step + start)
            return Header(name.text, written.text(start), written.text(step), f"{name.text} {sign} {end}")
    return Header()


def reason(written: Written, loop: Loop, doubt: Doubt) -> str:
    world = written.world
    place = where(world, doubt.at)
    match doubt.kind:
        case "tangled":
            return "It can be entered in the middle, by a jump. Give it one way in."
        case "endless":
            return "No test in it can fail, so it ends only with the program."
        case "call":
            return f"The call at {place} may end the program or leave the loop."
        case "sometimes":
            return f"It may also end at {place}, by a test that not every iteration makes."
        case "wraps":
            return f"Its counter may wrap round before the test at {place} fails. A signed counter would not."
    if not doubt.value:
        return f"The test at {place} is not linear in the loop's counter, or may never fail."
    return f"The test at {place} {_variation(written, loop, doubt.value)}"


def _variation(written: Written, loop: Loop, value: Unknown) -> str:
    world, at = written.world, value.step.at
    name = written.name(value)
    text = name.text if name else "a value"
    if isinstance(at, Instruction) and any(map(is_real, at.types)) and not value.cell:
        return "depends on real numbers. `predict --assume` takes a count for it."
    if value.cell and moving(value.cell.address, (written, loop)):
        return f"reads {text}, another place in each iteration. `profile` counts it."
    if value.cell and written.function not in world.facts.flows:
        return f"reads {text}, which the loop may change. Nothing calls this function, so its pointers are unknown."
    if value.cell:
        writes = world.writers.within(written.function, value.cell.regions)
        culprit = next((each for each in loop.instructions() if each in writes.get(each.block, ())), at)
        return f"reads {text}, which {where(world, culprit)} may change. If it cannot, copy it first."
    if isinstance(at, Instruction) and at.op in CALLS:
        call = written.literal.operation(at) if at.function is written.function else None
        return f"calls {call or text} each time. If the result is always the same, keep it in a variable."
    if isinstance(at, Block) or (isinstance(at, Instruction) and at.op == "phi"):
        return f"reads {text}, which does not move by a fixed step. `profile` counts it."
    return f"reads {text}, which may differ in each iteration. `profile` counts it."


def in_loop_variables(written: Written, frame: Frame, expr: Expr) -> Expr | None:
    """With the variables of the frame's loops for their counters, innermost first. None if some counter has none."""
    while counters := [each for each in unknowns(expr) if each.kind == "counter"]:
        counter = max(counters, key=lambda each: len(each.loops))
        header = counter.step.at
        assert isinstance(header, Block)
        for phi in header.phis if counter.step.frame is frame else ():
            name, line = written.access(phi), frame.value(phi.name).expr.linear(counter) if bits(phi.type) else None
            if name and line and line[0].value and phi.type != "ptr":
                variable = Symbol(name.text)
                expr = substitute(expr, {counter: (of(variable) - line[1]) * Fraction(1, line[0].value)})
                break
        else:
            return None
    return expr
