"""The frontier under a prior: at each degree, only the best few applications for each shape of result."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from identity_search.errors import BadInput
from identity_search.model.rule import Rule
from identity_search.model.signature import Shape
from identity_search.modular.layout import Integers
from identity_search.search.bank import Bank
from identity_search.search.scorer import Scorer

_ROUNDS = 4
"""How many rules may be stacked within one degree, such as a product, a transpose and a sum."""
_MARGIN = 4.0
"""A tree is dropped if its total is this far below the best of its degree, plus twice the log of the width."""
_EARLY = 8
"""Low degrees are few, and a prior has little to go on there. Below this degree the beam is wider."""
_PAIRED = 8
"""Of two sorted lists, the best w sums of pairs have ranks with (i + 1)(j + 1) <= w. This many widths make w."""
_SCORED = 32
"""How many applications of one operation are scored, for each one that a round may evaluate."""
_REMEMBERED = 8
"""A tree knows this many of the operands that it took in last. Taking one again costs only the application."""
_NONE = -1


class _Offer(NamedTuple):
    total: float
    operation: int
    left: int
    right: int


_OFFER = np.dtype(list(_Offer.__annotations__.items()))
"""Most offers are never taken, so they wait as rows of arrays."""


class _Level:
    """The state of one degree while it grows."""

    def __init__(self, width: int, is_wanted: bool) -> None:
        self.width = width
        self.is_wanted = is_wanted
        """Whether the target has this degree. If not, a scalar is of no use: nothing is built on one."""
        self.unscored: dict[Rule, list[tuple[int, Integers, Integers]]] = defaultdict(list)
        self.offers: dict[Shape, list[NDArray[np.void]]] = defaultdict(list)
        self.built: dict[Shape, list[int]] = defaultdict(list)
        """Best first."""
        self.best = -math.inf


class Beam:
    def __init__(self, bank: Bank, scorer: Scorer, width: int) -> None:
        self.bank = bank
        self._scorer = scorer
        self._width = width
        self._margin = _MARGIN + 2 * math.log(width)
        self._leaves = range(bank.count)
        self._totals = np.zeros(bank.count)
        self._kinds: list[int] = bank.kinds.tolist()
        """Our own copy: a tree that the bank replaces with a cheaper one may still be the better one to build on."""
        self._degrees = np.array([bank.tree(node).degree for node in self._leaves])
        self._operands = np.full((bank.count, _REMEMBERED), _NONE)
        self._features = self._encode(self._leaves)
        self._kept: dict[Shape, Integers] = {}
        """For each shape and degree, the nodes that later degrees build on, best first."""
        self._room = _EARLY * width + len(self._leaves)

    def grow(self, degree: int, orders: int) -> Iterator[None]:
        """Build the best trees of this total degree. Rules that depend on order are left to the exhaustive search."""
        is_wanted = degree in map(sum, self.bank.space.degrees)
        level = _Level(self._width * max(1, _EARLY - degree), is_wanted)
        for shape in self._kept:
            self._pair(level, shape, degree)
            yield
        fresh = self._by_shape([node for node in self._leaves if self._degrees[node] == degree])
        leaves = fresh
        for _ in range(_ROUNDS):
            for shape, nodes in fresh.items():
                for operation in self.bank.space.fitting(shape):
                    self._propose(level, operation, np.array(nodes), np.zeros(len(nodes), int))
            for rule in list(level.unscored):
                self._score(level, rule)
                yield
            fresh = self._by_shape(
                self._evaluate([each for shape in level.offers for each in self._take(level, shape)])
            )
            for shape, nodes in fresh.items():
                level.built[shape] = sorted(level.built[shape] + nodes, key=self._totals.item, reverse=True)
            yield
        for shape in dict.fromkeys([*leaves, *level.built]):
            if best := leaves[shape] + level.built[shape][: level.width]:
                if shape not in self._kept:
                    self._kept[shape] = np.full((self.bank.space.top_degree + 1, self._room), _NONE)
                self._kept[shape][degree, : len(best)] = best

    def _by_shape(self, nodes: list[int]) -> dict[Shape, list[int]]:
        groups = defaultdict(list)
        for node in nodes:
            groups[self.bank.space.kinds[self._kinds[node]].shape].append(node)
        return groups

    def _pair(self, level: _Level, shape: Shape, degree: int) -> None:
        """Propose the most promising pairs that reach this degree and have this shape on the left."""
        lefts = self._kept[shape][: degree + 1]
        parts, ranks = np.nonzero(lefts != _NONE)
        for other, rights in self._kept.items():
            if operations := self.bank.space.fitting(shape, other):
                present = np.count_nonzero(rights != _NONE, axis=1)[degree - parts]
                counts = np.minimum(present, _PAIRED * level.width // (ranks + 1))
                places = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
                left, right = np.repeat(lefts[parts, ranks], counts), rights[np.repeat(degree - parts, counts), places]
                if len(left) > _SCORED * level.width:
                    best = _highest(self._inherited(left, right), _SCORED * level.width)
                    left, right = left[best], right[best]
                for operation in operations if len(left) else ():
                    self._propose(level, operation, left, right)

    def _propose(self, level: _Level, operation: int, left: Integers, right: Integers) -> None:
        made = self.bank.space.operations[operation]
        if made.rule.result or level.is_wanted:
            level.unscored[made.rule].append((operation, left, right))

    def _larger_first(self, left: Integers, right: Integers) -> tuple[Integers, Integers]:
        swap = self._degrees[left] <= self._degrees[right]
        return np.where(swap, right, left), np.where(swap, left, right)

    def _inherited(self, left: Integers, right: Integers) -> NDArray[np.float64]:
        """The totals of both operands, unless the larger has already paid for the smaller."""
        larger, smaller = self._larger_first(left, right)
        is_paid = (self._operands[larger] == smaller[:, None]).any(axis=1)
        return np.asarray(self._totals[larger] + np.where(is_paid, 0, self._totals[smaller]))

    def _score(self, level: _Level, rule: Rule) -> None:
        """Turn one rule's proposals into offers, with one call of the scorer."""
        numbers, lefts, rights = zip(*level.unscored.pop(rule), strict=True)
        left, right = np.concatenate(lefts), np.concatenate(rights)
        scores = self._scorer.score(rule, [self._features[side] for side in (left, right)[: len(rule.operands)]])
        if np.shape(scores) != left.shape or not np.all(np.less(scores, math.inf)):
            raise BadInput("a scorer's `score` must return one number for each row of its operands")
        totals = self._inherited(left, right) + scores
        operations = np.repeat(numbers, list(map(len, lefts)))
        offers = np.empty(len(totals), _OFFER)
        for name, column in zip(_Offer._fields, (totals, operations, left, right), strict=True):
            offers[name] = column
        for operation in dict.fromkeys(operations[totals >= level.best - self._margin].tolist()):
            own = np.flatnonzero((operations == operation) & (totals >= level.best - self._margin))
            own = own[_highest(totals[own], _ROUNDS * level.width)]
            level.offers[self.bank.space.operations[operation].shape].append(offers[own])

    def _take(self, level: _Level, shape: Shape) -> list[tuple[_Offer, int]]:
        """Remove and return the offers that would be among the best of their shape, each with the kind it makes."""
        offers, rivals, space = np.concatenate(level.offers[shape], dtype=_OFFER), level.built[shape], self.bank.space
        offers = offers[np.lexsort((-offers["left"] - offers["right"], -offers["operation"], offers["total"]))]
        chosen: list[tuple[_Offer, int]] = []
        waiting = len(offers)
        while waiting and (place := level.width - 1 - len(chosen)) >= 0:
            total, operation, *nodes = offer = _Offer(*offers.item(waiting - 1))
            if total < level.best - self._margin or (place < len(rivals) and total <= self._totals[rivals[place]]):
                break
            waiting -= 1
            arity = len(space.operations[operation].rule.operands)
            if (kind := space.result(operation, *(self._kinds[node] for node in nodes[:arity]))) is not None:
                chosen.append((offer, kind))
                level.best = max(level.best, total)
        level.offers[shape] = [offers[:waiting]]
        return chosen

    def _evaluate(self, chosen: list[tuple[_Offer, int]]) -> list[int]:
        """Returns the nodes that were new to the bank."""
        start = self.bank.count
        batches = defaultdict(list)
        for offer, kind in sorted(chosen, key=lambda each: -each[0].total):
            batches[offer.operation].append((offer, kind))
        kept: list[tuple[_Offer, int]] = []
        for operation, batch in batches.items():
            left, right, kinds = np.array([(offer.left, offer.right, kind) for offer, kind in batch]).T.copy()
            kept += [batch[position] for position in self.bank.apply(operation, left, right, kinds)]
        if kept:
            larger, smaller = self._larger_first(*np.array([offer[2:] for offer, _ in kept]).T)
            shifted = np.column_stack([smaller, self._operands[larger, :-1]])
            operands = np.where(self._degrees[smaller, None] > 0, shifted, self._operands[larger])
            self._operands = np.concatenate([self._operands, operands])
            self._degrees = np.concatenate([self._degrees, self._degrees[larger] + self._degrees[smaller]])
            self._totals = np.concatenate([self._totals, [offer.total for offer, _ in kept]])
            self._kinds += [kind for _, kind in kept]
            self._features = np.concatenate([self._features, self._encode(range(start, self.bank.count))])
        return list(range(start, self.bank.count))

    def _encode(self, nodes: range) -> NDArray[Any]:
        features = np.asarray(self._scorer.encode([self.bank.tree(node) for node in nodes]))
        if features.shape[:1] != (len(nodes),):
            raise BadInput("a scorer's `encode` must return an array with one row for each tree")
        return features


def _highest(totals: NDArray[np.float64], count: int) -> Integers:
    """The positions of the highest totals, in no order. Among equals, the earliest."""
    if len(totals) <= count:
        return np.arange(len(totals))
    least = np.partition(totals, -count)[-count]
    return np.concatenate([np.flatnonzero(totals > least), np.flatnonzero(totals == least)])[:count]
