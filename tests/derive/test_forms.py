"""Derived forms have the cost that is known to be possible, and Python's value in every export."""

import numpy as np
import pytest
from exported import in_matlab, in_octave, latex_pages, needs_pdflatex, substituted, torch_function, with_eight_axes
from forms import FORMS, samples
from oracle import is_close

from identity_search.emit import latex, sympy
from identity_search.emit.numpy import compile_export
from identity_search.ir.cost import program_cost
from identity_search.store import result_file

each_form = pytest.mark.parametrize("form", FORMS, ids=lambda form: form.text)


@each_form
def test_cost(form):
    assert program_cost(form.answer.program).big_o(form.answer.signature) == form.cost


@each_form
def test_numpy_after_saving(form):
    fast = compile_export(result_file.parse(result_file.render(form.answer), "saved.json"))
    for _, arguments, wanted in samples(form.answer, 12) + samples(form.answer, 4, largest=9, ties=False):
        assert is_close(fast(*arguments), wanted), arguments


@each_form
def test_torch_and_its_gradient(form):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    fast, rng = torch_function(form.answer), np.random.default_rng(0)
    for _, arguments, wanted in samples(form.answer, 4):
        tensors = [each if isinstance(each, int) else torch.tensor(each) for each in arguments]
        assert is_close(fast(*tensors).numpy(), wanted)
    off_the_kinks = [
        each if isinstance(each, int) else torch.tensor(each + rng.normal(size=np.shape(each)) / 9, requires_grad=True)
        for each in arguments
    ]
    assert torch.autograd.gradcheck(fast, off_the_kinks, fast_mode=True, atol=1e-4)


def test_matlab_in_octave(tmp_path):
    cases = [(form, *sample) for form in FORMS for sample in samples(form.answer, 3)]
    calls = [(form.answer, ", ".join(map(in_matlab, arguments))) for form, _, arguments, _ in cases]
    for found, (form, _, _, wanted) in zip(in_octave(tmp_path, calls), cases, strict=True):
        assert not isinstance(found, str), (form.text, found)
        assert is_close(found, with_eight_axes(wanted)), form.text


@each_form
def test_sympy(form):
    ((values, _, wanted),) = samples(form.answer, 1, largest=max(3, *form.answer.minimum))
    assert is_close(np.array(substituted(sympy.expression(form.answer), values), dtype=object), wanted)


@needs_pdflatex
def test_latex_fits_a_column(tmp_path):
    assert latex_pages(tmp_path, [latex.render(form.answer, "column") for form in FORMS], "11pt,twocolumn")
