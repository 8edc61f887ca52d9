"""Random functions on floats, through the whole of `find`. `tests/support/stand_ins.py` runs thousands."""

import numpy as np
import pytest
from random_statistics import Program
from readings import function_of_lines
from stand_ins import Case, Trial

SEEDS = (0, 10, 22, 26)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_identity_and_its_export_give_what_the_function_gives(seed):
    trial = Trial(seed)
    if trial.is_torch:
        pytest.importorskip("torch")
    record = trial.run()
    assert record["compared"] and not record["wrong"], record["source"]
    assert "benign" not in record["falls_back"]


ONCE_WRONG = {
    "compared integers": ("X, Y", "((X - X.mean(0)) @ (X - X.mean(0)).T * (Y @ Y.T)).sum() > 0", "int64"),
    "factor outside": ("x, y", "np.array([sum(a * b for b in y) for a in x])", "float64"),
    "thin shell": ("x", "sum(b for a in x for b in x if 0.1 < abs(a - b) < 0.3)", "float32"),
    "exact key over 0": (
        "x",
        "np.array([((x[:i] - x[:i].mean())**4).mean() / x[:i].var()**2 for i in range(3, len(x))]) > 0",
        "int64",
    ),
    "two centres": ("x, y, g", "((g[:, None] != g) * (x[:, None] - x) * (y[:, None] - y)).sum()", "float32"),
}


@pytest.mark.parametrize("name", ONCE_WRONG)
def test_a_program_that_was_once_wrong(name):
    parameters, value, dtype = ONCE_WRONG[name]
    trial = Trial(1, Program("given", f"def f({parameters}):\n    return {value}\n", None, 70))
    trial.dtype = dtype
    record = trial.run()
    assert record["compared"] and not record["wrong"]


STEPS = np.arange(100)
TENTHS = np.round(np.sin(STEPS), 1)


@pytest.mark.parametrize(
    ("slow", "fast", "x", "fault"),
    [
        ("x.var(ddof=1)", "(x @ x - x.sum()**2 / 100) / 99", 1e6 + TENTHS, "differ"),
        ("x.var(ddof=1)", "np.var(x - x[0], ddof=1)", 1e6 + TENTHS, None),
        ("(x[:, None] - x <= 0.3).sum()", "(x[:, None] <= x + 0.3).sum()", TENTHS, "differ"),
        ("(x[:, None] - x).sum()", "np.float64(1e-9)", TENTHS, None),  # its own terms cancel
        ("(x[:, None] - x).sum()", "np.float64(0.1)", TENTHS, "differ"),
        ("(x * x - 1e20) - 2e10 * (x - 1e10)", "(x - 1e10)**2", 1e10 + TENTHS, None),  # it is not accurate itself
        ("x * 0", "np.zeros(100)", np.where(STEPS, TENTHS, np.nan), "differ"),
        ("x.sum()", "x.sum(dtype=float)", TENTHS.astype("float32"), "float64"),
        ("x.sum()", "x.sum(keepdims=True)", TENTHS, "(1,)"),
    ],
)
def test_the_promise_tells_a_fault_from_rounding(slow, fast, x, fault):
    source = f"def f(x):\n    return {slow}\n"
    found = Case(Trial(0, Program("given", source, None, len(x))), [x]).fault_of(
        function_of_lines("x", f"return {fast}")
    )
    assert fault in found if fault else found is None
