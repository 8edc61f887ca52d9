import json as standard_json
import random
from dataclasses import replace

import pytest
from answers import HSIC, derived, random_answer, value_by_loops
from handmade import PROGRAMS, handmade
from oracle import brute_force, random_inputs
from paths import DATA
from programs import RBM2

import identity_search
from identity_search.emit import latex, sympy, text
from identity_search.errors import BadInput
from identity_search.ir.answer import Term
from identity_search.ir.length import Length
from identity_search.ir.weight import Weight
from identity_search.store import result_file

VERSION_1 = DATA / "result-version-1.json"


def test_random_answers_come_back_whole():
    for seed in range(40):
        answer = replace(random_answer(random.Random(seed)), notes=("α note\nof two lines",), grammar="wide")
        assert result_file.parse(result_file.render(answer), "memory") == answer


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_operation_comes_back(name):
    assert result_file.parse(result_file.render(handmade(name)), "memory") == handmade(name)


def test_every_field_comes_back():
    answer = handmade("window")
    source = replace(answer.source, kind="python", reading="sum(x)", cost=derived(RBM2, "A[n,m]", k=2).source.cost)
    fields = {
        "typical": (9, 8, 7),
        "gain": "constant",
        "conditions": (Length((1, 0, -2), 5),),
        "assumes_real": True,
        "warnings": ("a", "b"),
    }
    answer = replace(answer, source=source, others=(handmade("mean"), handmade("chunks")), **fields)
    assert result_file.parse(result_file.render(answer), "memory") == answer


@pytest.mark.parametrize("formula", ["sum(x) * (n > 20000)", "sum(x) * 2**(3000 * n)"])
def test_whatever_is_found_can_be_loaded(formula, tmp_path):
    found = identity_search.find(formula, inputs=["x[n]"], method="derive")
    found.save(tmp_path / "saved.json")
    assert identity_search.load(tmp_path / "saved.json").to_json() == found.to_json()


def test_deep_trees_and_long_numbers_come_back():
    answer = derived("sum(chain([A, A.T], k))", "A[n,m]", k=400)
    answer = replace(answer, terms=(Term(Weight.of(7**6000), answer.terms[0].factors),))
    assert result_file.parse(result_file.render(answer), "memory") == answer


def test_the_keys_that_scripts_rely_on():
    stored = standard_json.loads(result_file.render(derived(RBM2, "A[n,m]", k=4)))
    assert (stored["format_version"], stored["method"], stored["evidence"]) == (3, "derive", "proved")
    assert len(stored["terms"]) == 21
    assert stored["terms"][0]["weight_text"] == "2^(n+m−8)"
    assert set(stored["stats"]) == {"candidates", "seconds", "resumed_samples"}


def test_a_version_1_file_still_means_the_same():
    answer = result_file.load(VERSION_1)
    values = random_inputs(answer.signature, (6,), random.Random(0))
    assert value_by_loops(answer, values) == brute_force(answer.source.text, values)


@pytest.mark.parametrize("cost", ["O(1)", "O(n·2^(n·n) + n²·n!)", "O(n·3ⁿ·2²ⁿ)", "O(n!² + n¹²)"])
def test_a_version_1_cost_is_kept(cost):
    answer = result_file.parse(
        with_value(standard_json.loads(VERSION_1.read_bytes()), ("source", "cost"), cost), "memory"
    )
    factors = [
        sorted(text[2:-1].replace(" + ", "·").split("·")) for text in (cost, answer.source.cost.big_o(answer.signature))
    ]
    assert factors[0] == factors[1]


