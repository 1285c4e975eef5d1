"""Loops as formulas."""

from typing import get_args

from loopcast.api.session import Settings, open_program
from loopcast.errors import InputError
from loopcast.results.schema import Result
from loopcast.symbolic.notation import Notation
from loopcast.toolchain.build import Build
from loopcast.workflows import loops as counting


def loops(
    build: Build, *, blocks: bool = False, notation: Notation = "text", settings: Settings | None = None
) -> Result:
    """How often each loop runs, as a formula. `blocks` adds each block's class and frequency. Runs nothing."""
    if notation not in get_args(Notation):
        raise InputError(f"{notation} is no notation. Choose {', '.join(get_args(Notation))}.")
    with open_program(build, None, settings) as program:
        return counting.loops(program, with_blocks=blocks, notation=notation)
