"""An estimate of a program's time in NumPy, with its memory traffic.

The figures are nanoseconds for one float64 entry, on two cores and for arrays that outgrow the cache. They are good
to about a factor of two, which is enough to choose between forms.
"""

import math
from collections.abc import Container, Iterable, Mapping, Sequence

from identity_search.ir.cost import amount, step_loops
from identity_search.ir.elementary import ELEMENTARY
from identity_search.ir.graph import postorder
from identity_search.ir.operations import Combine, Entrywise, Gather, LinearAlgebra, Slice
from identity_search.ir.relations import Apply, Band, Chunked, Comparison, Ranking, Sorted, Toeplitz
from identity_search.ir.signature import Signature, Sizes
from identity_search.ir.sparse_steps import function_of, matrices_by_dim
from identity_search.ir.tree import Tree
from identity_search.ops.contraction import Rule
from identity_search.plan.stored_entries import SparseLowering

CALL = 1000.0
READ = 0.3
WRITE = 0.9
"""Into a new array, whose pages have to be mapped."""
MULTIPLY_ADD = 0.03
"""In a matrix product."""
SCAN = 3.0
"""A step that waits for the one before, or that reads at a random place."""
CHUNK = 64
"""Positions in a chunk of `Chunked`, each of which meets all the others."""
MERGE = 15.0
"""For each entry of a sparse matrix that has to be put together, as a product or a union is."""
STORED_PER_ROW = 10
"""Of a sparse input for which the user gives no number."""


class Timer:
    """Estimates at the typical sizes. `stored` has the typical stored entries of sparse inputs, by position."""

    def __init__(self, signature: Signature, sizes: Sizes, stored: Mapping[int, int] | None = None) -> None:
        self.sizes, self.lowering = sizes, SparseLowering(signature)
        self._counts: dict[Tree, float] = {
            tree: (stored or {}).get(tree.input or 0, STORED_PER_ROW * amount(tree.shape[:1], sizes))
            for tree in self.lowering.inputs
        }

    def nanoseconds(self, programs: Iterable[Tree]) -> float:
        return self.of_steps(postorder(map(self.lowering.result, programs)))

    def of_steps(self, steps: Sequence[Tree], free: Container[Tree] = ()) -> float:
        """For a program that is on its stored entries already."""
        sizes = self.with_stored(steps)
        paid = (tree for tree in steps if tree.operation and tree not in free)
        return sum(CALL + (self._sparse_step if function_of(tree) else _step)(tree, sizes) for tree in paid)

    def with_stored(self, steps: Sequence[Tree]) -> Sizes:
        """The sizes, and after them those of the negative dimensions, which count from the end."""
        counts = {dim: round(self.stored(matrix)) for dim, matrix in matrices_by_dim(steps).items()}
        return (*self.sizes, *(counts.get(dim, 0) for dim in range(min(counts, default=0), 0)))

    def stored(self, matrix: Tree) -> float:
        """The entries that a sparse matrix stores, if those of the inputs are spread evenly."""
        if matrix not in self._counts:
            self._counts[matrix] = self._merged(matrix)
        return min(self._counts[matrix], amount(matrix.shape[:2], self.sizes))

    def _merged(self, matrix: Tree) -> float:
        """The entries that go into it, before those at the same place are added up."""
        match function_of(matrix), matrix.children:
            case "selection", _:
                return amount(matrix.shape[:1], self.sizes)
            case "union", (first, second):
                return self.stored(first) + self.stored(second)
            case "product", (first, second):
                pairs = self.stored(first) * self.stored(second) / amount(second.shape[:1], self.sizes)
                return pairs * 0.5 ** sum(map(_is_masked, matrix.children))
        return self.stored(matrix.children[-1])

    def _sparse_step(self, step: Tree, sizes: Sizes) -> float:
        first, written = step.children[0], float(amount(step.shape, sizes))
        match function_of(step):
            case "selection" | "union" | "product":
                return MERGE * self._merged(step)
            case "looked_up":
                return SCAN * self.stored(first) + 2 * MERGE * written
            case "at_rows" | "at_entries":
                return SCAN * amount(step.shape[:1], sizes) + 2 * WRITE * written
            case "row_products":
                return written * (2 * SCAN + 2 * WRITE * amount(first.shape[1:], sizes))
            case "times_dense" | "row_sums" | "row_max" | "row_min":
                return self.stored(first) * WRITE * (1 + amount(step.shape[1:], sizes)) + WRITE * written
            case "to_dense":
                return WRITE * written
        return 0.0


