"""A function's answer is shown with the function's names for sizes and parts."""

import json
from dataclasses import replace

import numpy as np
import pytest

import identity_search
from identity_search.budget import Budget
from identity_search.emit import facts
from identity_search.emit.formats import render
from identity_search.emit.maths.fast.naming import abbreviate, needed_by
from identity_search.emit.maths.slow.reading import plain_reading, shown_reading
from identity_search.errors import BadInput
from identity_search.ir.signature import Signature
from identity_search.jobs.find import case
from identity_search.jobs.find.own_names import name_parts, name_sizes
from identity_search.read.lower import lower
from identity_search.read.source.function import read_variables
from identity_search.store import result_file


def spread(X, y):
    m, n = X.shape
    centred = y - y.mean()
    return np.abs(centred[:, None] - centred).sum() / m, (y @ X).sum() / n


@pytest.fixture(scope="module")
def found():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(case, "race", lambda caller, answer, export, pace, example: ([], pace))  # timing takes seconds
        return identity_search.find(spread, example=(np.ones((40, 3)), np.ones(40)), size={"m": 5000}, method="derive")


def flowing(text):
    return " ".join(text.split())


def test_people_see_the_functions_names_and_programs_the_declared_ones(found):
    text = flowing(str(found))
    assert "where centred = y − mean(y)" in text and "Inputs X[m,n]; y[m]" in text
    assert "Sizes m, n are called n, d in size=" in text and "Valid for m ≥ 1, n ≥ 1" in text
    assert "Cost O(m·n + m·log m) instead of O(m² + m·n)" in text
    assert r"\mathit{centred} = y" in found.to_latex() and r"^{m \times  n}" in found._repr_latex_()
    assert "X[m,n]" in found.to_numpy()
    assert (found.inputs, found.cost) == (("X[n,d]", "y[n]"), "O(n·d + n·log n)")
    assert list(found.minimum_sizes) == ["n", "d"] and "centred" not in " ".join(found.terms)
    assert json.loads(found.to_json())["typical"]["n"] == 5000


def test_each_fact_is_stated_once_for_all_results(found):
    headings = [heading for heading, _ in facts.facts(found._answer)]
    assert [headings.count(each) for each in ("Inputs", "Valid", "Cost", "Found", "Evidence")] == [1] * 5


def test_a_saved_result_shows_the_same(found):
    loaded = result_file.parse(found.to_json(), "saved")
    assert [render(loaded, form) for form in ("text", "latex")] == [f"{found}\n", found.to_latex()]


@pytest.mark.parametrize("name", ["a b", r"\input{x}", '"""', "", "lambda", "X", "n", "ﬁ", "x" * 65])
def test_a_file_with_a_bad_name_is_refused(found, name):
    for old in ('"size_names": ["m"', '"name": "centred"'):
        edited = found.to_json().replace(old, f"{old.rsplit(chr(34), 2)[0]}{json.dumps(name)}")
        with pytest.raises(BadInput, match="distinct identifiers"):
            result_file.parse(edited, "edited")


@pytest.mark.parametrize(
    ("value", "is_named"),
    [
        ("[a - sum(y) / n for a in y]", True),
        ("mean(y) - y", False),
        ("y - sum(y) / (n + 1)", False),
        ("y - mean(y) + 1e-30", False),
        ("minimum(y - mean(y), 1000)", False),
    ],
)
def test_a_part_gets_the_name_of_an_equal_variable_only(found, value, is_named):
    answer = replace(found._answer, part_names=())
    named = name_parts(answer, {"c": lower(value, answer.signature)}, Budget())
    assert ("c = y − mean(y)" in render(named, "text")) == is_named


@pytest.mark.parametrize("name", ["i", "j", "mean", "sum"])
def test_a_part_takes_no_name_that_the_formula_needs(found, name):
    [part] = found._answer.part_names
    assert "v₁ = y − mean(y)" in render(replace(found._answer, part_names=(part._replace(name=name),)), "text")


def test_an_excerpt_keeps_the_definition_of_a_named_part(found):
    assert [left.text for left, _ in needed_by("2·centred²", abbreviate(found._answer).definitions)] == ["centred"]


def test_only_variables_with_one_meaning_are_read():
    def changes(x):
        kept, label, square = x**2, "text", lambda a: a * a
        twice = x + 1
        twice = twice * 2
        x = x - 1
        for k in range(3):
            power = x**k
        for a in x:
            entry = square(a)
            kept += entry
        if x[0] > 0:
            side = x
            kept *= 2
        else:
            side = -x
        return (kept + twice + power + side).sum() if label else 0

    assert list(read_variables(changes, Signature.parse(["x[n]"]))) == ["kept"]


def repeated(q, k):
    B, T = q.shape
    B, _ = k.shape
    return q.sum() * k.sum() / (B * T)


def displaced(q, k):
    d = len(q)
    return q.sum() * k.sum() / d


def no_sizes(q, k):
    shape, T, fewer = q[0].shape, len(q), len(q)
    T = k.shape[1]
    fewer -= 1
    return q.sum() * k.sum() / (T + fewer + shape[0])


@pytest.mark.parametrize(
    ("function", "made_up", "names"),
    [
        (repeated, "ndh", ("B", "T", "h")),
        (repeated, "h", ()),
        (displaced, "ndh", ("d", "m", "h")),
        (displaced, "nh", ()),
        (no_sizes, "ndh", ()),
    ],
)
def test_names_of_sizes(function, made_up, names):
    signature = Signature.parse(["q[n,d]", "k[n,h]"])
    assert name_sizes(signature, read_variables(function, signature), list(made_up)) == names


def test_declared_names_win():
    def total(x):
        N = len(x)
        return x.sum() / N

    assert "x[n]" in str(identity_search.find(total, ["x[n]"], method="derive"))


def test_a_reading_is_renamed_and_shown_only_if_it_is_plain(found):
    def with_reading(reading):
        return replace(found._answer, source=replace(found._answer.source, reading=reading, size_names=("i", "n")))

    short = with_reading("sum(X.T[j, i] for i in range(n) for j in range(d))")
    assert plain_reading(short) == "sum(X.T[j, i1] for i1 in range(i) for j in range(n))"
    assert plain_reading(short) in render(short, "text")
    for reading in ("sum(s * s for s in [y[0]])", " + ".join(["y[0]"] * 30)):
        answer = with_reading(reading)
        assert shown_reading(answer) == reading and "y[0]" not in render(answer, "text")
        assert r"\operatorname{spread}(X,y)_{0}" in render(answer, "latex")
