"""The search with no scorer: every rule on every pair of trees in the bank, lowest degree first.

The trees of degree 3 come from those of degrees 1 and 2. Pairs go to the bank in blocks, and are never listed.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from identity_search.modular.fingerprint import REPLACED
from identity_search.modular.layout import Integers
from identity_search.search.bank import Bank
from identity_search.search.space import UNTOUCHED, Kind

Groups: TypeAlias = dict[int, Integers]
"""Nodes by kind."""


class _Block(NamedTuple):
    """One operation on every pair of nodes from two groups."""

    operation: int
    kind: int
    left: Integers
    right: Integers


class Exhaustive:
    def __init__(self, bank: Bank) -> None:
        self.bank = bank
        self._levels: dict[tuple[int, int], Groups] = {}
        self._leaves = bank.kinds.tolist()

    def grow(self, degree: int, relations: int) -> Iterator[None]:
        """Build every tree of this total degree and number of relations. All lower levels must be complete."""
        level = (degree, relations)
        if level in self._levels:
            return
        space = self.bank.space
        blocks = list(self._unary(self._levels.get((degree, relations - 1), {}), relations))
        for (low, used), groups in self._levels.items():
            blocks += self._binary(groups, self._levels.get((degree - low, relations - used), {}))
        degrees = [space.kinds[kind].degree for kind in self._leaves]
        leaves = np.flatnonzero([(sum(each), 0) == level and space.fits(each) for each in degrees])
        first, seeds = self.bank.count, leaves

        def since(start: int, seeds: Integers) -> Groups:
            return self._by_kind(np.concatenate([seeds, np.arange(start, self.bank.count)]))

        # Unary rules, and products with constants, stay within the level, so they are applied until nothing is new.
        while blocks or len(seeds):
            start = self.bank.count
            yield from self._evaluate(blocks)
            fresh, seeds = since(start, seeds), seeds[:0]
            constants = since(first, leaves) if level == (0, 0) else self._levels[0, 0]
            blocks = [*self._unary(fresh, relations), *self._binary(fresh, constants), *self._binary(constants, fresh)]
        self._levels[level] = since(first, leaves)

    def _unary(self, groups: Groups, relations: int) -> Iterator[_Block]:
        space = self.bank.space
        for operand, nodes in groups.items():
            for operation in space.fitting(space.kinds[operand].shape):
                kind = space.result(operation, operand)
                if kind is not None and space.kinds[kind].relations == relations:
                    yield _Block(operation, kind, nodes, np.zeros(1, np.int64))

    def _binary(self, lefts: Groups, rights: Groups) -> Iterator[_Block]:
        space = self.bank.space
        for left, left_nodes in lefts.items():
            for right, right_nodes in rights.items():
                for operation in self._operations(space.kinds[left], space.kinds[right]):
                    first, second = space.operations[operation].rule.operands
                    is_mirrored = first == second and left > right
                    if not is_mirrored and (kind := space.result(operation, left, right)) is not None:
                        yield _Block(operation, kind, left_nodes, right_nodes)

    def _operations(self, left: Kind, right: Kind) -> list[int]:
        return self.bank.space.fitting(left.shape, right.shape)

    def _evaluate(self, blocks: list[_Block]) -> Iterator[None]:
        """Cheap operations first, so that few trees are replaced. Small blocks of one operation share a batch."""
        prices = self.bank.space.prices
        ordered = sorted(blocks, key=lambda block: (prices[block.operation], block.operation))
        for operation, group in itertools.groupby(ordered, key=lambda block: block.operation):
            size = self.bank.batch(operation)
            batch, filled = np.empty((3, size), np.int64), 0
            for kind, left, right in _tiles(group, size):
                if filled + left.size * right.size > size:
                    self.bank.apply(operation, *batch[:, :filled])
                    filled = 0
                    yield
                columns = max(left.shape[-1], right.shape[-1])
                start, filled = filled, filled + left.size * right.size
                tile = batch[:, start:filled].reshape(3, -1, columns)
                tile[0], tile[1], tile[2] = left, right, kind
            self.bank.apply(operation, *batch[:, :filled])
            yield

    def _by_kind(self, nodes: Integers) -> Groups:
        """Those that have not been replaced."""
        kinds = self.bank.kinds[nodes]
        order = np.argsort(kinds, kind="stable")
        groups = np.split(nodes[order], np.flatnonzero(np.diff(kinds[order])) + 1) if len(nodes) else []
        return {kind: group for group in groups if (kind := int(self.bank.kinds[group[0]])) != REPLACED}


class MeetInTheMiddle(Exhaustive):
    """Builds the same scalars as inner products of two arrays, and no array above two thirds of their degree.

    A tree of degree d has a subtree that holds between d/3 and 2d/3 of its inputs. The rest of the tree is linear in
    that subtree, so it is an inner product with one array, which the adjoints of its rules build: `sum(A @ B @ C @ D)`
    is the inner product of `B.T @ A.T @ ones` and `C @ D @ ones`. So the rules have to include their adjoints.
    """

    def __init__(self, bank: Bank) -> None:
        super().__init__(bank)
        self._paired: set[tuple[int, int]] = set()

    def grow(self, degree: int, relations: int) -> Iterator[None]:
        most = degree if degree < 2 else 2 * degree // 3
        yield from super().grow(most, relations)
        if degree > most and (degree, relations) not in self._paired:
            blocks: list[_Block] = []
            for low, used in itertools.product(range(degree - most, most + 1), range(relations + 1)):
                blocks += self._pairs(self._levels[low, used], self._levels[degree - low, relations - used])
            yield from self._evaluate(blocks)
            self._paired.add((degree, relations))

    def _operations(self, left: Kind, right: Kind) -> list[int]:
        """A repeat can be moved out of any product, unless that is entrywise and the other side fills its axis."""
        space = self.bank.space
        if UNTOUCHED not in left.links and UNTOUCHED not in right.links:
            return space.fitting(left.shape, right.shape)
        if left.shape != right.shape or (UNTOUCHED, UNTOUCHED) in zip(left.links, right.links, strict=True):
            return []
        return [each for each in space.fitting(left.shape, right.shape) if space.operations[each].rule.is_entrywise]

    def _pairs(self, lefts: Groups, rights: Groups) -> Iterator[_Block]:
        """Another order of the axes gives the same scalars. An axis that only repeats is summed in the other array."""
        space = self.bank.space
        for shape in sorted({space.kinds[kind].shape for kind in lefts}):
            if not shape or list(shape) != sorted(shape):
                continue
            operation = space.inner_product(shape)
            halves = (
                [
                    kind
                    for kind in groups
                    if space.kinds[kind].shape == shape and UNTOUCHED not in space.kinds[kind].links
                ]
                for groups in (lefts, rights)
            )
            for left, right in itertools.product(*halves):
                if left <= right and (kind := space.result(operation, left, right)) is not None:
                    yield _Block(operation, kind, lefts[left], rights[right])


def _tiles(blocks: Iterable[_Block], size: int) -> Iterator[tuple[int, Integers, Integers]]:
    """The blocks, cut into parts of at most `size` pairs.

    The smaller group is a column: the bank is quickest on long runs that share an operand.
    """
    for _, kind, left, right in blocks:
        few, many = sorted((left, right), key=len)
        rows = max(1, size // len(many))
        for row, column in itertools.product(range(0, len(few), rows), range(0, len(many), size)):
            down, across = few[row : row + rows, None], many[column : column + size]
            yield (kind, down, across) if few is left else (kind, across, down)
