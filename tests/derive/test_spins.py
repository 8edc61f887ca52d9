"""Sums of exponentials over all spins: against every state, far outside the range of floats, and as functions."""

import itertools
import math
import random

import numpy as np
import pytest
from forms import chosen
from numpy.polynomial.hermite_e import hermegauss
from oracle import arguments_of, float_inputs, is_close
from scipy.special import expit, logsumexp
from spin_cases import BOLTZMANN, FREE, GAUSSIAN, INPUTS, MARGINALS, OF_SPINS, RING

import identity_search
from identity_search.budget import Budget
from identity_search.emit.numpy import compile_export
from identity_search.ir.signature import Signature
from identity_search.ir.target import OutOfReach
from identity_search.read.lower import lower
from identity_search.verify.oracles.reference import reference_value
from identity_search.verify.proof.prove import prove_result

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
rng = np.random.default_rng(0)


def by_every_state(text, values):
    """Python's own loops. Under `mean`, each draw is weighted by its chance, or by its weight in a quadrature."""
    weights = []

    def states(values, shape):
        picks = itertools.product(values, repeat=np.prod(shape))
        return (np.reshape(pick, shape).astype(float) for pick in picks)

    def draws(chances, shape):
        for state in states(chances, shape):
            weights.append(math.prod(map(chances.get, state)))
            yield state

    def mean(items):
        weights.clear()
        return np.average(list(items), 0, weights or None)

    names = {"binary": lambda shape: states([0, 1], shape), "signs": lambda shape: states([-1, 1], shape)}
    names["product"] = lambda values, repeat: states(values, repeat)
    names["bernoulli"] = lambda p, shape: draws({0: 1 - p, 1: p}, shape)
    names["normal"] = lambda shape: draws(dict(zip(*hermegauss(24), strict=True)), shape)
    names |= {
        "max": max,
        "mean": mean,
        "prod": math.prod,
        "sum": lambda items: np.sum(items) if np.ndim(items) else sum(items),
    }
    return np.asarray(eval(text, {**vars(np), **names, **values}))


def fast_form(text):
    return compile_export(chosen(text, *INPUTS))


@pytest.mark.parametrize(
    ("rule", "text"), [pytest.param(rule, text, id=text) for rule, texts in OF_SPINS.items() for text in texts]
)
def test_a_rule_gives_what_every_state_gives_and_is_proved(rule, text):
    answer, draws = chosen(text, *INPUTS), random.Random(text)
    assert rule.name in answer.rules
    assert ("every state" in answer.rules) == (rule.name in ("every state", "smaller side"))
    fast = compile_export(answer)
    for sizes in [(1, 1), (2, 3), (2, 1)] + [(3, 2), (5, 1)] * ("normal" not in text):
        values = float_inputs(answer.signature, sizes, draws, ties=False)
        values = {name: np.clip(each, -1, 1) if name not in "nm" else each for name, each in values.items()}
        assert is_close(fast(*arguments_of(answer.signature, values)), by_every_state(text, values)), values
    assert prove_result(lower(text, answer.signature), answer, answer.program, Budget()).holds


def test_a_changed_exponent_is_not_proved():
    for text, other in [(BOLTZMANN, BOLTZMANN.replace("x @", "y @")), (RING, RING.replace("x[i]", "x[i - 1]"))]:
        answer = chosen(text, *INPUTS)
        assert not prove_result(lower(other, answer.signature), answer, answer.program, Budget()).holds


def test_nothing_overflows_under_a_logarithm_or_in_a_ratio():
    n = 100_000
    A, x, y, c = (1000 * rng.normal(size=shape) for shape in [(n, 2), n, n, 2])
    hidden = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    wanted = {
        FREE: np.logaddexp(0, x / 2).sum() - n * np.log(2),
        MARGINALS: expit(x),
        BOLTZMANN: logsumexp(hidden @ c + np.logaddexp(0, hidden @ A.T + x).sum(1)),
    }
    for text, value in wanted.items():
        assert is_close(fast_form(text)(A, x, y, c, 0.0), np.asarray(value), 1e-11)
    assert fast_form(BOLTZMANN)(A.T, c, c, x, 0.0) == pytest.approx(wanted[BOLTZMANN], rel=1e-11)
    # With no field, a ring has Π 2·cosh(x) + Π 2·sinh(x).
    assert fast_form(RING)(A, abs(x), 0 * y, c, 0.0) == pytest.approx(np.logaddexp(x, -x).sum(), rel=1e-11)


