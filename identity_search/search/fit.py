"""From candidate terms to a weighted sum that holds at every size.

Given sum(x)², sum(x²) and the values of Σ_ij (x[i] − x[j])², a linear solve at n = 3 gives the weights −2 and 6.
Solves at further sizes show that these are −2 and 2n. The terms whose weights are not zero are the *support*.
"""

import math
import operator
import sys
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from typing import Generic, TypeAlias, TypeVar

import numpy as np

from identity_search.ir.answer import Term
from identity_search.ir.graph import postorder
from identity_search.ir.signature import MAX_DEGREE, Sizes
from identity_search.ir.target import Mismatch, OutOfReach, Undefined
from identity_search.modular.combine import Products, project
from identity_search.modular.evaluate import WIDTH, Evaluator
from identity_search.modular.field import MAX_PRODUCTS, balanced_residues
from identity_search.modular.solve import SECONDS_PER_CUBE, echelon, short_solution, solve
from identity_search.search.bank import Bank
from identity_search.search.sampler import Sampler, random_projection
from identity_search.search.screening import screen_terms
from identity_search.search.support import Support
from identity_search.search.terms import Candidate, complete_terms, singles
from identity_search.search.weights import Unrecognised, identify

T = TypeVar("T")
Accept: TypeAlias = Callable[[list[Term], Sizes], T]
"""Takes terms and the sizes of their fit. Raises Mismatch unless they pass a check."""

_CHEAP = 0.004
"""Seconds for one sample, below which extra samples are taken freely."""
_SLOW = 0.5
"""Seconds for one sample, above which the hunt for a weight stops growing the sizes."""
_FEW_TERMS = 150
"""Up to this many, further eliminations cost next to nothing."""
_SCREENED_TERMS = 800
"""A solve over fewer takes about as long as screening them."""
_REFITS = 12
"""Each raises the sizes by 1 or more, which takes a fit from 3 to beyond the indices of any term that is solved for."""
_ROOTS = 1 << 15
"""Trees evaluated at a time, so that their values take some tens of megabytes."""
LEAST_SIZE = 3
"""Below this, too many terms coincide for a fit to mean much."""
_BATCH_SIZE = 2
"""The least size for a batch, whose items only cost time. At 1, a weight such as 1/(b - 1) would have no value."""
_RATIO_SIZE, _BINARY_RATIO_SIZE = 5, 9
"""For the test by ratio: above the bank's own sizes, or for binary inputs enough entries that few trees match."""
_MATCHES, _TRIED_MATCHES = 64, 4
"""Of the trees that match by ratio, how many are priced, and how many of the cheapest go on to a check. More than
one match means equal trees or sizes that are too small, and further tries help with neither."""
_SAMPLING_SECONDS, _SAMPLING_SOLVES = 0.3, 4
"""Sampling for a fit may take this long, plus the time of this many solves: a failure at too small a size costs one."""
_REFIT_GROWTH = 6
"""How much more time sampling gets after a failed check. One more index takes about this much more brute force."""
_MOST_WORK_GROWTH = 300
"""The hunt for a weight may also go on until a sample takes this many times as long as one of the fit."""


