"""Eigenvalues and singular values, as far as sums of polynomials in them go: Σ p(λ) is tr p(A).

The polynomial is taken of the matrix as it was typed of the numbers, so `sum((ev - c)**2)` becomes tr((A − c·I)²), and
no terms cancel that did not.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeAlias

from identity_search.ir.cost import loops_over
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.substitution import are_alike
from identity_search.ir.graph import postorder, transform
from identity_search.read import ledger, notes, positions
from identity_search.read.evaluation import evaluate_at
from identity_search.read.library import entrywise, matrices, shapes
from identity_search.read.values import arrays, contractions, gradients, items
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, axes_of, entry
from identity_search.read.values.items import Item, Unknown

_Kind: TypeAlias = Literal["real", "complex", "either", "singular"]
"""Eigenvalues of a real type, of a complex one, or of one that their values decide; or singular values."""

_ONLY_SUMS = (
    "eigenvalues are read only in sums of polynomials over all of them, as in sum(ev**3) or var(ev), "
    "and singular values only in sums of even powers"
)
_VECTORS = Unknown("eigenvectors and singular vectors cannot be read")
_COMPLEX_ZERO = scalars.multiply((scalars.ZERO, scalars.call("imaginary_unit")))


@dataclass(frozen=True, eq=False)
class _Eigenvalue(Node):
    """One of `count`, while a formula is read. No formula keeps it."""

    matrix: e.Array
    place: Node
    count: Node
    kind: _Kind
    lower: e.Array | None
    """If the matrix is real and mirrors a triangle: the array that has this below its diagonal."""

    def _is_complex(self) -> bool:
        return self.kind in ("complex", "either")


def hermitian_eigenvalues(x: Numeric, UPLO: Item = "L") -> Numeric:
    if UPLO not in ("L", "U"):
        raise Fault("UPLO must be 'L' or 'U'")
    whole = _from_triangle(x, UPLO == "L")
    if whole is x or arrays.any_entry(x).is_complex:
        return _spectrum(whole, "real")
    return _spectrum(whole, "real", x if UPLO == "L" else shapes.matrix_transpose(x))


def torch_hermitian_eigenvalues(x: Numeric, UPLO: Item = "L") -> Numeric:
    """PyTorch reads one triangle too, but shares the gradient between both."""
    if UPLO not in ("L", "U") or (read := _from_triangle(x, UPLO == "L")) is x:
        return hermitian_eigenvalues(x, UPLO)
    mirrored = arrays.view(axes_of(x), lambda at: entrywise.conj(entry(x, [*at[:-2], at[-1], at[-2]])))
    return _spectrum(gradients.with_gradient_of(arrays.multiply(scalars.HALF, arrays.add(x, mirrored)), read), "real")


def scipy_hermitian_eigenvalues(x: Numeric, *, lower: bool = True) -> Numeric:
    return hermitian_eigenvalues(x, "L" if lower else "U")


def hermitian_pairs(x: Numeric, UPLO: Item = "L") -> Item:
    return hermitian_eigenvalues(x, UPLO), _VECTORS


def torch_hermitian_pairs(x: Numeric, UPLO: Item = "L") -> Item:
    return torch_hermitian_eigenvalues(x, UPLO), _VECTORS


def scipy_hermitian_pairs(x: Numeric, *, lower: bool = True, eigvals_only: bool = False) -> Item:
    values = scipy_hermitian_eigenvalues(x, lower=lower)
    return values if eigvals_only else (values, _VECTORS)


def eigenvalues(kind: _Kind, x: Numeric) -> Numeric:
    contractions.square_side(x, "eigvals")
    return _spectrum(x, "complex" if arrays.any_entry(x).is_complex else kind)


def eigenpairs(kind: _Kind, x: Numeric) -> Item:
    return eigenvalues(kind, x), _VECTORS


def singular_values(x: Numeric) -> Numeric:
    if len(axes_of(x)) < 2:
        raise Fault(f"shape mismatch: singular values need a matrix, and this is {arrays.describe(x)}")
    return _spectrum(x, "singular")


def singular_triples(x: Numeric, full_matrices: bool = True, compute_uv: bool = True) -> Item:
    return (_VECTORS, singular_values(x), _VECTORS) if compute_uv else singular_values(x)


def _spectrum(x: Numeric, kind: _Kind, lower: Numeric | None = None) -> Numeric:
    *batch, rows, columns = axes_of(x)
    sides = [ax.without_clipping(each) for each in (rows, columns)]
    own = ax.common_axis(*sides) or ax.between(scalars.ZERO, entrywise.minimum(*(each.length for each in sides)))

    def member(stack: Numeric, front: Sequence[Node]) -> e.Array:
        return arrays.as_array(arrays.view((rows, columns), lambda at: entry(stack, [*front, *at])))

    def at(indices: Sequence[Node]) -> Node:
        *front, place = indices
        triangle = None if lower is None else member(lower, front)
        return _Eigenvalue(member(x, front), place, ax.as_interval(own).length, kind, triangle)

    notes.current().used.add("spectrum")
    shape = member(x, arrays.fresh_indices(tuple(batch))).shape
    work = [steps + loops_over((*shape, shape[-1])) for steps in ledger.steps_over(tuple(batch))]
    ledger.charge(result := arrays.view((*batch, own), at), work)
    return arrays.with_dtype(result, "complex" if kind == "complex" else "float")


def _from_triangle(x: Numeric, is_lower: bool) -> Numeric:
    """The Hermitian matrix that LAPACK makes of one triangle. It is x itself, if that is plainly real and symmetric."""
    contractions.square_side(x, "eigvalsh")
    indices = arrays.fresh_indices(axes_of(x))
    if _is_symmetric(entry(x, indices), *indices[-2:]):
        notes.current().assumes_real = True
        return x

    def at(places: Sequence[Node]) -> Node:
        *front, row, column = places
        own, mirrored = entry(x, places), entrywise.conj(entry(x, [*front, column, row]))
        if own.is_complex:
            own = scalars.choice(scalars.equal(row, column), entrywise.real(own), own)
        return scalars.choice(matrices.in_triangle(is_lower, row, column, scalars.ZERO), own, mirrored)

    return arrays.new_array(axes_of(x), at)


def _is_symmetric(root: Node, row: Node, column: Node) -> bool:
    """Whether a real entry is written like its mirror image, up to the order of terms and factors."""
    numbers, inputs = dict[Hashable, int](), notes.current().signature.inputs

    @cache
    def number(node: Node, names: frozenset[tuple[Node, Hashable]], depth: int) -> int:
        known = dict(names)
        match node:
            case e.Entry(e.Array(axes, body), indices) if all(isinstance(each, Index) for each in indices):
                known |= {axis: known.get(index, index) for axis, index in zip(axes, indices, strict=True)}
                return number(body, frozenset(known.items()), depth)
            case e.Reduction(binder=e.Tuples((index,))):
                names, depth = frozenset((known | {index: (depth, index.dim)}).items()), depth + 1
            case Index():
                return numbers.setdefault(known.get(node, node), len(numbers))
        operands = [number(child, names, depth) for child in node.children]
        is_declared = isinstance(node, e.Entry) and isinstance(node.array, int) and inputs[node.array].symmetric
        commutes = is_declared or isinstance(node, e.Add | e.Mul | e.Equal)
        key = node if isinstance(node, e.Array) else node.label
        return numbers.setdefault((key, *(sorted(operands) if commutes else operands)), len(numbers))

    sides = (frozenset([(row, first), (column, second)]) for first, second in ("ij", "ji"))
    return not root.is_complex and len({number(root, names, 0) for names in sides}) == 1


def spectra_as_traces(root: Node) -> Node:
    """Raises a `Fault` if an eigenvalue is used in any other way, or may decide the type of a result."""
    if "spectrum" not in notes.current().used:
        return root
    undecided: set[Node] = set()

    def change(node: Node, children: list[Node]) -> Node:
        is_either = isinstance(node, _Eigenvalue) and node.kind == "either"
        if is_either or (node.is_complex and not undecided.isdisjoint(node.children)):
            undecided.add(node)
            if node is root or not (is_either or node.is_arithmetic or isinstance(node, e.Inverse)):
                raise Fault("NumPy's eigenvalues are of a real or a complex type, as they fall. Take .real of the sum")
        copy = e.with_children(node, children)
        return _as_trace(copy) if e.is_sum(copy) else copy

    [result] = transform([root], change)
    if any(isinstance(node, _Eigenvalue) for node in postorder([result])):
        raise Fault(_ONLY_SUMS)
    return result


def _as_trace(total: e.Reduction) -> Node:
    """A sum that does not run over eigenvalues stays as it is."""
    if not (span := ax.span_of((total.binder,))):
        return total
    index, body = span.index, _inline_arrays(total.body, span.index)
    met = [each for each in postorder([body]) if isinstance(each, _Eigenvalue) and index in each.free]
    if not any(index in each.place.free for each in met):
        return total
    first = met[0]
    is_whole = scalars.integer_value(span.low) == 0 and positions.are_equal(span.high, first.count)
    orders = index, positions.minus(first.count, positions.plus(index, 1))
    is_once = is_whole and any(positions.are_equal(first.place, each) for each in orders)
    if not is_once or index in first.matrix.free or not all(are_alike(((first,),), ((each,),)) for each in met):
        raise Fault(_ONLY_SUMS)
    trace = _Polynomials(index, first).trace(body)
    if not total.is_complex:
        return entrywise.real(trace)
    return trace if trace.is_complex else scalars.add((trace, _COMPLEX_ZERO))


def _inline_arrays(root: Node, index: Index) -> Node:
    """With the arrays of eigenvalues that are read at this index written out."""

    @cache
    def inline(node: Node) -> Node:
        if index not in node.free or isinstance(node, _Eigenvalue):
            return node
        if isinstance(node, e.Entry) and isinstance(array := node.array, e.Array) and _has_eigenvalue(array):
            return inline(evaluate_at(array.body, dict(zip(array.axes, node.indices, strict=True))))
        return e.with_children(node, list(map(inline, node.children)))

    return inline(root)


def _has_eigenvalue(node: Node) -> bool:
    return any(isinstance(part, _Eigenvalue) for part in postorder([node]))


class _Polynomials:
    """In the eigenvalue at an index, with its matrix in its place, or AᴴA for the square of a singular value."""

    def __init__(self, index: Index, value: _Eigenvalue) -> None:
        self._index, self._value, array = index, value, value.matrix
        self._axes = tuple(map(ax.of_dimension, array.shape))
        self._matrix = arrays.view(self._axes, lambda at: e.Entry(array, tuple(at)), wraps=True)
        self._has_real_values = not value.is_complex or _is_symmetric(array.body, *array.axes)
        self._is_symmetric = self._has_real_values and not array.is_complex
        if value.kind == "singular":
            adjoint = arrays.view(self._axes[::-1], lambda at: entrywise.conj(e.Entry(array, tuple(at[::-1]))))
            self._matrix = contractions.matmul(adjoint, self._matrix)
        self._product = cache(self._multiply)

    def trace(self, node: Node) -> Node:
        """The last product is not formed, since tr(P·Q) is the sum of P∘Qᵀ."""
        if isinstance(node, e.Add) and self._index in node.free:
            return scalars.add(map(self.trace, node.terms))
        scale, factors = self._split(node)
        if len(factors) < 2:
            return scalars.multiply((scale, items.scalar(matrices.trace(self._product(factors)))))
        if (lower := self._value.lower) and factors == (self._value, self._value):
            return scalars.multiply((scale, self._mirrored_squares(lower)))
        left, right = self._halves(factors)
        terms = arrays.multiply(left, arrays.transpose(right))
        return scalars.multiply((scale, items.scalar(arrays.reduce_axes(terms, None, False))))

    def _mirrored_squares(self, lower: e.Array) -> Node:
        """Each square below the diagonal counts twice, so the whole matrix need not be made."""
        matrix = arrays.view(self._axes, lambda at: e.Entry(lower, tuple(at)), wraps=True)
        parts = matrices.triangle(True, matrix, scalars.MINUS_ONE), matrices.diagonal(matrix)
        below, diagonal = (items.scalar(matrices.vdot(each, each)) for each in parts)
        return scalars.add((scalars.multiply((scalars.number(2), below)), diagonal))

    def _halves(self, factors: tuple[Node, ...]) -> tuple[Numeric, Numeric]:
        """A symmetric matrix is multiplied by its transpose, which BLAS does in half the time."""
        left, right = self._product(factors[: len(factors) // 2]), self._product(factors[len(factors) // 2 :])
        return left, arrays.transpose(right) if self._is_symmetric else right

    def _multiply(self, factors: tuple[Node, ...]) -> Numeric:
        match factors:
            case ():
                return contractions.identity(self._axes[1], self._axes[1])
            case (e.Add(terms),):
                return arrays.add(
                    *(arrays.multiply(scale, self._product(own)) for scale, own in map(self._split, terms))
                )
            case (_,):
                return self._matrix
        return contractions.matmul(*self._halves(factors))

    def _split(self, node: Node) -> tuple[Node, tuple[Node, ...]]:
        """A scalar, and the factors that become matrices: sums, and the eigenvalue or the squared singular value."""
        listed, value = self._factors(node), self._value
        sums = [each for each in listed if self._index in each.free and each is not value]
        count, odd = divmod(listed.count(value), 2 if value.kind == "singular" else 1)
        is_square = value.matrix.shape[0] == value.matrix.shape[1]  # else AᴴA may have more eigenvalues, which are 0
        if odd or not all(isinstance(each, e.Add) for each in sums) or not (count or sums or is_square):
            raise Fault(_ONLY_SUMS)
        return scalars.multiply(each for each in listed if self._index not in each.free), (*[value] * count, *sums)

    def _factors(self, node: Node) -> list[Node]:
        match node:
            case _ if self._index not in node.free:
                return [node]
            case _Eigenvalue():
                return [self._value]
            case e.Mul(parts):
                return [each for part in parts for each in self._factors(part)]
            case e.Power(e.Call("abs", (base,)), times) if times % 2 == 0 and self._is_real(base):
                return self._factors(base) * times
            case e.Power(base, times):
                return self._factors(base) * times
            case e.Call("real", (inner,)) if self._is_real(inner):
                return self._factors(inner)
        return [node]

    def _is_real(self, node: Node) -> bool:
        """Whether its value is, whatever its type."""
        if isinstance(node, _Eigenvalue) and self._index in node.free:
            return self._has_real_values
        is_polynomial = isinstance(node, e.Add | e.Mul | e.Power)
        return all(map(self._is_real, node.children)) if is_polynomial else not node.is_complex
