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
from identity_search.emit.runtime.shared.pivots import jitter
from identity_search.emit.runtime.shared.repairs import every_entry, in_tiles

SPECTRAL_ERROR = 1e-8
"""The most, relative to the norm of a result. Small eigenvalues may be wrong alike in every trial of the filter."""

CANCELLED = 1e-9
"""Of its terms. A sum that is smaller is a few of their roundoffs, which may by chance be the same in every trial."""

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
        order = xp.argsort(
            (a != 0).sum(1)
        )  # a row of zeros that comes first leaves exact zeros, as an elimination does
        values, vectors = xp.linalg.eigh((a / 2 + adjoint / 2)[order][:, order])
        vectors = vectors[xp.argsort(order)]
        return Spectrum(matrix, values, vectors, vectors.conj().mT, one)
    values, vectors = xp.linalg.eig(a)
    inverse = inv_or_nan(vectors)
    condition = peak((abs(inverse) ** 2).sum(-1), one) ** 0.5  # each eigenvector has the norm 1
    return none if holds_anywhere(~(condition < SKEW_BASIS)) else Spectrum(matrix, values, vectors, inverse, condition)


def shifted_solve(spectrum: Spectrum, scales: Array, shifts: Array, b: Array, is_transposed: int) -> Array:
    """The last axis of `b` is solved for. Its first runs over the matrices, or has length 1."""
    vectors, inverse = spectrum.vectors, spectrum.inverse

    def by_eigenvalues(values: Array) -> tuple[Array, Any]:
        first, second = (vectors, inverse) if is_transposed else (inverse.mT, vectors.mT)
        x = rows_times(rows_times(b, first) / values[:, None], second)
        sizes = abs(x)
        return x, are_cancelled(sizes, xp.amax(sizes, -1)[..., None])

    def by_itself(matrices: Array, places: Array) -> Array:
        sides = b[places if len(b) > 1 else 0 * places].mT
        return solve_or_nan(matrices.mT if is_transposed else matrices, sides).mT

    return for_each_shift(spectrum, scales, shifts, by_eigenvalues, by_itself, b)


def shifted_forms(spectrum: Spectrum, scales: Array, shifts: Array, left: Array, right: Array) -> Array:
    """For each matrix M and each row k: left[k] @ inv(M) @ right[k]."""

    def by_eigenvalues(values: Array) -> tuple[Array, Any]:
        terms = rows_times(left, spectrum.vectors) * rows_times(right, spectrum.inverse.mT)
        forms = rows_times(1 / values, terms.mT)
        return forms, are_cancelled(abs(forms), rows_times(1 / abs(values), abs(terms).mT))

    def by_itself(matrices: Array, places: Array) -> Array:
        return (left.mT * solve_or_nan(matrices, right.mT[None])).sum(1)

    return for_each_shift(spectrum, scales, shifts, by_eigenvalues, by_itself, left, right)


def shifted_det(spectrum: Spectrum, scales: Array, shifts: Array) -> Array:
    def by_eigenvalues(values: Array) -> tuple[Array, Any]:
        size = xp.exp(xp.log(abs(values)).sum(1))  # a plain product may leave the range on the way
        return (values / abs(values)).prod(1) * size, False

    return for_each_shift(spectrum, scales, shifts, by_eigenvalues, lambda matrices, _: matrix_det(matrices))


def shifted_log_abs_det(spectrum: Spectrum, scales: Array, shifts: Array) -> Array:
    def by_eigenvalues(values: Array) -> tuple[Array, Any]:
        return xp.log(abs(values)).sum(1), False

    return for_each_shift(spectrum, scales, shifts, by_eigenvalues, lambda each, _: matrix_log_abs_det(each)).real


def largest_inverse(spectrum: Spectrum, scales: Array, shifts: Array, one: Any) -> Any:
    """Without eigenvalues, the solution for a vector that looks random tells it."""
    if not is_float(spectrum.matrix):
        return 0
    if spectrum.values is not None:
        return peak(spectrum.condition / xp.amin(abs(eigenvalues(spectrum, scales, shifts)), 1), one)
    probe = xp.cos((every_entry(spectrum.matrix.diagonal()) * one) ** 2)
    return 2 * peak(shifted_solve(spectrum, scales, shifts, probe[None, None], 0), one)


def jitter_in_norm(a: Array, trial: int, one: Any) -> Array:
    """Zeros stay, and so does symmetry."""
    noise = jitter(xp.ones_like(abs(a)), trial, 0) - 1
    return a + (a != 0) * peak(a, one) * (noise + noise.mT) if trial > 0 else a


def for_each_shift(
    spectrum: Spectrum,
    scales: Array,
    shifts: Array,
    by_eigenvalues: Callable[[Array], tuple[Array, Any]],
    by_itself: Callable[[Array, Array], Array],
    *others: Array,
) -> Array:
    """`by_eigenvalues` also tells where its sums cancel. `by_itself` gets some matrices and their places.

    The `others` count for the type of the result, and for the size of a tile.
    """
    a = spectrum.matrix

    def one_by_one(places: Array) -> Array:
        def tile(rows: Array) -> Array:
            at, identity = places[rows], xp.eye(len(a), dtype=a.dtype, device=a.device)
            return by_itself(scales[at, None, None] * a + shifts[at, None, None] * identity, at)

        return in_tiles(tile, len(places), len(a) * max([len(a), *(each.shape[-2] for each in others)]), shifts)

    if spectrum.values is None or needs_gradient(a) or not len(shifts):
        return one_by_one(every_entry(shifts))
    values = eigenvalues(spectrum, scales, shifts)
    norms = abs(scales) * xp.amax(abs(spectrum.values)) + abs(shifts)
    errors = xp.finfo(values.dtype).eps * spectrum.condition * norms
    is_hard = ~(errors < SPECTRAL_ERROR * xp.amin(abs(values), 1))
    result, is_cancelled = by_eigenvalues(xp.where(is_hard[:, None], 1, values) if holds_anywhere(is_hard) else values)
    places = every_entry(shifts)[in_every_batch(is_hard | is_cancelled)]
    result = in_type_of(result, sum(each[:0].sum() for each in (a, scales, shifts, *others)))
    return with_entries(result, (places,), one_by_one(places)) if len(places) else result


def eigenvalues(spectrum: Spectrum, scales: Array, shifts: Array) -> Array:
    """A row for each matrix."""
    is_scaled = needs_gradient(scales) or holds_anywhere(scales != 1)
    return (scales[:, None] * spectrum.values if is_scaled else spectrum.values) + shifts[:, None]


def are_cancelled(sizes: Array, terms: Array) -> Array:
    """For each matrix. A sum of 0 has no terms, or the filter's trials show it."""
    return ((sizes < CANCELLED * terms) & (sizes != 0)).reshape(len(sizes), -1).any(1)


def rows_times(x: Array, matrix: Array) -> Array:
    """As one product of two matrices."""
    rows, matrix = promote_factors(x.reshape(-1, len(matrix)), matrix)
    return (rows @ matrix).reshape((*x.shape[:-1], matrix.shape[1]))
