"""The outside programs that loopcast uses, and what to install for those that are missing."""

import sys
from collections.abc import Callable
from importlib.metadata import version

from loopcast.errors import InputError
from loopcast.results.inspection import Tool
from loopcast.toolchain import compilers, mpi
from loopcast.toolchain.build import Build, find_tool, system_compiler
from loopcast.toolchain.llvm import LLVM_VERSION
from loopcast.toolchain.workshop import Workshop
from loopcast.workflows.inspection import graphviz

_Found = tuple[str | None, str | None]  # A path, and a version.


def _binutils(name: str) -> list[str]:
    return [find_tool((name,), "Install binutils (on Debian and Ubuntu: apt install binutils).")]


def _of_mpi(library: mpi.Library) -> _Found:
    return str(library.wrapper), library.name


def tools(workshop: Workshop, build: Build) -> list[Tool]:
    def ask(command: list[str], option: str = "--version") -> _Found:
        done = workshop.run([*command, option])
        return command[0], (done.stdout or done.stderr).partition("\n")[0]

    wanted: list[tuple[str, str, Callable[[], _Found]]] = [
        ("loopcast", "this program", lambda: (sys.executable, version("loopcast"))),
        ("llvmlite", "reading and optimising IR", lambda: (None, f"{version('llvmlite')} (LLVM {LLVM_VERSION})")),
        ("clang", "C and C++", lambda: ask(build.compiler("c"))),
        ("flang", "Fortran", lambda: ask(build.compiler("fortran"))),
        ("cc", "linking", lambda: ask([system_compiler()])),
        ("c++filt", "C++ names", lambda: ask(_binutils("c++filt"))),
        ("nm", "symbols of libraries", lambda: ask(_binutils("nm"))),
        ("dot", "graphs as SVG", lambda: ask(graphviz.command(), "-V")),
        ("SimGrid", "predicting MPI programs", lambda: _of_mpi(mpi.simgrid())),
        ("mpicc", "real MPI runs", lambda: _of_mpi(mpi.installed(workshop, build))),
        ("libomp", "OpenMP", lambda: (compilers.openmp_runtime(), None)),
    ]
    found = []
    for name, purpose, locate in wanted:
        try:
            path, said = locate()
            found.append(Tool(name=name, purpose=purpose, path=path, version=said))
        except InputError as error:
            found.append(Tool(name=name, purpose=purpose, remedy=str(error)))
    return found
