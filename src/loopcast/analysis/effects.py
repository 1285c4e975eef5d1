"""The memory that each instruction reads and writes, hidden state and files included."""

from typing import NamedTuple

from loopcast.analysis.arguments import Arguments
from loopcast.analysis.copies import assigned, copied, in_lanes
from loopcast.analysis.library import Behaviour, Role
from loopcast.analysis.memory import OUTSIDE
from loopcast.analysis.messages import MESSAGES, Messages
from loopcast.analysis.pointers import PointsTo
from loopcast.analysis.regions import Region
from loopcast.ir.constants import string_at
from loopcast.ir.model import Instruction
from loopcast.ir.syntax import integer

_CONSOLE = frozenset({"@stdout", "@stderr", "@_ZSt4cout", "@_ZSt4cerr", "@_ZSt4clog"})
_MAP_ANONYMOUS = 0x20
_FORTRAN_CONSOLE = ("0", "6")
_NO_ROLES: frozenset[Role] = frozenset()
STATEMENT: frozenset[Role] = frozenset({"begin", "begin open", "begin input", "begin output", "item"})


class Access(NamedTuple):
    """What is written may depend on all that is read."""

    reads: list[Region]
    writes: list[Region]


def _may_redirect_console(call: Instruction) -> bool:
    if call.args[0] == "@_FortranAioBeginOpenUnit":
        return call.args[1] in _FORTRAN_CONSOLE or integer(call.args[1]) is None
    return call.args[0].startswith(("@freopen", "@dup2")) or "5rdbufEP" in call.args[0]


