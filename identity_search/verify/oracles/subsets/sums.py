"""A formula at given sizes, with its long sums over distinct indices written as recurrences over subsets.

For the sum of A[i,j]·A[j,l]·A[l,i]·..., let F_t(S, i, j) be the sum of the factors that are still to come, when t
indices have taken the values S, the first of them i and the last j. Then F_t(S, i, j) is the sum of
A[j,l]·F_{t+1}(S + {l}, i, l) over l outside S. That is the distributive law alone: no indices are merged, and no term
is added that has to cancel. Each F_t is an ordinary array of the formula, so both oracles run it and count its work.
"""

import itertools
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TypeGuard

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Formula, Node
from identity_search.ir.graph import postorder, transform
from identity_search.ir.length import Length, extent
from identity_search.ir.signature import Sizes
from identity_search.verify.oracles.subsets.products import NoProducts, Product, Splitter
from identity_search.verify.oracles.subsets.states import Layer, Lookup

MIN_INDICES = 7
"""With fewer, the plain loops are quick at all sizes that matter."""
MOVE_COST = 4
"""A move between states, with its share of the tables, takes about as long as this many terms of the plain loops."""
MAX_MOVES = 10**7
"""Their tables take 300 MB. With `MIN_INDICES` it also keeps n below 31, so that a set fits the bits of an int32."""


def over_subsets(formula: Formula, sizes: Sizes) -> Formula:
    """It has the same value at these sizes. Where nothing gains, it is the formula itself."""
    if not _has_long_sum(formula):
        return formula

    def change(node: Node, children: list[Node]) -> Node:
        node = e.with_children(node, children)
        with suppress(NoProducts):
            return _recurrences(node, formula, sizes) if _is_long_sum(node) else node
        return node

    (body,) = transform([formula.body], change)
    return formula if body is formula.body else replace(formula, body=body)


@lru_cache(maxsize=4)
def _has_long_sum(formula: Formula) -> bool:
    return any(map(_is_long_sum, postorder([formula.body])))


def _is_long_sum(node: Node) -> TypeGuard[e.Reduction]:
    if not (e.is_sum(node) and isinstance(node.binder, e.Tuples)):
        return False
    return not node.binder.increasing and len(node.bound) >= MIN_INDICES


@dataclass(frozen=True)
class _Placement:
    """The order in which the indices of one product are placed, and the states before each."""

    factors: Product
    order: list[e.Index]
    layers: list[Layer]


def _recurrences(total: e.Reduction, formula: Formula, sizes: Sizes) -> Node:
    assert isinstance(total.binder, e.Tuples)
    indices = total.binder.indices
    size = extent(indices[0].dim, sizes)
    if size < len(indices) or math.comb(size, min(len(indices) - 1, size // 2)) > MAX_MOVES:
        return total
    known: dict[Layer, Layer] = {}
    placements = [_place(each, indices, size, known) for each in Splitter(formula, indices).products(total.body)]
    moves = sum(layer.count * layer.choices for each in placements for layer in each.layers)
    if moves > MAX_MOVES or moves * MOVE_COST > math.perm(size, len(indices)):
        return total
    value = scalars.add(map(_recurrence, placements))
    return e.Call("real", (value,)) if value.is_complex and not total.is_complex else value


def _place(factors: Product, indices: tuple[e.Index, ...], size: int, known: dict[Layer, Layer]) -> _Placement:
    """Next comes the index that leaves the fewest to be kept. Products share the `known` layers and their tables."""
    reads = {factor.free.intersection(indices) for factor in factors}
    order, layers = list[e.Index](), [Layer(size)]

    def kept_after(index: e.Index) -> tuple[int, ...]:
        placed = [*order, index]
        waiting = frozenset().union(*(each for each in reads if not each.issubset(placed)))
        return tuple(turn for turn, each in enumerate(placed) if each in waiting)

    for _ in indices:
        index = min((each for each in indices if each not in order), key=lambda each: len(kept_after(each)))
        layer = Layer(size, layers[-1], kept_after(index))
        layers.append(known.setdefault(layer, layer))
        order.append(index)
    return _Placement(factors, order, layers[:-1])


def _recurrence(placement: _Placement) -> Node:
    """From the last index back to the first. A factor joins at the turn of the last index that it reads."""
    order, waiting = placement.order, list(placement.factors)
    later: tuple[e.Array, Layer] | None = None
    for index, layer in zip(order[::-1], placement.layers[::-1], strict=True):
        state, choice = (e.Index(Length(offset=count).dim) for count in (layer.count, layer.choices))
        values = {order[turn]: Lookup(partial(layer.kept_values, turn), (state,), layer.size) for turn in layer.kept}
        values[index] = Lookup(layer.unused_values, (state, choice), layer.size)
        parts = [_tabulated(factor, values) for factor in waiting if index in factor.free]
        waiting = [factor for factor in waiting if index not in factor.free]
        if later:
            parts.append(e.Entry(later[0], (Lookup(later[1].arrivals, (state, choice), later[1].count),)))
        later = e.Array((state,), e.sum_over(e.Tuples((choice,)), scalars.multiply(parts))), layer
    assert later
    return scalars.multiply((*waiting, e.Entry(later[0], (scalars.ZERO,))))


def _tabulated(factor: Node, values: dict[e.Index, Lookup]) -> Node:
    """Its entry in an array of its own, which is computed once, and only where its indices differ."""
    axes = tuple(index for index in values if index in factor.free)
    for pair in itertools.combinations(axes, 2):
        factor = e.Where(e.Not(e.Equal(*pair)), factor)
    return e.Entry(e.Array(axes, factor), tuple(values[axis] for axis in axes))
