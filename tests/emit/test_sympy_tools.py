"""SymPy's own tools on the SymPy export: lambdify, pickle, printing and derivatives."""

import copy
import pickle
import runpy
import subprocess
import sys
from dataclasses import replace

import mpmath
import numpy as np
import pytest
import sympy as sp
from answers import derived
from exported import lambdified, substituted
from forms import chosen, samples
from handmade import handmade
from oracle import is_close
from paths import ROOT

import identity_search
from identity_search.emit import sympy
from identity_search.store import result_file

RESULTS = ROOT / "results"
X = np.array([3.0, -1, 4, 1, 5])


def stored(name):
    return result_file.load(RESULTS / f"{name}.json")


@pytest.mark.parametrize("name", sorted(path.stem for path in RESULTS.glob("*.json")))
def test_each_result_of_the_gallery_lambdifies_after_a_pickle(name):
    answer = stored(name)
    expression = sympy.expression(answer)
    unpickled = pickle.loads(pickle.dumps(expression))
    assert unpickled == expression == copy.deepcopy(expression)
    for values, _, wanted in samples(answer, 1, largest=max(4, *answer.minimum)):
        assert is_close(lambdified(unpickled, values), wanted)
    symbols = {each.name for each in expression.free_symbols if isinstance(each, sp.Symbol)}
    assert symbols and symbols <= set(values)


@pytest.mark.parametrize("modules", ["numpy", "math", "mpmath"])
@pytest.mark.parametrize("name", ["gini", "max_drawdown", "factor_likelihood", "rolling_median"])
def test_other_modules_and_printers(name, modules):
    answer = stored(name)
    expression = sympy.expression(answer)
    [(values, _, wanted)] = samples(answer, 1, largest=4)
    assert is_close(lambdified(expression, values, modules), wanted)
    assert r"\sum" in sp.latex(expression) or "Sum(" not in str(expression)


def test_a_pickle_of_the_module_opens_in_a_process_without_this_package(tmp_path):
    (tmp_path / "exported.py").write_text(sympy.render(stored("rolling_median")), encoding="utf-8")
    pickled = pickle.dumps(runpy.run_path(tmp_path / "exported.py")["expression"])
    script = """
import pickle, sys, sympy as sp
sys.modules["identity_search"] = None
expression = pickle.load(sys.stdin.buffer)
from exported import expression as imported
assert pickle.loads(pickle.dumps(imported)) == expression
print(sp.lambdify([sp.IndexedBase("x"), *sp.symbols("n w")], expression, "math")([3, -1, 4, 1, 5], 5, 3))
"""
    done = subprocess.run([sys.executable, "-c", script], input=pickled, cwd=tmp_path, capture_output=True)
    assert done.stdout.strip() == b"[3, 1, 4]", done.stderr


def test_a_shallow_polynomial_has_only_classes_of_sympy():
    expression = sympy.expression(stored("hsic"))
    assert {type(each).__module__.split(".")[0] for each in sp.preorder_traversal(expression)} == {"sympy"}


def test_thirty_nested_sums_read_each_entry_thirty_times():
    reads = []

    class Counted(np.ndarray):
        def __getitem__(self, place):
            reads.append(place)
            assert len(reads) <= 30 * self.size
            return super().__getitem__(place)

    A = np.random.default_rng(0).random((3, 3))
    expression = sympy.expression(derived("sum(chain([A, A.T], k))", "A[n,m]", k=30))
    found = lambdified(expression, {"A": A.view(Counted), "n": 3, "m": 3})
    assert found == pytest.approx(np.linalg.matrix_power(A @ A.T, 15).sum())


def test_an_empty_result_keeps_its_shape():
    expression = sympy.expression(
        chosen("[[sum(x[i:i + w]) * a for a in x] for i in range(n - w + 1)]", "x[n]", "w integer")
    )
    assert lambdified(expression, {"x": X, "n": 5, "w": 6}).shape == (0, 5)
    assert expression.subs({"n": 5, "w": 6}).doit().shape == (0, 5)


def test_several_results_are_a_tuple():
    both = sympy.expression(replace(handmade("count"), others=(handmade("mean"),)))
    assert lambdified(pickle.loads(pickle.dumps(both)), {"x": [-1, 1, 3], "n": 3}) == (2, 8)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("sum(log(a) * b for a in x for b in x if a > 0)", np.log(60) * 12),
        ("sum(x[i + 1] for i in range(n) if i + 1 < n and x[i + 1] > 0)", 10),
        ("sum(x) * ((44 + n) // 49)", 12),
        ("sum(cbrt(x))", np.cbrt(X).sum()),
        ("argmax(x) + prod(x)", -56),
    ],
)
def test_traps_of_sympys_own_classes(text, wanted):
    expression = sympy.expression(chosen(text, "x[n]"))
    assert lambdified(expression, {"x": X, "n": 5}) == pytest.approx(wanted)
    assert float(substituted(expression, {"x": X.astype(int).tolist(), "n": 5})) == pytest.approx(wanted)


def test_an_input_does_not_hide_the_constant_of_its_name():
    expression = sympy.expression(chosen("sum(x) * exp(1)", "x[e]"))
    assert lambdified(expression, {"x": X, "e": 5}) == pytest.approx(12 * np.e)
    assert substituted(expression, {"x": [1, 2], "e": 2}) == 3 * sp.E


def test_missing_values_are_seen():
    def count(x):
        return sum(1.0 for a in x for b in x if not np.isnan(a))

    expression = identity_search.find(count, ["x[n]"], jobs=1, method="derive").to_sympy()
    assert lambdified(expression, {"x": np.array([1, np.nan, 2]), "n": 3}) == 6


def test_pinv_of_floats_has_a_cut_off():
    A = np.outer([0.1, 0.7, 0.3], [0.3, 1.1])
    expression = sympy.expression(chosen("pinv(A)", "A[n,m]"))
    assert is_close(lambdified(expression, {"A": A, "n": 3, "m": 2}), np.linalg.pinv(A))


def test_mpmath_keeps_its_digits_through_an_inverse():
    expression = sympy.expression(chosen("trace(inv(A))", "A[n,n]"))
    with mpmath.workdps(40):
        found = lambdified(expression, {"A": np.array(mpmath.matrix([[2, 1], [1, 4]]).tolist()), "n": 2}, "mpmath")
        assert abs(found - mpmath.mpf(6) / 7) < 1e-38


def test_derivatives_of_an_array_with_a_guard():
    expression = sympy.expression(chosen("[sum(s**3 * b for b in x if b < a) for a in x]", "x[n]", "s"))
    found = lambdified(sp.diff(expression, sp.Symbol("s")), {"x": X, "n": 5, "s": 2.0})
    assert found.tolist() == [12 * X[a > X].sum() for a in X]


@pytest.mark.parametrize("name", ["sum_ab-6", "rbm1-3"])
def test_the_derivative_by_an_entry(name):
    expression, sizes = sympy.expression(stored(name)), {"n": 2, "m": 1}
    entry = sp.IndexedBase("A")[1, 0] if name == "sum_ab-6" else sp.IndexedBase("x")[1]
    wanted = expression.subs(sizes).doit().diff(entry)
    assert wanted != 0 and sp.expand(expression.diff(entry).subs(sizes).doit() - wanted) == 0
