"""The steps of a program that has been put on the stored entries of its sparse inputs.

A stored program never has them: `plan.stored_entries` brings them in, for costs, times and code.

The values at the stored entries of a sparse matrix are an ordinary array, whose first axis runs over those entries. Its
dimension is negative, and is the same for all the matrices that have those entries in that order. A sparse matrix may
have further, dense axes after its two own.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import TYPE_CHECKING

from identity_search.ir.cost import Cost, Order, Scale, amount, loops_over, program_orders
from identity_search.ir.definition import Definition, V
from identity_search.ir.graph import postorder
from identity_search.ir.operation import Entries, Operation, Role
from identity_search.ir.signature import Sizes
from identity_search.ir.timing import CALL, SCAN, WRITE, Workload
from identity_search.ir.tree import Tree
from identity_search.notation.code import Code
from identity_search.ops.entrywise import function_of
from identity_search.ops.powers import MatrixPower

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter

MERGE = 15.0
"""Nanoseconds for each entry of a sparse matrix that has to be put together, as a product or a union is."""

STORED_PER_ROW = 10
"""Of a sparse input for which the user gives no number."""

MAKING_MATRICES = ("with_values", "transpose", "selection", "union", "product", "result")
_MERGING = ("selection", "union", "product")
_GATHERING = ("at_rows", "at_entries")
"""These only move the entries of their first operand, which may be integers or booleans too."""


@dataclass(frozen=True)
class SparseStep(Operation):
    """Each function is the routine `sparse_` and its name. S and T are sparse, and e runs over the stored entries of S.

    | Function | Operands | Result |
    | --- | --- | --- |
    | `values` | S | its values [e] |
    | `at_rows` | x[i, ...], S | x at the row of each entry [e, ...] |
    | `at_entries` | x[i, j, ...], S | x at each entry [e, ...] |
    | `lookup` | T, S | T at each entry [e] |
    | `row_products` | U[i, k], V[j, k], S | U·Vᵀ at each entry [e] |
    | `with_values` | v[e, ...], S | a sparse matrix with these values |
    | `transpose` | S | a sparse matrix with the same entries in the same order |
    | `selection` | integers p[i], a length, `ONE` | the sparse matrix with a 1 at each (i, p[i]) |
    | `union` | S, T | a sparse matrix that stores every entry that either does |
    | `product` | S, T | the sparse matrix S·T |
    | `times_dense` | S, x[j, ...] | S·x |
    | `row_sums`, `row_max`, `row_min` | S | [i, ...], over all the entries of a row |
    | `to_dense` | S | the same, as a dense array |
    | `result` | S, and the sparse inputs | S, in the form in which those were passed |
    """

    function: str

    @property
    def _reduces_rows(self) -> bool:
        return self.function == "times_dense" or (self.function.startswith("row_") and self.function != "row_products")

    def entries(self, operands: Sequence[Tree]) -> Entries:
        return operands[0].entries if self.function in _GATHERING else "number"

    def degree(self, degrees: Sequence[int]) -> int:
        return degrees[0] if self.function in _GATHERING else sum(degrees)

    def define(self, entry: Definition[V]) -> V:
        raise TypeError(
            "the stored entries have no order of their own, so a program is defined before it is put on them"
        )

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return own if self.function in _GATHERING and operand == 0 else "number"

    def orders(self, step: Tree) -> list[Order]:
        first = step.children[0]
        if self.function in MAKING_MATRICES:
            return list(_stored_orders(step)) if self.function in _MERGING else []
        if self.function == "row_products":
            return [loops_over((*step.shape, first.shape[1]))]
        if self.function == "lookup" or self._reduces_rows:
            return [loops_over(step.shape), *(order + loops_over(step.shape[1:]) for order in _stored_orders(first))]
        return [loops_over(step.shape)]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        first = step.children[0]
        if self.function in _MERGING:
            return MERGE * work.sparse.unmerged_count(step)
        if self.function in _GATHERING:
            return SCAN * work.entries(step.shape[:1]) + 2 * WRITE * work.written
        if self._reduces_rows:
            return work.sparse.stored_count(first) * WRITE * (1 + work.entries(step.shape[1:])) + WRITE * work.written
        match self.function:
            case "lookup":
                return SCAN * work.sparse.stored_count(first) + 2 * MERGE * work.written
            case "row_products":
                return work.written * (2 * SCAN + 2 * WRITE * work.entries(first.shape[1:]))
            case "to_dense":
                return WRITE * work.written
        return 0.0

    def code(self, printer: StepPrinter) -> Code:
        return printer.spell(f"sparse_{self.function}", *printer.operands)


@dataclass(frozen=True)
class SparsePower(MatrixPower):
    """Times a start with one batch letter at most, step by step. The factors have no batch."""

    marks: str = ""
    """1 for each factor that is a sparse matrix."""

    stored_as = ""

    def _factors(self, step: Tree) -> list[tuple[Tree, bool]]:
        return [(child, mark == "1") for child, mark in zip(step.children, self.marks, strict=False)]

    def orders(self, step: Tree) -> list[Order]:
        repeats = loops_over((*step.children[-1].shape[:-1], self.most(step).dim))
        entries = (
            _stored_orders(each) if is_sparse else [loops_over(each.shape)] for each, is_sparse in self._factors(step)
        )
        return [order + repeats for orders in entries for order in orders]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        entries = sum(
            work.sparse.stored_count(each) if is_sparse else work.entries(each.shape)
            for each, is_sparse in self._factors(step)
        )
        each_step = CALL * len(self.marks) + WRITE * entries * work.entries(step.children[-1].shape[:-1])
        return each_step * work.entries((self.most(step).dim,)) / self.divisor

    def call(self, printer: StepPrinter, arrays: Sequence[Code]) -> Code:
        routine = "sparse_list_powers" if self.slope else "sparse_take_power"
        return printer.spell(routine, *self.counts(printer)[: 3 if self.slope else 1], f"'{self.marks}'", *arrays)


def sparse_function(step: Tree) -> str | None:
    """None for any other operation."""
    return step.operation.function if isinstance(step.operation, SparseStep) else None


def matrices_by_dim(steps: Iterable[Tree]) -> dict[int, Tree]:
    """For each negative dimension, a sparse matrix whose stored entries it counts."""
    return {step.shape[0]: step.children[-1] for step in steps if sparse_function(step) and step.shape[0] < 0}


def sparse_cost(roots: Sequence[Tree]) -> Cost:
    """`ir.cost.program_cost`, with the stored entries in place of each dimension that counts them."""
    matrices = matrices_by_dim(postorder(roots))

    def spell_out(order: Order) -> list[Order]:
        choices = (_stored_orders(matrices[scale.dims[0]]) if scale.dims[0] < 0 else [(scale,)] for scale in order)
        return [sum(each, ()) for each in product(*choices)]

    return Cost.of(each for order in program_orders(roots) for each in spell_out(order))


@lru_cache(maxsize=1 << 12)
def _stored_orders(matrix: Tree) -> tuple[Order, ...]:
    """The entries that a sparse matrix stores. For a product, that holds if the operands' are spread evenly."""
    if matrix.input is not None:
        return ((Scale("stored", matrix.shape, input=matrix.input),),)
    match sparse_function(matrix), matrix.children:
        case "selection", _:
            return (loops_over(matrix.shape[:1]),)
        case "union", (first, second):
            return Cost.of((*_stored_orders(first), *_stored_orders(second))).orders
        case "product", (first, second) if sparse_function(first) != "selection":
            inner = (Scale("divisor", second.shape[:1]),)
            return Cost.of(
                _cancel_divisors(a + b + inner) for a, b in product(_stored_orders(first), _stored_orders(second))
            ).orders
    return _stored_orders(matrix.children[-1])


