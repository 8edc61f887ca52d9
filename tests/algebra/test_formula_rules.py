"""Each rule that rewrites a formula, by itself, on random operands.

The formula after the rule is compared with what Python computes on floats, and exactly with the formula before it.
"""

import importlib
import pkgutil
import random
from dataclasses import replace

import numpy as np
import pytest
from every_k_cases import OF_EVERY_K
from matrix_cases import OF_MATRICES
from oracle import NoValue, float_inputs, float_value, is_close
from readings import count_matching_calls, function_from, is_covered
from scipy import special
from spin_cases import OF_SPINS

from identity_search import algebra, derive, read
from identity_search.algebra import folds, piecewise, separation, tabulation, thresholds, waves
from identity_search.algebra.atoms import Atoms
from identity_search.algebra.expander import Expander, Policy
from identity_search.algebra.normal_form import formula_as_part
from identity_search.algebra.ring import Ring
from identity_search.algebra.scope import IndexScope
from identity_search.budget import Budget
from identity_search.derive import windows
from identity_search.derive.policies import unwrap_array
from identity_search.errors import BadInput
from identity_search.ir import formula as formula_package
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.rounded import spell_out_jumps
from identity_search.ir.formula.substitution import rewrite_nodes
from identity_search.ir.graph import postorder
from identity_search.ir.rewrite import Rewrite, apply_first
from identity_search.ir.signature import Signature
from identity_search.plan.solvers import share_eigenvectors
from identity_search.read import evaluation, infinities, matrix_powers
from identity_search.read.library import softmax
from identity_search.read.lower import lower
from identity_search.read.source.function import read_function
from identity_search.verify.oracles.reference import reference_value
from identity_search.verify.precise.number import is_same, to_floats

SIGNATURE = Signature.parse(["x[n]", "y[n]", "z[n] complex", "g", "w integer"])
SPECIAL = {"softmax": special.softmax, "log_softmax": special.log_softmax, "logsumexp": special.logsumexp}
SIZES = [(1, 1), (2, 1), (2, 3), (3, 2), (4, 2)]
ENOUGH = 8
"""Samples that have a value. Half are drawn with ties and zeros."""


def pairs(term):
    return f"[[{term} for j in range(n)] for i in range(n)]"


def triples(term):
    return f"[{pairs(term)} for l in range(n)]"


def row_sums(term, span="range(n)"):
    return f"[sum({term} for j in {span}) for i in range(n)]"


