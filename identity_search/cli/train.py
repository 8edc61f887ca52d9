"""The `train` command."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from identity_search.cli import arguments
from identity_search.cli.backstop import deadline
from identity_search.cli.progress import progress
from identity_search.errors import BadInput, NotFound
from identity_search.files import require_writable

if TYPE_CHECKING:
    from identity_search.model.tree import Tree
    from identity_search.run.train.training import Start

_RULES_SHOWN = 6


@click.command()
@click.argument("results", nargs=-1, type=click.Path(path_type=Path))
@click.option("--scorer", default="ngram", show_default=True, metavar="ngram|rnn", help="The kind of model.")
@click.option("--target", metavar="NAME|FILE", help="A family to solve, a degree at a time, instead of RESULTS.")
@click.option("--k", callback=arguments.degrees, metavar="A..B", help="The values of k to solve.")
@click.option("--depth", type=click.IntRange(1, 5), help="For ngram: the deepest subtree counted (default 5).")
@click.option("--cell", type=click.Choice(["linear", "relu"]), help="For rnn: the cell (default linear).")
@click.option("--grammar", metavar="NAME|FILE", help="The grammar that `find` will use with this model.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="The same seed gives the same model.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Give up after this long.")
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="PATH", help="The model file to write.")
def train(results: tuple[Path, ...], target: str | None, k: range | None, out: Path, **given: Any) -> None:
    """Train a scorer for `find --model`.

    It learns from --target and a range of k, or from RESULTS: files saved by `find --out`, or folders of them.
    """
    if bool(results) == (target is not None):
        raise BadInput("give either saved results, as in found/, or --target NAME with --k A..B")
    if results and k:
        raise BadInput("--k goes with --target. Saved results have their own")
    require_writable(out)

    from identity_search.budget import Budget
    from identity_search.export.json import load
    from identity_search.model.grammar import DEFAULT_GRAMMAR, load_grammar
    from identity_search.run.find.request import Request
    from identity_search.run.train.training import Recipe, curriculum, lessons, start
    from identity_search.scorers.store import save_model

    budget = Budget(given["timeout"])
    grammar = load_grammar(DEFAULT_GRAMMAR if given["grammar"] is None else given["grammar"])
    recipe = Recipe(given["scorer"], grammar, given["seed"], given["depth"], given["cell"])
    with deadline(budget), progress() as status:
        budget.progress = status
        if target is None:
            answers = [load(path) for path in _files(results, out)]
            trees = lessons(answers, grammar, budget)
            _require_some(trees, grammar.name)
            begun = start(recipe, [answer.signature for answer in answers], budget)
            scorer = begun.scorer.learn(trees)
        else:
            request, degrees = Request(family=target), k or [None]
            begun = start(recipe, [request.open(degrees[0], recipe.seed, budget).target.signature], budget)
            scorer, solved = begun.scorer, 0
            try:
                for answer, scorer in curriculum(begun.scorer, request, degrees, recipe, budget):
                    solved += 1
                    name = f"k = {answer.source.k}" if k else answer.source.name
                    work = f"{answer.stats.candidates:,} candidates, {answer.stats.seconds:.1f} s"
                    click.echo(f"{name}: solved in {work}; trees so far: {len(scorer.trees):,}", err=True)
            except NotFound as miss:
                if not (k and solved):
                    raise
                raise NotFound(
                    miss.reason, f"at k = {k[solved]}, {miss}, or train on --k {k[0]}..{k[solved - 1]}"
                ) from None
            _require_some(scorer.trees, grammar.name)
    save_model(scorer.to_model(), grammar, out)
    click.echo("\n".join([*_report(begun, scorer.trees), f"Saved the {recipe.scorer} model to {out}"]))


def _files(paths: Sequence[Path], out: Path) -> list[Path]:
    files = []
    for path in paths:
        files += (inside := sorted(path.glob("*.json")) if path.is_dir() else [path])
        if not inside:
            raise BadInput(f"the folder {path} holds no saved results. Make some with `find --out {path}/`")
    if out.resolve() in [path.resolve() for path in files]:
        raise BadInput(f"--out {out} would overwrite one of the results. Choose another path")
    return files


def _require_some(trees: Sequence["Tree"], grammar: str) -> None:
    if not trees:
        raise BadInput(
            f"these solutions apply no rule of the grammar {grammar}, so there is nothing to learn. Add others"
        )


def _report(begun: "Start", trees: Sequence["Tree"]) -> list[str]:
    from identity_search.model.tree import postorder

    lines = [
        f"Pretrained at degree {degree}: {classes:,} classes, {accuracy:.1%} right on held-out trees"
        for degree, (classes, accuracy) in begun.accuracy.items()
    ]
    uses = Counter(str(node.rule) for tree in trees for node in postorder([tree]) if node.rule)
    lines.append(f"Trees learned: {len(trees):,}, up to degree {max(tree.degree for tree in trees)}. Commonest rules:")
    return lines + [f"  {count / uses.total():4.0%}  {rule}" for rule, count in uses.most_common(_RULES_SHOWN)]
