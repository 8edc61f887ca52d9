"""The frontier when every application ties: all of them, in blocks, with no list of pairs."""

from collections import defaultdict
from collections.abc import Iterator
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

    def grow(self, degree: int, orders: int) -> Iterator[None]:
        """Build every tree of this total degree and number of ordered rules. All lower levels must be complete."""
        level = (degree, orders)
        if level in self._levels:
            return
        space = self.bank.space
        blocks = list(self._unary(self._levels.get((degree, orders - 1), {}), orders))
        for (low, few), groups in self._levels.items():
            blocks += self._binary(groups, self._levels.get((degree - low, orders - few), {}))
        found: dict[int, list[Integers]] = defaultdict(list)
        for node, kind in enumerate(self._leaves):
            if (sum(space.kinds[kind].degree), 0) == level and space.fits(space.kinds[kind].degree):
                found[kind].append(np.array([node]))

        whole: dict[int, list[Integers]] = defaultdict(list)
        while blocks or found:
            for block in sorted(blocks, key=lambda block: space.prices[block.operation]):
                start = self.bank.count
                yield from self._evaluate(block)
                if self.bank.count > start:
                    found[block.kind].append(np.arange(start, self.bank.count))
            fresh = self._living(found)
            found.clear()
            for kind, nodes in fresh.items():
                whole[kind].append(nodes)
            constants = self._living(whole) if level == (0, 0) else self._levels[0, 0]
            blocks = [*self._unary(fresh, orders), *self._binary(fresh, constants), *self._binary(constants, fresh)]
        self._levels[level] = self._living(whole)

    def _living(self, groups: dict[int, list[Integers]]) -> Groups:
        joined = {kind: np.concatenate(parts) for kind, parts in groups.items()}
        living = {kind: nodes[self.bank.kinds[nodes] != REPLACED] for kind, nodes in joined.items()}
        return {kind: nodes for kind, nodes in living.items() if len(nodes)}

    def _unary(self, groups: Groups, orders: int) -> Iterator[_Block]:
        space = self.bank.space
        for operand, nodes in groups.items():
            for operation in space.fitting(space.kinds[operand].shape):
                kind = space.result(operation, operand)
                if kind is not None and space.kinds[kind].orders == orders:
                    yield _Block(operation, kind, nodes, np.zeros(1, np.int64))

    def _binary(self, lefts: Groups, rights: Groups) -> Iterator[_Block]:
        space = self.bank.space
        for left, left_nodes in lefts.items():
            for right, right_nodes in rights.items():
                for operation in space.fitting(space.kinds[left].shape, space.kinds[right].shape):
                    first, second = space.operations[operation].rule.operands
                    if (first != second or left <= right) and (
                        kind := space.result(operation, left, right)
                    ) is not None:
                        yield _Block(operation, kind, left_nodes, right_nodes)

    def _evaluate(self, block: _Block) -> Iterator[None]:
        batch = self.bank.batch(block.operation)
        rows = max(1, batch // len(block.right))
        for row in range(0, len(block.left), rows):
            for column in range(0, len(block.right), batch):
                left, right = block.left[row : row + rows], block.right[column : column + batch]
                lefts, rights = left.repeat(len(right)), right[None].repeat(len(left), 0).ravel()
                self.bank.apply(block.operation, lefts, rights, np.full(len(lefts), block.kind))
                yield
