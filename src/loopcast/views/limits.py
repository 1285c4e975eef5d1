"""What limits each hot loop, and a machine in brief, as tables."""

from rich.console import Console
from rich.filesize import decimal
from rich.text import Text

from loopcast.results.machine import Machine
from loopcast.results.schema import Result
from loopcast.views.tables import table

_MOST_LOOPS = 6
_NOISY = 0.05


def _rate(amount: float, seconds: float) -> str:
    rate = amount / seconds / 1e9
    return "0" if rate < 0.005 else f"{rate:.0f}" if rate >= 10 else f"{rate:.2g}"


def show_limits(result: Result, console: Console) -> None:
    if not (roofline := result.roofline) or not roofline.loops:
        return
    caption = "Rates are per second, by the model" + (
        "." if roofline.calibrated else " of a typical machine: `loopcast calibrate` measures this one."
    )
    figures = ["Share"] * bool(result.seconds) + ["GFLOP", *(f"GB {name}" for name in roofline.bytes_per_second)]
    rows = (
        [
            loop.id, loop.limit, f"{loop.vector_bits} bits" if loop.vector_bits else "none",
            *([f"{loop.seconds / result.seconds:.0%}"] if result.seconds else []),
            *(_rate(amount, loop.seconds) for amount in (loop.operations, *loop.bytes.values())),
        ]
        for loop in roofline.loops[:_MOST_LOOPS]
    )  # fmt: skip
    console.print(table(["Loop", "Limit", "Vectors"], figures, rows, caption, title="Why it is slow"))


def show_machine(machine: Machine, console: Console) -> None:
    console.print(Text(f"{machine.processor} ({machine.march}), {machine.cores} cores at {machine.core.ghz:g} GHz"))
    rows = []
    for level in machine.levels:
        figures = level.read_gb_per_s, level.write_gb_per_s, level.all_cores_gb_per_s, level.latency_ns
        rows.append([level.name, decimal(level.bytes), *(f"{each:g}" for each in figures)])
    console.print(table(["Level"], ["Size", "Read GB/s", "Write GB/s", "All cores GB/s", "Latency ns"], rows))
    advice = " The machine was busy: calibrate again when it is quiet, or for longer." * (machine.noise > _NOISY)
    console.print(f"Rounds differed by {machine.noise:.1%}.{advice}")
