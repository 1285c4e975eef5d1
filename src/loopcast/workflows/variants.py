"""The executables that are made from a program."""

from pathlib import Path

from loopcast.analysis.outline import Key, Outline, key_of, outline
from loopcast.analysis.skeleton import Skeleton, Skeletons
from loopcast.analysis.slice import Depth
from loopcast.ir.model import Module
from loopcast.transform import counting, sample
from loopcast.transform.counting import Counting
from loopcast.transform.shrink import limit_sites
from loopcast.workflows.program import Program, Variant


def plain(program: Program) -> Path:
    """The program unchanged, but able to run confined."""
    timed = program.timed
    return timed.variant(("program",), lambda: (timed.module, None)).executable


def profile(program: Program) -> Variant[Counting]:
    def make() -> tuple[Module, Counting]:
        module = program.module.copy()
        return module, counting.profile(module)

    return program.variant(("profile",), make)


def minicore(program: Program, depth: Depth) -> Variant[tuple[Counting, Outline]]:
    def make() -> tuple[Module, tuple[Counting, Outline]]:
        module, counters = counting.minicore(program.slice(depth))
        return module, (counters, outline(program.slice(depth)))

    return program.variant(("minicore", depth), make, ["memory.c"], bare=True)


def cut_branches(program: Program, depth: Depth) -> set[Key]:
    return program.cached(
        ("cuts", depth), lambda: {key_of(branch.block) for branch in program.slice(depth).cuts}
    )


def tracer(program: Program, depth: Depth, loops: list[Key]) -> Path:
    def make() -> tuple[Module, None]:
        return counting.tracer(program.slice(depth), loops), None

    return program.variant(("tracer", depth, loops), make, ["memory.c", "trace.c"], bare=True).executable


class Samplers:
    """Samplers of one program, for any choice of loops."""

    def __init__(self, program: Program, depth: Depth, decisive: list[Key], strict: bool) -> None:
        self._program, self._depth, self._choices = program.timed, depth, (decisive, strict)
        self._skeletons: Skeletons | None = None

    def _skeleton(self, key: Key) -> Skeleton | None:
        piece = self._program.slice(self._depth)
        self._skeletons = self._skeletons or Skeletons(piece, *self._choices)
        loop = next((loop for loop in piece.graph.calls.inductions if key_of(loop.header) == key), None)
        return loop and self._skeletons.of(loop)

    def skeleton_work(self, key: Key) -> dict[Key, float] | None:
        def compute() -> dict[Key, float] | None:
            skeleton = self._skeleton(key)
            return skeleton and {key_of(block): work for block, work in skeleton.work.items()}

        return self._program.cached(("skeleton", self._depth, self._choices, key), compute)

    def build(self, loops: list[Key], settled: list[Key], watched: list[Key]) -> Variant[list[Key]]:
        """Its data lists the loops whose iterations the run is told."""

        def make() -> tuple[Module, list[Key]]:
            piece, module = self._program.slice(self._depth), self._program.specialised()
            skeletons = [skeleton for key in loops if (skeleton := self._skeleton(key))]
            sample.sampler(module, piece, skeletons, settled, watched)
            return module, [*map(key_of, limit_sites(piece))]

        name = ("sampler", self._depth, self._choices, loops, settled, watched)
        return self._program.variant(name, make, ["sample.c", "touch.c"])
