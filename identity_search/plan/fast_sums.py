"""Summing a node through its links, by a fast routine: running sums and windows, sorting, convolution and the FFT.

Σ_j [j ≤ i]·g^(i−j)·x[j], for one, is two links beside x. It leaves here as one `Scan` of x that decays by g.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from identity_search.ir.inequalities import FLIPPED, Affine, Sign
from identity_search.ir.length import Length
from identity_search.ir.links import Constraint, Decay, Deviation, Exponents, Fading, Gates, Ordering, Wave, nodes_of
from identity_search.ir.monoids import FoldTie, Monoid
from identity_search.ir.weight import Weight
from identity_search.ops.bands import Band, BandMoment
from identity_search.ops.comparison import ComparedSum, Comparison
from identity_search.ops.convolution import Convolution, Lag
from identity_search.ops.entrywise import function_of
from identity_search.ops.folds import ComparedFold, SpanFold
from identity_search.ops.fourier import Fourier
from identity_search.ops.gating import Gating
from identity_search.ops.moments import WindowMoment
from identity_search.ops.scan import Scan, Span, Window
from identity_search.plan.bands import KeyTest, band_and_order, negative, on_one_key
from identity_search.plan.factors import (
    UNIT,
    Factor,
    Nodes,
    all_nodes,
    apply_operation,
    dims_of,
    entrywise,
    integer_constant,
    is_well_formed,
    operands_of,
    reapply,
    weighted_sum,
)
from identity_search.plan.placed_links import GATE_NODE, PlacedLink, link_nodes
from identity_search.plan.slicing import integer_array
from identity_search.plan.typed_steps import typed_step

_Condition: TypeAlias = Constraint | Ordering[Factor]
_Decay: TypeAlias = Decay[Factor] | Exponents[Factor] | Fading[Factor]


def sum_through_links(
    summed: int, stays: int, links: Sequence[PlacedLink], weights: Factor, dims: Mapping[int, int]
) -> list[Factor] | None:
    """The sum over one node of the weights, times links that each join it to the node `stays`, as factors.

    None if no routine applies them.
    """
    decays = [each for each in links if isinstance(each, Decay | Exponents | Fading)]
    conditions = [each for each in links if isinstance(each, Constraint | Ordering)]
    pair = _Pair(summed, stays, dims)
    if waves := [each for each in links if isinstance(each, Wave)]:
        return _transform(pair, waves[0], weights) if len(links) == 1 else None
    if len(decays) > 1:
        decays = pair.merge_exponents(decays)
    if len(decays) > 1 or not conditions:
        return None
    decay = next(iter(decays), None)
    span = _span(summed, stays, conditions)
    deviations = Counter(each for each in links if isinstance(each, Deviation))
    if gates := [each for each in links if isinstance(each, Gates)]:
        is_scan = len(gates) == 1 and not deviations and isinstance(decay, Decay | None)
        return _over_span(pair, span, decay, weights, gates[0]) if span and is_scan else None
    has_gaps = not span and (deviations or isinstance(decay, Fading))
    if has_gaps and (moments := _in_band(pair, conditions, [*deviations.elements(), *decays], weights)):
        return moments
    if deviations:
        return _about_centres(pair, span, deviations, weights) if span and not decay else None
    return _over_span(pair, span, decay, weights) if span else _by_keys(pair, conditions, decay, weights)


class _Pair(NamedTuple):
    summed: int
    stays: int
    dims: Mapping[int, int]

    def exponents(self, decay: _Decay) -> list[Factor] | None:
        """The one on the node that stays, and the one on the summed node."""
        if isinstance(decay, Fading):
            decay = Exponents(*(typed_step("multiply", decay.rate, key) for key in (decay.left, negative(decay.right))))
        apart = _apart(decay.left, decay.right, self.summed, self.stays) if isinstance(decay, Exponents) else None
        return [apart[1], apart[0]] if apart else None

    def merge_exponents(self, decays: list[_Decay]) -> list[_Decay]:
        """exp(a + b)·exp(c + d) as one link, if they are all of that kind."""
        sides = [each for decay in decays if (each := self.exponents(decay))]
        if len(sides) < len(decays):
            return decays
        left, right = (weighted_sum([(1, each) for each in side], all_nodes(side)) for side in zip(*sides, strict=True))
        return [Exponents(left, right)]

    def tests(self, conditions: Sequence[_Condition]) -> list[KeyTest]:
        """Empty unless each condition is one."""
        keyed = [_keys(each, self.summed, self.stays, self.dims) for each in conditions]
        return [KeyTest(*each) for each in keyed if each] if all(keyed) else []

    def relation(self, kind: type[Comparison], tests: Sequence[KeyTest], is_sorted: bool = False) -> Factor:
        """Of the orders, those that share their key come first."""
        uses = Counter(test.key for test in tests if test.sign != "==")
        listed = sorted(tests, key=lambda test: (test.sign != "==", -uses[test.key], test.key.tree.key, test.sign))
        signs, keys = tuple(test.sign for test in listed), [key for _, *both in listed for key in both]
        axes = (*(node for node in dims_of(keys) if node not in (self.stays, self.summed)), self.stays, self.summed)
        return apply_operation(kind, keys, axes, self.dims, signs=signs, is_sorted=is_sorted)


def fold_through_links(
    along: int,
    stays: int,
    links: Sequence[PlacedLink],
    arrays: Sequence[Factor],
    dims: Mapping[int, int],
    monoid: Monoid,
    tie: FoldTie,
) -> Factor | None:
    """The fold over one node where the links hold. The arrays are perhaps a mask, and the terms."""
    conditions = [each for each in links if isinstance(each, Constraint | Ordering)]
    if len(conditions) < len(links) or any(not {along, stays} <= link_nodes(each) for each in links):
        return None
    if (span := _span(along, stays, conditions)) and span.step == 1:
        nodes = _result_nodes(arrays, {along: stays}, arrays[-1])
        details = {"axis": nodes.index(stays), "span": span, "monoid": monoid, "tie": tie}
        return apply_operation(SpanFold, arrays, nodes, dims, **details)
    if not (relation := _relation(_Pair(along, stays, dims), conditions, decays=False)):
        return None
    nodes = _result_nodes([relation, *arrays], {along: stays}, arrays[-1])
    return apply_operation(ComparedFold, [relation, *arrays], nodes, monoid=monoid, tie=tie)


def extreme_through_gates(
    along: int,
    stays: int,
    end: Constraint,
    gates: Gates[Factor],
    terms: Factor,
    dims: Mapping[int, int],
    monoid: Monoid,
) -> Factor | None:
    """The extreme over one node, up to an end, of the terms plus the sums of the gates."""
    span = _span(along, stays, [end])
    if not span or not (found := _over_span(_Pair(along, stays, dims), span, None, terms, gates)):
        return None
    scan = found[0].tree.operation
    assert isinstance(scan, Scan)
    extreme = reapply(replace(scan, monoid=monoid), operands_of(found[0]), found[0].nodes, dims)
    return extreme if is_well_formed(extreme.tree) else None


def _gating(pair: _Pair, span: Span, gates: Gates[Factor]) -> Gating | None:
    """None unless the gates lie between the two nodes, on the side of the span's one end."""
    earlier, later = (pair.summed, pair.stays) if span.is_forward else (pair.stays, pair.summed)
    first, stop = gates.low - Affine({earlier: 1}), gates.high - Affine({later: 1})
    if len(span.ends) > 1 or span.step != 1 or first.terms or stop.terms or {earlier, later} & set(gates.gates.nodes):
        return None
    gating = Gating(first.offset, stop.offset)
    return None if gating.extra(span.ends[0], span.is_forward) is None else gating


