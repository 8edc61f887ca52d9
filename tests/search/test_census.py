"""The patterns that probes count in a target, against the same patterns counted in its diagram."""

import itertools
import random
from collections import Counter, defaultdict

import numpy as np
import pytest
from scipy.optimize import nnls

import identity_search
from identity_search.bench import transfer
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
from identity_search.search.census import SORTS, can_be_probed, take_census
from identity_search.search.nonnegative import nonnegative_fit
from identity_search.search.parts import SeveralTerms, by_degree, by_term, count_terms
from identity_search.search.probes import Traits
from identity_search.search.sampler import Sampler
from identity_search.search.space import Space, stages
from identity_search.search.tally import Tally
from identity_search.search.terms import complete_terms

WIDE = load_grammar("wide")
SHAPES = {"A": "nm", "C": "nn", "x": "n", "y": "m"}


def censuses_of(request):
    target = request.open(None, 0, Budget(), method="search").target
    degrees = sorted(target.degrees((1,) * len(target.signature.dims), Budget()))
    parts = by_degree(Sampler(Unbatched(target, ()), iter(()), Budget()).measure, degrees)
    return [
        take_census(target.signature, degree, term)
        for degree, part in zip(degrees, parts, strict=True)
        for term in by_term(target.signature, part, count_terms(target.signature, part))
    ]


def census_of(request):
    [census] = censuses_of(request)
    return census


def by_numpy(target, inputs):
    subscripts = target.subscripts.replace(",", "...,").replace("->", "...->...")
    return np.einsum(subscripts, *(inputs[target.names.index(name)] for name, _ in target.factors), optimize=True)


def degree_of(target):
    return tuple(sum(name == each for each, _ in target.factors) for name in target.names)


def census_by_numpy(target):
    signature = Signature.parse(target.inputs)
    return take_census(signature, degree_of(target), lambda points: np.log(-7 * by_numpy(target, points.inputs) + 0j))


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

    kinds = {index: tuple(sorted(ends)) for index, ends in at.items()}
    edges = [(name, indices) for name, indices in factors if len(indices) == 2]
    return {
        "factors": Counter(name for name, _ in factors),
        "pairs": meetings(2),
        "triples": meetings(3),
        "paths": Counter((a, name, b) for name, (i, j) in edges for a in others(name, 0, i) for b in others(name, 1, j))
        + Counter((name, kinds[i], kinds[j]) for name, (i, j) in edges),
        "leaves": Counter(ends[0] for ends in at.values() if len(ends) == 1),
        "indices": Counter(kind for kind in kinds.values() if len(kind) > 1),
    }


@pytest.mark.parametrize("seed", range(0, 28, 3))
def test_the_counts_are_those_of_the_diagram(seed):
    target = branching(random.Random(seed), SHAPES, 3 + seed)
    census = census_by_numpy(target)
    assert census.axes == 1
    for sort, wanted in counted_by_hand(target.factors).items():
        assert counts(census, sort) == sorted(wanted.values()), sort


@pytest.mark.parametrize("shape", [(30, 10), (20, 20), (15, 200), (1, 3)])
def test_the_nonnegative_fit_is_as_close_as_that_of_scipy(shape):
    rng = np.random.default_rng(0)
    for _ in range(20):
        design, values = rng.normal(1, 1, shape).repeat(2, axis=1), rng.normal(size=shape[0])
        design /= np.linalg.norm(design, axis=0)
        fit = nonnegative_fit(design, values)
        assert fit.min() >= 0 and np.isclose(np.linalg.norm(design @ fit - values), nnls(design, values)[1])


def test_a_formula_and_a_function_give_the_same_census():
    inputs = ["A[n,n] symmetric", "x[n]"]
    formula = census_of(Request("x * diag(A @ diag(x) @ A @ A) / n", inputs=inputs))
    function = census_of(Request(function=lambda A, x: x * np.diag((A * x) @ A @ A) / len(x), inputs=inputs))
    assert formula.room.tolist() == function.room.tolist()
    assert (counts(formula, "factors"), counts(formula, "indices"), formula.axes) == ([2, 3], [1, 1], 2)


def test_a_formula_is_measured_on_all_points_at_once():
    target = Request("A @ x**3 / n - 2 * x * sum(A) / 3 + 1", inputs=["A[n,n]", "x[n]"]).open(None, 0, Budget()).target
    rng = np.random.default_rng(0)
    A, x, weights = rng.normal(size=(3, 3, 20)), rng.normal(size=(3, 20)), rng.normal(size=(3, 20))
    wanted = ((np.einsum("ijs,js->is", A, x**3) / 3 - 2 * x * A.sum(axis=(0, 1)) / 3 + 1) * weights).sum(axis=0)
    assert np.allclose(np.exp(target.log_totals([A, x], weights, (3,), Budget())), wanted)


