"""The TreeRNN: a vector for each tree, from its rule and its children's vectors, computed a level at a time."""

import itertools
from abc import ABC, abstractmethod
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


class TreeRnn(nn.Module, ABC):
    """Gives each tree a state, which starts with its vector and a 1. `cells.py` has the subclasses."""

    leaves: nn.Parameter
    """For each input, what `_combine` gives for a rule."""
    axes: nn.Parameter
    """A bias for each axis and dimension, which tells `i->ij` over n from the same over m."""

    def __init__(self, rules: Sequence[Rule], cell: str) -> None:
        super().__init__()
        self.cell = cell
        self.rules = {rule: number for number, rule in enumerate(rules)}
        self.weights = nn.ParameterList()

    def forward(self, forest: Forest, roots: NDArray[np.intp], known: Mapping[Tree, Tensor] | None = None) -> Tensor:
        """The states of these rows of the forest. Only their own subtrees are computed, down to `known` ones."""
        needed = np.zeros(len(forest.nodes), bool)
        needed[roots] = needed[: len(forest.lowest)] = True
        for level in reversed(forest.levels):
            needed[forest.children[level][needed[level]]] = True
        place = np.cumsum(needed) - 1

        axes = torch.from_numpy(forest.axes)
        positions = [MAX_INPUTS if tree.input is None else tree.input for tree in forest.lowest]
        states = self._activate(self.leaves[positions], axes[: len(positions)] @ self.axes)
        if known:
            states = torch.stack([known.get(t, state) for t, state in zip(forest.lowest, states, strict=True)])
        for level in forest.levels:
            here = level.start + np.flatnonzero(needed[level])
            if len(here):
                numbers, counts = np.unique(forest.rule[here], return_counts=True)
                sides = (torch.from_numpy(place[side]) for side in forest.children[here].T)
                groups = (torch.split(states.index_select(0, side), counts.tolist()) for side in sides)
                raw = [self._combine(forest.rules[n], *pair) for n, *pair in zip(numbers, *groups, strict=True)]
                states = torch.cat([states, self._activate(torch.cat(raw), axes[here] @ self.axes)])
        return states[place[roots]]

    @abstractmethod
    def _combine(self, rule: Rule | None, left: Tensor, right: Tensor) -> Tensor:
        """The part of the cell that depends on the rule. A single operand is given as both."""

    @abstractmethod
    def _activate(self, raw: Tensor, bias: Tensor) -> Tensor:
        """The part that all rules share, which gives the states."""