OF_EXPANSIONS = {
    separation.cases_inside_power: [pairs("max(0, 1 - abs(x[i] - y[j])**3)**3")],
    separation.power_of_product: [pairs("(2 * x[i] * y[j])**w")],
    separation.binomial_theorem: [pairs("(x[i] - y[j] + g)**(w + 1)"), triples("(x[i] + 1 / (x[j]**2 + 1))**l")],
    separation.real_part: [pairs("real(z[i] * z[j])")],
    separation.imaginary_part: [pairs("imag(z[i] * z[j])")],
    separation.reciprocal_of_product: [pairs("1 / (2 * x[i] * y[j])"), pairs("1 / (x[i] * y[j])**2")],
    separation.modulus_of_product: [pairs("abs(-3 * x[i] * y[j])"), pairs("abs(z[i] * z[j])")],
    separation.sign_of_product: [pairs("sign(-x[i] * y[j])")],
    separation.root_of_product: [pairs("sqrt(x[i] * x[j])")],
    separation.logarithm_of_product: [pairs("log(x[i] * x[j])"), pairs("log2((x[i] * y[j])**2)")],
    separation.logarithm_of_exponential: [pairs("log(exp(x[i] - y[j]))")],
    separation.exponential_of_sum: [pairs("exp(x[i] - y[j] + 1)"), row_sums("exp(z[i] + z[j])")],
    separation.shifted_exponential_of_sum: [row_sums("exp(x[i] - 2 * y[j])"), "sum(exp(a - b) for a in x for b in y)"],
    separation.cosine_of_sum: [pairs("cos(x[i] - y[j])"), pairs("cos(z[i] + 2 * z[j])")],
    separation.sine_of_sum: [pairs("sin(x[i] - y[j])"), pairs("sin(-x[i] - y[j] + 1)")],
    separation.product_of_phases: [triples("cos(x[i] - y[j] + x[l])"), triples("sin(x[i] - y[j] - x[l])")],
    separation.hyperbolic_function_of_sum: [pairs("cosh(x[i] - y[j])"), pairs("sinh(x[i] + y[j])")],
    separation.power_of_constant: [pairs("3**(x[i] - y[j])")],
    separation.power_to_sum_of_positions: [pairs("g**(i + 2 * j)"), pairs("x[i] * (-1)**(i - j)")],
    separation.cases_of_piecewise_function: [
        pairs("abs(x[i] - y[j])"),
        pairs("sign(x[i] - y[j])"),
        pairs("max(x[i], y[j])"),
        pairs("x[i] * min(i, j)"),
        triples("min(x[i], y[j], x[l])"),
    ],
    separation.cases_inside_function: [pairs("exp(-abs(x[i] - y[j]))"), pairs("1 / (3 + min(x[i], y[j]))")],
    separation.even_power_of_modulus: [pairs("abs(z[i] - z[j])**4")],
    separation.even_power_of_root: [pairs("sqrt(x[i] - y[j] + 3)**2")],
    piecewise.comparison_of_squares: [pairs("(x[i] - y[j])**2 < 4"), pairs("4 * (x[i] - y[j])**2 != 1")],
    piecewise.bound_on_maximum: [
        pairs(f"x[i] * ({test})") for test in ("abs(i - j) < w", "max(i, j) >= w", "min(i, 2 * j) < w", "min(i, j) > 0")
    ],
    piecewise.positive_product: [pairs("(x[i] - x[j]) * (y[i] - y[j]) > 0"), pairs("x[i] * (y[i] - y[j]) >= 0")],
    piecewise.cases_inside_comparison: [pairs("abs(x[i] - y[j]) <= 1"), pairs("max(x[i], y[j]) == y[i]")],
    piecewise.cases_inside_index: [pairs("x[max(i, j)]"), pairs("x[abs(i - j)]")],
    tabulation.function_of_permuted_entry: [
        "sum(exp(x[p[i]]) * y[i] for p in permutations(range(n)) for i in range(n))"
    ],
    waves.power_of_root: [pairs("exp(-2j * pi / n)**(i * j)"), pairs("(exp(1j * pi / n)**i)**(j - 1)")],
    waves.phase_of_wave: [
        pairs("cos(pi * (j + 1 / 2) * i / n)"),
        pairs("sin(2 * pi * (i * j % n) / n - x[j])"),
        pairs("exp(1j * (g - 2 * pi * i * j / n))"),
    ],
    tabulation.function_of_lag: [pairs("x[j] / (1 + (i - j)**2)"), pairs("tanh(x[i - j] + 2 * j - 2 * i)")],
}

OF_LOOPS = {
    windows.window_from_start: [
        "[sum(x[j] * y[j - i] for j in range(i, i + w)) for i in range(n - w + 1)]",
        row_sums("j * x[j]", "range(max(0, i - w), min(n, i + 2))"),
    ],
    windows.window_over_lags: [row_sums("g**(i - j) * x[j]", "range(max(0, i - w + 1), i + 1)")],
    windows.window_over_positions: [
        "[sum(exp(x[i + k] - max(y)) for k in range(w)) for i in range(n - w + 1)]",
        "[sum(x[i - k] < x[i] for k in range(1, w + 1)) for i in range(w, n)]",
    ],
    windows.decay_over_positions: [
        row_sums("g**j * x[i - j]", "range(i + 1)"),
        row_sums("exp(-j) * (x[i + j] - y[i + j - 1])", "range(1, n - i)"),
    ],
}


def each_row(value):
    return f"[{value} for i in range(n)]"


