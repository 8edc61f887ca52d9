import random
from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from answers import HSIC, RBM1, derived, random_answer, value_by_loops
from exported import substituted
from handmade import PROGRAMS, expected, handmade, rule, sample, total, x
from oracle import brute_force, random_inputs
from programs import RBM2

from identity_search.emit import sympy


@pytest.mark.parametrize(
    ("target", "k", "sizes"),
    [
        ((RBM1, "x[n]"), 3, (1,)),
        ((RBM2, "A[n,m]"), 4, (2, 3)),
        (HSIC, None, (5,)),
        (("sum(chain([A, A.T], k))", "A[n,m]"), 12, (3, 2)),
        (("(eye(n) - ones((n, n)) / n) @ K + eye(n) * trace(K)", "K[n,n]"), None, (3,)),
        (("[sum((G[s].T @ A[s])**2) for s in range(b)]", "G[b,t,p]", "A[b,t,q]"), None, (2, 1, 3, 2)),
        (("sum(x - x)", "x[n]"), None, (2,)),
        (("x * 0", "x[n]"), None, (2,)),
        (("sum(x * 0) + 3 / n", "x[n]"), None, (2,)),
    ],
)
def test_substitution_gives_the_brute_force_value(target, k, sizes):
    answer = derived(*target, k=k)
    values = random_inputs(answer.signature, sizes, random.Random(0))
    assert substituted(sympy.expression(answer), values) == brute_force(target[0], {**values, "k": k}).tolist()


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_operation_evaluates(name):
    values = sample(n=3, m=2)
    found = np.array(substituted(sympy.expression(handmade(name)), values), dtype=object)
    assert np.allclose(found.astype(complex), expected(name, values))


def test_several_results_are_a_tuple():
    both = sympy.expression(replace(handmade("count"), others=(handmade("mean"),)))
    assert [substituted(each, {"x": [-1, 1, 3], "n": 3}) for each in both] == [2, 8]


def test_an_integer_of_5000_digits():
    answer = replace(derived("sum(x)", "x[n]"), program=total("->", (7**6000, rule("i->", x))))
    assert substituted(sympy.expression(answer), {"x": [1, 2], "n": 2}) == 3 * 7**6000


def test_random_answers_with_masks_and_running_sums():
    for seed in range(15):
        rng = random.Random(seed)
        answer = random_answer(rng)
        values = random_inputs(answer.signature, (3, 2), rng)
        assert substituted(sympy.expression(answer), values) == value_by_loops(answer, values).tolist(), seed


def test_sizes_alone_give_a_polynomial_in_the_entries():
    x = sp.IndexedBase("x")
    found = sympy.expression(derived(RBM1, "x[n]", k=2)).subs("n", 2).doit()
    assert sp.expand(found) == 2 * x[0] ** 2 + 2 * x[0] * x[1] + 2 * x[1] ** 2


@pytest.mark.parametrize(
    ("array", "size", "scalar"),
    [
        ("S", "N", "E"),
        ("I", "i", "lambda_"),
        ("sp", "Entries", "super"),
        ("α", "a1", "expression"),
        ("__x__", "_", "v1"),
    ],
)
def test_awkward_names_are_kept(array, size, scalar):
    formula = f"{array} * sum({array}**2) * {scalar} / {size}"
    answer = derived(formula, f"{array}[{size}]", scalar)
    values = random_inputs(answer.signature, (3,), random.Random(0))
    assert substituted(sympy.expression(answer), values) == value_by_loops(answer, values).tolist()


def test_the_module_stands_alone_and_users_text_stays_in_comments():
    source = sympy.render(replace(derived(*HSIC), notes=("a\nraise SystemExit\r1/0",)))
    module = {}
    exec(source, module)
    assert module["expression"] == sympy.expression(derived(*HSIC))
    assert [line for line in source.splitlines() if "import" in line] == ["import sympy as sp"]
