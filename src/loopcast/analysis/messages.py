"""Data that MPI carries between ranks, as moves into and out of one hidden variable.

A receive can only match a send of the same kind and datatype, so each such pair has its own byte of that
variable: the real numbers of a halo exchange stay out of the slice even though a broadcast size is in it.
"""

from loopcast.analysis.arguments import Arguments
from loopcast.analysis.library import Behaviour, Buffer
from loopcast.analysis.pointers import PointsTo
from loopcast.analysis.regions import FAR, Region
from loopcast.ir.model import Instruction

MESSAGES = "@messages"
_MOST_DATATYPES = 1 << 16
_LARGEST_SCALAR = 16


class Messages:
    def __init__(self, points_to: PointsTo, arguments: Arguments) -> None:
        self._points_to, self._arguments = points_to, arguments
        self._numbers: dict[str, int] = {}

    def moves(self, call: Instruction, behaviour: Behaviour) -> list[tuple[list[Region], list[Region]]]:
        """What each move reads and writes."""
        sent = [self._ends(call, behaviour.channel, buffer) for buffer in behaviour.sends]
        return sent + [self._ends(call, behaviour.channel, buffer)[::-1] for buffer in behaviour.receives]

    def _ends(self, call: Instruction, channel: str, buffer: Buffer) -> tuple[list[Region], list[Region]]:
        by_reference = call.type == "void"
        datatypes = self._arguments.possible(call, buffer.datatype, by_reference)
        counts = self._arguments.possible(call, buffer.length, by_reference) if buffer.length else None
        data = []
        for pointer in self._points_to.of(call, call.args[buffer.data + 1]):
            if datatypes and counts == {"1"} and pointer.high == FAR:
                data.append(pointer.reach(_LARGEST_SCALAR))
            elif pointer.high - pointer.low <= _LARGEST_SCALAR and not (datatypes and counts == {"1"}):
                # Old Fortran sends a whole COMMON block by its first member.
                data.append(pointer._replace(low=-FAR, high=FAR).reach(None))
            else:
                data.append(pointer.reach(None))
        hidden, start = self._points_to.symbol(MESSAGES), self._number(channel) * _MOST_DATATYPES
        lanes = [hidden.moved(start + self._number(datatype)).reach(1) for datatype in sorted(datatypes or ())]
        return data, lanes or [hidden.moved(start).reach(_MOST_DATATYPES)]

    def _number(self, key: str) -> int:
        return self._numbers.setdefault(key, len(self._numbers))
