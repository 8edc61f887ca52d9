"""Writes into an array, kept as a list so that a loop can put its own clauses in front of them.

On zeros, `for i in range(n - 1): out[i + 1] = x[i]` is one `Update`. Entry k is then `x[k - 1] if k >= 1 else 0`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.substitution import Clauses, Replacements, variables_of
from identity_search.ir.graph import postorder
from identity_search.read import notes, positions
from identity_search.read.evaluation import copy_loops, evaluate_at
from identity_search.read.values import arrays, distinct, indexing
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, Tensor
from identity_search.read.values.folds import one_by_one

_ALWAYS_DEFINED = (e.Constant, e.Size, e.Index, e.Add, e.Mul, e.Power, e.Comparison, e.Not, e.Where)


@dataclass(frozen=True, eq=False)
class Update:
    """`array[place] = value`, or `+=`, inside some loops. Two iterations of an assignment never name the same entry."""

    clauses: Clauses
    place: tuple[Node, ...]
    value: Node
    adds: bool

    def inside(self, clauses: Clauses) -> "Update":
        return replace(self, clauses=(*clauses, *self.clauses))

    def substitute(self, replacements: Replacements) -> "Update":
        """Over new variables."""
        ((clauses, inside),) = copy_loops([self.clauses], replacements)
        *place, value = (evaluate_at(node, inside) for node in (*self.place, self.value))
        return Update(clauses, tuple(place), value, self.adds)

    @property
    def all_reads(self) -> Node:
        """A node that holds everything that the update reads."""
        return e.Add((*self.place, ax.fold_clauses(self.clauses, self.value)))


def updates_for(array: Tensor, keys: Sequence[indexing.Subscript], value: Numeric, *, adds: bool) -> list[Update]:
    """What `array[keys] = value` does."""
    if any(isinstance(axis, ax.Selection) for axis in array.axes):
        raise Fault(ax.UNNUMBERED)
    _exclude_empty_windows(keys)
    places = [indexing.subscript(each, keys) for each in indexing.coordinates(array.axes)]
    part = arrays.axes_of(places[0])
    shared = arrays.broadcast([places[0], value])
    if sum(map(bool, shared)) > sum(map(bool, part)):
        raise Fault(f"shape mismatch: {arrays.describe(value)} does not fit into {arrays.describe(places[0])}")
    found = [
        Update(clauses, tuple(arrays.entry(place, at) for place in places), arrays.entry(value, at), adds)
        for clauses, at in ax.loop_nests(shared)
    ]
    if any(isinstance(key, Tensor) and key.dtype != "bool" for key in keys):
        at_one_entry = [
            _restrict_to_entry(replace(update, adds=False), array.axes, arrays.fresh_indices(array.axes))
            for update in found
        ]
        if any(variables_of(update.clauses) for update in at_one_entry) or (adds and len(found) > 1):
            raise Fault("these indices may name an entry twice, and NumPy would then write it once. Write a loop")
    return found


def _exclude_empty_windows(keys: Sequence[indexing.Subscript]) -> None:
    """At w = 0, `for i in range(w - 1, n): out[i] = ...` would write the last entry twice. It is read for w >= 1."""
    doubtful = [key for key in keys if isinstance(key, Node) and not positions.is_at_least(key)]
    for _, dim in notes.current().signature.integers:
        with notes.under_guards(scalars.less(scalars.ZERO, e.Size(dim))):
            is_enough = any(map(positions.is_at_least, doubtful))
        if is_enough:
            positions.require(positions.plus(e.Size(dim), -1))
            return


def apply_writes(array: Tensor, updates: Sequence[Update]) -> Tensor:
    """The same memory, with new contents."""

    at = partial(entry_after, array, updates)
    found = arrays.view(array.axes, at) if array.dtype == "bool" else arrays.new_array(array.axes, at, is_costly=True)
    assert isinstance(found, Tensor)
    return replace(found, dtype=array.dtype, memory=array.memory)


def entry_after(array: Tensor, updates: Sequence[Update], indices: Sequence[Node]) -> Node:
    updates = [_restrict_to_entry(update, array.axes, indices) for update in updates]
    updates = [each for each in updates if not any(scalars.integer_value(clause) == 0 for clause in each.clauses)]
    last = max((place for place, each in enumerate(updates) if not each.adds and not each.clauses), default=None)
    value = arrays.entry(array, indices) if last is None else scalars.ZERO
    for update in updates[last:]:
        if not update.adds and scalars.integer_value(value) != 0:
            is_missed = scalars.negation(ax.fold_clauses(update.clauses, scalars.ONE))
            has_loops = bool(variables_of(update.clauses))
            value = scalars.multiply((is_missed, value)) if has_loops else scalars.where(is_missed, value)
        value = scalars.add((value, sum_forwards(update.clauses, update.value)))
    return value


def sum_forwards(clauses: Clauses, body: Node) -> Node:
    """The sum over the loops. One that reads its arrays backwards is reversed."""

    def total(binder: e.Binder, inner: Node) -> Node:
        if scalars.integer_value(inner) == 0:
            return inner
        span = ax.span_of((binder,))
        mirror = span and mirror_of(span.index, inner)
        if not span or not mirror:
            is_count = all(isinstance(part, _ALWAYS_DEFINED) for part in postorder([inner]))  # the loop may be empty
            return ax.closed_form_sum(binder, inner) if is_count else e.sum_over(binder, inner)
        low, high = (positions.plus(mirror, 1, scalars.subtract(scalars.ZERO, end)) for end in (span.high, span.low))
        ((loop, place),) = ax.loops_along(ax.Interval(low, high, span.index.dim))
        back = positions.minus(mirror, scalars.add((place, low)))
        return ax.fold_clauses(loop, evaluate_at(inner, {span.index: back}))

    return scalars.ZERO if scalars.integer_value(body) == 0 else ax.fold_clauses(clauses, body, total)


def mirror_of(index: e.Index, body: Node) -> Node | None:
    """The least c for which every read that the index moves is at c - index, or a fixed distance after that."""
    reads = {
        place
        for node in postorder([body])
        if isinstance(node, e.Entry | e.Previous)
        for place in node.indices
        if index in place.free
    }
    found = [positions.plus(place, index) for place in reads]
    if not found or index in found[0].free or not found[0].free <= body.free:
        return None
    gaps = [scalars.integer_value(positions.minus(each, found[0])) for each in found]
    return None if None in gaps else positions.plus(found[0], min(gap or 0 for gap in gaps))


def _restrict_to_entry(update: Update, axes: ax.Axes, indices: Sequence[Node]) -> Update:
    """The iterations that name this entry. A loop whose index the entry determines becomes a condition."""
    update = replace(update, place=tuple(ax.split_places(axes, update.place))).substitute({})
    if not update.adds:
        update = replace(update, clauses=tuple(part for clause in update.clauses for part in one_by_one(clause)))
    for number, index in enumerate(ax.split_places(axes, indices)):
        gap = positions.minus(update.place[number], index)
        update = _pin_index(update, gap) or replace(
            update, clauses=(*update.clauses, positions.settle_condition(scalars.equal(update.place[number], index)))
        )
    clauses, value = distinct.pin_value(update.clauses, update.value)
    return replace(update, clauses=tuple(each for each in clauses if scalars.integer_value(each) != 1), value=value)


def _pin_index(update: Update, gap: Node) -> Update | None:
    """Where the gap is zero, if that can be solved for the innermost index in it."""
    moving = [place for place, clause in enumerate(update.clauses) if not gap.free.isdisjoint(variables_of((clause,)))]
    span = ax.span_of((update.clauses[moving[-1]],)) if moving else None
    slope = positions.form(gap).terms.get(span.index) if span else None
    if span is None or slope not in (1, -1):
        return None
    value = positions.minus(span.index, scalars.multiply((scalars.number(slope), gap)))
    if span.index in value.free:
        return None
    rest = replace(update, clauses=update.clauses[moving[-1] + 1 :]).substitute({span.index: value})
    return rest.inside((*update.clauses[: moving[-1]], positions.within(value, span.low, span.high)))


def are_apart(loop: Clauses, write: Update, place: Sequence[Node], conditions: Clauses = ()) -> bool:
    """Whether the entry that one iteration of the loop names at `place` is never written by another iteration."""
    other = write.inside(loop).substitute({})
    pairs = list(zip(variables_of(loop), variables_of(other.clauses), strict=False))
    tests = [scalars.equal(*pair) for pair in zip(place, other.place, strict=True)]
    tests += [clause for clause in (*loop, *conditions, *other.clauses) if isinstance(clause, Node)]
    return all(
        isinstance(one, e.Index)
        and isinstance(two, e.Index)
        and positions.excludes([scalars.negation(scalars.equal(one, two)), *tests])
        for one, two in pairs
    )


def stay_in_groups(loop: Clauses, updates: Sequence[Update], state: e.LoopState) -> bool:
    """Whether each iteration reads and writes only the entries with its own label, as `y[g == c] -= ...` does."""

    @cache
    def reads(node: Node) -> frozenset[tuple[Clauses, tuple[Node, ...]]]:
        """Each place, with the conditions under which it is read."""
        if state not in node.free:
            return frozenset()
        if isinstance(node, e.Previous) and node.state is state:
            return frozenset([((), node.indices)])
        if isinstance(node, e.Where):
            return reads(node.condition) | {((node.condition, *tests), place) for tests, place in reads(node.body)}
        return frozenset().union(*map(reads, node.children))

    written = [(update.clauses, update.place) for update in updates]
    if not (written and distinct.stay_in_groups(loop, written)):
        return False
    return distinct.stay_in_groups(loop, [*written, *(use for each in updates for use in reads(each.all_reads))])
