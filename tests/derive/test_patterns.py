"""The search over comparisons, against Python's own loops."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

import identity_search
from identity_search.algebra.expander import Expander, Policy
from identity_search.algebra.normal_form import formula_as_part
from identity_search.budget import Budget
from identity_search.derive import patterns
from identity_search.derive.comparisons import Comparisons
from identity_search.derive.form import Setting
from identity_search.errors import NotFound
from identity_search.ir.signature import Signature
from identity_search.modular.combine import Products
from identity_search.modular.field import primes
from identity_search.modular.solve import echelon
from identity_search.ops.grammar import load_grammar
from identity_search.read.lower import lower
from identity_search.search.bank import Bank
from identity_search.search.exhaustive import Exhaustive
from identity_search.search.probes import Traits
from identity_search.search.space import Space
from identity_search.search.terms import all_terms, products

GRAMMAR = load_grammar("relations")
TRIPLES = "for i, j, l in combinations(range(n), 3)"
PATTERN_132 = f"sum(x[i] < x[l] < x[j] {TRIPLES})"
SPLIT = (
    "((max(z[i], z[k]) < min(z[j], z[l])) + (min(z[i], z[k]) > max(z[j], z[l]))"
    " - (max(z[i], z[j]) < min(z[k], z[l])) - (min(z[i], z[j]) > max(z[k], z[l])))"
)
TAU_STAR = f"mean({SPLIT.replace('z', 'x')} * {SPLIT.replace('z', 'y')} for i, j, k, l in permutations(range(n), 4))"


def by_python(formula, arrays):
    def mean(terms):
        listed = list(terms)
        return Fraction(sum(listed), len(listed))

    names = {name: array.tolist() for name, array in arrays.items()}
    return eval(formula, {**vars(itertools), **names, "mean": mean, "n": len(names["x"])})


def test_a_cycle_among_many_keys_is_left_as_it_was_derived():
    text = "sum(abs(x[i] - y[j]) < 1 or abs(y[i] - y[j]) >= 1 for i, j in combinations(range(n), 2))"
    arrays = dict(zip("xy", np.random.default_rng(0).integers(4, size=(2, 12)), strict=True))
    assert identity_search.find(text, ["x[n]", "y[n]"], size={"n": 10**5})(**arrays) == by_python(text, arrays)


def count_of(pattern):
    chain = " < ".join(f"x[{'ijkl'[pattern.index(rank)]}]" for rank in sorted(pattern))
    return f"sum({chain} for i, j, k, l in combinations(range(n), 4))"


def expansion_of(text, inputs):
    formula = lower(text, Signature.parse(inputs), None)
    setting = Setting(formula.signature, (1000,), Budget())
    ring = setting.ring()
    return Expander(formula_as_part(formula), ring, Policy(order="kept")).run(), (), ring, setting


@pytest.mark.parametrize(
    ("formula", "inputs"),
    [
        (PATTERN_132, ["x[n]"]),
        (TAU_STAR, ["x[n] distinct", "y[n] distinct"]),
        (f"sum(y[i] * y[j] * y[l] * (x[j] <= x[i] < x[l]) {TRIPLES})", ["x[n]", "y[n]"]),
        (f"sum((x[i] < x[l] < x[j]) * (y[i] == y[j] == y[l]) {TRIPLES})", ["x[n]", "y[n]"]),
        (f"sum(abs(x[i]) > abs(x[l]) > abs(x[j]) {TRIPLES}) ** 2 + 1", ["x[n]"]),
        (
            "[sum(x[i] < x[l] < x[j] for j in range(i + 1, n) for l in range(j + 1, n)) for i in range(n)]",
            ["x[n]"],
        ),
    ],
    ids=["132", "tau-star", "weighted", "within-groups", "inside-a-formula", "for-each-index"],
)
def test_a_cycle_of_comparisons_is_found_as_trees(formula, inputs):
    identity = identity_search.find(formula, inputs)
    assert (identity.method, identity.evidence, identity.cost) == ("search", "proved", "O(n·log n)")
    rng = np.random.default_rng(0)
    for n in (4, 5, 7, 9):
        arrays = {each[0]: rng.permutation(n) if "distinct" in each else rng.integers(-2, 3, n) for each in inputs}
        exact = [np.array([Fraction(int(entry)) for entry in array]) for array in arrays.values()]
        assert np.array_equal(identity(*exact), by_python(formula, arrays))


def test_trees_of_four_points_span_23_of_the_24_dimensions():
    """Even-Zohar and Leng, arXiv:1911.01414. At one size, every pattern of up to 4 points is a sum of those of 4."""
    comparisons = Comparisons(*expansion_of(count_of("1324"), ["x[n] distinct"]), GRAMMAR.relations)
    target, budget, prime = comparisons.target(), Budget(), next(primes(0))
    traits = Traits(target.degrees(target.smallest, budget))
    frontier = Exhaustive(Bank(Space(target.signature, GRAMMAR.costs, traits, (1000,)), prime, 0, budget))
    for degree in range(4):
        list(frontier.grow(degree, 0))
    terms = products(frontier.bank, all_terms(frontier.bank, 3, 0, 1000, budget))
    trees = Products([term.factors for term in terms if sum(term.nodes) <= 4], ())
    samples = target.sample(target.smallest, prime, 0, range(100), budget)
    values = trees.project(samples.inputs, np.ones((1, 100)), target.smallest, prime, budget).T
    assert len(echelon(values, prime)[1]) == 23
    assert len(echelon(np.column_stack([values, samples.values]), prime)[1]) == 24


def test_eight_patterns_of_four_points_are_sums_of_trees():
    search = patterns.PatternSearch(GRAMMAR, primes(0), 0, is_required=True)
    every = map("".join, itertools.permutations("1234"))
    found = {each for each in every if search.remove_cycles(*expansion_of(count_of(each), ["x[n] distinct"]))}
    assert found == {"1234", "1243", "2134", "2143", "3412", "3421", "4312", "4321"}


def test_the_derived_answer_stands_where_the_search_finds_nothing():
    identity = identity_search.find(count_of("1324"), ["x[n] distinct"])
    assert (identity.method, identity.evidence) == ("derive", "proved")
    with pytest.raises(NotFound, match="no sum of trees"):
        identity_search.find(count_of("1324"), ["x[n] distinct"], method="search")


def test_a_fit_that_is_not_proved_is_not_taken(monkeypatch):
    restored = Comparisons.restore_atoms
    monkeypatch.setattr(Comparisons, "restore_atoms", lambda self, terms: restored(self, terms[1:]))
    assert identity_search.find(PATTERN_132, ["x[n] distinct"]).method == "derive"


def test_the_method_decides_whether_to_search():
    kendall = "sum(sign(x[i] - x[j]) * sign(y[i] - y[j]) for i, j in combinations(range(n), 2))"
    assert identity_search.find(PATTERN_132, ["x[n]"], method="derive").cost == "O(n²)"
    assert identity_search.find(kendall, ["x[n]", "y[n]"]).method == "derive"
    assert identity_search.find(kendall, ["x[n]", "y[n]"], method="search").method == "search"
