"""The longest chains of dependent operations in optimised code: through a block, and round a loop.

A chain is kept as the number of operations of each kind on it, so that any machine can price it. Usual latencies
decide which one is the longest.
"""

import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from loopcast.analysis.flow import Flow, Loop
from loopcast.analysis.model.polynomials import Frozen, frozen, plus
from loopcast.analysis.model.values import Values
from loopcast.ir.model import CALLS, Block, Instruction
from loopcast.ir.syntax import integer
from loopcast.ir.types import bits

Chain = dict[str, float]  # Beside the machine file's operations, it counts `transfer`, `turn` and calls of `LIBM`.
_BOTH_PRECISIONS = (
    "sin cos tan asin acos atan atan2 sinh cosh tanh exp exp2 expm1 log log2 log10 log1p pow cbrt hypot fmod erf erfc "
    "tgamma lgamma floor ceil round trunc fma fmax fmin"
)
LIBM = [name + end for name in _BOTH_PRECISIONS.split() for end in ("", "f")]
_INSTRUCTIONS = ("floor", "ceil", "round", "trunc")  # As intrinsics, on all but the oldest processors.
_USUAL_LATENCIES = {
    "add": 3, "multiply": 4, "fused": 4, "divide": 14, "divide_single": 11, "root": 19, "root_single": 13, "shuffle": 1,
    "convert": 4, "logic": 1, "load": 5, "store": 7, "gather": 20, "integer": 1, "integer_multiply": 3,
    "integer_divide": 14, "transfer": 4, "turn": 0.3, **dict.fromkeys(LIBM, 50),
}  # fmt: skip
_CROSSING = ("fptosi", "fptoui", "sitofp", "uitofp")
_BY_OPCODE = {
    **dict.fromkeys(("fadd", "fsub"), ("add",)), "fmul": ("multiply",), "load": ("load",), "mul": ("integer_multiply",),
    **dict.fromkeys(("fcmp", "select"), ("logic",)),
    **dict.fromkeys(("shufflevector", "insertelement", "extractelement"), ("shuffle",)),
    **dict.fromkeys((*_CROSSING, "fpext", "fptrunc"), ("convert",)),
    **dict.fromkeys("add sub and or xor shl lshr ashr icmp".split(), ("integer",)),
}  # fmt: skip
_USUAL_WINDOW = 200
_MOST_CARRIED, _FARTHEST = 24, 4  # Values that are followed round a loop, and iterations that a store may reach.


class _Link(NamedTuple):
    length: float
    kinds: tuple[str, ...]
    before: "_Link | None"


_START = _Link(0, (), None)


def _after(link: _Link, kinds: tuple[str, ...]) -> _Link:
    return _Link(link.length + sum(map(_USUAL_LATENCIES.__getitem__, kinds)), kinds, link) if kinds else link


def _chain(link: _Link | None, iterations: float = 1) -> Chain:
    kinds: Counter[str] = Counter()
    while link:
        kinds.update(link.kinds)
        link = link.before
    return {kind: count / iterations for kind, count in kinds.items()}


def _longest(links: Iterable[_Link]) -> _Link:
    return max(links, key=lambda link: link.length, default=_START)


