import json
import random
import re
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from exported import latex_pages, needs_pdflatex
from oracle import NoValue, float_inputs
from paths import ROOT
from random_formulas import FEATURES, random_case
from step_values import check_derivation, compare_steps, small_sizes, text_value

import identity_search
from identity_search.budget import Budget
from identity_search.cli.main import main
from identity_search.derive.choice import Chooser
from identity_search.derive.explain import texts
from identity_search.derive.explain.chains import explain_derivation
from identity_search.emit import explain
from identity_search.emit.formats import render
from identity_search.emit.maths.latex_prose import prose
from identity_search.emit.numpy import compile_export
from identity_search.errors import BadInput
from identity_search.ir.explanation import Reason
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.scalars import add, call
from identity_search.ir.rewrite import Rewrite
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower
from identity_search.store import result_file

GALLERY = sorted((ROOT / "results").glob("*.json"))
PAIRS = "sum(abs(a - b) for a in x for b in x)"


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)))


def derivation(identity):
    """On one line."""
    return " ".join(identity.explain().partition("\nDerivation")[2].split())


@pytest.mark.parametrize("path", GALLERY, ids=lambda path: path.stem)
def test_each_step_in_the_gallery_equals_the_one_before(path):
    answer = result_file.load(path)
    assert answer.explanation, "run: identity-search gallery"
    check_derivation(answer, compile_export(answer), random.Random(0))
    assert "cannot be shown" not in explain.as_text(answer)


@needs_pdflatex
def test_the_gallery_s_derivations_fit_a_page_of_latex(tmp_path):
    assert latex_pages(tmp_path, [explain.as_latex(result_file.load(path)) for path in GALLERY]) > 8


def test_the_steps_of_random_formulas_are_equal():
    compared = 0
    for seed in range(20):
        rng = random.Random(seed)
        text, inputs = random_case(rng, rng.sample(FEATURES[:-1], 2), depth=1)
        with suppress(BadInput, NoValue):
            formula = lower(text, Signature.parse(inputs))
            form = Chooser(formula, (1000,) * len(formula.signature.dims), Budget()).derive()
            sizes = small_sizes(form.minimum, text, steps := explain_derivation(formula, form))
            if steps.steps and all(each.at(sizes) >= 0 for each in formula.conditions):
                compare_steps(text, steps, float_inputs(formula.signature, sizes, rng))
                compared += 1
    assert compared > 5


@needs_pdflatex
def test_every_rule_can_be_set_in_latex(tmp_path):
    modules = (
        each for name, each in list(sys.modules.items()) if re.match(r"identity_search.(algebra|derive|plan)", name)
    )
    rules = {each for module in modules for each in vars(module).values() if isinstance(each, Rewrite | Reason)}
    sentences = [prose(text) for each in rules for text in (each.name, each.equation, each.condition)]
    assert len(rules) > 80 and not [each for each in sentences if r"\langle\mathrm" in each]  # a sign with no glyph
    assert latex_pages(tmp_path, [rf"{{\raggedright {each}\par}}" for each in sentences])


@pytest.mark.parametrize(
    ("given", "rule"),
    [
        ({"target": "rbm1", "k": "all"}, "moments of a sum of independent terms"),
        ({"target": "gaussian_form", "k": "all"}, "moments of a normal quadratic form"),
    ],
)
def test_the_steps_for_every_k_are_equal(given, rule):
    identity = identity_search.find(**given)
    assert identity._answer.explanation.steps and f"by {rule}" in derivation(identity)
    check_derivation(identity._answer, identity, random.Random(0))


def test_a_wrong_step_is_noticed():
    steps = identity_search.find(PAIRS, inputs=["x[n]"])._answer.explanation
    wrong = steps._replace(steps=(*steps.steps[:-1], steps.steps[-1]._replace(formula="sum(x)")))
    with pytest.raises(AssertionError):
        compare_steps(PAIRS, wrong, {"x": np.array([1.0, 2.0, 7.0]), "n": 3})


def test_the_commands_and_the_method_show_the_same_rules_and_conditions(tmp_path):
    found = run("find", PAIRS, "-i", "x[n]", "--explain", "--out", tmp_path / "r.json").stdout
    identity = identity_search.load(tmp_path / "r.json")
    assert found == run("export", tmp_path / "r.json", "--explain").stdout == identity.explain()
    assert found.startswith(str(identity))
    assert "by cases of a piecewise function: |a − b| =" in derivation(identity)
    assert "Condition: the arguments are real" in derivation(identity)
    run("export", tmp_path / "r.json", "--explain", "--out", tmp_path / "r.tex")
    assert (tmp_path / "r.tex").read_text() == identity.explain(format="latex")


