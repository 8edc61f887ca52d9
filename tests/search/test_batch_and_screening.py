"""Two ways in which the search makes its problem smaller: it takes batch axes off, and screens the terms of a solve."""

import json

import numpy as np
import pytest

import identity_search
from identity_search.search import fit


def searched(slow, inputs, **options):
    return identity_search.find(slow, inputs, scorer="naive", **options)


def drawn(*shapes):
    return [np.random.default_rng(number).normal(size=shape) for number, shape in enumerate(shapes)]


def test_batch_axes_cost_no_candidates():
    plain = searched("sum((G.T @ A)**2)", ["G[t,p]", "A[t,q]"])
    batched = searched("einsum('bhtp,bhtq,bhup,bhuq->bh', G, A, G, A)", ["G[b,h,t,p]", "A[b,h,t,q]"])
    G, A = drawn((2, 3, 4, 5), (2, 3, 4, 6))
    assert np.allclose(batched(G, A), ((G.mT @ A) ** 2).sum((2, 3)))
    assert json.loads(batched.to_json())["stats"]["candidates"] == json.loads(plain.to_json())["stats"]["candidates"]


def test_batch_axes_may_be_shared_moved_and_counted():
    found = searched("einsum('bhid,hd->ibh', Q, w) / b + 1", ["Q[b,h,t,d]", "w[h,d]"])
    Q, w = drawn((3, 2, 5, 4), (2, 4))
    assert np.allclose(found(Q, w), np.einsum("bhid,hd->ibh", Q, w) / 3 + 1)


def test_a_function_with_batch_axes_is_found_from_its_values():
    def slow(x, g):
        return np.cumsum(x, axis=1) * x.sum(axis=1, keepdims=True) * g[:, None, None]

    x, g = drawn((2, 7, 3), (2,))
    assert np.allclose(searched(slow, ["x[b,n,h]", "g[b]"])(x, g), slow(x, g))


@pytest.mark.parametrize(
    ("formula", "solves"),
    [
        ("sum((v @ A @ h)**6 for v in signs(n) for h in signs(m))", 1),
        # A 6-cycle, and a 4-cycle times a 2-cycle, have the same ends at their indices.
        ("sum(A)**6 + trace(chain([A, A.T], 6)) - trace(chain([A, A.T], 4)) * sum(A * A)", 2),
    ],
    ids=["screened", "cancelling"],
)
def test_screening_changes_no_answer(formula, solves, monkeypatch):
    wanted = searched(formula, ["A[n,m]"], grammar="paper").terms
    lengths, support = [], fit.Fitter._support

    def counted(self, terms, *rest):
        lengths.append(len(terms))
        return support(self, terms, *rest)

    monkeypatch.setattr(fit, "_SCREENED_TERMS", 0)
    monkeypatch.setattr("identity_search.search.screening._LEAST_CLASS", 1)
    monkeypatch.setattr(fit.Fitter, "_support", counted)
    assert searched(formula, ["A[n,m]"], grammar="paper").terms == wanted
    assert lengths[-solves] < 30
    assert (lengths[-1] == 298) == (solves == 2)
