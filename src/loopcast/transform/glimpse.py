"""A minicore that also keeps what some branches, addresses and sizes depend on, and tells runtime/glimpse.c of them.

br i1 %inside, label %a, label %b    =>    call void @loopcast_glimpse_branch(i64 0, i64 (zext %inside))
                                           br i1 %inside, label %a, label %b
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from loopcast.analysis.dependence import Dependence, Node
from loopcast.analysis.facts import Facts
from loopcast.analysis.model.accesses import Site
from loopcast.analysis.model.routines import size_arguments
from loopcast.analysis.outline import Key, key_of
from loopcast.analysis.slice import Slice
from loopcast.ir.model import Block, Instruction, Module
from loopcast.ir.syntax import plain
from loopcast.transform.counting import finish
from loopcast.transform.edit import code, declare
from loopcast.transform.shrink import limit_sites, shrink

POWERS, MOST_GROUPS = 20, 64  # As in runtime/glimpse.c.
WORDS = 7 + 2 * POWERS  # Of output, for each site.
LAST = -1  # The number of a block's branch.
_RUNTIME = "".join(f"declare void @loopcast_glimpse_{name}(i64, i64)\n" for name in ("branch", "address", "sum"))

Kind = Literal["branch", "address", "sizes", "other"]


class Glimpsing(NamedTuple):
    limits: list[Key]  # The loops whose iterations the run is told.
    kinds: list[Kind]
    targets: list[list[str]]  # Of each branch.


class Noted(NamedTuple):
    """`struct site`."""

    times: int
    sum: int
    early_times: int
    early_sum: int
    tries: int
    misses: int
    gaps: tuple[Sequence[int], Sequence[int]]


def read_noted(output: Sequence[int], number: int) -> Noted:
    times, total, _, early_sum, tries, misses, *gaps = output[number * WORDS : (number + 1) * WORDS]
    return Noted(
        times, total, 2 ** times.bit_length() // 4, early_sum, tries, misses, (gaps[:POWERS], gaps[POWERS : 2 * POWERS])
    )


def _kind(instruction: Instruction) -> Kind:
    if instruction.op in ("br", "load", "store"):
        return "branch" if instruction.op == "br" else "address"
    is_library = instruction.op in ("call", "invoke") and not instruction.args[0].startswith(("@llvm.", "@mem", "%"))
    return "sizes" if is_library and size_arguments(plain(instruction.args[0])) else "other"


def _stored_behind(graph: Dependence, call: Instruction, pointer: str) -> list[Node]:
    objects = {each.target for each in graph.points_to.of(call, pointer)}
    needs = (need for node in graph.nodes_of(call) for need in graph.needs.get(node, ()))
    return [need for need in needs if isinstance(need, tuple) and need[0] == "stored" and need[1].target in objects]


def _place_in(shrunk: Block, at: Instruction) -> int:
    """Where it was, or later."""
    place, whole = len(shrunk.instructions) - 1, at.block.instructions
    for each in reversed(whole[whole.index(at) : -1]):
        before = shrunk.instructions[place - 1]
        place -= bool(place) and (before.op, before.name, before.args) == (each.op, each.name, each.args)
    return place


def _roots(piece: Slice, at: Instruction) -> list[Node]:
    graph, kind = piece.graph, _kind(at)
    roots: list[Node] = [at.block, ("entered", at.function)] if kind != "other" else []
    if kind == "sizes":
        for value in (at.args[index] for index in size_arguments(plain(at.args[0]))):
            roots += graph.values(at, [value]) + _stored_behind(graph, at, value)
    return roots + ([at] if kind == "branch" else graph.addresses(at) if kind == "address" else [])


def _noting(at: Instruction, number: int) -> list[str]:
    name, kind, lines = f"%loopcast.glimpse{number}", _kind(at), list[str]()
    routine, value = "sum", "1"
    if kind == "address":
        routine, value, lines = kind, name, [f"{name} = ptrtoint {at.types[-1]} {at.args[-1]} to i64"]
    elif kind == "branch" and at.args:
        routine, value, lines = kind, name, [f"{name} = zext i1 {at.args[0]} to i64"]
    for index in size_arguments(plain(at.args[0])) if kind == "sizes" else ():
        size, own = at.args[index], f"{name}.{index}"
        if at.types[index] == "ptr":
            lines.append(f"{(size := own + '.read')} = load i32, ptr {at.args[index]}")
        lines += [f"{own}.wide = sext i32 {size} to i64", f"{own} = mul i64 {value}, {own}.wide"]
        value = own
    return [*lines, f"call void @loopcast_glimpse_{routine}(i64 {number}, i64 {value})"] * (kind != "other")


def glimpse(piece: Slice, sites: Sequence[Site]) -> tuple[Module, Glimpsing]:
    functions = piece.graph.module.functions
    chosen = [functions[function].blocks[block].instructions[number] for (function, block), number in sites]
    wider = piece.widened([root for each in chosen for root in _roots(piece, each)])
    module = shrink(wider)
    facts = Facts(module, piece.graph.context)
    for number, at in enumerate(chosen):
        if block := module.functions[at.function.name].blocks.get(at.block.name):
            block.insert(_place_in(block, at), code(*_noting(at, number)))
    limits = [*map(key_of, limit_sites(wider))]
    declare(module, f"{_RUNTIME}@loopcast_limit_count = constant i64 {len(limits)}")
    finish(facts, [])
    return module, Glimpsing(limits, [*map(_kind, chosen)], [each.labels for each in chosen])
