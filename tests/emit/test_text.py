import math
import random
import re
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from answers import HSIC, RBM1, SYM, derived, random_answer, value_by_loops
from handmade import (
    NIL,
    PROGRAMS,
    A,
    X,
    expected,
    handmade,
    over_span,
    rule,
    sample,
    step,
    total,
    x,
)
from oracle import brute_force, random_inputs
from programs import RBM2
from reader import read

from identity_search.emit import text
from identity_search.ir.answer import Source, Stats, Term
from identity_search.ir.diagram import expand_terms
from identity_search.ir.signature import Signature
from identity_search.ir.tree import ONE
from identity_search.ir.weight import FACTORIAL, Superpolynomial, Weight
from identity_search.notation.weights import describe_diagram, describe_weight
from identity_search.ops.arithmetic import Raised
from identity_search.ops.scan import Scan

N, M = Weight.size(0), Weight.size(1)


def flowing(answer, **options):
    return " ".join(text.render(answer, **options).split())


@pytest.mark.parametrize(
    ("formula", "inputs", "right"),
    [
        ("sum((v @ x)**3 for v in binary(n))", ["x[n]"], "2^(n−3)·(sum(x)³ + 3·sum(x)·sum(x²))"),
        ("sum(A @ B)", ["A[n,m]", "B[m,p]"], "⟨Aᵀ·𝟏, B·𝟏⟩"),
        ("trace(A @ B)", ["A[n,m]", "B[m,n]"], "sum(A∘Bᵀ)"),
        ("mean((z @ A @ z - trace(A))**2 for z in signs(n))", ["A[n,n] symmetric"], "2·(‖A‖² − ‖diag(A)‖²)"),
        (
            "mean(K[i, j] for i, j in permutations(range(n), 2)) - mean(M) - mean(M * M)",
            ["K[n,n]", "M[n,m]"],
            "(sum(K) − tr(K))/(n·(n−1)) − (‖M‖² + sum(M))/(n·m)",
        ),
        ("sum(A - A.T)", ["A[n,n]"], "0"),
    ],
)
def test_short_answers_read_as_if_written_by_hand(formula, inputs, right):
    assert f"  {formula}\n  = {right}\n\nInputs" in text.render(derived(formula, *inputs))


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_text_of_every_operation_means_its_value(name):
    printed = text.render(handmade(name))
    for values in (sample(seed, n=4, m=4) for seed in range(3)):
        wanted = expected(name, values)
        assert np.allclose(np.ravel(read(printed, values, 4, wanted.shape)).astype(complex), wanted.ravel()), printed


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("guard", "Σ_{i: x[i]>0} x[i]·log(x[i])"),
        ("guarded diagonal", "Σ_{i,j: i≠j} 1/(exp(x[i]) + exp(y[j]))"),
        ("centre", "‖x − mean(x)‖²/n"),
        ("inverse", "X·(Xᵀ·X)⁻¹"),
        ("running mean", "(Σ_{j≤i} x[j])/(i+1)"),
        ("window", "Σ_{i≤j<i+w} x[j]"),
        ("decay", "Σ_{j>i} g^(j−i−1)·x[j]"),
        ("risk sets", "Σ_{j: x[j]≥x[i]} y[j]"),
        ("circulant", "Σ_j x[(i−j) mod n]·y[j]"),
    ],
)
def test_operations_read_as_if_written_by_hand(name, right):
    assert f"\n  = {right}\n\n" in text.render(handmade(name))


@pytest.mark.parametrize(
    ("name", "routine"),
    [
        ("running mean", "is a running sum"),
        ("window", "from blocks"),
        ("groups", "grouping"),
        ("risk sets", "a sort"),
        ("dominance", "dominance sum"),
        ("correlation", "by FFT"),
        ("chunks", "chunks of positions"),
    ],
)
def test_routines_are_stated(name, routine):
    assert routine in flowing(handmade(name))


def test_conditions_warnings_readings_and_further_results_are_shown():
    source = Source("python", "slow.py:f", "f", reading="sum(x)")
    second = replace(handmade("mean"), source=source, notes=("Only here.",))
    first = replace(handmade("window"), source=source, warnings=("Digits are lost.",), assumes_real=True)
    printed = flowing(replace(first, others=(second,)))
    assert "entry [i] of result 0 of f(x, y, u, A, X, g, z, w) read as sum(x) = Σ_{i≤j<i+w} x[j]" in printed
    assert "result 1 of f(x, y, u, A, X, g, z, w) read as sum(x) = ‖x − mean(x)‖²" in printed
    for fact in ("w ≥ 0, n ≥ w−1", "w integer; the others real", "Digits are lost.", "result 1: Only here."):
        assert fact in printed


