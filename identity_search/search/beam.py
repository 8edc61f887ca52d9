"""The frontier under a prior: at each degree, only the best few applications for each shape of result."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from identity_search.errors import BadInput
from identity_search.model.signature import Shape
from identity_search.modular.layout import Integers
from identity_search.search.bank import Bank
from identity_search.search.scorer import Scorer

_ROUNDS = 4
"""How many rules may be stacked within one degree, such as a product, a transpose and a sum."""
_SCORED = 64
"""How many applications of one operation are scored, for each one that a round may evaluate."""
_NONE = -1


class _Offer(NamedTuple):
    penalty: float
    """Minus the total score."""
    operation: int
    left: int
    right: int


class Beam:
    def __init__(self, bank: Bank, scorer: Scorer, width: int) -> None:
        self.bank = bank
        self._scorer = scorer
        self._width = width
        self._totals = np.zeros(bank.count)
        self._features = self._encode(range(bank.count))
        self._leaves = range(bank.count)
        self._kept: dict[Shape, Integers] = {}
        """For each shape and degree, the nodes that later degrees build on, best first."""
        # Of two sorted lists, the best w sums of pairs have ranks with (i + 1)(j + 1) <= w.
        self._ranks = np.array([(i, j) for i in range(2 * width) for j in range(4 * width // (i + 1))]).T
        self._ranks = self._ranks[:, self._ranks[1] < 2 * width]

    def grow(self, degree: int, orders: int) -> Iterator[None]:
        """Build the best trees of this total degree. Rules that depend on order are left to the exhaustive search."""
        offers: dict[Shape, list[_Offer]] = defaultdict(list)
        self._offer_pairs(offers, degree)
        fresh = [node for node in self._leaves if self.bank.tree(node).degree == degree]
        level = list(fresh)
        for _ in range(_ROUNDS):
            self._offer_singles(offers, fresh)
            fresh = self._evaluate([best for heap in offers.values() for best in self._best(heap)])
            level += fresh
            yield
        for shape, nodes in self._by_shape(level).items():
            best = nodes[np.argsort(-self._totals[nodes], kind="stable")][: 2 * self._width]
            if shape not in self._kept:
                self._kept[shape] = np.full((self.bank.space.top_degree + 1, 2 * self._width), _NONE)
            self._kept[shape][degree, : len(best)] = best

    def _by_shape(self, nodes: list[int]) -> dict[Shape, Integers]:
        groups = defaultdict(list)
        for node in nodes:
            groups[self.bank.tree(node).shape].append(node)
        return {shape: np.array(group) for shape, group in groups.items()}

    def _offer_pairs(self, offers: dict[Shape, list[_Offer]], degree: int) -> None:
        for left_shape, lefts in self._kept.items():
            for right_shape, rights in self._kept.items():
                if operations := self.bank.space.fitting(left_shape, right_shape):
                    left, right = lefts[: degree + 1, self._ranks[0]], rights[degree::-1, self._ranks[1]]
                    both = (left != _NONE) & (right != _NONE)
                    for operation in operations:
                        self._offer(offers, operation, left[both], right[both])

    def _offer_singles(self, offers: dict[Shape, list[_Offer]], nodes: list[int]) -> None:
        for shape, group in self._by_shape(nodes).items():
            for operation in self.bank.space.fitting(shape):
                self._offer(offers, operation, group, np.zeros_like(group))

    def _offer(self, offers: dict[Shape, list[_Offer]], number: int, left: Integers, right: Integers) -> None:
        if not len(left):
            return
        operation = self.bank.space.operations[number]
        totals = self._totals[left] + self._totals[right]
        best = np.argsort(-totals, kind="stable")[: _SCORED * self._width]
        left, right = left[best], right[best]
        operands = [self._features[side] for side in (left, right)[: len(operation.rule.operands)]]
        scores = np.asarray(self._scorer.score(operation.rule, operands), dtype=float)
        if scores.shape != left.shape or np.isnan(scores).any():
            raise BadInput("a scorer's `score` must return one number for each row of its operands")
        totals = totals[best] + scores
        for at in np.argsort(-totals, kind="stable")[: 2 * _ROUNDS * self._width].tolist():
            heapq.heappush(offers[operation.shape], _Offer(-totals[at], number, int(left[at]), int(right[at])))

    def _best(self, heap: list[_Offer]) -> list[tuple[_Offer, int]]:
        space, kinds = self.bank.space, self.bank.kinds
        chosen: list[tuple[_Offer, int]] = []
        while heap and len(chosen) < self._width:
            offer = heapq.heappop(heap)
            arity = len(space.operations[offer.operation].rule.operands)
            operands = [int(kinds[node]) for node in (offer.left, offer.right)[:arity]]
            if min(operands) >= 0 and (kind := space.result(offer.operation, *operands)) is not None:
                chosen.append((offer, kind))
        return chosen

    def _evaluate(self, chosen: list[tuple[_Offer, int]]) -> list[int]:
        start = self.bank.count
        batches = defaultdict(list)
        for offer, kind in sorted(chosen):
            batches[offer.operation].append((offer, kind))
        totals = [self._totals]
        for operation, batch in batches.items():
            left, right, kinds = np.array([(offer.left, offer.right, kind) for offer, kind in batch]).T.copy()
            added = self.bank.apply(operation, left, right, kinds)
            totals.append(-np.array([offer.penalty for offer, _ in batch])[added])
        fresh = range(start, self.bank.count)
        if fresh:
            self._totals = np.concatenate(totals)
            self._features = np.concatenate([self._features, self._encode(fresh)])
        return list(fresh)

    def _encode(self, nodes: range) -> NDArray[Any]:
        features = np.asarray(self._scorer.encode([self.bank.tree(node) for node in nodes]))
        if features.shape[:1] != (len(nodes),):
            raise BadInput("a scorer's `encode` must return an array with one row for each tree")
        return features
