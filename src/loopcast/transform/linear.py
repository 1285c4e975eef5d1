"""The code that gives a value its slopes, one for each loop that runtime/sums.c is summing.

    %k = add i32 %i, %j         %k.slopes = add <8 x i64> %i.slopes, %j.slopes

Whatever is linear only piece by piece, such as a comparison, a widening or a division, tells the runtime.
"""

from collections.abc import Callable

from loopcast.analysis.addressing import index_steps
from loopcast.ir.model import Instruction
from loopcast.ir.syntax import integer, suffixed
from loopcast.ir.types import Layout, bits

LEVELS = 8
SLOPES, NONE = f"<{LEVELS} x i64>", "zeroinitializer"
FIRST, SECOND = "ptr @loopcast_slopes", f"ptr getelementptr ({SLOPES}, ptr @loopcast_slopes, i64 1)"
EXTREMES = {"@llvm.smin": "slt", "@llvm.smax": "sgt", "@llvm.umin": "ult", "@llvm.umax": "ugt"}
RUNTIME = f"""
@loopcast_slopes = external hidden global [2 x {SLOPES}], align 64
declare void @loopcast_sum_compare(i64, i64, i32, i32, i32) nounwind
declare void @loopcast_sum_widen(i64, i32, i32) nounwind
declare void @loopcast_sum_divide(i64, i64, i32, i32) nounwind
"""
_LESS, _GREATER = 1, 2
_ASKS = {"lt": _LESS, "ge": _LESS, "gt": _GREATER, "le": _GREATER, "eq": _LESS | _GREATER, "ne": _LESS | _GREATER}
_UNSIGNED, _SIGNED, _FLOORED = range(3)


def slopes_name(value: str) -> str:
    return suffixed(value, ".slopes")


