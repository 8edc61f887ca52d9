"""The axes of arrays while a formula is read: full dimensions, slices and products of them, and selections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, islice, pairwise, permutations
from typing import Any, TypeAlias

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.linear import node_of
from identity_search.ir.formula.minors import place_left_out
from identity_search.ir.formula.substitution import Clauses, Replacements, are_alike, variables_of
from identity_search.ir.graph import postorder
from identity_search.ir.length import MAX_DIMS, Length, is_fixed
from identity_search.ir.signature import Input
from identity_search.read import divisibility, notes, positions
from identity_search.read.evaluation import copy_loops, evaluate_at


@dataclass(frozen=True, eq=False)
class Interval:
    """An axis of `stop - start` entries, or of none if that is negative.

    Its entries are asked for from 0. A sum over it counts from `start`, so that a slice reads its array plainly.
    """

    start: Node
    stop: Node
    home: int
    """The dimension in which it most likely lies: a declared one, or else one of a fixed length."""
    needs: tuple[Node, ...] = ()
    """Where none of these is negative, it is a slice that is not clipped."""
    ends: tuple[Node | None, Node | None] | None = None
    """If given, a sum runs over all of `home`, and tests these ends. That clips without leaving the polynomials."""
    is_listed: bool = False
    """Whether its entries are written out one by one. A sum over it is written out too."""
    cuts: tuple[Node, ...] = ()
    """Where one array ends and the next starts, if they are joined at places that move. A sum takes each in turn."""
    gap: "Gap | None" = None
    """If it is a longer axis without one place. A sum runs over that axis, and so is the total less one term."""

    @property
    def length(self) -> Node:
        return positions.minus(self.stop, self.start)

    @property
    def dim(self) -> int | None:
        """The dimension of this length, if there is one."""
        length = positions.length_of(self.length)
        return None if length is None else length.dim

    @property
    def has_dim(self) -> bool:
        return not (self.is_listed or self.cuts or self.gap) and self.dim is not None

    @property
    def is_full(self) -> bool:
        return scalars.integer_value(self.start) == 0 and isinstance(self.stop, e.Size) and not (self.cuts or self.gap)


@dataclass(frozen=True, eq=False)
class Gap:
    """A place of an axis that is left out. Entry p of the rest is at p + [p ≥ place] of the whole."""

    whole: Interval
    place: Node

    @property
    def rest(self) -> Interval:
        return Interval(scalars.ZERO, positions.plus(self.whole.length, -1), self.whole.home, gap=self)

    def loop(self) -> tuple[Clauses, Node]:
        """Over the whole, with the position among the rest."""
        ((clauses, own),) = loops_along(self.whole)
        is_past = scalars.less(self.place, own)
        notes.current().past_gaps[is_past] = self.place, own
        test = scalars.equal(*(positions.plus(each, self.whole.start) for each in (own, self.place)))
        return (*clauses, scalars.negation(test)), scalars.subtract(own, is_past)

    def in_loop(self, position: Node) -> Node | None:
        """The position along the whole, if this one comes from a `loop` around the same place."""
        found = _before_gap(position)
        return found[1] if found and positions.are_equal(found[0], self.place) else None

    def in_whole(self, position: Node) -> Node:
        if (own := self.in_loop(position)) is not None:
            return own
        return positions.plus(position, positions.settle_condition(scalars.at_most(self.place, position)))


@dataclass(frozen=True, eq=False)
class Product:
    """Several axes as one, with the last running fastest. For the lengths m and q, a position is `i * q + j`."""

    factors: tuple[Interval, ...]
    is_guessed: bool = False
    """Whether it was made from a length, as in `eye(m * q)`, which does not tell the order of the factors."""

    @property
    def lengths(self) -> list[Node]:
        return [factor.length for factor in self.factors]

    @property
    def length(self) -> Node:
        return scalars.multiply(self.lengths)


@dataclass(frozen=True, eq=False)
class Selection:
    """An axis with one entry for each iteration of some loops. An entry has no position: a `Pick` asks for it."""

    branches: tuple[Clauses, ...]


@dataclass(frozen=True, eq=False)
class Pick(Node):
    """An entry of a `Selection`. It stands in for a position, and never reaches the graph."""

    branch: int
    variables: tuple[e.Variable | Node, ...] = field(repr=False)

    def _children(self) -> tuple[Node, ...]:
        return ()


Axis: TypeAlias = Interval | Product | Selection | None
"""None has length 1, as `x[:, None]` makes."""
Axes: TypeAlias = tuple[Axis, ...]

UNORDERED = scalars.ONE
"""A clause in front of a loop whose iterations are not in their true order. With it, `span_of` sees no range."""
UNNUMBERED = "the entries of a filtered list or array have no fixed places. Sum it, loop over it, or use `where`"


def _before_gap(position: Node) -> tuple[Node, Node] | None:
    """For a position that `Gap.loop` gave: the place left out, and the position along the whole."""
    known = notes.current().past_gaps
    for term in positions.form(position).terms if known else ():
        if isinstance(term, Node) and term in known:
            is_plain = positions.form(position) == positions.form(known[term][1]) - positions.form(term)
            return known[term] if is_plain else None
    return None


def same_place(first: Node, second: Node) -> Node:
    """The condition that two positions along axes of one length are equal, without the gap that both step over."""
    one, other = _before_gap(first), _before_gap(second)
    if one and other and positions.are_equal(one[0], other[0]):
        return scalars.equal(one[1], other[1])
    if isinstance(first, Pick) and isinstance(second, Pick) and first.branch == second.branch:
        pairs = list(zip(first.variables, second.variables, strict=True))
        tests = [scalars.equal(a, b) for a, b in pairs if isinstance(a, Node) and isinstance(b, Node)]
        if len(tests) == len(pairs):
            return scalars.conjunction(tests)
    return divisibility.same_position(first, second)


def earlier_place(first: Node, second: Node) -> Node:
    """As `same_place`, the condition that the first lies before the second."""
    one, other = _before_gap(first), _before_gap(second)
    if one and other and positions.are_equal(one[0], other[0]):
        return scalars.less(one[1], other[1])
    return scalars.less(first, second)


def gap_in(clauses: Clauses) -> Gap | None:
    """If they are a loop over a range with fixed ends, and a test that leaves out just one of its values."""
    match clauses:
        case (loop, Node() as test) if (span := span_of((loop,))) and not (span.low.free or span.high.free):
            value = place_left_out(test, span.index)
            if value and scalars.integer_value(positions.within(value, span.low, span.high)) == 1:
                return Gap(Interval(span.low, span.high, span.index.dim), positions.minus(value, span.low))
    return None


def of_dimension(dim: int) -> Interval:
    if dim < MAX_DIMS:
        return Interval(scalars.ZERO, e.Size(dim), dim)
    return between(scalars.ZERO, node_of(Length.of(dim)))


def of_count(count: int) -> Axis:
    return None if count == 1 else Interval(scalars.ZERO, scalars.number(count), 0, is_listed=True)


def between(start: Node, stop: Node) -> Interval:
    """The axis of `range(start, stop)`."""
    if scalars.integer_value(start) == 0:
        stop = positions.strip_positive_part(stop)
    integers = {dim for _, dim in notes.current().signature.integers}
    slopes = positions.form(stop).offset.slopes
    homes = [dim for dim, slope in enumerate(slopes) if slope > 0]
    for part in (part for end in (stop, start) for part in reversed(postorder([end]))):
        if isinstance(part, e.Size | Index | e.Image):
            homes.append(part.shuffle.dim if isinstance(part, e.Image) else part.dim)
    declared = sorted((dim for dim in homes if dim < MAX_DIMS), key=lambda dim: dim in integers)
    fixed = [dim for dim in homes if is_fixed(dim)]
    if count := scalars.integer_value(positions.minus(stop, start)):
        fixed.append(Length(offset=count).dim)
    return Interval(start, stop, next(iter(declared + fixed), 0))


def of_length(length: Node) -> Axis:
    known = scalars.integer_value(scalars.position(length, "a length"))
    if joined := product_of_length(length):
        return joined
    return between(scalars.ZERO, length) if known is None or keep_loop(known) else of_count(max(known, 0))


def product_of_length(length: Node) -> Product | None:
    """None if the length is linear, or is no product of lengths that are."""
    factors = divisibility.factors_of(length)
    if len(factors) < 2 or positions.length_of(length) is not None:
        return None
    joined = product_of([between(scalars.ZERO, factor) for factor in factors])
    return joined and Product(joined.factors, is_guessed=True)


def product_of(axes: Sequence[Axis]) -> Product | None:
    """These axes as one. None unless each has a length such as n or n - 1 at all sizes."""
    factors = []
    for axis in split_axes([axis for axis in axes if axis]):
        if not isinstance(axis, Interval) or axis.needs or axis.cuts or axis.gap or axis.dim is None:
            return None
        if not positions.is_at_least(axis.length) or scalars.integer_value(axis.length) == 0:
            return None
        factors.append(axis)
    return Product(tuple(factors))


def split_axes(axes: Sequence[Axis]) -> Axes:
    """With each product replaced by its factors."""
    return tuple(each for axis in axes for each in (axis.factors if isinstance(axis, Product) else [axis]))


def split_places(axes: Sequence[Axis], places: Sequence[Node]) -> list[Node]:
    """From positions along the axes to those along `split_axes(axes)`."""
    return [
        part
        for axis, place in zip(axes, places, strict=True)
        for part in (divisibility.split_position(place, axis.lengths) if isinstance(axis, Product) else [place])
    ]


def join_places(axes: Sequence[Axis], places: Sequence[Node]) -> list[Node]:
    """Undoes `split_places`."""
    parts = iter(places)
    return [
        divisibility.join_position([*islice(parts, len(axis.factors))], axis.lengths)
        if isinstance(axis, Product)
        else next(parts)
        for axis in axes
    ]


def suggest_product(first: Sequence[Node], second: Sequence[Node]) -> str:
    """For two products of lengths that should be equal: note each dimension that may be a run of the other's factors.

    It returns advice for a message, which may be empty.
    """
    known, advice = notes.current(), ""
    for own, others in permutations(divisibility.without_common(first, second)):
        lengths = [None if scalars.integer_value(each) == -1 else positions.length_of(each) for each in others]
        dims = [each.dim if each and (each.dim < MAX_DIMS or is_fixed(each.dim)) else None for each in lengths]
        runs = [tuple(dims[start:stop]) for start, stop in combinations(range(len(dims) + 1), 2) if stop > start + 1]
        for size, run in ((size, run) for size in own if isinstance(size, e.Size) for run in runs):
            holder = next((each for each in known.signature.inputs if size.dim in each.shape), None)
            if holder and run.count(None) < 2:
                known.splits.append(notes.Split(size.dim, run))
                if len(run) == len(dims):
                    advice = _advise_product(holder, size.dim, run)
    return advice


def _advise_product(holder: Input, dim: int, factors: Sequence[int | None]) -> str:
    signature = notes.current().signature
    names = list(signature.dims)
    names[dim] = "*".join("rest" if each is None else Length.of(each).as_python(signature.dims) for each in factors)
    declaration = replace(signature, dims=tuple(names)).with_axes(holder)
    return f". If {signature.dims[dim]} is a product, declare it so, as in {declaration}"


def keep_loop(count: int) -> bool:
    """Whether a loop of this fixed length stays a loop. If so, that is noted for `read_keeping_loops`."""
    known = notes.current()
    if count > known.longest_unrolled:
        known.kept_lengths.add(count)
    return count in known.kept_lengths


def suggest_unrolling(position: Node) -> None:
    """Note that the algebra would do better with each value of this position than with its loop, if that is fixed."""
    indices = [each for each in position.free if isinstance(each, Index)]
    if indices and all(is_fixed(each.dim) for each in indices):
        notes.current().used.add("unrolling helps")


def as_interval(axis: Axis) -> Interval:
    """The axis, for an operation that needs the places of its entries."""
    if isinstance(axis, Selection):
        raise Fault(UNNUMBERED)
    if isinstance(axis, Product):
        if positions.length_of(axis.length) is None:
            raise Fault(f"this is not read along an axis of {describe(axis)}. Split it first, with reshape")
        return between(scalars.ZERO, axis.length)
    return axis or Interval(scalars.ZERO, scalars.ONE, 0, is_listed=True)


def without_clipping(axis: Axis) -> Interval:
    """The same axis, at the sizes where it is not clipped, which become conditions of the formula."""
    interval = as_interval(axis)
    if interval.needs and all(map(positions.require, interval.needs)):
        return Interval(positions.simplify(interval.start), positions.simplify(interval.stop), interval.home)
    return interval


def sure_length(axis: Axis) -> Node:
    """Its length, to add to others: at the sizes where that is not negative, which become conditions of the formula."""
    length = without_clipping(axis).length
    if not positions.require(length):
        raise Fault("the length of a part that is joined here may be negative. Write its ends with max and min")
    return length


def detach_axis(axis: Axis, variables: Sequence[e.Variable]) -> Axis:
    """An axis of the same length, for use outside the loops that bind these variables."""
    if isinstance(axis, Product) and _depends_on(axis, variables):
        return product_of([detach_axis(factor, variables) for factor in axis.factors])
    if isinstance(axis, Interval) and _depends_on(axis, variables):
        if not axis.length.free.isdisjoint(variables):
            axis = without_clipping(axis)
        if axis.length.free.isdisjoint(variables):
            return axis if axis.is_listed else Interval(scalars.ZERO, axis.length, axis.home)
    if _depends_on(axis, variables):
        raise Fault("these arrays differ in length from one iteration of the loop to the next. Sum each of them first")
    return axis


def _depends_on(axis: Axis, variables: Sequence[e.Variable]) -> bool:
    if isinstance(axis, Product):
        return any(_depends_on(factor, variables) for factor in axis.factors)
    if isinstance(axis, Selection):
        parts = [fold_clauses(clauses, scalars.ONE) for clauses in axis.branches]
    else:
        parts = [axis.start, axis.stop, *axis.needs, *axis.cuts] if axis else []
        parts += [axis.gap.place] if axis and axis.gap else []
    return any(not part.free.isdisjoint(variables) for part in parts)


def substitute_axis(axis: Axis, replacements: Replacements) -> Axis:
    """The axis at other values of the variables around it."""
    if not _depends_on(axis, list(replacements)) or axis is None:
        return axis
    if isinstance(axis, Product):
        return Product(tuple(as_interval(substitute_axis(factor, replacements)) for factor in axis.factors))
    if isinstance(axis, Selection):
        return Selection(tuple(clauses for clauses, _ in copy_loops(axis.branches, replacements)))
    if axis.gap:
        return replace(axis.gap, place=evaluate_at(axis.gap.place, replacements)).rest
    start, stop, *needs = (evaluate_at(each, replacements) for each in (axis.start, axis.stop, *axis.needs))
    return Interval(start, stop, axis.home, tuple(needs), is_listed=axis.is_listed)


def common_axis(first: Axis, second: Axis) -> Axis:
    """One axis that stands for both, or None if their lengths may differ."""
    if first is second:
        return first
    if isinstance(first, Interval) and isinstance(second, Interval):
        if not _are_as_long(first, second):
            first, second = without_clipping(first), without_clipping(second)
        if not _are_as_long(first, second):
            return None
        return max(
            first, second, key=lambda axis: (axis.is_listed, bool(axis.cuts or axis.gap), axis.is_full, not axis.needs)
        )
    if isinstance(first, Selection) and isinstance(second, Selection):
        return first if are_alike(first.branches, second.branches) else None
    if isinstance(first, Interval | Product) and isinstance(second, Interval | Product):
        return _common_product(first, second)
    return None


def _common_product(*pair: Interval | Product) -> Product | None:
    """Where the factors come in another order, the other array is read at quotients and remainders."""
    first, second = (axis.lengths if isinstance(axis, Product) else [without_clipping(axis).length] for axis in pair)
    if divisibility.are_equal_products(scalars.multiply(first), scalars.multiply(second)):
        return min((axis for axis in pair if isinstance(axis, Product)), key=lambda axis: axis.is_guessed)
    if advice := suggest_product(first, second):
        raise Fault(f"shape mismatch: an axis of {describe(pair[0])} meets one of {describe(pair[1])}{advice}")
    return None


def _are_as_long(first: Interval, second: Interval) -> bool:
    one, other = first.length, second.length
    return positions.are_equal(one, other) or positions.are_equal(
        positions.positive_part(one), positions.positive_part(other)
    )


def describe(axis: Axis) -> str:
    if isinstance(axis, Product):
        return "*".join(f"({each})" if " " in each else each for each in map(describe, axis.factors))
    if not isinstance(axis, Interval):
        return "some" if axis else "1"
    length = positions.length_of(axis.length)
    return "a varying length" if length is None else length.as_python(notes.current().signature.dims)


def fresh_index(axis: Axis) -> Node:
    """A new variable that stands for any one entry. For a product, a position in several."""
    if isinstance(axis, Product):
        return divisibility.join_position([*map(fresh_index, axis.factors)], axis.lengths)
    if not isinstance(axis, Interval):
        return Pick(0, variables_of(axis.branches[0])) if axis and axis.branches else scalars.ZERO
    dim = axis.dim
    return positions.new_index(scalars.ZERO, axis.length, axis.home if dim is None else dim)


def loops_along(axis: Axis) -> list[tuple[Clauses, Node]]:
    """Loops over new variables that visit each entry once, with that entry's position.

    The axis of `x[1:]` gives one loop, `for i in range(1, n)`, and the position i − 1.
    """
    if axis is None:
        return [((), scalars.ZERO)]
    if isinstance(axis, Product):
        return [(clauses, divisibility.join_position(at, axis.lengths)) for clauses, at in loop_nests(axis.factors)]
    if isinstance(axis, Selection):
        copies = [clauses for clauses, _ in copy_loops(axis.branches, {})]
        return [(clauses, Pick(place, variables_of(clauses))) for place, clauses in enumerate(copies)]
    if axis.is_listed:
        return [((), scalars.number(place)) for place in range(scalars.integer_value(axis.length) or 0)]
    if axis.gap:
        return [axis.gap.loop()]
    if axis.cuts:
        parts = [Interval(low, high, axis.home) for low, high in pairwise((axis.start, *axis.cuts, axis.stop))]
        return [(loop, positions.plus(place, part.start)) for part in parts for loop, place in loops_along(part)]
    start, stop = positions.simplify(axis.start), positions.simplify(axis.stop)
    clauses: Clauses
    if scalars.integer_value(start) == 0 and isinstance(stop, e.Size):
        index = positions.new_index(start, stop, stop.dim)
        clauses = (e.Tuples((index,)),)
    elif axis.ends is not None:
        index, (low, high) = positions.new_index(scalars.ZERO, e.Size(axis.home), axis.home), axis.ends
        clauses = (e.Tuples((index,)),)
        clauses += (scalars.negation(scalars.less(index, low)),) if low else ()
        clauses += (scalars.less(index, high),) if high else ()
    else:
        index = positions.new_index(start, stop, axis.home)
        clauses = (e.Range(index, start, stop),)
    return [(clauses, node_of(positions.form(index) - positions.form(axis.start)))]


def loop_nests(axes: Axes) -> list[tuple[Clauses, tuple[Node, ...]]]:
    found: list[tuple[Clauses, tuple[Node, ...]]] = [((), ())]
    for axis in axes:
        found = [((*outer, *inner), (*at, place)) for outer, at in found for inner, place in loops_along(axis)]
    return found


def span_of(clauses: Clauses) -> e.Range | None:
    """If the clauses are one loop over a range: that range."""
    match clauses:
        case (e.Range() as binder,):
            return binder
        case (e.Tuples((index,)),):
            return e.Range(index, scalars.ZERO, of_dimension(index.dim).stop)
    return None


def guards_of(clauses: Clauses) -> list[Node]:
    """The indices and conditions of the clauses. A loop over masks or permutations gives an index with no range."""
    conditions = [clause for clause in clauses if isinstance(clause, Node)]
    return [
        *(each if isinstance(each, Index) else Index(0) for each in variables_of(clauses)),
        *conditions,
    ]


def sum_loop(binder: e.Binder, body: Node) -> Node:
    """A fixed number of equal terms is a product, however many they are."""
    if isinstance(binder, e.Range) and binder.index not in body.free:
        low, high = map(scalars.integer_value, (binder.low, binder.high))
        if low is not None and high is not None and low < high:
            return scalars.multiply((scalars.number(high - low), body))
    return e.sum_over(binder, body)


def fold_clauses(clauses: Clauses, body: Node, total: Callable[[Any, Node], Node] = sum_loop) -> Node:
    """The sum of the body over these loops."""
    for clause in reversed(clauses):
        body = scalars.where(clause, body) if isinstance(clause, Node) else total(clause, body)
    return body


def sum_along(axes: Axes, term: Callable[[Sequence[Node]], Node]) -> Node:
    return scalars.add(fold_clauses(clauses, term(at)) for clauses, at in loop_nests(axes))


def closed_form_sum(binder: e.Binder, body: Node) -> Node:
    """The sum, in closed form where the body does not depend on the binder."""
    if not body.free.isdisjoint(e.bound_by(binder)):
        return e.sum_over(binder, body)
    if isinstance(binder, e.Range):
        count = positions.minus(binder.high, binder.low)
        if not positions.is_at_least(count):
            return e.sum_over(binder, body)
    elif isinstance(binder, e.Choice):
        count = e.sum_over(binder, scalars.ONE)
        if binder.order in ("distinct", "increasing"):  # a mean needs items to choose
            positions.require(node_of(Length.of(binder.dim) - binder.count))
    elif isinstance(binder, e.Shuffle):
        count = scalars.factorial(e.Size(binder.dim))
    elif isinstance(binder, e.Tuples):
        size = len(binder.indices)
        count = scalars.falling(node_of(Length.of(binder.indices[0].dim)), size)
        count = scalars.divide(count, scalars.factorial(scalars.number(size))) if binder.increasing else count
    elif binder.law == "values":
        count = scalars.power(scalars.number(len(binder.values)), scalars.multiply(map(e.Size, binder.shape)))
    else:
        return body
    return scalars.multiply((count, body))


def count(axis: Axis) -> Node:
    """The number of entries, as a factor."""
    if isinstance(axis, Product) or (isinstance(axis, Interval) and (axis.cuts or axis.gap)):
        return axis.length
    return scalars.add(fold_clauses(clauses, scalars.ONE, closed_form_sum) for clauses, _ in loops_along(axis))


def length(axis: Axis) -> Node:
    """The number of entries, as a position if it can be one."""
    found = positions.positive_part(axis.length) if isinstance(axis, Interval) and axis.ends is None else count(axis)
    notes.current().paid.add(found)  # an array knows its length
    return found
