"""Counting small patterns in an unknown answer, from the target's values alone.

For sum(A @ A.T @ x), it finds that x shares its index with the rows of one factor A, and with the columns of none.
The candidate `A @ x` then has an *excess* of one pair.

A term is a diagram: its indices are nodes, and its factors are edges with an end for each axis. Two probes count
small patterns in it. Each count is a fixed combination of the logarithms of a few values.

- **Near ones.** Set every input to ones, and add ε times a row of a Hadamard matrix along some ends. A sum over an
  index cancels unless the rows that meet there multiply to ones. So the coefficient of ε² counts where two given
  ends meet, and that of ε³ where three do, or where an edge joins two given ends.
- **Rank one.** Let some ends be ones, and the others (1, 0, 0, 0). An index then contributes a factor of 4 if it has
  only ends of the first sort, and else 1. Möbius inversion gives the number of indices with each set of ends.
  With (1, ε, ε, ε) at one end, the coefficient of ε counts the leaves: indices that have that end alone, once.

No count falls as a tree grows, so a tree with more of a pattern than a one-term answer has is no part of it. Several
terms give a weighted mean, which is seldom an integer but can be. So counts guide a scorer, and are never a filter.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from identity_search.ir.signature import Input, Signature
from identity_search.ir.target import Reals
from identity_search.ops.contraction import Rule

SIZE = 4
"""Of every dimension: the least at which three rows of signs each sum to zero and multiply to ones."""
SORTS = ("factors", "pairs", "triples", "paths", "leaves", "indices", "axes")
"""What a tree can have too many of, in the order of the columns of `Census.excess`. The last is no pattern, but the
open axes of a product: a diagram without cycles can be summed through vectors alone."""
_ROWS = np.array([[1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]], np.float64)
_FIRST = np.eye(SIZE)[0]
_EPSILON = 2.0**-11
"""A count is then off by about 2⁻⁵²/ε³ from rounding, and by ε² times larger counts from truncation."""
_INTEGER_TOLERANCE = 0.05
"""How far a count may be from an integer. Truncation comes near this where 14 factors share one index."""
_MOST_PATTERNS = 300
"""Each takes two values of the target, and of every candidate."""


class SeveralTerms(Exception):
    """The counts are not integers, as they would be for a single diagram."""


class _End(NamedTuple):
    input: int
    axis: int


class _Nudge(NamedTuple):
    """Added to an input of ones: ε times a row of signs along each of some axes."""

    input: int
    rows: tuple[tuple[int, int], ...]
    """Axes, each with its row of `_ROWS`."""
    sign: int = 1


@dataclass(frozen=True)
class _RankOne:
    """Outer products of (1, tail, tail, tail) at these ends, and of (1, 0, 0, 0) at the others."""

    ends: frozenset[_End]
    tail: float = 1.0


_Point: TypeAlias = tuple[_Nudge, ...] | _RankOne


class _Pattern(NamedTuple):
    sort: str
    shares: dict[_Point, float]
    """The coefficient of the logarithm of the value at each point."""


class Points(NamedTuple):
    """Where values are taken. The last axis of each array runs over the points."""

    inputs: tuple[Reals, ...]
    axis_weights: Reals
    """How each axis of an array is summed to give one number."""

    def weights(self, axes: int) -> Reals:
        """For each entry of an array with this many axes."""
        weights = np.ones(self.axis_weights.shape[1:])
        for _ in range(axes):
            weights = weights[..., None, :] * self.axis_weights
        return weights


Measure: TypeAlias = Callable[[Points], Reals]
"""The logarithm of the weighted sum of a target's entries at each point. A common constant cancels in every count."""


@dataclass(frozen=True)
class Census:
    points: Points
    shares: Reals
    """A row for each point, and a column for each pattern."""
    sorts: Reals
    """A row for each pattern, with a 1 in the column of its sort."""
    room: Reals
    """How often each pattern occurs in the answer."""
    axes: float
    """How many axes a product on the way to the answer may need."""

    def excess(self, logs: Reals) -> Reals:
        """For each row of logarithms at the points: by sort, how many patterns it has beyond the target's."""
        over = np.rint(_counts(logs, self.shares)) - self.room
        return np.asarray(np.fmax(over, 0) @ self.sorts)

    def spare_axes(self, rule: Rule) -> Reals:
        """The excess that every application of a rule has. Transposes, and other ways to read an operand, have none."""
        is_reading = len(rule.operands) == 1 and len(rule.result) <= len(rule.operands[0])
        excess = np.zeros(len(SORTS))
        excess[SORTS.index("axes")] = 0 if is_reading else max(len(rule.result) - self.axes, 0)
        return excess


def can_be_probed(signature: Signature) -> bool:
    """Whether inputs near ones, and of rank one, can have the declared properties."""
    return all(set(each.properties) <= {"symmetric", "sparse"} for each in signature.inputs)


