"""Algorithms on directed graphs, each given as a function from a node to its successors."""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from typing import TypeVar

N = TypeVar("N", bound=Hashable)
Edges = Callable[[N], Iterable[N]]


def reachable(roots: Iterable[N], edges: Edges[N], avoiding: Container[N] = ()) -> set[N]:
    """The roots and all that they lead to, never entering a node in `avoiding`."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        for node in edges(pending.pop()):
            if node not in seen and node not in avoiding:
                seen.add(node)
                pending.append(node)
    return seen


def breadth_first(roots: Iterable[N], edges: Edges[N]) -> list[N]:
    order = list(dict.fromkeys(roots))
    seen = set(order)
    for node in order:
        for successor in edges(node):
            if successor not in seen:
                seen.add(successor)
                order.append(successor)
    return order


def reverse_postorder(roots: Iterable[N], edges: Edges[N]) -> list[N]:
    order: list[N] = []
    seen: set[N] = set()
    stack: list[tuple[N | None, Iterator[N]]] = [(None, iter(roots))]
    while stack:
        for node in stack[-1][1]:
            if node not in seen:
                seen.add(node)
                stack.append((node, iter(edges(node))))
                break
        else:
            if (finished := stack.pop()[0]) is not None:
                order.append(finished)
    return order[::-1]


def components(order: list[N], predecessors: Edges[N]) -> list[list[N]]:
    """Strongly connected components, sources first, from a reverse postorder (Kosaraju's algorithm)."""
    unplaced = {node: index for index, node in enumerate(order)}
    found = []
    for node in order:
        if (position := unplaced.pop(node, None)) is not None:
            members = [(position, node)]
            for _, member in members:
                for other in predecessors(member):
                    if other in unplaced:
                        members.append((unplaced.pop(other), other))
            found.append([member for _, member in sorted(members)] if members[1:] else [node])
    return found


def immediate_dominators(order: list[N], predecessors: Edges[N]) -> dict[N, N]:
    """Cooper, Harvey and Kennedy's algorithm, on a reverse postorder. The root dominates itself."""
    position = {node: index for index, node in enumerate(order)}
    parent = {0: 0}
    changed = True
    while changed:
        changed = False
        for index, node in enumerate(order[1:], 1):
            common, *others = (at for each in predecessors(node) if (at := position.get(each, -1)) in parent)
            for other in others:
                while common != other:
                    common, other = parent[max(common, other)], min(common, other)
            if parent.get(index) != common:
                parent[index], changed = common, True
    return {order[index]: order[dominator] for index, dominator in parent.items()}
