"""A target, as the search knows it: shapes, properties and a way to get values."""

from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.model.signature import Degree, Signature, Sizes

Residues: TypeAlias = NDArray[np.float64]
"""Integers modulo a prime, held in floats between -P/2 and P/2. The last axis runs over samples."""


class Undefined(Exception):
    """The target has no value at these sizes: it divides by zero, takes the mean of nothing, or raises."""


class OutOfReach(Exception):
    """The target has a value at these sizes, but it cannot be had exactly: too much work, or too much rounding."""


class Mismatch(Exception):
    """A proposed answer differs from the target at these sizes."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.sizes = sizes


@dataclass(frozen=True)
class Samples:
    inputs: tuple[Residues, ...]
    values: Residues


class Target(Protocol):
    @property
    def signature(self) -> Signature: ...

    @property
    def generic(self) -> bool:
        """Whether every sample is uniform modulo the prime, so that the degree/P error bound holds."""

    @property
    def landmarks(self) -> tuple[int, ...]:
        """Sizes past which the target may change its behaviour. A check has to go beyond each."""

    def degrees(self, floor: Sizes, budget: Budget) -> frozenset[Degree]:
        """The degrees of the monomials, or a small superset, by probing values at sizes no smaller than `floor`.

        Empty if the target is zero. A binary input cannot be scaled, and is given degree 0.
        """

    def work(self, sizes: Sizes) -> float:
        """About how many seconds one sample takes on one core; infinite if it is out of reach."""

    def sample(self, sizes: Sizes, prime: int, stream: int, span: range, budget: Budget) -> Samples:
        """Random inputs with the declared properties, and the values there.

        Sample number i of a stream is always the same, whichever span asks for it. Different streams are
        independent. Different primes may share their inputs. Raises `Undefined` or `OutOfReach`.
        """

    def is_ordered(self, dim: int, floor: Sizes, budget: Budget) -> bool:
        """Whether shuffling this dimension of the inputs does anything but shuffle the result, by probing values."""

    def is_mixed(self, dim: int, floor: Sizes, budget: Budget) -> bool:
        """Whether blanking one index of this dimension in the inputs changes the result at other indices."""
