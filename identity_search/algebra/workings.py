"""What the algebra did to a part, kept until it is known which form wins and has to be explained."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from identity_search.algebra.atoms import Atoms, Part
from identity_search.algebra.ring import Value
from identity_search.algebra.scope import IndexScope
from identity_search.ir.explanation import Reason
from identity_search.ir.formula.expression import Node
from identity_search.ir.rewrite import Application, Trace
from identity_search.ir.weight import Weight

MOST_LISTED = 8

# The laws that the arithmetic of diagrams applies to all terms at once, so that they are no rewrite rules.
MULTIPLYING_OUT = Reason("multiplying out and simplifying")
DISTINCT = Reason(
    "inclusion–exclusion",
    "Σ_{i≠j} f(i,j) = Σ_{i,j} f(i,j) − Σ_i f(i,i), and with more indices each group of r that are made equal "
    "has the weight (−1)^(r−1)·(r−1)!",
)
SYMMETRY = Reason(
    "symmetry", "Σ_{i<j} f(i,j) = Σ_{i≠j} f(i,j)/2, and likewise with r! for r indices", "f is symmetric in them"
)
SHUFFLE = Reason(
    "the mean over permutations",
    "the chance that p sends r distinct places to r given distinct places is 1/(n·(n−1)·…·(n−r+1))",
    "n ≥ r",
)
ORDER = Reason(
    "sorting the indices",
    "[i < j] + [i = j] + [j < i] = 1, so terms that differ only in the order of their indices join to one free sum",
)
GAPS = Reason("splitting differences of keys", "a − b = (a − c) − (b − c), for any c")
CASES = Reason("splitting into cases", "[a < b] + [b ≤ a] = 1")
CENTRING = Reason("centring", "x = c + (x − c) for any c, multiplied out so that the large terms cancel exactly")
PATTERNS = Reason(
    "a search among trees of comparisons", "the fit is proved by comparing both sides in every order of the points"
)


def by_cumulants(cumulants: Sequence[Value]) -> Reason:
    """For a sum over noise. The cumulants are listed if they are a few numbers."""
    numbers = [Weight.of(each.get((), 0)).as_fraction() for each in cumulants if not any(each)]
    are_listed = 0 < len(numbers) == len(cumulants) <= MOST_LISTED
    listed = ", ".join(f"κ({order}) = {value}".replace("-", "−") for order, value in enumerate(numbers, 1))
    return Reason(
        "moments from cumulants",
        "the mean of a product of entries is a sum over the partitions of their indices, where a block of r indices is "
        "made equal and gives the cumulant κ(r)" + (f". Here {listed}" if are_listed else ""),
        "the entries are independent, with one law",
    )


class Move(NamedTuple):
    """A sum or a nest of sums that took more than multiplying out."""

    reasons: tuple[Reason, ...]
    value: Value
    body: Value | None = None
    """Multiplied out, before the sum was taken."""


@dataclass
class Workings:
    """Of one expansion. They include what was expanded only to tell atoms apart."""

    root: Node
    scope: IndexScope
    trace: Trace
    moves: dict[Node, Move] = field(default_factory=dict)

    def note(self, node: Node, reason: Reason, value: Value) -> None:
        earlier = self.moves.get(node, Move((), value))
        self.moves[node] = Move((*earlier.reasons, reason), value, earlier.body)


class Stage(NamedTuple):
    """A part after some rules: as a formula, or as the expansion `value` over its axes."""

    reasons: tuple[Reason, ...]
    part: Part | None = None
    """None if only the finished program shows what they did."""
    value: Value | None = None
    atoms: Atoms | None = None
    workings: Workings | None = None
    trace: Sequence[Application] = ()
    """The rules that made the formula from the one before."""

    def then(self, reasons: tuple[Reason, ...], value: Value) -> tuple["Stage", ...]:
        """The stage after this expansion, if its value is another."""
        return () if value == self.value else (Stage(reasons, self.part, value, self.atoms),)
