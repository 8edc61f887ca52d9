"""A shift is taken to be ignored only where Python's own value does not change under it."""

from itertools import product

import numpy as np
import pytest
from forms import chosen
from oracle import NoValue, float_value

from identity_search.algebra.invariance import ignores_shift
from identity_search.algebra.normal_form import formula_as_part
from identity_search.derive.policies import unwrap_array
from identity_search.emit.numpy import compile_export
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower

INPUTS = ("x[n]", "y[n]", "w integer")
LOOPS = ["range(i + 1)", "range(max(0, i - w), i + 1)", "range(i, w)", "range(n) if y[j] == y[i]"]
COUNTS = ["(i + 1)", "(w + 1)", "(w - i)", "(i + 1 - max(0, i - w))", "sum(y == y[i])", "sum(y[j] for j in {loop})"]


def is_ignored(text):
    formula = lower(text, Signature.parse(INPUTS))
    return ignores_shift(unwrap_array(formula_as_part(formula)), 0, formula.signature)


def values(offset, n=7, w=2):
    rng = np.random.default_rng(0)
    return {"x": rng.normal(size=n) + offset, "y": rng.integers(1, 4, n).astype(float), "n": n, "w": w}


def test_only_a_true_mean_cancels_a_shift():
    found = 0
    for loop, count, term in product(LOOPS, COUNTS, ["x[j]", "y[j] * x[j]"]):
        text = f"[(x[i] - sum({term} for j in {loop}) / {count.format(loop=loop)})**2 for i in range(1, n) if i != w]"
        text = f"sum({text})" if count == "(w - i)" else text.replace(" if i != w", "")
        if is_ignored(text):
            found += 1
            try:
                np.testing.assert_allclose(float_value(text, values(5)), float_value(text, values(0)), err_msg=text)
            except NoValue:
                found -= 1
    assert found >= 5


@pytest.mark.parametrize(
    "text",
    [
        "[x[i] - mean(x[:i + 1]**2) for i in range(n)]",
        "[x[i] - 2 * mean(x[:i + 1]) for i in range(n)]",
        "[x[i] * (x[i] - mean(x[:i + 1])) for i in range(n)]",
        "[(x[i] < y[i]) * (x[i] - x[0]) for i in range(n)]",
        "[(x[i] if y[i] > 1 else 0) - x[0] for i in range(n)]",
    ],
)
def test_what_moves_with_the_input(text):
    assert not is_ignored(text)


@pytest.mark.parametrize(
    "text",
    [
        "[var(x[max(0, i - w):i + 1]) for i in range(n)]",
        "[std(x[max(0, i - w):i + w + 1]) for i in range(n)]",
        "[var(x[:i]) if i > 1 else 0 for i in range(n)]",
        "[var(x[:i + 1], ddof=1) if i else 0 for i in range(n)]",
        "[var(x[y == y[i]]) for i in range(n)]",
        "[std(x[x <= a]) for a in x]",
        "[sum(y[:i + 1] * (x[:i + 1] - sum(y[:i + 1] * x[:i + 1]) / sum(y[:i + 1]))**2) for i in range(n)]",
    ],
)
def test_a_spread_keeps_its_digits_beside_a_large_mean(text):
    answer, given = chosen(text, *INPUTS), values(1e7, n=40, w=6)
    assert answer.gain == "order"
    found = compile_export(answer)(given["x"], given["y"], given["w"])
    np.testing.assert_allclose(found, float_value(text, given), rtol=1e-6, atol=1e-7)
