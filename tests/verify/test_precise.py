"""Precise numbers against Python's fractions and NumPy's floats."""

import itertools
import operator
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import flint
import numpy as np
import pytest

from identity_search.ir.elementary import ELEMENTARY
from identity_search.ir.target import OutOfReach
from identity_search.verify.precise.entries import FUNCTIONS
from identity_search.verify.precise.gauss_jordan import OF_MATRICES
from identity_search.verify.precise.number import Precise, is_same, precise, to_floats

REALS = [-2.5, -1.0, -0.25, 0.0, 0.75, 1.0, 3.0]
OPERATORS = [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]


def assert_as_numpy(value, expected):
    assert value.is_finite == np.isfinite(expected)
    assert not value.is_finite or complex(value) == pytest.approx(expected, rel=1e-13, abs=1e-14)


@pytest.mark.parametrize("name", [name for name, facts in ELEMENTARY.items() if facts.arity and hasattr(np, name)])
def test_functions_of_entries_have_numpys_values_and_domains(name):
    points = list(itertools.product(REALS, repeat=ELEMENTARY[name].arity))
    if ELEMENTARY[name].arity == 1 and name not in ("floor", "ceil", "cbrt", "float16", "float32"):
        points += [(-1.5 + 0.5j,), (0.25 - 2j,)]
    with np.errstate(all="ignore"):
        for point in points:
            assert_as_numpy(FUNCTIONS[name](*map(Precise.of, point)), 1 * getattr(np, name)(*point))


@pytest.mark.parametrize("operation", OPERATORS)
def test_arithmetic_mixes_with_pythons_numbers_on_either_side(operation):
    with np.errstate(all="ignore"):
        for left, right in itertools.product([*REALS, 1.5 - 2j], repeat=2):
            expected = operation(np.array(left), np.array(right))
            assert_as_numpy(operation(Precise.of(left), right), expected)
            assert_as_numpy(operation(left, Precise.of(right)), expected)


@pytest.mark.parametrize("nan", [Precise.of(np.nan), Precise.of(1) / 0, Precise.of(np.nan) * 0 + 1])
def test_nan_equals_nothing(nan):
    assert not any(nan == other or is_same(Precise.of(other), nan) or nan <= other for other in (nan, 0, 1, 1j))


def test_rational_values_stay_exact():
    assert (Precise.of(Fraction(2, 3)) ** -40 + 1).as_fraction() == Fraction(3, 2) ** 40 + 1
    assert (Precise.of(1 + 2j) * Precise.of(1 - 2j) / 15).as_fraction() == Fraction(1, 3)


def test_ties_survive_rounding_and_tiny_differences_do_not_become_ties():
    root = FUNCTIONS["sqrt"](Precise.of(2))
    assert root * root == 2 and not root * root < 2 and FUNCTIONS["floor"](root * root) == 2
    assert FUNCTIONS["sqrt"](root * root - 2) == 0 and not (1 / (root * root - 2)).is_finite
    assert root * root < 2 + Fraction(1, 10**60)
    with pytest.raises(OutOfReach):
        bool(root * 10**100 - root * 10**100)


@pytest.mark.parametrize("unit", [0, 1j])
def test_functions_of_matrices_have_numpys_values(unit):
    rng = np.random.default_rng(0)
    square, tall = (rng.integers(-4, 5, shape) + unit * rng.integers(-4, 5, shape) for shape in [(4, 4), (4, 2)])
    square[0, 0] = 0
    cases = [("inv", square), ("det", square), ("solve", square, tall), ("solve", square, tall[:, 0])]
    cases += [("pinv", tall), ("pinv", tall.T), ("pinv", tall @ tall.T), ("pinv", 0 * tall), ("det", tall @ tall.T)]
    for name, *operands in cases:
        expected = getattr(np.linalg, name)(*operands)
        assert to_floats(OF_MATRICES[name](*map(precise, operands))) == pytest.approx(expected, abs=1e-9)
    assert not OF_MATRICES["inv"](precise(tall @ tall.T))[0, 0].is_finite


def test_complex_numbers_sort_as_in_numpy():
    numbers = np.array([1 + 1j, 1, -2j, 1 - 1j, 1 + 1j, 0])
    assert np.sort(precise(numbers)).astype(complex).tolist() == np.sort(numbers).tolist()


def test_flints_precision_is_the_callers_in_every_thread(monkeypatch):
    monkeypatch.setattr(flint.ctx, "prec", 20)

    def keeps_its_digits():
        for whole in range(2, 400):
            root = FUNCTIONS["sqrt"](Precise.of(whole))
            turned = FUNCTIONS["exp"](1j * FUNCTIONS["arctan2"](-root, 1 / root))
            value = abs(-turned) * (whole - Fraction(1, 3) * root * root) + FUNCTIONS["floor"](10**9 * root * root)
            exact = Fraction(2 * whole, 3) + 10**9 * whole
            assert exact - Fraction(1, 10**50) < value < exact + Fraction(1, 10**50)

    seen = set()
    with ThreadPoolExecutor(2) as pool:
        workers = [pool.submit(keeps_its_digits) for _ in range(2)]
        while not all(worker.done() for worker in workers):
            seen.add(flint.ctx.prec)
    for worker in workers:
        worker.result()
    assert seen | {flint.ctx.prec} == {20}
