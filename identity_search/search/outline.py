"""The outline of an unknown term, from its values alone: the kinds of its indices, and which kinds each factor joins.

The *kind* of an index is the multiset of the ends that meet there. `x @ A @ y` has one index of the kind {x, rows of A}
and one of the kind {columns of A, y}, and A joins the first to the second.

- On inputs of rank one, with a vector z for each end, a term is a product with the factor Σ_i Π z[i] for each index.
  So the logarithm of its value is linear in the numbers of indices of each kind.
- Add ε·(z·f)(z′·g)ᵀ to a matrix. The derivative of that logarithm is the sum, over the factors of that matrix, of the
  mean of f at one of its indices times that of g at the other. So it is linear in the numbers of each kind of join.

Both systems have far more unknowns than equations. But few of the counts are not 0 and none is negative, so that
non-negative least squares finds them. They are believed if they are integers that give every value.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from identity_search.ir.signature import Degree, Signature
from identity_search.ir.target import Reals
from identity_search.search.nonnegative import nonnegative_fit
from identity_search.search.points import SIZE, End, Measure, Points, ends_by_dimension, ends_of, outer

T = TypeVar("T")

RESULT = End(-1, 0)
"""What each axis of the result adds to the ends of its index."""

Kind: TypeAlias = tuple[End, ...]
"""Sorted."""

_SPREAD = 0.6
"""Of the logarithms of the entries. With less, the kinds give values that are too alike; with more, so do a kind and
its multiples, and the terms of a sum differ so much in size that the smallest keeps few digits."""
_ROUND, _ROUNDS = 24, 5
"""Values are taken so many at a time, until the counts are found. A term of 30 factors mostly needs three rounds."""
_MOST_KINDS = 3000
"""Of each dimension, the smallest first. With 4 ends, that is every kind of up to 14."""
_MOST_ENDS = 64
"""At one index. The product of so many entries is still far within the range of floats."""
_STEP = 2.0**-12
"""The derivative is then off by about 10⁻⁷ from truncation, and no more from rounding if 5 digits have been lost."""
_TOLERANCE = 1e-4
"""Between a value and what the counts make of it. One wrong count changes some value by a hundred times as much."""
_USUAL_FACTORS = 30
"""Truncation grows with the factors of a term, so tolerances grow beyond so many."""


class Join(NamedTuple):
    """A factor with these two of its axes on indices of these kinds."""

    input: int
    axes: tuple[int, int]
    first: Kind
    second: Kind | None
    """None if both axes are on one index."""


class Outline(NamedTuple):
    indices: Mapping[Kind, int]
    joins: Mapping[Join, int]


class Probes:
    """Random inputs of rank one, and a direction in which to leave each."""

    def __init__(self, signature: Signature, count: int, seed: int, reads_first: bool = False) -> None:
        """If it `reads_first` entries of a result only, an open index adds a term for each of its ends."""
        self._signature, self._count, rng = signature, count, np.random.default_rng(seed)
        ends = [end for own in ends_by_dimension(signature).values() for end in own]
        self._vectors = {end: rng.lognormal(0, _SPREAD, (SIZE, count)) for end in [*ends, RESULT]}
        self._directions = {pair: rng.normal(size=(2, SIZE, count)) for pair in axis_pairs(signature)}
        for (position, _), directions in self._directions.items():
            directions[1] = directions[0] if signature.inputs[position].symmetric else directions[1]
        if reads_first:
            self._vectors[RESULT] = np.eye(SIZE, 1) * np.ones(count)
        self.points = self._moved(0)
        self.moved = Points.joined([self._moved(_STEP), self._moved(-_STEP)])
        self.slopes = np.concatenate([np.eye(count), -np.eye(count)]) / (2 * _STEP)
        """Takes the logarithms at the `moved` points to their derivatives."""

    def of_kinds(self, kinds: Sequence[Kind]) -> Reals:
        """What an index of each kind adds to the logarithm. A row for each point."""
        return np.asarray(np.log(self._products(kinds).sum(axis=1))).T

    def of_joins(self, joins: Sequence[Join]) -> Reals:
        """What each join adds to the derivative."""
        kinds = list({kind: None for join in joins for kind in (join.first, join.second) if kind})
        products = self._products(kinds)
        shares = dict(zip(kinds, products / products.sum(axis=1, keepdims=True), strict=True))

        def slope(join: Join) -> Reals:
            f, g = self._directions[join.input, join.axes]
            if join.second is None:
                return np.asarray((shares[join.first] * f * g).sum(axis=0))
            return np.asarray((shares[join.first] * f).sum(axis=0) * (shares[join.second] * g).sum(axis=0))

        return np.array(list(map(slope, joins))).reshape(len(joins), self._count).T

    def _products(self, kinds: Sequence[Kind]) -> Reals:
        times = np.array([[kind.count(end) for end in self._vectors] for kind in kinds]).reshape(-1, len(self._vectors))
        logs = np.log([np.maximum(vector, np.finfo(float).tiny) for vector in self._vectors.values()])
        return np.asarray(np.exp(np.tensordot(times, logs, 1)))

    def _moved(self, step: float) -> Points:
        arrays = []
        for position, declared in enumerate(self._signature.inputs):
            vectors, change = [self._vectors[end] for end in ends_of(position, declared)], np.zeros(self._count)
            for axes in itertools.combinations(range(len(vectors)), 2):
                along = dict(zip(axes, self._directions[position, axes], strict=True))
                change = change + outer([each * along.get(axis, 1) for axis, each in enumerate(vectors)], self._count)
            array = outer(vectors, self._count) + step * change
            arrays.append(array / SIZE ** max(len(vectors) - 1, 0))  # a long term is then about as large as a short one
        return Points(tuple(arrays), self._vectors[RESULT])


def axis_pairs(signature: Signature) -> list[tuple[int, tuple[int, int]]]:
    ranks = enumerate(len(declared.shape) for declared in signature.inputs)
    return [(position, axes) for position, rank in ranks for axes in itertools.combinations(range(rank), 2)]


def slack(degree: Degree) -> float:
    """What a tolerance is multiplied by."""
    return max(1, sum(degree) / _USUAL_FACTORS)


def measure_outline(signature: Signature, degree: Degree, measure: Measure) -> Outline | None:
    """None unless the values are those of one term."""
    totals = Counter(end for at, each in enumerate(signature.inputs) for end in ends_of(at, each) * degree[at])
    totals[RESULT] = len(signature.result)
    kinds = [kind for dim in range(len(signature.dims)) for kind in _possible_kinds(signature, dim, totals)]

    def logarithms(probes: Probes) -> tuple[Reals, Reals]:
        """The term's weight adds a constant."""
        design, values = probes.of_kinds(kinds), measure(probes.points).real
        return design - design.mean(axis=0), values - values.mean()

    ends = [([kind.count(end) for kind in kinds], total) for end, total in totals.items()]
    if (indices := _counts(signature, kinds, logarithms, ends, _TOLERANCE)) is None:
        return None
    joins = list(_possible_joins(signature, list(indices)))

    def derivatives(probes: Probes) -> tuple[Reals, Reals]:
        return probes.of_joins(joins), measure(probes.moved).real @ probes.slopes

    known = list(_ends_at_indices(signature, joins, indices))
    found = _counts(signature, joins, derivatives, known, _TOLERANCE * slack(degree)) if joins else {}
    return None if found is None else Outline(indices, found)


