"""A function has to equal its answer on real numbers too, at sizes far above those of exact samples."""

from dataclasses import replace

import numpy as np
import pytest
from claims import claim

from identity_search.budget import Budget
from identity_search.errors import NotFound
from identity_search.ir.signature import Signature
from identity_search.ir.target import Mismatch
from identity_search.verify.oracles.function.call import perform, run_here
from identity_search.verify.oracles.function.opaque import FunctionTarget

PAIRS = "(sum(x)**2 - x @ x) / 2"


def pairs(x):
    return (x.sum() ** 2 - x @ x) / 2


def claim_function(function, formula, declared="x[n]", runner=run_here):
    target = FunctionTarget(function, Signature.parse([declared]), 0, Budget(), runner)
    return claim(target, formula, [declared])


@pytest.mark.parametrize(
    ("function", "sizes"),
    [
        (lambda x: pairs(x[:100]), range(101, 200)),
        (lambda x: pairs(x) * (1 + 1e-5 * (len(x) == 77)), [77]),
        (lambda x: pairs(x) + (len(x) > 5000), [5001]),
        (lambda x: pairs(abs(x) if len(x) > 9 else x), range(10, 20)),
    ],
)
def test_a_change_at_larger_sizes_is_found(function, sizes):
    with pytest.raises((Mismatch, NotFound)) as caught:
        claim_function(function, PAIRS)
    assert any(f"({size},)" == str(caught.value) or f"n = {size}." in str(caught.value) for size in sizes)


def test_a_function_that_is_slow_at_every_size_is_still_checked_at_large_ones():
    def two_seconds_a_call(function, calls, done, budget):
        for position, call in enumerate(calls):
            done(position, replace(perform(function, call), steps=4_000_000))

    assert max(claim_function(pairs, PAIRS, runner=two_seconds_a_call).check.sizes) > (100,)


def test_the_overflow_of_a_small_integer_type_is_noticed():
    with pytest.raises(Mismatch, match=r"^.1[23]"):
        claim_function(
            lambda A: (A.astype(np.int8) @ A.astype(np.int8)).sum(), "sum(A @ A)", "A[n,n] symmetric hollow binary"
        )


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        (lambda x: ((x + 10**4) ** 2).mean() - (x + 10**4).mean() ** 2, "var(x)"),
        (lambda x: pairs(x.astype(np.float32)), PAIRS),
        (lambda x: np.mean(x.astype(float) - np.mean(x.astype(float))), "0"),
        (lambda x: ((1 + x) ** 3 - 1 - 3 * x - 3 * x * x).sum(), "sum(x**3)"),
    ],
)
def test_rounding_is_forgiven(function, formula):
    assert max(claim_function(function, formula).check.sizes) > (100,)
