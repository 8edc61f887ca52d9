"""What a comparison, a mask, a kink or an overflow decides, the export decides as the function does."""

import warnings
from functools import cache

import numpy as np
import pytest
from exported import in_matlab, in_octave

import identity_search
from identity_search.emit.numpy import run_module

RNG = np.random.default_rng(0)
X, Y, ROWS = (RNG.integers(-20, 21, shape) / 10 for shape in (300, 300, (300, 3)))
OK = RNG.random(300) < 0.7
WEIGHTS = np.array([1, 1, -1.0])


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed")


@cache
def found(function, *inputs):
    return identity_search.find(function, inputs, method="derive")


def exported(function, *inputs, form="to_numpy"):
    identity = found(function, *inputs)
    assert identity.evidence == "proved"
    return run_module(getattr(identity, form)())


def with_nan(x, where):
    return np.where(where, np.nan, x)


def compared_and_summed(x, y):
    return ((x[:, None] - x < 0.3) * (x[:, None] * y)).sum(1) + (x * y * (x > 0.3)).sum()


def close_across(x, y):
    return (abs(x[:, None] - y) / 3 <= 0.1).sum(1)


def binned(x, y):
    return (np.floor(x / 0.1)[:, None] * (y[:, None] - y) ** 2 * x).sum(1)


@pytest.mark.parametrize("function", [compared_and_summed, close_across, binned])
def test_a_compared_input_keeps_its_precision_beside_a_wider_one(function):
    fast = exported(function, "x[n]", "y[n]")
    for pair in ((np.float32(X), Y), (X, np.float32(Y))):
        assert fast(*pair) == pytest.approx(function(*pair), rel=1e-5, abs=1e-3)


def test_a_compared_tensor_keeps_its_precision_beside_a_wider_one(torch):
    pair = torch.tensor(X).float(), torch.tensor(Y)
    fast = exported(compared_and_summed, "x[n]", "y[n]", form="to_torch")
    assert torch.allclose(fast(*pair), compared_and_summed(*pair), rtol=1e-5)


def floored(x, y, h):
    return (np.where(x > h, x + 1, h)[:, None] * (y[:, None] - y) ** 2).sum(1)


@pytest.mark.parametrize("bound", [0.3, np.float64(0.3)])
def test_only_a_python_float_adapts_to_what_it_is_compared_with(bound):
    fast = exported(floored, "x[n]", "y[n]", "h")
    assert fast(np.float32(X), Y, bound) == pytest.approx(floored(np.float32(X), Y, bound), rel=1e-5)


def skipping(x, ok):
    return sum((x[i] - x[j]) ** 2 for i in range(len(x)) for j in range(len(x)) if ok[i] and ok[j])


def selecting(x, ok):
    return np.where(ok[:, None] & ok, (x[:, None] - x) ** 2, 0).sum(1)


def multiplying(x, ok):
    return (ok[:, None] * ok * (x[:, None] - x) ** 2).sum()


@pytest.mark.parametrize("function", [skipping, selecting, multiplying])
def test_a_mask_leaves_a_nan_out_and_a_factor_lets_it_in(function):
    fast = exported(function, "x[n]", "ok[n] binary")
    for x in (with_nan(X, ~OK), with_nan(X, X > 1.9)):
        with warnings.catch_warnings(action="error"):
            assert fast(x, OK) == pytest.approx(function(x, OK), nan_ok=True)


def neighbours(x, A):
    return np.array([sum(x[j] for j in range(len(x)) if A[i, j]) for i in range(len(x))])


def below(x, y):
    return np.where(y[None, :] < x[:, None], x[None, :], 0.0).sum(1)


@pytest.mark.filterwarnings("ignore:the fast form")
def test_a_nan_reaches_only_the_sums_whose_test_takes_it():
    x, links = with_nan(X, np.arange(300) == 7), RNG.random((300, 300)) < 0.05
    fast = exported(neighbours, "x[n]", "A[n,n] binary")
    assert fast(x, links) == pytest.approx(neighbours(x, links), nan_ok=True)
    assert exported(below, "x[n]", "y[n]")(x, Y) == pytest.approx(below(x, Y), nan_ok=True)


def hinge(p, q):
    return (1 - (p[:, None] - q[None])).relu().mean()


def offset_distance(p, q):
    return (p[:, None] - q[None] - 0.3).abs().mean()


