"""A sum of a few terms, taken apart by its values: a way to measure each term alone, as a combination of values.

- Terms of different degrees grow differently when the inputs are scaled.
- Any term multiplies under Kronecker products: T(X ⊗ R) = T(X)·T(R), where each input gets a factor of its own. So for
  small inputs R₁, R₂, …, the matrix of the values at Rᵢ ⊗ Rⱼ has the number of terms as its rank. With a third factor
  there are two such matrices, whose generalised eigenvectors say which combination of the values at X ⊗ Rⱼ leaves one
  term. That is Prony's method.
"""

from collections.abc import Sequence
from functools import cache, lru_cache, partial

import numpy as np

from identity_search.ir.signature import Degree, Signature
from identity_search.ir.target import Logs, Reals
from identity_search.search.points import Measure, Points, random_points

MOST_DEGREES = 12
"""A value of one part takes a value of the target for each degree."""
MOST_TERMS = 4
"""Of one degree. Each further one costs about two digits."""
_SCALINGS = 40
"""Sets of scalings are drawn so often, and the best conditioned is taken."""
_SPREAD = 1.0
"""Of the logarithms of the small factors' entries, so that similar terms have different values on them."""
_RANK_CUT = 1e-7
"""Of the largest singular value: above what rounding leaves, also where a split by degree has cost digits."""


class SeveralTerms(Exception):
    """The target has more terms than can be told apart by its values."""


def by_degree(measure: Measure, degrees: Sequence[Degree]) -> list[Measure]:
    """The part of each degree."""
    if len(degrees) == 1:
        return [measure]
    if len(degrees) > MOST_DEGREES:
        raise SeveralTerms
    rng, powers = np.random.default_rng(0), np.array(degrees)
    shape, reach = (_SCALINGS, *powers.shape), 1 + len(degrees) / (2 * np.ptp(powers, axis=0).max())
    drawn = rng.choice([-1, 1], shape) * reach ** rng.uniform(-1, 1, shape)
    matrices = np.prod(drawn[:, :, None] ** (powers - powers.min(axis=0)), axis=-1)
    best = np.linalg.cond(matrices).argmin()
    factors = [Points(tuple(np.reshape(scale, 1) for scale in row), np.ones((1, 1))) for row in drawn[best]]
    return _combinations(measure, factors, np.linalg.inv(np.prod(drawn[best, :, None] ** powers, axis=-1)))


def count_terms(signature: Signature, measure: Measure) -> int:
    """Of a part of one degree. Raises `SeveralTerms`."""
    logs = np.empty((MOST_TERMS + 1,) * 2, complex)
    for count in range(1, len(logs) + 1):
        logs[count - 1, :count] = logs[:count, count - 1] = measure(_pairs_with(signature, count - 1))
        if not np.isfinite(logs[:count, :count]).all():
            raise SeveralTerms
        scales = logs.diagonal()[:count].real / 2
        values = np.linalg.svd(np.exp(logs[:count, :count] - scales - scales[:, None]).real, compute_uv=False)
        if values[-1] < _RANK_CUT * values[0]:
            return count - 1
    raise SeveralTerms


def by_term(signature: Signature, measure: Measure, count: int) -> list[Measure]:
    """Each of so many terms. Raises `SeveralTerms`."""
    if count == 1:
        return [measure]
    factors, rows, columns = _small_inputs(signature)[:count], *np.tril_indices(count)
    pairs = Points.joined([_pairs_with(signature, last) for last in range(count)])
    pencil = np.empty((2, count, count), complex)
    for matrix, third in zip(pencil, _small_inputs(signature)[-2:], strict=True):
        matrix[rows, columns] = matrix[columns, rows] = measure(_kronecker(pairs, third))
    scales = pencil[0].diagonal().real / 2
    first, second = (np.exp(each - scales - scales[:, None] - each[0, 0].real + 2 * scales[0]).real for each in pencil)
    try:
        vectors = np.linalg.eig(np.linalg.solve(first, second))[1]
    except np.linalg.LinAlgError:
        raise SeveralTerms from None
    return _combinations(measure, factors, vectors.real.T * np.exp(scales.min() - scales))


def _combinations(measure: Measure, factors: Sequence[Points], coefficients: Reals) -> list[Measure]:
    """For each row of coefficients, that combination of the values at X ⊗ R over the factors R."""

    @cache
    def all_logs(points: Points) -> Logs:
        logs = np.array([measure(_kronecker(points, factor)) for factor in factors])
        largest = logs.real.max(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.log(coefficients @ np.exp(logs - largest).real + 0j) + largest)

    def part(row: int, points: Points) -> Logs:
        return np.asarray(all_logs(points)[row])

    return [partial(part, row) for row in range(len(coefficients))]


@lru_cache(maxsize=1)
def _small_inputs(signature: Signature) -> list[Points]:
    """One point each."""
    return [random_points(signature, 2, 1, seed, _SPREAD) for seed in range(MOST_TERMS + 3)]


@lru_cache(maxsize=MOST_TERMS + 1)
def _pairs_with(signature: Signature, last: int) -> Points:
    """The products of one small input with each up to itself. All degrees of a target share the values there."""
    small = _small_inputs(signature)
    return _kronecker(Points.joined(small[: last + 1]), small[last])


@lru_cache(maxsize=64)
def _kronecker(points: Points, factor: Points) -> Points:
    """The factor is one point. A number stands for an array of size 1."""
    pairs = zip((*points.inputs, points.axis_weights), (*factor.inputs, factor.axis_weights), strict=True)
    *inputs, weights = (np.asarray(np.kron(*pair), float) for pair in pairs)
    return Points(tuple(inputs), weights)
