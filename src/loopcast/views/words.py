"""Times, counts and places, as they are printed."""

from pathlib import PurePath


def duration(seconds: float) -> str:
    for unit, size, until in (("ms", 1e-3, 1), ("s", 1, 120), ("min", 60, 7200), ("h", 3600, 172800)):
        if seconds < until:
            return f"{seconds / size:.3g} {unit}" if seconds / size < 999 else f"{seconds / size:.0f} {unit}"
    return f"{seconds / 86400:,.1f} days"


def count(number: int | None, exact: bool = True) -> str:
    return "" if number is None else f"{'~' * (not exact)}{number:,}"


def place(file: str | None, line: int | None) -> str:
    return PurePath(file).name + (f":{line}" if line is not None else "") if file else ""
