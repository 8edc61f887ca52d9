"""The primes, and arithmetic on residues.

A residue is an integer held in a float, balanced around zero, so that kernels vectorise and BLAS is exact.

Overflow. P < 2^22, and `reduce` leaves |x| <= P/2 + 1 <= 2^21, which a float32 holds exactly. A product is at most
2^42, so a sum of `MAX_PRODUCTS` products and one residue stays below 2^52, where a float64 holds every integer.

Collision. P > 2^21.9. Two different polynomials of degree d agree on one uniform sample with chance at most d/P
(Schwartz-Zippel), and on s samples with chance at most (d/P)^s.
"""

import random
from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from flint import fmpz
from numpy.typing import ArrayLike

from identity_search.ir.target import Residues
from identity_search.modular.jit import kernel

PRIME_RANGE = range(4_000_001, 1 << 22, 2)
MAX_PRODUCTS = 1000


def primes(seed: int) -> Iterator[int]:
    """Distinct primes in a random order, so that no constant in a target is unlucky for every seed."""
    rng = random.Random(seed)
    seen = set()
    while True:
        number = rng.choice(PRIME_RANGE)
        if number not in seen and fmpz(number).is_prime():
            seen.add(number)
            yield number


def residue(value: Fraction | int, prime: int) -> float:
    """Raises ZeroDivisionError if the prime divides the denominator."""
    if value.denominator % prime == 0:
        raise ZeroDivisionError(f"{prime} divides a denominator")
    return float((value.numerator * pow(value.denominator, -1, prime) + prime // 2) % prime - prime // 2)


def balanced_residues(values: ArrayLike, prime: int) -> Residues:
    """Integers below 2^52 as residues, each in its one representation, so that they can be compared with `==`."""
    integers = np.asarray(values).astype(np.int64)
    return np.asarray((integers + prime // 2) % prime - prime // 2, dtype=np.float64)


def inverses(values: Residues, prime: int) -> Residues:
    """Of a short vector with no zero."""
    return balanced_residues([pow(int(value), -1, prime) for value in values], prime)


def dot(left: Residues, right: Residues, prime: int) -> Residues:
    """`left @ right`, for a right side with one or two axes."""
    total = np.zeros(left.shape[:-1] + right.shape[1:])
    for start in range(0, len(right), MAX_PRODUCTS):
        block = slice(start, start + MAX_PRODUCTS)
        total = balanced_residues(total + left[..., block] @ right[block], prime)
    return total


@kernel
def reduce(value: float, prime: float, reciprocal: float) -> float:
    """For kernels, with `reciprocal = 1 / prime`. Zero is always 0; residues next to P/2 may take either sign."""
    return value - prime * float(np.rint(value * reciprocal))


@kernel
def invert(value: float, prime: float) -> float:
    """By Fermat's little theorem; 0 for 0."""
    reciprocal = 1.0 / prime
    result = 1.0
    exponent = int(prime) - 2
    while exponent:
        if exponent & 1:
            result = reduce(result * value, prime, reciprocal)
        value = reduce(value * value, prime, reciprocal)
        exponent >>= 1
    return result