def test_a_mean_stays_in_range_whatever_the_order_of_its_factors():
    x = np.sort(0.05 * rng.normal(size=100_000))
    wanted = np.exp(np.log1p(np.expm1(x) / 2).sum())
    assert compile_export(chosen("mean(exp(v @ x) for v in binary(n))", "x[n]"))(x) == pytest.approx(wanted)


def test_two_large_sides_are_refused():
    with pytest.raises(OverflowError, match=r"2\*\*40 states, which is out of reach"):
        fast_form(BOLTZMANN)(np.ones((50, 40)), np.ones(50), np.ones(50), np.ones(40), 0.0)


@pytest.mark.parametrize("eigenvalues", [[0.5, 0], [0.6, 0.1], [0.6, 0.7]])
def test_a_mean_that_diverges_is_infinite(eigenvalues):
    """In the last case the determinant is positive."""
    fast = compile_export(chosen("mean(exp(z @ A @ z) for z in normal(n))", "A[n,n]"))
    assert fast(np.diag(eigenvalues)) == np.inf
    assert fast(-np.diag(eigenvalues)) == pytest.approx(np.prod(1 + 2 * np.array(eigenvalues)) ** -0.5)


def test_a_ratio_of_means_that_diverge_has_no_value():
    text = "mean(exp(z @ A @ z + x @ z) for z in normal(n)) / mean(exp(z @ A @ z) for z in normal(n))"
    fast = compile_export(chosen(text, "A[n,n]", "x[n]"))
    assert fast(np.eye(2) / 4, np.ones(2)) == pytest.approx(math.exp(2))
    with np.errstate(invalid="ignore"):
        assert np.isnan(fast(np.eye(2), np.ones(2)))


def test_the_quadrature_encloses_a_mean_and_gives_up_on_one_that_diverges():
    formula = lower("mean(exp(g * (z @ z) + z @ x) for z in normal(n))", Signature.parse(["x[n]", "g"]))
    value = reference_value(formula, [np.array([0.5, -1.0]), np.array(0.125)], (2,))[()]
    assert abs(float(value) - math.exp(1.25 / 1.5) / 0.75) <= value.re.rad() < 1e-5
    with pytest.raises(OutOfReach):
        reference_value(formula, [np.array([0.5]), np.array(0.5)], (1,))


def test_the_gaussian_form_is_checked_by_values():
    assert identity_search.find(GAUSSIAN, ["x[n]", "y[n]", "g"]).evidence == "proved"


def test_visiting_every_state_is_no_gain():
    found = identity_search.find("sum(tanh(v @ x) for v in binary(n))", ["x[n]"])
    assert found.gain == "none"
    assert found(np.ones(18)) == pytest.approx(sum(math.comb(18, j) * math.tanh(j) for j in range(19)))


def free_energy(x):
    total = 0.0
    for v in itertools.product([0, 1], repeat=len(x)):
        total += math.exp(np.array(v) @ x)
    return math.log(total)


def test_a_function_is_not_called_on_a_large_example():
    x = rng.normal(size=300)
    found = identity_search.find(free_energy, example=(x,))
    assert found.gain == "order" and found(x) == pytest.approx(np.logaddexp(0, x).sum())


def test_a_difference_of_products_that_keeps_no_digits_gives_no_number():
    mean = identity_search.find("mean(sinh(v @ x) for v in bernoulli(p, n))", ["x[n]", "p"])
    assert np.isclose(mean(np.array([0.5]), 0.3), 0.3 * np.sinh(0.5))
    with pytest.raises(FloatingPointError):
        mean(np.full(100, 1e-15), 0.3)
