"""A term is taken for symmetric only if Python gives it the same value in every order."""

import random
from itertools import permutations

import pytest

from identity_search.algebra.symmetry import is_symmetric
from identity_search.ir.formula import expression as e
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower


def is_found_symmetric(term):
    formula = lower(f"sum({term} for a, b, c in combinations(x, 3))", Signature.parse(["x[n]"]))
    [loop] = [node for node in postorder([formula.body]) if e.is_sum(node)]
    return is_symmetric(loop.body, loop.binder.indices)


def random_term(rng, depth):
    if not depth:
        return "{%d}" % rng.randrange(3)  # noqa: UP031
    form = rng.choice(["(%s + %s)", "(%s - %s)", "(%s * %s)", "max(%s, %s)", "min(%s, %s)", "abs(%s + 2 * %s)"])
    return form % (random_term(rng, depth - 1), random_term(rng, rng.randrange(depth)))


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("max(a, b, c) - min(c, a, b)", True),
        ("a * b + b * c + c * a", True),
        ("(a != b and b != c and c != a)", True),
        ("max(a, b) + c", False),
        ("max(a, min(b, c))", False),
        ("a * b**2 + b * c**2 + c * a**2", False),
        ("(a < b) + (b < c) + (c < a)", False),
        ("a * a * b * c", False),
    ],
)
def test_examples(term, expected):
    assert is_found_symmetric(term) == expected


def test_a_term_added_up_over_some_orders_is_symmetric_only_if_its_values_are():
    rng, orders, found = random.Random(0), list(permutations("abc")), 0
    for _ in range(150):
        term = random_term(rng, 2)
        text = " + ".join(term.format(*order) for order in rng.sample(orders, rng.choice([2, 3, 5, 6])))
        if is_found_symmetric(text):
            found += 1
            values = [rng.randrange(-50, 50) for _ in range(3)]
            assert len({eval(text, dict(zip(order, values, strict=True))) for order in orders}) == 1, text
    assert found > 30
