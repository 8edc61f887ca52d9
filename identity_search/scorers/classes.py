"""The TreeRNN's dataset: small trees, grouped into classes of equal value by their fingerprints.

Leaves and rules go in, and labelled trees come out. `sum(A)`, `sum(A.T)` and `sum(A @ ones)` get the same label.
"""

import itertools
import random
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from identity_search.budget import Budget
from identity_search.ir.signature import Shape, extents
from identity_search.ir.tree import Tree, apply
from identity_search.modular.evaluate import Evaluator
from identity_search.modular.field import balanced_residues, primes
from identity_search.ops.contraction import Rule

TREES_PER_CLASS = 15
"""At most. The paper's classes have 10 to 14 on average."""
HELD_OUT = 5
"""One tree in five is held out, and so a class needs five."""
MAX_EXTRA_SIZE = 6
"""How many more applications than the smallest of its class a tree may have."""
UNARY_ROUNDS = 4
"""Enough to sum a matrix twice, repeat the sum, and see what that gives."""
SAMPLES = 3
"""Enough that no two classes collide, by the bound in `modular.field`."""

Spelling: TypeAlias = tuple[int, ...]


class Labelled(NamedTuple):
    tree: Tree
    label: int


@dataclass(frozen=True)
class Dataset:
    """The classes of one degree, each split 80/20."""

    classes: int
    train: list[Labelled]
    test: list[Labelled]


class _Way(NamedTuple):
    """One way to make a class: a rule on other classes. A class is known by its smallest tree."""

    size: int
    rule: Rule
    operands: tuple[Tree, ...]
    shape: Shape


