import math
import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from claims import claim
from oracle import brute_force, random_inputs

import identity_search
from identity_search import NotFound
from identity_search.budget import Budget
from identity_search.emit.numpy import compile_export
from identity_search.ir.cost import program_cost
from identity_search.ir.diagram import tree_diagrams
from identity_search.ir.signature import Signature
from identity_search.ir.target import Mismatch
from identity_search.jobs.find.options import Options
from identity_search.jobs.find.request import Request
from identity_search.jobs.find.route import find_answer
from identity_search.ops.grammar import load_grammar
from identity_search.search.bank import Bank
from identity_search.search.exhaustive import Exhaustive
from identity_search.search.probes import Traits
from identity_search.search.space import Space
from identity_search.search.terms import all_terms, complete_terms

PRIME = 4194301


def searched(request, k=None, jobs=None, memory=None, **options):
    budget, chosen = Budget(120, memory, jobs), Options.choose("search", **{"scorer": "naive", **options})
    return find_answer(request.open(k, chosen.seed, budget), chosen, budget)


def formula(text, inputs):
    return Request(text, inputs=inputs.split(";"))


def assert_equals_brute_force(answer, sizes):
    values = random_inputs(answer.signature, sizes, random.Random(sum(sizes)))
    got = compile_export(answer)(*(values[each.name] * Fraction(1) for each in answer.signature.inputs))
    assert np.all(
        got == brute_force(answer.source.text, {**values, "k": answer.source.k} if answer.source.k else values)
    )


def order_of(answer):
    return program_cost(answer.program).big_o(answer.signature)


def full_bank(inputs, degree, grammar="paper", typical=(1000, 1000)):
    space = Space(Signature.parse(inputs), load_grammar(grammar).costs, Traits(frozenset({degree})), typical)
    frontier = Exhaustive(Bank(space, PRIME, 0, Budget()))
    for level in range(sum(degree) + 1):
        list(frontier.grow(level, 0))
    return frontier.bank


@pytest.mark.parametrize(("k", "count"), list(enumerate([1, 4, 10, 33, 91, 298], 1)))
def test_distinct_scalar_trees(k, count):
    assert len(all_terms(full_bank(["A[n,m]"], (k,)), k, 0, 1000, Budget())) == count


def test_the_bank_holds_each_diagram_once_and_connected():
    bank = full_bank(["A[n,m]"], (6,))
    trees = [bank.tree(node) for node in complete_terms(bank).tolist()]
    diagrams = [diagram for _, diagram in tree_diagrams(bank.space.signature.inputs, trees).values()]
    assert len(set(diagrams)) == len(trees)
    assert {len(diagram) for diagram in diagrams} == {1}


@pytest.mark.parametrize(("typical", "wanted"), [((10**6, 10), "O(n·m²)"), ((10, 10**6), "O(n²·m)")])
def test_the_bank_keeps_the_cheapest_tree(typical, wanted):
    bank = full_bank(["A[n,m]"], (4,), typical=typical)
    orders = [program_cost(bank.tree(node)).big_o(bank.space.signature) for node in complete_terms(bank).tolist()]
    assert [order for order in orders if order != "O(n·m)"] == [wanted]  # only the 4-cycle needs a matrix product


KNOWN_TERMS = {"rbm2": [1, 4, 5, 21, 30, 106], "rbm1": [1, 2, 2, 4, 4, 7], "sym": [1, 2, 3, 5, 7, 11]}


@pytest.mark.parametrize("family", KNOWN_TERMS)
def test_known_numbers_of_terms(family):
    answers = [searched(Request(family=family), k, grammar="paper") for k in range(1, 7)]
    assert [len(answer.terms) for answer in answers] == KNOWN_TERMS[family]
    assert {answer.evidence for answer in answers} == {"proved"}


