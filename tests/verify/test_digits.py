"""Warnings on lost digits: given where a program loses them needlessly, with advice that works."""

import re
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from claims import target_for
from handmade import each, handmade, rule, total, x, y
from programs import CYCLES, KERNELS, RBM2, multiplied_out

from identity_search.budget import Budget
from identity_search.emit.numpy import compile_export
from identity_search.ir.answer import Source
from identity_search.verify.answer import with_digit_warnings
from identity_search.verify.values import digits

DISTANCES = "sum(sum((X[i] - X[j])**2) for i, j in combinations(range(n), 2))"
GAPS = "mean((K[i, j] - K[q, r]) * (L[i, j] - L[q, r]) for i, j, q, r in permutations(range(n), 4))"


def gauged(answer):
    target = target_for(answer.source.text, answer.signature.declarations)
    return with_digit_warnings(answer, target, Budget())


@pytest.mark.parametrize(
    ("formula", "inputs"),
    [
        ("sum(A @ B)", ["A[n,m]", "B[m,p]"]),
        (RBM2.replace("**k", "**4"), ["A[n,m]"]),
        (re.sub(r"\bk\b", "5", CYCLES), ["A[n,n] symmetric hollow binary"]),
        ("sum(x) - sum(x)", ["x[n]"]),
        ("trace(S) * sum(x)", ["T[b,h,n,m]", "S[n,n]", "x[n]"]),  # T is not read, and must still be small
        ("p * q + 1", ["p", "q"]),
        ("sum(A) / (n - m)", ["A[n,m]"]),
        ("sum((x[i] - x[j])**2 for i, j in combinations(range(n), 2))", ["x[n] centered"]),
        ("sum(x) - sum(y)", ["x[n]", "y[n]"]),  # the problem itself loses the digits
        ("mean(x**2) - mean(x)**2", ["x[n]"]),  # and here the slow form does
    ],
)
def test_a_form_that_is_no_worse_than_need_be_gets_no_warning(formula, inputs):
    assert gauged(multiplied_out(formula, inputs)).warnings == ()


@pytest.mark.parametrize("name", ["functions", "complex", "guard", "inverse", "centre", "window", "risk sets"])
def test_stable_programs_of_every_kind_get_no_warning(name):
    answer = gauged(handmade(name))
    assert answer.warnings == answer.notes == ()


def test_the_expanded_distance_is_warned_of_and_the_advice_works():
    answer = multiplied_out(DISTANCES, ["X[n,d]"])
    [warning] = gauged(answer).warnings
    assert 7 <= int(re.search(r"loses about (\d+)", warning)[1]) <= 9
    assert "Subtract the mean from X" in warning

    points = np.random.default_rng(0).normal(1000, 1, (50, 3)).astype(np.float32)
    true = ((points[:, None].astype(float) - points) ** 2).sum() / 2
    assert compile_export(answer)(points) != pytest.approx(true, rel=1e-3)
    assert compile_export(answer)(points - points.mean()) == pytest.approx(true, rel=1e-5)


def test_a_zero_diagonal_is_kept_out_of_the_shift():
    [warning] = gauged(multiplied_out(GAPS, KERNELS)).warnings
    assert "Subtract one common mean from K, L" in warning
    assert "zero diagonal" in warning


def test_centring_is_not_advised_when_it_would_change_the_value():
    [warning] = gauged(multiplied_out(f"mean(X) * {DISTANCES}", ["X[n,d]"])).warnings
    assert "Subtract" not in warning
    assert "Fractions" in warning


def test_cancellation_without_a_mean_is_reported_and_fractions_avoid_it():
    answer = multiplied_out("(p - q)**20", ["p", "q"])
    [warning] = gauged(answer).warnings
    assert "standard normal inputs" in warning and "Fractions" in warning
    assert compile_export(answer)(Fraction(3, 5), Fraction(1, 2)) == Fraction(1, 10**20)


def test_an_overflow_of_the_fast_form_alone_is_reported():
    tops, bottoms = (rule("i->", each("exp", "i->i", array)) for array in (x, total("i->i", (-1, y))))
    source = Source("formula", "sum(exp(a - b) for a in x for b in y)")
    [warning] = gauged(replace(handmade("functions"), source=source, program=rule(",->", tops, bottoms))).warnings
    assert "loses all" in warning and "Subtract one common mean from x, y" in warning


def test_an_answer_that_is_too_large_says_that_it_was_not_measured(monkeypatch):
    monkeypatch.setattr(digits, "MAX_SECONDS", 0)
    assert "too large to measure" in gauged(multiplied_out("sum(x)", ["x[n]"])).notes[0]