class Fitter(Generic[T]):
    def __init__(self, sampler: Sampler, floor: Sizes, ordered: frozenset[int], accept: Accept[T]) -> None:
        self.sampler = sampler
        self._accept = accept
        self._signature = sampler.target.signature
        self._ordered = ordered
        centered = {each.shape[0] for each in self._signature.inputs if each.centered}
        self._slack = tuple(int(dim in ordered or dim in centered) for dim in range(len(floor)))
        """1 for a dimension in which terms with k indices are independent only from the size k + 1, and else 0."""
        self.floor = self._first_with_values(floor)
        self.refuted: Sizes = self.floor
        """The largest sizes at which a fit has failed its check."""
        self.obstacle: str | None = None
        """Why a fit that solved could not be turned into an answer."""

    def by_ratio(self, bank: Bank, start: int) -> T | None:
        """Look among the nodes from `start` on for one that is proportional to the target. No solve is needed."""
        nodes = complete_terms(bank, start)
        if not len(nodes):
            return None
        sampler, prime = self.sampler, self.sampler.prime(0)
        usual = _BINARY_RATIO_SIZE if sampler.is_binary else _RATIO_SIZE
        # At the floor of an ordered target, only one choice of indices may be left.
        wanted_sizes = [max(usual, low + 2 * (dim in self._ordered)) for dim, low in enumerate(self.floor)]
        sizes = self._largest(self._unless_batch(wanted_sizes), self.floor, _CHEAP)
        try:
            samples = sampler.take(sizes, prime, WIDTH)
        except (Undefined, OutOfReach):
            sizes = self.floor
            samples = sampler.take(sizes, prime, WIDTH)
        wanted, directions = random_projection(samples.values, prime)
        lead = int(np.argmax(wanted != 0))
        for first in range(0, len(nodes), _ROOTS):
            roots = nodes[first : first + _ROOTS]
            with sampler.budget.phase("evaluate"):
                stacked = Evaluator(bank.steps(roots)).stack_entries(samples.inputs, sizes, prime, sampler.budget)
                got = project(stacked.reshape(len(roots), -1, WIDTH), directions, prime)
                differs = balanced_residues(got * wanted[lead] - np.outer(got[:, lead], wanted), prime).any(axis=1)
            matches = singles(bank, roots[~differs & (got[:, lead] != 0)][:_MATCHES])
            for term in sorted(matches, key=lambda term: (term.price, _relations(term)))[:_TRIED_MATCHES]:
                try:
                    if (answer := self._finish([term], [], sizes)) is not None:
                        return answer
                except Mismatch as mismatch:
                    self._note(mismatch)
        return None

    def by_solve(self, terms: list[Candidate]) -> T | None:
        """Fit where the terms are independent or, if sampling there is slow, at a smaller size first."""
        sampler, floor = self.sampler, self.floor
        enough = self._enough_for(terms)
        seconds = _SAMPLING_SECONDS + _SAMPLING_SOLVES * SECONDS_PER_CUBE * len(terms) ** 3
        allowance = seconds / sampler.rows(len(terms))
        for _ in range(_REFITS):
            sizes = self._largest(enough, floor, allowance)
            try:
                support = self._screened_support(self._by_preference(terms, sizes), sizes)
                return None if support is None else self._finish(support, terms, sizes)
            except Mismatch as mismatch:
                self._note(mismatch)
                grown = tuple(max(old, min(new, old + 1)) for old, new in zip(sizes, mismatch.sizes, strict=True))
                floor = grown if sizes != enough else tuple(map(max, sizes, mismatch.sizes))
                enough = tuple(map(max, enough, floor))
                allowance *= _REFIT_GROWTH
                if floor == sizes:
                    return None
            except Undefined:
                floor = tuple(size + 1 for size in sizes)
            except OutOfReach as error:
                if sizes == floor:
                    self.obstacle = str(error)
                    return None
                enough = tuple(max(low, min(size, max(sizes) - 1)) for low, size in zip(floor, sizes, strict=True))
        return None

    def _note(self, mismatch: Mismatch) -> None:
        self.refuted = tuple(map(max, self.refuted, mismatch.sizes))

    def _finish(self, support: list[Candidate], others: list[Candidate], fitted: Sizes) -> T | None:
        """Find the weights of terms that fit at one size, and have the result checked."""
        self.sampler.budget.report(f"finding how {len(support):,} weights depend on the sizes")
        # The support often has fewer indices than the terms that it was chosen from, and small sizes are cheap.
        least = self._lower_sizes(support, tuple(map(min, fitted, self._enough_for(support))))
        terms = None
        try:
            if least != fitted:
                with suppress(Mismatch, Unrecognised):
                    terms = self._fit_weights(support, [least, fitted])
            visited = [fitted]
            while terms is None:
                try:
                    terms = self._fit_weights(support, visited)
                except Mismatch as mismatch:
                    support = support + self._vanishing_terms(support, others, fitted, mismatch)
                    visited.append(mismatch.sizes)
        except Unrecognised:
            self.obstacle = "terms fit at each size, but no formula in the sizes was found for their weights"
            return None
        return self._accept(terms, fitted)

    def _lower_sizes(self, support: list[Candidate], sizes: Sizes) -> Sizes:
        """If larger sizes are slow, as with n! steps a sample, the smallest at which the terms stay independent."""
        sampler, prime = self.sampler, self.sampler.prime(0)
        if len(support) > _FEW_TERMS or sampler.target.work(tuple(size + 3 for size in sizes)) < _CHEAP:
            return sizes
        products = Products([term.factors for term in support], self._signature.result)
        with suppress(Undefined, OutOfReach):
            while (lower := tuple(max(low, size - 1) for low, size in zip(self.floor, sizes, strict=True))) != sizes:
                _, pivots = echelon(sampler.system(products, lower, prime, sampler.rows(len(support))), prime)
                if sorted(pivots) != list(range(len(support))):
                    break
                sizes = lower
        return sizes

    def _fit_weights(self, support: list[Candidate], visited: list[Sizes]) -> list[Term]:
        exact, work = Support(support, self.sampler), self.sampler.target.work

        def values(sizes: Sizes) -> list[Fraction]:
            self.sampler.budget.tick()
            if work(sizes) > max(_SLOW, _MOST_WORK_GROWTH * work(visited[-1])):
                raise Unrecognised
            return exact.at(sizes)

        try:
            with self.sampler.budget.phase("weights"):
                for sizes in visited:
                    exact.at(sizes)
                weights = identify(values, exact.known, lambda sizes: 1 + (work(sizes) < _CHEAP))
        except (Undefined, OutOfReach, ZeroDivisionError):
            raise Unrecognised from None
        if len(visited) > 1 and [weight.at(visited[-1]) for weight in weights] != exact.at(visited[-1]):
            raise Unrecognised
        return [Term(weight, term.factors) for weight, term in zip(weights, support, strict=True) if weight]

    def _vanishing_terms(
        self, support: list[Candidate], others: list[Candidate], fitted: Sizes, mismatch: Mismatch
    ) -> list[Candidate]:
        """The terms that are missing only because their weights are zero at the fitted sizes. Otherwise raises."""
        rest = [term for term in others if term not in support]
        wider = self._support(support + self._by_preference(rest, fitted), mismatch.sizes, False) if rest else None
        missing = [term for term in wider or [] if term not in support]
        if not missing or not all(self._fits(term, fitted) for term in missing):
            raise mismatch
        return missing

    def _screened_support(self, terms: list[Candidate], sizes: Sizes) -> list[Candidate] | None:
        """Among many terms, first try those that a probe points to. It can miss some, if their weights cancel."""
        likely = terms
        if len(terms) > _SCREENED_TERMS and not self._ordered:
            with suppress(Undefined, OutOfReach):
                likely = screen_terms(terms, self.sampler, sizes)
        if not likely:
            return None
        support = self._support(likely, sizes)
        return self._support(terms, sizes) if support is None and len(likely) < len(terms) else support

    def _support(self, terms: list[Candidate], sizes: Sizes, shorten: bool = True) -> list[Candidate] | None:
        sampler, prime = self.sampler, self.sampler.prime(0)
        products = Products([term.factors for term in terms], self._signature.result)
        system = sampler.system(products, sizes, prime, sampler.rows(len(terms)))
        with sampler.budget.phase("solve"):
            # Masks make terms dependent, as in A = upper + lower + diagonal, and so do centered inputs at small sizes.
            most = MAX_PRODUCTS if self._ordered else _FEW_TERMS
            if shorten and any(self._slack) and len(terms) < most:
                prices = [term.price if self._fits(term, sizes) else sys.maxsize for term in terms]
                used = short_solution(system, prices, prime, sampler.budget)
            else:
                solution = solve(system, prime, sampler.budget)
                used = None if solution is None else np.flatnonzero(solution).tolist()
        return None if used is None else [terms[column] for column in used]

    def _by_preference(self, terms: list[Candidate], sizes: Sizes) -> list[Candidate]:
        """Those that are independent at these sizes first; among them the cheap ones, then those with few indices."""
        return sorted(terms, key=lambda term: (term.price if self._fits(term, sizes) else math.inf, sum(term.nodes)))

    def _enough_for(self, terms: list[Candidate]) -> Sizes:
        return tuple(map(max, zip(self.floor, *map(self._enough, terms), strict=True)))

    def _enough(self, term: Candidate) -> Sizes:
        return tuple(map(operator.add, term.nodes, self._slack))

    def _fits(self, term: Candidate, sizes: Sizes) -> bool:
        return all(map(operator.le, self._enough(term), sizes))

    def _largest(self, wanted: Sizes, floor: Sizes, seconds: float) -> Sizes:
        """The sizes nearest to `wanted` at which a sample takes at most this long, but none below `floor`."""
        best = floor
        for cap in range(min(floor, default=0) + 1, max(wanted, default=0) + 1):
            sizes = tuple(max(low, min(size, cap)) for low, size in zip(floor, wanted, strict=True))
            if self.sampler.target.work(sizes) > seconds:
                break
            best = sizes
        return best

    def _unless_batch(self, sizes: list[int]) -> Sizes:
        return tuple(_BATCH_SIZE if dim in self.sampler.target.dims else size for dim, size in enumerate(sizes))

    def _first_with_values(self, floor: Sizes) -> Sizes:
        for least in range(LEAST_SIZE, LEAST_SIZE + MAX_DEGREE + 1):
            wanted = [least] * len(floor)
            sizes = tuple(map(max, floor, self._unless_batch(wanted) if least == LEAST_SIZE else wanted))
            try:
                if self.sampler.take(sizes, self.sampler.prime(0), self.sampler.rows(1)).values.any():
                    return sizes
            except Undefined:
                continue
        raise OutOfReach(f"the target is zero or undefined at every size up to {MAX_DEGREE}")


def _relations(term: Candidate) -> int:
    return sum(bool(tree.rule and tree.rule.where) for tree in postorder(term.factors))
