"""Whether a part keeps its value when one number c is added to every entry of an input, judged from how it is written.

An expansion shows that only where each count cancels with its reciprocal, and the count of a clipped window, of a group
or of a sum of weights does not. Here the derivative by c is taken through the graph, and that of a mean is 1.
"""

from functools import cache

from identity_search.algebra.atoms import Part
from identity_search.algebra.guards import Guarded
from identity_search.ir import monoids
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.bounds import Bounds
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.linear import node_of
from identity_search.ir.formula.substitution import are_alike
from identity_search.ir.length import Length
from identity_search.ir.signature import Signature


class _NotLinear(Exception):
    """A node changes with c, and not at a fixed rate."""


def ignores_shift(part: Part, position: int, signature: Signature) -> bool:
    """For the input at this position, wherever the part is read. False proves nothing."""

    ranges = {index: (node_of(start), node_of(start + Length.of(dim))) for index, dim, start in part.axes}
    bounds = Bounds(signature, ranges)

    @cache
    def rate(node: Node) -> Node | None:
        """The derivative by c, or None where that is zero."""
        if type(node) is e.Entry and node.array == position:
            return scalars.ONE
        moving = [(child, own) for child in node.children if (own := rate(child))]
        match node, moving:
            case _, []:
                return None
            case e.Add(), _:
                total = scalars.add(own for _, own in moving)
                return None if scalars.integer_value(total) == 0 else total
            case e.Mul(), [(factor, own)]:
                return _product(own, [each for each in node.factors if each is not factor], bounds)
            case e.Where(), [(child, own)] if child is not node.condition:
                return scalars.where(node.condition, own)
            case e.Reduction(monoids.SUM), [(child, own)] if child is node.body:
                return e.sum_over(node.binder, own)
            case e.Entry() | e.Array(), [(_, e.Constant() as own)]:
                return own
            case e.Less() | e.Equal(), [(_, e.Constant(left)), (_, e.Constant(right))] if left == right:
                return None
        raise _NotLinear

    try:
        return rate(part.node) is None
    except _NotLinear:
        return False


def _product(rate: Node, others: list[Node], bounds: Bounds) -> Node:
    """The rate times the other factors, where a sum cancels with the reciprocal of its own value."""
    for place, other in enumerate(others):
        divisor = other.body if isinstance(other, Guarded) else other
        if e.is_sum(rate) and isinstance(divisor, e.Inverse) and _adds_up_to(rate, divisor.value, bounds):
            return scalars.multiply([*others[:place], *others[place + 1 :]])
    return scalars.multiply([*others, rate])


def _adds_up_to(total: e.Reduction, value: Node, bounds: Bounds) -> bool:
    if are_alike(((total,),), ((value,),)):
        return True
    if (
        scalars.integer_value(total.body) != 1
        or not isinstance(span := total.binder, e.Range)
        or not e.is_position(value)
    ):
        return False
    excess = bounds.form(span.high) - bounds.form(span.low) - bounds.form(value)
    return all(map(bounds.proves, (bounds.form(value), excess, -excess)))
