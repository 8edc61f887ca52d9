"""How many digits the exported code loses in floating point, beyond those that any form of the problem would."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from flint import arb
from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.ir.signature import Input, Signature, Sizes
from identity_search.ir.target import OutOfReach, Side, Undefined
from identity_search.modular.draw import normal_inputs
from identity_search.verify.precise.number import Objects, Precise, ball, entrywise, is_same, precise, to_floats
from identity_search.verify.values.sizes import BEYOND_MEMORY, ValidSizes, in_proportion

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
"""What longer axes may add to one precise value. A warning takes up to a dozen of those."""
_SLOW_SIDE_SECONDS = 0.1
"""For one value of the slow side, which is needed only once many digits are lost."""
_LONGEST_AXES = (300, 200, 100, 50, 30, 20, 14, 10, 8, 6, 4)
"""Errors grow with the length of a sum, so the longest that is quick is taken."""
_EPSILON = Fraction(1, 2**53)
_HIGH_DEGREE = 30
"""Above this, a mean of 1,000 would overflow."""

Arrays: TypeAlias = Sequence[NDArray[Any]]


class Gauged(NamedTuple):
    """A program on one sample."""

    inputs: Arrays
    exact: Objects
    error: float
    """The largest in float64, relative to the largest entry of the value."""


def typical_inputs(
    signature: Signature, sizes: Sizes, densities: Mapping[int, float] | None = None
) -> dict[str, Arrays]:
    """Standard normal ones, and then others, for a formula that has no value on those."""
    normal = normal_inputs(signature, sizes, np.random.default_rng(0), densities)
    pairs = list(zip(signature.inputs, normal, strict=True))
    return {
        "standard normal inputs": normal,
        "positive inputs": [array if each.centered else np.asarray(abs(array)) for each, array in pairs],
        "small positive inputs": [abs(array) / 8 if _can_shift(each) else array for each, array in pairs],
    }


class Gauge:
    """Measures the rounding errors of a program at given sizes."""

    def __init__(self, program: Side, sizes: Sizes, budget: Budget) -> None:
        self._program, self.sizes, self._budget = program, sizes, budget

    def on(self, inputs: Arrays) -> Gauged | None:
        """None if the value is undefined, zero, or beyond the range of floats."""
        with suppress(Undefined, OutOfReach):
            exact = self._program.value_at(inputs, self.sizes, self._budget)
            if all(is_same(entry, entry) for entry in exact.flat) and any(exact.flat) and 1e-300 < _size(exact) < 1e300:
                return Gauged(inputs, exact, self._error(self._program, inputs, exact))
        return None

    def conditioning(self, gauged: Gauged) -> float:
        """The error that rounding the inputs causes by itself."""
        rng = np.random.default_rng(0)
        shaken = self._scale_inputs(
            gauged.inputs, lambda shape: 1 + _EPSILON * rng.choice([-1, 1], shape).astype(object)
        )
        with suppress(Undefined, OutOfReach):
            change = self._program.value_at(shaken, self.sizes, self._budget) - gauged.exact
            return _size(change) / _size(gauged.exact)
        return 0.0

    def slow_error(self, gauged: Gauged, target: Side) -> float:
        """A function's is measured. Through a formula, balls as wide as float64's rounding grow as its errors can."""
        try:
            if target.opacity:
                return self._error(target, gauged.inputs, gauged.exact)
            blurred = self._scale_inputs(gauged.inputs, lambda _: Precise(ball(1) + arb(0, float(_EPSILON))))
            values = target.value_at(blurred, self.sizes, self._budget)
        except (Undefined, OutOfReach):  # it overflows, or loses a divisor
            return math.inf
        return _size(entrywise(lambda entry: Precise(ball(entry.re).rad()), values)) / _size(gauged.exact)

    def _scale_inputs(self, inputs: Arrays, factors: Callable[[tuple[int, ...]], Any]) -> Arrays:
        pairs = zip(self._program.signature.inputs, inputs, strict=True)
        return [array if each.binary else precise(precise(array) * factors(array.shape)) for each, array in pairs]

    def _error(self, side: Side, inputs: Arrays, exact: Objects) -> float:
        try:
            found = side.approximate(inputs, self.sizes, self._budget)
        except OutOfReach:
            return math.inf
        return _size(precise(found) - exact) / _size(exact) if np.isfinite(found).all() else math.inf


def gauged_sizes(program: Side, smallest: Sizes, region: ValidSizes, typical: Sizes) -> list[Sizes]:
    """Those at which a precise value is quick, the largest first. Empty if the program is too large.

    They are above the `smallest`, so that no loop of the slow side is empty.
    """
    floor = tuple(size + 2 for size in smallest)
    shaped = (in_proportion(program.signature, typical, longest) for longest in _LONGEST_AXES)
    candidates = region.move_inside(tuple(map(max, floor, sizes)) for sizes in shaped)
    candidates = [sizes for sizes in candidates if max(sizes, default=0) < BEYOND_MEMORY]
    if not candidates or (least := program.seconds(candidates[-1], 1, "precise")) > MAX_SECONDS:
        return []
    return [sizes for sizes in candidates if program.seconds(sizes, 1, "precise") <= least + _QUICK_SECONDS]


def digit_warnings(
    program: Side, target: Side | None, quick: Sequence[Sizes], degree: int, budget: Budget
) -> Iterator[str]:
    """A sentence for each kind of input on which the fast form loses many digits needlessly, with what helps.

    It is measured at the first of the `quick` sizes, and compared with the target at the first that it can reach.
    """
    signature, gauge = program.signature, Gauge(program, quick[0], budget)
    results = ((kind, gauge.on(inputs)) for kind, inputs in typical_inputs(signature, gauge.sizes).items())
    kind, plain = next((pair for pair in results if pair[1]), ("", None))
    if plain is None:
        return

    def is_needless(gauged: Gauged, mean: float = 0, spread: float = 1) -> bool:
        lost = _digits(gauged.error)
        if lost < WORTH_A_WARNING or lost < _digits(gauge.conditioning(gauged)) + CLEARLY_MORE:
            return False
        shared = (sizes for sizes in quick if target and target.seconds(sizes, 1, "float") <= _SLOW_SIDE_SECONDS)
        if target and (sizes := next(shared, None)) is not None:
            both = Gauge(program, sizes, budget)
            beside = both.on(_with_mean(signature.inputs, typical_inputs(signature, sizes)[kind], mean, spread))
            if beside and _digits(beside.error) >= WORTH_A_WARNING:
                return _digits(beside.error) >= _digits(both.slow_error(beside, target)) + CLEARLY_MORE
        return True

    at = f" at {signature.describe(gauge.sizes)}" if gauge.sizes else ""
    is_warned = is_needless(plain)
    if is_warned:
        yield f"{_loses(plain)} on {kind}{at}. {_other_numbers(plain)}"
    names = ", ".join(each.name for each in signature.inputs if _can_shift(each))
    mean = 1000.0 if degree <= _HIGH_DEGREE else 1.0
    shifted = gauge.on(_with_mean(signature.inputs, plain.inputs, mean, mean / OFFSET)) if names else None
    if shifted is None or (is_warned and _digits(shifted.error) < _digits(plain.error) + CLEARLY_MORE):
        return
    if is_needless(shifted, mean, mean / OFFSET):
        advice = _other_numbers(shifted)
        centred = gauge.on(_with_mean(signature.inputs, shifted.inputs, -mean, 1))
        if (
            centred
            and _digits(centred.error) < WORTH_A_WARNING
            and np.all(entrywise(is_same, centred.exact, shifted.exact))
        ):
            what = "one common mean" if "," in names else "the mean"  # each input's own mean may change the value
            advice = f"Subtract {what} from {names} first: the exact value did not depend on it"
            if any(each.hollow for each in signature.inputs):
                advice += " (a zero diagonal stays zero)"
        yield f"{_loses(shifted)} when the mean of {names} is {OFFSET:,} times the spread{at}. {advice}"


def _can_shift(declared: Input) -> bool:
    return bool(declared.shape) and not (declared.binary or declared.centered or declared.sparse)


def _with_mean(declared: Sequence[Input], inputs: Arrays, mean: float, spread: float) -> Arrays:
    return [
        np.asarray(array * spread + mean * (1 - np.eye(len(array)) if each.hollow else 1))
        if _can_shift(each)
        else array
        for each, array in zip(declared, inputs, strict=True)
    ]


def _size(values: Any) -> float:
    return float(np.abs(to_floats(values)).max(initial=0))


def _digits(error: float) -> int:
    return round(min(DIGITS, DIGITS + math.log10(error))) if error else 0


def _loses(gauged: Gauged) -> str:
    digits = _digits(gauged.error)
    share = f"about {digits} of" if digits < DIGITS else "all"
    return f"in floating point, the fast form loses {share} float64's {DIGITS} digits (float32 has 7)"


def _other_numbers(gauged: Gauged) -> str:
    """Exact inputs help only where the value is rational, and float64 only where it keeps some digits."""
    is_rational = all(entry.as_fraction() is not None for entry in gauged.exact.flat)
    is_rational &= not any(np.iscomplexobj(array) for array in gauged.inputs)
    advice = (
        "Pass integers or Fractions for the exact value"
        if is_rational
        else "Compare with the slow form on a part of your data"
    )
    if _digits(gauged.error) < DIGITS:
        advice += ", or at least use float64 and not float32"
    return advice
