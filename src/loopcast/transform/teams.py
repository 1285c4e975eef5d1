"""Gives the regions that `regions` made plain calls their threads back, once the analyses are done with them."""

import re

from loopcast.analysis.facts import Facts
from loopcast.analysis.library import behaviour_of
from loopcast.analysis.openmp import REDUCTION_LOCK, REGION
from loopcast.analysis.threads import threading_of
from loopcast.ir.model import CALLS, Function, Instruction, Module
from loopcast.ir.syntax import plain
from loopcast.transform.collapse import WEIGHT
from loopcast.transform.edit import code, declare, replace_instruction
from loopcast.transform.regions import THREAD

PREFIX = "@loopcast_team_"  # Of the minicore's own version of a call.
_ALONE = ("", "plain", "size", "identity", "single", "setting")  # Calls that neither wait nor need a real thread.


def on_runtime(module: Module, function: Function) -> None:
    """Has OpenMP's own runtime start the regions in a skeleton."""
    for call in [each for each in function.instructions() if each.detail == REGION]:
        declare(module, "declare void @__kmpc_fork_call(ptr, i32, ptr, ...)")
        shared = [f"{type_} {value}" for type_, value in zip(call.types[3:], call.args[3:], strict=True)]
        arguments = ", ".join([f"ptr {call.args[2]}, i32 {len(shared)}, ptr {call.args[0]}", *shared])
        replace_instruction(call, code(f"call void (ptr, i32, ptr, ...) @__kmpc_fork_call({arguments})"))


def in_turns(facts: Facts) -> None:
    """Has a minicore's threads run one at a time: each to its end, unless they wait for one another."""
    module, calls = facts.module, facts.calls
    if THREAD not in module.globals:
        return
    waiting = calls.reaching(call.function for call in facts.points_to.behaviours if _needs_a_thread(facts, call))
    declare(module, f"declare void {PREFIX}fork(ptr, ptr, i32)\n@loopcast_weight = hidden constant ptr {WEIGHT}")
    module.link_with("turns.c", "openmp.c", "pthreads.c")
    regions = [each for function in facts.flows for each in function.instructions() if each.detail == REGION]
    for number, call in enumerate(regions):
        _fork(module, call, f"loopcast.team{number}", module.functions[call.args[0]] in waiting)
    own = {
        name: PREFIX + plain(name).removeprefix("__")
        for name, function in module.functions.items()
        if not function.blocks and behaviour_of(name).threading not in ("", "lowered", "unsupported")
    }
    for name, renamed in own.items():
        module.functions[renamed] = module.functions[name].signature()
        module.functions[renamed].name = renamed
    for call in (each for function in module.defined() for each in function.instructions() if each.op in CALLS):
        call.args[0] = own.get(call.args[0], call.args[0])


def _needs_a_thread(facts: Facts, call: Instruction) -> bool:
    if REDUCTION_LOCK in call.args[-1]:
        return False
    is_personal = call.args[0].startswith("@llvm.threadlocal") or facts.effects.roles(call) & {"unknown", "pause"}
    return bool(is_personal) or threading_of(facts, call) not in _ALONE


def _fork(module: Module, call: Instruction, name: str, waits: bool) -> None:
    """The runtime passes one pointer on, so the region's arguments are packed behind it."""
    types, values = call.types[3:], call.args[3:]
    slots = [f"%{name}.at{at} = getelementptr i64, ptr %{name}, i64 {at}" for at in range(len(values))]
    loads = [f"%value{at} = load {type_}, ptr %{name}.at{at}" for at, type_ in enumerate(types)]
    passed = ", ".join(
        [f"ptr {call.args[1]}, ptr {call.args[1]}", *(f"{each} %value{at}" for at, each in enumerate(types))]
    )
    convention = "".join(re.findall(r"fastcc ", module.functions[call.args[0]].prefix))
    body = "\n  ".join([*slots, *loads, f"call {convention}void {call.args[0]}({passed})", "ret void"])
    declare(module, f"define internal void @{name}(ptr %{name}) {{\nentry:\n  {body}\n}}")
    call.function.entry.insert(0, code(f"%{name} = alloca [{len(values)} x i64]"))
    stores = [f"store {type_} {values[at]}, ptr %{name}.at{at}" for at, type_ in enumerate(types)]
    replace_instruction(call, code(*slots, *stores, f"call void {PREFIX}fork(ptr @{name}, ptr %{name}, i32 {waits:d})"))
