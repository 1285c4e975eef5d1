"""`calibrate`: builds the probes, times them in rounds, and remembers this machine."""

import os
import platform
import re
import time
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from msgspec.structs import replace

from loopcast.errors import InputError, LoopcastError
from loopcast.execute.host import host
from loopcast.results import machine as machine_file
from loopcast.results.machine import Machine
from loopcast.results.ranks import Network
from loopcast.timing.model.calibration import Probe, machine_from, probes
from loopcast.toolchain.build import Build, system_compiler
from loopcast.toolchain.cache import digest, file_digest
from loopcast.toolchain.workshop import Workshop

SECONDS = 30.0
_PROBES = Path(__file__).parents[1] / "execute" / "calibration"
IS_X86 = platform.machine() == "x86_64"
_FLAGS = "-O2 -march=native -fPIE -fno-math-errno -ffp-contract=off -fno-vectorize -fno-slp-vectorize -D_GNU_SOURCE -w"


def require_x86() -> None:
    if not IS_X86:
        raise InputError("The model knows only x86-64 processors. Use --time sampled on the machine itself.")


def _identity() -> str:
    """A home folder may be shared between machines."""
    return digest("machine", os.uname().nodename, host().processor, host().caches)


def _clang() -> list[str]:
    return Build(()).compiler("c")


def host_march(workshop: Workshop) -> str:
    """What -march=native stands for."""

    def ask() -> str:
        said = workshop.run([*_clang(), "-march=native", "-###", "-c", "-x", "c", os.devnull]).stderr
        return str(re.findall(r'"-target-cpu" "([^"]+)"', said)[0])

    return workshop.cache.value(digest(_identity(), _clang()), ask)


def _build_probes(workshop: Workshop) -> Path:
    def run(*command: str | Path) -> None:
        if (done := workshop.run(command)).returncode:
            raise LoopcastError(f"The probes could not be built:\n{done.stderr.strip()}")

    def build(folder: Path) -> None:
        objects = {source: folder / f"{source.stem}.o" for source in _PROBES.glob("*.c")}
        workshop.each(lambda source: run(*_clang(), *_FLAGS.split(), "-c", source, "-o", objects[source]), objects)
        run(system_compiler(), *objects.values(), "-lm", "-ldl", "-o", folder / "probes")

    sources = [file_digest(path) for path in sorted(_PROBES.iterdir())]
    return workshop.cache.entry(digest(_identity(), _FLAGS, sources), build) / "probes"


def _time_probes(workshop: Workshop, executable: Path, listed: list[Probe]) -> dict[Probe, float]:
    done = workshop.run([executable, *(":".join(map(str, probe)) for probe in listed)])
    if done.returncode:
        raise LoopcastError(f"The probes ended with status {done.returncode}. They need about 1 GB of free memory.")
    return dict(zip(listed, map(float, done.stdout.split()), strict=True))


def calibrate(
    workshop: Workshop, seconds: float = SECONDS, advance: Callable[[float], None] | None = None,
    network: Network | None = None,
) -> Machine:  # fmt: skip
    """Makes as many rounds as fit in `seconds`, and one at least. `advance` is told the part that is done."""
    require_x86()
    advance = advance or (lambda part: workshop.progress(f"Calibrating this machine, once: {part:.0%}"))
    start, this = time.monotonic(), host()
    advance(0.0)
    executable, rounds, last = _build_probes(workshop), list[dict[Probe, float]](), 0.0
    while not rounds or time.monotonic() + last < start + seconds:
        before = time.monotonic()
        rounds.append(_time_probes(workshop, executable, probes(this)))
        last = time.monotonic() - before
        advance((spent := time.monotonic() - start) / max(seconds, spent))
    machine = replace(machine_from(this, host_march(workshop), rounds), network=network)
    workshop.cache.note(_identity(), machine_file.to_json(machine).decode())
    advance(1.0)
    return machine


def remembered(workshop: Workshop) -> Machine | None:
    text = workshop.cache.read_note(_identity())
    return machine_file.parse(text, "The remembered calibration") if text else None


def this_machine(workshop: Workshop) -> Machine:
    return remembered(workshop) or calibrate(workshop)


def typical_machine() -> Machine:
    """This machine's caches, with the rates of a usual server: enough to say what limits a loop, but not for times."""
    this, text = host(), files("loopcast.timing.model").joinpath("typical.json").read_text(encoding="utf-8")
    typical = machine_file.parse(text, "typical.json")
    caches = [replace(level, bytes=size) for level, (size, _) in zip(typical.levels[:-1], this.caches, strict=False)]
    return replace(typical, processor=this.processor, levels=[*caches, typical.levels[-1]])
