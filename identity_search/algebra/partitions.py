"""Sums over the set partitions of marker edges, called legs, without listing the partitions.

With a leg on each index of Σ_ijk x[i]·x[j]·x[k], and the weights 1, −1 and 2 for blocks of one, two and three legs,
the sum is sum(x)³ − 3·sum(x²)·sum(x) + 2·sum(x³): that over distinct indices.

The legs of a block have their nodes made equal, and are then removed. The legs that stay alone are taken out first.
Then each step takes out the block of one pivot leg, in every way that leaves a number of legs which blocks can use up.
Equal remainders are added up before the next step, pieces with no legs left are set aside, and legs that a symmetry
exchanges are chosen by number, not one by one. So the work grows with the number of different diagrams, far more
slowly than the Bell numbers.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache, reduce
from itertools import product
from typing import NamedTuple

from identity_search.algebra.ring import Ring, Value, accumulate, constant, count_edges
from identity_search.ir.diagram import EQUAL, Diagram, Edge, Piece, flatten_pieces, symmetries
from identity_search.ir.weight import Weight

Legs = tuple[tuple[int, ...], ...]
"""The nodes of each of some legs."""


class _Picked(NamedTuple):
    """Legs of one piece that join the block, and the number of choices that are the same by symmetry."""

    legs: Legs
    ways: int


Group = tuple[tuple[Piece, Legs], ...]


def sum_over_partitions(
    ring: Ring, value: Value, label: int, weights: Sequence[Value], marks: Sequence[int] = ()
) -> Value:
    """Sum over the partitions of the edges with this label. A block of s legs weighs `weights[s - 1]`.

    Larger blocks weigh nothing. If `marks` are given, each block leaves an edge with one of them on each of its nodes.
    """
    # Integers are several times quicker. So each leg is scaled to clear the denominators of the blocks' weights,
    # and the common factor of the terms waits outside.
    scale = math.lcm(
        *(each.denominator for weight in weights for each in weight.values() if isinstance(each, Fraction))
    )
    blocks = [ring.multiply(weight, constant(scale**size)) for size, weight in enumerate(weights, 1)]
    terms = {diagram: Weight.of(each) / scale ** count_edges(diagram, label) for diagram, each in value.items()}
    common = Weight.common(terms.values())
    partitioner = _Partitioner(ring, label, [_plain(block) for block in blocks], marks)
    total = partitioner.run(_plain(ring.multiply(dict(terms), constant(common**-1))))
    return ring.multiply(total, _plain({(): common}))


def _plain(value: Value) -> Value:
    return {diagram: Weight.of(each).plain() for diagram, each in value.items()}


class _Partitioner:
    def __init__(self, ring: Ring, label: int, weights: Sequence[Value], marks: Sequence[int]) -> None:
        self._ring = ring
        self._label = label
        self._weights = weights
        self._sizes = {size for size, weight in enumerate(weights[1:], 2) if weight}
        """Of the blocks that the steps take out."""
        self._largest = max(self._sizes, default=0)
        self._marks = marks
        self._counts: dict[Piece, int] = {}
        self._choices: dict[tuple[Piece, bool], list[_Picked]] = {}
        self._joined: dict[Group, Value] = {}

    def run(self, value: Value) -> Value:
        # By number of legs, and then by the pieces that have legs: what multiplies those pieces.
        waiting: dict[int, dict[Diagram, Value]] = defaultdict(lambda: defaultdict(dict))
        for active, rest in self._split(self._without_singles(value)).items():
            waiting[sum(map(self._count, active))][active] = rest
        possible = [0]
        for legs in range(1, max(waiting, default=0) + 1):
            if any(legs - fewer in self._sizes for fewer in possible):
                possible.append(legs)
        for legs in reversed(possible[1:]):
            sizes = self._sizes & {legs - fewer for fewer in possible}
            for active, rest in waiting.pop(legs, {}).items():
                for after, factor in self._split(self._step(active, sizes) if rest else {}).items():
                    self._ring.add_product(waiting[sum(map(self._count, after))][after], rest, factor)
        return waiting[0][()]

    def _without_singles(self, value: Value) -> Value:
        """With any of the legs taken out, each as a block of its own."""
        if not self._weights or not self._weights[0]:
            return value
        total: Value = {}
        singletons = cache(self._sum_over_singletons)
        for active, rest in self._split(value).items():
            self._ring.add_product(total, reduce(self._ring.multiply, map(singletons, active), constant(1)), rest)
        return total

    def _sum_over_singletons(self, piece: Piece) -> Value:
        total: Value = {}
        for legs, ways in self._subsets(self._twins(piece), self._count(piece)):
            left = self._without(piece.dims, piece.edges, [(leg,) for leg in legs])
            self._ring.add_to(total, self._ring.multiply(left, self._ring.power(self._weights[0], len(legs))), ways)
        return total

    def _count(self, piece: Piece) -> int:
        count = self._counts.get(piece)
        if count is None:
            count = self._counts[piece] = count_edges([piece], self._label)
        return count

    def _split(self, value: Value) -> dict[Diagram, Value]:
        parts: dict[Diagram, Value] = defaultdict(dict)
        for diagram, coefficient in value.items():
            self._ring.spend(1)
            active: list[Piece] = []
            rest: list[Piece] = []
            for piece in diagram:
                (active if self._count(piece) else rest).append(piece)
            accumulate(parts[tuple(active)], tuple(rest), coefficient)
        return parts

    def _step(self, active: Diagram, sizes: set[int]) -> Value:
        """Take out the pivot's block. Staying in the largest piece leaves the others whole, and so often equal."""
        pivot = max(active, key=lambda piece: len(piece.edges))
        others = Counter(active)
        others[pivot] -= 1
        groups = [(piece, copies) for piece, copies in others.items() if copies]
        by_size: dict[int, Value] = defaultdict(dict)
        for first in self._choices_in(pivot, True):
            for more, left, size, ways in self._extensions(groups, len(first.legs)):
                self._ring.spend(1)
                if size in sizes and (joined := self._join(((pivot, first.legs), *more))):
                    self._ring.add_product(by_size[size], joined, {left: first.ways * ways})
        total: Value = {}
        for size, part in by_size.items():
            self._ring.add_product(total, part, self._weights[size - 1])
        return total

    def _extensions(self, groups: Sequence[tuple[Piece, int]], size: int) -> Iterator[tuple[Group, Diagram, int, int]]:
        """Ways to add legs of other pieces to a block: those legs, the pieces left, the new size, how many such."""
        if not groups:
            yield (), (), size, 1
            return
        piece, copies = groups[-1]
        choices = self._choices_in(piece, False)
        for block, left, grown, ways in self._extensions(groups[:-1], size):
            stack = [(block, grown, ways, copies, 0)]
            while stack:
                block, grown, ways, spare, start = stack.pop()
                yield block, left + (piece,) * spare, grown, ways
                for position in range(start, len(choices) if spare else 0):
                    legs, alike = choices[position]
                    for times in range(1, min(spare, (self._largest - grown) // len(legs)) + 1):
                        larger = block + ((piece, legs),) * times
                        more_ways = ways * math.comb(spare, times) * alike**times
                        stack.append((larger, grown + times * len(legs), more_ways, spare - times, position + 1))

    def _choices_in(self, piece: Piece, with_pivot: bool) -> list[_Picked]:
        """The non-empty sets of legs of a piece, up to exchanging twins."""
        if (piece, with_pivot) not in self._choices:
            classes = self._twins(piece)
            taken = 1 if with_pivot else 0
            pivot, classes[0] = classes[0][:taken], classes[0][taken:]
            subsets = self._subsets(classes, self._largest - len(pivot))
            self._choices[piece, with_pivot] = [_Picked(pivot + legs, ways) for legs, ways in subsets if pivot or legs]
        return self._choices[piece, with_pivot]

    def _subsets(self, classes: Sequence[Legs], most: int) -> list[_Picked]:
        choices = [_Picked((), 1)]
        for twins in classes:
            self._ring.spend(len(choices) * (len(twins) + 1))
            choices = [
                _Picked(legs + twins[:count], ways * math.comb(len(twins), count))
                for (legs, ways), count in product(choices, range(len(twins) + 1))
                if len(legs) + count <= most
            ]
        return choices

    def _twins(self, piece: Piece) -> list[Legs]:
        """Classes of legs, the largest first. Any two of a class can be exchanged while every other leg stays."""
        legs = [nodes for label, nodes in piece.edges if label == self._label]
        leader = {leg: leg for leg in legs}
        if len(leader) > 2:
            self._ring.spend(len(piece.edges))
            for image in symmetries(self._ring.atoms.listed, piece):
                moved = {leader[leg] for leg in leader if any(n >= 0 and image[n] != n for n in leg)}
                places = [leg for leg in legs if any(n >= 0 and image[n] != n for n in leg)]
                if len(places) == 2:
                    leader = {leg: min(moved) if first in moved else first for leg, first in leader.items()}
        classes: dict[tuple[int, ...], list[tuple[int, ...]]] = defaultdict(list)
        for leg in legs:
            classes[leader[leg]].append(leg)
        return sorted(map(tuple, classes.values()), key=len, reverse=True)

    def _join(self, block: Group) -> Value:
        """The pieces that the block touches, with its legs merged and removed."""
        if block not in self._joined:
            dims, edges = flatten_pieces(piece for piece, _ in block)
            chosen: list[tuple[int, ...]] = []
            start = 0
            for piece, legs in block:
                chosen += [tuple([node + start if node >= 0 else node for node in leg]) for leg in legs]
                start += len(piece.dims)
            self._joined[block] = self._without(dims, edges, [tuple(chosen)])
        return self._joined[block]

    def _without(self, dims: Sequence[int], edges: Sequence[Edge], blocks: Sequence[Legs]) -> Value:
        """The graph with the legs of each block merged and removed."""
        left = list(edges)
        for legs in blocks:
            for leg in legs:
                left.remove((self._label, leg))
            left += [(EQUAL, nodes) for nodes in zip(*legs, strict=True)] if len(legs) > 1 else []
            left += [(mark, (node,)) for mark, node in zip(self._marks, legs[0], strict=False)]
        return self._ring.graph(dims, left)
