"""`softmax` and `logsumexp` keep their values where `exp` alone would overflow."""

import numpy as np
import pytest
from readings import function_from
from scipy import special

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


@pytest.mark.parametrize("text", ["[logsumexp(x[i:]) for i in range(n)]", "logsumexp(x[:, None] - x)"])
def test_a_lower_order_is_kept_with_a_warning(text):
    with pytest.warns(UserWarning, match="without taking out"):
        assert identity_search.find(text, ["x[n]"], method="derive").cost == "O(n)"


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
