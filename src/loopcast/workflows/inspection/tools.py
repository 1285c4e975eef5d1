"""The outside programs that loopcast uses, and what to install for those that are missing."""

import sys
from collections.abc import Callable
from importlib.metadata import version

from loopcast.errors import InputError, LoopcastError
from loopcast.results.inspection import Tool
from loopcast.toolchain.build import Build, find_tool, system_compiler
from loopcast.toolchain.llvm import LLVM_VERSION
from loopcast.toolchain.workshop import Workshop


def _graphviz() -> list[str]:
    return [find_tool(("dot",), "Install Graphviz (on Debian and Ubuntu: apt install graphviz), or ask for DOT.")]


def _binutils(name: str) -> Callable[[], list[str]]:
    return lambda: [find_tool((name,), "Install binutils (on Debian and Ubuntu: apt install binutils).")]


def tools(workshop: Workshop, build: Build) -> list[Tool]:
    wanted: list[tuple[str, str, Callable[[], list[str]]]] = [
        ("clang", "C and C++", lambda: build.compiler("c")),
        ("flang", "Fortran", lambda: build.compiler("fortran")),
        ("cc", "linking", lambda: [system_compiler()]),
        ("c++filt", "C++ names", _binutils("c++filt")),
        ("nm", "symbols of libraries", _binutils("nm")),
        ("dot", "graphs as SVG", _graphviz),
    ]
    found = [
        Tool(name="loopcast", purpose="this program", path=sys.executable, version=version("loopcast")),
        Tool(
            name="llvmlite", purpose="reading and optimising IR", version=f"{version('llvmlite')} (LLVM {LLVM_VERSION})"
        ),
    ]
    for name, purpose, command in wanted:
        try:
            done = workshop.run([*command(), "-V" if name == "dot" else "--version"])
            said = (done.stdout or done.stderr).partition("\n")[0]
            found.append(Tool(name=name, purpose=purpose, path=command()[0], version=said))
        except InputError as error:
            found.append(Tool(name=name, purpose=purpose, remedy=str(error)))
    return found


def svg(workshop: Workshop, dot: str) -> str:
    source = workshop.cache.draft() / "graph.dot"
    source.write_text(dot, encoding="utf-8")
    done = workshop.run([*_graphviz(), "-Tsvg", source])
    if done.returncode:
        raise LoopcastError(f"Graphviz could not draw the graph. Ask for DOT instead. It said: {done.stderr.strip()}")
    return done.stdout
