"""An exponent as a sum of terms that each read few entries of some noise, gathered by the place that they read.

`sum(J[i] * s[i - 1] * s[i] for i in range(n))` has at the place t the term J[(t + 1) % n]·s[t]·s[(t + 1) % n].
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from identity_search.algebra.folds import always_holds
from identity_search.algebra.generating.exponents import renamed
from identity_search.algebra.scope import IndexScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.folds import span_of
from identity_search.ir.formula.linear import collect_terms, linear_form, node_of, terms_in, within
from identity_search.ir.formula.substitution import Clauses, substitute
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length

MOST_TERMS = 200
"""Brackets that are multiplied out can double the terms at each step. No exponent that a person writes has more."""


class Term(NamedTuple):
    """The sum of a product over some loops and conditions."""

    clauses: Clauses
    product: Node

    def reads(self, noise: e.Noise) -> list[e.Entry]:
        return [each for each in postorder([self.product]) if isinstance(each, e.Entry) and each.array is noise]

    def total(self) -> Node:
        value = self.product
        for clause in reversed(self.clauses):
            value = scalars.where(clause, value) if isinstance(clause, Node) else e.sum_over(clause, value)
        return value


def terms_of(root: Node, noise: e.Noise, scope: IndexScope) -> list[Term] | None:
    """Multiplied out as far as the noise is read. None if they are too many."""

    @cache
    def without_arrays(node: Node) -> Node:
        if noise not in node.free or isinstance(node, e.Reduction):
            return node
        if isinstance(node, e.Entry) and isinstance(array := node.array, e.Array):
            places = (wrapped(index, dim, scope) for index, dim in zip(node.indices, array.shape, strict=True))
            return without_arrays(substitute(array.body, dict(zip(array.axes, places, strict=True))))
        return e.with_children(node, list(map(without_arrays, node.children)))

    def expand(clauses: Clauses, factors: Sequence[Node]) -> Iterator[Term]:
        for at, factor in enumerate(factors):
            before, after = factors[:at], factors[at + 1 :]
            match factor:
                case _ if noise not in factor.free:
                    continue
                case e.Add(terms):
                    for term in terms:
                        yield from expand(clauses, [*before, term, *after])
                case e.Where(condition, body) if noise not in condition.free:
                    yield from expand((*clauses, condition), [*before, body, *after])
                case e.Mul() | e.Where() if isinstance(factor, e.Mul) or not factor.children[0].is_condition:
                    yield from expand(clauses, [*before, *factor.children, *after])
                case e.Reduction(binder=e.Range() | e.Tuples()) if e.is_sum(factor):
                    loop = renamed(factor, scope)
                    yield from expand((*clauses, loop.binder), [*before, without_arrays(loop.body), *after])
                case _:
                    continue
            return
        yield Term(clauses, scalars.multiply(factors))

    found = list(islice(expand((), [without_arrays(root)]), MOST_TERMS + 1))
    return found if len(found) <= MOST_TERMS else None


def wrapped(position: Node, dim: int, scope: IndexScope) -> Node:
    """On an axis of this dimension. A negative position counts from the end."""
    return position if scope.is_inside(position, dim) else e.Modulo(position, node_of(Length.of(dim)))


def on_ring(position: Node, dim: int) -> Affine:
    """A form that equals it modulo the size of a declared dimension, and is the same for i − 1 and (i + n − 1) % n."""
    form, size = collect_terms(position, {}), Length.of(dim)
    for term, _ in terms_in(form):
        if isinstance(term, e.Modulo) and linear_form(term.right) == Affine({}, size):
            form = form.substitute(term, on_ring(term.left, dim))
    return form - size * dict(enumerate(form.offset.slopes)).get(dim, 0)


def at_place(term: Term, positions: Sequence[Node], place: Sequence[Index], scope: IndexScope) -> Node:
    """The sum of those iterations in which the positions are at the place. A loop that moves one of them goes."""
    clauses, solved = list(term.clauses), dict[Node, Node]()
    for position, index in zip(positions, place, strict=True):
        for at, clause in enumerate(clauses):
            is_loop = isinstance(clause, e.Range) or (isinstance(clause, e.Tuples) and len(clause.indices) == 1)
            if is_loop and not isinstance(clause, Node):
                span = span_of(clause)
                if found := _solve(span, position, index, scope):
                    solved[span.index], clauses[at] = found
                    break
        else:
            clauses.append(scalars.equal(wrapped(position, index.dim, scope), index))
    total = Term(tuple(clauses), term.product).total()
    return substitute(total, solved) if solved else total


def _solve(span: e.Range, position: Node, place: Index, scope: IndexScope) -> tuple[Node, Node] | None:
    """The one value of the loop's index that takes the position to the place, and the condition that it has that."""
    form, size = linear_form(position), Length.of(place.dim)
    never_wraps = form is not None and scope.proves(form)
    if form is None or not never_wraps:
        form = on_ring(position, place.dim)
    if form.terms not in ({span.index: 1}, {span.index: -1}):
        return None
    index = Affine({place: 1}, -form.offset) * form.terms[span.index]
    if never_wraps:
        tests = (substitute(each, {span.index: node_of(index)}) for each in within(span))
        return node_of(index), scalars.conjunction(each for each in tests if not always_holds(each, scope))
    low, high = linear_form(span.low), linear_form(span.high)
    if low is None or high is None or not scope.proves(low + size - high):
        return None
    value = scalars.add((span.low, wrapped(node_of(index - low), place.dim, scope)))
    return value, scalars.ONE if high == low + size else scalars.less(value, span.high)
