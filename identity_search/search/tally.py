"""The values of candidate trees on the inputs that `census` chose, so that their patterns can be counted too."""

import math
from functools import cache

import numpy as np

from identity_search.ir.target import Reals
from identity_search.modular.jit import kernel
from identity_search.modular.layout import Integers, SizedRule
from identity_search.search.points import SIZE, Points
from identity_search.search.rows import Rows


class Tally:
    """The entries of trees at some points. As in a bank, node 0 is the constant 1 and the inputs follow.

    A long chain would overflow, so a node's entries at each point are kept apart from a power of two.
    """

    def __init__(self, points: Points) -> None:
        self._width = width = points.axis_weights.shape[-1]
        self._weights = cache(lambda axes: points.weights(axes).reshape(-1, width))
        leaves = [array.reshape(-1, self._width) for array in (points.weights(0), *points.inputs)]
        self._pool = Rows(np.concatenate(leaves))
        self._addresses = Rows(np.cumsum([0, *map(len, leaves[:-1])]))
        self._exponents = Rows(np.zeros((len(leaves), self._width)))
        ranks = (array.ndim - 1 for array in (points.weights(0), *points.inputs))
        totals = [(array * self._weights(rank)).sum(axis=0) for array, rank in zip(leaves, ranks, strict=True)]
        self.logs = Rows(_logs(np.array(totals), self._exponents.array))
        """The `log_totals` of each node."""

    @property
    def bytes(self) -> int:
        return self._pool.array.nbytes

    def log_totals(self, operation: SizedRule, left: Integers, right: Integers) -> Reals:
        """For each application, the real part of `Target.log_totals`, less a constant of its own."""
        totals = self._apply_operation(operation, left, right, self._weights(len(operation.shape)), 1)[:, 0]
        return _logs(totals, self._exponents.array[left] + self._exponents.array[right])

    def add(self, operation: SizedRule, left: Integers, right: Integers) -> Reals:
        """Make these applications the next nodes, and return their `log_totals`."""
        weights = self._weights(len(operation.shape))
        values = self._apply_operation(operation, left, right, np.ones(weights.shape), len(weights))
        _, shifts = np.frexp(np.abs(values).max(axis=1))
        values = np.ldexp(values, -shifts[:, None])
        exponents = self._exponents.array[left] + self._exponents.array[right] + shifts
        self._addresses.extend(len(self._pool.array) + len(weights) * np.arange(len(left)))
        self._pool.extend(values.reshape(-1, self._width))
        self._exponents.extend(exponents)
        self.logs.extend(logs := _logs(np.einsum("aep,ep->ap", values, weights), exponents))
        return logs

    def _apply_operation(
        self, operation: SizedRule, left: Integers, right: Integers, weights: Reals, rows: int
    ) -> Reals:
        outer, inner = operation.tables((SIZE,) * (1 + max(operation.dims, default=0)))
        values, addresses = np.zeros((len(left), rows, self._width)), self._addresses.array
        _accumulate(self._pool.array, addresses[left], addresses[right], outer, inner, weights, values)
        return values


def _logs(totals: Reals, exponents: Reals) -> Reals:
    """Taking out the first point's exponent keeps the digits of the small differences between points near ones."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.abs(totals)) + math.log(2) * (exponents - exponents[:, :1]))


@kernel
def _accumulate(
    pool: Reals, left: Integers, right: Integers, outer: Integers, inner: Integers, weights: Reals, values: Reals
) -> None:
    """Add each weighted entry to its own row of `values` or, if an application has one row only, to that."""
    for number in range(len(left)):
        for entry in range(len(outer)):
            total, weight = values[number, entry % values.shape[1]], weights[entry]
            for term in range(outer[entry, 2], outer[entry, 3]):
                first = pool[left[number] + outer[entry, 0] + inner[term, 0]]
                second = pool[right[number] + outer[entry, 1] + inner[term, 1]]
                for point in range(len(total)):
                    total[point] += weight[point] * first[point] * second[point]
