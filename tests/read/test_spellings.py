"""Each row of the table of spellings, against the real library."""

import random

import numpy as np
import pytest
import scipy.linalg
from oracle import float_inputs, is_close
from readings import count_matching_calls, function_from, graph_value

from identity_search.ir.signature import Signature
from identity_search.read.library.spellings import CONSTANTS, SPELLINGS
from identity_search.read.lower import lower

SIGNATURE = Signature.parse(["x[n] distinct", "u[n]", "y[m]", "A[n,m]", "S[n,n] distinct", "z[n] complex", "T[m,n,n]"])
SIZES = (3, 2)

ARGUMENTS = {
    "x": "exp exp2 expm1 sin cos tan sinh cosh tanh arctan atan arcsinh asinh negative neg square cbrt sinc deg2rad "
    "rad2deg radians degrees sigmoid expit relu silu logsigmoid fabs array asarray asanyarray as_tensor tensor "
    "copy clone detach numpy .data contiguous cpu zeros_like ones_like diag_embed float double tolist list fsum fmean "
    "isnan isinf isfinite nansum nanmean",
    "u * 1.5": "sign floor ceil trunc round rint logical_not int long bool",
    "x**2 + 1": "log log2 log10 log1p sqrt rsqrt reciprocal arccosh acosh",
    "x / 2": "arcsin arccos arctanh asin acos atanh",
    "z": "abs absolute conj conjugate real imag angle .real .imag",
    "x, u": "euclidean add subtract sub multiply mul maximum minimum fmax fmin hypot arctan2 atan2 logaddexp dot dist "
    "logical_and logical_or logical_xor mse_loss l1_loss huber_loss smooth_l1_loss append",
    "u, x**2 + 1": "divide div true_divide remainder mod floor_divide xlogy",
    "x**2 + 1, u": "pow power float_power",
    "u, u * u": "equal eq not_equal ne less lt less_equal le greater gt greater_equal ge isclose heaviside",
    "x**2 + 1, y": "outer convolve correlate",
    "z, z + 1j * u": "vdot vecdot",
    "A, A": "inner cosine_similarity cdist",
    "S, A": "matmul mm solve",
    "T, T": "bmm",
    "A, y": "mv",
    "A, A + 1": "linear",
    "x, -0.5, 0.25": "clip clamp",
    "x, 0.25": "clamp_min clamp_max elu leaky_relu full_like",
    "x, 30.0": "softplus",
    "u > 0, x, u": "where",
    "x, u > 0, 2.5": "masked_fill",
    "x, u, u": "margin_ranking_loss",
    "A, 1": "sum mean cumsum amax amin max min var std ptp average count_nonzero logsumexp softmax log_softmax size",
    "S, 1": "cumprod argmax argmin logcumsumexp",
    "A > 0, 1": "any all",
    "A, -1": "tril triu",
    "A": "diff cov pinv pinverse norm vector_norm t numel normalize .T atleast_2d ascontiguousarray",
    "S": "trace diag inv inverse det corrcoef",
    "T, 1, 1, 2": "diagonal",
    "S, -3": "matrix_power",
    "[A.T, S, A]": "multi_dot",
    "T": "matrix_transpose .mT ndim .ndim dim .size",
    "S * z": "adjoint .mH",
    "T, 0, 2": "swapaxes moveaxis movedim",
    "T, (1, 2, 0)": "transpose permute",
    "A[None]": "squeeze",
    "A[None], (len(x), -1)": "reshape view",
    "(A * 2).flatten(), A": "reshape_as view_as",
    "A.flatten(), 0, (len(x), -1)": "unflatten",
    "x, (len(y), 1)": "tile",
    "A[None], len(x), 0": "repeat",
    "(len(x), len(y))": "indices",
    "(a * a for a in x), float": "fromiter",
    "y, (len(x), len(y))": "broadcast_to expand",
    "y, A": "expand_as",
    "A, (0,)": "flip",
    "A, 1, 0": "roll",
    "A, [0, -1], 1": "take",
    "[A, S], 1": "concatenate concat cat",
    "[x, u], 1": "stack",
    "[x, u]": "vstack hstack column_stack",
    "A, S, ([0], [1])": "tensordot",
    "'ij,ki->jk', A, S": "einsum",
    "len(x)": "eye identity zeros ones factorial range prange",
    "len(x), len(y)": "comb perm tri",
    "(len(x), 2), 1.5": "full",
    "1, 2 * len(x) + 1": "arange",
    "0, 1, len(x)": "linspace",
    "x, len(y)": "new_zeros new_ones sliding_window_view",
    "A, 0, 2, 1": "unfold",
    "A, (1, 2)": "pad",
    "x[0]": "item",
    "x, u[0]": "type_as",
    "u > 0, x.dtype": "astype to",
}
SPECIAL = {
    "scipy.linalg.solve": "{}(S, A, assume_a='sym') + {}(S, A, True, assume_a='sym') + {}(S, A, transposed=True)"
    " + {}(S * z * z[:, None].conj() + 1j * S, A, assume_a='her') + {}(S, A, assume_a='upper triangular')"
    " + {}(S @ S.T + np.triu(S, 1), b=A, lower=True, assume_a='pos', check_finite=False)",
    "scipy.linalg.solve_triangular": "{}(S, A) + {}(S, A, 'T', True, True) + {}(S * z, A, trans=2, lower=True)",
    "torch.linalg.solve_triangular": "{}(T, A, upper=True).mT"
    " + {}(S, A.T, upper=False, left=False, unitriangular=True)",
    **dict.fromkeys(
        ("scipy.linalg.lu_factor", "scipy.linalg.lu_solve"),
        "sum(scipy.linalg.lu_solve(scipy.linalg.lu_factor(S * z), A, way) for way in (0, 2))",
    ),
    **dict.fromkeys(
        ("scipy.linalg.cho_factor", "scipy.linalg.cho_solve"),
        "scipy.linalg.cho_solve(scipy.linalg.cho_factor(S @ S.T + np.tril(S, -1)), A)",
    ),
    "numpy.linalg.cholesky": "scipy.linalg.cho_solve(({}(S @ S.T + np.triu(S, 1)), True), x)",
    "scipy.linalg.cholesky": "scipy.linalg.cho_solve(({}(S @ S.T + np.tril(S, -1)), False), x)",
    "torch.logdet": "{}(T @ T.mT + S @ S.T)",
    "torch.Tensor.logdet": "(S @ S.T).logdet()",
    "torch.Tensor.slogdet": "T.slogdet().sign * T.slogdet().logabsdet",
    "diag_indices_from": "S[{}(S)]",
    "numpy.prod": "np.prod([x[0], x[1], u[0]])",
    "math.prod": "math.prod([x, u], start=2)",
    "numpy.ndarray.prod": "np.stack([x, u]).prod(0)",
    "torch.prod": "torch.prod(torch.stack([x, u]), 0)",
    "torch.Tensor.prod": "torch.stack([x, u]).prod(dim=0)",
    "empty": "0 * len({}(len(x))) + len({}((len(y), 2)))",
    "kron": "{}(A, A + 1).reshape(len(x), len(x), len(y), -1)",
    "torch.Tensor.kron": "A.kron(A + 1).reshape(len(x), len(x), len(y), -1)",
    "pdist": "({}(A)**3).sum()",
    "squareform": "{}(scipy.spatial.distance.pdist(A, 'cityblock')) + {}(scipy.spatial.distance.pdist(S, 'cosine'))",
    "torch.nn.functional.pad": "{}(A, (1, 0, 0, len(y)), value=2.0)",
    "conv1d": "{}(T, T[:, :, 1:], padding=1)",
    "avg_pool1d": "{}(T, 2, stride=1)",
    "atleast_1d": "{}(x[0])[0] + {}(x)",
    "itertools.accumulate": "list({}(x))",
    "accumulate": "{}(A, 1) * 1 + {}(A)",
    "reduce": "{}(A, 1) * 1 + {}(S)",
    "nonzero": "A[{}(A > 0)].sum()",
    "numpy.ndarray.nonzero": "A[(A > 0).nonzero()].sum()",
    "flatnonzero": "{}(x > 0).sum()",
    "ix_": "A[{}([0, -1], [1, 0])]",
    "tril_indices_from": "(A[{}(A)]**3).sum()",
    "triu_indices_from": "(A[{}(A, 1)]**3).sum()",
    "torch.tril_indices": "(torch.tril_indices(len(x), len(y), -1)**2).sum(1)",
    "torch.triu_indices": "(torch.triu_indices(len(x), len(y))**2).sum(1)",
    "torch.Tensor.repeat": "x.repeat(len(y), 1)",
    "lstsq": "{}(S, A)[0]",
    "median": "{}(x) + {}(list(u)[1:])",
    "median_low": "{}(x[1:])",
    "median_high": "{}(x[1:])",
    "numpy.median": "np.median(T, axis=(0, 2)) + np.median(A, 1)",
    "torch.median": "torch.median(A) + torch.median(A, 1)[0]",
    "torch.Tensor.median": "A.median(1, keepdim=True).values * A",
    "quantile": "{}(A, 0.3, 0)",
    "torch.Tensor.quantile": "A.quantile(0.3, dim=0, interpolation='midpoint')",
    "percentile": "{}(A, [10, 75.5], method='higher')",
    "sort": "{}(A, 0)",
    "sorted": "{}(x, reverse=True)",
    "torch.sort": "torch.sort(A, 0, descending=True)[0]",
    "torch.Tensor.sort": "A.sort().values",
    "partition": "{}(A, (0, -2), axis=0)[-2]",
    "kthvalue": "{}(A, 2, 0)[0]",
    "torch.Tensor.kthvalue": "A.kthvalue(1).values",
    **dict.fromkeys(("eigvalsh", "svdvals"), "({}(S)**4).sum()"),
    "eigh": "({}(S)[0]**3).sum()",
    "eigvals": "({}(S)**3).sum().real",
    "eig": "({}(S)[0]**2).sum().real",
    "svd": "({}(A)[1]**2).sum()",
    "cmath.exp": "cmath.exp(z[0]) + cmath.exp(x[0])",
    "torch.complex": "torch.complex(x, u)",
    "torch.Tensor.cfloat": "u.cfloat() + z",
    "torch.Tensor.cdouble": "(u - 9).cdouble().sqrt()",
    "slogdet": "{}(S)[0] * {}(S)[1]",
    "empty_like": "len({}(A))",
    "tril_indices": "(S[{}(len(x), -1)]**3).sum()",
    "triu_indices": "(S[{}(len(x), 1)]**3).sum()",
    "diag_indices": "S[{}(len(x))]",
    "meshgrid": "{}(x, y)[0] * A.T + {}(y, x, indexing='ij')[0]",
    "delete": "({}(A, -2, axis=0)**2).sum(axis=0)",
    "setdiff1d": "x[{}(range(len(x)), [1])].sum()",
    "ndindex": "sum(A[i, j] * j for i, j in {}(A.shape))",
    ".dtype": "(u > 0).astype(x.dtype) + (u > 0)",
    "torch.Tensor..dtype": "(u > 0).to(x.dtype) + (u > 0)",
    ".device": "torch.ones(len(x), device=x.device)",
    "combinations": "sum(a * b**2 for a, b in {}(x, 2))",
    "combinations_with_replacement": "sum(a * b**2 for a, b in {}(x, 2))",
    "permutations": "sum(a * b**2 for a, b in {}(x, 2))",
    "product": "sum(a * b**2 for a, b in {}(x, y))",
    "pairwise": "sum(a * b**2 for a, b in {}(x))",
    "chain": "sum(a**2 for a in {}(x, y))",
    "zip": "sum(a * b**2 for a, b in {}(x, u))",
    "enumerate": "sum(i * a for i, a in {}(x))",
    "reversed": "list({}(x))",
    "set": "sum(len({}((i, j, 0))) for i in range(len(x)) for j in range(len(y)))",
    "len": "{}(A)",
    "builtins.sum": "sum(A)",
    "builtins.max": "max(x) + max(u[0], u[1], 0)",
    "builtins.min": "min(x) + min(u[0], u[1], 0)",
    "builtins.any": "any(u > 0)",
    "builtins.all": "all(u > 0)",
    "around": "{}(u * 0.25, 1) + np.around(x * 50, decimals=-1)",
    "builtins.round": "round(u[0] * 1.5)",
    "statistics.mean": "statistics.mean(a for a in x.tolist())",
    "math.log": "math.log(x[0]**2 + 1, 3)",
    "math.dist": "math.dist(x, u)",
    "math.fsum": "math.fsum(x)",
    "torch.max": "torch.max(A, 1)[0] + torch.max(x, u) + torch.max(A) + torch.max(A, dim=1).values",
    "torch.min": "torch.min(A, 1)[0] + torch.min(x, u) + torch.min(A)",
    "torch.Tensor.max": "A.max(1, keepdim=True).values * A",
    "torch.Tensor.min": "A.min(1)[0]",
    "torch.transpose": "torch.transpose(T, 0, 1)",
    "torch.Tensor.transpose": "T.transpose(0, 1)",
    "torch.Tensor.where": "x.where(u > 0, u)",
}
OWN_TO_FORMULAS = {
    "recurrence([2, 3], [x[0], 1, 0])": lambda x, **_: [x[0], 1 + 2 * x[0], 2 + 7 * x[0]],
    "sum(A)": lambda x, A, **_: A.sum(),
    "fsum(a for a in x)": lambda x, **_: x.sum(),
    "mean(A)": lambda A, **_: A.mean(),
    "prod(x[i] for i in range(2))": lambda x, **_: x[0] * x[1],
    "index_of_max((x[j], j) for j in range(1, n))": lambda x, **_: 1 + x[1:].argmax(),
    "index_of_min((x[j], j) for j in range(n) if j != 1)": lambda x, **_: 2 * x[::2].argmin(),
    "masked(u > 0, x)": lambda x, u, **_: np.where(u > 0, x, 0),
    "float_floor(30 * n * 0.7) * x": lambda x, **_: int(30 * len(x) * 0.7) * x,
    "float_ceil(n / 0.3) * x": lambda x, **_: np.ceil(len(x) / 0.3) * x,
    "kthvalue(x, 2)": lambda x, **_: np.sort(x)[1],
    "softplus(x)": lambda x, **_: np.log1p(np.exp(x)),
    "chain([A, A.T], 3)": lambda A, **_: A @ A.T @ A,
    "sum(v @ x for v in binary(n))": lambda x, **_: 4 * x.sum(),
    "mean((v @ x)**2 for v in signs(n))": lambda x, **_: x @ x,
    "mean(v @ x for v in bernoulli(0.25, n))": lambda x, **_: x.sum() / 4,
    "mean((v @ x)**4 for v in normal(n))": lambda x, **_: 3 * (x @ x) ** 2,
}

