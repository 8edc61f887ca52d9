"""Whether a sum of diagrams with comparisons is zero, by expanding it into total orders with ties.

Σ_ij ([x[i] < x[j]] + [x[j] ≤ x[i]]) − n² is zero, since that holds in each of the three orders of x[i] and x[j].

Every term of a sum puts the nodes of its diagram on some points p₀ < p₁ < ..., and the keys at those points are in
some order, with ties. A sum is zero if, for each way to place the other edges on the points and each order of the
keys, the coefficients cancel. A factor n of a weight counts as one more node, which no edge touches.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import permutations, product
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from identity_search.algebra.atoms import Atoms
from identity_search.algebra.orderings import Key, Ordered, orderings_in
from identity_search.algebra.ring import NoNormalForm, Ring, Value
from identity_search.ir.diagram import AT_MOST, EQUAL, LESS, Edge, flatten_pieces, merged_nodes, node_dims
from identity_search.ir.inequalities import TESTS
from identity_search.ir.signature import Input, Shape
from identity_search.ir.weight import Growth, Weight

MAX_RANKED = 7
"""Things in one order. Seven have 47,293 orders with ties, and eight over half a million."""
_CASES_PER_UNIT = 500
"""NumPy tests about this many orders in the time of one unit of the ring's work."""

_SIGNS = {LESS: "<", AT_MOST: "<=", EQUAL: "=="}

_Conditions: TypeAlias = dict[frozenset[Ordered], int]
"""A sum of products of comparisons, with integer coefficients."""


class _Placement(NamedTuple):
    """What two terms have to share in order to cancel. A point is its place among the points of its dimension."""

    growth: Growth
    sizes: Shape
    """The factors of the weight that are the sizes of dimensions with no node."""
    points: tuple[int, ...]
    """How many there are in each dimension."""
    free: tuple[int, ...]
    edges: tuple[Edge, ...]


def is_zero_in_every_order(value: Value, shape: Shape, ring: Ring) -> bool:
    """Wherever no weight divides by zero. False proves nothing, since atoms may depend on each other.

    Raises `NoNormalForm` if there are too many orders.
    """
    weights = {diagram: Weight.of(coefficient) for diagram, coefficient in value.items()}
    common = Weight.common(weights.values())
    dims = sorted({*shape, *(dim for diagram in value for piece in diagram for dim in piece.dims)})
    sums: dict[_Placement, _Conditions] = defaultdict(lambda: defaultdict(int))
    for diagram, weight in weights.items():
        summed, edges = flatten_pieces(diagram)
        for growth, polynomial, _ in (weight / common).parts():
            for monomial, coefficient in polynomial.items():
                nodes = node_dims([*summed, *(dim for dim in monomial if dim in dims)], shape)
                sizes = tuple(dim for dim in monomial if dim not in dims)
                for counts, point in _placings(nodes, edges, dims, ring):
                    if placed := _place_on_points(edges, point, ring.atoms):
                        free = tuple(point[~axis] for axis in range(len(shape)))
                        facts, others = placed
                        sums[_Placement(growth, sizes, counts, free, others)][facts] += int(coefficient)
    return all(_cancels(conditions, ring) for conditions in sums.values())


@cache
def _rankings(count: int, has_ties: bool = True) -> NDArray[np.int8]:
    """A row for each order of this many things: their ranks, from 0 with no gap."""
    if count > MAX_RANKED:
        raise NoNormalForm("it compares too many entries to try every order")
    rows = product(range(count), repeat=count) if has_ties else permutations(range(count))
    return np.array([row for row in rows if len(set(row)) == 1 + max(row, default=-1)], np.int8)


def _placings(
    nodes: dict[int, int], edges: Sequence[Edge], dims: Sequence[int], ring: Ring
) -> Iterator[tuple[tuple[int, ...], dict[int, int]]]:
    """The number of points in each dimension and the point of each node, wherever the edges on positions hold."""
    groups = [[node for node, own in nodes.items() if own == dim] for dim in dims]
    choices = []
    for group in groups:
        ranks = _rankings(len(group))
        for label, ends in edges:
            if label in _SIGNS and ends[0] in group:
                low, high = (ranks[:, group.index(end)] for end in ends)
                ranks = ranks[TESTS[_SIGNS[label]](low, high)]
        choices.append(ranks.tolist())
    ring.spend(math.prod(map(len, choices)) * (1 + len(edges)))
    for choice in product(*choices):
        point = {node: rank for pair in zip(groups, choice, strict=True) for node, rank in zip(*pair, strict=True)}
        yield tuple(len(set(ranks)) for ranks in choice), point


def _place_on_points(
    edges: Sequence[Edge], point: dict[int, int], atoms: Atoms
) -> tuple[frozenset[Ordered], tuple[Edge, ...]] | None:
    """The comparisons of values and the entries of atoms, on their points. None if their product is zero."""
    moved = [(label, tuple([point[node] for node in nodes])) for label, nodes in edges if label not in _SIGNS]
    facts, others = orderings_in(atoms, moved)
    if any(low == high and sign == "<" for low, sign, high in facts):
        return None
    entries: list[Edge] = []
    for label, nodes in others:
        atom = atoms[label]
        entry = label, tuple(sorted(nodes)) if atom.symmetric else nodes
        if atom.hollow and nodes[0] == nodes[1]:
            return None
        if not (atom.binary and entry in entries):
            entries.append(entry)
    return frozenset(fact for fact in facts if fact.low != fact.high), tuple(sorted(entries))


def _cancels(conditions: _Conditions, ring: Ring) -> bool:
    """Keys that no chain of comparisons joins are ordered independently, so each such class is one axis of a table."""
    terms = {facts: coefficient for facts, coefficient in conditions.items() if coefficient}
    if sum(map(abs, terms.values())) >= 2**63:
        raise NoNormalForm("its coefficients are too large to add up in every order")
    table = np.array(list(terms.values()), np.int64).reshape(-1, 1)
    last = np.ones_like(table)
    for keys in _classes({fact for facts in terms for fact in facts}):
        ranks = _rankings(len(keys), not _are_distinct(keys, ring.atoms))
        ring.spend(table.size * last.shape[1] * len(ranks) // _CASES_PER_UNIT + len(terms))
        table = (table[:, :, None] * last[:, None, :]).reshape(len(terms), -1)
        last = np.ones((len(terms), len(ranks)), np.int64)
        for row, facts in zip(last, terms, strict=True):
            for low, sign, high in facts:
                if low in keys:
                    row &= TESTS[sign](ranks[:, keys.index(low)], ranks[:, keys.index(high)])
    return not (table.T @ last).any()


def _classes(facts: set[Ordered]) -> list[list[Key]]:
    keys = sorted({key for fact in facts for key in (fact.low, fact.high)})
    roots = merged_nodes((keys.index(fact.low), keys.index(fact.high)) for fact in facts)
    classes = defaultdict(list)
    for number, key in enumerate(keys):
        classes[roots.get(number, number)].append(key)
    return sorted(classes.values(), key=len)


def _are_distinct(keys: Sequence[Key], atoms: Atoms) -> bool:
    first, *others = {label for label, _ in keys}
    return not others and isinstance(atom := atoms[first], Input) and atom.distinct
