"""Products of determinants and numbers, and their moduli and signs, by way of their logarithms.

det(σ·I + U·V) and σ**(n − k)·det(σ·I + V·U) both have the logarithm (n − k)·log σ + log det(σ·I + V·U). No branch is
meant: a logarithm only counts factors, until its modulus is taken.
"""

from fractions import Fraction

from identity_search.algebra.ring import NoNormalForm, Value, constant
from identity_search.ir.diagram import Diagram, Edge, flatten_pieces, labels_of
from identity_search.ir.weight import Weight
from identity_search.verify.proof.inverses.associates import Associates
from identity_search.verify.proof.inverses.squares import Square, as_square


class Logarithms:
    def __init__(self, associates: Associates, dims: dict[int, int]) -> None:
        """`dims` has the dimension of each free node."""
        self._associates, self._ring, self._dims = associates, associates.ring, dims
        self._unknowns = associates.unknowns
        self._functions: dict[int, str] = {}
        """`abs` or `sign`, for the logarithm of one of those."""

    def apply(self, function: str, logarithm: Value) -> Value:
        """The logarithm of the `abs` or the `sign` of the product."""
        ring, total = self._ring, Value()
        for diagram, weight in logarithm.items():
            dims, edges = flatten_pieces(diagram)
            [edge] = [each for each in edges if each[0] in self._unknowns.logarithms or each[0] in self._functions]
            edges.remove(edge)
            ends = {~place: node for place, node in enumerate(edge[1])}
            ring.add_to(total, ring.insert(self._of_atom(function, edge[0]), ends, dims, edges), weight)
        return total

    def _of_atom(self, function: str, label: int) -> Value:
        ring, shape = self._ring, self._ring.atoms[label].shape
        own = ring.edge(label, *(~place for place in range(len(shape))))
        if (number := self._constant(label)) is not None:
            is_kept = (number > 0) == (function == "abs")
            return own if is_kept else {}
        if self._functions.get(label) == function:
            return own
        square, nodes = as_square(own, [], {~place: dim for place, dim in enumerate(shape)}, ring)
        changed = ring.substitute(self._unknowns.atom(function, square), nodes)
        self._functions |= dict.fromkeys(labels_of(changed), function)
        return changed

    def product(self, logarithm: Value) -> Value:
        ring, total = self._ring, constant(1)
        for diagram, weight in logarithm.items():
            exponent, edge = Weight.of(weight), _only_edge(diagram)
            terms = exponent.as_polynomial()
            if terms is None or any(each.denominator != 1 for each in terms.values()):
                raise NoNormalForm("it has a product with an exponent that is no polynomial of the sizes")
            if edge and (number := self._constant(edge[0])) is not None:
                total = ring.multiply(total, constant(ring.assumptions.power(Weight.of(number), exponent)))
                continue
            for sizes, times in terms.items():
                factor = self._power(diagram, sizes)
                if times < 0:
                    factor = self._associates.invert_number(factor, self._dims).inverse
                total = ring.multiply(total, ring.power(factor, abs(int(times))))
        return total

    def _power(self, diagram: Diagram, sizes: tuple[int, ...]) -> Value:
        """The product with this logarithm, raised to the product of these sizes."""
        edge = _only_edge(diagram)
        if edge and not sizes and (number := self._number(edge[0])):
            return self._ring.substitute(number.value, dict(zip(number.batch_dims, edge[1], strict=True)))
        square, nodes = as_square({diagram: 1}, [], self._dims, self._ring)
        return self._ring.substitute(self._unknowns.atom(("power", sizes), square), nodes)

    def _number(self, label: int) -> Square | None:
        """That of which the atom is the logarithm, unless it is a determinant, a modulus or a sign."""
        square = self._unknowns.logarithms.get(label)
        return square if square and square.dim is None else None

    def _constant(self, label: int) -> Fraction | None:
        number = self._number(label)
        return Weight.of(number.value[()]).as_fraction() if number and not any(number.value) else None


def _only_edge(diagram: Diagram) -> Edge | None:
    dims, edges = flatten_pieces(diagram)
    return edges[0] if len(edges) == 1 and not dims else None