NOT_A_RESULT = {
    "half": ("x", "{}.double()"),
    "bfloat16": ("x", "{}.double()"),
    "type": ("x, torch.float16", "{}.double()"),
    "cummax": ("A, 1", "{}.values"),
    "cummin": ("A, 0", "{}[0]"),
    "ravel": ("A", "({}**3).sum()"),
    "flatten": ("A", "({}**3).sum()"),
    "masked_select": ("A, y > 0", "({}**3).sum()"),
    "unique": ("u", "({}**3).sum()"),
    "shape": ("T", "list({})"),
    ".shape": ("T", "list({})"),
    "tuple": ("x", "list({})"),
    "expand_dims": ("x, 1", "{} * y"),
    "unsqueeze": ("x, 1", "{} * y"),
}
"""The arguments, and a use of what is returned."""

_BY_NAME = {name: arguments for arguments, names in ARGUMENTS.items() for name in names.split()}


def call_of(full):
    """A Python expression that uses the row."""
    is_method = full.startswith(("numpy.ndarray.", "torch.Tensor."))
    name = full.split(".", 2)[2] if is_method else full.rpartition(".")[2]
    if template := SPECIAL.get(full) or SPECIAL.get(name):
        return template.replace("{}", full)
    arguments, use = NOT_A_RESULT.get(name) or (
        _BY_NAME[name],
        "1 * {}" if "conj" in name or name in ("adjoint", ".mH") else "{}",
    )
    if full.startswith("math."):
        arguments = arguments.replace("u", "u[0]").replace("x", "x[0]") if "len" not in arguments else arguments
    if not is_method:
        return use.format(f"{full}({arguments})")
    first, _, rest = arguments.partition(", ")
    return use.format(f"({first}){name}" if name.startswith(".") else f"({first}).{name}({rest})")


