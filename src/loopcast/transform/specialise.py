"""Gives call sites their own copies of small functions and of those that allocate.

The analyses see each function once, for all of its callers. Copies tell apart the arrays that come from one
`xmalloc` or `std::vector`, and keep one caller's skipped numbers from spoiling another's bounds.
"""

from collections import Counter, deque
from functools import cache
from typing import NamedTuple

from loopcast.analysis.graphs import components, reverse_postorder
from loopcast.analysis.library import behaviour_of
from loopcast.ir.model import CALLS, Block, Function, Instruction, Module
from loopcast.ir.syntax import suffixed

# Instructions, with those of all callees.
_SMALL, _SMALL_IF_ALLOCATING, _MOST_GROWTH = 400, 3000, 60_000


class Copy(NamedTuple):
    caller: str
    block: str
    call: int  # Among the block's calls, intrinsics aside.
    name: str


def _calls(block: Block) -> list[Instruction]:
    return [each for each in block.instructions if each.op in CALLS and not each.args[0].startswith("@llvm.")]


def plan_copies(module: Module) -> list[Copy]:
    """Breadth first from `main`, so that the callers nearest to it are told apart first."""
    sites = {
        function: [
            (block.name, index, callee)
            for block in function.blocks.values()
            for index, call in enumerate(_calls(block))
            if (callee := module.functions.get(call.args[0])) and callee.is_defined
        ]
        for function in module.defined()
    }
    callees = {function: [callee for _, _, callee in listed] for function, listed in sites.items()}
    uses = Counter(callee for called in callees.values() for callee in called)
    worth_copying, allocating = _worth_copying(callees)
    roots = sorted((function for function in sites if not uses[function]), key=lambda each: each.name != "@main")
    pending = deque((function.name, function) for function in roots)
    copies: list[Copy] = []
    seen = set(roots)
    # Copies that allocate matter most, so they have room of their own, which grows with the program.
    room = {False: _MOST_GROWTH, True: max(_MOST_GROWTH, sum(map(_size, sites)) // 2)}
    while pending:
        name, function = pending.popleft()
        for block, index, callee in sites[function]:
            is_shared = uses[callee] > 1 or name != function.name
            if is_shared and callee in worth_copying and room[callee in allocating] > 0:
                copies.append(Copy(name, block, index, suffixed(callee.name, f".copy{len(copies)}")))
                pending.append((copies[-1].name, callee))
                room[callee in allocating] -= _size(callee)
            elif callee not in seen:
                seen.add(callee)
                pending.append((callee.name, callee))
    return copies


def specialised(module: Module, copies: list[Copy]) -> Module:
    """`copies` may come from the same program with its variables in registers, and then gives the same names."""
    result = module.copy()
    calls_in = cache(_calls)
    for caller, block, index, name in copies:
        if caller in result.functions:
            call = calls_in(result.functions[caller].blocks[block])[index]
            if callee := module.functions.get(call.args[0]):
                result.functions[name] = callee.copy(name)
                call.args[0] = name
    return result


def _size(function: Function) -> int:
    return sum(len(block.instructions) for block in function.blocks.values())


def _worth_copying(callees: dict[Function, list[Function]]) -> tuple[set[Function], set[Function]]:
    """Those that are, and those that allocate."""
    callers: dict[Function, list[Function]] = {function: [] for function in callees}
    for function, called in callees.items():
        for callee in called:
            callers[callee].append(function)
    sizes: dict[Function, int] = {}
    allocating, worth = set[Function](), set[Function]()
    for group in reversed(components(reverse_postorder(callees, callees.__getitem__), callers.__getitem__)):
        for function in group:
            names = [each.args[0] for each in function.instructions() if each.op in CALLS]
            sizes[function] = _size(function) + sum(sizes.get(callee, 0) for callee in callees[function])
            if allocating.intersection(callees[function]) or any(
                name[0] == "@" and behaviour_of(name).role in ("allocate", "map") for name in names
            ):
                allocating.add(function)
            # Assembly may define labels, and a computed goto names its own function.
            is_unique = any(name.startswith("asm ") for name in names) or any(
                block.terminator.op == "indirectbr" for block in function.blocks.values()
            )
            is_small = sizes[function] <= (_SMALL_IF_ALLOCATING if function in allocating else _SMALL)
            if is_small and not is_unique and len(group) == 1 and function not in callees[function]:
                worth.add(function)
    return worth, allocating
