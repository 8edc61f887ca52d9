"""Values of terms, which are products of trees, and of their weighted sums."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from identity_search.budget import Budget
from identity_search.ir.signature import Shape, Sizes, extents
from identity_search.ir.target import Residues
from identity_search.ir.tree import ONE, Tree
from identity_search.modular.evaluate import Evaluator
from identity_search.modular.field import MAX_PRODUCTS, balanced_residues, reduce, residue
from identity_search.modular.jit import kernel
from identity_search.modular.layout import Integers


class Products:
    """Each product has scalar trees and then, if `shape` has axes, one tree of that shape."""

    def __init__(self, products: Sequence[Sequence[Tree]], shape: Shape) -> None:
        self._shape = shape
        listed = [factors if shape else [*factors, ONE] for factors in products]
        scalars = {tree: row for row, tree in enumerate(dict.fromkeys(t for trees in listed for t in trees[:-1]))}
        arrays = {tree: row for row, tree in enumerate(dict.fromkeys(trees[-1] for trees in listed))}
        self._scalars = len(scalars)
        self._array = np.array([arrays[trees[-1]] for trees in listed], np.int64)
        self._factors = np.array([scalars[tree] for trees in listed for tree in trees[:-1]], np.int64)
        self._ends = np.cumsum([len(trees) - 1 for trees in listed], dtype=np.int64)
        self._arrays = len(arrays)
        self._evaluator = Evaluator([*scalars, *arrays])

    def __len__(self) -> int:
        return len(self._ends)

    def footprint(self, sizes: Sizes, samples: int) -> int:
        rows = self._scalars + len(self) + 3 * self._arrays * math.prod(extents(self._shape, sizes))
        return self._evaluator.footprint(sizes) + 8 * samples * rows

    def project(
        self, inputs: Sequence[Residues], directions: Residues, sizes: Sizes, prime: int, budget: Budget
    ) -> Residues:
        """A row for each product and a column for each sample, the entries being summed with `directions`."""
        scalars, arrays = self._parts(inputs, sizes, prime, budget)
        values = project(arrays, directions, prime)[self._array]
        _multiply(values, scalars, self._factors, self._ends, float(prime))
        return values

    def total(
        self, weights: Sequence[Fraction], inputs: Sequence[Residues], sizes: Sizes, prime: int, budget: Budget
    ) -> Residues:
        """The weighted sum, with the samples on the last axis."""
        scalars, arrays = self._parts(inputs, sizes, prime, budget)
        values = np.outer([residue(weight, prime) for weight in weights], np.ones(arrays.shape[-1]))
        _multiply(values, scalars, self._factors, self._ends, float(prime))
        coefficients = np.zeros((self._arrays, arrays.shape[-1]))
        np.add.at(coefficients, self._array, values)
        total = project(arrays.swapaxes(0, 1), balanced_residues(coefficients, prime), prime)
        return total.reshape(*extents(self._shape, sizes), -1)

    def _parts(self, inputs: Sequence[Residues], sizes: Sizes, prime: int, budget: Budget) -> tuple[Residues, Residues]:
        values = self._evaluator.stack_entries(inputs, sizes, prime, budget)
        shape = (self._arrays, math.prod(extents(self._shape, sizes)), values.shape[-1])
        return values[: self._scalars], values[self._scalars :].reshape(shape)


def project(arrays: Residues, directions: Residues, prime: int) -> Residues:
    """`einsum("aes,es->as", arrays, directions)`."""
    total = np.zeros((len(arrays), arrays.shape[-1]))
    for start in range(0, len(directions), MAX_PRODUCTS):
        block = slice(start, start + MAX_PRODUCTS)
        total = balanced_residues(total + np.einsum("aes,es->as", arrays[:, block], directions[block]), prime)
    return total


@kernel
def _multiply(values: Residues, scalars: Residues, factors: Integers, ends: Integers, prime: float) -> None:
    reciprocal = 1 / prime
    for term in range(len(ends)):
        line = values[term]
        for position in range(ends[term - 1] if term else 0, ends[term]):
            factor = scalars[factors[position]]
            for sample in range(len(line)):
                line[sample] = reduce(line[sample] * factor[sample], prime, reciprocal)
