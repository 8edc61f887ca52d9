"""The frontier under a prior: at each degree, only the best few applications for each shape of result."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from identity_search.errors import BadInput
from identity_search.model.signature import Shape
from identity_search.modular.layout import Integers
from identity_search.search.bank import Bank
from identity_search.search.scorer import Scorer

_ROUNDS = 4
"""How many rules may be stacked within one degree, such as a product, a transpose and a sum."""
_PAIRED = 8
"""Of two sorted lists, the best w sums of pairs have ranks with (i + 1)(j + 1) <= w. This many widths make w."""
_SCORED = 32
"""How many applications of one operation are scored, for each one that a round may evaluate."""
_REMEMBERED = 8
_NONE = -1

_OFFER = np.dtype([("total", float), ("operation", int), ("left", int), ("right", int)])
_ENTRY = np.dtype([("total", float), ("kind", int), ("degree", int), ("operands", int, _REMEMBERED)])
"""`operands` are the last few that the tree took in. Taking one of them again costs only the application."""

Offers = dict[Shape, list[NDArray[np.void]]]


class Beam:
    def __init__(self, bank: Bank, scorer: Scorer, width: int) -> None:
        self.bank = bank
        self._scorer = scorer
        self._width = width
        self._leaves = range(bank.count)
        self._entries = np.zeros(bank.count, _ENTRY)
        self._entries["kind"], self._entries["operands"] = bank.kinds, _NONE
        self._entries["degree"] = [bank.tree(node).degree for node in self._leaves]
        self._features = self._encode(self._leaves)
        self._kept: dict[Shape, Integers] = {}
        """For each shape and degree, the nodes that later degrees build on, best first."""
        self._room = width + len(self._leaves)
        ranks = [(i, j) for i in range(self._room) for j in range(min(self._room, _PAIRED * width // (i + 1)))]
        self._ranks = np.array(ranks).T

    def grow(self, degree: int, orders: int) -> Iterator[None]:
        """Build the best trees of this total degree. Rules that depend on order are left to the exhaustive search."""
        offers: Offers = defaultdict(list)
        for _ in self._offer_pairs(offers, degree):
            yield
        fresh = [node for node in self._leaves if self._entries["degree"][node] == degree]
        level = self._by_shape(fresh)
        built: dict[Shape, list[int]] = defaultdict(list)
        for _ in range(_ROUNDS):
            for shape, group in self._by_shape(fresh).items():
                for operation in self.bank.space.fitting(shape):
                    self._offer(offers, operation, np.array(group), np.zeros(len(group), int))
            fresh = self._evaluate([each for shape in offers for each in self._take(offers[shape], built[shape])])
            for shape, group in self._by_shape(fresh).items():
                built[shape] = sorted([*built[shape], *group], key=self._entries["total"].item, reverse=True)
            yield
        for shape in dict.fromkeys([*level, *built]):
            if best := level[shape] + built[shape][: self._width]:
                if shape not in self._kept:
                    self._kept[shape] = np.full((self.bank.space.top_degree + 1, self._room), _NONE)
                self._kept[shape][degree, : len(best)] = best

    def best(self, nodes: Integers, count: int) -> Integers:
        return nodes[_highest(self._entries["total"][nodes], count)]

    def _by_shape(self, nodes: list[int]) -> dict[Shape, list[int]]:
        groups = defaultdict(list)
        for node in nodes:
            groups[self.bank.tree(node).shape].append(node)
        return groups

    def _offer_pairs(self, offers: Offers, degree: int) -> Iterator[None]:
        for left_shape, lefts in self._kept.items():
            for right_shape, rights in self._kept.items():
                if operations := self.bank.space.fitting(left_shape, right_shape):
                    left, right = lefts[: degree + 1, self._ranks[0]], rights[degree::-1, self._ranks[1]]
                    both = (left != _NONE) & (right != _NONE)
                    left, right = left[both], right[both]
                    best = _highest(self._inherited(left, right), _SCORED * self._width)
                    for operation in operations:
                        self._offer(offers, operation, left[best], right[best])
            yield

    def _larger_first(self, left: Integers, right: Integers) -> tuple[Integers, Integers]:
        swap = self._entries["degree"][left] <= self._entries["degree"][right]
        return np.where(swap, right, left), np.where(swap, left, right)

    def _inherited(self, left: Integers, right: Integers) -> NDArray[np.float64]:
        """The totals of both operands, unless the larger has already paid for the smaller."""
        larger, smaller = self._larger_first(left, right)
        is_paid = (self._entries["operands"][larger] == smaller[:, None]).any(axis=1)
        return np.asarray(self._entries["total"][larger] + np.where(is_paid, 0, self._entries["total"][smaller]))

    def _offer(self, offers: Offers, number: int, left: Integers, right: Integers) -> None:
        if not len(left):
            return
        operation = self.bank.space.operations[number]
        operands = [self._features[side] for side in (left, right)[: len(operation.rule.operands)]]
        scores = np.asarray(self._scorer.score(operation.rule, operands), dtype=float)
        if scores.shape != left.shape or np.isnan(scores).any():
            raise BadInput("a scorer's `score` must return one number for each row of its operands")
        made = np.empty(len(left), _OFFER)
        made["total"], made["operation"] = self._inherited(left, right) + scores, number
        made["left"], made["right"] = left, right
        offers[operation.shape].append(made)

    def _take(self, waiting: list[NDArray[np.void]], built: list[int]) -> list[tuple[float, int, int, int, int]]:
        """Remove and return the offers that would be among the best of their shape, each with the kind it makes."""
        offers = np.concatenate(waiting)
        offers = offers[_highest(offers["total"], _SCORED * self._width)]
        rivals = self._entries["total"][built[: self._width]].tolist()
        space, kinds = self.bank.space, self._entries["kind"]
        chosen: list[tuple[float, int, int, int, int]] = []
        used = 0
        for offer in offers:
            total, operation, left, right = offer.item()
            place = self._width - 1 - len(chosen)
            if place < 0 or (place < len(rivals) and total <= rivals[place]):
                break
            used += 1
            operands = [kinds.item(node) for node in (left, right)[: len(space.operations[operation].rule.operands)]]
            if (kind := space.result(operation, *operands)) is not None:
                chosen.append((total, operation, left, right, kind))
        waiting[:] = [offers[used:]]
        return chosen

    def _evaluate(self, chosen: list[tuple[float, int, int, int, int]]) -> list[int]:
        start = self.bank.count
        batches = defaultdict(list)
        for total, operation, *nodes in sorted(chosen, reverse=True):
            batches[operation].append((total, nodes))
        entries = [self._entries]
        for operation, batch in batches.items():
            left, right, kinds = np.array([nodes for _, nodes in batch]).T.copy()
            added = self.bank.apply(operation, left, right, kinds)
            larger, smaller = self._larger_first(left[added], right[added])
            made = self._entries[larger]
            made["total"], made["kind"] = np.array([total for total, _ in batch])[added], kinds[added]
            made["degree"] += self._entries["degree"][smaller]
            if len(self.bank.space.operations[operation].rule.operands) == 2:
                made["operands"] = np.column_stack([smaller, made["operands"][:, :-1]])
            entries.append(made)
        fresh = range(start, self.bank.count)
        if fresh:
            self._entries = np.concatenate(entries)
            self._features = np.concatenate([self._features, self._encode(fresh)])
        return list(fresh)

    def _encode(self, nodes: range) -> NDArray[Any]:
        features = np.asarray(self._scorer.encode([self.bank.tree(node) for node in nodes]))
        if features.shape[:1] != (len(nodes),):
            raise BadInput("a scorer's `encode` must return an array with one row for each tree")
        return features


def _highest(totals: NDArray[np.float64], count: int) -> Integers:
    """The positions of the highest totals, best first, and earliest first among equals."""
    if len(totals) <= count:
        return np.argsort(-totals, kind="stable")
    places = np.flatnonzero(totals >= np.partition(totals, -count)[-count])
    return places[np.argsort(-totals[places], kind="stable")[:count]]
