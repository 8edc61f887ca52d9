"""The sum of an exponential over noise: a product, a trace of transfer matrices, or a determinant.

Σ_v exp(v @ x) over binary v is Π_i (1 + exp(x[i])).
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from identity_search.algebra.generating.exponents import (
    WAVES,
    exp,
    exponent_of,
    factors_of,
    is_exponential_sum,
    noise_of,
    product_of,
    split_exponent,
    sum_of,
)
from identity_search.algebra.generating.sites import at_place, on_ring, terms_of
from identity_search.algebra.scope import IndexScope
from identity_search.algebra.separation import IMAGINARY_UNIT
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.enumeration import with_entries
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.folds import are_same
from identity_search.ir.formula.noise import degree_in, origin, slope
from identity_search.ir.formula.scalars import HALF, ONE, ZERO, add, call, minus, multiply, number, subtract
from identity_search.ir.length import Length
from identity_search.ir.monoids import PROD, SUM, Monoid
from identity_search.ir.rewrite import rewrite

MOST_WAVES = 4
"""Each factor that becomes exponentials doubles the terms."""


class LinearForm(NamedTuple):
    """`constant` plus the sum over all places of `slope` times the entry of the noise."""

    place: tuple[Index, ...]
    slope: Node
    constant: Node

    @staticmethod
    def of(node: Node, noise: e.Noise, scope: IndexScope) -> "LinearForm | None":
        if degree_in(node, noise) != 1 or (terms := terms_of(node, noise, scope)) is None:
            return None
        place, slopes, constants = tuple(map(Index, noise.shape)), [], []
        for term in terms:
            if not (reads := term.reads(noise)):
                constants.append(term.total())
            elif reads[0] is term.product or reads[0] in term.product.children:
                coefficient = term._replace(product=multiply([with_entries(term.product, noise, lambda _: ONE)]))
                slopes.append(at_place(coefficient, reads[0].indices, place, scope))
            else:
                return None
        return LinearForm(place, add(slopes), add(constants))

    def over_places(self, monoid: Monoid, body: Node) -> Node:
        for index in reversed(self.place):
            body = e.Reduction(monoid, e.Tuples((index,)), body)
        return body


def values_of(noise: e.Noise) -> Sequence[Fraction]:
    """Those that an entry takes. None are listed for the normal."""
    return (Fraction(0), Fraction(1)) if noise.chance else noise.values


def weight_of(noise: e.Noise, value: Node) -> Node:
    """That of one entry which has this value."""
    if not noise.chance:
        return number(Fraction(1, len(noise.values) if noise.law == "uniform" else 1))
    if isinstance(value, e.Constant):
        return noise.chance if value.value else subtract(ONE, noise.chance)
    return add((multiply((value, noise.chance)), multiply((subtract(ONE, value), subtract(ONE, noise.chance)))))


def _exponent(node: Node, scope: IndexScope) -> tuple[e.Noise, Node] | None:
    """Of a sum of an exponential over noise."""
    noise = noise_of(node)
    if noise and is_exponential_sum(node) and (exponent := exponent_of(node.body, scope)):
        return noise, exponent
    return None


def _centre(noise: e.Noise) -> Fraction | None:
    """The value about which an entry's law is symmetric."""
    rising = sorted(noise.values or [Fraction(0)])
    centres = {(low + high) / 2 for low, high in zip(rising, reversed(rising), strict=True)}
    return centres.pop() if len(centres) == 1 and not noise.chance else None


def _about_centre(noise: e.Noise, form: LinearForm, even: str) -> Node:
    """The sum of cos or cosh of the form, less its value at the centre of a symmetric law."""
    if noise.law == "normal":
        total = multiply((HALF, form.over_places(SUM, scalars.square(form.slope))))
        return exp(total if even == "cosh" else minus(total))
    gaps = [value - (_centre(noise) or 0) for value in noise.values]
    pairs = [multiply((number(2), call(even, multiply((number(gap), form.slope))))) for gap in gaps if gap > 0]
    return form.over_places(PROD, multiply((weight_of(noise, ZERO), add([*pairs, number(gaps.count(Fraction(0)))]))))


def _outcomes(noise: e.Noise, form: LinearForm, is_real: bool) -> list[Node]:
    """What each value of one entry adds to its factor. A chance goes into a real exponent, to be seen as positive."""
    values = [number(each) for each in values_of(noise)]
    if noise.chance and is_real:
        return [call("exp", add((call("log", weight_of(noise, each)), _times(each, form.slope)))) for each in values]
    return [multiply((weight_of(noise, each), exp(_times(each, form.slope)))) for each in values]


def _times(value: e.Constant, node: Node) -> Node:
    return multiply((value, node)) if value.value else ZERO


