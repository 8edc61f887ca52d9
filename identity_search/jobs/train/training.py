"""Training a scorer: from a family, a degree at a time, or from results that were saved."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from identity_search.budget import Budget
from identity_search.errors import BadInput, NotFound
from identity_search.ir.answer import Answer
from identity_search.ir.signature import Shape, Signature
from identity_search.ir.tree import Tree, leaf
from identity_search.jobs.find.options import Options
from identity_search.jobs.find.request import Request
from identity_search.jobs.find.route import find_answer
from identity_search.ops.grammar import Grammar
from identity_search.scorers.lessons import lesson
from identity_search.scorers.ngram import MAX_DEPTH, Ngram
from identity_search.scorers.registry import CELLS, LEARNED, Learner, require_torch

if TYPE_CHECKING:
    from identity_search.scorers.rnn import Rnn

Trained: TypeAlias = "Ngram | Rnn"
OnSolved: TypeAlias = Callable[[Answer, Trained], None]
"""Told of each answer, with the scorer that has seen it."""


@dataclass(frozen=True)
class Recipe:
    """What to train. `depth` belongs to the n-gram scorer, and `cell` to the TreeRNN."""

    scorer: str
    grammar: Grammar
    seed: int = 0
    depth: int | None = None
    cell: str | None = None

    def __post_init__(self) -> None:
        if self.scorer not in LEARNED:
            raise BadInput(f"the scorer {self.scorer!r} cannot be trained here. Choose from {', '.join(LEARNED)}")
        if self.scorer == "rnn" and self.depth is not None:
            raise BadInput("--depth belongs to the ngram scorer. Drop it, or use --scorer ngram")
        if self.scorer == "ngram" and self.cell is not None:
            raise BadInput("--cell belongs to the rnn scorer. Drop it, or use --scorer rnn")
        if self.scorer == "rnn":
            require_torch()

    @classmethod
    def choose(
        cls, scorer: str, grammar: str | Path | None, seed: int, depth: int | None, cell: str | None
    ) -> "Recipe":
        """From the options as a user gives them."""
        if depth is not None and depth not in range(1, MAX_DEPTH + 1):
            raise BadInput(f"the depth must be from 1 to {MAX_DEPTH}, not {depth!r}")
        if cell not in (None, *CELLS):
            raise BadInput(f"unknown cell {cell!r}. Choose from {', '.join(CELLS)}")
        options = Options.choose(scorer="naive", grammar=grammar, seed=seed)
        return cls(scorer, options.grammar, options.seed, depth, cell)


class Start(NamedTuple):
    """A scorer that has seen no solution."""

    scorer: Trained
    accuracy: dict[int, tuple[int, float]]
    """For a TreeRNN, by degree: the classes that it was pretrained on, and its accuracy on held-out trees."""


def start(recipe: Recipe, signatures: Sequence[Signature], budget: Budget) -> Start:
    """A TreeRNN is pretrained on the commonest shapes of inputs among the signatures."""
    if recipe.scorer == "ngram":
        return Start(Ngram((), MAX_DEPTH if recipe.depth is None else recipe.depth), {})
    from identity_search.scorers.pretraining import new_network
    from identity_search.scorers.rnn import Rnn

    counts: Counter[tuple[Shape, ...]] = Counter(tuple(each.shape for each in s.inputs) for s in signatures)
    leaves = [leaf(position, shape) for position, shape in enumerate(counts.most_common()[0][0])]
    network, accuracy = new_network(leaves, recipe.grammar.rules, recipe.cell or CELLS[0], recipe.seed, budget)
    return Start(Rnn(network), accuracy)


def train_on_family(
    family: str | Path,
    degrees: Sequence[int | None],
    recipe: Recipe,
    budget: Budget,
    on_solved: OnSolved = lambda answer, scorer: None,
) -> tuple[Start, Trained]:
    """Search for each degree with what the earlier ones taught. Returns the scorer before and after it learned."""
    request = Request(family=family)
    begun = start(recipe, [request.open(degrees[0], recipe.seed, budget).target.signature], budget)
    scorer = begun.scorer
    for solved, k in enumerate(degrees):
        options = Options("search", recipe.grammar, scorer, seed=recipe.seed)
        try:
            answer = find_answer(request.open(k, recipe.seed, budget), options, budget)
            scorer = scorer.learn(lesson(answer, recipe.grammar, budget))
        except NotFound as miss:
            if not solved:
                raise
            advice = f"or train on --k {degrees[0]}..{degrees[solved - 1]}"
            raise NotFound(miss.reason, f"at k = {k}, {miss}, {advice}") from None
        on_solved(answer, scorer)
    return begun, scorer


def lessons(answers: Iterable[Answer], grammar: Grammar, budget: Budget) -> list[Tree]:
    return [tree for answer in answers for tree in lesson(answer, grammar, budget)]


def teach_scorer(options: Options, answer: Answer) -> Options:
    """The options for the next degree of a range. A scorer that cannot learn stays as it is."""
    if options.method == "derive" or not isinstance(options.scorer, Learner):
        return options
    return replace(options, scorer=options.scorer.learn(lesson(answer, options.grammar, Budget())))