def test_a_byte_order_mark_and_crlf_change_nothing(tmp_path):
    (tmp_path / "saved.json").write_bytes(b"\xef\xbb\xbf" + VERSION_1.read_bytes().replace(b"\n", b"\r\n"))
    assert result_file.load(tmp_path / "saved.json") == result_file.load(VERSION_1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (VERSION_1.read_bytes()[:500], "not a whole JSON file"),
        (b"", "not a whole JSON file"),
        (b"[" * 100_000, "not a whole JSON file"),
        (b"[]", "top level must be an object"),
        (b"{}", "no key 'format_version'"),
        (b'{"format_version": 4}', "format_version 4.*Upgrade"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
    ids=range(7),
)
def test_files_that_are_no_results(tmp_path, content, cause):
    (tmp_path / "saved.json").write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        result_file.load(tmp_path / "saved.json")


def with_value(stored, path, value):
    stored = inner = standard_json.loads(standard_json.dumps(stored))
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    return standard_json.dumps(stored)


WEIGHT = ("terms", 0, "weight", 0)
SQUARES = [{"rule": "i,i->i", "of": [at, at], "shape": ["n"]} for at in range(100)]


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (("minimum", "n"), -1, r"minimum\.n must be an integer"),
        (("minimum", "n"), True, r"minimum\.n must be an integer"),
        (("evidence",), "trusted", "one of: proved, checked"),
        (("result",), ["n"], "one node of its shape"),
        (("inputs",), ["x[n]; import os"], "write NAME"),
        (("stats", "seconds"), float("nan"), "finite number"),
        (("notes",), ["\ud800"], "not valid Unicode"),
        (("nodes", 1, "of"), [1], r"nodes\[1\]\.of\[0\]"),
        (("nodes", 1, "rule"), "ij->", "does not fit"),
        (("nodes",), [{"input": "x"}, *SQUARES], "too large"),
        (("source", "cost"), "O(q)", "an order of cost"),
        ((*WEIGHT, "bottom"), [], "is zero"),
        ((*WEIGHT, "top", 0, "times"), "1e999999999", "in digits"),
        ((*WEIGHT, "top", 0, "times"), "1/0", "in digits"),
        ((*WEIGHT, "top", 0, "sizes"), ["n"] * 10_000, "at most"),
        ((*WEIGHT, "growth", 0, "times"), 10**6, "grows too fast"),
        ((*WEIGHT, "growth", 0, "base"), 4, "a prime"),
    ],
    ids=range(17),
)
def test_faults_are_named(path, value, cause):
    with pytest.raises(BadInput, match=f"{cause}.*Save it again"):
        result_file.parse(with_value(standard_json.loads(VERSION_1.read_bytes()), path, value), "saved.json")


def test_a_few_lines_cannot_stand_for_a_huge_term():
    stored = standard_json.loads(VERSION_1.read_bytes())
    stored["nodes"] = [{"input": None}, *({**node, "rule": ",->", "shape": []} for node in SQUARES)]
    with pytest.raises(BadInput, match="too large"):
        result_file.parse(with_value(stored, ("terms", 0, "factors"), [100]), "saved.json")


@pytest.mark.parametrize(
    ("name", "key", "value", "cause"),
    [
        ("functions", "function", "__import__('os').system", "does not apply"),
        ("functions", "function", "and", "does not apply"),
        ("functions", "operation", "Operation", "must be one of"),
        ("inverse", "function", "eig", "be one of inv"),
        ("inverse", "function", "det", "subscripts of det"),
        ("centre", "exponent", -1, "an exponent from 2"),
        ("centre", "weights", [], "a weight for each"),
        ("differences", "axis", 5, "cut an axis"),
        ("differences", "start", {"os": 1}, "only these keys"),
        ("window", "span", {"low": {}, "high": None}, "have two ends"),
        ("window", "axis", 1, "run along an axis"),
        ("decay", "decay", "exponential", "does not apply"),
        ("extremes", "monoid", "sum", "leave sums to a rule"),
        ("groups", "signs", ["!="], "must be one of"),
        ("groups", "signs", ["<", "<"], "does not apply"),
        ("circulant", "lags", [], "an axis of its kernel for each lag"),
        ("running mean", "result", "'", "have letters"),
    ],
)
def test_an_ill_typed_program_is_refused(name, key, value, cause):
    stored = standard_json.loads(result_file.render(handmade(name)))
    kinds = ("positions",) if key == "result" else ()
    place = max(
        at for at, node in enumerate(stored["nodes"]) if key in node and (not kinds or node["operation"] in kinds)
    )
    with pytest.raises(BadInput, match=cause):
        result_file.parse(with_value(stored, ("nodes", place, key), value), "saved.json")


def paths(value, prefix=()):
    entries = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path for key, inner in entries for path in [(*prefix, key), *paths(inner, (*prefix, key))]]


def of_this_version():
    answers = [derived(*HSIC)] * 10 + list(map(handmade, PROGRAMS))
    return [standard_json.loads(result_file.render(each)) for each in answers]


def of_version_2():
    return [standard_json.loads(path.read_bytes()) for path in sorted((DATA / "v2").glob("*.json"))]


@pytest.mark.parametrize("samples", [of_this_version, of_version_2])
def test_a_damaged_file_is_refused_or_can_be_printed(samples):
    rng, refused, files = random.Random(0), 0, samples()
    for stored in rng.choices(files, k=400):
        value = rng.choice([None, -1, 0, 1, 1.5, "", "n", "i", "ij", [], [0], {}])
        damaged = with_value(stored, rng.choice(paths(stored)), value)
        try:
            answer = result_file.parse(damaged, "saved.json")
            assert text.render(answer) and sympy.render(answer) and latex.render(answer)
        except BadInput:
            refused += 1
    assert 250 < refused < 400
