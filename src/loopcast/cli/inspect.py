"""The views for finding out why an answer is what it is."""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from loopcast.cli.loops import stores_option
from loopcast.cli.options import (
    PATH,
    Command,
    build_options,
    cache_options,
    call,
    compiler_options,
    shrink_options,
    together,
)
from loopcast.cli.output import Output, console, result_options
from loopcast.errors import InputError

if TYPE_CHECKING:
    from loopcast.results.inspection import Graph

_FORMS = {".dot": "dot", ".gv": "dot", ".svg": "svg", ".json": "json"}
_EARLIER_OUTPUT = rb"\s*(digraph (deps|cfg) |<\?xml.*<title>(deps|cfg)</title>)"
_OTHER_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "XDG_CACHE_HOME", "TMPDIR", "OMP_NUM_THREADS")


class _Drawing:
    """A graph as DOT or SVG. As `Output` does, it refuses a bad `-o` before any work is done."""

    def __init__(self, options: dict[str, Any], form: str) -> None:
        from loopcast.results.files import require_replaceable

        self._form, self._file, _ = form, options.pop("output"), options.pop("as_json")
        self._cache = {name: options[name] for name in ("cache", "cache_bytes")}
        if self._file:
            require_replaceable(
                self._file, "a view", lambda file: bool(re.match(_EARLIER_OUTPUT, file.read(4096), re.S))
            )

    def write(self, graph: "Graph") -> None:
        from loopcast.api import inspect
        from loopcast.results.files import replace_file

        content = inspect.dot(graph) if self._form == "dot" else call(inspect.svg, {"graph": graph, **self._cache})
        if self._file:
            replace_file(self._file, content.encode())
        else:
            sys.stdout.buffer.write(content.encode())


def _output_of(options: dict[str, Any]) -> Output | _Drawing:
    if "form" not in options:
        return Output(options)
    file, asked = options["output"], options.pop("form")
    if file and asked == "text":
        raise InputError("--format text is for the terminal. Leave out -o, or choose dot or svg.")
    if file and file.suffix.lower() in (".png", ".pdf", ".jpg"):
        raise InputError(f"-o {file}: a graph is saved as .svg, .dot or .json. Choose a name that ends so.")
    form = asked or (_FORMS.get(file.suffix.lower(), "dot") if file else "dot")
    return Output(options) if options["as_json"] or form in ("json", "text") else _Drawing(options, form)


def _graph_options(*forms: str) -> Callable[[Command], Command]:
    return together(
        click.option("--format", "form", type=click.Choice(forms), help="Else as the name after -o says, or dot."),
        click.option("--json", "as_json", is_flag=True, help="Print the graph as JSON."),
        click.option("-o", "output", type=PATH, metavar="FILE", help="Save the graph."),
    )


def _subject(options: dict[str, Any], what: str) -> str:
    """Takes out the word that is no file. It may come before the program or after it."""
    words: tuple[Path, ...] = options["files"]
    bare = [each for each in words if not re.search(r"\.(c|cc|cpp|cxx|f\d*|bc|ll|json)$", each.name, re.I)]
    missing = [each for each in bare if not each.is_file() and not (each / "compile_commands.json").is_file()]
    found = next(iter(missing or bare), None)  # A function may have the name of the executable beside its source.
    if not found or len(words) < 2:
        raise InputError(f"Give {what}, and the program's files.")
    options["files"] = tuple(each for each in words if each is not found)
    return str(found)


def _view(name: str, options: dict[str, Any]) -> None:
    from loopcast.api import inspect

    output = _output_of(options)
    view = call(getattr(inspect, name), options)
    output.write(view)
    if isinstance(output, Output) and not output.is_json:
        from loopcast.views.inspection import show

        show(view, console())


@click.group()
def inspect() -> None:
    """Find out why an answer is what it is. Runs nothing."""


@inspect.command()
@build_options
@click.option("--root", default="main", show_default=True, metavar="FUNCTION", help="Where the tree begins.")
@result_options
def callgraph(**options: Any) -> None:
    """The program's own functions, as a tree of calls."""
    _view("callgraph", options)


@inspect.command()
@build_options
@shrink_options
@result_options
def calls(**options: Any) -> None:
    """Each function's library calls, and which the minicore keeps."""
    _view("calls", options)


@inspect.command("globals")
@build_options
@result_options
def globals_(**options: Any) -> None:
    """Where each global is written, and what it resolves to."""
    _view("globals", options)


@inspect.command(options_metavar="FILE:LINE [OPTIONS]")
@build_options
@stores_option
@_graph_options("dot", "svg", "text")
def deps(**options: Any) -> None:
    """What the trip count of the loop at FILE:LINE depends on."""
    options["loop"] = _subject(options, "a loop as FILE:LINE")
    _view("deps", options)


@inspect.command(options_metavar="FUNCTION [OPTIONS]")
@build_options
@click.option("--result", type=PATH, metavar="FILE", help="Colour the blocks by the counts of this saved result.")
@_graph_options("dot", "svg")
def cfg(result: Path | None, **options: Any) -> None:
    """The blocks and loops of FUNCTION."""
    from loopcast import api

    options["function"] = _subject(options, "a function's name")
    _view("cfg", {**options, "result": result and api.load_result(result)})


@inspect.command()
@compiler_options
@cache_options
@result_options
@click.pass_context
def env(ctx: click.Context, /, **options: Any) -> None:
    """The variables and tools in effect, and what to install."""
    root = ctx.find_root().command
    commands = root.commands.values() if isinstance(root, click.Group) else ()
    names = {each.envvar for command in commands for each in command.params if isinstance(each.envvar, str)}
    variables = {name: os.environ.get(name) for name in (*sorted(names), *_OTHER_VARIABLES)}
    _view("env", {**options, "variables": variables})
