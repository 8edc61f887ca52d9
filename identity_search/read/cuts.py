"""Results with a length such as n // 2 + 1, which is no dimension.

The formula has a longer axis, with zeros past that length, and its code cuts them off.
"""

from collections.abc import Sequence

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.linear import node_of, terms_in
from identity_search.ir.length import Length
from identity_search.ir.signature import Cut
from identity_search.read import notes, positions
from identity_search.read.values import arrays
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric


def pad_to_dimensions(value: Numeric) -> tuple[Numeric, tuple[Cut, ...]]:
    cuts = []
    for number, axis in enumerate(arrays.axes_of(value)):
        if isinstance(axis, ax.Interval) and (cut := _cut_of(number, ax.without_clipping(axis).length)):
            value = _padded(value, cut)
            cuts.append(cut)
    return value, tuple(cuts)


def _cut_of(axis: int, length: Node) -> Cut | None:
    form = positions.form(length)
    match terms_in(form):
        case [(e.Quotient(left, e.Constant(value)), 1 | -1 as sign)] if value > 1 and (
            top := positions.length_of(left)
        ):
            divisor = int(value)
            whole = (top if sign > 0 else -top + divisor - 1) + form.offset * divisor
            if positions.length_of(node_of(whole)) and positions.require(node_of(whole)):
                return Cut(axis, whole, divisor)
    return None


def _padded(value: Numeric, cut: Cut) -> Numeric:
    """To a declared dimension, if one is long enough."""
    count, axes = e.Quotient(node_of(cut.length), scalars.number(cut.divisor)), arrays.axes_of(value)
    declared = (Length.of(dim) for dim, slope in enumerate(cut.length.slopes) if slope > 0)
    longer = next((each for each in declared if positions.is_at_least(node_of(each), count)), cut.length)

    def at(indices: Sequence[Node]) -> Node:
        is_inside = scalars.less(scalars.multiply((scalars.number(cut.divisor), indices[cut.axis])), last)
        with notes.under_guards(is_inside):
            return scalars.where(is_inside, arrays.entry(value, indices))

    last = node_of(cut.length - cut.divisor + 1)
    return arrays.view(tuple(arrays.with_item(axes, cut.axis, ax.of_dimension(longer.dim))), at)
