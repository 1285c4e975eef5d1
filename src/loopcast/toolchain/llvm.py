"""Joins units into one module, and turns a minicore into an object, in child processes."""

import json
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from loopcast.errors import InputError, LoopcastError
from loopcast.ir.model import Function, Global, Module
from loopcast.ir.reader import read_module
from loopcast.ir.syntax import plain
from loopcast.toolchain.build import Unit
from loopcast.toolchain.cache import digest, file_digest, stamp
from loopcast.toolchain.workshop import Workshop

LLVM_VERSION = 22
MOST_INSTRUCTIONS, _MOST_BYTES = 2_000_000, 500_000_000
_SLOW_LINES = 25_000
_TOO_LARGE = (
    f"The program is too large: loopcast takes up to {MOST_INSTRUCTIONS:,} instructions of IR, in "
    f"{_MOST_BYTES:,} bytes. Give the parts that do not decide its loops as libraries (.a or .so)."
)
_WORKER = Path(__file__).with_name("llvm_worker.py")
_CAPTURES = Path(__file__).with_name("captures.py")  # The worker imports it.
_PRODUCER = re.compile(r"Producer: '\D*(\d+)")


def _work(workshop: Workshop, job: str, **arguments: object) -> tuple[str, str] | None:
    """On failure, returns the file that LLVM was working on and what it said."""
    listing = workshop.cache.draft() / "job.json"
    listing.write_text(json.dumps(arguments))
    done = workshop.run([sys.executable, "-P", "-X", "utf8", _WORKER, job, listing])
    if not done.returncode:
        return None
    said = "\n".join(line[:300] for line in done.stderr.strip().splitlines()[:8]) or "LLVM crashed on it"
    return done.stdout.rstrip("\n").rpartition("\n")[2], said


@dataclass(frozen=True)
class Joined:
    """The whole program as one module, on disk."""

    folder: Path
    units: dict[str, int]
    optimised: bool  # Some input has been through an optimiser already.
    unoptimisable: bool  # Some input was compiled with -O0, which forbids optimising it later.

    def read(self) -> Module:
        try:
            module = read_module((self.folder / "module.ll").read_text(encoding="utf-8"))
        except ValueError as error:
            raise InputError(f"The program's IR holds something that loopcast cannot read: {error}") from error
        symbols: list[Function | Global] = [*module.functions.values(), *module.globals.values()]
        for symbol in symbols:
            symbol.unit = self.units.get(plain(symbol.name), 0)
        return module


def join(workshop: Workshop, units: dict[Unit, Path], *, promote: bool, meanwhile: Callable[[], object]) -> Joined:
    """Without `promote`, variables stay in memory, as an unoptimised build leaves them.

    `meanwhile` is called while LLVM works, if it has to.
    """

    def build(folder: Path) -> None:
        workshop.progress("Linking the program's IR")
        fortran = [source.language == "fortran" for source in units]
        inputs = [str(unit) for unit in units.values()]
        with workshop.aside(meanwhile):
            failure = _work(
                workshop, "join", inputs=inputs, fortran=fortran, promote=promote,
                most_instructions=MOST_INSTRUCTIONS, output=str(folder),
            )  # fmt: skip
        if failure:
            sources = {str(made): unit.path for unit, made in units.items()}
            raise InputError(_explain(sources.get(failure[0], Path("The program")), failure[1]))

    if sum(unit.stat().st_size for unit in units.values()) > _MOST_BYTES:
        raise InputError(_TOO_LARGE)
    key = digest("join", [file_digest(unit) for unit in units.values()], promote, stamp(_WORKER), stamp(_CAPTURES))
    folder = workshop.cache.entry(key, build)
    return Joined(folder, **json.loads((folder / "facts.json").read_text()))


@dataclass(frozen=True)
class Symbols:
    """What a linker sees of one unit."""

    defined: list[str]
    inline: list[str]  # Other units may define these too.
    wanted: list[str]


def symbols(workshop: Workshop, units: dict[Unit, Path]) -> dict[Unit, Symbols]:
    def build(folder: Path) -> None:
        if failure := _work(workshop, "symbols", inputs=list(map(str, units.values())), output=str(folder / "list")):
            raise InputError(_explain(Path(failure[0]), failure[1]))

    folder = workshop.cache.entry(digest("symbols", list(map(file_digest, units.values())), stamp(_WORKER)), build)
    return dict(zip(units, (Symbols(**each) for each in json.loads((folder / "list").read_text())), strict=True))


def _explain(source: Path, said: str) -> str:
    if said == "too large":
        return _TOO_LARGE
    if twice := re.search(r"Linking globals named '(.*)': symbol multiply defined", said):
        return f"{source} defines {twice[1]}, and so does another file. Leave one of them out."
    if (producer := _PRODUCER.search(said)) and int(producer[1]) > LLVM_VERSION:
        return (
            f"{source} was written by LLVM {producer[1]}, and loopcast reads up to LLVM {LLVM_VERSION}. "
            "Give the sources instead, or compile them with an older compiler."
        )
    return (
        f"{source} is not valid LLVM IR: it is damaged, truncated, or from an LLVM newer than {LLVM_VERSION}. "
        f"Build it again, or give the sources. LLVM said:\n{said}"
    )


def is_slow_to_optimise(text: str) -> bool:
    """Of a minicore, whose cold functions are spared."""
    functions = (each.partition("\n") for each in text.split("\ndefine ")[1:])
    hot = (body.partition("\n}")[0] for head, _, body in functions if "cold" not in head.split())
    return sum(body.count("\n") for body in hot) > _SLOW_LINES


def emit_minicore(workshop: Workshop, text: str, code_model: str, *, is_draft: bool = False) -> Path:
    job = "emit_draft" if is_draft else "emit"

    def build(folder: Path) -> None:
        source = workshop.cache.draft() / "unit.ll"
        source.write_text(text, encoding="utf-8")
        if failure := _work(workshop, job, source=str(source), code_model=code_model, output=str(folder / "unit.o")):
            raise LoopcastError(f"LLVM could not generate code for the program:\n{failure[1]}")

    return workshop.cache.entry(digest(job, text, code_model, stamp(_WORKER)), build) / "unit.o"


def assemble(workshop: Workshop, text: str) -> Path:
    """A folder that holds the verified module, as LLVM writes it, in module.ll and module.bc."""
    folder = workshop.cache.draft()
    (folder / "module.ll").write_text(text, encoding="utf-8")
    if failure := _work(workshop, "assemble", folder=str(folder)):
        raise LoopcastError(f"LLVM does not accept the reduced program:\n{failure[1]}")
    return folder
