"""What formulas mean: the value of the graph, against Python and NumPy themselves."""

import os
import random
from collections import Counter

import numpy as np
import pytest
from oracle import NoValue, float_inputs, float_value, is_close, python_value
from random_formulas import FEATURES, random_case, random_sizes
from readings import graph_value, is_covered

from identity_search.errors import BadInput
from identity_search.ir.formula import analysis
from identity_search.ir.formula import expression as e
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower

SIGNATURE = Signature.parse(["x[n]", "u[n]", "X[n,m]", "S[n,n]", "y[m]", "z[n] complex", "g", "w integer"])
SIZES = [(5, 3, 2), (1, 1, 0), (2, 4, 1), (3, 2, 3), (4, 2, 6), (6, 3, 0)]


def compare(text, oracle):
    formula, compared = lower(text, SIGNATURE), 0
    for sizes in SIZES:
        values = float_inputs(SIGNATURE, sizes, random.Random(text), ties=sizes[0] % 2 == 0)
        try:
            expected = oracle(text, values)
        except NoValue:
            continue
        if is_covered(formula, sizes):
            found = graph_value(formula, values, sizes)
            assert is_close(found, expected) or found.size == expected.size == 0, sizes
            compared += 1
    assert compared
    return formula


@pytest.mark.parametrize(
    "text",
    [
        "sum(np.sum(P)**2 for P in combinations(X, 2))",
        "np.sum(list(X)) + np.mean(list(X)) + np.sum(tuple(X), axis=0) + sum(list(X))",
        "y + sum(np.mean(P) * np.prod(P, axis=0) for P in permutations(X, 2))",
        "np.sum([X[0], X[-1]]) + np.sum((X[0], X[-1]), axis=1)[1] + np.sum([(a, 2 * a) for a in x])",
        "np.sum(list(zip(x, u))) + np.sum(list(combinations(x, 2))) + np.var([a * b for a, b in combinations(x, 2)])",
        "sum(np.sum(S[P]) for P in [[0, -1]]) + sum(S[P] for P in [(0, -1)])",
        "sum(np.sum(S[list(P)]) + S[P] + np.sum(S[list(P), list(P)]) for P in combinations(range(n), 2))",
        "np.vdot(z, z) + np.var(z) + np.linalg.norm(z) + np.std(z) + z.conj() @ x + np.cov(z)",
        "np.arange(n)[-1] + x[1:][-1] + x[::-1][-1] + np.tril(X[1:])[0, -1] + np.diff(x)[-1]",
        "x[1:] - x[:-1]",
        "sum(x[i] * y[i] for i in range(n) if i < m)",
        "x[:w] @ u[:w] + np.sum(x[:2]) + np.sum(x[-w:]) + len(x[w:]) + len(x[:3]) + x[1:][:-1].sum()",
        "x[:m] @ y + np.sum(x[::2]) + np.sum(x[-2::-2]) + np.sum(x[w:0:-1] * u[w:0:-1])",
        "np.array([x[h:] @ u[:-h] for h in range(1, n)])",
        "np.array([np.mean(X[max(0, i - w):i + 1], axis=0) for i in range(n)])",
        "sum(x[i:i + w] for i in range(n - w + 1)) @ x[:w]",
        "np.array([x[:-h] @ u[h:] if h else 0 for h in range(3)])",
        "np.array([np.sum(x[i - w:i]) for i in range(n)])",
        "np.array([x[:i + 1].max() - np.min(u[i:]) for i in range(n)])",
        "max(abs(a - b) for a, b in combinations(x, 2)) + min(x) + np.max(x[x < 1])",
        "np.sum(X[x > 0][:, y < 1]) + x[x > u] @ u[x > u] + np.sum(X[X < 0]**2) + len(x[~(x > 0) | (u == 0)])",
        "np.mean(S[np.triu_indices(n, 1)]**2) + X.ravel() @ (X**2).ravel() + np.sum(X[:, None][x > 0, 0])",
        "sum(a * b for a, b in zip(x, u[1:])) + sum(i * a for i, a in enumerate(reversed(x), 1))",
        "sum(a - b for a, b in pairwise(x)) + sum(a * b for a in x[x > 0] for b in x[x > 0])",
        "np.convolve(x, [1, 2, 3], 'valid')",
        "np.concatenate([[0], np.cumsum(x)])[w:] @ np.ones(n + 1 - w)",
        "np.array([x[0], u[0], g]) @ np.array([[1, 2], [3, 4], [5, 6]])",
        "np.einsum('...j,j', X[None] * x[:, None, None], y) + np.einsum('i...,i', S, x)",
        "np.linalg.inv(np.eye(m) + X[:, :, None] * X[:, None, :]) @ y",
        "x % 0.75 + x // 0.5 + np.e**x + np.pi * 2**x + abs(x)**1.5 + (1 + 2j) * x",
        "sum(a in u for a in x) + any(a > 1 for a in x) + 2 * all(a > -1 for a in x)",
        "X[np.arange(n)[:, None], np.arange(m)] + X[(np.arange(n) + w) % n] + X[..., ::-1]",
        "sum(sum(a * b for a in L for b in L) for L in [[v for v in x if v > 0]])",
        "np.sum([1, 2] + [g]) + sum((g,) * 3) + sum([g] * n)",
        "np.sum((x > 0) - 1 < u) + np.sum((x > 0) - 1 == u) + sum((a > 0) - 1 < 0.5 for a in x)",
        "np.sum(x + 0.5, dtype=int) + np.cumsum(x + 0.5, dtype=int) + np.full_like(np.arange(n), 0.5, dtype=float)",
        "np.add(x > 0, u > 0, dtype=int) + np.greater(x, u, dtype=bool) + np.sum(x - x[::-1], dtype=bool)",
        "x[np.full(n, True)].sum() + X[[np.arange(m) > i for i in range(n)]].sum()",
        "np.sum(np.pad(x[2:-2], 1, constant_values=g)) + len(np.pad(np.arange(w, n), 1))",
    ],
)
def test_a_formula_in_numpys_spelling_means_what_python_computes(text):
    assert not compare(text, python_value).warnings


