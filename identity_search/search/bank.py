"""The trees that a search has built, stored as rows of arrays and known by their row numbers, the *nodes*.

A candidate goes in as an operation and two nodes, and is evaluated on a few random inputs. It becomes a node only if
no tree so far has proportional values at as low a cost: `sum(A.T)` is dropped once `sum(A)` is there.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from identity_search.budget import Budget
from identity_search.errors import NotFound
from identity_search.ir.signature import Shape, Sizes, extents
from identity_search.ir.target import Residues
from identity_search.ir.tree import ONE, Tree, apply, leaf
from identity_search.modular.draw import uniform_inputs
from identity_search.modular.evaluate import Steps
from identity_search.modular.field import MAX_PRODUCTS, balanced_residues
from identity_search.modular.fingerprint import (
    ADDRESS,
    COLUMNS,
    KIND,
    LEFT,
    OPERATION,
    PEAK,
    RIGHT,
    SAMPLES,
    BankRows,
    Pool,
    file_away,
    fill_values,
    fingerprint,
    rehash,
)
from identity_search.modular.layout import Integers, SizedRule
from identity_search.ops.contraction import LETTERS, Rule
from identity_search.search.space import Kind, Space

BATCH = 1 << 16
"""The most candidates in one call of `apply`."""
_BATCH_ENTRIES = 16 * BATCH
"""And the most entries of their results, so that a call on large arrays is no longer than one on 4×4 matrices."""
_SHARED_BATCH = 1 << 12
"""Fewer candidates than this are done before a second thread has woken."""
_PLAIN_SIZE = 4
"""At 3, the identities of 3×3 matrices would merge trees of the degrees that are searched."""
_CONSTRAINED_SIZE = 5
"""A symmetric, hollow or centered input has about the freedom of a plain one that is smaller by 1."""
_ORDERED_SIZE = 6
"""Room for the five increasing indices that the exhaustive search can reach, and one more."""
_BINARY_SIZE = 10
"""An entry holds one bit, so it takes many to tell trees apart."""
_MOST_GROWTH = 1 << 22
"""Rows added to an array beyond those needed: a quarter more, but no more than this, which is about 100 MB."""
_REHASHED = 1 << 20
"""Rows of the hash table moved between two looks at the clock."""


def fingerprint_sizes(space: Space, floor: Sizes) -> Sizes:
    """Small, for speed, but large enough to tell apart the trees that a search can reach.

    A chain of k increasing indices is zero below the size k, so an ordered dimension goes past the target's `floor`.
    """
    axes = max(1, space.most_axes, *(len(each.shape) for each in space.signature.inputs))
    largest = max(size for size in range(MAX_PRODUCTS + 1) if size**axes <= MAX_PRODUCTS)
    sizes = [_PLAIN_SIZE] * len(space.signature.dims)
    for dim in space.ordered:
        sizes[dim] = max(_ORDERED_SIZE, min(floor[dim] + 2, largest))
    for declared in space.signature.inputs:
        least = _BINARY_SIZE if declared.binary else _CONSTRAINED_SIZE if declared.properties else _PLAIN_SIZE
        for dim in declared.shape:
            sizes[dim] = max(sizes[dim], least)
    return tuple(sizes)


class Bank:
    """Node 0 is the constant 1, and the inputs follow. A unary application has node 0 on its right."""

    def __init__(self, space: Space, prime: int, seed: int, budget: Budget, floor: Sizes = ()) -> None:
        """`floor` is where the target is first not zero. It matters only in ordered dimensions."""
        self.space = space
        self.count = 0
        self.candidates = 0
        self._prime = prime
        self._budget = budget
        self._sizes = fingerprint_sizes(space, floor)
        self._rng = np.random.default_rng(seed)
        self._top = 0
        self._nodes = np.zeros((256, COLUMNS), np.int32)
        self._pool = np.zeros((4096, SAMPLES), np.float32)
        self._table = np.zeros((1024, 2), np.int64)
        self._projections: dict[Shape, tuple[Pool, int]] = {}
        self._tables = cache(lambda operation, sizes=self._sizes: operation.tables(sizes))

        inputs = space.signature.inputs
        self._trees = dict(enumerate([ONE, *(leaf(position, each.shape) for position, each in enumerate(inputs))]))
        drawn = uniform_inputs(space.signature, self._sizes, prime, self._rng, range(1, 1 + SAMPLES))
        for tree, values in zip(self._trees.values(), (np.ones(SAMPLES), *drawn), strict=True):
            degree = tuple(int(position == tree.input) for position in range(len(inputs)))
            self._add_leaf(Kind(tree.shape, degree, (0,) * len(tree.shape), 0, tree is not ONE), values)

    @property
    def kinds(self) -> BankRows:
        """The kind of each node, or REPLACED. A view, which the next `apply` invalidates."""
        return self._nodes[: self.count, KIND]

    def price(self, node: int) -> int:
        return int(self._nodes[node, PEAK])

    def apply(self, operation: int, left: Integers, right: Integers, kinds: Integers) -> Integers:
        """Evaluate candidates and look them up. Returns the positions of those that became the newest nodes."""
        self._budget.tick()
        self.candidates += len(left)
        made = self.space.operations[operation]
        outer, inner = self._tables(made)
        self._make_room(len(left), len(left) * len(outer))
        sources = self._file(made, operation, self.space.prices[operation], left, right, kinds)

        def fill(part: slice) -> None:
            span = self.count + part.start, self.count + part.stop
            fill_values(self._pool, self._nodes, *span, outer, inner, float(self._prime))

        self._share(fill, len(sources))
        self.count += len(sources)
        self._top += len(sources) * len(outer)
        return sources

    def batch(self, operation: int) -> int:
        """How many candidates of this operation to evaluate at a time."""
        return max(1, min(BATCH, _BATCH_ENTRIES // len(self._tables(self.space.operations[operation])[0])))

    def tree(self, node: int) -> Tree:
        stack = [node]
        while node not in self._trees:
            number, *operands = self._nodes[stack[-1], OPERATION : RIGHT + 1].tolist()
            if waiting := [child for child in operands if child not in self._trees]:
                stack.append(waiting[0])
                continue
            operation = self.space.operations[number]
            children = [self._trees[child] for child in operands[: len(operation.rule.operands)]]
            self._trees[stack.pop()] = apply(operation.rule, *children, shape=operation.shape)
        return self._trees[node]

    def steps(self, roots: Integers) -> Steps:
        """These nodes in the evaluator's form, with no Python object for each."""
        leaves = [(position, each.shape) for position, each in enumerate(self.space.signature.inputs)]
        first = 1 + len(leaves)
        needed = np.zeros(self.count, bool)
        needed[:first] = True
        layer = roots
        while len(layer := np.unique(layer[~needed[layer]])):
            needed[layer] = True
            layer = self._nodes[layer, LEFT : RIGHT + 1].ravel().astype(np.int64)
        nodes = np.flatnonzero(needed)
        rows = self._nodes[nodes[first:]]
        used, operations = np.unique(rows[:, OPERATION], return_inverse=True)
        code = np.column_stack([operations, np.searchsorted(nodes, rows[:, LEFT : RIGHT + 1])])
        return Steps(leaves, [self.space.operations[number] for number in used], code, np.searchsorted(nodes, roots))

    def _file(
        self, operation: SizedRule, number: int, price: int, left: Integers, right: Integers, kinds: Integers
    ) -> Integers:
        """Enter the new candidates in the table and the nodes, and return their positions."""
        outer, inner = self._tables(operation)
        constants = (outer, inner, float(self._prime), *self._projection(operation))
        keys, sources = np.empty((2, len(left)), np.int64)

        def name(part: slice) -> None:
            fingerprint(self._pool, self._nodes, left[part], right[part], *constants, keys[part])

        self._share(name, len(left))
        place = (self._table, self._nodes, self.count, self._top, len(outer))
        return sources[: file_away(*place, number, price, left, right, kinds, keys, sources)]

    def _share(self, work: Callable[[slice], None], count: int) -> None:
        self._budget.map(work, _slices(count, max(_SHARED_BATCH, -(-count // self._budget.jobs))))

    def _projection(self, operation: SizedRule) -> tuple[Pool, int]:
        shape = operation.shape
        if shape not in self._projections:
            # Each sample has its own coefficients, or all constant arrays would look proportional.
            drawn = self._rng.integers(1, self._prime, size=(math.prod(extents(shape, self._sizes)), SAMPLES))
            self._projections[shape] = (
                balanced_residues(drawn, self._prime).astype(np.float32),
                int(self._rng.integers(1 << 62)),
            )
        return self._projections[shape]

    def _add_leaf(self, kind: Kind, values: Residues) -> None:
        """A leaf is always kept, even if a few binary samples make it look like another."""
        rows = values.reshape(-1, SAMPLES)
        self._make_room(1, len(rows))
        self._pool[self._top : self._top + len(rows)] = rows
        self._nodes[self.count, ADDRESS] = self._top
        letters = LETTERS[: len(kind.shape)]
        same = SizedRule(Rule.parse(f"{letters}->{letters}"), kind.shape)
        node, one, kinds = (np.array([number]) for number in (self.count, 0, self.space.number(kind)))
        self._file(same, 0, 0, node, one, kinds)
        self._nodes[self.count, KIND] = kinds[0]
        self.count += 1
        self._top += len(rows)

    def _make_room(self, nodes: int, rows: int) -> None:
        if self._top + rows > np.iinfo(self._nodes.dtype).max:
            raise NotFound("memory", "memory ran out: a bank holds at most 34 GB of values")
        for array, needed in ((self._nodes, self.count + nodes), (self._pool, self._top + rows)):
            if needed > len(array):
                length = needed + min(needed // 4, _MOST_GROWTH)
                self._budget.reserve((length - len(array)) * array[0].nbytes, f"a bank of {self.count:,} trees")
                array.resize((length, array.shape[1]), refcheck=False)
        if 3 * (self.count + nodes) > 2 * len(self._table):  # linear probing slows down past two thirds full
            length = 2 << (self.count + nodes).bit_length()
            self._budget.reserve(16 * length, f"a bank of {self.count:,} trees")
            table = np.zeros((length, 2), np.int64)
            for part in _slices(len(self._table), _REHASHED):
                self._budget.tick()
                rehash(self._table[part], table)
            self._table = table


def _slices(length: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, length)) for start in range(0, length, step))
