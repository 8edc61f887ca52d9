"""The scheduler: grow trees degree by degree in the order that a scorer prefers, and try to fit the target."""

import itertools
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from identity_search.budget import Budget
from identity_search.errors import NotFound
from identity_search.model.grammar import Grammar
from identity_search.model.rule import Rule
from identity_search.model.signature import Sizes
from identity_search.model.target import Mismatch, OutOfReach, Target
from identity_search.search.bank import Bank
from identity_search.search.beam import Beam
from identity_search.search.exhaustive import Exhaustive
from identity_search.search.fit import Accept, Fitter
from identity_search.search.sampler import OutOfEffort, Sampler
from identity_search.search.scorer import Naive, Scorer
from identity_search.search.space import Space, stages
from identity_search.search.terms import Picks, all_terms, products, singles, whole_terms
from identity_search.search.traits import Traits, probe

T = TypeVar("T")

MAX_BINARY_DEGREE = 12
MAX_ORDERS = 4
MAX_WIDTH = 1024
MAX_TERMS = 40_000
MAX_ORDERED_TERMS = 6000
"""Lower, because there is a solve for each number of masks and running sums."""
_EAGER_TERMS = 1000
"""A larger solve waits for the next stage, whose terms include these."""
_BEAM_TERMS = 500
_UNTESTED = 1 << 20


@dataclass(frozen=True)
class Effort:
    """An amount of work that is the same on every machine."""

    candidates: float = math.inf
    terms: int = sys.maxsize
    sampling: float = math.inf
    """In seconds, as the target estimates them."""


@dataclass(frozen=True)
class Problem:
    target: Target
    grammar: Grammar
    scorer: Scorer
    typical: Sizes
    seed: int


