"""Casts between floats in a formula that has been read.

In `(t[:, None] - t).float().sum()` the cast costs each term one rounding, like any step in float32, and is dropped so
that the sum can be taken apart. In `x.float() == y` it decides the result, and stays.
"""

from fractions import Fraction

from identity_search.ir.elementary import SIGNIFICANT_BITS
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.number_kinds import casts_in_values
from identity_search.ir.graph import postorder, transform


def round_constant(value: Fraction, dtype: str) -> Fraction:
    """To the nearest float of this dtype, whose range is taken to hold it."""
    size = abs(value)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    unit = Fraction(2) ** (exponent + (size >= Fraction(2) ** exponent) - SIGNIFICANT_BITS[dtype])
    return round(value / unit) * unit


def settle_casts(root: Node, is_widened: bool) -> Node:
    """Drop the casts to float32 that tie indices together, unless they are compared or rounded.

    A constant that is compared with narrow floats is rounded like them, unless they may have been widened again.
    """
    nodes = postorder([root])
    if not any(node.label in SIGNIFICANT_BITS for node in nodes):
        return root
    decisive = set(postorder(node for node in nodes if node.smoothness == "jumps"))

    def change(node: Node, children: list[Node]) -> Node:
        if node.label == "float32" and node not in decisive and len(node.free) > 1 and not _is_input(children[0]):
            return children[0]
        if (
            isinstance(node, e.Comparison)
            and not is_widened
            and len(casts := casts_in_values(e.Add((*children,)))) == 1
        ):
            [dtype] = casts
            children = [
                scalars.number(round_constant(each.value, dtype)) if dtype and isinstance(each, e.Constant) else each
                for each in children
            ]
        return e.with_children(node, children)

    return transform([root], change)[0]


def _is_input(node: Node) -> bool:
    return isinstance(node, e.Entry) and isinstance(node.array, int)
