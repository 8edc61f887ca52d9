"""Square matrices and single numbers as expansions on standard nodes, so that equal ones compare equal."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import islice, permutations
from typing import NamedTuple

from identity_search.algebra.hoisting import MAX_ORIENTATIONS
from identity_search.algebra.matrices.structure import COLUMN, INNER, ROW, factorings, free_nodes
from identity_search.algebra.ring import Ring, Value, constant
from identity_search.ir.diagram import AT_MOST, EQUAL, LESS, Diagram, flatten_pieces
from identity_search.ir.signature import Shape
from identity_search.ir.weight import Weight

TRANSPOSED = {ROW: COLUMN, COLUMN: ROW}


class Square(NamedTuple):
    """One for each place in a batch. The nodes of the batch follow `ROW`, `COLUMN` and `INNER`."""

    value: Value
    dim: int | None
    """None for a number."""
    batch: Shape = ()

    @property
    def batch_dims(self) -> dict[int, int]:
        """By node."""
        return {~place: dim for place, dim in enumerate(self.batch, ~INNER + 1)}

    @property
    def dims(self) -> dict[int, int]:
        """Of each free node."""
        return ({} if self.dim is None else {ROW: self.dim, COLUMN: self.dim}) | self.batch_dims

    @property
    def key(self) -> Hashable:
        return frozenset((diagram, Weight.of(weight)) for diagram, weight in self.value.items()), self.dim, self.batch

    @property
    def size(self) -> tuple[int, ...]:
        """The simpler it is, the less. The last is the number of factors in all its terms."""
        lengths = list(map(length_of, self.value))
        batch = free_nodes(self.value) & self.batch_dims.keys()
        return len(batch), *max(lengths, default=(0, 0)), sum(edges for _, edges in lengths)

    def terms(self) -> list[tuple[Diagram, str]]:
        """To put squares in an order."""
        return sorted((diagram, repr(Weight.of(weight))) for diagram, weight in self.value.items())


def length_of(diagram: Diagram) -> tuple[int, int]:
    """Its summed nodes and its factors."""
    dims, edges = flatten_pieces(diagram)
    return len(dims), sum(label != EQUAL for label, _ in edges)


def is_diagonal(diagram: Diagram) -> bool:
    return (EQUAL, (ROW, COLUMN)) in flatten_pieces(diagram)[1]


def is_unchanged(value: Value, nodes: Mapping[int, int], ring: Ring) -> bool:
    return not ring.subtract(value, ring.substitute(value, nodes))


def as_square(value: Value, own: Sequence[int], dims: Mapping[int, int], ring: Ring) -> tuple[Square, dict[int, int]]:
    """With the value's node for each standard one. `own` has its row and its column, or nothing for a number."""
    batch = sorted(free_nodes(value) - set(own), key=lambda node: (dims[node], -node))
    empty = Square({}, dims[own[0]] if own else None, tuple(dims[node] for node in batch))
    orders = islice(permutations(batch), MAX_ORIENTATIONS)
    found = []
    for order in (each for each in orders if tuple(dims[node] for node in each) == empty.batch):
        nodes = dict(zip([*own, *order], empty.dims, strict=True))
        found.append((empty._replace(value=ring.substitute(value, nodes)), {new: old for old, new in nodes.items()}))
    return min(found, key=lambda each: each[0].terms()) if len(found) > 1 else found[0]


def by_sides(matrix: Value, ring: Ring) -> Value:
    """If it has a triangle, each term above, on or below the diagonal. A − triu(A, 1) and tril(A) are then the same."""
    edges = (edge for diagram in matrix for edge in flatten_pieces(diagram)[1])
    if not any(label in (LESS, AT_MOST) and set(nodes) == {ROW, COLUMN} for label, nodes in edges):
        return matrix
    sides = ring.edge(LESS, ROW, COLUMN), ring.edge(EQUAL, ROW, COLUMN), ring.edge(LESS, COLUMN, ROW)
    return ring.multiply(matrix, ring.add(*sides))


def placings(batch: Mapping[int, int], dims: Mapping[int, int]) -> Iterator[dict[int, int]]:
    """Each way to put the nodes of a batch on different nodes with the same dimensions."""
    for nodes in permutations(dims, len(batch)):
        if [dims[node] for node in nodes] == list(batch.values()):
            yield dict(zip(batch, nodes, strict=True))


def identity(dim: int | None, ring: Ring) -> Value:
    return constant(1) if dim is None else ring.edge(EQUAL, ROW, COLUMN)


def product(left: Value, right: Value, inner: int | None, ring: Ring) -> Value:
    """Of matrices that share the dimension `inner`, or with None, entry by entry."""
    if inner is None:
        return ring.multiply(left, right)
    terms = ring.multiply(ring.substitute(left, {COLUMN: INNER}), ring.substitute(right, {ROW: INNER}))
    return ring.substitute(terms, {INNER: 0}, [inner])


def as_products(matrix: Square, ring: Ring) -> Iterator[tuple[Value, Value, int | None]]:
    """Operands of `product` that give it."""
    yield from _cuts(matrix, ring)
    if len(matrix.value) > 1:  # the numbers in a term go to its left factor, which the terms may have had in common
        for left, right, inner in _cuts(matrix._replace(value=ring.substitute(matrix.value, TRANSPOSED)), ring):
            yield ring.substitute(right, TRANSPOSED), ring.substitute(left, TRANSPOSED), inner


def _cuts(matrix: Square, ring: Ring) -> Iterator[tuple[Value, Value, int | None]]:
    """Each way to cut its first term is tried on the others."""
    splits = [each for term in matrix.value.items() for each in factorings(dict([term]), matrix.batch_dims, ring)]
    for first in (each for each in splits if each.terms == splits[0].terms and each.left):
        [(diagram, weight)] = first.left.items()
        alike = [each for each in splits if each.inner == first.inner]
        left, right = ring.add(*(each.left for each in alike if each.right == first.right)), Value()
        for each in (each for each in alike if diagram in each.left):
            ring.add_to(right, each.right, ring.assumptions.inverse(Weight.of(weight)) * each.left[diagram])
        left, right = ring.substitute(left, {INNER: COLUMN}), ring.substitute(right, {INNER: ROW})
        inner = first.inner[0] if first.inner else None
        if not ring.subtract(product(left, right, inner, ring), matrix.value):
            yield left, right, inner


def as_minors(matrix: Square, ring: Ring) -> Iterator[tuple[Square, int, int, Weight]]:
    """A, i, j and c, if it is A with zeros in row i and column j, and c where they cross. i and j are of the batch."""
    places = [node for node, dim in matrix.batch_dims.items() if dim == matrix.dim]
    for i, j in ((i, j) for i in places for j in places):
        whole = {each: weight for each, weight in matrix.value.items() if free_nodes({each: 1}).isdisjoint((i, j))}
        row, column = ring.edge(EQUAL, ROW, i), ring.edge(EQUAL, COLUMN, j)
        kept = ring.multiply(ring.subtract(constant(1), row), ring.subtract(constant(1), column))
        rest = ring.subtract(matrix.value, ring.multiply(kept, whole))
        if whole and rest.keys() == ring.multiply(row, column).keys():
            yield matrix._replace(value=whole), i, j, Weight.of(*rest.values())