def _possible_kinds(signature: Signature, dim: int, totals: Mapping[End, int]) -> list[Kind]:
    ends = sorted([*ends_by_dimension(signature).get(dim, []), *[RESULT] * (dim in signature.result)])
    level: list[Kind] = [()]
    kinds: list[Kind] = []
    while level and len(kinds) < _MOST_KINDS and len(level[0]) < _MOST_ENDS:
        level = [
            (*kind, end) for kind in level for end in ends if kind[-1:] <= (end,) and kind.count(end) < totals[end]
        ]
        kinds += level
    return kinds


def _possible_joins(signature: Signature, kinds: Sequence[Kind]) -> Iterator[Join]:
    for position, axes in axis_pairs(signature):
        ends = ends_of(position, signature.inputs[position])
        one, other = (ends[axis] for axis in axes)
        for first, second in itertools.product(*([kind for kind in kinds if end in kind] for end in (one, other))):
            if one != other or first <= second:
                yield Join(position, axes, first, second)
            if first == second and (one != other or first.count(one) > 1):
                yield Join(position, axes, first, None)


def _ends_at_indices(
    signature: Signature, joins: Sequence[Join], indices: Mapping[Kind, int]
) -> Iterator[tuple[list[int], int]]:
    """Each end that the indices of a kind have belongs to one join."""
    for position, axes in axis_pairs(signature):
        ends = [ends_of(position, signature.inputs[position])[axis] for axis in axes]
        for end, (kind, count) in itertools.product(dict.fromkeys(ends), indices.items()):
            sides = (zip(ends, (join.first, join.second or join.first), strict=True) for join in joins)
            times = [list(each).count((end, kind)) for each in sides]
            own = [each if join[:2] == (position, axes) else 0 for each, join in zip(times, joins, strict=True)]
            yield own, count * kind.count(end)


def _counts(
    signature: Signature,
    unknowns: Sequence[T],
    equations: Callable[[Probes], tuple[Reals, Reals]],
    known: Sequence[tuple[list[int], int]],
    tolerance: float,
) -> dict[T, int] | None:
    """Those that are not 0. `known` has further equations, which take no value."""
    design, values = (np.array(side, float) for side in zip(*known, strict=True))
    for seed in range(_ROUNDS):
        more = equations(_probes(signature, seed))
        design, values = np.concatenate([design, more[0]]), np.concatenate([values, more[1]])
        if not np.isfinite(values).all():
            return None
        if not unknowns:
            return {}
        lengths = np.linalg.norm(design, axis=0)
        counts = np.rint(nonnegative_fit(design / lengths, values) / lengths)
        if np.abs(design @ counts - values).max() < tolerance:
            return {unknowns[at]: int(counts[at]) for at in np.flatnonzero(counts).tolist()}
    return None


@lru_cache(maxsize=_ROUNDS)
def _probes(signature: Signature, seed: int) -> Probes:
    """The same for all parts of a sum, which so share the target's values."""
    return Probes(signature, _ROUND, seed)
