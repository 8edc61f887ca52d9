import json as standard_json
import random
from dataclasses import replace

import pytest
from answers import HSIC, RBM2, derived, random_answer, value_by_loops
from oracle import brute_force, random_inputs
from paths import DATA

from identity_search.errors import BadInput
from identity_search.export import json, latex, sympy, text
from identity_search.model.answer import Term
from identity_search.model.weight import Weight

VERSION_1 = DATA / "result-version-1.json"


def test_random_answers_come_back_whole():
    for seed in range(40):
        answer = replace(random_answer(random.Random(seed)), notes=("α note\nof two lines",), grammar="wide")
        assert json.parse(json.render(answer), "memory") == answer


def test_deep_trees_and_long_numbers_come_back():
    answer = derived("sum(chain([A, A.T], k))", "A[n,m]", k=400)
    answer = replace(answer, terms=(Term(Weight.of(7**6000), answer.terms[0].factors),))
    assert json.parse(json.render(answer), "memory") == answer


def test_the_keys_that_scripts_rely_on():
    stored = standard_json.loads(json.render(derived(RBM2, "A[n,m]", k=4)))
    assert (stored["format_version"], stored["method"], stored["evidence"]) == (1, "derive", "proved")
    assert len(stored["terms"]) == 21
    assert stored["terms"][0]["weight_text"] == "2^(n+m−8)"
    assert set(stored["stats"]) == {"candidates", "seconds", "resumed_samples"}


def test_a_version_1_file_still_means_the_same():
    answer = json.load(VERSION_1)
    values = random_inputs(answer.signature, (6,), random.Random(0))
    assert value_by_loops(answer, values) == brute_force(answer.source.text, values)


def test_a_byte_order_mark_and_crlf_change_nothing(tmp_path):
    (tmp_path / "saved.json").write_bytes(b"\xef\xbb\xbf" + VERSION_1.read_bytes().replace(b"\n", b"\r\n"))
    assert json.load(tmp_path / "saved.json") == json.load(VERSION_1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (VERSION_1.read_bytes()[:500], "not a whole JSON file"),
        (b"", "not a whole JSON file"),
        (b"[" * 100_000, "not a whole JSON file"),
        (b"[]", "top level must be an object"),
        (b"{}", "no key 'format_version'"),
        (b'{"format_version": 2}', "format_version 2.*Upgrade"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
    ids=range(7),
)
def test_files_that_are_no_results(tmp_path, content, cause):
    (tmp_path / "saved.json").write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        json.load(tmp_path / "saved.json")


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
        (("minimum", "n"), 10**9, r"minimum\.n must be an integer"),
        (("minimum", "n"), True, r"minimum\.n must be an integer"),
        (("evidence",), "trusted", "one of: proved, checked"),
        (("result",), ["n"], "one node of its shape"),
        (("inputs",), ["x[n]; import os"], "write NAME"),
        (("stats", "seconds"), float("nan"), "finite number"),
        (("notes",), ["\ud800"], "not valid Unicode"),
        (("nodes", 1, "of"), [1], r"nodes\[1\]\.of\[0\]"),
        (("nodes", 1, "rule"), "ij->", "does not fit"),
        (("nodes",), [{"input": "x"}, *SQUARES], "degree 512"),
        (("nodes",), [{"input": None}, *({**node, "rule": ",->", "shape": []} for node in SQUARES)], "too large"),
        ((*WEIGHT, "bottom"), [], "is zero"),
        ((*WEIGHT, "top", 0, "times"), "1e999999999", "in digits"),
        ((*WEIGHT, "top", 0, "times"), "1/0", "in digits"),
        ((*WEIGHT, "top", 0, "sizes"), ["n"] * 5000, "at most 1,024"),
        ((*WEIGHT, "growth", 0, "times"), 10**6, "grows too fast"),
        ((*WEIGHT, "growth", 0, "base"), 4, "a prime"),
    ],
    ids=range(17),
)
def test_faults_are_named(path, value, cause):
    with pytest.raises(BadInput, match=f"{cause}.*Save it again"):
        json.parse(with_value(standard_json.loads(VERSION_1.read_bytes()), path, value), "saved.json")


def paths(value, prefix=()):
    entries = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path for key, inner in entries for path in [(*prefix, key), *paths(inner, (*prefix, key))]]


def test_a_damaged_file_is_refused_or_can_be_printed():
    rng, stored = random.Random(0), standard_json.loads(json.render(derived(*HSIC)))
    places, refused = paths(stored), 0
    for _ in range(400):
        damaged = with_value(stored, rng.choice(places), rng.choice([None, -1, 0, 1, 1.5, "", "n", "0", [], [0], {}]))
        try:
            answer = json.parse(damaged, "saved.json")
            assert text.render(answer) and sympy.render(answer) and latex.render(answer)
        except BadInput:
            refused += 1
    assert 250 < refused < 400
