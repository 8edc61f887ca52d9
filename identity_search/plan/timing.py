"""An estimate of a program's time in NumPy: the sum of what each step's operation says of its own.

Memory counts too. A form that reduces `W + B @ A` to a vector pays for the two matrices that it holds at once.
"""

from collections.abc import Iterable, Mapping, Sequence

from identity_search.ir.cost import amount
from identity_search.ir.graph import postorder
from identity_search.ir.library import CALLS
from identity_search.ir.signature import Signature, Sizes
from identity_search.ir.timing import CACHED, CALL, HELD, Workload
from identity_search.ir.tree import Tree
from identity_search.ops.library import resolve_calls
from identity_search.ops.repair import Expanded
from identity_search.ops.sparse import MAKING_MATRICES, StoredCounts, sparse_function
from identity_search.plan.stored_entries import SparseLowering


class Timer:
    """Estimates at the typical sizes. `stored` has the typical stored entries of sparse inputs, by position."""

    def __init__(self, signature: Signature, sizes: Sizes, stored: Mapping[int, int] | None = None) -> None:
        self.sizes, self.lowering = sizes, SparseLowering(signature)
        self.counts = StoredCounts(self.lowering.inputs, stored or {}, sizes)

    def nanoseconds(self, programs: Iterable[Tree]) -> float:
        roots = list(map(self.lowering.result, resolve_calls(list(programs), CALLS)))
        steps = postorder(roots)
        return sum(self.of_steps(steps).values()) + HELD * self._most_held(steps, roots)

    def _most_held(self, steps: Sequence[Tree], roots: Sequence[Tree]) -> float:
        """The most entries that one step reads and writes in temporaries larger than the cache and the results."""
        sizes = self.counts.sizes_for(steps)
        least = max([CACHED, *(amount(root.shape, sizes) for root in roots)])
        owners: dict[Tree, Tree] = {}
        large: dict[Tree, float] = {}
        for step in steps:
            operation = step.operation
            is_view = operation and (isinstance(operation, Expanded) or operation.memory(step) == "view")
            owners[step] = owners[step.children[0]] if is_view else step
            is_dense = operation and step.entries == "number" and sparse_function(step) not in MAKING_MATRICES
            if is_dense and not is_view and (size := amount(step.shape, sizes)) > least:
                large[step] = float(size)
        used = ({owners[each] for each in (step, *step.children)} for step in steps) if large else ()
        return max((sum(large.get(each, 0) for each in arrays) for arrays in used), default=0)

    def of_steps(self, steps: Sequence[Tree]) -> dict[Tree, float]:
        """The time of each that is no input. They are on the stored entries already."""
        sizes = self.counts.sizes_for(steps)
        shared = [each for step in steps if step.operation for each in step.operation.shared_work(step)]
        return {
            step: CALL + step.operation.nanoseconds(step, Workload(step, sizes, self.counts))
            for step in (*steps, *shared)
            if step.operation
        }
