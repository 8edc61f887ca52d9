"""`inf` as a way to leave entries out, as in `1 / D` with inf on the diagonal, or `exp` of scores masked with -inf.

While a formula is read, inf and nan are nodes. The rules here carry an infinity up the graph, until it is an entry of
the result (see `non_finite`) or one of them turns it into 0:
`1 / (inf if i == j else D[i, j])` becomes `1 / D[i, j] if i != j else 0`.
"""

from dataclasses import dataclass, replace

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.folds import Folded, join_folded, span_of, tests_of
from identity_search.ir.graph import transform
from identity_search.ir.monoids import MAX
from identity_search.ir.rewrite import apply_first, rewrite
from identity_search.read.values.folds import fold_loops, require_sizes

INFINITY, NAN = e.NonFinite("inf"), e.NonFinite("nan")

REACHES_RESULT = "inf or nan may reach a sum, a test or a factor, and must be finite there. Leave those entries out"


@dataclass(frozen=True, eq=False)
class _Infinite(Node):
    """`sign * inf` where the condition holds, and elsewhere `finite`."""

    finite: Node
    condition: Node
    sign: int


def without_infinities(root: Node) -> Node:
    """`exp(a if c else -inf)` becomes `exp(a) if c else 0`. Raises a `Fault` if an infinity is left."""
    if isinstance(found := _take_limits(root), _Infinite):
        raise Fault(REACHES_RESULT)
    return found


def split_infinite(root: Node) -> tuple[Node, Node]:
    """The value where it is finite, and the condition that it is not."""
    return split_signed_infinite(root)[:2]


def split_signed_infinite(root: Node) -> tuple[Node, Node, int]:
    """With the sign of the infinity."""
    found = _take_limits(root)
    return (found.finite, found.condition, found.sign) if isinstance(found, _Infinite) else (found, scalars.ZERO, 1)


@rewrite("sum with infinity", "a + ∞ = ∞", "all infinite terms have one sign")
def sum_with_infinity(node: Node, _: None) -> Node | None:
    infinite = [term for term in node.children if isinstance(term, _Infinite)]
    if not isinstance(node, e.Add) or len({term.sign for term in infinite}) != 1:
        return None
    return _Infinite(_finite_part(node), scalars.disjunction(term.condition for term in infinite), infinite[0].sign)


@rewrite("multiple of infinity", "c·∞ = sign(c)·∞", "the sign of c is known, and is not 0")
def multiple_of_infinity(node: Node, _: None) -> Node | None:
    if not isinstance(node, e.Mul) or not (infinite := _only_infinite(node)):
        return None
    others = [factor for factor in node.factors if factor is not infinite]
    if not all(_is_positive(factor) or _is_negative(factor) for factor in others):
        return None
    return _Infinite(_finite_part(node), infinite.condition, infinite.sign * (-1) ** sum(map(_is_negative, others)))


@rewrite("selected infinity", "(∞ if c else 0) = ∞ where c holds")
def selected_infinity(node: Node, _: None) -> Node | None:
    if not isinstance(node, e.Where) or not (infinite := _only_infinite(node)) or infinite is not node.body:
        return None
    return _Infinite(_finite_part(node), scalars.where(node.condition, infinite.condition), infinite.sign)


@rewrite("vanishing at infinity", "1 / ∞ = ∞^(−p) = exp(−∞) = 0", "p > 0")
def vanishing_at_infinity(node: Node, _: None) -> Node | None:
    match node:
        case e.Inverse(_Infinite() as infinite) | e.Call("exp", (_Infinite(sign=-1) as infinite,)):
            return _zero_where(infinite, node)
        case e.Exponential(_Infinite(sign=1) as infinite, exponent) if _is_negative(exponent):
            return _zero_where(infinite, node)
    return None


@rewrite("comparison with infinity", "[∞ < a] = [a < −∞] = [a = ±∞] = 0", "a is finite")
def comparison_with_infinity(node: Node, _: None) -> Node | None:
    match node:
        case e.Less(_Infinite(sign=1), _) | e.Less(_, _Infinite(sign=-1)) | e.Equal():
            infinite = _only_infinite(node)
            return infinite and _zero_where(infinite, node)
    return None


@rewrite("growth at infinity", "∞^p = √∞ = |∞| = exp(∞) = ∞, (−∞)^k = (−1)^k·∞", "p > 0, and k is a positive integer")
def growth_at_infinity(node: Node, _: None) -> Node | None:
    match node:
        case e.Power(_Infinite() as infinite, exponent):
            return _Infinite(_finite_part(node), infinite.condition, infinite.sign**exponent)
        case e.Call("sqrt" | "abs" | "exp", (_Infinite(sign=1) as infinite,)):
            return _Infinite(_finite_part(node), infinite.condition, 1)
        case e.Exponential(_Infinite(sign=1) as infinite, e.Constant(value)) if value > 0:
            return _Infinite(_finite_part(node), infinite.condition, 1)
    return None


