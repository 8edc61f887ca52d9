"""The PyTorch export has the gradient of the function that was read: where that stops it, at kinks and in the tails."""

import pytest
from exported import torch_function
from readings import derived_answer, function_of_lines

from identity_search.budget import Budget
from identity_search.ir.graph import postorder
from identity_search.read.lower import lower
from identity_search.read.source.function import Unreadable
from identity_search.verify.proof.prove import prove_formulas, prove_result

torch = pytest.importorskip("torch", reason="PyTorch is not installed")

BEFORE = """
import torch
import torch.nn.functional as F
@torch.no_grad()
def scale_of(x): return x.abs().mean()
@torch.inference_mode()
def centre_of(x): return x.mean()
"""
GAPS = "(x[:, None] - y[None])"
STOPS = [
    "return ((x[:, None] - x.detach()[None]) ** 2).sum()",
    "return (x[:, None] - x.data[None]).abs().sum()",
    "return ((x - x.detach())[:, None] * y[None]).sum()",
    f"return ({GAPS} ** 2).detach().sum(1) @ x",
    f"return ({GAPS} ** 2).mean() / (x * x).mean().item()",
    f"return ({GAPS} ** 2).mean() * float(x.sum()) + math.exp(y.mean()) * math.prod([x[0], y[0]])",
    f"return ({GAPS} * torch.tensor(y.tolist())).sum()",
    f"return {GAPS}.sum() * scale_of(x) + float(centre_of(y)) * y.sum()",
    "q = x + (x.round() - x).detach();; return (q[:, None] * q[None]).mean()",
    "with torch.no_grad():;; > m = x.mean();; > z = y;; return (x[:, None] * z).sum() * m",
    "with torch.no_grad():;; > s = 0;; > for a in x:;; >> s = s + a * a;; return (x[:, None] * y).sum() * s",
    "z = x + 1;; with torch.no_grad():;; > z.clamp_(max=1);; return (z[:, None] * y).sum()",
    "s = 0;; for a in x:;; > with torch.no_grad():;; >> w = a * a;; > s = s + (w * a * y).sum();; return s",
    "parts = [x.sum()];; with torch.no_grad():;; > parts.append(y.sum());; return parts[0] * parts[1]",
]
KINKS = [
    f"return {GAPS}.clamp(min=0).mean()",
    f"return {GAPS}.clamp(max=1).mean()",
    f"return ({GAPS}.clamp(-1, 1) ** 2).mean()",
    "return torch.clamp(x[:, None], min=y[None]).mean()",
    f"return F.relu(1 - {GAPS}).mean()",
    f"return F.leaky_relu({GAPS}, 0.25).mean()",
    f"return {GAPS}.abs().mean()",
    f"return torch.maximum({GAPS}, torch.zeros(())).mean()",
    "return torch.min(x[:, None], y[None]).mean()",
    "return torch.maximum(torch.maximum(x[:, None, None], y[:, None]), x).mean()",
    "return (1 / (2 + torch.maximum(x[:, None], y[None]))).mean()",
    f"return torch.where({GAPS} >= 0, {GAPS}, 0).mean()",
    "return F.margin_ranking_loss(x[:, None], y[None], torch.ones(1, 1), margin=1.0)",
    "return (F.relu(x)[:, None] * y).sum() + (x.clamp(min=0)[:, None] * y * y).sum()",
    "return sum(max(a, b) for a in x for b in y) + sum(2 * min(a, b) for a in x for b in y)",
]


def assert_same_gradient(function, answer, *given):
    def value_and_gradients(each):
        leaves = [x.clone().requires_grad_() for x in given]
        value = each(*leaves)
        total = (value * torch.arange(1, value.numel() + 1).reshape(value.shape)).sum()
        return value, torch.autograd.grad(total, leaves, allow_unused=True, materialize_grads=True)

    torch.testing.assert_close(value_and_gradients(torch_function(answer)), value_and_gradients(function))


def with_ties():
    return torch.tensor([0.0, 1, 1, -1, 0, 2.25]).double(), torch.tensor([1.0, 0, 0, -1, 2]).double()


@pytest.mark.filterwarnings("ignore:Converting a tensor")
@pytest.mark.parametrize("body", STOPS + KINKS)
def test_a_fast_form_has_the_gradient_of_the_function(body):
    function = function_of_lines("x, y", body, BEFORE)
    answer, _ = derived_answer(function, ["x[n]", "y[m]"])
    assert all(len(step.shape) < 2 or step.entries == "relation" for step in postorder([answer.program]))
    assert_same_gradient(function, answer, *with_ties())


@pytest.mark.parametrize("body", [STOPS[0], STOPS[2], KINKS[0], KINKS[7]])
def test_the_proof_sees_only_values(body):
    answer, formula = derived_answer(function_of_lines("x, y", body, BEFORE), ["x[n]", "y[m]"])
    assert prove_result(formula, answer, answer.program, Budget()).holds
    assert prove_formulas(formula, lower(formula.text.replace("detach", ""), formula.signature), Budget()).holds


def test_a_gradient_that_stops_between_iterations_is_refused():
    function = function_of_lines("x", "h = x[0];; for a in x:;; > h = 0.5 * h.detach() + a;; return h")
    with pytest.raises(Unreadable, match="stops the gradient"):
        derived_answer(function, ["x[n]"])
