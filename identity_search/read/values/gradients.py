"""Stopping the gradient of whatever an expression stands for."""

from collections.abc import Sequence
from dataclasses import replace

from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.gradients import stop_gradient
from identity_search.read import notes
from identity_search.read.values import arrays
from identity_search.read.values.arrays import Numeric, Tensor
from identity_search.read.values.items import Item, Stream, numeric

NO_GRADIENT = ("torch.no_grad", "torch.inference_mode")
"""What runs under these, in a block or as a decorator, has no gradient."""


def detach(value: Item) -> Item:
    """As in PyTorch, it shares the memory of the value, and is no work."""
    copies: dict[Node, Node] = {}

    def of_node(node: Node) -> Node:
        known = len(copies)
        stopped, paid = stop_gradient(node, copies), notes.current().paid
        paid.update(copy for original, copy in list(copies.items())[known:] if original in paid)
        return stopped

    def of_item(item: Item) -> Item:
        match item:
            case Node():
                return of_node(item)
            case Tensor(at=read):

                def at(indices: Sequence[Node]) -> Node:
                    return of_node(read(indices))

                return replace(item, at=at)
            case tuple():
                return tuple(map(of_item, item))
            case Stream():
                return replace(item, branches=[(clauses, of_item(each)) for clauses, each in item.branches])
        return item

    return of_item(value)


def with_gradient_of(old: Numeric, new: Numeric) -> Numeric:
    """`detach(new) + (old - detach(old))`: what a tensor is once it has been changed in place under `no_grad`."""
    found = arrays.add(numeric(detach(new)), arrays.subtract(old, numeric(detach(old))))
    return (
        replace(new, at=found.at, wraps=found.wraps) if isinstance(new, Tensor) and isinstance(found, Tensor) else found
    )
