"""Has runtime/sums.c sum the loops that `nests` found.

    entrance:  level = enter(the counters in the loop)
    latch:     skipped = next(level);  i += skipped * step
    exit:      leave(level)

Slopes cross calls and memory in *cells*, one for each argument, result and variable that moves.
"""

from collections.abc import Callable, Container, Sequence

from loopcast.analysis.facts import Facts
from loopcast.analysis.flow import Loop
from loopcast.analysis.regions import Region
from loopcast.ir.model import Block, Function, Instruction, Parameter
from loopcast.transform import linear
from loopcast.transform.edit import at_end, at_start, code, declare, split_edge
from loopcast.transform.linear import FIRST, LEVELS, SECOND, SLOPES, Linear, slopes_name
from loopcast.transform.nests import Nests, counters_of

Tallies = Callable[[list[Block]], list[str]]  # The addresses of the counters that these blocks add to.
_RUNTIME = """
declare i32 @loopcast_sum_enter(ptr, i64, ptr, i32, i32) nounwind
declare i64 @loopcast_sum_next(i32) nounwind
declare void @loopcast_sum_leave(i32) nounwind
"""


def add_sums(facts: Facts, nests: Nests, tallies: Tallies, traced: Container[Loop]) -> None:
    summation = _Summation(facts, nests)
    for function in facts.flows:
        summation.add_slopes(function)
    for number, loop in enumerate(nests.loops):
        summation.drive(loop, number, tallies(facts.calls.with_callees(loop.blocks)), loop in traced)
    summation.leave_loops()
    cells = len(summation.cells)
    declare(facts.module, f"""{linear.RUNTIME}{_RUNTIME}
@loopcast_cells = hidden global [{cells} x {SLOPES}] zeroinitializer, align 64
@loopcast_cell_count = hidden constant i64 {cells}
@loopcast.places = internal global [{cells} x ptr] zeroinitializer
""")  # fmt: skip


