"""Moments by window and by group keep their digits on data that drift, and nothing leaks in from outside."""

from functools import cache

import numpy as np
import pytest
from exported import in_matlab, in_octave, torch_function

from identity_search import find

N, W = 400, 20
ROLLING = "for i in range(n - w + 1)]"
MOMENTS = [
    f"[mean((x[i:i + w] - mean(x[i:i + w]))**4) / var(x[i:i + w])**2 {ROLLING}",
    f"[mean((x[i:i + w] - mean(x[i:i + w])) * (y[i:i + w] - mean(y[i:i + w]))) {ROLLING}",
    f"[var(X[i:i + w], axis=0) {ROLLING}",
    "[var(x[max(0, i - w):i + w + 1]) for i in range(n)]",
    "[sum((x[i - w:i] - x[i])**2) for i in range(w, n)]",
    "[std(t[g == k]) for k in g]",
    "[var(t[g == k]) for k in range(w)]",
    "sum((t[i] - t[j])**2 for i in range(n) for j in range(n) if g[i] == g[j])",
]


def data():
    """Prices that grow by a factor of 10⁸, and groups of events that are days apart."""
    rng = np.random.default_rng(0)
    x, y = 100 * np.exp(np.cumsum(rng.normal(0.05, 0.01, (2, N)), axis=1))
    g = rng.integers(0, W, N).astype(float)
    return {"x": x, "y": y, "X": np.c_[x, y], "t": 1.7e9 + 4e5 * g + rng.normal(size=N), "g": g, "w": W}


@cache
def identity(text):
    return find(text, ["x[n]", "y[n]", "X[n,d]", "t[n]", "g[n]", "w integer"], method="derive")


def as_typed(text, values):
    return np.array(eval(text, {**vars(np), **values, "n": N, "max": max, "sum": lambda terms: np.sum([*terms])}))


@pytest.mark.parametrize("text", MOMENTS)
def test_drift_costs_no_digits(text):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    *arrays, w = (values := data()).values()
    wanted = as_typed(text, values)
    assert "window_moments(" in (code := identity(text).to_numpy()) or "group_centres(" in code
    np.testing.assert_allclose(identity(text)(*arrays, w), wanted, rtol=1e-9)
    np.testing.assert_allclose(torch_function(identity(text)._answer)(*map(torch.tensor, arrays), w), wanted, rtol=1e-9)


def test_drift_costs_no_digits_in_octave(tmp_path):
    arguments = ", ".join(in_matlab(np.array(each, float)) for each in data().values())
    found = in_octave(tmp_path, [(identity(text)._answer, arguments) for text in MOMENTS])
    for got, text in zip(found, MOMENTS, strict=True):
        np.testing.assert_allclose(np.squeeze(got), as_typed(text, data()), rtol=1e-9)


@pytest.mark.parametrize("value", [1e100, np.nan, np.inf])
@pytest.mark.parametrize("place", [0, W, 2 * W, N - 1])
def test_an_entry_has_no_effect_on_the_windows_without_it(value, place):
    values, text = data(), MOMENTS[3]
    wanted = as_typed(text, values)
    values["x"][place] = value
    is_outside = abs(np.arange(N) - place) > W
    np.testing.assert_allclose(identity(text)(*values.values())[is_outside], wanted[is_outside], rtol=1e-9)


def test_constant_windows_groups_and_arrays_give_exactly_zero():
    values = data()
    values["x"][100:200], values["t"] = 0.1, 0.1 * values["g"] + 1e12
    assert not identity(MOMENTS[3])(*values.values())[100 + W : 200 - W].any()
    assert not identity(MOMENTS[5])(*values.values()).any()
    assert find("sum((a - b)**2 for a in x for b in x)", ["x[n]"], method="derive")(np.full(N, 0.1)) == 0


def test_an_offset_of_a_whole_axis_costs_no_digits():
    x = np.random.default_rng(0).normal(1e12, 1, N)
    fast = find("sum((a - b)**2 for a in x for b in x)", ["x[n]"], method="derive")
    assert fast(x) == pytest.approx(((x[:, None] - x) ** 2).sum(), rel=1e-12)
