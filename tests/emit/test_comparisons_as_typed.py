"""Comparisons fall as they do in the typed code, and kernels over drifting keys keep their digits."""

import itertools
import math
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from exported import in_matlab, in_octave, torch_function
from programs import answer_of

import identity_search
from identity_search.budget import Budget
from identity_search.derive.choice import Chooser
from identity_search.emit.code.copying import copy_routines
from identity_search.emit.numpy import compile_export
from identity_search.ir.inequalities import TESTS
from identity_search.ir.signature import Signature
from identity_search.plan.stored_entries import cost_of
from identity_search.read.lower import lower
from identity_search.read.source.function import read_function
from identity_search.verify.proof.prove import prove_result

SIGNATURE = Signature.parse(["x[n]", "w[n]", "h"])
SORTED = [
    "abs(a - b) <= 0.3",
    "0 <= a - b < 0.3",
    "abs(a - b) / h < 1",
    "(a - b)**2 < 0.3**2",
    "a > b + 0.1",
    "a - b == 0.1",
    "a / b >= 3",
    "a * (b / 0.1) > 3",
    "abs(a - b) > 0.1 * a",
    "floor(a / 0.1) == floor(b / 0.1)",
    "a // 0.1 == b // 0.1",
    "a % 0.3 < b % 0.3",
]
KERNELS = [
    "(1 - (abs(a - b) / 5)**3)**3 if abs(a - b) / 5 < 1 else 0",
    "max(0, 1 - abs(a - b) / 5)",
    "max(0, 1 - ((a - b) / h)**2)",
    "exp(-(a - b) / 10) if 0 <= a - b < 30 else 0",
    "exp(-h * (a - b)) if b < a else 0",
]


@cache
def derived(term):
    """With no filter, so that nothing is repaired."""
    formula = lower(f"[sum(v * ({term}) for b, v in zip(x, w)) for a in x]", SIGNATURE)
    form = Chooser(formula, (10**5,), Budget()).derive()
    assert not formula.cost.is_within(cost_of(SIGNATURE, form.program))
    return answer_of(formula.signature, [], form.minimum, program=form.program)


def by_loops(term, x, w, h):
    test = eval(f"lambda a, b, h: {term}", {"floor": np.floor, "exp": np.exp})
    with np.errstate(all="ignore"):
        return np.array([sum(v * test(a, b, h) for b, v in zip(x, w, strict=True)) for a in x])


def tenths(dtype, h):
    rng = np.random.default_rng(0)
    return (rng.integers(-12, 22, 60) / 10).astype(dtype), rng.integers(1, 9, 60).astype(dtype), dtype(h)


def stamps(dtype):
    rng = np.random.default_rng(0)
    start = 1.7e9 if dtype is np.float64 else 1e5
    return rng.permutation(start + np.cumsum(rng.exponential(3, 70))).astype(dtype), rng.random(70, dtype), dtype(3)


def samples(term):
    """The arguments, and the relative error allowed."""
    if term in KERNELS:
        return [(stamps(np.float64), 1e-12), (stamps(np.float32), 1e-4)]
    return [(tenths(np.float64, 0.3), 0), (tenths(np.float32, 0.3), 0), (tenths(np.float64, -0.3), 0)]


@pytest.mark.parametrize("term", SORTED + KERNELS)
def test_numpy_and_torch_give_what_loops_give(term):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    on_arrays, on_tensors = compile_export(derived(term)), torch_function(derived(term))
    for arguments, tolerance in samples(term):
        wanted = by_loops(term, *arguments)
        np.testing.assert_allclose(on_arrays(*arguments), wanted, tolerance)
        np.testing.assert_allclose(on_tensors(*map(torch.tensor, arguments)), wanted, tolerance)


def test_matlab_gives_what_loops_give(tmp_path):
    cases = [(term, *sample) for term in SORTED + KERNELS for sample in samples(term)[:2]]
    kinds = {"float64": "double", "float32": "single"}
    calls = [
        (derived(term), ", ".join(in_matlab(np.array(x, float), kinds[x.dtype.name]) for x in arguments))
        for term, arguments, _ in cases
    ]
    for got, (term, arguments, tolerance) in zip(in_octave(tmp_path, calls), cases, strict=True):
        np.testing.assert_allclose(np.ravel(got), by_loops(term, *arguments), tolerance, err_msg=term)


@pytest.mark.parametrize("term", [SORTED[0], KERNELS[0]])
def test_vmap_needs_no_branch(term):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    (x, w, h), tolerance = samples(term)[0]
    got = torch.vmap(torch_function(derived(term)), (0, None, None))(*map(torch.tensor, (np.stack([x, -x]), w, h)))
    np.testing.assert_allclose(got, [by_loops(term, each, w, h) for each in (x, -x)], tolerance)


def test_a_decay_by_position_is_taken_about_the_first_key():
    formula = lower("[sum(w[j] * exp(-(x[i] - x[j]) / h) for j in range(i)) for i in range(n)]", SIGNATURE)
    program = Chooser(formula, (10**5,), Budget()).derive().program
    x, w, h = stamps(np.float64)
    x.sort()
    got = compile_export(answer_of(formula.signature, [], (1,), program=program))(x, w, h)
    np.testing.assert_allclose(got, np.tril(np.exp(-(x[:, None] - x) / h), -1) @ w, 1e-12)


