"""Axes that are split or joined, and Kronecker products, against what NumPy and PyTorch compute."""

import random
from itertools import pairwise

import numpy as np
import pytest
from readings import function_of_lines

from identity_search.budget import Budget
from identity_search.errors import BadInput
from identity_search.ir.formula import expression as e
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Signature, extents, joined_lengths
from identity_search.jobs.find.example import from_example
from identity_search.read.lower import lower
from identity_search.read.source.function import read_function
from identity_search.verify.oracles.reference import reference_value
from identity_search.verify.precise.number import to_floats

SIGNATURE = Signature.parse(["A[n,m]", "B[p,q]", "v[m*q]", "C[n*p,m*q]", "x[r*w]", "w integer", "t[n*2]"])
SIZES = (2, 3, 4, 2, 3, 2)

ALIGNED = [
    "return np.kron(A, B) @ v",
    "return np.kron(A, B).T @ (np.kron(A, B) + C)",
    "return np.kron(A, np.kron(B[0], A[:, 0]))",
    "return np.kron(np.eye(len(A)), B) @ np.kron(A, B.T)",
    "return np.kron(A[1:], B) @ v + np.kron(A[1:, 0], B[:, -1])",
    "return np.kron(A, [[0, 1], [1, 2]]).T @ t",
    "return np.diag(v) + np.eye(len(v)) * v[-1] + v.argmax()",
    "return (B @ v.reshape(B.shape[1], -1, order='F') @ A.T).flatten('F')",
    "return np.reshape(C, (len(A), -1, A.shape[1], B.shape[1])).sum(axis=(1, 2))",
    "return C.reshape(len(A), -1)",
    "return x.reshape(-1, w).mean(1) + x.reshape(len(x) // w, 1, w)[:, 0, -1]",
    "return t.reshape(-1, 2)[:, 1] + np.concatenate([A[:, 0], A[:, 1]]).reshape(2, -1)[1]",
    "return np.stack([A[1:, 0], A[1:, 1], A[:-1, 0]]).ravel() @ np.ones(3 * (len(A) - 1))",
    "return np.linalg.inv(np.kron(A.T @ A, B.T @ B) + np.eye(len(v))) @ v + np.linalg.det(np.diag(v / 9))",
    "return np.linalg.solve(np.diag(v * v + 1), C.T) + np.linalg.solve(A @ A.T, C.reshape(len(A), -1)).sum()",
    "return np.array([a * b for a in A[0] for b in B[0]]) - v",
    "m = A.shape[1];; return sum(v[i] * A[0, i // (len(v) // m)] * B[0, i % B.shape[1]] for i in range(len(v)))",
    "p, q = B.shape;; out = np.zeros(len(A) * p);; for i in range(len(A)):;; >for k in range(p):;;"
    ">>for j in range(A.shape[1]):;; >>>for l in range(q):;; >>>>out[i * p + k] += A[i, j] * B[k, l] * v[j * q + l];;"
    "return out",
]
"""Every position is told from its factors, with no // or %."""
CROSSED = [
    "return A.reshape(A.shape[1], -1)",
    "return np.kron(B, A) @ v + np.arange(len(C))",
    "return np.kron(A, B) + np.kron(B, A)",
    "return x.reshape(w, -1) * x[-2]",
    "return np.tril(C)",
]
IN_TORCH = [
    "return torch.kron(A, B).mv(v).view(len(A), -1)",
    "return C.unflatten(1, (-1, B.size(1))).permute(2, 0, 1).flatten(1)",
    "return (A.kron(B).flatten() * 2).view_as(C) + v.view(1, -1)",
]


def reading_that_matches(body, convert=None):
    function = function_of_lines("A, B, v, C, x, w, t", body, "import torch" if convert else "")
    formula, rng = read_function(function, SIGNATURE, tensors=bool(convert)), np.random.default_rng(0)
    inputs = [rng.integers(-9, 10, extents(each.shape, SIZES)).astype(float) for each in SIGNATURE.inputs]
    passed = [x.reshape(joined_lengths(x.shape, each.layout)) for x, each in zip(inputs, SIGNATURE.inputs, strict=True)]
    wanted = np.asarray(function(*SIGNATURE.as_arguments(list(map(convert or np.array, passed)), SIZES)))
    for each in (formula, lower(formula.text, SIGNATURE)):
        got = to_floats(reference_value(each, inputs, SIZES))
        assert joined_lengths(got.shape, each.signature.result_layout) == wanted.shape
        np.testing.assert_allclose(got.ravel(), wanted.ravel(), atol=1e-12)
    return formula


