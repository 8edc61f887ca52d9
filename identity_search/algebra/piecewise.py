"""`abs`, `sign`, `maximum` and `minimum` as polynomials times comparisons, and comparisons in terms of simpler ones."""

import math
from collections.abc import Sequence
from fractions import Fraction

from identity_search.algebra.guards import Guarded
from identity_search.algebra.scope import Carriers
from identity_search.algebra.summands import sides, signed
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import PIECEWISE, Call, Node
from identity_search.ir.formula.linear import gap, linear_form
from identity_search.ir.formula.scalars import (
    HALF,
    MINUS_ONE,
    ONE,
    ZERO,
    add,
    conjunction,
    minus,
    multiply,
    negation,
    number,
    rebuild,
)
from identity_search.ir.formula.substitution import substitute


class Cases:
    """Each method returns None where it gains nothing."""

    def __init__(self, carriers: Carriers) -> None:
        self._carriers = carriers

    def comparison(self, node: e.Less | e.Equal, holds: bool) -> Node | None:
        """A comparison, or its negation, in terms of simpler ones."""
        difference = self._flat(gap(node))

        def compared(new: Node) -> Node:
            if isinstance(new, e.Constant):
                return number(int((new.value > 0 if isinstance(node, e.Less) else new.value == 0) == holds))
            return type(node)(ZERO, new) if holds else negation(type(node)(ZERO, new))

        if node.has_input and (keys := sides(difference, self._carriers)) and all(len(key.free) == 1 for key in keys):
            return None  # each side is one key to sort by, whatever functions it has
        if (moduli := _of_squares(difference)) and not sides(difference, self._carriers):
            return compared(moduli)
        if isinstance(node, e.Less) and (simpler := self._convex(difference) or self._product_sign(difference)):
            return simpler if holds else negation(simpler)
        if (piece := self._piecewise(difference)) is None:
            return None
        return add(e.Where(case, compared(substitute(difference, {piece: value}))) for case, value in _branches(piece))

    def by_cases(self, node: Node) -> Node | None:
        """A sum over the branches of the innermost piecewise part."""
        flat = rebuild(node, self._flat)
        if (piece := self._piecewise(flat)) is None:
            return None
        branches = [(case, substitute(flat, {piece: value})) for case, value in _branches(piece, piece is flat)]
        return add(e.Where(case, value) for case, value in branches if value is not ZERO)

    def _flat(self, node: Node) -> Node:
        """With the arrays written out that only do arithmetic or compare."""
        body = self._carriers.inlined(node) if len(node.free) > 1 else node
        is_open = isinstance(body, e.Add | e.Mul | e.Power | e.Where | e.Comparison | e.Not) and not isinstance(
            body, Guarded
        )
        if is_open or (isinstance(body, Call) and body.function in PIECEWISE):
            return rebuild(body, self._flat)
        return node

    def _piecewise(self, node: Node) -> Node | None:
        """The innermost part whose branches are told apart by linear forms, or by comparisons that can be sorted."""
        is_piece = isinstance(node, e.Where | e.Less | e.Equal) or getattr(node, "function", None) in PIECEWISE
        if isinstance(node, Guarded) or (node.is_complex and is_piece):
            return None
        if is_piece or isinstance(node, e.Add | e.Mul | e.Power | e.Inverse | e.Entry | e.Exponential | e.Not | Call):
            children = node.indices if isinstance(node, e.Entry) else _operands(node)
            if inner := next(filter(None, map(self._piecewise, children)), None):
                return inner
        return node if is_piece and all(self._is_decidable(case) for case, _ in _branches(node)[:1]) else None

    def _is_decidable(self, case: Node) -> bool:
        comparison = e.without_not(case)
        if not isinstance(comparison, e.Less | e.Equal):
            return case.is_condition and all(map(self._is_decidable, comparison.children))
        difference = self._flat(gap(comparison))
        return bool(linear_form(difference) or sides(difference, self._carriers) or _of_squares(difference))

    def _convex(self, difference: Node) -> Node | None:
        """0 < c − max(i, j) is two comparisons of positions at once, with no cases. So is 0 < c − |i − j|."""
        terms = e.terms_of(difference)
        for place, term in enumerate(terms) if not difference.has_input else ():
            times, call = signed(term)
            if isinstance(call, Call) and call.function in ("abs", "maximum", "minimum"):
                values = call.arguments if call.function != "abs" else (*call.arguments, minus(*call.arguments))
                rest = (*terms[:place], *terms[place + 1 :])
                tests = [e.Less(ZERO, add((*rest, multiply((number(times), value))))) for value in values]
                is_both = (times > 0) == (call.function == "minimum")
                return conjunction(tests) if is_both else negation(conjunction(map(negation, tests)))
        return None

    def _product_sign(self, difference: Node) -> Node | None:
        """A product of two is positive where their signs agree."""
        sign, rest = signed(difference)
        if not isinstance(rest, e.Mul) or len(rest.factors) != 2 or sides(difference, self._carriers):
            return None
        first, second = rest.factors
        if not all(sides(each, self._carriers) or each.free < rest.free or linear_form(each) for each in rest.factors):
            return None
        second = second if sign > 0 else minus(second)
        return add(
            (e.Where(e.Less(ZERO, first), e.Less(ZERO, second)), e.Where(e.Less(first, ZERO), e.Less(second, ZERO)))
        )


def _operands(node: Node) -> Sequence[Node]:
    """Nested maxima or minima count as one, where each of their arguments has indices of its own."""
    if isinstance(node, Call) and node.function in ("maximum", "minimum"):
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
        case Call(function):
            values = sorted(_operands(piece), key=lambda each: -len(each.free))

            def beats(one: Node, other: Node) -> Node:
                return e.Less(other, one) if function == "maximum" else e.Less(one, other)

            if len(values) == 2 and keeps_symmetry and values[1].free and piece.has_input:
                tie = (e.Equal(*values), multiply((HALF, add(values))))
                return [(beats(*values), values[0]), (beats(*values[::-1]), values[1]), tie]
            branches = []
            for place, value in enumerate(
                values
            ):  # only the winner is compared with the others, and the last wins a tie
                held = [negation(beats(other, value)) for other in values[:place]]
                branches.append((conjunction([*held, *(beats(value, other) for other in values[place + 1 :])]), value))
            return branches
        case e.Where(condition, body):
            return [(condition, body), (negation(condition), ZERO)]
    return [(piece, ONE), (negation(piece), ZERO)]


def _bracketed(term: Node) -> list[Node]:
    """The terms of a sum, or of a multiple of one."""
    times, rest = signed(term)
    return [multiply((number(times), each)) for each in e.terms_of(rest)]


def _of_squares(difference: Node) -> Node | None:
    """|a| − |b| for a² − b², which has the same sign."""
    roots: dict[bool, Node] = {}
    brackets = map(_bracketed, e.terms_of(difference))
    terms = e.terms_of(add(each for bracket in brackets for each in bracket))
    for term in terms if len(terms) == 2 else ():
        times, square = (term.value, None) if isinstance(term, e.Constant) else signed(term)
        scale = Fraction(math.isqrt(abs(times.numerator)), math.isqrt(times.denominator))
        if scale**2 == abs(times) and square is None:
            roots[times > 0] = number(scale)
        elif scale**2 == abs(times) and isinstance(square, e.Power) and square.exponent == 2 and not square.is_complex:
            roots[times > 0] = multiply((number(scale), Call("abs", (square.base,))))
    return add((roots[True], minus(roots[False]))) if len(roots) == 2 else None
