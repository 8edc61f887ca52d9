"""Summing a node through a relation, by a fast routine: running sums and windows, sorting, and convolution."""

from collections.abc import Iterable, Mapping, Sequence

from identity_search.ir.inequalities import Affine
from identity_search.ir.links import nodes_of
from identity_search.ir.operations import Worded
from identity_search.ir.relations import Apply, Band, Bound, Comparison, Lag, Sign, Toeplitz
from identity_search.plan.couplings import Bounded, Compared, Coupling, Decaying, ExpOfSum, touched
from identity_search.plan.factors import UNIT, Factor, Nodes, combined, dims_of, entrywise, operated, reworded, whole
from identity_search.plan.slicing import wholes

_FLIPPED: dict[Sign, Sign] = {"<": ">", "<=": ">=", "==": "=="}


def through_relation(
    summed: int, stays: int, couplings: Sequence[Coupling], weights: Factor, dims: Mapping[int, int]
) -> list[Factor] | None:
    """The sum over one node of the weights, times couplings that each join it to the node `stays`, as factors.

    None if no routine applies them.
    """
    decays = [each for each in couplings if isinstance(each, Decaying | ExpOfSum)]
    conditions = [each for each in couplings if isinstance(each, Bounded | Compared)]
    exponents = (
        _apart(decays[0].left, decays[0].right, summed, stays) if decays and isinstance(decays[0], ExpOfSum) else ()
    )
    if len(decays) > 1 or not conditions or exponents is None:
        return None
    operands, scale = list(exponents[::-1]), []
    operation: Worded | None = _band(summed, stays, conditions)
    if isinstance(operation, Band) and decays:
        bound = operation.low or operation.high
        if (operation.low and operation.high) or not bound or bound.step != 1:
            return None
        if isinstance(decay := decays[0], Decaying):
            distance = Affine({stays: 1, summed: -1}, bound.start)
            excess = decay.exponent - (-distance if operation.low else distance - 1)
            if excess.terms or {summed, stays} & set(decay.base.nodes):
                return None
            operands, scale = [decay.base], [entrywise("power", decay.base, whole(excess.offset))] * bool(excess.offset)
    elif operation is None:
        keyed = [_keys(each, summed, stays, dims) for each in conditions]
        listed = sorted((each for each in keyed if each), key=lambda each: (each[0] != "==", each[1].tree.key, each[0]))
        orders = sum(sign != "==" for sign, _, _ in listed)
        if len(listed) < len(keyed) or orders > 2 or (decays and (orders != 1 or not exponents)):
            return None
        is_sorted = len(listed) == 1 and isinstance(conditions[0], Compared) and conditions[0].is_sorted
        operation = Comparison((), "", tuple(sign for sign, _, _ in listed), is_sorted)
        operands = [key for _, *keys in listed for key in keys] + operands
    return [_applied(operation, operands, (stays,), (summed,), weights, dims), *scale]


def convolved(
    equations: Mapping[int, tuple[Bounded, int]], kernel: Factor, weights: Factor, dims: Mapping[int, int]
) -> Factor:
    """The sum of the kernel times the weights, where each equation ties a node of the kernel to one of the weights.

    `equations` has, for each such node of the kernel, the equation and that of the weights. Its third node stays.
    """
    lags, staying = [], []
    for node, (equation, summed) in equations.items():
        position = Affine({node: 1}) - equation.form * equation.form.terms[node]
        [stays] = set(nodes_of(position)) - {summed}
        lags.append(Lag(position.offset, position.terms[stays], position.terms[summed], equation.test == "mod"))
        staying.append(stays)
    kernel = combined([(1, kernel)], (*(node for node in kernel.nodes if node not in equations), *equations), dims)
    gone = tuple(summed for _, summed in equations.values())
    if weights != UNIT:
        weights = combined([(1, weights)], tuple(dict.fromkeys(weights.nodes + gone)), dims)
    return _applied(Toeplitz((), "", tuple(lags)), [kernel], tuple(staying), gone, weights, dims, hidden=equations)


def _applied(
    operation: Worded,
    operands: Sequence[Factor],
    staying: Nodes,
    summed: Nodes,
    weights: Factor,
    dims: Mapping[int, int],
    hidden: Iterable[int] = (),
) -> Factor:
    """`hidden` are the nodes of operands that are not axes of the relation."""
    batch = [node for node in dims_of(operands) if node not in (*staying, *summed, *hidden)]
    axes = (*batch, *staying, *summed)
    relation = reworded(operation, operands, axes, dims)
    moved = dict(zip(summed, staying, strict=True))
    nodes = [*(n for n in batch if n not in weights.nodes), *(moved.get(n, n) for n in weights.nodes), *staying]
    return operated(Apply, [relation, weights], tuple(dict.fromkeys(nodes)))


def _band(summed: int, stays: int, conditions: Sequence[Bounded | Compared]) -> Band | None:
    lows, highs = [], []
    for each in conditions:
        if not isinstance(each, Bounded) or each.test == "mod" or touched(each) != {summed, stays}:
            return None
        for form in (each.form, -each.form)[: 1 + (each.test == "==")]:
            if form.terms[summed] == 1:
                lows.append(Bound(-form.offset, -form.terms[stays]))
            elif form.terms[summed] == -1:
                highs.append(Bound(form.offset + 1, form.terms[stays]))
            else:
                return None
    if len(lows) > 1 or len(highs) > 1 or len({bound.step for bound in lows + highs}) > 1:
        return None
    return Band((), "", next(iter(lows), None), next(iter(highs), None))


def _keys(
    condition: Bounded | Compared, summed: int, stays: int, dims: Mapping[int, int]
) -> tuple[Sign, Factor, Factor] | None:
    """The condition as (sign, the key at the summed node, the key at the other). Positions are keys like any."""
    if isinstance(condition, Compared):
        keys = _apart(condition.left, condition.right, summed, stays)
        return keys and (condition.sign if keys[0] == condition.left else _FLIPPED[condition.sign], *keys)
    if condition.test == "mod" or summed not in condition.form.terms or stays not in condition.form.terms:
        return None
    side = 1 if condition.form.terms[summed] > 0 else -1
    own = Affine({summed: condition.form.terms[summed] * side})
    sign: Sign = "==" if condition.test == "==" else ">=" if side > 0 else "<="
    return sign, wholes(own, dims), wholes(own - condition.form * side, dims)


def _apart(first: Factor, second: Factor, summed: int, stays: int) -> tuple[Factor, Factor] | None:
    """The two in the order (the one on the summed node, the one on the other), if neither is on both."""
    for own, other in ((first, second), (second, first)):
        if {summed, stays} & set(own.nodes) == {summed} and {summed, stays} & set(other.nodes) == {stays}:
            return own, other
    return None
