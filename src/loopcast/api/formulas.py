"""Loops as formulas."""

from typing import get_args

from loopcast.api.display import displayed
from loopcast.api.options import Files, paths
from loopcast.api.saved import load_result
from loopcast.api.session import open_program
from loopcast.api.settings import Settings
from loopcast.errors import InputError
from loopcast.results.schema import Result
from loopcast.symbolic.notation import Notation
from loopcast.toolchain.build import Build


@displayed
def loops(
    build: Build, *, blocks: bool = False, notation: Notation = "text", profiles: Files = (),
    settings: Settings | None = None,
) -> Result:  # fmt: skip
    """How often each loop runs, as a formula. `blocks` adds each block's class and frequency. Runs nothing.

    Where analysis cannot tell which store feeds a load, it follows those that the saved `profiles` saw.
    """
    if notation not in get_args(Notation):
        raise InputError(f"{notation} is no notation. Choose {', '.join(get_args(Notation))}.")
    seen = {path: load_result(path) for path in paths(profiles)}
    with open_program(build, None, settings) as program:
        # Only now, since most of this is imported while LLVM works on a new program.
        from loopcast.workflows import loops as counting
        from loopcast.workflows.stores import feeders_of

        return counting.loops(program, with_blocks=blocks, notation=notation, feeders=feeders_of(program, seen))
