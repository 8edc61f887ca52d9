"""The functions of the language. Each public method is one, with the arguments that a formula may pass."""

import inspect
from collections.abc import Sequence
from fractions import Fraction

from identity_search.formula import arrays, loops, scalars
from identity_search.formula.arrays import Axis, Numeric, Tensor
from identity_search.formula.expression import Node, Noise, Size
from identity_search.formula.fault import Fault
from identity_search.formula.loops import Item, Line, Stream, fixed, numeric, scalar
from identity_search.model.signature import MAX_DEGREE


class Functions:
    def __init__(self, dims: tuple[str, ...]) -> None:
        self._dims = dims

    def sum(self, items: Item, axis: Item = None, *, keepdims: Item = scalars.ZERO) -> Item:
        return self._total(items, axis, keepdims, mean=False)

    def mean(self, items: Item, axis: Item = None, *, keepdims: Item = scalars.ZERO) -> Item:
        return self._total(items, axis, keepdims, mean=True)

    def var(self, array: Item, axis: Item = None, *, ddof: Item = scalars.ZERO) -> Item:
        values, numbers = numeric(array), _axis_numbers(axis)
        centre = arrays.total(values, numbers, mean=True, keep=True)
        squares = arrays.elementwise(
            lambda x, c: scalars.power(scalars.subtract(x, c), scalars.number(2)), values, centre
        )
        count = scalars.multiply(arrays.length(arrays.axes_of(values)[a]) for a in arrays.axis_numbers(values, numbers))
        return arrays.elementwise(scalars.divide, arrays.total(squares, numbers), scalars.subtract(count, scalar(ddof)))

    def prod(self, items: Item) -> Item:
        result = loops.multiplied(items)
        if isinstance(items, Stream) and items.stacked and isinstance(result, Tensor):
            return loops.multiplied(result)
        return result

    def cumsum(self, array: Item, axis: Item = None) -> Item:
        if axis is None and len(arrays.axes_of(numeric(array))) != 1:
            raise Fault("cumsum of a matrix needs an axis, as in cumsum(A, axis=0)")
        return arrays.running_sum(numeric(array), 0 if axis is None else fixed(axis, "an axis"))

    def trace(self, matrix: Item) -> Item:
        return arrays.total(arrays.diagonal(numeric(matrix), "trace"))

    def diagonal(self, matrix: Item) -> Item:
        return arrays.diagonal(numeric(matrix), "diagonal")

    def diag(self, array: Item) -> Item:
        if isinstance(array, Tensor) and len(array.axes) == 1:
            return arrays.computed(array.axes * 2, lambda at: scalars.where(scalars.equal(*at), array.at(at[:1])))
        return arrays.diagonal(numeric(array), "diag")

    def tril(self, matrix: Item, k: Item = scalars.ZERO) -> Item:
        return _triangle(numeric(matrix), scalar(k), lower=True)

    def triu(self, matrix: Item, k: Item = scalars.ZERO) -> Item:
        return _triangle(numeric(matrix), scalar(k), lower=False)

    def transpose(self, array: Item, *axes: Item) -> Item:
        return arrays.transpose(numeric(array), _axis_numbers(axes[0] if len(axes) == 1 else axes or None))

    def outer(self, left: Item, right: Item) -> Item:
        sides = [numeric(left), numeric(right)]
        if any(len(arrays.axes_of(side)) != 1 for side in sides):
            raise Fault(f"shape mismatch: outer takes two vectors, not {' and '.join(map(arrays.describe, sides))}")
        return arrays.einsum("i,j->ij", sides)

    def vdot(self, left: Item, right: Item) -> Item:
        sides = [numeric(left), numeric(right)]
        if arrays.axes_of(sides[0]) != arrays.axes_of(sides[1]):
            raise Fault(f"shape mismatch: vdot takes equal shapes, not {' and '.join(map(arrays.describe, sides))}")
        return arrays.total(arrays.elementwise(lambda *entries: scalars.multiply(entries), *sides))

    def einsum(self, subscripts: Item, *operands: Item, optimize: Item = None) -> Item:
        if not isinstance(subscripts, str):
            raise Fault("einsum starts with its subscripts in quotes, as in einsum('ij,jk->ik', A, B)")
        return arrays.einsum(subscripts, [numeric(operand) for operand in operands])

    def matrix_power(self, matrix: Item, exponent: Item) -> Item:
        side, count = arrays.square_side(numeric(matrix), "matrix_power"), fixed(exponent, "the exponent")
        if count < 0:
            raise Fault(f"an inverse is not a polynomial. {scalars.AS_INPUT}")
        return self.chain((matrix,), exponent) if count else arrays.identity(side)

    def chain(self, factors: Item, length: Item) -> Item:
        listed, count = loops.items_of(factors), fixed(length, "the number of factors")
        if not listed:
            raise Fault("chain takes a list of matrices and a number of factors, as in chain([A, A.T], k)")
        if not 1 <= count <= MAX_DEGREE:
            raise Fault(f"a chain has at least 1 factor, and the limit on the degree is {MAX_DEGREE}")
        return arrays.chain([numeric(factor) for factor in listed], count)

    def eye(self, size: Item) -> Item:
        return arrays.identity(self._axis(size))

    def ones(self, shape: Item) -> Item:
        return arrays.view(self._axes(shape), lambda _: scalars.ONE)

    def zeros(self, shape: Item) -> Item:
        return arrays.view(self._axes(shape), lambda _: scalars.ZERO)

    def ones_like(self, array: Item) -> Item:
        return arrays.view(arrays.axes_of(numeric(array)), lambda _: scalars.ONE)

    def arange(self, size: Item) -> Item:
        return arrays.view((self._axis(size),), lambda at: at[0])

    def array(self, items: Item) -> Item:
        return loops.stacked(items, self._dims)

    def list(self, items: Item) -> Item:
        return loops.line_of(items) or Stream(loops.branches(items))

    def len(self, items: Item) -> Item:
        if (listed := loops.items_of(items)) is not None:
            return scalars.number(len(listed))
        if (line := loops.line_of(items)) and line.is_whole:
            return line.high
        return loops.total(
            Stream([(steps, scalars.ONE) for steps, _ in loops.branches(items)]), mean=False, all_entries=False
        )

    def factorial(self, number: Item) -> Item:
        return scalars.factorial(scalar(number))

    def comb(self, items: Item, chosen: Item) -> Item:
        return scalars.binomial(scalar(items), scalar(chosen))

    def perm(self, items: Item, chosen: Item) -> Item:
        return scalars.arrangements(scalar(items), scalar(chosen))

    def range(self, start: Item, stop: Item = None, step: Item = scalars.ONE) -> Item:
        low, high = (scalars.ZERO, start) if stop is None else (start, stop)
        return loops.span(scalar(low), scalar(high), fixed(step, "the step"), self._dims)

    def zip(self, first: Item, *others: Item) -> Item:
        lists = [items for source in (first, *others) if (items := loops.items_of(source)) is not None]
        lines = [line for source in (first, *others) if (line := loops.line_of(source)) and line.is_whole]
        if len(lists) > len(others):
            return tuple(zip(*lists, strict=False))
        if len(lines) <= len(others) or any(line.axis != lines[0].axis for line in lines):
            raise Fault("shape mismatch: zip takes arrays with the same first dimension, or lists of fixed length")
        return Line(lines[0].axis, lines[0].low, lines[0].high, lambda index: tuple(line.item(index) for line in lines))

    def enumerate(self, items: Item) -> Item:
        return self.zip(self.range(self.len(items)), items)

    def combinations(self, items: Item, r: Item) -> Item:
        return loops.selections(items, fixed(r, "the number of items to choose"), increasing=True)

    def combinations_with_replacement(self, items: Item, r: Item) -> Item:
        return loops.multisets(items, fixed(r, "the number of items to choose"))

    def permutations(self, items: Item, r: Item = None) -> Item:
        line = loops.line_of(items)
        everything = r is None or (isinstance(r, Size) and line is not None and r.dim == line.axis.dim)
        return loops.selections(
            items, None if everything else fixed(r, "the number of items to choose"), increasing=False
        )

    def product(self, *sets: Item, repeat: Item = scalars.ONE) -> Item:
        return loops.product(sets, scalar(repeat), self._dims)

    def binary(self, shape: Item) -> Item:
        return loops.draws(self._axes(shape), Noise((), "values", (Fraction(0), Fraction(1))))

    def signs(self, shape: Item) -> Item:
        return loops.draws(self._axes(shape), Noise((), "values", (Fraction(-1), Fraction(1))))

    def bernoulli(self, p: Item, shape: Item) -> Item:
        return loops.draws(self._axes(shape), Noise((), "bernoulli", chance=scalar(p)))

    def normal(self, shape: Item) -> Item:
        return loops.draws(self._axes(shape), Noise((), "normal"))

    def _axis(self, size: Item) -> Axis:
        if not isinstance(size, Size):
            raise Fault(f"a length here must be a declared dimension ({', '.join(self._dims) or 'there is none'})")
        return Axis(size.dim, self._dims[size.dim])

    def _axes(self, shape: Item) -> tuple[Axis, ...]:
        return tuple(map(self._axis, shape if isinstance(shape, tuple) else (shape,)))

    def _total(self, items: Item, axis: Item, keepdims: Item, *, mean: bool) -> Item:
        numbers, keep = _axis_numbers(axis), bool(fixed(keepdims, "keepdims"))
        if isinstance(items, Node | Tensor):
            return arrays.total(items, numbers, mean=mean, keep=keep)
        stream = items if isinstance(items, Stream) else Stream(loops.branches(items))
        if keep or (numbers is not None and not (stream.stacked and numbers == [0])):
            raise Fault("a generator or a list has no such axis. Sum inside the loop instead")
        return loops.total(stream, mean=mean, all_entries=stream.stacked and numbers is None)


NAMES = tuple(name for name in vars(Functions) if not name.startswith("_"))


def call(functions: Functions, name: str, arguments: list[Item], keywords: dict[str, Item]) -> Item:
    function = getattr(functions, name)
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        raise Fault(
            f"{error}. The arguments of {name} are: {', '.join(inspect.signature(function).parameters)}"
        ) from None
    result: Item = function(*arguments, **keywords)
    return result


def _axis_numbers(axis: Item) -> list[int] | None:
    return None if axis is None else [fixed(each, "an axis") for each in (axis if isinstance(axis, tuple) else (axis,))]


def _triangle(matrix: Numeric, offset: Node, *, lower: bool) -> Numeric:
    if not isinstance(matrix, Tensor) or len(matrix.axes) < 2:
        raise Fault(f"shape mismatch: a triangle needs a matrix, and this is {arrays.describe(matrix)}")

    def at(indices: Sequence[Node]) -> Node:
        edge, column = scalars.add((indices[-2], offset)), indices[-1]
        outside = scalars.less(edge, column) if lower else scalars.less(column, edge)
        return scalars.where(scalars.negation(outside), matrix.at(indices))

    return arrays.computed(matrix.axes, at)
