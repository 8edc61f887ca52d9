"""Divisors, powers and factorials of the sizes, as weights: `2**(n - 1)` becomes a coefficient, and no atom."""

from collections.abc import Callable, Mapping
from itertools import combinations

from identity_search.algebra.domain import exact_divmod
from identity_search.algebra.ring import NoNormalForm, Ring, Value, constant
from identity_search.ir.diagram import EQUAL
from identity_search.ir.formula import expression as e
from identity_search.ir.weight import Weight


class SizeFunctions:
    def __init__(self, ring: Ring, free: Mapping[int, int], expand: Callable[[e.Node], Value]) -> None:
        """`free` has the dimension of each free node."""
        self._ring, self._free, self._expand = ring, free, expand

    def value(self, node: e.Node) -> Value:
        """Raises `NoNormalForm` if no weight is this function."""
        assumptions = self._ring.assumptions
        match node:
            case e.Inverse():
                return self._apply_by_cases(assumptions.inverse, node.value, skip_zero=True)
            case e.Factorial():
                return self._apply_by_cases(assumptions.factorial, node.position)
            case e.Exponential():
                base = self._weight(node.base)
                return self._apply_by_cases(lambda exponent: assumptions.power(base, exponent), node.exponent)
            case e.Quotient() | e.Modulo():
                quotient, remainder = exact_divmod(self._weight(node.left), self._weight(node.right))
                return constant(quotient if isinstance(node, e.Quotient) else remainder)
        raise NoNormalForm("it is not a polynomial")

    def _weight(self, node: e.Node) -> Weight:
        value = self._expand(node)
        if any(value):
            raise NoNormalForm("it does arithmetic on indices")
        return Weight.of(value.get((), 0))

    def _apply_by_cases(self, function: Callable[[Weight], Weight], node: e.Node, skip_zero: bool = False) -> Value:
        """A function of a number that may depend on which indices are equal, as the count of a mean does.

        With `skip_zero`, a case in which the number is zero is left out: a condition has to exclude it.
        """
        ring, value = self._ring, self._expand(node)
        edges = {edge for diagram in value for piece in diagram for edge in piece.edges}
        if any(label != EQUAL for label, _ in edges):
            raise NoNormalForm("it has a divisor, an exponent or a factorial that changes from one index to the next")
        if not edges:
            return constant(function(Weight.of(value.get((), 0))))
        cases = [constant(1)]
        for one, other in combinations(sorted({end for _, ends in edges for end in ends}, reverse=True), 2):
            if self._free[one] == self._free[other]:
                same = ring.edge(EQUAL, one, other)
                sides = (same, ring.subtract(constant(1), same))
                cases = [case for side in sides for so_far in cases if (case := ring.multiply(so_far, side))]
        total: Value = {}
        for case in cases:
            number = Weight.of(ring.multiply(value, case).get(min(case, key=len), 0))
            if number or not skip_zero:
                ring.add_to(total, case, function(number))
        return total
