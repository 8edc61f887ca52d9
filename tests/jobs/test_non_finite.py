"""nan and inf as entries of a result: in the reading, the evidence, the result file and every export."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from exported import in_matlab, in_octave, substituted, torch_function
from readings import function_of_lines

import identity_search
from identity_search.emit import sympy
from identity_search.emit.numpy import compile_export
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower
from identity_search.read.source.function import read_function
from identity_search.store import result_file
from identity_search.verify.oracles.reference import reference_value
from identity_search.verify.precise.number import to_floats

X = np.array([3.0, 1, 4, 1, 5])
TEXT = "[nan if i == 0 else {} if x[i] > 4 else sum(x[:i]) / i for i in range(n)]"
FILLINGS = {"inf": np.inf, "-inf": -np.inf}


@cache
def answer_with(filling):
    return result_file.parse(
        identity_search.find(TEXT.format(filling), ["x[n]"], jobs=1, method="derive").to_json(), "a test"
    )


def is_expected(found, filling):
    return np.allclose(np.array(found, float).ravel(), [np.nan, 3, 2, 8 / 3, FILLINGS[filling]], equal_nan=True)


@pytest.mark.parametrize(
    "body",
    [
        "out = np.full(n, np.nan) ;; for i in range(w - 1, n): ;; > out[i] = x[i - w + 1:i + 1].mean() ;; return out",
        "s = np.full_like(x, np.nan) ;; for i in range(w, n): ;; > s[i] = x[i - w:i].std() ;; return (x - 1) / s",
        "return np.concatenate([np.full(w - 1, np.nan), [x[i:i + w].sum() for i in range(n - w + 1)]])",
        "return [max((b for b in x if b < a), default=-np.inf) for a in x]",
        "import math ;; return [math.nan if i == 0 else float('inf') if x[i] > 3 else x[i - 1] for i in range(n)]",
        "return 1 / x[0] if x.sum() < 0 else np.nan",
    ],
)
def test_the_reading_and_its_text_have_them_in_their_places(body):
    function, signature = function_of_lines("x, w", f"n = len(x) ;; {body}"), Signature.parse(["x[n]", "w integer"])
    formula = read_function(function, signature)
    for each in (formula, lower(formula.text, signature)):
        assert np.allclose(to_floats(reference_value(each, [X], (5, 2))), function(X, 2), equal_nan=True)


@pytest.mark.parametrize("filling", FILLINGS)
def test_numpy_and_sympy(filling):
    answer = answer_with(filling)
    fast = compile_export(answer)
    assert is_expected(fast(X), filling) and is_expected(fast(X.astype(int)), filling)
    assert fast(X.astype(np.float32)).dtype == np.float32
    assert fast(np.array([Fraction(each) for each in X]))[3] == Fraction(8, 3)
    assert is_expected(substituted(sympy.expression(answer), {"n": 5, "x": X.astype(int).tolist()}), filling)


def test_torch_has_a_finite_gradient():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    x = torch.tensor(X, requires_grad=True)
    found = torch_function(answer_with("-inf"))(x)
    assert is_expected(found.tolist(), "-inf")
    assert torch.autograd.grad(found.sum(), x)[0].tolist() == pytest.approx([11 / 6, 5 / 6, 1 / 3, 0, 0])


def test_matlab_in_octave(tmp_path):
    found = in_octave(tmp_path, [(answer_with(each), in_matlab(X, "double")) for each in FILLINGS])
    assert all(map(is_expected, found, FILLINGS))


@pytest.mark.parametrize(
    ("first", "second", "are_equal"),
    [("nan", "np.nan", True), ("nan", "0", False), ("0", "nan", False), ("inf", "-inf", False), ("nan", "inf", False)],
)
def test_check_tells_them_apart(first, second, are_equal):
    verdict = identity_search.check(
        f"[{first} if i < 1 else sum(x[:i]) for i in range(n)]",
        f"[sum(x) - sum(x[i:]) if i > 0 else {second} for i in range(n)]",
        ["x[n]"],
    )
    assert bool(verdict) == are_equal


def test_a_nan_that_the_function_skips_is_told_from_one_that_it_names():
    function = function_of_lines("x", "return np.array([np.nan if i < 1 else max(x[:i]) for i in range(len(x))])")
    module = {}
    exec(identity_search.find(function, ["x[n]"], jobs=1, method="derive").to_numpy(), module)
    assert np.array_equal(module["fast"](X), function(X), equal_nan=True)
    with pytest.raises(ValueError, match="holds nan"):
        module["fast"](np.array([1, np.nan, 2]))
