"""Error exits: the branches with one arm after which the program can only fail.

To fail is to abort, to end with a status that is not 0, or to throw what is only caught in order to fail.
"""

from collections import OrderedDict

from loopcast.analysis.graphs import reachable
from loopcast.analysis.library import behaviour_of
from loopcast.analysis.unfinalised import before_finalize
from loopcast.ir.instructions import switch_cases
from loopcast.ir.model import CALLS, Block, Function, Instruction, Module
from loopcast.ir.syntax import integer

_LONGEST_EPILOGUE = 64
_RETURN_VARIABLES = ("%retval", "%cleanup.dest.slot")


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
        self.throwing_fails = True
        self._solve()
        if any(block.instructions[len(block.phis)].op == "landingpad" for block in self._calls.keys() - self.doomed):
            self.throwing_fails = False
            self._solve()

    def error_arms(self, block: Block) -> list[str]:
        if block.terminator.op not in ("br", "switch") or block in self.doomed:
            return []
        blocks = block.function.blocks
        labels = list(dict.fromkeys(block.terminator.labels))
        arms = [to for to in labels if blocks[to] in self.doomed or (block, to) in self._failing_returns]
        return arms if len(arms) < len(labels) else []

    def _solve(self) -> None:
        """Finds the least sets of functions that can return, end the program well, and fail."""
        self._returning: set[Function] = set()
        self._ending_well: set[Function] = set()
        self._failing: set[Function] = set()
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
            self.doomed |= reached[2] - reached[0] - reached[1]
            for known, blocks in zip((self._returning, self._ending_well, self._failing), reached, strict=True):
                if function.entry in blocks and function not in known:
                    known.add(function)
                    pending.update(dict.fromkeys(callers.get(function.name, ())))

    def _endings(self, function: Function) -> list[set[Block]]:
        """The blocks from which it can return, end the program well, and fail."""
        returns, ends_well, fails = list[Block](), list[Block](), list[Block]()
        before: dict[Block, list[Block]] = {block: [] for block in function.blocks.values()}
        for block in function.blocks.values():
            terminator, goes_on = block.terminator, True
            for call in self._calls[block]:
                goes_on, may_end_well, may_fail = self._outcomes(call)
                ends_well += [block] * may_end_well
                fails += [block] * may_fail
                if not goes_on:
                    break
            if terminator.op == "resume":
                (fails if self.throwing_fails else ends_well).append(block)
            elif terminator.op == "ret" and goes_on:
                failing = function.name == "@main" and terminator.args and integer(terminator.args[0])
                (fails if failing else returns).append(block)
            for label in terminator.labels if goes_on else ():
                if (block, label) in self._failing_returns:
                    fails.append(block)
                else:
                    before[function.blocks[label]].append(block)
        return [reachable(blocks, before.__getitem__) for blocks in (returns, ends_well, fails)]

    def _outcomes(self, call: Instruction) -> tuple[bool, bool, bool]:
        callee = self._module.functions.get(call.args[0])
        if callee and callee.is_defined:
            if callee not in self._returning and _passes_on_status(callee, call):
                return False, False, True
            return callee in self._returning, callee in self._ending_well, callee in self._failing
        role = behaviour_of(callee.name).role if callee else "unknown"
        if role == "fail" or (role == "throw" and self.throwing_fails) or is_failing_exit(call):
            return False, False, True
        if role == "exit" and _is_tested_status(call):
            return False, False, True
        if role in ("exit", "stop") and call in self._unfinalised:
            return False, False, True
        if role in ("exit", "stop", "jump", "throw"):
            return False, True, False
        never_returns = call.block.terminator.op == "unreachable" and call is self._calls[call.block][-1]
        return True, role == "unknown" and never_returns, False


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
