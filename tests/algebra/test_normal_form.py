import random
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from diagram_oracle import expansion_value, random_loops
from oracle import brute_force, random_inputs
from random_formulas import INPUTS, random_formula

from identity_search.algebra.normal_form import PROOF_EFFORT, NoNormalForm, normal_form
from identity_search.algebra.reach import beyond_grammar
from identity_search.budget import Budget
from identity_search.errors import BadInput, NotFound
from identity_search.ir.diagram import flatten_pieces
from identity_search.ir.signature import Signature
from identity_search.ops.contraction import Rule
from identity_search.ops.grammar import Grammar, load_grammar
from identity_search.read.lower import lower

BUDGET = Budget()
GRAPH = "A[n,n] symmetric hollow"
CYCLES = "sum(prod(A[p[t], p[(t + 1) % k]] for t in range(k)) for p in permutations(range(n), k))"
RBM1 = "sum((v @ x)**k for v in binary(n))"
RBM2 = "sum((v @ A @ h)**k for v in binary(n) for h in binary(m))"
SYM = "sum(prod(x[i] for i in S) for S in combinations(range(n), k))"
MANTEL = "mean(sum(A[i, j] * B[p[i], p[j]] for i in range(n) for j in range(n))**3 for p in permutations(range(n)))"


def read(text, inputs, k=None):
    return lower(text, Signature.parse(inputs.split(";") if isinstance(inputs, str) else inputs), k)


def expand(text, inputs, k=None):
    return normal_form(read(text, inputs, k), BUDGET, PROOF_EFFORT)


def assert_equals_brute_force(formula, form, sizes, rng):
    values = random_inputs(formula.signature, sizes, rng)
    arrays = [values[declared.name] for declared in formula.signature.inputs]
    expected = brute_force(formula, values)
    assert np.array_equal(expansion_value(form.expansion, formula.signature, arrays, sizes), expected), formula.text


@pytest.mark.parametrize(
    ("text", "inputs", "first", "counts"),
    [
        (CYCLES, GRAPH, 3, [1, 3, 3, 10, 15, 44, 89, 254]),
        (RBM2, "A[n,m]", 1, [1, 4, 5, 21, 30, 106, 178, 606]),
        (RBM1, "x[n]", 1, [1, 2, 2, 4, 4, 7, 7, 12]),
        (SYM, "x[n]", 1, [1, 2, 3, 5, 7, 11, 15, 22]),
        (SYM, "x[n]", 25, [1958]),  # the partitions of 25
    ],
)
def test_known_numbers_of_terms(text, inputs, first, counts):
    assert [len(expand(text, inputs, first + step).expansion) for step in range(len(counts))] == counts


