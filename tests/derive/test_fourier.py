"""Discrete Fourier transforms as sums, loops and matrices, against NumPy's FFT and the sums on floats."""

import math

import numpy as np
import pytest
from exported import torch_function
from forms import chosen, samples
from oracle import is_close

import identity_search
from identity_search.budget import Budget
from identity_search.emit.numpy import compile_export
from identity_search.ir.graph import postorder
from identity_search.ops.fourier import Fourier
from identity_search.read.lower import lower
from identity_search.verify.proof.prove import prove_result

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

INPUTS = {"x": "x[n]", "z": "z[n] complex", "X": "X[n,m]", "w": "w integer", "g": "g"}


def spectrum(term, frequencies="range(n)"):
    return f"[sum({term} for j in range(n)) for l in {frequencies}]"


def derived(text, names="x"):
    return chosen(text, *map(INPUTS.get, names))


def transforms_in(answer):
    return sum(isinstance(step.operation, Fourier) for step in postorder([answer.program]))


DFT = spectrum("x[j] * exp(-2j * pi * j * l / n)")
SINES = spectrum("x[j] * sin(2 * pi * j * l / n)")
PERIODOGRAM = f"array({spectrum('x[j] * cos(2 * pi * j * l / n)')})**2 + array({SINES})**2"
DCT = spectrum("x[j] * cos(pi * (j + 1 / 2) * l / n)")
PLANE = "exp(-2j * pi * (i * a / n + j * b / m)) * X[i, j] for i in range(n) for j in range(m)"


@pytest.mark.parametrize(
    ("text", "names", "count"),
    [
        (DFT, "x", 1),
        ("exp(2j * pi / n)**outer(arange(n), arange(n)) @ z / sqrt(n)", "z", 1),
        ("exp(-2j * pi * outer(arange(n), linspace(0, 1, n, endpoint=False))) @ x", "x", 1),
        (PERIODOGRAM, "x", 2),
        (DCT, "x", 2),
        (spectrum("z[j] * sin(-pi * (j + 1) * l / (n + 1))", "range(1, w)"), "zw", 1),
        (spectrum("x[j] * exp(-2j * pi * (j * l % n) / n)", "range(w)"), "xw", 1),
        (spectrum("x[j] * cos(2 * pi * (l * g / n) * (j / g) + x[l])"), "xg", 2),
        (f"[[sum({PLANE}) for b in range(m)] for a in range(n)]", "X", 2),
        (f"abs(array({DFT}))**2 @ x", "x", 1),
        ("[sum(x[j] * cos(2 * pi * j * l / n) for j in range(l)) for l in range(n)]", "x", 0),
        (spectrum("x[j] * cos(2 * j * l / n)"), "x", 0),
        (spectrum("x[j] * exp(2 * pi * j * l / n**2)"), "x", 0),
    ],
)
def test_a_transform_is_found_and_proved(text, names, count):
    answer = derived(text, names)
    assert transforms_in(answer) == count
    fast = compile_export(answer)
    for _, arguments, wanted in samples(answer, 6, ties=False):
        assert is_close(fast(*arguments), wanted)
    assert prove_result(lower(text, answer.signature), answer, answer.program, Budget()).holds


def test_the_other_sign_is_another_transform():
    verdict = identity_search.check(DFT, DFT.replace("-2j", "2j"), ["x[n]"])
    assert not verdict.equal


@pytest.mark.parametrize("n", [4096, 4099])
def test_a_tone_and_a_constant_need_no_fallback(n):
    """Nearly all their entries are 0, beside terms that are not."""
    for x in (np.cos(2 * np.pi * 5 * np.arange(n) / n), np.ones(n)):
        np.testing.assert_allclose(compile_export(derived(DFT))(x), np.fft.fft(x), atol=1e-9)
        np.testing.assert_allclose(compile_export(derived(PERIODOGRAM))(x), abs(np.fft.fft(x)) ** 2, atol=1e-6)
        cosines = np.fft.fft(x, 2 * n)[:n] * np.exp(-0.5j * np.pi * np.arange(n) / n)
        np.testing.assert_allclose(compile_export(derived(DCT))(x), cosines.real, atol=1e-9)


def test_a_huge_first_entry_does_not_round_the_sines():
    x = np.random.default_rng(0).normal(size=101)
    wanted, x[0] = -np.fft.fft(x).imag, 1e30
    np.testing.assert_allclose(compile_export(derived(SINES))(x), wanted, atol=1e-12)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("place", [0, 2])
def test_nan_and_inf_spread_as_typed(value, place):
    x, angles = np.arange(8.0), 2 * np.pi * np.outer(np.arange(8), np.arange(8)) / 8
    x[place] = value
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(compile_export(derived(SINES))(x), (np.sin(angles) * x).sum(1))


def test_the_gradient_of_a_periodogram():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    x, weights = torch.tensor(np.random.default_rng(0).normal(size=(2, 50)), requires_grad=True)
    sides = torch_function(derived(PERIODOGRAM))(x), torch.fft.fft(x).abs() ** 2
    torch.testing.assert_close(*(torch.autograd.grad(each @ weights.detach(), x)[0] for each in sides))


def test_a_loop_over_both_parts():
    def transform(x):
        n = len(x)
        result = np.zeros(n, complex)
        for k in range(n):
            real = imag = 0.0
            for t in range(n):
                real += x[t] * math.cos(2 * math.pi * t * k / n)
                imag -= x[t] * math.sin(2 * math.pi * t * k / n)
            result[k] = complex(real, imag)
        return result

    x = np.random.default_rng(0).normal(size=5000)
    fast = identity_search.find(transform, example=x)
    assert (fast.gain, fast.evidence) == ("order", "proved")
    np.testing.assert_allclose(fast(x), np.fft.fft(x), atol=1e-9)


def test_the_peak_of_half_a_spectrum_does_not_tie_with_its_mirror_image():
    fast = compile_export(derived(f"argmax(abs(array({DFT}))[:n // 2])"))
    fast.__globals__["HAS_FUNCTION"] = True  # so that a tie would raise
    x = np.random.default_rng(0).normal(size=1000)
    assert fast(x) == abs(np.fft.fft(x))[:500].argmax()


def test_the_peak_of_a_whole_spectrum_is_either_mirror_image():
    peak = identity_search.find("argmax(abs(exp(-2j * pi * outer(arange(n), arange(n)) / n) @ x))", ["x[n]"], jobs=1)
    assert peak(np.cos(2 * np.pi * 5 * np.arange(64) / 64)) in (5, 59)
