"""The memory that a run shares with loopcast. runtime/channel.h describes the same layout."""

import enum
import os
import struct
from array import array
from collections.abc import Sequence
from typing import NamedTuple

_HEADER = struct.Struct("8Q4096s")
_INPUT_AT, _OUTPUT_AT, _COUNTERS_AT, _SIZE = 1 << 20, 64 << 20, 256 << 20, 1 << 30


class Flag(enum.IntFlag):
    READ_STDIN = 1
    TRIED_PROGRAM = 2
    VIEW_DIFFERS = 4
    NOT_CONFINED = 8
    FAILED = 16
    ENDLESS = 32


class Report(NamedTuple):
    started_ns: int
    ended_ns: int
    peak_bytes: int
    flags: Flag
    endless_loop: int
    output: Sequence[int]
    counters: Sequence[int]


def write_request(fd: int, inputs: Sequence[int], scratch: str, scratch_limit: int, watch_stdin: bool) -> None:
    os.ftruncate(fd, _SIZE)
    os.pwrite(fd, _HEADER.pack(0, 0, 0, 0, 0, 0, watch_stdin, scratch_limit, os.fsencode(scratch)), 0)
    os.pwrite(fd, array("Q", inputs).tobytes(), _INPUT_AT)


def read_report(fd: int, outputs: int, counters: int) -> Report:
    started, ended, peak, flags, logged, endless, *_ = _HEADER.unpack(os.pread(fd, _HEADER.size, 0))
    output = array("Q", os.pread(fd, 8 * max(outputs, logged), _OUTPUT_AT))
    return Report(
        started,
        ended,
        peak,
        Flag(flags),
        endless,
        output,
        array("Q", os.pread(fd, 8 * counters, _COUNTERS_AT)),
    )
