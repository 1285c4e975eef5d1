"""Finds LLVM's OpenMP header and runtime, which the clang that comes with loopcast lacks."""

import re
from dataclasses import replace
from pathlib import Path

from loopcast.toolchain import compilers
from loopcast.toolchain.build import Build, Language, Unit
from loopcast.toolchain.cache import digest
from loopcast.toolchain.workshop import Workshop

_FLAG = re.compile(r"-f(no-)?openmp(=\w+)?")
_USE = re.compile(
    r"""^[ \t]*(#[ \t]*include[ \t]*[<"]omp\.h|use[ \t,:]+omp_lib|include[ \t]*['"]omp_lib\.h)""", re.I | re.M
)
_FLAGS_FOR: dict[str, Language] = {"cflags": "c", "fflags": "fortran"}
SYMBOL = re.compile(r"@(__kmpc_|omp_)")
HINT = "It uses OpenMP. Give --threads N, or -fopenmp with --cflags or --fflags."


def _settings(build: Build, of: Language | Unit) -> list[bool]:
    return [not found[1] for flag in build.flags(of) if (found := _FLAG.fullmatch(flag))]


def _cannot_do_without(source: Path) -> bool:
    text = source.read_text(encoding="utf-8-sig", errors="replace")
    return "_OPENMP" not in text and bool(_USE.search(text))


def switched_on(build: Build, *, asked: bool) -> Build:
    """With -fopenmp, if threads are asked for or a source needs them, unless the flags already say yes or no."""
    sources = (unit.path for unit in build.units() if unit.language != "ir" and not unit.flags)  # A record knows.
    if not asked and not any(map(_cannot_do_without, sources)):
        return build
    unset = [field for field, language in _FLAGS_FOR.items() if not _settings(build, language)]
    return replace(build, **{field: (*getattr(build, field), "-fopenmp") for field in unset})  # type: ignore[arg-type]


def header_flags(workshop: Workshop, build: Build, unit: Unit) -> list[str]:
    """Offers omp.h in a folder of its own: its neighbours are another clang's, and would hide this one's."""
    if unit.language not in ("c", "c++") or _settings(build, unit)[-1:] != [True]:
        return []
    header = compilers.openmp_header()
    folder = workshop.cache.entry(digest("omp.h", header), lambda folder: (folder / "omp.h").symlink_to(header))
    return ["-idirafter", str(folder)]


def link_flags() -> list[str]:
    runtime = Path(compilers.openmp_runtime()).resolve()
    return [str(runtime), f"-Wl,-rpath,{runtime.parent}", "-pthread"]
