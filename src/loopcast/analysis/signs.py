"""Whether a real number looks like a norm, which no amount of computing makes negative, or like a change."""

from loopcast.analysis.dependence import Dependence, Node
from loopcast.analysis.flow import Flow
from loopcast.analysis.graphs import reachable
from loopcast.ir.model import CALLS, Function, Instruction, Parameter
from loopcast.ir.types import is_real

_NEVER_NEGATIVE = (
    "@llvm.fabs",
    "@llvm.sqrt",
    "@fabs",
    "@sqrt",
    "@hypot",
    "@cabs",
    "@_FortranANorm2",
    "@dnrm2",
    "@snrm2",
)
_EXTREMES = ("@llvm.maxnum", "@llvm.maximum", "@llvm.minnum", "@fmax", "@fmin")
_KEEP_SIGN = frozenset({"fadd", "fmul", "fdiv", "phi", "fpext", "fptrunc", "select", "store", "ret"})


def is_norm(graph: Dependence, user: Instruction, value: str) -> bool:
    """Integers that it is scaled by are taken to be sizes. That makes this evidence, and no proof."""
    pending = graph.values(user, [value])
    seen = set(pending)
    for node in pending:
        sources = _sources(graph, node)
        if sources is None:
            return False
        pending += [each for each in sources if each not in seen]
        seen.update(sources)
    return bool(pending)


def is_change(graph: Dependence, user: Instruction, value: str) -> bool:
    """Whether it is made from differences that no array holds. Those of two iterates end up exactly zero."""

    def sources(node: Node) -> list[Node]:
        is_element = isinstance(node, Instruction) and any(region.stride for region in graph.effects.reads(node))
        needs = () if is_element else graph.needs.get(node, ())
        return [each for each in needs if _may_be_real(each)]

    parts = reachable(graph.values(user, [value]), sources)
    return any(isinstance(each, Instruction) and each.op in ("fsub", "fneg") for each in parts)


def _may_be_real(node: Node) -> bool:
    if isinstance(node, Instruction):
        return is_real(node.types[0] if node.op in ("store", "ret") and node.types else node.type)
    return isinstance(node, Function | Parameter) or (isinstance(node, tuple) and node[0] == "stored")


def _sources(graph: Dependence, node: Node) -> list[Node] | None:
    """What must not be negative for the node not to be; None if that is not enough."""
    needs = graph.needs.get(node, [])
    if isinstance(node, Function):
        return [each for each in needs if isinstance(each, Instruction)]
    if isinstance(node, Parameter) or (isinstance(node, tuple) and node[0] == "stored"):
        return needs
    if not isinstance(node, Instruction):
        return None
    if node.op == "load":
        return [each for each in needs if isinstance(each, tuple)] or None
    if callees := graph.points_to.callees.get(node):
        return [*callees]
    if node.op in ("sitofp", "uitofp") or node.args[0].startswith(_NEVER_NEGATIVE):
        return []
    operands = [value for value, type_ in zip(node.args, node.types, strict=True) if is_real(type_)]
    multiplies = node.op == "fmul" or node.args[0].startswith("@llvm.fmuladd")
    if multiplies and _are_same(graph.flows[node.function], *operands[:2]):
        operands = operands[2:]
    elif not operands or not (multiplies or node.op in _KEEP_SIGN or node.args[0].startswith(_EXTREMES)):
        return None
    is_negative = any(value.startswith("-") or (value.startswith("0x") and value[2] >= "8") for value in operands)
    return None if is_negative else graph.values(node, operands)


def _are_same(flow: Flow, first: str, second: str) -> bool:
    """Unoptimised code computes `x[i] * x[i]`'s factor twice."""
    left, right = flow.instruction(first), flow.instruction(second)
    if not left or not right or left is right:
        return first == second
    is_alike = left.op not in ("phi", "alloca", *CALLS) and (left.block, left.parts) == (right.block, right.parts)
    return is_alike and all(_are_same(flow, *pair) for pair in zip(left.args, right.args, strict=True))
