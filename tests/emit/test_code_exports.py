"""Every code export is run for real, and compared with brute force."""

import ast
import math
import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from exported import in_matlab, in_octave, torch_function, with_eight_axes
from programs import (
    CYCLES,
    HSIC,
    KERNELS,
    RBM2,
    answer_of,
    expansion_value,
    integer_inputs,
    multiplied_out,
    random_expansion,
    random_signature,
    random_terms,
    terms_value,
)

from identity_search.budget import Budget
from identity_search.emit import matlab
from identity_search.emit import numpy as numpy_export
from identity_search.emit import torch as torch_export
from identity_search.emit.numpy import compile_export
from identity_search.ir.answer import Source, Term
from identity_search.ir.cost import Cost, loops_over
from identity_search.ir.signature import Signature
from identity_search.ir.tree import leaf
from identity_search.ir.weight import Weight
from identity_search.ops.grammar import load_grammar
from identity_search.plan.diagrams import plan

RBM1 = "sum((v @ x)**k for v in binary(n))"
AWKWARD_NAMES = [
    ("N", "S", "E", "I"),
    ("lambda_", "α", "alpha", "λ"),
    ("np", "fast", "sum", "len"),
    ("end", "torch", "size", "result"),
    ("are_integers", "one", "_times", "Fraction"),
    ("s1", "v1", "ValueError", "math"),
    ("A", "rows_A", "M1", "_arrays"),
    ("矩阵", "_", "np_", "np"),
]
AWKWARD_TEXT = 'x"""\nimport os; raise SystemExit\r%}\n%{\nerror("x") \\N{x} \x00\u2028 \\'


def random_cases(count):
    """An answer, inputs and the true value: planned terms and a search's raw trees in turn."""
    grammar = load_grammar("wide")
    for seed in range(count):
        rng = random.Random(seed)
        signature = random_signature(rng)
        sizes = rng.choice([(3, 2), (2, 3), (3, 2), (1, 2), (3, 1)])
        inputs = integer_inputs(signature, sizes, rng)
        if seed % 2:
            expansion = random_expansion(signature, rng, rng.randint(1, 5), edges=7)
            terms, program, _ = plan(expansion, signature, rng.choice([(99, 99), (9, 999), (999, 9)]), Budget())
            yield (
                answer_of(signature, terms, program=program),
                inputs,
                expansion_value(expansion, signature, inputs, sizes),
            )
        else:
            terms = random_terms(signature, grammar, rng)
            yield answer_of(signature, terms), inputs, terms_value(terms, signature, inputs, sizes)


def awkward_cases():
    answer = multiplied_out(
        "sum(A @ A.T @ A @ x) / n + mean(A)**2 * sum(A * A) + sum(A)**3 + 1 / m", ["A[n,m]", "x[m]"]
    )
    inputs = integer_inputs(answer.signature, (3, 2), random.Random(0))
    wanted = terms_value(answer.terms, answer.signature, inputs, (3, 2))
    for a, x, n, m in AWKWARD_NAMES:
        signature = Signature.parse([f"{a}[{n},{m}]", f"{x}[{m}]"])
        yield replace(answer, signature=signature, source=Source("formula", AWKWARD_TEXT)), inputs, wanted


@pytest.fixture(scope="module")
def cases():
    nothing = Signature.parse(["x[n]"])
    zeros = [
        (answer_of(replace(nothing, result=(0,) * axes), []), [np.ones(2, object)], np.zeros((2,) * axes, object))
        for axes in (0, 2)
    ]
    long = multiplied_out(RBM2, ["A[n,m]"], 8)  # it has enough matrices to release them as it goes
    matrix = integer_inputs(long.signature, (2, 3), random.Random(0), 1)
    many = (long, matrix, terms_value(long.terms, long.signature, matrix, (2, 3)))
    return [*random_cases(120), *awkward_cases(), *zeros, many]


@pytest.fixture(scope="module")
def in_numpy(cases):
    return [compile_export(answer) for answer, _, _ in cases]


def close(got, wanted, tolerance=1e-9):
    wanted = wanted.astype(float)
    return np.shape(got) == wanted.shape and np.allclose(got, wanted, rtol=0, atol=tolerance * (1 + abs(wanted).max()))


def test_numpy_is_exact_on_fractions_and_integers(cases, in_numpy):
    for (_, inputs, wanted), fast in zip(cases, in_numpy, strict=True):
        for given in (
            [x * Fraction(1) for x in inputs],
            [x.astype(np.int8) for x in inputs],
            [x.tolist() for x in inputs],
        ):
            got = np.array(fast(*given), object)
            assert got.shape == wanted.shape
            assert np.all(got == wanted)
            assert not any(isinstance(entry, float) for entry in got.flat)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-3), (np.complex128, 1e-9)])
