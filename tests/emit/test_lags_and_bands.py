"""Higher powers of differences over all lags, and distances between two bounds, against NumPy as it is typed."""

import warnings
from fractions import Fraction

import numpy as np
import pytest
from exported import torch_function
from forms import chosen

from identity_search.budget import Budget
from identity_search.emit.numpy import compile_export
from identity_search.emit.runtime.arrays.surds import Surd
from identity_search.plan.program import program_of
from identity_search.plan.stored_entries import cost_of
from identity_search.read.lower import lower
from identity_search.verify.proof.prove import prove_result

LAGS = {
    "[mean((u[h:] - u[:n - h])**{}) for h in range(1, n)]": lambda u: [u[h:] - u[:-h] for h in range(1, len(u))],
    "[mean((u[(t + h) % n] - u[t])**{} for t in range(n)) for h in range(n)]": lambda u: [
        np.roll(u, -h) - u for h in range(len(u))
    ],
}


def is_proved(answer):
    formula = lower(answer.source.text, answer.signature)
    return prove_result(formula, answer, program_of(answer.terms, answer.signature), Budget()).holds


@pytest.mark.parametrize(("text", "power"), [(text, power) for text in LAGS for power in (3, 4)])
def test_a_power_over_all_lags_takes_one_transform_for_each_lower_power(text, power, monkeypatch):
    answer, rng = chosen(text.format(power), "u[n]"), np.random.default_rng(0)
    fast, noise, transforms, transform = compile_export(answer), rng.normal(size=600), [], np.fft.rfft
    monkeypatch.setattr(np.fft, "rfft", lambda *given: transforms.append(1) or transform(*given))
    for u in (noise, noise.cumsum(), noise + 1e6, noise.round(), np.full(600, 0.1)):
        transforms.clear()
        with warnings.catch_warnings(action="error"):
            got = fast(u)
        terms = [each**power for each in LAGS[text](u)]
        assert (abs(got - [each.mean() for each in terms]) <= [1e-8 * abs(each).mean() for each in terms]).all()
        assert len(transforms) == power - 1
    noise[300] = np.nan
    with warnings.catch_warnings(action="ignore"):
        assert np.allclose(fast(noise), [np.mean(each**power) for each in LAGS[text](noise)], equal_nan=True)
    assert is_proved(answer)


def test_shared_transforms_give_the_gradient():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    u = torch.tensor(np.random.default_rng(0).normal(size=150), requires_grad=True)
    got = torch_function(chosen(next(iter(LAGS)).format(4), "u[n]"))(u)
    wanted = torch.stack([((u[h:] - u[:-h]) ** 4).mean() for h in range(1, len(u))])
    assert torch.allclose(got, wanted)
    assert torch.allclose(*(torch.autograd.grad(each.sin().sum(), u)[0] for each in (got, wanted)))


@pytest.mark.parametrize(
    ("test", "typed"),
    [
        ("lo <= abs(a - b) <= hi", lambda d, lo, hi: (lo <= abs(d)) & (abs(d) <= hi)),
        ("lo < abs(a - b) < hi", lambda d, lo, hi: (lo < abs(d)) & (abs(d) < hi)),
        ("lo <= (a - b)**2 < hi", lambda d, lo, hi: (lo <= d**2) & (d**2 < hi)),
        ("((a - b) / hi)**2 <= lo", lambda d, lo, hi: (d / hi) ** 2 <= lo),
    ],
)
def test_bounds_on_a_distance_fall_as_typed(test, typed):
    answer = chosen(f"sum({test} for a, b in combinations(x, 2))", "x[n]", "lo", "hi")
    assert cost_of(answer.signature, answer.program).is_within(cost_of(*sorting()))
    fast, tenths = compile_export(answer), np.random.default_rng(0).integers(-15, 15, 40)
    for lo, hi in [(30, 70), (9, 49), (0, 30), (-10, 200), (70, 30), (200, -10), (16, 16)]:
        for one in (1.0, Fraction(1)):
            x, bounds = tenths * one / 10, (lo * one / 100, hi * one / 100)
            assert fast(x, *bounds) == np.triu(typed(x[:, None] - x, *bounds), 1).sum()


def sorting():
    answer = chosen("sum(a < b for a in x for b in x)", "x[n]", "lo", "hi")
    return answer.signature, answer.program


def test_a_bound_on_a_square_is_proved():
    assert is_proved(chosen("sum((a - b)**2 < r for a in x for b in y)", "x[n]", "y[m]", "r"))


def test_surds_compare_as_their_values_do():
    numbers = [(Surd(s, a), a + np.sign(s) * abs(s) ** 0.5) for s in range(-5, 10) for a in range(-2, 3)]
    for one, value in numbers:
        assert [(one > other) - (one < other) for other, _ in numbers] == [np.sign(value - x) for _, x in numbers]
    assert Fraction(665857, 470832) ** 2 > 2 and Surd(2) < (Fraction(665857, 470832) + Fraction(941664, 665857)) / 2
