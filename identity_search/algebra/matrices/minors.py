"""Matrices that lack a row and a column of one matrix A: all their inverses and determinants are read off A⁻¹.

They are padded, as `ir.formula.minors` says, so the determinant is the cofactor.
"""

from functools import lru_cache

from identity_search.algebra.matrices.arrays import array, at, product, transpose
from identity_search.algebra.matrices.scope import MatrixScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.minors import Minor, as_minor, padded_entry, place_left_out
from identity_search.ir.formula.pivots import ScalarPivot
from identity_search.ir.formula.scalars import add, conjunction, conjuncts, equal, multiply, negation, subtract, where
from identity_search.ir.rewrite import rewrite


@lru_cache(maxsize=16)
def _shared(matrix: e.Array, scope: MatrixScope) -> tuple[Minor, e.Array] | None:
    """With the inverse of the whole, if that is the same wherever the gap is."""
    if not (minor := as_minor(matrix)):
        return None
    places = minor.row, minor.column
    is_inside = all(scope.indices.is_inside(each, matrix.shape[0]) for each in places)
    is_shared = all(each.free.isdisjoint(minor.whole.free) for each in places)
    return (minor, scope.inverse(minor.whole)) if is_inside and is_shared else None


@rewrite("inverse of a minor", "A[−i,−j]⁻¹ = P − P[:,i]·P[j,:]/P[j,i], for P = A⁻¹", "A is invertible")
def minor_inverse(node: Node, scope: MatrixScope) -> Node | None:
    if not (isinstance(node, e.MatrixCall) and node.function == "inv" and (found := _shared(node.operands[0], scope))):
        return None
    (_, i, j), inverse = found
    pivot = ScalarPivot(at(inverse, j, i))

    def entry(a: Node, b: Node) -> Node:
        change = multiply((at(inverse, a, i), pivot, at(inverse, j, b)))
        return add((subtract(at(inverse, a, b), change), multiply((equal(a, j), equal(b, i)))))

    return at(array(inverse.shape, entry), *node.indices)


@rewrite("cofactors from the inverse", "(−1)ⁱ⁺ʲ·det A[−i,−j] = A⁻¹[j,i]·det A", "A is invertible")
def minor_determinant(node: Node, scope: MatrixScope) -> Node | None:
    if not (isinstance(node, e.MatrixCall) and node.function == "det" and (found := _shared(node.operands[0], scope))):
        return None
    (whole, i, j), inverse = found
    return multiply((scope.determinant(whole), at(inverse, j, i)))


def gram(matrix: e.Array, axis: int) -> e.Array:
    """XᵀX for the axis 1, or XXᵀ for the axis 0. Where X is padded along that axis, it is a minor, and so regular."""
    own, other = matrix.axes[axis], matrix.axes[1 - axis]
    tests = conjuncts(matrix.body.condition) if isinstance(matrix.body, e.Where) else []
    gaps = {test: place for test in tests if (place := place_left_out(test, own)) and other not in place.free}
    if len(gaps) == 1:
        rest = conjunction(test for test in tests if test not in gaps)
        matrix = e.Array(matrix.axes, where(rest, matrix.body.children[1]))
    whole = product(transpose(matrix), matrix) if axis else product(matrix, transpose(matrix))
    if len(gaps) != 1:
        return whole
    [place] = gaps.values()
    return array(whole.shape, lambda a, b: padded_entry(at(whole, a, b), *(negation(equal(c, place)) for c in (a, b))))
