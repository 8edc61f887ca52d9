"""The size of a formula's own terms, from a sample. A value that is small beside that has no digits to keep.

`sum(x[i] * y[j] for i ... for j ...)` becomes n·m/32² times the sum of abs(x[i] * y[j]) over 32 of the i and the j.
"""

from identity_search.ir.graph import postorder
from identity_search.ir.length import Length
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight
from identity_search.ops.arithmetic import Combine
from identity_search.ops.entrywise import function_of
from identity_search.plan.contraction import contract
from identity_search.plan.factors import (
    Factor,
    dims_of,
    entrywise,
    integer_constant,
    on_axes,
    operands_of,
    positions,
    reapply,
    weighted_sum,
)
from identity_search.plan.rounding import is_sum
from identity_search.plan.rows import ROW, at_places

SAMPLE = 32
"""Terms of each sum. Their mean size is within a factor of two, for all but the heaviest tails."""

_STRIDES = (7919, 104_729, 15_485_863, 611_953, 1_299_709, 32_452_843)
"""Primes, so that the samples of nested sums meet no more often than by chance. Each sample has three, since a fourth
sum would make it a million terms."""


def term_sizes(typed: Tree) -> Tree:
    """The lesser of two samples, so that one outlier does not stand for all the terms."""
    samples = (_sizes(on_axes(typed), _STRIDES[first::2]) for first in (0, 1))
    return entrywise("minimum", *samples).tree


def _sizes(value: Factor, strides: tuple[int, ...]) -> Factor:
    step, dims = value.tree, dims_of([value])
    operands = operands_of(value)
    inner = [each for each in operands if _has_sum(each.tree)]
    if isinstance(step.operation, Combine) and inner:
        terms = zip(step.operation.weights, operands, strict=True)
        scaled = (weighted_sum([(weight, _sizes(each, strides))], each.nodes) for weight, each in terms)
        return weighted_sum([(1, entrywise("abs", each)) for each in scaled], value.nodes, dims)
    if step.operation and function_of(step) == "where" and inner and operands[0] not in inner:
        return reapply(step.operation, [operands[0], *(_sizes(each, strides) for each in operands[1:])], value.nodes)
    summed = [node for node in dims_of(operands) if node not in value.nodes]
    if not (step.rule and step.rule.is_plain and _has_sum(step)) or len(summed) > len(strides):
        return entrywise("abs", value)
    rest, share = strides[len(summed) :], Weight.of(1)
    factors = [_sizes(each, rest) if len(inner) < 2 else entrywise("abs", each) for each in operands]
    for node, stride in zip(summed, strides, strict=False):
        dim = dims_of(operands)[node]
        share *= Weight.size(dim) / SAMPLE
        ramp = positions(0, Length(offset=SAMPLE).dim, Length(offset=stride), stride)
        places = entrywise("mod", ramp, integer_constant(Length.of(dim))).tree
        factors = [_on_node(at_places(each, {node: places}), node) for each in factors]
    return weighted_sum([(share, contract(factors, value.nodes, dims))], value.nodes)


def _on_node(sampled: Factor, node: int) -> Factor:
    return sampled._replace(nodes=tuple(node if each == ROW else each for each in sampled.nodes))


def _has_sum(step: Tree) -> bool:
    return any(map(is_sum, postorder([step])))
