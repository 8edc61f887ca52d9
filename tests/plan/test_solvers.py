"""Solutions in place of inverses, by substitution and for many shifts, against the functions as NumPy runs them."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest
import torch
from exported import in_matlab, in_octave, torch_function, with_eight_axes
from readings import derived_answer, function_of_lines

from identity_search.emit import numpy as numpy_export
from identity_search.plan import solvers
from identity_search.verify.oracles.reference import reference_value
from identity_search.verify.precise.number import is_same, precise

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INPUTS, SIZES = ["A[n,n]", "B[n,k]", "x[n]", "s[p]"], {"n": 300, "k": 20, "p": 500}
NAMES = "from numpy import array, diag, eye, trace, tril, triu\nfrom numpy.linalg import det, inv, slogdet, solve"
LU, TRIANGLE, SHIFTS = solvers.solve_for_product, solvers.substitute, solvers.share_eigenvectors
PRODUCT, FROM_THE_LEFT = "inv(A) @ B", "x @ solve(A, abs(A))"
MANY_USES = "x @ inv(A) @ B * slogdet(A)[0] + slogdet(A)[1] + det(A)"
SWEEP, PATH = "solve(diag(diag(A)) + tril(A, -1), x)", "array([solve(A + a * eye(len(x)), x) for a in s])"
FORMS = {
    PRODUCT: LU,
    FROM_THE_LEFT: LU,
    "trace(solve(A, B @ B.T))": LU,
    MANY_USES: LU,
    SWEEP: TRIANGLE,
    "x @ inv(eye(len(x)) + tril(A, -1).T) @ B": TRIANGLE,
    "solve(diag(x) + s[0] * triu(A, 1), B)": TRIANGLE,
    "solve(A - triu(A, 1), x)": TRIANGLE,
    PATH: SHIFTS,
    "array([x @ solve(1j * a * eye(len(x)) - A, B) for a in s])": SHIFTS,
    "array([trace(inv(eye(len(x)) - a * A) @ A) for a in s])": SHIFTS,
    "array([slogdet(A + a * eye(len(x)))[1] + det(A + a * eye(len(x))) for a in s])": SHIFTS,
}

rng = np.random.default_rng(0)
A, B, x, s = rng.normal(size=(7, 7)), rng.normal(size=(7, 2)), rng.normal(size=7), np.array([0.3, 1e-9, -2.5, 1e7])
SCALES = np.geomspace(1e-6, 1e6, 7)


def put(array, place, value):
    array = array.copy()
    array[place] = value
    return array


MATRICES = {
    "general": A,
    "symmetric": A + A.T,
    "repeated eigenvalues": 2 * np.eye(7) + np.outer(x, x),
    "graded": (A @ A.T + np.eye(7)) * np.outer(SCALES, SCALES),
    "defective": 3 * np.eye(7) + np.eye(7, k=1),
    "a nan above": put(A, (1, 4), np.nan),
    "an infinity above": put(A, (1, 4), np.inf),
    "an infinity on the diagonal": put(A, (3, 3), np.inf),
}


@cache
def form(text):
    function = function_of_lines("A, B, x, s", f"return {text}", NAMES)
    answer, formula = derived_answer(function, INPUTS, SIZES, tensors=False)
    return function, answer, formula, numpy_export.compile_export(answer)


@cache
def in_torch(text):
    return torch_function(form(text)[1])


def assert_close(got, wanted):
    np.testing.assert_allclose(got, wanted, rtol=1e-6, atol=1e-300)


def test_every_rule_has_a_case():
    assert set(FORMS.values()) == set(solvers.RULES)


@pytest.mark.parametrize("text", FORMS)
def test_the_rule_applies_and_keeps_exact_values(text):
    _, answer, formula, fast = form(text)
    assert FORMS[text].name in answer.rules
    if "slogdet" not in text and "1j" not in text:
        given = [np.frompyfunc(Fraction, 1, 1)(np.round(each * 64) / 64) for each in (A[:3, :3], B[:3], x[:3], s[:3])]
        got = np.array(fast(*given), object)
        assert all(isinstance(each, Fraction) for each in got.flat)
        assert all(map(is_same, precise(got).flat, reference_value(formula, given, (3, 2, 3)).flat))


@pytest.mark.parametrize("text", FORMS)
def test_numpy_gives_what_the_function_gives(text):
    function, _, _, fast = form(text)
    for matrix in MATRICES.values():
        assert_close(fast(matrix, B, x, s), function(matrix, B, x, s))
    spoilt = A, put(B, (2, 0), np.inf), put(x, 5, np.nan), put(s, 1, np.nan)
    assert_close(fast(*spoilt), function(*spoilt))


@pytest.mark.parametrize("text", FORMS)
def test_torch_gives_it_too(text):
    for name in ("general", "graded", "defective"):
        given = MATRICES[name], B, x, s[[0, 2]]
        assert_close(in_torch(text)(*map(torch.tensor, given)).numpy(), form(text)[0](*given))


def test_octave_gives_it_too(tmp_path):
    cases = [(text, (A, B, x, s)) for text in list(FORMS)[3::4]]
    cases += [(PATH, (MATRICES[name], B, x, s)) for name in ("graded", "defective")]
    calls = [(form(text)[1], ", ".join(map(in_matlab, given))) for text, given in cases]
    for got, (text, given) in zip(in_octave(tmp_path, calls), cases, strict=True):
        assert not isinstance(got, str), got
        assert_close(got, with_eight_axes(form(text)[0](*given)))


@pytest.mark.parametrize("text", [PRODUCT, FROM_THE_LEFT, SWEEP, PATH])
def test_a_singular_matrix_raises(text):
    with pytest.raises(np.linalg.LinAlgError):
        form(text)[3](put(A, np.s_[:, 3], 0), B, x, put(s, 1, 0))


def test_a_weak_coupling_is_kept_and_a_row_of_zeros_costs_nothing(monkeypatch):
    function, _, _, fast = form(PATH)
    module, redone = fast.__globals__, []
    redo = module["redo_as_typed"]
    monkeypatch.setitem(module, "is_costly", lambda lost, _: len(lost) > 0)  # as on large inputs
    monkeypatch.setitem(module, "redo_as_typed", lambda *given: redone.append(len(given[1])) or redo(*given))
    weak = np.diag(np.arange(1.0, 8)) + 1e-18 * (A + A.T), B, np.eye(7)[0], s
    rows = put(A, np.s_[:, 3], 0)
    unused = rows.T @ rows, B, x @ rows, s[[0, 2]]
    for given in (weak, unused):
        assert_close(fast(*given), function(*given))
    assert redone[0] and not redone[1]


def test_shifts_have_the_typed_derivatives_at_repeated_eigenvalues():
    def typed(A, B, x, s):
        return torch.stack([torch.linalg.solve(A + a * torch.eye(7, dtype=A.dtype), x) for a in s])

    given = tuple(map(torch.tensor, (MATRICES["repeated eigenvalues"], B, x, s)))
    for place in (0, 2, 3):
        leaves = [each.clone().requires_grad_(at == place) for at, each in enumerate(given)]
        gradients = [torch.autograd.grad(f(*leaves).sin().sum(), leaves[place]) for f in (in_torch(PATH), typed)]
        torch.testing.assert_close(*gradients)
    direction = torch.tensor(A), *map(torch.ones_like, given[1:])
    torch.testing.assert_close(*(torch.func.jvp(f, given, direction)[1] for f in (in_torch(PATH), typed)))


def test_one_matrix_is_factorised_once_and_a_triangle_is_not_copied():
    def on_floats(text):
        return numpy_export.render(form(text)[1]).partition("\n\n\ndef fast")[2].split("\n\n\n")[0].split("else:")[0]

    assert on_floats(MANY_USES).count("lu_factors(") == 1
    assert "matrix_" not in on_floats(MANY_USES)
    assert "triangular_solve(A, " in on_floats(SWEEP)


def test_an_inverse_that_is_needed_whole_stays():
    function = function_of_lines("A, B, x, s", "M = inv(A) ;; return M * (M @ x)", NAMES)
    assert LU.name not in derived_answer(function, INPUTS, SIZES, tensors=False)[0].rules
