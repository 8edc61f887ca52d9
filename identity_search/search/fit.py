"""From candidate terms to a weighted sum that holds at every size."""

import operator
import random
from collections.abc import Callable, Iterator
from typing import Generic, TypeAlias, TypeVar

import numpy as np

from identity_search.model.answer import Term
from identity_search.model.signature import MAX_DEGREE, Sizes
from identity_search.model.target import Mismatch, OutOfReach, Undefined
from identity_search.model.tree import postorder
from identity_search.modular.combine import Products, project
from identity_search.modular.evaluate import WIDTH, Evaluator
from identity_search.modular.field import balanced
from identity_search.modular.solve import SECONDS_PER_CUBE, solve
from identity_search.search.bank import Bank
from identity_search.search.sampler import Sampler
from identity_search.search.support import Support
from identity_search.search.terms import Product, singles, whole_terms
from identity_search.search.weights import Unrecognised, identify

T = TypeVar("T")
Accept: TypeAlias = Callable[[list[Term], Sizes], T]
"""Takes terms and the sizes of their fit. Raises Mismatch unless they pass a check."""

_CHEAP = 0.004
"""Seconds for one sample, below which extra samples are taken freely."""
_REFITS = 12
_ROOTS = 1 << 15
_SHUFFLED = 600
"""Up to this many terms, a fit that is not unique is repeated in other orders, to find a short one."""


