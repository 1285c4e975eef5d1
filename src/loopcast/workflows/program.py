"""The user's program: compiled once, analysed when first needed, and built into variants through the cache."""

import os
import pickle
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Generic, TypeVar

from loopcast.analysis import mpi_calls
from loopcast.analysis.catalogue import Catalogue, catalogue, without_unit
from loopcast.analysis.dependence import Dependence
from loopcast.analysis.facts import Context
from loopcast.analysis.library import behaviour_of
from loopcast.analysis.slice import Depth, Slice
from loopcast.errors import InputError
from loopcast.execute.host import processor_name
from loopcast.execute.run import COMMON_PARTS, RUNTIME
from loopcast.ir.debug import DebugInfo
from loopcast.ir.model import Module
from loopcast.ir.syntax import plain
from loopcast.results.schema import Toolchain
from loopcast.toolchain import backend, link, llvm, openmp
from loopcast.toolchain.build import Build, Language, system_compiler
from loopcast.toolchain.cache import digest, stamp
from loopcast.toolchain.frontend import PARALLEL_REFUSAL, compile_units
from loopcast.toolchain.workshop import Workshop
from loopcast.transform.failures import isolate_failures
from loopcast.transform.prepare import prepare
from loopcast.transform.regions import lower_threads, unsupported_calls
from loopcast.transform.specialise import Copy, plan_copies, specialised
from loopcast.transform.split import split
from loopcast.workflows.controls import DEFAULTS, Choices, Names, names_of
from loopcast.workflows.directives import place_do_loops

T = TypeVar("T")
Runtime = Mapping[str, Sequence[str]]  # As `Module.runtime`.
_LARGE_DATA = 3 << 29
_LANGUAGES: tuple[Language, ...] = ("c", "c++", "fortran", "ir")


@cache
def _own_version() -> str:
    """Whatever loopcast derived is stale once its own code changes."""
    paths = (f"{folder}/{name}" for folder, _, names in os.walk(RUNTIME.parents[1]) for name in names)
    statuses = {path: os.stat(path) for path in paths if path.endswith((".py", ".c", ".h", ".toml"))}
    return digest(sorted((path, status.st_size, status.st_mtime_ns) for path, status in statuses.items()))


def _warm_up() -> None:
    """Loads what the analysis of any new program is going to need."""
    behaviour_of("@malloc")
    import_module("loopcast.workflows.formulas")


@dataclass(frozen=True)
class Variant(Generic[T]):
    """An executable, and what its maker says of it.

    A large minicore takes LLVM far longer to optimise than most runs of it take. Until that has been done, it has a
    `draft`, which does the same, more slowly.
    """

    build: Callable[[], Path]
    data: T
    draft: Callable[[], Path | None] = lambda: None

    @property
    def executable(self) -> Path:
        return self.build()

    def soonest(self) -> Path:
        return self.draft() or self.executable


@dataclass(frozen=True)
class Survey:
    catalogue: Catalogue
    names: dict[str, str]  # C++ symbols, demangled.
    needs: link.Needs
    parallel_calls: list[str]
    uses_mpi: bool


