"""The reduced program as a file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

from loopcast.analysis.slice import Depth
from loopcast.api.session import open_program
from loopcast.api.settings import Settings
from loopcast.errors import InputError
from loopcast.toolchain.build import Build
from loopcast.workflows import minicore as shrinking
from loopcast.workflows.controls import Controls
from loopcast.workflows.minicore import Minicore

Cut = Literal["arithmetic", "inner-state", "inner-bounds", "all-state"]


def minicore(
    build: Build, output: Path | None = None, *, why: Sequence[str] = (), cut: Cut = "arithmetic",
    assume: Sequence[str] = (), controls: Controls = Controls(), settings: Settings | None = None,
) -> Minicore:  # fmt: skip
    """Writes the minicore as IR if `output` ends in .ll or .bc, and else as an executable. Runs nothing."""
    if cut not in get_args(Cut):
        raise InputError(f"{cut} is no cut. Choose {', '.join(get_args(Cut))}.")
    if output:
        shrinking.require_output(output, build.files)
    marks = controls.shrink_level == 0 and (not output or output.suffix.lower() in shrinking.IR_SUFFIXES)
    with open_program(build, None, settings, replace(controls, shrink_level=1) if marks else controls) as program:
        return shrinking.minicore(program, output, Depth[cut.upper().replace("-", "_")], why, assume, marks=marks)