@pytest.mark.parametrize("library", sorted({name.rpartition(".")[0].rstrip(".") for name in SPELLINGS} - {"formula"}))
def test_each_row_means_what_its_library_computes(library):
    convert = pytest.importorskip("torch").as_tensor if library.startswith("torch") else None
    module = {"numpy.ndarray": "numpy", "torch.Tensor": "torch"}.get(library, library)
    module = "numpy" if SPELLINGS.get(module) else module
    wrong = []
    for full in (name for name in SPELLINGS if name.rpartition(".")[0].rstrip(".") == library):
        if full == "scipy.linalg.kron" and not hasattr(scipy.linalg, "kron"):  # it went in SciPy 1.17
            continue
        function = function_from(
            f"import {module}, scipy.linalg\ndef f(x, u, y, A, S, z, T):\n    return {call_of(full)}"
        )
        try:
            assert count_matching_calls(function, SIGNATURE, [SIZES], random.Random(2), convert)
        except Exception as error:
            wrong.append(f"{call_of(full)}: {error!r}")
    assert not wrong, "\n".join(wrong)


def test_a_bare_name_in_a_formula_is_a_librarys_row_or_is_tested_here():
    tested = {row for name, row in SPELLINGS.items() if not name.startswith("formula.")}
    own = {name.removeprefix("formula.") for name, row in SPELLINGS.items() if row not in tested}
    assert all(any(f"{name}(" in text for text in OWN_TO_FORMULAS) for name in own)
    values = float_inputs(SIGNATURE, SIZES, random.Random(0))
    for text, meaning in OWN_TO_FORMULAS.items():
        assert is_close(graph_value(lower(text, SIGNATURE), values, SIZES), np.array(meaning(**values))), text


@pytest.mark.parametrize("name", [name for name in CONSTANTS if not name.startswith("formula.")])
def test_each_constant_and_type(name):
    convert = pytest.importorskip("torch").as_tensor if name.startswith("torch") else None
    use = (
        f"x * {name}" if not hasattr(CONSTANTS[name], "kind") else f"(1.5 * u).{'to' if convert else 'astype'}({name})"
    )
    use = f"x + 1 / {name}" if name.endswith("inf") else use
    use = f"x if len(x) else x * {name}" if name.endswith("nan") else use
    use += ".double()" if "bfloat16" in name else ""  # NumPy cannot hold it
    use = f"{name}[x, 0.5, 1:len(x)]" if name.endswith("r_") else use
    use = use if CONSTANTS[name] else f"x[:, {name}] * u"
    function = function_from(f"import {name.partition('.')[0]}\ndef f(x, u, y, A, S, z, T):\n    return {use}")
    assert count_matching_calls(function, SIGNATURE, [SIZES], random.Random(2), convert)
