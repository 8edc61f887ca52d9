"""The n-gram scorer: a candidate tree scores as high as its last few operations were common in earlier solutions.

A tree is read from the root down through one operand of each rule, the *trunk*. One *step* is a rule and its other
operand, the *branch*. So `A @ (B @ (A @ x))` is the steps "times A", "times B" and "times A" on the leaf x. An n-gram
of depth d is the top d steps, and it is counted in two spellings:

- named: each branch is itself, down to the positions of its inputs and dimensions. Only the full depth is counted.
- anonymous: a step repeats the one so many steps below, or its branch is the trunk, or it is new and of about some
  degree. This spelling carries over to other inputs in any order. All depths are counted, and smoothed.

A step is scored against the likeliest step on the same trunk. Plain probabilities would charge a long tree, at
every step, for the chance that the short trees it was trained on ended there.
"""

import copy
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from identity_search.errors import BadInput
from identity_search.ir.graph import postorder
from identity_search.ir.tree import Tree
from identity_search.ops.contraction import Rule
from identity_search.scorers.excess import BLIND, EXCESS_KEY, TRUST, excess_weights, stored_weights
from identity_search.scorers.store import Model

MAX_DEPTH = 5
MAX_LAG = 8
"""How many steps back a repetition is noticed."""
SMOOTHING = 0.5
"""Witten-Bell smoothing: after a run of steps, the shorter run's estimate counts this much for each step seen next."""
UNSEEN = 1e-3
"""The probability of a step before anything is counted."""
NEW_SHARE = 0.5
"""Multiplies the odds of a step that repeats none below, once for each operand, so that regular trees come first."""
LEAST_ODDS = 3e-4
"""The floor for any step. Its logarithm is within the margin of a beam of width 16, so no step is ruled out."""

# A step's code is its lag, from 1 to MAX_LAG, or one of these. AGAIN is the lag that the step below had.
_AGAIN, _TRUNK, _NEW = 0, MAX_LAG + 1, MAX_LAG + 2
_LARGE = 4
"""A new branch has the code NEW plus its degree, up to this."""
_CODES = _NEW + _LARGE + 1
# The columns of a tree's row. The named steps fill the rest, top first.
_KEY, _DEGREE, _RANK, _LAG, _ANONYMOUS, _NAMED, _STEPS = range(7)

Encoded: TypeAlias = NDArray[np.int64]
Contexts: TypeAlias = tuple[int, ...]


class _Top(NamedTuple):
    """The top steps of a tree, top first, in both spellings. A leaf counts as a step."""

    anonymous: Contexts
    named: Contexts
    lag: int


