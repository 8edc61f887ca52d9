"""Each law in the table of monoids against brute force, beside a formula that breaks its condition."""

import random

import numpy as np
import pytest
from oracle import float_inputs

import identity_search
from identity_search.algebra import folds
from identity_search.ir.monoids import MONOIDS
from identity_search.ir.signature import Signature

INPUTS = ["x[n]", "y[n]"]
NAMES = {"prod": np.prod, "exp": np.exp, "log": np.log, "cos": np.cos, "where": np.where, "inf": np.inf}
NAMES |= {"argmax": np.argmax, "argmin": np.argmin, "arange": np.arange}

# The rule of each law, the terms of a fold for which it holds, and some for which it would be false.
LAWS = {
    "constant": (folds.fold_of_constant, ["y[i] for j in range(i + 1)"], ["y[i] + j for j in range(i + 1)"]),
    "factor": (folds.factor_of_product, ["y[i] * x[j] for j in range(i)"], ["y[i] + x[j] for j in range(i)"]),
    "monotone": (
        folds.extreme_of_monotone,
        [f"{term} for j in range(i + 1)" for term in ("y[i] - x[j]", "y[i] * x[j]", "exp(-2 * (x[j] - y[i])**3)")],
        [f"{term} for j in range(i + 1)" for term in ("cos(y[i] + x[j])", "1 / (y[i] - x[j] + 1/64)")],
    ),
    "merges": (
        folds.extreme_of_extremes,
        ["{name}(y[i] * x[j], y[j]) for j in range(n)"],
        ["{other}(y[i] * x[j], y[j]) for j in range(n)"],
    ),
    "cases": (
        folds.fold_by_cases,
        ["x[j] for j in range(n) if j != i", "(x[j] if y[j] < y[i] else 2 * y[j]) for j in range(n)"],
        ["x[j] for j in range(n) if x[j] != 5"],
    ),
    "sides": (
        folds.winner_of_two_sides,
        ["where(arange(n) != i, x, {loser})"],
        ["where(y != y[i], x, {loser})", "y[i] * x"],
    ),
}


def cases():
    for monoid in MONOIDS.values():
        is_max = monoid.direction > 0
        words = {"name": monoid.name, "other": "min" if is_max else "max", "loser": "-inf" if is_max else "inf"}
        for law in monoid.laws:
            rule, *terms = LAWS[law]
            for holds, each in (
                (holds, each) for holds, listed in zip((True, False), terms, strict=True) for each in listed
            ):
                inside = each.format(**words)
                text = f"[{monoid.name}({inside if monoid.is_positional else f'[{inside}]'}) for i in range(n)]"
                yield pytest.param(rule, text, holds, id=text)


@pytest.mark.parametrize(("rule", "text", "holds"), list(cases()))
def test_a_law_is_used_only_where_it_holds(rule, text, holds):
    identity, rng = identity_search.find(text, INPUTS, method="derive"), random.Random(text)
    assert (rule.name in identity.to_json()) == holds
    for size in (2, 3, 6, 9):
        values = float_inputs(Signature.parse(INPUTS), (size,), rng, ties=size != 6)
        wanted = eval(text, NAMES | values)
        np.testing.assert_allclose(identity(values["x"], values["y"]), wanted, rtol=1e-9, atol=1e-12)


def test_every_law_is_in_the_table():
    assert set(LAWS) == {law for monoid in MONOIDS.values() for law in monoid.laws}
