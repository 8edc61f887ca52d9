"""The answers to random formulas, against brute force."""

import random
from fractions import Fraction

import numpy as np
import pytest
from oracle import brute_force, random_inputs
from random_formulas import random_formula

import identity_search
from identity_search.model.signature import Signature

DECLARED = ["A[n,m]", "x[n]", "S[n,n] symmetric"]


@pytest.mark.parametrize("seed", range(30))
def test_an_answer_equals_its_formula(seed):
    rng, signature = random.Random(seed), Signature.parse(DECLARED)
    text = random_formula(rng, rng.choice((1, 1, 2)), positions=False, inputs=DECLARED)
    identity = identity_search.find(text, DECLARED, seed=seed, jobs=1, timeout=60)
    for sizes in ((3, 4), (4, 3)):
        values = random_inputs(signature, sizes, rng)
        fast = identity(*(values[declared.name] * Fraction(1) for declared in signature.inputs))
        assert np.array_equal(fast, brute_force(text, values, normal_degree=3)), text
