"""Target files, and whether the built-in families are what they say."""

import itertools
import math
import random
from fractions import Fraction

import numpy as np
import pytest
from formula_targets import evaluated, residues, target_of
from oracle import brute_force, random_inputs

from identity_search.errors import BadInput
from identity_search.files import shipped_files
from identity_search.read.target_file import Family, load_family

CLEAN = 'about = "Squares"\ninputs = ["x[n]"]\nformula = "sum(x**2)"\n'


def value_of(name, k, **values):
    return brute_force(load_family(name).formula, {"k": k, **values})[()]


@pytest.mark.parametrize("name", sorted(set(shipped_files("targets")) - {"flow"}))  # the gallery's test has that one
def test_a_polynomial_family_has_pythons_values(name):
    family = load_family(name)
    target = target_of(family.formula, family.inputs, k=3)
    sizes = (3 if "normal" in family.formula else 5, 4, 2)[: len(target.signature.dims)]
    values = random_inputs(target.signature, sizes, random.Random(0))
    expected = brute_force(target.formula, values, normal_degree=6)
    assert expected.any()
    assert evaluated(target, values, sizes) == residues(expected)


def test_cycles_and_paths_of_the_complete_graph_on_five_nodes():
    graph = 1 - np.identity(5, dtype=object)
    assert [value_of("cycles", k, A=graph, n=5) for k in (3, 4, 5, 6)] == [10, 15, 12, 0]
    assert [value_of("paths", k, A=graph, n=5) for k in (1, 2, 3, 4)] == [10, 30, 60, 60]


@pytest.mark.parametrize(("k", "cumulant"), [(1, "1/3"), (2, "2/9"), (3, "2/27"), (4, "-2/27"), (5, "-10/81")])
def test_a_k_statistic_is_unbiased_for_a_coin_with_chance_one_third(k, cumulant):
    tosses = [np.array(toss, dtype=object) for toss in itertools.product((0, 1), repeat=5)]
    chances = [math.prod(Fraction(2 - side, 3) for side in toss) for toss in tosses]
    mean = sum(chance * value_of("k_statistic", k, x=x, n=5) for chance, x in zip(chances, tosses, strict=True))
    assert mean == Fraction(cumulant)


@pytest.mark.parametrize("text", [CLEAN, "\ufeff" + CLEAN.replace("\n", "\r\n"), "format_version = 1\n" + CLEAN])
def test_a_users_file(tmp_path, text):
    (path := tmp_path / "mine.toml").write_bytes(text.encode())
    assert load_family(path) == Family("mine", "Squares", ("x[n]",), "sum(x**2)")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a formula"),
        (CLEAN.replace('["x[n]"]', '"x[n]"'), "list of inputs"),
        (CLEAN.replace("x[n]", "x[3]"), "mine.toml: input"),
        (CLEAN.replace("formula", "formulas"), "unknown key 'formulas'"),
        (CLEAN.replace('"Squares"', "3"), "about must be text"),
        (CLEAN + "k = 3", "--k"),
        (CLEAN + "format_version = 2", "Upgrade"),
        (CLEAN + 'format_version = "1"', "no quotes"),
        (CLEAN[:-3], "not valid TOML"),
        (CLEAN.replace("inputs = ", "inputs =\xa0"), r"line 2.*'inputs =\\xa0"),
        pytest.param(CLEAN + "format_version = " + "9" * 5000, "64 bits", id="long decimal"),
        pytest.param(CLEAN + "format_version = 0x" + "f" * 5000, "64 bits", id="long hexadecimal"),
        pytest.param(CLEAN.replace('"x[n]"', "{ a = 0x" + "f" * 5000 + " }"), "64 bits", id="long and nested"),
    ],
)
def test_a_broken_file(tmp_path, text, cause):
    (path := tmp_path / "mine.toml").write_text(text, encoding="utf-8")
    with pytest.raises(BadInput, match=cause):
        load_family(path)


def test_an_unknown_name_lists_the_families():
    with pytest.raises(BadInput, match="rbm1, rbm2"):
        load_family("rbm3")
