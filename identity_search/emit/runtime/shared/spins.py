"""Sums over all the states of some noise: by visiting each, along a ring, and of a Gaussian."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import is_float
from identity_search.emit.runtime.arrays.primitives import move_axis
from identity_search.emit.runtime.shared.repairs import REACH, TILE_ENTRIES


def run_either(holds: Any, first: Callable[[], Array], second: Callable[[], Array]) -> Array:
    return first() if holds else second()


def sum_over_states(
    terms_at: Any, values: Sequence[int], shape: Sequence[int], width: float, inner_bits: float, is_log: int, one: Any
) -> Array:
    """The sum, or the logsumexp, of the terms at all arrays of these values. Each takes `width` entries."""
    base, entries = len(values), math.prod(shape)
    if entries * math.log2(base) + inner_bits + math.log2(max(width, 1)) > math.log2(REACH):
        raise OverflowError(f"the sum has to visit {base}**{entries} states, which is out of reach at these sizes")
    table, strides = xp.asarray(values, device=one.device), base ** xp.arange(entries, device=one.device)
    join = xp.logaddexp if is_log else operator.add

    def total(start: int, stop: int) -> Array:
        if stop - start > max(1, TILE_ENTRIES // max(width, 1)):
            return join(total(start, (start + stop) // 2), total((start + stop) // 2, stop))
        digits = xp.arange(start, stop, device=one.device)[:, None] // strides % base
        return fold_by_pairs(join, terms_at(table[digits].reshape(stop - start, *shape)))

    return total(0, base**entries)


def fold_by_pairs(join: Callable[[Array, Array], Array], rows: Array) -> Array:
    """In their order, with one call for each level of a tree. There is at least one row."""
    while len(rows) > 1:
        rows = xp.concatenate([join(rows[:-1:2], rows[1::2]), rows[len(rows) // 2 * 2 :]])
    return rows[0]


def run_logtransfer(bonds: Array) -> Array:
    """log trace(exp(bonds[0]) @ exp(bonds[1]) @ ...). The product is held as its logarithm, entry by entry."""
    if not len(bonds):
        return bonds[:, 0, 0].sum(0)
    values = range(bonds.shape[1])

    def product(left: Array, right: Array) -> Array:
        return functools.reduce(xp.logaddexp, [left[:, :, at, None] + right[:, None, at] for at in values])

    whole = fold_by_pairs(product, bonds)
    return functools.reduce(xp.logaddexp, [whole[at, at] for at in values])


def run_logdet(matrix: Array) -> Array:
    """log det of a symmetric matrix along the first two axes, and −inf unless it is positive definite."""
    if not is_float(matrix):
        return logdet_by_elimination(matrix)
    is_finite = xp.isfinite(matrix)
    values = xp.linalg.eigvalsh(move_axis(xp.where(is_finite, matrix, 0), (0, 1), (-2, -1)))
    logarithms = xp.where(values > 0, xp.log(xp.where(values > 0, values, 1)), -math.inf)
    # The sign of an eigenvalue within the rounding error of the largest is not known.
    is_in_doubt = (values != 0) & (abs(values) < xp.finfo(values.dtype).eps * values[..., -1:])
    logarithms = xp.where(is_in_doubt, math.nan, logarithms)
    return logarithms.sum(-1) + xp.where(is_finite, 0 * matrix, math.nan).sum((0, 1))


def logdet_by_elimination(matrix: Array) -> Array:
    """For numbers that LAPACK does not take. A pivot that is not positive has no logarithm."""
    total = 0
    while len(matrix):
        total = total + xp.log(matrix[0, 0])
        matrix = matrix[1:, 1:] - matrix[1:, :1] * matrix[:1, 1:] / matrix[:1, :1]
    return total
