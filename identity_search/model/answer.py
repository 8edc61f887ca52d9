"""What a run hands back: weighted trees, where they hold, and how they were obtained."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from identity_search.model.signature import Signature, Sizes
from identity_search.model.tree import Tree
from identity_search.model.weight import Weight


class Term(NamedTuple):
    weight: Weight
    factors: tuple[Tree, ...]
    """Scalar trees and then, if the result is an array, one tree of its shape. Empty for a scalar constant."""


@dataclass(frozen=True)
class Source:
    """The slow side, as the user gave it."""

    kind: Literal["formula", "python"]
    text: str
    """The formula, or `FILE:FUNCTION`."""
    name: str | None = None
    """The family, or the function's name."""
    k: int | None = None
    taylor: int | None = None
    """If set, the answer equals the Taylor expansion to this order, and only approximates the formula."""
    cost: str | None = None
    """The cost as written, such as `O(n·2ⁿ)`; None if it is not known."""


@dataclass(frozen=True)
class Check:
    """The comparison with the target's own values, on samples that the fit did not use."""

    sizes: tuple[Sizes, ...]
    prime: int
    samples: int
    """The fewest at any one size."""
    error_bound: float | None
    """The chance that a formula false at one of these sizes would have passed; None where no bound holds."""


@dataclass(frozen=True)
class Stats:
    candidates: int = 0
    seconds: float = 0.0
    resumed_samples: int = 0


@dataclass(frozen=True)
class Answer:
    signature: Signature
    source: Source
    terms: tuple[Term, ...]
    minimum: Sizes
    """The identity holds at these sizes and above, wherever no weight divides by zero."""
    method: Literal["search", "derive"]
    evidence: Literal["proved", "checked"]
    check: Check
    stats: Stats = Stats()
    grammar: str | None = None
    scorer: str | None = None
    notes: tuple[str, ...] = ()
    """Sentences for the reader: the term that sets the cost, a form that is better at other sizes, and the like."""
