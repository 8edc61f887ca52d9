"""Formulas as targets: values against brute force, and what probing finds."""

import math
import random
from collections import Counter

import numpy as np
import pytest
from formula_targets import PRIME, evaluated, residues, target_of
from oracle import brute_force, random_inputs
from random_formulas import INPUTS, random_formula

from identity_search.budget import Budget
from identity_search.errors import BadInput, NotFound
from identity_search.ir.target import OutOfReach, Undefined
from identity_search.search.probes import is_ordered
from identity_search.verify.oracles.machine import executable
from identity_search.verify.oracles.reference import reference_value


@pytest.mark.parametrize(
    "text",
    [
        "sum(chain([A * A, A.T], 13))",
        "chain([x, A, A.T, S], 4)",
        "np.linalg.matrix_power(S, 0) + matrix_power(S, 5)",
        "(eye(n) - ones((n, n)) / n) @ S",
        "einsum('lij,ljk->lik', T, T) - T @ S + T.sum(0)",
        "einsum('ii', S) + np.einsum('ji,j', A, x) @ y",
        "T.transpose(1, 0, 2).sum(axis=(0, -1)) + A.sum(0)",
        "A - mean(A, axis=1, keepdims=True) * x[:, None]",
        "cumsum(A, axis=0) + tril(A, -1) - 3 * triu(A)",
        "sum([A[i] for i in range(n) if i]) + mean([A[i] * t for t in range(3) for i in range(2)])",
        "sum([A[i] for i in range(n) if i], axis=0) + sum([y, y]) + np.sum([y, y])",
        "sum(a * b for a, b in combinations(x, 2)) / len(x) / A.shape[1] / A.size",
        "sum(i * row @ y * w for i, (row, w) in enumerate(zip(A, x)))",
        "sum(prod(x[i] for i in Q) for Q in combinations(range(n), 3)) + sum(c for Q in combinations(range(n), 9))",
        "sum(S[Q] * sum(x[i] for i in range(n) if i not in Q) for Q in permutations(range(n), 2))",
        "sum(S[i, j] for i, j in combinations(range(1, n - 1), 2)) + sum(x[i] for i in range(n) if i in {0, 2})",
        "mean(sum(S * S[list(q)][:, list(q)])**2 for q in permutations(range(n)))",
        "sum(x[q[0]] * x[q[-1]] * i for q in permutations(range(n)) for i in q)",
        "sum(x[i] * x[i + 1] for i in range(n) if i + 1 < n) + sum(x[i - 1] * i for i in range(n))",
        "sum(S[i, j] / (i - j) for i in range(n) for j in range(n) if i != j)",
        "sum(1 / (n - 4) * x[i] for i in range(n) if i > 9)",
        "[[S[i, j] if i <= j else 0.1 * (i == j + 1) for j in range(n)] for i in range(n)]",
        "sum(x[i] * x[j] for i in range(n) for j in range(n) if G[i, j] and not G[j, 0] == 1)",
        "sum(prod(x[i] for t in range(3) if t < i) for i in range(n))",
        "sum(c**t / factorial(t) / t for t in range(4) if t) * 2**(m - n) * comb(n, m) * perm(n, 2) * (n % 3)",
        "sum(sum(v[i] * x[i] for i in range(n))**3 for v in product([-1, 0, 2], repeat=n))",
        "sum(prod(s) * x[0]**sum(s) for s in product(range(1, 3), repeat=3))",
        "sum((v @ A @ h)**5 for v in binary(n) for h in binary(m))",
        "mean(outer(S @ z, S @ z) * z[0] * z[1] for z in signs(n))",
        "mean((R[0] @ y + R[1, 0])**3 for R in bernoulli(c, (m, m)))",
        "mean((r @ y)**2 * (z @ y)**2 * i for r in bernoulli(1 / n, m) for i in range(n) for z in normal(m))",
        "mean((z @ A.T @ A @ z + z @ y)**2 * w**4 for z in normal(m) for w in normal(()))",
        "[sum(x[:i]) + 2 * x[i + 1:].sum() + 3 * sum(S[i, i - 2:i + 9]) + 5 * sum(A[:i - 1]) for i in range(n)]",
        "A[1:-1].sum(0) + mean(A[-3:]) + sum(a * a for a in x[:2]) + len(x[2:]) + sum(x[-9:0]) + sum(T[1:, 0])",
        "sum(a * b**2 * w**3 for a, b, w in itertools.combinations_with_replacement(x, 3))",
        "np.vdot(A, A + 1) + np.arange(n) @ x * np.ones_like(y)",
        "sum(x[i] for i in range(n) if i not in [30 * t + 3 * u + 1 for t in range(7) for u in range(10)])",
    ],
)
def test_values_are_pythons(text):
    target, sizes = target_of(text), (4, 2)
    values = random_inputs(target.signature, sizes, random.Random(text))
    expected = brute_force(text, values)
    assert evaluated(target, values, sizes) == residues(expected)
    inputs = [values[each.name] for each in target.signature.inputs]
    assert np.array_equal(reference_value(target.formula, inputs, sizes), expected)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("np.linalg.norm(A, axis=0)**2 + norm(x)**4", "sum(A**2, axis=0) + (x @ x)**2"),
        ("norm(A, 'fro')**2 + norm(x, ord=2)**2 + np.average(x)", "sum(A**2) + x @ x + mean(x)"),
        ("A.var(0, ddof=1)", "sum((A - mean(A, axis=0))**2, axis=0) / (n - 1)"),
        ("mean((z @ y)**12 for z in normal(m))", "10395 * (y @ y)**6"),
        ("mean((z @ x)**4 for z in normal(n))", "3 * (x @ x)**2"),
        ("mean(sum(R * A)**2 for R in bernoulli(c, (n, m)))", "(c * sum(A))**2 + c * (1 - c) * sum(A**2)"),
    ],
)
def test_values_that_python_cannot_compute_exactly(text, meaning):
    target, sizes = target_of(text), (30, 4)
    values = random_inputs(target.signature, sizes, random.Random(0))
    assert evaluated(target, values, sizes) == residues(brute_force(meaning, values))


