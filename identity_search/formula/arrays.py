"""NumPy's operations, on arrays whose axes are dimensions."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from identity_search.formula import scalars
from identity_search.formula.expression import Array, Entry, Image, Index, Node, Size, Sum, Tuples
from identity_search.formula.fault import Fault

MAX_WORKING_AXES = 12


@dataclass(frozen=True)
class Axis:
    """A dimension, with its name for messages. An axis of length 1, as `x[:, None]` makes, is None instead."""

    dim: int
    name: str


Axes: TypeAlias = tuple[Axis | None, ...]


@dataclass(frozen=True, eq=False)
class Tensor:
    """An array with at least one axis. Transposes and slices only wrap `at`; the rest make an `Array`."""

    axes: Axes
    at: Callable[[Sequence[Node]], Node]


Numeric: TypeAlias = Node | Tensor


def axes_of(value: Numeric) -> Axes:
    return value.axes if isinstance(value, Tensor) else ()


def describe(value: Numeric) -> str:
    return f"[{','.join(axis.name if axis else '1' for axis in axes_of(value))}]" if axes_of(value) else "a scalar"


def entry(value: Numeric, indices: Sequence[Node]) -> Node:
    """Surplus indices at the front are ignored, as in broadcasting."""
    return value.at(indices[len(indices) - len(value.axes) :]) if isinstance(value, Tensor) else value


def view(axes: Axes, at: Callable[[Sequence[Node]], Node]) -> Numeric:
    if len(axes) > MAX_WORKING_AXES:
        raise Fault(f"this array has {len(axes)} axes, and the limit is {MAX_WORKING_AXES}")
    return Tensor(axes, at) if axes else at(())


def fresh(axes: Axes) -> tuple[Node, ...]:
    return tuple(Index(axis.dim) if axis else scalars.ZERO for axis in axes)


def tabulate(axes: Axes, indices: Sequence[Node], body: Node) -> Numeric:
    """The array that holds `body` at `indices`, which come from `fresh`."""
    if not any(axes):
        return view(axes, lambda _: body)
    array = Array(tuple(index for index in indices if isinstance(index, Index)), body)
    return view(axes, lambda at: Entry(array, tuple(index for index, axis in zip(at, axes, strict=True) if axis)))


def computed(axes: Axes, at: Callable[[Sequence[Node]], Node]) -> Numeric:
    indices = fresh(axes)
    return tabulate(axes, indices, at(indices))


def broadcast(values: Sequence[Numeric]) -> Axes:
    rank = max((len(axes_of(value)) for value in values), default=0)
    padded = [(None,) * (rank - len(axes_of(value))) + axes_of(value) for value in values]
    columns = [set(filter(None, column)) for column in zip(*padded, strict=True)]
    if any(len(column) > 1 for column in columns):
        shapes = " and ".join(dict.fromkeys(describe(value) for value in values if axes_of(value)))
        raise Fault(f"shape mismatch: {shapes} do not match entry by entry. Check for a missing .T or @")
    return tuple(next(iter(column), None) for column in columns)


def elementwise(operation: Callable[..., Node], *values: Numeric) -> Numeric:
    return computed(broadcast(values), lambda at: operation(*(entry(value, at) for value in values)))


def transpose(value: Numeric, order: Sequence[int] | None = None) -> Numeric:
    axes = axes_of(value)
    order = range(len(axes))[::-1] if order is None else axis_numbers(value, order)
    if len(order) != len(axes):
        raise Fault(f"name each axis of {describe(value)} once")
    return view(tuple(axes[a] for a in order), lambda at: entry(value, [at[order.index(a)] for a in range(len(axes))]))


def axis_numbers(value: Numeric, numbers: Sequence[int] | None) -> list[int]:
    rank = len(axes_of(value))
    if numbers is None:
        return list(range(rank))
    for number in numbers:
        if not -rank <= number < rank:
            raise Fault(f"{describe(value)} has no axis {number}. Axes count from 0")
    if len({number % rank for number in numbers}) < len(numbers):
        raise Fault("an axis is named twice. Name each once")
    return [number % rank for number in numbers]


def length(axis: Axis | None) -> Node:
    return Size(axis.dim) if axis else scalars.ONE


def summed(indices: Iterable[Node], body: Node) -> Node:
    for index in reversed(list(indices)):
        if isinstance(index, Index):
            body = Sum(Tuples((index,)), body)
    return body


def total(value: Numeric, numbers: Sequence[int] | None = None, *, mean: bool = False, keep: bool = False) -> Numeric:
    axes, gone = axes_of(value), axis_numbers(value, numbers)
    indices = fresh(axes)
    body = summed((indices[a] for a in sorted(gone)), entry(value, indices))
    if mean:
        body = scalars.divide(body, scalars.multiply(length(axes[a]) for a in gone))
    kept = [
        (None, scalars.ZERO) if a in gone else (axes[a], indices[a]) for a in range(len(axes)) if keep or a not in gone
    ]
    return tabulate(tuple(axis for axis, _ in kept), [index for _, index in kept], body)


def running_sum(value: Numeric, number: int) -> Numeric:
    axes, (along,) = axes_of(value), axis_numbers(value, [number])

    def at(indices: Sequence[Node]) -> Node:
        (earlier,) = fresh((axes[along],))
        term = entry(value, [*indices[:along], earlier, *indices[along + 1 :]])
        return summed([earlier], scalars.where(scalars.negation(scalars.less(indices[along], earlier)), term))

    return computed(axes, at)


def matmul(left: Numeric, right: Numeric) -> Numeric:
    if not (isinstance(left, Tensor) and isinstance(right, Tensor)):
        raise Fault("@ needs an array on each side. Multiply by a scalar with *")
    rows, columns = left.axes[-2:-1], right.axes[-1:] if len(right.axes) > 1 else ()
    if left.axes[-1] != right.axes[-1 - len(columns)]:
        raise Fault(f"shape mismatch: cannot multiply {describe(left)} by {describe(right)}. Check for a missing .T")
    stack = broadcast([Tensor(side.axes[:-2], side.at) for side in (left, right)])
    outer, row, column, inner = map(fresh, (stack, rows, columns, left.axes[-1:]))
    body = scalars.multiply((entry(left, outer + row + inner), entry(right, outer + inner + column)))
    return tabulate(stack + rows + columns, outer + row + column, summed(inner, body))


def chain(factors: Sequence[Numeric], count: int) -> Numeric:
    """`count` factors taken in turn. Halving keeps the graph shallow, and equal halves are shared."""
    if not all(len(axes_of(factor)) == 2 for factor in factors):  # with vectors, @ is not associative
        result = factors[0]
        for step in range(1, count):
            result = matmul(result, factors[step % len(factors)])
        return result
    known = {(start, 1): factor for start, factor in enumerate(factors)}

    def part(start: int, size: int) -> Numeric:
        if (start, size) not in known:
            half = 1 << (size - 1).bit_length() - 1
            known[start, size] = matmul(part(start, half), part((start + half) % len(factors), size - half))
        return known[start, size]

    return part(0, count)


def identity(axis: Axis | None) -> Numeric:
    return computed((axis, axis), lambda at: scalars.equal(*at))


def square_side(value: Numeric, function: str) -> Axis | None:
    axes = axes_of(value)
    if len(axes) != 2 or axes[0] != axes[1]:
        raise Fault(f"shape mismatch: {function} needs a square matrix, and this is {describe(value)}")
    return axes[0]


def diagonal(value: Numeric, function: str) -> Numeric:
    return view((square_side(value, function),), lambda at: entry(value, (at[0], at[0])))


def einsum(subscripts: str, operands: Sequence[Numeric]) -> Numeric:
    match = re.fullmatch(r"([a-zA-Z,]*)(?:->([a-zA-Z]*))?", subscripts.replace(" ", ""))
    if not match or len(match[1].split(",")) != len(operands):
        raise Fault("einsum takes one group of letters for each array, as in einsum('ij,jk->ik', A, B)")
    words = match[1].split(",")
    axes: dict[str, Axis | None] = {}
    for word, operand in zip(words, operands, strict=True):
        if len(word) != len(axes_of(operand)):
            raise Fault(f"shape mismatch: {word!r} does not have one letter for each axis of {describe(operand)}")
        for letter, axis in zip(word, axes_of(operand), strict=True):
            known = axes[letter] = axes.get(letter) or axis
            if known and axis and known != axis:
                raise Fault(f"shape mismatch: the letter {letter} stands for both {known.name} and {axis.name}")
    result = sorted(letter for letter in axes if match[1].count(letter) == 1) if match[2] is None else list(match[2])
    if len(set(result) & set(axes)) < len(result):
        raise Fault("each letter after -> must appear once there, and also before it")
    index = dict(zip(axes, fresh(tuple(axes.values())), strict=True))
    body = scalars.multiply(entry(x, [index[c] for c in word]) for word, x in zip(words, operands, strict=True))
    body = summed((index[letter] for letter in axes if letter not in result), body)
    return tabulate(tuple(axes[letter] for letter in result), [index[letter] for letter in result], body)


def subscript(value: Numeric, keys: Sequence[Numeric | slice | None], names: Sequence[str]) -> Numeric:
    """Keys are positions, `:`, None for a new axis, and at most one vector of positions such as a permutation."""
    given = sum(key is not None for key in keys)
    if given > len(axes_of(value)):
        raise Fault(f"too many indices for {describe(value)}. Check its declaration")
    if any(isinstance(key, Tensor) for key in keys) and sum(isinstance(key, Node | Tensor) for key in keys) > 1:
        raise Fault("index with one permutation at a time, as in A[p][:, p]")
    keys = [*keys, *[slice(None)] * (len(axes_of(value)) - given)]
    old = iter(axes_of(value))
    axes: list[Axis | None] = []
    for key in keys:
        axis = None if key is None else next(old)
        if isinstance(key, Node | Tensor):
            _check_index(entry(key, fresh(axes_of(key))), axis, names)
            axes.extend(axes_of(key))
        else:
            axes.append(axis)

    def at(indices: Sequence[Node]) -> Node:
        rest = iter(indices)
        picked = [
            entry(key, [next(rest) for _ in axes_of(key)]) if isinstance(key, Node | Tensor) else next(rest)
            for key in keys
        ]
        return entry(value, [index for index, key in zip(picked, keys, strict=True) if key is not None])

    return view(tuple(axes), at)


def _check_index(index: Node, axis: Axis | None, names: Sequence[str]) -> None:
    scalars.position(index, "an index")
    if axis is None:
        if scalars.whole(index) not in (0, -1):
            raise Fault("this axis has length 1. Index it with 0")
    elif isinstance(index, Index | Image):
        dim = index.dim if isinstance(index, Index) else index.shuffle.dim
        if dim != axis.dim:
            raise Fault(f"shape mismatch: an index that runs over {names[dim]} is used on an axis of {axis.name}")
