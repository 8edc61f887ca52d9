"""Programs modulo a prime, against Python's own arithmetic on the formula that they came from."""

import random

import numpy as np
import pytest
from oracle import brute_force, random_inputs
from programs import HSIC, KERNELS, multiplied_out

from identity_search.budget import Budget
from identity_search.modular.field import residue
from identity_search.modular.program_values import ModularProgram

PRIME = 4194301
INPUTS = ["A[n,m]", "x[n]", "p"]


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        (HSIC, KERNELS),
        ("sum((v @ A @ h)**5 for v in binary(n) for h in binary(m))", INPUTS),
        ("(A.T / n - x + p)**7", INPUTS),
        ("A @ A.T - diag(x**13) + 2**n", INPUTS),
        ("x - x", INPUTS),
        ("1", INPUTS),
        ("A", INPUTS),
    ],
)
def test_values_are_pythons(text, inputs):
    answer = multiplied_out(text, inputs)
    sizes = (5, 2)[: len(answer.minimum)]
    values = random_inputs(answer.signature, sizes, random.Random(0))
    arrays = [np.array(values[each.name], float)[..., None] for each in answer.signature.inputs]
    found = ModularProgram(answer.program, len(arrays)).run(arrays, sizes, PRIME, Budget())
    assert found.ravel().tolist() == [residue(value, PRIME) for value in brute_force(text, values).flat]
