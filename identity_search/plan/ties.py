"""Gauges for a compared sum that the algebra has split into keys.

`(X[i] - X[j]) @ w > 0` is sorted by the keys `X @ w`. No threshold undoes the roundings of a sum, so where two keys
tie but for those, only the formula as typed tells how the test falls.
"""

from collections.abc import Collection

from identity_search.ir.graph import postorder, transform
from identity_search.ir.tree import Tree, with_children
from identity_search.ir.weight import Weight
from identity_search.ops.comparison import Comparison, Presorted, Sorted
from identity_search.ops.repair import TieGauge
from identity_search.plan.factors import Factor, apply_operation, on_axes, operands_of, weighted_sum
from identity_search.plan.rounding import Region, gauge, is_sum, product, total


def tie_gauges(region: Region, typed: Collection[Tree]) -> list[Tree]:
    """`typed` are the steps of the part as typed. A bend needs no gauge, since its value does not jump."""
    jumps = [step for step in typed if step.operation and step.operation.is_discontinuous]
    below = set(postorder(region.steps))
    if all(each in below for jump in jumps for side in jump.children for each in _sums_in(side)):
        return []
    relations = (each for step in region.steps for each in step.children if isinstance(each.operation, Comparison))
    pairs = (pair for each in relations for pair in zip(each.children[::2], each.children[1::2], strict=True))
    keys = dict.fromkeys(tuple(dict.fromkeys(map(_unsorted, pair))) for pair in pairs)
    return [_gauge(sides) for sides in keys if any(each not in typed for side in sides for each in _sums_in(side))]


def _gauge(sides: tuple[Tree, ...]) -> Tree:
    sizes = [gauge("peak", side) for side in sides]
    operands: list[Factor] = []
    for side in sides:
        sums = _sums_in(side)
        sizes += map(_size_of_terms, sums)
        first = sum(len(each.nodes) for each in operands)
        key = Factor(side, tuple(range(first, first + len(side.shape))))
        terms = (each for own in sums if own.shape == side.shape for each in operands_of(Factor(own, key.nodes)))
        rows = (each for each in terms if set(each.nodes) > set(key.nodes) and each.tree.entries == "number")
        operands += [key, next(rows, key)]
    return apply_operation(TieGauge, [Factor(total(sizes), ()), *operands], ()).tree


def _size_of_terms(step: Tree) -> Tree:
    """A bound on the sum of their magnitudes."""
    assert step.operation
    count = Weight.of(1)
    for letter in step.operation.bound_letters:
        count *= Weight.size(step.dims[letter])
    peaks = product(gauge("peak", each) for each in step.children)
    return weighted_sum([(count, on_axes(peaks))], ()).tree


def _unsorted(key: Tree) -> Tree:
    """In the order of the rows that it is made of."""

    def change(step: Tree, children: list[Tree]) -> Tree:
        is_dropped = isinstance(step.operation, Sorted | Presorted) and children[0].shape == step.shape
        return children[0] if is_dropped else with_children(step, children)

    return transform([key], change)[0]


def _sums_in(step: Tree) -> list[Tree]:
    """The plain sums of products that it comes from entry by entry."""
    found = [step]
    for each in found:
        if each.operation and (each.operation.is_entrywise or each.operation.only_moves):
            found += [child for child in dict.fromkeys(each.children) if child.entries == "number"]
    return [each for each in dict.fromkeys(found) if each.rule and is_sum(each) and each.degree]
