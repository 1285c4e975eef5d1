"""A whole run's arithmetic and memory, as sums over its blocks."""

from collections.abc import Iterator
from typing import NamedTuple

from loopcast.analysis.formulas.frames import Frame
from loopcast.analysis.formulas.totals import Run
from loopcast.analysis.formulas.world import World
from loopcast.ir.model import CALLS, Block, Instruction
from loopcast.ir.types import is_real, sequence
from loopcast.symbolic.expression import Expr, add, multiply, of

_OPERATIONS = {"fadd": 1, "fsub": 1, "fmul": 1, "fdiv": 1, "frem": 1}
_CALLED_OPERATIONS = {"@llvm.fmuladd.": 2, "@llvm.fma.": 2, "@llvm.sqrt.": 1}
# The arguments whose product is the size.
_SIZES = {
    "@malloc": (1,),
    "@calloc": (1, 2),
    "@_Znwm": (1,),
    "@_Znam": (1,),
    "@aligned_alloc": (2,),
    "@posix_memalign": (3,),
}


class Amount(NamedTuple):
    known: Expr
    is_whole: bool  # Otherwise some part has no formula, and is left out.


def _amount(parts: list[Expr | None]) -> Amount:
    return Amount(add(each for each in parts if each), None not in parts)


def _operations(instruction: Instruction) -> int:
    if not is_real(instruction.type):
        return 0
    lanes, _ = sequence(instruction.type) or (1, "")
    if instruction.op in CALLS:
        return lanes * sum(count for name, count in _CALLED_OPERATIONS.items() if instruction.args[0].startswith(name))
    return lanes * _OPERATIONS.get(instruction.op, 0)


def _bytes_moved(world: World, instruction: Instruction) -> int:
    type_ = (
        instruction.type if instruction.op == "load" else instruction.types[0] if instruction.op == "store" else "i1"
    )
    return world.layout.size(type_) if is_real(type_) else 0


def _blocks(world: World) -> Iterator[Block]:
    return (block for flow in world.facts.flows.values() for block in flow.order)


def _weighted(run: Run, weights: dict[Block, int]) -> Amount:
    counts = [(run.count(block), weight) for block, weight in weights.items() if weight]
    return _amount([count and count * weight for count, weight in counts])


def operations(world: World, run: Run) -> Amount:
    """Arithmetic on real numbers, as the source has it. Libraries' own is not seen."""
    return _weighted(run, {block: sum(map(_operations, block.instructions)) for block in _blocks(world)})


def traffic(world: World, run: Run) -> Amount:
    """Bytes of real numbers that are loaded and stored, whether or not a cache or a register would hold them."""
    return _weighted(
        run, {block: sum(_bytes_moved(world, each) for each in block.instructions) for block in _blocks(world)}
    )


def allocated(world: World, run: Run, static_bytes: int) -> Amount:
    """Static data, and all that is asked of the heap, whether or not it is given back."""

    def asked(frame: Frame, call: Instruction) -> Expr | None:
        if call.args[0] not in _SIZES:
            return None
        sizes = (frame.value(call.args[index]).read(call.types[index], True) for index in _SIZES[call.args[0]])
        return run.totals.at(frame, call, multiply(sizes))

    parts: list[Expr | None] = [of(static_bytes)]
    for call in world.facts.points_to.behaviours:
        if world.facts.effects.roles(call) & {"allocate", "map"}:
            parts += (
                [None]
                if call.function in run.lost
                else [asked(each, call) for each in run.frames.get(call.function, ())]
            )
    return _amount(parts)
