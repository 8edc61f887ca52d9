"""Sums over eigenvalues and singular values, which are read as traces, against LAPACK's own values."""

import numpy as np
import pytest

import identity_search
from identity_search.errors import BadInput
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower
from identity_search.verify.oracles.reference import reference_value
from identity_search.verify.precise.number import to_floats

SIGNATURE = Signature.parse(["A[n,n]", "Z[n,n] complex", "X[n,m]", "T[m,n,n]", "g"])
NAMES = {**vars(np), **vars(np.linalg), "sum": lambda x, **axis: np.sum(x if hasattr(x, "shape") else list(x), **axis)}


@pytest.mark.parametrize(
    "text",
    [
        "sum(eigvalsh(A)**3)",
        "sum(eigh(A, UPLO='U')[0]**2)",
        "var(eigvalsh(A + A.T)[::-1])",
        "sum(eigvalsh(X.T @ X)**2) / sum(eigvalsh(X.T @ X))**2",
        "sum(v * (v - g)**2 + 1 for v in eigvalsh(A))",
        "mean(eigvalsh(T)**2, axis=1)",
        "norm(eigvalsh(Z))",
        "sum(eigvals(A)**3).real",
        "sum(eigvals(X @ X.T).real**2)",
        "sum(eigvals(Z)**2)",
        "sum(svdvals(X)**4 - 3 * svd(X)[1]**2)",
        "mean(svd(Z, compute_uv=False)**2 + 1)",
    ],
)
def test_the_traces_are_the_sums(text):
    formula, rng = lower(text, SIGNATURE), np.random.default_rng(0)
    for n, m in [(1, 2), (3, 2), (3, 4)]:
        A, B, X, T = (rng.normal(size=shape) for shape in [(n, n), (n, n), (n, m), (m, n, n)])
        values = {"A": A, "Z": A + 1j * B, "X": X, "T": T, "g": np.array(0.5)}
        wanted, got = eval(text, NAMES | values), to_floats(reference_value(formula, [*values.values()], (n, m)))
        np.testing.assert_allclose(got, wanted, atol=1e-12)
        assert formula.body.is_complex == np.iscomplexobj(wanted)


@pytest.mark.parametrize(
    "text",
    [
        "eigvalsh(A)",
        "eigvalsh(A)[0]",
        "max(eigvalsh(A))",
        "sum(eigvalsh(A)[1:]**2)",
        "sum(abs(eigvalsh(A)))",
        "sum(log(eigvalsh(A)))",
        "eigvalsh(A) @ diag(A)",
        "eigvalsh(A) @ eigvalsh(A)[::-1]",
        "eigvalsh(A) @ eigvalsh(A.T)",
        "sum(eigvalsh(T)[:, 0])",
        "sum(v for v in eigvalsh(A) if v > 0)",
        "sum(abs(eigvals(A))**2)",
        "sum(eigvals(A).real**2)",
        "sum(svdvals(X))",
        "sum(svdvals(X)**2 + 1)",
    ],
)
def test_any_other_use_is_refused(text):
    with pytest.raises(BadInput, match="eigenvalues are read only in sums of polynomials"):
        lower(text, SIGNATURE)


@pytest.mark.parametrize("text", ["sum(eigvals(A)**2)", "sqrt(sum(eigvals(A)**2)).real"])
def test_a_type_that_the_values_decide_is_refused(text):
    with pytest.raises(BadInput, match="of a real or a complex type"):
        lower(text, SIGNATURE)


def test_the_variance_of_close_eigenvalues_keeps_its_digits():
    fast = identity_search.find("var(eigvalsh(A))", ["A[n,n]"])
    noise = 1e-7 * np.random.default_rng(0).normal(size=(40, 40))
    assert fast(np.eye(40) + noise) == pytest.approx(np.linalg.eigvalsh(noise).var(), rel=1e-7, abs=0)
    assert "read as traces" in str(fast)


def test_pytorch_reads_one_triangle_and_gives_both_a_gradient():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")

    def energy(A):
        return torch.linalg.eigvalsh(A).pow(2).sum()

    A = torch.tensor(np.random.default_rng(0).normal(size=(6, 6)), requires_grad=True)
    module = {}
    exec(identity_search.find(energy, example=A).to_torch(), module)
    got, wanted = module["fast"](A), energy(A)
    torch.testing.assert_close((got, *torch.autograd.grad(got, A)), (wanted, *torch.autograd.grad(wanted, A)))