def _is_masked(matrix: Tree) -> bool:
    """Whether a triangle has made about half of its values zero, which a product skips."""
    if function_of(matrix) != "holding" or getattr(matrix.children[0].operation, "function", None) != "where":
        return False
    return any(side.entries == "whole" for side in matrix.children[0].children[0].children)


def _step(tree: Tree, sizes: Sizes) -> float:
    operation = tree.operation
    loops = sum(float(amount(shape, sizes)) for shape in step_loops(tree))
    read = sum(float(amount(child.shape, sizes)) for child in set(tree.children) if child.entries != "relation")
    written = 0.0 if tree.entries == "relation" else float(amount(tree.shape, sizes))
    traffic = READ * read + WRITE * written
    match operation:
        case Slice():
            return 0.0
        case Combine(weights=weights):
            scaled = [
                child
                for weight, child in zip(weights, tree.children, strict=True)
                if weight.as_fraction() not in (1, -1)
            ]
            if len(weights) == 1:
                return 0.0 if not scaled and read == written else traffic
            passes = sum(float(amount(child.shape, sizes)) for child in scaled) + (len(weights) - 2) * written
            return traffic + (READ + WRITE) * max(passes, 0)
        case Rule():
            return _rule(operation, loops, traffic, written)
        case Entrywise(function=function):
            own = ELEMENTARY[function].nanoseconds if function in ELEMENTARY else 10.0 if function == "power" else 0.5
            return traffic + own * written
        case LinearAlgebra():
            return traffic + 5 * MULTIPLY_ADD * loops
        case Chunked():
            return (
                traffic + 2 * MULTIPLY_ADD * (loops + CHUNK * read) + CHUNK * amount(tree.children[0].shape[:-1], sizes)
            )
        case Ranking() | Sorted(operands=(_,)):
            return written * _rounds(tree, sizes) * (SCAN if isinstance(operation, Ranking) else 0.5)
        case Comparison(is_sorted=False):
            return SCAN * read * _rounds(tree, sizes)
        case Apply():
            return traffic + SCAN * loops * _passes(tree.children[0], sizes)
    return traffic + SCAN * written * isinstance(operation, Gather | Sorted)


def _rule(rule: Rule, loops: float, traffic: float, written: float) -> float:
    if rule.where:
        return traffic + written * (SCAN if rule.summed else 1.0)
    if len(rule.operands) == 1:
        return min(traffic, SCAN * loops + WRITE * written)  # a trace reads only the diagonal
    left, right = map(set, rule.operands)
    is_matrix_product = rule.summed and left - right and right - left
    is_blas = is_matrix_product or not set(rule.result) & left & right
    return traffic + loops * (MULTIPLY_ADD if is_blas else READ)


def _passes(relation: Tree, sizes: Sizes) -> float:
    """Over the array that a relation is applied to."""
    match relation.operation:
        case Band(low=low, high=high):
            return (1.0 if low and high else 0.5) * (4 if relation.children else 1)
        case Comparison(signs=signs) if sum(sign != "==" for sign in signs) > 1:
            return _rounds(relation, sizes)
        case Toeplitz():
            return min(_rounds(relation, sizes), amount(relation.shape[-1:], sizes) / 4)
    return 2.0


def _rounds(tree: Tree, sizes: Sizes) -> float:
    return math.log2(2 + amount(tree.shape[-1:], sizes))
