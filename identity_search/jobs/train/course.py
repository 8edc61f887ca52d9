"""One whole training, from what there is to learn to the model file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from identity_search.budget import Budget
from identity_search.errors import BadInput
from identity_search.files import require_writable
from identity_search.ir.answer import Answer
from identity_search.jobs.train.training import OnSolved, Recipe, Start, Trained, lessons, start, train_on_family
from identity_search.scorers.store import save_model
from identity_search.store.result_file import load


@dataclass(frozen=True)
class Curriculum:
    """What to learn from: results, or else a family at some values of k."""

    results: Sequence[Answer | Path] = ()
    """A path is a saved result, or a folder of them."""
    family: str | Path | None = None
    degrees: Sequence[int] | None = None

    def __post_init__(self) -> None:
        if bool(self.results) == (self.family is not None):
            raise BadInput("give either saved results, as in found/*.json, or --target NAME with --k A..B")
        if self.results and self.degrees:
            raise BadInput("--k goes with --target. Saved results have their own")


def train_model(
    course: Curriculum,
    recipe: Recipe,
    out: Path,
    budget: Budget,
    on_solved: OnSolved = lambda answer, scorer: None,
) -> tuple[Start, Trained]:
    """Write the model. Returns the scorer before and after it learned."""
    require_writable(out)
    if course.family is None:
        answers = _answers(course.results, out)
        trees = lessons(answers, recipe.grammar, budget)
        _require_lessons(len(trees), recipe)
        begun = start(recipe, [answer.signature for answer in answers], budget)
        scorer = begun.scorer.learn(trees)
    else:
        begun, scorer = train_on_family(course.family, course.degrees or [None], recipe, budget, on_solved)
        _require_lessons(len(scorer.trees), recipe)
    save_model(scorer.to_model(), recipe.grammar, out)
    return begun, scorer


def _answers(results: Sequence[Answer | Path], out: Path) -> list[Answer]:
    answers = []
    for result in results:
        if isinstance(result, Answer):
            answers.append(result)
            continue
        files = sorted(result.glob("*.json")) if result.is_dir() else [result]
        if not files:
            raise BadInput(f"the folder {result} holds no saved results. Make some with `find --out {result}/`")
        if out.resolve() in [file.resolve() for file in files]:
            raise BadInput(f"--out {out} would overwrite one of the results. Choose another path")
        answers += map(load, files)
    return answers


def _require_lessons(count: int, recipe: Recipe) -> None:
    if not count:
        raise BadInput(
            f"these solutions apply no rule of the grammar {recipe.grammar.name}, so there is nothing to learn. "
            "Add others"
        )
