"""Sparse matrices on the nodes of a diagram, as the steps of `ops.sparse`."""

from collections.abc import Iterable, Mapping, Sequence

from identity_search.ir.length import Length
from identity_search.ir.tree import Tree
from identity_search.ops.sparse import SparseStep, sparse_function
from identity_search.plan.factors import UNIT, Factor, Nodes, apply_operation, integer_constant, positions, weighted_sum

ENTRY = -1000
"""The node that runs over the stored entries. No axis of a result has it."""


def sparse_step(function: str, operands: Sequence[Factor], nodes: Nodes, dims: Mapping[int, int] = {}) -> Factor:
    return apply_operation(SparseStep, operands, nodes, dims, function=function)


def leading(array: Factor, *first: int) -> Factor:
    """A dense array, with its axes on these nodes first."""
    return weighted_sum([(1, array)], (*first, *(node for node in array.nodes if node not in first)))


class Patterns:
    """Builds sparse matrices, and remembers what it knows of the entries that they store."""

    def __init__(self, symmetric: Iterable[Tree]) -> None:
        self._roots: dict[Tree, Tree] = {tree: tree for tree in symmetric}
        """For each matrix that is symmetric, the one that it is a power of."""
        self._dims: dict[Tree, int] = {}
        self._depths: dict[Tree, float] = {}
        self._members: dict[Tree, set[Factor]] = {}
        """For a union, what it is the union of, on the nodes 0 and 1."""

    def depth(self, matrix: Tree) -> float:
        """How many inputs were multiplied to make it. At any size, the deeper of two is taken to store more."""
        return self._depths.get(matrix, 1)

    def is_same(self, first: Factor, second: Factor) -> bool:
        return first.tree is second.tree and (first.nodes == second.nodes or first.tree in self._roots)

    def on_entries(self, function: str, operands: Sequence[Factor], pattern: Factor, rest: Nodes = ()) -> Factor:
        """A step that gives a value for each stored entry, and for each place on the nodes `rest`."""
        base = pattern.tree.children[0] if sparse_function(pattern.tree) == "transpose" else pattern.tree
        dim = self._dims.setdefault(base, ~len(self._dims))
        return sparse_step(function, [*operands, pattern], (ENTRY, *rest), {ENTRY: dim})

    def by_rows(self, pattern: Factor, row: int) -> Factor:
        """The same entries in the same order, with the rows on this node."""
        if pattern.nodes[0] == row:
            return pattern
        if sparse_function(pattern.tree) == "transpose":
            return Factor(pattern.tree.children[0], pattern.nodes[::-1])
        return sparse_step("transpose", [pattern], pattern.nodes[::-1])

    def with_rows_on(self, matrix: Factor, row: int) -> Factor:
        """The same matrix with its rows on this node, and its entries in any order."""
        if matrix.nodes[0] != row and matrix.tree in self._roots:
            return Factor(matrix.tree, matrix.nodes[::-1])
        return self.by_rows(matrix, row)

    def with_values(self, values: Factor, pattern: Factor, row: int) -> Factor:
        """The matrix with these values at the pattern's entries, and its rows on this node."""
        if sparse_function(values.tree) == "values":
            return self.with_rows_on(pattern, row)
        values, pattern = leading(values, ENTRY), self.by_rows(pattern, row)
        return sparse_step("with_values", [values, pattern], (*pattern.nodes, *values.nodes[1:]))

    def selection(self, places: Factor, column: int, dim: int) -> Factor:
        """The matrix that picks these places out of an axis of this dimension."""
        matrix = sparse_step(
            "selection", [places, integer_constant(Length.of(dim)), UNIT], (*places.nodes, column), {column: dim}
        )
        self._depths[matrix.tree] = 0
        return matrix

    def identity(self, dim: int) -> Factor:
        matrix = self.selection(positions(0, dim, Length()), 1, dim)
        self._roots[matrix.tree] = matrix.tree
        return matrix

    def product(self, left: Factor, right: Factor, depth: float) -> Factor:
        """The columns of the left are on the node of the right's rows."""
        matrix = sparse_step("product", [left, right], (left.nodes[0], right.nodes[1]))
        self._depths[matrix.tree] = depth
        if left.tree in self._roots and self._roots[left.tree] is self._roots.get(right.tree):
            self._roots[matrix.tree] = self._roots[left.tree]
        return matrix

    def union(self, first: Factor, second: Factor) -> Factor:
        own, others = (self._parts(each, first.nodes[0]) for each in (first, second))
        if others <= own or own <= others:
            return first if others <= own else second
        matrix = sparse_step("union", [first, self.with_rows_on(second, first.nodes[0])], first.nodes)
        self._members[matrix.tree] = own | others
        self._depths[matrix.tree] = max(self.depth(first.tree), self.depth(second.tree)) + 0.1
        return matrix

    def _parts(self, pattern: Factor, row: int) -> set[Factor]:
        """The matrices that it is the union of, with this node as 0 and the other as 1."""
        members = self._members.get(pattern.tree, {Factor(pattern.tree, (0, 1))})
        is_flipped = pattern.nodes[0] != row
        return {
            Factor(tree, nodes[::-1] if is_flipped and tree not in self._roots else nodes) for tree, nodes in members
        }
