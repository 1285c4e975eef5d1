"""Has a minicore report the values of the formulas' inputs, each in two words: a state, and the value.

%n = call i32 @atoi(ptr %text)        =>    and then    store REACHED, output[0]
                                                        store (sext %n), output[1]
"""

from collections.abc import Sequence

from loopcast.analysis.formulas.inputs import Probe
from loopcast.ir.model import Module
from loopcast.results.schema import Input
from loopcast.transform.edit import at_start, code, declare

MOST_PROBES = 256
WORDS = 2 * MOST_PROBES
_WATCHED, _REACHED = 1, 2


def add_probes(module: Module, probes: Sequence[Probe | None]) -> None:
    """Only where the slice has kept the input: anything else in a minicore may be wrong."""
    if "@loopcast_output" not in module.globals:
        declare(module, "@loopcast_output = external global ptr")
    for index, probe in enumerate(probes[:MOST_PROBES]):
        if not probe or not _has(module, *probe.witness) or not _has(module, probe.function, probe.value):
            continue
        block = module.functions[probe.function].blocks.get(probe.block)
        after = next((each for each in block.instructions if each.name == probe.after), None) if block else None
        lines = code(*_report(probe, index))
        if block and (not probe.after or (after and after.op == "phi")):
            at_start(block, lines)
        elif block and after and after is not block.terminator:
            block.insert(block.instructions.index(after) + 1, lines)
        else:
            continue
        module.functions["@main"].entry.insert(0, code(*_store(f"%loopcast.watch{index}", 2 * index, str(_WATCHED))))


def _has(module: Module, function: str, value: str) -> bool:
    found = module.functions[function]
    names = [*(each.name for each in found.parameters), *(each.name for each in found.instructions())]
    return value[0] == "@" or value in names


def _report(probe: Probe, index: int) -> list[str]:
    name, value, lines = f"%loopcast.probe{index}", probe.value, []
    if probe.offset is not None:
        lines = [
            f"{name}.at = getelementptr i8, ptr {value}, i64 {probe.offset}",
            f"{name} = load {probe.type}, ptr {name}.at",
        ]
        value = name
    cast = "bitcast" if probe.type == "i64" else "sext" if probe.signed else "zext"
    return [
        *lines,
        f"{name}.wide = {cast} {probe.type} {value} to i64",
        *_store(f"{name}.state", 2 * index, str(_REACHED)),
        *_store(f"{name}.value", 2 * index + 1, f"{name}.wide"),
    ]


def _store(name: str, word: int, value: str) -> list[str]:
    return [
        f"{name}.all = load ptr, ptr @loopcast_output",
        f"{name} = getelementptr i64, ptr {name}.all, i64 {word}",
        f"store i64 {value}, ptr {name}",
    ]


def with_value(listed: Input, probe: Probe | None, index: int, output: Sequence[int]) -> Input:
    """No total depends on an input that the run never reaches, so any value will do for it."""
    state, word = output[2 * index : 2 * index + 2] or (0, 0)
    if not probe or not state:
        return listed
    if state == _WATCHED:
        return Input(listed.name, f"{listed.source}, which this run does not reach", 0)
    return Input(listed.name, listed.source, word - (1 << 64) * (probe.signed and word >> 63))
