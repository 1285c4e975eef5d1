"""Error exits: the branches with one arm after which the program can only fail.

To fail is to abort, to end with a status that is not 0, or to throw what is only caught in order to fail.
"""

import enum
from collections import OrderedDict

from loopcast.analysis.graphs import reachable
from loopcast.analysis.library import behaviour_of
from loopcast.analysis.unfinalised import address_taken, before_finalize
from loopcast.ir.instructions import switch_cases
from loopcast.ir.model import CALLS, Block, Function, Instruction, Module
from loopcast.ir.syntax import integer

_LONGEST_EPILOGUE = 64
_RETURN_VARIABLES = ("%retval", "%cleanup.dest.slot")


class _Ending(enum.Enum):
    RETURN = enum.auto()
    END_WELL = enum.auto()  # The program ends, or jumps far away.
    THROW = enum.auto()  # Out of the function, to where it may be caught.
    FAIL = enum.auto()


class Failures:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._calls = {
            block: [each for each in block.instructions if each.op in CALLS]
            for function in module.defined()
            for block in function.blocks.values()
        }
        main = module.functions["@main"]
        main_is_called = any(call.args[0] == "@main" for calls in self._calls.values() for call in calls)
        self._failing_returns = set() if main_is_called else _failing_returns(main)
        self._unfinalised = before_finalize(module)
        pads = {block for block in self._calls if block.instructions[len(block.phis)].op == "landingpad"}
        self._live_pads: set[Block] = set()  # Those from which the program may get over an exception.
        self._under_catch: set[Function] = set()
        self._solve()
        while more := pads - self.doomed - self._live_pads:
            self._live_pads |= more
            self._under_catch = self._find_under_catch()
            self._live_pads |= {pad for pad in pads if pad.function in self._under_catch}
            self._solve()

    def may_be_caught(self, call: Instruction) -> bool:
        """Whether the program may get over what the call throws."""
        if call.op == "invoke":
            return call.function.blocks[call.labels[1]] in self._live_pads
        return call.function in self._under_catch

    def _find_under_catch(self) -> set[Function]:
        """A function whose address is taken may be called from anywhere."""
        functions = self._module.functions
        names = [*address_taken(self._module)]
        names += [call.args[0] for calls in self._calls.values() for call in calls if self.may_be_caught(call)]

        def callees(name: str) -> list[str]:
            blocks = functions[name].blocks.values() if name in functions else ()
            return [call.args[0] for block in blocks for call in self._calls.get(block, ())]

        return {functions[name] for name in reachable(names, callees) if name in functions}

    def error_arms(self, block: Block) -> list[str]:
        if block.terminator.op not in ("br", "switch") or block in self.doomed:
            return []
        blocks = block.function.blocks
        labels = list(dict.fromkeys(block.terminator.labels))
        arms = [to for to in labels if blocks[to] in self.doomed or (block, to) in self._failing_returns]
        return arms if len(arms) < len(labels) else []

    def _solve(self) -> None:
        """Finds the least sets of functions that can end in each way."""
        self._can: dict[_Ending, set[Function]] = {ending: set() for ending in _Ending}
        self.doomed: set[Block] = set()
        callers: dict[str, set[Function]] = {}
        for block, calls in self._calls.items():
            for call in calls:
                callers.setdefault(call.args[0], set()).add(block.function)
        pending = OrderedDict.fromkeys(self._module.defined())
        while pending:
            function = pending.popitem(last=False)[0]
            reached = self._endings(function)
            self.doomed.difference_update(function.blocks.values())
            self.doomed |= reached[_Ending.FAIL].difference(
                *(reached[each] for each in _Ending if each != _Ending.FAIL)
            )
            for ending, blocks in reached.items():
                if function.entry in blocks and function not in self._can[ending]:
                    self._can[ending].add(function)
                    pending.update(dict.fromkeys(callers.get(function.name, ())))

    def _endings(self, function: Function) -> dict[_Ending, set[Block]]:
        """The blocks from which it can end in each way."""
        ends: dict[_Ending, list[Block]] = {ending: [] for ending in _Ending}
        before: dict[Block, list[Block]] = {block: [] for block in function.blocks.values()}
        for block in function.blocks.values():
            terminator, goes_on = block.terminator, True
            for call in self._calls[block]:
                outcomes = self._outcomes(call)
                for ending in outcomes - {_Ending.RETURN}:
                    if ending != _Ending.THROW or not self.may_be_caught(call):
                        ends[_Ending.FAIL if ending == _Ending.THROW else ending].append(block)
                    elif call.op != "invoke":
                        ends[ending].append(block)
                if call.op == "invoke" and self.may_be_caught(call):
                    before[function.blocks[call.labels[1]]].append(block)
                if not (goes_on := _Ending.RETURN in outcomes):
                    break
            if terminator.op == "resume":
                ends[_Ending.THROW if function in self._under_catch else _Ending.FAIL].append(block)
            elif terminator.op == "ret" and goes_on:
                failing = function.name == "@main" and terminator.args and integer(terminator.args[0])
                ends[_Ending.FAIL if failing else _Ending.RETURN].append(block)
            for label in terminator.labels if goes_on else ():
                if (block, label) in self._failing_returns:
                    ends[_Ending.FAIL].append(block)
                else:
                    before[function.blocks[label]].append(block)
        return {ending: reachable(blocks, before.__getitem__) for ending, blocks in ends.items()}

    def _outcomes(self, call: Instruction) -> set[_Ending]:
        callee = self._module.functions.get(call.args[0])
        if callee and callee.is_defined:
            if callee not in self._can[_Ending.RETURN] and _passes_on_status(callee, call):
                return {_Ending.FAIL}
            return {ending for ending, functions in self._can.items() if callee in functions}
        role = behaviour_of(callee.name).role if callee else "unknown"
        if role == "fail" or is_failing_exit(call) or (role == "exit" and _is_tested_status(call)):
            return {_Ending.FAIL}
        if role in ("exit", "stop"):
            return {_Ending.FAIL if call in self._unfinalised else _Ending.END_WELL}
        if role in ("jump", "throw"):
            return {_Ending.THROW if role == "throw" else _Ending.END_WELL}
        never_returns = call.block.terminator.op == "unreachable" and call is self._calls[call.block][-1]
        return {_Ending.RETURN, *[_Ending.END_WELL] * (role == "unknown" and never_returns)}


