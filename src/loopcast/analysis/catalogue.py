"""The program's blocks and loops under the names that results use."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from loopcast.analysis import openmp
from loopcast.analysis.bare_do import bare_do_place
from loopcast.analysis.call_sites import CallSite
from loopcast.analysis.flow import Flow, Loop
from loopcast.ir.debug import DebugInfo, Place
from loopcast.ir.model import CALLS, Block, Function, Module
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
    parent: str = ""  # The header of the loop round it.


@dataclass(frozen=True)
class Catalogue:
    blocks: list[tuple[str, str]]
    loops: list[SourceLoop]
    static_bytes: int
    places: list[tuple[str, int] | None] = field(default_factory=list)  # The file and line of each block.
    calls: list[CallSite] = field(default_factory=list)
    symbols: dict[str, str] = field(default_factory=dict)  # Each function's in the source, still mangled.
    signatures: dict[str, str] = field(default_factory=dict)
    scheduled: list[tuple[str, str]] = field(default_factory=list)  # Blocks whose counts OpenMP's runtime chooses.


def marked_start(debug: DebugInfo, loop: Loop) -> Place | None:
    """clang marks each branch back to a loop's start. Simplification may have put a latch after them."""
    ends = {
        loop.header.name,
        *(latch.name for latch in loop.latches if len(latch.phis) + 1 == len(latch.instructions)),
    }
    inner = {child.header.name for child in loop.children}
    branches = [block.terminator for block in loop.blocks if ends.intersection(block.terminator.labels)]
    direct_first = sorted(branches, key=lambda branch: loop.header.name not in branch.labels)
    return next(filter(None, (debug.loop_start(each) for each in direct_first if inner.isdisjoint(each.labels))), None)


def loop_place(debug: DebugInfo, loop: Loop) -> Place | None:
    if marked := openmp.shared_loop_place(debug, loop) or marked_start(debug, loop):
        return marked
    first = next(filter(None, (debug.place(each) for each in loop.instructions() if each.op != "phi")), None)
    if not debug.is_fortran(loop.header.function):
        return first
    # flang marks no loops, but puts the header's test at the `do`, and so the branch back to it.
    back = [debug.place(latch.terminator) for latch in loop.latches]
    test = debug.place(loop.header.terminator) if loop.header.terminator.labels[1:] else None
    found = min(filter(None, (test or first, *back)), key=lambda place: place.line, default=None)
    has_control = test and first and first.line == test.line and test in back
    return found if has_control else bare_do_place(debug, loop) or found


def without_unit(symbol: str) -> str:
    """Joining the files tells static functions of one name apart by this suffix."""
    return re.sub(r"\.unit\d+$", "", symbol)


def scopes_in(demangled: str) -> list[str]:
    """A C++ function's namespaces, classes and own name, without template arguments."""
    while (shorter := re.sub(r"<[^<>]*>", "", demangled)) != demangled:
        demangled = shorter
    return demangled.strip().rpartition(" ")[2].split("::")


def source_symbol(debug: DebugInfo, function: Function, place: Place | None) -> str:
    symbol = without_unit(place.scope if place else function.symbol)
    if (place.scope_name if place else symbol) == "_QQmain":
        return "main"
    if place and not symbol.startswith("_Z"):
        return place.scope_name.lower() if debug.is_fortran(function) else place.scope_name
    return found[1] if (found := re.fullmatch(r"_Q\w*P([a-z_0-9]+)", symbol)) else symbol


def _in_source_order(places: dict[Loop, Place | None], loops: list[Loop]) -> Iterator[Loop]:
    """Each is followed by those within it."""
    for loop in sorted(loops, key=lambda loop: place.line if (place := places[loop]) else 0):
        yield loop
        yield from _in_source_order(places, loop.children)


def _first_place(debug: DebugInfo, block: Block) -> Place | None:
    return next(filter(None, map(debug.place, block.instructions[len(block.phis) :])), None)


def _own_symbol(debug: DebugInfo, function: Function) -> str:
    own = (each for each in function.instructions() if "inlinedAt" not in debug.fields(each.location))
    return source_symbol(debug, function, next(filter(None, map(debug.place, own)), None))


def _call_sites(debug: DebugInfo, flow: Flow, defined: set[str]) -> Iterator[CallSite]:
    for call in (each for each in flow.function.instructions() if each.op in CALLS):
        is_direct = call.args[0] in defined or call.args[0][0] == "%"
        callees = tuple(each for each in (call.args[:1] if is_direct else call.args[1:]) if each in defined)
        if is_direct or callees:
            place, loop = debug.place(call), flow.loop_of.get(call.block)
            file, line = (place.file, place.line) if place else (None, None)
            header = loop.header.name if loop else ""
            signature = "" if callees else " ".join([call.type, *call.types[1:]])
            yield CallSite(flow.function.name, call.block.name, header, callees, is_direct, file, line, signature)


def catalogue(module: Module) -> Catalogue:
    debug, layout = DebugInfo(module), Layout(module.structs)
    loops, calls, defined = [], list[CallSite](), {function.name for function in module.defined()}
    hosts = {region: _own_symbol(debug, host) for region, host in openmp.hosts(module).items()}
    for function in module.defined():
        flow = Flow(function)
        calls += _call_sites(debug, flow, defined)
        places = {loop: loop_place(debug, loop) for loop in flow.loops}
        for loop in filter(openmp.is_listed, _in_source_order(places, [each for each in places if not each.parent])):
            around = list(filter(openmp.is_listed, loop.nest()))
            place, entrances = places[loop], tuple(block.name for block in loop.entrances)
            depth, symbol = len(around), hosts.get(function) or source_symbol(debug, function, place)
            copy = debug.fields(loop.latches[0].terminator.location).get("inlinedAt", "")
            names = function.name, loop.header.name, (openmp.iterations_in(loop) or loop).body.name
            parent = around[1].header.name if around[1:] else ""
            loops.append(SourceLoop(*names, entrances, depth, place, symbol, copy, parent))
    variables = [each for each in module.globals.values() if each.initializer and each.kind in ("global", "constant")]
    blocks = [block for function in module.defined() for block in function.blocks.values()]
    return Catalogue(
        [(block.function.name, block.name) for block in blocks], loops,
        sum(layout.size(variable.type) for variable in variables),
        [(place.file, place.line) if (place := _first_place(debug, block)) else None for block in blocks],
        calls, {function.name: hosts.get(function) or _own_symbol(debug, function) for function in module.defined()},
        {each.name: " ".join([each.type, *(at.type for at in each.parameters)]) for each in module.defined()},
        openmp.scheduled_blocks(module),
    )  # fmt: skip
