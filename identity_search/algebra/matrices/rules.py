"""Rules for `inv`, `det` and `pinv`, each of which gives the call's entry by means of smaller or fewer matrices.

The inverses that they bring in are `Pivot`s. That these exist is the side condition, which exported code tests.
"""

from functools import lru_cache
from typing import NamedTuple, TypeAlias

from identity_search.algebra.atoms import Part
from identity_search.algebra.matrices import arrays, kronecker
from identity_search.algebra.matrices.arrays import array, at, product, total
from identity_search.algebra.matrices.cancellation import push_through
from identity_search.algebra.matrices.minors import gram, minor_determinant, minor_inverse
from identity_search.algebra.matrices.scope import MatrixScope
from identity_search.algebra.matrices.structure import COLUMN, ROW, Structure
from identity_search.algebra.ring import Value, constant
from identity_search.ir.cost import amount
from identity_search.ir.diagram import AT_MOST, LESS, labels_of
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import node_of
from identity_search.ir.formula.minors import as_minor
from identity_search.ir.formula.pivots import ScalarPivot, is_whole_inverse
from identity_search.ir.formula.scalars import ONE, add, equal, inverse, less, multiply, power, subtract, where
from identity_search.ir.length import Length
from identity_search.ir.monoids import PROD
from identity_search.ir.rewrite import Rewrite, rewrite

MatrixRule: TypeAlias = Rewrite[Node, MatrixScope]

MOST_UPDATES = 3
"""Each term of a low rank that is taken out squares the number of products: 2, 6, 42, and then 1,806."""


def _operand(node: Node, function: str, scope: MatrixScope) -> Structure | None:
    """None for a minor, whose padding would pass for a low rank."""
    if not (isinstance(node, e.MatrixCall) and node.function == function) or as_minor(node.operands[0]):
        return None
    return scope.structure(node.operands[0])


def _indices(node: Node) -> tuple[Node, ...]:
    assert isinstance(node, e.MatrixCall)
    return node.indices


@rewrite("solution by the inverse", "solve(A, B) = A⁻¹·B")
def solve_by_inverse(node: Node, scope: MatrixScope) -> Node | None:
    if not (isinstance(node, e.MatrixCall) and node.function == "solve"):
        return None
    return at(product(arrays.inverse(node.operands[0]), node.operands[1]), *node.indices)


@rewrite("normal equations", "X⁺ = (XᵀX)⁻¹·Xᵀ, or Xᵀ·(XXᵀ)⁻¹ for a wide X", "X has full rank")
def normal_equations(node: Node, scope: MatrixScope) -> Node | None:
    """For a batch, and beside one, where terms cancel. A fit alone would gain little, and lose half its digits."""
    if not (isinstance(node, e.MatrixCall) and node.function == "pinv") or node.is_complex:
        return None
    [matrix] = node.operands
    if not (matrix.free or scope.has_many_fits):
        return None
    scope.has_many_fits = True
    adjoint = arrays.transpose(matrix)
    rows, columns = (amount((dim,), scope.sizes) for dim in matrix.shape)
    if rows >= columns:
        return at(product(scope.inverse(gram(matrix, 1)), adjoint), *node.indices)
    return at(product(adjoint, scope.inverse(gram(matrix, 0))), *node.indices)


# Diagonals


@rewrite("inverse of a diagonal", "Diag(d)⁻¹ = Diag(1/d)", "no entry of d is 0")
def diagonal_inverse(node: Node, scope: MatrixScope) -> Node | None:
    if not ((matrix := _operand(node, "inv", scope)) and matrix.value and matrix.is_diagonal(matrix.value)):
        return None
    diagonal = matrix.diagonal(matrix.value)
    return at(array((matrix.dim,) * 2, lambda i, j: multiply((equal(i, j), inverse(diagonal(i))))), *_indices(node))


@rewrite("determinant of a diagonal", "det Diag(d) = Π d[i]")
def diagonal_determinant(node: Node, scope: MatrixScope) -> Node | None:
    if not ((matrix := _operand(node, "det", scope)) and matrix.is_diagonal(matrix.value)):
        return None
    return _product_of(matrix.diagonal(matrix.value)(index := Index(matrix.dim)), index)