def band_of_links(along: int, stays: int, links: Sequence[PlacedLink], dims: Mapping[int, int]) -> Factor | None:
    """The links as one `Band`. A group is the band of the labels that are at most and at least its own."""
    conditions = [each for each in links if isinstance(each, Constraint | Ordering)]
    pair = _Pair(along, stays, dims)
    if len(conditions) < len(links) or not (tests := pair.tests(conditions)):
        return None
    if not _order_count(conditions):
        tests[:1] = [tests[0]._replace(sign="<="), tests[0]._replace(sign=">=")]
    band = on_one_key(tests, along)
    return pair.relation(Band, band) if band else None


def _over_span(
    pair: _Pair, span: Span, decay: _Decay | None, weights: Factor, gates: Gates[Factor] | None = None
) -> list[Factor] | None:
    summed, stays, dims = pair
    gating = _gating(pair, span, gates) if gates else None
    if gates and not gating:
        return None

    def operate(kind: type[Scan | Window], before: Sequence[Factor] = (), **details: object) -> Factor:
        if gates:
            before, details = [*before, gates.gates], {**details, "gating": gating}
        nodes = _result_nodes(before, {summed: stays}, weights)
        operands = [*before, _along(weights, [summed], dims)]
        return apply_operation(kind, operands, nodes, dims, axis=nodes.index(stays), span=span, **details)

    kind = Scan if len(span.ends) == 1 else Window
    if decay is None:
        return [operate(kind)]
    if not isinstance(decay, Decay):
        if span.step != 1 or not (exponents := pair.exponents(decay)):
            return None
        return [operate(Scan, exponents, decay="exponential") if kind is Scan else operate(Window, exponents)]
    if kind is Window or span.step != 1:
        return None
    excess = decay.exponent - span.distance(Affine({stays: 1}), Affine({summed: 1}))
    if excess.terms or {summed, stays} & set(decay.base.nodes):
        return None
    steps = integer_constant(excess.offset)
    if function_of(decay.base.tree) == "exp" and not gates:
        [rate] = operands_of(decay.base)
        scaled = weighted_sum([(Weight.linear(excess.offset), rate)], rate.nodes)
        factors = [operate(Scan, [rate], decay="rate"), entrywise("exp", scaled)]
    else:
        factors = [operate(Scan, [decay.base], decay="power"), entrywise("power", decay.base, steps)]
    return factors if excess.offset else factors[:1]


