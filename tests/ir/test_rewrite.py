"""The driver of rewrite rules, and the names that it records in a result."""

import json
from collections import Counter
from importlib import import_module
from pathlib import Path

import pytest

import identity_search
from identity_search.ir.rewrite import Rewrite, apply_first, rewrite, rule_names


@rewrite("halve", "2k = k + k", "it is even")
def halve(number, _):
    return None if number % 2 else number // 2


@rewrite("step down", "k = (k - 1) + 1", "it is positive")
def step_down(number, _):
    return number - 1 if number > 0 else None


def test_the_first_rule_that_applies_is_recorded():
    trace, number = [], 6
    while number:
        number = apply_first([halve, step_down], number, None, trace)
    assert [(each.rule, each.before, each.after) for each in trace] == [
        (halve, 6, 3),
        (step_down, 3, 2),
        (halve, 2, 1),
        (step_down, 1, 0),
    ]
    assert rule_names(trace) == ("halve", "step down")
    assert apply_first([halve, step_down], -1, None, trace) is None
    assert len(trace) == 4


def all_rules():
    package = Path(identity_search.__file__).parent
    modules = [
        ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for path in package.rglob("*.py")
        if "\n@rewrite(" in path.read_text(encoding="utf-8")
    ]
    return {each for name in modules for each in vars(import_module(name)).values() if isinstance(each, Rewrite)}


def test_each_rule_has_an_equation_and_a_name_of_its_own():
    rules = all_rules()
    assert len(rules) > 50
    assert [name for name, count in Counter(rule.name for rule in rules).items() if count > 1] == []
    assert [rule.name for rule in rules if not rule.equation] == []


@pytest.mark.parametrize(
    ("formula", "rules"),
    [
        ("sum(exp(a + b) for a in x for b in x)", ["shifted exponential of a sum"]),
        ("sum(abs(a - b) for a in x for b in x)", ["cases of a piecewise function", "sum of a product"]),
        ("[sum(x[j] for j in range(i + 1)) for i in range(n)]", ["running sum"]),
        ("log(sum(sin(a - b)**2 for a in x for b in x))", ["sine of a sum", "sum of a product"]),
    ],
)
def test_a_result_stores_the_rules_that_derived_it(formula, rules, tmp_path):
    identity_search.find(formula, ["x[n]"], method="derive").save(tmp_path / "result.json")
    assert json.loads(identity_search.load(tmp_path / "result.json").to_json())["rules"] == rules
