"""Declarations and typical sizes from sample arguments."""

import numpy as np
import pytest
import scipy.sparse

import identity_search
from identity_search import BadInput
from identity_search.budget import Budget
from identity_search.run.find.example import from_example

SQUARE, VECTOR = np.ones((5, 5)), np.ones(5)


def described(function, given, inputs=()):
    example = from_example(function, given, inputs, Budget())
    return "; ".join(example.declarations), example.sizes


@pytest.mark.parametrize(
    ("function", "given", "declarations", "sizes"),
    [
        (lambda X, y, scale=2: X.T @ y * scale, (np.ones((9, 3)), np.ones(9)), "X[n,d]; y[n]", {"n": 9, "d": 3}),
        (lambda x, n: x * n, {"n": 0.5, "x": VECTOR}, "x[m]; n", {"m": 5}),
        (lambda x, w: x[:w].sum(), [VECTOR, 3], "x[n]; w integer", {"n": 5, "w": 3}),
        (lambda z: z.sum(), VECTOR * 1j, "z[n] complex", {"n": 5}),
        (lambda x: sum(x), [1.0, 2.0], "x[n]", {"n": 2}),
        (lambda A: A.sum(), scipy.sparse.eye_array(6, 8), "A[n,d] sparse", {"n": 6, "d": 8, "A": 6}),
        (lambda x, keep: x[keep].sum(), (VECTOR, VECTOR > 0), "x[n]; keep[n] binary", {"n": 5}),
        (np.dot, (np.ones((2, 3)), np.ones(3)), None, {"n": 2, "d": 3}),
    ],
)
def test_shapes_and_types_give_the_declarations(function, given, declarations, sizes):
    found = described(function, given)
    assert found == (declarations or found[0], sizes)


@pytest.mark.parametrize(
    ("function", "given", "declarations"),
    [
        (lambda X, w: X @ w, (SQUARE, VECTOR), "X[n,d]; w[d]"),
        (lambda Q, K, V: Q @ K.T @ V, (SQUARE,) * 3, "Q[n,d]; K[m,d]; V[m,h]"),
        (lambda A: (A @ A).sum(), SQUARE, "A[n,n]"),
        (lambda p, q: sum(a > b for a in p for b in q), (VECTOR, VECTOR), "p[n]; q[m]"),
        (lambda x, y: sum(a * b for a, b in zip(x, y, strict=False)), (VECTOR, VECTOR), "x[n]; y[n]"),
        (lambda x, y: sum(x[i] * y[i] for i in range(len(x))), (VECTOR, VECTOR), "x[n]; y[n]"),
        (lambda K: sum(K[i, j] for i in range(len(K)) for j in range(len(K))), SQUARE, "K[n,n]"),
        (lambda x, y: np.sort(x) @ np.sort(y), (VECTOR, VECTOR), "x[n]; y[n]"),
    ],
)
def test_axes_of_equal_length_are_one_dimension_only_if_the_function_needs_that(function, given, declarations):
    assert described(function, given)[0] == declarations


@pytest.mark.parametrize("dtype", [float, int, bool])
def test_no_property_is_guessed(dtype):
    assert described(lambda A: np.trace(A), (1 - np.eye(4)).astype(dtype))[0] == "A[n,n]"


def test_tensors_are_described_too():
    torch = pytest.importorskip("torch")
    given = (torch.ones(7, 2, requires_grad=True), torch.eye(7).to_sparse())
    assert described(lambda X, A: A @ X, given) == ("X[n,d]; A[m,n] sparse", {"n": 7, "d": 2, "m": 7, "A": 7})


def test_declarations_are_kept_and_the_example_gives_the_sizes():
    assert described("sum(A)", SQUARE, ["A[v,v] symmetric"]) == ("A[v,v] symmetric", {"v": 5})


def test_the_typical_sizes_choose_the_form():
    def gram(X):
        return ((X @ X.T) ** 2).sum()

    tall, wide = (identity_search.find(gram, example=np.ones(shape)) for shape in [(900, 3), (3, 900)])
    assert (tall.cost, wide.cost) == ("O(n·d²)", "O(n²·d)")


@pytest.mark.parametrize(
    ("slow", "given", "inputs", "cause"),
    [
        ("sum(x)", VECTOR, [], "declare its inputs"),
        (lambda x, kind: x, (VECTOR, "mean"), [], "kind is a str"),
        (lambda x, flag: x, (VECTOR, True), [], "flag is a bool"),
        (lambda x: x, ([[1, 2], [3]],), [], "rows of x differ"),
        (lambda x, y: x, VECTOR, [], "missing .*'y'"),
        (lambda x: x, (VECTOR, VECTOR), [], "too many"),
        (lambda x, a=1, b=2: x, {"x": VECTOR, "b": 2}, [], "skip none"),
        (lambda x: x, SQUARE, ["x[n]"], r"x\[n\] does not fit"),
        (lambda x, y: x, (VECTOR, np.ones(3)), ["x[n]", "y[n]"], r"y\[n\] does not fit"),
        (lambda x: x, (), [], "no arguments"),
    ],
)
def test_a_bad_example_is_explained(slow, given, inputs, cause):
    with pytest.raises(BadInput, match=cause):
        identity_search.find(slow, inputs, example=given)