def take_census(signature: Signature, measure: Measure) -> Census | None:
    """Larger patterns are counted only where each pair of ends in them occurs.

    None if there are too many patterns, or if an input has a property that the probes would break.
    Raises `SeveralTerms`.
    """
    inputs = signature.inputs
    if not can_be_probed(signature):
        return None
    ends: dict[int, list[_End]] = {}
    for position, declared in enumerate(inputs):
        for axis, dim in enumerate(declared.shape[:1] if declared.symmetric else declared.shape):
            ends.setdefault(dim, []).append(_End(position, axis))
    pairs = [pair for group in ends.values() for pair in itertools.combinations_with_replacement(group, 2)]
    small = [_near_ones("pairs", [_along(first, 0), _along(second, 0)]) for first, second in pairs]
    small += [_near_ones("factors", [_Nudge(position, ())]) for position in range(len(inputs))]
    if len(small) > _MOST_PATTERNS:
        return None
    counts = _measure_counts(small, inputs, measure)
    meeting = {order for pair, count in zip(pairs, counts, strict=False) if count for order in (pair, pair[::-1])}
    larger = itertools.chain(*(_stars(group, meeting) for group in ends.values()), _paths(inputs, meeting))
    large = list(itertools.islice(larger, _MOST_PATTERNS - len(small)))
    room = np.concatenate([counts, _measure_counts(large, inputs, measure)]) if large else counts
    factors = room[len(pairs) : len(small)]
    links = sum(count * max(len(declared.shape) - 1, 0) for count, declared in zip(factors, inputs, strict=True))
    indices = sum(count for count, pattern in zip(room, small + large, strict=True) if pattern.sort == "indices")
    cycles = max(links + 1 - indices - len(signature.result), 0)
    sorts = np.eye(len(SORTS))[[SORTS.index(pattern.sort) for pattern in small + large]]
    return Census(*_lay_out_probes(small + large, inputs), sorts, room, max(len(signature.result), 1) + cycles)


def _stars(ends: list[_End], meeting: set[tuple[_End, _End]]) -> Iterator[_Pattern]:
    """The patterns at one index."""
    for triple in itertools.combinations_with_replacement(ends, 3):
        if meeting.issuperset(itertools.combinations(triple, 2)):
            yield _near_ones("triples", [_along(end, row) for row, end in enumerate(triple)])
    for end in ends:
        share = 1 / (2 * (SIZE - 1) * _EPSILON)
        yield _Pattern("leaves", {_RankOne(frozenset({end}), sign * _EPSILON): sign * share for sign in (1, -1)})
    cliques: list[tuple[_End, ...]] = [()]
    for end in ends:
        for clique in [(*each, end) for each in cliques if all((other, end) in meeting for other in each)]:
            cliques.append(clique)
            subsets = (subset for size in range(len(clique) + 1) for subset in itertools.combinations(clique, size))
            signs = {_RankOne(frozenset(subset)): (-1) ** (len(clique) - len(subset)) for subset in subsets}
            yield _Pattern("indices", {point: sign / math.log(SIZE) for point, sign in signs.items()})


def _paths(inputs: Sequence[Input], meeting: set[tuple[_End, _End]]) -> Iterator[_Pattern]:
    """An edge, and one more end at each of two of its indices."""
    for position, declared in enumerate(inputs):
        for axes in itertools.combinations(range(len(declared.shape)), 2):
            own = [_End(position, 0 if declared.symmetric else axis) for axis in axes]
            neighbours = [sorted(other for end, other in meeting if end == each) for each in own]
            edge = _Nudge(position, ((axes[0], 0), (axes[1], 1)))
            for first, last in itertools.product(*neighbours):
                yield _near_ones("paths", [edge, _along(first, 0), _along(last, 1)])


def _along(end: _End, row: int) -> _Nudge:
    return _Nudge(end.input, ((end.axis, row),))


def _near_ones(sort: str, nudges: Sequence[_Nudge]) -> _Pattern:
    """A central difference in the first nudge leaves the term that has each nudge once."""
    first, *rest = nudges
    share = 1 / (2 * _EPSILON ** len(nudges))
    return _Pattern(sort, {(first._replace(sign=sign), *rest): sign * share for sign in (1, -1)})


def _measure_counts(patterns: Sequence[_Pattern], inputs: Sequence[Input], measure: Measure) -> Reals:
    points, shares = _lay_out_probes(patterns, inputs)
    counts = _counts(measure(points), shares)
    if not np.isfinite(counts).all() or (np.abs(counts - np.rint(np.abs(counts))) > _INTEGER_TOLERANCE).any():
        raise SeveralTerms
    return np.rint(counts)


def _counts(logs: Reals, shares: Reals) -> Reals:
    """A value of zero spoils all the counts of its row, and makes them nan."""
    with np.errstate(invalid="ignore"):
        return np.asarray(logs @ shares)


def _lay_out_probes(patterns: Sequence[_Pattern], inputs: Sequence[Input]) -> tuple[Points, Reals]:
    points = list(dict.fromkeys(point for pattern in patterns for point in pattern.shares))
    rows = {point: row for row, point in enumerate(points)}
    shares = np.zeros((len(points), len(patterns)))
    for column, pattern in enumerate(patterns):
        shares[[rows[point] for point in pattern.shares], column] = list(pattern.shares.values())
    arrays = (np.stack([_input_at(point, *each) for point in points], -1) for each in enumerate(inputs))
    # An open index may yet gain ends, so inputs of rank one must not count it: they read its first entry only.
    weights = [_FIRST if isinstance(point, _RankOne) else np.ones(SIZE) for point in points]
    return Points(tuple(arrays), np.stack(weights, -1)), shares


def _input_at(point: _Point, position: int, declared: Input) -> Reals:
    axes = range(len(declared.shape))
    if isinstance(point, _RankOne):
        tails = [point.tail * (_End(position, 0 if declared.symmetric else axis) in point.ends) for axis in axes]
        return _outer(len(axes), {axis: _FIRST + tail * (1 - _FIRST) for axis, tail in enumerate(tails)})
    array = _outer(len(axes), {})
    for nudge in point:
        if nudge.input == position:
            change = nudge.sign * _EPSILON * _outer(len(axes), {axis: _ROWS[row] for axis, row in nudge.rows})
            array += change + change.T if declared.symmetric and nudge.rows else change
    return array


def _outer(axes: int, vectors: dict[int, Reals]) -> Reals:
    """The outer product of these vectors, and of ones along the other axes."""
    array = np.ones((SIZE,) * axes)
    for axis, vector in vectors.items():
        array *= vector.reshape(-1, *[1] * (axes - 1 - axis))
    return array
