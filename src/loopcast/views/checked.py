"""Where a prediction's block counts differ from the real run's."""

from rich.console import Console

from loopcast.results.schema import ClassError, Result
from loopcast.views.tables import table
from loopcast.views.words import count, place
from loopcast.workflows.verdict import block_error

_WORST = 5


def _error(of: ClassError) -> str:
    return f"{of.off / of.measured:.3%}" if of.measured else ""


def show_errors(result: Result, console: Console) -> None:
    if not result.comparison or not result.comparison.class_errors:
        return
    classes = (
        (each.kind, count(each.blocks), count(each.measured), _error(each)) for each in result.comparison.class_errors
    )
    console.print(table(["Class of block"], ["Blocks", "Executions", "Error"], classes))
    worst = sorted(filter(block_error, result.blocks), key=lambda row: (not row.exact, -block_error(row)))[:_WORST]
    rows = [
        (
            place(row.file, row.line),
            row.function,
            row.block,
            row.kind,
            count(row.count, row.exact),
            count(row.measured_count),
        )
        for row in worst
    ]
    if rows:
        console.print(table(["Worst blocks", "Function", "Block", "Class"], ["Predicted", "Real run"], rows))
