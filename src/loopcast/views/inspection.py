"""The views of `inspect`, in a terminal."""

from collections.abc import Iterable, Sequence

from rich.console import Console, RenderableType
from rich.text import Text

from loopcast.results.inspection import Callee, CallTree, Environment, Globals, Graph, LibraryCalls, Variable
from loopcast.views.tables import table
from loopcast.views.words import place

_MOST_WRITES = 4


def _table(titles: Sequence[str], rows: Iterable[Sequence[str | None]]) -> RenderableType:
    made = table(titles, [], rows)
    return made if made.rows else Text("There are none.")


def _branch(text: Text, node: Callee, lead: str, indent: str) -> None:
    marks = ["indirect"] * node.indirect + ["recursive"] * node.recursive + ["see above"] * node.repeated
    text.append(lead + node.function + f" ({', '.join(marks)})" * bool(marks))
    text.append(f"  {place(node.file, node.line)}".rstrip() + "\n", "dim")
    for callee in node.callees:
        is_last = callee is node.callees[-1]
        _branch(text, callee, indent + ("`- " if is_last else "|- "), indent + ("   " if is_last else "|  "))


def _writes(variable: Variable) -> str:
    sites = [place(each.file, each.line) or each.function for each in variable.writes]
    more = len(sites) - _MOST_WRITES
    return (", ".join(sites[:_MOST_WRITES]) or "never") + f" and {more} more" * (more > 0)


def show(view: CallTree | LibraryCalls | Globals | Graph | Environment, console: Console) -> None:
    match view:
        case CallTree():
            _branch(text := Text(), view.root, "", "")
            console.print(text, soft_wrap=True, end="")
        case LibraryCalls():
            rows = [
                (each.function, each.callee, "" if each.known else "unknown", f"{each.kept} of {each.sites}")
                for each in view.calls
            ]
            console.print(_table(("Function", "Calls", "Effects", "Kept in the minicore"), rows))
        case Globals():
            cells = [
                (each.name, _writes(each), "yes" * (each.once and bool(each.writes)), each.value)
                for each in view.globals
            ]
            console.print(_table(("Variable", "Written at", "Only once", "Resolves to"), cells))
        case Graph():
            console.print(Text(": ".join(filter(None, (view.title, view.expression)))), soft_wrap=True)
            parts = [
                (
                    place(each.file, each.line),
                    each.label,
                    each.value,
                    "yes" if each.resolved else "no",
                    each.instruction,
                )
                for each in view.nodes
            ]
            console.print(_table(("Place", "What", "Value", "Resolved", "Instruction"), parts))
        case Environment():
            tools = [(each.name, each.purpose, each.version or each.remedy, each.path) for each in view.tools]
            console.print(_table(("Tool", "For", "Version", "Path"), tools))
            settings = [(name, "not set" if value is None else value) for name, value in view.variables.items()]
            console.print(_table(("Variable", "Value"), settings))
            console.print(Text(f"The cache is in {view.cache}."), soft_wrap=True)