@pytest.mark.parametrize("function", [hinge, offset_distance])
def test_a_kink_falls_as_typed_for_the_gradient(function, torch):
    identity = identity_search.find(function, example=(torch.ones(20), torch.ones(30)), method="derive")
    assert "log" in identity.cost
    for dtype in (torch.float64, torch.float32):
        pair = [torch.tensor(each, dtype=dtype, requires_grad=True) for each in (X, Y)]
        got, wanted = (torch.autograd.grad(f(*pair), pair) for f in (run_module(identity.to_torch()), function))
        assert torch.allclose(torch.cat(got), torch.cat(wanted), atol=1e-6)


def ranks(X, w):
    return ((X[:, None] - X[None]) @ w > 0).sum(1)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_split_sum_falls_as_typed_on_a_grid(dtype):
    pair = ROWS.astype(dtype), WEIGHTS.astype(dtype)
    with pytest.warns(RuntimeWarning, match="falls back"):
        assert np.array_equal(exported(ranks, "X[n,d]", "w[d]")(*pair), ranks(*pair))


def test_keys_that_are_equal_by_rounding_are_no_tie():
    rows = np.array([[0.1, 0.4, 0], [0.2, 0.3, 0]])
    assert exported(ranks, "X[n,d]", "w[d]")(rows, WEIGHTS).tolist() == ranks(rows, WEIGHTS).tolist() == [1, 0]


def test_a_split_sum_falls_as_typed_in_matlab(tmp_path):
    answer, rows = found(ranks, "X[n,d]", "w[d]")._answer, np.array([[0.1, 0.4, 0], [0.2, 0.3, 0]])
    samples = [rows, RNG.normal(size=(30, 3))]
    calls = [(answer, f"{in_matlab(each)}, {in_matlab(WEIGHTS)}") for each in samples]
    for got, each in zip(in_octave(tmp_path, calls), samples, strict=True):
        assert np.array_equal(np.ravel(got), ranks(each, WEIGHTS))


def test_a_split_sum_stays_fast_on_other_data():
    fast, weights = exported(ranks, "X[n,d]", "w[d]"), RNG.normal(size=3)
    many, repeated = RNG.normal(size=(10**6, 3)), RNG.normal(size=(40, 3))[RNG.integers(0, 40, 300)]
    with warnings.catch_warnings(action="error"):
        assert fast(many, weights).max() == 10**6 - 1
        assert fast(np.float32(many), np.float32(weights)).max() == 10**6 - 1
        for pair in ((repeated, weights), (np.round(ROWS), WEIGHTS)):
            assert np.array_equal(fast(*pair), ranks(*pair))


def mean_square(x):
    return ((x[:, None] - x) ** 2).mean()


@pytest.mark.filterwarnings("ignore:mean_square itself")
def test_an_identity_wraps_where_its_function_does():
    identity = identity_search.find(mean_square, example=RNG.integers(0, 9, 1000), method="derive")
    for bits in (20, 31, 40):
        x = RNG.integers(-(2**bits), 2**bits, 1000)
        assert identity(x) == pytest.approx(mean_square(x))


@pytest.mark.filterwarnings("ignore:the fast form")
def test_a_step_that_is_repaired_serves_readers_outside_its_guard():
    def above_one(x):
        h, s = 0.0, np.zeros(len(x))
        for i in range(len(x)):
            h = 0.5 * h + x[i]
            s[i] = h
        return np.where(s > 1, s, 0.0)

    x = np.random.default_rng(0).normal(size=300)
    x[200] = np.nan
    np.testing.assert_allclose(exported(above_one, "x[n]")(x), above_one(x))


def test_sums_that_tie_share_the_gradient_of_their_maximum(torch):
    def farthest(x):
        return ((x[:, None] - x) ** 2).sum(1).max()

    x = torch.tensor([0.1, 0.3, 0.5, 0.3], dtype=torch.float64, requires_grad=True)
    fast = exported(farthest, "x[n]", form="to_torch")
    for shift in (0.0, 0.7, 1.3, 2.9):
        got, wanted = (torch.autograd.grad(each(x + shift), x)[0] for each in (fast, farthest))
        torch.testing.assert_close(got, wanted)


def test_a_clipped_window_that_is_constant_has_no_fourth_moment():
    def moments(x, w):
        windows = [x[max(0, i - w) : i + 1] for i in range(len(x))]
        return np.array([((part - part.mean()) ** 4).mean() for part in windows])

    x = np.repeat([0.1, 1e6 + 0.3, -0.7], 2000)
    with warnings.catch_warnings(action="error"):
        assert not exported(moments, "x[n]", "w integer")(x, 500)[2500:4000].any()
