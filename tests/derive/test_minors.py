"""Fits and solutions with one place left out come from one inverse, and fall back where that has no value."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest
import torch
from exported import in_matlab, in_octave, torch_function, with_eight_axes
from readings import derived_answer, function_of_lines

from identity_search.emit.numpy import compile_export
from identity_search.ir.cost import program_cost
from identity_search.ir.graph import postorder
from identity_search.ops.linear_algebra import LinearAlgebra

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

OF_KERNEL, OF_DESIGN = ["K[n,n]", "y[n]"], ["X[m,d]", "y[m]"]
SOLVED = "k = np.arange(len(y)) != i ;; > M = K[k][:, k]"
FORMS = {
    "means": (OF_KERNEL, "y", f"{SOLVED} ;; > out.append(K[i, k] @ np.linalg.solve(M, y[k]))"),
    "densities": (
        OF_KERNEL,
        "y",
        f"{SOLVED} ;; > v = K[i, i] - K[i, k] @ np.linalg.inv(M) @ K[k, i] ;; > out.append(np.arctan(v) + y[i] * v)",
    ),
    "minors": (
        OF_KERNEL,
        "y",
        "out.append([np.linalg.det(np.delete(np.delete(K, i, 0), j, 1)) for j in range(len(y))])",
    ),
    "changes of a fit": (
        OF_DESIGN,
        "y",
        "out.append(np.linalg.lstsq(X, y, rcond=None)[0] - np.linalg.pinv(np.delete(X, i, 0)) @ np.delete(y, i))",
    ),
    "each column on the others": (
        OF_DESIGN,
        "X.T",
        "k, b = np.arange(len(X.T)) != i, np.zeros(len(X.T))"
        " ;; > b[k] = np.linalg.lstsq(X[:, k], X[:, i], rcond=None)[0] ;; > out.append(b)",
    ),
}

rng = np.random.default_rng(0)
K, X, y = rng.normal(size=(7, 7)) + 4 * np.eye(7), rng.normal(size=(7, 3)), rng.normal(size=7)
PATH = np.diag([1.0, 2, 2, 2, 2, 2, 1]) - np.eye(7, k=1) - np.eye(7, k=-1)
MATRICES = {
    "K": {"benign": K, "singular with regular minors": PATH, "nearly so": PATH + 1e-13 * np.eye(7)},
    "X": {
        "benign": X,
        "a leverage of 1": np.column_stack([X, np.eye(7)[2]]),
        "equal columns": X[:, [0, 1, 0]],
        "wide": np.hstack([X, K]),
    },
}


@cache
def form(name):
    declarations, items, lines = FORMS[name]
    body = f"out = [] ;; for i in range(len({items})): ;; > {lines} ;; return np.array(out)"
    function = function_of_lines(f"{declarations[0][0]}, y", body)
    answer, _ = derived_answer(function, declarations, {"n": 500, "m": 5000, "d": 40}, tensors=False)
    return function, answer


def samples(name):
    matrices = MATRICES[FORMS[name][0][0][0]]
    return [*((each, y) for each in matrices.values()), *((matrices["benign"][:n, :n], y[:n]) for n in (1, 2))]


def assert_close(got, wanted):
    np.testing.assert_allclose(got, wanted, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("name", FORMS)
def test_one_inverse_serves_all(name):
    function, answer = form(name)
    assert program_cost(answer.program).big_o(answer.signature) in ("O(n³)", "O(m·d² + d³)")
    fast, in_torch = compile_export(answer), torch_function(answer)
    for arguments in samples(name):
        assert_close(fast(*arguments), function(*arguments))
        assert_close(in_torch(*map(torch.tensor, arguments)), function(*arguments))


@pytest.mark.parametrize("name", FORMS)
def test_nothing_is_refitted_on_benign_data(name, monkeypatch):
    fast, counts = compile_export(form(name)[1]), []
    module = getattr(fast, "__wrapped__", fast).__globals__
    monkeypatch.setitem(module, "is_costly", lambda lost, _: len(lost) > 0)
    monkeypatch.setitem(module, "redo_as_typed", lambda value, lost, *_: counts.append(len(lost)) or value)
    assert_close(fast(*samples(name)[0]), form(name)[0](*samples(name)[0]))
    assert counts and not any(counts)


def test_a_fit_of_all_rows_shares_the_inverse():
    calls = [step.operation for step in postorder([form("changes of a fit")[1].program])]
    assert [each.function for each in calls if isinstance(each, LinearAlgebra)] == ["inv"]


def test_octave(tmp_path):
    cases = [(name, arguments) for name in FORMS for arguments in samples(name)[:2]]
    calls = [(form(name)[1], ", ".join(map(in_matlab, arguments))) for name, arguments in cases]
    for got, (name, arguments) in zip(in_octave(tmp_path, calls), cases, strict=True):
        assert not isinstance(got, str), got
        assert_close(got, with_eight_axes(form(name)[0](*arguments)))


def test_fractions_stay_exact_where_the_whole_is_singular():
    path = np.frompyfunc(Fraction, 1, 1)(PATH)
    cofactors = (-1) ** np.add.outer(range(7), range(7)) * compile_export(form("minors")[1])(path, path[0])
    assert cofactors.tolist() == [[1] * 7] * 7  # a path has one spanning tree


@pytest.mark.parametrize("matrix", [K, PATH])
def test_the_gradient_is_that_of_the_loop(matrix):
    A, b = leaves = [torch.tensor(each, requires_grad=True) for each in (matrix, y)]
    masks = enumerate(~torch.eye(7, dtype=torch.bool))
    typed = torch.stack([A[i, k] @ torch.linalg.solve(A[k][:, k], b[k]) for i, k in masks])
    gradients = (torch.autograd.grad(each @ each, leaves) for each in (torch_function(form("means")[1])(A, b), typed))
    for got, wanted in zip(*gradients, strict=True):
        assert_close(got, wanted)