def test_a_chain_is_counted_beyond_the_range_of_floats():
    census = census_of(Request("sum(chain([A, A.T], 2000))", inputs=["A[n,m]"]))
    assert (counts(census, "indices"), counts(census, "leaves")) == ([999, 1000], [2])


def test_terms_are_told_apart_by_their_degrees_and_within_one():
    text = "x @ A @ A @ A @ y - 2 * (x @ A @ A.T @ y) * trace(A) + 5 * x @ A.T @ A @ A.T @ y + sum(x)"
    found = censuses_of(Request(text, inputs=["A[n,n]", "x[n]", "y[n]"]))
    assert [census.degree for census in found] == [(0, 1, 0)] + [(3, 1, 1)] * 3
    assert sorted(counts(census, "indices") for census in found) == [[], [1, 1, 1, 1], [1, 1, 1, 1], [1, 1, 2]]


def test_many_terms_are_noticed():
    with pytest.raises(SeveralTerms):
        census_of(Request("sum((v @ A @ h)**4 for v in binary(n) for h in binary(m))", inputs=["A[n,m]"]))


@pytest.mark.parametrize("declaration", ["A[n,n] hollow", "A[n,n] binary", "A[n,n] centered"])
def test_inputs_that_cannot_be_near_ones_have_no_census(declaration):
    assert not can_be_probed(Signature.parse([declaration]))


def test_parts_of_the_answer_have_no_excess_and_other_trees_do():
    census = census_of(Request("x @ A @ B @ x", inputs=["A[n,n]", "B[n,n]", "x[n]"]))
    a, b, x = 1, 2, 3
    times = SizedRule(Rule.parse("ij,j->i"), (0, 0))
    excess = census.excess(Tally(census.points).log_totals(times, np.array([b, a]), np.array([x, x])), 1)
    assert [dict(zip(SORTS, row, strict=True))["pairs"] for row in excess] == [0, 1]
    assert not excess[0].any()
    assert census.spare_axes(Rule.parse("ij,jk->ik")).sum() == 1
    assert not census.spare_axes(Rule.parse("ij->ji")).any()


def is_in_the_beam(target, scorer, census):
    signature, prime, top = Signature.parse(target.inputs), 4194301, len(target.factors)
    degree = degree_of(target)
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
    [(_, target)], scorer = unseen(4).terms, load_scorer(name, None, WIDE)
    assert is_in_the_beam(target, scorer, census_by_numpy(target))
    assert not is_in_the_beam(target, scorer, census_by_numpy(redraw_indices(target)))


def test_a_vector_that_no_index_can_take_has_an_excess():
    """Each of its two factors leads to an index as it should, but never to the same one."""
    census = census_of(
        Request(
            "(A @ x) @ C @ (B @ y) * ((A @ z) @ (B @ z))",
            inputs=[*(f"{m}[n,n]" for m in "ABC"), "x[n]", "y[n]", "z[n]"],
        )
    )
    tally, times = Tally(census.points), SizedRule(Rule.parse("ij,j->i"), (0, 0))
    tally.add(times, np.array([1, 2, 1, 2]), np.array([4, 5, 6, 6]))
    products = tally.log_totals(SizedRule(Rule.parse("i,i->i"), (0,)), np.array([7, 9]), np.array([8, 10]))
    assert census.excess(products, 1)[:, SORTS.index("indices")].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("slow", "inputs"),
    [
        ("sum(chain([A * B, A.T, B, B.T], 16))", ["A[n,m]", "B[n,m]"]),
        ("a * sum(chain([A, A.T], 18)) * sum(x * (A.T @ A @ x))", ["A[n,m]", "x[m]", "a"]),
        ("x @ chain([A, B], 16) @ y - 3 * x @ chain([B, B, A, A], 16) @ y", ["A[n,n]", "B[n,n]", "x[n]", "y[n]"]),
        ("chain([A, B.T], 14) @ x + 2 * chain([B, A, A], 9) @ (x * x) / n", ["A[n,n]", "B[n,n]", "x[n]"]),
    ],
)
def test_long_terms_products_and_sums_are_found_by_their_values(slow, inputs):
    assert identity_search.find(slow, inputs, method="search", timeout=60).evidence == "proved"


def test_a_sum_of_unseen_terms_is_found():
    assert transfer.run_contest(transfer.Contest(1, (transfer.Entrant("ngram"),), 60, terms=3)) != [[None]]
