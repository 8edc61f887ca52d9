"""A sum of weighted products, in few operations: common factors outside, equal weights together, small arrays first.

2·s·u + 2·s·v comes out as 2·s·(u + v).
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

from identity_search.ir.weight import Multiple, sign
from identity_search.plan.contraction import contract
from identity_search.plan.factors import UNIT, Factor, Nodes, raise_to, weighted_sum

MAX_NESTING = 48
"""Brackets within brackets. Deeper than this, products are written out."""

Monomial = dict[Factor, int]


class Scaled(NamedTuple):
    """A product that is not multiplied out yet, so that its weight can still go to the smallest factor."""

    weight: Multiple
    factors: tuple[Factor, ...]

    @property
    def scope(self) -> Nodes:
        return _scope(self.factors)


def horner(terms: Sequence[tuple[Multiple, Monomial]], depth: int = 0) -> Scaled:
    """Horner's scheme: take out the factor that most terms have, largest arrays first, and go on with the rest."""
    parts = []
    counts = Counter([factor for _, monomial in terms for factor in monomial])
    while depth < MAX_NESTING and (frequent := [factor for factor, count in counts.items() if count > 1]):
        factor = max(frequent, key=lambda factor: (len(factor.nodes), counts[factor]))
        inside = [term for term in terms if factor in term[1]]
        terms = [term for term in terms if factor not in term[1]]
        counts.subtract([each for _, monomial in inside for each in monomial])
        exponent = min(monomial[factor] for _, monomial in inside)
        quotient = [
            (weight, {each: left for each, had in monomial.items() if (left := had - exponent * (each == factor))})
            for weight, monomial in inside
        ]
        weight, factors = horner(quotient, depth + 1)
        parts.append(Scaled(weight, (_power(factor, exponent), *factors)))
    for weight, monomial in terms:
        parts.append(Scaled(weight, tuple([_power(*item) for item in monomial.items()])))
    return add(parts)


def add(parts: Sequence[Scaled]) -> Scaled:
    """The sum of parts, one or more."""
    if len(parts) == 1:
        return parts[0]
    scopes: dict[Nodes, list[Scaled]] = defaultdict(list)
    for part in parts:
        scopes[part.scope].append(part)
    full_scope = tuple(sorted({node for scope in scopes for node in scope}, reverse=True))
    last = scopes.pop(full_scope, [])
    for scope in sorted(scopes, key=len):
        total = _add_at_once(scopes.pop(scope), scope)
        larger = [other for other in scopes if set(scope) < set(other)]
        (scopes[min(larger, key=len)] if larger else last).append(total)
    return _add_at_once(last, full_scope)


def multiply_factors(part: Scaled) -> tuple[Multiple, Factor]:
    """One array, and the weight that is still to be applied to it."""
    weight, factors = part.weight, list(part.factors)
    if not factors:
        return weight, UNIT
    smallest = min(factors, key=lambda factor: len(factor.nodes))
    if weight not in (1, -1) and len(smallest.nodes) < len(part.scope):
        scaled = weighted_sum([(weight * sign(weight), smallest)], smallest.nodes)
        weight, factors[factors.index(smallest)] = sign(weight), scaled
    while len(factors) > 1:
        pair = min(combinations(factors, 2), key=lambda pair: len(_scope(pair))) if part.scope else factors[:2]
        for factor in pair:
            factors.remove(factor)
        factors.insert(0, _times(*pair))
    return weight, factors[0]


def _add_at_once(parts: Sequence[Scaled], scope: Nodes) -> Scaled:
    if len(parts) == 1:
        return parts[0]
    content = _content(parts, scope)
    groups: dict[object, list[tuple[Multiple, Factor]]] = defaultdict(list)
    for position, part in enumerate(parts):
        own = part.weight // content if isinstance(part.weight, int) else part.weight * content
        weight, factor = multiply_factors(Scaled(own, part.factors))
        size = weight * sign(weight)
        may_share_weight = factor != UNIT and len(factor.nodes) == len(scope) and size != 1
        groups[(size,) if may_share_weight else position].append((weight, factor))
    summands = []
    for group in groups.values():
        if len(group) > 1:
            group.sort(key=lambda summand: -sign(summand[0]))
            lead = group[0][0]
            inner = weighted_sum([(sign(weight) * sign(lead), factor) for weight, factor in group], scope)
            group = [(lead, inner)]
        summands += group
    summands.insert(0, summands.pop(next((at for at, each in enumerate(summands) if sign(each[0]) > 0), 0)))
    return Scaled(content, (weighted_sum(summands, scope),))


def _content(parts: Sequence[Scaled], scope: Nodes) -> int:
    """What to take out of the weights: a sign if all are negative, and a number if that saves a multiplication."""
    weights = [part.weight for part in parts]
    numbers = [abs(weight) for weight in weights if isinstance(weight, int)]
    common = math.gcd(*numbers) if len(numbers) == len(weights) else 1
    saves = any(part.weight in (common, -common) and part.scope == scope for part in parts)
    return (common if saves else 1) * max(map(sign, weights))


def _scope(factors: Iterable[Factor]) -> Nodes:
    """The free nodes of all, in the order of the result's axes."""
    return tuple(sorted({node for factor in factors for node in factor.nodes}, reverse=True))


def _times(left: Factor, right: Factor) -> Factor:
    return contract([left, right], _scope((left, right)))


def _power(base: Factor, exponent: int) -> Factor:
    """Of an array, by squaring, so that it meets the powers that the sums use."""
    if not base.nodes or exponent == 1:
        return raise_to(base, exponent)
    return _times(_power(base, exponent // 2), _power(base, exponent - exponent // 2))
