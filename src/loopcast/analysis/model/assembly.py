"""The instruction mix of each block, from x86-64 assembly whose comments name the blocks of the IR."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Mapping
from functools import cache

# By operation and width in bits. Beside the machine file's operations, it counts `instruction`, `jump`, `fork`
# (a conditional jump), `bytes` (to and from the first cache) and `flop` (operations on real numbers).
Mix = Counter[tuple[str, int]]

_FUNCTION = re.compile(r'^"?([^\s":]+)"?:\s+# @')
_BLOCK = re.compile(r'^(?:\.LBB\w+:|# %bb\.\d+:)\s*(?:# %"?([^\s"]+))?')
_CONTINUED = re.compile(r"select\.|cond\.(load|store)|else\d*$|\.split\d*$")  # Names that code generation gives.
_VECTOR_OPERATIONS = [
    ("fused", r"fn?m(add|sub)"),
    ("add", r"h?(add|sub|addsub)[sp][sd]"),
    ("multiply", r"mul[sp][sd]|pmul|pmadd|rcp|rsqrt"),
    ("divide", r"div[sp]d"),
    ("divide_single", r"div[sp]s"),
    ("root", r"sqrt[sp]d"),
    ("root_single", r"sqrt[sp]s"),
    ("multiply", r"(min|max)[sp][sd]|cmp|u?comis"),  # These take a unit of that kind, but are no arithmetic.
    ("convert", r"cvt|round|rndscale"),
    ("gather", r"p?gather|p?scatter"),
    ("shuffle", r"p?shuf|p?unpck|perm|p?ins|p?ext|palign|align|pack|pmov|mov[hl]|movs[hl]dup|movmsk|ps[lr]"),
]
_ARITHMETIC = 7  # So many of them count as operations on real numbers.
_MOVE = re.compile(r"mov([au]p[sd]|dq|nt|s[sd]$|[dq]$|ddup)|p?broadcast|p?maskmov|lddqu")
_X87 = (("fadd", "add"), ("fsub", "add"), ("fmul", "multiply"), ("fdiv", "divide"), ("fsqrt", "root"))
_OPERAND = re.compile(r"\([^)]*\)|(?<!{)%[a-z]")
_LETTERS = {"%x": "X", "%y": "Y", "%z": "Z"}


def _letter(operand: str) -> str:
    return "M" if operand[0] == "(" else _LETTERS.get(operand, "R")


@cache
def _mix_of(mnemonic: str, operands: str) -> Mix:
    """In `operands`, an address is M, a vector register X, Y or Z, and any other register R."""
    mix: Mix = Counter({("instruction", 0): 1})
    has_memory = "M" in operands and not mnemonic.startswith(("lea", "nop", "call", "prefetch"))
    stores = has_memory and operands.endswith("M") and not re.match("cmp|test|push|i?div|i?mul|f[^si]", mnemonic)
    if width := next((bits for letter, bits in (("Z", 512), ("Y", 256), ("X", 128)) if letter in operands), 0):
        return mix + _vector_mix(mnemonic.removeprefix("v"), operands, width, has_memory, stores)
    is_move = mnemonic.startswith(("mov", "push", "pop", "fld", "fst", "set"))
    mix["store", 64] += stores or mnemonic.startswith(("push", "call"))
    mix["integer_load", 64] += (has_memory and not (stores and is_move)) or mnemonic.startswith(("pop", "ret"))
    mix["bytes", 0] += has_memory * {"b": 1, "w": 2, "l": 4}.get(mnemonic[-1], 8)
    if mnemonic.startswith(("call", "ret", "jmp")):
        mix["jump", 0] += 1
    elif mnemonic[0] == "j":
        mix["fork", 0], mix["instruction", 0] = 1, 0  # It is fused with its comparison.
    elif name := next((name for prefix, name in _X87 if mnemonic.startswith(prefix)), None):
        mix.update([(name, 64), ("flop", 64)])
    elif re.match("i?(div|mul)", mnemonic):
        mix["integer_divide" if "div" in mnemonic else "integer_multiply", 64] += 1
    elif not is_move:
        mix["integer", 64] += 1
    return +mix


def _vector_mix(mnemonic: str, operands: str, width: int, has_memory: bool, stores: bool) -> Mix:
    mix: Mix = Counter()
    is_scalar = bool(re.search(r"^[^p].*s[sd][lq]?$|^cvtt?s[sd]2|^mov[dq]$|^mov[hl]p|^p(ins|extr)|^insertps", mnemonic))
    is_broadcast = "broadcast" in mnemonic or mnemonic == "movddup"
    bits, element = 64 if is_scalar else width, 32 if re.search("s[lq]?$|movd$", mnemonic) else 64
    kind = next((at for at, (_, pattern) in enumerate(_VECTOR_OPERATIONS) if re.match(pattern, mnemonic)), None)
    name = "logic" if kind is None else _VECTOR_OPERATIONS[kind][0]
    if has_memory and name != "gather":
        moved = 64 if is_broadcast else 128 if re.search("[fi]128$", mnemonic) else bits
        mix["store" if stores else "load", moved] += 1
        mix["bytes", 0] += (element if moved == 64 else moved) // 8
    if _MOVE.match(mnemonic):
        mix["shuffle", bits] += not has_memory and (is_broadcast or is_scalar)  # Any other copy is only a renaming.
    elif not (stores and name == "shuffle") and not re.match("p?xor|zero", mnemonic):
        mix[name, bits] += 1
    if kind is not None and kind < _ARITHMETIC:
        mix["flop", bits] += (1 if is_scalar else width // element) * (2 if name == "fused" else 1)
    return +mix


def read_mixes(assembly: str, blocks_of: Mapping[str, Container[str]]) -> dict[tuple[str, str], Mix]:
    """By function and block, both without their sigils. Calls of NAME are counted under (`@NAME`, 0)."""
    mixes: dict[tuple[str, str], Mix] = defaultdict(Counter)
    function, mix, last = "", Mix(), Mix()
    for line in assembly.splitlines():
        if line.startswith("\t") and line[1] not in ".#":
            mnemonic, _, operands = line[1:].partition("#")[0].strip().partition("\t")
            if mnemonic.startswith(("call", "jmp")) and not operands.startswith((".L", "*%")):
                mix["@" + re.sub(r'^\*|"|@.*', "", operands), 0] += 1
            mix.update(_mix_of(mnemonic, "".join(map(_letter, _OPERAND.findall(operands)))))
        elif found := _FUNCTION.match(line):
            function = found[1]
        elif (found := _BLOCK.match(line)) and (name := found[1]):
            known = blocks_of.get(function, ())
            if (whole := name if name in known else re.sub(r"(\.split\d*)+$", "", name)) in known:
                mix = last = mixes[function, whole]
            else:
                mix = last if _CONTINUED.search(name) else Mix()
    return mixes