OF_FOLDS = {
    folds.order_of_nest: [
        "max(x[j] - y[i] for i in range(n) for j in range(i + 1))",
        each_row("prod(x[j] + y[l] for j in range(i) for l in range(n) if x[l] < y[j])"),
    ],
    folds.fold_over_positions: [
        f"[{name}([x[i + j] for j in range(w)]) for i in range(n - w + 1)]" for name in ("max", "prod", "argmin")
    ]
    + [each_row("min(x[i - j] * y[i] for j in range(i + 1))")],
    folds.condition_outside: [each_row("prod(x[j] for j in range(n) if y[i] > 0)")],
    folds.fold_of_constant: [each_row(f"{name}(x[i] for j in range(i + 1))") for name in ("max", "prod")],
    folds.factor_of_product: [each_row("prod(y[i] * x[j] for j in range(i))")],
    folds.extreme_of_monotone: [each_row("max(x[i] - y[j] for j in range(i + 1))")],
    folds.extreme_of_extremes: [each_row("max(max(x[i] * y[j], x[j]) for j in range(n))")],
    folds.winner_of_two_sides: [each_row("index_of_min((x[j], j) for j in range(n) if j != i)")],
    folds.fold_by_cases: [
        each_row("min(abs(x[i] - y[j]) for j in range(n))"),
        each_row("max(x[j] for j in range(n) if j != i)"),
        each_row("prod(x[j] for j in range(n) if j < i or y[j] > y[i])"),
    ],
}

MASKED = "(inf if x[i] < y[j] else 1 + x[i]**2)"
OF_INFINITIES = {
    infinities.extreme_with_infinity: [pairs(form.format(MASKED)) for form in ("min({}, 2)", "1 / max({}, y[i])")],
    infinities.fold_with_infinity: [each_row(f"1 / min({MASKED} for j in range(n))")],
    infinities.sum_with_infinity: [pairs(f"1 / ({MASKED} + (inf if i == j else 2))")],
    infinities.multiple_of_infinity: [pairs(f"exp(-2 * {MASKED} / sqrt(n))")],
    infinities.selected_infinity: [pairs(f"1 / ({MASKED} if i < j else 3)")],
    infinities.vanishing_at_infinity: [pairs(form.format(MASKED)) for form in ("1 / {}", "exp(-{})", "{}**-0.5")],
    infinities.comparison_with_infinity: [pairs(form.format(MASKED)) for form in ("{} < 2", "-{} > -2", "{} != 2")],
    infinities.growth_at_infinity: [
        pairs(form.format(MASKED)) for form in ("exp((-{})**3)", "1 / sqrt({})", "1 / {}**1.5", "1 / exp({})")
    ],
}

OF_FUNCTIONS = {evaluation.absorb_next_term: ["total", "total * x[i]", "total + total", "total + y[i] + x[i]"]}

OF_SHIFTS = {softmax.drop_shift: ["softmax(x)", "log_softmax(x) @ y", "logsumexp(x) + max(y)"]}


OF_POWERS = {
    matrix_powers.start_from_vector: [
        "[matrix_power(outer(x, y), i) @ x for i in range(n)]",
        "[y @ matrix_power(outer(x, y) - g, i + 1) @ x * y[i] for i in range(n)]",
        "sum(matrix_power(outer(x, y), w), axis=0)",
        "x @ sum(y[j] * matrix_power(outer(x, y) - g, j) for j in range(n) if j != 1) @ y",
        "y @ matrix_power(outer(x, y) - g, w) @ matrix_power(outer(y, x), w // 2) @ x",
    ],
    matrix_powers.drive_by_vectors: [
        row_sums("matrix_power(outer(x, y), i - j) @ x * y[j]", "range(i + 1)"),
        row_sums("x @ matrix_power(outer(x, y), j - i) @ y * y[j]", "range(n) if j > i"),
        row_sums("matrix_power(outer(x, y), j) * y[i - j]", "range(i + 1)"),
    ],
}


