"""The numbers that a loop of a fixed length compares an input with. Random samples would seldom hold them.

In `[sum(g == b) for b in range(256)]` they are 0 to 255, and in `x < 0.5 * b` they are the edges of the bins.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Formula
from identity_search.ir.formula.substitution import substitute
from identity_search.ir.graph import postorder
from identity_search.ir.length import Length, is_fixed
from identity_search.ir.target import OutOfReach, Undefined
from identity_search.verify.oracles.reference import reference_value

_MOST_LABELS = 5000
"""Of one loop. No sample that is within reach has room for more."""


def compared_labels(formula: Formula) -> Iterator[Fraction]:
    nodes = postorder([formula.body])
    binders = (node.binder for node in nodes if isinstance(node, e.Reduction))
    starts = {each.index: each.low for each in binders if isinstance(each, e.Range) and not each.low.free}
    sides = (side for node in nodes if isinstance(node, e.Comparison) and node.has_input for side in node.children)
    for side in sides:
        match [*side.free]:
            case [e.Index(dim) as index] if is_fixed(dim) and not side.has_input:
                step = e.Index(Length(offset=min(Length.of(dim).offset, _MOST_LABELS)).dim)
                body = substitute(side, {index: scalars.add((starts.get(index, scalars.ZERO), step))})
                with suppress(Undefined, OutOfReach):
                    values = reference_value(replace(formula, axes=(step,), body=body), (), formula.signature.least)
                    yield from (label for value in values if (label := value.as_fraction()) is not None)
