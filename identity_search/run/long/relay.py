"""A target that answers as another does, for wrappers that only change where samples come from."""

from collections.abc import Sequence

import numpy as np

from identity_search.budget import Budget
from identity_search.model.signature import Degree, Sizes
from identity_search.model.target import Samples, Target


class Relay:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.signature = target.signature
        self.generic = target.generic
        self.landmarks = target.landmarks

    def degrees(self, floor: Sizes, budget: Budget) -> frozenset[Degree]:
        return self.target.degrees(floor, budget)

    def work(self, sizes: Sizes) -> float:
        return self.target.work(sizes)

    def is_ordered(self, dim: int, floor: Sizes, budget: Budget) -> bool:
        return self.target.is_ordered(dim, floor, budget)

    def is_mixed(self, dim: int, floor: Sizes, budget: Budget) -> bool:
        return self.target.is_mixed(dim, floor, budget)


def joined(parts: Sequence[Samples]) -> Samples:
    inputs = zip(*(part.inputs for part in parts), strict=True)
    return Samples(
        tuple(np.concatenate(arrays, axis=-1) for arrays in inputs),
        np.concatenate([part.values for part in parts], axis=-1),
    )
