import random
from fractions import Fraction

import numpy as np
import pytest
from oracle import brute_force, random_inputs
from programs import CYCLES, HSIC, KERNELS, RBM2, answer_of, multiplied_out, random_signature, random_terms

from identity_search.emit.numpy import compile_export
from identity_search.ir.graph import postorder
from identity_search.ops.arithmetic import Combine, Raised
from identity_search.ops.grammar import load_grammar


class Counted:
    """A number that allows only arithmetic, and counts it."""

    def __init__(self):
        self.count = 0

    def _operation(self, other=None):
        if isinstance(other, np.ndarray):
            return NotImplemented
        self.count += 1
        return self

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __pow__ = __neg__ = _operation
    __eq__ = __bool__ = __hash__ = None


def operations(answer, size):
    number = Counted()
    shapes = [(size,) * len(each.shape) for each in answer.signature.inputs]
    compile_export(answer)(*(np.full(shape, number, object) if shape else number for shape in shapes))
    return number.count


@pytest.mark.parametrize(
    ("formula", "inputs", "k", "by_hand"),
    [
        (HSIC, KERNELS, None, 2351),
        (CYCLES, ["A[n,n] symmetric hollow binary"], 4, 28849),
        ("(eye(n) - ones((n, n)) / n) @ K @ (eye(n) - ones((n, n)) / n)", ["K[n,n]"], None, 2352),
        ("mean((z @ A @ z - trace(A))**2 for z in signs(n))", ["A[n,n] symmetric"], None, 1200),
        ("sum((X[:, a] @ Y[:, b])**2 for a, b in permutations(range(d), 2))", ["X[n,d]", "Y[n,d]"], None, 56471),
        (
            "mean(sum((y - (R * X) @ w)**2) for R in bernoulli(p, (n, d)))",
            ["X[n,d]", "y[n]", "w[d]", "p"],
            None,
            2426,
        ),
    ],
)
def test_exports_do_about_as_few_operations_as_formulas_written_by_hand(formula, inputs, k, by_hand):
    answer = multiplied_out(formula, inputs, k, n=256, d=16384)
    assert 0.8 * by_hand < operations(answer, 24) <= 1.25 * by_hand
    values = random_inputs(answer.signature, (4, 2)[: len(answer.signature.dims)], random.Random(0))
    got = compile_export(answer)(*(values[each.name] * Fraction(1) for each in answer.signature.inputs))
    assert np.all(got == brute_force(formula, values | {"k": k}))


def test_rbm2_at_degree_6_is_shorter_than_the_published_formula():
    answer = multiplied_out(RBM2, ["A[n,m]"], 6)
    steps = postorder([answer.program])

    def count(step):
        """A product that is then summed counts twice, and so does an addition with a weight."""
        operation = step.operation
        if isinstance(operation, Combine):
            return len(step.children) - 1 + sum(weight.as_fraction() not in (1, -1) for weight in operation.weights)
        if step.rule:
            return len(step.children) - 1 + len(step.rule.summed)
        return (operation.exponent - 1) if isinstance(operation, Raised) else 0

    products = [step for step in steps if step.rule and len(step.rule.letters) > 2]
    assert 1 <= len(products) <= 5
    assert 106 < sum(map(count, steps)) < 400
    values = random_inputs(answer.signature, (4, 5), random.Random(0))
    assert compile_export(answer)(values["A"]) == brute_force(RBM2, values | {"k": 6})


def test_the_common_weight_leaves_integers():
    *inner, last = [step.operation for step in postorder([multiplied_out(RBM2, ["A[n,m]"], 4).program])]
    assert [weight.at((5, 7)) for weight in last.weights] == [2 ** (5 + 7 - 8)]
    weights = [weight.as_fraction() for each in inner if isinstance(each, Combine) for weight in each.weights]
    assert {weight.denominator for weight in weights} == {1}


def test_a_power_of_a_matrix_takes_few_products():
    steps = postorder([multiplied_out("trace(matrix_power(S, 32))", ["S[n,n] symmetric"]).program])
    assert sum(len(step.rule.letters) == 3 for step in steps if step.rule) == 4


@pytest.mark.parametrize(
    ("formula", "products"),
    [
        ("(A + B) @ (B - C)", 1),
        ("(2 * B - 6 * C) @ A / n", 1),
        ("A @ B + A @ C + (A @ B)**2", 2),
        ("A @ B / n + A @ C", 2),
    ],
)
def test_a_common_matrix_is_taken_out_of_a_sum_of_products(formula, products):
    answer = multiplied_out(formula, ["A[n,n]", "B[n,n]", "C[n,n]"])
    assert sum(bool(step.rule.summed) for step in postorder([answer.program]) if step.rule) <= products
    values = random_inputs(answer.signature, (3,), random.Random(0))
    assert np.all(compile_export(answer)(*map(values.get, "ABC")) == brute_force(formula, values))


def test_programs_keep_the_promises_of_their_data_types():
    rng, grammar = random.Random(0), load_grammar("wide")
    for _ in range(60):
        signature = random_signature(rng)
        program = answer_of(signature, random_terms(signature, grammar, rng)).program
        assert program.shape == signature.result
        for step in postorder([program]):
            if rule := step.rule:
                assert rule.where or not rule.new
                assert rule.where or len(rule.operands) == 2 or sorted(rule.result) != sorted(rule.operands[0])
                assert all(letter in subscripts for letter in rule.summed for subscripts in rule.operands)


def test_thousands_of_terms_compile_and_are_exact():
    answer = multiplied_out("sum(prod(x[i] for i in S) for S in combinations(range(n), k))", ["x[n]"], 23)
    entries = list(range(-12, 16))
    sums = [1] + [0] * 23
    for entry in entries:
        sums = [now + entry * before for now, before in zip(sums, [0, *sums], strict=False)]
    assert len(answer.terms) == 1255
    assert compile_export(answer)(entries) == sums[23]
