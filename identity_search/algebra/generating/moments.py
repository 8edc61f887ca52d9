"""Powers of a form in noise, to an exponent that is not fixed: s**k is k! times the coefficient of tᵏ in exp(t·s).

The mean of that exponential is a product if s is linear, and a determinant if s is quadratic and the noise normal.
"""

from collections.abc import Sequence
from fractions import Fraction
from itertools import permutations

from identity_search.algebra.generating.exponentials import LinearForm
from identity_search.algebra.generating.linearity import is_beyond_ring
from identity_search.algebra.generating.sites import Term, terms_of
from identity_search.algebra.scope import IndexScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import linear_form
from identity_search.ir.formula.noise import degree_in, origin, slope
from identity_search.ir.formula.powers import power_entry, power_times
from identity_search.ir.formula.scalars import HALF, ONE, ZERO, add, multiply, number
from identity_search.ir.formula.series import binomial_sum, coefficient
from identity_search.ir.inequalities import Affine
from identity_search.ir.rewrite import rewrite


def _power_of_form(node: Node, scope: IndexScope, most: int) -> tuple[e.Noise, Node, Node] | None:
    """The noise, a polynomial in it of up to this degree, and the exponent."""
    if not (is_beyond_ring(node) and isinstance(noise := node.binder, e.Noise)):
        return None
    outer = scope.inline_entry(node.body)
    body, times = (scope.inline_entry(outer.base), outer.exponent) if isinstance(outer, e.Power) else (outer, 1)
    if not isinstance(body, e.Exponential):
        return None
    base, exponent = body.base, multiply((number(times), body.exponent))
    form, degree = linear_form(exponent), degree_in(base, noise)
    if form is None or not scope.proves(form) or degree is None or degree > most:
        return None
    return noise, base, exponent


@rewrite(
    "moments of a sum of independent terms",
    "E (c + Σ_i x[i]·v[i])ᵏ = k!·[tᵏ] exp(t·c)·Π_i E exp(t·x[i]·v[i])",
    "the entries of v are independent",
)
def moments_of_linear_form(node: Node, scope: IndexScope) -> Node | None:
    if not (found := _power_of_form(node, scope, 1)) or found[0].law == "normal":
        return None
    noise, base, exponent = found
    if not (form := LinearForm.of(base, noise, scope)):
        return None
    count: Node = ONE
    if noise.chance:
        law = [scalars.subtract(ONE, noise.chance), ZERO, noise.chance, ONE]
    else:
        if noise.law == "values":
            count = scalars.power(number(len(noise.values)), multiply(map(e.Size, noise.shape)))
        law = [number(each) for value in noise.values for each in (Fraction(1, len(noise.values)), value)]
    return multiply((count, coefficient("moments", exponent, e.Array(form.place, form.slope), form.constant, *law)))


@rewrite(
    "bonds as spins",
    "Σ_s f(s[0]·s[1], s[1]·s[2], …) = Σ_s f(s[0], s[1], …)",
    "the spins are signs and lie on an open line, so the products of neighbours are independent signs",
)
def bonds_as_spins(node: Node, scope: IndexScope) -> Node | None:
    if not (found := _power_of_form(node, scope, 2)):
        return None
    noise, base, exponent = found
    if sorted(noise.values) != [-1, 1] or len(noise.shape) != 1 or not (terms := terms_of(base, noise, scope)):
        return None
    changed = []
    for term in terms:
        factors = list(term.product.factors) if isinstance(term.product, e.Mul) else [term.product]
        if spins := [each for each in factors if noise in each.free]:
            if not (later := _later_neighbour(spins, noise, scope)):
                return None
            factors.remove(later)
        changed.append(term._replace(product=multiply(factors)).total())
    return e.sum_over(noise, e.Exponential(add(changed), exponent)) if any(noise in x.free for x in changed) else None


def _later_neighbour(factors: Sequence[Node], noise: e.Noise, scope: IndexScope) -> Node | None:
    """The second of just two entries that are next to each other, and not around the end."""
    for pair in permutations(factors) if len(factors) == 2 else ():
        match [linear_form(each.indices[0]) for each in pair if isinstance(each, e.Entry) and each.array is noise]:
            case [Affine() as first, second] if second == first + 1 and scope.proves(first):
                return pair[1]
    return None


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
    highest, parts = linear_form(exponent), terms_of(form, noise, scope)
    is_diagonal = parts is not None and all(_reads_one_entry(each, noise) for each in parts)
    if highest is None or not (is_diagonal or len(noise.shape) == 1):
        return None
    j, power = (Index((scope.extreme(highest, 1) + 1).dim) for _ in range(2))
    place = tuple(map(Index, noise.shape))
    gradient = slope(form, noise, place)
    b = e.Array(place, origin(gradient, noise))
    terms = [scalars.where(scalars.equal(j, ONE), c)] if _is_present(c := origin(form, noise)) else []
    if degree_in(form, noise) == 1:
        terms.append(scalars.where(scalars.equal(j, number(2)), _sum_over(place, scalars.square(b.body))))
        return coefficient("cumulants", exponent, e.Array((j,), add(terms)))
    on_diagonal: Node
    if is_diagonal:
        curvature = slope(gradient, noise, place)
        on_diagonal, applied = e.Exponential(curvature, j), multiply((e.Exponential(curvature, power), b.body))
    else:
        [i], row, column = place, Index(noise.shape[0]), Index(noise.shape[0])
        hessian = e.Array((row, column), slope(slope(form, noise, [row]), noise, [column]))
        on_diagonal, applied = power_entry(hessian, j, i, i), power_times(hessian, power, b, i)
    terms.append(multiply((HALF, _sum_over(place, on_diagonal))))
    if _is_present(b.body):
        earlier = e.Entry(e.Array((power,), _sum_over(place, multiply((b.body, applied)))), (add((j, number(-2))),))
        terms.append(scalars.where(scalars.less(ONE, j), multiply((HALF, j, earlier))))
    return coefficient("cumulants", exponent, e.Array((j,), add(terms)))


def _reads_one_entry(term: Term, noise: e.Noise) -> bool:
    reads = term.reads(noise)
    return len({each.indices for each in reads}) < 2 and all(each.free <= term.product.free for each in reads)


@rewrite(
    "moments of two independent parts",
    "E (c + s)ᵏ = Σ_j C(k, j)·E cᵏ⁻ʲ·E sʲ",
    "c and s are independent",
)
def moments_of_shift(node: Node, scope: IndexScope) -> Node | None:
    """For a sum over one noise, around what a rule has made of that over another."""
    if not (is_beyond_ring(node) and isinstance(call := node.body, e.MatrixCall) and call.function == "moments"):
        return None
    (slopes, shift, *law), [exponent] = call.operands, call.indices
    if any(node.binder in each.free for each in (slopes, *law)) or (degree := linear_form(exponent)) is None:
        return None
    j = Index((scope.extreme(degree, 1) + 1).dim)
    of_shift = e.sum_over(node.binder, e.Exponential(shift.body, scalars.subtract(exponent, j)))
    others = coefficient("moments", j, slopes, ZERO, *(each.body for each in law))
    return binomial_sum(exponent, j, multiply((of_shift, others)))


def _is_present(term: Node) -> bool:
    return scalars.integer_value(term) != 0


def _sum_over(indices: Sequence[Index], body: Node) -> Node:
    for index in indices:
        body = e.sum_over(e.Tuples((index,)), body)
    return body


MOMENTS = (moments_of_linear_form, bonds_as_spins, moments_of_quadratic_form, moments_of_shift)