@pytest.mark.parametrize(
    "text",
    [
        "[a for a in x] + [a for a in y]",
        "[a for a in x][1:] + [a for a in u][:1]",
        "[x[i] for i in range(1, n)][::-1] + [x[i] for i in range(1, n)][::-1]",
        "sum([a for a in x if a > 0] + [a * a for a in x if a > 0])",
        "[[a * b for a in y] for b in x][0] + [a for a in y]",
        "np.array([a for a in x]) + np.transpose([a for a in u]) + 2 * np.flip([a for a in x])",
        "x * [a for a in u] + [a for a in x]",
        "([a for a in x] if g > 0 else [a for a in u]) + [a for a in x]",
        "sum([np.outer(a, a) for a in X])",
        "sum([2 * a for a in X][1:] + [a for a in X])",
        "sum([X[i] for i in range(n)][::-1])",
        "sum([X[i] * x[i] for i in range(n) if i != 2])",
        "sum([[a * row for a in y] for row in X][0])",
        "np.sum([np.outer(a, a) for a in X])",
    ],
)
def test_a_list_is_pythons(text):
    compare(text, python_value)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("2 * [a for a in x]", "array"),
        ("[a for a in x] * g", "array"),
        ("0.5 * [x[i] for i in range(3)]", "array"),
        ("x + (u if g > 0 else 1)", "where"),
        ("sum(X if g > 0 else y)", "where"),
    ],
)
def test_what_would_differ_from_python_is_refused(text, advice):
    with pytest.raises(BadInput, match=advice):
        lower(text, SIGNATURE)


