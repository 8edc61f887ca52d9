"""The coefficients of `ir.formula.series`, on precise numbers, by multiplying out one factor after another."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from identity_search.verify.precise.number import Objects


def series_coefficient(function: str, degree: int, first: Objects, *others: Objects) -> Any:
    def exponential(rate: Any, power: int = 1) -> list[Any]:
        """Of rate·t^power."""
        steps = [divmod(j, power) for j in range(degree + 1)]
        return [
            0 if rest else rate**times * Fraction(1, math.factorial(times)) if times else 1 for times, rest in steps
        ]

    if function == "cumulants":
        factors = [exponential(first[j] * Fraction(1, j), j) for j in range(1, degree + 1)]
    elif function == "moments":
        shift, *law = (each[()] for each in others)
        factors = [exponential(shift)]
        for x in first.flat:
            terms = (
                [chance * term for term in exponential(value * x)]
                for chance, value in zip(law[::2], law[1::2], strict=True)
            )
            factors.append(list(map(sum, zip(*terms, strict=True))))
    else:
        factors = [[1, *(x**j for j in range(1, 2 if function == "subsets" else degree + 1))] for x in first.flat]
    product: Sequence[Any] = [1] + [0] * degree
    for factor in factors:
        product = [sum(term * product[r - j] for j, term in enumerate(factor[: r + 1])) for r in range(degree + 1)]
    return product[degree] * (math.factorial(degree) if function in ("moments", "cumulants") else 1)
