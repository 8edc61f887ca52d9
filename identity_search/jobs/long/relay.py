"""A target that answers as another does, for wrappers that only change where samples come from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from identity_search.ir.target import Samples, Target


class Relay:
    def __init__(self, target: Target) -> None:
        self.target = target

    def __getattr__(self, name: str) -> Any:
        return getattr(self.target, name)


def join_samples(parts: Sequence[Samples]) -> Samples:
    inputs = zip(*(part.inputs for part in parts), strict=True)
    return Samples(
        tuple(np.concatenate(arrays, axis=-1) for arrays in inputs),
        np.concatenate([part.values for part in parts], axis=-1),
    )
