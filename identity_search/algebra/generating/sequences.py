"""A term of a sum over choices p, as a product of factors that each read one item of p, or two neighbours.

In `x[p[0]] * prod(A[p[t], p[t + 1]] for t in range(k))`, the first item has the factor x[a], and each link A[a, b].
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

from identity_search.algebra.scope import IndexScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.linear import linear_form, node_of
from identity_search.ir.formula.scalars import MINUS_ONE, ONE, multiply
from identity_search.ir.formula.substitution import are_alike, substitute
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.monoids import PROD

_Factor = Callable[[Sequence[Node]], Node]


@dataclass
class Factors:
    """Each method gives the product of the factors of its kind, at the places that are chosen."""

    of_kind: dict[str, list[_Factor]] = field(default_factory=dict)
    is_ring: bool = False
    by_parity: bool = False
    """Whether the items at even and at odd places have different factors."""

    @property
    def has_order(self) -> bool:
        return bool(self.of_kind.keys() - {"item"})

    def item(self, at: Node, parity: Node) -> Node:
        return self._product("item", at, parity)

    def link(self, at: Node, following: Node) -> Node:
        return self._product("ring" if self.is_ring else "link", at, following)

    def first(self, at: Node) -> Node:
        return self._product("first", at)

    def last(self, at: Node) -> Node:
        return self._product("last", at)

    def _product(self, kind: str, *places: Node) -> Node:
        return multiply(factor(places) for factor in self.of_kind.get(kind, ()))


def factors_along(body: Node, choice: e.Choice, scope: IndexScope) -> Factors | None:
    factors = Factors()
    for factor in _factors(inline_items(body, choice, scope)):
        add = _add_loop if e.is_fold(factor) else _add_end
        if scalars.integer_value(factor) != 1 and not add(factor, choice, factors):
            return None
    factors.is_ring = "ring" in factors.of_kind
    return None if factors.is_ring and factors.of_kind.keys() & {"link", "last"} else factors


def inline_items(root: Node, choice: e.Choice, scope: IndexScope) -> Node:
    """With no computed array between it and the items."""

    @cache
    def inline(node: Node) -> Node:
        if choice not in node.free:
            return node
        if isinstance(node, e.Reduction):
            scope.enter(node.binder)
        body = scope.inline_entry(node)
        return e.with_children(node, list(map(inline, node.children))) if body is node else inline(body)

    return inline(root)


def items_in(node: Node, choice: e.Choice) -> list[e.Image]:
    return [each for each in postorder([node]) if isinstance(each, e.Image) and each.shuffle is choice]


def _factors(node: Node, around: Callable[[Node], Node] = lambda factor: factor) -> list[Node]:
    """`around` is a function that takes products to products, such as a power."""
    match node:
        case e.Mul(factors):
            return [each for factor in factors for each in _factors(factor, around)]
        case e.Power(inner) | e.Inverse(inner) | e.Call("abs" | "conj", (inner,)):
            return _factors(inner, lambda factor: around(e.with_children(node, [factor])))
        case e.Reduction(monoid, binder, body, None) if monoid == PROD:
            return [e.Reduction(PROD, binder, around(body))]
        case e.Call("exp", (exponent,)):
            return _exponentials(exponent, lambda term: around(scalars.call("exp", term)))
    return [around(node)]


def _exponentials(exponent: Node, exp: Callable[[Node], Node]) -> list[Node]:
    """A factor for each term."""
    match exponent:
        case e.Add(terms):
            return [each for term in terms for each in _exponentials(term, exp)]
        case e.Mul(factors) if len(moving := list(filter(_reads_choice, factors))) == 1:
            rest = [each for each in factors if each is not moving[0]]
            return _exponentials(moving[0], lambda term: exp(multiply([*rest, term])))
        case e.Reduction(_, e.Range() | e.Tuples((_,)) as binder, body) if e.is_sum(exponent):
            is_along = any(isinstance(each, e.Image) and each.free & set(exponent.bound) for each in postorder([body]))
            return [e.Reduction(PROD, binder, exp(body)) if is_along else exp(exponent)]
    return [exp(exponent)]


def _reads_choice(node: Node) -> bool:
    return any(isinstance(each, e.Choice) for each in node.free)


def _add_end(factor: Node, choice: e.Choice, factors: Factors) -> bool:
    items = items_in(factor, choice)
    kinds = {Affine(): "first", Affine(offset=choice.count - 1): "last"}
    match list({linear_form(item.position) for item in items}):
        case [Affine() as place] if place in kinds:
            factors.of_kind.setdefault(kinds[place], []).append(
                lambda at: substitute(factor, dict.fromkeys(items, at[0]))
            )
            return True
    return False


def _add_loop(loop: Node, choice: e.Choice, factors: Factors) -> bool:
    """For a product over the places t of the items, or of all but the first or the last."""
    assert isinstance(loop, e.Reduction)
    if loop.monoid != PROD or loop.condition or not (span := span_of(loop.binder)):
        return False
    [t], (low, count), body = loop.bound, span, loop.body
    steps = {item: _place_of(item, t, low, choice) for item in items_in(body, choice)}
    signs = [each for each in postorder([body]) if _is_sign_of(each, t) and low == Length()]
    places, is_whole = set(steps.values()), count == choice.count
    if is_whole and places == {0}:
        kind = "item"
    elif is_whole and places in ({0, "next"}, {"before", 0}) and not signs:
        kind = "ring"
    elif count == choice.count - 1 and places <= {0, 1} and not signs:
        kind = "link"
    else:
        return False

    def factor(at: Sequence[Node]) -> Node:
        chosen = {
            item: at[0] if step == ("before" if "before" in places else 0) else at[1] for item, step in steps.items()
        }
        parity = {each: substitute(each, {t: at[1]}) for each in signs}
        return substitute(body, chosen | {each: _folded(value) for each, value in parity.items()})

    factors.of_kind.setdefault(kind, []).append(factor)
    factors.by_parity |= bool(signs)
    return t not in factor([ONE, ONE]).free


def span_of(binder: e.Binder) -> tuple[Length, Length] | None:
    """Where it starts, and how many steps it has."""
    if isinstance(binder, e.Tuples):
        return Length(), Length.of(binder.indices[0].dim)
    low, high = map(linear_form, (binder.low, binder.high)) if isinstance(binder, e.Range) else (None, None)
    return (low.offset, high.offset - low.offset) if low and high and not (low.terms or high.terms) else None


def _place_of(item: e.Image, t: e.Variable, low: Length, choice: e.Choice) -> int | str | None:
    """In the loop's first step. On a ring, it may be `next` to the first place, or `before` it."""
    position, is_wrapped = item.position, False
    for term in e.terms_of(position):
        match term:
            case e.Where(e.Less(place, e.Constant(0))) if _counts_from_end(item.position, term, place, choice):
                position, is_wrapped = place, True
    if isinstance(position, e.Modulo) and linear_form(position.right) == linear_form(node_of(choice.count)):
        position, is_wrapped = position.left, True
    form = linear_form(position)
    if form is None or dict(form.terms) != {t: 1} or (first := form.offset + low).slopes:
        return None
    if is_wrapped and first.offset:
        return {1: "next", -1: "before"}.get(first.offset)
    return first.offset


def _counts_from_end(position: Node, shift: Node, place: Node, choice: e.Choice) -> bool:
    """Whether the position is the place, plus the number of items where that is negative."""
    rest = scalars.add(term for term in e.terms_of(position) if term is not shift)
    return are_alike(((rest,),), ((place,),)) and linear_form(shift.children[1]) == Affine(offset=choice.count)


def _is_sign_of(node: Node, t: e.Variable) -> bool:
    """Whether it is (−1)**t or t % 2."""
    match node:
        case e.Exponential(e.Constant(-1), index) | e.Modulo(index, e.Constant(2)):
            return index is t
    return False


def _folded(sign: Node) -> Node:
    return scalars.modulo(*sign.children) if isinstance(sign, e.Modulo) else scalars.power(MINUS_ONE, sign.children[1])
