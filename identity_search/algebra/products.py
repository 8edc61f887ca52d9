"""A part that only multiplies entries and sums over whole axes, as one graph.

Expanding a chain of k matrix products step by step labels k graphs, each longer than the last. This labels one.
"""

from collections.abc import Mapping, Sequence

from identity_search.ir import monoids
from identity_search.ir.diagram import Edge
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.gradients import Detached
from identity_search.ir.graph import postorder
from identity_search.ir.signature import MAX_UNFOLDED, Signature


def plain_products(root: e.Node, signature: Signature) -> set[e.Node]:
    """The nodes at or below this one that `product_graph` takes."""
    sizes: dict[e.Node, int] = {}
    for node in postorder([root]):
        operands = _operands(node, signature)
        if operands is not None and all(each in sizes for each in operands):
            size = 1 + sum(sizes[each] for each in operands)
            if size <= MAX_UNFOLDED:
                sizes[node] = size
    return set(sizes)


def product_graph(root: e.Node, free: Mapping[e.Node, int]) -> tuple[list[int], list[Edge]]:
    """The dimensions of its summed nodes, and its edges. `free` has the node of each index that it does not bind."""
    dims: list[int] = []
    edges: list[Edge] = []
    waiting = [(root, free)]
    while waiting:
        node, at = waiting.pop()
        match node:
            case e.Entry(int() as label, indices):
                edges.append((label, tuple(at[index] for index in indices)))
            case e.Entry(e.Array(axes, body), indices):
                waiting.append((body, {axis: at[index] for axis, index in zip(axes, indices, strict=True)}))
            case e.Reduction(_, e.Tuples([index]), body):
                waiting.append((body, {**at, index: len(dims)}))
                dims.append(index.dim)
            case _:
                waiting += [(factor, at) for factor in node.children]
    return dims, edges


def _operands(node: e.Node, signature: Signature) -> Sequence[e.Node] | None:
    """None unless its own operation may be in a plain product."""
    match node:
        case Detached():
            return None
        case e.Entry(int() | e.Array() as array, indices) if isinstance(array, int) or not array.free:
            axes = zip(indices, node.shape_in(signature), strict=True)
            if all(isinstance(index, e.Index) and index.dim == dim for index, dim in axes):
                return [] if isinstance(array, int) else [array.body]
        case e.Mul() | e.Reduction(monoids.SUM, e.Tuples([_])):
            return node.children
    return None
