"""Linear recurrences whose state is several numbers: how they are read, and how their digits hold."""

import random
from fractions import Fraction

import numpy as np
import pytest
from readings import count_matching_calls, function_of_lines

import identity_search
from identity_search.emit.code.copying import copy_routines
from identity_search.ir.signature import Signature
from identity_search.read.source.function import Unreadable, read_function

SIGNATURE = Signature.parse(["x[n]", "X[n,d]", "A[d,d]", "p", "q"])
SIZES = [(1, 1), (2, 2), (3, 1), (5, 2), (4, 3)]
FILTER = (
    "y = np.zeros(n);; for t in range(n):;; > y[t] = x[t];; > if t > 0:;; >> y[t] += p * y[t - 1];; "
    "> if t > 1:;; >> y[t] += q * y[t - 2];; return y"
)
PAIR = "a, b = 0.0, 1.0;; y = [];; for v in x:;; > a, b = b, q * a + p * b + v;; > y.append(b);; return np.array(y)"


def function_with(body, parameters="x, X, A, p, q"):
    return function_of_lines(parameters, f"n = len(x);; {body}")


@pytest.mark.parametrize(
    "body",
    [
        FILTER,
        PAIR,
        "y = x.copy();; for t in range(n - 3, -1, -1):;; > y[t] += p * y[t + 1] + x[t] * y[t + 2];; return y",
        "y = x.copy();; for t in range(n):;; > y[t] += p * y[t - 1] + q * y[t - 2];; return y",
        "y = x.copy();; for t in range(n):;; > for k in range(min(t, len(A))):;; >> y[t] += A[0, k] * y[t - 1 - k];; "
        "return y",
        "Y = X.copy();; for c in range(len(A)):;; > for t in range(2, n):;; "
        ">> Y[t, c] += p * Y[t - 1, c] + A[c, c] * Y[t - 2, c];; return Y",
        "Y = X.copy();; for t in range(2, n):;; > Y[t] += A @ Y[t - 1] + q * Y[t - 2];; return Y",
        "u, v = x.copy(), np.ones(n);; for t in range(1, n):;; > v[t] = v[t - 1] - p * u[t - 1];; "
        "> u[t] += u[t - 1] + q * v[t];; return u * v",
        "h, s = X[0], 0.0;; for r in X[1:]:;; > h, s = A @ h + s * r, s + h @ r;; return s * h",
        "P = np.eye(len(A));; for r in X:;; > P = (A * r) @ P;; return P",
        "y = [p, q];; for t in range(2, n + 2):;; > y.append(x[t - 2] * y[-1] + y[t - 2]);; return np.array(y)",
        "return np.array([X[0] @ np.linalg.matrix_power(A, i) @ A for i in range(n)])",
    ],
)
def test_the_reading_gives_what_the_loop_gives(body):
    assert count_matching_calls(function_with(body), SIGNATURE, SIZES, random.Random(0)) >= len(SIZES) - 1


@pytest.mark.parametrize(
    "body",
    [
        "a, b = p, q;; for v in x:;; > a, b = b, a * b + v;; return b",
        "y = x.copy();; for t in range(2, n):;; > y[t] = y[t - 1] * y[t - 2];; return y",
        "y = x.copy();; for t in range(n):;; > y[t] += y[n - 1 - t];; return y",
        "y = [p, q];; for v in x:;; > y.append(y[-1] + v * len(y));; return np.array(y)",
        "y = z = [p, q];; s = 0;; for v in x:;; > y.append(y[-1] + y[-2]);; > z.append(v);; > s += y[-1];; return s",
    ],
)
def test_what_is_no_linear_recurrence_is_refused(body):
    with pytest.raises(Unreadable):
        read_function(function_with(body), SIGNATURE)


@pytest.mark.parametrize("text", ["recurrence(x, X)", "recurrence(A, X, x)", "recurrence(p, x)", "matrix_power(A, p)"])
def test_operands_that_do_not_fit_are_refused(text):
    with pytest.raises(identity_search.BadInput, match=r"recurrence takes|exponent of matrix_power"):
        identity_search.find(text, SIGNATURE.declarations)


def test_powers_times_a_thin_matrix_cost_a_product_each():
    identity = identity_search.find("[matrix_power(A, i) @ B for i in range(m)]", ["A[n,n]", "B[n,d]", "x[m]"])
    A, B = np.array([[Fraction(1, 2), 1], [3, 0]]), np.array([[1], [Fraction(2, 3)]])
    assert identity.cost == "O(n²·d·m)"
    assert np.array_equal(identity(A, B, np.ones(3, object)), [B, A @ B, A @ A @ B])


