"""Forms with inverses: where a side condition fails or a shortcut is unstable, each export gives what NumPy gives."""

import warnings
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
import torch
from exported import in_matlab, in_octave, torch_function, with_eight_axes
from inverse_trials import InverseTrial
from readings import derived_answer, function_of_lines

import identity_search
from identity_search.emit.numpy import compile_export

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SIZES = {"n": 3000, "k": 4, "m": 20_000, "w": 500}
FORMS = {
    "factor model": (
        ["y[n]", "U[n,k]", "d[n]"],
        "M = U @ U.T + np.diag(d) ;; return y @ np.linalg.solve(M, y) + np.linalg.slogdet(M)[1]",
    ),
    "variances": (
        ["X[n,k]", "Z[m,k]", "s"],
        "C = Z @ X.T ;; return np.diag(Z @ Z.T - C @ np.linalg.solve(X @ X.T + s * np.eye(len(X)), C.T))",
    ),
    "left out": (
        ["X[n,k]", "y[n]", "s"],
        "out = np.zeros(len(y)) ;; for i in range(len(y)): ;; > Z = np.delete(X, i, axis=0)"
        " ;; > b = np.linalg.solve(Z.T @ Z + s * np.eye(X.shape[1]), Z.T @ np.delete(y, i))"
        " ;; > out[i] = y[i] - X[i] @ b ;; return out",
    ),
    "windows": (
        ["X[n,k]", "y[n]", "w integer"],
        "return np.array([np.linalg.lstsq(X[i:i + w], y[i:i + w], rcond=None)[0] for i in range(len(y) - w + 1)])",
    ),
    "determinant": (["U[n,k]", "d[n]"], "return np.linalg.det(np.diag(d) + U @ U.T)"),
}

rng = np.random.default_rng(0)
X, y, d = rng.normal(size=(90, 3)), rng.normal(size=90), rng.uniform(0.5, 2, 90)


def put(array, place, value):
    array = array.copy()
    array[place] = value
    return array


BENIGN = {
    "factor model": (y, X, d),
    "variances": (X, X[:9] + 1, 0.5),
    "left out": (X, y, 0.5),
    "windows": (X, y, 30),
    "determinant": (X, d),
}
HARD = {
    "a zero on the diagonal": ("factor model", (y, X, put(d, 7, 0))),
    "a tiny diagonal": ("factor model", (y, X, put(d, [3, 20], 1e-14))),
    "a nan on the diagonal": ("factor model", (y, X, put(d, 7, np.nan))),
    "a singular core times 0": ("variances", (X[:2], X[2:9], 0.0)),
    "a leverage of nearly 1": ("left out", (put(X, np.s_[1:, 2], 0), y, 1e-13)),
    "an outlier": ("left out", (put(X, 5, 1e4 * X[5]), y, 0.5)),
    "windows of deficient rank": ("windows", (put(X, np.s_[30:60, 1], 0), y, 12)),
    "equal columns": ("windows", (X[:, [0, 1, 0]], y, 12)),
    "nearly equal columns": ("windows", (X[:, [0, 1, 0]] + 1e-6 * X[::-1], y, 12)),
    "a column below the cut-off": ("windows", (X * [1, 1e-17, 1], y, 12)),
    "a product that underflows": ("determinant", (np.eye(3), np.full(3, 1e-110))),
    "single precision": ("left out", (X.astype("float32"), y.astype("float32"), np.float32(0.5))),
}
CASES = HARD | {name: (name, arguments) for name, arguments in BENIGN.items()}


@cache
def form(name):
    declarations, body = FORMS[name]
    function = function_of_lines(", ".join(each.split()[0].partition("[")[0] for each in declarations), body)
    answer, _ = derived_answer(function, declarations, SIZES, tensors=False)
    assert any(each.pivots for each in answer.repairs)
    return function, answer, compile_export(answer)


@cache
def in_torch(name):
    return torch_function(form(name)[1])


def assert_close(got, wanted):
    """`lstsq` leaves noise for the coefficient of a column that it drops."""
    noise = 1e-14 * abs(wanted).max() if wanted.ndim > 1 and wanted.size > 1 else 0
    np.testing.assert_allclose(got, wanted, rtol=1e-3 if got.dtype == "float32" else 1e-6, atol=noise)


def as_if_large(fast, monkeypatch):
    """Small inputs are computed as typed at the least doubt. Returns a list of how many entries still are."""
    module, counts = getattr(fast, "__wrapped__", fast).__globals__, []
    redo = module["redo_as_typed"]
    monkeypatch.setitem(module, "is_costly", lambda lost, _: len(lost) > 0)
    monkeypatch.setitem(module, "redo_as_typed", lambda *given: counts.append(len(given[1])) or redo(*given))
    return counts


@pytest.mark.parametrize("case", CASES)
def test_numpy_gives_what_the_function_gives(case, monkeypatch):
    name, arguments = CASES[case]
    function, _, fast = form(name)
    assert_close(fast(*arguments), function(*arguments))
    counts = as_if_large(fast, monkeypatch)
    assert_close(fast(*arguments), function(*arguments))
    assert case in HARD or not any(counts)


@pytest.mark.parametrize("case", CASES)
def test_torch_gives_it_too(case, monkeypatch):
    name, arguments = CASES[case]
    function, fast = form(name)[0], in_torch(name)
    as_if_large(fast, monkeypatch)
    tensors = [
        each if isinstance(each, int) else torch.tensor(np.asarray(each), requires_grad=True) for each in arguments
    ]
    assert_close(fast(*tensors).detach().numpy(), function(*arguments))


