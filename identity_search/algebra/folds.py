"""The laws of the monoids. They take a fold apart, until its terms depend on its own index alone.

max_{i<j} (x[j] − x[i]) becomes max_i (max_{j>i} x[j] − x[i]), in which only a range moves with i.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial, reduce, wraps
from typing import NamedTuple

from identity_search.algebra.monotone import monotone_in
from identity_search.algebra.piecewise import branches_of
from identity_search.algebra.ring import NoNormalForm
from identity_search.algebra.scope import FormulaRule, IndexScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.folds import Folded, are_same, has_terms, join_folded, tests_of
from identity_search.ir.formula.linear import inequality, linear_form, node_of, within
from identity_search.ir.formula.scalars import (
    ONE,
    ZERO,
    add,
    at_most,
    call,
    choice,
    conjunction,
    conjuncts,
    disjunction,
    integer_value,
    minus,
    multiply,
    negation,
    power,
    rebuild,
    where,
)
from identity_search.ir.formula.substitution import substitute
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.monoids import FoldTie, Law, Monoid, extreme_towards
from identity_search.ir.rewrite import Trace, apply_first, rewrite

MOST_ORDERED = 8
"""Indices of one nest whose order of elimination is chosen. Each choice tries them all, so more go as typed."""

MOST_TESTS = 3
"""No routine takes more orders at once, so further cases would gain nothing."""

_MIRRORED: dict[FoldTie, FoldTie] = {"first": "last", "last": "first"}


class Separated(e.Reduction):
    """A fold to which no law applies."""


class Fold(NamedTuple):
    """Of the body, over the values of an index that pass the tests. The index runs over its whole dimension."""

    monoid: Monoid
    along: Index
    tests: tuple[Node, ...]
    body: Node
    tie: FoldTie
    start: Length = Length()
    """The position that the index 0 stands for."""

    @staticmethod
    def of(node: Node, scope: IndexScope) -> "Fold":
        assert e.is_fold(node)
        [index], tests, body, start = node.bound, tests_of(node), node.body, Length()
        if not isinstance(index, Index):
            raise NoNormalForm(f"it takes a {node.monoid.name} over noise")
        if isinstance(node.binder, e.Range):
            scope.enter(node.binder)
            _, dim, start = scope[index]
            new = Index(dim)
            *tests, body = change_index([*within(node.binder), *tests, body], index, Affine({new: 1}, start))
            index = new
        tests = [test for test in tests if not always_holds(test, scope)]
        return Fold(node.monoid, index, tuple(tests), body, node.tie, start)._without_fixed_end(scope)

    def _without_fixed_end(self, scope: IndexScope) -> "Fold":
        """A test such as j < n − 1 shortens the axis."""
        for test in self.tests:
            if (form := inequality(test)) and form.terms in ({self.along: 1}, {self.along: -1}):
                size = Length.of(self.along.dim)
                low, high = (-form.offset, size) if form.terms[self.along] > 0 else (Length(), form.offset + 1)
                if all(scope.proves(Affine({}, each)) for each in (low, size - high)):
                    index, others = Index((high - low).dim), [each for each in self.tests if each is not test]
                    *tests, body = change_index([*others, self.body], self.along, Affine({index: 1}, low))
                    tests = [each for each in tests if not always_holds(each, scope)]
                    shorter = self._replace(along=index, tests=tuple(tests), body=body, start=self.start + low)
                    return shorter._without_fixed_end(scope)
        return self

    def node(self, kind: type[e.Reduction] = e.Reduction) -> Node:
        """With an index of its own, since folds of one index may end up inside each other."""
        own = Index(self.along.dim)
        body, *tests = (substitute(each, {self.along: own}) for each in (self.body, *self.tests))
        fold = kind(self.monoid, e.Tuples((own,)), body, conjunction(tests) if tests else None, self.tie)
        return add((fold, node_of(self.start))) if self.monoid.is_positional else fold

    def has_terms(self, scope: IndexScope) -> Node:
        own = Index(self.along.dim)
        tests = [substitute(each, {self.along: own}) for each in self.tests]
        return has_terms(e.Tuples((own,)), tests, partial(always_holds, scope=scope))

    def under(self, condition: Node, body: Node) -> "Fold | None":
        """With more tests. None if one of them denies another."""
        more = [each for each in conjuncts(condition) if not any(are_same(each, test) for test in self.tests)]
        is_denied = any(are_same(negation(each), test) for each in more for test in self.tests)
        return None if is_denied else self._replace(tests=(*self.tests, *more), body=body)

    def in_parts(self) -> "Fold":
        return self._replace(tie="any" if self.tie == "any" else "refused")


def always_holds(test: Node, scope: IndexScope) -> bool:
    return integer_value(test) == 1 or ((form := inequality(test)) is not None and scope.proves(form))


def change_index(nodes: Sequence[Node], index: Index, position: Affine) -> list[Node]:
    """With the position in place of the index, and like terms collected, so that indices that cancel are gone."""
    free = frozenset().union(*(node.free for node in nodes))
    places = {
        part: node_of(form.substitute(index, position))
        for part in postorder(nodes)
        if index in part.free and part.free <= free and (form := linear_form(part)) is not None
    }
    return [substitute(node, places) for node in nodes]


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


def _law(name: Law | None) -> Callable[[Callable[[Fold, IndexScope], Node | None]], Callable[..., Node | None]]:
    """A rule for the folds whose monoid has this law, or for all."""

    def decorate(rule: Callable[[Fold, IndexScope], Node | None]) -> Callable[[Node, IndexScope], Node | None]:
        @wraps(rule)
        def attempt(node: Node, scope: IndexScope) -> Node | None:
            applies = e.is_fold(node) and (name is None or name in node.monoid.laws)
            return rule(Fold.of(node, scope), scope) if applies else None

        return attempt

    return decorate


def _if_filled(fold: Fold, is_filled: Node, value: Node) -> Node:
    return choice(is_filled, value, ONE) if fold.monoid.unit else where(is_filled, value)


@rewrite("fold over positions", "max_{0 ≤ k < w} x[i + k] = max_{i ≤ j < i + w} x[j]", "all is read at the same lag")
@_law(None)
def fold_over_positions(fold: Fold, scope: IndexScope) -> Node | None:
    step, body = fold.along, inline_arrays(fold.body, fold.along)
    reads = list(map(linear_form, largest_positions(body, step)))
    if not reads or not (read := reads[0]) or any(not each or each.terms != read.terms for each in reads):
        return None
    slope, rest = read.terms.get(step, 0), read.substitute(step, Affine())
    if not body.free.issuperset(rest.terms):  # a loop inside it moves the position
        return None
    if not (slope == 1 and rest.terms) and not (slope == -1 and not fold.monoid.is_positional):
        return None
    first, last = scope.extreme(read, -1), scope.extreme(read, 1)
    index = Index((last + 1 - first).dim)
    position = (Affine({index: 1}, first) - rest) * slope
    ends = within(e.Range(step, ZERO, node_of(Length.of(step.dim))))
    *tests, body = change_index([*ends, *fold.tests, body], step, position)
    tie = fold.tie if slope > 0 else _MIRRORED.get(fold.tie, fold.tie)
    moved = Fold(fold.monoid, index, tuple(tests), body, tie, fold.start + first)
    if not fold.monoid.is_positional:
        return moved.node()
    return where(moved.has_terms(scope), add((moved.node(), node_of(-rest))))


@rewrite("condition outside a fold", "max_{j: c} x[j] = [c]·max_j x[j], and likewise a product", "c does not read j")
@_law(None)
def condition_outside(fold: Fold, _: IndexScope) -> Node | None:
    others = [test for test in fold.tests if fold.along not in test.free]
    inner = fold._replace(tests=tuple(test for test in fold.tests if test not in others))
    return _if_filled(fold, conjunction(others), inner.node()) if others else None


@rewrite("fold of a constant", "max_j a = a, and Π_{p ≤ j < q} a = a^(q − p)", "there is a j, and a does not read it")
@_law("constant")
def fold_of_constant(fold: Fold, scope: IndexScope) -> Node | None:
    if fold.along in fold.body.free:
        return None
    if fold.monoid.selects:
        return where(fold.has_terms(scope), fold.body)
    if integer_value(fold.body) == 1:
        return ONE
    return None if (count := _count(fold)) is None else power(fold.body, count)


def _count(fold: Fold) -> Node | None:
    """Of its terms, as a position. None unless the tests are ends of a range."""
    lows, highs = list[Node]([ZERO]), [node_of(Length.of(fold.along.dim))]
    for form in map(inequality, fold.tests):
        if form is None or abs(slope := form.terms.get(fold.along, 0)) != 1:
            return None
        rest = form.substitute(fold.along, Affine())
        (lows if slope > 0 else highs).append(node_of(-rest if slope > 0 else rest + 1))
    low, high = reduce(partial(call, "maximum"), lows), reduce(partial(call, "minimum"), highs)
    return call("maximum", add((high, minus(low))), ZERO)


@rewrite("factor of a product", "Π_j a·x[j] = (Π_j a)·(Π_j x[j])", "x[j] has fewer indices than the product")
@_law("factor")
def factor_of_product(fold: Fold, scope: IndexScope) -> Node | None:
    body = scope.inline_entry(fold.body)
    factors = body.factors if isinstance(body, e.Mul) else (body,)
    own = multiply(each for each in factors if fold.along in each.free)
    if not own.free or not own.free < body.free or _count(fold) is None:
        return None
    others = multiply(each for each in factors if fold.along not in each.free)
    return multiply(fold._replace(body=each).node() for each in (others, own))


@rewrite(
    "extreme of a monotone function",
    "max_j f(x[j]) = f(max_j x[j]) if f rises, f(min_j x[j]) if it falls, and else the larger of the two",
    "there is a j, and f has no peak. So a + x rises, c·x goes by the sign of c, and |a − x| is largest at an end",
)
@_law("monotone")
def extreme_of_monotone(fold: Fold, scope: IndexScope) -> Node | None:
    """Rounding is monotone too, so this changes no float."""
    if not _joins_parts(fold) or not (found := monotone_in(fold.body, fold.along, fold.monoid.direction, scope)):
        return None
    inner = fold if len(found.directions) == 1 else fold.in_parts()
    ends = (inner._replace(monoid=extreme_towards(each), body=found.key).node() for each in found.directions)
    return where(fold.has_terms(scope), reduce(partial(call, fold.monoid.operator), map(found.function, ends)))


def _joins_parts(fold: Fold) -> bool:
    """Whether its terms read another index, or a fold that has been taken out. Else no law gains anything."""
    return len(fold.body.free) > 1 or any(isinstance(part, Separated) for part in postorder([fold.body]))


@rewrite("extreme of extremes", "max_j max(a[j], b[j]) = max(max_j a[j], max_j b[j])", "it is one monoid throughout")
@_law("merges")
def extreme_of_extremes(fold: Fold, scope: IndexScope) -> Node | None:
    body = scope.inline_entry(fold.body)
    if not (isinstance(body, e.Call) and body.function == fold.monoid.operator and _joins_parts(fold)):
        return None
    if fold.tests and len(body.free) == 1:
        return None
    return replace(body, arguments=tuple(fold.in_parts()._replace(body=each).node() for each in body.arguments))


@rewrite(
    "fold by cases",
    "min_j |a − x[j]| = min(min_{x[j] < a} (a − x[j]), …), and likewise j ≠ i, `or` and a choice",
    "exactly one case holds for each j",
)
@_law("cases")
def fold_by_cases(fold: Fold, scope: IndexScope) -> Node | None:
    if not (cases := _cases_of_tests(fold) or _cases_of_body(fold, scope)):
        return None
    if fold.monoid.unit is not None:
        return multiply(each.node() for each in cases)
    parts = cases if len(cases) == 1 else map(Fold.in_parts, cases)
    best = join_folded(fold.monoid, (Folded(each.node(), each.has_terms(scope)) for each in parts))
    return where(fold.has_terms(scope), best.value)


@rewrite(
    "winner of two sides",
    "argmax_{j ≠ i} x[j] is argmax_{j < i} x[j], unless max_{j > i} x[j] is larger",
    "the first wins a tie, and a nan beats every number",
)
@_law("sides")
def winner_of_two_sides(fold: Fold, scope: IndexScope) -> Node | None:
    cases = _cases_of_tests(fold)
    orders = [inequality(each.tests[-1]) for each in cases]
    if len(cases) != 2 or {form and form.terms.get(fold.along) for form in orders} != {1, -1}:
        return None
    early, late = cases if orders[0] and orders[0].terms[fold.along] < 0 else cases[::-1]
    one, other = (
        each._replace(monoid=extreme_towards(fold.monoid.direction), tie="any").node() for each in (early, late)
    )
    low, high = (one, other)[:: fold.monoid.direction]
    is_kept = disjunction([at_most(high, low), negation(e.Equal(call("isnan", one), ZERO))])
    is_early = conjunction([early.has_terms(scope), disjunction([negation(late.has_terms(scope)), is_kept])])
    return choice(is_early, early.node(), late.node())


def _cases_of_tests(fold: Fold) -> list[Fold]:
    for test in fold.tests:
        if isinstance(test, e.Not) and not test.free <= fold.body.free:
            rest = fold._replace(tests=tuple(each for each in fold.tests if each is not test))
            match test.condition:
                case e.Equal(left, right):
                    return _each_case(rest, [(e.Less(left, right), fold.body), (e.Less(right, left), fold.body)])
                case e.Where(first, second):
                    cases = (negation(first), conjunction([first, negation(second)]))
                    return _each_case(rest, [(each, fold.body) for each in cases])
    return []


def _cases_of_body(fold: Fold, scope: IndexScope) -> list[Fold]:
    match e.terms_of(body := scope.inline_entry(fold.body)):
        case e.Where(test, yes), e.Where(rest, no) if are_same(negation(test), rest):
            cases = [(test, yes), (rest, no)]
        case e.Where(test, yes), rest if are_same(negation(test), rest):
            cases = [(test, yes), (rest, ONE)]
        case (e.Call("abs", (inner,)),) if branches_of(body, scope):  # a tie needs no case of its own
            is_negative = e.Less(inner, ZERO)
            cases = [(negation(is_negative), inner), (is_negative, minus(inner))]
        case _:
            cases = branches_of(body, scope)
    gains = any(value.free < body.free for _, value in cases) or (fold.monoid.selects and len(fold.tests) < MOST_TESTS)
    joins = any(len(case.free) > 1 and fold.along in case.free for case, _ in cases)
    return _each_case(fold, cases) if gains and joins else []


def _each_case(fold: Fold, cases: Iterable[tuple[Node, Node]]) -> list[Fold]:
    return [each for case in cases if (each := fold.under(*case))]


def separate_fold(node: Node, scope: IndexScope, trace: Trace) -> Node:
    """With the laws applied to a fold and to all that they make of it. Each fold that is left is `Separated`."""
    known = set(postorder(node.children))
    if (after := apply_first(FOLDS, node, scope, trace)) is None:
        return Fold.of(node, scope).node(Separated)

    @cache
    def separate(part: Node) -> Node:
        if part in known or isinstance(part, Separated):
            return part
        if e.is_fold(part):
            return separate_fold(part, scope, trace)
        return e.with_children(part, list(map(separate, part.children)))

    return separate(after)


@rewrite("order of a nest", "max_i max_j f(i, j) = max_j max_i f(i, j)", "the index goes first that leaves least")
def order_of_nest(node: Node, scope: IndexScope) -> Node | None:
    """Variable elimination. A chain max_ijk (A[i,j] + B[j,k]) is taken from one end, a matrix at a time."""
    if not e.is_fold(node) or node.monoid.is_positional:
        return None
    nest = [Fold.of(node, scope)]
    while _continues(inner := scope.inline_entry(nest[-1].body), nest[0].monoid):
        nest.append(Fold.of(inner, scope))
    if len(nest) == 1:
        return None
    outer, body = nest[0].in_parts(), nest[-1].body
    indices, tests = [each.along for each in nest], [test for each in nest for test in each.tests]
    while indices:
        folds = [
            outer._replace(along=index, tests=tuple(test for test in tests if index in test.free), body=body)
            for index in (indices[::-1] if len(nest) <= MOST_ORDERED else indices[-1:])
        ]
        tries = [(separate_fold(fold.node(), scope, trace := Trace()), fold, trace) for fold in folds]
        body, fold, trace = min(tries, key=lambda each: _widths(each[0]))
        scope.nested += trace
        indices.remove(fold.along)
        tests = [test for test in tests if test not in fold.tests]
        if outer.monoid.unit is None and indices:
            is_filled = fold.has_terms(scope)
            body = body.body if isinstance(body, e.Where) and are_same(body.condition, is_filled) else body
            tests += [each for each in conjuncts(is_filled) if not any(are_same(each, old) for old in (ONE, *tests))]
    return _if_filled(outer, conjunction(tests), body)


REINDEXING: tuple[FormulaRule, ...] = (fold_over_positions, condition_outside)
"""These change no term."""
FOLDS: tuple[FormulaRule, ...] = (
    order_of_nest,
    *REINDEXING,
    fold_of_constant,
    factor_of_product,
    extreme_of_monotone,
    extreme_of_extremes,
    fold_by_cases,
    winner_of_two_sides,
)


def _continues(node: Node, monoid: Monoid) -> bool:
    return e.is_fold(node) and node.monoid == monoid and not isinstance(node, Separated)


def _widths(node: Node) -> list[float]:
    """How many indices the terms of its folds have, from the most down. A test on three has no fast routine."""
    folds = [part for part in postorder([node]) if isinstance(part, Separated)]
    widths = [max([len(each.body.free), *(len(test.free) - 1 for test in tests_of(each))]) for each in folds]
    return [max(widths, default=0), len(node.free), math.fsum(widths)]


def shifts_exponents(root: Node) -> bool:
    """Whether an extreme stands under an exponential, as in a softmax."""
    return holds_extreme(*(node for node in postorder([root]) if node.label == "exp"))


def holds_extreme(*roots: Node) -> bool:
    return any(e.is_fold(node) and node.monoid.selects for node in postorder(roots))


def separate_folds(root: Node, scope: IndexScope) -> Node:
    """With the laws applied wherever they fit. A formula and any program for it then have the same folds."""

    @cache
    def separate(node: Node) -> Node:
        if e.is_fold(node) and not isinstance(node, Separated):
            return separate(separate_fold(node, scope, []))
        if isinstance(node, e.Reduction):
            scope.enter(node.binder)
        return e.with_children(node, list(map(separate, node.children)))

    return separate(root)
