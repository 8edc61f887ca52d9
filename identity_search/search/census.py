"""Counting small patterns in a candidate tree, and how many of each an unknown term has room for.

In sum(A @ A.T @ x), x shares its index with the rows of one factor A, and with the columns of none. The candidate
`A @ x` then has an *excess* of one pair.

A term is a diagram: its indices are nodes, and its factors are edges with an end for each axis. The room follows from
the term's `Outline`. A candidate's counts are fixed combinations of the logarithms of its values at a few points, so
that thousands are counted at once.

- **Near ones.** Set every input to ones, and add ε times a row of a Hadamard matrix along some ends. A sum over an
  index cancels unless the rows that meet there multiply to ones. So the coefficient of ε² counts where two given
  ends meet, and that of ε³ where three do, or where an edge joins two given ends.
- **Rank one.** The probes of the outline count the indices of each kind and the joins, as far as they are summed over.
  There are a few more probes than the term has kinds, so that any other kind shows as a residual. They also show what
  meets at the open index of a vector, which has to fit into one of the term's kinds.

No count falls as a tree grows, so a tree with more of a pattern than the term has is no part of it. An outline can
be wrong, if several terms look like one. So counts guide a scorer, and are never a filter.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from identity_search.ir.signature import Degree, Input, Signature
from identity_search.ir.target import Reals
from identity_search.ops.contraction import Rule
from identity_search.search.outline import RESULT, Join, Kind, Outline, Probes, axis_pairs, measure_outline, slack
from identity_search.search.parts import SeveralTerms
from identity_search.search.points import SIZE, End, Measure, Points, ends_by_dimension, ends_of, random_points

SORTS = ("factors", "pairs", "triples", "paths", "leaves", "indices", "axes")
"""What a tree can have too many of, in the order of the columns of `Census.excess`. The last is no pattern, but the
open axes of a product: a diagram without cycles can be summed through vectors alone."""
_ROWS = np.array([[1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]], np.float64)
_EPSILON = 2.0**-11
"""A count is then off by about 2⁻⁵²/ε³ from rounding, and by ε² times larger counts from truncation."""
_MOST_PATTERNS = 300
"""Each takes two values of every candidate."""
_SPARE_PROBES = 3
_LEAST_RESIDUAL = 1e-5
"""Truncation leaves 10⁻⁷ for each factor, and a kind that the term lacks about 10⁻²."""
_FINGERPRINT = 3
"""Points without structure, at which a complete candidate is compared with the term."""
_SAME_VALUE = 1e-5
_OPEN = (RESULT,)


class _Nudge(NamedTuple):
    """Added to an input of ones: ε times a row of signs along each of some axes."""

    input: int
    rows: tuple[tuple[int, int], ...]
    """Axes, each with its row of `_ROWS`."""
    sign: int = 1


class _Pattern(NamedTuple):
    sort: str
    nudges: tuple[_Nudge, ...]
    room: int


class _Counter(NamedTuple):
    """Some of the census's points, and what their logarithms count."""

    points: Points
    shares: Reals
    """A row for each point. A column for each pattern, then for each of the `loose` ones, and then for residuals."""
    sorts: list[str]
    room: list[int]
    loose: int = 0
    """The number of patterns at open indices."""


@dataclass(frozen=True)
class Census:
    degree: Degree
    points: Points
    shares: Reals
    """A row for each point. A column for each pattern, then for each of `capacity`, and then for residuals."""
    sorts: Reals
    """A row for each pattern, with a 1 in the column of its sort."""
    room: Reals
    """How often each pattern occurs in the term."""
    strays: Reals
    """A row for each residual, with a 1 in the column of each pattern that it leaves unknown."""
    capacity: Reals
    """For each kind of index in the term, how often it can have each pattern of an open index."""
    axes: float
    """How many axes a product on the way to the term may need."""
    is_product: bool
    """Whether the term has several connected parts for certain."""
    fingerprint: Reals
    """The term's logarithms at the last points."""

    def excess(self, logs: Reals, axes: int) -> Reals:
        """For the logarithms of each tree with so many axes: by sort, how many patterns it has beyond the term's."""
        cuts = np.cumsum([len(self.room), self.capacity.shape[1]])
        with np.errstate(invalid="ignore"):  # a value of zero spoils all the counts of its row
            counts, loose, residuals = np.split(logs @ self.shares, cuts, axis=1)
        over = np.fmax(np.rint(counts) - self.room, 0)
        is_unknown = (np.abs(residuals) > _LEAST_RESIDUAL * slack(self.degree)) @ self.strays > 0
        excess = np.where(is_unknown, 0, over) @ self.sorts + (is_unknown @ self.sorts > 0)
        if axes == 1:  # of several open indices, the counts do not say which has what
            is_stuck = np.all(np.any(loose[:, None] > self.capacity + 0.5, axis=2), axis=1)
            excess[:, SORTS.index("indices")] += is_stuck & ~is_unknown.any(axis=1)
        return np.asarray(excess)

    def spare_axes(self, rule: Rule) -> Reals:
        """The excess that every application of a rule has. Transposes, and other ways to read an operand, have none."""
        is_reading = len(rule.operands) == 1 and len(rule.result) <= len(rule.operands[0])
        excess = np.zeros(len(SORTS))
        excess[SORTS.index("axes")] = 0 if is_reading else max(len(rule.result) - self.axes, 0)
        return excess

    def is_term(self, logs: Reals) -> bool:
        """Whether a tree with these logarithms is a multiple of the term."""
        return bool(np.ptp(logs[-_FINGERPRINT:] - self.fingerprint) < _SAME_VALUE)