class Linear:
    """Collects lines of code, whose results are named after `stem`."""

    def __init__(self, stem: str, moves: Callable[[str], bool], layout: Layout) -> None:
        self._stem, self._moves, self._layout = stem, moves, layout
        self.lines: list[str] = []

    def of(self, value: str) -> str:
        return slopes_name(value) if self._moves(value) else NONE

    def emit(self, text: str) -> str:
        name = suffixed(self._stem, f".slopes{len(self.lines)}")
        self.lines.append(f"{name} = {text}")
        return name

    def define(self, value: str, slopes: str) -> None:
        self.lines.append(f"{slopes_name(value)} = bitcast {SLOPES} {slopes} to {SLOPES}")

    def as_word(self, value: str, type_: str, cast: str = "zext") -> str:
        value = self.emit(f"freeze {type_} {value}")
        return (
            value if type_ == "i64" else self.emit(f"{'ptrtoint' if type_ == 'ptr' else cast} {type_} {value} to i64")
        )

    def scaled(self, slopes: str, word: str) -> str:
        if slopes == NONE:
            return NONE
        lane = self.emit(f"insertelement {SLOPES} poison, i64 {word}, i64 0")
        lanes = self.emit(f"shufflevector {SLOPES} {lane}, {SLOPES} poison, <{LEVELS} x i32> zeroinitializer")
        return self.combined("mul", slopes, lanes)

    def combined(self, op: str, left: str, right: str) -> str:
        return self.emit(f"{op} {SLOPES} {left}, {right}")

    def derive(self, instruction: Instruction) -> str | None:
        """The slopes of its result, or None where that is not linear. One factor of a product must be still."""
        if not all(0 < bits(each) <= 64 for each in (instruction.type, *instruction.types)):
            return None
        op, args, type_ = instruction.op, instruction.args, instruction.types[0]
        slopes, constant = [self.of(value) for value in args], integer(args[-1])
        match op:
            case "add" | "sub":
                return self.combined(op, *slopes)
            case "or" if instruction.has_flag("disjoint"):
                return self.combined("add", *slopes)
            case "xor" if constant == -1:
                return self.combined("sub", NONE, slopes[0])
            case "mul":
                terms = [self.scaled(slopes[at], self.as_word(args[1 - at], type_)) for at in (0, 1)]
                return self.combined("add", *terms)
            case "shl" if constant is not None and constant < 63:
                return self.scaled(slopes[0], str(1 << constant))
            case "getelementptr":
                return self._address(instruction)
            case "freeze" | "ptrtoint" | "trunc" if instruction.type != "i1":
                return slopes[0]
            case "sext" | "zext":
                return self._widened(args[0], type_, signed=op == "sext")
            case "icmp":
                self._compare(instruction.detail, args[0], args[1], type_)
                return NONE
            case "select":
                return self._chosen(args[0], slopes[1], slopes[2])
            case "call":
                return self._extreme(instruction, slopes)
            case "sdiv" | "udiv" | "srem" | "urem" if slopes[1] == NONE:
                divisor = self.as_word(args[1], type_)
                quotient = self._quotient(args[0], divisor, type_, _SIGNED if op[0] == "s" else _UNSIGNED)
                return (
                    quotient if op.endswith("div") else self.combined("sub", slopes[0], self.scaled(quotient, divisor))
                )
            case "lshr" | "ashr" if constant is not None and constant < 63:
                return self._quotient(args[0], str(1 << constant), type_, _FLOORED if op == "ashr" else _UNSIGNED)
            case "and" if constant and (power := max(constant + 1, -constant)).bit_count() == 1 and power < 1 << 63:
                rounded = self.scaled(self._quotient(args[0], str(power), type_, _FLOORED), str(power))
                return rounded if constant < 0 else self.combined("sub", slopes[0], rounded)
        return None

    def _extreme(self, call: Instruction, slopes: list[str]) -> str | None:
        name, (_, left, *rest) = call.args[0].rpartition(".")[0], call.args
        if name == "@llvm.abs":
            predicate, right, other = "sgt", "0", self.combined("sub", NONE, slopes[1])
        elif name in EXTREMES:
            predicate, right, other = EXTREMES[name], rest[0], slopes[2]
        else:
            return None
        self._compare(predicate, left, right, call.type)
        return self._chosen(self.emit(f"icmp {predicate} {call.type} {left}, {right}"), slopes[1], other)

    def _chosen(self, condition: str, yes: str, no: str) -> str:
        return self.emit(f"select i1 {self.emit(f'freeze i1 {condition}')}, {SLOPES} {yes}, {SLOPES} {no}")

    def _address(self, gep: Instruction) -> str:
        total = self.of(gep.args[0])
        for index, type_, size, _ in index_steps(gep, self._layout):
            if self._moves(index):
                slopes = self.of(index) if type_ == "i64" else self._widened(index, type_, signed=True)
                total = self.combined("add", total, self.scaled(slopes, str(size)))
        return total

    def _tell(self, what: str, values: list[str], type_: str, words: list[str], *options: int) -> None:
        self.lines += [
            f"store {SLOPES} {self.of(value)}, {to}" for value, to in zip(values, (FIRST, SECOND), strict=False)
        ]
        arguments = [f"i64 {word}" for word in (*(self.as_word(value, type_) for value in values), *words)]
        arguments += [f"i32 {option}" for option in (bits(type_), *options)]
        self.lines.append(f"call void @loopcast_sum_{what}({', '.join(arguments)})")

    def _widened(self, value: str, type_: str, *, signed: bool) -> str:
        self._tell("widen", [value], type_, [], int(signed))
        return self.emit(f"load {SLOPES}, {FIRST}")

    def _quotient(self, value: str, divisor: str, type_: str, kind: int) -> str:
        self._tell("divide", [value], type_, [divisor], kind)
        return self.emit(f"load {SLOPES}, {FIRST}")

    def _compare(self, predicate: str, left: str, right: str, type_: str) -> None:
        self._tell("compare", [left, right], type_, [], int(predicate[0] != "u"), _ASKS[predicate[-2:]])
