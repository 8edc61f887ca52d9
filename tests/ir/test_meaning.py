import random
from fractions import Fraction

import numpy as np
import pytest
from answers import derived, random_answer, value_by_loops
from handmade import PROGRAMS, SIGNATURE, centred, expected, sample
from oracle import random_inputs

from identity_search.ir.formula import expression as e
from identity_search.ir.graph import postorder
from identity_search.ir.meaning import meaning
from identity_search.verify.oracles.reference import reference_value
from identity_search.verify.precise.number import to_floats


def value(formula, values):
    signature = formula.signature
    inputs = [np.array(values[each.name], dtype=object) for each in signature.inputs]
    return reference_value(formula, inputs, tuple(values[dim] for dim in signature.dims))


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_operation_means_what_python_computes(name):
    formula = meaning(PROGRAMS[name][1], SIGNATURE)
    assert formula.body.free <= set(formula.axes)
    for values in (sample(), sample(1, n=3, m=2, w=3), sample(2, n=1, m=1, w=1)):
        assert np.allclose(to_floats(value(formula, values)), expected(name, values))


def test_random_programs_of_rules_and_weights():
    for seed in range(25):
        rng = random.Random(seed)
        answer = random_answer(rng)
        values = random_inputs(answer.signature, (3, 2), rng)
        assert np.array_equal(value(meaning(answer.program, answer.signature), values), value_by_loops(answer, values))


def test_a_free_centre_is_an_input():
    values = sample() | {"centre1": Fraction(7)}
    assert np.array_equal(value(meaning(centred, SIGNATURE, free_centres=True), values), values["x"] - 7)


def test_a_guard_replaces_the_safe_argument():
    [call] = [node for node in postorder([meaning(PROGRAMS["guard"][1], SIGNATURE).body]) if isinstance(node, e.Call)]
    assert isinstance(call.arguments[0], e.Entry)


def test_a_long_program_keeps_its_sharing():
    answer = derived("sum(chain([A, A.T], k))", "A[n,m]", k=400)
    assert len(postorder([meaning(answer.program, answer.signature).body])) < 10 * 400