class Ngram:
    """Implements `Conditioned` and `Learner`. With no trees, it only prefers small trees that repeat themselves."""

    def __init__(
        self, trees: Sequence[Tree] = (), depth: int = MAX_DEPTH, weights: NDArray[np.float32] = BLIND
    ) -> None:
        if not isinstance(depth, int) or not 1 <= depth <= MAX_DEPTH:
            raise BadInput(f"the depth of an n-gram model is from 1 to {MAX_DEPTH}, not {depth}")
        self.trees = tuple(trees)
        self.depth = depth
        self.weights = weights
        self._readings: dict[Tree, _Top] = {}
        self._read(postorder(trees))
        uses = Counter(self._readings[node] for node in postorder(trees) if node.rule)
        self._anonymous = _Smoothed((reading.anonymous[:depth], count) for reading, count in uses.items())
        self._named = _Counted((reading.named[:depth], count) for reading, count in uses.items())
        self._tables: dict[Rule, NDArray[np.float64]] = {}

    @classmethod
    def from_model(cls, model: Model) -> "Ngram":
        return cls(model.trees, model.settings["depth"], stored_weights(model.arrays))

    def to_model(self) -> Model:
        return Model("ngram", self.trees, {"depth": self.depth}, {EXCESS_KEY: self.weights})

    def fork(self) -> "Ngram":
        """For one search, so that the trees which it reads are freed after it."""
        forked = copy.copy(self)
        forked._readings = dict(self._readings)
        return forked

    def learn(self, trees: Sequence[Tree]) -> "Ngram":
        seen = [*self.trees, *trees]
        return Ngram(seen, self.depth, excess_weights(seen))

    def encode(self, trees: Sequence[Tree]) -> Encoded:
        self._read(trees)
        rows = np.zeros((len(trees), _STEPS + MAX_LAG), np.int64)
        for row, tree in zip(rows, trees, strict=True):
            anonymous, named, lag = self._readings[tree]
            contexts = self._anonymous.state(anonymous), hash(named[: self.depth - 1])
            row[: _STEPS + len(named)] = (tree.key, tree.degree, _rank(tree), lag, *contexts, *named)
        return rows

    def score(self, rule: Rule, operands: Sequence[Encoded]) -> NDArray[np.float64]:
        """The better of the two spellings: a mixture would charge every step of a target with other inputs."""
        first, last = operands[0], operands[-1]
        tie = last[:, _RANK] == first[:, _RANK]
        side = np.where(tie, last[:, _KEY] > first[:, _KEY], last[:, _RANK] > first[:, _RANK])
        trunk = np.where(side[:, None], last, first)
        key, degree = np.where(side[:, None], first[:, :_RANK], last[:, :_RANK]).T * (len(operands) - 1)
        step = np.where(side, _move(rule, True), _move(rule, False)) ^ key
        repeats = trunk[:, _STEPS:] == step[:, None]
        code = np.where(key == trunk[:, _KEY], _TRUNK, _NEW + np.minimum(degree, _LARGE))
        code = np.where(repeats.any(axis=1), repeats.argmax(axis=1) + 1, code)
        code[(trunk[:, _LAG] > 0) & repeats[np.arange(len(step)), trunk[:, _LAG] - 1]] = _AGAIN
        anonymous = self._table(rule)[trunk[:, _ANONYMOUS], side.astype(np.intp), code]
        return np.log(np.maximum(anonymous, self._named.odds(trunk[:, _NAMED], step)), dtype=np.float64)

    @property
    def is_conditioned(self) -> bool:
        return bool(self.weights.any())

    def score_given(self, rule: Rule, operands: Sequence[Encoded], excess: NDArray[np.float64]) -> NDArray[np.float64]:
        return TRUST * self.score(rule, operands) + excess @ self.weights

    def _table(self, rule: Rule) -> NDArray[np.float64]:
        """The odds of this rule's anonymous steps, by state, by side of the trunk and by code."""
        if rule not in self._tables:
            steps = [_move(rule, side) + code for side in (False, True) for code in range(_CODES)]
            odds = np.maximum(self._anonymous.odds(steps), LEAST_ODDS).reshape(-1, 2, _CODES)
            # Lessons are short, so a long repetition was often seen only ending. That is no evidence against it.
            odds[:, :, _AGAIN] = self._anonymous.best_of_shorter(odds[:, :, _AGAIN])
            odds[:, :, _NEW:] *= NEW_SHARE ** len(rule.operands)
            self._tables[rule] = odds
        return self._tables[rule]

    def _read(self, trees: Iterable[Tree]) -> None:
        """What `score` works out for many applications at once, for trees that exist."""
        for tree in trees:
            if tree.rule is None:
                self._readings[tree] = _Top((len(tree.shape) + tree.degree,), (tree.key,), 0)
                continue
            first, last = tree.children[0], tree.children[-1]
            side = (_rank(last), last.key) > (_rank(first), first.key)
            trunk, branch = (last, first) if side else (first, last)
            key, degree = (branch.key, branch.degree) if len(tree.children) == 2 else (0, 0)
            anonymous, named, lag = self._readings[trunk]
            move = _move(tree.rule, side)
            if lag and named[lag - 1] == move ^ key:
                code = _AGAIN
            else:
                lag = named.index(move ^ key) + 1 if move ^ key in named else 0
                code = lag or (_TRUNK if key == trunk.key else _NEW + min(degree, _LARGE))
            self._readings[tree] = _Top((move + code, *anonymous)[:MAX_DEPTH], (move ^ key, *named)[:MAX_LAG], lag)


