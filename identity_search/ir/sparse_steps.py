"""The steps of a program that has been put on the stored entries of its sparse inputs.

A stored program never has them: `plan.stored_entries` brings them in, for costs, times and code.

The values at the stored entries of a sparse matrix are an ordinary array, whose first axis runs over those entries. Its
dimension is negative, and is the same for all the matrices that have those entries in that order. A sparse matrix may
have further, dense axes after its two own.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from identity_search.ir.operations import Worded

if TYPE_CHECKING:
    from identity_search.ir.tree import Tree

MAKING_MATRICES = ("holding", "transposed", "selection", "union", "product", "result")
GATHERING = ("at_rows", "at_entries")
"""The functions that only move the entries of their first operand, which may be wholes or truths too."""


@dataclass(frozen=True)
class SparseStep(Worded):
    """Each function is the routine `sparse_` and its name. S and T are sparse, and e runs over the stored entries of S.

    | Function | Operands | Result |
    | --- | --- | --- |
    | `values` | S | its values [e] |
    | `at_rows` | x[i, ...], S | x at the row of each entry [e, ...] |
    | `at_entries` | x[i, j, ...], S | x at each entry [e, ...] |
    | `looked_up` | T, S | T at each entry [e] |
    | `row_products` | U[i, k], V[j, k], S | U·Vᵀ at each entry [e] |
    | `holding` | v[e, ...], S | a sparse matrix with these values |
    | `transposed` | S | a sparse matrix with the same entries in the same order |
    | `selection` | wholes p[i], a length, `ONE` | the sparse matrix with a 1 at each (i, p[i]) |
    | `union` | S, T | a sparse matrix that stores every entry that either does |
    | `product` | S, T | the sparse matrix S·T |
    | `times_dense` | S, x[j, ...] | S·x |
    | `row_sums`, `row_max`, `row_min` | S | [i, ...], over all the entries of a row |
    | `to_dense` | S | the same, as a dense array |
    | `result` | S, and the sparse inputs | S, in the form in which those were passed |
    """

    function: str


def matrices_by_dim(steps: Iterable["Tree"]) -> dict[int, "Tree"]:
    """For each negative dimension, a sparse matrix whose stored entries it counts."""
    return {
        step.shape[0]: step.children[-1]
        for step in steps
        if isinstance(step.operation, SparseStep) and step.shape[0] < 0
    }


def function_of(tree: "Tree") -> str | None:
    """None for any other operation."""
    return tree.operation.function if isinstance(tree.operation, SparseStep) else None
