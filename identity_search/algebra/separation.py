"""Rewriting a function of several indices as a polynomial in parts that each have fewer.

`exp`, `sin` and `cos` of a sum split by their addition theorems, and roots, logarithms and moduli of a product factor
by factor. A piecewise function is split into its cases.
"""

from collections.abc import Callable, Iterable, Sequence

from identity_search.algebra.guards import Guarded
from identity_search.algebra.piecewise import Cases
from identity_search.algebra.scope import Carriers
from identity_search.algebra.summands import is_negative, separated
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Call, Index, Node
from identity_search.ir.formula.linear import linear_form
from identity_search.ir.formula.scalars import HALF, ZERO, add, is_not_negative, minus, multiply, number
from identity_search.ir.inequalities import Affine
from identity_search.ir.monoids import MAX

IMAGINARY_UNIT = Call("imaginary_unit", ())


class Separation:
    """Each method returns None where it gains nothing."""

    def __init__(self, carriers: Carriers, shifts_exponents: bool = True) -> None:
        """A proof leaves exponents unshifted, so that the factors of exp(a + b) meet exp(a) and exp(b) as typed."""
        self._carriers, self._shifts_exponents = carriers, shifts_exponents
        self._cases = Cases(carriers)

    def split(self, node: Node) -> Node | None:
        match node:
            case Call("real", (inner,)):
                return multiply((HALF, add((inner, Call("conj", (inner,))))))
            case Call("imag", (inner,)):
                return multiply((HALF, IMAGINARY_UNIT, add((Call("conj", (inner,)), minus(inner)))))
            case _ if len(node.free) < 2:
                return None
            case e.Inverse(value):
                return self._factorwise(value, e.Inverse, multiply) or self._helpful_cases(node)
            case Call("abs" | "sign" as function, (inner,)):
                factorwise = self._factorwise(inner, lambda each: Call(function, (each,)), multiply)
                return factorwise or (None if inner.is_complex else self._cases.by_cases(node))
            case Call("maximum" | "minimum"):
                return self._cases.by_cases(node)
            case Call("sqrt" | "log" | "log2" | "log10" as function, (inner,)) if not inner.is_complex:
                join = multiply if function == "sqrt" else add  # the product is not negative, but a factor may be
                return self._factorwise(
                    inner, lambda each: Call(function, (_magnitude(each),)), join
                ) or self._helpful_cases(node)
            case Call("exp", (inner,)):
                return self._exponential(separated(inner, self._carriers)) or self._helpful_cases(node)
            case Call("sin" | "cos" as function, (inner,)) if parts := separated(inner, self._carriers):
                return _wave(function, parts) if len(parts) == 2 or not inner.is_complex else None
            case Call("sinh" | "cosh" as function, (inner,)) if separated(inner, self._carriers):
                up, down = (Call("exp", (each,)) for each in (inner, minus(inner)))
                return multiply((HALF, add((up, down if function == "cosh" else minus(down)))))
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
        return self._carriers.reduce_over(part, variables, MAX)

    def _helpful_cases(self, node: Node) -> Node | None:
        """If each branch has fewer indices, as in 1 / min(a, b), or splits or decays, as in exp(−|a − b|)."""
        cases = self._cases.by_cases(node)
        for case in () if cases is None else e.terms_of(cases):
            value = case.children[-1]
            is_decay = isinstance(value, e.Exponential) and linear_form(value.exponent) is not None
            if value.free == node.free and not is_decay and self.split(value) is None:
                return None
        return cases

    def _power(self, base: Node, exponent: Node) -> Node | None:
        if (
            isinstance(base, e.Constant)
            and base.value > 0
            and exponent.has_input
            and separated(exponent, self._carriers)
        ):
            return Call("exp", (multiply((Call("log", (base,)), exponent)),))
        form = linear_form(exponent)
        if form is None or len(form.terms) < 2 or not base.free.isdisjoint(exponent.free):
            return None
        parts = separated(exponent, self._carriers) or []
        is_safe = all(self._carriers.proves(linear_form(part) or Affine()) for part in parts)
        is_sign = isinstance(base, e.Constant) and base.value == -1
        return multiply(e.Exponential(base, part) for part in parts) if parts and (is_safe or is_sign) else None


def _magnitude(node: Node) -> Node:
    return node if is_not_negative(node) else Call("abs", (node,))


def _wave(function: str, parts: Sequence[Node]) -> Node:
    """Of two angles, by the real addition theorem. Of more, as a product of phases, whose powers have fewer terms."""
    signs = [-1 if is_negative(part) else 1 for part in parts]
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
