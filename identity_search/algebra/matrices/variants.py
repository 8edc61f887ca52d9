"""All that the rules make of the calls on one matrix, within the sums and products that read them.

For `y @ solve(M, y) + log(abs(det(M)))` with M = U·Uᵀ + diag(d), the first variant has Woodbury's identity and the
determinant lemma. The second has the inverse and the determinant of the diagonal written out too.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple, TypeGuard

from identity_search.algebra.matrices.rules import WAYS, MatrixRule, Way, normal_equations, solve_by_inverse
from identity_search.algebra.matrices.scope import MatrixScope
from identity_search.algebra.ring import NoNormalForm
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.called import Called
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.pivots import Pivot
from identity_search.ir.graph import postorder
from identity_search.ir.monoids import PROD
from identity_search.ir.rewrite import Trace, apply_first

_OF_DETERMINANTS = ("log", "abs", "sign")
"""The functions that rules leave around a pivot, so that further rules have to look through them."""


class Variant(NamedTuple):
    node: Node
    trace: Trace
    """Of the last way."""
    earlier: tuple["Variant", ...] = ()


def is_call(node: Node) -> TypeGuard[e.MatrixCall]:
    return isinstance(node, e.MatrixCall) and node.pivots


def call_under(node: Node) -> e.MatrixCall | None:
    """The call that it is, or the determinant of which it is the logarithm or the sign."""
    match node:
        case e.Call("log", (e.Call("abs", (inner,)),)) | e.Call("sign", (inner,)) if inner.label in e.DETERMINANTS:
            node = inner
    return node if is_call(node) else None


def calls_in(root: Node, scope: MatrixScope) -> list[e.MatrixCall]:
    """Those that only sums, products, quotients and other calls lie above, from the outside in."""
    found = {root: None}
    for node in (nodes := [root]):
        if isinstance(node, e.Reduction):
            scope.indices.enter(node.binder)
        nodes += [child for child in dict.fromkeys(_inside(node)) if child not in found]
        found |= dict.fromkeys(_inside(node))
    return [node for node in nodes if is_call(node)]


def variants(root: Node, matrix: e.Array, scope: MatrixScope, ways: Sequence[Way] = WAYS) -> Iterator[Variant]:
    """With one way of taking the matrix apart, and then also with each for the matrices that this leaves."""
    for way in ways:
        trace: Trace = []
        try:
            node = rewrite_calls(
                rewrite_calls(root, matrix, [solve_by_inverse], scope, []), matrix, way.rules, scope, trace
            )
        except NoNormalForm:
            continue
        if not trace:
            continue
        yield Variant(node, trace)
        has_cut_off = normal_equations in way.rules or ways is not WAYS
        further = [each for each in WAYS if each.keeps_rank_test] if has_cut_off else WAYS
        before = {call.operands[0] for call in calls_in(root, scope)}
        for base in dict.fromkeys(call.operands[0] for call in calls_in(node, scope)):
            if base in scope.bases and base not in before:
                for deeper in variants(node, base, scope, further):
                    yield deeper._replace(earlier=(Variant(node, trace), *deeper.earlier))


def by_inverse(root: Node, matrix: e.Array, scope: MatrixScope) -> list[Variant]:
    """With its solutions as products, whose terms cancel those of the same inverse where a rule has brought it in."""
    node = rewrite_calls(root, matrix, [solve_by_inverse], scope, trace := Trace())
    return [Variant(node, trace)] if trace else []


def rewrite_calls(root: Node, matrix: e.Array, rules: Sequence[MatrixRule], scope: MatrixScope, trace: Trace) -> Node:
    @cache
    def copy(node: Node) -> Node:
        call = call_under(node)
        if call and call.operands[0] is matrix:
            # A right-hand side may hold further calls on the matrix.
            inner = e.with_children(call, [matrix, *map(copy, call.children[1:])])
            if (after := apply_first(rules, inner, scope, trace)) is None:
                return inner if node is call else node
            return after if node is call else _by_factors(after, node.label == "log")
        inside = _inside(node)
        return e.with_children(node, [copy(child) if child in inside else child for child in node.children])

    return copy(root)


def _inside(node: Node) -> Sequence[Node]:
    if isinstance(node, Called):
        return node.children if node.call.function.endswith(("slogdet", "lstsq", "pinv")) else ()
    if isinstance(node, e.Where):
        return [node.body]
    if node.label in _OF_DETERMINANTS:
        return (
            node.children
            if any(isinstance(each, Pivot) or each.label in e.DETERMINANTS for each in postorder([node]))
            else ()
        )
    is_open = node.is_arithmetic or isinstance(node, e.Inverse) or node.label == "conj" or is_call(node)
    return node.children if is_open else ()


def _by_factors(determinant: Node, is_logarithm: bool) -> Node:
    """log|·| or the sign of a product, from those of its factors. The product itself may be far out of range."""
    own = partial(_by_factors, is_logarithm=is_logarithm)
    match determinant:
        case e.Mul(factors):
            return (scalars.add if is_logarithm else scalars.multiply)(map(own, factors))
        case e.Inverse(value):
            return scalars.minus(own(value)) if is_logarithm else own(value)
        case e.Reduction(monoid, binder, body) if monoid == PROD:
            return e.sum_over(binder, own(body)) if is_logarithm else e.Reduction(PROD, binder, own(body))
        case e.Power(base, times):
            return scalars.multiply((scalars.number(times), own(base))) if is_logarithm else e.Power(own(base), times)
        case e.Exponential(base, exponent):
            return scalars.multiply((exponent, own(base))) if is_logarithm else e.Exponential(own(base), exponent)
    return scalars.call("log", scalars.call("abs", determinant)) if is_logarithm else scalars.call("sign", determinant)
