"""On data that spoil a fast form, each export gives what NumPy's plain spelling gives, entry by entry."""

import tracemalloc
import warnings
from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
import torch
from exported import in_matlab, in_octave, torch_function, with_eight_axes
from forms import chosen
from numpy.lib.stride_tricks import sliding_window_view

import identity_search
from identity_search.emit.numpy import compile_export

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

rng = np.random.default_rng(0)
x, y, weights = rng.normal(size=(3, 400))
points = rng.normal(size=(150, 20))
OFF_DIAGONAL = "[sum(K[i, j] for j in range(n) if j != i) for i in range(n)]"
DISTANCES = "sum((X[:, None] - X[None])**2, axis=2)**0.5"
SPREAD = "sum(u[i] * u[j] * (x[i] - x[j])**2 for i in range(n) for j in range(n))"
ROLLING = "[var(x[i:i + w]) for i in range(n - w + 1)]"


def put(array, value, at=7):
    array = array.copy()
    array[at] = value
    return array


def off_diagonal(K):
    return np.where(np.eye(len(K)), 0, K).sum(1)


def distances(X):
    return np.sqrt(((X[:, None] - X[None]) ** 2).sum(2))


def spread(x, u):
    return (np.outer(u, u) * (x[:, None] - x) ** 2).sum()


def rolling(x, w):
    return sliding_window_view(x, w).var(1)


def single(*arrays):
    return tuple(each.astype(np.float32) for each in arrays)


CASES = {
    "huge diagonal": (OFF_DIAGONAL, ["K[n,n]"], off_diagonal, (np.where(np.eye(60), 1e20, rng.random((60, 60))),)),
    "infinite diagonal": (OFF_DIAGONAL, ["K[n,n]"], off_diagonal, (np.where(np.eye(60), np.inf, 1.0),)),
    "diagonal that cancels": (
        "sum(K[i, j] for i, j in permutations(range(n), 2))",
        ["K[n,n]"],
        lambda K: off_diagonal(K).sum(),
        (np.where(np.eye(60), 1e20 * (-1) ** np.arange(60), rng.random((60, 60))),),
    ),
    "twin rows": (DISTANCES, ["X[n,d]"], distances, single(np.r_[points, points])),
    "far clusters": (DISTANCES, ["X[n,d]"], distances, single(np.r_[points, points[::-1] + 1000])),
    "far clusters in double": (DISTANCES, ["X[n,d]"], distances, (np.r_[points, points[::-1] + 1e7],)),
    "outlier with no weight": (SPREAD, ["x[n]", "u[n]"], spread, (put(x, -1e10), put(abs(y), 0))),
    "close fits": (
        "sum((X @ X.T - Y @ Y.T)**2)",
        ["X[n,d]", "Y[n,d]"],
        lambda X, Y: ((X @ X.T - Y @ Y.T) ** 2).sum(),
        (points, points + 1e-7 * rng.normal(size=points.shape)),
    ),
    "null space": (
        "sum((X @ Y.T)**2)",
        ["X[n,d]", "Y[m,d]"],
        lambda X, Y: ((X @ Y.T) ** 2).sum(),
        (np.c_[x, x], np.c_[y, 1e-7 * weights - y]),
    ),
    "overflow": (
        "mean((x[:, None] / x)**8)",
        ["x[n]"],
        lambda x: ((x[:, None] / x) ** 8).mean(),
        single(1e6 * (5 + x)),
    ),
    "underflow": (
        "sum(exp(a + b) for a in x for b in y)",
        ["x[n]", "y[m]"],
        lambda x, y: np.exp(x[:, None] + y).sum(),
        (x - 800, y + 700),
    ),
    "large angles": (
        "[sum(cos(300 * (a - b)) for b in t) for a in t]",
        ["t[n]"],
        lambda t: np.cos(300 * (t[:, None] - t)).sum(1),
        (1.7e9 + x,),
    ),
    "growth": (ROLLING, ["x[n]", "w integer"], rolling, (np.exp(np.arange(3000) / 100), 20)),
    "lags of a period": (
        "[sum((x[t + h] - x[t])**2 for t in range(n - h)) for h in range(n)]",
        ["x[n]"],
        lambda x: np.array([((x[h:] - x[: len(x) - h]) ** 2).sum() for h in range(len(x))]),
        (np.sin(np.arange(2001) * np.pi / 10 + 1) + 1e-6 * rng.normal(size=2001),),
    ),
    "nan in some windows": (ROLLING, ["x[n]", "w integer"], rolling, (put(x, np.nan, 200), 20)),
    "nan that cancels": ("sum(diff(x))", ["x[n]"], lambda x: np.diff(x).sum(), (put(x, np.nan),)),
    "nan behind a mask": (
        "tril(outer(x, y)) @ u",
        ["x[n]", "y[n]", "u[n]"],
        lambda x, y, u: np.tril(np.outer(x, y)) @ u,
        (x, y, put(weights, np.nan)),
    ),
    "nan key": (
        "[sum(y[x <= a]) for a in x]",
        ["x[n]", "y[n]"],
        lambda x, y: np.array([y[x <= a].sum() for a in x]),
        (put(x, np.nan), y),
    ),
    "infinite key": (
        "[sum(y[x >= a]) for a in x]",
        ["x[n]", "y[n]"],
        lambda x, y: np.array([y[x >= a].sum() for a in x]),
        (put(x, np.inf), y),
    ),
    "ties of distances": (
        "sum(sum((X[:, None] - X[None])**2, axis=2) <= 0.25, axis=1)",
        ["X[n,d]"],
        lambda X: (((X[:, None] - X[None]) ** 2).sum(2) <= 0.25).sum(1),
        (np.round(rng.uniform(0, 2, (200, 2)), 1),),
    ),
    "ties of window sums": (
        "[x[i] > mean(x[i:i + w]) for i in range(n - w + 1)]",
        ["x[n]", "w integer"],
        lambda x, w: np.array([x[i] > x[i : i + w].mean() for i in range(len(x) - w + 1)]),
        (np.round(rng.uniform(0, 0.5, 400), 1), 3),
    ),
    "roots of negative products": (
        "sum(sqrt(a * b) for a in x for b in y)",
        ["x[n]", "y[m]"],
        lambda x, y: np.sqrt(np.outer(x, y)).sum(),
        (put(abs(x), -1), abs(y)),
    ),
    "below the least size": (
        "mean(a * b for a in x for b in x) + sum(x[i] * x[j] for i in range(3, n) for j in range(i))",
        ["x[n]"],
        lambda x: x.mean() ** 2,
        (x[:2],),
    ),
}


