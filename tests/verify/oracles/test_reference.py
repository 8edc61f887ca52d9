"""The reference value of a formula, against Python itself."""

import random

import numpy as np
import pytest
from oracle import brute_force, random_inputs
from random_formulas import INPUTS, random_formula

from identity_search.errors import BadInput
from identity_search.ir.signature import Signature
from identity_search.ir.target import Undefined
from identity_search.read.lower import lower
from identity_search.verify.oracles.reference import reference_value

SIGNATURE = Signature.parse(INPUTS)


def assert_as_python(formula, sizes, rng):
    values = random_inputs(formula.signature, sizes, rng)
    inputs = [values[each.name] for each in formula.signature.inputs]
    try:
        expected = brute_force(formula, values)
    except (ZeroDivisionError, IndexError, ValueError):
        return False
    found = reference_value(formula, inputs, sizes)
    assert [entry.as_fraction() for entry in found.flat] == list(expected.flat), formula.text
    return True


def test_random_formulas_have_pythons_values():
    rng, compared = random.Random(0), 0
    for _ in range(150):
        try:
            formula = lower(random_formula(rng, 2), SIGNATURE)
        except BadInput:
            continue
        compared += assert_as_python(formula, (rng.randint(1, 3), rng.randint(1, 2)), rng)
    assert compared > 100


@pytest.mark.parametrize(
    "text",
    [
        "mean((z @ A @ y)**4 + c * z[0]**2 for z in normal(n))",
        "mean((b @ x)**3 for b in bernoulli(c, n))",
        "mean(sum((x[p[i + 1]] - x[p[i]])**2 for i in range(n - 1))**2 for p in permutations(range(n)))",
        "sum(S[i, j] / (i - j) for i in range(n) for j in range(n) if i != j)",
        "x @ matrix_power(S, 40) @ x",
    ],
)
def test_noise_shuffles_guards_and_shared_arrays(text):
    assert assert_as_python(lower(text, SIGNATURE), (3, 2), random.Random(1))


@pytest.mark.parametrize("text", ["sum(x[i + 1] for i in range(n))", "sum(x) / (n - 3)", "c * factorial(m - n)"])
def test_a_formula_has_no_value_where_python_raises(text):
    inputs = [np.ones((3, 2)), np.ones((3, 3)), np.ones(3), np.ones(2), 1]
    with pytest.raises(Undefined):
        reference_value(lower(text, SIGNATURE), inputs, (3, 2))
