"""How much accuracy the exported code loses in floating point, measured against exact arithmetic."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import TypeAlias

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from identity_search.export.numpy import compiled
from identity_search.model.answer import Answer
from identity_search.model.cost import amount, step_loops
from identity_search.model.signature import Input, Signature, Sizes
from identity_search.model.tree import postorder
from identity_search.model.weight import Weight
from identity_search.modular.draw import draw_inputs

Floats: TypeAlias = NDArray[np.float64]

DIGITS = 16
WORTH_A_WARNING = 4
"""Digits lost. More than half of those that float32 has."""
SPREAD = 2.0**-10
"""The standard deviation of inputs with a large mean. The mean itself is 1, so that high powers do not overflow."""
QUICK_WORK = 20_000
MAX_WORK = 2_000_000
MAX_TERMS = 5_000
_SIZES = (200, 100, 50, 30, 20, 16, 12, 10, 8, 6)
_GRID = 2.0**-40


class Gauge:
    """The exported NumPy code, run on floats and on the same numbers as exact rationals."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer
        self._orders = [loops for tree in postorder([answer.program]) for loops in step_loops(tree)]
        self.degree = max((sum(tree.degree for tree in term.factors) for term in answer.terms), default=0)
        self.fast = compiled(answer)

    def operations(self, sizes: Sizes) -> int:
        return sum(amount(order, sizes) for order in self._orders) + amount(self.answer.signature.result, sizes)

    def exact_work(self, sizes: Sizes) -> float:
        """Exact numbers get longer with the degree."""
        return self.operations(sizes) * (1 + self.degree / 10)

    def exact(self, inputs: Sequence[Floats]) -> list[fmpq]:
        rational = np.frompyfunc(Fraction, 1, 1)
        values = np.array(self.fast(*map(rational, inputs)), object)
        return [fmpq(entry.numerator, entry.denominator) for entry in values.flat]

    def error(self, inputs: Sequence[Floats], exact: Sequence[fmpq]) -> float | None:
        """The largest error in float64, relative to the largest entry. None if that is zero or out of range."""
        scale = max(map(abs, exact), default=fmpq(0))
        if not fmpq(1, 2**1000) < scale < 2**1000:
            return None
        try:
            with np.errstate(all="ignore"):
                got = np.ravel(self.fast(*inputs))
        except OverflowError:
            return math.inf
        if not np.isfinite(got).all():
            return math.inf
        worst = max(abs(fmpq(*float(entry).as_integer_ratio()) - true) for entry, true in zip(got, exact, strict=True))
        return float(min(worst / scale, fmpq(2**1000)))


def normal_inputs(signature: Signature, sizes: Sizes, rng: np.random.Generator) -> list[Floats]:
    """Standard normal entries with the declared properties. Scalars, often probabilities, lie between 0 and 1.

    They lie on a grid, so that centring them or giving them a large mean rounds nothing.
    """

    def entries(shape: tuple[int, ...]) -> Floats:
        drawn = rng.standard_normal(shape) if len(shape) > 1 else rng.uniform(0.25, 0.75, shape)
        return np.round(drawn / _GRID) * _GRID

    return [array[..., 0] for array in draw_inputs(signature, sizes, rng, range(1, 2), entries)]


def warnings(answer: Answer) -> list[str]:
    """A sentence for each kind of input on which the fast form loses many digits, with what helps."""
    unmeasured = ["this answer is too large to measure its floating-point error. Compare with Fraction inputs"]
    if len(answer.terms) > MAX_TERMS:
        return unmeasured
    gauge, signature = Gauge(answer), answer.signature
    sizes = _test_sizes(gauge)
    if gauge.exact_work(sizes) > MAX_WORK:
        return unmeasured
    plain = normal_inputs(signature, sizes, np.random.default_rng(0))
    at = f" at {signature.describe(sizes)}" if sizes else ""
    exactly = "Use float64 and not float32, or pass integers or Fractions for the exact value"

    found = []
    lost = _digits_lost(gauge.error(plain, gauge.exact(plain)))
    if lost >= WORTH_A_WARNING:
        found.append(f"{_loses(lost)} on standard normal inputs{at}, because its terms cancel. {exactly}")
    if names := ", ".join(each.name for each in signature.inputs if _can_shift(each)):
        exact = gauge.exact(shifted := _with_mean(signature, plain, 1))
        more = _digits_lost(gauge.error(shifted, exact))
        if more >= WORTH_A_WARNING and (not found or more > lost + 1):
            what = "one common mean" if "," in names else "the mean"  # each input's own mean may change the value
            centre = f"Subtract {what} from {names} first: the exact value did not depend on it"
            if any(each.hollow for each in signature.inputs):
                centre += " (a zero diagonal stays zero)"
            helps = centre if gauge.exact(_with_mean(signature, plain, 0)) == exact else exactly
            found.append(f"{_loses(more)} when the mean of {names} is 1,000 times the spread{at}. {helps}")
    return found


def _test_sizes(gauge: Gauge) -> Sizes:
    """The largest that are quick. Below its degree, a sum over distinct indices may be zero and show nothing."""
    answer = gauge.answer
    for size in _SIZES:
        sizes = tuple(max(size, low) for low in answer.minimum)
        if gauge.exact_work(sizes) <= QUICK_WORK or (
            size <= gauge.degree + 2 and gauge.exact_work(sizes) <= MAX_WORK / 8
        ):
            break
    common = Weight.common(term.weight for term in answer.terms)
    while True:
        try:
            common.at(sizes)
        except ZeroDivisionError:
            sizes = tuple(size + 1 + dim for dim, size in enumerate(sizes))
        else:
            return sizes


def _can_shift(declared: Input) -> bool:
    return bool(declared.shape) and not declared.binary and not declared.centered


def _with_mean(signature: Signature, plain: Sequence[Floats], mean: int) -> list[Floats]:
    return [
        array * SPREAD + mean * (1 - np.eye(len(array)) if each.hollow else 1) if _can_shift(each) else array
        for each, array in zip(signature.inputs, plain, strict=True)
    ]


def _digits_lost(error: float | None) -> int:
    return round(min(DIGITS, DIGITS + math.log10(error))) if error else 0


def _loses(digits: int) -> str:
    share = f"about {digits} of" if digits < DIGITS else "all"
    return f"in floating point, the fast form loses {share} float64's {DIGITS} digits (float32 has 7)"
