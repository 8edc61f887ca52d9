"""A matrix times its own inverse, inside a diagram.

For C = σ·I + XᵀX, the product C⁻¹·XᵀX becomes I − σ·C⁻¹. After Woodbury's identity that gives the push-through form
X·C⁻¹ of (σ·I + XXᵀ)⁻¹·X, which subtracts nothing. Likewise h/(1 − h) becomes 1/(1 − h) − 1.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from identity_search.algebra.atoms import IndexAxis, Part
from identity_search.algebra.expander import Expander, Policy
from identity_search.algebra.matrices.structure import free_nodes
from identity_search.algebra.ring import Ring, Value, constant
from identity_search.algebra.simplification import Simplifier
from identity_search.ir.diagram import EQUAL, Diagram, Edge, flatten_pieces, labels_of, node_dims
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.pivots import is_whole_inverse
from identity_search.ir.rewrite import Trace, apply_first, rewrite
from identity_search.ir.signature import Shape
from identity_search.ir.weight import Weight


class Relation(NamedTuple):
    """A diagram, and shorter ones that add up to it."""

    longest: Diagram
    value: Value


class Inverses:
    """What is known of the atoms that are inverses, of matrices or of numbers."""

    def __init__(self, ring: Ring, policy: Policy, is_chosen: Callable[[Node], bool]) -> None:
        """`policy` is that of the expansion in which they stand."""
        self.ring, self._policy, self._is_chosen = ring, policy, is_chosen
        self.relations = cache(self._relations)

    def labels_in(self, value: Value) -> set[int]:
        parts = {label: self.ring.atoms.definitions.get(label) for label in labels_of(value)}
        return {label for label, part in parts.items() if isinstance(part, Part) and self._is_chosen(part.node)}

    def cancel(self, value: Value, shape: Shape, trace: Trace) -> Value:
        """Each step leaves a shorter diagram, so this ends."""
        simplifier, total = Simplifier(self.ring, node_dims((), shape)), Value()
        while value:
            changed: Value = {}
            for diagram, weight in value.items():
                term: Value = {diagram: 1}
                if (shorter := apply_first([push_through], term, self, trace)) is None:
                    self.ring.add_to(total, term, weight)
                else:
                    self.ring.add_to(changed, shorter, weight)
            value = simplifier.simplify(changed)
        return total

    def _relations(self, label: int) -> list[Relation]:
        found = []
        for zero in self.zeros(label):
            lengths = {diagram: [len(each) for each in flatten_pieces(diagram)] for diagram in zero}
            match [diagram for diagram in zero if lengths[diagram] == max(lengths.values())]:
                case [longest] if free_nodes({longest: 1}) >= free_nodes(zero):
                    scaled = self.ring.multiply(zero, constant(Weight.of(zero[longest]) ** -1))
                    found.append(Relation(longest, self.ring.subtract({longest: 1}, scaled)))
        return found

    def zeros(self, label: int) -> list[Value]:
        """M⁻¹·M − I and M·M⁻¹ − I, whose first two free nodes are the row and the column; or x/x − 1."""
        ring, part = self.ring, self.ring.atoms.definitions[label]
        assert isinstance(part, Part)
        if isinstance(part.node, e.Inverse):
            value = Expander(Part(part.node.value, part.axes), ring, self._policy).run()
            return [ring.subtract(ring.multiply(ring.edge(label, *node_dims((), part.shape)), value), constant(1))]
        if not is_whole_inverse(call := part.node):
            return []
        [matrix], batch = call.operands, [axis for axis in part.axes if axis.variable not in call.indices]
        axes = (*(IndexAxis(each, each.dim) for each in matrix.axes), *batch)
        value = Expander(Part(matrix.body, axes), ring, self._policy).run()
        order = [*call.indices, *(axis.variable for axis in batch)]
        inverse, inner = ring.edge(label, *(~order.index(axis.variable) for axis in part.axes)), ~len(order)

        def zero(left: Value, right: Value) -> Value:
            terms = ring.multiply(ring.substitute(left, {~1: inner}), ring.substitute(right, {~0: inner}))
            return ring.subtract(ring.substitute(terms, {inner: 0}, matrix.shape[:1]), ring.edge(EQUAL, ~0, ~1))

        return [zero(inverse, value), zero(value, inverse)]


@rewrite("push-through identity", "(A + U·V)⁻¹·U·V = I − (A + U·V)⁻¹·A")
def push_through(term: Value, inverses: Inverses) -> Value | None:
    [diagram] = term
    relations = (each for label in sorted(inverses.labels_in(term), reverse=True) for each in inverses.relations(label))
    return next((value for each in relations for value in replacements(diagram, each, inverses.ring)), None)


def replacements(diagram: Diagram, relation: Relation, ring: Ring) -> Iterator[Value]:
    """The diagram with each occurrence of the relation's longest term in turn replaced by its value."""
    dims, edges = flatten_pieces(diagram)
    for places, others in occurrences(relation.longest, edges, ring):
        gone = {places[node] for node in places if node >= 0}
        kept = [node for node in range(len(dims)) if node not in gone]
        new = {node: place for place, node in enumerate(kept)}
        rest = [(each, tuple(new.get(node, node) for node in nodes)) for each, nodes in others]
        ends = {node: new.get(place, place) for node, place in places.items() if node < 0}
        yield ring.insert(relation.value, ends, [dims[node] for node in kept], rest)


def occurrences(pattern: Diagram, edges: Sequence[Edge], ring: Ring) -> Iterator[tuple[dict[int, int], list[Edge]]]:
    """Each way in which the pattern is a factor of a graph: the place of each of its nodes, and the other edges."""
    for places, others in _matches(flatten_pieces(pattern)[1], edges, {}, ring):
        summed = [place for node, place in places.items() if node >= 0]
        outside = {*(place for node, place in places.items() if node < 0), *(n for _, nodes in others for n in nodes)}
        if len(set(summed)) == len(summed) and min(summed, default=0) >= 0 and outside.isdisjoint(summed):
            yield places, others


def _matches(
    wanted: Sequence[Edge], edges: Sequence[Edge], places: Mapping[int, int], ring: Ring
) -> Iterator[tuple[dict[int, int], list[Edge]]]:
    if not wanted:
        yield dict(places), list(edges)
        return
    first = max(wanted, key=lambda edge: sum(node in places for node in edge[1]))
    (label, nodes), later = first, list(wanted)
    later.remove(first)
    for edge in dict.fromkeys(each for each in edges if each[0] == label):
        ring.spend(1)
        others = list(edges)
        others.remove(edge)
        for ends in dict.fromkeys(
            [edge[1], edge[1][::-1]] if label >= 0 and ring.atoms[label].symmetric else [edge[1]]
        ):
            more = dict(places)
            if all(more.setdefault(node, end) == end for node, end in zip(nodes, ends, strict=True)):
                yield from _matches(later, others, more, ring)
