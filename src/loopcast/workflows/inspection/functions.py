"""The program's functions: what the user calls them, which of them each calls, and its calls of libraries."""

import re
from collections import Counter

from loopcast.analysis.catalogue import source_symbol
from loopcast.analysis.facts import Facts
from loopcast.analysis.library import LEAVING
from loopcast.analysis.slice import Depth
from loopcast.analysis.variables import is_users
from loopcast.errors import InputError
from loopcast.ir.debug import DebugInfo, Place
from loopcast.ir.model import CALLS, Function, Instruction
from loopcast.ir.syntax import plain
from loopcast.results.inspection import Callee, CallTree, LibraryCall, LibraryCalls, Site
from loopcast.toolchain import link
from loopcast.workflows.program import Program

_NO_CALL = re.compile(r"@(loopcast_|llvm\.(?!mem|sqrt|sin|cos|tan|exp(?!e)|log|pow))")
_DEEPEST = 100


class Functions:
    def __init__(self, program: Program) -> None:
        self._program, self.debug = program, DebugInfo(program.module)
        functions = program.module.functions
        self._symbols = {name: source_symbol(self.debug, each, self._start(each)) for name, each in functions.items()}
        self._demangled = link.demangle(program.workshop, self._symbols.values())

    def _start(self, function: Function) -> Place | None:
        own = (each for each in function.instructions() if "inlinedAt" not in self.debug.fields(each.location))
        return next(filter(None, map(self.debug.place, own)), None)

    def name(self, symbol: str) -> str:
        source = self._symbols.get(symbol, plain(symbol))
        return self._demangled.get(source, source)

    def is_own(self, function: Function) -> bool:
        """Not a template or an inline function of the system's headers."""
        return (start := self._start(function)) is None or is_users(start)

    def site(self, instruction: Instruction) -> Site:
        place = self.debug.place(instruction)
        return Site(self.name(instruction.function.origin), *(place[:2] if place else (None, None)))

    def find(self, asked: str) -> Function:
        """By symbol or source name. `main` is the Fortran program, where there is one."""
        program = self._program
        names = program.names(defined=True)
        found = [each for each in program.module.defined() if each.symbol == {"main": "_QQmain"}.get(asked)]
        found = found or [each for each in program.module.defined() if each.symbol == asked]
        found = found or [each for each in program.module.defined() if names[each.symbol].matches(asked)]
        if not found:
            raise InputError(
                f"No function is called {asked}. `inspect callgraph` lists them. Small helpers are inlined."
            )
        if found[1:]:
            raise InputError(
                f"{asked} names several functions. Choose one of: {', '.join(each.symbol for each in found)}."
            )
        return found[0]


def callgraph(program: Program, root: str) -> CallTree:
    functions, module = Functions(program), program.module
    start, targets = functions.find(root), Facts(module, program.context).calls.targets
    listed: set[Function] = set()

    def called(call: Instruction) -> list[Function]:
        direct = module.functions.get(call.args[0])
        return [direct] if direct and direct.is_defined else targets.get(call, [])

    def own_callees(call: Instruction) -> list[Function]:
        """What the system's templates call back belongs to their caller."""
        found = called(call)[:]
        for each in found:
            inner = () if functions.is_own(each) else (inner for inner in each.instructions() if inner.op in CALLS)
            found += [new for new in dict.fromkeys(new for call in inner for new in called(call)) if new not in found]
        return list(filter(functions.is_own, found))

    def expand(node: Callee, function: Function, above: tuple[Function, ...]) -> Callee:
        sites: dict[Function, Instruction] = {}
        for call in (each for each in function.instructions() if each.op in CALLS):
            for callee in own_callees(call):
                sites.setdefault(callee, call)
        node.recursive = function in above
        node.repeated = function in listed and bool(sites) and not node.recursive
        if function not in listed and len(above) < _DEEPEST:
            listed.add(function)
            for callee, call in sites.items():
                site, is_indirect = functions.site(call), call.args[0] != callee.name
                inner = Callee(
                    function=functions.name(callee.name), file=site.file, line=site.line, indirect=is_indirect
                )
                node.callees.append(expand(inner, callee, (*above, function)))
        return node

    return CallTree(root=expand(Callee(function=functions.name(start.name)), start, ()))


def calls(program: Program) -> LibraryCalls:
    functions, piece = Functions(program), program.slice(Depth.ARITHMETIC)
    graph = piece.graph
    kept: dict[tuple[str, str, bool], dict[object, bool]] = {}
    for flow in graph.flows.values():
        for block in flow.order:
            seen = Counter[str]()
            for call in block.instructions:
                if (roles := graph.effects.roles(call)) and not _NO_CALL.match(call.args[0]):
                    callee = functions.name(call.args[0]) if call.args[0][0] == "@" else "(indirect or assembly)"
                    sites = kept.setdefault((flow.function.origin, callee, "unknown" not in roles), {})
                    seen[callee] += 1
                    site = block.name, seen[callee]  # The same in each copy of the function.
                    sites[site] = sites.get(site, False) or call in piece.kept or bool(roles & LEAVING)
    return LibraryCalls(
        calls=[
            LibraryCall(
                function=functions.name(function),
                callee=callee,
                known=known,
                sites=len(sites),
                kept=sum(sites.values()),
            )
            for (function, callee, known), sites in sorted(
                kept.items(), key=lambda item: (functions.name(item[0][0]), item[0])
            )
        ]
    )