def test_random_formulas_agree_with_brute_force():
    outcomes = Counter()
    for seed in range(400):
        rng = random.Random(seed)
        text, sizes = random_formula(rng, rng.randint(1, 3)), (rng.randint(1, 4), rng.randint(1, 3))
        target = target_of(text, INPUTS)
        if target.work(sizes) > 1e-5:
            continue
        values = random_inputs(target.signature, sizes, rng)
        try:
            expected = residues(brute_force(text, values, normal_degree=3))
        except (ZeroDivisionError, IndexError):
            outcomes["undefined"] += 1
            with pytest.raises(Undefined):
                evaluated(target, values, sizes)
        else:
            outcomes["equal"] += 1
            assert evaluated(target, values, sizes) == expected, text
    assert outcomes["equal"] > 300 and outcomes["undefined"] > 20


def test_a_long_dot_of_the_largest_residues_does_not_overflow():
    size, worst = 5000, PRIME // 2 - 1
    values = {"x": np.full(size, worst, dtype=object)}
    assert evaluated(target_of("x @ x", ["x[n]"]), values, (size,)) == residues(size * worst**2)


def test_blocks_threads_and_pauses_change_nothing(monkeypatch):
    text, sizes = "sum((v @ A @ h)**3 for v in binary(n) for h in signs(m)) + sum(A**2)", (3, 2)
    monkeypatch.setattr(executable, "CALL_SECONDS", 1e-7)
    samples = target_of(text, ["A[n,m]"]).sample(sizes, PRIME, 0, range(250), Budget(jobs=2))
    for number in (0, 7, 8, 119, 120, 249):
        values = {"A": samples.inputs[0][..., number].astype(int).astype(object), "n": 3, "m": 2}
        assert samples.values[number] == residues(brute_force(text, values))


