"""Lets real iterations show what the minicore had to guess: which way cut branches go, and what ends a loop."""

import enum
from collections.abc import Callable

from loopcast.analysis.endings import main_exit
from loopcast.analysis.frequency import Edge
from loopcast.analysis.signs import is_change, is_norm
from loopcast.analysis.slice import Cut, Slice
from loopcast.ir.model import Block, Function, Module
from loopcast.transform.count import counter_address, declare_counters, increment
from loopcast.transform.edit import at_end, at_start, code

RUNTIME = """
declare void @loopcast_step(i64) nounwind
declare void @loopcast_tested(i64, double, double, i32) nounwind
"""


class Form(enum.IntFlag):
    """Of a test that ends a loop when one value is below another."""

    STRICT = 1  # Equal values do not end it.
    NORM = 2  # The lower value cannot be negative.
    CHANGE = 4  # The lower value is made from differences.


def count_cut_branches(module: Module, piece: Slice, stand_in: Callable[[Function], Function]) -> list[Edge]:
    """Returns the edge of each counter, under the name of its original function."""
    graph, blocks = piece.graph, dict[Block, None]()
    for branch, cut in piece.cuts.items():
        if cut.kind in ("skip", "force", "limit"):
            region = graph.controls[branch.function].region(branch.block)
            around = [*cut.loop.entrances, cut.loop.header] if cut.loop else []
            function = stand_in(branch.function)
            chosen = sorted({branch.block, *region, *around}, key=graph.flows[branch.function].position.__getitem__)
            blocks |= dict.fromkeys(function.blocks[each.name] for each in chosen)
    edges: list[Edge] = []
    for block in blocks:
        branch, name = block.terminator, f"%loopcast.seen{len(edges)}"
        labels = branch.labels if branch.op == "br" else branch.labels[: branch.op == "invoke"]
        addresses = [f"ptr {counter_address(len(edges) + at)}" for at in range(len(labels))]
        edges += [Edge(block.function.origin, block.name, label) for label in labels]
        if labels:
            condition = branch.args[0] if labels[1:] else "true"
            chosen_counter = f"{name}.at = select i1 {condition}, {addresses[0]}, {addresses[-1]}"
            at_end(block, code(chosen_counter, *increment(f"{name}.at", name)))
    declare_counters(module, len(edges))
    return edges


def watch(function: Function, header: str, site: int, piece: Slice, exits: list[Cut]) -> None:
    """Reports each step of the loop and, where one comparison of real numbers ends it, what that compares."""
    at_start(function.blocks[header], code(f"call void @loopcast_step(i64 {site})"))
    graph = piece.graph
    if not (cut := main_exit(graph, exits)) or (branch := cut.branch).op != "br" or not cut.leave:
        return
    test = graph.flows[branch.function].instruction(branch.args[0])
    if not test or test.op != "fcmp" or test.detail[1:] not in ("lt", "le", "gt", "ge"):
        return
    leaves_if_true = branch.labels[0] == cut.leave.name
    operands = test.args if (test.detail[1] == "l") == leaves_if_true else test.args[::-1]
    cast = {"double": "bitcast", "float": "fpext", "half": "fpext"}.get(test.types[0], "fptrunc")
    low, high = names = f"%loopcast.low{site}", f"%loopcast.high{site}"
    lines = [f"{name} = {cast} {test.types[0]} {value} to double" for name, value in zip(names, operands, strict=True)]
    form = Form.STRICT * ((test.detail[2] == "t") == leaves_if_true)
    form += Form.NORM * is_norm(graph, test, operands[0]) + Form.CHANGE * is_change(graph, test, operands[0])
    lines.append(f"call void @loopcast_tested(i64 {site}, double {low}, double {high}, i32 {form})")
    at_end(function.blocks[branch.block.name], code(*lines))