def can_be_probed(signature: Signature) -> bool:
    """Whether inputs near ones, and of rank one, can have the declared properties, and have few enough ends."""
    pairs = sum(math.comb(len(ends) + 1, 2) for ends in ends_by_dimension(signature).values())
    has_properties = any(set(each.properties) - {"symmetric", "sparse"} for each in signature.inputs)
    return not has_properties and pairs + len(signature.inputs) <= _MOST_PATTERNS


def take_census(signature: Signature, degree: Degree, measure: Measure) -> Census:
    """Of one term. Raises `SeveralTerms`."""
    if (outline := measure_outline(signature, degree, measure)) is None:
        raise SeveralTerms
    patterns = list(itertools.islice(_patterns(signature, degree, outline), _MOST_PATTERNS))
    counters, capacity = _of_rank_one(signature, outline)
    counters.insert(0, _near_ones(patterns, signature.inputs))
    compared = _compared_points(signature)
    shares, strays = _side_by_side(counters)
    links = sum(
        count * max(len(declared.shape) - 1, 0) for count, declared in zip(degree, signature.inputs, strict=True)
    )
    indices = sum(count for kind, count in outline.indices.items() if set(kind) != {RESULT})
    has_scalar = any(count and not declared.shape for count, declared in zip(degree, signature.inputs, strict=True))
    return Census(
        degree,
        Points.joined([*(each.points for each in counters), compared]),
        np.pad(shares, ((0, _FINGERPRINT), (0, 0))),
        np.eye(len(SORTS))[[SORTS.index(sort) for each in counters for sort in each.sorts]],
        np.array([count for each in counters for count in each.room]),
        strays,
        capacity,
        max(len(signature.result), 1) + max(links + 1 - indices, 0),
        has_scalar or indices > links + 1,
        measure(compared).real,
    )


@lru_cache(maxsize=1)
def _compared_points(signature: Signature) -> Points:
    return random_points(signature, SIZE, _FINGERPRINT, 0, 1.0)


def _side_by_side(counters: Sequence[_Counter]) -> tuple[Reals, Reals]:
    """The shares of all patterns, then of open indices, then of residuals; and the patterns of each residual."""
    blocks = [np.split(each.shares, [len(each.room), len(each.room) + each.loose], axis=1) for each in counters]
    strays = _on_diagonal([np.ones((residuals.shape[1], counted.shape[1])) for counted, _, residuals in blocks])
    return np.hstack([_on_diagonal(alike) for alike in zip(*blocks, strict=True)]), strays


def _on_diagonal(blocks: Sequence[Reals]) -> Reals:
    return np.block(
        [[own if own is each else np.zeros((len(own), each.shape[1])) for each in blocks] for own in blocks]
    )


def _patterns(signature: Signature, degree: Degree, outline: Outline) -> Iterator[_Pattern]:
    """Larger ones are counted only where each pair of ends in them occurs."""

    def at_indices(sort: str, ends: Sequence[End], rows: Sequence[int]) -> _Pattern:
        room = sum(count * _ways(kind, ends) for kind, count in outline.indices.items())
        return _Pattern(sort, tuple(map(_along, ends, rows)), room)

    yield from (_Pattern("factors", (_Nudge(position, ()),), count) for position, count in enumerate(degree))
    groups = ends_by_dimension(signature).values()
    for ends in groups:
        yield from (at_indices("pairs", pair, (0, 0)) for pair in itertools.combinations_with_replacement(ends, 2))
    meeting = {pair for kind in outline.indices for pair in itertools.permutations(kind, 2) if pair[1] != RESULT}
    for ends in groups:
        for triple in itertools.combinations_with_replacement(ends, 3):
            if meeting.issuperset(itertools.combinations(triple, 2)):
                yield at_indices("triples", triple, range(3))
    for position, axes in axis_pairs(signature):
        own = [ends_of(position, signature.inputs[position])[axis] for axis in axes]
        joins = {join: count for join, count in outline.joins.items() if join[:2] == (position, axes)}
        sides = [(join.first, join.second or join.first, count) for join, count in joins.items()]
        sides += [(second, first, count) for first, second, count in sides] if own[0] == own[1] else []
        for first, last in itertools.product(*(sorted(b for a, b in meeting if a == end) for end in own)):
            room = sum(
                count * _beside(one, own[0], first) * _beside(other, own[1], last) for one, other, count in sides
            )
            edge = _Nudge(position, ((axes[0], 0), (axes[1], 1)))
            yield _Pattern("paths", (edge, _along(first, 0), _along(last, 1)), room)


