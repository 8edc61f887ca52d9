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
from identity_search.jobs.train.syllabus import Contraction, branching
from identity_search.modular.field import primes
from identity_search.ops.grammar import DEFAULT_GRAMMAR, load_grammar
from identity_search.scorers.registry import load_scorer
from identity_search.search.scheduler import Effort, Problem, Scheduler

SHAPES = {"A": "nm", "B": "mp", "C": "nn", "x": "n", "y": "m"}
FACTORS = range(8, 15)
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


_ENTRANTS = (Entrant("naive"), Entrant("ngram"), Entrant("ngram", "hidden"), Entrant("rnn"), Entrant("rnn", "other"))
FULL = Contest(28, _ENTRANTS, 5)
QUICK = Contest(2, _ENTRANTS, 2)


class _Blindfolded:
    """A scorer with only the two methods that every scorer has."""

    def __init__(self, scorer: Any) -> None:
        self.encode, self.score = scorer.encode, scorer.score


class _Impostor(Relay):
    """A target whose census is another's."""

    def __init__(self, target: Target, other: Target) -> None:
        super().__init__(target)
        self.log_totals = other.log_totals


def unseen(number: int) -> Contraction:
    return branching(random.Random(f"unseen {number}"), SHAPES, FACTORS[number % len(FACTORS)])


def run_contest(contest: Contest, spread: Map = map) -> list[list[int | None]]:
    """For each target and entrant, the candidates that it took; None if it was not solved in time."""
    return list(spread(_run_contest, [(contest, number) for number in range(contest.targets)]))


def _run_contest(task: tuple[Contest, int]) -> list[int | None]:
    contest, number = task
    _warm_up()
    return [_candidates(unseen(number), entrant, contest.seconds) for entrant in contest.entrants]


@cache
def _warm_up() -> None:
    """So that no timed run loads or compiles kernels."""
    _candidates(unseen(0), Entrant("ngram"), math.inf)


def _candidates(contraction: Contraction, entrant: Entrant, seconds: float) -> int | None:
    """The search alone. The usual check takes as long whatever the scorer, and here the true diagram is at hand."""
    grammar = load_grammar(DEFAULT_GRAMMAR)
    scorer = load_scorer(entrant.scorer, None, grammar)
    if entrant.census == "hidden":
        scorer = _Blindfolded(scorer)
    other = _as_target(redraw_indices(contraction), Budget(jobs=1)) if entrant.census == "other" else None
    budget = ProcessorBudget(seconds)
    target = _as_target(contraction, budget)

    def accept(terms: list[Term], sizes: Sizes) -> bool:
        if expand_terms(target.signature.inputs, terms) != {_diagram(contraction, target.signature): Weight.of(1)}:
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
    factors = [(contraction.names.index(name), indices) for name, indices in contraction.factors]
    dims = {
        index: dim
        for place, indices in factors
        for index, dim in zip(indices, signature.inputs[place].shape, strict=True)
    }
    edges = [(place, tuple(map(list(dims).index, indices))) for place, indices in factors]
    form = canonical_diagram(signature.inputs, list(dims.values()), edges)
    return form[1] if form else None


def _as_target(contraction: Contraction, budget: Budget) -> Target:
    """As a Python function that is known by its values only."""
    places = [contraction.names.index(name) for name, _ in contraction.factors]

    def slow(*inputs: Any) -> Any:
        return np.einsum(contraction.subscripts, *(inputs[place] for place in places), optimize="greedy")

    return Request(function=slow, inputs=contraction.inputs).open(None, 0, budget, method="search").target


def redraw_indices(target: Contraction) -> Contraction:
    """Another draw with the same factors, so that the degrees do not give the exchange away."""
    rng, names = random.Random(target.subscripts), sorted(name for name, _ in target.factors)
    shapes = {name: target.shapes[name] for name in names}
    while True:
        other = branching(rng, shapes, len(names))
        if sorted(name for name, _ in other.factors) == names:
            return other


def render_contest(contest: Contest, rows: Sequence[Sequence[int | None]]) -> str:
    """As Markdown."""
    labels = [f"`{entrant.scorer}`{CONTROLS[entrant.census]}" for entrant in contest.entrants]
    by_all = [row for row in rows if None not in row]

    def summary(column: int) -> list[object]:
        counts = [row[column] or 0 for row in by_all]
        solved = sum(row[column] is not None for row in rows)
        return [labels[column], f"{solved} of {len(rows)}", f"{median(counts):,.0f}" if counts else "–"]

    return "\n".join(
        [
            "# Targets that no scorer has met",
            "",
            f"Random branching contractions of {FACTORS[0]} to {FACTORS[-1]} factors in `A[n,m]`, `B[m,p]`, `C[n,n]`, "
            "`x[n]` and `y[m]`, each given as a",
            "Python function and known by its values only. The scorers have their shipped models, whose syllabus holds",
            f"none of these. Each run has {contest.seconds:g} s of processor time, for the probes and the search. "
            "It counts as",
            "solved if the answer's diagram is the target's.",
            "The controls hide the census from the scorer, or take it from another draw with the same factors.",
            "",
            *table(
                ["Scorer", "Solved", f"Median candidates, on the {len(by_all)} that all solved"],
                map(summary, range(len(labels))),
            ),
            "## Candidates for each target",
            "",
            *table(
                ["Target", "Factors", *labels],
                (
                    [number, len(unseen(number).factors), *("–" if each is None else f"{each:,}" for each in row)]
                    for number, row in enumerate(rows)
                ),
            ),
        ]
    )
