"""Sums over distinct indices as recurrences over subsets, against the plain loops and against known counts."""

import math
import random
from collections import Counter

import pytest
from formula_targets import PRIME, evaluated, residues, target_of
from oracle import brute_force, random_inputs

from identity_search import find
from identity_search.budget import Budget
from identity_search.ir.target import Undefined
from identity_search.verify.oracles.reference import reference_value
from identity_search.verify.oracles.subsets import products, sums
from identity_search.verify.precise.number import is_same
from identity_search.verify.values.comparison import ValueCheck
from identity_search.verify.values.sizes import ValidSizes

INPUTS = ["A[n,n]", "x[n]", "c"]
ORDERS = "for p in permutations(range(n), k)"
RING = "prod(A[p[t], p[(t + 1) % k]] for t in range(k))"
FLOW = f"mean(cos(c * sum((-1)**t * x[p[t]] for t in range(k))) {ORDERS})"

FACTORS = [
    "x[p[{0}]]",
    "A[p[{0}], p[{1}]]",
    "(A[p[{0}], p[{1}]] - x[p[{1}]])**2",
    "(c + p[{0}])",
    "A[i, p[{0}]]",
    "sum(A[p[{0}], j] * x[j] for j in range(n))",
    "1 / (p[{0}] - p[{1}])",
    "(x[p[{0}]] + A[p[{1}], p[{2}]])",
    "(x[p[{0}]] * x[p[{1}]] - x[p[{2}]])**2",
]
FUNCTIONS = [
    "cos(c * (x[p[{0}]] - A[p[{1}], p[{2}]]))",
    "sin(x[p[{0}]] - 2 * x[p[{1}]] + x[p[{2}]] * c + 1)",
    "exp(sum(x[j] for j in p) / 3)",
    "exp(1j * (x[p[{0}]] + x[p[{1}]] - x[p[{2}]]))",
    "c / (x[p[{0}]] * x[p[{1}]] * x[p[{2}]])",
    "abs(x[p[{0}]] - x[p[{1}]])",
]
CONDITIONS = [
    "",
    "",
    "if p[{0}] < p[{1}]",
    "if i not in p",
    "if p[{0}] + 1 < n and p[{1}] != 1",
    "if x[p[{0}]] > x[p[{1}]]",
]


def random_sum(rng, k):
    def pick(kinds):
        return rng.choice(kinds).format(*rng.sample(range(k), 3))

    kinds = FACTORS + FUNCTIONS * rng.randint(0, 1)
    terms = [" * ".join(pick(kinds) for _ in range(rng.randint(1, 4))) for _ in range(rng.randint(1, 2))]
    return f"[x[i] * {rng.choice(['sum', 'mean'])}({' - '.join(terms)} {ORDERS} {pick(CONDITIONS)}) for i in range(n)]"


@pytest.fixture
def at_small_k(monkeypatch):
    monkeypatch.setattr(sums, "MIN_INDICES", 3)
    monkeypatch.setattr(sums, "MOVE_COST", 0)
    monkeypatch.setattr(products, "MAX_READ", 2)


def test_random_sums_have_the_values_of_the_plain_loops(at_small_k):
    seen = Counter()
    for seed in range(30):
        rng = random.Random(seed)
        k, sizes = rng.randint(3, 4), (4,)
        text = random_sum(rng, k)
        target = target_of(text, INPUTS, k)
        if sums.over_subsets(target.formula, sizes) is target.formula:
            continue
        values = random_inputs(target.signature, sizes, rng)
        inputs = [values[each.name] for each in target.signature.inputs]
        try:
            expected = reference_value(target.formula, inputs, sizes)
        except Undefined:
            seen["undefined"] += 1
            with pytest.raises(Undefined):
                target.value_at(inputs, sizes, Budget())
            continue
        found = target.value_at(inputs, sizes, Budget())
        assert all(map(is_same, found, expected)), text
        seen["precise"] += 1
        if target.is_modular:
            seen["modular"] += 1
            assert evaluated(target, values, sizes) == residues([each.as_fraction() for each in expected]), text
    assert seen["precise"] > 15 and seen["modular"] > 5, seen


@pytest.mark.parametrize("factor", ["x[p[0] + 1]", "x[p[1]] / (n - 1 - p[0])"])
def test_a_factor_needs_a_value_only_where_its_condition_holds(at_small_k, factor):
    text = f"sum({factor} * A[p[1], p[2]] {ORDERS} if p[0] + 1 < n)"
    guarded, bare = (target_of(each, INPUTS, 3) for each in (text, text.replace("+ 1 < n", "!= 1")))
    values = random_inputs(guarded.signature, (4,), random.Random(0))
    assert sums.over_subsets(guarded.formula, (4,)) is not guarded.formula
    assert evaluated(guarded, values, (4,)) == residues(brute_force(text, {**values, "k": 3}))
    with pytest.raises(Undefined):
        evaluated(bare, values, (4,))


def test_indices_are_placed_in_an_order_that_keeps_few():
    text = f"sum(prod(A[p[t], p[t + 4]] for t in range(3)) * x[p[3]] {ORDERS})"
    target = target_of(text, INPUTS, 7)
    values = random_inputs(target.signature, (7,), random.Random(0))
    assert sums.over_subsets(target.formula, (7,)) is not target.formula
    assert evaluated(target, values, (7,)) == residues(brute_force(text, {**values, "k": 7}))


def test_the_twelve_cycles_of_a_complete_graph_and_of_random_ones():
    target = target_of(f"sum({RING} {ORDERS})", ["A[n,n] symmetric hollow binary"], 12)
    counts = target.sample((13,), PRIME, 0, range(16), Budget()).values
    assert counts[0] == residues(math.perm(13, 12))
    assert len(set(counts) - {0}) > 10


def test_work_follows_the_subsets_only_where_the_term_comes_apart():
    flow = target_of(FLOW, INPUTS, 12)
    assert 2 < flow.seconds((13,), 1, "precise") / flow.seconds((12,), 1, "precise") < 2.5
    assert flow.seconds((40,), 1, "precise") == math.inf
    whole = target_of(FLOW.replace("cos", "tanh"), INPUTS, 12)
    assert whole.seconds((12,), 1, "precise") == math.inf


def test_a_difference_that_needs_a_spare_index_is_found():
    """The two agree at n = k, and no larger size is within the usual allowance."""
    right, wrong = target_of(FLOW, INPUTS, 7), target_of(f"{FLOW} * (n - 6)", INPUTS, 7)
    check = ValueCheck(right, wrong, ValidSizes((7,)), PRIME, Budget(), is_proved=True, allowance=1e-3)
    assert check.witness(check.usual_sizes()).sizes == (8,)


def test_flow_is_checked_above_its_k():
    result = find(target="flow", k=8)
    assert result.evidence == "proved" and "(n = 8 to 10)" in " ".join(str(result).split())
