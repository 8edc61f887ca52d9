"""The size of a formula's own terms, from a sample. A value that is small beside that has no digits to keep.

`sum(x[i] * y[j] for i ... for j ...)` becomes n·m times the mean of abs(x[i] * y[j]) over some pairs of i and j.
"""

import math
from collections.abc import Iterator, Mapping
from fractions import Fraction
from itertools import count

from identity_search.ir.graph import postorder
from identity_search.ir.length import Length
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight
from identity_search.ops.arithmetic import Combine
from identity_search.ops.entrywise import function_of
from identity_search.plan.contraction import contract
from identity_search.plan.factors import (
    Factor,
    all_nodes,
    dims_of,
    entrywise,
    integer_constant,
    on_axes,
    operands_of,
    positions,
    weighted_sum,
)
from identity_search.plan.rounding import is_sum
from identity_search.plan.rows import ROW, at_places

SAMPLE = 64
"""Terms. Their mean size is within a factor of two, for all but the heaviest tails."""

_PRIME = 2**31 - 1
"""The places of each sum are the multiples of a power of 48,271 modulo this, as in Lehmer's generator."""


def term_sizes(typed: Tree) -> Tree:
    """The lesser of two samples, so that one outlier does not stand for all the terms."""
    whole, strides = on_axes(typed), (pow(48_271, power, _PRIME) for power in count(2))
    means = []
    for sample in (_sizes(whole, {}, strides), _sizes(whole, {}, strides)):
        total = contract([sample], whole.nodes, dims_of([whole]))
        means.append(weighted_sum([(Fraction(1, SAMPLE) if ROW in sample.nodes else 1, total)], whole.nodes))
    return entrywise("minimum", *means).tree


def _sizes(value: Factor, places: Mapping[int, Tree], strides: Iterator[int]) -> Factor:
    """Each row of the sample has one term of every sum, times the number of its terms."""
    step, operands = value.tree, operands_of(value)
    places = {node: each for node, each in places.items() if node in value.nodes}
    inner = [each for each in operands if _has_sum(each.tree)]
    if isinstance(step.operation, Combine) and inner:
        terms = zip(step.operation.weights, (_sizes(each, places, strides) for each in operands), strict=True)
        sizes = [entrywise("abs", weighted_sum([term], term[1].nodes)) for term in terms]
        return weighted_sum([(1, each) for each in sizes], all_nodes(sizes))
    if function_of(step) == "where" and inner and operands[0] not in inner:
        branches = (_sizes(each, places, strides) for each in operands[1:])
        return entrywise("where", at_places(operands[0], places), *branches)
    if not (step.rule and step.rule.is_plain and _has_sum(step)):
        return entrywise("abs", at_places(value, places))
    summed = {node: dim for node, dim in dims_of(operands).items() if node not in value.nodes}
    places |= {node: _sample(dim, next(strides)) for node, dim in summed.items()}
    factors = [
        _sizes(each, places, strides) if len(inner) < 2 else entrywise("abs", at_places(each, places))
        for each in operands
    ]
    product = contract(factors, all_nodes(factors))
    return weighted_sum([(math.prod(map(Weight.size, summed.values()), start=Weight.of(1)), product)], product.nodes)


def _sample(dim: int, stride: int) -> Tree:
    multiples = positions(0, Length(offset=SAMPLE).dim, Length(offset=stride), stride)
    scattered = entrywise("mod", multiples, integer_constant(Length(offset=_PRIME)))
    return entrywise("mod", scattered, integer_constant(Length.of(dim))).tree


def _has_sum(step: Tree) -> bool:
    return any(map(is_sum, postorder([step])))