@pytest.mark.parametrize("term", ["abs(a - b) <= h", "abs(a - b) / h < 1"])
def test_float32_keys_decide_beside_a_python_float_and_wider_weights(term):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    x, w, _ = tenths(np.float32, 0)
    w, wanted = w.astype(float), by_loops(term, x, w, 0.3)
    assert np.array_equal(compile_export(derived(term))(x, w, 0.3), wanted)
    assert np.array_equal(torch_function(derived(term))(torch.tensor(x), torch.tensor(w), 0.3), wanted)


@pytest.mark.parametrize("term", ["a / b >= 3", "1 / h if abs(a - b) / h < 1 else 0", KERNELS[3]])
def test_the_program_is_proved_for_its_own_formula_only(term):
    def is_proved(text):
        formula, answer = lower(f"[sum(v * ({text}) for b, v in zip(x, w)) for a in x]", SIGNATURE), derived(term)
        return prove_result(formula, answer, answer.program, Budget()).holds

    assert is_proved(term)
    assert not is_proved(term.replace("3", "4").replace("< 1", "< 2"))


def test_fractions_stay_exact():
    x = np.array([Fraction(k, 10) for k in range(12)])
    got = compile_export(derived("abs(a - b) <= 0.3"))(x, x, Fraction(1))
    assert list(got) == [sum(b for b in x if abs(a - b) <= Fraction(3, 10)) for a in x]


@pytest.mark.parametrize("sign", ["<", "<=", ">", ">="])
@pytest.mark.parametrize("function", ["subtract", "multiply", "divide", "square"])
def test_a_threshold_parts_all_floats_as_the_test_does(function, sign):
    """Against every float16 from 2⁻⁸ to 2⁸, with both signs."""
    scope, rng = {}, np.random.default_rng(0)
    exec("\n".join(each.source for each in copy_routines("arrays", [f"{function}_threshold"])), scope)
    floats = np.arange(*np.float16([2**-8, 2**8]).view(np.uint16), dtype=np.uint16).view(np.float16)
    bounds, operands = rng.choice(floats[abs(np.log2(floats)) < 3], (2, 100, 1))
    if function == "subtract":
        operands[::2] = -np.nextafter(bounds, operands)[::2]
    u = floats if function == "square" else np.concatenate([floats, -floats, np.float16([0])])
    value = u * u if function == "square" else getattr(np, function)(u, operands)
    threshold = scope[f"{function}_threshold"](sign, bounds, operands)
    assert np.array_equal(TESTS[sign](u, threshold), TESTS[sign](value, bounds))


def test_a_nan_fails_each_test_as_typed():
    def tests(x, y):
        return 1 * (x >= y) + 2 * ~(x < y) + 4 * ~(x <= y) + np.where(x < y, 8, 16) + np.where(x >= y, 32, 64)

    x, y = np.array(list(itertools.product([0, 1, math.nan], repeat=2))).T
    signature = Signature.parse(["x[n]", "y[n]"])
    formula = lower(read_function(tests, signature).text, signature)
    program = Chooser(formula, (100,), Budget()).derive().program
    assert np.array_equal(compile_export(answer_of(formula.signature, [], (1,), program=program))(x, y), tests(x, y))


def test_the_text_of_a_reading_keeps_what_is_under_a_jump():
    def bins(x):
        return np.floor(x / 0.1 + 0.1 + 0.2) + x / 0.1

    text = read_function(bins, Signature.parse(["x[n]"])).text
    assert "floor(x[i] / 0.1 + 0.1 + 0.2) + 10 * x[i]" in text


def test_a_share_of_a_size_is_what_floats_give():
    def split(x):
        return x[: int(0.7 * len(x))].sum() * math.ceil(len(x) * 0.1)

    signature = Signature.parse(["x[n]"])
    formula = lower(read_function(split, signature).text, signature)
    program = Chooser(formula, (100,), Budget()).derive().program
    fast = compile_export(answer_of(formula.signature, [], (1,), program=program))
    assert (
        [fast(np.ones(n)) for n in (30, 90, 91)]
        == [21 * 3, 62 * 9, 63 * 10]
        == [split(np.ones(n)) for n in (30, 90, 91)]
    )


@pytest.mark.parametrize(
    "formula", ["y / (abs(1e-12 + x - x) + 1e-12)", "y * np.array([floor(sum(x < a) * 0.1 / 0.1) for a in x])"]
)
def test_rounding_that_was_typed_is_no_fault_of_the_answer(formula):
    x, y = np.random.default_rng(0).normal(size=(2, 50))
    wanted = eval(formula, {"np": np, "floor": np.floor, "x": x, "y": y})
    np.testing.assert_allclose(identity_search.find(formula, ["x[n]", "y[n]"], jobs=1)(x, y), wanted, 1e-12)
