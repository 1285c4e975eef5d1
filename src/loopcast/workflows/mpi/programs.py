"""The two forms in which an MPI program is built for a prediction, and what both know of its calls."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from loopcast.analysis import traffic
from loopcast.analysis.facts import Context
from loopcast.analysis.mpi_calls import SYMBOL, call_of, is_fortran
from loopcast.analysis.outline import Key
from loopcast.analysis.slice import Depth, Slice
from loopcast.analysis.traffic import Site, Traffic
from loopcast.errors import InputError
from loopcast.execute.run import RUNTIME
from loopcast.ir.model import CALLS, Instruction, Module
from loopcast.toolchain import link, mpi
from loopcast.transform.route import mark_steps, route
from loopcast.workflows.program import Program, Variant

T = TypeVar("T")
# Each rank has a copy, so it is kept small. Its own symbols must not be another copy's.
_AS_A_RANK = ("-shared", "-Wl,-s,--gc-sections,--exclude-libs,ALL,-Bsymbolic,--export-dynamic-symbol=loopcast_sizes")


def sites_of(program: Program) -> list[Site]:
    return program.cached("mpi sites", lambda: traffic.sites(program.module)) if program.survey.uses_mpi else []


def step_loops_of(program: Program) -> list[Key]:
    return program.cached("step loops", lambda: traffic.step_loops(program.slice(Depth.ARITHMETIC).graph))


def traffic_of(program: Program, depth: Depth) -> Traffic:
    return program.cached(("traffic", depth), lambda: traffic.traffic(program.slice(depth)))


def require_simulable(program: Program) -> None:
    mpi.simgrid()
    if obstacle := program.cached("mpi obstacle", lambda: _obstacle(program)):
        raise InputError(obstacle)


def _obstacle(program: Program) -> str | None:
    module, units = program.module, program.build.units()
    if used := sorted(name for name in program.context.exported if SYMBOL.match(f"@{name}")):
        return (
            f"One of the program's libraries calls {used[0]}, and was built for a real MPI. "
            "Give that library's sources in its place."
        )
    declared = {name for name, each in module.functions.items() if SYMBOL.match(name) and not each.is_defined}
    for function in module.defined():
        for each in function.instructions():
            is_call = each.op in CALLS and each.args[0] in declared
            if is_call and _is_for_another(module, each, is_compiled=units[function.unit].language == "ir"):
                return (
                    f"{units[function.unit].path} was compiled for another MPI, whose handles are not SimGrid's. "
                    f"Give its sources, or compile C and C++ with -I{mpi.simgrid().header.parent}."
                )
            if each.op == "store" and each.args[0] in declared:
                return f"The program calls {each.args[0][1:]} through a pointer, which predict does not support."
    if site := traffic.type_across_variables(program.slice(Depth.ARITHMETIC).graph):
        return (
            f"{site.file}:{site.line}: MPI_Get_address is called on several variables, and predict does not support a "
            "datatype that spans them. Put them in one structure, or use `profile --np`."
        )
    return None


def _is_for_another(module: Module, call: Instruction, *, is_compiled: bool) -> bool:
    """Fortran's handles are numbers that tell nothing of their library. MPICH's are numbers in C too."""
    if is_fortran(call.args[0]):
        return is_compiled
    comm = known.place("comm") if (known := call_of(call.args[0])) else -1
    return "@ompi_mpi_comm_world" in module.globals or (comm >= 0 and call.types[comm + 1] != "ptr")


class _Form(Program):
    """Shares its analyses with the program, and builds variants of its own."""

    def __init__(self, program: Program) -> None:
        vars(self).update(vars(program))
        vars(self).pop("timed", None)
        self._program = program

    @property
    def module(self) -> Module:
        return self._program.module

    @property
    def context(self) -> Context:
        return self._program.context

    def specialised(self) -> Module:
        return self._program.specialised()

    def slice(self, depth: Depth) -> Slice:
        return self._program.slice(depth)

    def _routed(self, make: Callable[[], tuple[Module, T]], change: Callable[[Module], None]) -> tuple[Module, T]:
        module, data = make()
        module = module.copy() if module is self.module else module
        change(module)
        return module, data


class Simulated(_Form):
    """Its variants are libraries, of which the simulator loads one copy for each rank."""

    @cached_property
    def timed(self) -> Program:
        return self

    def variant(
        self, name: tuple[object, ...], make: Callable[[], tuple[Module, T]], parts: Iterable[str] = (),
        *, bare: bool = False,
    ) -> Variant[T]:  # fmt: skip
        """One that is made from no slice carries every message."""

        def change(module: Module) -> None:
            sites, depths = sites_of(self), [each for each in name if isinstance(each, Depth)]
            needs = traffic_of(self, depths[0]) if depths else None
            mark_steps(module, step_loops_of(self))
            route(module, sites, "simulated", needs.carried if needs else sites, needs.mutable if needs else ())

        return super().variant((*name, "simulated"), lambda: self._routed(make, change), parts, bare=True)

    def _runtime(self, parts: Iterable[str]) -> list[Path]:
        own = [part for part in (*parts, "mpi_private.c") if part != "memory.c"]  # The simulator has the allocator.
        return [link.compile_runtime(self.workshop, RUNTIME / part, ["-fPIC"]) for part in own]

    def _link(self, objects: list[Path], parts: Iterable[str], folder: Path) -> None:
        build = replace(self.build, linking=(*self.build.linking, *_AS_A_RANK))
        link.link(self.workshop, build, [*objects, *self._runtime(parts)], self.survey.needs, folder / "program")


class Alone(_Form):
    """Its variants are ordinary executables, in which a log answers one rank's MPI calls."""

    @cached_property
    def timed(self) -> Program:
        return self if self._program.timed is self._program else Alone(self._program.timed)

    def variant(
        self, name: tuple[object, ...], make: Callable[[], tuple[Module, T]], parts: Iterable[str] = (),
        *, bare: bool = False,
    ) -> Variant[T]:  # fmt: skip
        def change(module: Module) -> None:
            route(module, sites_of(self._promoted or self), "replayed")

        return super().variant(
            (*name, "alone"), lambda: self._routed(make, change), [*parts, "mpi_replay.c"], bare=bare
        )
