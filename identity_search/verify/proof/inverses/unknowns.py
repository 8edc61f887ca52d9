"""The atoms that stand for inverses and determinants, and what is known of them.

A determinant is kept as its *logarithm*: the sum of an atom for each of its factors, times that factor's exponent.
"""

from collections.abc import Hashable, Iterator, Mapping
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from flint import fmpz

from identity_search.algebra.matrices.structure import ROW
from identity_search.algebra.ring import NoNormalForm, Ring, Value, constant
from identity_search.ir.diagram import Diagram, labels_of
from identity_search.ir.signature import Atom
from identity_search.ir.weight import Weight
from identity_search.verify.proof.inverses.reduction import Reducer, rank_of
from identity_search.verify.proof.inverses.squares import (
    TRANSPOSED,
    Square,
    identity,
    is_diagonal,
    is_unchanged,
    placings,
    product,
)

_PRIME_BITS = 15
"""A constant with larger prime factors keeps them together, since finding them may take long."""


class Inverted(NamedTuple):
    """What is known of a matrix or a number."""

    inverse: Value
    """It means nothing unless the matrix is known to be invertible."""
    logarithm: Value

    def times(self, right: "Inverted", dim: int | None, ring: Ring) -> "Inverted":
        return Inverted(product(right.inverse, self.inverse, dim, ring), ring.add(self.logarithm, right.logarithm))

    def on_diagonal(self, dim: int | None, ring: Ring) -> "Inverted":
        """For the matrix whose diagonal has this number, at the node `ROW`."""
        if dim is None:
            return self
        inverse = ring.multiply(self.inverse, identity(dim, ring))
        return Inverted(inverse, ring.substitute(self.logarithm, {ROW: 0}, [dim]))

    def on_nodes(self, nodes: Mapping[int, int], ring: Ring) -> "Inverted":
        return Inverted(*(ring.substitute(each, nodes) for each in self))


class Unknowns:
    def __init__(self, reducer: Reducer) -> None:
        self.reducer, self._ring = reducer, reducer.ring
        self.inverses: dict[int, Square] = {}
        """What each atom is the inverse of."""
        self.logarithms: dict[int, Square] = {}
        """The matrix or the number that each atom stands for in a logarithm."""
        self._labels: dict[Hashable, int] = {}

    def atom(self, function: Hashable, square: Square, is_number: bool = False) -> Value:
        """An unknown function of the square, which has its shape unless it `is_number`."""
        ring, dims = self._ring, square.batch_dims if is_number else square.dims
        if (function, square.key) not in self._labels:
            listed, shape = ring.atoms.listed, tuple(dims.values())
            swap = dict(zip(dims, reversed(dims), strict=True))
            is_symmetric = len(shape) == 2 and shape[0] == shape[1] and is_unchanged(square.value, swap, ring)
            is_complex = any(label >= 0 and listed[label].complex for label in labels_of(square.value))
            self._labels[function, square.key] = len(listed)
            listed.append(Atom("", shape, is_symmetric, complex=is_complex))
        return ring.edge(self._labels[function, square.key], *dims)

    def invert(self, square: Square) -> Inverted:
        """By atoms of its own."""
        ring, inverse = self._ring, self.atom("inverse", square)
        [label] = labels_of(inverse)
        self._relate(square, inverse, label)
        self.inverses[label] = square
        if square.dim is not None and is_unchanged(square.value, TRANSPOSED, ring):  # a batch cannot be declared so
            inverse = ring.multiply(ring.add(inverse, ring.substitute(inverse, TRANSPOSED)), constant(Fraction(1, 2)))
        return Inverted(inverse, self._logarithm(square))

    def invert_triangle(self, square: Square, diagonal: Inverted, half: Value) -> Inverted:
        """`half` is 1 on the side of the diagonal where the matrix has entries, and so its inverse."""
        rest = self.atom("inverse", square)
        inverse = self._ring.add(diagonal.inverse, self._ring.multiply(half, rest))
        self._relate(square, inverse, min(labels_of(rest)))
        return diagonal._replace(inverse=inverse)

    def invert_weight(self, weight: Weight) -> Inverted:
        [summand, *others] = weight.factorise()
        if others or summand.growth:
            raise NoNormalForm("it inverts a weight that outgrows every polynomial")
        factors = [(Weight.polynomial(each), times) for each, times in summand.factors]
        factors += [(Weight.of(-1), 1)] if summand.constant < 0 else []
        for part, sign in ((abs(summand.constant.numerator), 1), (summand.constant.denominator, -1)):
            factors += [(Weight.of(int(each)), sign * times) for each, times in fmpz(part).factor_smooth(_PRIME_BITS)]
        logarithm: Value = {}
        for factor, times in factors:
            self._ring.add_to(logarithm, self._logarithm(Square(constant(factor), None)), times)
        return Inverted(self.reducer.reciprocal(weight), logarithm)

    def _logarithm(self, square: Square) -> Value:
        logarithm = self.atom("logarithm", square, is_number=True)
        self.logarithms |= dict.fromkeys(labels_of(logarithm), square)
        return logarithm

    def _relate(self, square: Square, inverse: Value, label: int) -> None:
        """By M·M⁻¹ = I, and by M⁻¹·(M − N)·N⁻¹ = N⁻¹ − M⁻¹ for each N with the same longest term."""
        ring, longest = self._ring, _longest(square.value)
        times, one = partial(product, inner=square.dim, ring=ring), identity(square.dim, ring)
        zeros = [ring.subtract(times(square.value, inverse), one), ring.subtract(times(inverse, square.value), one)]
        for other, its_inverse in self._inverted_matrices(square):
            if _longest(other) == longest:
                ratio = ring.multiply(constant(square.value[longest]), self.reducer.reciprocal(other[longest]))
                gap = ring.subtract(square.value, ring.multiply(ratio, other))
                change = ring.subtract(ring.multiply(ratio, inverse), its_inverse)
                for left, right in ((inverse, its_inverse), (its_inverse, inverse)):
                    zeros.append(ring.add(times(times(left, gap), right), change))
        for zero in zeros:
            self.reducer.add_zero(label, square._replace(value=zero))

    def _inverted_matrices(self, square: Square) -> Iterator[tuple[Value, Value]]:
        """Each matrix that has an atom for its inverse, with that atom, on the square's nodes."""
        ring = self._ring
        for label, other in self.inverses.items():
            if square.dim is not None and other.dim == square.dim:
                for nodes in placings(other.batch_dims, square.batch_dims):
                    for moved in (nodes, nodes | TRANSPOSED):
                        yield ring.substitute(other.value, moved), ring.substitute(ring.edge(label, *other.dims), moved)


def _longest(matrix: Value) -> Diagram:
    """In a product with another matrix, where a diagonal term needs no sum."""
    return max(matrix, key=lambda diagram: (not is_diagonal(diagram), rank_of(diagram), diagram))
