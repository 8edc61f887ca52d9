"""Each operation in each language, against plain Python loops."""

from fractions import Fraction

import numpy as np
import pytest
from by_loops import program_value
from exported import in_matlab, in_octave, lambdified, substituted, torch_function, with_eight_axes
from random_steps import KINDS, examples, is_close

from identity_search.emit import sympy
from identity_search.emit.code.arithmetic_kinds import is_rational
from identity_search.emit.numpy import compile_export
from identity_search.ir.elementary import SIGNIFICANT_BITS
from identity_search.ir.graph import postorder
from identity_search.ir.meaning import meaning
from identity_search.ops.entrywise import function_of
from identity_search.store import result_file
from identity_search.store.nodes import stored_operations
from identity_search.verify.oracles.reference import reference_value
from identity_search.verify.precise.number import to_floats

EVERY_KIND = [*KINDS, "elementary"]
LONG = {"span": 6, "moments": 2, "convolution": 4, "chunked": 1, "2 orders": 1, "3 orders": 1}

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def drawn(kind, count):
    return examples(kind, count) + examples(kind, LONG[kind], is_long=True) if kind in LONG else examples(kind, count)


def by_name(answer, values):
    return dict(zip([*answer.signature.dims, *(each.name for each in answer.signature.inputs)], values, strict=True))


def test_every_stored_operation_is_drawn():
    programs = [example.answer.program for kind in EVERY_KIND for example in drawn(kind, 12)]
    kinds = {type(step.operation) for step in postorder(programs)}
    assert set(stored_operations().values()) <= kinds


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_numpy_on_floats_and_fractions(kind):
    for answer, (*arrays, w), wanted in drawn(kind, 10):
        fast = compile_export(answer)
        for dtype, tolerance in ((np.float64, 1e-9), (np.float32, 1e-3)):
            given = [x.astype(dtype) for x in arrays]
            got = fast(*given, w)
            assert is_close(got, wanted, tolerance)
            assert got.real.dtype == dtype
            assert not any(np.shares_memory(got, x) for x in given)
            assert all(np.array_equal(x, before.astype(dtype)) for x, before in zip(given, arrays, strict=True))
        got = np.array(fast(*arrays, w), object)
        assert is_close(got, wanted)
        if all(map(is_rational, postorder([answer.program]))):
            assert np.all(got == wanted)
            assert all(isinstance(entry, int | Fraction) for entry in got.flat)


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_torch_gives_the_value(kind):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    for answer, (*arrays, w), wanted in drawn(kind, 10):
        fast = torch_function(answer)
        for dtype, tolerance in ((torch.float64, 1e-9), (torch.float32, 1e-3)):
            got = fast(*(torch.tensor(x.astype(float), dtype=dtype) for x in arrays), w)
            assert is_close(got.numpy(), wanted, tolerance)
            assert got.real.dtype == dtype


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_torch_gives_the_gradient(kind):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    for answer, (sizes, *arrays, w), wanted in examples(kind, 4, smooth=True):
        given = [torch.tensor(x.astype(float), requires_grad=True) for x in arrays]
        is_cast = function_of(answer.program) in SIGNIFICANT_BITS  # PyTorch's own gradient ignores its rounding
        if given and wanted.size and not is_cast:
            fast, sizes = torch_function(answer), torch.zeros(sizes.shape, dtype=torch.float64)
            assert torch.autograd.gradcheck(lambda *x: fast(sizes, *x, w), given, fast_mode=True, atol=1e-4)  # noqa: B023


def test_matlab_in_octave(tmp_path):
    cases = [each for kind in EVERY_KIND for each in drawn(kind, 6)]
    kinds = ["double", "double", "single"] * len(cases)
    calls = [
        (case.answer, ", ".join(in_matlab(np.array(x, float), kind) for x in case.arguments))
        for case, kind in zip(cases, kinds, strict=False)
    ]
    for got, case, kind in zip(in_octave(tmp_path, calls), cases, kinds[: len(cases)], strict=True):
        assert not isinstance(got, str), got
        assert is_close(got, with_eight_axes(case.wanted), 1e-9 if kind == "double" else 1e-3)
        assert got.real.dtype == (np.float64 if kind == "double" else np.float32)


@pytest.mark.parametrize("kind", [kind for kind in EVERY_KIND if kind != "sorting"])
def test_the_meaning_gives_the_value(kind):
    """Sorting means nothing, since a program sorts only what it then sums."""
    for answer, (*arrays, w), wanted in examples(kind, 6):
        sizes = (*arrays[0].shape, w)
        assert is_close(to_floats(reference_value(meaning(answer.program, answer.signature), arrays, sizes)), wanted)


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_a_result_file_keeps_the_value(kind):
    for answer, (*arrays, w), wanted in examples(kind, 6):
        program = result_file.parse(result_file.render(answer), kind).program
        assert is_close(program_value(program, arrays, (*arrays[0].shape, w)), wanted)


@pytest.mark.parametrize("kind", [kind for kind in EVERY_KIND if kind != "sorting"])
def test_sympy_gives_the_value(kind):
    """SymPy's substitution is slow."""
    filled = [each for each in examples(kind, 10) if each.wanted.size]
    for answer, (*arrays, w), wanted in sorted(filled, key=lambda each: each.wanted.size)[:2]:
        values = by_name(answer, [*arrays[0].shape, w, *(each.tolist() for each in arrays)])
        assert is_close(np.array(substituted(sympy.expression(answer), values), complex), wanted)


@pytest.mark.parametrize("kind", [kind for kind in EVERY_KIND if kind != "sorting"])
def test_lambdify_gives_the_value(kind):
    for answer, (*arrays, w), wanted in examples(kind, 2):
        values = by_name(answer, [*arrays[0].shape, w, *(each.astype(float) for each in arrays)])
        assert is_close(lambdified(sympy.expression(answer), values), wanted)
