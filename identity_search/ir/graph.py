"""Walking and copying a graph of shared, immutable nodes: a formula's or a program's. Neither needs recursion."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, Self, TypeVar


class HasChildren(Protocol):
    @property
    def children(self) -> Sequence[Self]: ...


N = TypeVar("N", bound=HasChildren)


def postorder(roots: Iterable[N]) -> list[N]:
    """Each distinct node once, just before its first use."""
    done: dict[N, None] = {}
    for root in roots:
        stack = [(root, iter(root.children))]
        while stack:
            for child in stack[-1][1]:
                if child not in done:
                    stack.append((child, iter(child.children)))
                    break
            else:
                done[stack.pop()[0]] = None
    return list(done)


def count_uses(nodes: Iterable[N]) -> Counter[N]:
    """How often each node is an operand of one of these."""
    return Counter([child for node in nodes for child in node.children])


def transform(roots: Sequence[N], change: Callable[[N, list[N]], N]) -> list[N]:
    """Copy the graph from its leaves up. `change` gets each node once, with the copies of its children."""
    copies: dict[N, N] = {}
    for node in postorder(roots):
        copies[node] = change(node, [copies[child] for child in node.children])
    return [copies[root] for root in roots]
