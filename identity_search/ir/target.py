"""What the search and the comparison know of a slow side: shapes, properties, and ways to get values."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.ir.signature import Degree, Signature, Sizes

Residues: TypeAlias = NDArray[np.float64]
"""Integers modulo a prime, held in floats between -P/2 and P/2. The last axis runs over samples."""
Reals: TypeAlias = NDArray[np.float64]
Logs: TypeAlias = NDArray[np.complex128]
"""Of real numbers. That of a negative one has the imaginary part π."""
Arithmetic: TypeAlias = Literal["modular", "precise", "float", "logs"]
"""The last is that of `log_totals`."""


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


class Opacity(NamedTuple):
    """What is known of a Python function that is known only by its values."""

    noise: float
    """The rounding error of a call on floats, as a share of the value."""
    degree: int


class Side(Protocol):
    """Anything that has values and can be compared: a formula, a function or a program.

    Inputs leave out the `integer` ones, which are in the sizes. Evaluating may raise `Undefined` or `OutOfReach`.
    """

    @property
    def signature(self) -> Signature: ...

    @property
    def opacity(self) -> Opacity | None:
        """None unless it is a function, which has exact values on small integers only."""

    @property
    def is_modular(self) -> bool:
        """Whether it is a polynomial, and so has values modulo a prime."""

    @property
    def smallest(self) -> Sizes:
        """The sizes from which all its loops run. Agreement below them says little."""

    @property
    def thresholds(self) -> tuple[int, ...]:
        """Sizes past which it may change its rule. Those of a function are guesses."""

    @property
    def constants(self) -> tuple[Fraction, ...]:
        """Numbers that it may compare an entry with."""

    def seconds(self, sizes: Sizes, samples: int, arithmetic: Arithmetic = "modular") -> float:
        """An estimate from counts, never from a clock, for this many samples on one core. Infinite if out of reach."""

    def evaluate(self, inputs: Sequence[Residues], sizes: Sizes, prime: int, budget: Budget) -> Residues:
        """Modulo a prime, with the samples on the last axis."""

    def value_at(self, inputs: Sequence[NDArray[Any]], sizes: Sizes, budget: Budget) -> NDArray[Any]:
        """For one sample, as objects: exact where the value is rational, and otherwise to hundreds of bits."""

    def approximate(self, inputs: Sequence[NDArray[Any]], sizes: Sizes, budget: Budget) -> NDArray[Any]:
        """For one sample, on floats."""


class Target(Side, Protocol):
    """The slow side, with all that the search may ask of it."""

    @property
    def generic(self) -> bool:
        """Whether every sample is uniform modulo the prime, so that the degree/P error bound holds."""

    def degrees(self, floor: Sizes, budget: Budget) -> frozenset[Degree]:
        """The degrees of the monomials, or a small superset, by probing values at sizes no smaller than `floor`.

        Empty if the target is zero. A binary input cannot be scaled, and is given degree 0.
        """

    def probe_sizes(self, floor: Sizes, budget: Budget) -> list[Sizes]:
        """One or two cheap sizes, no smaller than `floor`, at which it has a value. None if that is always zero."""

    def work(self, sizes: Sizes) -> float:
        """About how many seconds one sample takes on one core; infinite if it is out of reach."""

    def sample(self, sizes: Sizes, prime: int, stream: int, span: range, budget: Budget) -> Samples:
        """Random inputs with the declared properties, and the values there.

        Sample number i of a stream is always the same, whichever span asks for it. Different streams are
        independent. Different primes may share their inputs. Raises `Undefined` or `OutOfReach`.
        """

    def log_totals(self, inputs: Sequence[Reals], weights: Reals, sizes: Sizes, budget: Budget) -> Logs:
        """On real inputs, the logarithm of the sum of the result's entries times `weights`.

        The last axis of each array runs over samples. Unlike those of `approximate`, the values may be beyond the
        range of floats. Raises `Undefined` or `OutOfReach`.
        """
