"""The ways to leave one place out, against real calls."""

import random

import pytest
from readings import count_matching_calls, function_of_lines

from identity_search.errors import BadInput
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.minors import as_minor
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower
from identity_search.read.source.function import read_function

SIGNATURE = Signature.parse(["K[n,n]", "y[n]", "X[n,d]"])
SIZES = [(1, 1), (2, 1), (3, 2), (4, 2)]

MINORS = [
    "k = np.arange(n) != i;; M, b = K[k][:, k], y[k]",
    "k = np.ones(n, bool);; k[i] = False;; M, b = K[np.ix_(k, k)], np.delete(y, i)",
    "k = ~np.eye(n, dtype=bool)[i];; M, b = K[:, k][k, :], y[k]",
    "k = np.delete(np.arange(n), i);; M, b = K[k[:, None], k], np.take(y, k)",
    "k = [j for j in range(n) if j != i];; M, b = K[np.ix_(k, k)], y[k]",
    "k = list(range(i)) + list(range(i + 1, n));; M, b = K[k][:, k], y[k]",
    "k = np.r_[:i, i + 1:n];; M, b = K[np.ix_(k, k)], np.r_[y[:i], y[i + 1:]]",
    "k = np.setdiff1d(np.arange(n), [i]);; M, b = K[k][:, k], np.append(y[:i], y[i + 1:])",
    "M = np.vstack([K[:i], K[i + 1:]]);; M, b = np.hstack([M[:, :i], M[:, i + 1:]]), np.ones(n - 1)",
    "b = np.delete(y, i);; M = np.delete(np.delete(K, i, 0), i, 1) + 9 * np.eye(len(b)) + np.diag(b)",
]


def looping(lines, value, before=""):
    inside = "".join(f";; > {line.strip()}" for line in lines.split(";;"))
    body = f"n, d = X.shape;; out = [];; for i in range(n):{inside};; > out.append({value})"
    return function_of_lines("K, y, X", f"{body};; return {'torch.stack' if before else 'np.array'}(out)", before)


def operands(formula):
    return [node.operands[0] for node in postorder([formula.body]) if isinstance(node, e.MatrixCall)]


@pytest.mark.parametrize("lines", MINORS)
def test_each_spelling_gives_a_minor_of_one_matrix(lines):
    function = looping(lines, "b @ np.linalg.solve(M, b + 1)")
    assert count_matching_calls(function, SIGNATURE, SIZES, random.Random(lines)) >= 2
    [matrix] = operands(read_function(function, SIGNATURE))
    assert not as_minor(matrix).whole.free


@pytest.mark.parametrize(
    "value",
    [
        "np.linalg.inv(K[k][:, k])",
        "np.linalg.solve(K[k][:, k], X[k])[::-1]",
        "[np.linalg.det(np.delete(K[k], j, 1)) for j in range(n)]",
        "[np.prod(np.linalg.slogdet(np.delete(K[k], j, 1))) for j in range(n)]",
        "[np.linalg.solve(np.delete(K[k], j, 1), y[k]) for j in range(n)]",
        "np.linalg.det(K[k, 1:]) + np.linalg.det(np.delete(K[1:], 0, 1))",
        "np.linalg.lstsq(np.column_stack([np.ones(n - 1), X[k]]), y[k], rcond=None)[0]",
        "[np.linalg.pinv(np.column_stack([y, np.delete(X, j, 1), np.ones(n)])) for j in range(d)]",
        "np.r_[y[0], y[k] * np.arange(n - 1), X[0]] @ np.r_[X[0], np.delete(y[::-1], i), 1]",
        "[np.linalg.pinv(np.delete(X[k], j, 1)) for j in range(d)]",
        "np.linalg.lstsq(X[np.sign(y) != i], y[np.sign(y) != i], rcond=None)[0]",
        "np.cumsum(y[k]) + np.sort(y[k]) * np.argmax(y[k]) + y[k][-1] + np.delete(y, n - 1 - i)",
        "[(row * row[::-1]).sum() for row in [np.delete(y, j) for j in range(n)]]",
        "np.concatenate([y[:i], 2 * y[i + 1:]]) + np.concatenate([y[:i], y[i:-1]])",
        "K[np.ix_(range(1, n), np.r_[0, 2:n])].sum() + np.setdiff1d(range(1, n + 1), i).sum()",
    ],
)
def test_the_entries_that_are_left_have_their_places(value):
    function = looping("k = np.arange(n) != i", value)
    assert count_matching_calls(function, SIGNATURE, SIZES, random.Random(value)) >= 1


def test_tensors():
    torch = pytest.importorskip("torch")
    lines = "k = torch.ones(n, dtype=torch.bool);; k[i] = False;; b = torch.cat([y[:i], y[i + 1:]])"
    function = looping(lines, "K[i, k] @ torch.linalg.solve(K[k][:, k], b)", "import torch")
    assert count_matching_calls(function, SIGNATURE, SIZES, random.Random(0), torch.as_tensor) >= 2
    assert all(map(as_minor, operands(read_function(function, SIGNATURE, tensors=True))))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y[r_[1:]]", "needs its end"),
        ("sum(setdiff1d(y, 0))", "only of a range"),
        ("sum(setdiff1d(arange(n)[::-1], 0))", "only of a range"),
        ("det(K[y > 0][:, y > 0])", "no fixed places"),
    ],
)
def test_what_is_not_read(text, message):
    with pytest.raises(BadInput, match=message):
        lower(text, SIGNATURE)
