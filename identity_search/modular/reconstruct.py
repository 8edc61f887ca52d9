"""Exact rationals from their residues modulo several primes."""

from collections.abc import Sequence
from fractions import Fraction

from identity_search.ir.target import Residues


class Remainders:
    """A vector of rationals, known modulo a growing product of primes."""

    def __init__(self, length: int) -> None:
        self._values: Sequence[int] = [0] * length
        self._modulus = 1

    def add(self, residues: Residues, prime: int) -> None:
        inverse = pow(self._modulus, -1, prime)
        pairs = zip(self._values, residues.tolist(), strict=True)
        self._values = [old + self._modulus * ((int(new) - old) * inverse % prime) for old, new in pairs]
        self._modulus *= prime

    def guess(self) -> list[Fraction]:
        """The simplest rationals that fit. They are right once the modulus is large enough, so test them."""
        simplest = {value: _simplest(value, self._modulus) for value in set(self._values)}
        return [simplest[value] for value in self._values]


def _simplest(value: int, modulus: int) -> Fraction:
    """The step of Euclid's algorithm with the least numerator times denominator. Neither needs a bound of its own."""
    best = (value, 1)
    before, now = (modulus, 0), best
    while now[0]:
        if abs(now[0] * now[1]) < abs(best[0] * best[1]):
            best = now
        quotient = before[0] // now[0]
        before, now = now, (before[0] - quotient * now[0], before[1] - quotient * now[1])
    return Fraction(*best)
