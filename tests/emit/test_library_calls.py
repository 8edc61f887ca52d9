"""A library call that gains nothing is made as it was typed, also beside a gain. Elsewhere its definition stands in."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from exported import torch_function
from readings import derived_answer, function_of_lines

from identity_search.budget import Budget
from identity_search.emit import formats
from identity_search.emit.numpy import compile_export
from identity_search.ir.library import TypedCall
from identity_search.ir.tree import apply
from identity_search.ops.library import library_calls_in
from identity_search.verify.proof.prove import prove_result

torch = pytest.importorskip("torch", reason="PyTorch is not installed")

BEFORE = "import torch\nimport torch.nn.functional as F"
INPUTS = ["X[n,d]", "Y[m,d]", "x[n]"]
OF_TORCH = {
    "torch.softmax(X, dim=-1)": "softmax",
    "X[:, None].log_softmax(0)[:, 0] * 2": "log_softmax",
    "torch.logsumexp(X @ Y.T, 1, keepdim=True) * X": "logsumexp",
    "F.softmax((X @ X.T).masked_fill(torch.ones(len(x), len(x)).triu(1) > 0, -torch.inf), dim=-1) @ X": "softmax",
    "torch.cumsum(X, dim=0)": "cumsum",
    "torch.cdist(X, Y)": "cdist",
    "torch.cdist(X, X, p=3).sum()": "cdist",
    "torch.cat([X, Y]).T": "cat",
    "torch.stack((x, x * x), dim=1)": "stack",
    "X.max(dim=1).values": "max",
    "X.max() + x.sum()": "max",
    "torch.log(torch.sigmoid(60 * x)).sum()": "sigmoid",
    "torch.log(torch.sigmoid(99 * (x[:, None] - x)))[x[:, None] < x].mean()": "sigmoid",
    "F.smooth_l1_loss(x, X.sum(1), beta=0.5)": "smooth_l1_loss",
    "torch.pinverse(X) @ x": "pinverse",
    "torch.linalg.slogdet(X.T @ X)[1]": "slogdet",
    "(X / X.std(0, unbiased=False)).sum(1)": "std",
    "X.norm(dim=1).detach() * x": "norm",
    "F.cosine_similarity(X, X + 1)": "cosine_similarity",
    "(F.normalize(X) @ Y.T).pow(2).sum()": "normalize",
    "(x.softmax(0)[:, None] - x[None]).abs().sum()": "softmax",
    "torch.norm(X @ X.T)": None,
    "F.mse_loss(X @ Y.T, (2 * X) @ Y.T)": None,
    "(torch.cdist(X, Y) ** 2).sum()": None,
}
OF_NUMPY = {
    "np.concatenate([X, Y])": "concatenate",
    "X.cumsum(axis=1)": "cumsum",
    "np.linalg.lstsq(X, x, rcond=None)[0]": "lstsq",
    "np.linalg.slogdet(X.T @ X)[0] * X.sum()": "slogdet",
    "np.round(x / 0.1)": "round",
    "np.cov(X, rowvar=False)": "cov",
    "np.corrcoef(X[:, 0], x)[0, 1]": "corrcoef",
    "np.abs(np.subtract.outer(r := x - X @ np.linalg.lstsq(X, x)[0], r)).mean()": "lstsq",
    "(np.corrcoef(X) ** 2).sum()": None,
}


def arguments():
    rng = np.random.default_rng(0)
    return [rng.integers(-4, 5, shape) / 2 for shape in ((6, 3), (5, 3), 6)]


def answer_for(expression, wanted):
    function = function_of_lines("X, Y, x", f"return {expression}", BEFORE)
    answer, formula = derived_answer(function, INPUTS, tensors=expression in OF_TORCH)
    called = {call.function.rpartition(".")[2] for call in library_calls_in([answer.program])}
    assert called == ({wanted} if wanted else set())
    return function, answer, formula


@pytest.mark.parametrize(("expression", "wanted"), OF_TORCH.items())
def test_a_call_of_pytorch(expression, wanted):
    function, answer, _ = answer_for(expression, wanted)
    given = [torch.tensor(each, requires_grad=True) for each in arguments()]
    values = [each(*given) for each in (torch_function(answer), function)]
    gradients = [torch.autograd.grad(each.sin().sum(), given, materialize_grads=True) for each in values]
    torch.testing.assert_close(*values)
    torch.testing.assert_close(*gradients)
    assert not wanted or f".{wanted}(" in formats.render(answer, "torch")
    assert np.allclose(compile_export(answer)(*arguments()), values[1].detach())


@pytest.mark.parametrize(("expression", "wanted"), OF_NUMPY.items())
def test_a_call_of_numpy(expression, wanted):
    function, answer, _ = answer_for(expression, wanted)
    fast, value = compile_export(answer), function(*arguments())
    assert np.allclose(fast(*arguments()), value)
    assert np.allclose(np.array(fast(*map(np.vectorize(Fraction), arguments())), float), value)
    assert np.allclose(torch_function(answer)(*map(torch.tensor, arguments())), value)
    assert all(formats.render(answer, form) for form in ("text", "latex", "sympy", "matlab"))


@pytest.mark.parametrize("expression", ["torch.softmax(X, dim=-1)", "torch.cat([X, Y]).T", "X.cumsum(axis=1)"])
def test_a_call_is_proved(expression):
    _, answer, formula = answer_for(expression, (OF_TORCH | OF_NUMPY)[expression])
    assert prove_result(formula, answer, answer.program, Budget()).holds


def test_a_call_that_is_not_its_definition_is_not_proved():
    _, answer, formula = answer_for("torch.softmax(X, dim=-1)", "softmax")
    for arguments in ("{}, dim=0", "{}, dim=2"):
        operation = replace(answer.program.operation, call=TypedCall("torch.softmax", arguments))
        changed = replace(answer, program=apply(operation, *answer.program.children))
        assert not prove_result(formula, changed, answer.program, Budget()).holds


@pytest.mark.parametrize(
    "call",
    [
        TypedCall("torch.load", "{}"),
        TypedCall("numpy.cumsum", "{}, print(1)"),
        TypedCall("numpy.cumsum", "{}, out={}"),
        TypedCall("numpy.cumsum", "{}", ".tofile('a')"),
    ],
)
def test_a_stored_call_holds_no_code(call):
    assert not call.is_well_formed


def dummy_design():
    """An intercept beside a full set of indicator columns, so that one singular value is rounding error alone."""
    rng = np.random.default_rng(0)
    group = rng.integers(0, 4, 2000)
    return np.column_stack([np.ones(2000), np.eye(4)[group]]), group + rng.normal(size=2000)


@pytest.mark.parametrize(
    ("expression", "inputs", "given"),
    [
        ("np.linalg.lstsq(X, y)[0]", ["X[n,d]", "y[n]"], dummy_design()),
        ("np.array([np.linalg.lstsq(X, y * a)[0] for a in X[0]])", ["X[n,d]", "y[n]"], dummy_design()),
        ("np.linalg.slogdet(X)[0] * y", ["X[n,n]", "y"], (0.01 * np.eye(200), 2.0)),
        ("np.corrcoef(X) * y", ["X[n,d]", "y"], (np.array([[1.0, 2, 4]]), 2.0)),
        ("np.array([np.round(a) for a in X]) * y", ["X[n]", "y"], (np.float32([8388609, 0.49999997, -2.5]), 1.0)),
    ],
)
def test_a_call_keeps_its_cutoffs_and_its_rounding(expression, inputs, given):
    function = function_of_lines("X, y", f"return {expression}")
    answer, _ = derived_answer(function, inputs, tensors=False)
    assert np.allclose(compile_export(answer)(*given), function(*given), rtol=1e-9, atol=1e-12)
