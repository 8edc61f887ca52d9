"""Functions with inverses, at sizes or on data where only the right form gives their values."""

import numpy as np
import pytest
import scipy.linalg

import identity_search

RNG = np.random.default_rng(0)


def test_the_logarithm_of_a_batch_of_determinants_is_taken_factor_by_factor():
    torch = pytest.importorskip("torch")

    def volumes(F, d):
        return torch.logdet(F @ F.mT + torch.diag_embed(d))

    F, d = torch.tensor(RNG.normal(size=(2, 2000, 4))), torch.full((2, 2000), 1e-3, dtype=torch.float64)
    fast = identity_search.find(volumes, example=(F, d + 1))
    assert fast.gain == "order"
    wanted = torch.logdet(F.mT @ F + 1e-3 * torch.eye(4, dtype=F.dtype)) + (2000 - 4) * np.log(1e-3)
    assert torch.allclose(fast(F, d), wanted, rtol=1e-9)
    F, d = F[:, :6], torch.tensor([[1.0] * 6, [-1e3] + [1.0] * 5], dtype=torch.float64)
    assert volumes(F, d)[1].isnan() and torch.allclose(fast(F, d), volumes(F, d), equal_nan=True)


def test_a_typed_solution_cancels_with_the_inverse_that_a_rule_brings_in():
    influence = (
        "[sum((X @ solve(X.T @ X, X.T @ y)"
        " - X @ solve(delete(X, i, 0).T @ delete(X, i, 0), delete(X, i, 0).T @ delete(y, i)))**2) for i in range(n)]"
    )
    fast = identity_search.find(influence, ["X[n,d]", "y[n]"], size={"n": 50_000, "d": 10})
    X, y = RNG.normal(size=(50_000, 10)), RNG.normal(size=50_000)
    basis = np.linalg.qr(X)[0]
    leverage, residuals = (basis**2).sum(1), y - basis @ (y @ basis)
    assert np.allclose(fast(X, y), residuals**2 * leverage / (1 - leverage) ** 2, rtol=1e-6, atol=1e-15)


def test_a_growing_window_keeps_the_cut_off_of_its_own_length():
    fits = "[lstsq(X[:t], y[:t], rcond=None)[0] for t in range(8, n)]"
    fast = identity_search.find(fits, ["X[n,d]", "y[n]"], size={"n": 50_000, "d": 2})
    X, y = RNG.normal(size=(3000, 2)), RNG.normal(size=3000)
    X[:20, 1] *= 1e-13
    wanted = [np.linalg.lstsq(X[:t], y[:t], rcond=None)[0] for t in range(8, 3000)]
    with pytest.warns(RuntimeWarning, match="falls back"):
        assert np.allclose(fast(X, y), wanted, rtol=1e-6)


def test_one_triangle_of_each_minor_comes_from_one_inverse():
    def left_out(K, y):
        rests = [np.arange(len(y)) != i for i in range(len(y))]
        return np.array([scipy.linalg.cho_solve(scipy.linalg.cho_factor(K[a][:, a]), y[a]).sum() for a in rests])

    fast = identity_search.find(left_out, example=(np.eye(500), np.ones(500)))
    K, y = RNG.normal(size=(7, 7)) + 9 * np.eye(7), RNG.normal(size=7)
    assert fast.gain == "order" and np.allclose(fast(K, y), left_out(K, y))


def test_the_sign_of_a_determinant_shares_the_factors_of_a_solution():
    text = "slogdet(A)[0] + sign(det(A + diag(x))) * solve(A + diag(x), x)"
    A, x = 1e-90 * RNG.normal(size=(5, 5)), 1e-90 * RNG.normal(size=5)
    wanted = np.linalg.slogdet(A)[0] + np.linalg.slogdet(A + np.diag(x))[0] * np.linalg.solve(A + np.diag(x), x)
    assert np.allclose(identity_search.find(text, ["A[n,n]", "x[n]"])(A, x), wanted)
