"""`softmax` and `logsumexp` keep their values where `exp` alone would overflow."""

from functools import cache

import numpy as np
import pytest
from readings import function_from
from scipy import signal, special

import identity_search

NAMES = {**vars(np), "softmax": special.softmax, "log_softmax": special.log_softmax, "logsumexp": special.logsumexp}


@pytest.mark.parametrize(
    "text",
    [
        "logsumexp(x)",
        "logsumexp(concatenate([x, X[0]]))",
        "logsumexp(x[x < 0])",
        "diag(log_softmax(X @ X.T, axis=1))",
        "softmax(where(tri(n), -X @ X.T - 10**7, -inf), axis=1) @ x",
        "[softmax(X[:i + 1] @ X[i]) @ x[:i + 1] for i in range(n)]",
    ],
)
def test_large_exponents(text):
    x, X = np.array([-2000.0, 3000, 3001, -2001]), 100 * np.random.default_rng(0).normal(size=(4, 3))
    fast = identity_search.find(text, ["x[n]", "X[n,d]"], method="derive")
    assert np.allclose(fast(x, X), eval(text, {**NAMES, "x": x, "X": X, "n": 4}))


MOVING = [
    "[logsumexp(x[i:]) for i in range(n)]",
    "[softmax(x[i:i + w]) @ y[i:i + w] for i in range(n - w + 1)]",
    "[logsumexp(x[max(0, i - w):i + w + 1] / 3) for i in range(n)]",
    "[logsumexp([x[i + k] for k in range(w)]) for i in range(n - w + 1)]",
    "[x[i] - logsumexp(x[g == g[i]]) for i in range(n)]",
    "[logsumexp(x[y >= y[i]]) for i in range(n)]",
    "[logsumexp(x[(y <= y[i]) & (y > y[i] - 1)]) for i in range(n)]",
    "[logsumexp([x[j] for j in range(n) if j != i]) for i in range(n)]",
    "[log(sum(exp(x[:i + 1] - x[:i + 1].max()))) for i in range(n)]",
    "[logsumexp(concatenate([x[:i], x[i + 1:]])) for i in range(n)]",
    "[logsumexp(x[:i + 1][y[:i + 1] <= y[0]]) for i in range(n)]",
    "logsumexp(x[:, None] - x)",
    "tril(exp(tril(cumsum(-abs(x))[:, None] - cumsum(-abs(x))))) @ y",
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spread", [3, 400])
@pytest.mark.parametrize("text", MOVING)
def test_a_range_that_moves_keeps_its_shift_at_the_best_order(text, spread):
    rng = np.random.default_rng(0)
    values = {"x": rng.normal(-3000, spread, 40), "y": rng.normal(size=40), "g": rng.integers(0, 4, 40), "w": 5}
    wanted = eval(text, {**NAMES, **values, "n": 40, "max": max})
    assert moving(text).cost in ("O(n)", "O(n·log n)")
    np.testing.assert_allclose(moving(text)(*values.values()), wanted, rtol=1e-9, atol=1e-12)


def test_what_a_mask_leaves_out_has_no_effect():
    x, mask = np.array([-900.0, 5000, -901, np.nan, -902, -903, np.nan, -904]), np.array([1, 0, 1, 0, 1, 0, 1, 1]) > 0
    text = "[logsumexp(x[i:i + w][b[i:i + w]]) for i in range(n - w + 1)]"
    fast = identity_search.find(text, ["x[n]", "b[n] binary", "w integer"])
    assert fast.cost == "O(n)"
    np.testing.assert_allclose(fast(x, mask, 2), eval(text, {**NAMES, "x": x, "b": mask, "n": 8, "w": 2}))


@cache
def moving(text):
    return identity_search.find(text, ["x[n]", "y[n]", "g[n]", "w integer"], method="derive")


@pytest.mark.parametrize("scale", [7, 10**5])
def test_a_long_decay_keeps_the_digits_of_float32(scale):
    x = np.random.default_rng(0).normal(5, 1, 10**6).astype(np.float32)
    text = f"[sum(exp(-(i - j) / {scale}) * x[j] for j in range(i + 1)) for i in range(n)]"
    wanted = signal.lfilter([1], [1, -np.exp(-1 / scale)], x.astype(float))
    np.testing.assert_allclose(identity_search.find(text, ["x[n]"])(x), wanted, rtol=1e-5)


def test_the_shift_does_not_hinder_a_proof():
    assert identity_search.check("softmax(x)", "exp(x) / sum(exp(x))", ["x[n]"]).evidence == "proved"


def test_a_series_reaches_into_softmax():
    x = np.array([0.5, -1, 2])
    assert np.allclose(identity_search.find("softmax(x)", ["x[n]"], taylor=1)(x), (1 + x) / np.sum(1 + x))


@pytest.mark.parametrize("scores", ["x.masked_fill(c, -math.inf)", "torch.where(c, -math.inf, x)"])
def test_a_padding_mask_that_is_an_argument(scores):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    slow = function_from(f"import torch\ndef f(x, c): return {scores}.softmax(0)")
    example = torch.tensor([-900.0, 5, -901]), torch.tensor([False, True, False])
    assert torch.allclose(identity_search.find(slow, example=example, method="derive")(*example), slow(*example))
