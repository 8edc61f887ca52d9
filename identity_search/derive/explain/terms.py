"""An expansion as a formula for the eye: every link is written out, and a common weight stands in front.

The diagrams n·Σ_i x[i]·x[i] and −Σ_i x[i] · Σ_i x[i] become n·Σ_i x[i]² − (Σ_i x[i])².
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache

from identity_search.algebra.atoms import Atoms, Part
from identity_search.algebra.ring import Value
from identity_search.algebra.term_nodes import TermNodes, as_array, compare, form_at
from identity_search.derive.explain.texts import Named
from identity_search.ir import links
from identity_search.ir.diagram import AT_MOST, Diagram, Edge, Piece, flatten_pieces
from identity_search.ir.explanation import MORE_TERMS
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import node_of
from identity_search.ir.formula.scalars import ZERO, add, call, conjunction, divide, equal, multiply, number, subtract
from identity_search.ir.formula.substitution import substitute
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.meaning import weight_as_node
from identity_search.ir.monoids import PROD
from identity_search.ir.weight import Weight

MOST_TERMS = 120
"""A formula may nest no deeper, and more would make the file large."""
FIRST_TERMS = 6
"""What is kept of a longer sum."""


def weighted_sum(terms: Sequence[tuple[Weight, Callable[[], Node]]]) -> Node:
    """A term is made only if it is kept."""
    kept = terms if len(terms) <= MOST_TERMS else terms[:FIRST_TERMS]
    common = Weight.common(weight for weight, _ in terms)
    common = common if len(common.parts()) == 1 and len(terms) > 1 else Weight.of(1)
    scale = common**-1
    summands = [multiply((weight_as_node(weight * scale), make())) for weight, make in kept]
    if len(kept) < len(terms):
        summands.append(Named(MORE_TERMS, (number(len(terms) - len(kept)),)))
    return multiply((weight_as_node(common), add(summands)))


class ShownTerms(TermNodes):
    def __init__(self, atoms: Atoms, show: Callable[[Part], Node], variables: Iterable[object] = ()) -> None:
        """`show` gives what stands for an atom. `variables` has the noise and permutations that are still unbound."""
        super().__init__(atoms)
        self._atom = cache(lambda part: as_array(part._replace(node=show(part))))
        self._edges: dict[tuple[object, ...], Node] = {}
        self._markers = {atoms.marker(each): each for each in variables if isinstance(each, e.Noise | e.Shuffle)}

    def value(self, value: Value, free: Mapping[int, Node]) -> Node:
        """In the order of the planner's terms."""
        piece = cache(lambda each: self.piece(each, free))

        def term(diagram: Diagram) -> Callable[[], Node]:
            if any(label in self._markers for each in diagram for label, _ in each.edges):  # their indices will meet
                dims, edges = flatten_pieces(diagram)
                diagram = (Piece(tuple(dims), tuple(edges)),)
            return lambda: self.product(list(map(piece, diagram)))

        diagrams = sorted(value, key=lambda diagram: (-len(diagram), diagram))
        return weighted_sum([(Weight.of(value[each]), term(each)) for each in diagrams])

    def piece(self, piece: Piece, free: Mapping[int, Node]) -> Node:
        """With its entries in the order of their indices, and its conditions last."""

        def rank(node: int) -> tuple[bool, int]:
            return node >= 0, abs(node)

        def place(edge: Edge) -> tuple[bool, int, list[tuple[bool, int]]]:
            return edge[0] < 0 or bool(self.atoms.link(edge[0])), edge[0], list(map(rank, edge[1]))

        edges = [
            (label, tuple(sorted(nodes, key=rank)) if label >= 0 and self.atoms[label].symmetric else nodes)
            for label, nodes in piece.edges
        ]
        return super().piece(Piece(piece.dims, tuple(sorted(edges, key=place))), free)

    def product(self, factors: Sequence[Node]) -> Node:
        """Where a condition fails, another factor may have no value."""
        tests = sorted((each for each in factors if each.is_condition), key=lambda each: each.depth)
        body = multiply(each for each in factors if not each.is_condition)
        return e.Where(conjunction(tests), body) if 0 < len(tests) < len(factors) else multiply(factors)

    def edge(self, label: int, places: Sequence[Node]) -> Node:
        """Equal edges are one node, so that they show as a power."""
        if (key := (label, *places)) not in self._edges:
            self._edges[key] = self._new_edge(label, places)
        return self._edges[key]

    def _new_edge(self, label: int, places: Sequence[Node]) -> Node:
        if label < AT_MOST:
            return self._marker(label, places)
        if isinstance(part := self.atoms.definitions.get(label), Part):
            array = self._atom(part)
            return substitute(array.body, dict(zip(array.axes, places, strict=True)))
        link, rest = self.atoms.link(label), list(places)

        def read(array: int) -> Node:
            return self.edge(array, [rest.pop(0) for _ in self.atoms[array].shape])

        match link:
            case links.Constraint(form, "mod", int(dim)):
                return equal(e.Modulo(form_at(form, places), node_of(Length.of(dim))), ZERO)
            case links.Constraint(form, test) if test != "mod":
                is_strict = test == ">=" and form.offset.offset < 0
                form += int(is_strict)
                low = Affine({at: -times for at, times in form.terms.items() if times < 0})
                low += Length(tuple(max(-slope, 0) for slope in form.offset.slopes), max(-form.offset.offset, 0))
                sign = "<" if is_strict else test.replace(">", "<")
                return compare(sign, form_at(low, places), form_at(form + low, places))
            case links.Decay(base, exponent):
                return e.Exponential(read(base), form_at(exponent, rest))
            case links.Exponents(left, right):
                return call("exp", add((read(left), read(right))))
            case links.Deviation(left, right):
                return subtract(read(left), read(right))
            case links.Fading(rate, left, right):
                return call("exp", multiply((read(rate), subtract(read(left), read(right)))))
            case links.Gates(gates, axis, low, high):
                index, (*batch, first, last) = Index(self.atoms[gates].shape[axis]), places
                span = e.Range(index, form_at(low, [first]), form_at(high, [last]))
                return e.Reduction(PROD, span, self.edge(gates, [*batch[:axis], index, *batch[axis:]]))
            case links.Wave(function, step, period, left, right):
                unit = [call("imaginary_unit")] if function == "exp" else []
                factors = [
                    number(Fraction(2 * step)),
                    call("pi"),
                    *unit,
                    form_at(left, rest[:1]),
                    form_at(right, rest[1:]),
                ]
                return call(function, divide(multiply(factors), node_of(period)))
        return super().edge(label, places)

    def _marker(self, label: int, places: Sequence[Node]) -> Node:
        if label in self.atoms.pins:
            dim, place = self.atoms.pins[label]
            return equal(places[0], node_of((Length.of(dim) if place < 0 else Length()) + place))
        variable = self._markers[label]
        if isinstance(variable, e.Noise):
            return e.Entry(variable, tuple(places))
        return equal(e.Image(variable, places[0]), places[1])
