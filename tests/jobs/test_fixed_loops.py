"""Loops of a fixed length stay loops, unless their items are needed one by one."""

import json

import numpy as np
import pytest
from readings import function_of_lines

import identity_search
from identity_search.budget import Budget
from identity_search.errors import BadInput
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Signature
from identity_search.ir.target import Mismatch
from identity_search.jobs.find.request import Request
from identity_search.modular.field import primes
from identity_search.read.lower import lower
from identity_search.verify.answer import verify_answer

RNG = np.random.default_rng(0)
X, LABELS = RNG.standard_normal(700), RNG.permutation(700) % 64


def exported(identity):
    module = {}
    exec(identity.to_numpy(), module)
    return module["fast"]


@pytest.mark.parametrize(
    "body",
    [
        "return np.array([x[:len(x) - k] @ x[k:] for k in range(200)])",
        "out = np.zeros(40) ;; for b in range(40): ;; > out[b] = x[g == b].mean() ;; return out",
        "return sum(x[g == b].mean()**2 for b in range(24))",
        "return np.array([x[i:i + 500].var() for i in range(len(x) - 499)])",
        "return max(x[k] - g[k] for k in range(90, 10, -2))",
    ],
)
def test_a_long_loop_is_array_code(body):
    function = function_of_lines("x, g", body)
    identity = identity_search.find(function, ["x[n]", "g[n]"], jobs=1)
    assert identity.evidence == "proved"
    assert len(json.loads(identity.to_json())["nodes"]) < 60
    assert exported(identity)(X, LABELS) == pytest.approx(function(X, LABELS))


@pytest.mark.parametrize(
    ("text", "gains"),
    [("[sum(x[i:i + 500]) for i in range(n - 499)]", True), ("[a * j for j in range(500) for a in [x[0]]]", False)],
)
def test_a_fixed_factor_that_drops_out_is_a_gain(text, gains):
    gain = json.loads(identity_search.find(text, ["x[n]"], size={"n": 10**5}).to_json())["gain"]
    assert gain == ("constant" if gains else "none")


@pytest.mark.parametrize("count", ["sum(ones(10**10))", "ones(10**10) @ ones(10**10)", "sum(1 for i in range(10**10))"])
def test_equal_terms_are_counted_and_not_added(count):
    assert identity_search.find(f"{count} * sum(x)", ["x[n]"], method="derive")([1, 2]) == 3 * 10**10


def test_a_loop_is_written_out_where_its_items_are_needed():
    powers = identity_search.find(
        "sum((a - b)**p for a in x for b in x for p in range(0, 26, 2))", ["x[n]"], method="derive"
    )
    assert powers.cost == "O(n)"
    assert powers([1, 3]) == 2 + 2 * sum(2**p for p in range(0, 26, 2))
    mixed = lower("[prod(x[i + lag] for i in range(20)) for lag in range(300)]", Signature.parse(["x[n]"]))
    assert len(postorder([mixed.body])) < 100


@pytest.mark.parametrize(
    "body", ["np.array([x[i - 50:i].mean() for i in LATER(len(x))])", "sum(x[:k] @ x[:k] for k in LAGS)"]
)
def test_a_fixed_length_may_be_global_and_keeps_the_type(body):
    function = function_of_lines("x", f"return {body}", before="LAGS, LATER = range(1, 300), lambda n: range(50, n)")
    single = X.astype(np.float32)
    found = exported(identity_search.find(function, example=(X,), jobs=1))(single)
    assert found.dtype == np.float32 and found == pytest.approx(function(single), rel=1e-3, abs=1e-6)


def test_a_refusal_names_the_true_obstacle():
    body = "v = 1.0 ;; for i in range(20): ;; > v = v * x[i] ;; return v * np.argsort(x)"
    with pytest.raises(BadInput, match=r"line 5.*argsort"):
        identity_search.find(function_of_lines("x", body), ["x[n]"], method="derive")


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("[sum(x[i:i + 300]) for i in range(n - 299)]", "[sum(x[i:i + 299]) for i in range(n - 299)]"),
        ("[x[k:] @ x[k:] for k in range(200)]", "[x[k:] @ x[k:] if k < 199 else 0 for k in range(200)]"),
        ("[sum(x == b) for b in range(100)]", "[sum(x == b) * (b != 77) for b in range(100)]"),
    ],
)
def test_the_comparison_of_values_reaches_the_last_iteration(text, wrong):
    target = Request(text, inputs=["x[n]"]).open(None, 0, Budget()).target
    with pytest.raises(Mismatch):
        verify_answer(identity_search.find(wrong, ["x[n]"])._answer, target, next(primes(0)), Budget())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[exp(sum(log(x[l]) for l in range(n) if l != i)) for i in range(n)]", [8, 4, 2]),
        ("[sum(1 / x[l] for l in range(n) if l != i) for i in range(n)]", [0.75, 1.25, 1.5]),
        ("sum(sqrt(x[l])**2 for i in range(n) for l in range(n) if l != i and l != i + 1)", 8),
    ],
)
def test_a_term_that_every_iteration_skips_need_have_no_value(text, expected):
    assert identity_search.find(text, ["x[n]"])(np.array([1.0, 2, 4])) == pytest.approx(expected)
