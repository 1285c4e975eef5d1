"""Views for finding out why an answer is what it is. None runs the program."""

from collections.abc import Mapping

from loopcast.api.options import Files, paths
from loopcast.api.reports import svg
from loopcast.api.saved import load_result
from loopcast.api.session import open_program
from loopcast.api.settings import Settings, workshop_of
from loopcast.results.inspection import CallTree, Environment, Globals, Graph, LibraryCalls
from loopcast.results.schema import Result
from loopcast.toolchain.build import Build
from loopcast.views.graphs import dot
from loopcast.workflows.controls import Controls
from loopcast.workflows.inspection import blocks, functions, memory, tools
from loopcast.workflows.stores import feeders_of

__all__ = ["callgraph", "calls", "cfg", "deps", "dot", "env", "globals", "svg"]


def callgraph(build: Build, root: str = "main", *, settings: Settings | None = None) -> CallTree:
    """The program's own functions, as a tree of calls."""
    with open_program(build, None, settings) as program:
        return functions.callgraph(program, root)


def calls(build: Build, *, controls: Controls = Controls(), settings: Settings | None = None) -> LibraryCalls:
    """Each function's library calls, and how many of them the minicore keeps."""
    with open_program(build, None, settings, controls) as program:
        return functions.calls(program)


def globals(build: Build, *, settings: Settings | None = None) -> Globals:
    """For each global and field: where it is written, whether only once, and what it resolves to."""
    with open_program(build, None, settings) as program:
        return memory.globals_(program)


def deps(build: Build, loop: str, *, profiles: Files = (), settings: Settings | None = None) -> Graph:
    """What the trip count of a loop, given as FILE:LINE or by its id, depends on. `profiles` are as for `loops`."""
    seen = {path: load_result(path) for path in paths(profiles)}
    with open_program(build, None, settings) as program:
        return memory.deps(program, loop, feeders_of(program, seen))


def cfg(build: Build, function: str, result: Result | None = None, *, settings: Settings | None = None) -> Graph:
    """A function's blocks and loops, with their counts in `result`."""
    with open_program(build, None, settings) as program:
        return blocks.cfg(program, function, result)


def env(
    variables: Mapping[str, str | None] | None = None, *, cc: str | None = None, fc: str | None = None,
    settings: Settings | None = None,
) -> Environment:  # fmt: skip
    """The tools in effect. `variables` are only passed through, since the command line alone reads any."""
    with workshop_of(settings) as workshop:
        found = tools.tools(workshop, Build((), cc=cc, fc=fc))
    return Environment(cache=str((settings or Settings()).cache), variables=dict(variables or {}), tools=found)
