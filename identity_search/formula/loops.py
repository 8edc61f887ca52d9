"""Index sets, and the sums, means and products of the loops that run over them."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias, TypeVar

from identity_search.formula import arrays, scalars
from identity_search.formula import expression as e
from identity_search.formula.arrays import Axis, Numeric, Tensor
from identity_search.formula.expression import Binder, Index, Node
from identity_search.formula.fault import Fault
from identity_search.model.signature import MAX_DEGREE

T = TypeVar("T")

MAX_UNROLLED = 10_000

Clause: TypeAlias = Binder | Node
"""A loop, or a condition."""
Branch: TypeAlias = tuple[tuple[Clause, ...], "Item"]
"""An item, inside its steps. A fixed list has a branch for each item, and a loop over a dimension has one in all."""


@dataclass(frozen=True, eq=False)
class Line:
    """`item(i)` for i in `range(low, high)`, along one dimension."""

    axis: Axis
    low: Node
    high: Node
    item: Callable[[Node], "Item"]

    @property
    def is_whole(self) -> bool:
        return scalars.whole(self.low) == 0 and isinstance(self.high, e.Size)

    def binder(self, index: Index) -> Binder:
        return e.Tuples((index,)) if self.is_whole else e.Range(index, self.low, self.high)


@dataclass(frozen=True, eq=False)
class Choices:
    """Any other index set. Each call of `branches` makes new variables, so that a set can be looped over twice."""

    branches: Callable[[], list[Branch]]


@dataclass(frozen=True, eq=False)
class Stream:
    """The items of a generator or a list comprehension; `Nested` ones come from an inner `for`."""

    branches: list[Branch]
    stacked: bool = False
    """Whether it stands for an array, whose sum runs over the entries of its items too."""


class Nested(Stream):
    pass


Item: TypeAlias = Node | Tensor | Line | Choices | Stream | tuple["Item", ...] | str | None


def numeric(value: Item) -> Numeric:
    if isinstance(value, Node | Tensor):
        return value
    if isinstance(value, Stream | tuple):
        raise Fault(
            "this list or slice is not an array: each axis of an array runs over a whole dimension, as in "
            "[x[i] for i in range(n)]. Use that form, or take its sum"
        )
    raise Fault("a number or an array is needed here")


def scalar(value: Item) -> Node:
    known = numeric(value)
    if isinstance(known, Tensor):
        raise Fault(f"shape mismatch: a single number is needed here, and this is {arrays.describe(known)}")
    return known


def key(value: Item) -> Numeric:
    """What indexes an array: a position, or a whole dimension of them, as in `x[list(p)]`."""
    if isinstance(value, Line) and value.is_whole:
        line = value
        return Tensor((line.axis,), lambda at: scalar(line.item(at[0])))
    return numeric(value)


def fixed(value: Item, role: str) -> int:
    known = scalars.whole(value)
    if known is None:
        raise Fault(f"{role} must be a fixed whole number, or k")
    return known


def unrolled(items: Iterable[T], length: int = 1) -> list[T]:
    """Items that are each a tuple of this length."""
    most = MAX_UNROLLED // max(length, 1)
    listed = list(itertools.islice(items, most + 1))
    if len(listed) > most:
        raise Fault(f"a list of fixed length holds at most {MAX_UNROLLED:,} numbers. Loop over a dimension instead")
    return listed


def items_of(value: Item) -> tuple[Item, ...] | None:
    """The items, if their number does not depend on the sizes."""
    if isinstance(value, Stream):
        flat = branches(value)
        return None if any(steps for steps, _ in flat) else tuple(item for _, item in flat)
    return value if isinstance(value, tuple) else None


def holds_variables(value: Item) -> bool:
    """Whether a value brings its own loops. Used twice, it would bind their variables twice."""
    return any(isinstance(part, Stream) for part in unrolled(_innermost(value)))


def _innermost(value: Item) -> Iterator[Item]:
    if items := items_of(value):
        for item in items:
            yield from _innermost(item)
    else:
        yield value if items is None else ()


def line_of(value: Item) -> Line | None:
    if isinstance(value, Tensor) and (axis := value.axes[0]):
        tensor = value

        def row(index: Node) -> Item:
            return arrays.view(tensor.axes[1:], lambda at: tensor.at((index, *at)))

        return Line(axis, scalars.ZERO, e.Size(axis.dim), row)
    return value if isinstance(value, Line) else None


def branches(value: Item) -> list[Branch]:
    if line := line_of(value):
        index = Index(line.axis.dim)
        return [((line.binder(index),), line.item(index))]
    if isinstance(value, Choices):
        return value.branches()
    if isinstance(value, Stream):
        return list(_leaves(value, ()))
    if isinstance(value, tuple):
        return [((), item) for item in value]
    raise Fault("this cannot be looped over. For the indices of a dimension, write range(n)")


def _leaves(stream: Stream, outer: tuple[Clause, ...]) -> Iterator[Branch]:
    for steps, item in stream.branches:
        if isinstance(item, Nested):
            yield from _leaves(item, outer + steps)
        else:
            yield outer + steps, item


def span(low: Node, high: Node, step: int, names: Sequence[str]) -> Item:
    """`range(low, high, step)`."""
    start, stop = (scalars.whole(scalars.position(end, "each end of a range")) for end in (low, high))
    if step == 0:
        raise Fault("the step of a range cannot be 0")
    if start is not None and stop is not None:
        return tuple(unrolled(map(scalars.number, range(start, stop, step))))
    parts = (part for end in (high, low) for part in reversed(e.walk(end)))
    dim = next(
        p.shuffle.dim if isinstance(p, e.Image) else p.dim for p in parts if isinstance(p, e.Size | Index | e.Image)
    )
    axis = Axis(dim, names[dim])
    if step == 1:
        return Line(axis, low, high, lambda index: index)
    stride = scalars.number(step)
    count = scalars.multiply((scalars.MINUS_ONE, scalars.quotient(scalars.subtract(low, high), stride)))
    return Line(axis, scalars.ZERO, count, lambda index: scalars.add((low, scalars.multiply((stride, index)))))


def sliced(array: Numeric, low: Node | None, high: Node | None) -> Stream:
    """`array[low:high]`, to be summed or looped over."""
    line = line_of(array)
    if line is None:
        raise Fault("this axis has length 1. Index it with 0")

    index, size = Index(line.axis.dim), line.high

    def is_before(end: Node) -> Node:
        """A negative end counts from the back."""
        scalars.position(end, "each end of a slice")
        if not any(isinstance(part, e.Constant) and part.value < 0 for part in e.walk(end)):
            return scalars.less(index, end)
        wrapped = scalars.where(scalars.less(end, scalars.ZERO), scalars.less(index, scalars.add((size, end))))
        return scalars.add((scalars.less(index, end), wrapped))

    steps: list[Clause] = [line.binder(index)]
    steps += [scalars.negation(is_before(low))] if low else []
    steps += [is_before(high)] if high else []
    return Stream([(tuple(steps), line.item(index))], stacked=True)


def selections(source: Item, count: int | None, *, increasing: bool) -> Item:
    """`combinations` if increasing, else `permutations`."""
    if count is not None and not 0 <= count <= MAX_DEGREE:
        raise Fault(f"the number of items to choose must be from 0 to {MAX_DEGREE}")
    if (items := items_of(source)) is not None:
        size = len(items) if count is None else count
        return tuple(unrolled((itertools.combinations if increasing else itertools.permutations)(items, size), size))
    line = line_of(source)
    if line is None or (count is None and not line.is_whole):
        raise Fault("choose from range(n), from an array, or from a list of fixed length")
    if count is None:
        return Choices(lambda: [_shuffled(line)])
    return Choices(lambda: [_selected(line, count, increasing)])


def multisets(source: Item, count: int) -> Item:
    """`combinations_with_replacement`."""
    line = line_of(source)
    if line is None or not 0 <= count <= MAX_DEGREE:
        raise Fault(f"choose from 0 to {MAX_DEGREE} items, from range(n) or from an array")

    def choose() -> list[Branch]:
        indices = [Index(line.axis.dim) for _ in range(count)]
        steps = (e.Range(index, low, line.high) for index, low in zip(indices, [line.low, *indices], strict=False))
        return [(tuple(steps), tuple(map(line.item, indices)))]

    return Choices(choose)


def _shuffled(line: Line) -> Branch:
    shuffle = e.Shuffle(line.axis.dim)

    def at(indices: Sequence[Node]) -> Node:
        return arrays.entry(numeric(line.item(e.Image(shuffle, indices[0]))), indices[1:])

    return (shuffle,), Tensor((line.axis, *arrays.axes_of(numeric(line.item(Index(shuffle.dim))))), at)


def _selected(line: Line, count: int, increasing: bool) -> Branch:
    indices = tuple(Index(line.axis.dim) for _ in range(count))
    items = tuple(map(line.item, indices))
    if line.is_whole and count:
        return (e.Tuples(indices, increasing and count > 1),), items
    steps: list[Clause] = []
    for place, index in enumerate(unrolled(indices, count)):
        low = scalars.add((indices[place - 1], scalars.ONE)) if increasing and place else line.low
        steps.append(e.Range(index, low, line.high))
        if place and not increasing:
            steps.append(scalars.multiply(scalars.negation(scalars.equal(index, other)) for other in indices[:place]))
    return tuple(steps), items


def product(sources: Sequence[Item], repeat: Node, names: Sequence[str]) -> Item:
    if isinstance(repeat, e.Size) and len(sources) == 1 and (items := items_of(sources[0])):
        values = tuple(item.value for item in items if isinstance(item, e.Constant))
        if len(values) == len(items):
            return draws((Axis(repeat.dim, names[repeat.dim]),), e.Noise((), "values", values))
    times = fixed(repeat, "repeat, except over a list of numbers,")
    if not 0 <= times * len(sources) <= MAX_DEGREE:
        raise Fault(f"a product has from 0 to {MAX_DEGREE} factors")
    if any(isinstance(source, Stream) and items_of(source) is None for source in sources):
        raise Fault("product takes ranges, arrays and lists of fixed length. Write one `for` for each generator")

    def combined() -> list[Branch]:
        factors = list(sources) * times
        unrolled(item for source in factors for item in items_of(source) or ())
        picks = unrolled(itertools.product(*map(branches, factors)), len(factors))
        return [(tuple(step for steps, _ in pick for step in steps), tuple(item for _, item in pick)) for pick in picks]

    return Choices(combined)


def draws(axes: tuple[Axis, ...], law: e.Noise) -> Choices:
    """Arrays with these axes, whose entries are independent copies of a scalar law."""

    def draw() -> list[Branch]:
        noise = e.Noise(tuple(axis.dim for axis in axes), law.law, law.values, law.chance)
        return [((noise,), arrays.view(axes, lambda at: e.Entry(noise, tuple(at))))]

    return Choices(draw)


def stacked(value: Item, names: Sequence[str]) -> Item:
    """A list as NumPy takes it: an array, if it runs over one whole dimension."""
    if isinstance(value, Node | Tensor):
        return value
    match flat := branches(value):
        case [((e.Tuples(indices=(index,)),), Node() | Tensor() as item)]:
            inner = arrays.fresh(arrays.axes_of(item))
            axes = (Axis(index.dim, names[index.dim]), *arrays.axes_of(item))
            return arrays.tabulate(axes, (index, *inner), arrays.entry(item, inner))
    return Stream(value.branches if isinstance(value, Stream) else flat, stacked=True)


def total(stream: Stream, *, mean: bool, all_entries: bool) -> Numeric:
    """The sum or mean of the items, or with `all_entries` of their entries."""
    leaves = branches(stream)
    weighted = any(isinstance(step, e.Noise) and step.law != "values" for steps, _ in leaves for step in steps)
    if weighted and (stream.stacked or not mean):
        raise Fault("bernoulli and normal are drawn only in a generator under mean, as in mean(... for z in normal(n))")
    items = {id(item): _entries(item, mean) if all_entries else numeric(item) for _, item in leaves}
    result = arrays.computed(
        arrays.broadcast(list(items.values())),
        lambda at: _folded(stream, lambda item: arrays.entry(items[id(item)], at), e.Sum),
    )
    if not mean:
        return result
    count = _folded(stream, lambda _: scalars.ONE, _counted)
    if count.has_input:
        raise Fault("this mean divides by a count that depends on values, which does not give a polynomial. Use sum")
    return arrays.elementwise(scalars.divide, result, count)


def _entries(item: Item, mean: bool) -> Numeric:
    if isinstance(item, tuple | Stream):
        return total(Stream(branches(item), stacked=True), mean=mean, all_entries=True)
    return arrays.total(numeric(item), mean=mean)


def _folded(stream: Stream, leaf: Callable[[Item], Node], summed: Callable[[Binder, Node], Node]) -> Node:
    terms = []
    for steps, item in stream.branches:
        term = _folded(item, leaf, summed) if isinstance(item, Nested) else leaf(item)
        for step in reversed(steps):
            term = scalars.where(step, term) if isinstance(step, Node) else summed(step, term)
        terms.append(term)
    return scalars.add(terms)


def _counted(binder: Binder, body: Node) -> Node:
    """The sum, in closed form where the body does not depend on the binder."""
    if isinstance(binder, e.Range) or not body.free.isdisjoint(e.bound_by(binder)):
        return e.Sum(binder, body)
    if isinstance(binder, e.Shuffle):
        count = scalars.factorial(e.Size(binder.dim))
    elif isinstance(binder, e.Tuples):
        size = len(binder.indices)
        share = Fraction(1, math.factorial(size) if binder.increasing else 1)
        count = scalars.multiply((scalars.number(share), scalars.falling(e.Size(binder.indices[0].dim), size)))
    elif binder.law == "values":
        count = scalars.power(scalars.number(len(binder.values)), scalars.multiply(map(e.Size, binder.shape)))
    else:
        return body
    return scalars.multiply((count, body))


def multiplied(value: Item) -> Numeric:
    """`prod`."""
    flat = branches(value)
    if not all(isinstance(step, Node) for steps, _ in flat for step in steps):
        raise Fault(
            "the degree of a product over a dimension grows with the size. "
            "Multiply a fixed number of factors, as in prod(x[i] for i in S) for S in combinations(range(n), 3)"
        )

    def at(indices: Sequence[Node]) -> Node:
        factors = []
        for steps, item in flat:
            taken: Node = scalars.ONE
            for step in reversed(steps):
                assert isinstance(step, Node)
                taken = scalars.where(step, taken)
            factor = scalars.where(taken, arrays.entry(numeric(item), indices))
            factors.append(scalars.add((factor, scalars.negation(taken))) if steps else factor)
        return scalars.multiply(factors)

    return arrays.computed(arrays.broadcast([numeric(item) for _, item in flat]), at)
