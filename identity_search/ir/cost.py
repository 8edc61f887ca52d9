"""The one cost type: an order of growth such as n²·d + n·log n, for a formula as written and for a program."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Literal, NamedTuple, TypeAlias

from identity_search.ir.graph import postorder
from identity_search.ir.length import MAX_DIMS, Length, extent
from identity_search.ir.operations import LinearAlgebra, Reduce
from identity_search.ir.relations import Apply, Band, Chunked, Ranking, Relation, Sorted, Toeplitz
from identity_search.ir.signature import Shape, Signature, Sizes
from identity_search.ir.sparse_steps import function_of, matrices_by_dim
from identity_search.ir.tree import Tree

DEFAULT_SIZE = 1000

_RAISED = str.maketrans("0123456789+abcdefghijklmnoprstuvwxyz", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ")


class Scale(NamedTuple):
    """One factor of an order of growth: a function of the product of the sizes of `dims`."""

    kind: Literal["dimension", "exponential", "factorial", "logarithm", "stored", "divisor"]
    """`stored` is the number of entries that a sparse input with these dimensions stores."""
    dims: Shape
    base: int = 0
    """Of an exponential."""
    input: int = 0
    """The position of the sparse input."""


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
        return f"O({' + '.join(_spelled(order, signature) for order in self.orders) or '1'})"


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
    operation = tree.operation
    along: Shape = ()
    if isinstance(operation, Apply) and not isinstance(tree.children[0].operation, Band):
        relation = tree.children[0]
        along = relation.shape[-len(relation.operation.lags) if isinstance(relation.operation, Toeplitz) else -1 :]
    elif isinstance(operation, Ranking) or (isinstance(operation, Sorted) and len(tree.children) == 1):
        along = tree.shape[-1:]
    logarithms: list[Order] = [(Scale("logarithm", (dim,)),) for dim in along]
    return [loops_over(shape) + logarithm for shape in step_loops(tree) for logarithm in logarithms or [()]]


def program_cost(*roots: Tree) -> Cost:
    """Reading an input counts with the operation that reads it, because a trace reads only the diagonal."""
    steps = [tree for tree in postorder(roots) if tree.operation or tree in roots]
    matrices = matrices_by_dim(steps)

    def spelled_out(order: Order) -> list[Order]:
        """With the stored entries in place of a dimension that counts them."""
        choices = (_stored(matrices[scale.dims[0]]) if scale.dims[0] < 0 else [(scale,)] for scale in order)
        return [sum(each, ()) for each in product(*choices)]

    orders = (order for tree in steps for order in (_sparse_orders if function_of(tree) else step_orders)(tree))
    return Cost.of(each for order in orders for each in spelled_out(order))


def _sparse_orders(step: Tree) -> list[Order]:
    first, function = step.children[0], function_of(step)
    if function in ("holding", "transposed", "result"):
        return []
    if function in ("selection", "union", "product"):
        return list(_stored(step))
    if function == "row_products":
        return [loops_over((*step.shape, first.shape[1]))]
    if function in ("looked_up", "times_dense", "row_sums", "row_max", "row_min"):
        return [loops_over(step.shape), *(order + loops_over(step.shape[1:]) for order in _stored(first))]
    return [loops_over(step.shape)]


@lru_cache(maxsize=1 << 12)
def _stored(matrix: Tree) -> tuple[Order, ...]:
    """The entries that a sparse matrix stores. For a product, that holds if the operands' are spread evenly."""
    if matrix.input is not None:
        return ((Scale("stored", matrix.shape, input=matrix.input),),)
    match function_of(matrix), matrix.children:
        case "selection", _:
            return (loops_over(matrix.shape[:1]),)
        case "union", (first, second):
            return Cost.of((*_stored(first), *_stored(second))).orders
        case "product", (first, second) if function_of(first) != "selection":
            inner = (Scale("divisor", second.shape[:1]),)
            return Cost.of(_cancelled(a + b + inner) for a, b in product(_stored(first), _stored(second))).orders
    return _stored(matrix.children[-1])


def _cancelled(order: Order) -> Order:
    above = Counter(scale for scale in order if scale.kind != "divisor")
    below = Counter(scale._replace(kind="dimension") for scale in order if scale.kind == "divisor")
    return (*(above - below).elements(), *(scale._replace(kind="divisor") for scale in (below - above).elements()))


def _declared(scale: Scale) -> list[Scale]:
    """The summands of a factor whose dimension is a length such as n + m - 1. With no dimensions, it is constant."""
    if scale.kind == "stored":
        return [scale]
    choices = ([dim for dim, slope in enumerate(Length.of(each).slopes) if slope > 0] for each in scale.dims)
    return [scale._replace(dims=dims) for dims in product(*choices)] or [scale._replace(dims=())]


def _is_within(order: Order, other: Order) -> bool:
    """Whether each factor is matched by one of the other's, or is a logarithm that a spare factor outgrows.

    A sparse input stores at most all its entries, and is taken to store as many as it has rows or columns.
    """
    extra, spare = Counter(order) - Counter(other), Counter(other) - Counter(order)
    if any(scale.kind == "divisor" for scale in extra + spare):
        return _is_within(_cross_multiplied(extra, spare), _cross_multiplied(spare, extra))
    for scale in (each for each in extra if each.kind == "stored"):
        return _is_within((*(extra - Counter([scale])).elements(), *loops_over(scale.dims)), tuple(spare.elements()))
    for scale in (each for each in spare if each.kind == "stored" and extra):
        rest = tuple((spare - Counter([scale])).elements())
        return any(_is_within(tuple(extra.elements()), rest + loops_over([dim])) for dim in set(scale.dims))
    outgrown = {dim for scale in spare if scale.kind != "logarithm" for dim in scale.dims}
    return all(scale.kind == "logarithm" and scale.dims[0] in outgrown for scale in extra)


def _cross_multiplied(own: Counter[Scale], other: Counter[Scale]) -> Order:
    """One side of a comparison, without its own divisors and times the other's."""
    divisors = (scale._replace(kind="dimension") for scale in other.elements() if scale.kind == "divisor")
    return (*(scale for scale in own.elements() if scale.kind != "divisor"), *divisors)


def _spelled(order: Order, signature: Signature) -> str:
    parts, below, names = [], "", signature.dims
    inputs = {position: each.name for position, each in enumerate(signature.inputs)}
    exponents: dict[int, list[str]] = {}
    for scale, times in sorted(Counter(order).items(), key=lambda item: item[0].kind != "stored"):
        size = "·".join(names[dim] for dim in scale.dims)
        if scale.kind == "exponential":
            exponents.setdefault(scale.base, []).append(f"{times if times > 1 else ''}{size}")
        elif scale.kind == "stored":
            parts.append(_power(f"nnz({inputs.get(scale.input)})", str(times)))
        elif scale.kind == "divisor":
            below += f"/{_power(size, str(times))}"
        elif scale.kind == "logarithm":
            parts.append(f"{_power('log', str(times))} {size}")
        else:
            parts.append(_power(size + "!" * (scale.kind == "factorial"), str(times)))
    parts += [_power(str(base), "+".join(sizes)) for base, sizes in exponents.items()]
    return ("·".join(parts) or "1") + below


def _power(base: str, exponent: str) -> str:
    if exponent == "1":
        return base
    return base + exponent.translate(_RAISED) if all(ord(c) in _RAISED for c in exponent) else f"{base}^({exponent})"