def _ways(kind: Kind, ends: Sequence[End]) -> int:
    """To pick these ends, in their order, at an index of the kind."""
    return math.prod(math.perm(kind.count(end), times) for end, times in Counter(ends).items())


def _beside(kind: Kind, own: End, other: End) -> int:
    return kind.count(other) - (own == other)


def _along(end: End, row: int) -> _Nudge:
    return _Nudge(end.input, ((end.axis, row),))


def _near_ones(patterns: Sequence[_Pattern], inputs: Sequence[Input]) -> _Counter:
    """A central difference in the first nudge leaves the term that has each nudge once."""
    points = [(each.nudges[0]._replace(sign=sign), *each.nudges[1:]) for each in patterns for sign in (1, -1)]
    shares: Reals = np.repeat(np.diag([0.5 / _EPSILON ** len(each.nudges) for each in patterns]), 2, axis=0)
    shares[1::2] *= -1
    arrays = (np.stack([_input_at(point, *each) for point in points], -1) for each in enumerate(inputs))
    laid_out = Points(tuple(arrays), np.ones((SIZE, len(points))))
    return _Counter(laid_out, shares, [each.sort for each in patterns], [each.room for each in patterns])


def _input_at(point: Sequence[_Nudge], position: int, declared: Input) -> Reals:
    array = np.ones((SIZE,) * len(declared.shape))
    for nudge in (each for each in point if each.input == position):
        change = np.full(array.shape, nudge.sign * _EPSILON)
        for axis, row in nudge.rows:
            change *= _ROWS[row].reshape(-1, *[1] * (array.ndim - 1 - axis))
        array += change + change.T if declared.symmetric and nudge.rows else change
    return array


def _of_rank_one(signature: Signature, outline: Outline) -> tuple[list[_Counter], Reals]:
    """The counters of kinds and of joins. Then, for each kind, how often it has each pattern of an open index.

    Those patterns are the ends, and the factors that lead to an index of some kind that is summed over.
    """
    kinds = [kind for kind in outline.indices if RESULT not in kind]
    ends = [end for own in ends_by_dimension(signature).values() for end in own]
    probes = Probes(signature, 1 + len(kinds) + len(ends) + _SPARE_PROBES, 0, reads_first=True)
    design = probes.of_kinds([(RESULT,), *kinds, *((RESULT, end) for end in ends)])
    design[:, 0] = 1  # for a constant factor, which counts for nothing
    sorts = ["leaves" if len(kind) == 1 else "indices" for kind in kinds]
    of_kinds = _Counter(
        probes.points, _decoder(design)[:, 1:], sorts, [outline.indices[each] for each in kinds], len(ends)
    )

    joins = [join for join in outline.joins if RESULT not in join.first + (join.second or ())]
    loose = _loose_joins(signature, outline)
    probes = Probes(signature, len(joins) + len(loose) + _SPARE_PROBES, 0, reads_first=True)
    shares = probes.slopes @ _decoder(probes.of_joins([*joins, *loose]))
    of_joins = _Counter(
        probes.moved, shares, ["paths"] * len(joins), [outline.joins[each] for each in joins], len(loose)
    )
    capacity = [[*map(kind.count, ends), *(own[kind] for own in loose.values())] for kind in outline.indices]
    return [of_kinds, of_joins], np.array(capacity, float).reshape(len(capacity), len(ends) + len(loose))


def _loose_joins(signature: Signature, outline: Outline) -> dict[Join, Counter[Kind]]:
    """Each way to leave ends of the term's joins open, with how often an index of each kind can take that."""
    loose: dict[Join, Counter[Kind]] = defaultdict(Counter)
    for (position, axes, first, second), count in outline.joins.items():
        loose[Join(position, axes, _OPEN, _OPEN)].update({first: count, second or first: count})
        if second and RESULT not in second:
            loose[Join(position, axes, _OPEN, second)][first] += count
        if second and RESULT not in first:
            sides = (_OPEN, first) if signature.inputs[position].symmetric else (first, _OPEN)
            loose[Join(position, axes, *sides)][second] += count
    return loose


def _decoder(design: Reals) -> Reals:
    """Takes the values at the design's rows to its unknowns, and then to what is left over."""
    left = np.linalg.svd(design)[0]
    return np.hstack([np.linalg.pinv(design).T, left[:, design.shape[1] :]])
