"""Powers of a product of matrices. Each array is a stack of matrices, and stacks broadcast.

The `form` of a power is `times` the last array, `whole`, its `diagonal` as a column, or its `trace` as a 1×1 matrix.
"""

from collections.abc import Callable, Sequence

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import is_float, promote_factors
from identity_search.emit.runtime.arrays.floats import are_hidden, holds_anywhere
from identity_search.emit.runtime.arrays.sparse_matrices import sparse_times_dense

FEWEST_COLUMNS = 10
"""A product with one column of floats takes about as long as one with so many."""


def exact_quotient(top: int, bottom: int) -> int:
    """0 if there is a remainder. The power is then not used."""
    return 0 if top % bottom else top // bottom


def take_power(count: int, form: str, *arrays: Array) -> Array:
    factors = list(promote_factors(*arrays))
    if count < 2:
        return list_powers(count, 0, 1, form, *factors)[0]
    if form == "times":
        return apply_in_range(lambda x: power_times(count, factors[:-1], x), factors[-1])
    left, right = cut_cycle(factors)
    if left is None:
        left = raise_matrix(right, count // 2)
        right = left @ right if count % 2 else left
    else:
        left = left @ raise_matrix(right @ left, count - 1)
    return left @ right if form == "whole" else from_diagonal(form, (left * right.swapaxes(-1, -2)).sum(-1))


def list_powers(first: int, slope: int, length: int, form: str, *arrays: Array) -> Array:
    """With the exponents first + slope·t along a new first axis. A negative one counts as 0."""
    factors = list(promote_factors(*arrays))
    if form == "times":
        return apply_in_range(lambda x: step_powers(first, slope, length, form, factors[:-1], x), factors[-1])
    matrix = left_product(factors)
    identity = xp.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)
    return step_powers(first, slope, length, form, [matrix], identity)


def step_powers(first: int, slope: int, length: int, form: str, factors: list[Array], x: Array) -> Array:
    batch, rows = xp.broadcast_shapes(*(each.shape[:-2] for each in (*factors, x))), []
    for count in range(max(first, first + slope * (length - 1), 0) + 1):
        if count:  # a product with the identity would spread a nan
            x = factors[0] if count == 1 and form != "times" else right_product([*factors, x])
        row = x if form in ("times", "whole") else from_diagonal(form, 1 * x.diagonal(0, -2, -1))
        rows.append(xp.broadcast_to(row, (*batch, *row.shape[-2:])))
    return pick_powers(rows, first, slope, length)


def sparse_take_power(count: int, marks: str, *arrays: Array) -> Array:
    """Times the last array. The factors that have a 1 in `marks` are sparse, and nothing is a stack."""

    def apply(x: Array) -> Array:
        for _ in range(count):
            for factor, mark in zip(arrays[-2::-1], marks[::-1], strict=True):
                x = sparse_times_dense(factor, x) if mark == "1" else xp.matmul(*promote_factors(factor, x))
        return x

    return apply_in_range(apply, 1 * arrays[-1])


def sparse_list_powers(first: int, slope: int, length: int, marks: str, *arrays: Array) -> Array:
    rows = [arrays[-1]]
    for _ in range(max(first, first + slope * (length - 1))):
        rows.append(sparse_take_power(1, marks, *arrays[:-1], rows[-1]))
    return pick_powers(rows, first, slope, length)


def apply_in_range(apply: Callable[[Array], Array], x: Array) -> Array:
    """A linear map. A step may leave the range of floats where the whole power would not, so x is then scaled."""
    result = apply(x)
    if not is_float(result) or are_hidden(result):
        return result
    small = xp.finfo(result.dtype).tiny ** 0.5  # a power of 2, so that scaling by it is exact
    if holds_anywhere(~xp.isfinite(result)):
        return xp.where(xp.isfinite(result), result, apply(x * small) / small)
    if holds_anywhere(abs(result) > small):
        return result
    scaled = apply(x / small)
    return result if holds_anywhere(~xp.isfinite(scaled)) else scaled * small


def pick_powers(rows: list[Array], first: int, slope: int, length: int) -> Array:
    return xp.stack([rows[max(first + slope * time, 0)] for time in range(length)] or rows[:1])[:length]


def power_times(count: int, factors: list[Array], x: Array) -> Array:
    """Step by step. The factors are multiplied together, or squared, only where that saves more than it takes."""
    columns = max(x.shape[-1], FEWEST_COLUMNS if is_float(x) else 1)
    if len(factors) > 1 and count * columns > min(each.shape[-2] for each in factors):
        left, right = cut_cycle(factors)
        if left is not None:
            return left @ power_times(count - 1, [right @ left], right @ x)
        factors = [right]
    while len(factors) == 1 and count // 2 * columns > max(factors[0].shape[-1], columns):
        x = factors[0] @ x if count % 2 else x
        count, factors = count // 2, [factors[0] @ factors[0]]
    for _ in range(count):
        x = right_product([*factors, x])
    return x


def cut_cycle(factors: list[Array]) -> tuple[Array, Array]:
    """The products before and after their thinnest side. The first is None if that is the outer side."""
    sides = [each.shape[-2] for each in factors]
    cut = sides.index(min(sides))
    return right_product(factors[:cut]) if cut else None, left_product(factors[cut:])


def raise_matrix(matrix: Array, count: int) -> Array:
    """By squaring, for a count from 1 up."""
    if count == 1:
        return matrix
    half = raise_matrix(matrix, count // 2)
    return half @ half @ matrix if count % 2 else half @ half


def from_diagonal(form: str, diagonal: Array) -> Array:
    return diagonal[..., None] if form == "diagonal" else diagonal[..., None, None].sum(-3)


def left_product(factors: Sequence[Array]) -> Array:
    return left_product(factors[:-1]) @ factors[-1] if len(factors) > 1 else factors[0]


def right_product(factors: Sequence[Array]) -> Array:
    return factors[0] @ right_product(factors[1:]) if len(factors) > 1 else factors[0]
