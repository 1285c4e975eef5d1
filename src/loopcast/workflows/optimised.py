"""What the model needs to know of a build, found once and kept in the cache, and a run's costs from it."""

from collections.abc import Collection

from loopcast.analysis.model.accesses import Accesses, find_accesses
from loopcast.analysis.model.code import Code, read_code
from loopcast.analysis.slice import Depth
from loopcast.errors import InputError
from loopcast.ir.printer import print_module
from loopcast.ir.reader import read_module
from loopcast.results.machine import Machine
from loopcast.timing.model.costs import Costs, Memory, costs
from loopcast.timing.model.habits import UNSEEN, Habits
from loopcast.timing.workload import Workload
from loopcast.toolchain import optimised
from loopcast.transform.sizes import read_sizes
from loopcast.transform.split import split
from loopcast.transform.tagging import tagged
from loopcast.workflows import probes
from loopcast.workflows.counting import Counted
from loopcast.workflows.program import Program

_BUSY = 0.005  # Part of all work, with that of the functions under it.


def accesses_of(program: Program, only: list[str] | None = None) -> Accesses:
    return program.cached(("accesses", only), lambda: find_accesses(program.slice(Depth.ARITHMETIC).graph, only))


def _busy_functions(load: Workload) -> list[str]:
    works = {name: sum(map(load.block_work.__getitem__, blocks)) for name, blocks in load.blocks_of.items()}
    return sorted(name for name, work in works.items() if work > _BUSY * load.total or name == "@main")


def code_of(program: Program, functions: Collection[str] | None = None) -> Code:
    """With `functions`, only the files that hold those are optimised."""
    timed, units, workshop = program.timed, program.build.units(), program.workshop

    def read_unit(unit: tuple[int, str]) -> Code:
        text, blocks = tagged(read_module(unit[1]))
        try:
            module = read_module(optimised.optimise(workshop, timed.build, units[unit[0]], text))
        except ValueError as error:
            raise InputError(f"The model cannot read the optimised code: {error}. Use --time sampled.") from error
        assembly = optimised.assemble(workshop, timed.build, units[unit[0]], print_module(module, debug=False))
        return read_code(module, assembly, blocks)

    def compute() -> Code:
        workshop.progress("Reading the optimised code")
        texts = split(timed.specialised(), timed.context.exported, whole=timed.build.uses_lto)
        chosen = [unit for unit in texts.items() if wanted is None or unit[0] in wanted or len(texts) == 1]
        parts = workshop.each(read_unit, sorted(chosen, key=lambda unit: -len(unit[1])))
        regions = {name: each for part in parts for name, each in part.functions.items()}
        return Code(regions, frozenset(name for part in parts for name in part.inlined))

    def homes() -> dict[str, int]:
        return {
            name: function.unit for name, function in program.slice(Depth.ARITHMETIC).graph.module.functions.items()
        }

    wanted = None if functions is None else sorted(set(map(program.cached("homes", homes).__getitem__, functions)))
    return program.cached(("code", wanted), compute)


def costs_of(
    program: Program, counted: Counted, load: Workload, machine: Machine, habits: Habits = UNSEEN,
    busy_cores: int = 1, functions: Collection[str] | None = None,
) -> Costs:  # fmt: skip
    """`load` is that of `counted`, with any estimates settled. With `functions`, the rest of the code is left out."""
    sites = read_sizes(counted.outcome.report.output[probes.WORDS :])
    memory = Memory(counted.peak_bytes(program.survey.catalogue), sites)
    accesses = accesses_of(program, None if functions is None else _busy_functions(load))
    return costs(code_of(program, functions), accesses, load, memory, machine, habits, busy_cores)
