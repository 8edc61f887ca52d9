"""Check weighted trees against a target's values, and find the sizes from which they hold."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from identity_search.budget import Budget
from identity_search.errors import NotFound
from identity_search.model.answer import Check, Term
from identity_search.model.signature import Sizes, extents
from identity_search.model.target import Mismatch, OutOfReach, Residues, Target, Undefined
from identity_search.modular.combine import Products
from identity_search.modular.draw import DENSITIES, draw_inputs
from identity_search.modular.evaluate import WIDTH
from identity_search.modular.field import balanced, residue
from identity_search.verify.ladder import landmark_sizes, large_sizes, moved, odd_sizes, small_sizes

_STREAM = 1
_SECONDS = 0.06
"""The estimated work that one size may take, where it is not required."""
_REQUIRED_SECONDS = 30.0
_ODD_SECONDS = 0.25
"""For all the odd sizes together."""
_SPARSE_SIZES = 4
_NEAR_POLE = 64


class Verifier:
    """The prime and the stream of samples are its own: no fit has seen them."""

    def __init__(self, target: Target, terms: Sequence[Term], prime: int, budget: Budget) -> None:
        self._target = target
        self._prime = prime
        self._budget = budget
        self._terms = terms
        self._weights = list(dict.fromkeys(term.weight for term in terms))
        position = {weight: number for number, weight in enumerate(self._weights)}
        self._uses = [position[term.weight] for term in terms]
        self._products = Products([term.factors for term in terms], target.signature.result)
        is_binary = any(each.binary for each in target.signature.inputs)
        self._samples = len(DENSITIES) + 1 if is_binary else 3
        self._agrees = cache(self._compare)

    def check(
        self,
        around: Sizes,
        enough: Sizes,
        minimum: Sizes | None = None,
        hints: Sequence[int] = (),
        is_proved: bool = False,
    ) -> tuple[Sizes, Check]:
        """Compare below and above the sizes `around`, and past `enough` where that is affordable.

        Returns the least sizes from which the terms hold. Without a `minimum`, the small sizes at which they fail
        are left out of the claim; with one, a failure there or above raises Mismatch like any other. `hints` are
        guesses at landmarks. Unless a proof speaks for them, odd sizes are compared too.
        """
        with self._budget.phase("check"):
            self._budget.report("checking on fresh samples")
            least = tuple(map(max, self._past_poles(), minimum or (1,) * len(around)))
            around = tuple(map(max, around, least))
            large = large_sizes(around, enough, lambda sizes: self._seconds(sizes) <= _SECONDS)
            for sizes in large:
                self._require(sizes)
            for dim in range(len(around)):
                least = moved(least, dim, self._least(around, dim, least[dim], minimum is not None))
            others = [*small_sizes(around), *self._past_landmarks(around, least)]
            if not is_proved:
                self._require_settled(around, least)
                others += odd_sizes(least, sorted({*self._target.landmarks, *hints}), self._seconds, _ODD_SECONDS)
            others = [sizes for sizes in others if tuple(map(max, sizes, least)) == sizes]
            for sizes in others:
                self._require(sizes)
        compared = sorted({sizes for sizes in large + others if self._agrees(sizes)})
        if not any(self._agrees(sizes) for sizes in large):
            raise NotFound("time", "a fit was found, but the target has no exact value at larger sizes to check it")
        degree = max((sum(tree.degree for tree in term.factors) for term in self._terms), default=0)
        bound = (max(degree, 1) / self._prime) ** self._samples if self._target.generic else None
        return least, Check(tuple(compared), self._prime, self._samples, bound)

    def check_sparse(
        self, value_at: Callable[[Sequence[Residues], Sizes, Budget], np.ndarray], compared: Sequence[Sizes]
    ) -> None:
        """Code often treats the empty graph, or a vector of zeros, apart. Random samples never meet those."""
        signature, prime = self._target.signature, self._prime
        quick = [sizes for sizes in compared if self._seconds(sizes) <= _SECONDS / 4]
        for sizes, side in itertools.product(quick[:: -1 - len(quick) // _SPARSE_SIZES], (0, 2)):
            inputs = [np.zeros((*extents(each.shape, sizes), 1)) for each in signature.inputs]
            if side:
                corner, rng = tuple(min(size, side) for size in sizes), np.random.default_rng(0)
                for array, block in zip(inputs, draw_inputs(signature, corner, rng, range(1), np.ones), strict=True):
                    array[tuple(map(slice, block.shape))] = block
            with suppress(ZeroDivisionError, Undefined, OutOfReach):
                exact = value_at([array[..., 0] for array in inputs], sizes, self._budget)
                weights = [term.weight.at(sizes) for term in self._terms]
                total = self._products.total(weights, inputs, sizes, prime, self._budget)
                if total.ravel().tolist() != [residue(value, prime) for value in exact.flat]:
                    raise NotFound(
                        "grammar",
                        "a formula fits the function on random inputs, but not on inputs that are "
                        f"{'mostly' if side else 'all'} zeros, at {signature.describe(sizes)}. "
                        "Look for a branch on a value in it",
                    )

    def _require(self, sizes: Sizes) -> None:
        if self._agrees(sizes) is False:
            raise Mismatch(sizes)

    def _past_poles(self) -> Sizes:
        least = [1] * len(self._target.signature.dims)
        factors = (factor for weight in self._weights for part in weight.factored() for factor in part.factors)
        for polynomial, exponent in factors:
            if exponent < 0 and len(polynomial) == 2 and () in polynomial and len(linear := max(polynomial)) == 1:
                root = -polynomial[()] / polynomial[linear]
                if root.denominator == 1 and root < _NEAR_POLE:
                    least[linear[0]] = max(least[linear[0]], int(root) + 1)
        return tuple(least)

    def _least(self, around: Sizes, dim: int, least: int, is_strict: bool) -> int:
        failures = [size for size in range(least, around[dim]) if self._agrees(moved(around, dim, size)) is False]
        if failures and is_strict:
            raise Mismatch(moved(around, dim, failures[0]))
        least = max([least, *(size + 1 for size in failures)])
        while least < around[dim] and self._agrees(moved(around, dim, least)) is None:
            least += 1
        return least

    def _require_settled(self, around: Sizes, least: Sizes) -> None:
        """Failures may be left out of the claim only if they stay behind: not those at n % 9 == 0, or at n > 3 * m."""
        for dim, low in enumerate(least):
            if low > 1 and self._agrees(moved(around, dim, low - 1)) is False:
                later = [moved(around, dim, size) for size in range(low, 2 * low + 1)]
                wider = moved(tuple(2 * size + 1 for size in around), dim, low)
                for sizes in [*later, wider]:
                    if self._seconds(sizes) <= 10 * _SECONDS and self._agrees(sizes) is False:
                        where = self._target.signature.describe(sizes)
                        raise NotFound("grammar", f"the target keeps changing its rule with the sizes, as at {where}")

    def _past_landmarks(self, around: Sizes, least: Sizes) -> list[Sizes]:
        chosen = []
        for sizes in landmark_sizes(around, self._target.landmarks):
            lean = tuple(
                s if s != usual else min(usual, max(low, 2)) for s, usual, low in zip(sizes, around, least, strict=True)
            )
            chosen.append(sizes if self._seconds(sizes) <= _SECONDS else lean)
            if self._seconds(chosen[-1]) > _REQUIRED_SECONDS:
                where = self._target.signature.describe(chosen[-1])
                raise NotFound("time", f"a fit was found, but the target may change near {where}, too large to check")
        cubes = [(landmark + 2,) * len(around) for landmark in self._target.landmarks]
        return chosen + [sizes for sizes in cubes if self._seconds(sizes) <= 10 * _SECONDS]

    def _seconds(self, sizes: Sizes) -> float:
        moving = 1e-9 * self._products.footprint(sizes, self._samples)
        swept = WIDTH if self._target.generic else self._samples  # kernels sweep a whole vector of samples at once
        return swept * self._target.work(sizes) + WIDTH * self._products.work(sizes) + moving

    def _compare(self, sizes: Sizes) -> bool | None:
        """None if either side has no value."""
        with suppress(ZeroDivisionError, Undefined, OutOfReach):
            values = [weight.at(sizes) for weight in self._weights]
            samples = self._target.sample(sizes, self._prime, _STREAM, range(self._samples), self._budget)
            if (footprint := self._products.footprint(sizes, self._samples)) > 1e7:
                self._budget.reserve(footprint, "the check")
            weights = [values[number] for number in self._uses]
            total = self._products.total(weights, samples.inputs, sizes, self._prime, self._budget)
            return np.array_equal(total, balanced(samples.values, self._prime))
        return None
