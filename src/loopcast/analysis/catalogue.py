"""The program's blocks and loops under the names that results use."""

import re
from dataclasses import dataclass

from loopcast.analysis.flow import Flow, Loop
from loopcast.ir.debug import DebugInfo, Place
from loopcast.ir.model import Function, Module
from loopcast.ir.types import Layout


@dataclass(frozen=True)
class SourceLoop:
    function: str  # In the IR, where inlining may have moved it.
    header: str
    body: str
    entrances: tuple[str, ...]
    depth: int
    place: Place | None
    symbol: str  # Of the function in the source, still mangled.
    inlined_at: str


@dataclass(frozen=True)
class Catalogue:
    blocks: list[tuple[str, str]]
    loops: list[SourceLoop]
    static_bytes: int


def loop_place(debug: DebugInfo, loop: Loop) -> Place | None:
    marked = (
        debug.loop_start(block.terminator)
        for block in loop.blocks
        if loop.header.name in block.terminator.labels
    )
    merged = (
        debug.loop_start(block.terminator)
        for block in loop.blocks
        if any(latch.name in block.terminator.labels for latch in loop.latches)
        and not any(block in child.members for child in loop.children)
    )
    # flang marks no loops, but the test in the header is at the `do`.
    header = [loop.header.terminator] if len(loop.header.terminator.labels) > 1 else []
    others = (debug.place(each) for each in (*header, *loop.instructions()))
    return next((place for places in (marked, merged, others) for place in places if place), None)


def source_symbol(debug: DebugInfo, function: Function, place: Place | None) -> str:
    symbol = re.sub(r"\.unit\d+$", "", place.scope if place else function.symbol)
    if place and not symbol.startswith("_Z"):
        return place.scope_name.lower() if debug.is_fortran(function) else place.scope_name
    return found[1] if (found := re.fullmatch(r"_Q\w*P([a-z_0-9]+)", symbol)) else symbol


def catalogue(module: Module) -> Catalogue:
    debug, layout = DebugInfo(module), Layout(module.structs)
    loops = []
    for function in module.defined():
        for loop in Flow(function).loops:
            place, entrances = loop_place(debug, loop), tuple(block.name for block in loop.entrances)
            depth, symbol = len(list(loop.nest())), source_symbol(debug, function, place)
            copy = debug.fields(loop.latches[0].terminator.location).get("inlinedAt", "")
            loops.append(
                SourceLoop(
                    function.name, loop.header.name, loop.body.name, entrances, depth, place, symbol, copy
                )
            )
    variables = [
        each for each in module.globals.values() if each.initializer and each.kind in ("global", "constant")
    ]
    blocks = [(function.name, name) for function in module.defined() for name in function.blocks]
    return Catalogue(blocks, loops, sum(layout.size(variable.type) for variable in variables))