def test_integers_stay_exact_beyond_the_range_of_floats():
    impulse = np.eye(100, dtype=int)[0]
    assert identity_search.find("recurrence([1, 1], x)", ["x[n]"])(impulse)[-1] == 354_224_848_179_261_915_075


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("body", [FILTER, PAIR])
def test_an_export_meets_inf_and_nan_as_the_loop_does(body):
    function, names = function_with(body, "x, p, q"), {}
    exec(identity_search.find(function, ["x[n]", "p", "q"]).to_numpy(), names)
    x = np.ones(1600)
    for given in [(x, 1.0, 1.0), (np.where(np.arange(1600) == 70, np.nan, x), 0.0, 0.5)]:
        assert not np.isfinite(function(*given)[-1])
        assert np.allclose(names["fast"](*given), function(*given), equal_nan=True)


def test_a_rounded_coefficient_does_not_shift_a_slow_oscillation():
    body = "y = 0 * x;; for t in range(2, n):;; > y[t] = x[t] + 2 * y[t - 1] - y[t - 2] - p * y[t - 1];; return y"
    function, x = function_with(body, "x, p"), np.zeros(2000, np.float32)
    x[2] = 1
    identity = identity_search.find(function, example=(x, 0.1))
    with pytest.warns(UserWarning, match="rounding error of its coefficients"):
        long = np.pad(x, (0, 200_000))
        assert np.array_equal(identity(long, 1e-3), function(long, 1e-3))


def routine(folder):
    names = {}
    parts = sorted(copy_routines(folder, ["run_recurrence"]), key=lambda each: not each.is_import)
    exec("\n".join(each.source for each in parts), names)
    return names["run_recurrence"]


def by_steps(a, b, start):
    rows = [start[0]]
    for step, term in enumerate(b):
        rows.append(a[step % len(a)] @ rows[-1] + term)
    return np.array(rows)


HARD = {
    "a double root near 1": (np.array([[[2 * 0.9999, -(0.9999**2)], [1, 0]]]), [1, 0]),
    "a triple root": (np.array([[[3 * 0.99, -3 * 0.99**2, 0.99**3], [1, 0, 0], [0, 1, 0]]]), [1, 0, 0]),
    "a power that overflows": (np.array([[[2, 0], [0, 0.5]]]), [0, 1]),
    "a damped rotation": (np.array([[[0.8, 0.5], [-0.5, 0.8]]]), [1, 1]),
    "varying matrices": (np.random.default_rng(0).normal(0, 0.5, (9001, 2, 2)), [1, 1]),
}


@pytest.mark.filterwarnings("ignore:the fast form")
@pytest.mark.parametrize("folder", ["arrays", "tensors"])
@pytest.mark.parametrize("case", HARD)
def test_long_runs_keep_the_digits_of_the_loop(case, folder):
    convert = np.asarray if folder == "arrays" else pytest.importorskip("torch").tensor
    (a, driven), rng = HARD[case], np.random.default_rng(1)
    b, start = rng.random((9001, len(driven))) * driven, np.array([driven], float)
    got = routine(folder)(*map(convert, (a, b, start)), len(b) + 1, 2, 0, "", 0)
    wanted = by_steps(*(x.astype(np.longdouble) for x in (a, b, start)))
    assert np.allclose(np.asarray(got), wanted, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("steps", [9, 1100])
def test_torch_has_gradients_and_runs_under_vmap_and_a_compiler(steps):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    run, rng = routine("tensors"), np.random.default_rng(0)
    a, b = (torch.tensor(x, requires_grad=True) for x in (np.array([[1.2, -0.5]]), rng.normal(size=(steps, 2))))

    def filtered(a, b):
        return run(a, b, None, len(b), 1, 0, "", 0)

    wanted = routine("arrays")(a.detach().numpy(), b.detach().numpy(), None, steps, 1, 0, "", 0)
    assert torch.autograd.gradcheck(filtered, (a, b), fast_mode=True)
    assert np.allclose(torch.vmap(filtered, (None, 1), 1)(a, b).detach(), wanted)
    if steps < 100:  # tracing takes long
        assert np.allclose(torch.compile(filtered, backend="eager", fullgraph=True)(a, b).detach(), wanted)
