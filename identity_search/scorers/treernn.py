"""The TreeRNN: a vector for each tree, from its rule and its children's vectors, computed a level at a time."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from identity_search.ir.signature import MAX_INPUTS
from identity_search.ir.tree import Tree
from identity_search.ops.contraction import Rule

WIDTH = 30
"""The length of a tree's vector, as in the paper. Stored networks have it too."""
AXES, DIMS = 3, 8
"""The axes and dimensions that a stored network tells apart."""
NOISE = 0.1
"""Of the first weights: enough to tell rules apart, while each still hands on most of its operand."""
CELLS = ("linear", "relu")
"""`relu` is the paper's cell. `linear` has no ReLU, like the operations that it imitates, and learns better."""


@contextmanager
def one_thread() -> Iterator[None]:
    """The tensors are too small to gain from threads, and sums in a fixed order make runs repeat."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Forest:
    """Trees as arrays, with each distinct subtree once, sorted by level and then by rule.

    `trees` come children first. The lowest level holds the leaves, and the children that are not among the trees.
    """

    def __init__(self, trees: Sequence[Tree]) -> None:
        height: dict[Tree, int] = {}
        for tree in trees:
            for child in tree.children:
                height.setdefault(child, 0)
            height[tree] = 1 + max((height[child] for child in tree.children), default=-1)
        rules = {rule: number for number, rule in enumerate(dict.fromkeys(tree.rule for tree in height))}
        self.rules = list(rules)
        self.nodes = sorted(height, key=lambda tree: (height[tree], rules[tree.rule]))
        self.row = {tree: row for row, tree in enumerate(self.nodes)}
        self.rule = np.array([rules[tree.rule] for tree in self.nodes])
        ends = np.cumsum(np.bincount(list(height.values()))).tolist()
        self.levels = [slice(*pair) for pair in itertools.pairwise(ends)]
        self.lowest = self.nodes[: ends[0]]
        self.children = np.zeros((len(self.nodes), 2), np.intp)
        self.axes = np.zeros((len(self.nodes), AXES * DIMS), np.float32)
        for row, tree in enumerate(self.nodes):
            if height[tree]:
                self.children[row] = self.row[tree.children[0]], self.row[tree.children[-1]]
            for axis, dim in enumerate(tree.shape):
                self.axes[row, axis % AXES * DIMS + dim % DIMS] = 1

    def rows(self, trees: Sequence[Tree]) -> NDArray[np.intp]:
        return np.array([self.row[tree] for tree in trees], np.intp)


class TreeRnn(nn.Module):
    """An input is a vector, a rule of one operand is a matrix, and a rule of two is a 3-way tensor.

    Each starts at the identity plus noise. A bias for each axis and dimension tells `i->ij` over n from the same
    over m. Every vector is scaled to unit mean square, so that depth neither blows it up nor fades it.
    """

    def __init__(self, rules: Sequence[Rule], cell: str, seed: int) -> None:
        super().__init__()
        if cell not in CELLS:
            raise ValueError(f"unknown cell {cell!r}")
        self.cell = cell
        self.rules = {rule: number for number, rule in enumerate(rules)}
        generator = torch.Generator().manual_seed(seed)

        def noise(*shape: int) -> Tensor:
            return NOISE * torch.randn(shape, generator=generator)

        self.leaves = nn.Parameter(1 + 3 * noise(MAX_INPUTS + 1, WIDTH))
        self.axes = nn.Parameter(noise(AXES * DIMS, WIDTH))
        self.weights = nn.ParameterList()
        for rule in rules:
            arity = len(rule.operands)
            weight = noise(*[WIDTH + 1] * arity, WIDTH) / WIDTH ** (arity / 2)
            weight[(torch.arange(WIDTH),) * (arity + 1)] += 1
            self.weights.append(nn.Parameter(weight.flatten(1)))

    def forward(self, forest: Forest, roots: NDArray[np.intp], known: Mapping[Tree, Tensor] | None = None) -> Tensor:
        """The vectors of these rows of the forest. Only their own subtrees are computed, down to `known` ones."""
        needed = np.zeros(len(forest.nodes), bool)
        needed[roots] = needed[: len(forest.lowest)] = True
        for level in reversed(forest.levels):
            needed[forest.children[level][needed[level]]] = True
        place = np.cumsum(needed) - 1

        positions = [MAX_INPUTS if tree.input is None else tree.input for tree in forest.lowest]
        vectors = self._finish_vector(self.leaves[positions], forest.axes[: len(positions)])
        if known:
            vectors = torch.stack([known.get(t, vector) for t, vector in zip(forest.lowest, vectors, strict=True)])
        for level in forest.levels:
            here = level.start + np.flatnonzero(needed[level])
            if len(here):
                numbers, counts = np.unique(forest.rule[here], return_counts=True)
                sides = (torch.from_numpy(place[side]) for side in forest.children[here].T)
                groups = (torch.split(vectors.index_select(0, side), counts.tolist()) for side in sides)
                raw = [self._combine(forest.rules[n], *pair) for n, *pair in zip(numbers, *groups, strict=True)]
                vectors = torch.cat([vectors, self._finish_vector(torch.cat(raw), forest.axes[here])])
        return vectors[place[roots]]

    def _combine(self, rule: Rule | None, left: Tensor, right: Tensor) -> Tensor:
        """A rule that the network has no weights for hands on the sum of its operands."""
        if rule not in self.rules or rule is None:
            return (left + right)[:, :WIDTH]
        raw: Tensor = left @ self.weights[self.rules[rule]]
        return (raw.view(-1, WIDTH + 1, WIDTH) * right[:, :, None]).sum(1) if len(rule.operands) == 2 else raw

    def _finish_vector(self, raw: Tensor, axes: NDArray[np.float32]) -> Tensor:
        """A last entry of 1 gives the next matrix or tensor its terms of lower degree."""
        raw = raw + torch.from_numpy(axes) @ self.axes
        scaled = nn.functional.rms_norm(raw.relu() if self.cell == "relu" else raw, (WIDTH,), eps=1e-6)
        return nn.functional.pad(scaled, (0, 1), value=1.0)
