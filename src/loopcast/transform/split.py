"""Splits a whole program back into its input files' units, so that each is optimised as its own build would."""

import re
from collections import defaultdict
from dataclasses import replace

from loopcast.analysis.graphs import reachable
from loopcast.analysis.library import ALLOCATORS
from loopcast.ir.model import Function, Global, Module
from loopcast.ir.printer import print_module
from loopcast.ir.syntax import plain, rename_symbols, suffixed, symbols_in

Symbol = Function | Global
_COPIED = ("linkonce", "linkonce_odr", "available_externally")  # Every unit that uses one holds it.
_LOCAL = ("internal", "private")
_COMDAT = re.compile(r",? comdat(?:\([^)]*\))?")
_VISIBILITY = re.compile(r"\b(?:dso_local|hidden|protected) ")
_REPLACES_LIBRARY = re.compile(rf"@(main|{ALLOCATORS}|llvm\..*|loopcast_.*)$")


def _references(symbol: Symbol) -> list[str]:
    if isinstance(symbol, Global):
        return symbols_in(symbol.initializer)
    texts = [symbol.suffix]
    for instruction in symbol.instructions():
        texts += [value for value in instruction.args if "@" in value]
        texts += instruction.parts if instruction.op == "landingpad" else ()
    return symbols_in(" ".join(texts))


def _is_defined(symbol: Symbol) -> bool:
    return bool(symbol.initializer if isinstance(symbol, Global) else symbol.blocks)


def split(module: Module, exported: frozenset[str], *, whole: bool = False) -> dict[int, str]:
    """Each unit's text, without what nothing uses. With `whole` there is one unit."""
    symbols: dict[str, Symbol] = {**module.globals, **module.functions}
    assembly = " ".join(module.assembly)
    roots = [
        name
        for name, symbol in symbols.items()
        if _is_defined(symbol) and (_REPLACES_LIBRARY.match(name) or plain(name) in exported or plain(name) in assembly)
    ]
    references = {name: _references(symbol) for name, symbol in symbols.items()}
    used = reachable(roots, references.__getitem__)
    owned: dict[int, list[str]] = defaultdict(list)
    for name, symbol in symbols.items():
        if name in used and _is_defined(symbol) and (symbol.linkage not in _COPIED or name in roots):
            is_alias = isinstance(symbol, Global) and symbol.kind in ("alias", "ifunc")
            owned[0 if whole else symbols[references[name][0]].unit if is_alias else symbol.unit].append(name)
    held = {
        unit: reachable(names, lambda name: (each for each in references[name] if symbols[each].linkage in _COPIED))
        for unit, names in owned.items()
    }
    foreign = {unit: {each for name in names for each in references[name]} - names for unit, names in held.items()}
    promoted = {
        name: suffixed(name, ".shared")
        for names in foreign.values()
        for name in names
        if symbols[name].linkage in _LOCAL
    }
    texts, position = {}, {name: index for index, name in enumerate(symbols)}
    for unit, names in held.items():
        part = Module([line for line in module.header if line.startswith("target ")], structs=module.structs)
        part.assembly = module.assembly if unit == min(held) else []
        part.attributes, part.metadata = module.attributes, module.metadata
        for name in sorted(names | foreign[unit], key=position.__getitem__):
            symbol = _as_held(symbols[name], name in names, name in promoted, name in roots)
            if isinstance(symbol, Global):
                part.globals[name] = symbol
            else:
                part.functions[name] = symbol
        text = print_module(part, debug=False)
        texts[unit] = text if promoted.keys().isdisjoint(names | foreign[unit]) else rename_symbols(text, promoted)
    return texts


def _as_held(symbol: Symbol, defined: bool, promoted: bool, is_root: bool) -> Symbol:
    symbol = replace(symbol, suffix=_COMDAT.sub("", symbol.suffix))
    # A shared library must not call the program's copy of an inline function in place of its own.
    if promoted or (isinstance(symbol, Function) and symbol.linkage == "linkonce_odr" and not is_root):
        symbol.prefix = "hidden " + _VISIBILITY.sub("", symbol.prefix)
    if promoted:
        symbol.linkage = ""
    elif is_root and symbol.linkage.startswith("linkonce"):
        symbol.linkage = "weak"
    if defined or not _is_defined(symbol):
        return symbol
    if isinstance(symbol, Function):
        return symbol.declaration()
    if symbol.kind in ("alias", "ifunc"):
        return Global(symbol.name, "external", "", "global", "i8", "", "")
    return replace(symbol, linkage="external", initializer="")
