"""The TreeRNN scorer: a linear classifier on the children's vectors says whether a solution would apply a rule."""

import itertools
import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from identity_search.ir.graph import postorder
from identity_search.ir.signature import Shape
from identity_search.ir.tree import Tree
from identity_search.ops.contraction import Rule
from identity_search.scorers.cells import untrained_network
from identity_search.scorers.excess import BLIND, EXCESS_KEY, TRUST, excess_weights, stored_weights
from identity_search.scorers.store import Model
from identity_search.scorers.treernn import WIDTH, Forest, TreeRnn, one_thread

UNSEEN = -9.0
"""The score of a rule that no solution used, and the least that the classifier can give."""
BENEFIT = 1.5
"""Added to every logit. A right tree is marked down a little at every step, and a wrong one much but only once."""
DRAWS = 3000
"""Unused applications drawn for each rule: about fifty for each of its weights."""
DROPOUT, DECAY = 0.125, 3e-3
"""Lessons are few, and without these the classifier leans on features that drift as trees get deeper."""
STEPS, RATE = 100, 0.2
"""The problem is convex and small, and settles within this many steps."""

Vectors: TypeAlias = NDArray[np.float32]
Children: TypeAlias = tuple[Tree, ...]


class Rnn:
    """Implements `Conditioned` and `Learner`.

    `classifier` has a row of weights for each operand of each rule seen. All rules share the `weights` of the excess.
    """

    def __init__(
        self,
        network: TreeRnn,
        trees: Sequence[Tree] = (),
        classifier: Mapping[Rule, Vectors] | None = None,
        weights: Vectors = BLIND,
    ) -> None:
        self.weights = weights
        self.network = network
        self.trees = tuple(trees)
        self._classifier = classifier or {}
        self._uses = Counter(tree.rule for tree in postorder(trees) if tree.rule)
        self._states: dict[Tree, Tensor] = {}

    @classmethod
    def from_model(cls, model: Model) -> "Rnn":
        network = untrained_network([Rule.parse(text) for text in model.settings["network"]], model.settings["cell"], 0)
        network.load_state_dict({name: torch.tensor(model.arrays[name]) for name in network.state_dict()})
        rules = map(Rule.parse, model.settings["classifier"])
        classifier = {rule: model.arrays[str(rule)].reshape(-1, WIDTH + 1) for rule in rules}
        return cls(network, model.trees, classifier, stored_weights(model.arrays))

    def to_model(self) -> Model:
        arrays = {name: tensor.numpy() for name, tensor in self.network.state_dict().items()}
        arrays.update({str(rule): weights for rule, weights in self._classifier.items()})
        arrays[EXCESS_KEY] = self.weights
        rules = {"network": list(map(str, self.network.rules)), "classifier": list(map(str, self._classifier))}
        return Model("rnn", self.trees, {"cell": self.network.cell, **rules}, arrays)

    def learn(self, trees: Sequence[Tree]) -> "Rnn":
        """The network stays as it was pretrained, and the classifier is fitted again."""
        seen = [*self.trees, *trees]
        parts = postorder(seen)
        self.encode(parts)
        classifier = {}
        with one_thread():
            for rule, used, unused in _examples(parts):
                features = self.encode([tree for operands in used + unused for tree in operands])
                by_example = torch.tensor(features).view(len(used + unused), -1, WIDTH + 1)
                classifier[rule] = _fit_classifier(by_example, len(used))
        return Rnn(self.network, seen, classifier, excess_weights(seen))

    def encode(self, trees: Sequence[Tree]) -> Vectors:
        fresh = [tree for tree in dict.fromkeys(trees) if tree not in self._states]
        if fresh:
            forest = Forest(fresh)
            with one_thread(), torch.no_grad():
                self._states.update(zip(fresh, self.network(forest, forest.rows(fresh), self._states), strict=True))
        return np.array([self._states[tree].numpy()[: WIDTH + 1] for tree in trees], np.float32).reshape(-1, WIDTH + 1)

    def score(self, rule: Rule, operands: Sequence[Vectors]) -> NDArray[np.float64]:
        """How common the rule is beside the commonest, times the chance that it suits these operands."""
        if rule not in self._classifier:
            return np.full(len(operands[0]), UNSEEN)
        return self._share(rule) + np.maximum(_log_chance(self._logits(rule, operands)), UNSEEN)

    @property
    def is_conditioned(self) -> bool:
        return bool(self.weights.any())

    def score_given(self, rule: Rule, operands: Sequence[Vectors], excess: NDArray[np.float64]) -> NDArray[np.float64]:
        """The excess joins the vectors as features of the classifier."""
        if rule not in self._classifier:
            return TRUST * UNSEEN + excess @ self.weights
        return TRUST * self._share(rule) + _log_chance(TRUST * self._logits(rule, operands) + excess @ self.weights)

    def _share(self, rule: Rule) -> float:
        return math.log(self._uses[rule] / max(self._uses.values()))

    def _logits(self, rule: Rule, operands: Sequence[Vectors]) -> NDArray[np.float64]:
        pairs = zip(operands, self._classifier[rule], strict=True)
        return np.asarray(sum(rows @ weights for rows, weights in pairs), np.float64)