def _transform(pair: _Pair, wave: Wave, weights: Factor) -> list[Factor] | None:
    summed, stays, dims = pair
    time, frequency = (wave.left, wave.right) if summed in wave.left.terms else (wave.right, wave.left)
    if list(time.terms) != [summed] or list(frequency.terms) != [stays]:
        return None
    along, across = time.terms[summed], frequency.terms[stays]
    if abs(along * across) != 1:
        return None
    weights = _along(weights, [summed], dims)
    details = {"function": wave.function, "step": wave.step * along * across, "period": wave.period}
    starts = {"first": time.offset * along, "lowest": frequency.offset * across}
    return [apply_operation(Fourier, [weights], _result_nodes([], {summed: stays}, weights), dims, **details, **starts)]


def _about_centres(
    pair: _Pair, span: Span, powers: Mapping[Deviation[Factor], int], weights: Factor
) -> list[Factor] | None:
    summed, stays, dims = pair
    deviations = sorted(powers, key=lambda each: each.left.tree.key)
    if any(_apart(*each, summed, stays) != each for each in deviations):
        return None
    operands = [array for each in deviations for array in each]
    operands += [] if weights == UNIT else [_along(weights, [summed], dims)]
    nodes = _result_nodes(operands, {summed: stays}, operands[0])
    details = {"axis": nodes.index(stays), "span": span, "powers": tuple(map(powers.get, deviations))}
    moment = apply_operation(WindowMoment, operands, nodes, dims, **details)
    return [moment] if isinstance(own := moment.tree.operation, WindowMoment) and own.fits(moment.tree) else None


def _by_keys(
    pair: _Pair, conditions: Sequence[_Condition], decay: _Decay | None, weights: Factor
) -> list[Factor] | None:
    exponents = pair.exponents(decay) if decay else []
    if exponents is None or not (relation := _relation(pair, conditions, decays=bool(decay))):
        return None
    nodes = _result_nodes([relation, *exponents], {pair.summed: pair.stays}, weights)
    return [apply_operation(ComparedSum, [relation, *exponents, weights], nodes)]


def _relation(pair: _Pair, conditions: Sequence[_Condition], decays: bool) -> Factor | None:
    """Any number of orders may make a band."""
    tests, orders = pair.tests(conditions), _order_count(conditions)
    if band := on_one_key(tests, pair.summed) if orders > 1 else None:
        return pair.relation(Band, band)
    tests = (band_and_order(tests, pair.summed) or []) if orders == 3 else tests
    is_sorted = len(tests) == 1 and isinstance(conditions[0], Ordering) and conditions[0].is_sorted
    return pair.relation(Comparison, tests, is_sorted) if tests and orders <= (1 if decays else 3) else None


def _in_band(
    pair: _Pair, conditions: Sequence[_Condition], gaps: Sequence[PlacedLink], weights: Factor
) -> list[Factor] | None:
    """The gaps are links on one pair of keys. The band is cut where they are equal, so that no terms cancel."""
    summed, stays, _ = pair
    kept = [each for each in gaps if isinstance(each, Deviation | Fading)]
    ends = {_apart(each.left, each.right, summed, stays) for each in kept}
    if len(kept) < len(gaps) or len(ends) > 1 or not (keys := ends.pop()):
        return None
    u, v = keys
    if not (tests := on_one_key(pair.tests(conditions), summed, u)):
        return None
    cuts = [test for test in tests if test.sign != "==" and test.bound == v][:1]
    halves = []
    for cut in cuts or [KeyTest("<=", u, v), KeyTest(">", u, v)]:
        side, larger = (1, v) if cut.sign[0] == "<" else (-1, u)
        rates = [each.rate if each.left == larger else negative(each.rate) for each in kept if isinstance(each, Fading)]
        power = len(kept) - len(rates)
        is_scan = bool(cuts) and not power and _order_count(conditions) == 1
        operands = [pair.relation(Comparison if is_scan else Band, [*dict.fromkeys([*tests, cut])]), u, v, *rates]
        nodes = _result_nodes(operands, {summed: stays}, weights)
        sign = (-1) ** sum(isinstance(each, Deviation) and each.left != larger for each in kept)
        halves.append((sign, apply_operation(BandMoment, [*operands, weights], nodes, power=power, side=side)))
    return [weighted_sum(halves, halves[0][1].nodes)]


