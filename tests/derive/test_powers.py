"""Chains and powers of matrices whose length is a symbol, against NumPy's own products."""

from fractions import Fraction
from functools import cache, reduce
from itertools import cycle, islice

import numpy as np
import pytest

import identity_search
from identity_search.budget import Budget
from identity_search.emit.code.copying import copy_routines
from identity_search.jobs.check import compare_result

RECTANGLES, SQUARES = ("A[n,m]", "B[m,n]", "x[n]"), ("A[n,n]", "B[n,n]", "x[n]")
COSTS = {
    ("chain([A * A, B], 2 * k) @ x", RECTANGLES): "O(n·m·k)",
    ("sum(chain([A, B], k))", RECTANGLES): "O(n·m·k)",
    ("trace(matrix_power(A @ B, k))", RECTANGLES): "O(m³·log k + n·m²)",
    ("x @ chain([A, B, A.T], k + 1)", SQUARES): "O(n²·k)",
    ("x @ matrix_power(A, k // 2) @ matrix_power(B, k) @ x", SQUARES): "O(n²·k)",
    ("sum(matrix_power(A, j) / (j + 1) for j in range(k)) @ x", SQUARES): "O(n²·k)",
}


def chain(factors, length):
    return reduce(np.matmul, islice(cycle(factors), length))


def as_typed(text, **values):
    def total(terms):
        return terms.sum() if isinstance(terms, np.ndarray) else sum(terms)

    def power(matrix, count):
        return chain([matrix], count) if count else matrix**0 * np.eye(len(matrix), dtype=int)

    return eval(text, {"chain": chain, "matrix_power": power, "sum": total, "trace": np.trace, **values})


@cache
def found(text, inputs):
    return identity_search.find(text, inputs, k="all")


@pytest.mark.parametrize(("text", "inputs"), COSTS)
def test_one_answer_serves_every_k(text, inputs):
    identity, rng = found(text, inputs), np.random.default_rng(0)
    assert (identity.cost, identity.gain, identity.evidence) == (COSTS[text, inputs], "order", "proved")
    for n, m in [(1, 2), (4, 2), (2, 3)]:
        shapes = [(n, m), (m, n), (n,)] if inputs is RECTANGLES else [(n, n), (n, n), (n,)]
        A, B, x = (rng.integers(-9, 9, shape).astype(object) / Fraction(3) for shape in shapes)
        for k in (1, 2, 3, 4, 23):
            assert np.all(identity(A, B, x, k) == as_typed(text, A=A, B=B, x=x, k=k))


def test_a_chain_reads_as_a_power_and_its_file_is_proved(tmp_path):
    identity = found("sum(chain([A, B], k))", RECTANGLES)
    assert "𝟏ᵀ·(A·B)^(k/2)·𝟏 if k mod 2 = 0 else 𝟏ᵀ·(A·B)^((k−1)/2)·(A·𝟏)" in str(identity)
    identity.save(tmp_path / "result.json")
    assert compare_result(tmp_path / "result.json", None, 0, Budget()).proof.holds


def test_integers_stay_exact_and_unused_factors_are_not_read():
    identity, x = found("sum(chain([A, B], k))", RECTANGLES), np.ones(2, int)
    threes = np.full((2, 2), 3)
    assert identity(threes, threes, x, 61) == 2 * 6**61
    assert identity(np.ones((2, 2)), np.full((2, 2), np.nan), x, 1) == 4
    assert identity(*(each.astype(np.float32) for each in (threes, threes, x)), 4).dtype == np.float32


@pytest.mark.parametrize(("dtype", "scale"), [(np.float64, 1e200), (np.float64, 1e-200), (np.float32, 1e25)])
def test_a_step_may_leave_the_range_of_floats(dtype, scale):
    text, rng = "chain([A * A, B], 2 * k) @ x", np.random.default_rng(0)
    A, B, x = rng.random((40, 30)), rng.random((30, 40)) / 100, rng.random(40)
    A, B, x = (each.astype(dtype) for each in (A * scale**-0.5, B * scale, x * scale))
    given = {"A": A, "B": B, "x": x, "k": 2}
    assert np.allclose(found(text, RECTANGLES)(**given), as_typed(text, **given), 1e-4, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chain([A, B], k) @ x", r"where k % 2 == 1.* 2 \* k"),
        ("chain([A, B], k)", r"the result is \[n,m\], and not \[n,n\]"),
        ("sum(chain([A, B, A], k))", "needs a square matrix"),
        ("sum(chain([A, B], k + n))", "one size only"),
        ("sum(chain([A, B], k * k))", "linear in indices and sizes"),
        (f"sum(chain([{'A, B, ' * 7}], k))", "the limit is 12"),
        ("chain([x, A], k)", "matrices only"),
    ],
)
def test_a_chain_with_no_one_form_is_refused(text, message):
    with pytest.raises(identity_search.BadInput, match=message):
        identity_search.find(text, RECTANGLES, k="all")


@pytest.mark.parametrize("sides", [(30,), (30, 2), (2, 30), (30, 40, 25)])
@pytest.mark.parametrize("count", [0, 1, 2, 3, 37])
def test_steps_and_squares_give_one_value(sides, count):
    names, rng = {}, np.random.default_rng(count)
    parts = sorted(copy_routines("arrays", ["take_power"]), key=lambda each: not each.is_import)
    exec("\n".join(each.source for each in parts), names)
    factors = [2 * rng.random(shape) / shape[1] for shape in zip(sides, (*sides[1:], sides[0]), strict=True)]
    power, x = np.linalg.matrix_power(reduce(np.matmul, factors), count), rng.random((sides[0], 1))
    assert np.allclose(names["take_power"](count, "times", *factors, x), power @ x, 1e-12, 0)
    assert np.allclose(names["take_power"](count, "whole", *factors), power, 1e-12, 0)
    assert np.allclose(names["take_power"](count, "trace", *factors), power.trace(), 1e-12, 0)
