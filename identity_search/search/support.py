"""The exact weights of a known set of terms, at any one size."""

import operator
from fractions import Fraction

from identity_search.ir.signature import Sizes
from identity_search.ir.target import Mismatch
from identity_search.modular.combine import Products
from identity_search.modular.reconstruct import Remainders
from identity_search.search.sampler import Sampler
from identity_search.search.terms import Candidate

MAX_PRIMES = 200
"""Enough for a weight of 4,000 bits, above and below the line together."""
_BASIS_SHARE = 3
"""Known weights are tried as a basis only while they are this many times fewer than the terms."""


class Support:
    """Terms that are linearly independent at every size asked about."""

    def __init__(self, terms: list[Candidate], sampler: Sampler) -> None:
        self._sampler = sampler
        self._products = Products([term.factors for term in terms], sampler.target.signature.result)
        self._basis: list[list[Fraction]] = []
        self.known: dict[Sizes, list[Fraction]] = {}

    def at(self, sizes: Sizes) -> list[Fraction]:
        """Raises Mismatch if the target is no combination of the terms at these sizes.

        Weights often depend on the sizes through one common factor, or a few. Then those at a new size are a
        combination of those already seen, and a handful of samples finds it.
        """
        if sizes not in self.known:
            has_basis = 0 < _BASIS_SHARE * len(self._basis) < len(self._products)
            weights = self._exact(sizes, self._basis) if has_basis else None
            if weights is None:
                weights = self._exact(sizes, [])
                if weights is None:
                    raise Mismatch(sizes)
                self._basis.append(weights)
            self.known[sizes] = weights
        return self.known[sizes]

    def _exact(self, sizes: Sizes, basis: list[list[Fraction]]) -> list[Fraction] | None:
        """Solve modulo one prime after another, until the rationals that fit hold for the next prime too."""
        sampler = self._sampler
        remainders = Remainders(len(basis) or len(self._products))
        for number in range(MAX_PRIMES):
            prime = sampler.prime(number)
            repeat = 1 if sampler.target.generic else 1 + (number > 1)
            solution = sampler.solve(self._products, sizes, prime, basis, repeat)
            if solution is None:
                return None
            remainders.add(solution, prime)
            weights = remainders.guess()
            if basis:
                weights = [sum(map(operator.mul, weights, column), Fraction(0)) for column in zip(*basis, strict=True)]
            following = sampler.prime(number + 1)
            has_residues = all(weight.denominator % following for weight in weights)
            if has_residues and sampler.agrees(self._products, weights, sizes, following):
                return weights
        return None
