"""Exact values from a function that only runs on floats.

On small integers a polynomial's values are fractions over a denominator that depends on the sizes alone. If rounding
stays far below the spacing of those fractions, each value can be read off. Where it does not, nothing is guessed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
from flint import fmpz, fmpz_mat
from numpy.typing import NDArray

from identity_search.ir.signature import Degree, Sizes
from identity_search.ir.target import OutOfReach
from identity_search.verify.oracles.function.box import DENSE, Box
from identity_search.verify.oracles.function.call import Inputs, Invocation
from identity_search.verify.oracles.function.exact import simplest_between
from identity_search.verify.oracles.function.probe import Probe

ExactSample = tuple[Inputs, NDArray[Any]]

SAFETY = 16
"""Rounding is assumed to stay within this many times what was measured."""
LONG_SUMS = 64
"""A further factor, for larger sizes at which the first proves too small."""
CLEAR = 2.0**-4
"""The largest assumed rounding error, as a share of the spacing of possible values."""
CHANCE = 2.0**-16
"""How rarely an arbitrary number may pass for a fraction with a denominator that was not expected."""
HIGH_DEGREE = 8
"""Above this degree, values vary so much that a small one may be what is left of large, rounded ones."""
WIDEST, FIRST_SPREAD, NARROWEST = 1000.0, 2.0, 0.05
"""Spreads of the entries. Wide ones make the better samples, and narrow ones keep the values exact."""
ATTEMPTS = 12
"""At one sample, each with smaller entries than the last."""


@dataclass(frozen=True)
class _Calibration:
    spread: float
    """The standard deviation of the entries. Below 1, they are 0 or ±1."""
    denominator: int
    typical: float
    """The size of the values at this spread, or more if they carry more rounding than that suggests."""


class FloatSampler:
    def __init__(self, box: Box, probe: Probe, degrees: frozenset[Degree]) -> None:
        self._box = box
        self._probe = probe
        self._top = max([1, *map(sum, degrees)])
        self.calls_per_sample = 4 if self._top > HIGH_DEGREE else 1
        self._powers = [max([0, *(degree[position] for degree in degrees)]) for position in box.scalable]
        self._calibration = cache(self._calibrate)

    def samples(self, sizes: Sizes, stream: int, numbers: Sequence[int]) -> list[ExactSample]:
        """A sample whose value cannot be read is drawn again, with a surer denominator and then smaller entries."""
        found: dict[int, ExactSample] = {}
        hasty = 4 if self._top > HIGH_DEGREE else 0  # there, it is mostly the size of a value that fails
        for attempt in range(ATTEMPTS if self._box.scalable else 2):
            if not (calibration := self._calibration(sizes, attempt > hasty)):
                break
            spread = calibration.spread * (0.9 if hasty else 0.75) ** max(attempt - 1, 0)
            typical = calibration.typical * (spread / calibration.spread) ** self._top
            missing = [number for number in numbers if number not in found]
            drawn = [self._draw(sizes, (stream, attempt), number, spread) for number in missing]
            for number, inputs, values in zip(missing, drawn, self._box.values(sizes, drawn), strict=True):
                if (exact := self._exact(sizes, inputs, values, calibration.denominator, typical)) is not None:
                    found[number] = inputs, exact
            if len(found) == len(numbers):
                return [found[number] for number in numbers]
        raise self._too_rounded(sizes)

    def value(self, sizes: Sizes, inputs: Inputs) -> NDArray[Any]:
        """The exact value on given small integers."""
        [values] = self._box.values(sizes, [inputs])
        known = self._calibration(sizes, True)
        if known is None or (exact := self._exact(sizes, inputs, values, known.denominator, known.typical)) is None:
            raise self._too_rounded(sizes)
        return exact

    def _exact(
        self, sizes: Sizes, inputs: Inputs, values: NDArray[Any], denominator: int, typical: float
    ) -> NDArray[Any] | None:
        exact = _read(values, denominator, self._error(values, typical))
        return exact if exact is not None and self._is_confirmed(sizes, inputs, values, denominator) else None

    def _too_rounded(self, sizes: Sizes) -> OutOfReach:
        where = self._box.signature.describe(sizes)
        return OutOfReach(f"at {where}, {self._box.name} rounds too much for its exact values to be known")

    def _calibrate(self, sizes: Sizes, thorough: bool) -> _Calibration | None:
        """Find the denominator on small entries, and then widen them as far as the precision allows.

        Unless `thorough`, two values are trusted to show the whole denominator.
        """
        box, spread = self._box, FIRST_SPREAD
        if self._top > HIGH_DEGREE and box.scalable:
            # Such values grow about as a power of the norm of a random matrix. This guess saves most trials.
            norm = math.sqrt(max([1, *sizes]) / max([1, *self._probe.sizes]))
            fitting = (CLEAR / 16 / self._error(np.zeros(1), self._probe.scale)) ** (1 / self._top) / norm
            spread = min(spread, max(fitting, 2 * NARROWEST))
        is_larger = max([0, *sizes]) > max([0, *self._probe.sizes]) + 1
        largest_prime = max(100, 2 * sum(sizes), math.prod(sizes))
        while spread >= (NARROWEST if self._top > HIGH_DEGREE else 0.7):
            values: list[NDArray[Any]] = []
            for count in (2, 10):
                numbers = range(DENSE + len(values), DENSE + count)
                values += box.values(sizes, [self._draw(sizes, "calibration", number, spread) for number in numbers])
                typical = float(np.abs(values).max())
                if self._top <= HIGH_DEGREE:  # where a value is zero but for rounding, it says nothing of the scale
                    typical = max(typical, self._probe.scale * min(spread, 1) ** self._top)
                error = self._error(np.zeros(1), typical)
                if error > CLEAR:
                    break
                informative = np.abs(values).max() > error
                if count == 2 and (thorough or not informative):
                    continue
                denominator = _denominator(np.ravel(values), error, largest_prime)
                if not denominator and count > 2 and is_larger:  # longer sums round more than the probed ones did
                    typical, error = typical * LONG_SUMS, error * LONG_SUMS
                    denominator = _denominator(np.ravel(values), error, largest_prime)
                if denominator:
                    # Room is left to read a factor of the denominator that these few values happened to cancel.
                    room = CLEAR * CHANCE / (error * denominator) if informative and box.scalable and spread > 1 else 1
                    wider = min(max(room, 1) ** (1 / self._top), WIDEST / spread)
                    return _Calibration(spread * wider, denominator, typical * wider**self._top)
            if not box.scalable:
                break
            spread *= min(max((CLEAR / 16 / error) ** (1 / self._top), 0.6), 0.85)
        return None

    def _draw(self, sizes: Sizes, key: object, number: int, spread: float) -> Inputs:
        # An input of low degree adds little to the values, and if it is sparse it makes most of them zero.
        spreads = iter([max(spread, 1) if 4 * power < self._top else spread for power in self._powers])
        rng = self._box.rng("floats", sizes, key, number)
        return self._box.draw(sizes, rng, number, lambda shape: _small_integers(rng, next(spreads), shape))

    def _error(self, values: NDArray[Any], typical: float) -> float:
        if not self._probe.scale:
            return max(1e-9, SAFETY**2 * self._probe.noise)
        return SAFETY * self._probe.noise * max(float(np.abs(values).max()), typical, 1e-300)

    def _is_confirmed(self, sizes: Sizes, inputs: Inputs, values: NDArray[Any], denominator: int) -> bool:
        """Whether a value is not just what is left of large, rounded parts.

        Without signs, those parts no longer cancel. And entries a hair to either side round differently, yet the mean
        of their values has to be the same.
        """
        if self._top <= HIGH_DEGREE:
            return True
        box, hair = self._box, math.sqrt(self._probe.noise) / self._top
        [unsigned] = box.run([Invocation(tuple(np.asarray(abs(array)) for array in inputs))])
        if np.abs(unsigned.values).max(initial=0) * denominator * np.finfo(values.dtype).eps > 1:
            return False
        above, below = box.values(sizes, [box.scale_inputs(inputs, 1 + side * hair) for side in (1, -1)])
        return bool(np.abs((above + below) / 2 - values).max() * denominator < 2 * CLEAR)


def _small_integers(rng: np.random.Generator, spread: float, shape: tuple[int, ...]) -> NDArray[np.float64]:
    if spread >= 1:
        return np.rint(rng.normal(0, spread, shape))
    return np.where(rng.random(shape) < spread**2, rng.choice([-1.0, 1.0], shape), 0.0)


def _read(values: NDArray[Any], denominator: int, error: float) -> NDArray[Any] | None:
    """The fractions that the floats stand for, or None if that is in doubt."""
    slack = error * denominator
    if slack > CLEAR:
        return None
    entries: list[Fraction | int] = []
    for value in values.ravel().tolist():
        nearest = round(value * denominator)
        if abs(value * denominator - nearest) <= slack:
            entries.append(nearest if denominator == 1 else Fraction(nearest, denominator))
        elif (fraction := _fraction(Fraction(value) * denominator, slack)) is not None:
            entries.append(fraction / denominator)
        else:
            return None
    return np.array(entries, dtype=object).reshape(values.shape)


def _fraction(value: Fraction, error: float) -> Fraction | None:
    near = simplest_between(value - Fraction(error), value + Fraction(error))
    return near if near.denominator == 1 or near.denominator**2 < CHANCE / error else None


def _denominator(values: NDArray[Any], error: float, largest_prime: int) -> int | None:
    """A common denominator of values that are each within `error` of a fraction."""
    distinct = list(dict.fromkeys(Fraction(abs(value)) for value in values[:2000].tolist() if abs(value) > error))[:16]
    denominator = 1
    for value in distinct:
        near = _fraction(value * denominator, error * denominator)
        if near is None:
            break
        denominator *= near.denominator
    else:
        return denominator if error * denominator <= CLEAR else None

    # One value gives away a denominator up to 1/sqrt(error); lattice reduction on many gets close to 1/error.
    unit = 1 << 20
    scale = round(unit / Fraction(error))
    rows = [[unit, *(round(value * scale) for value in distinct)]]
    rows += [[0, *(scale * (row == column) for column in range(len(distinct)))] for row in range(len(distinct))]
    denominator = abs(int(fmpz_mat(rows).lll()[0, 0])) // unit
    slack = error * denominator
    if not 0 < slack <= CLEAR or denominator * (2 * slack) ** len(distinct) > CHANCE:
        return None
    fits = all(abs(value * denominator - round(value * denominator)) <= slack for value in distinct)
    # Multiples of one irrational constant fit a lattice too, but not with a denominator made of sizes.
    return denominator if fits and all(prime <= largest_prime for prime, _ in fmpz(denominator).factor()) else None