def each_case(table):
    cases = [pytest.param(rule, text, id=f"{rule.name}: {text}") for rule, texts in table.items() for text in texts]
    return pytest.mark.parametrize(("rule", "text"), cases)


def rules_in(trace):
    return {each.rule for each in trace}


def precise_value(formula, values, sizes):
    return reference_value(formula, [values[each.name] for each in SIGNATURE.inputs], sizes)


def assert_same(before, after, values, sizes):
    """Exactly where the values are rational, and otherwise within balls far narrower than a float's rounding."""
    first, second = (precise_value(formula, values, sizes) for formula in (before, after))
    assert np.shape(first) == np.shape(second)
    assert all(map(is_same, np.ravel(first), np.ravel(second))), values


def assert_means(formula, text, before=None):
    """A formula that holds an infinity has no exact value, so a limit is given no `before`."""
    rng, count = random.Random(text), 0
    for attempt in range(20 * ENOUGH):
        sizes = SIZES[attempt % len(SIZES)]
        values = float_inputs(SIGNATURE, sizes, rng, ties=attempt % 2 == 0)
        try:
            wanted = float_value(text, values | SPECIAL)
        except NoValue:
            continue
        if wanted.size and is_covered(formula, sizes):
            assert is_close(to_floats(precise_value(formula, values, sizes)), wanted), values
            if before:
                assert_same(before, formula, values, sizes)
            count += 1
        if count == ENOUGH:
            return
    pytest.fail("too few samples have a value")


def lower_term(text):
    """The formula with the term as its body, and as a part."""
    formula = lower(text, SIGNATURE)
    part = unwrap_array(formula_as_part(formula))
    return replace(formula, axes=tuple(axis.variable for axis in part.axes), body=part.node), part


@pytest.fixture
def reader_trace(monkeypatch):
    """The reader keeps no trace of its own."""
    trace = []
    for module in (infinities, evaluation):
        monkeypatch.setattr(
            module, "apply_first", lambda rules, node, context, _: apply_first(rules, node, context, trace)
        )
    return trace


OF_TYPED = {
    thresholds.comparison_as_typed: [pairs(each) for each in ("abs(x[i] - y[j]) / g <= 1", "x[i] * y[j] != 2")],
    thresholds.sign_as_typed: [pairs("sign((x[i] - y[j] - 1) * (x[i] - x[j]))")],
}


@each_case(OF_TYPED)
def test_a_rule_on_typed_arithmetic_keeps_the_exact_value(rule, text):
    formula, part = lower_term(text)
    scope, trace = IndexScope(part.axes, Ring(Atoms(SIGNATURE), Budget())), []
    body = rewrite_nodes(spell_out_jumps(formula.body), [rule], scope, trace)
    assert rules_in(trace) == {rule}
    assert_means(replace(formula, body=thresholds.exact_form(body)), text, formula)


def test_every_rule_is_in_a_list_and_has_a_case():
    modules = [
        importlib.import_module(module.name)
        for package in (algebra, derive, read, formula_package)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    ]
    things = [thing for module in modules for thing in vars(module).values()]
    defined = {thing for thing in things if isinstance(thing, Rewrite)}
    listed = {rule for thing in things if isinstance(thing, tuple) for rule in thing if isinstance(rule, Rewrite)}
    assert (
        defined
        == listed
        == {
            share_eigenvectors,  # of programs: its cases are in tests/plan/test_solvers.py
            *OF_MATRICES,
            *OF_EVERY_K,
            *OF_SPINS,
            *OF_TYPED,
            *OF_POWERS,
            *OF_EXPANSIONS,
            *OF_LOOPS,
            *OF_FOLDS,
            *OF_INFINITIES,
            *OF_FUNCTIONS,
            *OF_SHIFTS,
        }
    )
    assert len({rule.name for rule in defined}) == len(defined)


