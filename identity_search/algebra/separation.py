"""Rewriting a function of several indices as a polynomial in parts that each have fewer.

`exp`, `sin` and `cos` of a sum split by their addition theorems. `abs`, `sign`, `maximum` and `minimum` are
polynomials times comparisons, and a comparison's terms are moved until each side has indices of its own.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import partial
from itertools import product

from identity_search.algebra.rewrite import (
    PIECEWISE,
    Guarded,
    conjunction,
    gap,
    is_condition,
    is_not_negative,
    linear_form,
    minus,
    negated,
    opposite,
    replaced,
    with_children,
)
from identity_search.algebra.scope import Carriers
from identity_search.formula import expression as e
from identity_search.formula.expression import Call, Index, Node
from identity_search.formula.scalars import MINUS_ONE, ONE, ZERO, add, multiply, number
from identity_search.model.inequalities import Affine

MAX_SUMMANDS = 16
"""A product of sums is multiplied out only up to this many terms. Past that, each is more work than it saves."""

IMAGINARY_UNIT = Call("imaginary_unit", ())
_HALF = number(Fraction(1, 2))


class Separation:
    """Each method returns None where it gains nothing."""

    def __init__(self, carriers: Carriers, shifts_exponents: bool = True) -> None:
        """A proof leaves exponents unshifted, so that the factors of exp(a + b) meet exp(a) and exp(b) as typed."""
        self._carriers, self._shifts_exponents = carriers, shifts_exponents

    def split(self, node: Node) -> Node | None:
        match node:
            case Call("real", (inner,)):
                return multiply((_HALF, add((inner, Call("conj", (inner,))))))
            case Call("imag", (inner,)):
                return multiply((_HALF, IMAGINARY_UNIT, add((Call("conj", (inner,)), minus(inner)))))
            case _ if len(node.free) < 2:
                return None
            case e.Inverse(value):
                return self._factorwise(value, e.Inverse, multiply) or self._helpful_cases(node)
            case Call("abs" | "sign" as function, (inner,)):
                factorwise = self._factorwise(inner, lambda each: Call(function, (each,)), multiply)
                return factorwise or (None if inner.is_complex else self.by_cases(node))
            case Call("maximum" | "minimum"):
                return self.by_cases(node)
            case Call("sqrt" | "log" | "log2" | "log10" as function, (inner,)) if not inner.is_complex:
                join = multiply if function == "sqrt" else add  # the product is not negative, but a factor may be
                return self._factorwise(
                    inner, lambda each: Call(function, (_size(each),)), join
                ) or self._helpful_cases(node)
            case Call("exp", (inner,)):
                return self._exponential(self.parts(inner)) or self._helpful_cases(node)
            case Call("sin" | "cos" as function, (inner,)) if parts := self.parts(inner):
                return _wave(function, parts) if len(parts) == 2 or not inner.is_complex else None
            case Call("sinh" | "cosh" as function, (inner,)) if self.parts(inner):
                up, down = (Call("exp", (each,)) for each in (inner, minus(inner)))
                return multiply((_HALF, add((up, down if function == "cosh" else minus(down)))))
            case e.Exponential(base, exponent):
                return self._power(base, exponent) or self._helpful_cases(node)
            case Call():
                return self._helpful_cases(node)
        return None

    def even_power(self, node: e.Power) -> Node | None:
        """Of a modulus or a square root, as a polynomial."""
        base = self._carriers.inlined(node.base) if node.exponent % 2 == 0 else node
        match base.body if isinstance(base, Guarded) else base:
            case Call("abs", (inner,)):
                square = multiply((inner, Call("conj", (inner,)) if inner.is_complex else inner))
            case Call("sqrt", (inner,)):
                square = inner
            case _:
                return None
        return square if node.exponent == 2 else e.Power(square, node.exponent // 2)

    def parts(self, node: Node) -> list[Node] | None:
        """Two or more nodes that add up to this one, none of which has all its indices."""
        groups = _grouped(self._summands(node))
        widest = [each for each in groups if not any(each.free < other.free for other in groups)]
        if len(widest) < 2:
            return None
        hosts = sorted(widest, key=_is_negative)  # so that a < b + h and b < a + h have the same keys
        homes = {each: next(wide for wide in hosts if each.free <= wide.free) for each in groups}
        return [add(each for each in groups if homes[each] is wide) for wide in widest]

    def sides(self, difference: Node) -> tuple[Node, Node] | None:
        """(left, right) with right − left equal to the difference, and indices on each side that the other lacks."""
        parts = self.parts(difference)
        if parts is None or add(parts[:-1]).free >= parts[-1].free:
            return None
        first, last = add(parts[:-1]), parts[-1]
        return (minus(first), last) if _is_negative(first) else (minus(last), first)

    def comparison(self, node: e.Less | e.Equal, holds: bool) -> Node | None:
        """A comparison, or its negation, in terms of simpler ones."""
        difference = self._flat(gap(node))

        def compared(new: Node) -> Node:
            if isinstance(new, e.Constant):
                return number(int((new.value > 0 if isinstance(node, e.Less) else new.value == 0) == holds))
            return type(node)(ZERO, new) if holds else opposite(type(node)(ZERO, new))

        if node.has_input and (keys := self.sides(difference)) and all(len(key.free) == 1 for key in keys):
            return None  # each side is one key to sort by, whatever functions it has
        if (moduli := _of_squares(difference)) and not self.sides(difference):
            return compared(moduli)
        if isinstance(node, e.Less) and (simpler := self._convex(difference) or self._product_sign(difference)):
            return simpler if holds else opposite(simpler)
        if (piece := self._piecewise(difference)) is None:
            return None
        return add(e.Where(case, compared(replaced(difference, {piece: value}))) for case, value in _branches(piece))

    def by_cases(self, node: Node) -> Node | None:
        """A sum over the branches of the innermost piecewise part."""
        flat = with_children(node, self._flat)
        if (piece := self._piecewise(flat)) is None:
            return None
        branches = [(case, replaced(flat, {piece: value})) for case, value in _branches(piece, piece is flat)]
        return add(e.Where(case, value) for case, value in branches if value is not ZERO)

    def _summands(self, node: Node) -> list[Node]:
        if len(node.free) < 2:
            return [node]
        match self._carriers.inlined(node):
            case e.Add(terms):
                return [each for term in terms for each in self._summands(term)]
            case e.Mul(factors):
                choices = [_grouped(self._summands(factor)) for factor in factors]
                if math.prod(map(len, choices)) <= MAX_SUMMANDS:
                    return [multiply(choice) for choice in product(*choices)]
            case e.Sum(e.Range() | e.Tuples() as binder, body):
                self._carriers.enter(binder)
                if len(terms := tuple(self._summands(body))) > 1:
                    return [_summed(binder, term) for term in terms]
        return [node]

    def _flat(self, node: Node) -> Node:
        """With the arrays written out that only do arithmetic or compare."""
        body = self._carriers.inlined(node) if len(node.free) > 1 else node
        is_open = isinstance(body, e.Add | e.Mul | e.Power | e.Where | e.Less | e.Equal) and not isinstance(
            body, Guarded
        )
        if is_open or (isinstance(body, Call) and body.function in PIECEWISE):
            return with_children(body, self._flat)
        return node

    def _piecewise(self, node: Node) -> Node | None:
        """The innermost part whose branches are told apart by linear forms, or by comparisons that can be sorted."""
        is_piece = isinstance(node, e.Where | e.Less | e.Equal) or getattr(node, "function", None) in PIECEWISE
        if isinstance(node, Guarded) or (node.is_complex and is_piece):
            return None
        if is_piece or isinstance(node, e.Add | e.Mul | e.Power | e.Inverse | e.Entry | e.Exponential | Call):
            children = node.indices if isinstance(node, e.Entry) else node.children
            if inner := next(filter(None, map(self._piecewise, children)), None):
                return inner
        return node if is_piece and all(self._is_decidable(case) for case, _ in _branches(node)[:1]) else None

    def _is_decidable(self, case: Node) -> bool:
        comparison = negated(case) or case
        if not isinstance(comparison, e.Less | e.Equal):
            return is_condition(case) and all(map(self._is_decidable, comparison.children))
        difference = self._flat(gap(comparison))
        return bool(linear_form(difference) or self.sides(difference) or _of_squares(difference))

    def _convex(self, difference: Node) -> Node | None:
        """0 < c − max(i, j) is two comparisons of positions at once, with no cases. So is 0 < c − |i − j|."""
        terms = difference.terms if isinstance(difference, e.Add) else (difference,)
        for place, term in enumerate(terms) if not difference.has_input else ():
            times, call = _signed(term)
            if isinstance(call, Call) and call.function in ("abs", "maximum", "minimum"):
                values = call.arguments if call.function != "abs" else (*call.arguments, minus(*call.arguments))
                rest = (*terms[:place], *terms[place + 1 :])
                tests = [e.Less(ZERO, add((*rest, multiply((number(times), value))))) for value in values]
                is_both = (times > 0) == (call.function == "minimum")
                return conjunction(tests) if is_both else opposite(conjunction(map(opposite, tests)))
        return None

    def _product_sign(self, difference: Node) -> Node | None:
        """A product of two is positive where their signs agree."""
        sign, rest = _signed(difference)
        if not isinstance(rest, e.Mul) or len(rest.factors) != 2 or self.sides(difference):
            return None
        first, second = rest.factors
        if not all(self.sides(each) or each.free < rest.free or linear_form(each) for each in rest.factors):
            return None
        second = second if sign > 0 else minus(second)
        return add(
            (e.Where(e.Less(ZERO, first), e.Less(ZERO, second)), e.Where(e.Less(first, ZERO), e.Less(second, ZERO)))
        )

    def _factorwise(
        self, value: Node, function: Callable[[Node], Node], join: Callable[[Iterable[Node]], Node]
    ) -> Node | None:
        """For a function of a product that is the product, or the sum, of its values on the factors."""
        value = self._carriers.inlined(value)
        if isinstance(value, Call) and value.function in ("sqrt", "abs"):
            value = self.split(value) or value
        factors = value.factors if isinstance(value, e.Mul) else ()
        if isinstance(value, e.Power):
            inner = self._factorwise(value.base, function, join)
            return inner and join([inner] * value.exponent)
        return (
            join(map(function, factors))
            if any(factor.free and factor.free < value.free for factor in factors)
            else None
        )

    def _exponential(self, parts: list[Node] | None) -> Node | None:
        """The largest exponent over its own summed indices is taken out of each part, so that none overflows."""
        if parts is None:
            return None
        axes = {axis.variable for axis in self._carriers.axes}
        outer = next((part for part in parts if part.free <= axes), None)
        factors, shifts = [], [outer] if outer else []
        for part in parts:
            own = part.free - axes - frozenset().union(*(other.free for other in parts if other is not part))
            if part is not outer:
                shifts.append(ZERO if part.is_complex or not self._shifts_exponents else self._largest(part, own))
                factors.append(Call("exp", (add((part, minus(shifts[-1]))),)))
        return multiply(
            [*factors, Call("exp", (add(shifts),))] if any(each is not ZERO for each in shifts) else factors
        )

    def _largest(self, part: Node, variables: frozenset[e.Variable]) -> Node:
        if not variables or not all(isinstance(each, Index) for each in part.free):
            return ZERO
        return self._carriers.rebound(part, variables, partial(e.Extreme, "max"))

    def _helpful_cases(self, node: Node) -> Node | None:
        """If each branch has fewer indices, as in 1 / min(a, b), or splits or decays, as in exp(−|a − b|)."""
        cases = self.by_cases(node)
        for case in () if cases is None else cases.terms if isinstance(cases, e.Add) else (cases,):
            value = case.children[-1]
            is_decay = isinstance(value, e.Exponential) and linear_form(value.exponent) is not None
            if value.free == node.free and not is_decay and self.split(value) is None:
                return None
        return cases

    def _power(self, base: Node, exponent: Node) -> Node | None:
        if isinstance(base, e.Constant) and base.value > 0 and exponent.has_input and self.parts(exponent):
            return Call("exp", (multiply((Call("log", (base,)), exponent)),))
        form = linear_form(exponent)
        if form is None or len(form.terms) < 2 or not base.free.isdisjoint(exponent.free):
            return None
        parts = self.parts(exponent) or []
        is_safe = all(self._carriers.proves(linear_form(part) or Affine()) for part in parts)
        is_sign = isinstance(base, e.Constant) and base.value == -1
        return multiply(e.Exponential(base, part) for part in parts) if parts and (is_safe or is_sign) else None


def _branches(piece: Node, keeps_symmetry: bool = False) -> list[tuple[Node, Node]]:
    """Conditions of which exactly one holds, each with the value under it."""
    match piece:
        case Call("abs" | "sign" as function, (inner,)):
            up, down = (inner, minus(inner)) if function == "abs" else (ONE, MINUS_ONE)
            return [(e.Less(ZERO, inner), up), (e.Less(inner, ZERO), down), (e.Equal(ZERO, inner), ZERO)]
        case Call(function, (first, second)):
            first, second = sorted((first, second), key=lambda each: -len(each.free))
            above, below = e.Less(second, first), e.Less(first, second)
            above, below = (above, below) if function == "maximum" else (below, above)
            if not (keeps_symmetry and second.free and piece.has_input):
                return [(above, first), (opposite(above), second)]
            return [(above, first), (below, second), (e.Equal(first, second), multiply((_HALF, add((first, second)))))]
        case e.Where(condition, body):
            return [(condition, body), (opposite(condition), ZERO)]
    return [(piece, ONE), (opposite(piece), ZERO)]


def _of_squares(difference: Node) -> Node | None:
    """|a| − |b| for a² − b², which has the same sign."""
    roots: dict[bool, Node] = {}
    for term in difference.terms if isinstance(difference, e.Add) and len(difference.terms) == 2 else ():
        times, square = (term.value, None) if isinstance(term, e.Constant) else _signed(term)
        scale = Fraction(math.isqrt(abs(times.numerator)), math.isqrt(times.denominator))
        if scale**2 == abs(times) and square is None:
            roots[times > 0] = number(scale)
        elif scale**2 == abs(times) and isinstance(square, e.Power) and square.exponent == 2 and not square.is_complex:
            roots[times > 0] = multiply((number(scale), Call("abs", (square.base,))))
    return add((roots[True], minus(roots[False]))) if len(roots) == 2 else None


def _size(node: Node) -> Node:
    return node if is_not_negative(node) else Call("abs", (node,))


def _wave(function: str, parts: Sequence[Node]) -> Node:
    """Of two angles, by the real addition theorem. Of more, as a product of phases, whose powers have fewer terms."""
    signs = [-1 if _is_negative(part) else 1 for part in parts]
    angles = [part if sign > 0 else minus(part) for sign, part in zip(signs, parts, strict=True)]
    if len(parts) == 2:
        cosines = [Call("cos", (angle,)) for angle in angles]
        sines = [multiply((number(sign), Call("sin", (angle,)))) for sign, angle in zip(signs, angles, strict=True)]
        if function == "cos":
            return add((multiply(cosines), minus(multiply(sines))))
        return add((multiply((sines[0], cosines[1])), multiply((cosines[0], sines[1]))))
    phases = [Call("exp", (multiply((IMAGINARY_UNIT, angle)),)) for angle in angles]
    turned = (phase if sign > 0 else Call("conj", (phase,)) for sign, phase in zip(signs, phases, strict=True))
    return Call("real" if function == "cos" else "imag", (multiply(turned),))


def _summed(binder: e.Binder, body: Node) -> Node:
    """With a constant factor outside, where it shows the sign."""
    sign, rest = _signed(body)
    return multiply((number(sign), e.Sum(binder, rest)))


def _signed(node: Node) -> tuple[Fraction, Node]:
    """A constant factor, and the rest."""
    if isinstance(node, e.Mul) and isinstance(first := node.factors[0], e.Constant):
        return first.value, multiply(node.factors[1:])
    return Fraction(1), node


def _is_negative(node: Node) -> bool:
    """Whether its widest term has a minus sign."""
    terms = node.terms if isinstance(node, e.Add) else (node,)
    return _signed(max(terms, key=lambda term: len(term.free)))[0] < 0


def _grouped(terms: Iterable[Node]) -> list[Node]:
    """The sums of the terms that have the same indices."""
    groups: dict[frozenset[e.Variable], list[Node]] = {}
    for term in terms:
        groups.setdefault(term.free, []).append(term)
    return [add(group) for group in groups.values()]
