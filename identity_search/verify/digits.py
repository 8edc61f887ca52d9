"""How many digits the exported code loses in floating point, beyond those that any form of the problem would."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import arb
from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.model.signature import Input, Sizes
from identity_search.model.target import OutOfReach, Side, Undefined
from identity_search.modular.draw import normal_inputs
from identity_search.precise.number import Objects, Precise, ball, entrywise, is_same, precise, rounded
from identity_search.verify.sizes import Region, in_proportion

DIGITS = 16
WORTH_A_WARNING = 4
"""Digits lost. More than half of those that float32 has."""
CLEARLY_MORE = 2
"""Digits lost beyond what the problem or the slow form loses."""
OFFSET = 10_000
"""A large mean, as a multiple of the spread."""
MAX_SECONDS = 0.5
"""For one precise value, by estimate. A larger program is not measured."""
_QUICK_SECONDS = 0.03
_LONGEST_AXES = (300, 200, 100, 50, 30, 20, 14, 10, 8, 6, 4)
_EPSILON = Fraction(1, 2**53)
_HIGH_DEGREE = 30
"""Above this, a mean of 1,000 would overflow."""

Inputs = Sequence[NDArray[Any]]


class Reading(NamedTuple):
    """A program on one sample."""

    inputs: Inputs
    exact: Objects
    error: float
    """The largest in float64, relative to the largest entry of the value."""


class Gauge:
    def __init__(self, program: Side, sizes: Sizes, budget: Budget) -> None:
        self._program, self.sizes, self._budget = program, sizes, budget

    def typical_inputs(self) -> Iterator[tuple[str, Inputs]]:
        """Standard normal ones, and then others, for a formula that has no value on those."""
        signature = self._program.signature
        normal = normal_inputs(signature, self.sizes, np.random.default_rng(0))
        yield "standard normal inputs", normal
        for description, scale in (("positive inputs", 1), ("small positive inputs", 1 / 8)):
            pairs = zip(signature.inputs, normal, strict=True)
            yield description, [np.asarray(abs(array) * scale) if _can_shift(each) else array for each, array in pairs]

    def read(self, inputs: Inputs) -> Reading | None:
        """None if the value is undefined, zero, or beyond the range of floats."""
        with suppress(Undefined, OutOfReach):
            exact = self._program.value_at(inputs, self.sizes, self._budget)
            if all(is_same(entry, entry) for entry in exact.flat) and any(exact.flat) and 1e-300 < _size(exact) < 1e300:
                return Reading(inputs, exact, self._error(self._program, inputs, exact))
        return None

    def unavoidable(self, reading: Reading, target: Side) -> float:
        """The larger of the error that rounding the inputs causes, and that of the slow form if it is quick to run."""
        rng, errors = np.random.default_rng(0), [0.0]
        with suppress(Undefined, OutOfReach):
            shaken = self._scaled(
                reading.inputs, lambda shape: 1 + _EPSILON * rng.choice([-1, 1], shape).astype(object)
            )
            errors.append(
                _size(self._program.value_at(shaken, self.sizes, self._budget) - reading.exact) / _size(reading.exact)
            )
        with suppress(Undefined, OutOfReach):
            if target.opacity and target.seconds(self.sizes, 1, "float") <= MAX_SECONDS:
                errors.append(self._error(target, reading.inputs, reading.exact))
            elif target.seconds(self.sizes, 1, "precise") <= MAX_SECONDS:
                # Balls as wide as float64's rounding grow through a formula as its rounding errors can.
                blurred = self._scaled(reading.inputs, lambda _: Precise(ball(1) + arb(0, float(_EPSILON))))
                radii = entrywise(
                    lambda entry: Precise(ball(entry.re).rad()), target.value_at(blurred, self.sizes, self._budget)
                )
                errors.append(_size(radii) / _size(reading.exact))
        return max(error for error in errors if not math.isnan(error))

    def _scaled(self, inputs: Inputs, factors: Callable[[tuple[int, ...]], Any]) -> Inputs:
        pairs = zip(self._program.signature.inputs, inputs, strict=True)
        return [array if each.binary else precise(precise(array) * factors(array.shape)) for each, array in pairs]

    def _error(self, side: Side, inputs: Inputs, exact: Objects) -> float:
        try:
            found = side.approximate([array[..., None] for array in inputs], self.sizes, self._budget)[..., 0]
        except OutOfReach:
            return math.inf
        return _size(precise(found) - exact) / _size(exact) if np.isfinite(found).all() else math.inf


def gauge_sizes(program: Side, target: Side, region: Region, typical: Sizes) -> Sizes | None:
    """The largest that are quick, but none at which a loop of the slow side is still empty."""
    floor = tuple(size + 2 for size in target.smallest)
    candidates = region.entered(
        tuple(map(max, floor, in_proportion(program.signature, typical, size))) for size in _LONGEST_AXES
    )
    if not candidates or (least := program.seconds(candidates[-1], 1, "precise")) > MAX_SECONDS:
        return None
    return next(sizes for sizes in candidates if program.seconds(sizes, 1, "precise") <= least + _QUICK_SECONDS)


def digit_warnings(program: Side, target: Side, sizes: Sizes, degree: int, budget: Budget) -> Iterator[str]:
    """A sentence for each kind of input on which the fast form loses many digits needlessly, with what helps."""
    gauge, signature = Gauge(program, sizes, budget), program.signature
    readings = ((description, gauge.read(inputs)) for description, inputs in gauge.typical_inputs())
    description, plain = next((pair for pair in readings if pair[1]), ("", None))
    if plain is None:
        return
    at = f" at {signature.describe(sizes)}" if sizes else ""

    def is_needless(reading: Reading) -> bool:
        lost = _digits(reading.error)
        return lost >= WORTH_A_WARNING and lost >= _digits(gauge.unavoidable(reading, target)) + CLEARLY_MORE

    is_warned = is_needless(plain)
    if is_warned:
        yield f"{_loses(plain)} on {description}{at}. {_other_numbers(plain)}"
    names = ", ".join(each.name for each in signature.inputs if _can_shift(each))
    mean = 1000.0 if degree <= _HIGH_DEGREE else 1.0
    shifted = gauge.read(_with_mean(signature.inputs, plain.inputs, mean, mean / OFFSET)) if names else None
    if shifted and not (is_warned and _digits(shifted.error) <= _digits(plain.error) + 1) and is_needless(shifted):
        advice = _other_numbers(shifted)
        centred = gauge.read(_with_mean(signature.inputs, shifted.inputs, -mean, 1))
        if (
            centred
            and _digits(centred.error) < WORTH_A_WARNING
            and all(map(is_same, centred.exact.flat, shifted.exact.flat))
        ):
            what = "one common mean" if "," in names else "the mean"  # each input's own mean may change the value
            advice = f"Subtract {what} from {names} first: the exact value did not depend on it"
            advice += " (a zero diagonal stays zero)" * any(each.hollow for each in signature.inputs)
        yield f"{_loses(shifted)} when the mean of {names} is {OFFSET:,} times the spread{at}. {advice}"


def _can_shift(declared: Input) -> bool:
    return bool(declared.shape) and not (declared.binary or declared.centered or declared.sparse)


def _with_mean(declared: Sequence[Input], inputs: Inputs, mean: float, spread: float) -> Inputs:
    return [
        array * spread + mean * (1 - np.eye(len(array)) if each.hollow else 1) if _can_shift(each) else array
        for each, array in zip(declared, inputs, strict=True)
    ]


def _size(values: Any) -> float:
    return float(np.abs(rounded(values)).max(initial=0))


def _digits(error: float) -> int:
    return round(min(DIGITS, DIGITS + math.log10(error))) if error else 0


def _loses(reading: Reading) -> str:
    digits = _digits(reading.error)
    share = f"about {digits} of" if digits < DIGITS else "all"
    return f"in floating point, the fast form loses {share} float64's {DIGITS} digits (float32 has 7)"


def _other_numbers(reading: Reading) -> str:
    """Exact inputs help only where the value is rational, and float64 only where it keeps some digits."""
    is_rational = all(entry.as_fraction() is not None for entry in reading.exact.flat)
    is_rational &= not any(np.iscomplexobj(array) for array in reading.inputs)
    advice = (
        "Pass integers or Fractions for the exact value"
        if is_rational
        else "Compare with the slow form on a part of your data"
    )
    return advice + ", or at least use float64 and not float32" * (_digits(reading.error) < DIGITS)