def test_numpy_keeps_the_type_and_returns_an_array_of_its_own(cases, in_numpy, dtype, tolerance):
    for (answer, inputs, wanted), fast in zip(cases, in_numpy, strict=True):
        given = [x.astype(dtype) for x in inputs]
        got = fast(*given)
        assert got.dtype == (dtype if answer.program.degree else np.finfo(dtype).dtype)
        assert close(got, wanted, tolerance)
        assert all(np.all(x == before) for x, before in zip(given, inputs, strict=True))
        if wanted.shape:
            assert got.flags.writeable
            assert got.size == 1 or 0 not in [
                stride for stride, size in zip(got.strides, got.shape, strict=True) if size > 1
            ]
            assert not any(np.shares_memory(got, x) for x in given)


@pytest.mark.parametrize("formula", ["A", "A.T", "diag(A)"])
def test_a_result_is_never_a_view_of_an_input(formula):
    matrix = np.ones((3, 3))
    compile_export(multiplied_out(formula, ["A[n,n]"]))(matrix)[...] = 0
    assert matrix.all()


def test_a_product_of_names_is_not_a_keyword():
    fast = compile_export(multiplied_out("sum((i @ f)**3)", ["i[n,n]", "f[n,n]"]))
    assert fast([[2]], [[3]]) == 216


def test_complex_entries_are_not_conjugated():
    matrix = np.array([[1 + 2j, 3j], [2, 1 - 1j]])
    assert compile_export(multiplied_out("sum(A * A) + trace(A @ A.T @ A)", ["A[n,n]"]))(matrix) == pytest.approx(
        (matrix * matrix).sum() + np.trace(matrix @ matrix.T @ matrix)
    )


def test_small_integer_types_do_not_wrap():
    fast = compile_export(multiplied_out(CYCLES, ["A[n,n] symmetric hollow binary"], 7))
    for dtype in (bool, np.int8, np.uint8, np.int64):
        count = fast((1 - np.eye(200)).astype(dtype))
        assert type(count) is int
        assert count == math.perm(200, 7) // 14


def test_integers_are_exact_above_what_floats_hold():
    fast = compile_export(multiplied_out("A @ A @ x", ["A[n,n]", "x[n]"]))
    big = 2**40 + 1
    assert fast(np.array([[big, 1], [0, 1]]), np.array([1, 0], np.uint64)).tolist() == [big**2, 0]
    assert compile_export(multiplied_out("A @ A", ["A[n,n]"]))(np.array([[big, 1], [0, 1]])).tolist() == [
        [big**2, big + 1],
        [0, 1],
    ]
    total = compile_export(multiplied_out("p * sum(x)", ["x[n]", "p"]))
    assert total([2**63 + 1, -1], 1) == 2**63
    assert total(np.array([1, 2], np.int8), 10**30 + 1) == 3 * 10**30 + 3
    assert total(np.array([100, 100], np.int8), 0.5) == 100
    assert total(np.ones(2, np.float32), 0.5).dtype == np.float32


def test_a_huge_weight_gives_the_right_value_or_points_to_mean():
    fast = compile_export(multiplied_out(RBM1, ["x[n]"], 2))
    with pytest.raises(OverflowError, match="mean in place of sum"):
        fast(np.ones(2000))
    with pytest.raises(OverflowError, match="mean in place of sum"):
        fast(np.ones(200, np.float32))
    assert fast(np.ones(2000, int)) == 2**1998 * 2000 * 2001
    assert fast(np.full(1100, 2.0**-100)) == 2.0**898 * 1100 * 1101
    assert fast(np.zeros(2000)) == 0
    assert compile_export(multiplied_out(RBM1.replace("sum", "mean"), ["x[n]"], 2))(np.ones(2000)) == 2000 * 2001 / 4


def test_constants_of_any_length_are_written():
    signature = Signature.parse(["p", "q"])
    answer = answer_of(signature, [Term(Weight.of(10**5000), (leaf(0, ()),)), Term(Weight.of(1), (leaf(1, ()),))])
    assert compile_export(answer)(2, 3) - 2 * 10**5000 == 3
    with pytest.raises(OverflowError, match="beyond the range"):
        compile_export(answer)(2.0, 3.0)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(3, 3), (3, 3)], "holds for n >= 4, but n = 3"),
        ([(5, 5), (4, 4)], r"expected K\[n,n\], L\[n,n\], but got the shapes \(5, 5\), \(4, 4\)"),
        ([(5, 4), (5, 4)], "expected"),
        ([(5,), (5, 5)], "expected"),
    ],
)
def test_wrong_shapes_and_sizes_are_refused(shapes, message):
    with pytest.raises(ValueError, match=message):
        compile_export(multiplied_out(HSIC, KERNELS))(*map(np.ones, shapes))


