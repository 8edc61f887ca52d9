"""The paper's experiment: how far each scorer carries each family, and what a model of one does for another."""

import math
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from identity_search.bench.spread import Map, ProcessorBudget
from identity_search.budget import Budget
from identity_search.errors import NotFound
from identity_search.jobs.find.options import Options
from identity_search.jobs.find.request import Request
from identity_search.jobs.find.route import find_answer
from identity_search.jobs.train.training import Recipe, train_on_family
from identity_search.ops.grammar import DEFAULT_GRAMMAR, load_grammar
from identity_search.scorers.registry import LEARNED, load_scorer
from identity_search.search.scorer import Scorer


class Course(NamedTuple):
    """What is asked of the scorers in one family."""

    family: str
    taught: int
    """Models are trained on k from 1 to this."""
    ladder: tuple[int, ...]
    """Tried in turn, until one fails."""
    probe: int = 0
    """The k at which models of the other families are tried. The naive scorer can solve it. 0 for a family whose
    search is over before a scorer is asked."""


@dataclass(frozen=True)
class Sweep:
    courses: tuple[Course, ...]
    scorers: tuple[str, ...] = ("naive", "ngram", "rnn", "shipped")
    """`shipped` is the default n-gram model, with no further training."""
    seeds: int = 3
    timeout: float = 5.0
    cell: str | None = None
    """Of `rnn`."""


FULL = Sweep(
    (
        Course("sum_aat", 8, (11, 13, 15, 30, 60), 11),
        Course("sum_ab", 8, (9, 11, 15, 30, 60), 9),
        Course("sum_a2at", 7, (8, 10, 15, 30, 60), 8),
        Course("increasing_paths", 4, (5, 6, 8, 14, 24), 5),
        Course("sym", 8, (12, 16, 20)),
        Course("rbm1", 8, (12, 16, 20)),
        Course("rbm2", 5, (6, 7), 6),
    )
)
QUICK = Sweep((Course("sum_aat", 6, (9, 15, 30), 9), Course("sym", 6, (8, 12))), ("naive", "ngram"), 1, 2.0)


class Trial(NamedTuple):
    scorer: str
    teacher: str
    """The family that the model was trained on; for the scorers that need no training, the one being solved."""
    family: str
    k: int
    seed: int
    candidates: int | None
    """None if it was not solved in time."""
    seconds: float


def run_sweep(sweep: Sweep, spread: Map = map) -> list[Trial]:
    assignments = product([sweep], sweep.courses, sweep.scorers, range(sweep.seeds))
    return [trial for trials in spread(_trials, list(assignments)) for trial in trials]


def _trials(assignment: tuple[Sweep, Course, str, int]) -> list[Trial]:
    """One scorer and seed, up the ladder of one family and then across to the others."""
    sweep, course, name, seed = assignment
    grammar = load_grammar(DEFAULT_GRAMMAR)
    scorer: Scorer
    if name in LEARNED:
        degrees = range(1, course.taught + 1)
        recipe = Recipe(name, grammar, seed, cell=sweep.cell)
        _, scorer = train_on_family(course.family, degrees, recipe, Budget(jobs=1))
    else:
        scorer = load_scorer(None if name == "shipped" else name, None, grammar)

    def solve(family: str, k: int, timeout: float) -> Trial:
        budget = ProcessorBudget(timeout)
        try:
            slow = Request(family=family).open(k, seed, budget)
            candidates = find_answer(slow, Options("search", grammar, scorer, seed=seed), budget).stats.candidates
        except NotFound:
            candidates = None
        return Trial(name, course.family, family, k, seed, candidates, budget.elapsed)

    solve(course.family, 3, math.inf)  # loads or compiles the kernels
    trials = []
    for k in course.ladder:
        trials.append(solve(course.family, k, sweep.timeout))
        if trials[-1].candidates is None:
            break
    if name in LEARNED and seed == 0 and course.probe:
        others = (other for other in sweep.courses if other != course)
        trials += [solve(other.family, other.probe, 2 * sweep.timeout) for other in others if other.probe]
    return trials