class Classes:
    """Grows classes degree by degree. It tries the `effort` smallest applications in each round."""

    def __init__(self, leaves: Sequence[Tree], rules: Sequence[Rule], seed: int, effort: int, budget: Budget) -> None:
        self._rules, self._effort, self._budget = rules, effort, budget
        self._random = random.Random(seed)
        self._prime = next(primes(seed))
        self._dims = tuple(sorted({dim for tree in leaves for dim in tree.shape}))
        self._sizes = tuple(range(4, 5 + max(self._dims, default=0)))
        shapes = {tree.input: tree.shape for tree in leaves if tree.input is not None}
        rng = np.random.default_rng(seed)
        self._inputs = tuple(
            balanced_residues(
                rng.integers(self._prime, size=(*extents(shapes.get(at, ()), self._sizes), SAMPLES)), self._prime
            )
            for at in range(max(shapes) + 1)
        )
        self._size = dict.fromkeys(leaves, 0)
        self._ways: dict[Tree, list[_Way]] = defaultdict(list)
        self._by_value = {
            value: (tree, scale) for tree, (value, scale) in zip(leaves, self._fingerprints(leaves), strict=True)
        }
        self._trees: dict[tuple[Tree, int], list[Tree]] = {}
        self._forms: dict[Tree, Spelling] = {}
        self._factors: dict[Hashable, int] = {}
        self._trained: set[Spelling] = set()
        self._held: set[Spelling] = set()
        self._levels = [[], self._close_under_unary(list(leaves))]

    def dataset(self, degree: int, count: int) -> Dataset:
        """Up to `count` classes, drawn at random from those of any shape that have enough trees.

        A held-out tree is no part of any training tree, in this dataset or another from the same object.
        """
        while len(self._levels) <= degree:
            self._levels.append(self._close_under_unary(self._admit(self._products(len(self._levels)))))
        train: list[Labelled] = []
        test: list[Labelled] = []
        label = 0
        for smallest in self._random.sample(self._levels[degree], len(self._levels[degree])):
            self._budget.tick()
            sizes = range(self._size[smallest], self._size[smallest] + MAX_EXTRA_SIZE + 1)
            spellings = (tree for size in sizes for tree in self._of_size(smallest, size))
            trees = self._distinct(tree for tree in spellings if self._held.isdisjoint(self._parts(tree)))
            self._random.shuffle(trees)
            inside = set().union(*(self._parts(child) for tree in trees for child in tree.children))
            free = [tree for tree in trees if (form := self._form(tree)) not in self._trained and form not in inside]
            if len(trees) >= HELD_OUT and len(free) >= (share := round(len(trees) / HELD_OUT)):
                held, kept = free[:share], [tree for tree in trees if tree not in free[:share]]
                self._held.update(map(self._form, held))
                self._trained.update(*map(self._parts, kept))
                test += [Labelled(tree, label) for tree in held]
                train += [Labelled(tree, label) for tree in kept]
                if (label := label + 1) == count:
                    break
        return Dataset(label, train, test)

    def _products(self, degree: int) -> list[_Way]:
        groups: list[dict[tuple[int, Shape], list[Tree]]] = [defaultdict(list) for _ in range(degree)]
        for tree in itertools.chain(*self._levels):
            groups[tree.degree][self._size[tree], tree.shape].append(tree)
        blocks = [
            (size + other + 1, rule, result, left, right)
            for part in range(1, degree)
            for ((size, shape), left), ((other, second), right) in itertools.product(
                groups[part].items(), groups[degree - part].items()
            )
            for rule in self._rules
            if len(rule.operands) == 2
            for result in _results(rule, (shape, second), self._dims)
        ]
        ways = (
            _Way(size, rule, pair, result)
            for size, rule, result, left, right in sorted(blocks, key=lambda block: block[0])
            for pair in itertools.product(left, right)
            if len(set(rule.operands)) > 1 or pair[0].key <= pair[1].key
        )
        return list(itertools.islice(ways, self._effort))

    def _close_under_unary(self, level: list[Tree]) -> list[Tree]:
        """Add what the rules of one operand make of these classes."""
        fresh = level
        for _ in range(UNARY_ROUNDS):
            ways = (
                _Way(self._size[tree] + 1, rule, (tree,), result)
                for tree in fresh
                for rule in self._rules
                if len(rule.operands) == 1
                for result in _results(rule, (tree.shape,), self._dims)
            )
            fresh = self._admit(list(itertools.islice(ways, self._effort)))
            level = level + fresh
        return level

    def _admit(self, ways: list[_Way]) -> list[Tree]:
        """File each application under its class, and return the new classes. A multiple of a class is dropped."""
        if not ways:
            return []
        trees = [apply(way.rule, *way.operands, shape=way.shape) for way in ways]
        fresh = []
        for way, tree, (value, scale) in zip(ways, trees, self._fingerprints(trees), strict=True):
            smallest, its_scale = self._by_value.setdefault(value, (tree, scale))
            if smallest not in self._size:
                self._size[smallest] = way.size
                fresh.append(smallest)
            if scale == its_scale:
                self._size[smallest] = min(self._size[smallest], way.size)
                self._ways[smallest].append(way)
        return fresh

    def _fingerprints(self, trees: Sequence[Tree]) -> Iterator[tuple[Hashable, int]]:
        """Each tree's values divided by the first that is not zero, so that multiples are equal; and that divisor."""
        results = Evaluator(trees).run(self._inputs, self._sizes, self._prime, self._budget)
        for tree, values in zip(trees, results, strict=True):
            entries = values.astype(np.int64).ravel()
            scale = int(entries[(entries != 0).argmax()]) % self._prime
            yield (tree.shape, (entries * pow(scale or 1, -1, self._prime) % self._prime).tobytes()), scale

    def _of_size(self, smallest: Tree, size: int) -> list[Tree]:
        """Some trees of this class with exactly `size` applications."""
        if size < self._size[smallest]:
            return []
        if (smallest, size) not in self._trees:
            self._trees[smallest, size] = self._distinct(self._spellings(smallest, size)) if size else [smallest]
        return self._trees[smallest, size]

    def _spellings(self, smallest: Tree, size: int) -> Iterator[Tree]:
        choices = []
        for way in self._ways[smallest]:
            first, *rest = way.operands
            shares = range(self._size[first], size - self._size[rest[0]]) if rest else [size - 1]
            for share in shares:
                pools = [self._of_size(first, share), *(self._of_size(other, size - 1 - share) for other in rest)]
                choices += [(way, children) for children in itertools.product(*pools)]
        for way, children in self._random.sample(choices, len(choices)):
            if not (_is_transpose(way.rule) and children[0].rule == way.rule):
                flipped = len(set(way.rule.operands)) == 1 and self._random.random() < 0.5
                yield apply(way.rule, *(children[::-1] if flipped else children), shape=way.shape)

    def _distinct(self, trees: Iterator[Tree]) -> list[Tree]:
        kept: dict[Hashable, Tree] = {}
        for tree in trees:
            kept.setdefault(self._form(tree), tree)
            if len(kept) == TREES_PER_CLASS:
                break
        return list(kept.values())

    def _parts(self, tree: Tree) -> list[Spelling]:
        return [self._form(tree), *(form for child in tree.children for form in self._parts(child))]

    def _form(self, tree: Tree) -> Spelling:
        """The factors of an elementwise product, numbered and sorted, so that their order and grouping are lost."""
        if tree not in self._forms:
            forms = [self._form(child) for child in tree.children]
            if tree.rule and tree.rule.operands == (tree.rule.result,) * 2:
                self._forms[tree] = tuple(sorted(forms[0] + forms[1]))
            else:
                factor = (tree.rule, tree.input, tree.shape, *forms)
                self._forms[tree] = (self._factors.setdefault(factor, len(self._factors)),)
        return self._forms[tree]


@cache
def _results(rule: Rule, operands: tuple[Shape, ...], dims: Shape) -> list[Shape]:
    """Empty if the operands do not fit, and several if the rule repeats along a new axis."""
    shapes = itertools.product(dims, repeat=len(rule.result)) if rule.bind(operands) is not None else ()
    return [shape for shape in shapes if rule.bind(operands, shape) is not None]


def _is_transpose(rule: Rule) -> bool:
    return len(rule.operands) == 1 and not rule.where and sorted(rule.operands[0]) == sorted(rule.result)
