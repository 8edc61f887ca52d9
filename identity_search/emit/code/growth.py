"""How large the values of a program can get, which tells whether floats hold them exactly where they are integers."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from identity_search.ir.graph import postorder
from identity_search.ir.length import Length
from identity_search.ir.monoids import PROD, SUM
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight
from identity_search.ops.entrywise import function_of
from identity_search.ops.enumeration import OverStates
from identity_search.ops.powers import MatrixPower
from identity_search.ops.reduction import monoid_of
from identity_search.ops.scan import has_gates
from identity_search.ops.series import Series
from identity_search.ops.states import Recurrence

_MOST_BITS = 64
"""No float holds a larger integer exactly."""


class Growth(NamedTuple):
    """No step exceeds 2**bits · largest**degree · Π size**power, where `largest` bounds the entries of the inputs.

    For `n * sum(x * x) - sum(x)**2`, that is 2 · largest² · n².
    """

    bits: int
    degree: int
    powers: tuple[int, ...]
    """For each declared dimension."""


def growth_of(roots: Sequence[Tree], dims: int) -> Growth | None:
    """None if it is no such monomial, as with factorials or with powers to a position."""
    exponents: dict[Tree, list[int]] = {}
    for step in postorder(roots):
        operation = step.operation
        if operation is None or step.entries in ("boolean", "relation"):
            exponents[step] = [0, int(step.input is not None), *[0] * dims]
            continue
        function = function_of(step)
        if (
            function in ("power", "factorial")
            or getattr(operation, "decay", None) == "power"
            or isinstance(operation, MatrixPower | OverStates | Recurrence | Series)
            or monoid_of(step) == PROD
            or (has_gates(step) and getattr(operation, "monoid", SUM) == SUM)
        ):
            return None
        if any(growth for weight in operation.constants for growth, _, _ in weight.parts()):
            return None
        operands = [exponents[child] for child in step.children]
        weights = [_of_weight(weight, dims) for weight in operation.constants]
        if len(weights) == len(operands):  # a weighted sum
            operands, weights = (
                list(map(_times, operands, weights)),
                [[(len(operands) - 1).bit_length(), *[0] * (1 + dims)]],
            )
        combine = sum if function in ("multiply", "divide") else operation.degree
        own = reduce(_times, weights, [combine([each[place] for each in operands]) for place in range(2 + dims)])
        if function == "add" or (step.entries == "integer" and not function):  # positions and ranks
            own = _times(own, _of_lengths(step.shape or range(dims), dims))
        elif not (operation.only_moves or operation.is_centre):
            summed = set("".join(operation.operands)) - set(operation.result)
            own = _times(own, _of_lengths((step.dims[letter] for letter in summed), dims))
        exponents[step] = [max(exponent, 0) for exponent in own]
    bits, degree, *powers = map(max, zip(*exponents.values(), strict=True))
    return Growth(bits, degree, tuple(powers)) if bits < _MOST_BITS else None


def _times(first: list[int], second: list[int]) -> list[int]:
    return [one + other for one, other in zip(first, second, strict=True)]


def _of_lengths(shape: Iterable[int], dims: int) -> list[int]:
    """The exponents of a bound on their product. The stored entries of a sparse matrix may have any length."""
    found = [0] * (2 + dims)
    for length in (Length.of(dim) if dim >= 0 else Length((1,) * dims) for dim in shape):
        rising = [dim for dim, slope in enumerate(length.slopes) if slope > 0]
        found[0] += (sum(length.slopes[dim] for dim in rising) + max(length.offset, 0) - 1).bit_length()
        for dim in rising:
            found[2 + dim] += 1
    return found


def _of_weight(weight: Weight, dims: int) -> list[int]:
    """The exponents of a bound on it. Of a denominator, only a single monomial counts."""
    _, top, bottom = (weight or Weight.of(1)).parts()[0]
    [(divisor, scale)] = bottom.items() if len(bottom) == 1 else [((), Fraction(1))]
    total = math.ceil(sum(map(abs, top.values())) / abs(scale))
    powers = (max(monomial.count(dim) for monomial in top) - divisor.count(dim) for dim in range(dims))
    return [(total - 1).bit_length(), 0, *powers]
