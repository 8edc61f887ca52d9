"""Powers of a form in noise, to an exponent that is no fixed number: s**k is k! times the coefficient of tᵏ in exp(t·s).

The mean of that exponential is a product if s is linear, and a determinant if s is quadratic and the noise normal.
"""

from collections.abc import Sequence
from fractions import Fraction

from identity_search.algebra.generating.linearity import is_beyond_ring
from identity_search.algebra.scope import IndexScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import linear_form
from identity_search.ir.formula.noise import degree_in, origin, slope
from identity_search.ir.formula.powers import power_entry, power_times
from identity_search.ir.formula.scalars import HALF, ONE, ZERO, add, multiply, number
from identity_search.ir.formula.series import coefficient
from identity_search.ir.formula.substitution import substitute
from identity_search.ir.rewrite import rewrite


def _power_of_form(node: Node, scope: IndexScope, most: int) -> tuple[e.Noise, Node, Node] | None:
    """The noise, a polynomial in it of up to this degree, and the exponent."""
    if not (is_beyond_ring(node) and isinstance(noise := node.binder, e.Noise)):
        return None
    body, times = scope.inline_entry(node.body), ONE
    if isinstance(body, e.Power):
        body, times = scope.inline_entry(body.base), number(body.exponent)
    if not isinstance(body, e.Exponential):
        return None
    base, exponent = body.base, multiply((times, body.exponent))
    form, degree = linear_form(exponent), degree_in(base, noise)
    if form is None or not scope.proves(form) or degree is None or degree > most:
        return None
    return noise, base, exponent


def _slopes(form: Node, noise: e.Noise) -> e.Array:
    place = tuple(map(Index, noise.shape))
    return e.Array(place, origin(slope(form, noise, place), noise))


@rewrite(
    "moments of a sum of independent terms",
    "E (c + Σ_i x[i]·v[i])ᵏ = k!·[tᵏ] exp(t·c)·Π_i E exp(t·x[i]·v[i])",
    "the entries of v are independent",
)
def moments_of_linear_form(node: Node, scope: IndexScope) -> Node | None:
    if not (found := _power_of_form(node, scope, 1)) or found[0].law == "normal":
        return None
    noise, form, exponent = found
    if noise.chance:
        count, law = ONE, [scalars.subtract(ONE, noise.chance), ZERO, noise.chance, ONE]
    else:
        count = scalars.power(number(len(noise.values)), multiply(map(e.Size, noise.shape)))
        law = [number(each) for value in noise.values for each in (Fraction(1, len(noise.values)), value)]
    return multiply((count, coefficient("moments", exponent, _slopes(form, noise), origin(form, noise), *law)))


@rewrite(
    "moments of a normal quadratic form",
    "E (c + bᵀz + zᵀHz/2)ᵏ = k!·[tᵏ] exp(t·c + t²·bᵀ(I − tH)⁻¹b/2 − log det(I − tH)/2)",
    "z is standard normal, and H is symmetric",
)
def moments_of_quadratic_form(node: Node, scope: IndexScope) -> Node | None:
    """The term j of that series is tʲ/j times tr(Hʲ)/2 + j·bᵀHʲ⁻²b/2, and t·c."""
    if not (found := _power_of_form(node, scope, 2)) or found[0].law != "normal":
        return None
    noise, form, exponent = found
    is_linear, highest = degree_in(form, noise) == 1, linear_form(exponent)
    if highest is None or not (is_linear or len(noise.shape) == 1):
        return None
    j, b = Index((scope.extreme(highest, 1) + 1).dim), _slopes(form, noise)
    terms = [scalars.where(scalars.equal(j, ONE), c)] if _is_present(c := origin(form, noise)) else []
    if is_linear:
        terms.append(scalars.where(scalars.equal(j, number(2)), _sum_over(b.axes, scalars.square(b.body))))
    else:
        row, column, i = (Index(noise.shape[0]) for _ in range(3))
        hessian = e.Array((row, column), slope(slope(form, noise, [row]), noise, [column]))
        terms.append(multiply((HALF, _sum_over([i], power_entry(hessian, j, i, i)))))
        if _is_present(b.body):
            lower = scalars.call("maximum", add((j, number(-2))), ZERO)
            product = multiply((substitute(b.body, {b.axes[0]: i}), power_times(hessian, lower, b, i)))
            terms.append(scalars.where(scalars.less(ONE, j), multiply((HALF, j, _sum_over([i], product)))))
    return coefficient("cumulants", exponent, e.Array((j,), add(terms)))


def _is_present(term: Node) -> bool:
    return scalars.integer_value(term) != 0


def _sum_over(indices: Sequence[Index], body: Node) -> Node:
    for index in indices:
        body = e.sum_over(e.Tuples((index,)), body)
    return body


MOMENTS = (moments_of_linear_form, moments_of_quadratic_form)
