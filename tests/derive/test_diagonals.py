"""Sums over all pairs of windows, against NumPy on the windows themselves."""

import warnings

import numpy as np
import pytest
from exported import torch_function
from forms import chosen
from numpy.lib.stride_tricks import sliding_window_view

from identity_search.budget import Budget
from identity_search.emit.numpy import compile_export
from identity_search.ir.cost import program_cost
from identity_search.plan.program import program_of
from identity_search.read.lower import lower
from identity_search.verify.proof.prove import prove_result


def over_windows(term):
    text = term.replace("A", "x[i:i + w]").replace("B", "y[j:j + w]")
    return chosen(f"[[{text} for j in range(m - w + 1)] for i in range(n - w + 1)]", "x[n]", "y[m]", "w integer")


def standard(a):
    return (a - a.mean(-1, keepdims=True)) / a.std(-1, keepdims=True)


@pytest.mark.parametrize(
    ("term", "typed"),
    [
        ("norm(A - B)", lambda a, b: np.linalg.norm(a - b, axis=-1)),
        ("mean(abs(A - B))", lambda a, b: abs(a - b).mean(-1)),
        ("sum((A - B)**4)", lambda a, b: ((a - b) ** 4).sum(-1)),
        ("A @ B", lambda a, b: (a * b).sum(-1)),
        ("A @ B[::-1]", lambda a, b: (a * b[..., ::-1]).sum(-1)),
        (
            "sum(((A - mean(A)) / std(A) - (B - mean(B)) / std(B))**2)",
            lambda a, b: ((standard(a) - standard(b)) ** 2).sum(-1),
        ),
    ],
)
def test_pairs_of_windows_take_a_step_for_each_entry(term, typed):
    answer, rng = over_windows(term), np.random.default_rng(0)
    assert "w" not in program_cost(answer.program).big_o(answer.signature)
    fast, noise = compile_export(answer), rng.normal(size=90)
    spiked, holed = noise.copy(), noise.copy()
    spiked[40], holed[40] = 1e12, np.nan
    for x in (noise, np.tile(noise[:9], 10), spiked, holed):
        for y, w in ((x, 4), (x, 60), (noise[:50], 7), (x[:30], 30)):
            with warnings.catch_warnings(action="error" if x is noise else "ignore"):
                got = fast(x, y, w)
            wanted = typed(sliding_window_view(x, w)[:, None], sliding_window_view(y, w))
            assert np.allclose(got, wanted, rtol=1e-7, atol=1e-12, equal_nan=True)


def test_equal_windows_have_the_distance_0():
    x = np.tile(1e7 + np.random.default_rng(0).normal(size=7), 12)
    got = compile_export(over_windows("norm(A - B)"))(x, x, 10)
    assert np.array_equal(got == 0, (np.arange(75)[:, None] - np.arange(75)) % 7 == 0)


def test_a_lag_covariance_takes_only_its_own_diagonals():
    text = "[[sum(x[t - i] * x[t - j] for t in range(p, n)) for j in range(p)] for i in range(p)]"
    answer, x = chosen(text, "x[n]", "p integer"), np.arange(30) ** 2 % 11
    assert program_cost(answer.program).big_o(answer.signature) == "O(n·p + p²)"
    assert compile_export(answer)(x, 4).tolist() == [
        [x[4 - i : 30 - i] @ x[4 - j : 30 - j] for j in range(4)] for i in range(4)
    ]


def test_a_pair_that_no_window_has_spoils_no_gradient():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    x = torch.tensor([1.0, 2, 3, 4, 5, 6], dtype=torch.float64, requires_grad=True)
    y = torch.tensor([6.0, 7, 8, 9, 10, 1], dtype=torch.float64)
    got = torch_function(over_windows("sum(1 / (A - B))"))(x, y, 4)
    wanted = (1 / (x.unfold(0, 4, 1)[:, None] - y.unfold(0, 4, 1))).sum(-1)
    assert torch.allclose(*(torch.autograd.grad(each.sin().sum(), x)[0] for each in (got, wanted)))


@pytest.mark.parametrize("term", ["norm(A - B)", "A @ B[::-1]"])
def test_the_stored_program_is_proved(term):
    answer = over_windows(term)
    formula = lower(answer.source.text, answer.signature)
    assert prove_result(formula, answer, program_of(answer.terms, answer.signature), Budget()).holds


def test_the_nearest_window_takes_a_step_for_each_pair():
    text = "[min(norm(x[i:i + w] - y[j:j + w]) for j in range(m - w + 1)) for i in range(n - w + 1)]"
    answer, (x, y) = chosen(text, "x[n]", "y[m]", "w integer"), np.random.default_rng(0).normal(size=(2, 30))
    distances = np.linalg.norm(sliding_window_view(x, 5)[:, None] - sliding_window_view(y, 5), axis=-1)
    assert "w" not in program_cost(answer.program).big_o(answer.signature)
    assert np.allclose(compile_export(answer)(x, y, 5), distances.min(1))
