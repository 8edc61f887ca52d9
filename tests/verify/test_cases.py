"""What a proof by cases calls equal has equal values in Python, at every small size and with ties."""

import itertools
import random
import re
from contextlib import suppress

import pytest
from oracle import NoValue, float_inputs, float_value, is_close

from identity_search.budget import Budget
from identity_search.errors import BadInput
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower
from identity_search.verify.proof.cases.equality import are_equal_by_cases

SIGNATURE = Signature.parse(["x[n]", "y[n]", "g", "w integer"])
EACH = "for i in range(n)"
IDENTITIES = [
    (
        f"[sum(g**(j - i) * x[j] for j in range(i + 1, n)) {EACH}]",
        f"[g * sum(g**s * x[i + s + 1] for s in range(n - i - 1)) {EACH}]",
    ),
    (
        f"[sum(x[j] for j in range(max(i - w, 0), i + 1)) {EACH}]",
        f"[sum(x[:i + 1]) - sum(x[j] for j in range(n) if j + w < i) {EACH}]",
    ),
    (
        f"[sum(x[j] * y[(i - j + 1) % n] for j in range(n)) {EACH}]",
        f"[sum(y[j] * x[(i - j + 1) % n] for j in range(n)) {EACH}]",
    ),
    ("sum(x[2 * i + 1] for i in range(n // 2))", f"sum(x[i] {EACH} if i % 2 == 1)"),
    (f"sum(x[i] * y[(i + w + 1) % n] {EACH})", f"sum(x[(i - w - 1) % n] * y[i] {EACH})"),
    (
        f"sum(x[i] * x[(i + w + 1) % n] * y[(i - w) % n] {EACH})",
        f"sum(x[(i + w) % n] * x[((i + w) % n + w + 1) % n] * y[i] {EACH})",
    ),
    ("sum(max(0, 1 - (a / g)**2) for a in x)", "sum(1 - (a / g)**2 for a in x if abs(a / g) < 1)"),
    (f"sum(j * x[i] {EACH} for j in range(2, i))", f"sum((i * (i - 1) / 2 - 1) * x[i] {EACH} if i > 1)"),
    (f"sum(abs(x[i] - x[j]) {EACH} for j in range(i))", "sum(a - b for a in x for b in x if b < a)"),
    ("sum(y[j] * (x[j] < 1) for j in range(n))", f"sum(y) - sum(y[i] {EACH} if x[i] >= 1)"),
    ("sum(max(0, 1 - a / g) for a in x)", "sum(1 - a / g for a in x if a / g < 1)"),
    ("mean([a - 1 for a in x if a > 0])", "sum(a - 1 for a in x if a > 0) / sum(a > 0 for a in x)"),
    (
        f"[sum(y[j] for j in range(n) if x[j] < x[i]) * (sum(a < x[i] for a in x) > 0) {EACH}]",
        f"[sum(y[j] for j in range(n) if x[j] < x[i]) {EACH}]",
    ),
    (f"[log(1 + sum(x[:i + 1])**2) {EACH}]", f"[log(1 + (sum(x) - sum(x[i + 1:]))**2) {EACH}]"),
    ("x[1] + max(x - 1) + sqrt(y[-1])**2", "x[1 % n] + max(x) - 1 + y[n - 1]"),
    ("mean((z @ x + 1)**2 for z in signs(n))", "x @ x + 1"),
    (f"sum(x[i] / (n - 1) {EACH} for j in range(n) if j != i)", "sum(x) * (n > 1)"),
    (f"sum(2 * x[(i + j + 1) % n] {EACH} for j in range(w))", "2 * w * sum(x)"),
    (
        f"[sum(x[j] < x[i] for j in range(max(0, i - w), i)) {EACH}]",
        f"[sum((x[(i + j - w) % n] < x[i]) * (i + j >= w) for j in range(w)) {EACH}]",
    ),
    ("sum(x[(i - w) % n] for i in range(w + 1, w + n))", "sum(x[i + 1] for i in range(n - 1))"),
    (
        "sum(2 * a / b for a in x for b in y if a <= b)",
        "sum((a < b) * 2 * a / b + 2 * (a == b) for a in x for b in y)",
    ),
]
CHANGES = [
    (r"\d", lambda text: [str(int(text) + 1), str(abs(int(text) - 1))]),
    (r" [-+] ", lambda text: [" - " if text == " + " else " + "]),
    (r" (<=?|>=?|[!=]=) ", lambda _: [" < ", " <= ", " > ", " >= ", " == ", " != "]),
    (r"(?<=[ (])n(?=[) ])|(?<=[ (])i(?=\))", lambda text: [f"({text} - 1)", f"({text} + 1)"]),
]


def change_once(text, rng):
    match, options = rng.choice([(match, each) for pattern, each in CHANGES for match in re.finditer(pattern, text)])
    return text[: match.start()] + rng.choice(options(match[0])) + text[match.end() :]


def is_proved(first, second):
    one, other = (lower(text, SIGNATURE, None) for text in (first, second))
    return one.signature == other.signature and are_equal_by_cases(one, other, SIGNATURE.least, Budget())


def agreements(first, second, rng):
    """One for each sample at which both have a value."""
    for sizes in itertools.product(range(1, 6), range(4)):
        values = float_inputs(SIGNATURE, sizes, rng)
        with suppress(NoValue):
            yield is_close(float_value(first, values), float_value(second, values))


@pytest.mark.parametrize(("first", "second"), IDENTITIES, ids=range(len(IDENTITIES)))
def test_a_changed_identity_is_proved_only_if_it_is_true(first, second):
    rng, refuted = random.Random(first), 0
    assert is_proved(first, second)
    assert all(agreements(first, second, rng))
    for _ in range(12):
        pair = change_once(f"{first};{second}", rng).split(";")
        if not all(agreements(*pair, rng)):
            with suppress(BadInput):
                assert not is_proved(*pair), pair
                refuted += 1
    assert refuted >= 3
