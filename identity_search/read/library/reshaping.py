"""Splitting and joining axes, and the Kronecker product.

With `v[m*q]`, `v.reshape(m, q)` is a view whose entry (i, j) is that of v at `i * q + j`.
"""

from collections.abc import Sequence
from itertools import product

from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.read import divisibility, positions
from identity_search.read.library import shapes
from identity_search.read.values import arrays, indexing, items
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, axes_of, describe, entry
from identity_search.read.values.indexing import SliceKey
from identity_search.read.values.items import Item


def reshape(x: Numeric, *lengths: Item, shape: Item = None, newshape: Item = None, order: Item = "C") -> Numeric:
    given = [each for each in (*lengths, shape, newshape) if each is not None]
    if given and isinstance(given[-1], str):
        order = given.pop()
    wanted = [items.scalar(each) for each in items.unpack_arguments(*given)]
    if order == "F":
        return arrays.transpose(_with_lengths(arrays.transpose(x), wanted[::-1]))
    if order != "C":
        raise Fault("only the orders 'C' and 'F' are read, since the others depend on how an array lies in memory")
    return _with_lengths(x, wanted)


def reshape_as(x: Numeric, other: Numeric) -> Numeric:
    return _with_lengths(x, shapes.shape_of(other))


def ravel(x: Numeric, order: Item = "C") -> Numeric:
    return shapes.ravel(x) if order == "C" else reshape(x, scalars.MINUS_ONE, order=order)


def unflatten(x: Numeric, axis: int, sizes: Item) -> Numeric:
    (number,), own = arrays.axis_numbers(x, [axis]), shapes.shape_of(x)
    return _with_lengths(x, [*own[:number], *map(items.scalar, items.unpack_arguments(sizes)), *own[number + 1 :]])


def _with_lengths(x: Numeric, lengths: Sequence[Node]) -> Numeric:
    """The axes are taken apart into their factors. The shortest runs of those then give the next of the new axes."""
    core = shapes.squeeze(arrays.split_axes(x))
    own = shapes.shape_of(core)
    if list(map(scalars.integer_value, lengths)).count(-1) > 1:
        raise Fault("only one of the lengths can be -1")
    known = scalars.multiply(length for length in lengths if scalars.integer_value(length) != -1)
    missing = divisibility.exact_quotient(scalars.multiply(own), known) or scalars.MINUS_ONE
    lengths = [missing if scalars.integer_value(length) == -1 else length for length in lengths]
    wanted = [length for length in lengths if scalars.integer_value(length) != 1]
    if not divisibility.are_equal_products(scalars.multiply(own), scalars.multiply(wanted)):
        advice = ax.suggest_product(own, divisibility.factors_of(*wanted))
        raise Fault(f"shape mismatch: {describe(x)} may have another number of entries than this shape{advice}")
    number = 0
    while number < len(wanted):
        taken, made = _shortest_runs(shapes.shape_of(core)[number:], wanted[number:])
        core = _split_axis(indexing.merge_axes(core, number, number + taken), number, wanted[number : number + made])
        number += made
    return indexing.subscript(core, [None if scalars.integer_value(length) == 1 else SliceKey() for length in lengths])


def _shortest_runs(own: Sequence[Node], wanted: Sequence[Node]) -> tuple[int, int]:
    """How many of the first lengths on each side have the same product."""
    for taken, made in product(range(1, len(own) + 1), range(1, len(wanted) + 1)):
        if divisibility.are_equal_products(scalars.multiply(own[:taken]), scalars.multiply(wanted[:made])):
            return taken, made
    return len(own), len(wanted)


def _split_axis(x: Numeric, number: int, lengths: Sequence[Node]) -> Numeric:
    if len(lengths) == 1:
        return x
    axes, stop = axes_of(x), number + len(lengths)
    if isinstance(axes[number], ax.Selection):
        raise Fault(ax.UNNUMBERED)
    if not all(positions.require(factor) for factor in divisibility.factors_of(*lengths)):
        raise Fault("a length in this shape may be negative")

    def at(indices: Sequence[Node]) -> Node:
        return entry(x, [*indices[:number], divisibility.join_position(indices[number:stop], lengths), *indices[stop:]])

    return arrays.view_of(x, (*axes[:number], *map(ax.of_length, lengths), *axes[number + 1 :]), at, is_plain=False)


def kron(x: Numeric, other: Numeric) -> Numeric:
    """Each axis of x is joined with the same one of the other. As in NumPy, missing axes are added in front."""
    rank = max(len(axes_of(x)), len(axes_of(other)))
    left = indexing.subscript(_in_full(x, rank), [SliceKey(), None] * rank)
    right = indexing.subscript(_in_full(other, rank), [None, SliceKey()] * rank)
    found = arrays.multiply(left, right)
    for number in range(rank):
        found = indexing.merge_axes(found, number, number + 2)
    return found


def _in_full(x: Numeric, rank: int) -> Numeric:
    """With so many axes, at the sizes where no slice is clipped."""
    x = shapes.at_least(rank, x)
    axes = tuple(ax.without_clipping(axis) if isinstance(axis, ax.Interval) else axis for axis in axes_of(x))
    return arrays.view_of(x, axes, lambda at: entry(x, at))
