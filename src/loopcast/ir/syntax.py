"""Lexical helpers for LLVM's canonical text.

Patterns run on a *masked* copy of a line, in which whatever stands inside brackets or quotes is blanked with
underscores. The copy has the same length, so a match's span cuts the real text.
"""

import re

NAME = r'(?:[-\w.$]+|"[^"]*")'
TYPE = r"[^\s,]+(?: addrspace\(_*\))?"
EXPRESSION = (
    r"(?:getelementptr|ptrtoint|ptrtoaddr|inttoptr|bitcast|addrspacecast|trunc|add|sub|mul|shl|xor|splat"
    r"|extractelement|insertelement|shufflevector|ptrauth)(?: [a-z]+(?:\(_*\))?)* \(_*\)"
)
VALUE = rf"(?:{EXPRESSION}|(?:dso_local_equivalent |no_cfi )?[^\s,]+)"
TYPED = re.compile(rf"({TYPE}) ({VALUE})")

_BRACKET = re.compile(r'"[^"]*"|[(\[{<>}\])]')
_SYMBOL = re.compile(rf'(@{NAME})|"[^"]*"')
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")


def mask(text: str) -> str:
    pieces: list[str] = []
    done = depth = 0
    for token in _BRACKET.finditer(text):
        start, end = token.span()
        first = text[start]
        if first == '"':
            if depth == 0:
                pieces += (text[done : start + 1], "_" * (end - start - 2))
                done = end - 1
        elif first in "([{<":
            if depth == 0:
                pieces.append(text[done:end])
                done = end
            depth += 1
        else:
            depth -= 1
            if depth == 0:
                pieces.append("_" * (start - done))
                done = start
    return "".join(pieces) + text[done:] if pieces else text


def split(text: str) -> list[str]:
    """The comma-separated items of `text`, leaving nested lists whole."""
    items, start = [], 0
    for piece in mask(text).split(","):
        items.append(text[start : start + len(piece)].strip())
        start += len(piece) + 1
    return items if items != [""] else []


def typed_value(text: str) -> tuple[str, str]:
    match = TYPED.match(mask(text))
    assert match, text
    return text[: match.end(1)], text[match.start(2) : match.end(2)]


def symbols_in(text: str) -> list[str]:
    """The `@names` in `text`, outside its strings."""
    return [name for name in _SYMBOL.findall(text) if name] if "@" in text else []


def rename_symbols(text: str, names: dict[str, str]) -> str:
    return _SYMBOL.sub(lambda found: names.get(found[0], found[0]), text) if "@" in text else text


def suffixed(name: str, suffix: str) -> str:
    return name[:-1] + suffix + '"' if name.endswith('"') else name + suffix


def unescape(text: str) -> str:
    if "\\" not in text:
        return text
    raw = _ESCAPE.sub(lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), text.encode())
    return raw.decode(errors="replace")


def plain(name: str) -> str:
    """A name without its sigil, its quotes, or the mark that asks the linker to take it literally."""
    return unescape(name[2:-1]).lstrip("\x01") if name.endswith('"') else name[1:]


def integer(value: str) -> int | None:
    """The number that an operand spells, if it is an integer literal."""
    if value[0] in "-0123456789" and value.lstrip("-").isdigit():
        return int(value)
    return {"true": 1, "false": 0}.get(value)
