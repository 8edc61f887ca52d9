"""Rebuild the shipped models from their syllabus: python -m identity_search.jobs.train.rebuild"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from identity_search.budget import Budget
from identity_search.ir.answer import Answer
from identity_search.jobs.find.options import Options
from identity_search.jobs.find.request import Request
from identity_search.jobs.find.route import find_answer
from identity_search.jobs.train.syllabus import Contraction, WeightedSum, syllabus
from identity_search.jobs.train.training import Recipe, lessons, start
from identity_search.ops.grammar import DEFAULT_GRAMMAR, Grammar, load_grammar
from identity_search.scorers.registry import LEARNED, SHIPPED
from identity_search.scorers.store import save_model
from identity_search.search.scorer import Naive


def rebuild(folder: Path, scorers: Sequence[str], targets: Iterable[Contraction | WeightedSum]) -> None:
    budget, grammar = Budget(), load_grammar(DEFAULT_GRAMMAR)
    answers = list(_solve_targets(targets, grammar, budget))
    trees = lessons(answers, grammar, budget)
    for name in scorers:
        scorer = start(Recipe(name, grammar), [answer.signature for answer in answers], budget).scorer
        save_model(scorer.learn(trees).to_model(), grammar, folder / f"{name}.model")


def _solve_targets(targets: Iterable[Contraction | WeightedSum], grammar: Grammar, budget: Budget) -> Iterator[Answer]:
    """With no scorer, so that the new models owe nothing to the old. Only the search gives running sums as rules."""
    for target in targets:
        slow = Request(target.formula, inputs=target.inputs).open(None, 0, budget)
        yield find_answer(slow, Options("search" if target.is_increasing else "derive", grammar, Naive()), budget)


if __name__ == "__main__":
    rebuild(SHIPPED, LEARNED, syllabus())