@rewrite("sum over its count", "(Σ_v f(v)) / qⁿ = mean_v f(v)", "each of the n entries of v takes q values")
def sum_over_count(node: Node, scope: IndexScope) -> Node | None:
    factors = factors_of(node, scope) if isinstance(node, e.Mul) else []

    def as_mean(total: Node) -> Node:
        if not (noise := noise_of(total)) or not is_exponential_sum(total):
            return total
        body, count = as_mean(scope.inline_entry(total.body)), scalars.power(number(len(noise.values)), _entries(noise))
        for at, (factor, times) in enumerate(factors):
            if noise.law == "values" and times < 0 and are_same(factor, count):
                factors[at], uniform = (factor, times + 1), replace(noise, law="uniform")
                return e.sum_over(uniform, with_entries(body, noise, partial(e.Entry, uniform)))
        return replace(total, body=body)

    before = [times for _, times in factors]
    for at, (factor, times) in enumerate(factors):
        factors[at] = (as_mean(factor) if times == 1 else factor), times
    return None if before == [times for _, times in factors] else product_of(factors)


def _entries(noise: e.Noise) -> Node:
    return multiply(map(e.Size, noise.shape))


@rewrite(
    "independent entries",
    "Σ_v exp(c + Σ_i a_i·v_i) = exp(c)·Π_i Σ_u exp(a_i·u), and over the normal each factor is exp(a_i² / 2)",
    "the exponent is linear in v, and u runs over the values of one entry",
)
def independent_entries(node: Node, scope: IndexScope) -> Node | None:
    if not (found := _exponent(node, scope)) or not (form := LinearForm.of(found[1], found[0], scope)):
        return None
    noise, exponent = found
    is_real = not (exponent.is_complex or node.is_complex)
    is_even = _centre(noise) == 0
    if is_even:
        product = _about_centre(noise, form, "cosh")
    else:
        product = form.over_places(PROD, add(_outcomes(noise, form, is_real)))
    value = multiply((exp(form.constant), product))
    # Among factors on both sides of 1, a part of the product may leave the range of floats although the whole does not.
    only_grows = exp(form.constant) is ONE and (is_even or (noise.law == "values" and 0 in noise.values))
    if noise.law != "normal" and (only_grows or not is_real):
        return value
    return exp(sum_of(split_exponent(value, scope)[0]))


@rewrite(
    "wave over symmetric entries",
    "Σ_v sin(c + Σ_i a_i·v_i) = sin(c + m·Σ_i a_i)·Π_i Σ_u cos(a_i·(u − m)), and likewise cos, sinh and cosh",
    "the values u of an entry lie symmetrically about m",
)
def wave_over_symmetric_entries(node: Node, scope: IndexScope) -> Node | None:
    if not (noise := noise_of(node)) or (centre := _centre(noise)) is None:
        return None
    wave = scope.inline_entry(node.children[-1])
    if not (isinstance(wave, e.Call) and wave.function in WAVES):
        return None
    if not (form := LinearForm.of(wave.arguments[0], noise, scope)):
        return None
    angle = add((form.constant, _times(number(centre), form.over_places(SUM, form.slope))))
    product = _about_centre(noise, form, "cosh" if wave.function.endswith("h") else "cos")
    if scalars.integer_value(angle) == 0:
        return product if wave.function.startswith("cos") else ZERO
    return multiply((call(wave.function, angle), product))


_OF_WAVES = "u is linear in the noise, and all other factors are waves or exponentials"


@rewrite("wave as a real part", "cos(u) + i·sin(u) = exp(i·u)", f"all is real, {_OF_WAVES}")
def wave_as_real_part(node: Node, scope: IndexScope) -> Node | None:
    after = _without_wave(node, scope)
    return after if after and after.label in ("real", "imag") else None


@rewrite("wave as exponentials", "sinh(u) = (exp(u) − exp(−u)) / 2, and likewise cosh, sin and cos", _OF_WAVES)
def wave_as_exponentials(node: Node, scope: IndexScope) -> Node | None:
    return _without_wave(node, scope)


def _without_wave(node: Node, scope: IndexScope) -> Node | None:
    if not (noise := noise_of(node)):
        return None
    factors = factors_of(node.children[-1], scope)
    waves = [(each, times) for each, times in factors if each.label in WAVES and times > 0]
    others = [(each, times) for each, times in factors if _has_polynomial_exponent(each, noise, scope)]
    if len(waves) + len(others) < len(factors) or not 0 < sum(times for _, times in waves) <= MOST_WAVES:
        return None
    if any(degree_in(each.children[0], noise) != 1 for each, _ in waves):
        return None
    (wave, times), *later = waves
    rest, is_even = product_of([(wave, times - 1), *later, *others]), wave.label in ("cos", "cosh")
    is_circular = wave.label in ("cos", "sin")
    exponent = multiply((IMAGINARY_UNIT if is_circular else ONE, wave.children[0]))
    up, down = (e.sum_over(noise, multiply((rest, exp(each)))) for each in (exponent, minus(exponent)))
    if is_circular and not node.is_complex:
        return call("real" if is_even else "imag", up)
    turn = minus(IMAGINARY_UNIT) if wave.label == "sin" else ONE
    first, second = (multiply((HALF, turn, each)) for each in (up, down))
    return add((first, second)) if is_even else subtract(first, second)


def _has_polynomial_exponent(factor: Node, noise: e.Noise, scope: IndexScope) -> bool:
    exponent = exponent_of(factor, scope)
    return noise in factor.free and exponent is not None and degree_in(exponent, noise) is not None