class Program:
    """Without `promoted`, variables stay in memory: the form in which an unoptimised build is timed."""

    def __init__(
        self, workshop: Workshop, build: Build, choices: Choices = DEFAULTS, promoted: "Program | None" = None
    ) -> None:
        build.validate()
        self.workshop, self.build, self.choices, self._promoted = workshop, build, choices, promoted
        self._units = compile_units(workshop, build)
        self._joined = llvm.join(workshop, self._units, promote=promoted is None, meanwhile=_warm_up)
        self._libraries = link.library_files(workshop, build)
        self._levels = [build.level(unit) for unit in self._units]
        linking = (
            build.link_flags(),
            [build.flags(unit) for unit in self._units],
            build.cc,
            build.fc,
            [stamp(path) for path in (Path(system_compiler()), *self._libraries)],
        )
        self._key = digest(self._joined.folder.name, linking, choices, _own_version())
        self._slices: dict[Depth, Slice] = {}
        # Variants may be built side by side, but share the analyses.
        self._making: threading.Lock = promoted._making if promoted else threading.Lock()
        self.survey = self.cached("survey", self._survey)

    def cached(self, name: object, compute: Callable[[], T]) -> T:
        return self.workshop.cache.value(digest(self._key, name), compute)

    @property
    def was_optimised(self) -> bool:
        return self._joined.optimised

    @cached_property
    def timed(self) -> "Program":
        """The form whose code is what the user's build runs."""
        is_unoptimised = self._joined.unoptimisable or 0 in self._levels
        return Program(self.workshop, self.build, self.choices, self) if is_unoptimised and not self._promoted else self

    @cached_property
    def context(self) -> Context:
        choices, exported = self.choices, link.library_symbols(self.workshop, self._libraries)
        if choices == DEFAULTS:
            return Context(exported, self._joined.optimised)
        kept, released = (choices.calls(self.names(defined=False), kept=keeps) for keeps in (True, False))
        return Context(exported, self._joined.optimised, choices.whole(self.names(defined=True)), kept, released)

    def names(self, *, defined: bool) -> dict[str, Names]:
        """Of the program's own functions, or of those that it calls in libraries."""

        def compute() -> dict[str, Names]:
            functions = [each for each in self.module.functions.values() if each.is_defined == defined]
            demangled = link.demangle(self.workshop, (without_unit(each.symbol) for each in functions))
            debug = DebugInfo(self.module)
            return {each.symbol: names_of(each, debug, demangled) for each in functions}

        return self.cached(("names", defined), compute)

    @cached_property
    def module(self) -> Module:
        self.workshop.progress("Reading the program's IR")
        module = self._joined.read()
        if "@main" not in module.functions or not module.functions["@main"].is_defined:
            raise InputError("The program has no main. Add the file that holds `main` or the Fortran `program`.")
        prepare(module, optimised=self._joined.optimised)
        place_do_loops(module)
        return module

    @cached_property
    def _copies(self) -> list[Copy]:
        return self._promoted._copies if self._promoted else plan_copies(self.module)

    def specialised(self) -> Module:
        return specialised(self.module, self._copies)

    @cached_property
    def _graph(self) -> Dependence:
        module = self.specialised()
        self.workshop.progress("Finding what the program's control depends on")
        lower_threads(module)
        isolate_failures(module)
        return Dependence(module, self.context)

    def slice(self, depth: Depth) -> Slice:
        if depth not in self._slices:
            self._slices[depth] = Slice(self._graph, depth)
        return self._slices[depth]

    def _survey(self) -> Survey:
        listed = catalogue(self.module)
        declared = [name for name, function in self.module.functions.items() if not function.is_defined]
        declared += [name for name, variable in self.module.globals.items() if not variable.initializer]
        needs = link.Needs(
            fortran=any(name.startswith("@_Fortran") for name in declared) or bool(self.build.of("fortran")),
            cxx=any(name.startswith(("@_Z", "@__gxx", "@__cxa_")) for name in declared),
            large_data=listed.static_bytes > _LARGE_DATA,
            openmp=any(map(openmp.SYMBOL.match, declared)),
        )
        parallel = [plain(name) for name in unsupported_calls(self.module) if not mpi_calls.SYMBOL.match(name)]
        uses_mpi = any(mpi_calls.SYMBOL.match(name) for name in declared if name in self.module.functions)
        symbols = [*listed.symbols.values(), *(loop.symbol for loop in listed.loops)]
        return Survey(listed, link.demangle(self.workshop, symbols), needs, parallel, uses_mpi)

    def require_serial(self) -> None:
        """A parallel program can be analysed and shrunk, but not run."""
        if self.survey.parallel_calls:
            raise InputError(f"The program calls {self.survey.parallel_calls[0]}. {PARALLEL_REFUSAL}")

    def variant(
        self,
        name: tuple[object, ...],
        make: Callable[[], tuple[Module, T]],
        parts: Iterable[str] = (),
        *,
        bare: bool = False,
    ) -> Variant[T]:
        """A `bare` one is a minicore: one unit, built for a quick build, and only once its executable is asked for."""

        def write(folder: Path) -> None:
            with self.workshop.aside(lambda: self._runtime(listed)):
                with self._making:
                    module, data = make()
                texts = split(module, self.context.exported, whole=bare)
            (folder / "texts").write_bytes(pickle.dumps(texts))
            has_draft = bare and llvm.is_slow_to_optimise(texts[0])
            # An executable goes by its code, which need not be the same if this entry is ever made again.
            (folder / "data").write_bytes(pickle.dumps((data, digest(key, texts), module.runtime, has_draft)))

        def executable(*, is_draft: bool = False) -> Path:
            def build(folder: Path) -> None:
                self.workshop.progress(f"Building the {name[0]}")
                texts = pickle.loads((made / "texts").read_bytes())
                with self.workshop.aside(lambda: self._runtime(runtime)):
                    objects = [self._minicore(texts[0], is_draft)] if bare else self._objects(texts, name[0])
                self._link(objects, listed | runtime, folder)

            return cache.entry(digest(code, is_draft), build) / "program"

        def draft() -> Path | None:
            return executable(is_draft=True) if has_draft and not cache.find(digest(code, False)) else None

        cache, key, listed = self.workshop.cache, digest(self._key, name), dict.fromkeys(parts, ())
        made = cache.entry(key, write)
        data, code, runtime, has_draft = pickle.loads((made / "data").read_bytes())
        if not bare:
            executable()
        return Variant(executable, data, draft)

    def _minicore(self, text: str, is_draft: bool) -> Path:
        code_model = "medium" if self.survey.needs.large_data else "small"
        return llvm.emit_minicore(self.workshop, text, code_model, is_draft=is_draft)

    def _objects(self, texts: dict[int, str], variant: object) -> list[Path]:
        units, flags = list(self._units), ["-mcmodel=medium"] * self.survey.needs.large_data
        flags += ["-O2", "-mllvm", "-replexitval=always"] * (variant == "profile")
        return backend.compile_ir(self.workshop, self.build, [(units[at], text) for at, text in texts.items()], flags)

    def native(self, *, with_runtime: bool = True) -> Path:
        """The program as its own compilers build it. The runtime times it, and needs a channel to report on."""
        objects = list(compile_units(self.workshop, self.build, native=True).values())
        objects += self._runtime({}) if with_runtime else []

        def build(folder: Path) -> None:
            link.link(self.workshop, self.build, objects, self.survey.needs, folder / "program")

        return self.workshop.cache.entry(digest(self._key, objects), build) / "program"

    def _runtime(self, parts: Runtime) -> list[Path]:
        listed = {**dict.fromkeys(COMMON_PARTS, ()), **parts}
        return [link.compile_runtime(self.workshop, RUNTIME / part, flags) for part, flags in listed.items()]

    def _link(self, objects: list[Path], parts: Runtime, folder: Path) -> None:
        link.link(self.workshop, self.build, [*objects, *self._runtime(parts)], self.survey.needs, folder / "program")

    @cached_property
    def toolchain(self) -> Toolchain:
        languages = [language for language in _LANGUAGES if self.build.of(language)]
        commands = dict.fromkeys(tuple(self.build.compiler("c" if each != "fortran" else each)) for each in languages)
        compilers = [backend.version(self.workshop, list(command)) for command in commands]
        own = f"-I{self.workshop.cache.lease.parents[1]}/"  # Headers and modules that loopcast made.
        flags = dict.fromkeys(
            flag for unit in self._units for flag in self.build.flags(unit) if not flag.startswith(own)
        )
        return Toolchain(compilers, list(flags), processor_name())
