"""Proofs that two formulas with comparisons are equal."""

import pytest

from identity_search.budget import Budget
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower
from identity_search.verify.proof.equality import proved_equal

PAIRS = "for i in range(n) for j in range(n)"
TRIPLES = "for i, j, l in combinations(range(n), 3)"
RISING = "for i, j in combinations(range(n), 2)"
LARGER_AFTER = "sum(x[j] > x[i] for j in range(i + 1, n))"
FROM_A_LOW_POINT = f"sum({LARGER_AFTER} * ({LARGER_AFTER} - 1) / 2 for i in range(n))"


@pytest.mark.parametrize(
    ("first", "second", "x", "is_equal"),
    [
        ("sum((x[i] > 0) + (x[i] <= 0) for i in range(n))", "n", "x[n]", True),
        ("sum((x[i] > 0) + (x[i] < 0) + (x[i] == 0) for i in range(n))", "n", "x[n]", True),
        ("sum((x[i] > 0) + (x[i] < 0) for i in range(n))", "n", "x[n]", False),
        ("sum((x[i] != 1) + (x[i] == 1) for i in range(n))", "n", "x[n]", True),
        (f"sum(x[i] < x[j] {PAIRS})", "n * (n - 1) / 2", "x[n] distinct", True),
        (f"sum(x[i] < x[j] {PAIRS})", "n * (n - 1) / 2", "x[n]", False),
        (f"mean((x[i] < x[j]) + (x[i] == x[j]) / 2 {PAIRS})", "1 / 2", "x[n]", True),
        (f"sum(w[i] * w[j] * ((x[i] < x[j]) + (x[i] <= x[j])) {PAIRS})", "sum(w)**2", "x[n]", True),
        (f"sum(w[i] * ((x[i] < x[j]) + (x[i] <= x[j])) {PAIRS})", "n * sum(w)", "x[n]", False),
        (f"sum(x[i] < x[j] {RISING})", f"sum(x[i] > x[j] {RISING})", "x[n] distinct", False),
        (f"sum((x[i] < x[l] < x[j]) + (x[i] < x[j] <= x[l]) {TRIPLES})", FROM_A_LOW_POINT, "x[n]", True),
        (f"sum((x[i] < x[l] < x[j]) + (x[i] < x[j] < x[l]) {TRIPLES})", FROM_A_LOW_POINT, "x[n]", False),
        (f"sum((x[i] < x[l] < x[j]) + (x[i] < x[j] < x[l]) {TRIPLES})", FROM_A_LOW_POINT, "x[n] distinct", True),
        (
            "[sum(x[j] < x[i] for j in range(n)) for i in range(n)]",
            "[n - sum(x[j] >= x[i] for j in range(n)) for i in range(n)]",
            "x[n]",
            True,
        ),
        (
            "[sum(x[j] < x[i] for j in range(n)) for i in range(n)]",
            "[sum(x[j] > x[i] for j in range(n)) for i in range(n)]",
            "x[n]",
            False,
        ),
    ],
)
def test_comparisons_are_proved_equal_in_every_order_with_ties(first, second, x, is_equal):
    signature = Signature.parse([x, "w[n]"])
    least = proved_equal(lower(first, signature, None), lower(second, signature, None), Budget())
    assert (least is not None) == is_equal
