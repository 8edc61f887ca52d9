"""Taylor series about zero. At order 2, `exp(u)` becomes `1 + u + u**2 / 2`."""

import math
from fractions import Fraction

from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node

SERIES = ("exp", "log1p", "sin", "cos", "sinh", "cosh", "tanh")


def coefficients(function: str, order: int) -> list[Fraction]:
    """Of u^0 to u^order."""
    if function == "log1p":
        return [Fraction(-((-1) ** j), j) if j else Fraction(0) for j in range(order + 1)]
    if function == "tanh":
        derivatives = [0, 1]  # from tanh' = 1 - tanh², by Leibniz's rule
        for j in range(1, order):
            derivatives.append(-sum(math.comb(j, i) * derivatives[i] * derivatives[j - i] for i in range(1, j, 2)))
    else:
        cycle = {"exp": [1], "sin": [0, 1, 0, -1], "cos": [1, 0, -1, 0], "sinh": [0, 1], "cosh": [1, 0]}[function]
        derivatives = cycle * (order + 1)
    return [Fraction(derivatives[j], math.factorial(j)) for j in range(order + 1)]


def polynomial(terms: list[Fraction], argument: Node) -> Node:
    powers = ((scalars.number(c), scalars.power(argument, scalars.number(j))) for j, c in enumerate(terms) if c)
    return scalars.add(map(scalars.multiply, powers))
