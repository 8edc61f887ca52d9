import math
import random
from fractions import Fraction

import pytest

from identity_search.ir.weight import FACTORIAL, Superpolynomial, Weight

N, M = Weight.size(0), Weight.size(1)
ATOMS = [
    (N - 3, lambda n, m: n - 3),
    (M * Fraction(2, 3) + N, lambda n, m: Fraction(2 * m, 3) + n),
    (Weight.exponential(2, N + M - 4), lambda n, m: 2 ** (n + m - 4)),
    (Weight.exponential(Fraction(-3, 4), N * M), lambda n, m: Fraction(-3, 4) ** (n * m)),
    (Weight.growing([Superpolynomial(FACTORIAL, (0,), 1)]), lambda n, m: math.factorial(n)),
    (Weight.falling(1, 3), lambda n, m: math.perm(m, 3)),
]


def test_arithmetic_agrees_with_fractions():
    rng = random.Random(0)
    for _ in range(200):
        sizes = (rng.randint(4, 9), rng.randint(4, 9))
        weights, values = zip(*((w, Fraction(f(*sizes))) for w, f in rng.choices(ATOMS, k=4)), strict=True)
        combined = [(a + b) * c / d - a**2 / b for a, b, c, d in (weights, values)]
        assert combined[0].at(sizes) == combined[1]


def test_equal_functions_are_equal():
    assert (N * N - 1) / (N * 2 - 2) == (N + 1) / 2
    assert hash(N / (N * M)) == hash(M**-1)
    assert not N / M - N * M**-1
    assert Weight.exponential(4, N) == Weight.exponential(2, N) ** 2


def test_a_pole_raises():
    with pytest.raises(ZeroDivisionError):
        ((N - 3) ** -1).at((3,))
