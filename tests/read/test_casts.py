"""Casts, tests for nan and masks are read as the function runs them."""

import math
from fractions import Fraction

import numpy as np
import pytest
from exported import in_matlab, in_octave

import identity_search
from identity_search.emit.numpy import compile_export
from identity_search.emit.runtime.arrays.dtypes import round_to
from identity_search.ir.signature import Signature
from identity_search.read.casts import round_constant
from identity_search.read.source.function import read_function
from identity_search.verify.precise.entries import FUNCTIONS
from identity_search.verify.precise.number import Precise

REAL = np.random.default_rng(0).normal(size=30)
WITH_NAN = np.where(np.arange(30) % 7 == 3, np.nan, REAL)
SECONDS = 1.7e9 + 100 * REAL


def ranks_in_single(x):
    stored = np.zeros(len(x), np.float32)
    for i in range(len(x)):
        stored[i] = x[i]
    return (stored[:, None] < stored).sum(1)


def whole_mean_gaps(x):
    out = np.zeros(len(x), int)
    for i in range(len(x)):
        out[i] = np.abs(x - x[i]).mean()
    return out


def above_a_tenth(x):
    return np.array([(x.astype("float32")[x <= a] > 0.1).sum() for a in x])


def rounded_gaps(x):
    return ((x[:, None] - x).astype(np.float32) <= 0.3).sum()


def variance_in_double(x):
    return np.float32(np.mean(x.astype(float) ** 2) - np.mean(x, dtype=np.float64) ** 2)


def concordant_where_finite(x):
    kept = x[np.isfinite(x)]
    return ((kept[:, None] < kept) & (abs(kept[:, None]) < abs(kept))).sum()


def squared_gaps_of_numbers(x):
    return sum((a - b) ** 2 for a in x for b in x if a == a and not math.isnan(b))


def rolling_mean(x):
    return np.array([np.nanmean(x[i : i + 3]) for i in range(len(x) - 2)])


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (ranks_in_single, SECONDS),
        (whole_mean_gaps, 100 * REAL),
        (above_a_tenth, np.round(REAL / 3, 1)),
        (rounded_gaps, np.round(REAL, 1)),
        (variance_in_double, (1e4 + REAL).astype(np.float32)),
        (concordant_where_finite, np.append(WITH_NAN, np.inf)),
        (squared_gaps_of_numbers, WITH_NAN),
        (rolling_mean, WITH_NAN),
    ],
)
def test_the_export_gives_what_the_function_does(function, x):
    got, wanted = compile_export(identity_search.find(function, example=REAL, method="derive")._answer)(x), function(x)
    assert got.dtype == wanted.dtype
    assert got == pytest.approx(wanted, rel=1e-6)


def test_what_an_input_masks_out_may_be_nan():
    def spread(x, ok):
        return np.abs(x[ok][:, None] - x[ok]).mean()

    ok = ~np.isnan(WITH_NAN)
    identity = identity_search.find(spread, example=(REAL, ok), method="derive")
    assert identity.cost == "O(n·log n)"
    assert compile_export(identity._answer)(WITH_NAN, ok) == pytest.approx(spread(WITH_NAN, ok))


def test_a_cast_of_each_pair_keeps_the_gain():
    identity = identity_search.find(lambda t: abs(t[:, None] - t).astype(np.float32).mean(), example=REAL)
    assert (identity.cost, identity(REAL).dtype) == ("O(n·log n)", np.float32)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_every_rounding_is_that_of_torch(dtype, tmp_path):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    halves = [1 + odd * 2.0**-bits for odd in (1, 3) for bits in (8, 11, 24)]
    values = np.array([*100 * REAL, *halves, *np.negative(halves), 0])
    wanted = torch.tensor(values).to(getattr(torch, dtype)).tolist()
    assert round_to(values, dtype, 1.0).tolist() == wanted
    assert [float(FUNCTIONS[dtype](Precise.of(value))) for value in values] == wanted
    assert [round_constant(Fraction(value), dtype) for value in values] == wanted
    answer = identity_search.find(f"{dtype}(x)", ["x[n]"])._answer
    assert in_octave(tmp_path, [(answer, in_matlab(values))])[0].ravel().tolist() == wanted


@pytest.mark.parametrize(
    "mask",
    [
        lambda later: later.tolist(),
        lambda later: [each.item() for each in later],
        lambda later: [max(each, False) for each in later],
        lambda later: np.clip(later, False, True),
        lambda later: np.meshgrid(later, later)[0][0],
        lambda later: np.maximum.outer(later, later)[0],
        lambda later: later & np.broadcast_to(True, later.shape),
    ],
)
def test_booleans_from_a_helper_are_a_mask_and_no_positions(mask):
    text = read_function(lambda a: a[mask(np.arange(len(a)) > 1)].sum(), Signature.parse(["a[n]"])).text
    assert eval(text, {"a": [5, 3, 7, 11], "n": 4}) == 18


def test_a_formula_keeps_its_axes_of_length_one():
    rows = identity_search.find("sum(A, axis=1, keepdims=True)", ["A[n,m]"])
    assert rows([[1, 2], [3, 4]]).tolist() == [[3], [7]]
