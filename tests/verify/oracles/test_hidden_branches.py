"""Functions that are polynomials on random inputs but not on all, and what is claimed for those that are."""

import json
import pickle
import time
from itertools import combinations

import numpy as np
import pytest

import identity_search
from identity_search.budget import Budget
from identity_search.errors import BadInput
from identity_search.ir.signature import Signature
from identity_search.verify.oracles.function.constants import size_hints
from identity_search.verify.oracles.function.opaque import FunctionTarget


def target(function, declared="x[n]"):
    return FunctionTarget(function, Signature.parse([declared]), 0, Budget())


def by_values(function, declared="x[n]"):
    return identity_search.find(function, [declared], method="search")


def into_floats(x):
    out = np.zeros(len(x))
    for i, a in enumerate(x):
        out[i] = a * a
        if a * a == 49:
            out[i] = 0
    return out


HIDDEN = {
    "missing value": lambda x: sum(a * a for a in x if a != -1),
    "other missing value": lambda x: (x[x != -999.25] ** 2).sum(),
    "nanmean": lambda x: np.nanmean(x**2),
    "nansum": np.nansum,
    "isclose": lambda x: sum(a * b for a, b in combinations(x, 2) if not np.isclose(a, b)),
    "close to zero": lambda x: x[~np.isclose(x, 0)].sum(),
    "floor": lambda x: max(np.var(x), 1e-8),
    "clip": lambda x: (np.clip(x, -1e7, 1e7) ** 2).sum(),
    "far clip": lambda x: np.minimum(x, 1e40).sum(),
    "count": lambda x: (x == -999).sum(),
}
ONLY_SEEN_BY_WATCHING = {
    "product": lambda x: sum(a * b for a, b in combinations(x, 2) if a * b + a != 77),
    "narrow window": lambda x: sum(a for a in x if not 5 < a * 3 < 5.001),
    "close pair": lambda x: sum((a - b) ** 2 for a, b in combinations(x, 2) if abs(a - b) > 1e-12),
    "total": lambda x: x @ x if x.sum() else 0,
    "after a conversion": into_floats,
    "before a library call": lambda x: np.linalg.det([[float(max(x @ x, 1e-60))]]),
}


@pytest.mark.parametrize("name", HIDDEN)
@pytest.mark.parametrize("dtype", [None, float])
def test_a_hidden_branch_is_refused_also_on_floats(name, dtype):
    function = HIDDEN[name]
    with pytest.raises(BadInput, match="not a polynomial"):
        target(lambda x: function(np.asarray(x, dtype)))


@pytest.mark.parametrize("name", ONLY_SEEN_BY_WATCHING)
def test_any_comparison_of_values_is_noticed(name):
    with pytest.raises(BadInput, match="not a polynomial"):
        target(ONLY_SEEN_BY_WATCHING[name])


def test_the_refusal_points_at_the_comparison():
    line = into_floats.__code__.co_firstlineno + 4
    with pytest.raises(BadInput, match=rf"compares values \(test_hidden_branches.py, line {line}\)"):
        target(into_floats)


def test_a_comparison_that_only_larger_sizes_reach_is_refused():
    with pytest.raises(BadInput, match="compares values"):
        by_values(lambda x: sum(a for i, a in enumerate(x) if i < 15 or a * a != 49))


def asserting(A):
    assert np.allclose(A, A.T)
    return (A @ A).sum()


@pytest.mark.parametrize(
    ("function", "declared"),
    [
        (lambda x: sum(abs(a - b) ** 2 for a in x for b in x), "x[n]"),
        (lambda x: sum(a * b for a in x if a != 0 for b in x), "x[n]"),
        (lambda x: sum(a * b for a, b in combinations(sorted(x), 2)), "x[n]"),
        (lambda X: np.maximum(((X[:, None] - X) ** 2).sum(2), 0), "X[n,d]"),
        (lambda X: np.var((1 + np.asarray(X, float) @ X.T.astype(float)) ** 2), "X[n,d]"),
        (asserting, "A[n,n] symmetric"),
    ],
)
def test_a_comparison_that_changes_nothing_is_accepted(function, declared):
    slow = target(function, declared)
    assert slow.degrees((3,) * len(slow.signature.dims), Budget())


@pytest.mark.parametrize(
    ("function", "assumes_real"),
    [
        (lambda z: (z * np.conj(z)).sum(), True),
        (np.var, True),
        (lambda z: (z.real**2).sum(), True),
        (lambda z: (z * z).sum() + z.sum() ** 3, False),
    ],
)
def test_only_a_holomorphic_function_is_claimed_for_complex_inputs(function, assumes_real):
    identity, z = by_values(function), np.array([1j, 2 + 1j])
    standalone = pickle.loads(pickle.dumps(identity))
    if assumes_real:
        with pytest.raises(ValueError, match="complex"):
            standalone(z)
    else:
        assert standalone(z) == pytest.approx(function(z))
    assert identity(z) == pytest.approx(function(z))


def test_an_answer_for_a_function_on_floats_says_what_could_hide():
    assert "would not be noticed" in " ".join(str(by_values(lambda x: float(x.sum()))).split())


def test_the_sizes_that_are_compared_do_not_depend_on_speed():
    def compared(pause):
        def pairs(x):
            time.sleep(pause)
            return sum(a * b for a, b in combinations(x, 2))

        return json.loads(by_values(pairs).to_json())["check"]

    assert compared(0.0) == compared(0.0005)


def test_small_integers_in_the_code_are_hints():
    assert size_hints(lambda x: x[:20].sum() * (len(x) != 300)) == [20, 300]
