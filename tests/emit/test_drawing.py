import io
import random
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib.image
import pytest
from answers import HSIC, SYM, derived, random_answer
from handmade import handmade

from identity_search.emit.drawing import draw
from identity_search.emit.sketch import layout
from identity_search.ir.answer import Source
from identity_search.ir.diagram import expand_terms


def texts(answer):
    return [each.text for each in ElementTree.fromstring(draw(answer, "svg")).iterfind(".//{*}text")]


def test_both_sides_and_every_term_are_drawn():
    found = texts(derived(*HSIC))
    assert {"Slow: O(n⁴)", "Fast: O(n²)", "K[a,b]", "sum(K∘L)", "+1/(n·(n−3))"} <= set(found)
    assert found.count("K") == found.count("L") == 3


def test_the_same_answer_gives_the_same_file():
    assert draw(derived(*HSIC), "svg") == draw(derived(*HSIC), "svg")


def test_a_long_answer_makes_a_picture_of_bounded_size():
    answer = derived(SYM, "x[n]", k=14)
    pixels = matplotlib.image.imread(io.BytesIO(draw(answer, "png")))
    assert max(pixels.shape) < 2500 and pixels.min() < 0.1
    assert "The first 12 of 135 terms" in texts(answer)


def test_users_text_stays_text():
    name = r"<script>$\frac$&"
    assert any(name in each for each in texts(replace(derived(*HSIC), source=Source("python", name, name))))


def test_masks_three_axes_and_array_results_can_be_drawn():
    for seed in range(6):
        assert "The terms" in texts(random_answer(random.Random(seed)))


@pytest.mark.parametrize("name", ["two cases", "window", "extremes"])
def test_an_answer_with_no_diagrams_is_drawn_as_trees(name):
    found = texts(handmade(name))
    assert any(each.startswith("Fast") for each in found) and "The terms" not in found


def test_no_two_dots_of_a_diagram_coincide():
    answer = derived("sum(A[a, b] * A[b, c] * A[c, d] * A[d, a] for a, b, c, d in permutations(range(n), 4))", "A[n,n]")
    for diagram in expand_terms(answer.signature.inputs, answer.terms):
        points = list(layout(diagram, 0).nodes.values())
        assert len({(round(x, 1), round(y, 1)) for x, y in points}) == sum(len(piece.dims) for piece in diagram)
