"""An MPI program that ends without MPI_Finalize has failed, whatever its status: its launcher says so."""

import re
from collections.abc import Iterable

from loopcast.analysis.graphs import reachable
from loopcast.ir.model import CALLS, Function, Instruction, Module
from loopcast.ir.syntax import symbols_in

_FINALIZE = re.compile(r"@p?mpi_finalize(_short)?_?$", re.I)


def before_finalize(module: Module) -> set[Instruction]:
    """The calls that cannot come after MPI_Finalize. None, where it is not plain when that is called."""
    finalizers = {name for name, each in module.functions.items() if _FINALIZE.match(name) and not each.is_defined}
    if not finalizers:
        return set()
    calls = [each for function in module.defined() for each in function.instructions() if each.op in CALLS]
    callers: dict[str, list[str]] = {}
    for call in calls:
        callers.setdefault(call.args[0], []).append(call.function.name)
    finalizers, taken = reachable(finalizers, lambda name: callers.get(name, ())), address_taken(module)
    if finalizers & taken:  # Such as by a handler or a destructor, which the exit itself would run.
        return set()

    later = {each for call in calls if call.args[0] in finalizers for each in _after(call)}

    def callees(instructions: Iterable[Instruction]) -> list[Function]:
        names = (each.args[0] for each in instructions if each.op in CALLS)
        return [module.functions[name] for name in names if name in module.functions]

    roots = [*callees(later), *(module.functions[name] for name in taken if name in module.functions)]
    called = reachable(roots, lambda function: callees(function.instructions()))
    return {call for call in calls if call not in later and call.function not in called}


def _after(call: Instruction) -> list[Instruction]:
    blocks, own = call.function.blocks, call.block.instructions
    following = reachable(call.block.terminator.labels, lambda name: blocks[name].terminator.labels)
    return [*own[own.index(call) + 1 :], *(each for name in following for each in blocks[name].instructions)]


def address_taken(module: Module) -> set[str]:
    """The symbols whose addresses are used other than to call them."""
    values = [variable.initializer for variable in module.globals.values()]
    for function in module.defined():
        values += [value for each in function.instructions() for value in each.args[each.op in CALLS :] if "@" in value]
    return set(symbols_in(" ".join(values)))
