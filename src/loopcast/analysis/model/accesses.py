"""What each function reads and writes in each of its source loops, and which library calls it makes."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from loopcast.analysis.dependence import Dependence
from loopcast.analysis.flow import Loop
from loopcast.analysis.frequency import is_bulk
from loopcast.analysis.model.polynomials import Frozen, frozen
from loopcast.analysis.model.values import Atom, Values
from loopcast.analysis.outline import Key, key_of
from loopcast.analysis.regions import FAR, Region
from loopcast.ir.constants import string_at
from loopcast.ir.debug import DebugInfo, Place
from loopcast.ir.model import CALLS, Function, Instruction
from loopcast.ir.syntax import integer, plain

_TINY = 256  # Bytes. Such variables stay in the first cache, and take no room to speak of.
MOST_SITES = 2048
_MEMORY_CALL = re.compile(r"@(llvm\.)?mem(set|cpy|move)\b")
_CONVERSION = re.compile(r"%[-+ #0-9.*hlLzjt]*([a-zA-Z])")
_WHOLE_NUMBER = 0.25  # Of the time to print a real one.


class Site(NamedTuple):
    """An instruction."""

    block: Key
    number: int


class Array(NamedTuple):
    """An object, or one member of a COMMON block."""

    number: int
    start: int
    size: int  # 0 if it is not known before the run.
    site: int | None  # Among the `allocation_sites`.


@dataclass
class Access:
    """Those of one loop that lie at fixed distances from one another."""

    site: Site  # Of the first.
    address: Frozen  # Without its constant.
    arrays: frozenset[Array]
    spans: set[tuple[int, int]] = field(default_factory=set)  # Offset and size. A size of 0 stands for `length`.
    blocks: set[str] = field(default_factory=set)
    reads: bool = False
    writes: bool = False
    length: Frozen | None = None  # None for all of the array.


class Call(NamedTuple):
    block: str
    callee: str
    arguments: dict[str, Frozen]  # By parameter.
    pointees: dict[str, Frozen]  # What is behind those that pass a number by reference.


@dataclass
class Scope:
    """A function or a loop, without the loops in it."""

    header: str
    ending: Frozen | None = None
    accesses: list[Access] = field(default_factory=list)
    inner: list["Scope | Call"] = field(default_factory=list)


class LibraryCall(NamedTuple):
    """One whose time the machine file cannot give. `sweep` goes through its arrays about once."""

    site: Site
    name: str
    place: Place | None
    kind: Literal["output", "sweep", "unknown"]
    numbers: float  # That it converts to or from text.
    arrays: frozenset[Array]

    @property
    def block(self) -> Key:
        return self.site.block


@dataclass(frozen=True)
class Accesses:
    functions: dict[str, tuple[list[Atom], Scope]]
    library_calls: list[LibraryCall]


def allocation_sites(facts: Dependence) -> list[Instruction]:
    calls = (each for flow in facts.flows.values() for block in flow.order for each in block.instructions)
    return [each for each in calls if each.op in CALLS and facts.effects.roles(each) & {"allocate", "map"}][:MOST_SITES]


def find_accesses(facts: Dependence, only: Container[str] | None = None) -> Accesses:
    finder, functions = _Finder(facts), (each for each in facts.flows if only is None or each.name in only)
    return Accesses({function.name: finder.in_function(function) for function in functions}, finder.library_calls)


class _Finder:
    def __init__(self, facts: Dependence) -> None:
        self._facts, self._layout, self._debug = facts, facts.points_to.layout, DebugInfo(facts.module)
        self._sites = {call: number for number, call in enumerate(allocation_sites(facts))}
        self.library_calls: list[LibraryCall] = []

    def in_function(self, function: Function) -> tuple[list[Atom], Scope]:
        flow = self._facts.flows[function]
        values, scopes = Values(flow, self._layout), dict[Loop | None, Scope]({None: Scope(function.entry.name)})
        groups: dict[object, Access] = {}

        def add(at: Instruction, pointer: str, size: int, writes: bool, length: Frozen | None = None) -> None:
            arrays = self._arrays(each.reach(size or None) for each in self._facts.points_to.of(at, pointer))
            if all(0 < each.size <= _TINY for each in arrays):
                return
            address, loop = dict(values.of(pointer)), flow.loop_of.get(at.block)
            offset = int(address.pop((), 0))
            if (key := (loop, frozen(address), arrays, None if size else (at, writes))) not in groups:
                groups[key] = Access(_site(at), key[1], arrays, length=length)
                scopes[loop].accesses.append(groups[key])
            access = groups[key]
            access.spans.add((offset, size))
            access.blocks.add(at.block.name)
            access.reads |= not writes
            access.writes |= writes

        for block in flow.order:
            loop = flow.loop_of.get(block)
            if loop and loop.header is block:
                ending = values.ending(loop)
                scopes[loop] = Scope(block.name, frozen(ending) if ending else None)
                scopes[loop.parent].inner.append(scopes[loop])
            for each in block.instructions:
                if each.op in ("load", "store"):
                    is_store = each.op == "store"
                    add(each, each.args[-1], self._layout.size(each.types[0] if is_store else each.type) or 1, is_store)
                elif each.op in CALLS and _MEMORY_CALL.match(each.args[0]):
                    size, length = integer(each.args[3]) or 0, frozen(values.of(each.args[3]))
                    for at in (1,) if "set" in each.args[0] else (1, 2):
                        add(each, each.args[at], size, at == 1, length)
                elif each.op in CALLS:
                    callees = self._facts.calls.targets.get(each, [])
                    scopes[loop].inner += [_call(values, each, callee) for callee in callees]
                    self._note_library_call(each)
        return values.atoms, scopes[None]

    def _arrays(self, regions: Iterable[Region]) -> frozenset[Array]:
        arrays = set()
        for region in regions:
            target = self._facts.objects[region.target]
            is_fixed = target.type and not (target.site and target.site.args)
            size = self._layout.size(target.type) if is_fixed else 0
            if is_fixed and region.high < FAR and not region.period:
                arrays.add(Array(region.target, region.low, min(region.high - region.low, size), None))
            elif is_fixed and not region.stride and region.size < _TINY and not target.site:
                arrays.add(Array(region.target, region.offset, region.size, None))
            elif not target.function:
                arrays.add(Array(region.target, 0, size, self._sites.get(target.site) if target.site else None))
        return frozenset(arrays)

    def _note_library_call(self, call: Instruction) -> None:
        facts, name = self._facts, plain(call.args[0]) if call.args[0][0] == "@" else "a call through a pointer"
        roles, kind = facts.effects.roles(call), _library_kind(facts, call)
        if not kind or name.startswith("llvm.") or "command" in roles:
            return
        text = next(filter(None, (string_at(facts.module, each) for each in call.args[1:3])), "")
        conversions = _CONVERSION.findall(text) if re.search("printf|scanf", name) else []
        numbers = sum(1 if each in "eEfgGa" else _WHOLE_NUMBER for each in conversions) or 1
        is_bulky = is_bulk(facts, call) or name in ("fread", "read") or "InputDescriptor" in name
        touched = self._arrays([*facts.effects.reads(call), *facts.effects.writes(call)] if is_bulky else [])
        arrays = frozenset(
            each for each in touched if each.size or each.site is not None or facts.objects[each.number].site
        )
        self.library_calls.append(LibraryCall(_site(call), name, self._debug.place(call), kind, numbers, arrays))


def _site(instruction: Instruction) -> Site:
    return Site(key_of(instruction.block), instruction.block.instructions.index(instruction))


def _library_kind(facts: Dependence, call: Instruction) -> Literal["output", "sweep", "unknown"] | None:
    roles, name = facts.effects.roles(call), call.args[0]
    if roles & {"output", "input", "item", "begin output", "begin input"} or re.search("s[n]?printf", name):
        return "output"
    # Those of the C++ library that the table leaves out make streams and locales, which is quick.
    if not roles or not is_bulk(facts, call) or name.startswith(("@_ZNS", "@_ZNKS", "@_ZSt")):
        return None
    return "sweep" if name.startswith("@_FortranA") and "Matmul" not in name and "unknown" not in roles else "unknown"


def _call(values: Values, call: Instruction, callee: Function) -> Call:
    pairs = (
        list(zip(callee.parameters, call.args[1:], strict=False))
        if call.args[0][0] == "%" or call.args[0] == callee.name
        else []
    )
    behind = {each.name: values.stored(value, call) for each, value in pairs}
    return Call(
        call.block.name, callee.name, {each.name: frozen(values.of(value)) for each, value in pairs},
        {name: frozen(values.of(value)) for name, value in behind.items() if value},
    )  # fmt: skip
