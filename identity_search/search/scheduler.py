"""The scheduler: grow trees degree by degree in the order that a scorer prefers, and try to fit the target."""

import itertools
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from identity_search.budget import Budget
from identity_search.errors import NotFound
from identity_search.ir.signature import Sizes
from identity_search.ir.target import Mismatch, OutOfReach, Target, Undefined
from identity_search.ops.contraction import Rule
from identity_search.ops.grammar import Grammar
from identity_search.search.bank import Bank
from identity_search.search.batch import Unbatched, batch_dims
from identity_search.search.beam import Beam
from identity_search.search.census import Census, can_be_probed, take_census
from identity_search.search.exhaustive import Exhaustive, MeetInTheMiddle
from identity_search.search.fit import LEAST_SIZE, Accept, Fitter
from identity_search.search.parts import SeveralTerms, by_degree, by_term, count_terms
from identity_search.search.probes import Traits, probe
from identity_search.search.sampler import OutOfEffort, Sampler
from identity_search.search.scorer import Naive, Scorer, is_conditioned
from identity_search.search.space import Space, stages
from identity_search.search.terms import Candidate, Picks, all_terms, complete_terms, products, singles

T = TypeVar("T")

MAX_BINARY_DEGREE = 12
MAX_RELATIONS = 4
"""Values show neither the degree in a binary input nor the number of masks and running sums. The exhaustive search
raises each up to its limit, which is about where a solve stops fitting in memory."""
MAX_TERMS = 40_000
"""A solve over this many takes 6.4 GB."""
MAX_ORDERED_TERMS = 6000
"""Lower, because there is a solve for each number of masks and running sums."""
_EAGER_TERMS = 1000
"""A larger solve takes longer than the next stage's enumeration. It waits for that, whose terms include these."""
_DEFERRED_TERMS = 20_000
"""A larger solve takes minutes unless screening helps. It waits even for the stage with three axes."""
_UNTESTED = 1 << 20
"""New trees are compared with the target at least this often, which is every second or so."""

MAX_WIDTH = 1024
"""A sweep of the beam at this width takes about a minute."""
_WIDENING = 4
"""All the earlier sweeps together then cost a third of the last."""
_BEAM_TERMS = 500
"""More complete terms than this in a beam mean that its scorer has not singled out an answer."""
_BEAM_BINARY_DEGREE = 40
"""How far a beam goes in binary inputs. Its work grows only linearly with the degree."""
_SMALL_SEARCH = 1000
"""A search that ends within this many candidates takes less time than consulting a scorer would."""
_SCORING_COST = 1000
"""A scored candidate takes about as long as this many of the exhaustive search. The two get equal time."""
_FIRST_SWEEP_PER_DEGREE = 20
"""The candidates of the narrowest beam, which every scorer may try at once."""
_PROMISING = 50_000
"""The beam's head start, in its own candidates, where a census guides it or there are too many terms to solve for.
That is some seconds, which take it to a width of 256 or more."""
_UNKNOWN = 2000
"""Its head start with no census: it then succeeds while it is narrow, or hardly at all."""
_SEVERAL_TERMS = -6000
"""Its head start where there are too many terms for a census. Such answers mostly need all the trees of their
degree, so the exhaustive search has some seconds to itself."""
_BEFORE_SPLITTING = -500
"""Its head start before a target of several degrees is taken apart. The exhaustive search first gets as much time."""
_QUICK_HEAD_START = 0.01
"""Of a limited effort, the most that a beam has in advance. It then takes about as long as the rest."""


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
    is_grammar_binding: bool = False
    """Whether the trees that are found must be in the grammar's rules, which batch axes and inner products are not.
    If not, the grammar must be able to build the adjoint of each of its rules, as the default one can."""
    price: Callable[[Candidate], int | None] = lambda term: term.price
    """A solve takes the terms of the lowest price first, and none that has no price."""


class _Attempt(NamedTuple):
    """Limits for the exhaustive search, on what values do not show."""

    binary_degree: int
    relations: int
    lag: int
    """Only the stages of the grammar with this lag run. A lag of 3 puts them 3 steps of the other limits later."""


