"""Compiles each source, through the cache: to unoptimised bitcode, or to an object as the user's build would."""

import json
import os
import re
import uuid
from collections import Counter
from functools import cache
from pathlib import Path

from loopcast.errors import InputError
from loopcast.toolchain import fortran, kept, openmp
from loopcast.toolchain.build import Build, Unit
from loopcast.toolchain.cache import digest, file_digest, stamp
from loopcast.toolchain.compilers import LENIENCE, prerequisites
from loopcast.toolchain.workshop import Workshop

# Loop tests are recognised by their column. Lifetime markers would route every `break` through a switch.
_CLANG_IR = (
    "-g -gcolumn-info -emit-llvm -fno-discard-value-names -Xclang -disable-llvm-passes"
    " -Xclang -disable-lifetime-markers"
)
_FLANG_IR = "-g -emit-llvm -mllvm -opt-bisect-limit=0"
_SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
_FOLDER_FLAG = re.compile(r"(-I|-isystem|-iquote|-idirafter)(.*)")
_HAS_INCLUDE = re.compile(rb'__has_include\w*\s*\(\s*["<]([^">]+)')
_SYSTEM = ("/usr/include", "/usr/local/include")
_PARALLEL = re.compile(r"'(?:mpi|mpif)\.h'|'(?:mpi|mpi_f08)(?:\.mod)?'")
_MPI_HINT = "It needs MPI: give --np. On Debian and Ubuntu, apt install libsimgrid-dev libmpich-dev provides it."
PARALLEL_REFUSAL = "predict cannot follow that. `loopcast profile` counts a real run of such a program."


def compile_units(workshop: Workshop, build: Build, *, native: bool = False) -> dict[Unit, Path]:
    """Each unit's bitcode or, with `native`, its object; in the order given."""
    frontend, units = _Frontend(workshop, build, native), build.units()
    in_fortran = list(frontend.sources)
    providers = fortran.providers(list(frontend.sources.values()))
    needs = {in_fortran[user]: [in_fortran[at] for at in each] for user, each in providers.items()}
    users = Counter(unit for each in needs.values() for unit in each)
    # What others wait for goes first, and then the largest, so that no core is left idle at the end.
    urgent_first = sorted(units, key=lambda unit: (-users[unit], -unit.readable.stat().st_size))
    workshop.each_in_turn(frontend.compile, {unit: needs.get(unit, ()) for unit in urgent_first})
    return {unit: frontend.made[unit] for unit in units}


def scanned(build: Build, unit: Unit) -> fortran.Source:
    return fortran.scan(unit.readable, _folders(build, unit), _flags(build, unit))


def _flags(build: Build, unit: Unit) -> list[str]:
    return kept.redirected(unit, build.flags(unit))


def _folders(build: Build, unit: Unit) -> list[Path]:
    flags = _flags(build, unit)
    named = [
        found[2] or following
        for flag, following in zip(flags, [*flags[1:], ""], strict=True)
        if (found := _FOLDER_FLAG.fullmatch(flag))
    ]
    if unit.language != "fortran":
        named += [folder for name in _SEARCH_VARIABLES for folder in os.environ.get(name, "").split(":") if folder]
    return [Path(folder).absolute() for folder in named]


