"""Rebuild the shipped models from their syllabus: python -m identity_search.run.train.rebuild"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from identity_search.budget import Budget
from identity_search.files import read_toml
from identity_search.model.answer import Answer
from identity_search.model.grammar import DEFAULT_GRAMMAR, Grammar, load_grammar
from identity_search.run.find.options import Options
from identity_search.run.find.request import Request
from identity_search.run.find.route import find_answer
from identity_search.run.train.training import Recipe, lessons, start
from identity_search.scorers.registry import LEARNED, SHIPPED
from identity_search.scorers.store import save_model
from identity_search.search.scorer import Naive


def rebuild(folder: Path = SHIPPED, scorers: Sequence[str] = LEARNED) -> None:
    budget, grammar = Budget(), load_grammar(DEFAULT_GRAMMAR)
    answers = list(_solved(grammar, budget))
    trees = lessons(answers, grammar, budget)
    for name in scorers:
        scorer = start(Recipe(name, grammar), [answer.signature for answer in answers], budget).scorer
        save_model(scorer.learn(trees).to_model(), grammar, folder / f"{name}.model")


def _solved(grammar: Grammar, budget: Budget) -> Iterator[Answer]:
    """By derivation, so that the new models owe nothing to the old."""
    for target in read_toml(SHIPPED / "syllabus.toml")["targets"]:
        for k in target.get("k", [None]):
            slow = Request(target["formula"], inputs=target["inputs"]).open(k, 0, budget)
            yield find_answer(slow, Options("derive", grammar, Naive()), budget)


if __name__ == "__main__":
    rebuild()
