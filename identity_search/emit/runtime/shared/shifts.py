"""The matrices c·A + d·I for many c and d, from one eigendecomposition of A.

A matrix that it would leave too few digits is factorised by itself. So are all, on exact numbers and for the gradient
of A, since that of the eigenvectors is infinite where two eigenvalues meet.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import is_float, promote_factors
from identity_search.emit.runtime.arrays.factors import needs_gradient, without_gradient
from identity_search.emit.runtime.arrays.floats import (
    are_hidden,
    holds_anywhere,
    in_every_batch,
    in_type_of,
    peak,
    widen,
    widest_unit,
    with_entries,
)
from identity_search.emit.runtime.arrays.linear_algebra import inv_or_nan, matrix_det, matrix_log_abs_det, solve_or_nan
from identity_search.emit.runtime.shared.repairs import every_entry, in_tiles

SPECTRAL_ERROR = 1e-8
"""The most, relative to the norm of a result. Small eigenvalues may be wrong alike in every trial of the filter."""

SKEW_BASIS = 1e5
"""The condition number of the eigenvectors, beyond which a matrix is as good as defective."""

ASYMMETRY = 64
"""Roundoffs of its scale, by which an entry of a Gram matrix may differ from its mirror image."""


class Spectrum(NamedTuple):
    """In the widest floats. The values are None where there is no good basis of eigenvectors."""

    matrix: Array
    values: Array
    vectors: Array
    inverse: Array
    condition: Any


def eigen_factors(matrix: Array) -> Spectrum:
    none = Spectrum(matrix, None, None, None, None)
    if not is_float(matrix) or are_hidden(matrix) or not len(matrix) or holds_anywhere(~xp.isfinite(matrix)):
        return none
    one = widest_unit(xp.ones_like(without_gradient(abs(matrix[0, 0]))))
    a = widen(without_gradient(matrix), one)
    adjoint, roots = a.conj().mT, abs(a.diagonal()) ** 0.5
    limits = ASYMMETRY * xp.finfo(matrix.dtype).eps * (roots[:, None] * roots + abs(a))
    if not holds_anywhere(abs(a - adjoint) > limits):
        values, vectors = xp.linalg.eigh(a / 2 + adjoint / 2)
        return Spectrum(matrix, values, vectors, vectors.conj().mT, one)
    values, vectors = xp.linalg.eig(a)
    inverse = inv_or_nan(vectors)
    condition = peak((abs(inverse) ** 2).sum(-1), one) ** 0.5  # each eigenvector has the norm 1
    return none if holds_anywhere(~(condition < SKEW_BASIS)) else Spectrum(matrix, values, vectors, inverse, condition)


def shifted_solve(spectrum: Spectrum, scales: Array, shifts: Array, b: Array, is_transposed: int) -> Array:
    """The last axis of `b` is solved for. Its first runs over the matrices, or has length 1."""
    vectors, inverse = spectrum.vectors, spectrum.inverse

    def by_eigenvalues(values: Array) -> Array:
        first, second = (vectors, inverse) if is_transposed else (inverse.mT, vectors.mT)
        return rows_times(rows_times(b, first) * (1 / values)[:, None], second)

    def by_itself(matrices: Array, places: Array) -> Array:
        sides = b[places if len(b) > 1 else 0 * places].mT
        return solve_or_nan(matrices.mT if is_transposed else matrices, sides).mT

    return for_each_shift(spectrum, scales, shifts, by_eigenvalues, by_itself, b)


def shifted_forms(spectrum: Spectrum, scales: Array, shifts: Array, left: Array, right: Array) -> Array:
    """For each matrix M and each row k: left[k] @ inv(M) @ right[k]."""

    def by_eigenvalues(values: Array) -> Array:
        return rows_times(1 / values, (rows_times(left, spectrum.vectors) * rows_times(right, spectrum.inverse.mT)).mT)

    def by_itself(matrices: Array, places: Array) -> Array:
        return (left.mT * solve_or_nan(matrices, right.mT[None])).sum(1)

    return for_each_shift(spectrum, scales, shifts, by_eigenvalues, by_itself, left, right)


def shifted_det(spectrum: Spectrum, scales: Array, shifts: Array) -> Array:
    def by_eigenvalues(values: Array) -> Array:
        return (values / abs(values)).prod(1) * xp.exp(
            xp.log(abs(values)).sum(1)
        )  # a plain product may leave the range

    return for_each_shift(spectrum, scales, shifts, by_eigenvalues, lambda matrices, _: matrix_det(matrices))


def shifted_log_abs_det(spectrum: Spectrum, scales: Array, shifts: Array) -> Array:
    def by_eigenvalues(values: Array) -> Array:
        return xp.log(abs(values)).sum(1)

    return for_each_shift(spectrum, scales, shifts, by_eigenvalues, lambda each, _: matrix_log_abs_det(each)).real


def largest_inverse(spectrum: Spectrum, scales: Array, shifts: Array, one: Any) -> Any:
    """Without eigenvalues, the solution for a vector that looks random tells it."""
    if not is_float(spectrum.matrix):
        return 0
    if spectrum.values is not None:
        return peak(spectrum.condition / abs(scales[:, None] * spectrum.values + shifts[:, None]), one)
    probe = xp.cos((every_entry(spectrum.matrix.diagonal()) * one) ** 2)
    return 2 * peak(shifted_solve(spectrum, scales, shifts, probe[None, None], 0), one)


def for_each_shift(
    spectrum: Spectrum,
    scales: Array,
    shifts: Array,
    by_eigenvalues: Callable[[Array], Array],
    by_itself: Callable[[Array, Array], Array],
    *others: Array,
) -> Array:
    """`by_itself` gets some matrices and their places. The `others` count for the type, and the size of a tile."""
    a = spectrum.matrix

    def one_by_one(places: Array) -> Array:
        def tile(rows: Array) -> Array:
            at, identity = places[rows], xp.eye(len(a), dtype=a.dtype, device=a.device)
            return by_itself(scales[at, None, None] * a + shifts[at, None, None] * identity, at)

        return in_tiles(tile, len(places), len(a) * max([len(a), *(each.shape[-2] for each in others)]), shifts)

    if spectrum.values is None or needs_gradient(a):
        return one_by_one(every_entry(shifts))
    values = scales[:, None] * spectrum.values + shifts[:, None]
    norms = abs(scales) * xp.amax(abs(spectrum.values)) + abs(shifts)
    errors = xp.finfo(values.dtype).eps * spectrum.condition * norms
    is_hard = in_every_batch(~(errors < SPECTRAL_ERROR * xp.amin(abs(values), 1)))
    like = sum(each[:0].sum() for each in (a, scales, shifts, *others))
    if not holds_anywhere(is_hard):
        return in_type_of(by_eigenvalues(values), like)
    places = every_entry(shifts)[is_hard]
    result = in_type_of(by_eigenvalues(xp.where(is_hard[:, None], 1, values)), like)
    return with_entries(result, (places,), one_by_one(places))


def rows_times(x: Array, matrix: Array) -> Array:
    """As one product of two matrices."""
    rows, matrix = promote_factors(x.reshape(-1, len(matrix)), matrix)
    return (rows @ matrix).reshape((*x.shape[:-1], matrix.shape[1]))
