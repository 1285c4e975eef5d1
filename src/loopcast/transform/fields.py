"""Puts back the step to a struct's first field, which inlining drops because it adds nothing to the address.

Without it, an array in that field seems to reach over all the others.

    getelementptr [8 x double], ptr %s, i64 0, i64 %i    =>    getelementptr %struct.S, ptr %s, i64 0, i32 0, i64 %i
"""

from loopcast.analysis.flow import Flow
from loopcast.ir.model import Instruction, Module
from loopcast.ir.types import Layout, sequence


def restore_first_fields(module: Module, layout: Layout, flow: Flow) -> None:
    known: dict[str, list[str]] = {}
    for gep in flow.function.instructions():
        if gep.op != "getelementptr" or gep.detail[0] != "[" or len(gep.args) < 3 or gep.args[1] != "0":
            continue
        if (base := gep.args[0]) not in known:
            known[base] = _structs_at(module, layout, flow, base)
        for struct in known[base]:
            inner, depth = struct, 0
            while fields := layout.fields(inner):
                inner, depth = fields[0][1], depth + 1
            if inner == gep.detail:
                _index_from(gep, struct, depth)
                break


def _structs_at(module: Module, layout: Layout, flow: Flow, address: str) -> list[str]:
    """The structs that the function takes to begin at `address`."""
    types = [user.detail for user in flow.users.get(address, ()) if user.op == "getelementptr"]
    made = flow.instruction(address)
    if variable := module.globals.get(address):
        types.append(variable.type)
    elif made and made.op == "alloca":
        types.append(made.detail)
    elif made and made.op == "getelementptr" and made.type == "ptr":
        type_ = made.detail
        for index in made.args[2:]:
            type_ = layout.member(type_, 0 if sequence(type_) else int(index))
        types.append(type_)
    return [
        type_ for type_ in dict.fromkeys(types) if type_.startswith(("%struct.", "%class.", '%"struct.', '%"class.'))
    ]


def _index_from(gep: Instruction, struct: str, depth: int) -> None:
    first = gep.parts[0].replace(gep.detail, struct, 1)
    gep.parts, gep.detail = [first, gep.parts[1], *[", i32 "] * depth, *gep.parts[2:]], struct
    gep.args[2:2], gep.types[2:2] = ["0"] * depth, ["i32"] * depth
