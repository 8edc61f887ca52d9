"""The one cost type: an order of growth such as n²·d + n·log n, for a formula as written and for a program."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from identity_search.ir.graph import postorder
from identity_search.ir.length import MAX_DIMS, Length, extent
from identity_search.ir.signature import Shape, Signature, Sizes

if TYPE_CHECKING:
    from identity_search.ir.tree import Tree

DEFAULT_SIZE = 1000

_RAISED = str.maketrans("0123456789+abcdefghijklmnoprstuvwxyz", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ")


class Scale(NamedTuple):
    """One factor of an order of growth: a function of the product of the sizes of `dims`."""

    kind: Literal[
        "dimension", "exponential", "least exponential", "factorial", "logarithm", "stored", "divisor", "power"
    ]
    """A `power` raises the first size to the second. `stored` is the number of entries that a sparse input stores.

    A `least exponential` has the least of the sizes as its exponent.
    """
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
        listed = {tuple(sorted(each)) for order in set(orders) for each in product(*map(_split_length, order)) if each}
        listed = {tuple(scale for scale in order if scale.dims) for order in listed}
        kept = [order for order in listed if not any(order != other and _is_within(order, other) for other in listed)]
        explosive = {
            order: sum(scale.kind in ("exponential", "factorial", "power") for scale in order) for order in kept
        }
        return Cost(tuple(sorted(kept, key=lambda order: (-explosive[order], -len(order), order))))

    def is_within(self, other: "Cost") -> bool:
        """Whether this grows no faster than the other, however the sizes grow."""
        return all(any(_is_within(order, each) for each in (*other.orders, ())) for order in self.orders)

    def big_o(self, signature: Signature) -> str:
        """As in `O(n²·d + n·log n)` or `O(n·m·2ⁿ⁺ᵐ)`."""
        return f"O({' + '.join(_order_text(order, signature) for order in self.orders) or '1'})"


def loops_over(shape: Iterable[int]) -> Order:
    return tuple(sorted(Scale("dimension", (dim,)) for dim in shape))


def amount(shape: Shape, sizes: Sizes) -> int:
    """The product of the typical sizes of these dimensions."""
    return math.prod([sizes[dim] if dim < MAX_DIMS else _typical_extent(dim, sizes) for dim in shape])


def most_steps(orders: Iterable[Order], sizes: Sizes) -> float:
    """The largest product of the loops and logarithms in one of these orders, at the typical sizes."""

    def steps(scale: Scale) -> float:
        count = amount(scale.dims, sizes)
        return math.log2(1 + count) if scale.kind == "logarithm" else 1 if scale.kind == "divisor" else count

    return max((math.prod(map(steps, order)) for order in orders), default=1)


def _typical_extent(dim: int, sizes: Sizes) -> int:
    """At least half of what the length adds up, since typical sizes such as n = w = 1000 do not say that n − w is
    small."""
    added = sum(max(slope, 0) * size for slope, size in zip(Length.of(dim).slopes, sizes, strict=False))
    return max(extent(dim, sizes), added // 2, 1)


def step_orders(step: "Tree") -> list[Order]:
    """Of its own operation. For an input, of reading it."""
    return step.operation.orders(step) if step.operation else [loops_over(step.shape)]


def program_orders(roots: Sequence["Tree"]) -> Iterator[Order]:
    """Reading an input counts with the operation that reads it, because a trace reads only the diagonal."""
    for step in postorder(roots):
        if step.operation or step in roots:
            yield from step_orders(step)


def program_cost(*roots: "Tree") -> Cost:
    return Cost.of(program_orders(roots))


def _split_length(scale: Scale) -> list[Scale]:
    """The summands of a factor whose dimension is a length such as n + m - 1. With no dimensions, it is constant."""
    if scale.kind == "stored":
        return [scale]
    choices = ([dim for dim, slope in enumerate(Length.of(each).slopes) if slope > 0] for each in scale.dims)
    return [scale._replace(dims=dims) for dims in product(*choices)] or [scale._replace(dims=())]


@lru_cache(maxsize=1 << 14)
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
    for scale in (each for each in extra if each.kind == "least exponential"):
        rest = tuple((extra - Counter([scale])).elements())
        bounds = (Scale("exponential", (dim,), scale.base) for dim in scale.dims)
        return any(_is_within((*rest, each), tuple(spare.elements())) for each in bounds)
    outgrown = {dim for scale in spare if scale.kind != "logarithm" for dim in scale.dims}
    beyond_powers = {dim for scale in spare if scale.kind == "power" for dim in scale.dims}
    return all(
        scale.dims[0] in {"logarithm": outgrown, "dimension": beyond_powers}.get(scale.kind, ()) for scale in extra
    )


def _cross_multiplied(own: Counter[Scale], other: Counter[Scale]) -> Order:
    """One side of a comparison, without its own divisors and times the other's."""
    divisors = (scale._replace(kind="dimension") for scale in other.elements() if scale.kind == "divisor")
    return (*(scale for scale in own.elements() if scale.kind != "divisor"), *divisors)


def _order_text(order: Order, signature: Signature) -> str:
    parts, below, names = [], "", signature.dims
    inputs = {position: each.name for position, each in enumerate(signature.inputs)}
    exponents: dict[int, list[str]] = {}
    for scale, times in sorted(Counter(order).items(), key=lambda item: item[0].kind != "stored"):
        size = "·".join(names[dim] for dim in scale.dims)
        if scale.kind == "exponential":
            exponents.setdefault(scale.base, []).append(f"{times if times > 1 else ''}{size}")
        elif scale.kind == "least exponential":
            parts.append(f"{scale.base**times}^min({size.replace('·', ', ')})")
        elif scale.kind == "stored":
            parts.append(_power(f"nnz({inputs.get(scale.input)})", str(times)))
        elif scale.kind == "power":
            parts.append(_power(names[scale.dims[0]], f"{times if times > 1 else ''}{names[scale.dims[1]]}"))
        elif scale.kind == "divisor":
            below += f"/{_power(size, str(times))}"
        elif scale.kind == "logarithm":
            parts.append(f"{_power('log', str(times))} {size}")
        else:
            parts.append(_power(f"{size}!" if scale.kind == "factorial" else size, str(times)))
    parts += [_power(str(base), "+".join(sizes)) for base, sizes in exponents.items()]
    return ("·".join(parts) or "1") + below


def _power(base: str, exponent: str) -> str:
    if exponent == "1":
        return base
    return base + exponent.translate(_RAISED) if all(ord(c) in _RAISED for c in exponent) else f"{base}^({exponent})"