def _order_count(conditions: Sequence[_Condition]) -> int:
    return sum((each.sign if isinstance(each, Ordering) else each.test) != "==" for each in conditions)


def convolve(
    equations: Mapping[int, tuple[Constraint, int]], kernel: Factor, weights: Factor, dims: Mapping[int, int]
) -> Factor:
    """The sum of the kernel times the weights, where each equation ties a node of the kernel to one of the weights.

    `equations` has, for each such node of the kernel, the equation and that of the weights. Its third node stays.
    """
    forms, moved = {}, {}
    for node, (equation, summed) in equations.items():
        forms[summed] = Affine({node: 1}) - equation.form * equation.form.terms[node], equation.test == "mod"
        [moved[summed]] = set(nodes_of(forms[summed][0])) - {summed}
    kernel = weighted_sum([(1, kernel)], (*(node for node in kernel.nodes if node not in equations), *equations), dims)
    weights = _along(weights, moved, dims)
    nodes = tuple(node for node in _result_nodes([kernel], moved, weights) if node not in equations)
    lags = tuple(
        Lag(nodes.index(moved[j]), weights.nodes.index(j), form.offset, form.terms[moved[j]], form.terms[j], is_cyclic)
        for j, (form, is_cyclic) in forms.items()
    )
    return apply_operation(Convolution, [kernel, weights], nodes, dims, lags=lags)


def _along(weights: Factor, summed: Iterable[int], dims: Mapping[int, int]) -> Factor:
    """Repeated along the summed nodes that it lacks."""
    return weighted_sum([(1, weights)], tuple(dict.fromkeys([*weights.nodes, *summed])), dims)


def _result_nodes(others: Sequence[Factor], moved: Mapping[int, int], weights: Factor) -> Nodes:
    """Those of the weights, with each summed node `moved` to the one that stays, after the other operands' batch."""
    batch = [node for node in dims_of(others) if node not in (GATE_NODE, *moved, *moved.values(), *weights.nodes)]
    return tuple(dict.fromkeys([*batch, *(moved.get(node, node) for node in weights.nodes), *moved.values()]))


def _span(summed: int, stays: int, conditions: Sequence[_Condition]) -> Span | None:
    """The range of the summed node, if the conditions are at most one end on each side, and both move alike."""
    lows: list[Length] = []
    highs: list[Length] = []
    steps = set()
    for each in conditions:
        if not isinstance(each, Constraint) or each.test == "mod" or link_nodes(each) != {summed, stays}:
            return None
        for form in [each.form, -each.form] if each.test == "==" else [each.form]:
            side = form.terms[summed]
            if side == 1:
                lows.append(-form.offset)
            elif side == -1:
                highs.append(form.offset + 1)
            else:
                return None
            steps.add(-side * form.terms[stays])
    if len(lows) > 1 or len(highs) > 1 or len(steps) > 1:
        return None
    return Span(next(iter(lows), None), next(iter(highs), None), steps.pop())


def _keys(
    condition: _Condition, summed: int, stays: int, dims: Mapping[int, int]
) -> tuple[Sign, Factor, Factor] | None:
    """The condition as (sign, the key at the summed node, the key at the other). Positions are keys like any."""
    if isinstance(condition, Ordering):
        keys = _apart(condition.left, condition.right, summed, stays)
        return keys and (condition.sign if keys[0] == condition.left else FLIPPED[condition.sign], *keys)
    if condition.test == "mod" or summed not in condition.form.terms or stays not in condition.form.terms:
        return None
    side = 1 if condition.form.terms[summed] > 0 else -1
    own = Affine({summed: condition.form.terms[summed] * side})
    sign: Sign = "==" if condition.test == "==" else ">=" if side > 0 else "<="
    return sign, integer_array(own, dims), integer_array(own - condition.form * side, dims)


def _apart(first: Factor, second: Factor, summed: int, stays: int) -> tuple[Factor, Factor] | None:
    """The two in the order (the one on the summed node, the one on the other), if neither is on both."""
    for own, other in ((first, second), (second, first)):
        if {summed, stays} & set(own.nodes) == {summed} and {summed, stays} & set(other.nodes) == {stays}:
            return own, other
    return None
