"""Deletes what is outside a slice, and puts something in the place of each branch that goes.

%t = fcmp ogt double %x, %max                  br label %join
br i1 %t, label %larger, label %join    =>
"""

import re
from collections.abc import Callable

from loopcast.analysis.dependence import Dependence, Node
from loopcast.analysis.flow import Flow
from loopcast.analysis.library import LEAVING
from loopcast.analysis.slice import Cut, Slice
from loopcast.ir.model import CALLS, Block, Function, Instruction, Module
from loopcast.ir.syntax import suffixed
from loopcast.transform.edit import (
    at_end,
    at_start,
    code,
    declare,
    new_block,
    remove_unreachable,
    set_terminator,
)

# Promises about values, which no longer hold once a value that nothing needs is replaced by zero.
_PROMISES = re.compile(
    r" (?:noundef|nonnull|returned|writable|dereferenceable(?:_or_null)?\(\d+\)|(?:range|nofpclass)\([^)]*\)"
    r"|initializes\((?:[^()]|\([^)]*\))*\))(?= |$)"
)
_BY_VALUE = re.compile(r"byval\((.*)\)")
_MAY_STAY = CALLS | {"landingpad"}
_BLANK = "@loopcast.blank"
_RESHAPE = {"@_FortranAAssign": "@loopcast_reshape"}
_RUNTIME = f"""
declare void @loopcast_reshape(ptr, ptr, ptr, i32)
declare i64 @loopcast_limit(i64)
declare void @llvm.trap()
{_BLANK} = linkonce_odr constant [65536 x i8] zeroinitializer, align 64
"""


def target_attributes(module: Module, function: Function) -> str:
    """The attributes that decide how the function is called, and none that describe what it does."""
    groups = " ".join(module.attributes[group] for group in re.findall(r"#\d+", function.suffix))
    return "".join(re.findall(r' "(?:target-cpu|target-features|min-legal-vector-width)"="[^"]*"', " " + groups))


def limit_sites(piece: Slice) -> dict[Block, int]:
    """Numbers the loops whose iterations the run is told, by their headers."""
    headers = dict.fromkeys(cut.loop.header for cut in piece.cuts.values() if cut.loop)
    return {header: site for site, header in enumerate(headers)}


def shrink(piece: Slice) -> Module:
    graph = piece.graph
    module = Module(
        graph.module.header, graph.module.assembly, graph.module.structs, graph.module.copy_globals(),
        {}, dict(graph.module.attributes), graph.module.metadata,
    )  # fmt: skip
    sites = limit_sites(piece)
    for name, function in graph.module.functions.items():
        if function not in graph.flows:
            module.functions[name] = _without_body(function)
            continue
        module.functions[name] = copy = keep_only(graph, function, piece.executed, lambda call: True)
        for block in graph.flows[function].order:
            if cut := piece.cuts.get(block.terminator):
                if cut.loop:
                    apply_limit(copy, graph.flows[function], cut, sites[cut.loop.header])
                else:
                    set_terminator(copy.blocks[block.name], f"br label {cut.follow.name}")
        remove_unreachable(copy)
    add_runtime(module)
    return module


def add_runtime(module: Module) -> None:
    """What shrunk code may call."""
    declare(module, _RUNTIME)
    if not _RESHAPE.keys().isdisjoint(module.functions):
        module.link_with("fortran.c")


def _without_body(function: Function) -> Function:
    copy = function.signature()
    if function.is_defined:
        new_block(copy, "%entry", "call void @llvm.trap()", "unreachable")
    elif function.blocks:
        copy = function.declaration()
    return copy


def keep_only(graph: Dependence, function: Function, kept: set[Node], runs: Callable[[Instruction], bool]) -> Function:
    """A copy with only what is `kept`, and the calls of the program's own functions for which `runs` holds.

    Terminators stay, for the caller to replace those that are not kept.
    """
    copy, flow = function.signature(), graph.flows[function]
    copy.prefix = _PROMISES.sub("", " " + copy.prefix)[1:]
    copy.parameters = [each.with_attributes(_PROMISES.sub("", each.attributes)) for each in copy.parameters]
    dropped_invokes = []
    for block in function.blocks.values():
        new = copy.add(Block(block.name, body=block.body))
        for instruction in block.instructions:
            if instruction not in kept and instruction.op not in _MAY_STAY and instruction is not block.terminator:
                continue
            callees = graph.points_to.callees.get(instruction, [])
            stays = (
                instruction in kept
                or instruction.op == "landingpad"
                or (callees and runs(instruction))
                or graph.effects.roles(instruction) & LEAVING
            )
            if stays or instruction is block.terminator:
                new.append(_with_kept_operands(instruction.copy(), flow, kept, callees))
            if stays and "assign" in graph.effects.roles(instruction) and ("moved", instruction, 1) not in kept:
                new.instructions[-1].args[0] = _RESHAPE.get(instruction.args[0], instruction.args[0])
            if not stays and instruction.op == "invoke":
                dropped_invokes.append(new)
    for block in dropped_invokes:
        set_terminator(block, f"br label {block.terminator.labels[0]}")
    return copy


def _with_kept_operands(instruction: Instruction, flow: Flow, kept: set[Node], callees: list[Function]) -> Instruction:
    for index, value in enumerate(instruction.args):
        defined = flow.definitions.get(value)
        is_own = defined is not None and defined not in kept
        is_unused = (
            bool(index and callees and defined)
            and instruction.args[0][0] == "@"
            and all(index <= len(each.parameters) and each.parameters[index - 1] not in kept for each in callees)
        )
        if is_unused or (is_own and (isinstance(defined, Instruction) or instruction.op in (*CALLS, "ret"))):
            by_value = instruction.op in CALLS and _BY_VALUE.search(instruction.parts[index])
            instruction.args[index] = _BLANK if by_value else "zeroinitializer"
    if instruction.op in CALLS:
        instruction.parts = [_PROMISES.sub("", part) for part in instruction.parts]
        instruction.parts[0] = re.sub(r"^(must)?tail ", "", instruction.parts[0])
        if callees:
            instruction.parts[-1], instruction.attachments = re.sub(r" #\d+", "", instruction.parts[-1]), ""
    return instruction


def apply_limit(function: Function, flow: Flow, cut: Cut, site: int) -> None:
    """In `function`, a copy of the one that `flow` describes, has the cut exit count iterations instead."""
    loop = cut.loop
    assert loop and cut.leave
    header, block = function.blocks[loop.header.name], function.blocks[cut.branch.block.name]
    done, begun, limit = (f"%loopcast.{name}{site}" for name in ("done", "begun", "limit"))
    if header.instructions[0].name != done:
        entrance, latch = loop.entrances[0].name, loop.latches[0].name
        at_end(function.blocks[entrance], code(f"{limit} = call i64 @loopcast_limit(i64 {site})"))
        at_start(header, code(f"{begun} = add i64 {done}, 1"))
        header.insert(0, code(f"{done} = phi i64 [ 0, {entrance} ], [ {begun}, {latch} ]"))
    count = begun if flow.dominates(loop.body, cut.branch.block) else done
    reached = suffixed(block.name, ".reached")
    at_end(block, code(f"{reached} = icmp uge i64 {count}, {limit}"))
    set_terminator(block, f"br i1 {reached}, label {cut.leave.name}, label {cut.follow.name}")
