"""How to look for an answer."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from identity_search.errors import BadInput
from identity_search.ir.cost import DEFAULT_SIZE
from identity_search.ir.signature import K, Signature, Sizes
from identity_search.ops.grammar import DEFAULT_GRAMMAR, Grammar, load_grammar
from identity_search.scorers.registry import load_scorer
from identity_search.search.scorer import Scorer

MAX_TYPICAL_SIZE = 10**15
TYPICAL_K = 10
"""Far below the default size, as a degree is."""


def valid_seed(seed: int) -> int:
    if not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**32:
        raise BadInput(f"the seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}")
    return int(seed)


@dataclass(frozen=True)
class Options:
    method: str
    grammar: Grammar
    scorer: Scorer
    is_grammar_named: bool = False
    """A named grammar binds the answer too. The default one only guides the search."""
    sizes: Mapping[str, int] = field(default_factory=dict)
    seed: int = 0
    is_brief: bool = False
    """Whether an answer is in hand already, so that the search gives up early."""
    is_explained: bool = True
    """Whether the answer gets its steps. They take time, and one that is only printed shows none."""

    @classmethod
    def choose(
        cls,
        method: str = "auto",
        scorer: str | Scorer | None = None,
        model: str | Path | None = None,
        grammar: str | Path | None = None,
        sizes: Mapping[str, int] | None = None,
        seed: int = 0,
    ) -> "Options":
        if method not in ("auto", "search", "derive"):
            raise BadInput(f"unknown method {method!r}. Choose from auto, search, derive")
        if (scorer, model, grammar) != (None, None, None):
            if method == "derive":
                raise BadInput("a scorer, a model and a grammar belong to the search. Drop them, or --method derive")
            method = "search"
        rules = load_grammar(DEFAULT_GRAMMAR if grammar is None else grammar)
        if scorer is None or isinstance(scorer, str):
            scorer = load_scorer(scorer, None if model is None else Path(model), rules)
        elif model is not None or not isinstance(scorer, Scorer):
            raise BadInput("a scorer is a name, or an object with the methods `encode` and `score` and no `model`")
        return cls(method, rules, scorer, grammar is not None, dict(sizes or {}), valid_seed(seed))

    def typical(self, signature: Signature, k: K = None) -> Sizes:
        sparse = [each.name for each in signature.inputs if each.sparse]
        for name, size in self.sizes.items():
            if name not in (*signature.dims, *sparse):
                known = ", ".join(signature.dims) or "none"
                if sparse:
                    known += f", and the sparse inputs: {', '.join(sparse)}"
                raise BadInput(f"--size names {name!r}, but the dimensions are: {known}")
            if not isinstance(size, numbers.Real) or not 1 <= size <= MAX_TYPICAL_SIZE:
                raise BadInput(f"the size of {name} must be from 1 to {MAX_TYPICAL_SIZE:.0e}, not {size!r}")
        sizes = {"k": TYPICAL_K, **self.sizes} if k == "all" else self.sizes
        return tuple(int(sizes.get(name, DEFAULT_SIZE)) for name in signature.dims)

    def stored_entries(self, signature: Signature) -> dict[int, int]:
        """The typical stored entries of each sparse input that has a size, by position."""
        return {at: int(self.sizes[each.name]) for at, each in enumerate(signature.inputs) if each.name in self.sizes}
