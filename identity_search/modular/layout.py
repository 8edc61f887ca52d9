"""A rule at given sizes, as tables of offsets. One kernel then serves every rule.

    result[o] = sum of left[outer[o, 0] + inner[t, 0]] * right[outer[o, 1] + inner[t, 1]]
                for t in range(outer[o, 2], outer[o, 3])

A unary rule has the constant 1 on its right.
"""

import math
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from identity_search.ir.signature import Shape, Sizes
from identity_search.ops.contraction import Rule

Integers: TypeAlias = NDArray[np.int64]


class SizedRule(NamedTuple):
    """A rule whose letters have been given dimensions."""

    rule: Rule
    dims: Shape
    """The dimension of each of `rule.letters`."""

    def shape_of(self, letters: str) -> Shape:
        return tuple(self.dims[self.rule.letters.index(letter)] for letter in letters)

    @property
    def shape(self) -> Shape:
        return self.shape_of(self.rule.result)

    def products(self, sizes: Sizes) -> int:
        return math.prod(sizes[dim] for dim in self.shape_of(self.rule.result + self.rule.summed))

    def tables(self, sizes: Sizes) -> tuple[Integers, Integers]:
        return _tables(self.rule, tuple(sizes[dim] for dim in self.dims))


class Addition(NamedTuple):
    """The sum of two arrays of one shape. The kernel knows it by its empty inner table."""

    shape: Shape

    def products(self, sizes: Sizes) -> int:
        return math.prod(sizes[dim] for dim in self.shape)

    def tables(self, sizes: Sizes) -> tuple[Integers, Integers]:
        return np.outer(np.arange(self.products(sizes)), [1, 1, 0, 0]), np.empty((0, 2), np.int64)


@lru_cache(maxsize=64)
def _tables(rule: Rule, lengths: tuple[int, ...]) -> tuple[Integers, Integers]:
    length = dict(zip(rule.letters, lengths, strict=True))

    def table(letters: str, columns: int) -> tuple[Integers, Integers]:
        shape = [length[letter] for letter in letters]
        positions = np.indices(shape).reshape(len(shape), math.prod(shape))
        offsets = np.zeros((math.prod(shape), columns), np.int64)
        for side, operand in enumerate(rule.operands):
            for axis, letter in enumerate(operand):
                if letter in letters:
                    stride = math.prod(length[later] for later in operand[axis + 1 :])
                    offsets[:, side] += stride * positions[letters.index(letter)]
        return offsets, positions

    (outer, positions), (inner, _) = table(rule.result, 4), table(rule.summed, 2)
    at = {letter: positions[rule.result.index(letter)] for letter in rule.result}
    outer[:, 3] = len(inner)
    for axis, letter in enumerate(rule.result):
        outer[positions[axis] != at[letter], 3] = 0
    if rule.where:
        low, relation, high = rule.where
        gap = int(relation == "<")
        if low not in at:
            outer[:, 3] = at[high] + 1 - gap
        elif high not in at:
            outer[:, 2] = at[low] + gap
        else:
            outer[at[low] + gap > at[high], 3] = 0
    return outer, inner
