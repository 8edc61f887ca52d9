"""Taylor series, and the table of errors in the manual."""

import itertools
import math
import random
import re
from fractions import Fraction

import numpy as np
import pytest
from answers import value_by_loops
from formula_targets import evaluated, residues
from oracle import brute_force, random_inputs
from paths import ROOT
from programs import multiplied_out

import identity_search
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower
from identity_search.read.series import SERIES, coefficients
from identity_search.verify.oracles.formula import FormulaTarget

PARTITION = "sum(exp(v @ A @ h) for v in binary(n) for h in binary(m))"


@pytest.mark.parametrize("function", SERIES)
def test_a_series_converges_to_its_function(function):
    value = sum(c * Fraction(1, 3) ** power for power, c in enumerate(coefficients(function, 30)))
    assert float(value) == pytest.approx(getattr(math, function)(1 / 3), rel=1e-14)


def test_the_order_counts_powers_of_the_argument():
    formula = lower("tanh(x * x + 1) + cos(x)", Signature.parse(["x[n]"]), taylor=3)
    values = random_inputs(formula.signature, (3,), random.Random(0))
    expected = brute_force("(x * x + 1) - (x * x + 1)**3 / 3 + 1 - x**2 / 2", values)
    assert evaluated(FormulaTarget(formula), values, (3,)) == residues(expected)


def test_only_a_formula_with_a_series_is_an_approximation():
    signature = Signature.parse(["x[n]"])
    assert [lower(text, signature, taylor=2).taylor for text in ("sum(exp(x))", "sum(x)")] == [2, None]


def test_the_manuals_table_of_errors():
    page = (ROOT / "docs" / "formulas.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (\d) \| (\S+e\S+) \| (\S+e\S+) \|$", page, re.MULTILINE)
    weights = np.sin(np.arange(30.0) ** 2).reshape(6, 5)
    visible, hidden = (np.array(list(itertools.product((0, 1), repeat=size))) for size in weights.shape)
    matrices = [0.1 * weights, 0.5 * weights]
    exact = [np.exp(visible @ matrix @ hidden.T).sum() for matrix in matrices]
    computed = []
    for order in range(1, 7):
        answer = multiplied_out(PARTITION, ["A[n,m]"], taylor=order)
        found = [float(value_by_loops(answer, {"A": matrix, "n": 6, "m": 5})) for matrix in matrices]
        errors = abs(np.divide(found, exact) - 1)
        computed.append((str(order), *(f"{error:.1e}" for error in errors)))
    assert rows == computed
    identity = identity_search.find(PARTITION, ["A[n,m]"], taylor=2, method="derive")
    assert f"{abs(identity(matrices[0]) / exact[0] - 1):.1e}" == rows[1][1]
