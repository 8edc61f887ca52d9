"""Loops over the distinct values of an array, each of which is read at the place where it first occurs.

`for c in np.unique(g): out[g == c] = f(c)` writes entry i in one iteration at most, and there c is g[i]. So the loop
drops out, and the entry is `f(g[i])` if g[i] is among the values.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.folds import are_same
from identity_search.ir.formula.substitution import Clause, Clauses, variables_of
from identity_search.read import positions
from identity_search.read.evaluation import copy_loops, evaluate_at
from identity_search.read.values import axes as ax


class _Loop(NamedTuple):
    """One that visits each value of the key once."""

    binder: Clause
    place: e.Index
    key: Node
    rest: Clauses
    """The clauses of its nest other than the binder and the test for a first occurrence."""

    def labels_in(self, clauses: Sequence[Clause]) -> dict[Clause, Node]:
        """The conditions that set the key equal to something that the loop does not move, each with that side."""
        return {
            clause: other
            for clause in clauses
            if isinstance(clause, e.Equal)
            for own, other in (clause.children, clause.children[::-1])
            if are_same(own, self.key) and self.place not in other.free
        }


def earlier_repeats(condition: Clause) -> tuple[e.Range, Node] | None:
    """If it tests that no earlier entry has some value: the range of those entries, and the value."""
    match condition:
        case e.Equal(e.Reduction(binder=e.Range() as earlier, body=e.Equal(entry, key)) as count, e.Constant(0)):
            is_own = earlier.index not in key.free and are_same(evaluate_at(entry, {earlier.index: earlier.high}), key)
            if e.is_sum(count) and is_own and entry.has_input and entry.free.isdisjoint(earlier.high.free):
                return earlier, key
    return None


def pin_value(clauses: Clauses, body: Node) -> tuple[Clauses, Node]:
    """The same sum without a loop over distinct values, if a condition picks one value and nothing reads its place."""
    if (loop := _distinct_loop(clauses)) is None:
        return clauses, body
    for condition, label in loop.labels_in(loop.rest).items():
        rest = tuple(each for each in loop.rest if each is not condition)
        keys = _keys_in(ax.fold_clauses(rest, body, e.sum_over), loop)
        if keys is not None and (label.free | loop.key.free).isdisjoint(variables_of(rest)):
            ((kept, inside),) = copy_loops([rest], dict.fromkeys(keys, label))
            ((search, at),) = copy_loops([(loop.binder,)], {})
            count = ax.fold_clauses(search, scalars.equal(evaluate_at(loop.key, at), label))
            return (scalars.less(scalars.ZERO, count), *kept), evaluate_at(body, inside)
    return clauses, body


def stay_in_groups(outer: Clauses, uses: Sequence[tuple[Clauses, tuple[Node, ...]]]) -> bool:
    """Whether the loop is over distinct values, and all these entries of an array have that value as their label.

    Each use has its clauses inside the loop, and its place. No entry then belongs to two iterations.
    """
    loops = [_distinct_loop((*outer, *clauses)) for clauses, _ in uses]
    first, (clauses, place) = loops[0], uses[0]
    if first is None or variables_of(outer) != (first.place,):
        return False
    inner = set(variables_of(clauses))

    def has_label(label: Node, loop: _Loop | None, at: tuple[Node, ...]) -> bool:
        own = evaluate_at(label, {old: new for old, new in zip(place, at, strict=True) if old in inner})
        is_same = loop is not None and loop.place is first.place and are_same(loop.key, first.key)
        return is_same and any(are_same(own, each) for each in first.labels_in(loop.rest if loop else ()).values())

    labels = (each for each in first.labels_in(first.rest).values() if _is_function_of(each, place, inner))
    return any(all(has_label(label, loop, at) for loop, (_, at) in zip(loops, uses, strict=True)) for label in labels)


def _is_function_of(label: Node, place: Sequence[Node], inner: set[e.Variable]) -> bool:
    """Whether an entry has the same label in every iteration."""
    return (label.free & inner) <= set(place) and not any(isinstance(each, e.LoopState) for each in label.free)


def _distinct_loop(clauses: Clauses) -> _Loop | None:
    flat = [part for each in clauses for part in (scalars.conjuncts(each) if isinstance(each, Node) else [each])]
    tests = {each: found for each in flat if (found := earlier_repeats(each))}
    for binder in flat:
        for test, (earlier, key) in tests.items() if (span := ax.span_of((binder,))) else ():
            assert span
            steps = positions.minus(span.index, span.low)
            is_steady = not any(isinstance(each, e.LoopState) for each in key.free)
            if is_steady and positions.are_equal(positions.minus(earlier.high, earlier.low), steps):
                return _Loop(binder, span.index, key, tuple(each for each in flat if each not in (binder, test)))
    return None


def _keys_in(root: Node, loop: _Loop) -> frozenset[Node] | None:
    """The parts that are written like the key. None if the loop's index is read in another way too."""

    @cache
    def parts(node: Node) -> frozenset[Node]:
        if loop.place not in node.free:
            return frozenset()
        if node is loop.place or are_same(node, loop.key):
            return frozenset([node])
        return frozenset().union(*map(parts, (*node.children, *filter(None, [node.spelling]))))

    return None if loop.place in parts(root) else parts(root)