class _Smoothed:
    """How often each step came on top of each context, of every length. A state is the number of a context."""

    def __init__(self, subtrees: Iterable[tuple[Contexts, int]]) -> None:
        self._states: dict[Contexts, int] = {(): 0}
        self._counts: dict[int, Counter[int]] = defaultdict(Counter)
        for steps, count in subtrees:
            for depth in range(1, len(steps) + 1):
                self._counts[steps[0]][self._states.setdefault(steps[1:depth], len(self._states))] += count
        self._shorter = np.array([self._states[context[:-1]] for context in self._states])
        self._lengths = np.array([len(context) for context in self._states])
        counts = self._matrix(list(self._counts))
        self._lent = SMOOTHING * np.maximum(np.count_nonzero(counts, axis=1), 1)[:, None]
        self._totals = counts.sum(axis=1, keepdims=True) + self._lent
        self._likeliest = self._probabilities(counts).max(axis=1, keepdims=True, initial=UNSEEN)

    def state(self, steps: Contexts) -> int:
        """The longest context that was seen."""
        while steps not in self._states:
            steps = steps[:-1]
        return self._states[steps]

    def odds(self, steps: Sequence[int]) -> NDArray[np.float64]:
        """For every state, the probability of each of these steps over that of the likeliest. None is zero."""
        return np.asarray(self._probabilities(self._matrix(steps)) / self._likeliest)

    def best_of_shorter(self, table: NDArray[np.float64]) -> NDArray[np.float64]:
        """For every state, the highest of its own row and the rows of its shorter contexts."""
        for _ in range(self._lengths.max()):
            table = np.maximum(table, table[self._shorter])
        return table

    def _matrix(self, steps: Sequence[int]) -> NDArray[np.float64]:
        counts = np.zeros((len(self._states), len(steps)))
        for column, step in enumerate(steps):
            if by_state := self._counts.get(step):
                counts[list(by_state), column] = list(by_state.values())
        return counts

    def _probabilities(self, counts: NDArray[np.float64]) -> NDArray[np.float64]:
        table = np.full(counts.shape, UNSEEN)
        for length in range(self._lengths.max() + 1):
            rows = self._lengths == length
            table[rows] = (counts[rows] + self._lent[rows] * table[self._shorter[rows]]) / self._totals[rows]
        return table


class _Counted:
    """Subtrees that were seen, by a hash of their top step and its context."""

    def __init__(self, subtrees: Iterable[tuple[Contexts, int]]) -> None:
        after: dict[int, Counter[int]] = defaultdict(Counter)
        for steps, count in subtrees:
            after[hash(steps[1:])][steps[0]] += count
        odds = {0: 0.0}
        for context, counts in after.items():
            most = max(counts.values())
            odds.update({context ^ step: count / most for step, count in counts.items()})
        self._hashes = np.array(sorted(odds), np.int64)
        self._odds = np.array([odds[each] for each in sorted(odds)])

    def odds(self, contexts: Encoded, steps: Encoded) -> NDArray[np.float64]:
        """Each step's count over that of the commonest in its context; zero if it was not seen there."""
        place = np.searchsorted(self._hashes[:-1], contexts ^ steps)
        return np.where(self._hashes[place] == contexts ^ steps, self._odds[place], 0.0)


def _rank(tree: Tree) -> int:
    """The trunk is the operand with fewer axes; then the one of higher degree; then the one that is not a leaf."""
    return 2 * tree.degree - (len(tree.shape) << 32) + bool(tree.rule)


@cache
def _move(rule: Rule, side: bool) -> int:
    """A number for a rule and the side of its trunk, with room for a code. Order is nothing to `ij,ij->ij`."""
    return (2 * zlib.crc32(str(rule).encode()) + (side and len(set(rule.operands)) > 1) + 1) * _CODES
