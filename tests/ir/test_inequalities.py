"""Lengths and linear inequalities, against enumeration."""

import itertools
import random

import pytest

from identity_search.ir.inequalities import Affine, along, implies, is_impossible, project_onto
from identity_search.ir.length import Length, extent

n, w = Length.of(0), Length.of(1)
i, j = Affine({"i": 1}), Affine({"j": 1})


def random_length(rng):
    return n * rng.randint(-2, 2) + w * rng.randint(-2, 2) + rng.randint(-4, 4)


def value(form, point):
    return form.offset.at((point["n"], point["w"])) + sum(times * point[name] for name, times in form.terms.items())


def test_a_dimension_spells_out_its_length():
    rng = random.Random(0)
    for length in (random_length(rng) for _ in range(200)):
        assert Length.of(length.dim) == length
        assert extent(length.dim, (7, 3)) == max(0, eval(length.as_python(("n", "w")), {"n": 7, "w": 3}))


def test_a_slope_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="multiplies a size"):
        assert (n * 2**15).dim


def test_a_window_stays_inside_the_data():
    known = [*along("i", (n - w + 1).dim), *along("j", w.dim)]
    assert implies(known, -i - j + n - 1)
    assert not implies(known, -i - j + n - 2)


def test_no_integer_lies_between_two_neighbours():
    assert is_impossible([i * 2 - 1, -i * 2 + 1])


def test_conclusions_hold_at_every_point():
    rng, contradictions = random.Random(0), 0
    points = [
        dict(zip("ijnw", point, strict=True))
        for point in itertools.product(range(-3, 4), range(-3, 4), range(4), (0, 2))
    ]
    for _ in range(150):
        forms = [i * rng.randint(-2, 2) + j * rng.randint(-2, 2) + random_length(rng) for _ in range(5)]
        solutions = [point for point in points if all(value(form, point) >= 0 for form in forms)]
        contradictions += is_impossible(forms)
        assert not (solutions and is_impossible(forms))
        for consequence in project_onto(forms, {"i"}):
            assert "j" not in consequence.terms
            assert all(value(consequence, point) >= 0 for point in solutions)
    assert contradictions > 20
