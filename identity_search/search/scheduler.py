"""The scheduler: grow trees degree by degree in the order that a scorer prefers, and try to fit the target."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from identity_search.budget import Budget
from identity_search.errors import NotFound
from identity_search.model.grammar import Grammar
from identity_search.model.rule import Rule
from identity_search.model.signature import Degree, Sizes
from identity_search.model.target import Mismatch, OutOfReach, Target
from identity_search.search.bank import Bank
from identity_search.search.beam import Beam
from identity_search.search.exhaustive import Exhaustive
from identity_search.search.fit import Accept, Fitter
from identity_search.search.sampler import OutOfEffort, Sampler
from identity_search.search.scorer import Naive, Scorer
from identity_search.search.space import Space, stages
from identity_search.search.terms import Product, all_terms, singles, whole_terms

T = TypeVar("T")

MAX_BINARY_DEGREE = 12
MAX_ORDERS = 4
MAX_WIDTH = 1024
_EAGER_TERMS = 1000
"""A larger solve waits for the next stage, whose terms include these."""
_BEAM_TERMS = 200
_UNTESTED = 1 << 20


@dataclass(frozen=True)
class Effort:
    """An amount of work that is the same on every machine."""

    candidates: float = math.inf
    terms: int = 30_000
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
        degrees, ordered = self._probe(floor)
        try:
            while True:
                if not degrees:
                    try:
                        return self._accept([], tuple(max(size, 3) for size in floor))
                    except Mismatch as mismatch:
                        floor, obstacle = mismatch.sizes, None
                else:
                    fitter = Fitter(sampler, floor, ordered, self._accept)
                    answer = self._take_turns(fitter, degrees, ordered)
                    if answer is not None:
                        return answer
                    floor, obstacle = fitter.refuted, fitter.obstacle
                # Part of a target may show only at larger sizes, where a check has met it.
                before, (degrees, ordered) = (degrees, ordered), self._probe(floor)
                if degrees <= before[0] and ordered <= before[1]:
                    raise self._miss(obstacle, bool(ordered))
                degrees, ordered = degrees | before[0], ordered | before[1]
        except OutOfReach as error:
            raise NotFound("time", f"the target cannot be sampled at the sizes that a fit needs: {error}") from None

    def _probe(self, floor: Sizes) -> tuple[frozenset[Degree], frozenset[int]]:
        target = self._problem.target
        with self._budget.phase("sample"):
            degrees = target.degrees(floor, self._budget)
            return degrees, frozenset(dim for dim in range(len(floor)) if target.is_ordered(dim, floor, self._budget))

    def _miss(self, obstacle: str | None, is_ordered: bool) -> NotFound:
        if self._narrowed and not obstacle:
            return self._narrowed
        limits = [f"{MAX_ORDERS} masks or running sums"] * is_ordered
        limits += [f"degree {MAX_BINARY_DEGREE} in binary inputs"] * self._is_binary
        within = f", up to {' and '.join(limits)}," if limits else ""
        cause = obstacle or f"no weighted sum of its trees{within} equals the target at every size"
        return NotFound("grammar", f"the grammar {self._problem.grammar.name} is exhausted: {cause}")

    @property
    def _is_binary(self) -> bool:
        return any(each.binary for each in self._problem.target.signature.inputs)

    def _take_turns(self, fitter: Fitter[T], degrees: frozenset[Degree], ordered: frozenset[int]) -> T | None:
        sweeps = {0: self._uninformed(fitter, degrees, ordered)}
        if not (isinstance(self._problem.scorer, Naive) or ordered or self._is_binary):
            sweeps[1] = self._informed(fitter, degrees)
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
            if self.candidates > self._effort.candidates:
                raise OutOfEffort
            if fitter.refuted != probed:
                probed = fitter.refuted
                more_degrees, more_ordered = self._probe(probed)
                if not (more_degrees <= degrees and more_ordered <= ordered):
                    return None
        return None

    def _bank(self, costs: dict[Rule, str], degrees: frozenset[Degree], ordered: frozenset[int]) -> Bank:
        problem = self._problem
        space = Space(problem.target.signature, costs, degrees, ordered, problem.typical)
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

    def _informed(self, fitter: Fitter[T], degrees: frozenset[Degree]) -> Iterator[T | None]:
        _, costs, _ = stages(self._problem.target.signature, self._problem.grammar.costs)
        width = 1
        while width <= MAX_WIDTH:
            bank = self._bank(costs, degrees, frozenset())
            yield from self._sweep(Beam(bank, self._problem.scorer, width), bank.space.top_degree, 0, fitter)
            if 1 < len(nodes := whole_terms(bank)) <= _BEAM_TERMS:
                yield fitter.by_solve(singles(bank, nodes))
            width *= 2

    def _uninformed(self, fitter: Fitter[T], degrees: frozenset[Degree], ordered: frozenset[int]) -> Iterator[T | None]:
        """Each stage of the grammar in turn, deepening the limits that values do not reveal.

        A stage that runs out of memory is dropped, and the others go on.
        """
        parts = stages(self._problem.target.signature, self._problem.grammar.costs)
        live = {stage: costs for stage, costs in enumerate(parts) if costs not in parts[:stage]}
        depths = list(
            itertools.product(range(1 + MAX_BINARY_DEGREE * self._is_binary), range(1 + MAX_ORDERS * bool(ordered)))
        )
        # Three-axis intermediates multiply the candidates, so that stage lags behind.
        attempts = sorted(itertools.product(depths, live), key=lambda each: sum(each[0]) + 3 * (each[1] == 2))
        frontiers: dict[int, Exhaustive] = {}
        for (extra, orders), group in itertools.groupby(attempts, key=lambda each: each[0]):
            waiting: list[Product] = []
            for stage in [stage for _, stage in group if stage in live]:
                if stage == 2 and waiting:
                    yield fitter.by_solve(waiting)
                    waiting = []
                try:
                    if stage not in frontiers:
                        frontiers[stage] = Exhaustive(self._bank(live[stage], degrees, ordered))
                    degree = frontiers[stage].bank.space.top_degree + extra
                    yield from self._sweep(frontiers[stage], degree, orders, fitter)
                    terms = self._terms(frontiers[stage].bank, degree, orders)
                except NotFound as miss:
                    if miss.reason != "memory":
                        raise
                    self._narrowed, terms = NotFound("memory", str(miss)), []
                    del live[stage]
                    frontiers.pop(stage, None)
                if len(depths) == 1:
                    frontiers.clear()
                if len(terms) > _EAGER_TERMS:
                    waiting = terms
                elif terms:
                    yield fitter.by_solve(terms)
            if waiting:
                yield fitter.by_solve(waiting)

    def _terms(self, bank: Bank, degree: int, orders: int) -> list[Product]:
        """All terms or, if a solve over them would not fit in memory, none."""
        limit = min(self._effort.terms, math.isqrt(max(0, int(self._budget.free_memory)) // 6))
        terms = all_terms(bank, degree, orders, limit, self._budget)
        if terms is None:
            if limit == self._effort.terms < Effort().terms:
                raise OutOfEffort
            advice = "Raise --memory" if limit < self._effort.terms else "For a formula, try --method derive"
            self._narrowed = NotFound("memory", f"memory ran out: a solve needs more than {limit:,} terms. {advice}")
        return terms or []
