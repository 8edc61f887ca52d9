"""Conditions on the order of indices, and their removal where the order turns out not to matter.

An edge LESS says that one index is below another. A pin says that an index is at a fixed place, counted from either
end. Indices linked by LESS are sorted into chains i < j < ... If a sum of terms with chains is unchanged when a chain
is permuted, it is the mean over those permutations: the chain can be replaced by distinct indices, over r!.

Σ_{i<j} x[i]·x[j] comes out as (sum(x)² − sum(x²))/2. Σ_{i<j} x[i]·y[j] keeps its edge.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations, pairwise

from identity_search.algebra.averages import distinct
from identity_search.algebra.ring import Ring, Value, accumulate
from identity_search.ir.diagram import EQUAL, LESS, Diagram, Edge, flatten_pieces, merged_nodes

Chain = list[int]


class Chains:
    def __init__(self, ring: Ring) -> None:
        self._ring = ring
        self._pins = ring.atoms.pins

    def pin(self, node: int, dim: int, place: int) -> Value:
        """1 where the node is at this place. A negative place counts from the end, as in Python."""
        label = self._ring.atoms.marker(("pin", dim, place))
        self._pins[label] = dim, place
        return self._ring.edge(label, node)

    def is_ordered(self, diagram: Diagram) -> bool:
        return any(label == LESS or label in self._pins for piece in diagram for label, _ in piece.edges)

    def cancel_order(self, value: Value) -> Value:
        """The same value, with as few conditions on order as can be shown to cancel."""
        total: Value = {}
        for diagram, coefficient in value.items():
            if self.is_ordered(diagram):
                self._ring.add_to(total, self._split_into_chains(diagram), coefficient)
            else:
                accumulate(total, diagram, coefficient)
        stuck: Value = {}
        while groups := self._by_chain_lengths(total):
            lengths = max(groups, key=len)
            group = {diagram: total.pop(diagram) for diagram in groups[lengths]}
            attempts = (self._remove_chain(group, length, lengths.count(length)) for length in sorted(set(lengths)))
            freed = next((attempt for attempt in attempts if attempt is not None), None)
            if freed is None:
                self._ring.add_to(stuck, group)
            else:
                self._ring.add_to(total, freed)
        self._ring.add_to(total, stuck)
        return total

    def _split_into_chains(self, diagram: Diagram) -> Value:
        """The diagram as a sum of terms whose LESS edges form separate chains."""
        dims, edges = flatten_pieces(diagram)
        total: Value = {}
        for pin in self._pins:
            if len(together := {nodes[0] for label, nodes in edges if label == pin}) > 1:
                for merged, coefficient in self._ring.graph(dims, [*edges, (EQUAL, tuple(together))]).items():
                    self._ring.add_to(total, self._split_into_chains(merged), coefficient)
                return total
        links = [nodes for label, nodes in edges if label == LESS]
        cases = [[edge for edge in edges if edge[0] != LESS]]
        for component in _components(links):
            cases = [case + ranks for ranks in self._rankings(component) for case in self._spend_on_cases(cases)]
        for case in cases:
            for ranked, coefficient in self._ring.graph(dims, case).items():
                self._ring.add_to(total, self._remove_pins(ranked), coefficient)
        return total

    def _spend_on_cases(self, cases: list[list[Edge]]) -> list[list[Edge]]:
        self._ring.spend(len(cases))
        return cases

    def _rankings(self, links: Sequence[tuple[int, ...]]) -> Iterator[list[Edge]]:
        """Each way to rank the linked nodes, with ties, that keeps every link."""
        stack: list[tuple[set[int], list[tuple[int, ...]]]] = [({node for link in links for node in link}, [])]
        while stack:
            left, ranks = stack.pop()
            if not left:
                ties: list[Edge] = [(EQUAL, rank) for rank in ranks if len(rank) > 1]
                yield ties + _chain_edges([rank[0] for rank in ranks], LESS)
            lowest = sorted(left - {high for low, high in links if low in left})
            for count in range(1, len(lowest) + 1):
                for rank in combinations(lowest, count):
                    self._ring.spend(1 + len(links) // 8)
                    stack.append((left.difference(rank), [*ranks, rank]))

    def _remove_pins(self, diagram: Diagram) -> Value:
        """Drop a term whose pins cannot hold, and sum out pins that touch nothing else."""
        dims, edges = flatten_pieces(diagram)
        pinned = {(nodes[0], label) for label, nodes in edges if label in self._pins}
        if not pinned:
            return {diagram: 1}
        room = {node: (i, len(chain) - 1 - i) for chain in _chains(edges) for i, node in enumerate(chain)}
        for node, label in pinned:
            place = self._pins[label][1]
            below, above = room.get(node, (0, 0))
            has_room = below <= place if place >= 0 else above <= ~place
            if not has_room:
                return {}
        for (node, label), (other, other_label) in combinations(sorted(pinned), 2):
            if node == other:
                dim, (low, high) = self._pins[label][0], sorted([self._pins[label][1], self._pins[other_label][1]])
                if low < 0 <= high:
                    self._ring.assumptions.require(dim, high - low + 1)
                return {}
        rest = [edge for edge in edges if edge[0] not in self._pins]
        touched = {node for _, nodes in rest for node in nodes}
        for node, label in sorted(pinned):
            if node < 0 or node in touched:
                rest.append((label, (node,)))
            else:
                dim, place = self._pins[label]
                self._ring.assumptions.require(dim, max(place, ~place) + 1)
                dims[node] = -1
        kept = [node for node, dim in enumerate(dims) if dim >= 0]
        number = {node: position for position, node in enumerate(kept)}
        rest = [(label, tuple(number.get(node, node) for node in nodes)) for label, nodes in rest]
        return self._ring.graph([dims[node] for node in kept], rest)

    def _by_chain_lengths(self, value: Value) -> dict[tuple[int, ...], list[Diagram]]:
        groups = defaultdict(list)
        for diagram in value:
            if self.is_ordered(diagram) and (chains := _chains(flatten_pieces(diagram)[1])):
                self._ring.spend(len(chains))
                groups[tuple(sorted(map(len, chains)))].append(diagram)
        return groups

    def _remove_chain(self, group: Value, length: int, copies: int) -> Value | None:
        """Each term has `copies` chains of this length. Remove one of them, or return None if its order matters."""
        ring, label = self._ring, self._ring.atoms.marker("chain")

        def with_markers(markers: list[Edge]) -> Value:
            """Put these markers, whose nodes are places in a chain, in place of each chain in turn."""
            total: Value = {}
            for diagram, coefficient in group.items():
                dims, edges = flatten_pieces(diagram)
                for chain in _chains(edges):
                    if len(chain) == length:
                        rest = [edge for edge in edges if edge[0] != LESS or edge[1][0] not in chain]
                        rest += [(label, tuple(chain[place] for place in places)) for _, places in markers]
                        ring.add_to(total, ring.graph(dims, rest), coefficient)
            return total

        places = list(range(length))
        original = with_markers(_chain_edges(places, label))
        for permuted in {(1, 0, *places[2:]), (*places[1:], 0)}:  # these two generate every permutation
            if ring.subtract(original, with_markers(_chain_edges(permuted, label))):
                return None
        freed: Value = {}
        spread = distinct(ring, with_markers([(label, (place,)) for place in places]), label)
        ring.add_to(freed, spread, Fraction(1, copies * math.factorial(length)))
        return freed


def _chain_edges(nodes: Sequence[int], label: int) -> list[Edge]:
    return [(label, pair) for pair in pairwise(nodes)]


def _chains(edges: Sequence[Edge]) -> list[Chain]:
    """The chains of a diagram that `_split_into_chains` gave, each from its lowest node."""
    following = {nodes[0]: nodes[1] for label, nodes in edges if label == LESS}
    chains = [[node] for node in sorted(set(following) - set(following.values()))]
    for chain in chains:
        while chain[-1] in following:
            chain.append(following[chain[-1]])
    return chains


def _components(links: Sequence[tuple[int, ...]]) -> list[list[tuple[int, ...]]]:
    roots = merged_nodes(links)
    groups = defaultdict(list)
    for link in links:
        groups[roots.get(link[0], link[0])].append(link)
    return list(groups.values())