@rewrite(
    "linear observable",
    "Σ_v g(v)·exp(a·v) = g(m)·Σ_v exp(a·v), where m_i is the mean of v_i under the weights exp(a_i·v_i)",
    "g and the exponent are linear in v, and the exponent is real",
)
def linear_observable(node: Node, scope: IndexScope) -> Node | None:
    if not (noise := noise_of(node)) or not is_exponential_sum(node):
        return None
    terms, rest = split_exponent(node.body, scope)
    exponent, observable = sum_of(terms), product_of(rest)
    if exponent.is_complex or degree_in(observable, noise) != 1 or not (form := LinearForm.of(exponent, noise, scope)):
        return None
    mean = form.slope
    if noise.law != "normal":
        outcomes = _outcomes(noise, form, is_real=True)
        shares = (split_exponent(scalars.divide(each, add(outcomes)), scope)[0] for each in outcomes)
        mean = add(_times(number(u), exp(sum_of(share))) for u, share in zip(values_of(noise), shares, strict=True))
    means = e.Array(form.place, mean)
    at_means = with_entries(observable, noise, partial(e.Entry, means))
    return multiply((at_means, e.sum_over(noise, exp(exponent))))


@rewrite(
    "transfer matrices",
    "Σ_s exp(Σ_i T_i(s_i, s_{i+1})) = tr Π_i M_i, where M_i[a,b] = exp(T_i(a, b)) and s_n is s_0",
    "each term of a real exponent reads one entry, or two neighbours on a line or a ring",
)
def transfer_matrices(node: Node, scope: IndexScope) -> Node | None:
    if not (found := _exponent(node, scope)) or node.is_complex:
        return None
    noise, exponent = found
    values = values_of(noise)
    if len(noise.shape) != 1 or not values or (terms := terms_of(exponent, noise, scope)) is None:
        return None
    site, this, following = Index(noise.shape[0]), *(Index(Length(offset=len(values)).dim) for _ in range(2))
    own, next_one = _value_at(this, values), _value_at(following, values)
    weight = weight_of(noise, own)
    bonds, constants = [exponent_of(weight, scope) or call("log", weight)], []
    for term in terms:
        reads = term.reads(noise)
        if not reads:
            constants.append(term.total())
            continue
        positions = {on_ring(each.indices[0], site.dim): each.indices[0] for each in reads}
        first = next((form for form in positions if positions.keys() <= {form, form + 1}), None)
        if first is None or not all(each.free <= term.product.free for each in reads):
            return None
        spins = {first: own, first + 1: next_one}
        product = with_entries(term.product, noise, lambda at: spins[on_ring(at[0], site.dim)])  # noqa: B023
        bonds.append(at_place(term._replace(product=product), [positions[first]], [site], scope))
    total = add([*constants, e.MatrixCall("logtransfer", (e.Array((site, this, following), add(bonds)),), ())])
    return None if noise in total.free else exp(total)


def _value_at(place: Index, values: Sequence[Fraction]) -> Node:
    steps = {high - low for low, high in pairwise(values)}
    if len(steps) == 1:
        return add((multiply((number(steps.pop()), place)), number(values[0])))
    return add(scalars.where(scalars.equal(place, number(at)), number(value)) for at, value in enumerate(values))


@rewrite(
    "normal mean of a quadratic exponent",
    "E exp(zᵀ·H·z / 2 + bᵀ·z) = det(I − H)^(−1/2)·exp(bᵀ·(I − H)⁻¹·b / 2)",
    "H is real and symmetric. Unless I − H is positive definite, the mean is infinite",
)
def normal_quadratic(node: Node, scope: IndexScope) -> Node | None:
    if not (found := _exponent(node, scope)):
        return None
    noise, exponent = found
    if noise.law != "normal" or len(noise.shape) != 1 or degree_in(exponent, noise) != 2:
        return None
    row, column, place, summed = (Index(noise.shape[0]) for _ in range(4))
    curvature = slope(slope(exponent, noise, [row]), noise, [column])
    if curvature.is_complex:  # the branch of the root would have to be followed
        return None
    precision = e.Array((row, column), subtract(scalars.equal(row, column), curvature))
    logarithm = e.MatrixCall("logdet", (precision,), ())
    total = minus(logarithm)
    field = e.Array((place,), origin(slope(exponent, noise, [place]), noise))
    if scalars.integer_value(field.body) != 0:
        solution = e.MatrixCall("solve", (precision, field), (summed,))
        total = add((total, e.sum_over(e.Tuples((summed,)), multiply((e.Entry(field, (summed,)), solution)))))
        # In a ratio of two such means, the determinants alone would cancel, and hide that both diverge.
        total = call("inf_where", scalars.less(ZERO, call("isinf", logarithm)), total)
    return exp(add((origin(exponent, noise), multiply((HALF, total)))))


EXPONENTIALS = (
    wave_over_symmetric_entries,
    wave_as_real_part,
    wave_as_exponentials,
    independent_entries,
    linear_observable,
    transfer_matrices,
    normal_quadratic,
)