@pytest.mark.parametrize(
    "text",
    ["sum(X) + np.sum(x)", "sum([[a for a in row] for row in X])", "(x > 0) + (u > 0)", "x + (u if g > 0 else 0)"],
)
def test_a_formula_has_its_documented_meaning(text):
    assert not compare(text, float_value).warnings


@pytest.mark.parametrize(
    ("text", "in_numpy"),
    [
        ("any(X > 0, axis=0) + 2 * all(X > -1, 0)", "1 * np.any(X > 0, axis=0) + 2 * np.all(X > -1, 0)"),
        ("exp(where(x > 0, x, -inf))", "np.exp(np.where(x > 0, x, -np.inf))"),
    ],
)
def test_a_bare_name_is_numpys(text, in_numpy):
    compare(text, lambda _, values: python_value(in_numpy, values))


def test_random_formulas_mean_what_python_computes():
    outcomes = Counter()
    for seed in range(int(os.environ.get("RANDOM_CASES", "120"))):
        rng = random.Random(seed)
        text, inputs = random_case(rng, rng.sample(FEATURES, rng.randint(1, 3)))
        formula = lower(text, Signature.parse(inputs))
        sizes = random_sizes(rng, formula.signature, 4)
        values = float_inputs(formula.signature, sizes, rng, ties=seed % 2)
        try:
            expected = float_value(text, values)
        except NoValue:
            outcomes["no value"] += 1
            continue
        if is_covered(formula, sizes) and expected.size:
            assert is_close(graph_value(formula, values, sizes), expected), (seed, text)
            outcomes["equal"] += 1
    assert outcomes["equal"] > 3 * outcomes["no value"]


def test_a_slice_that_its_loop_keeps_in_range_is_a_plain_range():
    nodes = postorder([lower("[mean(x[i:i + w]) for i in range(n - w + 1)]", SIGNATURE).body])
    (total,) = [node for node in nodes if e.is_sum(node)]
    assert total.body.indices == (total.binder.index,)
    assert not any(isinstance(node, e.Where | e.Call) for node in nodes)


@pytest.mark.parametrize(
    ("text", "conditions"), [("x[:m] @ y", ["n - m"]), ("x[:w] @ u[:w]", []), ("x[:w]", ["n - w"]), ("sum(x[:w])", [])]
)
def test_conditions_on_the_sizes(text, conditions):
    assert [length.as_python(SIGNATURE.dims) for length in lower(text, SIGNATURE).conditions] == conditions


@pytest.mark.parametrize(
    ("text", "is_polynomial", "assumes_real"),
    [
        ("x @ x + sum(x[:2]) + mean(x[1:] - x[:-1]) + sum(a for a, b in zip(x, v) if b)", True, False),
        ("norm(x)**2 + var(x) + vdot(x, x) + std(x)**2", True, True),
        ("sum(x > 0)", False, True),
        ("sum(1 / x) + sum(x[i] * abs(i - 2) for i in range(n))", False, False),
        ("sum(x * 2**(n / 2))", False, False),
        ("sum(x[:-1][j] * y[j] for j in range(m))", False, False),
    ],
)
def test_what_the_search_can_take_and_what_needs_real_inputs(text, is_polynomial, assumes_real):
    formula = lower(text, Signature.parse(["x[n]", "v[n] binary", "y[m]"]))
    assert (analysis.is_polynomial(formula), formula.assumes_real) == (is_polynomial, assumes_real)


def test_a_binary_condition_guards_a_division():
    formula = lower("sum(1 / a for a, b in zip(x, v) if b)", Signature.parse(["x[n]", "v[n] binary"]))
    assert graph_value(formula, {"x": np.array([0.0, 4.0]), "v": np.array([0.0, 1.0])}, (2,)) == 0.25


def test_a_binary_input_is_a_mask():
    formula = lower("sum(x[v]) - 2 * sum(x[~v])", Signature.parse(["x[n]", "v[n] binary"]))
    assert graph_value(formula, {"x": np.array([1.0, 4.0]), "v": np.array([0.0, 1.0])}, (2,)) == 2