class _Frontend:
    def __init__(self, workshop: Workshop, build: Build, native: bool) -> None:
        self.workshop, self.cache, self.build, self.native = workshop, workshop.cache, build, native
        self.made: dict[Unit, Path] = {}
        self.module_folders: dict[str, tuple[Path, ...]] = {}  # Where a module is, and those that it uses.
        self.sources = {unit: scanned(build, unit) for unit in build.units() if unit.language == "fortran"}
        self.digest_of = cache(file_digest)  # Most units read the same headers.

    def compile(self, unit: Unit) -> None:
        if unit.language == "ir" and not self.native:
            self.made[unit] = unit.path
        else:
            self.made[unit] = (self.fortran(unit) if unit.language == "fortran" else self.clang(unit)) / "unit"

    def command(self, unit: Unit, ir_flags: str) -> tuple[list[str], str]:
        """The compiler's command line, and a key for all that it rests on except included files."""
        language = unit.language
        command = [*self.build.compiler(language), *LENIENCE.get(language, ()), *_flags(self.build, unit), "-c", "-w"]
        command += [] if self.native else ["-fno-lto", *ir_flags.split()]
        command += openmp.header_flags(self.workshop, self.build, unit)
        command += ["-x", language] if language in ("c", "c++") else []
        # What `native` means depends on the processor, and a home folder may be shared between machines.
        host = os.uname().nodename if any("=native" in flag for flag in command) else ""
        context = stamp(Path(command[0])), _folders(self.build, unit), host, Path.cwd()
        return [*command, str(unit.readable)], digest(command, unit, file_digest(unit.readable), context)

    def run(self, unit: Unit, command: list[str], folder: Path, cwd: Path | None = None) -> None:
        self.workshop.progress(f"Compiling {unit.path.name}")
        done = self.workshop.run([*command, "-o", folder / "unit"], cwd)
        if done.returncode:
            message = "\n".join(line for line in done.stderr.splitlines() if not line.startswith("BISECT"))
            message = message.replace(str(unit.kept), "") if unit.kept else message
            hint = f"\n{_MPI_HINT}" if _PARALLEL.search(message) else ""
            hint = f"\n{openmp.HINT}" if "'omp.h' file not found" in message else hint
            if unit.kept and not hint and "not found" in message:
                hint = (
                    "\nAn executable holds only the files that its build read. Build it with the flags that you want."
                )
            if re.search(r"unrecognized command.line option .-(Xclang|emit-llvm|mllvm|Wno-error)", message):
                hint = (
                    "\n--cc must name a clang, and --fc a flang. To time another compiler's build, use check --against."
                )
            raise InputError(f"{unit.path} does not compile:\n{message.strip()}{hint}")
        if not (folder / "unit").exists():
            raise InputError(
                f"{command[0]} made nothing of {unit.path}. Check that it is a clang or flang, and its flags."
            )

    def clang(self, unit: Unit) -> Path:
        command, key = self.command(unit, _CLANG_IR)
        if note := self.cache.read_note(key):
            inputs = json.loads(note)
            if entry := self.cache.find(digest(key, inputs, [*map(self.digest_of, inputs)])):
                return entry
        draft = self.cache.draft()
        self.run(unit, [*command, "-MD", "-MT", "unit", "-MF", str(draft / "headers")], draft)
        headers = [Path(name).absolute() for name in prerequisites(str(draft / "headers"))]
        on_disk = [header for header in headers if not kept.is_copied(unit, header)]
        inputs = _with_rivals(on_disk, [unit.readable.parent, *_folders(self.build, unit)])
        self.cache.note(key, json.dumps(inputs))
        return self.cache.publish(digest(key, inputs, [*map(self.digest_of, inputs)]), draft)

    def fortran(self, unit: Unit) -> Path:
        renames = unit.kept and not self.native  # Its paths are put right in the IR's text.
        source, (command, key) = self.sources[unit], self.command(unit, _FLANG_IR + (" -S" if renames else ""))
        kept.require_included(unit, source.looked_at)
        own = sorted({folder for name in source.uses for folder in self.module_folders.get(name, ())})
        folders = [*([] if unit.flags else [Path.cwd()]), source.path.parent, *_folders(self.build, unit)]
        outside = [
            folder / f"{name}.mod" for name in sorted(source.uses - self.module_folders.keys()) for folder in folders
        ]
        inputs = [(path, file_digest(path)) for path in [*sorted(source.looked_at), *outside]]

        def build(folder: Path) -> None:
            # flang looks for modules in the current folder first, where stale ones of another build may lie.
            for name, module_file in {file.name: file for each in own for file in each.glob("*.mod")}.items():
                (folder / name).symlink_to(module_file)
            try:
                self.run(unit, [*command, *(f"-I{each}" for each in folders)], folder, cwd=folder)
            except InputError as error:
                for module_file in outside:
                    if module_file.is_file() and f"'{module_file.stem}'" in str(error):
                        fortran.refuse_foreign_module(module_file)
                raise
            for link in filter(Path.is_symlink, folder.glob("*.mod")):
                link.unlink()
            if renames:
                kept.restore_names(unit, folder / "unit")

        entry = self.cache.entry(digest(key, inputs, own, source.includes_are_known or uuid.uuid4()), build)
        self.module_folders.update(dict.fromkeys(source.defines, (*own, entry)))
        return entry


def _with_rivals(headers: list[Path], folders: list[Path]) -> list[str]:
    """The headers, and each place where a new file would be found before one of them, or by `__has_include`."""
    own = [header for header in headers if any(header.is_relative_to(folder) for folder in folders)]
    names = {"/".join(header.parts[-depth:]) for header in headers for depth in (1, 2, 3) if depth < len(header.parts)}
    tested = {os.fsdecode(name) for header in own for name in _HAS_INCLUDE.findall(header.read_bytes())}
    places = {*folders, *(header.parent for header in own)}
    rivals = [f"{folder}/{name}" for folder in places for name in names | tested]
    return sorted({*map(str, headers), *rivals, *(f"{folder}/{name}" for folder in _SYSTEM for name in tested)})
