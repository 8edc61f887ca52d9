"""Kronecker products under `inv`, `solve` and `det`.

The matrix has an axis for each factor of its rows and of its columns. The expansion of `kron(A, B) @ kron(C, D)` is one
diagram with two pieces, Σ A[i,a]·C[a,k] and Σ B[j,b]·D[b,l]. Each touches one pair of axes, so it is (A·C) ⊗ (B·D).
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from operator import and_

from identity_search.algebra.matrices.arrays import array, at
from identity_search.algebra.matrices.scope import MatrixScope
from identity_search.algebra.matrices.structure import Expansion, free_nodes
from identity_search.algebra.ring import NoNormalForm, Value, constant
from identity_search.algebra.scope import IndexScope
from identity_search.ir.diagram import Piece
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import node_of
from identity_search.ir.formula.scalars import ONE, multiply, power
from identity_search.ir.length import Length
from identity_search.ir.rewrite import rewrite


def _keeps_factors(batch: frozenset[e.Variable]) -> Callable[[Node, IndexScope], bool]:
    """A sum or a function with the axes of one factor stays whole, so (A + σ·I) ⊗ B is one diagram."""

    def keeps(node: Node, _: IndexScope) -> bool:
        return isinstance(node, e.Add | e.Call | e.Exponential) and 0 < len(node.free - batch) <= 2

    return keeps


def _values(pieces: Counter[Piece]) -> list[Value]:
    return [{(piece,): 1} for piece in pieces.elements()]


@lru_cache(maxsize=16)
def _factors(matrix: e.Array, scope: MatrixScope) -> list[e.Array] | None:
    """None unless all terms have the same pieces but in one factor. That one takes the weights and the scalars."""
    count = len(matrix.axes) // 2
    if count < 2 or (batch := scope.batch_of(matrix)) is None:
        return None

    def touched(value: Value) -> set[int]:
        return {~node % count for node in free_nodes(value) if ~node < len(matrix.axes)}

    try:
        found = Expansion(matrix, batch, scope.new_ring(), _keeps_factors(matrix.free))
        ring = found.ring
        common = reduce(and_, map(Counter, found.value or [()]))
        terms = (reduce(ring.multiply, _values(Counter(each) - common), constant(w)) for each, w in found.value.items())
        parts = [ring.add(*terms), *_values(common)]
        if any(len(touched(part)) > 1 for part in parts):
            return None
        values = [constant(1)] * count
        for part in parts:
            place = min(touched(part) or touched(parts[0]) or {0})
            values[place] = ring.multiply(values[place], part)
        dims = enumerate(matrix.shape[:count])
        factors = [found.as_array(values[place], {~place: dim, ~(count + place): dim}) for place, dim in dims]
    except NoNormalForm:
        return None
    scope.minima.append(found.minimum)
    return factors


def _operand(node: Node, function: str, scope: MatrixScope) -> list[e.Array] | None:
    return _factors(node.operands[0], scope) if isinstance(node, e.MatrixCall) and node.function == function else None


def _is_identity(matrix: e.Array) -> bool:
    return isinstance(matrix.body, e.Equal) and set(matrix.body.children) == set(matrix.axes)


def _inverses(factors: Sequence[e.Array], scope: MatrixScope) -> Callable[..., Node]:
    """The entry of their product's inverse, given the places of its row and then those of its column."""
    inverses = [each if _is_identity(each) else scope.inverse(each) for each in factors]
    return lambda *places: multiply(map(at, inverses, places, places[len(factors) :]))


@rewrite("inverse of a Kronecker product", "(A ⊗ B)⁻¹ = A⁻¹ ⊗ B⁻¹", "A and B are invertible")
def kronecker_inverse(node: Node, scope: MatrixScope) -> Node | None:
    if not (isinstance(node, e.MatrixCall) and (factors := _operand(node, "tensorinv", scope))):
        return None
    return _inverses(factors, scope)(*node.indices)


@rewrite("system of a Kronecker product", "solve(A ⊗ B, v) = (A⁻¹ ⊗ B⁻¹)·v", "A and B are invertible")
def kronecker_solve(node: Node, scope: MatrixScope) -> Node | None:
    if not (isinstance(node, e.MatrixCall) and (factors := _operand(node, "tensorsolve", scope))):
        return None
    count, inverse = len(factors), _inverses(factors, scope)

    def entry(*places: Node) -> Node:
        inner = [Index(each.shape[0]) for each in factors]
        term = multiply((inverse(*places[:count], *inner), at(node.operands[1], *inner, *places[count:])))
        return reduce(lambda body, index: e.sum_over(e.Tuples((index,)), body), inner, term)

    return at(array(node.shape, entry), *node.indices)


@rewrite("determinant of a Kronecker product", "det(A ⊗ B) = (det A)ᵐ·(det B)ⁿ, for A of n×n and B of m×m")
def kronecker_determinant(node: Node, scope: MatrixScope) -> Node | None:
    if not (factors := _operand(node, "tensordet", scope)):
        return None
    sizes = [node_of(Length.of(each.shape[0])) for each in factors]
    return multiply(
        ONE if _is_identity(each) else power(scope.determinant(each), multiply(sizes[:place] + sizes[place + 1 :]))
        for place, each in enumerate(factors)
    )


RULES = (kronecker_inverse, kronecker_solve, kronecker_determinant)
