"""What a run hands back: weighted trees, where they hold, and how they were obtained."""

import keyword
import unicodedata
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

from identity_search.ir.cost import Cost
from identity_search.ir.explanation import Explanation
from identity_search.ir.length import Length
from identity_search.ir.number_types import InputTypes, ResultType
from identity_search.ir.repair import Repair
from identity_search.ir.signature import MAX_NAME, K, Signature, Sizes
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight

Gain: TypeAlias = Literal["order", "constant", "none"]
"""What the program has over the slow side: a lower order of cost, less time at the typical sizes, or nothing."""
NonFinite: TypeAlias = Literal["nan", "inf"]


class FixedArgument(NamedTuple):
    """A flag, with the one value for which the function was read."""

    name: str
    value: str
    """As JSON."""
    place: int | None = None
    """Among the arguments; None for a keyword."""


class PartName(NamedTuple):
    """A variable of the function that was proved to equal a step of the program, as that is simplified for reading."""

    name: str
    step: str
    """Its `Tree.key`. If a later release prints other steps, the name is lost and not misplaced."""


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
    k: K = None
    taylor: int | None = None
    """If set, the answer equals the Taylor expansion to this order, and only approximates the formula."""
    cost: Cost | None = None
    """As written; None if it is not known."""
    reading: str | None = None
    """The formula that was read from a function's source."""
    size_names: tuple[str, ...] = ()
    """The name under which each dimension is shown, if the function has names of its own for some."""

    def shown(self, signature: Signature) -> Signature:
        return replace(signature, dims=self.size_names) if self.size_names else signature


@dataclass(frozen=True)
class Check:
    """The comparison with the target's own values, on samples that the fit did not use."""

    sizes: tuple[Sizes, ...] = ()
    prime: int | None = None
    """None if the values were compared themselves: exactly where they are rational, and else to hundreds of bits."""
    samples: int = 0
    """The fewest at any one size."""
    error_bound: float | None = None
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
    program: Tree
    """The sum of the terms, as the operations that are costed, verified and exported."""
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
    gain: Gain | None = None
    """None if the slow side's cost is not known."""
    conditions: tuple[Length, ...] = ()
    """The identity holds only where none of these is negative, as in n - w + 1."""
    assumes_real: bool = False
    """Whether it fails on complex values in an input that is not declared complex."""
    warnings: tuple[str, ...] = ()
    """Sentences on lost digits, and on meanings that differ from Python's."""
    typical: Sizes | None = None
    """The sizes for which the form was chosen. A file of version 1 has none."""
    rules: tuple[str, ...] = ()
    """The names of the rewrite rules by which it was derived."""
    result_type: ResultType = field(default_factory=ResultType)
    input_types: InputTypes = field(default_factory=InputTypes)
    """Those of the first result serve all. With these defaults, the code gives what the program computes."""
    repairs: tuple[Repair, ...] | None = None
    """For each part that the program computes in another way than as typed. None if it was not made part by part."""
    captured: tuple[str | None, ...] = ()
    """One for each of the last inputs, which the function finds outside itself: any default, as JSON."""
    fixed: tuple[FixedArgument, ...] = ()
    excludes: tuple[NonFinite, ...] = ()
    """Entries that the function treats in a way of its own, so that code has to refuse them."""
    changes_arguments: bool = False
    """Whether the function writes into an input, which the program never does."""
    mismatch: str | None = None
    """Why no code is written: the export was seen to differ from the function."""
    part_names: tuple[PartName, ...] = ()
    """Those of the first result serve all."""
    explanation: Explanation | None = None
    """None in a result of an earlier release."""
    others: tuple["Answer", ...] = ()
    """For a function that returns several results, those after the first. Their programs share steps with this one."""

    @property
    def shown_signature(self) -> Signature:
        """With the function's own names for its sizes. For all that a person reads, and nothing that a program does."""
        return self.source.shown(self.signature)

    @property
    def best_gain(self) -> Gain | None:
        """Of all results."""
        gains = [each.gain for each in (self, *self.others)]
        return min(gains, key=("order", "constant", None, "none").index)


def can_be_shown(name: str) -> bool:
    """Whether a size or a part may have this name. Like that of an input, it is safe in any format."""
    is_name = name.isidentifier() and not keyword.iskeyword(name) and unicodedata.is_normalized("NFKC", name)
    return is_name and name.replace("_", "").isalnum() and len(name) <= MAX_NAME