@cache
def answer_for(text, *inputs):
    return chosen(text, *inputs, n=2000, m=2000, w=100)


def agrees(found, wanted):
    tolerance = 1e-3 if wanted.dtype == np.float32 else 1e-6
    return np.shape(found) == wanted.shape and np.allclose(found, wanted, rtol=tolerance, atol=0, equal_nan=True)


@pytest.mark.parametrize("name", CASES)
def test_hard_data_give_the_plain_value(name):
    text, inputs, plain, arguments = CASES[name]
    answer, wanted = answer_for(text, *inputs), np.asarray(plain(*arguments))
    assert agrees(compile_export(answer)(*arguments), wanted)
    tensors = [torch.tensor(each) if isinstance(each, np.ndarray) else each for each in arguments]
    assert agrees(torch_function(answer)(*tensors).numpy(), wanted)


def test_hard_data_give_the_plain_value_in_octave(tmp_path):
    def text_of(value):
        kind = "single" if getattr(value, "dtype", None) == np.float32 else "double"
        return in_matlab(np.asarray(value, float), kind)

    calls = [(answer_for(text, *inputs), ", ".join(map(text_of, given))) for text, inputs, _, given in CASES.values()]
    for (name, (_, _, plain, given)), found in zip(CASES.items(), in_octave(tmp_path, calls), strict=True):
        assert not isinstance(found, str), (name, found)
        assert agrees(found, with_eight_axes(np.asarray(plain(*given)))), name


def test_the_filter_is_what_mends_them():
    text, inputs, plain, arguments = CASES["outlier with no weight"]
    assert not agrees(compile_export(replace(answer_for(text, *inputs), repairs=()))(*arguments), plain(*arguments))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["twin rows", "growth", "close fits", "ties of distances", "large angles"])
