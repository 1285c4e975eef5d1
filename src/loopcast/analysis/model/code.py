"""Optimised code as regions: each function and each of its loops, tied to the source blocks that they came from."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from loopcast.analysis.flow import Flow, Loop
from loopcast.analysis.graphs import reachable
from loopcast.analysis.model.assembly import Mix, read_mixes
from loopcast.analysis.model.chains import Chain, Chains
from loopcast.analysis.model.polynomials import atoms_of
from loopcast.analysis.model.values import Values
from loopcast.analysis.outline import Key
from loopcast.ir.debug import DebugInfo
from loopcast.ir.model import CALLS, Block, Function, Instruction, Module
from loopcast.ir.syntax import plain
from loopcast.ir.types import Layout, is_real, sequence

Origin = tuple[Key, ...]  # A source block, and then the block of each call through which it was inlined.
_REARRANGING = frozenset("load shufflevector insertelement extractelement getelementptr".split())
_MOST_GUARDS = 4  # Blocks before a vector loop.


class Tag(NamedTuple):
    origin: Origin
    copies: int  # The factors of all unrolling and vectorising of the loops round it, multiplied.
    number: int = 0  # Of the instruction in its block.


class Gamble(NamedTuple):
    """A branch on data."""

    source: Key
    test: Chain


class CodeBlock(NamedTuple):
    mix: dict[tuple[str, int], int]
    calls: tuple[tuple[str, int], ...]  # Each callee, and how often.
    path: Chain  # From the start of its region.
    tag: Tag | None  # None where it runs as often as its dominator.
    dominator: int  # In its region. The first block is its own.
    gambles: tuple[Gamble, ...]  # Other than the ways out of its loop.


@dataclass(frozen=True)
class Region:
    """A function or a loop, without the loops in it."""

    parent: int | None  # In its function's list.
    tag: Tag  # That of a loop names some block of the source loop.
    blocks: list[CodeBlock]
    recurrence: Chain
    width: int = 1  # The source iterations in one of its own.
    is_vector: bool = False
    is_refused: bool = False  # A version that the test before it, of whether arrays overlap, will not choose.
    needs: frozenset[Origin] = frozenset()  # What every iteration runs.
    restarts: bool = False  # Its recurrence begins anew at each entry, so one entry can overlap the next.
    ending: Gamble | None = None  # A way out that tests what the loop or the one round it loads.


class Code(NamedTuple):
    functions: dict[str, list[Region]]  # The function's own region is the first.
    inlined: frozenset[str]  # The functions that are inlined somewhere.


def _component(bits: int) -> tuple[int, int]:
    """The first of the numbers that LLVM packs into a discriminator, and the rest."""
    if bits & 1:
        return 0, bits >> 1
    if bits & 0x40:
        return (bits >> 2) & 0xFE0 | (bits >> 1) & 0x1F, bits >> 14
    return (bits >> 1) & 0x1F, bits >> 7


def read_code(module: Module, assembly: str, blocks: Sequence[Key]) -> Code:
    """`module` is a unit from `transform.tagging`, optimised. `blocks` is the list that came with it."""
    debug, layout = DebugInfo(module), Layout(module.structs)
    mixes = read_mixes(assembly, {plain(each.name): set(map(plain, each.blocks)) for each in module.defined()})

    @cache
    def tag_at(location: str) -> Tag | None:
        fields = debug.fields(location)
        if fields.get("line", "0") == "0":
            return None
        outer = tag_at(fields["inlinedAt"]) if "inlinedAt" in fields else Tag((), 1)
        copies = _component(_component(int(debug.fields(fields["scope"]).get("discriminator", 0)))[1])[0]
        return (
            Tag((blocks[int(fields["line"]) - 1], *outer.origin), copies or 1, int(fields.get("column", 0)))
            if outer
            else None
        )

    entries = dict(reversed(blocks))
    functions, inlined = {}, set[str]()
    for function in module.defined():
        if entry := entries.get(name := unshared(function.name)):
            own = {block: mixes[plain(function.name), plain(block.name)] for block in function.blocks.values()}
            tags = {
                each: tag for each in function.instructions() if each.op != "phi" and (tag := tag_at(each.location))
            }
            functions[name] = _Reader(function, layout, own, tags).regions(Tag(((name, entry),), 1))
            inlined |= {key[0] for tag in set(tags.values()) for key in tag.origin[:-1]}
    return Code(functions, frozenset(inlined))


def unshared(name: str) -> str:
    """A function's name before `transform.split` let other units call it."""
    return name.replace(".shared", "")


