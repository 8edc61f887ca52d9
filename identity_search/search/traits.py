"""What probing a target's values reveals, and so which trees it can need."""

from typing import NamedTuple

from identity_search.budget import Budget
from identity_search.model.signature import Degree, Sizes
from identity_search.model.target import Target
from identity_search.search.probes import is_mixed, is_ordered


class Traits(NamedTuple):
    degrees: frozenset[Degree]
    ordered: frozenset[int] = frozenset()
    """The dimensions whose order matters."""
    separate: frozenset[int] = frozenset()
    """The dimensions that are never summed over, such as that of a batch."""

    def widened(self, other: "Traits") -> "Traits":
        return Traits(self.degrees | other.degrees, self.ordered | other.ordered, self.separate & other.separate)


def probe(target: Target, floor: Sizes, budget: Budget) -> Traits:
    signature = target.signature
    # Blanking a slice would break `centered`, and a few binary samples can hide that it matters.
    unclear = {dim for each in signature.inputs if each.centered or each.binary for dim in each.shape}
    with budget.phase("sample"):
        degrees = target.degrees(floor, budget)
        ordered = frozenset(dim for dim in range(len(floor)) if is_ordered(target, dim, floor, budget))
        # A position is a running sum of ones, which sums over its dimension and mixes no inputs.
        free = set(signature.result) - unclear - ordered
        return Traits(degrees, ordered, frozenset(dim for dim in free if not is_mixed(target, dim, floor, budget)))