class Scheduler(Generic[T]):
    """A scorer's sweeps and an uninformed sweep take turns, each with its own bank, so a wrong prior only delays."""

    def __init__(self, problem: Problem, primes: Iterator[int], accept: Accept[T], budget: Budget) -> None:
        self._problem = problem
        self._primes = primes
        self._accept = accept
        self._budget = budget
        self._spent = [0, 0]
        """Candidates of the uninformed sweep and of the scorer's."""
        self._effort = Effort()
        self._narrowed: NotFound | None = None

    @property
    def candidates(self) -> int:
        return sum(self._spent)

    def run(self, effort: Effort) -> T:
        """Raises NotFound, or OutOfEffort."""
        self._effort = effort
        target = self._problem.target
        sampler = Sampler(target, self._primes, self._budget, effort.sampling)
        floor = (1,) * len(target.signature.dims)
        traits = probe(target, floor, self._budget)
        try:
            while True:
                if not traits.degrees:
                    try:
                        return self._accept([], tuple(max(size, 3) for size in floor))
                    except Mismatch as mismatch:
                        floor, obstacle = mismatch.sizes, None
                else:
                    fitter = Fitter(sampler, floor, traits.ordered, self._accept)
                    answer = self._take_turns(fitter, traits)
                    if answer is not None:
                        return answer
                    floor, obstacle = fitter.refuted, fitter.obstacle
                # Part of a target may show only at larger sizes, where a check has met it.
                wider = traits.widened(probe(target, floor, self._budget))
                if wider == traits:
                    raise self._miss(obstacle, bool(traits.ordered))
                traits = wider
        except OutOfReach as error:
            raise NotFound("time", f"the target cannot be sampled at the sizes that a fit needs: {error}") from None

    def _miss(self, obstacle: str | None, is_ordered: bool) -> NotFound:
        if self._narrowed and not obstacle:
            return self._narrowed
        limits = ["a few masks or running sums"] * is_ordered
        limits += [f"degree {MAX_BINARY_DEGREE} in binary inputs"] * self._is_binary
        within = f", up to {' and '.join(limits)}," if limits else ""
        cause = obstacle or f"no weighted sum of its trees{within} equals the target at every size"
        return NotFound("grammar", f"the grammar {self._problem.grammar.name} is exhausted: {cause}")

    @property
    def _is_binary(self) -> bool:
        return any(each.binary for each in self._problem.target.signature.inputs)

    def _take_turns(self, fitter: Fitter[T], traits: Traits) -> T | None:
        sweeps = {0: self._uninformed(fitter, traits)}
        if not (isinstance(self._problem.scorer, Naive) or traits.ordered or self._is_binary):
            sweeps[1] = self._informed(fitter, traits)
        probed = fitter.refuted
        while sweeps:
            # Scored candidates are a hundred times slower, so their share falls once the run is long.
            uninformed, informed = self._spent
            is_due = informed < min(2 * uninformed, 20_000 + uninformed / 100)
            turn = 1 if 0 not in sweeps or (1 in sweeps and is_due) else 0
            try:
                with self._budget.phase("enumerate"):
                    answer = next(sweeps[turn])
            except StopIteration:
                del sweeps[turn]
                if turn == 0 and not self._narrowed:
                    return None
                continue
            if answer is not None:
                return answer
            if fitter.obstacle and not traits.ordered:
                return None  # the terms of a target are unique, so more trees cannot help
            if self.candidates > self._effort.candidates:
                raise OutOfEffort
            if fitter.refuted != probed:
                probed = fitter.refuted
                if traits.widened(probe(self._problem.target, probed, self._budget)) != traits:
                    return None
        return None

    def _bank(self, costs: dict[Rule, str], traits: Traits) -> Bank:
        problem = self._problem
        space = Space(problem.target.signature, costs, traits, problem.typical)
        return Bank(space, next(self._primes), problem.seed, self._budget)

    def _sweep(self, frontier: Exhaustive | Beam, degree: int, orders: int, fitter: Fitter[T]) -> Iterator[T | None]:
        """Grow a bank to these limits, testing each new term against the target by ratio."""
        bank = frontier.bank
        tested, counted = (bank.count if bank.candidates else 0), bank.candidates
        for level in itertools.product(range(degree + 1), range(orders + 1)):
            for _ in frontier.grow(*level):
                self._spent[isinstance(frontier, Beam)] += bank.candidates - counted
                counted = bank.candidates
                self._budget.report(f"degree {level[0]} of {degree}: {self.candidates:,} candidates")
                if bank.count - tested > _UNTESTED:
                    yield fitter.by_ratio(bank, tested)
                    tested = bank.count
                yield None
        yield fitter.by_ratio(bank, tested)

    def _informed(self, fitter: Fitter[T], traits: Traits) -> Iterator[T | None]:
        costs = stages(self._problem.target.signature, self._problem.grammar.costs).flat
        width = 1
        while width <= MAX_WIDTH:
            bank = self._bank(costs, traits)
            yield from self._sweep(Beam(bank, self._problem.scorer, width), bank.space.top_degree, 0, fitter)
            if 1 < len(nodes := whole_terms(bank)) <= _BEAM_TERMS:
                yield fitter.by_solve(singles(bank, nodes))
            width *= 4

    def _uninformed(self, fitter: Fitter[T], traits: Traits) -> Iterator[T | None]:
        """Each stage of the grammar in turn, deepening the limits that values do not reveal.

        A stage that runs out of memory is dropped, and the others go on.
        """
        light, compact, flat, whole = stages(self._problem.target.signature, self._problem.grammar.costs)
        # Repeats, and three axes still more, multiply the candidates, so those stages lag behind in depth.
        lags = [(light, 0), (compact, 0), (flat, int(bool(traits.ordered))), (whole, 3)]
        live = {stage: costs for stage, (costs, _) in enumerate(lags) if not stage or costs != lags[stage - 1][0]}
        extras, counts = range(1 + MAX_BINARY_DEGREE * self._is_binary), range(1 + MAX_ORDERS * bool(traits.ordered))
        attempts = sorted(itertools.product(extras, counts, live), key=lambda each: sum(each[:2]) + lags[each[2]][1])
        if traits.ordered:
            attempts = [each for each in attempts if each[1] + lags[each[2]][1] <= MAX_ORDERS]
        frontiers: dict[int, Exhaustive] = {}
        for (extra, orders, _), group in itertools.groupby(attempts, key=lambda each: (*each[:2], lags[each[2]][1])):
            waiting: tuple[Bank, list[Picks]] | None = None
            for stage in [stage for *_, stage in group if stage in live]:
                try:
                    if stage not in frontiers:
                        frontiers[stage] = Exhaustive(self._bank(live[stage], traits))
                    degree = frontiers[stage].bank.space.top_degree + extra
                    yield from self._sweep(frontiers[stage], degree, orders, fitter)
                    terms = self._terms(frontiers[stage].bank, degree, orders)
                except NotFound as miss:
                    if miss.reason != "memory":
                        raise
                    self._narrowed, terms = NotFound("memory", str(miss)), []
                    del live[stage]
                if len(terms) > _EAGER_TERMS:
                    waiting = frontiers[stage].bank, terms
                elif terms:
                    yield fitter.by_solve(products(frontiers[stage].bank, terms))
                if stage not in live or len(extras) == len(counts) == 1:
                    frontiers.pop(stage, None)
            if waiting:
                listed, waiting = products(*waiting), None  # which frees the bank for the solve
                yield fitter.by_solve(listed)

    def _terms(self, bank: Bank, degree: int, orders: int) -> list[Picks]:
        """All terms or, if a solve over them would not fit in memory, none."""
        most = min(self._effort.terms, MAX_ORDERED_TERMS if bank.space.ordered else MAX_TERMS)
        limit = min(most, math.isqrt(max(0, int(self._budget.free_memory)) // 6))
        terms = all_terms(bank, degree, orders, limit, self._budget)
        if terms is None:
            if limit == self._effort.terms:
                raise OutOfEffort
            advice = "Raise --memory" if limit < most else "That is the most that one solve may have"
            self._narrowed = NotFound("memory", f"memory ran out: a solve needs more than {limit:,} terms. {advice}")
        return terms or []