class _Reader:
    def __init__(
        self, function: Function, layout: Layout, mixes: dict[Block, Mix], tags: dict[Instruction, Tag]
    ) -> None:
        self._flow, self._mixes, self._tags = Flow(function), mixes, tags
        self._values = Values(self._flow, layout)
        self._forks = {block: self._forks_on_data(block) for block in self._flow.order}
        has_fused = any(name == "fused" for mix in mixes.values() for name, _ in mix)
        self._chains = Chains(
            self._flow, self._values, has_fused, {each for forks in self._forks.values() for each in forks}
        )

    def regions(self, entry: Tag) -> list[Region]:
        numbers: dict[Loop | None, int] = {loop: number for number, loop in enumerate([None, *self._flow.loops])}
        regions = [self._region(None, None, entry)]
        for loop in self._flow.loops:
            own = [each for block in self._own(loop) for each in block.instructions]
            tests = [block.terminator for block in (*loop.latches, *(block for block, _ in self._flow.exits(loop)))]
            tag = next((self._tags[each] for each in (*tests, *own) if each in self._tags), entry)
            regions.append(self._region(loop, numbers[loop.parent], tag))
        return regions

    def _own(self, loop: Loop | None) -> list[Block]:
        return [block for block in (loop.blocks if loop else self._flow.order) if self._flow.loop_of.get(block) is loop]

    def _region(self, loop: Loop | None, parent: int | None, tag: Tag) -> Region:
        flow, own = self._flow, self._own(loop)
        numbers, blocks, needs = {block: number for number, block in enumerate(own)}, [], set()
        for block, path in zip(own, self._chains.through(own), strict=True):
            dominator = flow.dominator[block] if block is not own[0] else block
            while dominator not in numbers:
                dominator = flow.dominator[dominator]
            is_certain = block is own[0] or bool(loop and all(flow.dominates(block, latch) for latch in loop.latches))
            if is_certain:
                accesses = (each for each in block.instructions if each.op in ("load", "store"))
                needs |= {self._tags[each].origin for each in accesses if each in self._tags}
            gambles = tuple(
                filter(None, map(self._gamble, {each.args[0]: each for each in self._forks[block]}.values()))
            )
            anchor = None if is_certain else self._anchor(block)
            mix = {kind: count for kind, count in self._mixes[block].items() if kind[0][0] != "@"}
            calls = tuple((unshared(name), count) for (name, _), count in self._mixes[block].items() if name[0] == "@")
            blocks.append(CodeBlock(mix, calls, path, anchor, numbers[dominator], gambles))
        recurrence, first = self._chains.round([each for block in own for each in block.instructions], loop)
        restarts = bool(loop and first and not self._is_carried_outside(first, loop))
        is_vector = bool(loop and "vector.body" in loop.header.name)
        is_refused = bool(loop and (self._overlaps(loop) if is_vector else ".lver.orig" in loop.header.name))
        return Region(
            parent, tag, blocks, recurrence, self._width(own, tag), is_vector, is_refused, frozenset(needs), restarts,
            self._end_on_data(loop) if loop else None,
        )  # fmt: skip

    def _gamble(self, fork: Instruction) -> Gamble | None:
        test = self._flow.instruction(fork.args[0]) or fork
        tag = next(filter(None, map(self._tags.get, (fork, test) if fork.op != "select" else (test, fork))), None)
        return Gamble(tag.origin[0], self._chains.to_test(fork)) if tag else None

    def _end_on_data(self, loop: Loop) -> Gamble | None:
        for end in (block.terminator for block, _ in self._flow.exits(loop) if block.terminator.op == "br"):
            if self._tests_data(end, loop) or (loop.parent and self._tests_data(end, loop.parent)):
                return self._gamble(end)
        return None

    def _is_carried_outside(self, phi: Instruction, loop: Loop) -> bool:
        def sources(each: Instruction) -> list[Instruction]:
            return (
                list(filter(None, map(self._flow.instruction, each.args)))
                if each.op in ("phi", "insertelement")
                else []
            )

        return bool(
            loop.parent and is_real(phi.type) and not reachable([phi], sources).isdisjoint(loop.parent.header.phis)
        )

    def _width(self, blocks: list[Block], loop: Tag) -> int:
        """The loop's tag says too much if a loop outside was unrolled too, so the copies of its code are counted."""
        lanes: Counter[tuple[Tag, str]] = Counter()
        for each in (each for block in blocks for each in block.instructions if each.op not in _REARRANGING):
            if (tag := self._tags.get(each)) and tag.copies == loop.copies:
                shape = sequence(each.types[0] if each.op == "store" else each.type)
                lanes[tag, each.op] += shape[0] if shape else 1
        most = min(max(lanes.values(), default=1), loop.copies)
        return next(width for width in range(most, 0, -1) if loop.copies % width == 0)

    def _anchor(self, block: Block) -> Tag | None:
        """Stores and calls are never moved to where they would run more often, and loads seldom."""
        for kinds in (CALLS | {"store"}, {"load"}, None):
            chosen = (each for each in block.instructions if (not kinds or each.op in kinds) and each in self._tags)
            real = [
                self._tags[each]._replace(number=0)
                for each in chosen
                if not each.args or not each.args[0].startswith("@llvm.")
            ]
            if real:
                return Counter(real).most_common(1)[0][0]
        return None

    def _forks_on_data(self, block: Block) -> list[Instruction]:
        """Its branch, and its selects if the assembly shows that code generation made branches of them."""
        loop, end = self._flow.loop_of.get(block), block.terminator
        forks = [each for each in block.instructions if each.op == "select" and each.types[0] == "i1"]
        forks *= self._mixes[block]["fork", 0] > len(end.labels[1:])
        if (
            end.op in ("br", "switch")
            and end.labels[1:]
            and (not loop or loop.members.issuperset(self._flow.successors[block]))
        ):
            forks.append(end)
        return [each for each in forks if self._tests_data(each, loop)]

    def _tests_data(self, branch: Instruction, loop: Loop | None) -> bool:
        def parts(test: Instruction) -> list[Instruction]:
            joins = test.op in ("and", "or", "xor", "select", "freeze")
            return list(filter(None, map(self._flow.instruction, test.args[: 1 if test is branch else 3 * joins])))

        tests = [each for each in reachable([branch], parts) if each.op in ("fcmp", "icmp", "switch")]
        return any(
            each.op == "fcmp" or (loop and any(self._values.is_data(self._values.of(arg), loop) for arg in each.args))
            for each in tests
        )

    def _overlaps(self, loop: Loop) -> bool:
        """Whether the test before a vector loop compares two ranges of one array, of which one holds the other.

        That is so where one is a single element that moves with the other, or where LLVM has widened both to cover
        all iterations of the loop outside.
        """
        guards = [self._flow.dominator[loop.header]]
        while len(guards) < _MOST_GUARDS and self._flow.loop_of.get(guards[-1]) is loop.parent:
            guards.append(self._flow.dominator[guards[-1]])

        def parts(each: Instruction) -> list[Instruction]:
            return [] if each.op in ("icmp", "phi") else list(filter(None, map(self._flow.instruction, each.args)))

        for test in reachable([each.terminator for each in guards], parts):
            if test.op == "icmp" and re.search(r"%bound[01]", test.name):
                first, second = (self._base(arg) for arg in test.args)
                is_widened = loop.parent and test.block not in loop.parent.members
                if first == second and (is_widened or self._reads_one_element(loop, first)):
                    return True
        return False

    def _base(self, pointer: str) -> object:
        while (step := self._flow.instruction(pointer)) and step.op in ("getelementptr", "phi"):
            if step.op == "phi":
                return frozenset(atoms_of(self._values.of(pointer)))
            pointer = step.args[0]
        return found[0] if (found := re.search(r"@[\w.$]+", pointer)) else pointer

    def _reads_one_element(self, loop: Loop, base: object) -> bool:
        loads = [each for block in (*loop.entrances, *loop.blocks) for each in block.instructions if each.op == "load"]
        return any(each.type[0] != "<" and self._base(each.args[0]) == base for each in loads)