class Effects:
    def __init__(self, points_to: PointsTo) -> None:
        self._points_to = points_to
        self.objects = points_to.memory.objects
        self._roles = {call: frozenset(each.role for each in listed) for call, listed in points_to.behaviours.items()}
        self._is_redirected = any(map(_may_redirect_console, points_to.behaviours))
        self._reads_errno = "@__errno_location" in points_to.module.functions
        # A mapped file and the file itself are the same bytes.
        self._mapped = {
            points_to.memory.made_by(call).target
            for call in points_to.behaviours
            if "map" in self.roles(call) and not (integer(call.args[4]) or 0) & _MAP_ANONYMOUS
        }
        self.released = {call for call, listed in points_to.behaviours.items() if listed[0].released}
        # An instruction's first access is its own. Later ones move data that its result does not depend on.
        self.accesses: dict[Instruction, list[Access]] = {}
        for flow in points_to.flows.values():
            for block in flow.order:
                for instruction in block.instructions:
                    if accesses := self._accesses(instruction):
                        self.accesses[instruction] = [Access(*map(self._shared, each)) for each in accesses]
        self.computing: set[Instruction] = set()  # Library calls that do the program's arithmetic.
        self._refine_by_arguments()

    def reads(self, instruction: Instruction) -> list[Region]:
        return [region for access in self.accesses.get(instruction, ()) for region in access.reads]

    def writes(self, instruction: Instruction) -> list[Region]:
        return [region for access in self.accesses.get(instruction, ()) for region in access.writes]

    def roles(self, instruction: Instruction) -> frozenset[Role]:
        return self._roles.get(instruction, _NO_ROLES)

    def _refine_by_arguments(self) -> None:
        points_to = self._points_to
        arguments = Arguments(points_to, self.writes)
        messages = Messages(points_to, arguments)
        for call, behaviours in points_to.behaviours.items():
            for behaviour in behaviours:
                query = behaviour.query if len(behaviours) == 1 else ()
                if query and arguments.behind(call, int(query[0].base)) == "-1":
                    self.accesses[call] = [Access(self._shared(points_to.described(call, query)), self.writes(call))]
                elif behaviour.computes:
                    self.computing.add(call)
                self.accesses[call] += [Access(*map(self._shared, each)) for each in messages.moves(call, behaviour)]

    def _shared(self, regions: list[Region]) -> list[Region]:
        """Unknown code may alias any escaped object with any other, so they count as one."""
        shared = {
            Region(OUTSIDE.target) if target.escaped else region
            for region in regions
            if not (target := self.objects[region.target]).constant and (target.name != "@errno" or self._reads_errno)
        }
        if self._mapped and any(region.target in self._mapped for region in regions):
            shared.add(self._hidden("@files"))
        return list(shared)

    def _hidden(self, name: str) -> Region:
        return Region(self._points_to.symbol(name).target)

    def _accesses(self, instruction: Instruction) -> list[Access]:
        points_to, args = self._points_to, instruction.args
        match instruction.op:
            case "load":
                return [Access(points_to.regions(instruction, args[0], instruction.type), [])]
            case "store":
                return [Access([], points_to.regions(instruction, args[1], instruction.types[0]))]
            case "atomicrmw" | "cmpxchg":
                regions = points_to.regions(instruction, args[0], instruction.types[1])
                return [Access(regions, regions)]
            case "va_arg":
                regions = [pointer.reach(None) for pointer in points_to.of(instruction, args[0])]
                held = [Region(pointer.target) for pointer in points_to.memory.load(regions, instruction)]
                return [Access(regions + held, regions)]
        if instruction not in self._roles:
            return []
        accesses = [Access([], [])]
        for behaviour in points_to.behaviours[instruction]:
            own, *moves = self._library_accesses(instruction, behaviour)
            accesses = [
                Access(accesses[0].reads + own.reads, accesses[0].writes + own.writes),
                *accesses[1:],
                *moves,
            ]
        return accesses

    def _library_accesses(self, call: Instruction, behaviour: Behaviour) -> list[Access]:
        points_to = self._points_to
        if behaviour.role == "copy":
            return [Access([], []), *(Access(*move) for move in copied(points_to, call))]
        if behaviour.writes and (size := behaviour.element_size(call)):
            array = {pointer.moved(0, size) for pointer in points_to.of(call, call.args[1])}
            return [Access([], []), *(Access(*move) for move in in_lanes(array, array, size))]
        reads, writes = (
            points_to.described(call, behaviour.reads),
            points_to.described(call, behaviour.writes),
        )
        both = [self._hidden(f"@{behaviour.state}")] if behaviour.state else []
        files, on_console = self._hidden("@files"), False
        if behaviour.stream is not None:
            streams = points_to.of(call, call.args[1 + behaviour.stream])
            reads += [Region(pointer.target) for pointer in streams]
            writes += [points_to.object_at(call, behaviour.stream, pointer) for pointer in streams]
            on_console = not self._is_redirected and all(
                self.objects[pointer.target].name in _CONSOLE for pointer in streams
            )
        names = self._hidden("@names")  # Which files exist, as against what they hold.
        match behaviour.role:
            case "unknown" | "parallel":
                both += [Region(OUTSIDE.target), *map(self._hidden, ("@random", "@random48", "@errno"))]
                both += [Region(pointer.target) for pointer in points_to.library_variables]
                reads += [files, names, *[self._hidden(MESSAGES)] * (behaviour.role == "parallel")]
            case "input":
                reads += [files, names]
                both += [self._hidden("@position")]  # Several streams may draw on one buffer or descriptor.
            case "exists":
                reads += [names]
            case "open":
                reads += [names]
                mode = string_at(points_to.module, call.args[2]) if len(call.args) > 2 else None
                writes += [] if mode in ("r", "rb") or "ifstream" in call.args[0] else [files, names]
            case "output" | "close" if not on_console:
                writes += [files]
            case "command":
                writes += [files, names]
            case "begin open":
                both += [names]
                writes += [files]
            case "begin input":
                reads += [names]
                both += [files]
            case "begin output" if self._is_redirected or call.args[1] not in _FORTRAN_CONSOLE:
                reads += [names]
                both += [files]
        moved = Access(*(points_to.described(call, memories) for memories in behaviour.moves))
        moves = assigned(points_to, call, moved) if behaviour.copies else [moved]
        return [Access(reads + both, writes + both), *(Access(*each) for each in moves if moved.writes)]
