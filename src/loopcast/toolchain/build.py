"""The user's build: which files, which compilers, which flags."""

import importlib.util
import platform
import re
import shlex
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from loopcast.errors import InputError

Language = Literal["c", "c++", "fortran", "ir", "binary"]

_SUFFIXES: dict[Language, str] = {
    "c": ".c",
    "c++": ".cc .cpp .cxx .c++ .cp",
    "fortran": ".f .for .ftn .f77 .fpp .f90 .f95 .f03 .f08 .f18",
    "ir": ".bc .ll",
    "binary": ".o .a .so",
}
_LEVELS = {"": 1, "0": 0, "1": 1, "g": 1, "2": 2, "s": 2, "z": 2, "3": 3, "fast": 3}
_LINK_FLAG = re.compile(r"-l.|-L.|-Wl,|-pthread$|-no-pie$|-ffast-math$|-Ofast$|-funsafe-math-optimizations$")
_MODULE_FOLDER = re.compile(r"(?:-J|-module-dir)=?(.*)")
_NOT_FOR_COMPILING = re.compile(r"-l|-L|-Wl,|--?save-temps|-MM?D$|-MP$|-ftime-trace|-fsave-optimization-record")
FLANG_NAMES = ("flang-22", "flang", "flang-new", "flang-21", "flang-20")


def _expanded(flags: Iterable[str]) -> list[str]:
    """With each `@file` replaced by the flags in it, which the cache must see."""
    words = []
    for flag in flags:
        try:
            words += _expanded(shlex.split(Path(flag[1:]).read_text())) if flag.startswith("@") else [flag]
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"The flags in {flag[1:]} cannot be read: {error}") from error
    return words


def language_of(path: Path) -> Language:
    if path.suffix == ".C":
        return "c++"
    for language, suffixes in _SUFFIXES.items():
        if path.suffix.lower() in suffixes.split():
            return language
    if path.suffix.lower() in (".h", ".hh", ".hpp", ".inc"):
        raise InputError(f"{path} is a header. Leave it out, and give its folder with -I if it is not found.")
    raise InputError(f"{path} is not a C, C++ or Fortran source, nor a .bc or .ll file.")


@dataclass(frozen=True)
class Build:
    files: tuple[Path, ...]
    includes: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    library_folders: tuple[Path, ...] = ()
    optimisation: str = "2"
    cflags: tuple[str, ...] = ()
    fflags: tuple[str, ...] = ()
    cc: str | None = None
    fc: str | None = None

    def validate(self) -> None:
        for path in self.files:
            if not path.is_file():
                raise InputError(f"{path}: {'is a folder; name its sources' if path.is_dir() else 'no such file'}.")
            language_of(path)
        if not self.of("c", "c++", "fortran", "ir"):
            raise InputError("Name at least one source, .bc or .ll file.")
        if self.optimisation not in _LEVELS:
            raise InputError(f"-O{self.optimisation} is not an optimisation level. Use 0, 1, 2, 3, s, z or fast.")

    def of(self, *languages: Language) -> list[Path]:
        return list(dict.fromkeys(path.absolute() for path in self.files if language_of(path) in languages))

    def flags(self, language: Language) -> list[str]:
        flags = [f"-O{self.optimisation}", *(f"-I{folder.absolute()}" for folder in self.includes)]
        flags += [f"-D{define}" for define in self.defines]
        words = iter(_expanded(self.fflags if language == "fortran" else self.cflags))
        for flag in words:
            if modules := _MODULE_FOLDER.fullmatch(flag):  # Modules are read from there, and written to the cache.
                flags.append(f"-I{Path(modules[1] or next(words, '.')).absolute()}")
            elif flag in ("-o", "-MF", "-MT"):
                next(words, None)
            # One --cflags serves both C and C++, and each refuses the other's standard.
            elif not _NOT_FOR_COMPILING.match(flag) and (flag[:5] != "-std=" or ("++" in flag) == (language == "c++")):
                flags.append(flag)
        return flags

    def level(self, language: Language) -> int:
        last = [flag for flag in self.flags(language) if re.fullmatch(r"-O(\w|fast)?", flag)][-1]
        return _LEVELS.get(last[2:], 3)

    @property
    def uses_lto(self) -> bool:
        settings = ([flag for flag in self.flags(each) if re.match("-f(no-)?lto", flag)] for each in ("c", "fortran"))
        return any(flags and flags[-1] != "-fno-lto" for flags in settings)

    def link_flags(self) -> list[str]:
        flags = [str(path) for path in self.of("binary")]
        flags += [
            flag for flag in _expanded((f"-O{self.optimisation}", *self.cflags, *self.fflags)) if _LINK_FLAG.match(flag)
        ]
        flags += ["-no-pie"] * any(flag.lower() in ("-fno-pie", "-fno-pic") for flag in (*self.cflags, *self.fflags))
        for folder in self.library_folders:
            flags += [f"-L{folder.absolute()}", "-Xlinker", "-rpath", "-Xlinker", str(folder.absolute())]
        return flags + [f"-l{library}" for library in self.libraries]

    def compiler(self, language: Language) -> list[str]:
        if language == "fortran":
            remedy = "Install flang (on Debian and Ubuntu: apt install flang-22), or name one with --fc."
            return [find_tool((self.fc,) if self.fc else FLANG_NAMES, remedy)]
        mode = ["--driver-mode=g++"] if language == "c++" else []
        if self.cc:
            return [find_tool((self.cc,), "Give --cc the path of a clang."), *mode]
        home = zig_home()
        target = f"--target={platform.machine()}-linux-gnu"
        return [str(home / "zig"), "clang", *mode, target, "-resource-dir", str(home / "lib")]


def zig_home() -> Path:
    wheel = importlib.util.find_spec("ziglang")
    assert wheel and wheel.origin
    return Path(wheel.origin).parent


def find_tool(names: tuple[str, ...], remedy: str) -> str:
    for name in names:
        if found := shutil.which(name):
            return str(Path(found).absolute())
    raise InputError(f"{names[0]} was not found. {remedy}")


def system_compiler() -> str:
    return find_tool(("cc", "gcc", "clang"), "Install a C compiler (on Debian and Ubuntu: apt install g++).")
