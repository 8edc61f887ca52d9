"""The TreeRNN scorer: a linear classifier on the children's vectors says whether a solution would apply a rule."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from identity_search.model.rule import Rule
from identity_search.model.signature import Shape
from identity_search.model.tree import Tree, apply, postorder
from identity_search.scorers.classes import result_shapes
from identity_search.scorers.store import Model
from identity_search.scorers.treernn import WIDTH, Forest, TreeRnn, one_thread

UNSEEN = -7.0
"""The logit of a rule that no solution used, and the least that any application gets."""
NEGATIVES = 6000
DROPOUT = 0.125
DECAY = 1e-3
STEPS = 150
RATE = 0.1

Vectors = NDArray[np.float32]


class Rnn:
    """Implements `Scorer` and `Learner`. `classifier` has a row of weights for each operand of each rule seen."""

    def __init__(
        self, network: TreeRnn, trees: Sequence[Tree] = (), classifier: Mapping[Rule, Vectors] | None = None
    ) -> None:
        self.network = network
        self.trees = tuple(trees)
        self._classifier = classifier or {}
        self._vectors: dict[Tree, Tensor] = {}

    @classmethod
    def from_model(cls, model: Model) -> "Rnn":
        network = TreeRnn([Rule.parse(text) for text in model.settings["network"]], model.settings["cell"], 0)
        network.load_state_dict({name: torch.tensor(model.arrays[name]) for name in network.state_dict()})
        rules = map(Rule.parse, model.settings["classifier"])
        return cls(network, model.trees, {rule: model.arrays[str(rule)].reshape(-1, WIDTH + 1) for rule in rules})

    def to_model(self) -> Model:
        arrays = {name: tensor.numpy() for name, tensor in self.network.state_dict().items()}
        arrays.update({str(rule): weights for rule, weights in self._classifier.items()})
        rules = {"network": list(map(str, self.network.rules)), "classifier": list(map(str, self._classifier))}
        return Model("rnn", self.trees, {"cell": self.network.cell, **rules}, arrays)

    def learn(self, trees: Sequence[Tree]) -> "Rnn":
        """The network stays as it was pretrained, and the classifier is fitted again."""
        seen = [*self.trees, *trees]
        examples = _examples(seen, list(self.network.rules))
        if not examples:
            return Rnn(self.network, seen)
        forest = Forest([child for group in examples.values() for tree in group.trees for child in tree.children])
        classifier = {}
        with one_thread():
            with torch.no_grad():
                vectors = self.network(forest, np.arange(len(forest.nodes)))
            for rule, group in examples.items():
                rows = np.array([forest.rows(tree.children) for tree in group.trees])
                classifier[rule] = _fitted(vectors[rows], group.used)
        return Rnn(self.network, seen, classifier)

    def encode(self, trees: Sequence[Tree]) -> Vectors:
        fresh = [tree for tree in trees if tree not in self._vectors]
        if fresh:
            forest = Forest(fresh, self._vectors)
            with one_thread(), torch.no_grad():
                self._vectors.update(zip(fresh, self.network(forest, forest.rows(fresh), self._vectors), strict=True))
        return np.array([self._vectors[tree].numpy() for tree in trees], np.float32).reshape(-1, WIDTH + 1)

    def score(self, rule: Rule, operands: Sequence[Vectors]) -> NDArray[np.float64]:
        logits = np.full(len(operands[0]), UNSEEN)
        if rule in self._classifier:
            parts = (rows @ weights for rows, weights in zip(operands, self._classifier[rule], strict=True))
            logits = np.maximum(logits, sum(parts))
        return np.asarray(-np.logaddexp(0, -logits), np.float64)


class _Group(NamedTuple):
    """The examples for one rule. The first `used` trees are from solutions."""

    trees: list[Tree]
    used: int


def _examples(solutions: Sequence[Tree], rules: Sequence[Rule]) -> dict[Rule, _Group]:
    """The applications that solutions used, and others that they could have used.

    Rules alone cannot rank one pair of children above another, so each unused application is a used one with an
    operand changed. The new operand is a part of some solution, or a random application on such parts.
    """
    rng = random.Random(0)
    parts = postorder(solutions)
    used: dict[Rule, list[Tree]] = defaultdict(list)
    for tree in parts:
        if tree.rule:
            used[tree.rule].append(tree)
    if not used:
        return {}
    good = _by_shape(parts)
    stray = _by_shape([*parts, *_strays(parts, [*rules, *used], rng)])
    known, highest = set(parts), max(tree.degree for tree in parts)
    groups = {}
    for rule, trees in used.items():
        unused = []
        for tree in rng.choices(trees, k=NEGATIVES // len(used)):
            children = list(tree.children)
            side = rng.randrange(len(children))
            children[side] = rng.choice(rng.choice([good, stray, stray])[children[side].shape])
            changed = apply(rule, *children, shape=tree.shape)
            if changed not in known and changed.degree <= highest:  # past that degree, no solution could have told
                unused.append(changed)
        groups[rule] = _Group(trees + unused, len(trees))
    return groups


def _strays(parts: list[Tree], rules: Sequence[Rule], rng: random.Random) -> list[Tree]:
    """Random applications, on the parts and on one another, small trees more often than large."""
    dims = tuple(sorted({dim for tree in parts for dim in tree.shape}))
    pool = list(parts)
    for _ in range(4 * NEGATIVES):
        rule = rng.choice(rules)
        children = [min(rng.choice(parts), rng.choice(pool), key=lambda tree: tree.degree) for _ in rule.operands]
        if shapes := result_shapes(rule, tuple(child.shape for child in children), dims):
            pool.append(apply(rule, *children, shape=rng.choice(shapes)))
    return pool[len(parts) :]


def _by_shape(trees: Sequence[Tree]) -> dict[Shape, list[Tree]]:
    groups = defaultdict(list)
    for tree in trees:
        groups[tree.shape].append(tree)
    return groups


def _fitted(features: Tensor, used: int) -> Vectors:
    """Logistic regression with dropout, in which the used and the unused weigh the same in all."""
    generator = torch.Generator().manual_seed(0)
    signs = torch.where(torch.arange(len(features)) < used, 1.0, -1.0)
    shares = torch.where(signs > 0, 1 / used, 1 / max(len(features) - used, 1))
    weights = torch.zeros(features.shape[1:], requires_grad=True)
    optimizer = torch.optim.Adam([weights], lr=RATE, weight_decay=DECAY)
    for step in range(STEPS):
        optimizer.param_groups[0]["lr"] = RATE * (1 - step / STEPS)
        kept = torch.rand(features.shape, generator=generator) >= DROPOUT
        logits = (features * kept * weights).sum((1, 2)) / (1 - DROPOUT)
        optimizer.zero_grad()
        torch.autograd.backward(shares @ torch.nn.functional.softplus(-signs * logits))
        optimizer.step()
    return weights.detach().numpy()
