"""The patterns that probes count in a target, against the same patterns counted in its diagram."""

import itertools
import random
from collections import Counter, defaultdict

import numpy as np
import pytest

from identity_search.bench.transfer import redraw_indices, unseen
from identity_search.budget import Budget
from identity_search.ir.signature import Signature
from identity_search.jobs.find.request import Request
from identity_search.jobs.train.syllabus import branching
from identity_search.modular.evaluate import Evaluator
from identity_search.modular.layout import SizedRule
from identity_search.ops.contraction import Rule
from identity_search.ops.grammar import load_grammar
from identity_search.scorers.registry import load_scorer
from identity_search.search.bank import Bank
from identity_search.search.batch import Unbatched
from identity_search.search.beam import Beam
from identity_search.search.census import SORTS, SeveralTerms, take_census
from identity_search.search.probes import Traits
from identity_search.search.sampler import Sampler
from identity_search.search.space import Space, stages
from identity_search.search.tally import Tally
from identity_search.search.terms import complete_terms

WIDE = load_grammar("wide")
SHAPES = {"A": "nm", "C": "nn", "x": "n", "y": "m"}


def census_of(request):
    target = request.open(None, 0, Budget(), method="search").target
    return Sampler(Unbatched(target, ()), iter(()), Budget()).census()


def by_numpy(target, inputs):
    subscripts = target.subscripts.replace(",", "...,").replace("->", "...->...")
    return np.einsum(subscripts, *(inputs[target.names.index(name)] for name, _ in target.factors), optimize=True)


def census_by_numpy(target):
    return take_census(Signature.parse(target.inputs), lambda points: np.log(7 * by_numpy(target, points.inputs)))


def counts(census, sort):
    return sorted(int(count) for count in census.room[census.sorts[:, SORTS.index(sort)] == 1] if count)


def counted_by_hand(factors):
    at = defaultdict(list)
    for name, indices in factors:
        for axis, index in enumerate(indices):
            at[index].append((name, axis))

    def meetings(size):
        orders = (each for ends in at.values() for each in itertools.permutations(ends, size))
        return Counter(each for each in orders if list(each) == sorted(each))

    def others(name, axis, index):
        return (Counter(at[index]) - Counter([(name, axis)])).elements()

    edges = [(name, indices) for name, indices in factors if len(indices) == 2]
    return {
        "factors": Counter(name for name, _ in factors),
        "pairs": meetings(2),
        "triples": meetings(3),
        "paths": Counter(
            (a, name, b) for name, (i, j) in edges for a in others(name, 0, i) for b in others(name, 1, j)
        ),
        "leaves": Counter(ends[0] for ends in at.values() if len(ends) == 1),
        "indices": Counter(frozenset(ends) for ends in at.values()),
    }


@pytest.mark.parametrize("seed", range(12))
def test_the_counts_are_those_of_the_diagram(seed):
    target = branching(random.Random(seed), SHAPES, 3 + seed)
    census = census_by_numpy(target)
    assert census.axes == 1
    for sort, wanted in counted_by_hand(target.factors).items():
        assert counts(census, sort) == sorted(wanted.values()), sort


def test_a_formula_and_a_function_give_the_same_census():
    inputs = ["A[n,n] symmetric", "x[n]"]
    formula = census_of(Request("x * diag(A @ diag(x) @ A @ A) / n", inputs=inputs))
    function = census_of(Request(function=lambda A, x: x * np.diag((A * x) @ A @ A) / len(x), inputs=inputs))
    assert formula.room.tolist() == function.room.tolist()
    assert (counts(formula, "factors"), counts(formula, "indices"), formula.axes) == ([2, 3], [1, 1], 2)


def test_a_chain_is_counted_beyond_the_range_of_floats():
    census = census_of(Request("sum(chain([A, A.T], 2000))", inputs=["A[n,m]"]))
    assert (counts(census, "indices"), counts(census, "leaves")) == ([1000, 1001], [2])


def test_several_terms_are_noticed():
    with pytest.raises(SeveralTerms):
        census_of(Request("sum(x * x) + sum(x * z) * sum(y)", inputs=["x[n]", "y[n]", "z[n]"]))


@pytest.mark.parametrize("declaration", ["A[n,n] hollow", "A[n,n] binary", "A[n,n] centered"])
def test_inputs_that_cannot_be_near_ones_have_no_census(declaration):
    assert census_of(Request("sum(A @ A)", inputs=[declaration])) is None


def test_parts_of_the_answer_have_no_excess_and_other_trees_do():
    census = census_of(Request("x @ A @ B @ x", inputs=["A[n,n]", "B[n,n]", "x[n]"]))
    a, b, x = 1, 2, 3
    times = SizedRule(Rule.parse("ij,j->i"), (0, 0))
    excess = census.excess(Tally(census.points).log_totals(times, np.array([b, a]), np.array([x, x])))
    assert [dict(zip(SORTS, row, strict=True))["pairs"] for row in excess] == [0, 1]
    assert not excess[0].any()
    assert census.spare_axes(Rule.parse("ij,jk->ik")).sum() == 1
    assert not census.spare_axes(Rule.parse("ij->ji")).any()


def is_in_the_beam(target, scorer, census):
    signature, prime, top = Signature.parse(target.inputs), 4194301, len(target.factors)
    degree = tuple(sum(name == each for each, _ in target.factors) for name in target.names)
    sizes = (3,) * len(signature.dims)
    bank = Bank(Space(signature, stages(signature, WIDE.costs).flat, Traits({degree}), sizes), prime, 0, Budget())
    beam = Beam(bank, scorer, 16, top, census)
    for level in range(top + 1):
        list(beam.grow(level))
    rng = np.random.default_rng(0)
    inputs = [rng.integers(1, 4, (3,) * len(each.shape) + (4,)).astype(float) for each in signature.inputs]
    values = Evaluator(bank.steps(complete_terms(bank))).stack_entries(inputs, sizes, prime, Budget())
    return ((values - by_numpy(target, inputs)) % prime == 0).all(axis=1).any()


@pytest.mark.parametrize("name", ["ngram", "rnn"])
def test_the_census_is_what_leads_a_shipped_scorer_to_an_unseen_target(name):
    if name == "rnn":
        pytest.importorskip("torch")
    target, scorer = unseen(4), load_scorer(name, None, WIDE)
    assert is_in_the_beam(target, scorer, census_by_numpy(target))
    assert not is_in_the_beam(target, scorer, census_by_numpy(redraw_indices(target)))
