"""Shortening a sum of diagrams by sums that are known to be zero, such as M·M⁻¹ − I."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from identity_search.algebra.atoms import IndexAxis, Part
from identity_search.algebra.constraints import Constraints
from identity_search.algebra.expander import Expander, Policy
from identity_search.algebra.matrices.cancellation import Relation, replacements
from identity_search.algebra.matrices.structure import free_nodes
from identity_search.algebra.ring import Coefficient, Ring, Value, constant
from identity_search.ir.diagram import Diagram, flatten_pieces, labels_of
from identity_search.ir.formula.expression import Index
from identity_search.ir.formula.scalars import ZERO
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.links import nodes_of
from identity_search.ir.signature import Shape
from identity_search.ir.weight import Weight
from identity_search.verify.proof.inverses.squares import Square, length_of


def rank_of(diagram: Diagram) -> tuple[tuple[int, int], list[int]]:
    """An order of diagrams that further factors do not upset."""
    return length_of(diagram), sorted((label for label, _ in flatten_pieces(diagram)[1]), reverse=True)


class Reducer:
    def __init__(self, ring: Ring, policy: Policy) -> None:
        self.ring, self._policy = ring, policy
        self._relations: dict[int, list[Relation]] = defaultdict(list)
        self._shorter = cache(self._shorten)
        self._expander = cache(self._new_expander)

    def add_zero(self, label: int, zero: Square) -> None:
        """It is used only in diagrams that have this atom, and so need hold only where that has a value."""
        value = self._simplify(zero.value, self._expander(zero.dim, zero.batch))
        highest = max(map(rank_of, value), default=None)
        for diagram in value:
            is_longest = rank_of(diagram) == highest and free_nodes({diagram: 1}) >= free_nodes(value)
            if is_longest and label in labels_of([diagram]):
                self._relations[label].append(Relation(diagram, self._solve_for(diagram, value)))

    def reciprocal(self, weight: Coefficient) -> Value:
        """The proof then holds only past the sizes at which the weight is zero."""
        return constant(self.ring.assumptions.inverse(Weight.of(weight)).plain())

    def reduce_on(self, square: Square, value: Value) -> Value:
        """Of a value on the square's nodes."""
        return self.reduce(value, self._expander(square.dim, square.batch))

    def reduce(self, value: Value, expander: Expander) -> Value:
        """`expander` knows the dimensions of the free nodes."""
        total: Value = {}
        while value := self._simplify(value, expander):
            changed: Value = {}
            for diagram, weight in value.items():
                if (shorter := self._shorter(diagram)) is None:
                    self.ring.add_to(total, {diagram: 1}, weight)
                else:
                    self.ring.add_to(changed, shorter, weight)
            value = changed
        return total

    def _simplify(self, value: Value, expander: Expander) -> Value:
        """Also without the indices that only pick slices, which an expansion keeps for the sake of a program."""
        value, total = expander.simplify(value), Value()
        solved = {diagram: self._without_slice(diagram, expander.scope.dims) for diagram in value}
        if all(each is None for each in solved.values()):
            return value
        for diagram, own in solved.items():
            self.ring.add_to(total, {diagram: 1} if own is None else own, value[diagram])
        return self._simplify(total, expander)

    def _without_slice(self, diagram: Diagram, free: Mapping[int, int]) -> Value | None:
        if not any(map(self.ring.atoms.link, labels_of([diagram]))):
            return None
        constraints = Constraints(self.ring)
        region = constraints.region(*flatten_pieces(diagram), free)
        touched = {node for _, nodes in region.edges for node in nodes}
        for equation in region.equations:
            for node in nodes_of(equation):
                if node >= 0 and node not in touched and abs(slope := equation.terms[node]) == 1:
                    return constraints.value(region.substitute(node, Affine({node: 1}) - equation * slope))
        return None

    def _shorten(self, diagram: Diagram) -> Value | None:
        for label in sorted(labels_of([diagram]) & self._relations.keys()):
            for relation in self._relations[label]:
                for value in replacements(diagram, relation, self.ring):
                    zero = self.ring.subtract({diagram: 1}, value)
                    if zero and max(zero, key=lambda each: (rank_of(each), each)) == diagram:
                        return self._solve_for(diagram, zero)
        return None

    def _solve_for(self, diagram: Diagram, zero: Value) -> Value:
        return self.ring.subtract({diagram: 1}, self.ring.multiply(zero, self.reciprocal(zero[diagram])))

    def _new_expander(self, dim: int | None, batch: Shape) -> Expander:
        own = Length(offset=1).dim if dim is None else dim
        axes = tuple(IndexAxis(Index(each), each) for each in (own, own, own, *batch))
        return Expander(Part(ZERO, axes), self.ring, self._policy)
