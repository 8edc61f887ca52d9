"""Rules that split `abs`, `sign`, `maximum` and `minimum` into cases, and write comparisons in terms of simpler ones.

`abs(i - j) < w` becomes `i - j < w and j - i < w`, which is a window. In an equation, [c] is 1 where c holds, else 0.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from identity_search.algebra.guards import Guarded
from identity_search.algebra.scope import FormulaRule, IndexScope
from identity_search.algebra.summands import sides, split_constant
from identity_search.algebra.thresholds import comparison_as_typed, exact_root
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import PIECEWISE, Call, Node
from identity_search.ir.formula.gradients import Tied
from identity_search.ir.formula.linear import gap, linear_form
from identity_search.ir.formula.scalars import (
    HALF,
    MINUS_ONE,
    ONE,
    ZERO,
    add,
    conjunction,
    disjunction,
    equal,
    less,
    minus,
    multiply,
    negation,
    number,
    rebuild,
)
from identity_search.ir.formula.substitution import substitute
from identity_search.ir.rewrite import rewrite


@rewrite(
    "comparison of squares",
    "[a² < b²] = [|a| < |b|], and likewise higher powers, odd ones with no modulus",
    "a and b are real, and a² or b² mixes the indices",
)
def comparison_of_squares(node: Node, scope: IndexScope) -> Node | None:
    difference = _mixed_difference(node, scope)
    if difference and (moduli := _difference_of_moduli(difference)) and not sides(difference, scope):
        return _compare_with_zero(node, moduli)
    return None


@rewrite(
    "bound on a maximum",
    "[max(i, j) < c] = [i < c]·[j < c], and likewise min and |i − j| = max(i − j, j − i)",
    "i, j and c are positions",
)
def bound_on_maximum(node: Node, scope: IndexScope) -> Node | None:
    """Two comparisons at once need no cases."""
    inner = e.without_not(node)
    if not isinstance(inner, e.Less) or node.has_input or not (difference := _mixed_difference(node, scope)):
        return None
    terms = e.terms_of(difference)
    for place, term in enumerate(terms):
        times, call = split_constant(term)
        if isinstance(call, Call) and call.function in ("abs", "maximum", "minimum"):
            values = call.arguments if call.function != "abs" else (*call.arguments, minus(*call.arguments))
            rest = (*terms[:place], *terms[place + 1 :])
            tests = [e.Less(ZERO, add((*rest, multiply((number(times), value))))) for value in values]
            needs_both = (times > 0) == (call.function == "minimum")
            holds = conjunction(tests) if needs_both else disjunction(tests)
            return holds if inner is node else negation(holds)
    return None


@rewrite(
    "positive product",
    "[a·b > 0] = [a > 0]·[b > 0] + [a < 0]·[b < 0]",
    "sorting or the positions give the sign of each factor",
)
def positive_product(node: Node, scope: IndexScope) -> Node | None:
    inner = e.without_not(node)
    if not isinstance(inner, e.Less) or not (difference := _mixed_difference(node, scope)):
        return None
    sign, rest = split_constant(difference)
    if not isinstance(rest, e.Mul) or len(rest.factors) != 2 or sides(difference, scope):
        return None
    if not all(sides(each, scope) or each.free < rest.free or linear_form(each) for each in rest.factors):
        return None
    first, second = rest.factors
    second = second if sign > 0 else minus(second)
    both_positive = e.Where(e.Less(ZERO, first), e.Less(ZERO, second))
    both_negative = e.Where(e.Less(first, ZERO), e.Less(second, ZERO))
    holds = add((both_positive, both_negative))
    return holds if inner is node else negation(holds)


@rewrite(
    "cases inside a comparison",
    "[max(a, b) < c] = [a > b]·[a < c] + [a ≤ b]·[b < c], and likewise min, |·| and sign",
    "sorting or the positions tell the cases apart",
)
def cases_inside_comparison(node: Node, scope: IndexScope) -> Node | None:
    difference = _mixed_difference(node, scope)
    if difference is None or (piece := _innermost_piece(difference, scope)) is None:
        return None
    branches = ((case, substitute(difference, {piece: value})) for case, value in _branches(piece))
    return add(e.Where(case, _compare_with_zero(node, value)) for case, value in branches)


COMPARISONS: tuple[FormulaRule, ...] = (
    comparison_as_typed,
    comparison_of_squares,
    bound_on_maximum,
    positive_product,
    cases_inside_comparison,
)
"""For a comparison, or its negation."""


@rewrite(
    "cases inside an index",
    "x[max(i, j)] = [i > j]·x[i] + [i ≤ j]·x[j], and likewise min and |·|",
    "linear comparisons tell the cases apart",
)
def cases_inside_index(node: Node, scope: IndexScope) -> Node | None:
    return split_cases(node, scope) if isinstance(node, e.Entry) else None


ENTRIES: tuple[FormulaRule, ...] = (cases_inside_index,)
"""For an entry at a position that is not linear."""


def split_cases(node: Node, scope: IndexScope) -> Node | None:
    """A sum over the branches of the innermost piecewise part."""
    flat = rebuild(node, partial(_write_out, scope=scope))
    if (piece := _innermost_piece(flat, scope)) is None:
        return None
    if isinstance(piece, Tied) and piece.tie == "halves" and piece is not flat:
        # Where they tie, f(a)/2 + f(b)/2 has the gradient of f((a + b)/2), and keeps the indices apart.
        sided = (_by_branches(flat, piece, _branches(replace(piece, tie=tie))) for tie in ("first", "second"))
        return add(multiply((HALF, term)) for cases in sided for term in e.terms_of(cases))
    return _by_branches(flat, piece, _branches(piece, piece is flat))


def branches_of(node: Node, scope: IndexScope) -> list[tuple[Node, Node]]:
    """Conditions of which exactly one holds, each with the node as it is there. Empty if it has no piecewise part."""
    piece = _innermost_piece(flat := _write_out(node, scope), scope)
    return [(case, substitute(flat, {piece: value})) for case, value in _branches(piece)] if piece else []


def _by_branches(node: Node, piece: Node, branches: Sequence[tuple[Node, Node]]) -> Node:
    cases = [(case, substitute(node, {piece: value})) for case, value in branches]
    return add(e.Where(case, value) for case, value in cases if value is not ZERO)


def _mixed_difference(node: Node, scope: IndexScope) -> Node | None:
    """The right side of a comparison minus the left. None if each side is one key to sort by as it stands."""
    if not isinstance(inner := e.without_not(node), e.Comparison):
        return None
    difference = _write_out(gap(inner), scope)
    keys = sides(difference, scope) if node.has_input else None
    return None if keys and all(len(key.free) == 1 for key in keys) else difference


def _compare_with_zero(node: Node, difference: Node) -> Node:
    """The same comparison, or negation of one, with this as its right side minus its left."""
    inner = e.without_not(node)
    holds = (less if isinstance(inner, e.Less) else equal)(ZERO, difference)
    return holds if inner is node else negation(holds)


def _write_out(node: Node, scope: IndexScope) -> Node:
    """With the arrays written out that only do arithmetic or compare."""
    body = scope.inline_entry(node) if len(node.free) > 1 else node
    is_arithmetic = isinstance(body, e.Add | e.Mul | e.Power | e.Not)
    return rebuild(body, partial(_write_out, scope=scope)) if is_arithmetic or _has_branches(body) else node


def _has_branches(node: Node) -> bool:
    if isinstance(node, Call):
        return node.function in PIECEWISE
    return isinstance(node, e.Where | e.Comparison) and not isinstance(node, Guarded)


def _innermost_piece(node: Node, scope: IndexScope) -> Node | None:
    """The innermost part whose branches are told apart by linear forms, or by comparisons that can be sorted."""
    is_piece = _has_branches(node)
    if is_piece and any(child.is_complex for child in node.children):
        return None
    if is_piece or isinstance(node, e.Add | e.Mul | e.Power | e.Inverse | e.Entry | e.Exponential | e.Not | Call):
        for child in node.indices if isinstance(node, e.Entry) else _operands(node):
            if inner := _innermost_piece(child, scope):
                return inner
    if not is_piece:
        return None
    (first_case, _), *_ = _branches(node)
    return node if _is_decidable(first_case, scope) else None


def _is_decidable(case: Node, scope: IndexScope) -> bool:
    comparison = e.without_not(case)
    if not isinstance(comparison, e.Comparison):
        return case.is_condition and all(_is_decidable(each, scope) for each in comparison.children)
    difference = _write_out(gap(comparison), scope)
    return bool(linear_form(difference) or sides(difference, scope) or _difference_of_moduli(difference))


def _operands(node: Node) -> Sequence[Node]:
    """Nested maxima or minima count as one, where each of their arguments has indices of its own."""
    if isinstance(node, Call) and node.function in ("maximum", "minimum") and not isinstance(node, Tied):
        values = e.arguments_of(node, node.function)
        if all(each.free for each in values) and sum(len(each.free) for each in values) == len(node.free):
            return values
    return node.children


def _branches(piece: Node, keeps_symmetry: bool = False) -> list[tuple[Node, Node]]:
    """Conditions of which exactly one holds, each with the value under it."""
    match piece:
        case Call("abs" | "sign" as function, (inner,)):
            up, down = (inner, minus(inner)) if function == "abs" else (ONE, MINUS_ONE)
            return [(e.Less(ZERO, inner), up), (e.Less(inner, ZERO), down), (e.Equal(ZERO, inner), ZERO)]
        case Call(function, arguments):
            tie = piece.tie if isinstance(piece, Tied) else None
            values = sorted(_operands(piece), key=lambda each: -len(each.free))
            if tie in ("first", "second"):
                values = list(arguments if tie == "second" else arguments[::-1])

            def beats(one: Node, other: Node) -> Node:
                return e.Less(other, one) if function == "maximum" else e.Less(one, other)

            is_pair = len(values) == 2 and bool(values[1].free) and piece.has_input
            if keeps_symmetry and (tie == "halves" or (is_pair and not tie)):
                even = (e.Equal(*values), multiply((HALF, add(values))))
                return [(beats(*values), values[0]), (beats(*values[::-1]), values[1]), even]
            branches = []
            # Only the winner is compared with the others, and the last wins a tie.
            for place, value in enumerate(values):
                held = [negation(beats(other, value)) for other in values[:place]]
                branches.append((conjunction([*held, *(beats(value, other) for other in values[place + 1 :])]), value))
            return branches
        case e.Where(condition, body):
            return [(condition, body), (negation(condition), ZERO)]
    return [(piece, ONE), (negation(piece), ZERO)]


def _open_bracket(term: Node) -> list[Node]:
    """The terms of a sum, or of a multiple of one."""
    times, rest = split_constant(term)
    return [multiply((number(times), each)) for each in e.terms_of(rest)]


def _difference_of_moduli(difference: Node) -> Node | None:
    """|a| − |b| for a² − b², and a − b for a³ − b³, which have the same signs."""
    roots: dict[bool, Node] = {}
    brackets = map(_open_bracket, e.terms_of(difference))
    terms = e.terms_of(add(each for bracket in brackets for each in bracket))
    parts = [(term.value, None) if isinstance(term, e.Constant) else split_constant(term) for term in terms]
    degree = max((power.exponent for _, power in parts if isinstance(power, e.Power)), default=2)
    for times, power in parts if len(parts) == 2 else ():
        scale = exact_root(abs(times), degree)
        if scale is not None and power is None:
            roots[times > 0] = number(scale)
        elif scale is not None and isinstance(power, e.Power) and power.exponent == degree and not power.is_complex:
            roots[times > 0] = multiply((number(scale), power.base if degree % 2 else Call("abs", (power.base,))))
    return add((roots[True], minus(roots[False]))) if len(roots) == 2 else None
