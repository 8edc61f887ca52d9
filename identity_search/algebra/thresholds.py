"""Solving a typed comparison for a key to sort by, so that every case falls as it does in floats.

Rounding is monotone. So `a - b < 0.3` holds exactly for the a below some float, which lies next to b + 0.3 and is its
`Threshold`. Each operation around the key is undone in turn: `abs(a - b) / 5 < 1` becomes a < θ(b) and b < θ(a).
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

from flint import fmpz

from identity_search.algebra.guards import Guarded
from identity_search.algebra.scope import IndexScope
from identity_search.algebra.summands import sides, split_constant
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Call, Node
from identity_search.ir.formula.linear import gap
from identity_search.ir.formula.rounded import FOLDS, Rounded, spell_out_jumps
from identity_search.ir.formula.scalars import (
    ONE,
    ZERO,
    add,
    call,
    equal,
    integer_value,
    is_not_negative,
    less,
    minus,
    multiply,
    negation,
    number,
    rebuild,
    subtract,
    where,
)
from identity_search.ir.graph import postorder, transform
from identity_search.ir.inequalities import FLIPPED, NEGATED, Sign
from identity_search.ir.rewrite import rewrite

_INVERSES = {"subtract": "add", "multiply": "divide", "divide": "multiply"}


@dataclass(frozen=True, eq=False)
class Threshold(Call):
    """For the arguments c and p, the θ with which `function(u, p) sign c` holds exactly where `u sign θ` does.

    The function is `subtract`, `multiply` or `divide`, by a p that is not negative. Or it is `square`, of a u that is
    not negative, and p is the exact root of c. Or it is `root`, which is the same for any c, and p is 1.
    """

    sign: Sign
    is_partial = False

    @property
    def label(self) -> Hashable:
        return self.function, self.sign


def exact_form(root: Node) -> Node:
    """With each `Threshold` and each `Rounded` node as the plain arithmetic that it stands for."""

    def fold(node: Node, operands: list[Node]) -> Node:
        if isinstance(node, Threshold) and node.function == "root":
            return multiply((call("sign", operands[0]), call("sqrt", call("abs", operands[0]))))
        if isinstance(node, Threshold):
            undone = operands[1] if node.function == "square" else FOLDS[_INVERSES[node.function]](*operands)
            return where(less(ZERO, operands[1]), undone) if node.function == "multiply" else undone
        if isinstance(node, Rounded):
            return FOLDS[node.function](*operands)
        is_same = tuple(operands) == node.children
        return node if is_same else rebuild(node, dict(zip(node.children, operands, strict=True)).__getitem__)

    return transform([root], fold)[0]


def undo_squares(root: Node, scope: IndexScope) -> Node:
    """With each comparison solved that takes a `root`: `(a - b)**2 < 2` becomes a < b + √2 and b < a + √2."""

    @cache
    def change(node: Node) -> Node:
        if isinstance(node, e.Reduction):
            scope.enter(node.binder)
        is_test = isinstance(e.without_not(node), e.Comparison) and node.has_input
        solved = comparison_as_typed.attempt(spell_out_jumps(node), scope) if is_test else None
        if solved and any(isinstance(part, Threshold) and part.function == "root" for part in postorder([solved])):
            return exact_form(solved)
        return e.with_children(node, list(map(change, node.children)))

    return change(root)


@rewrite(
    "comparison as typed",
    "[a − b < c] = [a < θ], where θ is b + c, moved to the float at which the typed test turns",
    "the typed test is monotone in a",
)
def comparison_as_typed(node: Node, scope: IndexScope) -> Node | None:
    inner = e.without_not(node)
    if not isinstance(inner, e.Comparison) or not _is_typed(inner, scope) or sides(gap(inner), scope):
        return None
    holds = inner is node
    if isinstance(inner, e.Less):
        return _Solver(node, scope, inner.holds_on_nan == holds).compare(
            inner.left, "<" if holds else ">=", inner.right
        )
    same = _Solver(node, scope, False).compare(inner.left, "==", inner.right)
    return same if holds or not same else subtract(ONE, same)


@rewrite("sign as typed", "sign(a) = [a > 0] − [a < 0]", "sorting tells the cases apart")
def sign_as_typed(node: Node, scope: IndexScope) -> Node | None:
    if node.label != "sign" or len(node.free) < 2 or not _is_typed(node, scope):
        return None
    up, down = (_Solver(node, scope, False).compare(node.children[0], sign, ZERO) for sign in (">", "<"))
    return up and down and subtract(up, down)


def _is_typed(node: Node, scope: IndexScope) -> bool:
    """Whether it has rounded arithmetic that mixes indices."""
    return any(isinstance(part, Rounded) and len(part.free) > 1 for part in postorder([node]))


class _Solver:
    """Each method gives a polynomial in comparisons of keys, or None if the test is not monotone in one key."""

    def __init__(self, test: Node, scope: IndexScope, holds_on_nan: bool) -> None:
        self._free, self._scope, self._holds_on_nan = test.free, scope, holds_on_nan

    def compare(self, left: Node, sign: Sign, right: Node) -> Node | None:
        if self._free <= right.free:
            left, sign, right = right, FLIPPED[sign], left
        if self._free <= right.free:
            return None
        if not self._free <= left.free:
            return _test(left, sign, right)
        is_sign_test = integer_value(right) == 0
        match self._open(left):
            case e.Mul((e.Constant(-1), value)):
                return self.compare(value, FLIPPED[sign], _negative(right))
            case e.Add((first, second)) if is_sign_test:
                return self.compare(first, sign, _negative(second))
            case Rounded("add", (first, second)):
                return self.compare(Rounded("subtract", (first, _negative(second))), sign, right)
            case Rounded("subtract", (e.Mul((e.Constant(-1), first)), e.Mul((e.Constant(-1), second)))):
                return self.compare(Rounded("subtract", (second, first)), sign, right)
            case Rounded("subtract", (first, second)) if is_sign_test:
                return self.compare(first, sign, second)
            case Rounded("multiply", (first, second)) if is_sign_test and sign != "==":
                return self._product_sign(first, second, sign)
            case _ if sign == "==":
                return _both(self.compare(left, "<=", right), self.compare(left, ">=", right))
            case Rounded("subtract", (first, second)):
                return self._difference(first, second, sign, right)
            case Rounded("power", (base, e.Constant(2))):
                return self._square(base, sign, right)
            case Rounded("multiply", (first, second)) if self._open(first) is self._open(second):
                return self._square(first, sign, right)
            case Rounded("multiply", factors):
                operand, value = sorted(factors, key=lambda each: len(each.free))
                return self._scaled("multiply", value, operand, sign, right)
            case Rounded("divide", (value, operand)):
                return self._scaled("divide", value, operand, sign, right)
            case Call("abs", (value,)) if not value.is_complex:
                return self._modulus(value, sign, right)
            case Call("maximum" | "minimum" as function, values):
                return self._extreme(values, (function == "maximum") == (sign[0] == "<"), sign, right)
            case Call("sign", (value,)) if is_sign_test:
                return self.compare(value, sign, right)
            case value if e.is_sum(value) and sides(subtract(right, value), self._scope):
                return _test(value, sign, right)
        return None

    def _open(self, node: Node) -> Node:
        """Outside its guard, a comparison has no part in the sum."""
        node = self._scope.inline_entry(node)
        return self._open(node.body) if isinstance(node, Guarded) else node

    def _undo(self, function: str, value: Node, operand: Node, sign: Sign, bound: Node) -> Node | None:
        """A test and its negation have one threshold. They differ only at 0 / 0, which fails every test."""
        if self._free <= operand.free | bound.free:
            return None
        is_negated = self._holds_on_nan if function == "divide" else sign[0] == ">"
        return self.compare(value, sign, Threshold(function, (bound, operand), NEGATED[sign] if is_negated else sign))

    def _difference(self, first: Node, second: Node, sign: Sign, bound: Node) -> Node | None:
        """As an upper bound if that can be, so that the two halves of |a − b| < c are mirror images."""
        ways = [(first, second, sign, bound), (second, first, FLIPPED[sign], _negative(bound))]
        return next(filter(None, (self._undo("subtract", *way) for way in ways[:: 1 if sign[0] == "<" else -1])), None)

    def _scaled(self, function: str, value: Node, operand: Node, sign: Sign, bound: Node) -> Node | None:
        """By the sign of the operand. A divisor of 0 counts as positive, as floats have it."""
        known = exact_form(operand)
        signed = known if isinstance(known, e.Constant) else operand
        negative = ZERO if is_not_negative(known) else less(signed, ZERO)
        cases = [
            (negation(negative) if function == "divide" else less(ZERO, signed), value, operand),
            (negative, _negative(value), _negative(operand)),
        ]
        terms = [
            _both(case, self._undo(function, own, size, sign, bound))
            for case, own, size in cases
            if integer_value(case) != 0
        ]
        if function == "multiply" and integer_value(vanishes := equal(signed, ZERO)) != 0:
            terms.append(_both(vanishes, _test(ZERO, sign, bound)))
        return _total(terms)

    def _product_sign(self, first: Node, second: Node, sign: Sign) -> Node | None:
        """But for an underflow, a rounded product has the sign of the exact one."""
        if sign in ("<=", ">="):
            opposite = self._product_sign(first, second, NEGATED[sign])
            return opposite and subtract(ONE, opposite)
        cases: list[tuple[Sign, Sign]] = [(">", sign), ("<", FLIPPED[sign])]
        return _total(
            [_both(self.compare(first, own, ZERO), self.compare(second, other, ZERO)) for own, other in cases]
        )

    def _square(self, base: Node, sign: Sign, bound: Node) -> Node | None:
        root = _root(exact_form(bound))
        return self._undo("square" if root else "root", Call("abs", (base,)), root or ONE, sign, bound)

    def _modulus(self, value: Node, sign: Sign, bound: Node) -> Node | None:
        match self._open(value):
            case Rounded("divide" | "multiply" as function, (first, second)) if self._free > second.free:
                return self.compare(Rounded(function, (call("abs", first), call("abs", second))), sign, bound)
        halves = [self.compare(each, sign, bound) for each in (value, _negative(value))]
        if sign[0] == "<":
            return _both(*halves)
        # The halves are mirror images, so that the order of a sum over pairs cancels. They overlap only if 0 passes.
        known, overlap = exact_form(bound), _both(*halves)
        is_positive = isinstance(known, e.Constant) and known.value > 0
        return _total(halves if is_positive else [*halves, overlap and minus(overlap)])

    def _extreme(self, values: Sequence[Node], needs_both: bool, sign: Sign, bound: Node) -> Node | None:
        first, second = (self.compare(each, sign, bound) for each in values)
        if needs_both:
            return _both(first, second)
        negated = _Solver(Call("maximum", (*values, bound)), self._scope, not self._holds_on_nan)
        return _total([first, _both(negated.compare(values[0], NEGATED[sign], bound), second)])


def _test(left: Node, sign: Sign, right: Node) -> Node:
    if sign == "==":
        return equal(left, right)
    strict = less(left, right) if sign in ("<", ">=") else less(right, left)
    return negation(strict) if "=" in sign else strict


def _negative(node: Node) -> Node:
    return minus(node) if isinstance(node, e.Constant | e.Mul) else e.Mul((number(-1), node))


def _both(first: Node | None, second: Node | None) -> Node | None:
    return first and second and multiply((first, second))


def _total(terms: Sequence[Node | None]) -> Node | None:
    return add(filter(None, terms)) if all(terms) else None


def exact_root(value: Fraction, degree: int) -> Fraction | None:
    """Of a value that is not negative, if the root is rational."""
    root = Fraction(*(int(fmpz(part).root(degree)) for part in value.as_integer_ratio()))
    return root if root**degree == value else None


def _root(square: Node) -> Node | None:
    """|r| of `r * r` or `4 * r**2`, and a half of a quarter."""
    times, rest = (square.value, ONE) if isinstance(square, e.Constant) else split_constant(square)
    if times < 0 or (scale := exact_root(times, 2)) is None:
        return None
    match rest:
        case e.Constant():
            return number(scale)
        case e.Power(base, 2):
            return multiply((number(scale), call("abs", base)))
        case e.Mul((first, second)) if first is second:
            return multiply((number(scale), call("abs", first)))
    return None
