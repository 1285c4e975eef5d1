"""The executables that are made from a program."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from loopcast.analysis.model.accesses import allocation_sites
from loopcast.analysis.outline import Key, Outline, key_of, outline
from loopcast.analysis.skeleton import Skeleton, Skeletons
from loopcast.analysis.slice import Depth
from loopcast.ir.model import Module
from loopcast.transform import counting, sample
from loopcast.transform import tracer as tracing
from loopcast.transform.counting import Counting
from loopcast.transform.sizes import report_sizes
from loopcast.workflows import formulas, probes
from loopcast.workflows.probes import add_probes
from loopcast.workflows.program import Program, Variant


def plain(program: Program) -> Path:
    """The program unchanged, but able to run confined."""
    timed = program.timed
    return timed.variant(("program",), lambda: (timed.module, None)).executable


def minicore(program: Program, depth: Depth) -> Variant[tuple[Counting, Outline]]:
    def make() -> tuple[Module, Counting]:
        module, counters = counting.minicore(program.slice(depth))
        add_probes(module, formulas.summary(program, program.slice(depth).graph).probes)
        report_sizes(module, allocation_sites(program.slice(depth).graph), probes.WORDS)
        return module, counters

    made = program.variant(("minicore", depth), make, ["memory.c"], bare=True)
    with program.workshop.aside(made.soonest):
        outlined = program.cached(("outline", depth), lambda: outline(program.slice(depth)))
    return Variant(made.build, (made.data, outlined), made.draft)


def cut_branches(program: Program, depth: Depth) -> set[Key]:
    return program.cached(("cuts", depth), lambda: {key_of(branch.block) for branch in program.slice(depth).cuts})


def tracer(program: Program, depth: Depth, loops: list[Key], parts: dict[Key, int]) -> Variant[None]:
    def make() -> tuple[Module, None]:
        return tracing.tracer(program.slice(depth), loops, parts), None

    made = program.variant(("tracer", depth, loops, parts), make, ["memory.c", "trace.c"], bare=True)
    made.soonest()
    return made


class Samplers:
    """Samplers of one program, for any choice of loops. The `settled` ones are told their iterations."""

    def __init__(
        self,
        program: Program,
        depth: Depth,
        settled: list[Key],
        decisive: list[Key],
        strict: bool,
        repeating: Sequence[Key] = (),
    ) -> None:
        self._program, self._depth = program.timed, depth
        self._settled, self._decisive, self._strict, self._repeating = settled, decisive, strict, repeating
        self._key = (depth, settled, decisive, strict, repeating)
        self._made: dict[Key, Skeleton | None] = {}

    @cached_property
    def _skeletons(self) -> Skeletons:
        return Skeletons(self._program.slice(self._depth), self._decisive, self._strict)

    def _skeleton(self, key: Key) -> Skeleton | None:
        if key not in self._made:
            loops = self._program.slice(self._depth).graph.calls.inductions
            loop = next((loop for loop in loops if key_of(loop.header) == key), None)
            self._made[key] = self._skeletons.of(loop, key in self._settled, key in self._repeating) if loop else None
        return self._made[key]

    def skeleton_work(self, key: Key) -> dict[Key, float] | None:
        def compute() -> dict[Key, float] | None:
            skeleton = self._skeleton(key)
            return {key_of(block): work for block, work in skeleton.work.items() if work} if skeleton else None

        return self._program.cached(("skeleton", self._key, key), compute)

    def build(self, loops: list[Key], watched: list[Key], *, observes: bool = False) -> Variant[sample.Sampling]:
        def make() -> tuple[Module, sample.Sampling]:
            piece, module = self._program.slice(self._depth), self._program.specialised()
            skeletons = [skeleton for key in loops if (skeleton := self._skeleton(key))]
            return module, sample.sampler(module, piece, skeletons, self._settled, watched, observes)

        parts = ["sample.c", "touch.c"] * bool(loops) + ["steps.c"] * bool(watched)
        return self._program.variant(("sampler", self._key, loops, watched, observes), make, parts)