@pytest.mark.parametrize("noise", [1.0, 0.0, 1e-14])
def test_the_gradient_is_that_of_the_typed_form(noise):
    leaves = [torch.tensor(each, requires_grad=True) for each in (y, X, put(d, 7, noise))]
    matrix = leaves[1] @ leaves[1].T + torch.diag(leaves[2])
    typed = leaves[0] @ torch.linalg.solve(matrix, leaves[0]) + torch.linalg.slogdet(matrix)[1]
    fast = in_torch("factor model")(*leaves)
    for got, wanted in zip(torch.autograd.grad(fast, leaves), torch.autograd.grad(typed, leaves), strict=True):
        torch.testing.assert_close(got, wanted, rtol=1e-6, atol=1e-9)


def test_a_compiled_graph_has_the_test_too():
    compiled = torch.compile(torch_function(form("factor model")[1]), backend="eager", fullgraph=True)
    for arguments in (BENIGN["factor model"], HARD["a tiny diagonal"][1]):
        assert_close(compiled(*map(torch.tensor, arguments)).numpy(), form("factor model")[0](*arguments))


def test_octave_gives_it_too(tmp_path):
    cases = [each for case, each in CASES.items() if case != "single precision"]
    calls = [(form(name)[1], ", ".join(map(in_matlab, arguments))) for name, arguments in cases]
    for got, (name, arguments) in zip(in_octave(tmp_path, calls), cases, strict=True):
        assert not isinstance(got, str), got
        assert_close(got, with_eight_axes(np.asarray(form(name)[0](*arguments))))


def test_fractions_stay_exact_at_a_singular_pivot():
    exact = np.frompyfunc(Fraction, 1, 1)
    assert form("determinant")[2](exact([[1], [2]]), exact([0, 3])) == 3
    betas = form("windows")[2](exact([[1, 0], [2, 0], [0, 3]]), exact([1, 1, 1]), 2)
    assert betas.tolist() == [[Fraction(3, 5), 0], [Fraction(1, 2), Fraction(1, 3)]]


def test_a_singular_matrix_raises_as_it_does_in_the_function():
    with pytest.raises(np.linalg.LinAlgError):
        form("factor model")[2](y[:2], np.zeros((2, 1)), np.array([0.0, 1.0]))


def test_residuals_that_are_small_by_chance_are_not_refitted(monkeypatch):
    rows, targets = rng.normal(size=(3000, 5)) + 1000, rng.normal(size=3000)
    counts = as_if_large(fast := form("left out")[2], monkeypatch)
    basis = np.linalg.qr(rows)[0]
    wanted = (targets - basis @ (targets @ basis)) / (1 - (basis**2).sum(1))
    np.testing.assert_allclose(fast(rows, targets, 0.0), wanted, rtol=1e-6, atol=1e-9)
    assert sum(counts) < 5


def test_a_perfect_fit_of_many_rows_is_not_refitted_for_each():
    rows = rng.normal(size=(40_000, 5))
    with warnings.catch_warnings(action="error"):
        assert abs(form("left out")[2](rows, rows @ np.arange(5.0), 0.0)).max() < 1e-10


@pytest.mark.parametrize("seed", [1, 55, 89, 147, 319, 1118, 1377, 1884, 5029])
def test_a_random_function_with_inverses(seed):
    record = InverseTrial(seed).run()
    assert record["floats"] and record["rules"] and not record["wrong"], record["source"]


def test_a_covariance_update_subtracts_nothing():
    update = "(eye(k) - P @ X.T @ inv(X @ P @ X.T + diag(d)) @ X) @ P"
    fast = identity_search.find(update, ["P[k,k]", "X[n,k]", "d[n]"], size={"n": 100_000, "k": 20})
    P, wide = np.cov(X.T), 1e5 * X
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert np.allclose(fast(P, wide, d), np.linalg.inv(np.linalg.inv(P) + wide.T / d @ wide), rtol=1e-9, atol=0)


@pytest.mark.parametrize(
    "fit", ["np.linalg.pinv(X[i:i + w]) @ y[i:i + w]", "np.linalg.lstsq(X[i:i + w], y[i:i + w])[0]"]
)
def test_pinv_and_lstsq_each_keep_their_own_cut_off(fit):
    function = function_of_lines("X, y, w", f"return np.array([{fit} for i in range(len(y) - w + 1)])")
    answer, _ = derived_answer(function, ["X[n,k]", "y[n]", "w integer"], SIZES, tensors=False)
    fast, arguments = compile_export(answer), (X * [1, 1, 1e-14], y, 88)
    assert np.allclose(fast(*arguments), function(*arguments), rtol=1e-6, atol=1e-9)


def test_an_infinite_entry_is_left_to_the_function():
    function = function_of_lines(
        "K, y",
        "return np.array([np.linalg.solve(np.delete(np.delete(K, i, 0), i, 1), np.delete(y, i)).sum()"
        " for i in range(len(y))])",
    )
    identity = identity_search.find(function, ["K[n,n]", "y[n]"])
    arguments = np.array([[3.0, -0.3], [-0.4, 2.7]]), np.array([np.inf, 1.0])
    np.testing.assert_array_equal(identity(*arguments), function(*arguments))
