"""The run as one tree of loops and calls, in which each access has a number for its stride in each loop.

Strides are often unknown before the run: `a[i * n + j]`. Where `n` also bounds a loop, the counts give its value.
Otherwise the array is taken to be dense.
"""

from collections import defaultdict
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from math import prod

from loopcast.analysis.model.accesses import Access, Accesses, Call, Scope
from loopcast.analysis.model.polynomials import Frozen, Polynomial, atom, atoms_of, constant, frozen, plus, substituted
from loopcast.analysis.model.values import Atom
from loopcast.analysis.outline import Key
from loopcast.timing.workload import Workload

_NEGLIGIBLE = 2e-4  # Part of all work under which a loop or call is left out, unless it copies memory.
_MOST_NODES, _DEEPEST = 4000, 100


@dataclass(eq=False)
class Node:
    """A loop, or a call as a loop of one iteration, in one chain of calls."""

    place: Key  # The loop or function of the optimised code that holds it.
    entries: float
    trips: float
    bounds: frozenset["Node"] = frozenset()  # The loops outside on whose counters its trips depend.
    children: list["Node"] = field(default_factory=list)
    sweeps: list["Sweep"] = field(default_factory=list)


@dataclass
class Sweep:
    access: Access
    times: float  # In the whole run.
    address: Polynomial
    length: Polynomial | None
    base: object = None
    offset: float = 0.0
    strides: dict[Node, float] = field(default_factory=dict)
    jumps: frozenset[Node] = frozenset()  # The loops in which it goes to places that cannot be foreseen.
    size: float | None = None  # Its `length`, if that is known.


@dataclass
class _Frame:
    function: str
    share: float  # Of the function's calls.
    parameters: dict[str, Polynomial]
    pointees: dict[object, Polynomial]
    around: tuple[Node, ...]
    loops: dict[str, tuple[Node, ...]] = field(default_factory=dict)  # Each with those round it.
    values: dict[int, Polynomial] = field(default_factory=dict)