@pytest.mark.parametrize(
    ("family", "k", "sizes", "order"),
    [
        ("sum_aat", 7, (17, 11), "O(n·m)"),
        ("sum_ab", 6, (11, 17), "O(n·m)"),
        ("sum_a2at", 5, (17, 11), "O(n·m)"),
        ("sym", 3, (19,), "O(n)"),
        ("rbm1", 5, (15,), "O(n)"),
        ("rbm2", 4, (6, 3), "O(n·m²)"),
    ],
)
def test_families_hold_at_sizes_that_the_search_did_not_use(family, k, sizes, order):
    answer = searched(Request(family=family), k, sizes={"n": 2000})
    assert sizes not in answer.check.sizes
    assert order_of(answer) == order
    for each in (sizes, answer.minimum):
        assert_equals_brute_force(answer, each)
    assert set(answer.minimum) == {1}


PAIRS, TRIPLES = "for i, j in combinations(range(n), 2)", "for i, j, l in combinations(range(n), 3)"


@pytest.mark.parametrize(
    ("text", "inputs", "terms", "order", "minimum"),
    [
        ("mean(x[i] * x[j] * x[l] for i, j, l in permutations(range(n), 3))", "x[n]", 3, "O(n)", (3,)),
        ("(n - 4) * sum(x)**2 + (n - 3) * sum(x**2) + (n - 5) * sum(x)", "x[n]", 3, "O(n)", (1,)),
        ("(n - m) * sum(A)**2 + sum(A * A)", "A[n,m]", 2, "O(n·m)", (1, 1)),
        ("(sum(x**2) + mean(y)**2) / (n + m - 1)", "x[n];y[m]", 2, "O(n + m)", (1, 1)),
        ("sum(sum(R * A)**2 for R in binary((n, m)))", "A[n,m]", 2, "O(n·m)", (1, 1)),
        ("sum(sum(x[i] * y[p[i]] for i in range(n)) for p in permutations(range(n)))", "x[n];y[n]", 1, "O(n)", (1,)),
        ("sum(x) + sum(prod(x[i] for i in S) for S in combinations(range(n), 7))", "x[n]", 16, "O(n)", (1,)),
        ("sum(x) - sum(x)", "x[n]", 0, "O(1)", (1,)),
        ("(a + b)**2", "a;b", 3, "O(1)", ()),
        ("sum((a * x[i] + x[j] + 1)**2 for i, j in permutations(range(n), 2))", "x[n];a", 7, "O(n)", (1,)),
        (f"sum(x[i] * x[j] * x[l] {TRIPLES})", "x[n] centered", 1, "O(n)", (1,)),
        (f"sum(A[i, j] * A[j, l] * A[i, l] {TRIPLES})", "A[n,n] symmetric hollow binary", 1, "O(n³)", (1,)),
        ("[[sum((X[i] - X[j])**2) for j in range(n)] for i in range(n)]", "X[n,d]", 3, "O(n²·d)", (1, 1)),
        ("[sum(B[s])**2 - sum(B[s]**2) for s in range(b)]", "B[b,t,p]", 2, "O(b·t·p)", (1, 1, 1)),
        (f"sum((x[i] - x[j]) * y[j]**2 {PAIRS})", "x[n];y[n]", 2, "O(n)", (1,)),
        (f"sum(x[i] * y[j] * z[l] {TRIPLES})", "x[n];y[n];z[n]", 1, "O(n)", (1,)),
        (f"sum(A[i, j] * A[j, l] {TRIPLES})", "A[n,n]", 1, "O(n²)", (1,)),
        ("J @ J + eye(n) * sum(J * J)", "J[n,n] symmetric hollow", 2, "O(n³)", (1,)),
        ("sum(x) * comb(n - 3, 2)", "x[n]", 1, "O(n)", (3,)),
        ("sum(x) * comb(n - 3, n - 1) + sum(x**2)", "x[n]", 1, "O(n)", (3,)),
        ("sum(x) * perm(n, n - 3)", "x[n]", 1, "O(n)", (3,)),
        ("sum(x) * comb(n - 1, 2)", "x[n]", 1, "O(n)", (1,)),
        ("[i + x[i] for i in range(n)]", "x[n]", 2, "O(n)", (1,)),
        ("[i * x[i] for i in range(n)]", "x[n]", 1, "O(n)", (1,)),
        ("sum(sum(x[l] for l in range(i, j + 1))**2 for i in range(n) for j in range(i, n))", "x[n]", 2, "O(n)", (1,)),
    ],
)
def test_kinds_of_target(text, inputs, terms, order, minimum):
    answer = searched(formula(text, inputs))
    assert (len(answer.terms), order_of(answer), answer.minimum) == (terms, order, minimum)
    for step in (0, 1, 2):
        assert_equals_brute_force(answer, tuple(size + step * (1 + dim % 2) // 2 for dim, size in enumerate(minimum)))
    assert_equals_brute_force(answer, tuple(size + (7 if len(minimum) == 1 else 2) for size in minimum))


@pytest.mark.parametrize("until", [3, 7, 12])
def test_the_check_rejects_an_identity_that_is_true_only_at_small_sizes(until):
    """The target is sum(x) until its second part has enough entries to be non-zero."""
    text = f"sum(x) + sum(prod(x[i] for i in S) for S in combinations(range(n), {until + 1}))"
    with pytest.raises(Mismatch) as caught:
        claim(text, "sum(x)", ["x[n]"], fitted=(2,))
    assert caught.value.sizes == (until + 1,)


@pytest.mark.parametrize("limit", [6, 50, 700])
def test_a_target_that_changes_at_a_larger_size_has_no_answer(limit):
    with pytest.raises(NotFound) as caught:
        searched(formula(f"sum(x[i] for i in range(n) if i < {limit})", "x[n]"), grammar="paper")
    assert caught.value.reason == "grammar"


def test_a_fit_at_too_small_a_size_is_not_the_answer(monkeypatch):
    """At n = 3, the fourth power sum is a polynomial in the first three, and the fit is told to stay there."""
    budget = Budget()
    slow = formula("sum(x)**4 + sum(x**4)", "x[n]").open(None, 0, budget)
    monkeypatch.setattr(slow.target, "work", lambda sizes: 1e-6 if sizes[0] <= 3 else 0.05)
    answer = find_answer(replace(slow, formula=None), Options.choose("search", "naive"), budget)
    assert len(answer.terms) == 2
    assert_equals_brute_force(answer, (9,))


def test_the_grammar_bounds_the_answer():
    request = formula("trace(A @ A.T @ A @ A.T)", "A[n,m]")
    assert len(searched(request, grammar="paper").terms) == 1
    with pytest.raises(NotFound, match="quadratic") as caught:
        searched(request, grammar="quadratic")
    assert caught.value.reason == "grammar"


def test_a_grammar_without_matrix_vector_products_gives_a_cubic_answer(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('[rules]\na = { signature = "ij,jk->ik", cost = "ijk" }\nb = { signature = "ij->", cost = "ij" }')
    answer = searched(formula("sum(A @ B)", "A[n,m];B[m,p]"), grammar=path)
    assert order_of(answer) == "O(n·m·p)"
    assert_equals_brute_force(answer, (2, 3, 4))


def test_a_miss_names_time_or_memory():
    with pytest.raises(NotFound) as caught:
        identity_search.find(target="sum_aat", k=40, scorer="naive", timeout=0.3)
    assert caught.value.reason == "time"
    with pytest.raises(NotFound) as caught:
        searched(Request(family="sum_aat"), 40, memory=1e12 - Budget(memory=1e12).free_memory + 6e7)
    assert caught.value.reason == "memory"


def test_the_answer_does_not_depend_on_the_cores_or_the_seed():
    first, second, other = (
        searched(Request(family="rbm2"), 6, jobs, seed=seed) for jobs, seed in ((1, 0), (3, 0), (2, 1))
    )
    assert (first.terms, first.check, first.stats.candidates) == (second.terms, second.check, second.stats.candidates)
    assert first.terms == other.terms
    assert first.check.prime != other.check.prime


def test_huge_weights_are_exact():
    answer = searched(Request(family="sym"), 14)
    [weight] = [term.weight for term in answer.terms if len(term.factors) == 14]
    assert weight.as_fraction() == Fraction(1, math.factorial(14))
