"""Expanding a program that applies a sum of matrices part by part, without multiplying out all of its steps.

A formula has (D − W)¹⁶·x, and its program takes v to D·v − W·v sixteen times, which makes 2¹⁶ diagrams. With the atom
L = D − W, each step folds back into L·v.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from identity_search.algebra.atoms import Part
from identity_search.algebra.expander import Expander, Policy
from identity_search.algebra.ring import Ring, Value
from identity_search.algebra.scope import IndexScope
from identity_search.ir.diagram import Edge, flatten_pieces
from identity_search.ir.formula import expression as e
from identity_search.ir.weight import Weight


class Fold(NamedTuple):
    """A matrix that is zero: an atom minus its expansion, scaled so that one input's entry has the weight 1."""

    entry: Edge
    zero: Value


def is_sum_of_matrices(node: e.Node, _: IndexScope) -> bool:
    is_matrix = len(node.free) == 2 and all(isinstance(variable, e.Index) for variable in node.free)
    return is_matrix and isinstance(node, e.Add) and node.has_input


def folds_of(ring: Ring, policy: Policy) -> list[Fold]:
    """Of the sums of matrices that have become atoms so far."""
    folds = []
    for label, part in list(ring.atoms.definitions.items()):
        if isinstance(part, Part) and isinstance(part.node, e.Add) and len(part.axes) == 2:
            zero = ring.subtract(ring.edge(label, ~0, ~1), Expander(part, ring, policy).run())
            for diagram, weight in zero.items():
                dims, edges = flatten_pieces(diagram)
                is_input = not dims and len(edges) == 1 and 0 <= edges[0][0] < len(ring.atoms.signature.inputs)
                if is_input and sorted(edges[0][1]) == [~1, ~0] and (number := Weight.of(weight).as_fraction()):
                    folds.append(Fold(edges[0], ring.multiply(zero, {(): Fraction(1) / number})))
    return folds


class FoldingExpander(Expander):
    """To the expansion of each sum it adds multiples of the zero matrices, while that leaves fewer diagrams."""

    def __init__(self, part: Part, ring: Ring, policy: Policy, folds: Sequence[Fold]) -> None:
        super().__init__(part, ring, policy)
        self._folds = folds

    def _expand(self, node: e.Node) -> Value:
        value = super()._expand(node)
        while isinstance(node, e.Add) and (shorter := next(self._shorter(value), None)) is not None:
            value = shorter
        return value

    def _shorter(self, value: Value) -> Iterator[Value]:
        for diagram, weight in value.items():
            dims, edges = flatten_pieces(diagram)
            for (label, axes), zero in self._folds:
                for edge in dict.fromkeys(each for each in edges if each[0] == label):
                    others = list(edges)
                    others.remove(edge)
                    for ends in [edge[1], edge[1][::-1]] if self._ring.atoms[label].symmetric else [edge[1]]:
                        candidate = dict(value)
                        self._ring.add_to(
                            candidate,
                            self._ring.insert(zero, dict(zip(axes, ends, strict=True)), dims, others),
                            -weight,
                        )
                        if len(candidate) < len(value):
                            yield candidate
