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
                for operation in space.fitting(space.kinds[left].shape, space.kinds[right].shape):
                    first, second = space.operations[operation].rule.operands
                    is_mirrored = first == second and left > right
                    if not is_mirrored and (kind := space.result(operation, left, right)) is not None:
                        yield _Block(operation, kind, left_nodes, right_nodes)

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