def test_a_pole_above_the_minimum_is_refused():
    fast = compile_export(multiplied_out("sum(A) / (n - m)", ["A[n,m]"]))
    assert fast(np.ones((3, 2))) == 6
    with pytest.raises(ValueError, match="n - m != 0, but n = 2, m = 2"):
        fast(np.ones((2, 2)))


def test_text_is_refused():
    with pytest.raises(ValueError, match="must hold numbers"):
        compile_export(multiplied_out("sum(x)", ["x[n]"]))(["1", "2"])


@pytest.mark.parametrize("export", [numpy_export, torch_export, matlab])
def test_the_header_states_the_terms_of_use(export):
    answer = multiplied_out(HSIC, KERNELS)
    source = replace(answer.source, taylor=3, cost=Cost.of([loops_over((0,) * 4)]))
    text = " ".join(export.render(replace(answer, source=source, evidence="checked")).replace("%", "").split())
    for fact in (
        HSIC,
        "K[n,n] symmetric, hollow (zero diagonal); L[n,n] symmetric",
        "properties are checked only",
        "for n ≥ 4",
        "O(n²) instead of O(n⁴)",
        "not proved",
        "to order 3",
    ):
        assert fact in text


def test_the_targets_text_stays_in_the_docstring():
    answer, _, _ = next(awkward_cases())
    module = ast.parse(numpy_export.render(answer))
    assert "import os; raise SystemExit" in ast.get_docstring(module)
    definitions = {ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Assign}
    assert {type(node) for node in module.body[1:]} <= definitions


def test_torch_gives_the_value_and_keeps_dtype_and_device(cases):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    for answer, inputs, wanted in cases:
        fast = torch_function(answer)
        given = [torch.tensor(x.astype(float)) for x in inputs]
        assert close(fast(*given).numpy(), wanted)
        assert close(fast(*(x.to(torch.int8) for x in given)).numpy(), wanted)
        assert fast(*(x.float() for x in given)).dtype == torch.float32
        fast(*given).add_(1)
        assert all(np.all(x.numpy() == before) for x, before in zip(given, inputs, strict=True))
    for answer, inputs, _ in cases[:12]:
        assert torch_function(answer)(*(torch.tensor(x.astype(float), device="meta") for x in inputs)).is_meta


def test_torch_passes_gradcheck(cases):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    rng = random.Random(0)
    named = [multiplied_out(RBM2, ["A[n,m]"], 4), multiplied_out(HSIC, KERNELS)]
    chosen = [(answer, integer_inputs(answer.signature, (4, 3), rng)) for answer in named]
    for answer, inputs in chosen + [case[:2] for case in cases[:16]]:
        given = [torch.tensor(x.astype(float) / 8, requires_grad=True) for x in inputs]
        assert torch.autograd.gradcheck(torch_function(answer), given, fast_mode=True, atol=1e-4)


def test_torch_explains_an_overflow():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    fast = torch_function(multiplied_out(RBM1, ["x[n]"], 2))
    assert fast(torch.ones(100, dtype=torch.float64)) == 2.0**98 * 100 * 101
    with pytest.raises(OverflowError, match="mean in place of sum"):
        fast(torch.ones(2000))


def test_matlab_gives_the_value_in_octave(cases, tmp_path):
    kinds = ["double", "double", "int8"]
    calls = [(case[0], ", ".join(in_matlab(x, kinds[at % 3]) for x in case[1])) for at, case in enumerate(cases)]
    for got, (answer, _, wanted) in zip(in_octave(tmp_path, calls), cases, strict=True):
        assert close(got, with_eight_axes(wanted)), matlab.render(answer)


def test_matlab_refuses_clearly(tmp_path):
    hsic, rbm1 = multiplied_out(HSIC, KERNELS), multiplied_out(RBM1, ["x[n]"], 2)
    calls = [(hsic, "ones(3), ones(3)"), (hsic, "ones(4), ones(5)"), (rbm1, "ones(2000, 1)"), (rbm1, "true(1, 3)")]
    small, unequal, huge, logical = in_octave(tmp_path, calls)
    assert "holds only for n >= 4" in small
    assert "shapes do not fit K[n,n], L[n,n]" in unequal
    assert "mean in place of sum" in huge
    assert logical == 24
