"""A long convolution gives what the direct sum gives, entry by entry, and a long sum keeps the digits of float32."""

from functools import cache

import numpy as np
import pytest
from exported import in_matlab, in_octave, torch_function
from scipy import signal, stats

from identity_search import find
from identity_search.emit.numpy import compile_export

FULL = "[sum(x[j] * y[i - j] for j in range(n) if 0 <= i - j < m) for i in range(n + m - 1)]"
CYCLIC = "[sum(x[j] * y[(i - j) % n] for j in range(n)) for i in range(n)]"


@cache
def answer(text, *inputs):
    return find(text, inputs, method="derive")._answer


def with_entry(x, place, value):
    x[place] = value
    return x


def hard_pairs():
    rng = np.random.default_rng(0)
    binomial, rare = stats.binom.pmf(np.arange(401), 400, 0.5), rng.random((2, 700)) < 0.01
    return {
        "tails": (binomial, binomial),
        "decay": (0.8 ** np.arange(600), with_entry(np.zeros(500), [3, 400], 0.1)),
        "nan": (with_entry(rng.random(1500), 7, np.nan), rng.random(300)),
        "infinities": (with_entry(rng.random(1500), [7, 100, 900], [np.inf, -np.inf, np.inf]), rng.random(300)),
        "outlier": (with_entry(rng.random(1500), 700, 1e30), rng.random(300)),
        "mostly zeros": tuple(rare * rng.random((2, 700))),
        "overflow": (1e305 * rng.random(400), 1e-300 * rng.random(400)),
    }


@pytest.mark.parametrize("name", hard_pairs())
def test_each_entry_of_a_convolution_keeps_its_digits(name):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    pair, program = hard_pairs()[name], answer(FULL, "x[n]", "y[m]")
    with np.errstate(invalid="ignore"):
        wanted = np.convolve(*pair)
    np.testing.assert_allclose(compile_export(program)(*pair), wanted, rtol=1e-9)
    np.testing.assert_allclose(torch_function(program)(*map(torch.tensor, pair)), wanted, rtol=1e-9)


def test_each_entry_of_a_convolution_keeps_its_digits_in_octave(tmp_path):
    pairs = hard_pairs().values()
    calls = [(answer(FULL, "x[n]", "y[m]"), ", ".join(map(in_matlab, pair))) for pair in pairs]
    for got, pair in zip(in_octave(tmp_path, calls), pairs, strict=True):
        with np.errstate(invalid="ignore"):
            np.testing.assert_allclose(np.squeeze(got), np.convolve(*pair), rtol=1e-9)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-4)])
def test_a_cyclic_convolution_keeps_its_small_entries(dtype, tolerance):
    x = np.exp(-abs(np.arange(512) - 100) / 8).astype(dtype)
    got, wide = compile_export(answer(CYCLIC, "x[n]", "y[n]"))(x, x), x.astype(float)
    assert got.dtype == dtype
    np.testing.assert_allclose(got, [wide @ np.roll(wide[::-1], i + 1) for i in range(512)], rtol=tolerance)


def test_a_convolution_of_images_keeps_a_nan_and_an_outlier_local():
    text = "[[sum(A[i + k, j + l] * K[k, l] for k in range(p) for l in range(p)) for j in range(n - p + 1)] "
    rng, program = np.random.default_rng(0), answer(text + "for i in range(n - p + 1)]", "A[n,n]", "K[p,p]")
    image, kernel = with_entry(rng.random((60, 60)), ([5, 40], [30, 20]), [np.nan, 1e20]), rng.random((10, 10))
    wanted = signal.correlate2d(image, kernel, "valid")
    np.testing.assert_allclose(compile_export(program)(image, kernel), wanted, rtol=1e-9)


@pytest.mark.parametrize(
    ("text", "slow"),
    [
        ("sum(X * X)", lambda X, g: (X * X).sum()),
        ("X[:, 0] @ X[:, 1]", lambda X, g: X[:, 0] @ X[:, 1]),
        ("sum(X * X, axis=0)", lambda X, g: (X * X).sum(0)),
        ("sum(X, axis=0)", lambda X, g: X.sum(0)),
        ("[sum(X[g == k, 0]) for k in range(d)]", lambda X, g: np.bincount(g.astype(int), X[:, 0])),
    ],
)
def test_a_long_sum_keeps_the_digits_of_float32(text, slow):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    arrays, program = (
        (np.full((10**6 + 1, 2), 0.1, np.float32), np.arange(10**6 + 1) % 2),
        answer(text, "X[n,d]", "g[n]"),
    )
    wanted = slow(*(each.astype(float) for each in arrays))
    np.testing.assert_allclose(compile_export(program)(*arrays), wanted, rtol=5e-5)
    np.testing.assert_allclose(torch_function(program)(*map(torch.tensor, arrays)), wanted, rtol=5e-5)
