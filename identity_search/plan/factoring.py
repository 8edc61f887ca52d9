"""A sum of weighted products, in few operations: common factors outside, equal weights together, small arrays first."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

from identity_search.model.weight import Weight
from identity_search.plan.assembly import Assembler, Coefficient, View

MAX_NESTING = 48
"""Brackets within brackets. Deeper than this, products are written out."""

Monomial = dict[View, int]


class Scaled(NamedTuple):
    """A product that is not multiplied out yet, so that its weight can still go to the smallest factor."""

    weight: Coefficient
    views: tuple[View, ...]

    @property
    def scope(self) -> tuple[int, ...]:
        return _scope(self.views)


def coefficient(weight: Weight) -> Coefficient:
    value = weight.as_fraction()
    return int(value) if value is not None and value.denominator == 1 else weight


def sign(weight: Coefficient) -> int:
    """For a function of the sizes, that of its leading coefficient."""
    leading = weight if isinstance(weight, int) else next(iter(weight.parts()[0][1].values()))
    return 1 if leading > 0 else -1


def horner(terms: Sequence[tuple[Coefficient, Monomial]], steps: Assembler, depth: int = 0) -> Scaled:
    """Take out the factor that most terms have, largest arrays first, and go on inside and outside the bracket."""
    parts = []
    counts = Counter([view for _, monomial in terms for view in monomial])
    while depth < MAX_NESTING and (frequent := [view for view, count in counts.items() if count > 1]):
        view = max(frequent, key=lambda view: (len(view.axes), counts[view]))
        inside = [term for term in terms if view in term[1]]
        terms = [term for term in terms if view not in term[1]]
        counts.subtract([each for _, monomial in inside for each in monomial])
        exponent = min(monomial[view] for _, monomial in inside)
        quotient = [
            (weight, {each: left for each, had in monomial.items() if (left := had - exponent * (each == view))})
            for weight, monomial in inside
        ]
        weight, views = horner(quotient, steps, depth + 1)
        parts.append(Scaled(weight, (View(steps.power(view.step, exponent), view.axes), *views)))
    for weight, monomial in terms:
        parts.append(Scaled(weight, tuple([View(steps.power(v.step, e), v.axes) for v, e in monomial.items()])))
    return add(parts, steps)


def add(parts: Sequence[Scaled], steps: Assembler) -> Scaled:
    """The sum of parts, one or more."""
    if len(parts) == 1:
        return parts[0]
    scopes: dict[tuple[int, ...], list[Scaled]] = defaultdict(list)
    for part in parts:
        scopes[part.scope].append(part)
    whole = tuple(sorted({axis for scope in scopes for axis in scope}))
    last = scopes.pop(whole, [])
    for scope in sorted(scopes, key=len):
        total = _add_at_once(scopes.pop(scope), scope, steps)
        larger = [other for other in scopes if set(scope) < set(other)]
        (scopes[min(larger, key=len)] if larger else last).append(total)
    return _add_at_once(last, whole, steps)


def multiplied(part: Scaled, steps: Assembler) -> tuple[Coefficient, View | None]:
    """One array, and the weight that is still to be applied to it."""
    weight, views = part.weight, list(part.views)
    if not views:
        return weight, None
    smallest = min(views, key=lambda view: len(view.axes))
    if weight not in (1, -1) and len(smallest.axes) < len(part.scope):
        scaled = steps.combine([(weight * sign(weight), smallest)], smallest.axes)
        weight, views[views.index(smallest)] = sign(weight), View(scaled, smallest.axes)
    while len(views) > 1:
        pair = min(combinations(views, 2), key=lambda pair: len(_scope(pair))) if part.scope else views[:2]
        axes = _scope(pair)
        for view in pair:
            views.remove(view)
        views.insert(0, View(steps.contract(pair, axes), axes))
    return weight, views[0]


def _add_at_once(parts: Sequence[Scaled], scope: tuple[int, ...], steps: Assembler) -> Scaled:
    if len(parts) == 1:
        return parts[0]
    content = _content(parts, scope)
    groups: dict[object, list[tuple[Coefficient, View | None]]] = defaultdict(list)
    for position, part in enumerate(parts):
        own = part.weight // content if isinstance(part.weight, int) else part.weight * content
        weight, view = multiplied(Scaled(own, part.views), steps)
        size = weight * sign(weight)
        groups[(size,) if view and len(view.axes) == len(scope) and size != 1 else position].append((weight, view))
    summands = []
    for group in groups.values():
        if len(group) > 1:
            group.sort(key=lambda summand: -sign(summand[0]))
            lead = group[0][0]
            inner = steps.combine([(sign(weight) * sign(lead), view) for weight, view in group], scope)
            group = [(lead, View(inner, scope))]
        summands += group
    summands.insert(0, summands.pop(next((at for at, each in enumerate(summands) if sign(each[0]) > 0), 0)))
    return Scaled(content, (View(steps.combine(summands, scope), scope),))


def _content(parts: Sequence[Scaled], scope: tuple[int, ...]) -> int:
    """What to take out of the weights: a sign if all are negative, and a number if that saves a multiplication."""
    weights = [part.weight for part in parts]
    numbers = [abs(weight) for weight in weights if isinstance(weight, int)]
    common = math.gcd(*numbers) if len(numbers) == len(weights) else 1
    saves = any(part.weight in (common, -common) and part.scope == scope for part in parts)
    return (common if saves else 1) * max(map(sign, weights))


def _scope(views: Iterable[View]) -> tuple[int, ...]:
    return tuple(sorted({axis for view in views for axis in view.axes}))
