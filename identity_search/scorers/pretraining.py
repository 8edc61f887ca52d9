"""Teach a TreeRNN to sort trees into their classes, adding one degree at a time."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from identity_search.budget import Budget
from identity_search.ir.graph import postorder
from identity_search.ir.tree import Tree
from identity_search.ops.contraction import Rule
from identity_search.scorers.cells import untrained_network
from identity_search.scorers.classes import Classes, Dataset, Labelled
from identity_search.scorers.treernn import WIDTH, Forest, TreeRnn, one_thread

BATCH = 256
"""Trees in one step. Each rule at each level is one call into torch, which many trees then share."""
RATE, SOFTMAX_RATE = 0.01, 0.05
"""Adam's peak rates for the network and for the classes' vectors.

Those are new at each stage, and have further to go.
"""
WARM_UP = 10
"""Steps over which the rates rise, so that a new softmax does not undo what earlier stages taught."""
SHARPNESS = 2.5
"""The length of a class's vector in the softmax. It is fixed, so that only directions tell classes apart."""
STEPS_PER_ROOT = 3.0
"""A stage takes this many steps, times the square root of its number of trees."""
BALANCE = 0.3
"""A tree is drawn in inverse proportion to this power of its degree's count, or the low degrees would be forgotten."""
CLASSES = {2: 50, 3: 150, 4: 300}
"""How many classes of each degree a scorer's network is pretrained on. That takes some seconds."""
EFFORT = 2000
"""Applications tried in each round of making classes, which is several for each class that is wanted."""
MAX_BINARY_RULES = 16
"""Each takes WIDTH³ weights."""


def new_network(
    leaves: Sequence[Tree], rules: Sequence[Rule], cell: str, seed: int, budget: Budget
) -> tuple[TreeRnn, dict[int, tuple[int, float]]]:
    """A network for a scorer, and by degree its number of classes and its accuracy."""
    axes = max(2, *(len(tree.shape) for tree in leaves))
    flat = [rule for rule in rules if max(map(len, [*rule.operands, rule.result])) <= axes]
    surplus = [rule for rule in flat if len(rule.operands) == 2][MAX_BINARY_RULES:]
    network = untrained_network([rule for rule in flat if rule not in surplus], cell, seed)
    budget.report("sorting small trees into classes")
    classes = Classes(leaves, [rule for rule in network.rules if not rule.where], seed, EFFORT, budget)
    datasets = {degree: each for degree, count in CLASSES.items() if (each := classes.dataset(degree, count)).classes}
    accuracy = pretrain(network, list(datasets.values()), seed, budget) if datasets else []
    return network, {d: (each.classes, right) for (d, each), right in zip(datasets.items(), accuracy, strict=True)}


def pretrain(network: TreeRnn, datasets: Sequence[Dataset], seed: int, budget: Budget) -> list[float]:
    """Train in place, lowest degree first, and return each dataset's accuracy on its held-out trees at the end.

    One softmax covers the classes of all degrees so far. Of a frozen network, only the softmax is fitted.
    """
    forest = Forest(postorder(example.tree for each in datasets for example in (*each.train, *each.test)))
    starts = np.cumsum([0, *(each.classes for each in datasets)]).tolist()
    rng = np.random.default_rng(seed)

    def arrays(parts: Sequence[Sequence[Labelled]], first: int = 0) -> tuple[np.ndarray, Tensor]:
        labels = [start + example.label for start, part in zip(starts[first:], parts, strict=False) for example in part]
        return forest.rows([example.tree for part in parts for example in part]), torch.tensor(labels)

    with one_thread():
        for stage in range(1, len(datasets) + 1):
            parts = [each.train for each in datasets[:stage]]
            rows, labels = arrays(parts)
            shares = np.concatenate([np.full(len(part), len(part) ** -BALANCE) for part in parts])
            with torch.no_grad():
                sums = torch.zeros(starts[stage], WIDTH).index_add_(0, labels, network(forest, rows)[:, :WIDTH])
            centres = torch.nn.Parameter(normalize(sums))
            groups = [{"params": network.parameters(), "lr": RATE}, {"params": [centres], "lr": SOFTMAX_RATE}]
            optimizer = torch.optim.Adam(groups, betas=(0.9, 0.98), fused=True)
            steps = round(STEPS_PER_ROOT * len(rows) ** 0.5)
            for step, batch in enumerate(rng.choice(len(rows), (steps, BATCH), p=shares / shares.sum())):
                budget.tick()
                budget.report(f"pretraining on {starts[stage]:,} classes, step {step + 1} of {steps}")
                for group, rate in zip(optimizer.param_groups, (RATE, SOFTMAX_RATE), strict=True):
                    group["lr"] = rate * min((step + 1) / WARM_UP, 1, 2 * (1 - step / steps))
                optimizer.zero_grad()
                torch.autograd.backward(cross_entropy(_logits(network(forest, rows[batch]), centres), labels[batch]))
                torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimizer.step()
        with torch.no_grad():
            tests = [arrays([each.test], number) for number, each in enumerate(datasets)]
            hits = [_logits(network(forest, rows), centres).argmax(1) == labels for rows, labels in tests]
    return [int(each.sum()) / len(each) for each in hits]


def _logits(vectors: Tensor, centres: Tensor) -> Tensor:
    return vectors[:, :WIDTH] @ (SHARPNESS * normalize(centres)).T
