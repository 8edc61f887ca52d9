"""The node for a median, a quantile, or the entry at some rank."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from identity_search.ir.definition import Interpolation
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Array, Index, Node
from identity_search.ir.formula.linear import collect_terms
from identity_search.ir.formula.substitution import are_alike, substitute
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine

TieRule: TypeAlias = Literal["stable", "shared", "unknown"]
"""Which of equal entries gets the gradient: that of a stable sort, all alike, or one that only the library knows."""

SELECTING = ("lower", "higher", "nearest", "rank")
"""These give one of the entries. A level from 0 to 1 then finds its place in floats, as in NumPy."""


@dataclass(frozen=True, eq=False)
class Quantile(Node):
    """Of the entries at which `kept` holds. The two arrays have one shape, and a window lies in them from its start.

    `median(x[i:i + w])` has the entries x[i + k] for k < w. `median(x[:i])` has x[k] for k < n, and keeps k < i.
    """

    entries: Array
    kept: Array
    level: Node
    interpolation: Interpolation
    ties: TieRule = "stable"
    is_partial = True

    @property
    def label(self) -> Hashable:
        return "Quantile", self.interpolation

    @property
    def smoothness(self) -> e.Smoothness:
        return "bends"

    @property
    def selection(self) -> tuple[Node, Node]:
        """The condition on the axes of `entries`, and an entry where that holds."""
        renamed = {old: new for old, new in zip(self.kept.axes, self.entries.axes, strict=True) if old is not new}
        test, body = substitute(self.kept.body, renamed), self.entries.body
        is_guarded = isinstance(body, e.Where) and are_alike(((body.condition,),), ((test,),))
        return test, body.children[1] if is_guarded else body


def first_read(body: Node, index: Index) -> Affine:
    """The first sum of positions that has the index as a term. In `x[i - k] * y[i - k - 1]`, that is i − k for k."""
    sums = (node for node in postorder([body]) if isinstance(node, e.Add) and e.is_position(node))
    forms = (collect_terms(node, {}) for node in sums if index in node.free and node.free <= body.free)
    return next((form for form in forms if index in form.terms), Affine({index: 1}))