@pytest.mark.parametrize("form", ["numpy", "json", "svg"])
def test_other_formats_are_refused(form):
    done = run("export", GALLERY[0], "--explain", "--format", form)
    assert done.exit_code == 2 and "text or latex" in done.stderr
    with pytest.raises(BadInput, match="text or latex"):
        identity_search.load(GALLERY[0]).explain(format=form)


def test_a_long_expansion_is_summarised_and_a_fit_shows_its_proof():
    shown = derivation(identity_search.load(ROOT / "results" / "rbm2-6.json"))
    assert "… and 101 more terms" in shown and len(shown) < 4000
    assert shown.index("normal form is reached") < shown.index("these trees were fitted")


def test_a_sum_too_long_to_store_keeps_its_first_terms_and_their_number():
    identity = identity_search.find(target="sym", k=15, method="derive")
    [step] = identity._answer.explanation.steps
    assert "more_terms[170]" in step.formula and len(step.formula) < 2000  # 15 has 176 partitions
    assert " more terms" in derivation(identity)


def spread(x):
    total = 0
    for a in x:
        for b in x:
            total += (a - b) ** 2
    return total


def test_a_function_starts_from_its_reading_or_is_only_checked():
    read = identity_search.find(spread, inputs=["x[n]"])
    assert derivation(read).startswith(f"spread(x) = {read._answer.source.reading} by reading")
    fitted = identity_search.find(spread, inputs=["x[n]"], method="search")
    assert "only checked" in derivation(fitted) and "proves" not in derivation(fitted)
    [step], x = fitted._answer.explanation.steps, np.array([1.0, 2.0, 7.0])
    assert text_value(step.formula, {"x": x, "n": 3}) == spread(x)


def test_a_formula_with_many_shared_parts_names_the_rules_that_it_has_no_room_to_show():
    """Written out, it has 2²⁴ copies of the sum."""
    formula = lower("sum(a * b for a, b in permutations(x, 2))", Signature.parse(["x[n]"]))
    for _ in range(24):
        formula = replace(formula, body=add([call("tanh", formula.body), call("sin", formula.body)]))
    steps = explain_derivation(formula, Chooser(formula, (1000,), Budget()).derive())
    assert not steps.steps and "inclusion–exclusion" in [each.name for each in steps.closing]


def test_a_step_with_no_text_costs_no_answer(monkeypatch):
    def refuse(*_, **__):
        raise Fault("a part of this has no text")

    monkeypatch.setattr(texts, "formula_text", refuse)
    identity = identity_search.find(PAIRS, inputs=["x[n]"])
    assert not identity._answer.explanation.steps
    assert "by cases of a piecewise function" in derivation(identity)


def test_a_result_of_an_earlier_release_says_what_it_can():
    shown = derivation(identity_search.load(ROOT / "tests" / "data" / "result-version-1.json"))
    assert "saved without its steps" in shown and " by " in shown


@pytest.mark.parametrize(
    "stored",
    [3, {"steps": [{"formula": 1}]}, {"steps": [], "parts": [{"name": "x", "steps": [{"formula": "1"}]}]}],
)
def test_a_malformed_explanation_is_refused(stored):
    table = json.loads(GALLERY[0].read_text(encoding="utf-8")) | {"explanation": stored}
    with pytest.raises(BadInput, match="explanation"):
        result_file.parse(json.dumps(table), "r.json")


@needs_pdflatex
def test_stored_text_stays_text(tmp_path):
    answer = identity_search.find(PAIRS, inputs=["x[n]"])._answer
    step = answer.explanation.steps[0]
    reason = step.reasons[0]._replace(name="a\n\\no{$&%#^^M\x1b", equation="x_1 }")
    steps = (step._replace(formula="import os", reasons=(reason,)),)
    answer = replace(answer, explanation=answer.explanation._replace(steps=steps))
    assert "cannot be shown" in (shown := render(answer, "text", explains=True)) and "\x1b" not in shown
    assert latex_pages(tmp_path, [render(answer, "latex", explains=True)])
