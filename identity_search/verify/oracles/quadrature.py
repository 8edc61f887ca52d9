"""The mean of a smooth function over normal noise, by Gauss-Hermite quadrature. It shares no step with the algebra.

Two rules of different orders are taken. Their gap estimates the error, which becomes the radius of the result's ball.
"""

import itertools
import math
from collections.abc import Callable
from functools import cache
from typing import Any

from flint import arb
from numpy.polynomial.hermite_e import hermegauss

from identity_search.ir.formula.analysis import UNBOUNDED, degree_span
from identity_search.ir.formula.expression import Node, Noise
from identity_search.ir.graph import postorder
from identity_search.ir.target import OutOfReach
from identity_search.verify.precise.ball import ball
from identity_search.verify.precise.number import Objects, Precise, precise

_ORDERS = {0: (1, 1), 1: (48, 64), 2: (12, 16), 3: (6, 9)}
"""The points along each axis, by the number of entries. Each pair takes a few hundred values in all."""
_SETTLED = 1e-4
"""A larger gap, beside the size of the terms, shows slow convergence or none, and then estimates nothing."""
_SAFETY = 10
_ROUNDING = 1e-13
"""Of the points and the weights, which are floats."""


def needs_quadrature(noise: Noise, summand: Node) -> bool:
    """A polynomial has an exact rule, and no rule converges quickly across a bend."""
    if noise.law != "normal" or degree_span(summand, lambda source: source is noise)[1] < UNBOUNDED:
        return False
    return all(node.smoothness == "smooth" for node in postorder([summand]) if noise in node.free)


def point_count(entries: int) -> int:
    if entries not in _ORDERS:
        raise OutOfReach("the normal noise has too many entries for quadrature")
    return sum(order**entries for order in _ORDERS[entries])


def normal_mean(value_at: Callable[[Objects], Any], entries: int) -> Precise:
    point_count(entries)
    means, size = [], 0.0
    for order in _ORDERS[entries]:
        terms = [weight * value_at(point) for point, weight in _rule(order, entries)]
        means.append(sum(terms, Precise.of(0)))
        size = sum(abs(complex(term)) for term in terms)
    coarse, fine = means
    gap = abs(complex(fine - coarse))
    if not gap <= _SETTLED * size < math.inf:
        raise OutOfReach("the mean over the normal noise does not settle")
    error = ball(arb(0, _SAFETY * gap + _ROUNDING * size))
    return Precise(fine.re + error, None if fine.im is None else fine.im + error)


@cache
def _rule(order: int, entries: int) -> list[tuple[Objects, Precise]]:
    points, weights = hermegauss(order)
    places = map(list, itertools.product(range(order), repeat=entries))
    return [(precise(points[at]), precise((weights[at] / weights.sum()).prod()).item()) for at in places]
