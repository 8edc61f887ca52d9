"""The PyTorch export at every length and batch shape, on other devices, under the compiler and with any layout."""

import itertools
import json

import numpy as np
import pytest
import scipy.sparse
from exported import torch_function
from readings import derived_answer, function_of_lines

import identity_search
from identity_search.emit import formats

torch = pytest.importorskip("torch", reason="PyTorch is not installed")


def export(formula, inputs):
    module = {}
    exec(identity_search.find(formula, inputs, method="derive").to_torch(), module)
    return module["fast"]


@pytest.mark.parametrize(("declared", "decay"), [("g", "g"), ("g[h]", "g[:, None, None]")])
def test_attention_with_decay_at_the_ends_of_chunks(declared, decay):
    body = f"i = torch.arange(q.shape[2]);; return (q @ k.mT * torch.tril({decay} ** (i[:, None] - i))) @ v"
    function = function_of_lines("q, k, v, g", body, "import torch")
    answer, _ = derived_answer(function, ["q[b,h,n,d]", "k[b,h,n,d]", "v[b,h,n,e]", declared])
    assert "chunked_products" in formats.render(answer, "torch")
    fast, rng = torch_function(answer), np.random.default_rng(0)
    for b, h, n, e in itertools.product((1, 2), (1, 3), (1, 63, 64, 65, 128), (2, 80)):
        shapes = (b, h, n, 16), (b, h, n, 16), (b, h, n, e), (h,) if "h" in declared else ()
        given = [torch.tensor(rng.uniform(0.9, 1, shape)) for shape in shapes]
        torch.testing.assert_close(fast(*given), function(*given))


def test_a_centre_is_the_median_of_the_finite_entries():
    from identity_search.emit.runtime.tensors.arithmetic import centre_of

    x = torch.tensor([[5, torch.nan], [torch.inf, torch.nan], [1, -torch.inf], [3, torch.nan]])
    assert centre_of(x, 1).tolist() == [3, 0]


def test_a_sparse_input_in_any_layout_and_on_any_device():
    fast = export("X @ V", ["X[n,m] sparse", "V[m,d]"])
    X, V = torch.tensor([[0.0, 2, 0], [0, 0, 0], [1, 0, 3], [0, 4, 0]]), torch.arange(6.0).reshape(3, 2)
    for given in (X, X + 1, X.to_sparse(1), X.to_sparse(), scipy.sparse.csr_array(X.numpy())):
        dense = given.to_dense() if torch.is_tensor(given) else X
        torch.testing.assert_close(fast(given, V), dense @ V)
    torch.testing.assert_close(torch.compile(fast, fullgraph=True, backend="eager")(X, V), X @ V)
    rows = export("X @ v", ["X[n,m] sparse", "v[m]"])
    assert rows(scipy.sparse.csr_array(X.numpy()), torch.ones(3, device="meta")).is_meta


@pytest.mark.parametrize(
    ("expression", "devices"),
    [
        ("(X[:, None] - X).abs().mean()", ()),
        ("(X @ X.T) @ X / 1000", ("cpu", "cuda")),
        ("(X @ X.T).sum() / 1e4", ("cpu",)),
    ],
)
def test_under_autocast_the_result_has_the_dtype_of_the_function(expression, devices):
    function = function_of_lines("X", f"return {expression}", "import torch")
    X = torch.tensor(np.random.default_rng(0).uniform(size=(600, 2)), dtype=torch.float32)
    identity, module = identity_search.find(function, example=(X,)), {}
    exec(identity.to_torch(), module)
    with torch.autocast("cpu", torch.float16):
        got, dtype = module["fast"](X), function(X).dtype
    torch.testing.assert_close(got, function(X).to(dtype))
    assert (f"autocast_dtype(result_type, {json.dumps(devices)}, one)" in identity.to_torch()) == bool(devices)
