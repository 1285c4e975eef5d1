"""A result as a web page, or in another tool's format."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import get_args

from loopcast.api.options import File
from loopcast.api.saved import load
from loopcast.api.settings import Settings, workshop_of
from loopcast.errors import InputError
from loopcast.results.files import replace_file
from loopcast.results.inspection import Graph
from loopcast.results.schema import Result
from loopcast.results.sweep import Sweep
from loopcast.views.exports import callgrind, extra_p, speedscope, spreadsheet
from loopcast.views.exports.kinds import Format, format_for
from loopcast.views.graphs import dot
from loopcast.workflows.inspection import graphviz


def svg(graph: Graph, *, settings: Settings | None = None) -> str:
    """Needs Graphviz."""
    with workshop_of(settings) as workshop:
        return graphviz.svg(workshop, dot(graph))


def report(
    result: Result | Sweep | File, output: File | None = None, *, format: Format | None = None,
    settings: Settings | None = None,
) -> bytes:  # fmt: skip
    """Gives the file's content, and writes it to `output`. The format follows from that name, and is else HTML."""
    if format and format not in get_args(Format):
        raise InputError(f"{format} is not a format. Use one of {', '.join(get_args(Format))}.")
    result = load(result) if isinstance(result, str | PathLike) else result
    content = _content(result, format_for(Path(output), format) if output else format or "html", settings)
    data = content if isinstance(content, bytes) else content.encode(errors="replace")
    if output:
        replace_file(Path(output), data)
    return data


def _content(result: Result | Sweep, format: Format, settings: Settings | None) -> str | bytes:
    if result.kind == "diff":
        raise InputError("A diff has no report. `loopcast show` prints it; report each of its two results instead.")
    if format == "html":
        from loopcast.views.html.page import page

        return page(result, lambda graph: svg(graph, settings=settings))
    if format == "csv":
        return spreadsheet.as_csv(result)
    if format in ("callgrind", "speedscope"):
        export: Callable[[Result], str] = callgrind.as_callgrind if format == "callgrind" else speedscope.as_speedscope
        return export(_with_call_tree(result, format))
    if not isinstance(result, Sweep):
        raise InputError(f"The {format} format is for sweeps, and this is a {result.kind}. See `loopcast sweep`.")
    if format == "extrap":
        return extra_p.as_extra_p(result)
    from loopcast.views.plotting import render
    from loopcast.views.scaling import scaling_figure

    return render(scaling_figure(result), format)


def _with_call_tree(result: Result | Sweep, format: Format) -> Result:
    if isinstance(result, Sweep) or result.kind == "loops":
        raise InputError(f"The {format} format is for one run. Export the result of `predict` or `profile`.")
    if not result.calls and len({row.function for row in result.loops if row.seconds}) > 1 and not result.sources:
        raise InputError(f"This result was saved without the calls that {format} needs. Make it again.")
    return result
