"""Orders of cost, such as n²d, and how they compare at typical sizes."""

import math
from collections import Counter
from collections.abc import Iterable

from identity_search.model.signature import Shape, Signature, Sizes
from identity_search.model.tree import Tree, postorder

Order = Shape
"""A product of sizes, as the sorted dimensions of its factors: n²d is (0, 0, 1)."""

DEFAULT_SIZE = 1000
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def step_order(tree: Tree) -> Order:
    """The cost of the root's own operation; for a leaf, of reading it."""
    return tuple(sorted(map(tree.dims.__getitem__, tree.rule.loops) if tree.rule else tree.shape))


def amount(order: Order, sizes: Sizes) -> int:
    return math.prod(sizes[dim] for dim in order)


def dominant(orders: Iterable[Order]) -> tuple[Order, ...]:
    """The orders that divide no other, highest first: their sum has the same growth as the sum of all."""
    counts = {order: Counter(order) for order in orders}
    kept = [order for order, count in counts.items() if not any(count < other for other in counts.values())]
    return tuple(sorted(kept, key=lambda order: (-len(order), order)))


def cost(trees: Iterable[Tree]) -> tuple[Order, ...]:
    """Reading an input counts with the operation that reads it, because a trace reads only the diagonal."""
    roots = dict.fromkeys(trees)
    return dominant(step_order(tree) for tree in postorder(roots) if tree.rule or tree in roots)


def big_o(orders: Iterable[Order], signature: Signature) -> str:
    """As in `O(n²·d + n·d²)`."""

    def product(order: Order) -> str:
        powers = Counter(order).items()
        return "·".join(signature.dims[d] + (str(e).translate(_SUPERSCRIPTS) if e > 1 else "") for d, e in powers)

    return f"O({' + '.join(product(order) or '1' for order in orders) or '1'})"