def test_the_text_of_random_answers_means_their_value():
    for seed in range(150):
        rng = random.Random(seed)
        answer = random_answer(rng)
        values = random_inputs(answer.signature, (3, 3), rng)
        printed = text.render(answer)
        assert np.all(np.ravel(read(printed, values, 3)) == value_by_loops(answer, values).ravel()), printed


@pytest.mark.parametrize(
    ("target", "k"),
    [((RBM2, "A[n,m]"), 6), ((SYM, "x[n]"), 4), (HSIC, None), (("sum(chain([A, A.T], k))", "A[n,m]"), 120)],
)
def test_long_answers_fit_the_width_and_equal_brute_force(target, k):
    answer = derived(*target, k=k)
    values = random_inputs(answer.signature, (4,) * len(answer.signature.dims), random.Random(0))
    printed = text.render(answer)
    assert max(map(len, printed.splitlines())) <= text.WIDTH
    assert read(printed, values, 4) == brute_force(target[0], {**values, "k": k})


def iterated(step, times):
    value = x
    for _ in range(times):
        value = step(value)
    return replace(handmade("mean"), program=rule("i->", value))


def unrolled(printed, rounds):
    """The text with each round of its recurrences written out, under names of their own."""
    lines = printed.replace(",   ", "\n  ").split("\n")
    steps = [at for at, line in enumerate(lines) if "ᵗ" in line]
    loop = "\n".join(lines[steps[0] : steps[-1] + 1])
    lines[steps[0] : steps[-1] + 1] = [loop.replace("ᵗ⁺¹", str(t + 1)).replace("ᵗ", str(t)) for t in range(rounds)]
    lowered = str.maketrans("0123456789⁰¹²³⁴⁵⁶⁷⁸⁹", "₀₁₂₃₄₅₆₇₈₉" * 2)
    return re.sub("⁽(.*?)⁾", lambda found: "₀₀" + found[1].translate(lowered), "\n".join(lines))


def test_a_long_chain_is_a_power():
    answer = iterated(lambda v: rule("ij,j->i", X, rule("ij,i->j", X, v)), 1000)
    printed, values = text.render(answer), sample(n=2, m=2)
    assert "⁹⁹⁹" in printed and "where" not in printed
    assert read(printed, values, 2) == np.sum(np.linalg.matrix_power(values["X"] @ values["X"].T, 1000) @ values["x"])


def test_other_repeats_are_a_recurrence():
    answer = iterated(lambda v: total("i,i->i", (1, rule("ij,j->i", A, v)), (-1, over_span(Scan, None, NIL, v))), 12)
    printed, values = text.render(answer), sample()
    step = values["A"] - np.tril(np.ones((4, 4), dtype=object), -1)
    assert printed.count("Σ_") == 2
    assert read(unrolled(printed, 12), values, 4) == np.sum(np.linalg.matrix_power(step, 12) @ values["x"])


def test_a_product_of_many_sums_is_not_multiplied_out():
    program = first = rule("i->", x)
    for shift in range(1, 70):
        program = rule(",->", program, total(",->", (1, first), (-shift, ONE)))
    printed, values = (
        text.render(replace(handmade("mean"), program=program)),
        sample() | {"x": np.array([70, 0, 0, 5], object)},
    )
    assert printed.count("\n") < 25
    assert read(printed, values, 4) == math.perm(75, 70)


def test_shared_sums_are_not_multiplied_out_without_end():
    program, factors = rule("i->", x), [rule("i->", step(Raised, "i->i", x, exponent=n)) for n in range(2, 42)]
    for factor in factors:
        program = total(",->", (1, program), (1, rule(",->", factor, program)))
    assert text.render(replace(handmade("mean"), program=program)).count("\n") < 2000


def test_power_sums_get_their_usual_names_unless_those_are_taken():
    assert "p₂ = sum(x²)" in text.render(derived(SYM, "x[n]", k=6))
    assert "q₂ = sum(p²)" in text.render(derived(SYM.replace("x[", "p["), "p[n]", k=6))


def test_sizes_assumptions_and_cost_are_stated():
    printed = flowing(derived(*HSIC))
    for fact in ("for n ≥ 4", "K[n,n] symmetric, hollow (zero diagonal)", "O(n²) instead of O(n⁴)", "3 terms, derived"):
        assert fact in printed
    assert "O(n) instead of O(n·2ⁿ)" in flowing(derived(RBM1, "x[n]", k=3))


