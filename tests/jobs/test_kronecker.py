"""Inputs and results with an axis that is a product, from a formula or a function to every export."""

import json
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from exported import in_matlab, in_octave, with_eight_axes
from readings import function_of_lines

import identity_search
from identity_search import BadInput, check, find

SQUARES = ("A[n,n]", "B[m,m]")
RNG = np.random.default_rng(0)
A, B, Y = (RNG.integers(-40, 40, shape) / 8 for shape in ((2, 2), (3, 3), (6, 6)))


@cache
def solver():
    return find("solve(kron(A, B), Y)", [*SQUARES, "Y[n*m,m*n]"], method="derive")


@cache
def determinant():
    return find("det(kron(A, B))", SQUARES, method="derive")


def exact(array):
    return np.vectorize(Fraction, [object])(array)


def test_a_system_is_solved_factor_by_factor():
    assert (solver().gain, solver().evidence) == ("order", "proved")
    assert (np.kron(exact(A), exact(B)) @ solver()(exact(A), exact(B), exact(Y)) == exact(Y)).all()
    assert r"\otimes" in solver().to_latex() and "Y[n*m,m*n]; the result has shape [n*m,m*n]" in str(solver())


def test_in_octave(tmp_path):
    calls = [(solver()._answer, ", ".join(map(in_matlab, (A, B, right)))) for right in (Y, Y[:5])]
    solution, complaint = in_octave(tmp_path, calls)
    np.testing.assert_allclose(solution, with_eight_axes(np.linalg.solve(np.kron(A, B), Y)), atol=1e-12)
    assert "do not fit A[n,n], B[m,m], Y[n*m,m*n]" in complaint


def test_gradients():
    torch = pytest.importorskip("torch")
    inputs = [torch.tensor(each, requires_grad=True) for each in (A, B, Y)]
    results = solver()(*inputs), torch.linalg.solve(torch.kron(*inputs[:2]), inputs[2])
    torch.testing.assert_close(*(torch.autograd.grad(each.sin().sum(), inputs) for each in results))


def test_a_singular_factor_fails_as_the_formula_does():
    for convert in (np.array, exact):
        with pytest.raises(np.linalg.LinAlgError):
            solver()(convert(np.ones((2, 2))), convert(B), convert(Y))
        assert determinant()(convert(np.ones((2, 2))), convert(B)) == 0


def test_a_power_of_a_determinant_may_leave_the_range_of_floats():
    for scale in (1, 1e-60, 1e54):
        first, second = A * scale, B / scale / 1e6
        assert determinant()(first, second) == pytest.approx(np.linalg.det(np.kron(first, second)), rel=1e-9, abs=0)


def test_a_saved_result_keeps_its_products(tmp_path):
    solver().save(path := tmp_path / "result.json")
    assert identity_search.load(path)(A, B, Y).shape == (6, 6)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"result_layout": [2, 1]}))
    with pytest.raises(BadInput, match="result_layout"):
        identity_search.load(path)


def test_a_function_with_an_integer_factor():
    body = "rest = len(psi) // kept;; return np.outer(psi, psi).reshape(kept, rest, kept, rest).trace(0, 1, 3)"
    found = find(function_of_lines("psi, kept", body), example=(RNG.normal(size=60), 4), method="derive")
    assert (found.inputs, found.gain) == (("psi[kept*d]", "kept integer"), "order")
    psi, exported = exact(Y.ravel()), identity_search.Identity(found._answer)
    assert (found(psi, 9) == psi.reshape(9, 4) @ psi.reshape(9, 4).T).all()
    with pytest.raises(ValueError, match="cannot reshape"):  # the function's own
        found(Y.ravel(), 5)
    for kept in (5, 0, -4):
        with pytest.raises(ValueError, match=rf"expected psi\[kept\*d\].*\(36,\), and kept = {kept}"):
            exported(psi, kept)


@pytest.mark.parametrize(
    ("other", "complaint"),
    [
        ("ravel(B @ v.reshape(m, n, order='F') @ A.T, 'F')", None),
        ("kron(B, A) @ v", "Counterexample"),
        ("A @ v.reshape(n, m) @ B.T", r"has the shape [n*m]"),
    ],
)
def test_check(other, complaint):
    verdict = check("kron(A, B) @ v", other, [*SQUARES, "v[n*m]"])
    assert (not verdict and complaint in str(verdict)) if complaint else verdict.evidence == "proved"


@pytest.mark.parametrize(
    ("first", "second", "change"),
    [
        ("inv(kron(A, B))", "kron(inv(A), inv(B))", ("inv(B)", "inv(B.T)")),
        ("slogdet(kron(A, B))[1]", "m * slogdet(A)[1] + n * slogdet(B)[1]", ("n *", "m *")),
    ],
)
def test_check_proves_the_identities_and_refutes_their_neighbours(first, second, change):
    assert check(first, second, SQUARES).evidence == "proved"
    assert "Counterexample" in str(check(first, second.replace(*change), SQUARES))
