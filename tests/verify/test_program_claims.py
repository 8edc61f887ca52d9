"""The check of a program, for every operation: a true one passes, and one that is slightly off does not."""

from dataclasses import replace

import pytest
from claims import PRIME, target_for
from handmade import PROGRAMS, M, N, W, each, handmade, over_span, rule, step, total, x, y

from identity_search.budget import Budget
from identity_search.errors import BadInput
from identity_search.ir.length import Length
from identity_search.ir.target import Mismatch
from identity_search.ops.reduction import Centre
from identity_search.ops.scan import Scan, Window
from identity_search.verify.program_side import ProgramSide
from identity_search.verify.values.claim import require_equal
from identity_search.verify.values.comparison import ValueCheck
from identity_search.verify.values.sizes import SizeChooser, ValidSizes


def compared(answer, formula=None, allowance=0.002):
    """With a small allowance, which the sizes follow."""
    target = target_for(formula or answer.source.text, answer.signature.declarations)
    region = ValidSizes(answer.minimum, answer.conditions)
    comparison = ValueCheck(target, ProgramSide(answer), region, PRIME, Budget(), True, allowance)
    require_equal(comparison, None, may_rise=False)
    return comparison


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_true_program_passes_and_one_that_is_a_hair_off_does_not(name):
    answer = handmade(name)
    assert compared(answer).agreed
    with pytest.raises(Mismatch):
        compared(answer, f"array({answer.source.text}) + 1e-25")


def program(tree):
    answer = handmade("count")
    return replace(answer, program=tree, signature=replace(answer.signature, result=tree.shape))


@pytest.mark.parametrize(
    ("formula", "tree"),
    [
        ("sum(x <= y)", rule("i->", each("number", "i->i", each("less", "i,i->i", x, y)))),  # only on ties
        ("sum(abs(x))", rule("i->", x)),  # only on negative entries
        ("sum(log(x))", rule("i->", each("log", "i->i", each("maximum", "i,i->i", x, y)))),  # defined on few samples
        ("sum(x)", rule("i->", each("divide", "i,i->i", rule("i,i->i", x, y), y))),  # nan on zeros
        ("[sum(x[i:i + max(w, 1)]) for i in range(n)]", over_span(Window, Length(), W, x)),  # only at w = 0
        ("[sum(x[max(0, i - 63):i + 1]) for i in range(n)]", over_span(Scan, None, Length() + 1, x)),  # past a chunk
        (
            "sum(exp(x))",
            rule("i->", each("exp", "i->i", total("i,->i", (1, x), (-1, step(Centre, "i->", x))))),
        ),
    ],
)
def test_a_program_that_is_wrong_on_few_inputs_is_refused(formula, tree):
    with pytest.raises(Mismatch):
        compared(program(tree), formula, allowance=0.03)


def test_a_formula_that_has_no_value_anywhere_is_bad_input():
    with pytest.raises(BadInput, match="takes log where it has no value"):
        compared(program(rule("i->", x)), "sum(log(-1 - x**2))")


def test_sizes_keep_to_the_conditions_and_reach_their_edges():
    region = ValidSizes((1, 1, 0), (N - W * 2 - 5, M - N))
    chooser = SizeChooser(region, lambda sizes: 1e-6 * sizes[0] * sizes[1], 0.06)
    around = chooser.usual(region.least, 4)
    chosen = [*chooser.small(around), *chooser.large(around), *chooser.scattered_sizes([])]
    assert all(n >= 2 * w + 5 and m >= n for n, m, w in chosen)
    assert (5, 5, 0) in chosen and max(chosen)[0] > 128
