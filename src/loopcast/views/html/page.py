"""Puts a result's parts together: as a whole page, or as a fragment for a notebook."""

import base64
import hashlib
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from loopcast.results.schema import Result
from loopcast.results.sweep import Point, Sweep, label
from loopcast.views import sweep as sweeps
from loopcast.views import terminal
from loopcast.views.assumptions import ranked
from loopcast.views.html import pictures, tables
from loopcast.views.html.sources import Sources
from loopcast.views.names import title
from loopcast.views.words import place

_ASSETS = Path(__file__).with_name("assets")


def _rendered(template: str, **parts: object) -> str:
    environment = Environment(
        loader=FileSystemLoader(_ASSETS), autoescape=True, undefined=StrictUndefined, trim_blocks=True,
        lstrip_blocks=True,
    )  # fmt: skip
    environment.globals.update(place=place)
    return environment.get_template(template).render(parts)


def _answer(result: Result | Sweep, anchor: tables.Anchor) -> dict[str, object]:
    if isinstance(result, Sweep):
        assumptions = sweeps.assumptions(result)
        parts = {
            "sweep": result, "findings": sweeps.findings(result), "remarks": sweeps.remarks(result),
            "problems": sweeps.problems(result), "points": tables.points(result), "scaling": pictures.scaling(result),
        }  # fmt: skip
    else:
        assumptions, parts = result.assumptions, {"sweep": None}
    shown, more = ranked(assumptions)
    return {**parts, "title": title(result), "kind": result.kind, "shown": shown, "more": more, "anchor": anchor}


def _costs(result: Result, anchor: tables.Anchor) -> dict[str, object]:
    return {"result": result, "facts": terminal.summary_lines(result), "costs": tables.Costs(result, anchor)}


def _last_answered(sweep: Sweep) -> Point | None:
    """The far end of the last series, where the limit to scaling shows most."""
    points = (sweep.points[at] for series in reversed(sweep.series) for at in reversed(series.points))
    return max((point for point in points if point.result), key=lambda point: bool(point.seconds), default=None)


def page(given: Result | Sweep, draw: pictures.Draw) -> str:
    point = _last_answered(given) if isinstance(given, Sweep) else None
    result = point.result if point else given
    assert isinstance(result, Result)
    sources, script = Sources(result), (_ASSETS / "page.js").read_text(encoding="utf-8")
    return _rendered(
        "page.html", **_answer(given, sources.anchor), **_costs(result, sources.anchor),
        point=point and label(point.values), sources=sources, inputs=tables.inputs(result),
        messages=tables.messages(result, sources.anchor), balance=pictures.balance(result),
        roofline=pictures.roofline(result), hot_loops=tables.roofline(result, sources.anchor),
        trips=pictures.trips(result), graphs=pictures.graphs(result, draw),
        script=script, script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )  # fmt: skip


def fragment(result: Result | Sweep) -> str:
    """The answer and the hottest parts, with no script, and with styles that touch nothing round them."""

    def nowhere(file: str | None, line: int | None) -> None:
        return None

    parts = {} if isinstance(result, Sweep) else {**_costs(result, nowhere), "formulas": tables.formulas(result)}
    return _rendered("fragment.html", **_answer(result, nowhere), **parts)
