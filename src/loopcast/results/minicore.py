"""The parts of what `minicore` reports."""

from msgspec import Struct


class Size(Struct):
    """After SROA. An instruction counts once, however many copies of its function there are."""

    instructions: int
    arithmetic: int  # Operations on real numbers.
    stores: int


class Step(Struct, frozen=True):
    file: str | None
    line: int | None
    function: str
    what: str


class Why(Struct):
    asked: str
    chains: list[list[Step]]  # Each step needs the next. There are none where nothing is kept.
