"""The n-gram scorer: an application is as likely as the subtrees that it tops were in earlier solutions.

A tree is read from the root down through each larger operand, the trunk. One step is a rule and its other operand,
the branch. A subtree of depth d is the top d steps, and it is counted in two spellings:

- named: each branch is itself, down to the positions of its inputs and dimensions;
- anonymous: each branch is new, or the trunk itself, or the step repeats one so many steps below. This spelling
  carries over to targets with other inputs, in another order.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from identity_search.errors import BadInput
from identity_search.model.rule import Rule
from identity_search.model.tree import Tree, postorder
from identity_search.scorers.store import Model

MAX_DEPTH = 5
MAX_LAG = 8
"""How many steps back a repetition is noticed."""
SMOOTHING = 0.3
"""The count that each different continuation of a context lends to the next shorter context (Witten and Bell)."""
UNSEEN = 1e-3
"""The probability of a step before anything is counted."""

# A step's code is its lag, from 1 to MAX_LAG, or one of these. AGAIN is the lag that the step below had.
_NEW, _TRUNK, _AGAIN = 0, MAX_LAG + 1, MAX_LAG + 2
_CODES = MAX_LAG + 3
# The columns of a tree's row. The named steps fill the rest, top first.
_KEY, _RANK, _LAG, _ANONYMOUS, _NAMED, _STEPS = range(6)
_ODD = np.int64(0x2545F4914F6CDD1D)

Rows: TypeAlias = NDArray[np.int64]
Context: TypeAlias = tuple[int, ...]


class _Reading(NamedTuple):
    """The top steps of a tree, top first, in both spellings. A leaf counts as a step."""

    anonymous: Context
    named: Context
    lag: int


class Ngram:
    """Implements `Scorer` and `Learner`. With no trees, every application is equally likely."""

    def __init__(self, trees: Sequence[Tree] = (), depth: int = MAX_DEPTH) -> None:
        if not isinstance(depth, int) or not 1 <= depth <= MAX_DEPTH:
            raise BadInput(f"the depth of an n-gram model is from 1 to {MAX_DEPTH}, not {depth}")
        self.trees = tuple(trees)
        self.depth = depth
        self._readings: dict[Tree, _Reading] = {}
        self._read(postorder(trees))
        uses = Counter(node for tree in trees for node in postorder([tree]) if node.rule)
        self._anonymous = _Counts(((self._readings[node].anonymous[:depth], n) for node, n in uses.items()))
        self._named = _Counts(((self._readings[node].named[:depth], n) for node, n in uses.items()))
        self._tables: dict[Rule, NDArray[np.float64]] = {}
        self._known, self._chances = self._named.seen()

    @classmethod
    def from_model(cls, model: Model) -> "Ngram":
        return cls(model.trees, model.settings["depth"])

    def to_model(self) -> Model:
        return Model("ngram", self.trees, {"depth": self.depth})

    def learn(self, trees: Sequence[Tree]) -> "Ngram":
        return Ngram([*self.trees, *trees], self.depth)

    def encode(self, trees: Sequence[Tree]) -> Rows:
        self._read(trees)
        rows = np.zeros((len(trees), _STEPS + MAX_LAG), np.int64)
        for row, tree in zip(rows, trees, strict=True):
            anonymous, named, lag = self._readings[tree]
            states = self._anonymous.state(anonymous), self._named.state(named)
            row[: _STEPS + len(named)] = (tree.key, _rank(tree), lag, *states, *named)
        return rows

    def score(self, rule: Rule, operands: Sequence[Rows]) -> NDArray[np.float64]:
        """The better of the two spellings: a mixture would charge every step of a target with other inputs."""
        first, last = operands[0], operands[-1]
        side = _is_larger(last[:, _RANK], last[:, _KEY], first[:, _RANK], first[:, _KEY])
        trunk = np.where(side[:, None], last, first)
        branch = np.where(side, first[:, _KEY], last[:, _KEY]) * (len(operands) - 1)
        step = np.where(side, _move(rule, True), _move(rule, False)) ^ branch
        repeats = trunk[:, _STEPS:] == step[:, None]
        code = np.where(repeats.any(axis=1), repeats.argmax(axis=1) + 1, _NEW)
        code[(trunk[:, _LAG] > 0) & repeats[np.arange(len(step)), trunk[:, _LAG] - 1]] = _AGAIN
        code[(code == _NEW) & (branch == trunk[:, _KEY])] = _TRUNK
        chance = self._table(rule)[trunk[:, _ANONYMOUS], side.astype(np.intp), code]

        wanted = trunk[:, _NAMED] * _ODD ^ step
        place = np.searchsorted(self._known[:-1], wanted)
        named = np.where(self._known[place] == wanted, self._chances[place], 0.0)
        return np.log(np.maximum(chance, named), dtype=np.float64)

    def _table(self, rule: Rule) -> NDArray[np.float64]:
        """The probability of this rule's anonymous steps, by state, by side of the trunk and by code."""
        if rule not in self._tables:
            steps = [_move(rule, side) + code for side in (False, True) for code in range(_CODES)]
            self._tables[rule] = self._anonymous.smoothed(steps).reshape(-1, 2, _CODES)
        return self._tables[rule]

    def _read(self, trees: Iterable[Tree]) -> None:
        for tree in trees:
            if tree.rule is None:
                self._readings[tree] = _Reading((-1 - len(tree.shape) if tree.degree else 0,), (tree.key,), 0)
                continue
            first, last = tree.children[0], tree.children[-1]
            side = bool(_is_larger(_rank(last), last.key, _rank(first), first.key))
            trunk, branch = (last, first) if side else (first, last)
            anonymous, named, lag = self._readings[trunk]
            move = _move(tree.rule, side)
            step = move ^ branch.key * (len(tree.children) - 1)
            if lag and named[lag - 1] == step:
                code = _AGAIN
            else:
                lag = named.index(step) + 1 if step in named else 0
                code = lag or (_TRUNK if branch.key * (len(tree.children) - 1) == trunk.key else _NEW)
            self._readings[tree] = _Reading((move + code, *anonymous)[:MAX_DEPTH], (step, *named)[:MAX_LAG], lag)


