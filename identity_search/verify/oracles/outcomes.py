"""The outcomes of noise that a sum has to visit, and their weights.

A plain sum visits them all. An expectation of a polynomial needs few. Write one entry's mean as a series of
corrections, where correction l is zero on every power below a degree that grows with l. In the product over all
entries, terms whose corrections add up to more than the polynomial's degree vanish (Smolyak's rule), and what is left
reads only outcomes that are close to zero. This is exact.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

from flint import fmpq, fmpq_poly

from identity_search.ir.formula import scalars
from identity_search.ir.formula.analysis import UNBOUNDED, degree_span
from identity_search.ir.formula.expression import Node, Noise
from identity_search.ir.target import OutOfReach

MAX_OUTCOMES = 10**13
"""Far past any time limit, and well inside the interpreter's 64-bit counters."""
MAX_MOVES = 50_000
"""The table of moves and its weights are built in Python, at each size."""


@dataclass(frozen=True)
class Outcomes:
    """Outcomes of one kind have the same weight. The outcome whose digits are all 0 has kind 0."""

    count: int
    values: tuple[Fraction, ...]
    """Of one entry, by digit."""
    moves: tuple[int, ...]
    """At `kind * len(values) + digit`, the kind after one more entry takes that digit; -1 if that is too far."""
    weights: tuple[Node, ...] = ()
    """By kind; none for a plain sum."""


def outcomes(noise: Noise, summand: Node, entries: int) -> Outcomes:
    if noise.law in ("values", "uniform"):
        count = _few(len(noise.values) ** min(entries, 64))
        weights = (scalars.number(Fraction(1, count)),) if noise.law == "uniform" else ()
        return Outcomes(count, noise.values, (0,) * len(noise.values), weights)
    degree = degree_span(summand, lambda source: source is noise)[1]
    if noise.chance is not None:
        return _bernoulli(noise.chance, entries, min(degree, entries))
    if degree >= UNBOUNDED:
        raise OutOfReach("only a polynomial has an exact mean over normal noise")
    return _normal(entries, degree // 2)


def _few(count: int) -> int:
    if count > MAX_OUTCOMES:
        raise OutOfReach("the noise has too many outcomes")
    return count


def _bernoulli(chance: Node, entries: int, most: int) -> Outcomes:
    """The kind is the number of ones. The one correction is p (f(1) - f(0))."""
    count = _few(sum(math.comb(entries, ones) for ones in range(most + 1)))
    powers = [scalars.power(chance, scalars.number(times)) for times in range(most + 1)]
    weights = tuple(
        scalars.add(
            scalars.multiply((scalars.number((-1) ** zeros * math.comb(entries - ones, zeros)), powers[ones + zeros]))
            for zeros in range(most - ones + 1)
        )
        for ones in range(most + 1)
    )
    moves = tuple(kind for ones in range(most + 1) for kind in (ones, ones + 1 if ones < most else -1))
    return Outcomes(count, (Fraction(0), Fraction(1)), moves, weights)


def _normal(entries: int, reach: int) -> Outcomes:
    """The outcomes are integers whose magnitudes add up to at most `reach`. The kind lists the magnitudes."""
    count = _few(sum(2**used * math.comb(entries, used) * math.comb(reach, used) for used in range(reach + 1)))
    values = sorted(range(-reach, reach + 1), key=abs)
    kinds: list[tuple[int, ...]] = [()]
    numbers = {kinds[0]: 0}
    moves = []
    for kind in kinds:
        for value in values:
            longer = tuple(sorted((*kind, abs(value)))) if value else kind
            if longer not in numbers and sum(longer) <= reach and len(longer) <= entries:
                numbers[longer] = len(kinds)
                kinds.append(longer)
            moves.append(numbers.get(longer, -1))
        if len(moves) > MAX_MOVES:
            raise OutOfReach("the degree in the normal noise is too high")
    series = _corrections(reach)
    weights = []
    for kind in kinds:
        product = series[0].pow_trunc(entries - len(kind), reach + 1)
        for magnitude in kind:
            product = product.mul_low(series[magnitude], reach + 1)
        weight = product(fmpq(1))
        weights.append(scalars.number(Fraction(int(weight.p), int(weight.q))))
    return Outcomes(count, tuple(map(Fraction, values)), tuple(moves), tuple(weights))


def _corrections(reach: int) -> list[fmpq_poly]:
    """For each magnitude, its weight in each correction: the terms of Newton's interpolation in z² at 0, 1, 4, ..."""
    moments = [math.prod(range(1, 2 * half, 2)) for half in range(reach + 1)]
    basis, means = fmpq_poly([1]), []
    for level in range(reach + 1):
        means.append(sum((c * moment for c, moment in zip(basis.coeffs(), moments, strict=False)), fmpq(0)))
        basis *= fmpq_poly([-(level**2), 1])
    series = []
    for point in range(reach + 1):
        gaps, weights = 2 if point else 1, []  # +point and -point share the weight
        for level in range(reach + 1):
            gaps *= point**2 - level**2 or 1
            weights.append(means[level] / gaps if level >= point else fmpq(0))
        series.append(fmpq_poly(weights))
    return series