def test_benign_data_do_not_fall_back(name, dtype):
    text, inputs, _, like = CASES[name]
    given = [rng.normal(size=(1500, *np.shape(each)[1:])).astype(dtype) if np.ndim(each) else each for each in like]
    with warnings.catch_warnings(action="error"):
        assert np.isfinite(compile_export(answer_for(text, *inputs))(*given)).all()


def test_a_value_that_is_small_beside_its_own_terms_does_not_fall_back():
    fast = compile_export(answer_for("sum(sign(a - b) * (a - b)**2 for a in x for b in y)", "x[n]", "y[m]"))
    values = rng.normal(size=3000)
    with warnings.catch_warnings(action="error"):
        assert abs(fast(values, values)) < 1e-6


def test_falling_back_warns_once_and_takes_little_memory():
    values = rng.normal(size=3000)
    fast = compile_export(answer_for("sum(cos(300 * (a - b)) for a in t for b in t)", "t[n]"))
    tracemalloc.start()
    with warnings.catch_warnings(record=True, action="default") as caught:
        found = [fast(1.7e9 + values) for _ in range(2)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ["falls back on the formula as typed" in str(each.message) for each in caught] == [True]
    assert peak < 8 * 3000**2 / 10
    assert np.isclose(found[0], np.cos(300 * np.subtract.outer(1.7e9 + values, 1.7e9 + values)).sum(), rtol=1e-9)


def test_a_sum_out_of_reach_is_taken_exactly_or_refused():
    text = "mean((v @ x)**4 for v in signs(n)) - 3 * sum(x**2)**2 + 2 * sum(y**4)"
    moment = identity_search.find(text, ["x[n]", "y[n]"])
    first, second = x[:100], x[:100] * (1 + 1e-13)
    exact = 2 * sum(Fraction(b) ** 4 - Fraction(a) ** 4 for a, b in zip(first, second, strict=True))
    assert np.isclose(moment(first, second), float(exact), rtol=1e-9, atol=0)
    with pytest.raises(FloatingPointError, match="out of reach"):
        moment(torch.tensor(first), torch.tensor(second))


def test_an_exact_zero_of_a_count_is_kept():
    cycles = identity_search.find(target="cycles", k=5)
    path = torch.diag(torch.ones(299, dtype=torch.float64), 1)
    assert cycles(path + path.T) == 0


def test_repaired_entries_have_their_gradient():
    def plain(x):
        return (torch.exp(x[:, None] - x[None]) * (x[:, None] > 0)).sum(1)

    fast = torch_function(answer_for("[sum(exp(a - b) * (a > 0) for b in x) for a in x]", "x[n]"))
    given = torch.tensor(x + 1000, requires_grad=True)
    found, wanted = (torch.autograd.grad(each(given) @ torch.tensor(y), given)[0] for each in (fast, plain))
    assert torch.allclose(found, wanted, rtol=1e-6)


def test_vmap_repairs_each_batch():
    fast = torch_function(answer_for(SPREAD, "x[n]", "u[n]"))
    batches = [(x, abs(y)), (put(x, -1e10), put(abs(y), 0))]
    found = torch.vmap(fast)(*(torch.tensor(np.array(each)) for each in zip(*batches, strict=True)))
    assert agrees(found.numpy(), np.array([spread(*each) for each in batches]))


@pytest.mark.parametrize("name", ["twin rows", "outlier with no weight"])
def test_compiled_code_repairs_too(name):
    text, inputs, plain, arguments = CASES[name]
    fast = torch.compile(torch_function(answer_for(text, *inputs)), fullgraph=True, backend="eager")
    assert agrees(fast(*map(torch.tensor, arguments)).numpy(), np.asarray(plain(*arguments)))


def test_a_formula_has_its_own_value_on_empty_inputs():
    gaps = identity_search.find("[sum(abs(a - b) for b in y) for a in x]", ["x[n]", "y[m]"])
    assert gaps(np.ones(2), []).tolist() == gaps(torch.ones(2), torch.ones(0)).tolist() == [0, 0]
    assert gaps(np.ones(0), np.ones(2)).shape == (0,)


def test_a_sum_at_a_tie_falls_as_the_function_adds_it():
    def whole_units(x):
        return np.array([np.floor(x[: i + 1].sum()) for i in range(len(x))])

    units, tenths = identity_search.find(whole_units, example=(x,)), np.round(abs(x), 1)
    assert units.gain == "order" and np.array_equal(units(tenths), whole_units(tenths))
