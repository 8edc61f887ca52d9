"""What loops run over: `range`, `zip`, `itertools`, masks and noise."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import reduce

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.substitution import Clause
from identity_search.ir.signature import MAX_DEGREE
from identity_search.read import notes, positions
from identity_search.read.ledger import mark_paid
from identity_search.read.values import arrays, conditions, indexing, items, loops, subscripts
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, Tensor
from identity_search.read.values.axes import Axis, Interval
from identity_search.read.values.items import Branch, Item, Listing, Stream, numeric, unroll_items


def span(start: Node, stop: Node | None = None, step: int = 1) -> Item:
    """`range`."""
    low, high = (scalars.ZERO, start) if stop is None else (start, stop)
    first, last = (scalars.integer_value(scalars.position(end, "each end of a range")) for end in (low, high))
    if step == 0:
        raise Fault("the step of a range cannot be 0")
    if first is not None and last is not None and not ax.keep_loop(-((first - last) // step)):
        return tuple(map(scalars.number, range(first, last, step)))
    if first == 0 and step == 1 and (joined := ax.product_of_length(high)):
        return Listing(joined, lambda place: place)
    axis = ax.between(low, high)
    if step == 1:
        return Listing(axis, lambda place: positions.plus(place, low), is_range=True)
    count = indexing.steps(positions.minus(high, low) if step > 0 else positions.minus(low, high), abs(step))
    stride = scalars.number(step)
    axis = (
        ax.between(scalars.ZERO, count) if isinstance(count, e.Constant) else Interval(scalars.ZERO, count, axis.home)
    )
    return Listing(axis, lambda at: positions.plus(low, scalars.multiply((stride, at))))


def length(x: Item) -> Node:
    if isinstance(x, items.Members):
        return conditions.size_of(x)
    if (listed := items.items_of(x)) is not None:
        return scalars.number(len(listed))
    listing = items.listing_of(x)
    return ax.length(listing.axis) if listing else items.scalar(mark_paid(loops.count(loops.stream_of(x))))


def as_list(x: Item = ()) -> Item:
    return Stream(items.branches(x), is_list=True)


def as_tuple(x: Item = ()) -> Item:
    listed = items.items_of(x)
    return as_list(x) if listed is None else listed


def reverse_items(x: Item) -> Item:
    return subscripts.slice_sequence(x, indexing.SliceKey(step=-1))


def zip_items(first: Item, *others: Item, strict: bool = False) -> Item:
    sources = (first, *others)
    lists = [listed for source in sources if (listed := items.items_of(source)) is not None]
    if len(lists) == len(sources):
        return tuple(zip(*lists, strict=False))
    listings = [
        listing for source in sources if (listing := items.listing_of(source) or items.listing_of(numeric(source)))
    ]
    if lists or len(listings) < len(sources):
        raise Fault("shape mismatch: zip takes arrays with the same first dimension, or lists of fixed length")
    return Listing(
        reduce(_shorter, (listing.axis for listing in listings)),
        lambda at: tuple(listing.item(at) for listing in listings),
    )


def _shorter(first: Axis, second: Axis) -> Axis:
    if isinstance(first, Interval) and isinstance(second, Interval) and not (first.is_full and second.is_full):
        length = positions.simplify(scalars.call("minimum", first.length, second.length))
        return next(
            (axis for axis in (first, second) if positions.are_equal(axis.length, length)), ax.of_length(length)
        )
    if (shared := ax.common_axis(first, second)) is None:
        raise Fault("shape mismatch: zip takes arrays with the same first dimension, or lists of fixed length")
    return shared


def enumerate_items(x: Item, start: Node = scalars.ZERO) -> Item:
    if (listed := items.items_of(x)) is not None:
        return tuple((positions.plus(start, place), item) for place, item in enumerate(listed))
    listing = _require_listing(x, "enumerate")
    return Listing(listing.axis, lambda place: (positions.plus(place, start), listing.item(place)))


def pairwise(x: Item) -> Item:
    return zip_items(x, subscripts.slice_sequence(x, indexing.SliceKey(low=scalars.ONE)))


def chain_items(*sources: Item) -> Item:
    return Stream([branch for source in sources for branch in items.branches(source)])


def _require_listing(x: Item, function: str) -> Listing:
    listing = items.listing_of(x)
    if listing is None or isinstance(listing.axis, ax.Selection):
        raise Fault(f"{function} takes a range, an array, or a list of fixed length. Filter with `if` afterwards")
    return listing


def combinations(x: Item, r: Node) -> Item:
    return _of_any_count(x, r, "increasing") or _choices(itertools.combinations, x, r, gap=1)


def multisets(x: Item, r: Node) -> Item:
    return _of_any_count(x, r, "not falling") or _choices(itertools.combinations_with_replacement, x, r, gap=0)


def permutations(x: Item, r: Node | None = None) -> Item:
    if (listed := items.items_of(x)) is not None:
        r = r or scalars.number(len(listed))
    else:
        listing = _require_listing(x, "permutations")
        if r is None or (isinstance(r, e.Size) and r.dim == ax.as_interval(listing.axis).dim):
            return Stream([_sequences(listing, e.Shuffle(_whole_axis(listing).home), listing.axis)])
    return _of_any_count(x, r, "distinct") or _choices(itertools.permutations, x, r, gap=None)


def _of_any_count(x: Item, count: Node, order: e.ChoiceOrder) -> Item:
    """None unless the count grows with a k that is a symbol."""
    length = positions.length_of(count) if notes.current().has_every_k and not count.has_input else None
    if length is None or not length.slopes or not positions.require(count):
        return None
    listing = _require_listing(x, "a choice of k items")
    return Stream([_sequences(listing, e.Choice(_whole_axis(listing).home, length, order), ax.of_length(count))])


def _choices(choose: Callable[[Sequence[Item], int], Iterable[Item]], x: Item, r: Node, gap: int | None) -> Item:
    """Of a list of fixed length, Python's own function chooses."""
    count = items.fixed_integer(r, "the number of items to choose")
    if not 0 <= count <= MAX_DEGREE:
        raise Fault(f"the number of items to choose must be from 0 to {MAX_DEGREE}")
    if (listed := items.items_of(x)) is not None:
        return tuple(unroll_items(choose(listed, count), count))
    return Stream([_choice_loops(_require_listing(x, choose.__name__), count, gap)])


