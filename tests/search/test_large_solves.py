import pytest

from identity_search import NotFound
from identity_search.budget import Budget
from identity_search.jobs.find.options import Options
from identity_search.jobs.find.request import Request
from identity_search.jobs.find.route import find_answer
from identity_search.search.fit import Fitter

CLIQUE = (
    "sum(A[i,j] * A[i,l] * A[i,q] * A[j,l] * A[j,q] * A[l,q]"
    " for i in range(n) for j in range(n) for l in range(n) for q in range(n)) + sum(A)**6"
)


def searched(request, k=None):
    budget, options = Budget(120), Options.choose("search", "naive")
    return find_answer(request.open(k, 0, budget), options, budget)


def spy_on_solves(monkeypatch, failures=0):
    """The number of terms of each solve. The first few run out of memory."""
    counts, solve = [], Fitter.by_solve

    def by_solve(fitter, terms):
        counts.append(len(terms))
        if len(counts) <= failures:
            raise NotFound("memory", "memory ran out")
        return solve(fitter, terms)

    monkeypatch.setattr(Fitter, "by_solve", by_solve)
    return counts


def test_a_very_large_solve_waits_for_the_terms_with_three_axes(monkeypatch):
    monkeypatch.setattr("identity_search.search.scheduler._EAGER_TERMS", 0)
    monkeypatch.setattr("identity_search.search.scheduler._DEFERRED_TERMS", 0)
    counts = spy_on_solves(monkeypatch)
    answer = searched(Request(CLIQUE, inputs=["A[n,n] symmetric hollow"]))
    assert (len(answer.terms), answer.evidence, len(counts)) == (2, "proved", 1)


def test_the_search_goes_on_after_a_solve_that_does_not_fit_in_memory(monkeypatch):
    counts = spy_on_solves(monkeypatch, failures=1)
    assert len(searched(Request(family="rbm2"), 2).terms) == 4
    assert len(counts) > 1


def test_it_names_memory_if_no_solve_fits(monkeypatch):
    spy_on_solves(monkeypatch, failures=100)
    with pytest.raises(NotFound) as caught:
        searched(Request(family="rbm2"), 2)
    assert caught.value.reason == "memory"