class Chains:
    def __init__(self, flow: Flow, values: Values, has_fused: bool, branching: Container[Instruction]) -> None:
        """The `branching` selects have become branches, so their results do not wait for their conditions."""
        self._flow, self._values, self._has_fused, self._branching = flow, values, has_fused, branching

    def through(self, blocks: Sequence[Block]) -> list[Chain]:
        """From the start of the first block to the end of each.

        A core takes instructions in order and looks only so far ahead, so each also waits for its turn. A chain's
        `turn` is the part of all the blocks that it spends waiting so.
        """
        ready: dict[str, _Link] = {}
        finished, turn, ends = [_START], _START, []
        for block in blocks:
            own = [_START]
            for each in block.instructions:
                if each.op in ("phi", "getelementptr"):
                    ready.update({each.name: link} if (link := self._follow(each, ready)) else {})
                    continue
                turn = _after(_longest([turn, finished[max(len(finished) - _USUAL_WINDOW, 0)]]), ("turn",))
                starts = self._follow(each, ready), _after(turn, self._kinds(each, 1))
                ready[each.name] = link = _longest(filter(None, starts))
                finished.append(_longest([finished[-1], link]))
                own.append(link)
            ends.append(_longest(own))
        return [chain | {"turn": chain.get("turn", 0) / len(finished)} for chain in map(_chain, ends)]

    def to_test(self, fork: Instruction) -> Chain:
        """From the start of its block to its condition."""
        ready: dict[str, _Link] = {}
        for each in fork.block.instructions:
            if each.op != "phi":
                ready[each.name] = self._follow(each, ready) or _after(_START, self._kinds(each, 1))
        chain = _chain(ready.get(fork.args[0]))
        return chain | {"transfer": chain["transfer"] + 1} if "transfer" in chain else chain  # To the flags.

    def round(self, instructions: Sequence[Instruction], loop: Loop | None) -> tuple[Chain, Instruction | None]:
        """Per iteration, in a register or through memory, and where it begins. Without a loop, it is per call."""
        stores = {self._address(each): each for each in instructions if each.op == "store"}
        carried = [(phi, loop.next(phi), 1, ()) for phi in loop.header.phis] if loop else []
        found: list[tuple[Instruction, str, int, tuple[str, ...]]] = [*carried]
        reloads: dict[Instruction, str] = {}
        written: dict[Frozen, str] = {}
        for each in instructions:
            if each.op == "store":
                written[self._address(each)] = each.args[0]
            elif each.op == "load" and self._address(each) in written:
                reloads[each] = written[self._address(each)]
            elif each.op == "load" and (source := self._source(each, stores, loop)):
                found.append((each, source[0].args[0], source[1], ("store",)))
        best, chain, first = 0.0, Chain(), None
        for start, end, iterations, extra in found[:_MOST_CARRIED]:
            ready = {start.name: _after(_START, extra)}
            for each in instructions:
                if each in reloads and reloads[each] in ready:
                    ready[each.name] = _after(ready[reloads[each]], ("store",))
                elif each is not start and each.name and not (each.op == "phi" and loop and each.block is loop.header):
                    ready.update({each.name: link} if (link := self._follow(each, ready)) else {})
            if end in ready and ready[end].length / iterations > best:
                best, chain, first = ready[end].length / iterations, _chain(ready[end], iterations), start
        return chain, first

    def _address(self, access: Instruction) -> Frozen:
        return frozen(self._values.of(access.args[-1]))

    def _source(
        self, load: Instruction, stores: dict[Frozen, Instruction], loop: Loop | None
    ) -> tuple[Instruction, int] | None:
        """The store of an earlier iteration that `load` reads, and how much earlier that is."""
        address = self._values.of(load.args[0])
        if not loop:  # A routine that keeps a number or two, such as a seed, is taken to get the same ones each time.
            return (stores[frozen(address)], 1) if len(stores) <= 2 and frozen(address) in stores else None
        if self._values.is_data(address, loop):
            return None
        counter = self._values.counter(loop)
        step = {
            tuple(each for each in term if each != counter): factor
            for term, factor in address.items()
            if counter in term
        }
        for iterations in range(1, _FARTHEST + 1):
            if store := stores.get(frozen(plus(address, step, iterations))):
                return store, iterations
        return None

    def _follow(self, instruction: Instruction, ready: dict[str, _Link]) -> _Link | None:
        operands = list(enumerate(instruction.args))[instruction in self._branching :]
        links = [_after(ready[arg], self._kinds(instruction, at)) for at, arg in operands if arg in ready]
        return _longest(links) if links else None

    def _crosses(self, conversion: Instruction) -> bool:
        """To or from an integer register. A number that is only cut down to a whole one stays where it is."""
        before = self._flow.instruction(conversion.args[0])
        others = [before] if conversion.op.endswith("fp") else self._flow.users.get(conversion.name, [])
        return conversion.type[0] != "<" and not all(each and each.op in _CROSSING for each in others)

    def _kinds(self, instruction: Instruction, operand: int) -> tuple[str, ...]:
        """The operations between one operand and the result."""
        op, single = instruction.op, "_single" * ("float" in instruction.type)
        if op in ("sdiv", "udiv", "srem", "urem"):
            return ("integer_divide",) if integer(instruction.args[1]) is None else ("integer_multiply", "integer")
        if op == "fmul" and self._has_fused and (instruction.has_flag("contract") or instruction.has_flag("fast")):
            return ("logic",)  # It is likely to be fused with an addition, which makes that a little longer.
        if (op == "load" and not bits(instruction.type)) or (op in _CROSSING and self._crosses(instruction)):
            return (*_BY_OPCODE[op], "transfer")
        if op not in CALLS:
            return (f"divide{single}",) if op == "fdiv" else _BY_OPCODE.get(op, ())
        name = instruction.args[0]
        if name.startswith(("@llvm.fmuladd", "@llvm.fma.")):
            return ("fused",) if self._has_fused else ("add",) if operand == 3 else ("multiply", "add")
        if ordered := re.match(r"@llvm\.vector\.reduce\.fadd\.v(\d+)", name):
            return ("add",) * int(ordered[1])
        if re.match(r"@(llvm\.sqrt|sqrtf?$)", name):
            return (f"root{single}",)
        stem = name.split(".")[1].replace("sincos", "sin") if name.startswith("@llvm.") else ""
        if (called := stem + "f" * bool(single) if stem and stem not in _INSTRUCTIONS else name[1:]) in LIBM:
            return (called,)
        return ("gather",) if "gather" in name else ("logic",) if name.startswith("@llvm.") else ()
