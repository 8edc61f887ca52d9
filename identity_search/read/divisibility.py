"""Products of sizes, and positions that count in them: what divides what.

For j in range(q), the position `i * q + j` divides by q into i and j. `kept * rest` divides by `kept` into `rest`.
"""

import math
from collections.abc import Sequence

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.linear import node_of, terms_in
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.read import positions


def factors_of(*products: Node) -> list[Node]:
    """`n * m**2` has n, m and m."""
    found = []
    for node in products:
        if isinstance(node, e.Mul | e.Power):
            found += factors_of(*node.children) * (node.exponent if isinstance(node, e.Power) else 1)
        else:
            found.append(node)
    return found


def without_common(first: Sequence[Node], second: Sequence[Node]) -> tuple[list[Node], list[Node]]:
    """Each list of factors, less those that it shares with the other."""
    own, others = list[Node](), list(second)
    for factor in first:
        twin = next((other for other in others if _are_same(factor, other)), None)
        if twin is None:
            own.append(factor)
        else:
            others.remove(twin)
    return own, others


def _are_same(first: Node, second: Node) -> bool:
    if positions.form(first) == positions.form(second):
        return True
    return not (isinstance(first, e.Index) or isinstance(second, e.Index)) and positions.are_equal(first, second)


def exact_quotient(top: Node, bottom: Node) -> Node | None:
    """None unless each factor of `bottom` is one of `top`, or is a number that divides one."""
    above, below = without_common(factors_of(top), factors_of(bottom))
    divisor = scalars.integer_value(scalars.multiply(below))
    numbers = map(scalars.integer_value, above)
    if not divisor or math.prod(number for number in numbers if number is not None) % divisor:
        return None
    return scalars.divide(scalars.multiply(above), scalars.number(divisor))


def are_equal_products(first: Node, second: Node) -> bool:
    return scalars.integer_value(exact_quotient(first, second)) == 1 or positions.are_equal(first, second)


def exact_divmod(position: Node, length: Node) -> tuple[Node, Node] | None:
    """The quotient and the remainder, if they can be written without // and %."""
    form, high, low = positions.form(position), list[Node](), Affine()
    sizes = [(e.Size(dim), slope) for dim, slope in enumerate(form.offset.slopes) if slope]
    for term, times in (*terms_in(form), *sizes):
        part = scalars.multiply((scalars.number(times), term))
        if (quotient := exact_quotient(part, length)) is None:
            low += positions.form(part)
        else:
            high.append(quotient)
    low += form.offset.offset
    likely = _leading_ratio(low.offset, positions.form(length).offset)
    for carry in dict.fromkeys((0, likely, likely + 1, -1)):
        rest = node_of(low - positions.form(length) * carry)
        if positions.is_at_least(rest) and positions.is_at_least(length, scalars.add((rest, scalars.ONE))):
            return positions.plus(*high, carry), rest
    return None


def _leading_ratio(top: Length, bottom: Length) -> int:
    """About how often one goes into the other: 2n − 3 has n − 1 twice."""
    if not bottom.slopes:
        return top.offset // (bottom.offset or 1)
    return dict(enumerate(top.slopes)).get(len(bottom.slopes) - 1, 0) // bottom.slopes[-1]


def split_position(position: Node, lengths: Sequence[Node]) -> list[Node]:
    """As `np.unravel_index`. A negative position has a negative first part."""
    parts = []
    for length in reversed(lengths[1:]):
        exact = exact_divmod(position, length)
        position, part = exact or (scalars.quotient(position, length), scalars.modulo(position, length))
        parts.append(part)
    return [position, *reversed(parts)]


def join_position(parts: Sequence[Node], lengths: Sequence[Node]) -> Node:
    """As `np.ravel_multi_index`."""
    position = parts[0]
    for part, length in zip(parts[1:], lengths[1:], strict=True):
        is_first_row = scalars.integer_value(position) == 0
        position = part if is_first_row else scalars.add((scalars.multiply((position, length)), part))
    return position


def same_position(first: Node, second: Node) -> Node:
    """The condition `first == second`. For `i * q + j` and `k * q + l`, it is `i == k and j == l`."""
    products = [term for term, _ in terms_in(positions.form(first)) if isinstance(term, e.Mul)]
    for length in (factor for term in products for factor in reversed(term.factors) if not factor.free):
        if (one := exact_divmod(first, length)) and (other := exact_divmod(second, length)):
            return scalars.multiply(map(same_position, one, other))
    return scalars.equal(first, second)
