"""The solvers of SciPy and PyTorch where they differ from NumPy's, as in reading only a part of their matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.read.library import entrywise, matrices, minors
from identity_search.read.library.shapes import matrix_transpose
from identity_search.read.library.tagging import tag_result
from identity_search.read.values import arrays, contractions, items
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, axes_of, entry
from identity_search.read.values.items import Item

_MIRRORED = {"sym": False, "symmetric": False, "her": True, "hermitian": True, "pos": True, "positive definite": True}
"""Whether the mirror image of the triangle that is read is its conjugate."""
_WAYS: dict[int | None, str] = {0: "N", 1: "T", 2: "C"}


def scipy_solve(
    x: Numeric,
    b: Numeric,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: Item = None,
    transposed: bool = False,
) -> Numeric:
    """What an overwritten array holds afterwards is not defined, so it may as well stay as it is."""
    contractions.square_side(x, "solve")
    if assume_a in ("lower triangular", "upper triangular"):
        return _substitute(x, b, assume_a == "lower triangular", False, transposed)
    if isinstance(assume_a, str) and assume_a in _MIRRORED:
        x = _mirrored(x, lower, _MIRRORED[assume_a])
    elif assume_a not in (None, "gen", "general"):
        raise Fault("solve is read with assume_a general, symmetric, hermitian, positive definite or triangular")
    return matrices.solve(matrix_transpose(x) if transposed else x, b)


def scipy_triangular(
    x: Numeric,
    b: Numeric,
    trans: Item = "N",
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Numeric:
    x, is_transposed = _as_solved(x, trans)
    return _substitute(x, b, lower, unit_diagonal, is_transposed)


def _as_solved(x: Numeric, trans: Item) -> tuple[Numeric, bool]:
    """The matrix or its conjugate, and whether to transpose that."""
    way = _WAYS.get(scalars.integer_value(trans)) if isinstance(trans, Node) else trans
    if way not in ("N", "T", "C"):
        raise Fault("trans must be 0, 1, 2, 'N', 'T' or 'C'")
    return arrays.elementwise(entrywise.conj, x) if way == "C" else x, way != "N"


def torch_triangular(x: Numeric, b: Numeric, *, upper: bool, left: bool = True, unitriangular: bool = False) -> Numeric:
    if len(axes_of(b)) < 2:
        raise Fault(f"shape mismatch: solve_triangular solves for a matrix, and this is {arrays.describe(b)}")
    if left:
        return _substitute(x, b, not upper, unitriangular, False)
    return matrix_transpose(_substitute(x, matrix_transpose(b), not upper, unitriangular, True))


def _substitute(x: Numeric, b: Numeric, is_lower: bool, is_unit: bool, is_transposed: bool) -> Numeric:
    contractions.square_side(x, "solve_triangular")

    def at(indices: Sequence[Node]) -> Node:
        low, high = (indices[-1], indices[-2]) if is_lower else indices[-2:]
        if is_unit:
            return scalars.add((scalars.where(scalars.less(low, high), entry(x, indices)), scalars.equal(low, high)))
        return scalars.where(scalars.negation(scalars.less(high, low)), entry(x, indices))

    triangle = arrays.view(axes_of(x), at)
    return matrices.solution(matrix_transpose(triangle) if is_transposed else triangle, b, is_factorised=True)


def _mirrored(x: Numeric, is_lower: bool, is_conjugate: bool) -> Numeric:
    def at(indices: Sequence[Node]) -> Node:
        *batch, row, column = indices
        own, other = entry(x, indices), entry(x, [*batch, column, row])
        if is_conjugate and own.is_complex:
            own, other = scalars.choice(ax.same_place(row, column), entrywise.real(own), own), entrywise.conj(other)
        return scalars.choice(ax.earlier_place(row, column) if is_lower else ax.earlier_place(column, row), other, own)

    return arrays.view(axes_of(x), at)


def torch_log_determinant(x: Numeric) -> Numeric:
    """The logarithm of the sign makes it nan where the determinant is negative."""
    pair = tag_result("torch.linalg.slogdet", [x], {}, matrices.log_determinant(x))
    sign, size = map(items.numeric, items.unpack_arguments(pair))
    return arrays.add(size, arrays.elementwise(entrywise.log, sign))


def torch_pseudo_inverse(x: Numeric) -> Numeric:
    return matrices.pseudo_inverse(_of_fixed_length(x))


def torch_least_squares(x: Numeric, other: Numeric, rcond: Item = None) -> Item:
    return matrices.least_squares(_of_fixed_length(x), other, rcond)


def _of_fixed_length(x: Numeric) -> Numeric:
    """PyTorch's cut-off would count the rows that pad a shorter window."""
    if any(map(minors.varying_window, axes_of(x)[-2:-1])):
        raise Fault(f"the lengths of this matrix, {arrays.describe(x)}, must not depend on an index")
    return x


@dataclass(frozen=True, eq=False)
class _Factors(items.Special):
    """They stand for their matrix, and serve only to solve with it."""

    matrix: Numeric
    kind: Literal["lu", "lower", "upper"]

    not_numeric = "these factors are read only in cho_solve and lu_solve. Write solve or slogdet of their matrix"


def lu_factor(x: Numeric, overwrite_a: bool = False, check_finite: bool = True) -> Item:
    contractions.square_side(x, "lu_factor")
    return (_Factors(x, "lu"),) * 2


def lu_solve(
    factors: Item, b: Numeric, trans: Item = "N", overwrite_b: bool = False, check_finite: bool = True
) -> Numeric:
    match items.items_of(factors):
        case (_Factors(matrix, "lu") as first, second) if second is first:
            matrix, is_transposed = _as_solved(matrix, trans)
            return matrices.solution(matrix_transpose(matrix) if is_transposed else matrix, b, is_factorised=True)
    raise Fault("lu_solve is read only with what lu_factor returns")


def cholesky(x: Numeric, *, upper: bool = False) -> Item:
    return scipy_cholesky(x, not upper)


def scipy_cholesky(x: Numeric, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Item:
    contractions.square_side(x, "cholesky")
    return _Factors(_mirrored(x, lower, is_conjugate=True), "lower" if lower else "upper")


def cho_factor(x: Numeric, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Item:
    return scipy_cholesky(x, lower), items.Boolean(scalars.number(int(lower)))


def cho_solve(factors: Item, b: Numeric, overwrite_b: bool = False, check_finite: bool = True) -> Numeric:
    match items.items_of(factors):
        case (_Factors(matrix, kind), lower) if kind == ("lower" if items.fixed_integer(lower, "lower") else "upper"):
            return matrices.solution(matrix, b, is_factorised=True)
    raise Fault("cho_solve is read only with the triangle that cho_factor or cholesky returns")
