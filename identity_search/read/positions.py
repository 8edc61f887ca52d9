"""Positions as linear forms, simplified by what the loops and conditions around them prove.

Inside `for i in range(n)`, `min(i + 1, n) - i` simplifies to 1.
"""

from collections.abc import Iterable, Iterator

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import node_of, terms_in
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import MAX_SLOPE, Length
from identity_search.read import notes


def new_index(low: Node, high: Node, dim: int) -> Index:
    """A new index, for a binder that keeps it in `range(low, high)`."""
    index = Index(dim)
    notes.current().ranges[index] = (low, high)
    return index


def form(node: Node) -> Affine:
    """Its variables are nodes: indices, and one node for each part that is not linear."""
    return notes.current().form(node)


def plus(*terms: Node | int) -> Node:
    return simplify(scalars.add(scalars.number(term) if isinstance(term, int) else term for term in terms))


def minus(left: Node, right: Node) -> Node:
    return simplify(left if scalars.integer_value(right) == 0 else node_of(form(left) - form(right)))


def simplify(node: Node) -> Node:
    """With like terms collected, and each `max`, `min` and condition resolved where that can be proved."""
    if not node.children:
        return node
    linear = form(node)
    for term, _ in terms_in(linear):
        if (simpler := _resolve_term(term)) is not None:
            return simplify(node_of(linear.substitute(term, form(simpler))))
    return node_of(linear)


def _resolve_term(term: Node) -> Node | None:
    match term:
        case e.Call("maximum" | "minimum", (first, second)):
            for winner, loser in ((first, second), (second, first)):
                larger, smaller = (winner, loser) if term.function == "maximum" else (loser, winner)
                if is_at_least(larger, smaller):
                    return winner
        case e.Where(condition, body) if (known := _known_value(condition)) is not None:
            return body if known else scalars.ZERO
    return None


def length_of(node: Node) -> Length | None:
    """The position as a length, if it is linear in the sizes and holds no index."""
    linear = form(simplify(node))
    return None if linear.terms or any(abs(slope) >= MAX_SLOPE for slope in linear.offset.slopes) else linear.offset


def positive_part(length: Node) -> Node:
    """max(length, 0)."""
    if is_at_least(length):
        return length
    return scalars.where(scalars.negation(scalars.less(length, scalars.ZERO)), length)


def strip_positive_part(length: Node) -> Node:
    """Undoes `positive_part`, for the length of a loop or an axis, where a negative one means empty."""
    match length:
        case e.Where(e.Not(e.Less(inner, e.Constant(0))), body) if inner is body:
            return body
    return length


def wrap_negative(position: Node, length: Node) -> Node:
    """As in Python, a negative position counts from the end."""
    return plus(position, scalars.where(scalars.less(position, scalars.ZERO), length))


def within(position: Node, low: Node, high: Node) -> Node:
    """The condition `low <= position < high`, without the parts that are known."""
    sides = [scalars.negation(scalars.less(position, low)), scalars.less(position, high)]
    return scalars.conjunction(map(settle_condition, sides))


def settle_condition(condition: Node) -> Node:
    """The condition, or its value if that is known."""
    known = _known_value(condition)
    return condition if known is None else scalars.number(int(known))


def _known_value(condition: Node) -> bool | None:
    if isinstance(condition, e.Constant):
        return bool(condition.value)
    if excludes([condition]):
        return False
    return True if excludes([scalars.negation(condition)]) else None


def is_at_least(position: Node, least: Node = scalars.ZERO) -> bool:
    """Whether that can be shown here."""
    return notes.current().proves(form(position) - form(least))


def are_equal(first: Node, second: Node) -> bool:
    return is_at_least(first, second) and is_at_least(second, first)


def excludes(conditions: Iterable[Node]) -> bool:
    """Whether the conditions never all hold here."""
    return notes.current().excludes(conditions)


def require(position: Node) -> bool:
    """Make sure that it is not negative, if need be by a condition on the sizes. False if none will do."""
    claim, known = form(position), notes.current()
    if known.proves(claim):
        return True
    while claim.terms:
        term, times = max(terms_in(claim), key=lambda pair: _nesting(pair[0]))
        if not isinstance(term, Index) or term not in known.ranges:
            return False
        low, high = known.ranges[term]
        claim = claim.substitute(term, form(low) if times > 0 else form(high) - 1)
    if known.proves(-claim - 1):
        return False
    known.conditions[:] = [each for each in known.conditions if each.slopes != claim.offset.slopes]  # it implies those
    known.conditions.append(claim.offset)
    return True


def upper_bounds(position: Node, *ignored: Index) -> Iterator[Node]:
    """Lengths that it never exceeds, without a look at the ranges of the `ignored`. `min(i, w)` has n - 1 and w."""
    linear, ranges = form(simplify(position)), notes.current().ranges
    if not linear.terms:
        yield node_of(linear)
        return
    term, times = max(terms_in(linear), key=lambda pair: (not isinstance(pair[0], Index), _nesting(pair[0])))
    options: tuple[Node, ...] = ()
    if isinstance(term, Index) and term in ranges and term not in ignored:
        options = (plus(ranges[term][1], -1) if times > 0 else ranges[term][0],)
    elif isinstance(term, e.Call) and term.function == ("minimum" if times > 0 else "maximum"):
        options = term.arguments
    for option in options:
        yield from upper_bounds(node_of(linear.substitute(term, form(option))), *ignored)


def _nesting(term: Node) -> int:
    ends = notes.current().ranges.get(term, ()) if isinstance(term, Index) else ()
    return 1 + max((_nesting(index) for end in ends for index in end.free if isinstance(index, Index)), default=0)