class _Summation:
    def __init__(self, facts: Facts, nests: Nests) -> None:
        self._facts, self._nests = facts, nests
        carriers = [
            each for function in facts.flows for each in (function, *function.parameters) if each in nests.moving
        ]
        self.cells: dict[object, int] = {each: index for index, each in enumerate([*nests.variables, *carriers])}
        self._levels: dict[Loop, str] = {}

    def _code(self, function: Function, stem: str) -> Linear:
        definitions, moving = self._facts.flows[function].definitions, self._nests.moving
        return Linear(stem, lambda value: definitions.get(value) in moving, self._facts.points_to.layout)

    def _cell(self, carrier: Function | Parameter | Region) -> str:
        return f"ptr getelementptr ({SLOPES}, ptr @loopcast_cells, i64 {self.cells[carrier]})"

    def _place(self, variable: Region) -> str:
        """Holds the variable's address, by which a load that may read others too tells that it reads this one."""
        return f"ptr getelementptr (ptr, ptr @loopcast.places, i64 {self.cells[variable]})"

    def add_slopes(self, function: Function) -> None:
        moving = self._nests.moving
        for block in function.blocks.values():
            phis = [each for each in block.phis if each in moving]
            for index, each in reversed(list(enumerate(block.instructions))):
                if each.op != "phi":
                    block.insert(index + 1, code(*self._after(each)))
                    block.insert(index, code(*self._before(each)))
            for phi in phis:
                of = self._code(function, phi.name).of
                pairs = ", ".join(
                    f"[ {of(value)}, {label} ]" for value, label in zip(phi.args, phi.labels, strict=True)
                )
                block.insert(0, code(f"{slopes_name(phi.name)} = phi {SLOPES} {pairs}"))
        for parameter in (each for each in function.parameters if each in moving):
            at_start(function.entry, code(f"{slopes_name(parameter.name)} = load {SLOPES}, {self._cell(parameter)}"))

    def _before(self, instruction: Instruction) -> list[str]:
        function, args, facts = instruction.function, instruction.args, self._facts
        if instruction.op == "ret":
            own = [each for each in self._nests.variables if facts.objects[each.target].frame is function]
            passed = [(function, args[0])] if function in self.cells else []
            return [*(f"store ptr null, {self._place(each)}" for each in own), *self._handed_over(function, passed)]
        if instruction.op == "store":
            written = [each for each in facts.effects.writes(instruction) if each in self.cells]
            stored = self._handed_over(function, [(each, args[0]) for each in written])
            return [*(f"store ptr {args[1]}, {self._place(each)}" for each in written), *stored]
        callees = facts.points_to.callees.get(instruction, ())
        given = [pair for callee in callees for pair in zip(callee.parameters, args[1:], strict=False)]
        return self._handed_over(function, [(each, value) for each, value in given if each in self.cells])

    def _handed_over(self, function: Function, pairs: Sequence[tuple[Function | Parameter | Region, str]]) -> list[str]:
        return [f"store {SLOPES} {self._code(function, '').of(value)}, {self._cell(to)}" for to, value in pairs]

    def _after(self, instruction: Instruction) -> list[str]:
        facts, nests = self._facts, self._nests
        if instruction not in nests.moving and not (instruction.op == "icmp" and instruction in nests.users):
            return []
        new = self._code(instruction.function, instruction.name)
        if instruction.op == "load":
            variables = [each for each in facts.effects.reads(instruction) if each in self.cells]
            sources = [(new.emit(f"load ptr, {self._place(each)}"), self._cell(each)) for each in variables]
        elif callees := facts.points_to.callees.get(instruction):
            sources = [(each.name, self._cell(each)) for each in callees if each in self.cells]
        else:
            slopes = new.derive(instruction)
            assert slopes
            new.define(instruction.name, slopes)
            return new.lines
        slopes = linear.NONE
        for address, cell in sources:
            test, held = new.emit(f"icmp eq ptr {instruction.args[0]}, {address}"), new.emit(f"load {SLOPES}, {cell}")
            slopes = new.emit(f"select i1 {test}, {SLOPES} {held}, {SLOPES} {slopes}")
        new.define(instruction.name, slopes)
        return new.lines

    def drive(self, loop: Loop, number: int, tallies: list[str], is_traced: bool) -> None:
        header, stem = loop.header, f"loopcast.sum{number}"
        level = self._levels[loop] = f"%{stem}.level"
        declare(self._facts.module, f"""
@{stem}.counters = internal constant [{len(tallies)} x ptr] [{", ".join(f"ptr {each}" for each in tallies)}]
@{stem}.samples = internal global [{len(tallies) * (LEVELS + 1)} x i64] zeroinitializer
""")  # fmt: skip
        self._facts.module.link_with("sums.c")
        arguments = f"ptr @{stem}.counters, i64 {len(tallies)}, ptr @{stem}.samples, i32 {self._nests.loops[loop]:d}"
        at_end(loop.entrances[0], code(f"{level} = call i32 @loopcast_sum_enter({arguments}, i32 {is_traced:d})"))
        back = split_edge(loop.latches[0], header.name, ".summed")
        new, phis = self._code(header.function, f"%{stem}"), {each.name: each for each in header.phis}
        skipped = new.emit(f"call i64 @loopcast_sum_next(i32 {level})")
        move, outer = (new.emit(f"load {SLOPES}, {source}") for source in (FIRST, SECOND))
        for phi in counters_of(self._facts, loop):
            slopes, index = phis[slopes_name(phi.name)], phi.labels.index(back.name)
            after, before = (new.as_word(value, phi.type) for value in (phi.args[index], phi.name))
            step = new.emit(f"sub i64 {after}, {before}")
            ahead = new.emit(f"mul i64 {step}, {skipped}")
            if phi.type == "ptr":
                phi.args[index] = new.emit(f"getelementptr i8, ptr {phi.args[index]}, i64 {ahead}")
            else:
                word = new.emit(f"add i64 {after}, {ahead}")
                phi.args[index] = word if phi.type == "i64" else new.emit(f"trunc i64 {word} to {phi.type}")
            moved = new.combined("add", new.combined("and", slopes.name, outer), new.scaled(move, step))
            slopes.args[slopes.labels.index(back.name)] = moved
        at_end(back, code(*new.lines))

    def leave_loops(self) -> None:
        outermost: dict[tuple[Block, Block], Loop] = {}
        for flow in self._facts.flows.values():
            for loop in flow.loops:
                for edge in flow.exits(loop) if loop in self._levels else ():
                    outermost.setdefault(edge, loop)
        for number, ((block, to), loop) in enumerate(outermost.items()):
            way_out, new = split_edge(block, to.name, ".left"), self._code(block.function, f"%loopcast.exit{number}")
            new.lines.append(f"call void @loopcast_sum_leave(i32 {self._levels[loop]})")
            running = new.emit(f"load {SLOPES}, {SECOND}")
            shadows = {slopes_name(phi.name) for phi in to.phis}
            for phi in (each for each in to.phis if each.name in shadows):
                index = phi.labels.index(way_out.name)
                phi.args[index] = new.combined("and", phi.args[index], running)
            at_end(way_out, code(*new.lines))