class Fitter(Generic[T]):
    def __init__(self, sampler: Sampler, floor: Sizes, ordered: frozenset[int], accept: Accept[T]) -> None:
        self._sampler = sampler
        self._accept = accept
        self._signature = sampler.target.signature
        self._ordered = ordered
        centered = {each.shape[0] for each in self._signature.inputs if each.centered}
        self._slack = tuple(int(dim in ordered or dim in centered) for dim in range(len(floor)))
        self.floor = self._first_with_values(floor)
        self.refuted: Sizes = self.floor
        """The largest sizes at which a fit has failed its check."""
        self.obstacle: str | None = None
        """Why a fit that solved could not be turned into an answer."""

    def by_ratio(self, bank: Bank, start: int) -> T | None:
        """Look among the nodes from `start` on for one that is proportional to the target. No solve is needed."""
        nodes = whole_terms(bank, start)
        if not len(nodes):
            return None
        sampler, prime = self._sampler, self._sampler.prime(0)
        is_binary = any(each.binary for each in self._signature.inputs)
        sizes = self._largest((9 if is_binary else 5,) * len(self.floor), self.floor, _CHEAP)
        samples = sampler.take(sizes, prime, WIDTH)
        values = samples.values.reshape(1, -1, WIDTH)
        directions = balanced(np.random.default_rng(prime).integers(1, prime, size=values.shape[1:]), prime)
        wanted = project(values, directions, prime)[0]
        lead = int(np.argmax(wanted != 0))
        for first in range(0, len(nodes), _ROOTS):
            roots = nodes[first : first + _ROOTS]
            with sampler.budget.phase("evaluate"):
                stacked = Evaluator(bank.steps(roots)).stacked(samples.inputs, sizes, prime, sampler.budget)
                got = project(stacked.reshape(len(roots), -1, WIDTH), directions, prime)
                differs = balanced(got * wanted[lead] - np.outer(got[:, lead], wanted), prime).any(axis=1)
            matches = singles(bank, roots[~differs & (got[:, lead] != 0)][:64])
            for term in sorted(matches, key=lambda term: (term.price, _orders(term)))[:4]:
                try:
                    if (answer := self._finish([term], [], sizes)) is not None:
                        return answer
                except Mismatch as mismatch:
                    self._note(mismatch)
        return None

    def by_solve(self, terms: list[Product]) -> T | None:
        """Fit where the terms are independent or, if sampling there is slow, at a smaller size first."""
        sampler, floor = self._sampler, self.floor
        enough = tuple(map(max, floor, *map(self._enough, terms))) if terms else floor
        allowance = (0.3 + 4 * SECONDS_PER_CUBE * len(terms) ** 3) / sampler.rows(len(terms))
        for _ in range(_REFITS):
            sizes = self._largest(enough, floor, allowance)
            try:
                support = self._support(self._preferred(terms, sizes), sizes)
                return None if support is None else self._finish(support, terms, sizes)
            except Mismatch as mismatch:
                self._note(mismatch)
                grown = tuple(max(old, min(new, old + 1)) for old, new in zip(sizes, mismatch.sizes, strict=True))
                floor = grown if sizes != enough else tuple(map(max, sizes, mismatch.sizes))
                enough = tuple(map(max, enough, floor))
                allowance *= 6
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

    def _finish(self, support: list[Product], others: list[Product], base: Sizes) -> T | None:
        sampler = self._sampler
        sampler.budget.report(f"finding how {len(support):,} weights depend on the sizes")
        visited = [base]
        while True:
            exact = Support(support, sampler)
            try:
                with sampler.budget.phase("weights"):
                    for sizes in visited:
                        exact.at(sizes)
                    weights = identify(exact.at, exact.known, lambda sizes: 1 + (sampler.target.work(sizes) < _CHEAP))
                break
            except Mismatch as mismatch:
                # A term is missing. If the base sizes could have shown it, its weight only happened to vanish there.
                rest = [term for term in others if term not in support]
                wider = self._support(support + self._preferred(rest, base), mismatch.sizes) if rest else None
                missing = [term for term in wider or [] if term not in support]
                if not missing or not all(self._fits(term, base) for term in missing):
                    raise
                support = support + missing
                visited.append(mismatch.sizes)
            except (Unrecognised, Undefined, ZeroDivisionError):
                self.obstacle = (
                    "terms fit at each size, but their weights are not rational functions of the sizes "
                    "times powers or factorials"
                )
                return None
            except OutOfReach as error:
                self.obstacle = str(error)
                return None
        terms = [Term(weight, term.factors) for weight, term in zip(weights, support, strict=True) if weight]
        return self._accept(terms, base)

    def _support(self, terms: list[Product], sizes: Sizes) -> list[Product] | None:
        sampler, prime = self._sampler, self._sampler.prime(0)
        products = Products([term.factors for term in terms], self._signature.result)
        system = sampler.system(products, sizes, prime, sampler.rows(len(terms)))
        best: list[int] | None = None
        with sampler.budget.phase("solve"):
            for order in self._column_orders(terms, sizes):
                columns = system if order is None else np.ascontiguousarray(system[:, [*order, -1]])
                solution = solve(columns, prime, sampler.budget)
                if solution is None:
                    return None
                used = [order[column] if order else column for column in np.flatnonzero(solution.values).tolist()]
                best = used if best is None or len(used) < len(best) else best
        return [terms[column] for column in best or []]

    def _column_orders(self, terms: list[Product], sizes: Sizes) -> Iterator[list[int] | None]:
        """Masks and running sums make terms dependent, as in A = upper + lower + diagonal."""
        if self._ordered and len(terms) <= _SHUFFLED:
            rng = random.Random(0)
            for _ in range(min(40, 4 * _SHUFFLED // len(terms))):
                ranks = [(not self._fits(term, sizes), term.price, rng.random()) for term in terms]
                yield sorted(range(len(terms)), key=ranks.__getitem__)
        yield None

    def _preferred(self, terms: list[Product], sizes: Sizes) -> list[Product]:
        """Those that are independent at these sizes come first, and cheap ones first among them."""
        return sorted(terms, key=lambda term: (0, term.price) if self._fits(term, sizes) else (1, sum(term.nodes)))

    def _enough(self, term: Product) -> Sizes:
        return tuple(map(operator.add, term.nodes, self._slack))

    def _fits(self, term: Product, sizes: Sizes) -> bool:
        return all(map(operator.le, self._enough(term), sizes))

    def _largest(self, wanted: Sizes, floor: Sizes, seconds: float) -> Sizes:
        """The sizes nearest to `wanted` at which a sample takes at most this long, but none below `floor`."""
        best = floor
        for cap in range(min(floor) + 1, max(wanted) + 1):
            sizes = tuple(max(low, min(size, cap)) for low, size in zip(floor, wanted, strict=True))
            if self._sampler.target.work(sizes) > seconds:
                break
            best = sizes
        return best

    def _first_with_values(self, floor: Sizes) -> Sizes:
        for least in range(3, MAX_DEGREE + 4):
            sizes = tuple(max(size, least) for size in floor)
            try:
                if self._sampler.take(sizes, self._sampler.prime(0), self._sampler.rows(1)).values.any():
                    return sizes
            except Undefined:
                continue
        raise OutOfReach(f"the target is zero or undefined at every size up to {MAX_DEGREE}")


def _orders(term: Product) -> int:
    return sum(bool(tree.rule and tree.rule.where) for tree in postorder(term.factors))
