"""The program's global variables, field by field: what writes each, and what its loads resolve to."""

import re
from dataclasses import dataclass, field

from loopcast.analysis.formulas.survey import Formulas
from loopcast.analysis.formulas.unknowns import unknowns
from loopcast.analysis.regions import Region
from loopcast.ir.model import Instruction
from loopcast.ir.types import bits
from loopcast.symbolic.expression import Expr


@dataclass
class Stored:
    """An array that is indexed at run time is one entry."""

    name: str
    symbol: str
    offset: int
    regions: set[Region] = field(default_factory=set)
    loads: list[Instruction] = field(default_factory=list)  # Of an integer, and of nothing else.
    writers: list[Instruction] = field(default_factory=list)
    is_once: bool = False
    value: Expr | None = None


def stored(formulas: Formulas) -> list[Stored]:
    world, facts = formulas.world, formulas.world.facts
    found: dict[tuple[str, int, bool], Stored] = {}
    for user in (each for each in facts.effects.accesses if each.op in ("load", "store")):
        type_ = user.type if user.op == "load" else user.types[0]
        regions = facts.points_to.regions(user, user.args[-1], type_)
        for region in regions:
            variable = facts.module.globals.get(facts.objects[region.target].name)
            if not variable or variable.kind != "global" or not variable.initializer:
                continue
            offset = max(region.low, 0) if region.stride else region.offset
            if (key := (variable.name, offset, bool(region.stride))) not in found:
                access = world.accesses.scalar(user.function, variable.name, offset)
                name = access.text if access else variable.name
                found[key] = Stored(re.sub(r"(\(.*|\[.*)", "", name) + "[]" if region.stride else name, *key[:2])
            found[key].regions.add(region)
            found[key].loads += [user] * (
                user.op == "load" and len(regions) == 1 and type_ != "ptr" and bits(type_) > 0
            )
    for (_, _, is_array), each in found.items():
        each.writers = world.writers.direct(each.regions)
        each.is_once = len(each.writers) <= 1 and all(_runs_once(formulas, writer) for writer in each.writers)
        each.value = None if is_array else _value(formulas, each.loads)
    return [found[key] for key in sorted(found)]


def _runs_once(formulas: Formulas, writer: Instruction) -> bool:
    run = formulas.whole_run
    frames = run.frames.get(writer.function, [])
    return writer.function not in run.lost and len(frames) <= 1 and all(each.runs_once(writer.block) for each in frames)


def _value(formulas: Formulas, loads: list[Instruction]) -> Expr | None:
    run, accesses = formulas.whole_run, formulas.world.accesses
    if any(load.function in run.lost for load in loads):
        return None
    values = {
        frame.value(load.name).read(load.type, not accesses.is_unsigned(load.function, load))
        for load in loads
        for frame in run.frames.get(load.function, ())
    }
    return values.pop() if len(values) == 1 and all(each.is_input for each in unknowns(next(iter(values)))) else None