@rewrite("determinant of a triangle", "det L = Π L[i,i]")
def triangular_determinant(node: Node, scope: MatrixScope) -> Node | None:
    if not ((matrix := _operand(node, "det", scope)) and labels_of(matrix.value) & {LESS, AT_MOST}):
        return None
    assert isinstance(node, e.MatrixCall)
    [whole] = node.operands

    def is_lower(turned: e.Array) -> bool:
        above = scope.structure(array(whole.shape, lambda i, j: where(less(i, j), at(turned, i, j))))
        return above is not None and not above.value

    if not (is_lower(whole) or is_lower(arrays.transpose(whole))):
        return None
    return _product_of(at(whole, index := Index(matrix.dim), index), index)


def _product_of(entry: Node, index: Index) -> Node:
    if index in entry.free:
        return e.Reduction(PROD, e.Tuples((index,)), entry)
    return _raised(entry, Length.of(index.dim))


def _raised(base: Node, exponent: Length) -> Node:
    return ONE if getattr(base, "value", None) == 1 else power(base, node_of(exponent))


class _Scaled(NamedTuple):
    rows: e.Array
    middle: e.Array
    columns: e.Array


@lru_cache(maxsize=16)
def _scaled(matrix: Structure | None) -> _Scaled | None:
    """Where what is scaled serves more of the batch, or is an inverse."""
    if not (matrix and (parts := matrix.scaling()) and parts[1] != constant(1)):
        return None
    rows, middle, columns = parts
    if matrix.batch_of(middle) == matrix.batch_of(matrix.value) and not _inverted(matrix, middle):
        return None
    if rows == columns == constant(1):
        return None
    scales = [matrix.as_array(each, {ROW: matrix.dim}) for each in (rows, columns)]
    return _Scaled(scales[0], matrix.matrix(middle), scales[1])


@rewrite("inverse of a scaled matrix", "(D·A·E)⁻¹ = E⁻¹·A⁻¹·D⁻¹", "D and E are diagonal and invertible")
def scaled_inverse(node: Node, scope: MatrixScope) -> Node | None:
    if not (parts := _scaled(_operand(node, "inv", scope))):
        return None
    middle = scope.inverse(parts.middle)

    def entry(i: Node, j: Node) -> Node:
        return multiply((inverse(_read(parts.columns, i)), at(middle, i, j), inverse(_read(parts.rows, j))))

    return at(array(middle.shape, entry), *_indices(node))


@rewrite("determinant of a scaled matrix", "det(D·A·E) = det D·det A·det E")
def scaled_determinant(node: Node, scope: MatrixScope) -> Node | None:
    if not (parts := _scaled(_operand(node, "det", scope))):
        return None
    scales = (_product_of(each.body, *each.axes) for each in (parts.rows, parts.columns))
    return multiply([*scales, scope.determinant(parts.middle)])


def _read(vector: e.Array, place: Node) -> Node:
    """A constant vector as its one number."""
    return at(vector, place) if vector.axes[0] in vector.body.free else vector.body


@rewrite("inverse of an inverse", "(A⁻¹)⁻¹ = A")
def double_inverse(node: Node, scope: MatrixScope) -> Node | None:
    inner = (matrix := _operand(node, "inv", scope)) and _inverted(matrix, matrix.value)
    return at(inner, *_indices(node)) if inner else None


@rewrite("determinant of an inverse", "det A⁻¹ = 1/det A")
def inverse_determinant(node: Node, scope: MatrixScope) -> Node | None:
    inner = (matrix := _operand(node, "det", scope)) and _inverted(matrix, matrix.value)
    return inverse(scope.determinant(inner)) if inner else None


def _inverted(matrix: Structure, value: Value) -> e.Array | None:
    """The matrix, of no batch, whose inverse these terms are."""
    for label in labels_of(value):
        part = matrix.ring.atoms.definitions.get(label)
        if isinstance(part, Part) and is_whole_inverse(inner := part.node) and not inner.operands[0].free:
            nodes = tuple(ROW if axis.variable is inner.indices[0] else COLUMN for axis in part.axes)
            [operand] = inner.operands
            if value == matrix.ring.edge(label, *nodes):
                return operand
            if value == matrix.ring.edge(label, *nodes[::-1]):
                return arrays.transpose(operand)
    return None


# Something cheap plus a low rank


class _Update(NamedTuple):
    """The matrix A + c·U·V, where U and V may be vectors."""

    base: e.Array
    weight: Node
    left: e.Array
    right: e.Array
    multiple: Node | None
    """σ, if A is σ·I. It stays in the core, which then has an inverse at σ = 0 too."""
    core: e.Array
    """I + c·V·A⁻¹·U, or σ·I + c·V·U."""