class Scheduler(Generic[T]):
    """A beam and an exhaustive search take turns, each with its own bank, so a wrong prior only delays."""

    def __init__(self, problem: Problem, primes: Iterator[int], accept: Accept[T], budget: Budget) -> None:
        self._problem = problem
        self._primes = primes
        self._accept = accept
        self._budget = budget
        self._is_binary = any(each.binary for each in problem.target.signature.inputs)
        self._spent = {Exhaustive: 0, Beam: 0}
        self._first_sweep: float = 0
        self._head_start: float = _UNKNOWN
        self._effort = Effort()
        self._narrowed: NotFound | None = None

    @property
    def candidates(self) -> int:
        return sum(self._spent.values())

    def run(self, effort: Effort) -> T:
        """Raises NotFound, or OutOfEffort."""
        self._effort = effort
        target = self._problem.target
        floor = (1,) * len(target.signature.dims)
        traits = probe(target, floor, self._budget)
        try:
            while True:
                if not traits.degrees:
                    try:
                        return self._accept([], tuple(max(size, LEAST_SIZE) for size in floor))
                    except Mismatch as mismatch:
                        floor, obstacle = mismatch.sizes, None
                else:
                    fitter = self._fitter(floor, traits)
                    answer = self._take_turns(fitter, traits)
                    if answer is not None:
                        return answer
                    floor, obstacle = fitter.refuted, fitter.obstacle
                # Part of a target may show only at larger sizes, where a check has met it.
                wider = traits.union(probe(target, floor, self._budget))
                if wider == traits:
                    raise self._miss(obstacle, bool(traits.ordered))
                traits = wider
        except OutOfReach as error:
            raise NotFound("time", f"the target cannot be sampled at the sizes that a fit needs: {error}") from None

    def _fitter(self, floor: Sizes, traits: Traits) -> Fitter[T]:
        full = self._problem.target
        batch = () if self._problem.is_grammar_binding else batch_dims(full.signature, traits.separate)
        target = Unbatched(full, batch)
        sampler = Sampler(target, self._primes, self._budget, self._effort.sampling)
        return Fitter(
            sampler, floor, traits.ordered, lambda terms, sizes: self._accept(target.restore_batch(terms), sizes)
        )

    def _miss(self, obstacle: str | None, is_ordered: bool) -> NotFound:
        if self._narrowed and not obstacle:
            return self._narrowed
        limits = ["a few masks or running sums"] if is_ordered else []
        if self._is_binary:
            limits.append(f"degree {MAX_BINARY_DEGREE} in binary inputs")
        within = f", up to {' and '.join(limits)}," if limits else ""
        cause = obstacle or f"no weighted sum of its trees{within} equals the target at every size"
        return NotFound("grammar", f"the grammar {self._problem.grammar.name} is exhausted: {cause}")

    def _take_turns(self, fitter: Fitter[T], traits: Traits) -> T | None:
        sweeps = {Exhaustive: self._exhaustive(fitter, traits), Beam: self._beams(fitter, traits)}
        # Only where the exhaustive search stops at a limit of its own can a beam reach what it does not.
        can_outlast = bool(traits.ordered) or self._is_binary
        probed = fitter.refuted
        while sweeps:
            sweep_kind = Beam if Exhaustive not in sweeps or (Beam in sweeps and self._is_beam_due()) else Exhaustive
            try:
                with self._budget.phase("enumerate"):
                    answer = next(sweeps[sweep_kind])
            except StopIteration:
                del sweeps[sweep_kind]
                if sweep_kind is Exhaustive and not (self._narrowed or can_outlast):
                    return None
                continue
            if answer is not None:
                return answer
            if fitter.obstacle and not traits.ordered:
                return None  # the terms of a target are unique, so more trees cannot help
            is_beam_spent = self._spent[Beam] > self._first_sweep + self._head_start
            if Exhaustive not in sweeps and not self._narrowed and is_beam_spent:
                return None
            if self.candidates > self._effort.candidates:
                raise OutOfEffort
            if fitter.refuted != probed:
                probed = fitter.refuted
                if traits.union(probe(self._problem.target, probed, self._budget)) != traits:
                    return None
        return None

    def _is_beam_due(self) -> bool:
        """Whatever its head start, it never has over twice the candidates of the exhaustive search."""
        exhaustive = self._spent[Exhaustive]
        head_start = _PROMISING if self._narrowed else self._head_start
        allowed = self._first_sweep + max(0, head_start + exhaustive / _SCORING_COST)
        return exhaustive >= _SMALL_SEARCH and self._spent[Beam] < min(2 * exhaustive, allowed)

    def _price_terms(self, bank: Bank, terms: list[Picks]) -> list[Candidate]:
        prices = ((term, self._problem.price(term)) for term in products(bank, terms))
        return [term._replace(price=price) for term, price in prices if price is not None]

    def _bank(self, costs: dict[Rule, str], fitter: Fitter[T], traits: Traits) -> Bank:
        space = Space(fitter.sampler.target.signature, costs, traits, self._problem.typical)
        return Bank(space, next(self._primes), self._problem.seed, self._budget, fitter.floor)

    def _sweep(self, frontier: Exhaustive | Beam, steps: Iterable[int], fitter: Fitter[T]) -> Iterator[T | None]:
        """Run a search's steps, which each yield their degree. Test whether a new tree is a multiple of the target."""
        bank = frontier.bank
        tested, counted = (bank.count if bank.candidates else 0), bank.candidates
        for degree in steps:
            self._spent[Beam if isinstance(frontier, Beam) else Exhaustive] += bank.candidates - counted
            counted = bank.candidates
            self._budget.report(f"degree {degree}: {self.candidates:,} candidates")
            if bank.count - tested > _UNTESTED:
                yield fitter.by_ratio(bank, tested)
                tested = bank.count
            yield None
        yield fitter.by_ratio(bank, tested)

    def _beams(self, fitter: Fitter[T], traits: Traits) -> Iterator[T | None]:
        """A beam for each term that a census shows, or else one for the whole target."""
        scorer, top = self._problem.scorer, max(map(sum, traits.degrees))
        if isinstance(scorer, Naive):
            return
        self._set_head_start(_UNKNOWN, top)
        censuses: list[Census] = []
        if not traits.ordered and can_be_probed(fitter.sampler.target.signature):
            try:
                if len(traits.degrees) > 1:
                    self._head_start, self._first_sweep = _BEFORE_SPLITTING, 0
                    yield None
                censuses = self._censuses(fitter.sampler, traits)
            except SeveralTerms:
                self._set_head_start(_SEVERAL_TERMS, top)
            except (Undefined, OutOfReach):
                self._set_head_start(_UNKNOWN, top)
        if censuses:
            self._set_head_start(_PROMISING, top)
            yield from self._guided_beams(fitter, traits, censuses)
            return
        for beam in self._widening(fitter, traits, None):
            yield from self._sweep(beam, beam.levels(), fitter)
            if not (traits.ordered or self._is_binary) and 1 < len(nodes := complete_terms(beam.bank)) <= _BEAM_TERMS:
                yield fitter.by_solve(singles(beam.bank, nodes))  # of ordered or binary terms it may lack the shortest

    def _set_head_start(self, candidates: int, top: int) -> None:
        most = _QUICK_HEAD_START * self._effort.candidates
        self._first_sweep = min(_FIRST_SWEEP_PER_DEGREE * top, most)
        self._head_start = min(candidates, most - self._first_sweep)

    def _censuses(self, sampler: Sampler, traits: Traits) -> list[Census]:
        """One for each term. There are none for a scorer that ignores them. Raises `SeveralTerms`."""
        signature, degrees = sampler.target.signature, sorted(traits.degrees)
        parts = by_degree(sampler.measure, degrees)
        counts = [count_terms(signature, part) for part in parts]
        if not is_conditioned(self._problem.scorer):
            if counts != [1]:
                raise SeveralTerms
            return []
        return [
            take_census(signature, degree, term)
            for degree, part, count in zip(degrees, parts, counts, strict=True)
            for term in by_term(signature, part, count)
        ]

    def _guided_beams(self, fitter: Fitter[T], traits: Traits, censuses: list[Census]) -> Iterator[T | None]:
        """A term that is found is set aside. When all are, their weights are solved for."""
        found: list[Candidate] = []
        for census in censuses:
            for beam in self._widening(fitter, traits._replace(degrees=frozenset([census.degree])), census):
                yield from self._sweep(beam, beam.levels(), fitter)
                if picks := beam.match(self._budget):
                    found += products(beam.bank, [picks])
                    break
            else:
                return
        yield fitter.by_solve(found)

    def _widening(self, fitter: Fitter[T], traits: Traits, census: Census | None) -> Iterator[Beam]:
        top = max(map(sum, traits.degrees)) + _BEAM_BINARY_DEGREE * self._is_binary
        costs, width = stages(fitter.sampler.target.signature, self._problem.grammar.costs).flat, 1
        while width <= MAX_WIDTH:
            yield (beam := Beam(self._bank(costs, fitter, traits), self._problem.scorer, width, top, census))
            if _WIDENING * beam.bytes > self._budget.free_memory / 2:  # the other half is the exhaustive search's
                return
            width *= _WIDENING

    def _exhaustive(self, fitter: Fitter[T], traits: Traits) -> Iterator[T | None]:
        """Each stage of the grammar in turn, deepening the limits that values do not reveal.

        A stage that runs out of memory is dropped, and the others go on.
        """
        parts = stages(fitter.sampler.target.signature, self._problem.grammar.costs)
        live = {stage: costs for stage, costs in enumerate(parts) if not stage or costs != parts[stage - 1]}
        # Repeats, and three axes still more, multiply the candidates, so those stages lag behind in depth.
        lags = (0, 0, int(bool(traits.ordered)), 3)
        frontiers: dict[int, Exhaustive] = {}
        deepens = self._is_binary or bool(traits.ordered)
        waiting: tuple[Bank, list[Picks]] | None = None
        attempts = self._attempts({lags[stage] for stage in live}, bool(traits.ordered))
        for attempt in attempts:
            for stage in [stage for stage in live if lags[stage] == attempt.lag]:
                try:
                    if stage not in frontiers:
                        has_repeats = parts.flat.keys() <= live[stage].keys()
                        frontiers[stage] = self._frontier(live[stage], has_repeats, fitter, traits)
                    top = frontiers[stage].bank.space.top_degree + attempt.binary_degree
                    levels = itertools.product(range(top + 1), range(attempt.relations + 1))
                    steps = (degree for degree, count in levels for _ in frontiers[stage].grow(degree, count))
                    yield from self._sweep(frontiers[stage], steps, fitter)
                    terms = self._terms(frontiers[stage].bank, top, attempt.relations)
                except NotFound as miss:
                    self._note_lack_of_memory(miss)
                    terms = []
                    del live[stage]
                if len(terms) > _EAGER_TERMS:
                    waiting = frontiers[stage].bank, terms
                elif terms:
                    yield self._solve(fitter, self._price_terms(frontiers[stage].bank, terms))
                if stage not in live or not deepens:
                    frontiers.pop(stage, None)
            if waiting and (len(waiting[1]) <= _DEFERRED_TERMS or deepens or attempt is attempts[-1]):
                listed, waiting = self._price_terms(*waiting), None  # which frees the bank for the solve
                yield self._solve(fitter, listed)

    def _frontier(self, costs: dict[Rule, str], has_repeats: bool, fitter: Fitter[T], traits: Traits) -> Exhaustive:
        """The adjoint of a sum is a repeat, so the stages with no repeats cannot meet in the middle."""
        bank = self._bank(costs, fitter, traits)
        can_meet = has_repeats and not (self._problem.is_grammar_binding or bank.space.signature.result)
        return MeetInTheMiddle(bank) if can_meet else Exhaustive(bank)

    def _solve(self, fitter: Fitter[T], terms: list[Candidate]) -> T | None:
        try:
            return fitter.by_solve(terms)
        except NotFound as miss:
            self._note_lack_of_memory(miss)
            return None

    def _note_lack_of_memory(self, miss: NotFound) -> None:
        """A copy is kept, since the traceback holds the memory. Any other miss is raised again."""
        if miss.reason != "memory":
            raise miss
        self._narrowed = NotFound("memory", str(miss))

    def _attempts(self, lags: set[int], is_ordered: bool) -> list[_Attempt]:
        """Shallowest first."""
        degrees = range(1 + MAX_BINARY_DEGREE) if self._is_binary else [0]
        relations = range(1 + MAX_RELATIONS) if is_ordered else [0]
        attempts = itertools.starmap(_Attempt, itertools.product(degrees, relations, sorted(lags)))
        allowed = [each for each in attempts if not is_ordered or each.relations + each.lag <= MAX_RELATIONS]
        return sorted(allowed, key=sum)

    def _terms(self, bank: Bank, degree: int, relations: int) -> list[Picks]:
        """All terms or, if there are too many for a solve, none."""
        limit = min(self._effort.terms, MAX_ORDERED_TERMS if bank.space.ordered else MAX_TERMS)
        terms = all_terms(bank, degree, relations, limit, self._budget)
        if terms is None:
            if limit == self._effort.terms:
                raise OutOfEffort
            advice = "That is the most that one solve may have"
            self._narrowed = NotFound("memory", f"memory ran out: a solve needs more than {limit:,} terms. {advice}")
        return terms or []
