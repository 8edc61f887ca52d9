"""Beam search: at each degree, only the applications that a scorer likes best, for each shape of result.

An *application* is a rule on trees that are already built, and a tree's *total* is the sum of the scores of its
applications. At width 4 and a high degree, the 4 trees of each shape with the best totals are kept, and
higher degrees are built on those alone.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.errors import BadInput
from identity_search.ir.signature import Shape
from identity_search.ir.target import Reals
from identity_search.modular.layout import Integers, SizedRule
from identity_search.ops.contraction import Rule
from identity_search.search.bank import Bank
from identity_search.search.census import SORTS, Census
from identity_search.search.rows import Rows
from identity_search.search.scorer import Conditioned, Scorer, is_conditioned
from identity_search.search.tally import Tally
from identity_search.search.terms import Picks, all_terms

_ROUNDS = 4
"""How many rules may be stacked within one degree, such as a product, a transpose and a sum."""
_MARGIN = 4.0
"""A tree is dropped if its total is this far below the best of its degree, plus a multiple of the log of the width."""
_WIDENING, _GUIDED_WIDENING = 2.0, 0.5
"""That multiple. With a census it is so low that even a wide beam drops a tree with a pattern that the target lacks."""
_EARLY = 8
"""Low degrees are few, and a prior has little to go on there. Below this degree the beam is wider."""
_PAIRED = 8
"""Bounds the pairs that are looked at. Of two sorted lists, the w best sums have ranks with (i + 1)(j + 1) <= w.
The score of the application is still to come, so w is this many times the width."""
_SCORED = 32
"""How many applications of one operation are scored, for each one that a round may evaluate."""
_REMEMBERED = 8
"""A tree remembers this many of its latest operands. Using one again does not add that operand's total again."""
_LONGEST_BRANCH = 32
"""The highest degree of the smaller operand. Without a bound, a long chain would take quadratic time."""
_FOR_HIDDEN_FACTORS = 16
"""From this width, scalars of all degrees are kept. To the census, a product with a cycle looks like one tree."""
_MOST_PRODUCTS = 20_000
"""Comparing so many products of scalars with the term takes a tenth of a second."""
_NONE = -1
"""In place of an operand that a tree has not taken in yet."""


class _Offer(NamedTuple):
    """An application that has been scored and not yet evaluated."""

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
        """Whether a term, or a factor of one, may have this degree. Nothing else is built on a scalar."""
        self.unscored: dict[Rule, list[tuple[int, Integers, Integers]]] = defaultdict(list)
        self.offers: dict[Shape, list[NDArray[np.void]]] = defaultdict(list)
        self.built: dict[Shape, list[int]] = defaultdict(list)
        """Best first."""
        self.best = -math.inf


class _Survivors(NamedTuple):
    """The nodes of one shape that later degrees build on."""

    nodes: Integers
    """A row for each degree, best first."""
    counts: Integers


class _Guide:
    """Shows a scorer how each application compares with the census of the target."""

    def __init__(self, scorer: Conditioned, census: Census, leaves: int) -> None:
        self._scorer = scorer
        self.census = census
        self.tally = Tally(census.points)
        self._excess = Rows(np.zeros((leaves, len(SORTS))))

    def best_case(self, rule: Rule, rows: list[NDArray[Any]]) -> Reals:
        """The scores if no pattern were in excess, which takes no arithmetic on the trees."""
        return self._scorer.score_given(rule, rows, np.tile(self.census.spare_axes(rule), (len(rows[0]), 1)))

    def score(self, operation: SizedRule, left: Integers, right: Integers, rows: list[NDArray[Any]]) -> Reals:
        """Only the excess that the application adds counts: that of its operands is in their totals already."""
        excess = self.census.excess(self.tally.log_totals(operation, left, right), len(operation.shape))
        added = np.maximum(excess - self._excess.array[left] - self._excess.array[right], 0)
        return self._scorer.score_given(operation.rule, rows, added + self.census.spare_axes(operation.rule))

    def add(self, operation: SizedRule, left: Integers, right: Integers) -> None:
        self._excess.extend(self.census.excess(self.tally.add(operation, left, right), len(operation.shape)))


