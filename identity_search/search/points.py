"""The real inputs on which a census takes a target's values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from identity_search.ir.signature import Input, Signature
from identity_search.ir.target import Logs, Reals

SIZE = 4
"""Of every dimension: the least at which three rows of signs each sum to zero and multiply to ones."""


class End(NamedTuple):
    """An axis of a factor, where it meets an index. Both axes of a symmetric matrix are the first."""

    input: int
    axis: int


@dataclass(frozen=True, eq=False)
class Points:
    """The last axis of each array runs over the points."""

    inputs: tuple[Reals, ...]
    axis_weights: Reals
    """How each axis of an array is summed to give one number."""

    @staticmethod
    def joined(groups: Sequence["Points"]) -> "Points":
        inputs = zip(*(each.inputs for each in groups), strict=True)
        weights = np.concatenate([each.axis_weights for each in groups], -1)
        return Points(tuple(np.concatenate(arrays, -1) for arrays in inputs), weights)

    def __len__(self) -> int:
        return int(self.axis_weights.shape[-1])

    def weights(self, axes: int) -> Reals:
        """For each entry of an array with this many axes."""
        return outer([self.axis_weights] * axes, len(self))


Measure: TypeAlias = Callable[[Points], Logs]
"""The logarithm of the weighted sum of a target's entries at each point."""


def ends_of(position: int, declared: Input) -> list[End]:
    return [End(position, 0 if declared.symmetric else axis) for axis in range(len(declared.shape))]


def ends_by_dimension(signature: Signature) -> dict[int, list[End]]:
    ends: dict[int, dict[End, None]] = {}
    for position, declared in enumerate(signature.inputs):
        for end, dim in zip(ends_of(position, declared), declared.shape, strict=True):
            ends.setdefault(dim, {})[end] = None
    return {dim: list(own) for dim, own in ends.items()}


def outer(vectors: Sequence[Reals], count: int) -> Reals:
    """Their outer product at each of so many points."""
    array = np.ones(count)
    for vector in vectors:
        array = array[..., None, :] * vector
    return array


def random_points(signature: Signature, size: int, count: int, seed: int, spread: float) -> Points:
    """Positive entries with no structure but the declared symmetry. `spread` is that of their logarithms."""
    rng, arrays = np.random.default_rng(seed), []
    for declared in signature.inputs:
        array = rng.lognormal(0, spread, (*[size] * len(declared.shape), count))
        array = (array + array.swapaxes(0, 1)) / 2 if declared.symmetric else array
        arrays.append(array / size ** max(len(declared.shape) - 1, 0))
    return Points(tuple(arrays), rng.lognormal(0, spread, (size, count)))
