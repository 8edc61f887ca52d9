import itertools
import random
from fractions import Fraction

import numpy as np
import pytest
import sympy

import identity_search


def triples(x):
    return sum(a * b * c for a, b, c in itertools.combinations(x, 3))


def test_the_public_names():
    assert sorted(identity_search.__all__) == dir(identity_search)
    assert all(getattr(identity_search, name) for name in identity_search.__all__)


def test_a_function_a_formula_and_a_family_give_the_same_values(tmp_path):
    found = [
        identity_search.find(triples, inputs=["x[n]"]),
        identity_search.find("sum(x[i] * x[j] * x[l] for i, j, l in combinations(range(n), 3))", inputs=["x[n]"]),
        identity_search.find(target="sym", k=3, method="derive"),
    ]
    assert [(each.method, each.evidence) for each in found] == [
        ("search", "checked"),
        ("search", "proved"),
        ("derive", "proved"),
    ]
    found[0].save(tmp_path / "e3.json")
    x = [random.Random(place).randint(-99, 99) for place in range(20)]
    for identity in (*found, identity_search.load(tmp_path / "e3.json")):
        assert identity(np.array(x) * Fraction(1)) == triples(x)
        assert identity(np.array(x)) == pytest.approx(triples(x))


def test_an_identity_shows_itself_in_each_form():
    identity = identity_search.find("mean(x[i] * x[j] for i, j in permutations(range(n), 2))", ["x[n]"])
    assert identity.minimum_sizes == {"n": 2}
    assert "n ≥ 2" in str(identity)
    assert r"\frac" in identity.to_latex()
    assert r"\frac" in identity._repr_latex_()
    assert sympy.Symbol("n") in identity.to_sympy().free_symbols
    assert all(
        "fast(x)" in code or "fast(x:" in code
        for code in (identity.to_numpy(), identity.to_torch(), identity.to_matlab())
    )
    with pytest.raises(ValueError, match="n >= 2"):
        identity(np.ones(1))


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"slow": 3, "inputs": ["x[n]"]},
        {"slow": "sum(x)", "inputs": "x[n]"},
        {"slow": triples, "inputs": ["x[n]"], "k": 2},
        {"target": "sym", "k": 2.5},
        {"target": "sym", "k": 2, "method": "guess"},
        {"target": "sym", "k": 2, "scorer": object()},
        {"target": "sym", "k": 2, "size": {"n": "big"}},
        {"target": "sym", "k": 2, "timeout": "soon"},
    ],
)
def test_bad_arguments_raise_bad_input(arguments):
    with pytest.raises(identity_search.BadInput):
        identity_search.find(**arguments)
