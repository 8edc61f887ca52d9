"""The paper's experiment: how far each scorer carries each family, and what a model of one does for another."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from identity_search.budget import Budget
from identity_search.errors import NotFound
from identity_search.model.grammar import DEFAULT_GRAMMAR, load_grammar
from identity_search.run.find.options import Options
from identity_search.run.find.request import Request
from identity_search.run.find.route import find_answer
from identity_search.run.train.training import Recipe, curriculum, start
from identity_search.scorers.registry import load_scorer
from identity_search.search.scorer import Scorer

Map: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Like the built-in `map`. The function and the items can be pickled, and each item takes one core."""


class ProcessorBudget(Budget):
    """Counts the time that this process computes, so that other work on the machine changes a result little."""

    def __init__(self, timeout: float, jobs: int) -> None:
        super().__init__(timeout, jobs=jobs)
        self._processor = time.process_time()

    @property
    def elapsed(self) -> float:
        return time.process_time() - self._processor


class Course(NamedTuple):
    """What is asked of the scorers in one family."""

    family: str
    taught: int
    """Models are trained on k from 1 to this."""
    ladder: tuple[int, ...]
    """Tried in turn, until one fails."""
    probe: int
    """The k at which models of the other families are tried. The naive scorer can solve it."""


@dataclass(frozen=True)
class Sweep:
    courses: tuple[Course, ...]
    scorers: tuple[str, ...] = ("naive", "ngram", "rnn", "shipped")
    """`shipped` is the default n-gram model, with no further training."""
    seeds: int = 3
    timeout: float = 5.0


FULL = Sweep(
    (
        Course("sum_aat", 8, (9, 11, 13, 15, 30, 60), 11),
        Course("sum_ab", 8, (9, 11, 15, 30, 60), 9),
        Course("sum_a2at", 7, (8, 10, 15, 30, 60), 8),
        Course("increasing_paths", 4, (5, 6, 8, 14, 24), 5),
        Course("sym", 8, (12, 16, 20), 12),
        Course("rbm1", 8, (12, 16, 20), 12),
        Course("rbm2", 5, (6, 7), 6),
    )
)
QUICK = Sweep((Course("sum_aat", 6, (9, 15, 30), 9), Course("sym", 6, (8, 12), 8)), ("naive", "ngram"), 1, 2.0)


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


class _Assignment(NamedTuple):
    sweep: Sweep
    course: Course
    scorer: str
    seed: int


def run_sweep(sweep: Sweep, spread: Map = map) -> list[Trial]:
    trials = [
        _Assignment(sweep, course, scorer, seed)
        for scorer in sweep.scorers
        for course in sweep.courses
        for seed in range(sweep.seeds)
    ]
    return [run for runs in spread(_trial, trials) for run in runs]


def _trial(trial: _Assignment) -> list[Trial]:
    sweep, course, name, seed = trial
    grammar = load_grammar(DEFAULT_GRAMMAR)
    is_trained = name in ("ngram", "rnn")
    if is_trained:
        scorer = _trained(course, Recipe(name, grammar, seed))
    else:
        scorer = load_scorer(None if name == "shipped" else name, None, grammar)

    def solve(family: str, k: int, timeout: float) -> Trial:
        budget = ProcessorBudget(timeout, jobs=1)
        try:
            slow = Request(family=family).open(k, seed, budget)
            candidates = find_answer(slow, Options("search", grammar, scorer, seed=seed), budget).stats.candidates
        except NotFound:
            candidates = None
        return Trial(name, course.family, family, k, seed, candidates, budget.elapsed)

    solve(course.family, 3, 60)  # so that no timed run loads or compiles kernels
    runs = []
    for k in course.ladder:
        runs.append(solve(course.family, k, sweep.timeout))
        if runs[-1].candidates is None:
            break
    others = [other for other in sweep.courses if other != course and is_trained and seed == 0]
    return runs + [solve(other.family, other.probe, 2 * sweep.timeout) for other in others]


def _trained(course: Course, recipe: Recipe) -> Scorer:
    budget, request = Budget(jobs=1), Request(family=course.family)
    scorer = start(recipe, [request.open(1, recipe.seed, budget).target.signature], budget).scorer
    *_, (_, scorer) = curriculum(scorer, request, range(1, course.taught + 1), recipe, budget)
    return scorer
