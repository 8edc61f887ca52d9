"""An estimate of a program's time in NumPy: the sum of what each step's operation says of its own."""

from collections.abc import Iterable, Mapping, Sequence

from identity_search.ir.graph import postorder
from identity_search.ir.library import CALLS
from identity_search.ir.signature import Signature, Sizes
from identity_search.ir.timing import CALL, Workload
from identity_search.ir.tree import Tree
from identity_search.ops.library import resolve_calls
from identity_search.ops.sparse import StoredCounts
from identity_search.plan.stored_entries import SparseLowering


class Timer:
    """Estimates at the typical sizes. `stored` has the typical stored entries of sparse inputs, by position."""

    def __init__(self, signature: Signature, sizes: Sizes, stored: Mapping[int, int] | None = None) -> None:
        self.sizes, self.lowering = sizes, SparseLowering(signature)
        self.counts = StoredCounts(self.lowering.inputs, stored or {}, sizes)

    def nanoseconds(self, programs: Iterable[Tree]) -> float:
        return sum(self.of_steps(postorder(map(self.lowering.result, resolve_calls(list(programs), CALLS)))).values())

    def of_steps(self, steps: Sequence[Tree]) -> dict[Tree, float]:
        """The time of each that is no input. They are on the stored entries already."""
        sizes = self.counts.sizes_for(steps)
        shared = [each for step in steps if step.operation for each in step.operation.shared_work(step)]
        return {
            step: CALL + step.operation.nanoseconds(step, Workload(step, sizes, self.counts))
            for step in (*steps, *shared)
            if step.operation
        }
