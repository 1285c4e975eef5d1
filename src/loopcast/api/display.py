"""Results that show themselves in a notebook.

The saved types know nothing of views, so the functions of the API return these subclasses of them.
"""

import functools
import html
import io
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from msgspec.structs import asdict

from loopcast.results import schema, sweep

P = ParamSpec("P")
R = TypeVar("R", bound=schema.Result | sweep.Sweep)


def _as_text(result: schema.Result | sweep.Sweep) -> str:
    from loopcast.views.result import show
    from loopcast.views.tables import plain_console

    show(result, plain_console(text := io.StringIO()))
    return text.getvalue().rstrip()


class _Displayed:
    __slots__ = ()

    def _repr_html_(self: Any) -> str:
        from loopcast.views.html.page import fragment

        return f"<pre>{html.escape(_as_text(self))}</pre>" if self.kind == "diff" else fragment(self)

    def _repr_pretty_(self: Any, printer: Any, is_cycle: bool) -> None:
        """Notebooks keep a plain text beside the HTML, which would otherwise list every block."""
        printer.text(_as_text(self))

    def __eq__(self: Any, other: object) -> bool:
        """Also to the plain type, which msgspec would tell apart."""
        return isinstance(other, schema.Result | sweep.Sweep) and asdict(self) == asdict(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


class Result(_Displayed, schema.Result):
    pass


class Sweep(_Displayed, sweep.Sweep):
    pass


def _shown(result: schema.Result | sweep.Sweep) -> Result | Sweep:
    if isinstance(result, schema.Result):
        return Result(**asdict(result))
    for point in result.points:
        point.result = point.result and Result(**asdict(point.result))
    return Sweep(**asdict(result))


def displayed(command: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(command)
    def run(*arguments: P.args, **keywords: P.kwargs) -> R:
        return cast(R, _shown(command(*arguments, **keywords)))

    return run
