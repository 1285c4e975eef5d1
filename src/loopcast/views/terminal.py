"""A result as a summary and a table."""

import math
from operator import itemgetter

from rich.console import Console
from rich.filesize import decimal

from loopcast.results.schema import LoopRow, Result
from loopcast.views import ranks
from loopcast.views.tables import grid, table
from loopcast.views.words import count, duration, place

_MOST_LOOPS = 15
_SHORTEST_JOB, _SPARE = 1.0, 1.1


def _run_time(result: Result) -> str | None:
    low, high = result.seconds_range or (None, None)
    if result.seconds is not None and low is not None:
        how = "it all really ran" if result.time_method == "measured" else result.time_method
        return f"{duration(result.seconds)}  ({duration(low)} to {duration(high) if high else 'unknown'}; {how})"
    if low:
        return f"not known: at least {duration(low)}" + (f", at most {duration(high)}" if high else "")
    return "not known" if result.status == "partial" and result.kind != "profile" else None


def _time_limit(result: Result) -> str | None:
    high = result.seconds_range[1] if result.seconds_range else None
    if not high or high < _SHORTEST_JOB or result.comparison:
        return None
    hours, minutes = divmod(math.ceil(_SPARE * high / 60), 60)
    return f"{hours}:{minutes:02}:00 from a batch system (the top of the range, and a tenth more)"


def summary_lines(result: Result) -> dict[str, str]:
    lines = {"Run time": _run_time(result), "Ask for": _time_limit(result)}
    if compared := result.comparison:
        error = "" if compared.time_error is None else f"  (the prediction is off by {compared.time_error:+.1%})"
        lines["Real run"] = duration(compared.measured_seconds) + error
        if compared.against_seconds:
            lines["Your build"] = (
                f"{duration(compared.against_seconds)}  ({compared.against_ratio:.2f} times the real run)"
            )
        wrong = compared.wrong_exact_counts
        lines["Exact counts"] = f"{wrong} are WRONG" if wrong else "all equal the real run's"
    lines["Partial answer" if result.status == "partial" else "Note"] = result.reason
    if merged := result.merged:
        lines["Merged"] = f"the {merged.how} of {len(merged.sources)} results"
    lines["Threads"] = str(result.threads) if result.threads else None
    lines["Memory"] = None if result.peak_bytes is None else decimal(result.peak_bytes)
    lines |= ranks.summary_lines(result)
    toolchain = result.toolchain
    lines["Build"] = f"{', '.join(toolchain.compilers)}, {' '.join(toolchain.flags)}, on {toolchain.processor}"
    lines["Executed for"] = duration(result.executed_seconds) if result.executed_seconds else None
    return {label: text for label, text in lines.items() if text}


def show_summary(result: Result, console: Console) -> None:
    made = grid(summary_lines(result).items(), ["bold", ""])
    made.columns[0].no_wrap = True
    console.print(made)


def _is_wrong(row: LoopRow) -> bool:
    return row.exact and row.measured_iterations not in (None, row.iterations)


def _cells(row: LoopRow, seconds: float | None) -> dict[str, str]:
    return {
        "Loop": place(row.file, row.line) or row.id,
        "Function": row.function,
        "Entries": count(row.entries, row.exact),
        "Iterations": count(row.iterations, row.exact),
        "Real run": count(row.measured_iterations or 0),
        "Time": duration(row.seconds or 0),
        "Share": f"{(row.seconds or 0) / (seconds or 1):.1%}",
    }


def show_hottest(result: Result, console: Console) -> None:
    if not (ran := [row for row in result.loops if row.iterations or row.measured_iterations]):
        return
    shown = sorted(ran, key=lambda row: (not _is_wrong(row), -(row.seconds or 0), -(row.iterations or 0)))[:_MOST_LOOPS]
    notes = [f"{len(ran) - len(shown)} more loops are in --json."] * (len(ran) > len(shown))
    notes += ["~ marks an estimate."] * any(not row.exact for row in shown)
    words = ["Loop", "Function"]
    figures = ["Entries"] * (not result.seconds) + ["Iterations"] + ["Real run"] * bool(result.comparison)
    figures += ["Time", "Share"] * bool(result.seconds)
    rows = (itemgetter(*words, *figures)(_cells(row, result.seconds)) for row in shown)
    made = table(words, figures, rows, " ".join(notes))
    for line, row in zip(made.rows, shown, strict=True):
        line.style = "red" if _is_wrong(row) else None
    console.print(made)
