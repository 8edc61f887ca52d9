"""The figures from which an operation estimates its time in NumPy.

They are nanoseconds for one float64 entry, on two cores and for arrays that outgrow the cache. They are good to about a
factor of two, which is enough to choose between forms.
"""

import math
from typing import TYPE_CHECKING

from identity_search.ir.cost import amount
from identity_search.ir.signature import Shape, Sizes
from identity_search.ir.tree import Tree

if TYPE_CHECKING:
    from identity_search.ops.sparse import StoredCounts

CALL = 1000.0
READ = 0.3
WRITE = 0.9
"""Into a new array, whose pages have to be mapped."""
MULTIPLY_ADD = 0.03
"""In a matrix product."""
SCAN = 3.0
"""A step that waits for the one before, or that reads at a random place."""
HELD = 2.0
"""The price of memory, for an entry of a large temporary. Mapping fresh pages on one core takes about that long."""
CACHED = 2**20
"""Entries. A temporary of up to 8 MB stays in the cache, and the allocator reuses its pages."""


class Workload:
    """How many entries one step reads, writes and loops over, at the typical sizes."""

    def __init__(self, step: Tree, sizes: Sizes, sparse: "StoredCounts") -> None:
        assert step.operation
        self._sizes, self.sparse = sizes, sparse
        self.loops = sum(map(self.entries, step.operation.loops(step)))
        self.read = sum(self.entries(child.shape) for child in set(step.children) if child.entries != "relation")
        self.written = 0.0 if step.entries == "relation" else self.entries(step.shape)
        self.traffic = READ * self.read + WRITE * self.written

    def entries(self, shape: Shape) -> float:
        return float(amount(shape, self._sizes))

    def rounds(self, dim: int) -> float:
        """Of a sort or an FFT along an axis of this dimension."""
        return math.log2(2 + self.entries((dim,)))
