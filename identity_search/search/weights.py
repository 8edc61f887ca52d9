"""Find weights as functions of the sizes, from their exact values at a few sizes.

The values 12, 20, 30, 42, … at n = 4, 5, 6, 7, … give n·(n − 1).

A weight is taken to be a rational function times a growth such as 2^(n+m), 2^(n·m) or n!. Each dimension is first
studied alone, and a guess is accepted only when it predicts values that it was not fitted to.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

from flint import fmpq, fmpq_poly, fmpz_mat, nmod_poly

from identity_search.ir.signature import Shape, Sizes
from identity_search.ir.weight import FACTORIAL, Growth, Superpolynomial, Weight

Values: TypeAlias = Callable[[Sizes], Fraction]

MAX_POINTS = 40
"""Along one dimension, so the degrees above and below the line add up to a little less."""
_MAX_UNKNOWNS = 300
"""Of a weight in several sizes at once. Each takes a solve at sizes of its own."""
_MAX_FALLING = 12
"""The most factors of n(n-1)... that are tried as a denominator: more distinct indices cannot be sampled."""
_PRIME = 2**61 - 1
"""For a quick test of a guess. It is far above every size, and so divides no difference of two."""


class Unrecognised(Exception):
    """A weight is not of the form that this module knows."""


class _Line(NamedTuple):
    """A weight along one dimension, up to a constant: growth * top / bottom."""

    growth: Growth
    top: fmpq_poly
    bottom: fmpq_poly


def identify(
    values: Callable[[Sizes], Sequence[Fraction]], seen: dict[Sizes, list[Fraction]], spare: Callable[[Sizes], int]
) -> list[Weight]:
    """`seen` holds what `values` has returned so far. `spare` says how many predictions a guess must make there."""
    found: list[tuple[Weight, dict[Sizes, Fraction]]] = []
    weights = []
    for term in range(len(next(iter(seen.values())))):
        anchor = next((sizes for sizes in seen if seen[sizes][term]), None)
        if anchor is None:
            weights.append(Weight.of(0))
            continue
        for weight, table in found:
            for sizes in seen.keys() - table.keys():
                table[sizes] = weight.at(sizes)
            scale = seen[anchor][term] / (table[anchor] or 1)
            if all(scale * table[sizes] == row[term] for sizes, row in seen.items()):
                weights.append(weight * scale)
                break
        else:
            weights.append(_identify(lambda sizes, term=term: values(sizes)[term], anchor, spare))  # type: ignore[misc]
            found.append((weights[-1], {}))
    return weights


def _identify(value: Values, anchor: Sizes, spare: Callable[[Sizes], int]) -> Weight:
    """One weight, from how it varies with each size alone near `anchor`: as a product, or else by a wider fit."""
    dims = range(len(anchor))
    lines = [_line(value, anchor, dim, spare) for dim in dims]
    growth = Weight.growing({factor for line in lines for factor in line.growth})
    below = math.prod((_weight(line.bottom, dim) for dim, line in enumerate(lines)), start=Weight.of(1))
    above = math.prod((_weight(line.top, dim) for dim, line in enumerate(lines)), start=Weight.of(1))
    tops, bottoms = [line.top.degree() for line in lines], [line.bottom.degree() for line in lines]

    def guesses() -> Iterator[Weight | None]:
        shape = growth * above / below
        yield shape * (value(anchor) / shape.at(anchor))
        yield _rational(value, growth / below, anchor, tops, [0] * len(dims))
        yield _rational(value, growth, anchor, tops, bottoms)
        yield _rational(value, growth, anchor, [top + 1 for top in tops], [low + bool(low) for low in bottoms])

    offsets = [[1] * len(dims), [1 + (dim == 0) for dim in dims]] if len(dims) > 1 else []
    points = [tuple(map(sum, zip(anchor, offset, strict=True))) for offset in offsets]
    for guess in guesses():
        if guess and all(guess.at(point) == value(point) for point in points[: spare(points[-1]) if points else 0]):
            return guess
    raise Unrecognised


def _line(value: Values, anchor: Sizes, dim: int, spare: Callable[[Sizes], int]) -> _Line:
    sizes: list[int] = []
    scaled: dict[Growth, list[Fraction]] = {growth: [] for growth in _growths(dim, len(anchor))}
    for size in range(anchor[dim], anchor[dim] + MAX_POINTS):
        point = (*anchor[:dim], size, *anchor[dim + 1 :])
        sizes.append(size)
        number, most = value(point), len(sizes) - 1 - spare(point)
        for growth, values in scaled.items():
            values.append(number / Weight.growing(growth).at(point))
            # Over the rationals a wrong guess makes huge numbers, so each is first tried modulo a prime.
            if most >= 0 and _ratio(_modular, sizes, values, most) and (ratio := _ratio(_exact, sizes, values, most)):
                return _Line(growth, *ratio)
        if most >= 1 and (line := _power(sizes, scaled[()])):
            return line
    raise Unrecognised


def _power(sizes: list[int], values: list[Fraction]) -> _Line | None:
    """One power of the size, as when a long chain divides by n at each step. `_ratio` would need as many sizes."""
    if values[0] * values[1] <= 0:
        return None
    gain = values[1] / values[0]
    power = round((math.log(gain.numerator) - math.log(gain.denominator)) / math.log(sizes[1] / sizes[0]))
    if len({number / Fraction(size) ** power for size, number in zip(sizes, values, strict=True)}) > 1:
        return None
    return _Line((), _exact([0] * max(power, 0) + [1]), _exact([0] * max(-power, 0) + [1]))


def _exact(coefficients: Sequence[int | Fraction]) -> fmpq_poly:
    return fmpq_poly([fmpq(each.numerator, each.denominator) for each in coefficients])


def _modular(coefficients: Sequence[int | Fraction]) -> nmod_poly:
    return nmod_poly([each.numerator * pow(each.denominator, -1, _PRIME) for each in coefficients], _PRIME)


def _growths(dim: int, dims: int) -> Iterator[Growth]:
    yield ()
    for other in range(dims):
        yield (Superpolynomial(2, (min(dim, other), max(dim, other)), 1),)
    for base, exponent in ((2, 1), (2, 2), (2, 3), (2, -1), (2, -2), (3, 1), (5, 1), (-1, 1), (FACTORIAL, 1)):
        yield (Superpolynomial(base, (dim,), exponent),)
    yield (Superpolynomial(FACTORIAL, (dim,), 2),)
    yield (Superpolynomial(FACTORIAL, (dim,), -1),)
    for base in (2, 3):
        yield (Superpolynomial(base, (dim,), 1), Superpolynomial(FACTORIAL if base == 2 else 2, (dim,), 1))


def _ratio(
    polynomial: Callable[[Sequence[int | Fraction]], Any], sizes: list[int], values: list[Fraction], most: int
) -> tuple[Any, Any] | None:
    """Cauchy interpolation: polynomials with top / bottom = values, whose degrees add up to at most `most`."""
    through, vanishing = polynomial([0]), polynomial([1])
    for size, number in zip(sizes, values, strict=True):
        through += vanishing * (polynomial([number]) - through(size)) * (1 / vanishing(size))
        vanishing *= polynomial([-size, 1])
    # A mean over distinct indices divides by n(n-1)...; trying that first halves the sizes to be sampled.
    falling = polynomial([1])
    for step in range(min(sizes[0], _MAX_FALLING) + 1):
        top = through * falling % vanishing
        if top.degree() <= most:
            common = top.gcd(falling)
            return top // common, falling // common
        falling *= polynomial([-step, 1])
    before, now = (vanishing, polynomial([0])), (through, polynomial([1]))
    while not now[0].is_zero():
        if now[0].degree() + now[1].degree() <= most and now[1].gcd(vanishing).degree() == 0:
            return now
        quotient = before[0] // now[0]
        before, now = now, (before[0] - quotient * now[0], before[1] - quotient * now[1])
    return None


def _rational(value: Values, scale: Weight, anchor: Sizes, tops: list[int], bottoms: list[int]) -> Weight | None:
    """`scale` times a ratio of polynomials with these degrees in each dimension, fitted on a grid and beyond it."""
    above, below = _monomials(tops), _monomials(bottoms)
    spans = [range(size, size + top + low + 1) for size, top, low in zip(anchor, tops, bottoms, strict=True)]
    if math.prod(map(len, spans)) > _MAX_UNKNOWNS:
        return None
    rows = []
    for point in [*itertools.product(*spans), tuple(span.stop for span in spans)]:
        number = value(point) / scale.at(point)
        sides = ((above, number.denominator), (below, -number.numerator))
        rows.append([factor * math.prod(point[dim] for dim in each) for side, factor in sides for each in side])
    kernel, nullity = fmpz_mat(rows).nullspace()
    if not nullity:
        return None
    solution = [int(row[0]) for row in kernel.tolist()]
    top = Weight.polynomial(dict(zip(above, solution[: len(above)], strict=True)))
    bottom = Weight.polynomial(dict(zip(below, solution[len(above) :], strict=True)))
    return scale * top / bottom if bottom else None


def _monomials(degrees: list[int]) -> list[Shape]:
    boxes = itertools.product(*(range(degree + 1) for degree in degrees))
    return [tuple(dim for dim, power in enumerate(powers) for _ in range(power)) for powers in boxes]


def _weight(polynomial: fmpq_poly, dim: int) -> Weight:
    coefficients = enumerate(polynomial.coeffs())
    return Weight.polynomial({(dim,) * power: Fraction(int(each.p), int(each.q)) for power, each in coefficients})
