"""Sums and extremes whose terms pass through gates: each becomes one scan, is proved, and gives what the loop does."""

import warnings
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from readings import function_from

import identity_search
from identity_search.budget import Budget
from identity_search.ir.graph import postorder
from identity_search.jobs.check import compare_result
from identity_search.ops.scan import ChunkedScan, has_gates

RNG = np.random.default_rng(0)
PAIR = ["a[n]", "b[n]"]
FORMULAS = [
    "[sum(prod(a[j + 1:i + 1]) * b[j] for j in range(i + 1)) for i in range(n)]",
    "[sum(prod(a[j + 1:i]) * b[j] for j in range(i + 1)) for i in range(n)]",
    "[sum(cumprod(a[i:]) * b[i:]) for i in range(n)]",
    "[sum(3**(j - i) * prod(a[i:j + 1]) * b[j] for j in range(i, n)) for i in range(n)]",
    "[sum(prod(a[i - l] for l in range(k)) * b[i - k] for k in range(i + 1)) for i in range(n)]",
    "[min(b[j] - 2 * sum(a[j:i]) for j in range(i + 1)) for i in range(n)]",
    "max(sum(a[i:j + 1]) for i in range(n) for j in range(i, n)) + sum(b)",
]
LOOP = """
def f(a, b, h):
    out = np.zeros(len(a))
    for t in {order}:
        h = {step}
        out[t] = h
    return out
"""


def export_of(identity):
    module = {}
    exec(identity.to_numpy(), module)
    return module["fast"]


def steps_if_proved(identity, tmp_path):
    identity.save(tmp_path / "result.json")
    verdict = compare_result(tmp_path / "result.json", None, 0, Budget())
    assert verdict.equal
    assert verdict.proof.holds
    return postorder([identity._answer.program])


@pytest.mark.parametrize("text", FORMULAS)
def test_a_formula_becomes_a_scan(text, tmp_path):
    identity = identity_search.find(text, PAIR)
    assert any(map(has_gates, steps_if_proved(identity, tmp_path)))
    names = "prod, cumprod = lambda x: math.prod(list(x)), np.cumprod"
    slow = function_from(f"{names}\ndef f(a, b, n): return {text}")
    for n in (1, 2, 11):
        a, b = RNG.integers(-3, 4, (2, n)).astype(object) * Fraction(1, 2)
        assert np.all(identity(a, b) == np.array(slow(a, b, n)))


def test_outer_products_run_on_chunks(tmp_path):
    text = "[sum(Q[i] @ K[j] * prod(g[j + 1:i + 1]) * V[j] for j in range(i + 1)) for i in range(n)]"
    identity = identity_search.find(text, ["Q[n,d]", "K[n,d]", "V[n,e]", "g[n]"], size={"n": 5000, "d": 32, "e": 32})
    assert isinstance(steps_if_proved(identity, tmp_path)[-1].operation, ChunkedScan)
    (q, k, v), gates = RNG.normal(size=(3, 70, 3)), RNG.uniform(-1, 1, 70)
    gates[[5, 6, 8, 9]] = 1e200, 1e200, 1e-200, 1e-200
    v[:7], state, wanted = 0, 0, []
    for t in range(70):
        state = gates[t] * state + np.outer(k[t], v[t])
        wanted.append(q[t] @ state)
    with warnings.catch_warnings(action="ignore"):
        assert np.allclose(identity(q, k, v, gates), wanted, 1e-9, 0)


@cache
def loop_and_identity(step, order="range(len(a))"):
    function = function_from(LOOP.format(step=step, order=order))
    return function, identity_search.find(function, example=(*RNG.random((2, 3000)), 0.5))


@pytest.mark.parametrize(
    ("step", "order"),
    [
        ("b[t] + 0.9 * (1 - a[t]) * h", "reversed(range(len(a)))"),
        ("max(0.0, h + a[t] - b[t])", "range(len(a))"),
        ("min(h, b[t]) + a[t]", "reversed(range(len(a)))"),
    ],
)
def test_a_loop_becomes_a_scan(step, order, tmp_path):
    function, identity = loop_and_identity(step, order)
    assert sum(map(has_gates, steps_if_proved(identity, tmp_path))) == 1
    for n in (1, 2, 300):
        a, b = RNG.normal(size=(2, n))
        assert np.allclose(export_of(identity)(a, b, 2.0), function(a, b, 2.0), 1e-9, 1e-12)


def with_entries(x, places, values):
    x[places] = values
    return x


HARD = {
    "a product overflows": (np.full(3000, 2.0), with_entries(np.zeros(3000), 2900, 1), 0.0),
    "a product underflows": (with_entries(np.ones(40), [5, 6, 9, 10], [1e-200] * 2 + [1e200] * 2), np.zeros(40), 1e300),
    "products cancel": (np.full(3000, 3.0), np.full(3000, -2.0), 1.0),
    "the loop overflows": (np.full(400_000, 1.01), np.ones(400_000), -1.0),
    "zeros and signs": (RNG.integers(-1, 2, 500) * 1.0, RNG.integers(-9, 9, 500) * 1.0, 1.0),
    "a nan": (with_entries(np.ones(50), 20, np.nan), np.ones(50), 1.0),
}


@pytest.mark.parametrize("name", HARD)
def test_the_export_follows_the_loop_where_products_of_gates_fail(name):
    function, identity = loop_and_identity("a[t] * h + b[t]")
    with warnings.catch_warnings(action="ignore"):
        assert np.allclose(export_of(identity)(*HARD[name]), function(*HARD[name]), 1e-9, 0, equal_nan=True)


def test_a_nan_in_the_first_gate_spoils_a_state_of_zero():
    source = LOOP.format(step="a[t] * h + b[t]", order="range(len(a))").replace(", h):", "):\n    h = 0.0")
    identity = identity_search.find(function_from(source), example=tuple(RNG.random((2, 3000))))
    with warnings.catch_warnings(action="ignore"):
        assert np.isnan(identity(with_entries(np.ones(3000), 0, np.nan), np.ones(3000))).all()
