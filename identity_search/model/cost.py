"""The one cost type: an order of growth such as n²·d + n·log n, for a formula as written and for a program."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple, TypeAlias

from identity_search.model.length import MAX_DIMS, Length, extent
from identity_search.model.operations import LinearAlgebra, Reduce
from identity_search.model.relations import Apply, Band, Chunked, Ranking, Relation, Sorted
from identity_search.model.signature import Shape, Signature, Sizes
from identity_search.model.tree import Tree, postorder

DEFAULT_SIZE = 1000

_RAISED = str.maketrans("0123456789+abcdefghijklmnoprstuvwxyz", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ")


class Scale(NamedTuple):
    """One factor of an order of growth: a function of the product of the sizes of `dims`."""

    kind: Literal["dimension", "exponential", "factorial", "logarithm"]
    dims: Shape
    base: int = 0
    """Of an exponential."""


Order: TypeAlias = tuple[Scale, ...]
"""A sorted product."""


@dataclass(frozen=True)
class Cost:
    """A sum of orders, none of which grows as slowly as another. Build one with `Cost.of`."""

    orders: tuple[Order, ...]

    @staticmethod
    def of(orders: Iterable[Order]) -> "Cost":
        listed = {tuple(sorted(each)) for order in set(orders) for each in product(*map(_declared, order)) if each}
        listed = {tuple(scale for scale in order if scale.dims) for order in listed}
        kept = [order for order in listed if not any(order != other and _is_within(order, other) for other in listed)]
        explosive = {order: sum(scale.kind in ("exponential", "factorial") for scale in order) for order in kept}
        return Cost(tuple(sorted(kept, key=lambda order: (-explosive[order], -len(order), order))))

    def is_within(self, other: "Cost") -> bool:
        """Whether this grows no faster than the other, however the sizes grow."""
        return all(any(_is_within(order, each) for each in (*other.orders, ())) for order in self.orders)

    def big_o(self, signature: Signature) -> str:
        """As in `O(n²·d + n·log n)` or `O(n·m·2ⁿ⁺ᵐ)`."""
        return f"O({' + '.join(_spelled(order, signature.dims) for order in self.orders) or '1'})"


def loops_over(shape: Iterable[int]) -> Order:
    return tuple(sorted(Scale("dimension", (dim,)) for dim in shape))


def amount(shape: Shape, sizes: Sizes) -> int:
    """The product of the typical sizes of these dimensions."""
    return math.prod([sizes[dim] if dim < MAX_DIMS else _typical_extent(dim, sizes) for dim in shape])


def _typical_extent(dim: int, sizes: Sizes) -> int:
    """At least half of what the length adds up, since typical sizes such as n = w = 1000 do not say that n − w is
    small."""
    added = sum(max(slope, 0) * size for slope, size in zip(Length.of(dim).slopes, sizes, strict=False))
    return max(extent(dim, sizes), added // 2, 1)


def step_loops(tree: Tree) -> list[Shape]:
    """The nests of loops that the root's own operation takes, logarithms aside; for a leaf, that reading it takes."""
    operation, dims = tree.operation, tree.dims
    operands = [child.shape for child in tree.children if child.entries != "relation"]
    if tree.rule:
        return [tuple(sorted(dims[letter] for letter in tree.rule.loops))]
    if isinstance(operation, Relation):
        return operands
    if isinstance(operation, Apply):
        stays = set(operation.operands[0][::-1][len(operation.summed) :][: len(operation.summed)])
        return [tree.shape, tuple(dims[letter] for letter in operation.letters if letter not in stays)]
    if isinstance(operation, Chunked):
        return [tuple(dims[letter] for letter in operation.letters if letter != operation.operands[0][-1])]
    if isinstance(operation, LinearAlgebra):
        return [(*operands[0], operands[0][-1]), (*tree.shape, operands[0][-1])][: len(operands)]
    return [tree.shape, *operands] if isinstance(operation, Reduce) else [tree.shape]


def step_orders(tree: Tree) -> list[Order]:
    """A sort or an FFT brings the logarithm of its axis."""
    operation, along = tree.operation, None
    if isinstance(operation, Apply) and not isinstance(tree.children[0].operation, Band):
        along = tree.children[0].shape[-1]
    elif isinstance(operation, Ranking) or (isinstance(operation, Sorted) and len(tree.children) == 1):
        along = tree.shape[-1]
    logarithm = () if along is None else (Scale("logarithm", (along,)),)
    return [loops_over(shape) + logarithm for shape in step_loops(tree)]


def program_cost(*roots: Tree) -> Cost:
    """Reading an input counts with the operation that reads it, because a trace reads only the diagonal."""
    steps = (tree for tree in postorder(roots) if tree.operation or tree in roots)
    return Cost.of(order for tree in steps for order in step_orders(tree))


def _declared(scale: Scale) -> list[Scale]:
    """The summands of a factor whose dimension is a length such as n + m - 1. With no dimensions, it is constant."""
    choices = ([dim for dim, slope in enumerate(Length.of(each).slopes) if slope > 0] for each in scale.dims)
    return [scale._replace(dims=dims) for dims in product(*choices)] or [scale._replace(dims=())]


def _is_within(order: Order, other: Order) -> bool:
    """Whether each factor is matched by one of the other's, or is a logarithm that a spare factor outgrows."""
    extra, spare = Counter(order) - Counter(other), Counter(other) - Counter(order)
    outgrown = {dim for scale in spare if scale.kind != "logarithm" for dim in scale.dims}
    return all(scale.kind == "logarithm" and scale.dims[0] in outgrown for scale in extra)


def _spelled(order: Order, names: tuple[str, ...]) -> str:
    parts = []
    exponents: dict[int, list[str]] = {}
    for scale, times in Counter(order).items():
        size = "·".join(names[dim] for dim in scale.dims)
        if scale.kind == "exponential":
            exponents.setdefault(scale.base, []).append(f"{times if times > 1 else ''}{size}")
        elif scale.kind == "logarithm":
            parts.append(f"{_power('log', str(times))} {size}")
        else:
            parts.append(_power(size + "!" * (scale.kind == "factorial"), str(times)))
    parts += [_power(str(base), "+".join(sizes)) for base, sizes in exponents.items()]
    return "·".join(parts) or "1"


def _power(base: str, exponent: str) -> str:
    if exponent == "1":
        return base
    return base + exponent.translate(_RAISED) if all(ord(c) in _RAISED for c in exponent) else f"{base}^({exponent})"
