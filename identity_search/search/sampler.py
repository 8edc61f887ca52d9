"""The target's samples, each taken once, and equations made from them."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from identity_search.budget import Budget
from identity_search.ir.signature import Sizes
from identity_search.ir.target import Logs, OutOfReach, Residues, Samples
from identity_search.modular.combine import Products, project
from identity_search.modular.draw import DENSITIES
from identity_search.modular.field import balanced_residues, dot, residue
from identity_search.modular.solve import System, one_blas_thread, solve, workspace
from identity_search.search.batch import Unbatched
from identity_search.search.points import Points

_STREAM = 0
_CHUNK = 64
"""Samples that one core evaluates at a time: a few vectors' worth, so that the values stay in its cache."""
_CENSUS_SECONDS = 10.0
"""For about 200 small samples for each term. A slower target could not be fitted soon either."""
_NOTICEABLE_BYTES = 1e6
"""Asking for the free memory takes longer than a solve that needs less."""
_MANY_SAMPLES = 500
"""Above this, a step is long enough to be reported."""


class OutOfEffort(Exception):
    """The fixed amount of work that the caller allowed is used up."""


class Sampler:
    def __init__(self, target: Unbatched, primes: Iterator[int], budget: Budget, allowance: float = math.inf) -> None:
        """`allowance` bounds the target's estimated work, in seconds."""
        self.target = target
        self.budget = budget
        self._primes: list[int] = []
        self._more_primes = primes
        self._allowance = allowance
        self._census_seconds = 0.0
        self._taken: dict[tuple[Sizes, int], Samples] = {}
        self.is_binary = any(each.binary for each in target.signature.inputs)

    def prime(self, number: int) -> int:
        while len(self._primes) <= number:
            self._primes.append(next(self._more_primes))
        return self._primes[number]

    def rows(self, unknowns: int) -> int:
        """Equations for a solve. Samples of 0s and 1s, or of small integers, say less than uniform ones."""
        if self.is_binary:
            return 2 * unknowns + 2 * (len(DENSITIES) - 1)  # every density twice, even for no unknowns
        return unknowns + (3 if self.target.generic else unknowns // 4 + 5)

    def take(self, sizes: Sizes, prime: int, count: int) -> Samples:
        samples = self._taken.get((sizes, prime))
        known = samples.values.shape[-1] if samples else 0
        if samples is None or known < count:
            self._charge(count - known, sizes)
            with self.budget.phase("sample"):
                more = self.target.sample(sizes, prime, _STREAM, range(known, count), self.budget)
            samples = self._taken[sizes, prime] = _join_samples(samples, more) if samples else more
        return _part(samples, slice(count))

    def measure(self, points: Points) -> Logs:
        """Raises `Undefined`, or `OutOfReach` once the values for a census have taken too long."""
        sizes = (len(points.axis_weights),) * len(self.target.signature.dims)
        self._census_seconds += self.target.seconds(sizes, len(points), "logs")
        if self._census_seconds > min(_CENSUS_SECONDS, self._allowance):
            raise OutOfReach
        weights = points.weights(len(self.target.signature.result))
        with self.budget.phase("sample"):
            return self.target.log_totals(points.inputs, weights, sizes, self.budget)

    def evaluate(self, inputs: tuple[Residues, ...], sizes: Sizes, prime: int) -> Samples:
        """The target on chosen inputs."""
        self._charge(inputs[0].shape[-1], sizes)
        with self.budget.phase("sample"):
            return Samples(inputs, self.target.evaluate(inputs, sizes, prime, self.budget))

    def system(self, products: Products, sizes: Sizes, prime: int, rows: int) -> System:
        """One equation for each of this many random samples."""
        needed = workspace(rows, len(products), self.budget.jobs) + self.budget.jobs * products.footprint(sizes, _CHUNK)
        if needed > _NOTICEABLE_BYTES:
            self.budget.reserve(needed, f"a solve over {len(products):,} terms")
        return self.equations(products, self.take(sizes, prime, rows), sizes, prime)

    def equations(self, products: Products, samples: Samples, sizes: Sizes, prime: int) -> System:
        """One for each sample."""
        rows = samples.values.shape[-1]
        system = np.empty((rows, len(products) + 1), np.float32)
        wanted, directions = random_projection(samples.values, prime)

        def fill(start: int) -> None:
            part = slice(start, start + _CHUNK)
            inputs = _part(samples, part).inputs
            system[part, :-1] = products.project(inputs, directions[:, part], sizes, prime, self.budget).T
            system[part, -1] = wanted[part]

        if rows > _MANY_SAMPLES:
            self.budget.report(f"evaluating {len(products):,} terms at {self._describe(sizes)}")
        with self.budget.phase("evaluate"):
            self.budget.map(fill, range(0, rows, _CHUNK))
        return system

    def solve(
        self, products: Products, sizes: Sizes, prime: int, basis: Sequence[Sequence[Fraction]] = (), repeat: int = 1
    ) -> Residues | None:
        """The weights of the products or, given a basis of weight vectors, the coordinates in it."""
        system = self.system(products, sizes, prime, repeat * self.rows(len(basis) or len(products)))
        with self.budget.phase("solve"):
            if basis:
                vectors = np.array([[residue(weight, prime) for weight in vector] for vector in basis])
                with one_blas_thread():
                    combined = dot(system[:, :-1].astype(np.float64), vectors.T, prime)
                system = np.column_stack([combined, system[:, -1]]).astype(np.float32)
            return solve(system, prime, self.budget)

    def agrees(self, products: Products, weights: Sequence[Fraction], sizes: Sizes, prime: int) -> bool:
        samples = self.take(sizes, prime, self.rows(0))
        with self.budget.phase("evaluate"):
            total = products.total(weights, samples.inputs, sizes, prime, self.budget)
        return np.array_equal(total, balanced_residues(samples.values, prime))

    def _charge(self, samples: int, sizes: Sizes) -> None:
        self._allowance -= samples * self.target.work(sizes)
        if self._allowance < 0:
            raise OutOfEffort
        if samples > _MANY_SAMPLES:
            self.budget.report(f"sampling the target {samples:,} times at {self._describe(sizes)}")

    def _describe(self, sizes: Sizes) -> str:
        return self.target.signature.describe(sizes)


def random_projection(values: Residues, prime: int) -> tuple[Residues, Residues]:
    """One number for each sample of an array, as a sum of its entries; and the random coefficients of those sums."""
    flat = values.reshape(1, -1, values.shape[-1])
    directions = balanced_residues(np.random.default_rng(prime).integers(1, prime, size=flat.shape[1:]), prime)
    return project(flat, directions, prime)[0], directions


def _part(samples: Samples, part: slice) -> Samples:
    return Samples(tuple(array[..., part] for array in samples.inputs), samples.values[..., part])


def _join_samples(first: Samples, second: Samples) -> Samples:
    inputs = tuple(np.concatenate(pair, axis=-1) for pair in zip(first.inputs, second.inputs, strict=True))
    return Samples(inputs, np.concatenate([first.values, second.values], axis=-1))
