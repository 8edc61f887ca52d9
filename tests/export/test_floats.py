import re
from dataclasses import replace

import numpy as np
import pytest
from programs import CYCLES, HSIC, KERNELS, RBM2, derived

from identity_search.export.digits import MAX_TERMS, warnings
from identity_search.export.numpy import compiled

DISTANCES = "sum(sum((X[i] - X[j])**2) for i, j in combinations(range(n), 2))"


@pytest.mark.parametrize(
    ("formula", "inputs", "k"),
    [
        ("sum(A @ B)", ["A[n,m]", "B[m,p]"], None),
        (RBM2, ["A[n,m]"], 4),
        (CYCLES, ["A[n,n] symmetric hollow binary"], 5),
        ("sum(x) - sum(x)", ["x[n]"], None),
        ("p * q + 1", ["p", "q"], None),
        ("sum(A) / (n - m)", ["A[n,m]"], None),
        ("sum((x[i] - x[j])**2 for i, j in combinations(range(n), 2))", ["x[n] centered"], None),
    ],
)
def test_a_stable_form_gets_no_warning(formula, inputs, k):
    assert warnings(derived(formula, inputs, k)) == []


def test_the_expanded_distance_is_warned_of_and_the_advice_works():
    answer = derived(DISTANCES, ["X[n,d]"])
    [warning] = warnings(answer)
    assert 5 <= int(re.search(r"loses about (\d+)", warning)[1]) <= 7
    assert "Subtract the mean from X" in warning

    points = np.random.default_rng(0).normal(1000, 1, (50, 3)).astype(np.float32)
    true = ((points[:, None].astype(float) - points) ** 2).sum() / 2
    assert compiled(answer)(points) != pytest.approx(true, rel=1e-3)
    assert compiled(answer)(points - points.mean()) == pytest.approx(true, rel=1e-5)


def test_a_zero_diagonal_is_kept_out_of_the_shift():
    [warning] = warnings(derived(HSIC, KERNELS))
    assert "Subtract one common mean from K, L" in warning
    assert "zero diagonal" in warning


def test_centring_is_not_advised_when_it_would_change_the_value():
    [warning] = warnings(derived(f"mean(X) * {DISTANCES}", ["X[n,d]"]))
    assert "Subtract" not in warning
    assert "Fractions" in warning


def test_cancellation_without_a_mean_is_reported():
    [warning] = warnings(derived("(p - q)**20", ["p", "q"]))
    assert "standard normal inputs" in warning


def test_an_answer_that_is_too_large_says_that_it_was_not_measured():
    answer = derived("sum(x)", ["x[n]"])
    assert "too large to measure" in warnings(replace(answer, terms=answer.terms * (MAX_TERMS + 1)))[0]
