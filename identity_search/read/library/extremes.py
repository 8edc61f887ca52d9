"""The largest and the smallest entry of an array or a loop."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.substitution import Clauses, Reads
from identity_search.ir.monoids import MAX, MIN, Monoid
from identity_search.read import notes, positions
from identity_search.read.evaluation import copy_loops, evaluate_at
from identity_search.read.values import arrays, items
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, Tensor
from identity_search.read.values.axes import Axes
from identity_search.read.values.items import AxisNumbers, Item, numeric


def extreme(side: Monoid, x: Numeric, axis: AxisNumbers = None, keepdims: bool = False) -> Numeric:
    def fold(axes: Axes, term: Reads) -> Node:
        axes = tuple(replace(axis, cuts=()) if isinstance(axis, ax.Interval) else axis for axis in axes)
        parts = [over_loops(side, clauses, term(at)) for clauses, at in ax.loop_nests(axes)]
        if not parts or (len(parts) > 1 and any(isinstance(axis, ax.Selection) for axis in axes)):
            raise Fault(f"a part of what this {side.name} runs over may be empty. Take it over one loop or one array")
        return reduce(partial(scalars.call, side.operator), parts)

    return arrays.reduce_axes(x, axis, keepdims, fold)


def over_loops(side: Monoid, clauses: Clauses, body: Node) -> Node:
    """The max or min of the body. It runs over full dimensions: what the loops skip gets a value that cannot win."""
    assert side.selects, "any other monoid would count the skipped and the repeated entries"
    if body.is_complex:
        raise Fault(f"{side.name} is taken of complex numbers here. Take their abs, real or imag first")
    test: Node
    spans = [clause for clause in clauses if isinstance(clause, e.Range)]
    own = [span.index for span in spans]
    windows = [window for span in spans if (window := _window(span, own))]
    if windows and len(windows) == len(clauses):
        steps, places = zip(*windows, strict=True)
        body = evaluate_at(body, dict(zip(own, places, strict=True)))
        indices, test = list(steps), scalars.ONE
    else:
        indices, test = _over_full_dimensions(clauses)

    def over_all(monoid: Monoid, value: Node) -> Node:
        ((copies, inside),) = copy_loops([tuple(e.Tuples((index,)) for index in indices)], {})
        value = evaluate_at(value, inside)
        for copy in reversed(copies):
            assert isinstance(copy, e.Tuples)
            notes.current().ranges.pop(copy.indices[0], None)
            value = e.Reduction(monoid, copy, value)
        return value

    if scalars.integer_value(test) == 1:
        return over_all(side, body)
    loser = over_all(MIN if side == MAX else MAX, scalars.where(test, body))
    return over_all(side, scalars.choice(test, body, loser))


def _window(span: e.Range, own: Sequence[e.Index]) -> tuple[e.Index, Node] | None:
    """For a slice, or a range that slides with an outer index, an index along its length, and the position.

    Where the range is clipped, the position stays at its end, and a repeated entry changes no extreme.
    """
    for low, high in itertools.product(*e.ends_of(span)):
        is_unclipped = low is span.low and high is span.high
        slides = (low.free or is_unclipped) and (span.low.free | span.high.free).isdisjoint(own)
        if slides and (length := positions.length_of(positions.minus(high, low))):
            step = e.Index(length.dim)
            place = scalars.add((low, step))
            if low is not span.low:
                place = scalars.call("maximum", place, span.low)
            if high is not span.high:
                place = scalars.call("minimum", place, positions.plus(span.high, -1))
            return step, place
    return None


def _over_full_dimensions(clauses: Clauses) -> tuple[list[e.Index], Node]:
    indices: list[e.Index] = []
    tests = []
    for clause in clauses:
        if isinstance(clause, Node):
            tests.append(clause)
        elif isinstance(clause, e.Tuples):
            indices += clause.indices
            for place, index in enumerate(clause.indices):
                for earlier in clause.indices[:place]:
                    differ = scalars.negation(scalars.equal(earlier, index))
                    tests.append(scalars.less(earlier, index) if clause.increasing else differ)
        elif isinstance(clause, e.Range) and _stays_in_dimension(clause):
            indices.append(clause.index)
            tests += [scalars.negation(scalars.less(clause.index, clause.low)), scalars.less(clause.index, clause.high)]
        else:
            raise Fault("max and min run over indices that stay inside a dimension. Loop over range(n), with an `if`")
    return indices, scalars.conjunction(tests)


def _stays_in_dimension(span: e.Range) -> bool:
    stop = ax.of_dimension(span.index.dim).stop
    return positions.require(span.low) and positions.require(scalars.subtract(stop, span.high))


def python_extreme(
    side: Monoid, x: Item, *others: Numeric, axis: AxisNumbers = None, keepdims: bool = False
) -> Numeric:
    """Of several numbers, or of one array or loop."""
    if others:
        return reduce(partial(scalars.call, side.operator), map(items.scalar, (x, *others)))
    if len(arrays.axes_of(numeric(x))) > 1 and (notes.current().is_function or not isinstance(x, Tensor)):
        raise Fault(f"Python's {side.name} compares single numbers. Write np.{side.name}")
    return extreme(side, numeric(x), axis, keepdims)


def spread(x: Numeric, axis: AxisNumbers = None, *, keepdims: bool = False) -> Numeric:
    return arrays.subtract(extreme(MAX, x, axis, keepdims), extreme(MIN, x, axis, keepdims))