@rewrite("extreme with infinity", "max(a, −∞) = a, max(a, ∞) = ∞, and likewise min")
def extreme_with_infinity(node: Node, _: None) -> Node | None:
    match node:
        case e.Call("nonempty", (_, _Infinite() as infinite)):
            return _Infinite(_finite_part(node), infinite.condition, infinite.sign)
        case e.Call("maximum" | "minimum" as function, arguments):
            sides = [each if isinstance(each, _Infinite) else None for each in arguments]
        case _:
            return None
    tests = [each.condition if each else scalars.ZERO for each in sides]
    [sign, *others] = {each.sign for each in sides if each}
    if others:
        return None
    if sign == (1 if function == "maximum" else -1):
        return _Infinite(_finite_part(node), scalars.disjunction(tests), sign)
    parts = [
        Folded(each, scalars.negation(test)) for each, test in zip(_finite_part(node).children, tests, strict=True)
    ]
    return _unless_empty(join_folded(MAX, parts, lambda *pair: replace(node, arguments=pair)), sign)


@rewrite("fold with infinity", "max_j (x[j] if c else −∞) = max_{j: c} x[j], and likewise min and their places")
def fold_with_infinity(node: Node, _: None) -> Node | None:
    if not e.is_fold(node) or not (infinite := _only_infinite(node)) or infinite.sign != -node.monoid.direction:
        return None
    clauses = (node.binder, *tests_of(node), scalars.negation(infinite.condition))
    folded = fold_loops(node.monoid, clauses, infinite.finite, node.tie)
    if node.monoid.selects:
        return _unless_empty(require_sizes(folded, may_have_indices=False), infinite.sign)
    return None if node.condition else scalars.choice(folded.has_terms, folded.value, span_of(node.binder).low)


def _unless_empty(folded: Folded, sign: int) -> Node:
    is_empty = scalars.negation(folded.has_terms)
    return folded.value if scalars.integer_value(is_empty) == 0 else _Infinite(folded.value, is_empty, sign)


LIMITS = (
    extreme_with_infinity,
    fold_with_infinity,
    sum_with_infinity,
    multiple_of_infinity,
    selected_infinity,
    vanishing_at_infinity,
    comparison_with_infinity,
    growth_at_infinity,
)


def _take_limits(root: Node) -> Node:
    def change(node: Node, copies: list[Node]) -> Node:
        if node.free.isdisjoint((INFINITY, NAN)):
            return node
        if node is INFINITY:
            return _Infinite(scalars.ZERO, scalars.ONE, 1)
        copy = e.with_operands(node, dict(zip(node.children, copies, strict=True)).__getitem__)
        if node is not NAN and not any(isinstance(each, _Infinite) for each in copies):
            return _finite_part(copy)
        if (found := apply_first(LIMITS, copy, None, [])) is None:
            raise Fault(REACHES_RESULT)
        return found

    return root if root.free.isdisjoint((INFINITY, NAN)) else transform([root], change)[0]


def _only_infinite(node: Node) -> _Infinite | None:
    infinite = [child for child in node.children if isinstance(child, _Infinite)]
    return infinite[0] if len(infinite) == 1 else None


def _zero_where(infinite: _Infinite, node: Node) -> Node:
    return scalars.where(scalars.negation(infinite.condition), _finite_part(node))


def _finite_part(node: Node) -> Node:
    """The same operation on the finite values of its operands. The zeros that stand for inf in them are folded."""
    rebuild = scalars.rebuild if isinstance(node, e.Add | e.Not) else e.with_operands
    copy = rebuild(node, lambda child: child.finite if isinstance(child, _Infinite) else child)
    factors = (copy.body,) if isinstance(copy, e.Where) else copy.factors if isinstance(copy, e.Mul) else ()
    return scalars.ZERO if 0 in map(scalars.integer_value, factors) else copy


def _is_negative(node: Node) -> bool:
    return isinstance(node, e.Constant) and node.value < 0


def _is_positive(node: Node) -> bool:
    if isinstance(node, e.Inverse | e.Exponential) or node.label == "sqrt":
        return _is_positive(node.children[0])
    return isinstance(node, e.Size) or (isinstance(node, e.Constant) and node.value > 0)
