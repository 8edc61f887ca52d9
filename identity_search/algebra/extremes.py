"""Rules that take a maximum over j apart, until its terms depend on j alone and only its range moves with i.

max_j (a[i] + x[j]) over j ≠ i becomes a[i] plus the larger of a maximum over j < i and one over j > i. All of this
holds for a minimum too. An extreme of nothing is 0, as the reader has it.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from identity_search.algebra.piecewise import branches_of
from identity_search.algebra.scope import FormulaRule, IndexScope
from identity_search.algebra.summands import all_summands
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import inequality, linear_form, node_of
from identity_search.ir.formula.scalars import (
    ONE,
    ZERO,
    add,
    call,
    choice,
    conjunction,
    conjuncts,
    less,
    negation,
    rebuild,
    where,
)
from identity_search.ir.formula.substitution import are_alike, substitute
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.monoids import MAX, MIN, Monoid
from identity_search.ir.rewrite import apply_first, rewrite


class _Loser(e.Reduction):
    """A value that cannot win, put in by a rule. No rule takes it apart, since its parts would have losers too."""


class Extreme(NamedTuple):
    """Of the body, over the values of the index that pass the tests."""

    monoid: Monoid
    along: Index
    tests: tuple[Node, ...]
    body: Node

    @staticmethod
    def of(node: Node) -> "Extreme | None":
        match node:
            case e.Reduction(monoid, e.Tuples((index,)), body) if monoid.selects and not isinstance(node, _Loser):
                plain = Extreme(monoid, index, (), body)
                first, *others = e.terms_of(body)
                if isinstance(first, e.Where) and len(others) == 1 and isinstance(others[0], e.Where):
                    kind = _Loser if isinstance(others[0].body, _Loser) else e.Reduction
                    loser = kind(_opposite(monoid), node.binder, first)
                    is_rest = are_alike(((negation(first.condition), loser),), (others[0].children,))
                    return Extreme(monoid, index, tuple(conjuncts(first.condition)), first.body) if is_rest else plain
                return plain
        return None

    def filled(self) -> Node:
        """The body, with a value that cannot win where a test fails."""
        test = conjunction(self.tests)
        if test is ONE:
            return self.body
        return choice(test, self.body, _reduction(_Loser, _opposite(self.monoid), self.along, where(test, self.body)))

    def node(self) -> Node:
        if self.along not in self.body.free:
            return where(less(ZERO, self.size()), self.body)
        return _reduction(e.Reduction, self.monoid, self.along, self.filled())

    def size(self) -> Node:
        index = Index(self.along.dim)
        return e.sum_over(e.Tuples((index,)), substitute(conjunction(self.tests), {self.along: index}))


def _opposite(monoid: Monoid) -> Monoid:
    return MIN if monoid == MAX else MAX


def _reduction(kind: type[e.Reduction], monoid: Monoid, index: Index, body: Node) -> Node:
    own = Index(index.dim)
    return kind(monoid, e.Tuples((own,)), substitute(body, {index: own}))


@rewrite(
    "extreme over positions", "max_{0 ≤ k < w} x[i + k] = max_{i ≤ j < i + w} x[j]", "a clipped end is a condition"
)
def extreme_over_positions(node: Node, scope: IndexScope) -> Node | None:
    if not (extreme := Extreme.of(node)) or extreme.tests:
        return None
    step, body = extreme.along, inline_arrays(extreme.body, extreme.along)
    places = largest_positions(body, step)
    clipped = [_unclip(place, step) for place in places]
    if not clipped or not (first := clipped[0]) or len(first.form.terms) < 2 or first.form.terms[step] != 1:
        return None
    if any(not each or each.form.terms != first.form.terms or each.ends() != first.ends() for each in clipped):
        return None
    starts = [low.offset for low in first.lows if not low.terms] or [scope.extreme(first.form, -1)]
    lasts = [high.offset for high in first.highs if not high.terms] or [scope.extreme(first.form, 1)]
    index = Index((lasts[0] + 1 - starts[0]).dim)
    position = Affine({index: 1}, starts[0])
    begin = first.form.substitute(step, Affine())
    tests = [negation(less(node_of(position), node_of(low))) for low in (begin, *first.lows)]
    tests += [less(node_of(position), node_of(high + 1)) for high in (begin + Length.of(step.dim) - 1, *first.highs)]
    moved = {
        place: node_of(position + each.form - first.form) for place, each in zip(places, clipped, strict=True) if each
    }
    return Extreme(extreme.monoid, index, tuple(tests), substitute(body, moved)).node()


class _Clipped(NamedTuple):
    """A linear form, kept from going below some forms and above others."""

    form: Affine
    lows: tuple[Affine, ...] = ()
    highs: tuple[Affine, ...] = ()

    def ends(self) -> list[list[Affine]]:
        return [[end - self.form for end in side] for side in (self.lows, self.highs)]


def _unclip(place: Node, index: Index) -> _Clipped | None:
    if (form := linear_form(place)) is not None:
        return _Clipped(form) if index in form.terms else None
    if not isinstance(place, e.Add) and place.label not in ("maximum", "minimum"):
        return None
    parts = place.children
    moving = [part for part in parts if index in part.free]
    forms = [form for part in parts if index not in part.free for form in _linear_ends(part, place.label)]
    if len(moving) > 1 or None in forms or not (inner := _unclip(moving[0], index)):
        return None
    ends = [form for form in forms if form is not None]
    if isinstance(place, e.Add):
        by = sum(ends, Affine())
        return _Clipped(inner.form + by, *(tuple(end + by for end in side) for side in (inner.lows, inner.highs)))
    if place.label == "maximum":
        return inner._replace(lows=(*inner.lows, *ends))
    return inner._replace(highs=(*inner.highs, *ends))


def _linear_ends(node: Node, function: object) -> list[Affine | None]:
    """`min(a, b) − 1` is the minimum of a − 1 and b − 1. None stands for what is not linear."""
    if (form := linear_form(node)) is not None:
        return [form]
    if isinstance(node, e.Call) and node.function == function:
        return [end for each in node.arguments for end in _linear_ends(each, function)]
    if isinstance(node, e.Add) and (rest := linear_form(add(node.terms[1:]))) is not None:
        return [end and end + rest for end in _linear_ends(node.terms[0], function)]
    return [None]


def inline_arrays(node: Node, index: Index) -> Node:
    """With the computed arrays written out that are read at the index, so that its positions show."""
    if index not in node.free:
        return node
    if isinstance(node, e.Entry) and isinstance(array := node.array, e.Array):
        places = dict(zip(array.axes, node.indices, strict=True))
        if all(isinstance(at, Index) and at.dim == axis.dim for axis, at in places.items()):
            return inline_arrays(substitute(array.body, places), index)
    return rebuild(node, lambda child: inline_arrays(child, index))


def largest_positions(node: Node, index: Index) -> list[Node]:
    """Those in which the index stands."""
    holders = [part for part in postorder([node]) if index in part.free and not e.is_position(part)]
    places = (child for part in holders for child in part.children if index in child.free and e.is_position(child))
    return list(dict.fromkeys(places))


@rewrite("extreme of a sum", "max_j (a + x[j]) = a + max_j x[j]", "x[j] has fewer indices than the sum")
def extreme_of_sum(node: Node, scope: IndexScope) -> Node | None:
    if not (extreme := Extreme.of(node)):
        return None
    terms = all_summands(extreme.body, scope)
    inner = extreme._replace(body=add(term for term in terms if extreme.along in term.free))
    if not inner.body.free < extreme.body.free:
        return None
    total = add([*(term for term in terms if extreme.along not in term.free), inner.node()])
    return where(less(ZERO, extreme.size()), total) if extreme.tests else total


@rewrite("extreme by cases", "max_j |x[i] − x[j]| = max(max_{x[j] < x[i]} …, max_{x[j] > x[i]} …), and likewise j ≠ i")
def extreme_by_cases(node: Node, scope: IndexScope) -> Node | None:
    if not (extreme := Extreme.of(node)):
        return None
    _, index, tests, body = extreme
    for test in tests if index in body.free else ():
        if isinstance(test, e.Not) and isinstance(same := test.condition, e.Equal) and not test.free <= body.free:
            others = tuple(each for each in tests if each is not test)
            sides = (e.Less(same.left, same.right), e.Less(same.right, same.left))
            return _of_all([extreme._replace(tests=(*others, side)) for side in sides])
    match e.terms_of(body):
        case e.Where(test, yes), e.Where(rest, no) if are_alike(((negation(test),),), ((rest,),)):
            cases = [(test, yes), (rest, no)] if test.free - {index} and not isinstance(no, _Loser) else []
        case _:
            cases = branches_of(body, scope)
    return _of_all([extreme._replace(tests=(*tests, *conjuncts(c)), body=each) for c, each in cases]) if cases else None


def _of_all(parts: Sequence[Extreme]) -> Node:
    """The extreme of those parts that are not empty."""
    value, count = parts[0].node(), parts[0].size()
    for part in parts[1:]:
        own, more = part.node(), part.size()
        is_both = conjunction([less(ZERO, count), less(ZERO, more)])
        value, count = choice(is_both, call(part.monoid.operator, value, own), add((value, own))), add((count, more))
    return value


@rewrite("extreme under a mask", "max_{j ≤ i, m[j]} x[j] = max_{j ≤ i} (x[j] if m[j] else min x)")
def extreme_under_mask(node: Node, scope: IndexScope) -> Node | None:
    if not (extreme := Extreme.of(node)):
        return None
    own = [test for test in extreme.tests if extreme.along in test.free]
    across = tuple(test for test in own if not test.free <= extreme.body.free)
    masks = [test for test in own if test not in across and not _always_holds(test, scope)]
    if not across or not (masks or len(own) < len(extreme.tests)):
        return None
    mask, (monoid, index, _, body) = conjunction(masks), extreme
    has_value = conjunction([mask, e.Equal(e.Call("isnan", (body,)), ZERO)])  # or a nan would reach other ranges
    loser = _reduction(_Loser, _opposite(monoid), index, where(has_value, body))
    inner = Extreme(monoid, index, across, choice(mask, body, loser))
    return where(less(ZERO, extreme.size()), inner.node())


def _always_holds(test: Node, scope: IndexScope) -> bool:
    return (form := inequality(test)) is not None and scope.proves(form)


EXTREMES: tuple[FormulaRule, ...] = (extreme_over_positions, extreme_of_sum, extreme_by_cases, extreme_under_mask)


def shifts_exponents(root: Node) -> bool:
    """Whether an extreme stands under an exponential, as in a softmax."""
    return holds_extreme(*(node for node in postorder([root]) if node.label == "exp"))


def holds_extreme(*roots: Node) -> bool:
    return any(isinstance(node, e.Reduction) and node.monoid.selects for node in postorder(roots))


def separate_extremes(root: Node, scope: IndexScope) -> Node:
    """With the rules applied wherever they fit, as a program has them that takes every extreme by a fast routine."""

    @cache
    def separate(node: Node) -> Node:
        if isinstance(node, e.Reduction):
            scope.enter(node.binder)
        if (parts := apply_first(EXTREMES, node, scope, [])) is not None:
            return separate(parts)
        if (extreme := Extreme.of(node)) and extreme.tests:
            return extreme._replace(body=separate(extreme.body)).node()
        return rebuild(node, separate)

    return separate(root)
