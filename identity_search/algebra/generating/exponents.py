"""Keeping partition functions in range: their logarithms, products and ratios are taken on the exponents.

log(Π_i (1 + exp(x[i]))) becomes Σ_i logaddexp(0, x[i]), and exp(u) / exp(w) becomes exp(u − w).
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import TypeAlias, TypeGuard

from identity_search.algebra.scope import IndexScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.enumeration import Either
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.folds import are_same
from identity_search.ir.formula.scalars import ONE, ZERO, add, call, divide, minus, multiply, number, power, where
from identity_search.ir.formula.substitution import Substitution, substitute
from identity_search.ir.graph import postorder
from identity_search.ir.monoids import MAX, PROD
from identity_search.ir.rewrite import rewrite

Counted: TypeAlias = list[tuple[Node, int]]
"""Factors with their exponents, or terms with their multiples."""

WAVES = ("cos", "sin", "cosh", "sinh")
_BASES = {"log": None, "log1p": None, "log2": 2, "log10": 10}


def noise_of(node: Node) -> e.Noise | None:
    """That which the node sums over."""
    return node.binder if e.is_sum(node) and isinstance(node.binder, e.Noise) else None


def is_exponential_sum(node: Node) -> TypeGuard[e.Reduction]:
    """Whether it sums over noise that stands in an exponent, an angle or a product."""
    if not (noise := noise_of(node)):
        return False
    parts = [each for each in postorder([node]) if noise in each.free]
    exponents = (each.children[-1] for each in parts if each.label in ("exp", "Exponential", *WAVES))
    has_product = any(e.is_fold(each) and each.monoid == PROD for each in parts)
    return has_product or any(noise in each.free for each in exponents)


def renamed(node: e.Reduction, scope: IndexScope) -> e.Reduction:
    """With variables of its own, so that any other node may go inside it."""
    binder, inside = Substitution({}).copy_binder(node.binder)
    scope.enter(binder)
    return replace(node, binder=binder, body=substitute(node.body, inside))


def exp(exponent: Node) -> Node:
    return ONE if isinstance(exponent, e.Constant) and not exponent.value else call("exp", exponent)


def factors_of(node: Node, scope: IndexScope) -> Counted:
    match node := scope.inline_entry(node):
        case e.Mul(factors):
            return [pair for each in factors for pair in factors_of(each, scope)]
        case e.Inverse(value):
            return [(each, -times) for each, times in factors_of(value, scope)]
        case e.Power(base, exponent):
            return [(each, exponent * times) for each, times in factors_of(base, scope)]
    return [(node, 1)]


def product_of(factors: Iterable[tuple[Node, int]]) -> Node:
    return multiply(power(each, number(times)) for each, times in factors)


def exponent_of(node: Node, scope: IndexScope) -> Node | None:
    """A u with exp(u) = node, if its form shows one. It stays in range where the node overflows."""
    node = scope.inline_entry(node)
    if isinstance(node, e.Reduction):
        scope.enter(node.binder)
    match node:
        case e.Call("exp", (exponent,)):
            return exponent
        case e.Constant(value) if value > 0:
            return ZERO if value == 1 else call("log", node) if value > 1 else minus(call("log", number(1 / value)))
        case e.Exponential(base, exponent) if not base.is_complex and (rate := exponent_of(base, scope)):
            return multiply((rate, exponent))
        case e.Mul() | e.Inverse() | e.Power():
            terms, rest = split_exponent(node, scope)
            return None if rest else sum_of(terms)
        case e.Reduction(monoid, binder, body, condition) if monoid == PROD:
            is_guarded = condition and isinstance(body, e.Where) and are_same(body.condition, condition)
            each = exponent_of(body.children[1] if is_guarded else body, scope)
            return each and e.sum_over(binder, where(condition or ONE, each))
    return None if node.is_complex else _exponent_of_sum(node, scope)


def _exponent_of_sum(node: Node, scope: IndexScope) -> Node | None:
    match node:
        case e.Call("cosh", (angle,)):
            return add((call("logaddexp", angle, minus(angle)), minus(call("log", number(2)))))
        case e.Add(terms):
            exponents = [exponent for each in terms if (exponent := exponent_of(each, scope))]
            return reduce(partial(call, "logaddexp"), exponents[::-1]) if len(exponents) == len(terms) else None
        case Either(test, first, second) if (one := exponent_of(first, scope)) and (
            other := exponent_of(second, scope)
        ):
            return Either(test, one, other)
    if not e.is_sum(node) or not (exponent := exponent_of(node.body, scope)):
        return None
    if noise_of(node):
        return call("log", replace(node, body=call("exp", exponent)))
    if not isinstance(node.binder, e.Range | e.Tuples) or len(node.bound) > 1:
        return None
    top = renamed(e.Shift(MAX, node.binder, exponent, None, "any"), scope)
    return add((top, call("log", replace(node, body=call("exp", add((exponent, minus(top))))))))


def split_exponent(node: Node, scope: IndexScope) -> tuple[Counted, Counted]:
    """The terms of an exponent, and the other factors."""
    terms, rest = Counted(), Counted()
    for factor, times in factors_of(node, scope):
        if exponent := exponent_of(factor, scope):
            terms += [(term, times) for term in e.terms_of(exponent)]
        else:
            rest.append((factor, times))
    return terms, rest


def sum_of(terms: Counted) -> Node:
    """Equal terms cancel here, where floats would leave the rounding error of a large exponent."""
    totals: dict[Node, int] = {}
    for term, times in terms:
        if isinstance(term, e.Mul) and isinstance(sign := term.factors[0], e.Constant) and sign.value == -1:
            term, times = multiply(term.factors[1:]), -times
        key = next((each for each in totals if are_same(each, term)), term)
        totals[key] = totals.get(key, 0) + times
    return add(multiply((number(times), term)) for term, times in totals.items() if times)


@rewrite(
    "logarithm of a partition function",
    "log(Π_i (exp(a_i) + exp(b_i))) = Σ_i logaddexp(a_i, b_i), and likewise other sums of exponentials",
    "the exponents are real",
)
def logarithm_of_partition(node: Node, scope: IndexScope) -> Node | None:
    if not isinstance(node, e.Call) or node.function not in _BASES or node.is_complex:
        return None
    value = add((ONE, *node.arguments)) if node.function == "log1p" else node.arguments[0]
    is_logsumexp = node.function == "log" and e.is_sum(value) and value.body.label == "exp"
    if is_logsumexp and (noise_of(value) or any(isinstance(each, e.Shift) for each in postorder([value]))):
        return None
    terms, rest = split_exponent(value, scope)
    if not terms:
        return None
    total = add((sum_of(terms), call("log", product_of(rest)) if rest else ZERO))
    return divide(total, call("log", number(base))) if (base := _BASES[node.function]) else total


@rewrite("ratio of partition functions", "exp(u)·g / exp(w) = exp(u − w)·g", "the exponents are real")
def ratio_of_partitions(node: Node, scope: IndexScope) -> Node | None:
    if not isinstance(node, e.Mul) or node.is_complex:
        return None
    factors = factors_of(node, scope)
    exponentials = sum(_is_exponential(each, scope) for each, _ in factors)
    carriers = sum(times == 1 and _carries_exponential(each, scope) for each, times in factors)
    return _times_exp(node, [], scope) if exponentials and exponentials + carriers > 1 else None


def _is_exponential(factor: Node, scope: IndexScope) -> bool:
    return (factor.has_input or isinstance(factor, e.Exponential)) and exponent_of(factor, scope) is not None


def _summands(node: Node) -> Sequence[Node]:
    """The operands that it is a sum of."""
    if isinstance(node, e.Add | Either):
        return node.terms if isinstance(node, e.Add) else (node.first, node.second)
    return node.children[-1:] if e.is_sum(node) or isinstance(node, e.Where) else ()


def _carries_exponential(factor: Node, scope: IndexScope) -> bool:
    """Whether it is a sum with terms of any sign, in which some term has an exponential as a factor."""
    if isinstance(factor, e.Reduction):
        scope.enter(factor.binder)
    inner = (pair for term in _summands(factor) for pair in factors_of(term, scope))
    return not _is_exponential(factor, scope) and any(
        _is_exponential(each, scope) or (times == 1 and _carries_exponential(each, scope)) for each, times in inner
    )


def _times_exp(node: Node, exponent: Counted, scope: IndexScope) -> Node:
    """The exponent goes into the terms of a sum, where it meets their own."""
    rest = Counted()
    for factor, times in factors_of(node, scope):
        if _is_exponential(factor, scope):
            exponent = exponent + split_exponent(power(factor, number(times)), scope)[0]
        else:
            rest.append((factor, times))
    for at, (factor, times) in enumerate(rest):
        if times == 1 and _carries_exponential(factor, scope):
            factor = renamed(factor, scope) if isinstance(factor, e.Reduction) else factor
            sides = enumerate(_summands(factor))
            terms = [_times_exp(each, _on_side(exponent, factor, side), scope) for side, each in sides]
            rest[at] = e.with_children(factor, [*factor.children[: -len(terms)], *terms]), 1
            return product_of(rest)
    return multiply((product_of(rest), exp(sum_of(exponent))))


def _on_side(exponent: Counted, node: Node, side: int) -> Counted:
    """Inside one side of a choice by the sizes, the same choice is settled."""
    return [
        (_summands(term)[side], times)
        if isinstance(node, Either) and isinstance(term, Either) and are_same(term.test, node.test)
        else (term, times)
        for term, times in exponent
    ]


def _signed_terms(node: Node, scope: IndexScope) -> Counted:
    match node := scope.inline_entry(node):
        case e.Add(terms):
            return [pair for each in terms for pair in _signed_terms(each, scope)]
        case e.Mul((e.Constant(-1), negated)):
            return [(each, -times) for each, times in _signed_terms(negated, scope)]
    return [(node, 1)]


def _has_extreme(root: Node) -> bool:
    return any(e.is_fold(each) and isinstance(each.binder, e.Noise) for each in postorder([root]))


@rewrite("shift outside a sum", "Σ_v exp(u(v) − c) = exp(−c)·Σ_v exp(u(v))", "c is an extreme over all states")
def shift_outside(node: Node, scope: IndexScope) -> Node | None:
    noises, body = list[e.Noise](), node
    while noise := noise_of(body):
        noises.append(noise)
        body = scope.inline_entry(body.children[-1])
    terms = _signed_terms(body.children[0], scope) if noises and body.label == "exp" else []
    if not (shifts := [(each, times) for each, times in terms if _has_extreme(each) and each.free.isdisjoint(noises)]):
        return None
    body = exp(sum_of([each for each in terms if each not in shifts]))
    for noise in reversed(noises):
        body = e.sum_over(noise, body)
    return multiply((exp(sum_of(shifts)), body))


@rewrite("shift of a partition function", "c + (log Z − c) = log Z", "c is an extreme over all states")
def shift_of_partition(node: Node, scope: IndexScope) -> Node | None:
    if not (isinstance(node, e.Add) and _has_extreme(node)):
        return None
    return None if _has_extreme(total := sum_of(_signed_terms(node, scope))) else total


IN_RANGE = (logarithm_of_partition, ratio_of_partitions, shift_of_partition)
"""For a node whose operands hold sums of exponentials over noise, once those have been taken out."""
