"""Matrix products and `einsum`, as sums of products: entry i of `einsum('ij,j->i', A, x)` is Σ_j A[i,j]·x[j]."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import TypeVar

from identity_search.ir.cost import Order
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.read import ledger, positions
from identity_search.read.values import arrays
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, Tensor
from identity_search.read.values.axes import Axis

T = TypeVar("T")


def _shared_axis(first: Axis, second: Axis, complaint: str) -> Axis:
    """The axis that two operands share."""
    shared = ax.common_axis(first, second)
    if shared is None and (first or second):
        raise Fault(f"shape mismatch: {complaint}")
    return shared


def matmul(left: Numeric, right: Numeric) -> Numeric:
    if not (isinstance(left, Tensor) and isinstance(right, Tensor)):
        raise Fault("@ needs an array on each side. Multiply by a scalar with *")
    rows, columns = left.axes[-2:-1], right.axes[-1:] if len(right.axes) > 1 else ()
    complaint = f"cannot multiply {arrays.describe(left)} by {arrays.describe(right)}. Check for a missing .T"
    shared = _shared_axis(left.axes[-1], right.axes[-1 - len(columns)], complaint)
    stack = arrays.broadcast([arrays.constant_array(side.axes[:-2]) for side in (left, right)])

    def at(indices: Sequence[Node]) -> Node:
        front, column = indices[: len(stack) + len(rows)], indices[len(stack) + len(rows) :]

        def term(inner: Sequence[Node]) -> Node:
            sides = arrays.entry(left, [*front, *inner]), arrays.entry(right, [*front[: len(stack)], *inner, *column])
            return scalars.multiply(sides)

        return ax.sum_along((shared,), term)

    return arrays.new_array(stack + rows + columns, at, is_costly=True)


def square_side(value: Numeric, function: str) -> Axis:
    """The axis that the last two share."""
    axes, complaint = arrays.axes_of(value), f"{function} needs a square matrix, and this is {arrays.describe(value)}"
    if len(axes) < 2:
        raise Fault(f"shape mismatch: {complaint}")
    return _shared_axis(axes[-2], axes[-1], complaint)


def identity(rows: Axis, columns: Axis, offset: Node = scalars.ZERO) -> Numeric:
    return arrays.new_array((rows, columns), lambda at: ax.same_place(positions.plus(at[0], offset), at[1]))


def steps_by_pairs(operands: Sequence[set[T]], result: set[T], axes: Mapping[T, Axis]) -> list[Order]:
    """The cost of a contraction that a library does two operands at a time. Each is given by the labels of its axes.

    As in NumPy's greedy order, the cheapest pair goes first. All sizes count as equal here, and among
    equals a product of different sizes, such as n·d·e, is taken before n²·d.
    """
    waiting, work = list(operands), list[Order]()

    def steps(labels: set[T]) -> list[Order]:
        return ledger.steps_over(tuple(axes[label] for label in labels))

    def growth(labels: set[T]) -> tuple[int, int]:
        return max((len(order), max(Counter(order).values(), default=0)) for order in steps(labels))

    def labels_left(pair: tuple[int, int]) -> set[T]:
        others = result.union(*(labels for place, labels in enumerate(waiting) if place not in pair))
        return (waiting[pair[0]] | waiting[pair[1]]) & others

    while len(waiting) > 1:
        pairs = list(combinations(range(len(waiting)), 2))
        linked = [(one, other) for one, other in pairs if waiting[one] & waiting[other]]
        best = min(
            linked or pairs, key=lambda pair: (growth(waiting[pair[0]] | waiting[pair[1]]), growth(labels_left(pair)))
        )
        work += steps(waiting[best[0]] | waiting[best[1]])
        waiting = [labels_left(best), *(labels for place, labels in enumerate(waiting) if place not in best)]
    return work


def einsum(subscripts: str, *operands: Numeric, by_pairs: bool = False) -> Numeric:
    """`by_pairs` changes only the cost as written."""
    match = re.fullmatch(r"([a-zA-Z,*]*)(?:->([a-zA-Z*]*))?", subscripts.replace(" ", "").replace("...", "*"))
    if not match or "*" in subscripts or len(match[1].split(",")) != len(operands):
        raise Fault("einsum takes one group of letters for each array, as in einsum('ij,jk->ik', A, B)")
    spare = [len(arrays.axes_of(x)) - len(group) + 1 for group, x in zip(match[1].split(","), operands, strict=True)]
    dots = "".join(map(chr, range(arrays.MAX_WORKING_AXES)))  # letters for the axes under `...`, which align at the end
    groups = [group.replace("*", dots[: max(n, 0)][::-1]) for group, n in zip(match[1].split(","), spare, strict=True)]
    axes: dict[str, Axis] = {}
    for group, operand in zip(groups, operands, strict=True):
        if len(group) != len(arrays.axes_of(operand)):
            raise Fault(
                f"shape mismatch: {group!r} does not have one letter for each axis of {arrays.describe(operand)}"
            )
        for letter, axis in zip(group, arrays.axes_of(operand), strict=True):
            known = axes.get(letter)
            names = f"{letter if letter.isalpha() else '...'} stands for both {ax.describe(known)}"
            complaint = f"the letter {names} and {ax.describe(axis)}"
            axes[letter] = _shared_axis(known, axis, complaint) if known and axis else known or axis
    batch = "".join(letter for letter in dots[::-1] if letter in axes)
    once = "".join(sorted(letter for letter in axes if match[1].count(letter) == 1))
    result = ("*" + once if match[2] is None else match[2]).replace("*", batch)
    if len(set(result) & set(axes)) < len(result):
        raise Fault("each letter after -> must appear once there, and also before it")
    gone = [letter for letter in axes if letter not in result]

    def at(outer: Sequence[Node]) -> Node:
        def term(inner: Sequence[Node]) -> Node:
            index = dict(zip([*result, *gone], [*outer, *inner], strict=True))
            return scalars.multiply(
                arrays.entry(x, [index[c] for c in group]) for group, x in zip(groups, operands, strict=True)
            )

        return ax.sum_along(tuple(axes[letter] for letter in gone), term)

    found = arrays.new_array(tuple(axes[letter] for letter in result), at, is_costly=True)
    if by_pairs and len(operands) > 2:
        ledger.charge(found, steps_by_pairs(list(map(set, groups)), set(result), axes))
    return found
