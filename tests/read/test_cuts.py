"""Results whose lengths are quotients, in every export and through a result file."""

import numpy as np
import pytest
from exported import in_matlab, in_octave, substituted, torch_function, with_eight_axes
from forms import chosen

from identity_search.emit import sympy
from identity_search.emit.numpy import compile_export
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower
from identity_search.read.printing import formula_text
from identity_search.store import result_file

CASES = {
    "exp(-2j * pi * outer(arange(n // 2 + 1), arange(n)) / n) @ x": np.fft.rfft,
    "[x[2 * i] - x[2 * i + 1] for i in range(n // 2)]": lambda x: x[:-1:2] - x[1::2],
    "cumsum(x)[::-2]": lambda x: x.cumsum()[::-2],
    "outer(x, x)[:n - n // 3, :(n + 1) // 2]": lambda x: np.outer(x[: len(x) - len(x) // 3], x[: (len(x) + 1) // 2]),
}
VECTORS = [np.random.default_rng(n).normal(size=n) for n in (1, 2, 5, 6)]


@pytest.mark.parametrize("text", CASES)
def test_python_and_sympy(text):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    answer = result_file.parse(result_file.render(chosen(text, "x[n]")), "saved")
    on_arrays, on_tensors = compile_export(answer), torch_function(answer)
    for x in VECTORS:
        for got in (on_arrays(x), on_tensors(torch.tensor(x)).numpy()):
            np.testing.assert_allclose(got, CASES[text](x), atol=1e-12, strict=True)
    got = substituted(sympy.expression(answer), {"n": 3, "x": [1, 2, 4]})
    np.testing.assert_allclose(np.array(got, complex), CASES[text](np.array([1.0, 2, 4])), atol=1e-12)


def test_matlab(tmp_path):
    x = VECTORS[2]
    results = in_octave(tmp_path, [(chosen(text, "x[n]"), in_matlab(x)) for text in CASES])
    for got, reference in zip(results, CASES.values(), strict=True):
        np.testing.assert_allclose(got, with_eight_axes(reference(x)), atol=1e-12, strict=True)


@pytest.mark.parametrize("text", CASES)
def test_the_printed_formula_has_the_same_shape(text):
    formula = lower(text, Signature.parse(["x[n]"]))
    assert lower(formula_text(formula), formula.signature).signature == formula.signature
