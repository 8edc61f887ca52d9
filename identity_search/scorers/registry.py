"""Scorers by name: the built-in ones, and those that other packages offer through an entry point."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Protocol, runtime_checkable

from identity_search.errors import BadInput
from identity_search.ir.tree import Tree
from identity_search.ops.grammar import Grammar
from identity_search.scorers.ngram import Ngram
from identity_search.scorers.store import Model, damaged_error, load_model
from identity_search.search.scorer import Naive, Scorer

DEFAULT_SCORER = "ngram"
LEARNED = ("ngram", "rnn")
CELLS = ("linear", "relu", "lstm")
"""Of the TreeRNN. The first is the default."""
ENTRY_POINTS = "identity_search.scorers"
SHIPPED = Path(__file__).parent / "shipped"


@runtime_checkable
class Learner(Scorer, Protocol):
    """A scorer that a range of degrees can teach as it goes."""

    def learn(self, trees: Sequence[Tree]) -> "Learner":
        """A new scorer that has also seen these trees of a solution, which are in the grammar's rules."""


def load_scorer(name: str | None, model: Path | None, grammar: Grammar) -> Scorer:
    """With no name, the model's own kind or else the default. The shipped models serve every grammar."""
    if name == "naive":
        if model:
            raise BadInput("the naive scorer has no model. Leave out --model, or choose --scorer ngram or rnn")
        return Naive()
    if name is not None and name not in LEARNED:
        return _plug_in(name, model, grammar)
    if name == "rnn":
        require_torch()
    path = model or SHIPPED / f"{name or DEFAULT_SCORER}.model"
    if not model and path.stem == "ngram":
        return _shipped_ngram(path).fork()
    stored = load_model(path, grammar if model else None)
    if stored.kind not in LEARNED:
        raise damaged_error(path)
    if name not in (None, stored.kind):
        raise BadInput(f"{path} is a model for the {stored.kind} scorer, not for {name}. Use --scorer {stored.kind}")
    if stored.kind == "rnn":
        require_torch()
    try:
        return _from_model(stored)
    except (ValueError, LookupError, TypeError, RuntimeError):
        raise damaged_error(path) from None


def require_torch() -> None:
    try:
        import torch  # noqa: F401
    except ImportError:
        raise BadInput('the rnn scorer needs PyTorch. Install it with: pip install ".[torch]"') from None


@cache
def _shipped_ngram(path: Path) -> Ngram:
    """Counting its trees takes longer than many a search."""
    return Ngram.from_model(load_model(path, None))


def _from_model(model: Model) -> Scorer:
    if model.kind == "ngram":
        return Ngram.from_model(model)
    from identity_search.scorers.rnn import Rnn

    return Rnn.from_model(model)


def _plug_in(name: str, model: Path | None, grammar: Grammar) -> Scorer:
    from importlib.metadata import entry_points

    offered = entry_points(group=ENTRY_POINTS)
    if name not in offered.names:
        known = ", ".join(["naive", *LEARNED, *sorted(offered.names)])
        raise BadInput(f"unknown scorer {name!r}. Choose from {known}")
    source = f"the scorer {name!r} ({offered[name].value})"
    try:
        scorer = offered[name].load()(model, grammar)
    except Exception as error:
        raise BadInput(f"{source} failed to load: {error!r}. It is called with a model path and a grammar") from error
    if not isinstance(scorer, Scorer):
        raise BadInput(f"{source} gave a {type(scorer).__name__}. A scorer needs the methods `encode` and `score`")
    return scorer