def is_failing_exit(call: Instruction) -> bool:
    role = behaviour_of(call.args[0]).role if call.args[0][0] == "@" else "unknown"
    is_error_stop = call.args[0].startswith("@_FortranAStop") and call.args[-2] == "true"
    return is_error_stop or (role == "exit" and bool((integer(call.args[1]) or 0) & 255))


def _is_tested_status(call: Instruction) -> bool:
    """Whether `call` is the exit of `if (status) exit(status)`."""
    block, blocks = call.block, call.function.blocks.values()
    ways_in = [each.terminator for each in blocks if block.name in each.terminator.labels]
    if len(ways_in) != 1 or len(set(ways_in[0].labels)) != 2 or ways_in[0].op != "br":
        return False
    test = next((each for each in ways_in[0].block.instructions if each.name == ways_in[0].args[0]), None)
    relations = ("ne", "sgt", "slt", "ugt") if ways_in[0].labels[0] == block.name else ("eq",)
    return bool(test and test.op == "icmp" and test.detail in relations and test.args == [call.args[1], "0"])


def _passes_on_status(callee: Function, call: Instruction) -> bool:
    """Whether `callee` never returns, and only ends with a status that `call` gives it and is not 0."""
    if any(block.terminator.op == "ret" for block in callee.blocks.values()):
        return False
    given = {each.name: integer(value) for each, value in zip(callee.parameters, call.args[1:], strict=False)}
    lasts = [block.instructions[-2:][0] for block in callee.blocks.values() if block.terminator.op == "unreachable"]
    return bool(lasts) and all(last.args[:1] == ["@exit"] and given.get(last.args[1]) for last in lasts)


def _failing_returns(main: Function) -> set[tuple[Block, str]]:
    """The edges after which `main` runs only clean-up code and returns a constant that is not 0."""
    return {
        (block, label)
        for block in main.blocks.values()
        for label in block.terminator.labels
        if (main.blocks[label].phis or _variables_set(block, {})) and _returned_after(block, label)
    }


def _variables_set(block: Block, known: dict[str, str]) -> dict[str, str]:
    """Follows the two variables through which unoptimised code from clang returns."""
    for each in block.instructions:
        if each.op == "store" and each.args[1] in _RETURN_VARIABLES:
            known[each.args[1]] = known.get(each.args[0], each.args[0])
        elif each.op == "load" and each.args[0] in known and each.args[0] in _RETURN_VARIABLES:
            known[each.name] = known[each.args[0]]
    return known


def _returned_after(block: Block, label: str) -> int | None:
    known = _variables_set(block, {})
    for _ in range(_LONGEST_EPILOGUE):
        previous, block = block, block.function.blocks[label]
        incoming = {phi.name: phi.args[phi.labels.index(previous.name)] for phi in block.phis}
        known |= {name: known.get(value, value) for name, value in incoming.items()}
        _variables_set(block, known)
        last = block.terminator
        value = integer(known.get(last.args[0], last.args[0])) if last.args else None
        if last.op == "ret":
            return value
        if last.op == "switch" and value is not None:
            label = dict(zip(switch_cases(last), last.labels[1:], strict=True)).get(value, last.labels[0])
        elif last.op == "invoke" or len(last.labels) == 1:
            label = last.labels[0]
        else:
            break
    return None