@pytest.mark.parametrize(
    ("text", "inputs", "minimum"),
    [
        (MANTEL, f"{GRAPH}; B[n,n] symmetric hollow", (6,)),
        (
            "mean((x @ array([z[p[i]] for i in range(n)]))**3 for p in permutations(range(n)))",
            "x[n]; z[n] centered",
            (3,),
        ),
        ("sum(sum(x[i] for i in range(n) if p[i] == i)**2 for p in permutations(range(n)))", "x[n]", (2,)),
        (
            "mean(sum(A[i, j] for i, j in permutations(range(n), 2) if p[i] < p[j]) for p in permutations(range(n)))",
            "A[n,n]",
            (2,),
        ),
        (
            "sum((v @ A @ h)**5 for v in binary(n) for h in signs(m))"
            " + sum((v @ A @ h)**4 for v in signs(n) for h in binary(m))",
            "A[n,m]",
            (1, 1),
        ),
        ("mean((z @ A @ A @ z)**3 for z in signs(n))", "A[n,n] symmetric", (1,)),
        ("mean((z @ A @ z)**2 + (z @ x)**4 for z in normal(n))", "A[n,n]; x[n]", (1,)),
        ("mean(outer(z, z) * (z @ x)**2 for z in normal(n))", "x[n]", (1,)),
        ("mean(sum(((R * X) @ w)**3) for R in bernoulli(p, (n, d)))", "X[n,d]; w[d]; p", (1, 1)),
        ("mean((v @ x)**4 for v in bernoulli(1 / n, n))", "x[n]", (1,)),
        ("[mean((v @ x)**3 for v in bernoulli(q[i] * q[i], n)) for i in range(n)]", "x[n]; q[n]", (1,)),
        ("sum(trace(R @ R.T @ A)**2 for R in binary((n, n)) if n > 0) / 2**(n * n)", "A[n,n] hollow", (1,)),
        (
            "sum(x[i] * x[j] * x[l] for i in range(n - 2) for j in range(i + 1, n - 1) for l in range(j + 1, n))",
            "x[n]",
            (1,),
        ),
        ("sum(A[i, j] for i in range(1, n) for j in range(i))", "A[n,n] symmetric", (1,)),
        (
            "sum(A[i, j] for i, j in combinations(range(n), 2)) + sum(A[i, j] for i in range(n) for j in range(i))",
            "A[n,n]",
            (1,),
        ),
        (
            "(sum(A[i, j] for i, j in combinations(range(n), 2))"
            " + sum(A[j, i] for i, j in combinations(range(n), 2)))**2",
            "A[n,n]",
            (1,),
        ),
        (
            "sum(B[i, a] * B[j, a] * B[i, b] * B[j, b] for i, j in product(range(n), repeat=2)"
            " for a, b in product(range(m), repeat=2) if i < j and b > a)",
            "B[n,m] binary",
            (1, 1),
        ),
        ("x[0]**2 + x[-1]**2 + sum(x[i]**2 for i in range(1, n - 1))", "x[n]", (2,)),
        ("sum(i * x[i] + (n - 1 - i) * x[i] + i * i for i in range(n))", "x[n]", (1,)),
        ("[[mean(x[a] for a in range(n) if a not in (i, j)) for j in range(n)] for i in range(n)]", "x[n]", (3,)),
        ("sum(x[i] / (n - 1) for i, j in permutations(range(n), 2))", "x[n]", (2,)),
        ("sum(x) * factorial(n - 2) / factorial(n + 1) * (-3)**n / comb(n, 2)", "x[n]", (2,)),
        ("sum(x) / (n * (n - 1) // 2) + (n**3 - n + 7) // -6 + (2 * n + 1) % 2", "x[n]", (2,)),
        ("sum(x[i] for i in range(n) if n > 3)", "x[n]", (4,)),
        ("sum((X - mean(X))**2) / (n * m + 1)", "X[n,m] centered", (1, 1)),
        (
            "[[[T[i, j, j] * T[l, i, j] * (i == l) for l in range(n)] for j in range(n)] for i in range(n)]",
            "T[n,n,n] binary",
            (1,),
        ),
    ],
)
def test_expansions_equal_brute_force_from_their_minimum(text, inputs, minimum):
    formula, rng = read(text, inputs), random.Random(0)
    form = normal_form(formula, BUDGET)
    assert form.minimum == minimum
    for step in range(3 if max(minimum) < 4 else 1):
        assert_equals_brute_force(formula, form, tuple(low + step // (1 + dim) for dim, low in enumerate(minimum)), rng)


def test_random_loops_equal_brute_force_or_depend_on_order():
    rng = random.Random(0)
    compared = 0
    for _ in range(400):
        inputs, text = random_loops(rng)
        try:
            formula = read(text, inputs)
            form = normal_form(formula, BUDGET, PROOF_EFFORT // 30)
        except BadInput:
            continue
        for size in range(form.minimum[0], 5):
            try:
                assert_equals_brute_force(formula, form, (size,), rng)
            except ZeroDivisionError:
                assert "mean" in text
            else:
                compared += 1
    assert compared > 1000


@pytest.mark.parametrize(
    "inputs",
    [
        INPUTS,
        ["A[n,m] centered", "S[n,n] symmetric hollow binary", "x[n] centered", "y[m] binary", "c binary"],
        ["A[n,m] binary", "S[n,n] hollow", "T[n,m,n] centered", "c"],
    ],
)
def test_random_formulas_equal_brute_force(inputs):
    rng = random.Random(1)
    compared = 0
    for number in range(80):
        try:
            formula = read(random_formula(rng, 2, positions=number % 4 == 0, inputs=inputs), inputs)
            form = normal_form(formula, BUDGET, PROOF_EFFORT // 30)
        except BadInput:
            continue
        for sizes in {form.minimum, tuple(map(max, form.minimum, (3, 2)))} if max(form.minimum) < 4 else ():
            with suppress(ZeroDivisionError):  # a pole above the minimum, as in 1 / (n - 2)
                assert_equals_brute_force(formula, form, sizes, rng)
                compared += 1
    assert compared > 80


@pytest.mark.parametrize(
    ("first", "second", "inputs"),
    [
        ("trace(A @ B)", "sum(A * B.T)", "A[n,m]; B[m,n]"),
        ("sum(A * A) + trace(A)", "sum(A)", "A[n,n] binary hollow"),
        ("A @ A.T", "(A @ A).T", "A[n,n] symmetric"),
        ("sum(X @ X.T) + sum(X)", "0", "X[n,d] centered"),
        ("p**3 * eye(n) @ eye(n)", "diag(p * ones(n))", "p binary; x[n]"),
        ("sum(x[i] * x[j] for i in range(n) for j in range(i + 1))", "(sum(x)**2 + x @ x) / 2", "x[n]"),
    ],
)
def test_equal_formulas_have_one_form(first, second, inputs):
    assert expand(first, inputs).expansion == expand(second, inputs).expansion


def test_weights_are_functions_of_the_sizes():
    weights = expand(RBM1, "x[n]", 3).expansion.values()
    assert sorted(weight.at((100,)) for weight in weights) == [Fraction(2**97), Fraction(3 * 2**97)]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("sum(A[i, j] for i, j in combinations(range(n), 2))", "order"),
        ("[sum(x[j] for j in range(i)) for i in range(n)]", "order"),
        ("sum(x[i] for i in range(1, n))", "order"),
        ("x[0]", "order"),
        ("sum(i * x[i] for i in range(n))", "order"),
        ("sum(x[i] * x[(i + 1) % n] for i in range(n))", "order"),
        ("sum(x[i] * x[j] for i in range(n) for j in range(i + 2, n))", "order"),
        ("sum(x[i] / (i + 1) for i in range(n))", "not a polynomial"),
        ("sum(x) * (n // 2)", "size"),
        ("sum(x) / (2**n - 1)", "not a polynomial"),
        ("sum(x) * n**n", "power"),
        ("sum(x[i] * y[j] for i in range(n) for j in range(m) if i != j)", "do not cancel"),
        ("sum(x[i] for i in range(n) if n < m)", "do not cancel"),
    ],
)
def test_refusals_say_why(text, why):
    formula = read(text, "A[n,n]; x[n]; y[m]")
    with pytest.raises(NoNormalForm, match=why):
        normal_form(formula, BUDGET)


def test_a_blow_up_ends_with_the_effort_the_time_or_the_memory():
    formula = read("(sum(x) + x @ x + sum(y) + y @ y + x @ y + sum(x**3) + 1)**100", "x[n]; y[n]")
    with pytest.raises(NoNormalForm, match="too long"):
        normal_form(formula, BUDGET, 20_000)
    for budget, reason in ((Budget(timeout=0.05), "time"), (Budget(memory=1e6), "memory")):
        with pytest.raises(NotFound) as caught:
            normal_form(formula, budget)
        assert caught.value.reason == reason


@pytest.mark.parametrize(
    ("text", "inputs", "k", "grammar", "nodes"),
    [
        (CYCLES, GRAPH, 7, "paper", None),
        (CYCLES, GRAPH, 8, "paper", 4),
        (CYCLES, GRAPH, 8, "wide", None),
        (RBM2, "A[n,m]", 9, "paper", None),
        (RBM2, "A[n,m]", 10, "paper", 6),
        (RBM2, "A[n,m]", 3, "quadratic", None),
        (RBM2, "A[n,m]", 4, "quadratic", 4),
        ("A @ A", "A[n,n]", None, "paper", None),
        ("A @ A", "A[n,n]", None, "quadratic", 1),
        ("trace(A @ A)", "A[n,n]", None, "paper", None),
        ("trace(A)", "A[n,n]", None, "paper", 1),
        ("trace(A)", "A[n,n] hollow", None, "paper", None),
        ("eye(n)", "A[n,n]", None, "paper", 0),
    ],
)
def test_terms_beyond_a_grammar(text, inputs, k, grammar, nodes):
    formula = read(text, inputs, k)
    term = beyond_grammar(normal_form(formula, BUDGET).expansion, formula.signature, load_grammar(grammar))
    assert (term and len(flatten_pieces(term)[0])) == nodes


@pytest.mark.parametrize(
    ("text", "rule"), [("trace(A)", "i->ii"), ("einsum('ij,ik,il,jk,jl,kl->', A, A, A, A, A, A)", "ijk,ikl->ijl")]
)
def test_reach_follows_the_rules_and_not_the_name(text, rule):
    formula, paper = read(text, "A[n,n]"), load_grammar("paper")
    expansion = normal_form(formula, BUDGET).expansion
    assert beyond_grammar(expansion, formula.signature, paper)
    wider = Grammar(paper.name, paper.about, {**paper.costs, Rule.parse(rule): ""})
    assert beyond_grammar(expansion, formula.signature, wider) is None