def _whole_axis(listing: Listing) -> Interval:
    if not (axis := ax.as_interval(listing.axis)).is_full:
        raise Fault("choose from range(n), from an array, or from a list of fixed length")
    return axis


def _sequences(listing: Listing, shuffle: e.Shuffle, along: Axis) -> Branch:
    """Each is an array of items along that axis."""

    def at(indices: Sequence[Node]) -> Node:
        return arrays.entry(numeric(listing.item(e.Image(shuffle, indices[0]))), indices[1:])

    inner = arrays.axes_of(numeric(listing.item(ax.fresh_index(_whole_axis(listing)))))
    wraps = not inner and not isinstance(shuffle, e.Choice)
    return (shuffle,), _as_sequence(Tensor((along, *inner), at, wraps=wraps))


def _as_sequence(drawn: Numeric) -> Numeric:
    """What `itertools` yields is an array in a formula, and a tuple in a function."""
    if not notes.current().is_function:
        return drawn
    return arrays.with_dtype(drawn, "rows" if len(arrays.axes_of(drawn)) > 1 else "list")


def _choice_loops(listing: Listing, count: int, gap: int | None) -> Branch:
    """Each index is at least `gap` past the one before, or with no gap just differs from the others."""
    axis, indices = ax.as_interval(listing.axis), list[e.Index]()
    clauses: list[Clause] = []
    for _ in unroll_items(range(count), count):
        low = positions.plus(indices[-1], gap) if indices and gap is not None else axis.start
        index = positions.new_index(low, axis.stop, axis.home)
        clauses.append(e.Range(index, low, axis.stop))
        if indices and gap is None:
            clauses.append(scalars.multiply(scalars.negation(scalars.equal(index, other)) for other in indices))
        indices.append(index)
    if axis.is_full and count and gap != 0:
        clauses = [e.Tuples(tuple(indices), gap == 1 and count > 1)]
    return tuple(clauses), tuple(listing.item(positions.minus(index, axis.start)) for index in indices)


def product(*sources: Item, repeat: Node = scalars.ONE) -> Item:
    if isinstance(repeat, e.Size) and len(sources) == 1 and (listed := items.items_of(sources[0])):
        numbers = [numeric(item) for item in listed]
        values = tuple(item.value for item in numbers if isinstance(item, e.Constant))
        if len(values) == len(listed):
            return _draws(repeat, "values", values)
    if len(sources) == 1 and (sequences := _of_any_count(sources[0], repeat, "any")):
        return sequences
    times = items.fixed_integer(repeat, "repeat, except over a list of numbers,")
    if not 0 <= times * len(sources) <= MAX_DEGREE:
        raise Fault(f"a product has from 0 to {MAX_DEGREE} factors")
    factors = list(sources) * times
    unroll_items(item for source in factors for item in items.items_of(source) or ())  # raises if they are too many
    picks = unroll_items(itertools.product(*map(items.branches, factors)), len(factors))
    return Stream(
        [(tuple(step for steps, _ in pick for step in steps), tuple(item for _, item in pick)) for pick in picks]
    )


def grid(*shape: Item) -> Item:
    """As `np.ndindex`."""
    return product(*(span(items.scalar(each)) for each in items.unpack_arguments(*shape)))


def binary(shape: Item) -> Item:
    return _draws(shape, "values", (Fraction(0), Fraction(1)))


def signs(shape: Item) -> Item:
    return _draws(shape, "values", (Fraction(-1), Fraction(1)))


def bernoulli(p: Node, shape: Item) -> Item:
    return _draws(shape, "bernoulli", chance=p)


def normal(shape: Item) -> Item:
    return _draws(shape, "normal")


def _draws(shape: Item, law: e.Law, values: tuple[Fraction, ...] = (), chance: Node | None = None) -> Stream:
    """Arrays of this shape, with independent entries: see `Noise`."""
    sizes = shape if isinstance(shape, tuple) else (shape,)
    dims = tuple(size.dim for size in sizes if isinstance(size, e.Size))
    if len(dims) < len(sizes):
        raise Fault("each length of a mask or of noise must be a declared dimension")
    noise = e.Noise(dims, law, values, chance)
    drawn = arrays.view(tuple(map(ax.of_dimension, dims)), lambda at: e.Entry(noise, tuple(at)), wraps=True)
    return Stream([((noise,), _as_sequence(drawn))])