@lru_cache(maxsize=16)
def _update(matrix: Structure | None) -> _Update | None:
    if not (matrix and 0 < len(matrix.updates) <= MOST_UPDATES):
        return None
    first = matrix.updates[0]
    if not (rest := {diagram: weight for diagram, weight in matrix.value.items() if diagram not in first.terms}):
        return None
    base, (weight, left, right) = matrix.matrix(rest), matrix.factors(first)
    multiple: Node | None = None
    if matrix.is_diagonal(rest) and (index := Index(matrix.dim)) not in (entry := matrix.diagonal(rest)(index)).free:
        multiple = entry
    inner = product(right, left if multiple else product(arrays.inverse(base), left))
    core = array(
        inner.shape, lambda *place: add((_identity(place, multiple or ONE), multiply((weight, at(inner, *place)))))
    )
    return _Update(base, weight, left, right, multiple, core)


def _identity(indices: tuple[Node, ...], multiple: Node) -> Node:
    return multiply((multiple, equal(*indices))) if indices else multiple


def _updated_inverse(node: Node, scope: MatrixScope, is_rank_one: bool) -> Node | None:
    if not (update := _update(_operand(node, "inv", scope))) or bool(update.core.axes) == is_rank_one:
        return None
    base, weight, left, right, multiple, core = update
    if not multiple:
        inverted = scope.inverse(base)
        left, right = product(inverted, left), product(right, inverted)
    pivot = arrays.inverse(core) if core.axes else e.Array((), ScalarPivot(core.body))

    def entry(i: Node, j: Node) -> Node:
        if is_rank_one:
            change = multiply((at(left, i), pivot.body, at(right, j)))
        else:
            change = total(core.shape[0], lambda k: multiply((at(product(left, pivot), i, k), at(right, k, j))))
        change = multiply((weight, change))
        if multiple:
            return multiply((inverse(multiple), subtract(equal(i, j), change)))
        return subtract(at(inverted, i, j), change)

    return at(array(base.shape, entry), *_indices(node))


@rewrite("Woodbury identity", "(A + U·V)⁻¹ = A⁻¹ − A⁻¹·U·(I + V·A⁻¹·U)⁻¹·V·A⁻¹", "A is invertible")
def woodbury(node: Node, scope: MatrixScope) -> Node | None:
    return _updated_inverse(node, scope, is_rank_one=False)


@rewrite("Sherman–Morrison formula", "(A + u·vᵀ)⁻¹ = A⁻¹ − A⁻¹·u·vᵀ·A⁻¹/(1 + vᵀ·A⁻¹·u)", "A is invertible")
def sherman_morrison(node: Node, scope: MatrixScope) -> Node | None:
    return _updated_inverse(node, scope, is_rank_one=True)


@rewrite("matrix determinant lemma", "det(A + U·V) = det A·det(I + V·A⁻¹·U)", "A is invertible")
def determinant_lemma(node: Node, scope: MatrixScope) -> Node | None:
    if not (update := _update(_operand(node, "det", scope))):
        return None
    base, multiple, core = update.base, update.multiple, update.core
    small = arrays.determinant(core) if core.axes else core.body
    if not multiple:
        return multiply((scope.determinant(base), small))
    rank = Length.of(core.shape[0]) if core.axes else Length(offset=1)
    return multiply((_raised(multiple, Length.of(base.shape[0]) - rank), small))


class Way(NamedTuple):
    """The rules that take one structure apart, for all the calls on a matrix."""

    rules: tuple[MatrixRule, ...]
    keeps_rank_test: bool = False
    """Whether it leaves an inverse whose condition number tells that of the matrix, as the cut-off of `pinv` needs."""


WAYS = (
    Way((normal_equations,)),
    Way((minor_inverse, minor_determinant), keeps_rank_test=True),
    Way((diagonal_inverse, diagonal_determinant)),
    Way((triangular_determinant,)),
    Way((scaled_inverse, scaled_determinant)),
    Way(kronecker.RULES),
    Way((double_inverse, inverse_determinant)),
    Way((woodbury, sherman_morrison, determinant_lemma), keeps_rank_test=True),
)

RULES = (solve_by_inverse, *(rule for way in WAYS for rule in way.rules), push_through)
