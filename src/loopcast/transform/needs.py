"""Tells the runtime which arrays the minicore really fills, so that one which cannot fit is named at once."""

from typing import NamedTuple

from loopcast.analysis.regions import Region
from loopcast.analysis.slice import Slice
from loopcast.analysis.variables import Variables
from loopcast.ir.debug import Place
from loopcast.ir.model import Module
from loopcast.transform.edit import at_start, code, declare

_LARGE = 64 << 20


class Array(NamedTuple):
    name: str | None
    place: Place | None  # Where it is allocated.


def mark_needed_arrays(piece: Slice, module: Module) -> list[Array]:
    """`module` is the slice's minicore. The runtime knows each array by its place in the list, counting from 1."""
    graph, arrays = piece.graph, list[Array]()
    variables, filled = Variables(graph), dict[tuple[int, int], Region]()
    for each in graph.effects.accesses:
        if each in piece.executed and graph.effects.roles(each).isdisjoint({"allocate", "map", "free", "assign"}):
            for region in graph.effects.writes(each):
                if region.stride or region.size > _LARGE:
                    filled[region.target, 0 if graph.objects[region.target].site else max(region.low, 0)] = region
    declare(module, "@loopcast_needing = external hidden global i64\ndeclare void @loopcast_need(i64, i64) nounwind")
    for (target, start), region in filled.items():
        site, variable = graph.objects[target].site, module.globals.get(graph.objects[target].name)
        if site and site.op == "call" and (block := module.functions[site.function.name].blocks.get(site.block.name)):
            for index in [index for index, each in enumerate(block.instructions) if site.name == each.name != ""]:
                arrays.append(Array(variables.name(region), variables.place(site)))
                block.insert(index + 1, code("store volatile i64 0, ptr @loopcast_needing"))
                block.insert(index, code(f"store volatile i64 {len(arrays)}, ptr @loopcast_needing"))
        elif variable and variable.initializer:
            whole = graph.points_to.layout.size(variable.type)
            if (size := whole if region.period else min(region.high, whole) - start) > _LARGE:
                arrays.append(Array(variables.name(region), None))
                at_start(
                    module.functions["@main"].entry, code(f"call void @loopcast_need(i64 {len(arrays)}, i64 {size})")
                )
    return arrays
