"""Functions with shifts and fixed windows, found from their values and compared with themselves."""

import pickle
from fractions import Fraction

import numpy as np
import pytest

import identity_search
from identity_search.errors import NotFound


def trailing_sums(x):
    return np.array([x[i] + x[i - 1] + x[i - 2] if i >= 2 else 0 * x[i] for i in range(len(x))])


def laplacian(x):
    result = -2 * x
    result[1:] += x[:-1]
    result[:-1] += x[1:]
    return result


def autocovariance(x):
    return sum((x[i] - x.mean()) * (x[i + 3] - x.mean()) for i in range(len(x) - 3)) / len(x)


@pytest.mark.parametrize(
    ("function", "declared", "least", "terms"),
    [
        (lambda x: sum(x[i] * x[i + 1] for i in range(len(x) - 1)), "x[n]", 1, 1),
        (lambda x: (np.diff(x, 2) ** 2).sum(), "x[n]", 1, 6),
        (lambda x: sum(x[i : i + 5].sum() ** 2 for i in range(len(x) - 4)), "x[n]", 1, 15),
        (lambda x: np.roll(x, 1) * np.roll(x, -2), "x[n]", 1, 1),
        (lambda x: ((x[1:] - x[:-1]) ** 2).sum(), "x[n,d]", 1, 3),
        (lambda x: np.array([x[i : i + 3].sum() / 3 for i in range(len(x) - 2)]), "x[n]", 1, 3),
        (trailing_sums, "x[n]", 1, 3),
        (laplacian, "x[n]", 1, 3),
        (autocovariance, "x[n]", 4, 4),
    ],
)
def test_a_shift_or_a_window_is_found_from_values(function, declared, least, terms):
    identity = identity_search.find(function, [declared], method="search")
    assert (identity.method, identity.evidence, len(identity.terms)) == ("search", "checked", terms)
    rng = np.random.default_rng(0)
    for n in [*range(least, 9), 40]:
        x = np.frompyfunc(Fraction, 1, 1)(rng.integers(-9, 10, (n, 2) if "d" in declared else n).astype(object))
        assert np.array_equal(identity(x), function(x))
    if least > 1:
        with pytest.raises(ValueError, match=str(least)):
            pickle.loads(pickle.dumps(identity))(np.ones(least - 1))


def test_the_fit_of_a_formula_is_proved():
    formula = "sum((x[i] - 2 * x[i + 1] + x[i + 2])**2 for i in range(n - 2))"
    identity = identity_search.find(formula, ["x[n]"], method="search")
    assert (identity.method, identity.evidence) == ("search", "proved")


def test_a_reflection_is_no_shift():
    with pytest.raises(NotFound, match="exact positions"):
        identity_search.find(lambda x: (x * x[::-1]).sum(), ["x[n]"], method="search")
