"""Whether the shipped scorers help on targets that they have never met, and whether the census is why."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from identity_search.bench.spread import Map, ProcessorBudget
from identity_search.bench.table import table
from identity_search.budget import Budget
from identity_search.errors import NotFound
from identity_search.ir.answer import Term
from identity_search.ir.cost import DEFAULT_SIZE
from identity_search.ir.diagram import Diagram, canonical_diagram, expand_terms
from identity_search.ir.signature import Signature, Sizes
from identity_search.ir.target import Mismatch, Target
from identity_search.ir.weight import Weight
from identity_search.jobs.find.request import Request
from identity_search.jobs.long.relay import Relay
from identity_search.jobs.train.syllabus import Contraction, WeightedSum, branching, weighted_sum
from identity_search.modular.field import primes
from identity_search.ops.grammar import DEFAULT_GRAMMAR, load_grammar
from identity_search.scorers.registry import load_scorer
from identity_search.search.scheduler import Effort, Problem, Scheduler

SHAPES = {"A": "nm", "B": "mp", "C": "nn", "x": "n", "y": "m"}
_SPAN = 7
"""How many lengths the terms of one contest have."""
CONTROLS = {"own": "", "hidden": ", census hidden", "other": ", census of another target"}


class Entrant(NamedTuple):
    scorer: str
    census: str = "own"
    """One of `CONTROLS`."""


@dataclass(frozen=True)
class Contest:
    targets: int
    entrants: tuple[Entrant, ...]
    seconds: float
    least: int = 8
    """Factors in a term."""
    terms: int = 1


_SCORERS = (Entrant("naive"), Entrant("ngram"), Entrant("rnn"))
_WITH_CONTROLS = (*_SCORERS, Entrant("ngram", "hidden"), Entrant("rnn", "other"))
FULL = (
    Contest(28, _WITH_CONTROLS, 5),
    Contest(28, _SCORERS, 5, least=16),
    Contest(28, _SCORERS, 5, least=24),
    Contest(28, _SCORERS, 5, terms=3),
)
QUICK = (Contest(2, _WITH_CONTROLS, 2),)


class _Blindfolded:
    """A scorer with only the two methods that every scorer has."""

    def __init__(self, scorer: Any) -> None:
        self.encode, self.score = scorer.encode, scorer.score


class _Impostor(Relay):
    """A target whose census is another's."""

    def __init__(self, target: Target, other: Target) -> None:
        super().__init__(target)
        self.log_totals = other.log_totals


def unseen(number: int, least: int = 8, terms: int = 1) -> WeightedSum:
    counts = [least + (number * terms + own) % _SPAN for own in range(terms)]
    return weighted_sum(random.Random(f"unseen {number}"), SHAPES, counts)


def run_contest(contest: Contest, spread: Map = map) -> list[list[int | None]]:
    """For each target and entrant, the candidates that it took; None if it was not solved in time."""
    return list(spread(_run_contest, [(contest, number) for number in range(contest.targets)]))


def _run_contest(task: tuple[Contest, int]) -> list[int | None]:
    contest, number = task
    _warm_up()
    target = unseen(number, contest.least, contest.terms)
    return [_candidates(target, entrant, contest.seconds) for entrant in contest.entrants]


@cache
def _warm_up() -> None:
    """So that no timed run loads or compiles kernels."""
    _candidates(unseen(0), Entrant("ngram"), math.inf)


def _candidates(total: WeightedSum, entrant: Entrant, seconds: float) -> int | None:
    """The search alone. The usual check takes as long whatever the scorer, and here the true diagram is at hand."""
    grammar = load_grammar(DEFAULT_GRAMMAR)
    scorer = load_scorer(entrant.scorer, None, grammar)
    if entrant.census == "hidden":
        scorer = _Blindfolded(scorer)
    other = None
    if entrant.census == "other":
        other = _as_target(
            WeightedSum([(weight, redraw_indices(term)) for weight, term in total.terms]), Budget(jobs=1)
        )
    budget = ProcessorBudget(seconds)
    target = _as_target(total, budget)
    wanted = {_diagram(term, target.signature): Weight.of(weight) for weight, term in total.terms}

    def accept(terms: list[Term], sizes: Sizes) -> bool:
        if expand_terms(target.signature.inputs, terms) != wanted:
            raise Mismatch(sizes)
        return True

    typical = (DEFAULT_SIZE,) * len(target.signature.dims)
    problem = Problem(_Impostor(target, other) if other else target, grammar, scorer, typical, 0)
    scheduler = Scheduler(problem, primes(0), accept, budget)
    try:
        scheduler.run(Effort())
    except NotFound:
        return None
    return scheduler.candidates


def _diagram(contraction: Contraction, signature: Signature) -> Diagram | None:
    names = [each.name for each in signature.inputs]
    factors = [(names.index(name), indices) for name, indices in contraction.factors]
    dims = {
        index: dim
        for place, indices in factors
        for index, dim in zip(indices, signature.inputs[place].shape, strict=True)
    }
    edges = [(place, tuple(map(list(dims).index, indices))) for place, indices in factors]
    form = canonical_diagram(signature.inputs, list(dims.values()), edges)
    return form[1] if form else None


def _as_target(total: WeightedSum, budget: Budget) -> Target:
    """As a Python function that is known by its values only."""
    terms = [
        (weight, term.subscripts, [total.names.index(name) for name, _ in term.factors]) for weight, term in total.terms
    ]

    def slow(*inputs: Any) -> Any:
        return sum(
            weight * np.einsum(subscripts, *(inputs[place] for place in places), optimize="greedy")
            for weight, subscripts, places in terms
        )

    return Request(function=slow, inputs=total.inputs).open(None, 0, budget, method="search").target


def redraw_indices(target: Contraction) -> Contraction:
    """Another draw with the same factors, so that the degrees do not give the exchange away."""
    rng, names = random.Random(target.subscripts), sorted(name for name, _ in target.factors)
    shapes = {name: target.shapes[name] for name in names}
    while True:
        other = branching(rng, shapes, len(names))
        if sorted(name for name, _ in other.factors) == names:
            return other


def render_contest(contest: Contest, rows: Sequence[Sequence[int | None]]) -> list[str]:
    """As lines of Markdown."""

    def summary(entrant: Entrant, column: Sequence[int | None]) -> list[str]:
        counts = [each for each in column if each is not None]
        label = f"`{entrant.scorer}`{CONTROLS[entrant.census]}"
        return [label, f"{len(counts)} of {len(rows)}", f"{median(counts):,.0f}" if counts else "–"]

    what = "One term" if contest.terms == 1 else f"Sums of {contest.terms} terms"
    lines = map(summary, contest.entrants, zip(*rows, strict=True))
    heading = f"## {what} of {contest.least} to {contest.least + _SPAN - 1} factors"
    return [heading, "", *table(["Scorer", "Solved", "Median candidates, where it solved"], lines)]


def render_page(contests: Sequence[Contest], spread: Map = map) -> str:
    introduction = f"""# Targets that no scorer has met

Random branching contractions in `A[n,m]`, `B[m,p]`, `C[n,n]`, `x[n]` and `y[m]`, each given as a Python function and
known by its values only. In a weighted sum, one term is a product of two contractions. The scorers have their shipped
models, whose syllabus holds none of these. Each run has {contests[0].seconds:g} s of processor time, for the probes and
the search. It counts as solved if the answer has the target's diagrams and weights. The controls hide the census from
the scorer, or take it from another draw with the same factors.
"""
    tables = (line for each in contests for line in render_contest(each, run_contest(each, spread)))
    return "\n".join([introduction, *tables])