@each_case(OF_EXPANSIONS | OF_FOLDS)
def test_a_rule_of_the_algebra_keeps_the_value(rule, text):
    formula, part = lower_term(text)
    scope, trace = IndexScope(part.axes, Ring(Atoms(SIGNATURE), Budget())), []
    body = rewrite_nodes(formula.body, [rule], scope, trace)
    assert rules_in(trace) == {rule}
    assert_means(replace(formula, body=body), text, formula)


@each_case(OF_EXPANSIONS)
def test_the_expander_applies_it_and_says_so(rule, text):
    expander = Expander(lower_term(text)[1], Ring(Atoms(SIGNATURE), Budget()), Policy(order="kept"))
    expander.run()
    assert rule in rules_in(expander.trace)


@each_case(OF_LOOPS)
def test_a_loop_that_is_counted_another_way_keeps_the_value(rule, text):
    (formula, _), trace = lower_term(text), []
    show = windows.show_windows if rule in windows.WINDOWS else windows.show_lags
    body = show(formula.body, trace)
    assert rules_in(trace) == {rule}
    assert_means(replace(formula, body=body), text, formula)


@each_case(OF_INFINITIES)
def test_a_limit_is_what_floats_give(rule, text, reader_trace):
    formula = lower(text, SIGNATURE)
    assert rule in rules_in(reader_trace)
    assert_means(formula, text)


@pytest.mark.parametrize("form", ["1 / ({0} - {0})", "1 / (x[i] * {0})", "2 < {0}", "{0} == {0}", "sin({0})"])
def test_an_infinity_without_a_limit_is_refused(form):
    with pytest.raises(BadInput, match="inf or nan may reach a sum"):
        lower(pairs(form.format(MASKED)), SIGNATURE)


@each_case(OF_FUNCTIONS)
def test_a_running_total_takes_in_its_next_term(rule, text, reader_trace, monkeypatch):
    source = f"""
        def f(x, y, z, g, w):
            total, out = 0, np.zeros(len(x))
            for i in range(len(x)):
                total = total + x[i]
                out[i] = {text}
            return out
        """
    function, rng = function_from(source), random.Random(0)
    assert count_matching_calls(function, SIGNATURE, SIZES, rng) == len(SIZES)
    assert rule in rules_in(reader_trace)
    after = read_function(function, SIGNATURE)
    monkeypatch.setattr(evaluation, "RUNNING_TOTALS", ())
    before = read_function(function, SIGNATURE)
    assert before.text != after.text
    for sizes in SIZES:
        assert_same(before, after, float_inputs(SIGNATURE, sizes, rng), sizes)


@each_case(OF_POWERS)
def test_a_sum_moves_into_the_recurrence_of_a_power(rule, text, monkeypatch):
    after, trace = lower(text, SIGNATURE), []
    monkeypatch.setattr(matrix_powers, "MATRIX_POWERS", ())
    before = lower(text, SIGNATURE)
    monkeypatch.undo()
    monkeypatch.setattr(matrix_powers, "rewrite_nodes", lambda *given: rewrite_nodes(*given[:3], trace))
    lower(text, SIGNATURE)
    assert rule in rules_in(trace)
    assert_means(after, text, before)


@each_case(OF_SHIFTS)
def test_a_shift_can_be_dropped(rule, text):
    formula, trace = lower(text, SIGNATURE), []
    rewrite_nodes(formula.body, softmax.SHIFTS, None, trace)
    assert rules_in(trace) == {rule}
    plain = softmax.drop_shifts(formula)
    assert not any(isinstance(node, e.Shift) for node in postorder([plain.body]))
    assert_means(plain, text, formula)


@pytest.mark.parametrize("term", ["exp(-abs(z[i] - z[j]))", "abs(z[i] - z[j]) < 2", "max(abs(z[i] - z[j]), 1)"])
def test_the_modulus_of_a_complex_number_has_no_cases(term):
    _, part = lower_term(pairs(term))
    scope = IndexScope(part.axes, Ring(Atoms(SIGNATURE), Budget()))
    assert apply_first((*separation.SPLITS, *piecewise.COMPARISONS), part.node, scope, []) is None
