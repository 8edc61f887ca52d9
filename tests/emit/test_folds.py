"""Maxima, their places and products, as functions have them: ties, empty ranges, zeros, nan and gradients."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from exported import in_matlab, in_octave

import identity_search
from identity_search.emit.numpy import run_module

RNG = np.random.default_rng(0)
TIES = RNG.integers(-3, 4, 700).astype(float)


def exported(function, *inputs, form="to_numpy"):
    identity = identity_search.find(function, inputs, method="derive")
    assert (identity.evidence, identity.gain) == ("proved", "order")
    return run_module(getattr(identity, form)())


def best_profit(x):
    best = 0.0
    for i in range(len(x)):
        for j in range(i + 1, len(x)):
            if x[j] - x[i] > best:
                best = x[j] - x[i]
    return best


def deepest_fall(x):
    falls = []
    for i in range(len(x)):
        for j in range(i + 1, len(x)):
            falls.append(x[j] - x[i])
    return min(falls)


def closest_pair(x):
    best = float("inf")
    for a, b in itertools.combinations(x, 2):
        best = min(best, abs(a - b))
    return best


def survival(x):
    out = np.ones(len(x))
    for i in range(len(x)):
        for j in range(i + 1):
            if x[j] > 0:
                out[i] *= 1 - x[j] / 8
    return out


def days_since_high(x):
    days = []
    for i in range(len(x)):
        best, when = -np.inf, -1
        for j in range(i + 1):
            if x[j] > best:
                best, when = x[j], j
        days.append(i - when)
    return np.array(days)


def lowest_so_far(x):
    return np.array([min(range(i + 1), key=lambda j: x[j]) for i in range(len(x))])


def best_smaller_before(x):
    return np.array([max((x[j] for j in range(i) if x[j] < x[i]), default=-9.0) for i in range(len(x))])


@pytest.mark.parametrize(
    "function", [best_profit, deepest_fall, closest_pair, survival, days_since_high, lowest_so_far, best_smaller_before]
)
def test_a_loop_is_read_as_people_write_it(function):
    fast = exported(function, "x[n]")
    for x in (TIES[:60], RNG.normal(size=60), np.arange(5.0), -np.arange(2.0)):
        np.testing.assert_allclose(fast(x), function(x), rtol=1e-12)


@pytest.mark.parametrize("name", ["max", "argmin", "prod"])
def test_a_window_of_any_width_meets_a_nan_as_numpy_does(name):
    fast = exported(f"[{name}(x[i:i + w]) for i in range(n - w + 1)]", "x[n]", "w integer")
    plain = np.where(TIES == 0, 1, TIES) / 2 if name == "prod" else TIES
    for x, w in itertools.product((plain, np.where(np.arange(700) % 333 == 7, np.nan, plain)), (1, 2, 7, 300, 700)):
        windows = np.lib.stride_tricks.sliding_window_view(x, w)
        np.testing.assert_allclose(fast(x, w), getattr(np, name)(windows, axis=1), rtol=1e-12)


@pytest.mark.filterwarnings("ignore:the fast form")
@pytest.mark.parametrize("form", ["to_numpy", "to_torch"])
def test_a_product_stays_in_range_where_the_typed_one_does(form):
    passed = np.asarray if form == "to_numpy" else pytest.importorskip("torch").from_numpy
    x = np.array([1e300, 1e-200, 1e-200, 1e200, 1.0, 0.0, 3.0])
    windows = exported("[prod(x[i:i + w]) for i in range(n - w + 1)]", "x[n]", "w integer", form=form)
    np.testing.assert_allclose(windows(passed(x), 4)[[0, 2]], [1e100, 0])
    others = exported("[prod(x[j] for j in range(n) if j != i) for i in range(n)]", "x[n]", form=form)
    np.testing.assert_allclose(others(passed(x[:5]))[[3, 4]], [1e-100, 1e100])
    np.testing.assert_allclose(others(passed(x))[5:], [3e100, 0])


def test_fractions_stay_exact():
    x = np.array([Fraction(1, 3), Fraction(0), Fraction(-2, 7), Fraction(5)])
    others = exported("[prod(x[j] for j in range(n) if j != i) for i in range(n)]", "x[n]")
    assert others(x).tolist() == [0, Fraction(-10, 21), 0, 0]
    assert exported("min(abs(a - b) for a, b in combinations(x, 2))", "x[n]")(x) == Fraction(2, 7)


def test_the_maximum_of_nothing_raises_as_numpy_does():
    fast = exported("[max(x[g == a]) for a in h]", "x[n]", "g[n]", "h[m]")
    assert fast(np.array([-1.0, -2, 5]), np.array([4, 4, 7]), np.array([7, 4])).tolist() == [5, -1]
    with pytest.raises(ValueError, match="no entries"):
        fast(np.ones(3), np.array([4, 4, 7]), np.array([5]))


def test_impossible_steps_of_a_path_cost_no_fallback():
    loops = "for i in range(n) for j in range(n) for l in range(n) for m in range(n)"
    fast = exported(f"max(A[i, j] + A[j, l] + A[l, m] {loops})", "A[n,n]")
    A = np.where(np.eye(900, k=1), np.arange(900.0), -np.inf)
    assert fast(A) == 897 + 898 + 899


@pytest.mark.filterwarnings("ignore:the fast form")
@pytest.mark.parametrize("name", ["shared", "first", "last", "pairs", "widest", "nearest", "midway", "flat", "product"])
def test_entries_that_tie_get_the_gradient_that_pytorch_gives_them(name):
    torch = pytest.importorskip("torch")
    function = {
        "shared": lambda x: torch.stack([x[: i + 1].max() for i in range(len(x))]),
        "first": lambda x: torch.stack([x[i:].min(dim=0).values for i in range(len(x))]),
        "last": lambda x: torch.stack([x[: i + 1].cummax(0).values[-1] for i in range(len(x))]),
        "pairs": lambda x: (x[:, None] - 2 * x).abs().amax(1),
        "widest": lambda x: (x[:, None] - x * x).abs().max(),
        "nearest": lambda x: (x[:, None] - x * x - 0.25).abs().min(dim=1).values,
        "midway": lambda x: (x[:, None] - x.cumsum(0) * 2).abs().min(dim=1).values,
        "flat": lambda x: (x[:, None] * x.cumsum(0).exp()).amin(1),
        "product": lambda x: torch.stack([x[i:].prod() for i in range(len(x))]),
    }[name]
    fast = exported(function, "x[n]", form="to_torch")
    for entries in (TIES[:12], RNG.normal(size=12)):
        x = torch.tensor(entries, requires_grad=True)
        got, wanted = (torch.autograd.grad(each(x).sin().sum(), x)[0] for each in (fast, function))
        torch.testing.assert_close(got, wanted)


@pytest.mark.filterwarnings("ignore:the fast form")
def test_equal_windows_share_the_gradient_of_the_largest_sum():
    torch = pytest.importorskip("torch")

    def busiest(x, w):
        return torch.stack([x[i : i + w].sum() for i in range(len(x) - w + 1)]).max()

    x = torch.full((60,), 0.1, dtype=torch.float64, requires_grad=True)
    fast = exported(busiest, "x[n]", "w integer", form="to_torch")
    torch.testing.assert_close(*(torch.autograd.grad(each(x, 17), x)[0] for each in (fast, busiest)))


def test_matlab_takes_a_nest_apart_too(tmp_path):
    identity = identity_search.find("[min(abs(a - b) for b in x * x) for a in x]", ["x[n]"])
    x = TIES[:30] / 2
    [got] = in_octave(tmp_path, [(identity._answer, in_matlab(x))])
    np.testing.assert_allclose(np.ravel(got), abs(x[:, None] - x * x).min(1))