def _cancel_divisors(order: Order) -> Order:
    above = Counter(scale for scale in order if scale.kind != "divisor")
    below = Counter(scale._replace(kind="dimension") for scale in order if scale.kind == "divisor")
    return (*(above - below).elements(), *(scale._replace(kind="divisor") for scale in (below - above).elements()))


class StoredCounts:
    """How many entries each sparse matrix stores at the typical sizes, if those of the inputs are spread evenly."""

    def __init__(self, inputs: Iterable[Tree], given: Mapping[int, int], sizes: Sizes) -> None:
        """`given` has the counts that the user gave, by the position of the input."""
        self._sizes = sizes
        self._merged: dict[Tree, float] = {
            tree: given.get(tree.input or 0, STORED_PER_ROW * amount(tree.shape[:1], sizes)) for tree in inputs
        }

    def stored_count(self, matrix: Tree) -> float:
        return min(self.unmerged_count(matrix), amount(matrix.shape[:2], self._sizes))

    def unmerged_count(self, matrix: Tree) -> float:
        """The entries that go into it, before those at the same place are added up."""
        if matrix not in self._merged:
            self._merged[matrix] = self._count(matrix)
        return self._merged[matrix]

    def _count(self, matrix: Tree) -> float:
        match sparse_function(matrix), matrix.children:
            case "selection", _:
                return amount(matrix.shape[:1], self._sizes)
            case "union", (first, second):
                return self.stored_count(first) + self.stored_count(second)
            case "product", (first, second):
                pairs = self.stored_count(first) * self.stored_count(second) / amount(second.shape[:1], self._sizes)
                return pairs * 0.5 ** sum(map(_is_masked, matrix.children))
        return self.stored_count(matrix.children[-1])

    def sizes_for(self, steps: Iterable[Tree]) -> Sizes:
        """The sizes, and after them those of the negative dimensions, which count from the end."""
        counts = {dim: round(self.stored_count(matrix)) for dim, matrix in matrices_by_dim(steps).items()}
        return (*self._sizes, *(counts.get(dim, 0) for dim in range(min(counts, default=0), 0)))


def _is_masked(matrix: Tree) -> bool:
    """Whether a triangle has made about half of its values zero, which a product skips."""
    if sparse_function(matrix) != "with_values" or function_of(matrix.children[0]) != "where":
        return False
    return any(side.entries == "integer" for side in matrix.children[0].children[0].children)
