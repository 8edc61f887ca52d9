"""Shortening diagrams by what is known of their edges, and splitting them into cases that are quicker to sum.

Σ_i x[i]·(1/x)[i]·y[i] becomes Σ_i y[i].
Σ [i<j]·[i<l]·[j<k]·[l<k], which has a cycle, is split by the order of j and l.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from identity_search.algebra.constraints import Constraints, Region
from identity_search.algebra.orderings import Ordered, closure, ordering_edges, orderings_in, reduced_orderings
from identity_search.algebra.ring import Ring, Value
from identity_search.ir.diagram import AT_MOST, LESS, Diagram, Edge, flatten_pieces, labels_of, merged_nodes
from identity_search.ir.inequalities import Affine
from identity_search.ir.links import Constraint, nodes_of

MAX_SPLITS = 4
"""Each split into cases can double a diagram, and sums that people write have needed at most two."""


class Simplifier:
    def __init__(self, ring: Ring, free: Mapping[int, int], keeps_chains: bool = False) -> None:
        """`free` has the dimension of each free node. `keeps_chains` leaves the order of positions as edges LESS."""
        self._ring, self._free, self._keeps_chains = ring, free, keeps_chains
        self.constraints = Constraints(ring)
        self._done: dict[Diagram, Value] = {}

    def simplify(self, value: Value) -> Value:
        if not any(map(self._has_rules, labels_of(value))):
            return value
        total: Value = {}
        for diagram, coefficient in value.items():
            self._ring.add_to(total, self._fixed_point(diagram), coefficient)
        return total

    def break_cycles(self, value: Value, splits: int = MAX_SPLITS) -> Value:
        """Break cycles of bounds. Where i is below both j and l, it has one bound less once j and l are in order."""
        total: Value = {}
        for diagram, coefficient in value.items():
            cases = next(self._splits(diagram), None) if splits else None
            own: Value = {diagram: 1} if cases is None else self.break_cycles(self.simplify(cases), splits - 1)
            self._ring.add_to(total, own, coefficient)
        return total

    def _fixed_point(self, diagram: Diagram) -> Value:
        """Simplifying can merge nodes, which may leave more to simplify."""
        if diagram not in self._done:
            self._done[diagram] = {diagram: 1}
            if any(map(self._has_rules, labels_of([diagram]))):
                self._done[diagram] = self.simplify(self._once(diagram))
        return self._done[diagram]

    def _has_rules(self, label: int) -> bool:
        atoms = self._ring.atoms
        is_order = label in (LESS, AT_MOST) and not self._keeps_chains
        return is_order or label in atoms.reciprocals or atoms.link(label) is not None

    def _once(self, diagram: Diagram) -> Value:
        atoms = self._ring.atoms
        dims, edges = flatten_pieces(diagram)
        facts, edges = orderings_in(atoms, self._cancel_reciprocals(edges))
        if (kept := reduced_orderings(facts)) is None:
            return {}
        edges += [edge for fact in kept for edge in ordering_edges(atoms, fact)]
        if self._keeps_chains and not any(isinstance(atoms.link(label), Constraint) for label, _ in edges):
            return self._ring.graph(dims, edges)
        return self.constraints.simplify(self.constraints.region(dims, edges, self._free), not self._keeps_chains)

    def _cancel_reciprocals(self, edges: Sequence[Edge]) -> list[Edge]:
        counts = Counter(edges)
        for label, nodes in list(counts):
            if (other := self._ring.atoms.reciprocals.get(label)) is not None:
                both = min(counts[label, nodes], counts[other, nodes])
                counts.subtract({(label, nodes): both, (other, nodes): both})
        return list(counts.elements())

    def _splits(self, diagram: Diagram) -> Iterator[Value]:
        dims, edges = flatten_pieces(diagram)
        region = self.constraints.region(dims, edges, self._free)
        facts, _ = orderings_in(self._ring.atoms, edges)
        for node in range(len(dims)):
            groups = [[each for each in nodes if each != node] for _, nodes in edges]
            roots = merged_nodes(group for group in [*groups, list(self._free)] if group)

            def are_joined(first: Sequence[int], second: Sequence[int], roots: Mapping[int, int] = roots) -> bool:
                ends = [{roots.get(each, each) for each in side} for side in (first, second)]
                return set(first) != set(second) and not ends[0].isdisjoint(ends[1])

            for one, other in combinations([form for form in region.inequalities if node in form.terms], 2):
                sides = [[each for each in nodes_of(form) if each != node] for form in (one, other)]
                if one.terms[node] == other.terms[node] and are_joined(sides[0], sides[1]):
                    yield self._either(region, one - other)
            known = closure(facts)
            for first, second in combinations([fact for fact in facts if fact.sign != "=="], 2):
                for key, same, low, high in (
                    (first.low, second.low, first.high, second.high),
                    (first.high, second.high, first.low, second.low),
                ):
                    is_open = (low, high) not in known and (high, low) not in known
                    if key == same and node in key[1] and is_open and are_joined(low[1], high[1]):
                        cases = (Ordered(low, "<", high), Ordered(high, "<=", low))
                        graphs = (self._ring.graph(dims, edges + ordering_edges(self._ring.atoms, c)) for c in cases)
                        yield self._ring.add(*graphs)

    def _either(self, region: Region, form: Affine) -> Value:
        cases = (replace(region, inequalities=[*region.inequalities, side]) for side in (form, -form - 1))
        return self._ring.add(*map(self.constraints.value, cases))