def divides_positions(formula):
    return any(isinstance(node, e.Quotient | e.Modulo) for node in postorder([formula.body]))


@pytest.mark.parametrize("body", ALIGNED)
def test_aligned_factors_are_read_as_axes(body):
    assert not divides_positions(reading_that_matches(body))


@pytest.mark.parametrize("body", CROSSED)
def test_factors_in_another_order_are_read_by_position(body):
    reading_that_matches(body)


@pytest.mark.parametrize("body", IN_TORCH)
def test_in_torch(body):
    assert not divides_positions(reading_that_matches(body, pytest.importorskip("torch").as_tensor))


@pytest.mark.parametrize("seed", range(4))
def test_random_reshapes(seed):
    rng = random.Random(seed)
    value, factors = "np.kron(A, B)", ["len(A)", "len(B)", "A.shape[1]", "B.shape[1]"]
    for _ in range(2):
        if rng.random() < 0.5:
            rng.shuffle(factors)
        cuts = [0, *sorted(rng.choices(range(5), k=rng.randint(0, 2))), 4]
        lengths = [" * ".join(factors[low:high]) or "1" for low, high in pairwise(cuts)]
        lengths[rng.randrange(len(lengths))] = "-1"
        value += f"{rng.choice(['', '.T'])}.reshape({', '.join(lengths)}, order='{rng.choice('CF')}')"
    reading_that_matches(f"return np.squeeze({value})")


@pytest.mark.parametrize(
    ("body", "shapes", "declarations"),
    [
        ("np.kron(A, B) @ v", [(3, 3), (3, 3), (9,)], ["A[n,d]", "B[m,h]", "v[d*h]"]),
        ("np.kron(A, B) @ v", [(4, 2), (3, 2), (4,)], ["A[n,d]", "B[m,h]", "v[d*h]"]),
        ("A.reshape(B, v, B, v).trace(0, 1, 3)", [(9, 9), 3, 3], ["A[B*v,B*v]", "B integer", "v integer"]),
        ("A.reshape(len(A), B, -1).sum(1) * v", [(2, 12), 3, ()], ["A[n,B*d]", "B integer", "v"]),
        ("A.reshape(-1, 4).sum(1) * B * v", [(12,), (), ()], ["A[n*4]", "B", "v"]),
    ],
)
def test_an_example_shows_which_axes_are_products(body, shapes, declarations):
    example = tuple(np.ones(each) if isinstance(each, tuple) else each for each in shapes)
    function = function_of_lines("A, B, v", f"return {body}")
    assert from_example(function, example, (), Budget()).declarations == declarations


@pytest.mark.parametrize(
    ("text", "declarations", "complaint"),
    [
        ("sum(v)", ["v[m*q]"], "does not tell its factors"),
        ("sum(v)", ["v[2*3]"], "is not a name"),
        ("sum(v)", ["v[n**2]"], "is not a name"),
        ("sum(S)", ["x[n]", "S[n*n,n*n] symmetric"], "cannot be symmetric"),
        ("kron(A, A) @ v", ["A[n,m]", "v[p]"], r"declare it so, as in v\[m\*m\]"),
        ("kron(A, A) @ v", ["A[n,m]", "v[n*m]"], "shape mismatch"),
        ("A.reshape(n, n)", ["A[n,m]"], "another number of entries"),
        ("A.reshape(-1, -1)", ["A[n,m]"], "only one"),
        ("A.ravel('K')", ["A[n,m]"], "orders"),
        ("A.ravel()[1:]", ["A[n,m]"], "Split it first"),
    ],
)
def test_refusals(text, declarations, complaint):
    with pytest.raises(BadInput, match=complaint):
        lower(text, Signature.parse(declarations))
