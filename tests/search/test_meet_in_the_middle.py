import itertools
from dataclasses import replace

import pytest

from identity_search.budget import Budget
from identity_search.ir.signature import Signature
from identity_search.jobs.find.options import Options
from identity_search.jobs.find.request import Request
from identity_search.jobs.find.route import find_answer
from identity_search.ops.grammar import DEFAULT_GRAMMAR, load_grammar
from identity_search.search.bank import Bank
from identity_search.search.exhaustive import Exhaustive, MeetInTheMiddle
from identity_search.search.probes import Traits
from identity_search.search.space import Space, stages
from identity_search.search.terms import all_terms, complete_terms

PRIME = 4194301


def grown(frontier_class, inputs, degree, stage, relations=0, binary_degree=0):
    signature = Signature.parse(inputs.split(";"))
    costs = getattr(stages(signature, load_grammar(DEFAULT_GRAMMAR).costs), stage)
    traits = Traits(frozenset({degree}), frozenset({0} if relations else ()))
    space = Space(signature, costs, traits, (1000, 30)[: len(signature.dims)])
    frontier = frontier_class(Bank(space, PRIME, 0, Budget(jobs=1), (3,) * len(signature.dims)))
    for level in itertools.product(range(sum(degree) + binary_degree + 1), range(relations + 1)):
        list(frontier.grow(*level))
    return frontier.bank


@pytest.mark.parametrize(
    ("inputs", "degree", "stage", "relations", "binary_degree"),
    [
        ("A[n,m]", (7,), "flat", 0, 0),
        ("A[n,n]", (5,), "flat", 0, 0),
        ("A[n,m];x[n];a", (3, 2, 1), "flat", 0, 0),
        ("A[n,n] symmetric hollow", (6,), "whole", 0, 0),
        ("T[n,n,n]", (2,), "whole", 0, 0),
        ("A[n,n] symmetric binary", (0,), "flat", 0, 5),
        ("x[n] centered", (6,), "flat", 0, 0),
        ("x[n];y[n]", (2, 1), "flat", 3, 0),
        ("A[n,n]", (3,), "flat", 1, 0),
    ],
)
def test_it_finds_as_many_scalars_as_the_exhaustive_search_and_as_cheaply(
    inputs, degree, stage, relations, binary_degree
):
    banks = [grown(each, inputs, degree, stage, relations, binary_degree) for each in (Exhaustive, MeetInTheMiddle)]
    whole, halves = (sorted(map(bank.price, complete_terms(bank))) for bank in banks)
    assert halves == whole
    assert banks[1].count < banks[0].count


def test_three_axes_give_every_bipartite_multigraph_of_eight_edges():
    """OEIS A007716. One of them, K₃,₃ less an edge, has treewidth 3."""
    banks = [grown(MeetInTheMiddle, "A[n,m]", (8,), stage) for stage in ("flat", "whole")]
    assert [len(all_terms(bank, 8, 0, 10_000, Budget())) for bank in banks] == [3016, 3017]


def test_work_that_is_done_beside_the_search_changes_no_answer(monkeypatch):
    monkeypatch.setattr("identity_search.budget._LONG_MAP", -1)
    options = Options.choose("search", "naive")
    budgets = [Budget(jobs=1), Budget(jobs=2)]
    alone, shared = (find_answer(Request(family="rbm2").open(5, 0, each), options, each) for each in budgets)
    assert replace(shared, stats=alone.stats) == alone
