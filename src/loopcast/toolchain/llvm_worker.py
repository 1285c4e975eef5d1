"""The child process that runs LLVM, which holds a global lock and aborts on some bad input.

Its arguments name a job, and a JSON file of that job's arguments. It prints each input's path before it
touches it, so that the last line of its output names the file that it died on.
"""

import json
import os
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from loopcast.toolchain.captures import copy_read_variables

_DEFINITION = re.compile(r"^define (?:internal|linkonce_odr) [^@\n]*@([-\w.$]+)\((.*?)^}", re.M | re.S)
_INSTRUCTION = re.compile(r"\n  [%a-z]")
_CALLEE = re.compile(r"(?:call|invoke) [^@\n]*@([-\w.$]+)\(")
_THREE_WAY_COUNTER = re.compile(r"^  (%[\w.]+) = phi i64 ((?:\[[^]]*\], ){2,}\[[^]]*\])", re.M)
_SMALL, _SMALL_WITH_CALLEES = 40, 160  # Instructions, before SROA.


def _machine(level: int = 0, code_model: str = "small") -> Any:
    return llvm.Target.from_default_triple().create_target_machine(opt=level, reloc="pic", codemodel=code_model)


def _read(path: str) -> Any:
    print(path, flush=True)
    data = Path(path).read_bytes()
    if data.startswith((b"BC", b"\xde\xc0\x17\x0b")) or path.lower().endswith(".bc"):
        module = llvm.parse_bitcode(data, llvm.create_context())
    else:
        module = llvm.parse_assembly(data.decode("utf-8-sig", errors="replace"), llvm.create_context())
    module.verify()
    return module


def _run(module: Any, *passes: str) -> None:
    manager = llvm.create_new_module_pass_manager()
    for name in passes:
        getattr(manager, f"add_{name}_pass")()
    manager.run(module, llvm.create_pass_builder(_machine(), llvm.create_pipeline_tuning_options(0)))


def _accessors(text: str) -> list[str]:
    """Small loop-free helpers. Any optimising build inlines them, and they hide iterators and bounds."""
    pinned = set(re.findall(r"^attributes (#\d+) = .*\bnoinline\b", text, re.M))
    bodies = {
        name: body
        for name, body in _DEFINITION.findall(text)
        if not re.search("!llvm.loop|@__kmpc_fork", body) and pinned.isdisjoint(body.partition("\n")[0].split())
    }
    sizes: dict[str, int] = {}

    def size(name: str) -> int:
        if name not in sizes:
            sizes[name] = _SMALL_WITH_CALLEES + 1  # What a recursive call sees.
            own = len(_INSTRUCTION.findall(bodies[name]))
            if own <= _SMALL:
                callees = [size(callee) for callee in _CALLEE.findall(bodies[name]) if callee in bodies]
                sizes[name] = own + sum(each for each in callees if each <= _SMALL_WITH_CALLEES)
        return sizes[name]

    return [name for name in bodies if size(name) <= _SMALL_WITH_CALLEES and f"@{name}(" not in bodies[name]]


def _part_shared_headers(function: re.Match[str]) -> str:
    """flang gives a loop that begins with a counted loop no header of its own.

    Loop simplification parts the two if a phi feeds itself along the inner one's back edge, so this adds one.
    """

    def with_marker(counter: re.Match[str]) -> str:
        lower = re.search(rf"(%[\w.]+) = sub i64 {re.escape(counter[1])}, 1\b", function[0])
        if not lower or f"icmp sgt i64 {counter[1]}, 0" not in function[0]:
            return counter[0]
        marker, incoming = f"{counter[1]}.inner", re.findall(r"\[ (\S+), (\S+) \]", counter[2])
        pairs = [f"[ {marker if value == lower[1] else at}, {block} ]" for at, (value, block) in enumerate(incoming)]
        return f"  {marker} = phi i64 {', '.join(pairs)}\n{counter[0]}"

    return _THREE_WAY_COUNTER.sub(with_marker, function[0])


def _symbols(module: Any) -> list[Any]:
    return [*module.functions, *module.global_variables]


def symbols(inputs: list[str], output: str) -> None:
    kinds = {"external": "defined", "common": "wanted", "weak_any": "inline", "weak_odr": "inline"}
    listed: list[dict[str, list[str]]] = []
    for module in map(_read, inputs):
        listed.append({"defined": [], "inline": [], "wanted": []})
        for symbol in _symbols(module):
            if kind := kinds.get(symbol.linkage.name):
                listed[-1]["wanted" if symbol.is_declaration else kind].append(symbol.name)
    Path(output).write_text(json.dumps(listed))


