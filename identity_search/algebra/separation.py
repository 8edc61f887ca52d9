"""Rules that write a function of several indices as a polynomial in parts that each have fewer.

`cos(x[i] - y[j])` becomes `cos(x[i]) * cos(y[j]) + sin(x[i]) * sin(y[j])`, whose sum over i and j takes linear time.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from identity_search.algebra.guards import Guarded
from identity_search.algebra.piecewise import split_cases
from identity_search.algebra.scope import FormulaRule, IndexScope
from identity_search.algebra.summands import is_negative, split_constant, split_summands
from identity_search.algebra.thresholds import sign_as_typed
from identity_search.algebra.waves import WAVES
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import PIECEWISE, Call, Index, Node
from identity_search.ir.formula.linear import linear_form, node_of
from identity_search.ir.formula.scalars import (
    HALF,
    ZERO,
    add,
    inverse,
    is_not_negative,
    minus,
    multiply,
    number,
    rebuild,
)
from identity_search.ir.formula.series import binomial_sum
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.monoids import MAX, SUM
from identity_search.ir.rewrite import Trace, apply_first, rewrite

IMAGINARY_UNIT = Call("imaginary_unit", ())

_OF_FEWER = "a factor has fewer indices than the product"
_EACH_FEWER = "each term has fewer indices than their sum"
_OR_PRODUCT = f"{_EACH_FEWER}, or is a product of such factors"


@rewrite("real part", "Re z = (z + conj(z)) / 2")
def real_part(node: Node, scope: IndexScope) -> Node | None:
    match node:
        case Call("real", (inner,)):
            return multiply((HALF, add((inner, Call("conj", (inner,))))))
    return None


@rewrite("imaginary part", "Im z = i·(conj(z) − z) / 2")
def imaginary_part(node: Node, scope: IndexScope) -> Node | None:
    match node:
        case Call("imag", (inner,)):
            return multiply((HALF, IMAGINARY_UNIT, add((Call("conj", (inner,)), minus(inner)))))
    return None


@rewrite("reciprocal of a product", "1 / (a·b) = (1 / a)·(1 / b)", _OF_FEWER)
def reciprocal_of_product(node: Node, scope: IndexScope) -> Node | None:
    return _by_factors(node.value, e.Inverse, multiply, scope) if isinstance(node, e.Inverse) else None


@rewrite("modulus of a product", "|a·b| = |a|·|b|", _OF_FEWER)
def modulus_of_product(node: Node, scope: IndexScope) -> Node | None:
    match node:
        case Call("abs", (inner,)):
            return _by_factors(inner, lambda factor: Call("abs", (factor,)), multiply, scope)
    return None


@rewrite("sign of a product", "sign(a·b) = sign(a)·sign(b)", _OF_FEWER)
def sign_of_product(node: Node, scope: IndexScope) -> Node | None:
    match node:
        case Call("sign", (inner,)):
            return _by_factors(inner, lambda factor: Call("sign", (factor,)), multiply, scope)
    return None


@rewrite("root of a product", "√(a·b) = √|a|·√|b|", f"a and b are real, a·b ≥ 0, and {_OF_FEWER}")
def root_of_product(node: Node, scope: IndexScope) -> Node | None:
    match node:
        case Call("sqrt", (inner,)) if not inner.is_complex:
            return _by_factors(inner, lambda factor: Call("sqrt", (_magnitude(factor),)), multiply, scope)
    return None


@rewrite("logarithm of a product", "log(a·b) = log|a| + log|b|", f"a and b are real, a·b > 0, and {_OF_FEWER}")
def logarithm_of_product(node: Node, scope: IndexScope) -> Node | None:
    match node:
        case Call("log" | "log2" | "log10" as function, (inner,)) if not inner.is_complex:
            return _by_factors(inner, lambda factor: Call(function, (_magnitude(factor),)), add, scope)
    return None


@rewrite("logarithm of an exponential", "log(exp(u)) = u", "u is real, and has several indices")
def logarithm_of_exponential(node: Node, scope: IndexScope) -> Node | None:
    if node.label != "log" or node.is_complex or len(node.free) < 2:
        return None
    inner = scope.inline_entry(node.children[0])
    return inner.children[0] if inner.label == "exp" else None


@rewrite("exponential of a sum", "exp(a + b) = exp(a)·exp(b)", _EACH_FEWER)
def exponential_of_sum(node: Node, scope: IndexScope) -> Node | None:
    if not (parts := _terms_under(node, ("exp",), scope)):
        return None
    outer = _outer_term(parts, scope)
    return multiply(Call("exp", (part,)) for part in sorted(parts, key=lambda part: part is outer))


@rewrite(
    "shifted exponential of a sum",
    "exp(a_i + b_j) = exp(a_i − max a)·exp(b_j − max b)·exp(max a + max b)",
    f"{_EACH_FEWER}, and a real term has a summed index of its own",
)
def shifted_exponential_of_sum(node: Node, scope: IndexScope) -> Node | None:
    """No factor overflows unless the largest term of the sum does."""
    if not (parts := _terms_under(node, ("exp",), scope)):
        return None
    axes, outer = {axis.variable for axis in scope.axes}, _outer_term(parts, scope)
    factors, shifts = [], []
    for part in (part for part in parts if part is not outer):
        own = part.free - axes - frozenset().union(*(other.free for other in parts if other is not part))
        has_largest = own and not part.is_complex and all(isinstance(each, Index) for each in part.free)
        shifts.append(scope.reduce_over(part, own, MAX) if has_largest else ZERO)
        factors.append(Call("exp", (add((part, minus(shifts[-1]))),)))
    if all(shift is ZERO for shift in shifts):
        return None
    return multiply([*factors, Call("exp", (add([outer or ZERO, *shifts]),))])


@rewrite("cosine of a sum", "cos(a + b) = cos(a)·cos(b) − sin(a)·sin(b)", _EACH_FEWER)
def cosine_of_sum(node: Node, scope: IndexScope) -> Node | None:
    if len(parts := _terms_under(node, ("cos",), scope)) != 2:
        return None
    cosines, sines = _cosines_and_sines(parts)
    return add((multiply(cosines), minus(multiply(sines))))


@rewrite("sine of a sum", "sin(a + b) = sin(a)·cos(b) + cos(a)·sin(b)", _EACH_FEWER)
def sine_of_sum(node: Node, scope: IndexScope) -> Node | None:
    if len(parts := _terms_under(node, ("sin",), scope)) != 2:
        return None
    cosines, sines = _cosines_and_sines(parts)
    return add((multiply((sines[0], cosines[1])), multiply((cosines[0], sines[1]))))


@rewrite(
    "product of phases",
    "cos(a + b + c) + i·sin(a + b + c) = exp(i·a)·exp(i·b)·exp(i·c)",
    f"the angles are real, and {_EACH_FEWER}",
)
def product_of_phases(node: Node, scope: IndexScope) -> Node | None:
    """For three or more angles, its powers have fewer terms than those of the addition theorems."""
    parts = _terms_under(node, ("cos", "sin"), scope)
    if len(parts) < 3 or node.is_complex:
        return None
    phases = []
    for sign, angle in map(_sign_and_angle, parts):
        phase = Call("exp", (multiply((IMAGINARY_UNIT, angle)),))
        phases.append(phase if sign > 0 else Call("conj", (phase,)))
    return Call("real" if node.label == "cos" else "imag", (multiply(phases),))


@rewrite(
    "hyperbolic function of a sum",
    "cosh(u) = (exp(u) + exp(−u)) / 2, sinh(u) = (exp(u) − exp(−u)) / 2",
    "u is a sum of terms that each have fewer indices",
)
def hyperbolic_function_of_sum(node: Node, scope: IndexScope) -> Node | None:
    if not _terms_under(node, ("sinh", "cosh"), scope):
        return None
    (inner,) = node.children
    up, down = Call("exp", (inner,)), Call("exp", (minus(inner),))
    return multiply((HALF, add((up, down if node.label == "cosh" else minus(down)))))


@rewrite("power of a constant", "c^u = exp(u·log c)", "c > 0, and u is a sum of values that each have fewer indices")
def power_of_constant(node: Node, scope: IndexScope) -> Node | None:
    match node:
        case e.Exponential(e.Constant() as base, exponent) if base.value > 0 and exponent.has_input:
            if split_summands(exponent, scope):
                return Call("exp", (multiply((Call("log", (base,)), exponent)),))
    return None


def _is_count(exponent: Node, base: Node, scope: IndexScope) -> bool:
    form = linear_form(exponent)
    return form is not None and scope.proves(form) and base.has_input and base.free.isdisjoint(exponent.free)


@rewrite("power of a product", "(a·b)ᵏ = aᵏ·bᵏ", f"k is a whole number, and {_OF_FEWER}")
def power_of_product(node: Node, scope: IndexScope) -> Node | None:
    if not (isinstance(node, e.Exponential) and _is_count(node.exponent, node.base, scope)):
        return None
    return _by_factors(node.base, lambda factor: e.Exponential(factor, node.exponent), multiply, scope)


@rewrite("binomial theorem", "(a + b)ᵏ = Σ_j C(k, j)·(a − c)ʲ·(b + c)ᵏ⁻ʲ", f"k is a whole number, and {_OR_PRODUCT}")
def binomial_theorem(node: Node, scope: IndexScope) -> Node | None:
    """c is the mean of a, so that an offset which a and b take from each other does not cancel."""
    if not (isinstance(node, e.Exponential) and _is_count(node.exponent, node.base, scope)):
        return None
    parts = split_summands(node.base, scope) or _product_and_shift(node.base, scope)
    if not parts or not all(isinstance(each, Index) for each in node.base.free):
        return None
    first, rest, degree = parts[0], add(parts[1:]), linear_form(node.exponent)
    assert degree
    own = [each for each in first.free - rest.free if isinstance(each, Index)]
    if own and not any(each.is_partial for each in postorder([first])):
        count = multiply(node_of(Length.of(scope[each].dim)) for each in own)
        centre = multiply((scope.reduce_over(first, own, SUM), inverse(count)))
        first, rest = add((first, minus(centre))), add((rest, centre))
    j = Index((scope.extreme(degree, 1) + 1).dim)
    powers = e.Exponential(first, j), e.Exponential(rest, add((node.exponent, minus(j))))
    return binomial_sum(node.exponent, j, multiply(powers))


def _product_and_shift(total: Node, scope: IndexScope) -> list[Node]:
    """[c, x[i]·y[j]] for c + x[i]·y[j]. The powers of that product split."""
    terms = e.terms_of(scope.inline_entry(total))
    match [each for each in terms if each.free == total.free]:
        case [e.Mul(factors) as product] if len(terms) > 1 and len(total.free) > 1:
            if all(each.free < total.free for each in factors):
                return [add(each for each in terms if each is not product), product]
    return []


@rewrite("power to a sum of positions", "g^(i + j) = g^i·g^j", "neither exponent is negative, or g = −1")
def power_to_sum_of_positions(node: Node, scope: IndexScope) -> Node | None:
    if not isinstance(node, e.Exponential):
        return None
    base, form = node.base, linear_form(node.exponent)
    if form is None or len(form.terms) < 2 or not base.free.isdisjoint(node.exponent.free):
        return None
    parts = split_summands(node.exponent, scope) or []
    is_safe = all(scope.proves(linear_form(part) or Affine()) for part in parts)
    is_sign = isinstance(base, e.Constant) and base.value == -1
    return multiply(e.Exponential(base, part) for part in parts) if parts and (is_safe or is_sign) else None


@rewrite(
    "cases of a piecewise function",
    "|a − b| = [a > b]·(a − b) + [a < b]·(b − a), and likewise sign, max and min",
    "the arguments are real, and sorting or the positions tell the cases apart",
)
def cases_of_piecewise_function(node: Node, scope: IndexScope) -> Node | None:
    if not isinstance(node, Call) or node.function not in PIECEWISE or len(node.free) < 2:
        return None
    return split_cases(node, scope)


@rewrite(
    "cases inside a function",
    "f(max(a, b)) = [a > b]·f(a) + [a ≤ b]·f(b), and likewise min, |·| and sign",
    "in each case f has fewer indices, splits or decays",
)
def cases_inside_function(node: Node, scope: IndexScope) -> Node | None:
    """As for 1 / min(a, b) and exp(−|a − b|)."""
    if not isinstance(node, e.Inverse | e.Exponential | Call) or node.label in PIECEWISE or len(node.free) < 2:
        return None
    cases = split_cases(node, scope)
    for case in () if cases is None else e.terms_of(cases):
        value = split_constant(case)[1].children[-1]
        is_decay = isinstance(value, e.Exponential) and linear_form(value.exponent) is not None
        if value.free == node.free and not is_decay and apply_first(SPLITS, value, scope, []) is None:
            return None
    return cases


_PRODUCTS: tuple[FormulaRule, ...] = (
    reciprocal_of_product,
    modulus_of_product,
    sign_of_product,
    root_of_product,
    logarithm_of_product,
)

SPLITS: tuple[FormulaRule, ...] = (
    real_part,
    imaginary_part,
    sign_as_typed,
    *_PRODUCTS,
    logarithm_of_exponential,
    *WAVES,
    shifted_exponential_of_sum,
    exponential_of_sum,
    cosine_of_sum,
    sine_of_sum,
    product_of_phases,
    hyperbolic_function_of_sum,
    power_of_constant,
    power_of_product,
    binomial_theorem,
    power_to_sum_of_positions,
    cases_of_piecewise_function,
    cases_inside_function,
)
"""For a node that is no polynomial in its operands."""

UNSHIFTED_SPLITS = tuple(rule for rule in SPLITS if rule is not shifted_exponential_of_sum)
"""For a proof, so that the factors of exp(a + b) meet exp(a) and exp(b) as they were typed."""


def split_products(root: Node, scope: IndexScope) -> Node:
    """With each function of a product taken apart: `log(x[i] * y[j])` becomes `log(abs(x[i])) + log(abs(y[j]))`."""
    trace: Trace = []

    @cache
    def split(node: Node) -> Node:
        if isinstance(node, e.Reduction):
            scope.enter(node.binder)
        node = rebuild(node, split)
        parts = apply_first(_PRODUCTS, node, scope, trace)
        return node if parts is None else split(parts)

    changed = split(root)
    return changed if trace else root


@rewrite("even power of a modulus", "|z|² = z·conj(z)")
def even_power_of_modulus(node: Node, scope: IndexScope) -> Node | None:
    match _base_of_even_power(node, scope):
        case Call("abs", (inner,)), half:
            return _power(multiply((inner, Call("conj", (inner,)) if inner.is_complex else inner)), half)
    return None


@rewrite("even power of a root", "(√a)² = a", "√a has a value")
def even_power_of_root(node: Node, scope: IndexScope) -> Node | None:
    match _base_of_even_power(node, scope):
        case Call("sqrt", (inner,)), half:
            return _power(inner, half)
    return None


@rewrite(
    "cases inside a power",
    "max(a, b)³ = [a > b]·a³ + [a ≤ b]·b³, and likewise min, |·| and sign",
    "the cases join indices, sorting tells them apart, and the degree is above 2",
)
def cases_inside_power(node: Node, scope: IndexScope) -> Node | None:
    """The power of a sum of cases would have a term for each way to mix them."""
    if not isinstance(node, e.Power) or len(node.free) < 2 or not node.has_input:
        return None
    parts = postorder([node.base])
    is_high = node.exponent > 2 or any(isinstance(part, e.Power) for part in parts)
    joins_indices = any(part.smoothness != "smooth" and len(part.free) > 1 for part in parts)
    return split_cases(node, scope) if is_high and joins_indices else None


POWERS: tuple[FormulaRule, ...] = (even_power_of_modulus, even_power_of_root, cases_inside_power)


def _base_of_even_power(node: Node, scope: IndexScope) -> tuple[Node, int] | None:
    """With half of the exponent."""
    if not isinstance(node, e.Power) or node.exponent % 2:
        return None
    base = scope.inline_entry(node.base)
    return base.body if isinstance(base, Guarded) else base, node.exponent // 2


def _power(base: Node, exponent: int) -> Node:
    return base if exponent == 1 else e.Power(base, exponent)


def _by_factors(
    value: Node, function: Callable[[Node], Node], join: Callable[[Iterable[Node]], Node], scope: IndexScope
) -> Node | None:
    """For a function of a product that is the product, or the sum, of its values on the factors."""
    if len(value.free) < 2:
        return None
    value = scope.inline_entry(value)
    if isinstance(value, Call) and value.function in ("sqrt", "abs"):
        value = apply_first(SPLITS, value, scope, []) or value
    if isinstance(value, e.Power):
        inner = _by_factors(value.base, function, join, scope)
        return inner and join([inner] * value.exponent)
    if isinstance(value, e.Mul) and any(factor.free and factor.free < value.free for factor in value.factors):
        return join(map(function, value.factors))
    return None


def _magnitude(node: Node) -> Node:
    return node if is_not_negative(node) else Call("abs", (node,))


def _terms_under(node: Node, functions: Sequence[str], scope: IndexScope) -> list[Node]:
    """If the node is one of these functions of a sum, whose terms each have fewer indices: those terms."""
    if isinstance(node, Call) and node.function in functions:
        return split_summands(node.arguments[0], scope) or []
    return []


def _outer_term(parts: Sequence[Node], scope: IndexScope) -> Node | None:
    """The first that has no summed index."""
    axes = {axis.variable for axis in scope.axes}
    return next((part for part in parts if part.free <= axes), None)


def _sign_and_angle(part: Node) -> tuple[int, Node]:
    """So that x[i] and −x[j] share one array of cosines."""
    return (-1, minus(part)) if is_negative(part) else (1, part)


def _cosines_and_sines(parts: Sequence[Node]) -> tuple[list[Node], list[Node]]:
    pairs = list(map(_sign_and_angle, parts))
    cosines: list[Node] = [Call("cos", (angle,)) for _, angle in pairs]
    return cosines, [multiply((number(sign), Call("sin", (angle,)))) for sign, angle in pairs]
