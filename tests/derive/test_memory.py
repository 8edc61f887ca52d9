"""Large temporaries count in the choice of a form."""

import numpy as np
import pytest
from exported import torch_function
from forms import chosen

from identity_search.emit.numpy import compile_export
from identity_search.ir.graph import postorder

ADAPTER = "norm(W + 2 * B @ A, axis=1)", "W[n,m]", "A[r,m]", "B[n,r]"


def full_size_steps(answer):
    shape = answer.signature.inputs[0].shape
    return [step for step in postorder([answer.program]) if step.operation and sorted(step.shape) == sorted(shape)]


def test_row_norms_of_a_low_rank_change_need_no_full_size_array():
    assert not full_size_steps(chosen(*ADAPTER, n=4096, m=3072, r=16))
    assert full_size_steps(chosen(*ADAPTER, n=400, m=300, r=16))


def test_a_plain_difference_stays_as_typed():
    assert full_size_steps(chosen("norm(X - Y, axis=1)", "X[n,m]", "Y[n,m]", n=4096, m=3072))


@pytest.mark.filterwarnings("ignore:the fast form")
@pytest.mark.parametrize("left", [1.0, 1e-2, 0.0])
def test_rows_keep_their_digits_where_the_change_cancels_them(left):
    """The factors are small integers, so that the sum as typed is exact."""
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    rng, answer = np.random.default_rng(0), chosen(*ADAPTER, n=4096, m=3072, r=16)
    A, B = (rng.integers(-3, 4, shape).astype(np.float32) for shape in [(4, 600), (500, 4)])
    W = (left * rng.normal(size=(500, 600)) - 2 * B @ A).astype(np.float32)
    wanted = np.linalg.norm(W + 2 * B @ A, axis=1)
    np.testing.assert_allclose(compile_export(answer)(W, A, B), wanted, rtol=1e-4)
    np.testing.assert_allclose(torch_function(answer)(*map(torch.tensor, (W, A, B))), wanted, rtol=1e-4)
