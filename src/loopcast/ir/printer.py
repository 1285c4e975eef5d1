"""Prints a module as text that LLVM reads."""

import re

from loopcast.ir.instructions import print_instruction
from loopcast.ir.model import Function, Global, Module

_NODE = re.compile(r'"[^"]*"|(![0-9]+)')
_DEBUG_ATTACHMENT = re.compile(r", !(?:DIAssignID|heapallocsite) !\d+")


def print_module(module: Module, *, debug: bool = True) -> str:
    """Without `debug`, debug information is left out: changed code would no longer match it."""
    lines = [*module.header, *module.assembly]
    lines += [f"{name} = type {body}" for name, body in module.structs.items()]
    lines += [_print_global(variable, debug) for variable in module.globals.values()]
    attachments: set[str] = set()
    for function in module.functions.values():
        _print_function(function, debug, lines, attachments)
    lines += [f"attributes {group} = {{ {body} }}" for group, body in module.attributes.items()]
    metadata = module.metadata if debug else _without_debug(module.metadata, attachments)
    lines += [f"{name} = {node}" for name, node in metadata.items()]
    return "\n".join(lines) + "\n"


def _spaced(word: str) -> str:
    return word and word + " "


def _print_global(variable: Global, debug: bool) -> str:
    text = f"{variable.name} = {_spaced(variable.linkage)}{variable.prefix}{variable.kind} {variable.type}"
    if variable.initializer:
        text += (", " if variable.kind in ("alias", "ifunc") else " ") + variable.initializer
    suffix, mark, group = variable.suffix.partition(" #")
    described = "".join(f", !dbg {node}" for node in variable.variables) if debug else ""
    return text + suffix + described + mark + group


def _print_function(function: Function, debug: bool, lines: list[str], attachments: set[str]) -> None:
    parameters = [f"{each.type}{each.attributes} {each.name}".rstrip() for each in function.parameters]
    if function.variadic:
        parameters.append("...")
    signature = (
        f"{_spaced(function.linkage)}{function.prefix}{function.type} {function.name}"
        f"({', '.join(parameters)}){function.suffix}"
    )
    if not function.blocks:
        lines.append(f"declare {signature}")
        return
    lines.append(f"define {signature}{f' !dbg {function.subprogram}' if debug and function.subprogram else ''} {{")
    for block in function.blocks.values():
        lines.append(f"{block.name[1:]}:")
        for instruction in block.instructions:
            text, attached = print_instruction(instruction), instruction.attachments
            if debug:
                lines += [f"    {record}" for record in instruction.records]
                attached += instruction.location and f", !dbg {instruction.location}"
            else:
                if attached:
                    attachments.add(attached := _DEBUG_ATTACHMENT.sub("", attached))
                if "metadata" in instruction.types:
                    attachments.add(text)
            lines.append(f"  {text}{attached}")
    lines.append("}")


def _without_debug(metadata: dict[str, str], users: set[str]) -> dict[str, str]:
    """The nodes that `users` reach, with each debug node among them emptied."""
    kept = {}
    pending = sorted(users)
    if flags := metadata.get("!llvm.module.flags"):
        pending.append(flags)
        kept["!llvm.module.flags"] = flags
    while pending:
        for name in _NODE.findall(pending.pop()):
            if name and name not in kept:
                node = metadata[name]
                kept[name] = node = '!{!"debug"}' if node.startswith(("!DI", "distinct !DI")) else node
                pending.append(node)
    return kept
