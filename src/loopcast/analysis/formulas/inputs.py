"""Names the values that counts depend on, and says where each comes from and where a run can be asked for it."""

import keyword
import re
from dataclasses import dataclass
from pathlib import PurePath

from loopcast.analysis.formulas.access import readable
from loopcast.analysis.formulas.frames import Frame
from loopcast.analysis.formulas.spelling import Written, cell_name
from loopcast.analysis.formulas.unknowns import Source, Step, Unknown, object_of
from loopcast.analysis.formulas.world import World
from loopcast.ir.model import Block, Instruction, Parameter
from loopcast.ir.types import bits

RANKS = "the number of MPI ranks"
_RESERVED = {"min", "max", "int", *keyword.kwlist}
_FORTRAN_CALLS = {
    "_FortranAioInput": "read",
    "_FortranAioEndIoStatement": "I/O status",
    "_FortranAArgumentCount": "command_argument_count",
}


@dataclass(frozen=True)
class Probe:
    """A place at which a register, or the memory at `offset` from it, holds an input."""

    function: str
    block: str
    after: str  # The name of an instruction. Empty for the block's start.
    value: str
    offset: int | None
    type: str
    signed: bool
    witness: tuple[str, str]  # A function and a register. A variant that has it computes the input.


def where(world: World, at: object) -> str:
    """The source line of an instruction, or the first of a block."""
    candidates = [at] if isinstance(at, Instruction) else at.instructions if isinstance(at, Block) else []
    place = next(filter(None, map(world.debug.place, candidates)), None)
    if place:
        return f"{PurePath(place.file).name}:{place.line}"
    return candidates[0].function.symbol if candidates else "the start"


def name_inputs(found: list[Unknown]) -> None:
    taken = set(_RESERVED)
    for unknown in found:
        stem = re.sub(r"\W+", "_", _source_name(unknown), flags=re.A).strip("_")
        stem = stem if stem[:1].isalpha() else f"input{stem}"
        unknown.name = next(
            name
            for index in range(1, len(taken) + 2)
            if (name := f"{stem}_{index}" if index > 1 else stem) not in taken
        )
        taken.add(unknown.name)


def _source_name(unknown: Unknown) -> str:
    world = unknown.step.frame.world
    if not unknown.holders:
        return "ranks"
    if (found := cell_name(unknown)) and "*" not in found.text:
        return _last_field(found.text)
    own = [step for step in unknown.holders if not world.is_system(step.frame.function.entry.terminator)]
    for frame, at, _ in sorted(own, key=lambda step: step.frame.depth):
        if found := world.accesses.register(frame.function, at, Written(frame, None, literal=True).operand):
            return _last_field(found.text)
        for user in frame.flow.users.get(at.name if at else "", ()):
            if user.op == "store" and (found := world.accesses.scalar(frame.function, user.args[1])):
                return _last_field(found.text)
    at, sources = unknown.step.at, unknown.sources or ()
    if isinstance(at, Instruction) and not at.function.subprogram and at.op == "phi":
        return readable(at.name)
    if _is_direct(unknown):
        return _called(unknown.step, sources[0])[0]
    line = where(world, at).rpartition(":")[2]
    return ("condition" if unknown.type == "i1" else "value") + f"_{line}" * line.isdigit()


def _is_direct(unknown: Unknown) -> bool:
    at, sources = unknown.step.at, unknown.sources or ()
    return sources == (at,) or (
        isinstance(at, Instruction) and at.op in ("trunc", "sext", "zext") and len(sources) == 1
    )


def _last_field(text: str) -> str:
    return re.split(r"->|[.%]", text)[-1]


def _called(step: Step, source: Source) -> tuple[str, str]:
    """A call in the user's code, with the command-line argument that it reads, if any, and its place."""
    if isinstance(source, Parameter):
        return "argc", ""
    frame, world = step.frame, step.frame.world
    name = re.sub(r"^__isoc\d+_", "", readable(source.args[0]))
    name = next((words for prefix, words in _FORTRAN_CALLS.items() if name.startswith(prefix)), name)
    name = "operator>>" if name.startswith("_ZNSirs") else re.sub(r"^_Q\w*P|_$", "", name)
    if name.startswith("_Z"):
        name = world.function_name(source.args[0]) or name
    while world.is_system(source) and (place := world.debug.place(source)):
        name, inlined_at = place.scope_name.partition("<")[0], world.debug.fields(source.location).get("inlinedAt")
        if inlined_at:
            source = source.copy()
            source.location, source.block = inlined_at, frame.function.entry
        elif frame.caller:
            frame, source = frame.caller
        else:
            break
    if source.function is frame.function and source.types[1:2] == ["ptr"] and source.args[1] in frame.flow.definitions:
        text = frame.value(source.args[1]).expr.atom
        cell = text.cell if isinstance(text, Unknown) else None
        base = (cell.address - cell.address.offset).atom if cell else None
        if cell and isinstance(base, Unknown) and base.step.at in world.facts.points_to.main.parameters[1:2]:
            name = f"{name}(argv[{cell.address.offset // 8}])"
    return name, f" at {where(world, source)}"


def origin(unknown: Unknown) -> str:
    world, at = unknown.step.frame.world, unknown.step.at
    if not unknown.holders:  # The one input that the program itself need not ask for.
        return RANKS
    if isinstance(at, Parameter):
        return "the number of command-line arguments, with the program's name"
    listed = ", ".join("".join(_called(unknown.step, each)) for each in unknown.sources or ())
    if _is_direct(unknown):
        return listed
    if isinstance(at, Block) or (isinstance(at, Instruction) and at.op == "phi"):
        merge = where(world, at if isinstance(at, Block) else at.block)
        return f"{listed or 'a constant'}, or a default: its value at {merge}"
    computed = Written(unknown.step.frame, None, literal=True).operation(at) if at else None
    return f"{computed or 'computed'} at {where(world, at)}" + (f", from {listed}" if listed else "")


def _is_only(frame: Frame) -> bool:
    """Whether no other chain of calls leads to the frame's function."""
    callers = frame.world.facts.calls.callers[frame.function]
    return len(callers) <= 1 and (not frame.caller or _is_only(frame.caller[0]))


def probe(unknown: Unknown) -> Probe | None:
    frame, at, _ = unknown.step
    if at is None or (holder := unknown.holders[0]).at is None or bits(unknown.type) > 64 or not _is_only(frame):
        return None
    block = at if isinstance(at, Block) else at.block if isinstance(at, Instruction) else frame.function.entry
    value, offset, after = at.name, None, at.name if isinstance(at, Instruction) else ""
    if cell := unknown.cell:
        base = object_of(cell.address)
        bases = [base.name] if base and not base.step.at else []
        bases += [each.name for each in frame.function.parameters if each.type == "ptr"]
        bases += [base.step.at.name] if base and base.step.at and base.step.frame is frame else []
        gaps = [(each, (cell.address - frame.value(each).expr).value) for each in bases]
        value, offset = next((each for each in gaps if each[1] is not None), ("", None))
    if not value or (isinstance(at, Instruction) and not at.name):
        return None
    witness = holder.frame.function.name, holder.at.name
    return Probe(frame.function.name, block.name, after, value, offset, unknown.type, unknown.range[0] < 0, witness)
