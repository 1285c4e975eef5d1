"""Which assumptions to show first, each text once with all the places that it is for."""

from collections import defaultdict

from rich.console import Console
from rich.text import Text

from loopcast.results.schema import Assumption
from loopcast.views.words import place

_MOST_TEXTS, _MOST_PLACES = 6, 3
# These change what the headline means, so they come before those that only touch single counts.
_FIRST = (
    "model-used",
    "model-memory",
    "model-call",
    "unmatched-name",
    "assumed-iterations",
    "cap-comes-first",
    "no-growth-law",
    "profiled-iterations",
    "command-not-run",
    "empty-stdin",
    "cut-stop",
    "files-differ",
    "threads-vary",
)

Alike = list[Assumption]


def ranked(assumptions: list[Assumption]) -> tuple[list[Alike], list[Alike]]:
    """Those to show at once, and the rest."""
    by_text: dict[str, Alike] = defaultdict(list)
    for each in assumptions:
        by_text[each.text].append(each)
    ordered = sorted(by_text.values(), key=lambda alike: alike[0].id not in _FIRST)
    shown = max(_MOST_TEXTS, sum(alike[0].id in _FIRST for alike in ordered))
    return ordered[:shown], ordered[shown:]


def _line(alike: Alike) -> str:
    places = list(dict.fromkeys(place(each.file, each.line) for each in alike if each.file))
    where = ", ".join(places[:_MOST_PLACES]) + f" and {len(places) - _MOST_PLACES} more" * (len(places) > _MOST_PLACES)
    return f"{where}  {alike[0].text}".lstrip()


def show_assumptions(assumptions: list[Assumption], console: Console) -> None:
    if assumptions:
        console.print("Assumptions", style="bold")
    shown, more = ranked(assumptions)
    for alike in shown:
        console.print(Text(f"  {_line(alike)}"))
    if more:
        console.print(f"  {sum(map(len, more))} more are in --json.")