class _Counts:
    """How often each step came on top of each context. A state is the number of a context that was seen."""

    def __init__(self, subtrees: Iterable[tuple[Context, int]]) -> None:
        after: dict[Context, Counter[int]] = defaultdict(Counter, {(): Counter()})
        for steps, count in subtrees:
            for depth in range(1, len(steps) + 1):
                after[steps[1:depth]][steps[0]] += count
        self._after: Mapping[Context, Counter[int]] = after
        self._states = {context: state for state, context in enumerate(after)}
        self._shorter = np.array([self._states[context[:-1]] for context in after])
        self._lengths = np.array([len(context) for context in after])
        self._lent = np.array([SMOOTHING * max(len(counts), 1) for counts in after.values()])
        self._totals = np.array([counts.total() for counts in after.values()]) + self._lent

    def state(self, steps: Context) -> int:
        """The longest context that was seen."""
        state = 0
        for length in range(1, len(steps) + 1):
            if steps[:length] not in self._states:
                break
            state = self._states[steps[:length]]
        return state

    def smoothed(self, steps: Sequence[int]) -> NDArray[np.float64]:
        """The probability of each of these steps in every state. None is zero."""
        counts = np.zeros((len(self._states), len(steps)))
        for column, step in enumerate(steps):
            if step in self._after[()]:
                counts[:, column] = [after.get(step, 0) for after in self._after.values()]
        table = np.full(counts.shape, UNSEEN)
        for length in range(self._lengths.max() + 1):
            rows = self._lengths == length
            lent = self._lent[rows, None] * table[self._shorter[rows]]
            table[rows] = (counts[rows] + lent) / self._totals[rows, None]
        return table

    def seen(self) -> tuple[Rows, NDArray[np.float64]]:
        """Sorted hashes of a state and a step that was seen in it or in a shorter context, and the probabilities."""
        chances: list[dict[int, float]] = [{}]
        for state, after in list(enumerate(self._after.values()))[1:]:
            shorter, lent, total = chances[self._shorter[state]], float(self._lent[state]), float(self._totals[state])
            chances.append({s: (after.get(s, 0) + lent * shorter.get(s, 0)) / total for s in shorter or after})
        pairs = [(0, 0), *((state, step) for state, steps in enumerate(chances) for step in steps)]
        states, steps = np.array(pairs, np.int64).T
        hashes = states * _ODD ^ steps
        order = np.argsort(hashes)
        return hashes[order], np.array([0.0, *(chance for steps in chances for chance in steps.values())])[order]


def _rank(tree: Tree) -> int:
    """The trunk is the operand of higher degree; then the one with fewer axes; then the one that is not a leaf."""
    return 64 * tree.degree - 2 * len(tree.shape) + bool(tree.rule)


def _is_larger(rank: Rows | int, key: Rows | int, other_rank: Rows | int, other_key: Rows | int) -> NDArray[np.bool_]:
    return np.asarray((rank > other_rank) | ((rank == other_rank) & (key > other_key)))


def _move(rule: Rule, side: bool) -> int:
    """A number for a rule and the side of its trunk, with room for a code. Order is nothing to `ij,ij->ij`."""
    return (2 * zlib.crc32(str(rule).encode()) + (side and len(set(rule.operands)) > 1) + 1) * _CODES