def test_a_size_at_which_a_weight_divides_by_zero_is_excluded():
    answer = derived("sum(A)", "A[n,m]")
    weight = ((N - 5) * (N - M) * (M + 1)) ** -1
    assert "for n ≥ 1, m ≥ 1, n−5 ≠ 0, n−m ≠ 0 Cost" in flowing(
        replace(answer, terms=(Term(weight, answer.terms[0].factors),))
    )


@pytest.mark.parametrize(
    ("formula", "is_cheapest"),
    [("sum(A * A)", True), ("trace(A @ A @ A)", True), ("sum(A @ A)", False), ("trace(A @ A)", False)],
)
def test_it_says_when_nothing_was_gained(formula, is_cheapest):
    assert ("No lower order was found" in flowing(derived(formula, "A[n,n]"))) == is_cheapest


@pytest.mark.parametrize(
    ("formula", "gain", "cost"),
    [
        ("sum(A @ A)", "order", "O(n²) instead of O(n³)"),
        ("sum(A * A)", "constant", "O(n²), the same order as written. Cheaper by a constant factor"),
        ("sum(A * A)", "none", "O(n²), the same order as written. Unchanged"),
    ],
)
def test_the_gain_is_stated(formula, gain, cost):
    assert cost in flowing(replace(derived(formula, "A[n,n]"), gain=gain))


def test_a_checked_answer_claims_only_what_was_compared():
    proved = derived("sum(x)", "x[n]")
    check = replace(proved.check, sizes=((1,), (2,), (3,), (4,), (9,)))
    printed = flowing(replace(proved, evidence="checked", check=check))
    assert "Valid at the sizes that were compared" in printed and "5 sizes (n = 1 to 4, 9)" in printed


def test_checked_is_never_passed_off_as_proved():
    proved = derived(RBM1, "x[n]", k=3)
    checked = replace(proved, method="search", evidence="checked", scorer="ngram", grammar="wide", stats=Stats(1200))
    assert "proved for all valid sizes" in flowing(proved)
    assert "search of 1,200 candidates (scorer ngram, grammar wide)" in flowing(checked)
    assert "checked, not proved" in flowing(checked) and "e-30" in flowing(checked)
    assert "No error bound" in flowing(replace(checked, check=replace(checked.check, error_bound=None)))


def test_the_time_taken_is_not_in_the_text():
    answer = derived(RBM1, "x[n]", k=3)
    assert text.render(answer) == text.render(replace(answer, stats=Stats(seconds=12.5)))


def test_a_taylor_expansion_is_called_an_approximation():
    printed = flowing(derived("sum(exp(v @ x) for v in binary(n))", "x[n]", taylor=2))
    assert " ≈ " in printed and "an approximation" in printed and "order 2" in printed


def test_only_a_long_answer_is_summarised():
    short, long = derived(*HSIC), derived(SYM, "x[n]", k=14)
    assert text.render(short, summary=True) == text.render(short)
    assert text.render(long, summary=True).count("\n") < 30 < text.render(long).count("\n")
    assert "> answer.txt" in flowing(long, summary=True) and "135 terms" in flowing(long, summary=True)


def test_a_summary_defines_every_name_that_it_shows():
    printed = text.render(derived(RBM2, "A[n,m]", k=7), summary=True)
    assert "Shortened" in printed
    assert set(re.findall(r"\w[₀-₉]+", printed)) == set(re.findall(r"(\w[₀-₉]+) = ", printed)) != set()


def test_text_from_a_file_cannot_steer_the_terminal():
    assert "\x1b" not in text.render(replace(derived(*HSIC), notes=("\x1b[2J",)))


@pytest.mark.parametrize(
    ("weight", "written"),
    [
        (Weight.of(0), "0"),
        (Weight.of(Fraction(-3, 4)), "−3/4"),
        (Weight.exponential(2, N + M - 4) * 3, "3·2^(n+m−4)"),
        (Weight.exponential(6, N) * 6, "6^(n+1)"),
        (Weight.exponential(2, N) - 1, "2^n − 1"),
        ((N * (N - 3)) ** -1 * -2, "−2/(n·(n−3))"),
        (Weight.growing([Superpolynomial(FACTORIAL, (0,), 1)]) / (N * (N - 1)), "(n−2)!"),
    ],
)
def test_weights(weight, written):
    assert describe_weight(weight, Signature.parse(["A[n,m]"])) == written


def test_diagrams_in_index_notation():
    answer = derived("x @ sum(A * A, axis=1)", "A[n,m]", "x[n]")
    [diagram] = expand_terms(answer.signature.inputs, answer.terms)
    assert describe_diagram(diagram, answer.signature) == "Σ_{i,j} A[i,j]²·x[i]"
