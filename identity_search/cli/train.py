"""The `train` command."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from identity_search.cli import arguments
from identity_search.cli.backstop import deadline
from identity_search.cli.progress import progress

if TYPE_CHECKING:
    from identity_search.ir.answer import Answer
    from identity_search.ir.tree import Tree
    from identity_search.jobs.train.training import Start, Trained

_RULES_SHOWN = 6


@click.command()
@click.argument("results", nargs=-1, type=click.Path(path_type=Path))
@click.option("--scorer", default="ngram", show_default=True, metavar="ngram|rnn", help="The kind of model.")
@click.option("--target", metavar="NAME|FILE", help="A family to solve, a degree at a time, instead of RESULTS.")
@click.option("--k", callback=arguments.degrees, metavar="A..B", help="The values of k to solve.")
@click.option("--depth", type=click.IntRange(1, 5), help="For ngram: the deepest subtree counted (default 5).")
@click.option("--cell", type=click.Choice(["linear", "relu", "lstm"]), help="For rnn: the cell (default linear).")
@click.option("--grammar", metavar="NAME|FILE", help="The grammar that `find` will use with this model.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="The same seed gives the same model.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Give up after this long.")
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="PATH", help="The model file to write.")
def train(results: tuple[Path, ...], target: str | None, k: range | None, out: Path, **given: Any) -> None:
    """Train a scorer for `find --model`.

    It learns from --target and a range of k, or from RESULTS: files saved by `find --out`, or folders of them.
    """
    from identity_search.budget import Budget
    from identity_search.jobs.train.course import Curriculum, train_model
    from identity_search.jobs.train.training import Recipe

    budget = Budget(given.pop("timeout"))
    course, recipe = Curriculum(results, target, k), Recipe.choose(**given)
    with deadline(budget), progress() as budget.progress:
        begun, scorer = train_model(course, recipe, out, budget, _show_solved)
    click.echo("\n".join([*_report(begun, scorer.trees), f"Saved the {recipe.scorer} model to {out}"]))


def _show_solved(answer: "Answer", scorer: "Trained") -> None:
    name = answer.source.name if answer.source.k is None else f"k = {answer.source.k}"
    work = f"{answer.stats.candidates:,} candidates, {answer.stats.seconds:.1f} s"
    click.echo(f"{name}: solved in {work}; trees so far: {len(scorer.trees):,}", err=True)


def _report(begun: "Start", trees: Sequence["Tree"]) -> list[str]:
    from identity_search.ir.graph import postorder

    lines = [
        f"Pretrained at degree {degree}: {classes:,} classes, {accuracy:.1%} right on held-out trees"
        for degree, (classes, accuracy) in begun.accuracy.items()
    ]
    uses = Counter(str(node.rule) for tree in trees for node in postorder([tree]) if node.rule)
    lines.append(f"Trees learned: {len(trees):,}, up to degree {max(tree.degree for tree in trees)}. Commonest rules:")
    return lines + [f"  {count / uses.total():4.0%}  {rule}" for rule, count in uses.most_common(_RULES_SHOWN)]