class Nests:
    def __init__(self, accesses: Accesses, load: Workload, places: Container[Key]) -> None:
        self._functions, self._load, self._places = accesses.functions, load, places
        self._numbers: dict[object, int] = {}
        self._counters: dict[int, Node] = {}
        self._moves: dict[int, frozenset[Node]] = {}  # The loops in which a symbol changes.
        self._known: dict[int, float] = {}
        self._loaded: dict[int, Frozen] = {}  # The address of each symbol that is a load.
        self._rows: dict[int, Polynomial] = {}  # What stands for a load of where a row begins.
        self._endings: list[tuple[Node, float, Polynomial]] = []
        self._sweeps: list[Sweep] = []
        self._calling: list[str] = []
        self._nodes = 0
        self._copying = load.inclusive(
            {key: load.counts[key] for key, block in load.outline.blocks.items() if block.bulk}
        )
        self.root = Node(("@main", load.outline.entries["@main"].target), 1, 1)
        self._enter(_Frame("@main", 1.0, {}, {}, (self.root,)), self._functions["@main"][1], (self.root,))
        self._solve_endings()
        self._sweeps.sort(key=lambda sweep: -sweep.times)
        for sweep in self._sweeps:
            self._guess_strides(sweep)
        for sweep in self._sweeps:
            self._settle(sweep)

    def _symbol(self, identity: object, moves: frozenset[Node] = frozenset()) -> int:
        number = self._numbers.setdefault(identity, len(self._numbers))
        self._moves[number] = moves
        return number

    def _counter(self, node: Node) -> int:
        self._counters[number := self._symbol(node, frozenset([node]))] = node
        return number

    def _trips(self, loop: Key) -> float:
        return self._load.counts[self._load.outline.loops[loop].body] / (self._load.entries(loop) or 1)

    def _value_of(self, frame: _Frame) -> Callable[[int], Polynomial]:
        atoms = self._functions[frame.function][0]

        def value(number: int) -> Polynomial:
            if number not in frame.values:
                frame.values[number] = evaluate(atoms[number])
            return frame.values[number]

        def evaluate(each: Atom) -> Polynomial:
            if each.kind == "parameter" and each.name in frame.parameters:
                return frame.parameters[each.name]
            if each.kind == "counter" and each.loop in frame.loops:
                return atom(self._counter(frame.loops[each.loop][-1]))
            if each.kind in ("counter", "trips"):
                return constant(self._trips((frame.function, each.loop)))
            if each.kind == "load":
                address = substituted(each.address, value)
                moves = frozenset(node for number in atoms_of(address) for node in self._moves[number])
                symbol = self._symbol(key := frozen(address), moves)
                self._loaded[symbol] = key
                return frame.pointees.get(key) or self._rows.get(symbol) or atom(symbol)
            if each.kind == "object":
                return atom(self._symbol(each.name if each.name[0] == "@" else (frame.function, each.name)))
            # Beyond its loop, a value still differs in each iteration of those round that.
            outer = (key[1] for key in self._load.around((frame.function, each.loop))) if each.loop else ()
            around = next(filter(None, map(frame.loops.get, outer)), frame.around)
            return atom(self._symbol((around[-1], each.name), frozenset(around)))

        return value

    def _enter(self, frame: _Frame, scope: Scope, around: tuple[Node, ...]) -> None:
        node, value, counts, function = around[-1], self._value_of(frame), self._load.counts, frame.function
        self._nodes += 1
        for access in scope.accesses:
            if times := frame.share * max(counts[function, block] for block in access.blocks):
                length = substituted(access.length, value) if access.length else None
                node.sweeps.append(Sweep(access, times, substituted(access.address, value), length))
        self._sweeps += node.sweeps
        for inner in scope.inner if self._nodes < _MOST_NODES and len(around) < _DEEPEST else ():
            if isinstance(inner, Call):
                self._call(frame, inner, around)
                continue
            key = function, inner.header
            if entries := self._load.entries(key):
                child = Node(key if key in self._places else node.place, frame.share * entries, self._trips(key))
                frame.loops[inner.header] = (*around, child)
                if (ending := substituted(inner.ending or (), value)) and not self._joins_rows(
                    frame, node, child, ending
                ):
                    self._endings.append((child, counts[key] / entries - 1, ending))
                    direct = frozenset(filter(None, map(self._counters.get, atoms_of(ending)))) - {child}
                    child.bounds = direct.union(*(each.bounds for each in direct))
                if self._matters(frame.share * self._load.loop_work[key], self._copying[0][key]):
                    node.children.append(child)
                    self._enter(frame, inner, (*around, child))
                del frame.loops[inner.header]
                frame.values.clear()  # Beyond the loop, its counter stands for its trips.

    def _joins_rows(self, frame: _Frame, outer: Node, loop: Node, ending: Polynomial) -> bool:
        """A loop from `start[i]` to `start[i + 1]` goes on where it left off, so `start[i]` is about `i` rows."""
        counter = self._numbers.get(outer)
        loads = {term[0]: dict(self._loaded[term[0]]) for term in ending if term[:1] and term[0] in self._loaded}
        moving = sorted((each for each in loads if (counter,) in loads[each]), key=lambda at: loads[at].get((), 0))
        if counter is None or len(moving) != 2:
            return False
        first, last = (loads[each] for each in moving)
        if plus(last, first, -1) != constant(first[counter,]):
            return False
        self._rows[moving[0]] = {(counter,): loop.trips}
        frame.values.clear()
        return True

    def _matters(self, work: float, copies: float) -> bool:
        return work > _NEGLIGIBLE * self._load.total or copies > 0

    def _call(self, frame: _Frame, call: Call, around: tuple[Node, ...]) -> None:
        if call.callee not in self._functions:
            return
        load, block, scope = self._load, (frame.function, call.block), self._functions[call.callee][1]
        entry, value = (call.callee, scope.header), self._value_of(frame)
        times = min(frame.share * load.counts[block], load.counts[entry])
        if (
            times
            and call.callee not in self._calling
            and self._matters(frame.share * load.block_work[block], self._copying[1][block])
        ):
            child = Node(entry if entry in self._places else around[-1].place, times, 1)
            around[-1].children.append(child)
            parameters = {name: substituted(each, value) for name, each in call.arguments.items()}
            pointees = frame.pointees | {
                frozen(parameters[name]): substituted(each, value) for name, each in call.pointees.items()
            }
            self._calling.append(call.callee)
            self._enter(
                _Frame(call.callee, times / load.counts[entry], parameters, pointees, (*around, child)),
                scope,
                (*around, child),
            )
            self._calling.pop()

    def _with_known(self, polynomial: Polynomial, counters: dict[Node, float] | None = None) -> Polynomial:
        """With `counters`, those that it does not give are taken at their middle."""
        total: Polynomial = defaultdict(float)
        for term, factor in polynomial.items():
            rest = []
            for each in term:
                if each in self._known:
                    factor *= self._known[each]
                elif counters is not None and (node := self._counters.get(each)):
                    factor *= counters.get(node, (node.trips - 1) / 2)
                else:
                    rest.append(each)
            total[tuple(rest)] += factor
        return {term: factor for term, factor in total.items() if factor}

    def _solve(self, polynomial: Polynomial, equals: float) -> bool:
        """If it has one unknown, in one power."""
        terms = [term for term in polynomial if term]
        if len(terms) != 1 or len(set(terms[0])) != 1:
            return False
        power = (equals - polynomial.get((), 0)) / polynomial[terms[0]]
        if power >= 0:
            self._known[terms[0][0]] = round(power ** (1 / len(terms[0])))
        return power >= 0

    def _solve_endings(self) -> None:
        """Rectangular loops come first, since they are exact, and among those the busiest."""
        self._endings.sort(
            key=lambda each: (len(atoms_of(each[2]) & self._counters.keys()), -each[0].entries * each[1])
        )
        for loop, last, ending in self._endings * 2:
            if len(atoms_of(ending) - self._counters.keys() - self._known.keys()) == 1:
                self._solve(self._with_known(ending, {loop: last}), 0)

    def _by_counter(self, address: Polynomial) -> tuple[dict[Node, Polynomial], Polynomial]:
        """Each loop's stride, and the rest."""
        strides: dict[Node, Polynomial] = {}
        rest: Polynomial = {}
        for term, factor in self._with_known(address).items():
            nodes = [self._counters[each] for each in term if each in self._counters]
            if not nodes:
                rest[term] = factor
                continue
            others = tuple(each for each in term if each not in self._counters)
            for at, node in enumerate(nodes):
                # In a product of counters, the others are taken at their middle.
                part = factor * prod(each.trips / 2 for each in nodes[:at] + nodes[at + 1 :]) if nodes[1:] else factor
                strides[node] = plus(strides.get(node, {}), {others: part})
        return strides, rest

    def _guess_strides(self, sweep: Sweep) -> None:
        if any(len(term) > 1 for term in sweep.address):
            strides = self._by_counter(sweep.address)[0]
            for node, dense in _dense(sweep, strides).items():
                self._solve(self._with_known(strides[node]), dense)

    def _settle(self, sweep: Sweep) -> None:
        strides, rest = self._by_counter(sweep.address)
        sweep.offset, sweep.base, sweep.strides = rest.pop((), 0.0), frozen(rest), _dense(sweep, strides)
        sweep.jumps = frozenset(node for each in atoms_of(rest) for node in self._moves[each])
        if sweep.length and not atoms_of(length := self._with_known(sweep.length, {})):
            sweep.size = max(length.get((), 0.0), 1.0)


def _dense(sweep: Sweep, strides: dict[Node, Polynomial]) -> dict[Node, float]:
    """Each unknown stride is taken to be just as long as all the shorter ones reach."""
    known = {node: stride[()] for node, stride in strides.items() if stride and not any(stride)}
    if unknown := [node for node, stride in strides.items() if any(stride)]:
        reach = max(
            [abs(stride) * node.trips for node, stride in known.items()] + [size for _, size in sweep.access.spans]
        )
        for node in sorted(unknown, key=lambda each: (max(map(len, strides[each])), max(strides[each]))):
            known[node] = reach
            reach *= max(node.trips, 1)
    return known