class Beam:
    def __init__(self, bank: Bank, scorer: Scorer, width: int, top_degree: int, census: Census | None) -> None:
        self.bank = bank
        self._scorer = scorer
        self._width = width
        self._top_degree = top_degree
        self._guide = _Guide(scorer, census, bank.count) if census and is_conditioned(scorer) else None
        self._has_factors = bool(self._guide and (self._guide.census.is_product or width >= _FOR_HIDDEN_FACTORS))
        self._margin = _MARGIN + (_GUIDED_WIDENING if self._guide else _WIDENING) * math.log(width)
        self._leaves = range(bank.count)
        self._totals = Rows(np.zeros(bank.count))
        self._kinds: list[int] = bank.kinds.tolist()
        """Our own copy: a tree that the bank replaces with a cheaper one may still be the better one to build on."""
        self._degrees = Rows(np.array([bank.tree(node).degree for node in self._leaves]))
        self._powers = Rows(np.array([bank.space.visible(bank.space.kinds[kind].degree) for kind in self._kinds]))
        self._most_powers = np.max(list(bank.space.degrees), axis=0)
        self._operands = Rows(np.full((bank.count, _REMEMBERED), _NONE))
        self._features = Rows(self._encode(self._leaves))
        self._kept: dict[Shape, _Survivors] = {}

    @property
    def bytes(self) -> int:
        """Of the values at the census's points, beside which the bank is small."""
        return self._guide.tally.bytes if self._guide else 0

    def match(self, budget: Budget) -> Picks | None:
        """A product of its trees that is the census's term, as far as a few values show."""
        if not self._guide:
            return None
        logs, terms = self._guide.tally.logs.array, all_terms(self.bank, self._top_degree, 0, _MOST_PRODUCTS, budget)
        return next((each for each in terms or () if self._guide.census.is_term(logs[list(each)].sum(axis=0))), None)

    def levels(self) -> Iterator[int]:
        """Grow all degrees in short steps, each of which yields its degree."""
        return (degree for degree in range(self._top_degree + 1) for _ in self.grow(degree))

    def grow(self, degree: int) -> Iterator[None]:
        """Build the best trees of this total degree. All lower degrees must have been built."""
        level = _Level(self._width * max(1, _EARLY - degree), self._has_factors or self.bank.space.may_end_at(degree))
        for shape in self._kept:
            self._pair(level, shape, degree)
        leaves = fresh = self._by_shape([node for node in self._leaves if self._degrees.array[node] == degree])
        for _ in range(_ROUNDS):
            for shape, nodes in fresh.items():
                for operation in self.bank.space.fitting(shape):
                    self._propose(level, operation, np.array(nodes), np.zeros(len(nodes), int))
            for rule in sorted(level.unscored, key=lambda rule: len(rule.result)):  # small results set the bar early
                self._score(level, rule)
                yield
            chosen = [each for shape in list(level.offers) for each in self._take(level, shape)]
            if not chosen:
                break
            fresh = self._by_shape(self._evaluate(chosen))
            for shape, nodes in fresh.items():
                level.built[shape] = sorted(level.built[shape] + nodes, key=self._totals.array.item, reverse=True)
            yield
        for shape in dict.fromkeys([*leaves, *level.built]):
            if best := leaves[shape] + level.built[shape][: level.width]:
                self._keep(shape, degree, best)

    def _keep(self, shape: Shape, degree: int, nodes: list[int]) -> None:
        if shape not in self._kept:
            degrees, room = self._top_degree + 1, _EARLY * self._width + len(self._leaves)
            self._kept[shape] = _Survivors(np.zeros((degrees, room), np.int64), np.zeros(degrees, np.int64))
        self._kept[shape].nodes[degree, : len(nodes)] = nodes
        self._kept[shape].counts[degree] = len(nodes)

    def _by_shape(self, nodes: list[int]) -> dict[Shape, list[int]]:
        groups = defaultdict(list)
        for node in nodes:
            groups[self.bank.space.kinds[self._kinds[node]].shape].append(node)
        return groups

    def _pair(self, level: _Level, shape: Shape, degree: int) -> None:
        """Propose the most promising pairs that reach this degree and have this shape on the left."""
        lefts = self._kept[shape]
        splits = np.arange(degree + 1)
        splits = splits[np.minimum(splits, degree - splits) <= _LONGEST_BRANCH]
        parts, ranks = np.repeat(splits, lefts.counts[splits]), _ranges(lefts.counts[splits])
        for other, rights in self._kept.items():
            if not (operations := self.bank.space.fitting(shape, other)):
                continue
            counts = np.minimum(rights.counts[degree - parts], _PAIRED * level.width // (ranks + 1))
            if not counts.any():
                continue
            left = np.repeat(lefts.nodes[parts, ranks], counts)
            right = rights.nodes[np.repeat(degree - parts, counts), _ranges(counts)]
            fitting = (self._powers.array[left] + self._powers.array[right] <= self._most_powers).all(axis=1)
            left, right = left[fitting], right[fitting]
            if len(left) > _SCORED * level.width:
                best = _highest(self._inherited_totals(left, right), _SCORED * level.width)
                left, right = left[best], right[best]
            for operation in operations if len(left) else ():
                self._propose(level, operation, left, right)

    def _propose(self, level: _Level, operation: int, left: Integers, right: Integers) -> None:
        made = self.bank.space.operations[operation]
        if made.rule.result or level.is_wanted:
            level.unscored[made.rule].append((operation, left, right))

    def _larger_first(self, left: Integers, right: Integers) -> tuple[Integers, Integers]:
        swap = self._degrees.array[left] <= self._degrees.array[right]
        return np.where(swap, right, left), np.where(swap, left, right)

    def _inherited_totals(self, left: Integers, right: Integers) -> Reals:
        """The totals of both operands, or of the larger alone if it has just used the smaller, as in `B @ (B @ x)`."""
        larger, smaller = self._larger_first(left, right)
        is_paid = (self._operands.array[larger] == smaller[:, None]).any(axis=1)
        return np.asarray(self._totals.array[larger] + np.where(is_paid, 0, self._totals.array[smaller]))

    def _score(self, level: _Level, rule: Rule) -> None:
        """Score the applications of one rule that were proposed, and keep those near the best as offers."""
        numbers, lefts, rights = zip(*level.unscored.pop(rule), strict=True)
        left, right = np.concatenate(lefts), np.concatenate(rights)
        inherited = self._inherited_totals(left, right) if len(rule.operands) == 2 else self._totals.array[left]
        score = self._guide.best_case if self._guide else self._scorer.score
        totals = inherited + _require_scores(score(rule, self._rows(rule, left, right)), len(left))
        is_close = totals >= level.best - self._margin
        if not is_close.any():
            return
        operations = np.repeat(numbers, list(map(len, lefts)))
        for operation in dict.fromkeys(operations[is_close].tolist()):
            own = np.flatnonzero((operations == operation) & is_close)
            made = self.bank.space.operations[operation]
            if self._guide:
                scores = self._guide.score(made, left[own], right[own], self._rows(rule, left[own], right[own]))
                totals[own] = inherited[own] + _require_scores(scores, len(own))
            own = own[_highest(totals[own], _ROUNDS * level.width)]
            offers = np.empty(len(own), _OFFER)
            for name, column in zip(_Offer._fields, (totals, operations, left, right), strict=True):
                offers[name] = column[own]
            level.offers[made.shape].append(offers)
            top = _Offer(*offers.item(offers["total"].argmax()))
            if self._kind(top) is not None:
                level.best = max(level.best, top.total)

    def _kind(self, offer: _Offer) -> int | None:
        space = self.bank.space
        operands = (offer.left, offer.right)[: len(space.operations[offer.operation].rule.operands)]
        return space.result(offer.operation, *(self._kinds[node] for node in operands))

    def _rows(self, rule: Rule, left: Integers, right: Integers) -> list[NDArray[Any]]:
        return [self._features.array[side] for side in (left, right)[: len(rule.operands)]]

    def _take(self, level: _Level, shape: Shape) -> list[tuple[_Offer, int]]:
        """Remove and return the offers that would be among the best of their shape, each with the kind it makes."""
        rivals = level.built[shape]
        offers = np.concatenate(level.offers.pop(shape), dtype=_OFFER)
        offers = offers[np.lexsort((-offers["left"] - offers["right"], -offers["operation"], offers["total"]))]
        chosen: list[tuple[_Offer, int]] = []
        waiting = len(offers)
        while waiting and (place := level.width - 1 - len(chosen)) >= 0:
            offer = _Offer(*offers.item(waiting - 1))
            is_beaten = place < len(rivals) and offer.total <= self._totals.array[rivals[place]]
            if is_beaten or offer.total < level.best - self._margin:
                break
            waiting -= 1
            if (kind := self._kind(offer)) is not None:
                chosen.append((offer, kind))
                level.best = max(level.best, offer.total)
        if chosen and waiting:  # a chosen one may prove to be a duplicate, and leave room for these
            level.offers[shape] = [offers[:waiting]]
        return chosen

    def _evaluate(self, chosen: list[tuple[_Offer, int]]) -> list[int]:
        """Returns the nodes that were new to the bank."""
        start, space = self.bank.count, self.bank.space
        batches = defaultdict(list)
        for offer, kind in sorted(chosen, key=lambda each: -each[0].total):
            batches[offer.operation].append((offer, kind))
        kept: list[tuple[_Offer, int]] = []
        for operation, batch in batches.items():
            left, right, kinds = np.array([(offer.left, offer.right, kind) for offer, kind in batch]).T.copy()
            new = self.bank.apply(operation, left, right, kinds)
            kept += [batch[position] for position in new]
            if self._guide and len(new):
                self._guide.add(space.operations[operation], left[new], right[new])
        if kept:
            larger, smaller = self._larger_first(*np.array([(offer.left, offer.right) for offer, _ in kept]).T)
            degrees, before = self._degrees.array, self._operands.array[larger]
            shifted = np.column_stack([smaller, before[:, :-1]])
            self._operands.extend(np.where(degrees[smaller, None] > 0, shifted, before))
            self._degrees.extend(degrees[larger] + degrees[smaller])
            self._powers.extend(self._powers.array[larger] + self._powers.array[smaller])
            self._totals.extend(np.array([offer.total for offer, _ in kept]))
            self._kinds += [kind for _, kind in kept]
            self._features.extend(self._encode(range(start, self.bank.count)))
        return list(range(start, self.bank.count))

    def _encode(self, nodes: range) -> NDArray[Any]:
        features = np.asarray(self._scorer.encode([self.bank.tree(node) for node in nodes]))
        if features.shape[:1] != (len(nodes),):
            raise BadInput("a scorer's `encode` must return an array with one row for each tree")
        return features


def _require_scores(scores: Reals, count: int) -> Reals:
    if np.shape(scores) != (count,) or not np.less(scores, math.inf).all():
        raise BadInput("a scorer's `score` must return one number for each row of its operands")
    return scores


def _ranges(counts: Integers) -> Integers:
    """`range(count)` for each count, end to end."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _highest(totals: Reals, count: int) -> Integers:
    """The positions of the highest totals, in no order. Among equals, the earliest."""
    if len(totals) <= count:
        return np.arange(len(totals))
    least = np.partition(totals, -count)[-count]
    return np.concatenate([np.flatnonzero(totals > least), np.flatnonzero(totals == least)])[:count]
