"""Declarations and typical sizes from sample arguments."""

import numpy as np
import pytest
import scipy.sparse

import identity_search
from identity_search import BadInput
from identity_search.budget import Budget
from identity_search.jobs.find.example import from_example

SQUARE, VECTOR = np.ones((300, 300)), np.ones(300)


def described(function, given, inputs=()):
    example = from_example(function, given, inputs, Budget())
    return "; ".join(example.declarations), example.sizes


@pytest.mark.parametrize(
    ("function", "given", "declarations", "sizes"),
    [
        (lambda X, y, scale=2: X.T @ y * scale, (np.ones((900, 3)), np.ones(900)), "X[n,d]; y[n]", {"n": 900, "d": 3}),
        (lambda x, n: x * n, {"n": 0.5, "x": VECTOR}, "x[m]; n", {"m": 300}),
        (lambda x, w: x[:w].sum(), [VECTOR, 3], "x[n]; w integer", {"n": 300, "w": 3}),
        (lambda z: z.sum(), VECTOR * 1j, "z[n] complex", {"n": 300}),
        (lambda x: sum(x), [1.0, 2.0], "x[n]", {"n": 1000}),
        (lambda A: A.sum(), scipy.sparse.eye_array(600, 800), "A[n,d] sparse", {"n": 600, "d": 800, "A": 600}),
        (lambda x, keep: x[keep].sum(), (VECTOR, VECTOR > 0), "x[n]; keep[n] binary", {"n": 300}),
        (np.dot, (np.ones((2, 4)), np.ones(4)), None, {"n": 500, "d": 1000}),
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
    given = (torch.ones(700, 2, requires_grad=True), torch.eye(700).to_sparse())
    assert described(lambda X, A: A @ X, given) == ("X[n,d]; A[m,n] sparse", {"n": 700, "d": 2, "m": 700, "A": 700})


def test_declarations_are_kept_and_the_example_gives_the_sizes():
    assert described("sum(A)", SQUARE, ["A[v,v] symmetric"]) == ("A[v,v] symmetric", {"v": 300})


def test_a_small_example_still_gets_the_lower_order():
    assert identity_search.find(lambda x: np.abs(x[:, None] - x).sum(), example=np.ones(5)).cost == "O(n·log n)"


def test_the_typical_sizes_choose_the_form():
    def gram(X):
        return ((X @ X.T) ** 2).sum()

    tall, wide = (identity_search.find(gram, example=np.ones(shape)) for shape in [(900, 3), (3, 900)])
    assert (tall.cost, wide.cost) == ("O(n·d²)", "O(n²·d)")


@pytest.mark.parametrize(
    ("slow", "given", "inputs", "cause"),
    [
        ("sum(x)", VECTOR, [], "declare its inputs"),
        (lambda x, kind: x, (VECTOR, "mean"), ["x[n]", "kind"], "kind is a str"),
        (lambda x: x, ([[1, 2], [3]],), [], "rows of x differ"),
        (lambda x, y: x, VECTOR, [], "missing .*'y'"),
        (lambda x: x, (VECTOR, VECTOR), [], "too many"),
        (lambda x, a=1, b=2: x, {"x": VECTOR, "c": 2}, [], "unexpected keyword"),
        (lambda x: x, SQUARE, ["x[n]"], r"x\[n\] does not fit"),
        (lambda x, y: x, (VECTOR, np.ones(3)), ["x[n]", "y[n]"], r"y\[n\] does not fit"),
        (lambda x: x, (), [], "no arguments"),
    ],
)
def test_a_bad_example_is_explained(slow, given, inputs, cause):
    with pytest.raises(BadInput, match=cause):
        identity_search.find(slow, inputs, example=given)
