"""Products, diagonals, triangles and functions of matrices."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

from identity_search.ir.cost import loops_over
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.signature import MAX_DEGREE
from identity_search.ops.linear_algebra import matrix_loops
from identity_search.read import ledger, positions
from identity_search.read.library import entrywise, minors, reductions
from identity_search.read.library.recurrence import variable_power
from identity_search.read.residues import split_periods
from identity_search.read.values import arrays, contractions, indexing, items
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, Tensor, axes_of, describe, elementwise, entry
from identity_search.read.values.axes import Interval
from identity_search.read.values.items import Item

_LETTERS = "abcdefghijklmnopqrstuvwxyz"


def dot(x: Numeric, other: Numeric) -> Numeric:
    if isinstance(x, Node) or isinstance(other, Node):
        return arrays.multiply(x, other)
    if len(other.axes) > 2:
        raise Fault("dot is ambiguous on three axes. Write @ or einsum")
    return contractions.matmul(x, other)


def multi_dot(factors: Item) -> Numeric:
    """It multiplies in the cheapest order."""
    listed = [axes_of(items.numeric(factor)) for factor in items.items_of(factors) or ()]
    product = chain(factors, scalars.number(len(listed)))
    if len(listed) < 3 or any(len(axes) != 2 for axes in listed[1:-1]) or max(map(len, listed)) > 2:
        return product
    rows = listed[0][0] if len(listed[0]) == 2 else None
    columns = listed[-1][1] if len(listed[-1]) == 2 else None
    sides = dict(enumerate([rows, *(axes[0] for axes in listed[1:]), columns]))
    groups = [{place, place + 1} for place in range(len(listed))]
    return ledger.charge(product, contractions.steps_by_pairs(groups, {0, len(listed)}, sides))


def vdot(x: Numeric, other: Numeric) -> Numeric:
    if list(map(bool, axes_of(x))) != list(map(bool, axes_of(other))):
        raise Fault(f"shape mismatch: vdot takes equal shapes, not {describe(x)} and {describe(other)}")
    return arrays.reduce_axes(arrays.multiply(_conjugate(x), other), None, False)


def vecdot(x: Numeric, other: Numeric, *, axis: int = -1) -> Numeric:
    return arrays.reduce_axes(arrays.multiply(_conjugate(x), other), [axis], False)


def _conjugate(x: Numeric) -> Numeric:
    return arrays.view(axes_of(x), lambda at: entrywise.conj(entry(x, at)))


def inner(x: Numeric, other: Numeric) -> Numeric:
    return _contract_axes(x, other, [-1], [-1])


def tensordot(x: Numeric, other: Numeric, axes: Item = scalars.number(2)) -> Numeric:
    if (pair := items.items_of(axes)) is None:
        count = items.fixed_integer(axes, "the number of axes")
        return _contract_axes(x, other, range(-count, 0), range(count))
    sides = [items.axis_numbers(side) or [] for side in pair]
    if len(sides) != 2 or len(sides[0]) != len(sides[1]):
        raise Fault("tensordot takes as many axes of one array as of the other")
    return _contract_axes(x, other, *sides)


def _contract_axes(x: Numeric, other: Numeric, own: Sequence[int], others: Sequence[int]) -> Numeric:
    left, right = _LETTERS[: len(axes_of(x))], list(_LETTERS.upper()[: len(axes_of(other))])
    for one, two in zip(arrays.axis_numbers(x, own), arrays.axis_numbers(other, others), strict=True):
        right[two] = left[one]
    kept = [letter for letter in [*left, *right] if (letter in left) != (letter in right)]
    return contractions.einsum(f"{left},{''.join(right)}->{''.join(kept)}", x, other)


def einsum(subscripts: Item, *operands: Numeric, optimize: Item = None) -> Numeric:
    if not isinstance(subscripts, str):
        raise Fault("einsum starts with its subscripts in quotes, as in einsum('ij,jk->ik', A, B)")
    by_pairs = (
        bool(items.fixed_integer(optimize, "optimize")) if isinstance(optimize, items.Boolean) else optimize is not None
    )
    return contractions.einsum(subscripts, *operands, by_pairs=by_pairs)


def outer(x: Numeric, other: Numeric) -> Numeric:
    if any(sum(map(bool, axes_of(side))) > 1 or not axes_of(side) for side in (x, other)):
        raise Fault(f"shape mismatch: outer takes two vectors, not {describe(x)} and {describe(other)}")
    rows, columns = (indexing.merge_axes(side, 0, len(axes_of(side))) for side in (x, other))
    return arrays.multiply(indexing.subscript(rows, [..., None]), columns)


def every_pair(operation: Callable[..., Item]) -> Callable[..., Item]:
    """As `np.subtract.outer`."""

    def function(x: Numeric, other: Numeric) -> Item:
        return operation(indexing.subscript(x, [..., *[None] * len(axes_of(other))]), other)

    return function


def chain(factors: Item, length: Node) -> Numeric:
    """`length` factors taken in turn. If that is no fixed number, a power of their product and then the rest."""
    listed = [items.numeric(factor) for factor in items.items_of(factors) or ()]
    if not listed:
        raise Fault("chain takes a list of matrices and a number of factors, as in chain([A, A.T], k)")
    if (fixed := scalars.integer_value(length)) is not None:
        return _fixed_chain(listed, fixed)
    if any(len(axes_of(factor)) < 2 for factor in listed):
        raise Fault("a chain whose length is no fixed number takes matrices only")
    rounds, rest = split_periods(scalars.position(length, "the length of a chain"), len(listed))
    period = _fixed_chain(listed, len(listed))
    power = variable_power(period, contractions.square_side(period, "a product that a chain repeats"), rounds)
    return contractions.matmul(power, _fixed_chain(listed, rest)) if rest else power


def _fixed_chain(listed: Sequence[Numeric], length: int) -> Numeric:
    """Halving keeps the graph shallow, and equal halves are shared."""
    if not 1 <= length <= MAX_DEGREE:
        raise Fault(f"a chain has at least 1 factor, and the limit on the degree is {MAX_DEGREE}")
    if not all(len(axes_of(factor)) >= 2 for factor in listed):  # with vectors, @ is not associative
        result = listed[0]
        for step in range(1, length):
            result = contractions.matmul(result, listed[step % len(listed)])
        return result
    known = {(start, 1): factor for start, factor in enumerate(listed)}

    def part(start: int, size: int) -> Numeric:
        if (start, size) not in known:
            half = 2 ** ((size - 1).bit_length() - 1)  # the largest power of 2 below the size
            known[start, size] = contractions.matmul(part(start, half), part((start + half) % len(listed), size - half))
        return known[start, size]

    return part(0, length)


def matrix_power(x: Numeric, n: Node) -> Numeric:
    side, count = contractions.square_side(x, "matrix_power"), scalars.integer_value(n)
    if count is None:
        return variable_power(x, side, scalars.position(n, "the exponent of matrix_power"))
    if count == 0:
        return arrays.new_array(axes_of(x), lambda at: entry(contractions.identity(side, side), at))
    return _fixed_chain((x if count > 0 else inverse(x),), abs(count))


def diagonal(x: Numeric, offset: Node = scalars.ZERO, axis1: int = 0, axis2: int = 1) -> Numeric:
    if len(axes_of(x)) < 2:
        raise Fault(f"shape mismatch: a diagonal needs a square matrix, and this is {describe(x)}")
    pair = arrays.axis_numbers(x, [axis1, axis2])
    last = arrays.transpose(x, [*(number for number in range(len(axes_of(x))) if number not in pair), *pair])
    side = contractions.square_side(last, "a diagonal")
    row, column = (positions.simplify(entrywise.relu(shift)) for shift in (entrywise.negative(offset), offset))
    if scalars.integer_value(offset) != 0:
        square = ax.as_interval(side)
        side = Interval(scalars.ZERO, positions.minus(square.length, scalars.add((row, column))), square.home)

    def at(indices: Sequence[Node]) -> Node:
        return entry(last, [*indices[:-1], positions.plus(indices[-1], row), positions.plus(indices[-1], column)])

    return arrays.view_of(x, (*axes_of(last)[:-2], side), at, is_plain=scalars.integer_value(offset) == 0)


def trace(x: Numeric, offset: Node = scalars.ZERO, axis1: int = 0, axis2: int = 1) -> Numeric:
    return arrays.reduce_axes(diagonal(x, offset, axis1, axis2), [-1], False)


def last_trace(x: Numeric) -> Numeric:
    return trace(x, scalars.ZERO, -2, -1)


def diag(x: Numeric, k: Node = scalars.ZERO) -> Numeric:
    if len(axes_of(x)) == 2:
        return diagonal(x, k)
    if len(axes_of(x)) != 1 or scalars.integer_value(k) != 0:
        raise Fault("diag takes a square matrix, or a vector with no offset")
    return diagonal_matrices(x)


def diagonal_matrices(x: Numeric) -> Numeric:
    axes = (*axes_of(x), *axes_of(x)[-1:])
    return arrays.new_array(axes, lambda at: scalars.where(ax.same_place(*at[-2:]), entry(x, at[:-1])))


def with_diagonal(x: Numeric, value: Numeric) -> Numeric:
    if len(axes_of(x)) != 2:
        raise Fault(f"shape mismatch: only the diagonal of a matrix is filled, and this is {describe(x)}")
    if axes_of(value) and len(arrays.broadcast([diagonal(x), value])) > 1:
        raise Fault(f"shape mismatch: a diagonal is filled with a number or a vector, and this is {describe(value)}")

    def at(indices: Sequence[Node]) -> Node:
        return scalars.choice(ax.same_place(*indices), entry(value, indices[:1]), entry(x, indices))

    found = arrays.new_array(axes_of(x), at)
    ledger.charge(found, ledger.steps_over(axes_of(x)[:1]))
    is_truth = isinstance(value, Node) and scalars.integer_value(value) in (0, 1)
    return arrays.with_dtype(found, "bool") if items.is_boolean(x) and is_truth else found


def triangle(is_lower: bool, x: Numeric, k: Node = scalars.ZERO) -> Numeric:
    if not isinstance(x, Tensor) or len(x.axes) < 2:
        raise Fault(f"shape mismatch: a triangle needs a matrix, and this is {describe(x)}")

    def at(indices: Sequence[Node]) -> Node:
        return scalars.where(in_triangle(is_lower, indices[-2], indices[-1], k), entry(x, indices))

    return arrays.view(x.axes, at) if x.dtype == "bool" else arrays.new_array(x.axes, at)


def in_triangle(is_lower: bool, row: Node, column: Node, offset: Node) -> Node:
    edge = scalars.add((row, offset))
    return scalars.negation(scalars.less(edge, column) if is_lower else scalars.less(column, edge))


def inverse(x: Numeric) -> Numeric:
    side = contractions.square_side(x, "inv")
    if minor := minors.square_minor(x):
        whole, rows, columns = minor
        return minors.unpadded(inverse(whole), {-2: columns, -1: rows})
    return _of_matrices("inv", [(x, 2)], (side, side))


def pseudo_inverse(x: Numeric) -> Numeric:
    return _pseudo_inverse(x, e.MatrixCall)


def numpy_pseudo_inverse(x: Numeric) -> Numeric:
    return _pseudo_inverse(x, e.FinePinv)


def _pseudo_inverse(x: Numeric, kind: type[e.MatrixCall]) -> Numeric:
    if len(axes_of(x)) < 2:
        raise Fault(f"shape mismatch: pinv needs a matrix, and this is {describe(x)}")
    found = {at: minors.all_but_one(axes_of(x)[at]) or minors.all_but_a_group(axes_of(x)[at]) for at in (-2, -1)}
    if sides := {number: kept for number, kept in found.items() if kept}:
        transposed = {-3 - number: kept for number, kept in sides.items()}
        return minors.unpadded(_pseudo_inverse(minors.padded(x, sides), kind), transposed)
    if window := minors.varying_window(rows := axes_of(x)[-2]):
        whole = _pseudo_inverse(minors.padded(x, {-2: window}), kind)
        start = ax.as_interval(rows).start
        return arrays.view(
            (*axes_of(whole)[:-1], rows), lambda at: entry(whole, [*at[:-1], positions.plus(at[-1], start)])
        )
    return _of_matrices("pinv", [(x, 2)], axes_of(x)[-2:][::-1], kind=kind)


def determinant(x: Numeric) -> Numeric:
    return _times(*_determinant(x))


def _determinant(x: Numeric) -> tuple[Node, Numeric]:
    """As two factors, the first of which is 1 or -1."""
    contractions.square_side(x, "det")
    minor = minors.square_minor(x)
    return minors.parity(x) if minor else scalars.ONE, _of_matrices("det", [(minor[0] if minor else x, 2)], ())


def _times(sign: Node, x: Numeric) -> Numeric:
    return x if sign is scalars.ONE else arrays.multiply(sign, x)


def solve(x: Numeric, other: Numeric) -> Numeric:
    return solution(x, other, is_factorised=False)


def solution(x: Numeric, other: Numeric, is_factorised: bool) -> Numeric:
    """A matrix that `is_factorised`, as a triangle is, costs only the substitution."""
    side, rank = contractions.square_side(x, "solve"), min(len(axes_of(other)), 2)
    if not rank or ((side or axes_of(other)[-rank]) and not ax.common_axis(side, axes_of(other)[-rank])):
        raise Fault(f"shape mismatch: cannot solve {describe(x)} for {describe(other)}. Check for a missing .T")
    if minor := minors.square_minor(x):
        whole, rows, columns = minor
        return minors.unpadded(solve(whole, minors.padded(other, {-rank: rows})), {-rank: columns})
    return _of_matrices("solve", [(x, 2), (other, rank)], axes_of(other)[-rank:], is_factorised)


def least_squares(x: Numeric, other: Numeric, rcond: Item = None) -> Item:
    if rcond is not None:
        raise Fault("lstsq is read only with rcond=None")
    rest = items.Unknown("of what lstsq returns, only the solution can be read")
    return contractions.matmul(pseudo_inverse(x), other), rest, rest, rest


def log_determinant(x: Numeric) -> Item:
    sign, found = _determinant(x)
    size = _of_each(lambda value: entrywise.log(entrywise.absolute(value)), found)
    return _times(sign, _of_each(lambda value: scalars.call("sign", value), found)), size


def _of_each(function: Callable[[Node], Node], determinants: Numeric) -> Numeric:
    """With no array between the function and a determinant, so that rules can take it of each factor."""

    def inside(value: Node) -> Node:
        if isinstance(value, e.Entry) and isinstance(array := value.array, e.Array):
            return e.Entry(e.Array(array.axes, function(array.body)), value.indices)
        return function(value)

    return elementwise(inside, determinants)


def _of_matrices(
    function: str,
    operands: Sequence[tuple[Numeric, int]],
    own: ax.Axes,
    is_factorised: bool = False,
    kind: type[e.MatrixCall] = e.MatrixCall,
) -> Numeric:
    """Each operand comes with the number of its last axes that the function takes. The others are a batch."""
    batch = arrays.broadcast([arrays.constant_array(axes_of(x)[:-rank]) for x, rank in operands])
    cores = [axes_of(x)[-rank:] for x, rank in operands]
    has_product = any(isinstance(axis, ax.Product) for core in cores for axis in core)
    if has_product and function in ("inv", "solve", "det") and cores[0][0]:
        return _of_tensors(f"tensor{function}", [x for x, _ in operands], cores, batch)
    own = tuple(axis and replace(ax.without_clipping(axis), gap=None) for axis in own)

    def member(x: Numeric, rank: int, front: Sequence[Node]) -> e.Array:
        return arrays.as_array(arrays.view(axes_of(x)[-rank:], lambda at: entry(x, [*front, *at])))

    def at(indices: Sequence[Node]) -> Node:
        front, rest = indices[: len(batch)], indices[len(batch) :]
        return kind(function, tuple(member(x, rank, front) for x, rank in operands), tuple(rest))

    result = arrays.new_array(batch + own, at, is_costly=True)
    matrix, *sides = (member(x, rank, arrays.fresh_indices(batch)).shape for x, rank in operands)
    nests = matrix_loops(matrix, *sides)[1 if is_factorised else 0 :]
    return ledger.charge(result, (steps + loops_over(nest) for steps in ledger.steps_over(batch) for nest in nests))


def _of_tensors(function: str, operands: Sequence[Numeric], cores: Sequence[ax.Axes], batch: ax.Axes) -> Numeric:
    """Where an axis is a product. Rows and columns are all split into the same factors."""
    side = reduce(ax.common_axis, [cores[0][1], *(core[0] for core in cores)])
    cores = [(side, side), *((side, *core[1:]) for core in cores[1:])]
    own = () if function == "tensordet" else cores[-1]

    def member(x: Numeric, core: ax.Axes, front: Sequence[Node]) -> e.Array:
        return arrays.as_array(arrays.split_axes(arrays.view(core, lambda at: entry(x, [*front, *at]))))

    def at(indices: Sequence[Node]) -> Node:
        members = (member(x, core, indices[: len(batch)]) for x, core in zip(operands, cores, strict=True))
        return e.MatrixCall(function, tuple(members), tuple(ax.split_places(own, indices[len(batch) :])))

    result = arrays.new_array(batch + own, at, is_costly=True)
    return ledger.charge(result, (steps for core in cores for steps in ledger.steps_over((*batch, *core, side))))


def covariance(
    x: Numeric, y: Numeric | None = None, rowvar: bool = True, bias: bool = False, ddof: Node | None = None
) -> Numeric:
    def rows(data: Numeric) -> Numeric:
        if len(axes_of(data)) not in (1, 2):
            raise Fault(f"shape mismatch: cov takes a vector or a matrix, and this is {describe(data)}")
        if len(axes_of(data)) == 1:
            return arrays.stack_rows([data])
        return data if rowvar else arrays.transpose(data)

    centred = reductions.subtract_mean(rows(x) if y is None else arrays.join_arrays([rows(x), rows(y)], 0), [1])
    products = contractions.matmul(centred, arrays.transpose(_conjugate(centred)))
    freedom = scalars.subtract(ax.count(axes_of(centred)[1]), ddof or scalars.number(0 if bias else 1))
    found = arrays.divide(products, freedom)
    return found if any(axes_of(found)) else arrays.any_entry(found)


def correlation(x: Numeric, y: Numeric | None = None, rowvar: bool = True) -> Numeric:
    matrix = covariance(x, y, rowvar)
    scales = reductions.root(elementwise(entrywise.real, diagonal(matrix)))
    return arrays.divide(matrix, outer(scales, scales))


def convolution(x: Numeric, other: Numeric, mode: Item = "full") -> Numeric:
    if len(axes_of(x)) != 1 or len(axes_of(other)) != 1 or mode not in ("full", "same", "valid"):
        raise Fault("convolve and correlate take two vectors, and the mode 'full', 'same' or 'valid'")
    data, kernel = (ax.without_clipping(axes_of(side)[0]) for side in (x, other))
    if mode != "full" and not positions.require(positions.minus(data.length, kernel.length)):
        raise Fault(f"in the mode {mode!r}, give the longer vector first")
    lag = positions.plus(kernel.length, -1)
    shift, length = {
        "full": (scalars.ZERO, positions.plus(data.length, lag)),
        "same": (scalars.quotient(lag, scalars.number(2)), data.length),
        "valid": (lag, positions.minus(data.length, lag)),
    }[str(mode)]

    def at(indices: Sequence[Node]) -> Node:
        def term(inner: Sequence[Node]) -> Node:
            place = positions.minus(scalars.add((indices[0], shift)), inner[0])
            inside = positions.within(place, scalars.ZERO, data.length)
            return scalars.where(inside, scalars.multiply((entry(x, [place]), entry(other, inner))))

        return ax.sum_along((kernel,), term)

    result = arrays.new_array((ax.of_length(length),), at, is_costly=True)
    return ledger.charge(result, ledger.steps_over((data, kernel)))


def cross_correlation(x: Numeric, other: Numeric, mode: Item = "valid") -> Numeric:
    flipped = indexing.subscript(other, [indexing.SliceKey(step=-1)])
    return convolution(x, _conjugate(flipped), mode)