def _log_chance(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    return -np.logaddexp(0, -logits - BENEFIT)


def _examples(parts: Sequence[Tree]) -> Iterator[tuple[Rule, list[Children], list[Children]]]:
    """For each rule that solutions use: the parts that they apply it to, and parts that they could have.

    Rules alone cannot rank one pair of children above another, so the unused applications are needed too. Those on
    parts of solutions are enough: any other tree has one of them inside, and inherits its low score.
    """
    rng = random.Random(0)
    # Where solutions stop growing, they do not tell how a larger one would go on.
    continued = set(postorder(child for tree in parts if len(tree.children) == 2 for child in tree.children))
    used: dict[Rule, list[Children]] = defaultdict(list)
    by_shape: dict[Shape, list[Tree]] = defaultdict(list)
    for tree in parts:
        by_shape[tree.shape].append(tree)
        if tree.rule:
            used[tree.rule].append(tree.children)
    for rule, chosen in used.items():
        fitting = [s for s in itertools.product(by_shape, repeat=len(rule.operands)) if rule.bind(s) is not None]
        drawn = (tuple(rng.choice(by_shape[shape]) for shape in rng.choice(fitting)) for _ in range(DRAWS))
        known = set(chosen)
        unused = [each for each in dict.fromkeys(drawn) if each not in known]
        yield rule, chosen, [each for each in unused if len(each) == 1 or continued.issuperset(each)]


def _fit_classifier(features: Tensor, used: int) -> Vectors:
    """Logistic regression with dropout, in which the used and the unused weigh the same in all.

    The features are centred. Otherwise an operand that tells nothing would stand in for the bias, and mislead on
    deep trees, whose vectors drift.
    """
    generator = torch.Generator().manual_seed(0)
    signs = torch.where(torch.arange(len(features)) < used, 1.0, -1.0)
    shares = torch.where(signs > 0, 1 / used, 1 / max(len(features) - used, 1))
    mean = features[:used].mean(0)
    centred = (features - mean) / (1 - DROPOUT)
    weights, bias = torch.zeros(mean.shape, requires_grad=True), torch.zeros((), requires_grad=True)
    optimizer = torch.optim.Adam([weights], weight_decay=DECAY)
    optimizer.add_param_group({"params": [bias], "weight_decay": 0})
    for step in range(STEPS):
        for group in optimizer.param_groups:
            group["lr"] = RATE * (1 - step / STEPS)
        kept = torch.rand(features.shape, generator=generator) >= DROPOUT
        logits = (centred * kept * weights).sum((1, 2)) + bias
        optimizer.zero_grad()
        torch.autograd.backward(shares @ torch.nn.functional.softplus(-signs * logits))
        optimizer.step()
    fitted = weights.detach()
    fitted[0, WIDTH] = bias.detach() - (mean * fitted).sum()  # the last entry of every vector is 1
    return fitted.numpy()
