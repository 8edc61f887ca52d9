"""Moving a sum over noise or over choices inwards, until it stands before the product that a rule can take apart."""

from typing import TypeGuard

from identity_search.algebra.scope import IndexScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.noise import degree_in
from identity_search.ir.graph import postorder
from identity_search.ir.rewrite import rewrite


def is_beyond_ring(node: Node) -> TypeGuard[e.Reduction]:
    """Whether it is a sum over choices, or over noise in which it is no polynomial."""
    if not e.is_sum(node):
        return False
    if isinstance(node.binder, e.Noise):
        return degree_in(node.body, node.binder) is None
    return isinstance(node.binder, e.Choice)


@rewrite("sum term by term", "Σ_v (f(v) + g(v)) = Σ_v f(v) + Σ_v g(v)")
def sum_by_terms(node: Node, scope: IndexScope) -> Node | None:
    if not is_beyond_ring(node) or node.binder not in (body := scope.inline_entry(node.body)).free:
        return None
    if isinstance(body, e.Add):
        return scalars.add(e.sum_over(node.binder, term) for term in body.terms)
    is_plain = e.is_sum(body) and isinstance(body.binder, e.Range | e.Tuples)
    if e.is_sum(body) and is_plain and all(node.binder not in end.free for end in body.children[:-1]):
        inner = e.sum_over(body.binder, e.sum_over(node.binder, body.body))
        return None if _runs_along(body, node) else inner
    return None


def _runs_along(inner: e.Reduction, outer: e.Reduction) -> bool:
    """Whether the inner sum is one over the items of the outer one's choice."""
    binder = outer.binder
    return isinstance(binder, e.Choice) and any(
        isinstance(each, e.Image) and each.shuffle is binder and not each.free.isdisjoint(inner.bound)
        for each in postorder([inner.body])
    )


@rewrite("factor outside a sum", "Σ_v c·f(v) = c·Σ_v f(v)", "c does not depend on v")
def factor_outside(node: Node, scope: IndexScope) -> Node | None:
    if not is_beyond_ring(node):
        return None
    body, binder = scope.inline_entry(node.body), node.binder
    if isinstance(body, e.Where) and binder not in body.condition.free:
        return e.Where(body.condition, e.sum_over(binder, body.body))
    factors = body.factors if isinstance(body, e.Mul) else (body,)
    outside = [each for each in factors if binder not in each.free and scalars.integer_value(each) != 1]
    inside = scalars.multiply(each for each in factors if each not in outside)
    return scalars.multiply([*outside, e.sum_over(binder, inside)]) if outside else None


LINEARITY = (sum_by_terms, factor_outside)
