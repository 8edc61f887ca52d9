"""The solvers of SciPy and PyTorch that read only a part of their matrix."""

from collections.abc import Sequence

from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.read.library import entrywise, matrices
from identity_search.read.library.shapes import matrix_transpose
from identity_search.read.values import arrays, contractions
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
    way = _WAYS.get(scalars.integer_value(trans)) if isinstance(trans, Node) else trans
    if way not in ("N", "T", "C"):
        raise Fault("trans must be 0, 1, 2, 'N', 'T' or 'C'")
    return _substitute(arrays.elementwise(entrywise.conj, x) if way == "C" else x, b, lower, unit_diagonal, way != "N")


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
            own, other = scalars.choice(scalars.equal(row, column), entrywise.real(own), own), entrywise.conj(other)
        return scalars.choice(scalars.less(row, column) if is_lower else scalars.less(column, row), other, own)

    return arrays.view(axes_of(x), at)
