"""Recognising a product or a sum over the positions between two indices.

Π_{0 ≤ l < j − i} a[i + 1 + l] is the product of the gates a[k + 1] over i ≤ k < j, where k has an axis of n − 1 places.
"""

from collections.abc import Sequence
from typing import NamedTuple

from identity_search.algebra.folds import change_index, inline_arrays, largest_positions
from identity_search.algebra.scope import IndexScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.folds import span_of, tests_of
from identity_search.ir.formula.linear import inequality, linear_form, within
from identity_search.ir.formula.scalars import choice, conjunction, conjuncts, number
from identity_search.ir.inequalities import Affine, along, implies, project_onto
from identity_search.ir.length import Length
from identity_search.ir.monoids import Monoid


class Run(NamedTuple):
    """The gates from the place `low` to before `high`. Each end moves with one index, which no gate reads."""

    gate: Node
    along: Index
    """It runs over just the places that some run reaches, so that no other gate is computed."""
    low: Affine
    high: Affine


def run_of_gates(node: Node, monoid: Monoid, scope: IndexScope) -> Run | None:
    """None unless the node is such a reduction by this monoid."""
    if not isinstance(node, e.Reduction) or node.monoid != monoid or len(node.free) < 2:
        return None
    if len(node.bound) > 1 or not all(isinstance(each, Index) for each in (*node.bound, *node.free)):
        return None
    span, tests, gate = span_of(node.binder), tests_of(node), node.body
    while e.is_sum(node) and type(gate) is e.Where:
        tests, gate = [*tests, *conjuncts(gate.condition)], gate.body
    masks = [test for test in tests if inequality(test) is None]
    if masks:
        gate = choice(conjunction(masks), gate, number(monoid.unit or 0))
    place, gate = Index(span.index.dim), inline_arrays(gate, span.index)
    position = _position_of_index(gate, span.index, place)
    forms = [form for test in (*within(span), *tests) if (form := inequality(test))]
    forms = [form.substitute(span.index, position) for form in forms]
    facts = [*scope.facts(node.free), *forms]
    if not (ends := _hull(facts, place, scope)):
        return None
    index = Index((ends[1] - ends[0]).dim)
    forms = [form.substitute(place, Affine({index: 1}, ends[0])) for form in forms]
    known = [*scope.facts(node.free), *along(index, index.dim)]
    for form in sorted(forms, key=lambda form: len(form.terms)):
        forms.remove(form)
        if not implies([*known, *forms], form):
            forms.append(form)
    if sorted((form.terms.get(index, 0), len(form.terms)) for form in forms) != [(-1, 2), (1, 2)]:
        return None
    above, below = (form.substitute(index, Affine()) for form in sorted(forms, key=lambda form: form.terms[index]))
    [gate] = change_index([gate], span.index, position.substitute(place, Affine({index: 1}, ends[0])))
    is_apart = len({*above.terms, *below.terms} - gate.free) == 2
    return Run(gate, index, -below, above + 1) if is_apart else None


def _position_of_index(gate: Node, index: Index, place: Index) -> Affine:
    """The value of the index at which the gate reads its arrays at the place, or near it."""
    read = next(filter(None, map(linear_form, largest_positions(gate, index))), None)
    if read is None or abs(slope := read.terms.get(index, 0)) != 1:
        return Affine({place: 1})
    return (Affine({place: 1}) - read.substitute(index, Affine())) * slope


def _hull(facts: Sequence[Affine], place: Index, scope: IndexScope) -> tuple[Length, Length] | None:
    """The first place that the facts allow, and one past the last."""
    bounds, ends = project_onto(facts, {place}), []
    for side in (1, -1):
        offsets = sorted(form.offset for form in bounds if form.terms == {place: side})
        tight = (each for each in offsets if all(implies(scope.known, Affine({}, other - each)) for other in offsets))
        ends += [next(tight, min(offsets, key=lambda each: len(each.slopes)))] if offsets else []
    return (-ends[0], ends[1] + 1) if len(ends) == 2 else None
