"""What the reader and the algebra both need of reductions other than sums, which are called folds."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import NamedTuple

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import inequality, node_of, within
from identity_search.ir.formula.scalars import ZERO, choice, conjunction, conjuncts
from identity_search.ir.formula.substitution import are_alike, substitute
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.monoids import Monoid

Holds = Callable[[Node], bool]
"""Whether a condition on positions is known to hold."""


class Folded(NamedTuple):
    value: Node
    has_terms: Node
    """A condition. Where it fails, the value means nothing."""


def span_of(binder: e.Binder) -> e.Range:
    """The one loop of a fold."""
    if isinstance(binder, e.Range):
        return binder
    [index] = e.bound_by(binder)
    assert isinstance(index, Index)
    return e.Range(index, ZERO, node_of(Length.of(index.dim)))


def are_same(first: Node, second: Node) -> bool:
    return are_alike(((first,),), ((second,),))


def tests_of(fold: e.Reduction) -> list[Node]:
    return conjuncts(fold.condition) if fold.condition else []


def has_terms(binder: e.Binder, tests: Sequence[Node], holds: Holds) -> Node:
    """The condition that some iteration passes the tests. It counts them only if nothing simpler tells.

    Over `range(i, n)` that is i < n. For `g[j] == g[i]` it is 1, since j = i passes.
    """
    span = span_of(binder)
    own = [test for test in tests if span.index in test.free]
    others = [test for test in tests if test not in own]
    bounds = [*within(span), *own]
    if (pairs := _ends_in_order(span.index, bounds)) is not None:
        return conjunction([*others, *(each for each in pairs if not holds(each))])
    witnesses = {each for test in own for each in test.free if isinstance(each, Index)} - {span.index}
    if any(all(_is_true(substitute(test, {span.index: each}), holds) for test in bounds) for each in witnesses):
        return conjunction(others)
    return conjunction([*others, e.Less(ZERO, e.sum_over(binder, conjunction(own)))])


def _ends_in_order(index: Index, bounds: Sequence[Node]) -> list[Node] | None:
    """That each lower end is at most each upper one. None unless every bound is such an end."""
    forms = [form for each in bounds if (form := inequality(each)) and abs(form.terms.get(index, 0)) == 1]
    if len(forms) < len(bounds):
        return None
    lows, highs = ([form for form in forms if form.terms[index] == side] for side in (1, -1))
    return [_is_not_negative(gap) for gap in dict.fromkeys(low + high for low, high in product(lows, highs))]


def _is_not_negative(form: Affine) -> Node:
    """Of n − i − 2, that is i + 1 < n."""
    rising = Affine({term: times for term, times in form.terms.items() if times > 0})
    rising += Length(tuple(max(slope, 0) for slope in form.offset.slopes))
    return scalars.less(node_of(rising - form - 1), node_of(rising))


def _is_true(test: Node, holds: Holds) -> bool:
    inner = e.without_not(test)
    if isinstance(inner, e.Comparison) and are_same(inner.left, inner.right):
        return isinstance(inner, e.Equal) == (inner is test)
    return scalars.integer_value(test) == 1 or (not test.has_input and holds(test))


def join_folded(monoid: Monoid, parts: Iterable[Folded], join: Callable[[Node, Node], Node] | None = None) -> Folded:
    """The extreme of those parts that have terms. `join` stands in for the monoid's operator."""
    total, *others = parts
    for value, is_filled in others:
        if scalars.integer_value(total.has_terms) == 0:
            total = Folded(value, is_filled)
            continue
        both = join(total.value, value) if join else scalars.call(monoid.operator, total.value, value)
        best = choice(is_filled, choice(total.has_terms, both, value), total.value)
        total = Folded(best, scalars.disjunction([total.has_terms, is_filled]))
    return total