def join(inputs: list[str], fortran: list[bool], promote: bool, most_instructions: int, output: str) -> None:
    """Links the units, brought into the form that the analyses expect, and says which defines what."""
    texts, optimised, unoptimisable, instructions = [], False, False, 0
    for path, is_fortran in zip(inputs, fortran, strict=True):
        module = _read(path)
        if module.triple and module.triple.split("-")[0] != llvm.get_default_triple().split("-")[0]:
            raise RuntimeError(f"it was compiled for {module.triple}, which is not this machine")
        _run(module, "instruction_namer")
        text = printed = str(module)
        if (instructions := instructions + len(_INSTRUCTION.findall(text))) > most_instructions:
            raise RuntimeError("too large")
        optimised |= (is_optimised := bool(re.search(r"\ndefine .* local_unnamed_addr", text)))
        if re.search(r"\nattributes .* optnone ", text):
            unoptimisable = True
            text = re.sub(r"^(attributes .*) optnone ", r"\1 ", text, flags=re.M)
        if is_fortran:
            text = re.sub(r"^define .*?^}", _part_shared_headers, text, flags=re.M | re.S)
        is_ready = text == printed and len(inputs) == 1  # Several must be read again, into one context.
        texts.append((module if is_ready else text, [] if is_fortran or is_optimised else _accessors(text)))
    modules = []
    for source, accessors in texts:
        module = llvm.parse_assembly(source) if isinstance(source, str) else source
        module.triple = module.triple or llvm.get_default_triple()
        module.data_layout = module.data_layout or str(_machine().target_data)
        for name in accessors:
            module.get_function(name).add_function_attribute("alwaysinline")
        # Simplifying loops before there are phis keeps LLVM from splitting one with `continue` in two.
        _run(module, "always_inliner", "loop_simplify", *(["sroa"] if promote else []), "lcssa")
        if promote and "@__kmpc_fork_call(" in text:
            module = llvm.parse_assembly(copy_read_variables(str(module)))
            _run(module, "sroa", "lcssa", "instruction_namer")
        modules.append(module)
    uses = Counter(symbol.name for module in modules for symbol in _symbols(module))
    units: dict[str, int] = {}
    for unit, module in enumerate(modules):
        for index, symbol in enumerate(_symbols(module)):
            if symbol.linkage.name in ("internal", "private") and (uses[symbol.name] > 1 or not symbol.name):
                symbol.name = f"{symbol.name or f'unnamed{index}'}.unit{unit}"
            if not symbol.is_declaration and (symbol.linkage.name == "external" or symbol.name not in units):
                units[symbol.name] = unit
    for path, module in zip(inputs[1:], modules[1:], strict=True):
        print(path, flush=True)
        modules[0].link_in(module)
    Path(output, "module.ll").write_text(str(modules[0]))
    facts = {"units": units, "optimised": optimised, "unoptimisable": unoptimisable}
    Path(output, "facts.json").write_text(json.dumps(facts))


def _spare_cold_functions(module: Any) -> None:
    """They get a few quick passes, and then none of the pipeline's."""
    _run(module, "always_inliner", "sroa", "instruction_combine", "simplify_cfg")
    for function in module.functions:
        if not function.is_declaration and any(b"cold" in each.split() for each in function.attributes):
            function.add_function_attribute("noinline")
            function.add_function_attribute("optnone")


def _runnable_here(text: str) -> str:
    """Takes from each function the instructions that this processor lacks: a build may be for another machine."""
    lacking = ",".join(f"-{name}" for name, has in llvm.get_host_cpu_features().items() if not has)

    def limited(group: re.Match[str]) -> str:
        own = re.search(r'"target-features"="([^"]+)"', group[0])
        return f'{group[1]} "target-features"="{own[1] + "," if own else ""}{lacking}" }}'

    return re.sub(r'^(attributes .*"target-cpu".*) }$', limited, text, flags=re.M)


def _read_minicore(source: str) -> Any:
    Path(source).write_text(_runnable_here(Path(source).read_text()))
    return _read(source)


def emit_draft(source: str, code_model: str, output: str) -> None:
    module = _read_minicore(source)
    _run(module, "always_inliner", "sroa")
    Path(output).write_bytes(_machine(0, code_model).emit_object(module))


def emit(source: str, code_model: str, output: str) -> None:
    module, machine = _read_minicore(source), _machine(1, code_model)
    _spare_cold_functions(module)
    tuning = llvm.create_pipeline_tuning_options(1)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = tuning.loop_interleaving = False
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    Path(output).write_bytes(machine.emit_object(module))


def assemble(folder: str) -> None:
    module = _read(f"{folder}/module.ll")
    Path(folder, "module.ll").write_text(str(module))
    Path(folder, "module.bc").write_bytes(module.as_bitcode())


def main() -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    try:
        globals()[sys.argv[1]](**json.loads(Path(sys.argv[2]).read_text()))
    except RuntimeError as error:
        sys.exit(str(error))
    os._exit(0)  # All is written, and taking LLVM's data apart would only take time.


if __name__ == "__main__":
    main()