def test_a_sample_depends_on_its_seed_stream_and_number_only():
    def drawn(span, stream=0, seed=0):
        samples = target_of("x @ G @ x", seed=seed).sample((5, 2), PRIME, stream, span, Budget())
        return samples.values.tolist()

    assert drawn(range(3, 70)) == drawn(range(100))[3:70]
    assert drawn(range(4)) != drawn(range(4), stream=1) != drawn(range(4), stream=1, seed=1)
    assert drawn(range(0)) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x @ x - sum(x**2)", set()),
        ("mean((z @ x)**7 for z in signs(n))", set()),
        ("n", {(0, 0, 0)}),
        ("sum((x + 1)**3 - x**3)", {(0, 0, 0), (1, 0, 0), (2, 0, 0)}),
        ("(x + c)**2 + c * x**2 - c**2", {(2, 0, 0), (1, 1, 0), (2, 1, 0)}),
        ("c + sum(prod(Q) for Q in combinations(x, 25))", {(0, 1, 0), (25, 0, 0)}),
        ("c + comb(n, 5) * sum(x) + (n - 7) * x @ x", {(0, 1, 0), (1, 0, 0), (2, 0, 0)}),
        ("sum(x[i]**2 if i > 50 else x[i] for i in range(n))", {(1, 0, 0), (2, 0, 0)}),
        ("x @ (G * (1 - G.T @ G / (n - 2))) @ x", {(2, 0, 0)}),
        ("mean((r @ x)**2 for r in bernoulli(c, n))", {(2, 1, 0), (2, 2, 0)}),
    ],
)
def test_degrees(text, expected):
    assert target_of(text, ["x[n]", "c", "G[n,n] binary"]).degrees((1,), Budget()) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A.T @ S", [False, False]),
        ("sum(S[i, j] for i, j in combinations(range(n), 2))", [False, False]),
        ("sum(G[i, j] * x[j] for i, j in combinations(range(n), 2))", [True, False]),
        ("cumsum(A, axis=1)", [False, True]),
        ("sum(x[i] * x[i - 1] for i in range(n))", [True, False]),
    ],
)
def test_order(text, expected):
    assert [is_ordered(target_of(text), dim, (1, 1), Budget()) for dim in (0, 1)] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sum(x[i] for i in range(n) if i < 50)", (50,)),
        ("sum(x[i] for i in range(n) if i - 30 < 30)", (60,)),
        ("sum(x[i] for i in range(n) if i // 10 != 7)", (10, 70, 80)),
        ("sum(x[i] for i in range(40, n)) * (n % 9)", (9, 40, 43)),
        ("sum(x) * (1 + comb(n // 2, 70))", (2, 144)),
        ("sum(x) * max(n - 500, 0)", (500,)),
        ("sum(x) * (1 + comb(n, 30)) / comb(n, 40)", (30,)),
        ("100 * sum(prod(Q)**5 for Q in combinations(x, 12) for t in range(30))", ()),
    ],
)
def test_thresholds(text, expected):
    assert target_of(text).thresholds == expected


def test_work_follows_the_loops_and_ends_at_the_limits():
    subsets = target_of("sum((v @ x)**3 for v in binary(n))", ["x[n]"])
    assert subsets.work((21,)) / subsets.work((20,)) == pytest.approx(2, rel=0.1)
    assert subsets.work((60,)) == subsets.work((10**9,)) == math.inf
    assert target_of("sum(outer(x, x))", ["x[n]"]).work((10**4,)) == math.inf
    with pytest.raises(OutOfReach):
        subsets.sample((60,), PRIME, 0, range(1), Budget())
    with pytest.raises(NotFound, match="time ran out"):
        subsets.sample((30,), PRIME, 0, range(1), Budget(timeout=0.05))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sum(prod(q) for q in permutations(x, 20))", "limit on brute force"),
        ("sum(prod(x[i] for i in Q) for Q in combinations(range(1, n), 60))", "limit on brute force"),
        ("x[n]", "out of range"),
        ("sum(x) / (n - n)", "divides by zero"),
    ],
)
def test_a_formula_with_no_value_in_reach_is_refused(text, cause):
    with pytest.raises(BadInput, match=cause):
        target_of(text, ["x[n]"]).degrees((1,), Budget())
