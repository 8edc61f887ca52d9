"""Targets that tempt the search into a false identity."""

import itertools

import pytest
from claims import claim
from click.testing import CliRunner

import identity_search
from identity_search import NotFound
from identity_search.budget import Budget
from identity_search.cli.main import main
from identity_search.ir.target import Mismatch
from identity_search.jobs.find.request import Request
from identity_search.modular.field import primes
from identity_search.search.probes import depends_on_spacing
from identity_search.search.scheduler import MAX_RELATIONS

TIES = ["n == m + 7", "n * m == 35", "n - m > 150", "n % 7 == 0 and m % 5 == 0", "n == 2 * m + 5", "n * n == 729"]


def doubled_if(condition):
    return f"sum(A) + sum(A[i, j] for i in range(n) for j in range(m) if {condition})"


def check_total(condition, around):
    return claim(doubled_if(condition), "sum(A)", ["A[n,m]"], fitted=around)


@pytest.mark.parametrize("condition", TIES)
def test_a_rule_that_ties_two_sizes_is_seen(condition):
    with pytest.raises(Mismatch) as caught:
        check_total(condition, (3, 3))
    assert eval(condition, dict(zip("nm", caught.value.sizes, strict=True)))
    assert (
        CliRunner().invoke(main, ["check", doubled_if(condition), "sum(A)", "-i", "A[n,m]"]).stdout.startswith("Diff")
    )


def test_check_looks_below_the_size_from_which_it_has_a_proof():
    result = CliRunner().invoke(main, ["check", doubled_if("3 * n == 81"), "sum(A)", "-i", "A[n,m]"])
    assert (result.exit_code, result.stdout.splitlines()[0]) == (1, "Different at n = 27, m = 1.")


def test_a_function_that_changes_at_lopsided_sizes_has_no_answer():
    with pytest.raises(NotFound, match="n = 21, m = 1"):
        identity_search.find(
            lambda A: A.sum() * (2 if len(A) > 20 and A.shape[1] < 3 else 1), ["A[n,m]"], method="search"
        )


@pytest.mark.parametrize(
    ("function", "declared"),
    [
        (lambda x: x.sum() if x.any() else 5, "x[n]"),
        (lambda A: A.sum() + (len(A) > 5 and not A.any()), "A[n,n] symmetric hollow binary"),
        (lambda A: A.sum() + (len(A) > 7 and A.sum() == 2), "A[n,n] symmetric hollow binary"),
    ],
)
def test_a_function_that_treats_sparse_inputs_apart_has_no_answer(function, declared):
    with pytest.raises(NotFound, match="zeros"):
        identity_search.find(function, [declared], method="search")


def test_a_tiny_term_of_a_function_on_floats_is_not_dropped():
    with pytest.raises(NotFound):
        identity_search.find(lambda x: float(x.sum()) + 1e-12 * float((x**2).sum()), ["x[n]"], method="search")


def test_failures_that_move_with_another_size_do_not_pass_as_a_least_size():
    with pytest.raises(NotFound, match="keeps changing"):
        check_total("n > 3 * m", (100, 100))
    assert check_total("m < 6", (9, 9)).minimum == (1, 6)


def test_a_factor_that_is_one_at_all_small_sizes_is_not_dropped():
    formula = "sum(x) * (1 + comb(n // 2, 70))"
    assert identity_search.find(formula, ["x[n]"])([1] * 140) == 280
    with pytest.raises(NotFound, match="not at n = 14"):
        identity_search.find(formula, ["x[n]"], method="search")


def test_a_change_at_a_huge_size_is_named_and_not_fitted():
    with pytest.raises(NotFound, match=r"not at n = 9,?00[01]"):
        identity_search.find("sum(x) * sum(1 for i in range(n) if i < 9000)", ["x[n]"], method="search")


def test_a_change_beyond_the_reach_of_the_check_is_left_to_the_derivation():
    formula = "sum(x) * (n < 10**13)"
    identity = identity_search.find(formula, ["x[n]"])
    assert (identity([1, 2]), identity.minimum_sizes) == (3, {"n": 1})
    with pytest.raises(NotFound, match="not at n = 10000000000000"):
        identity_search.find(formula, ["x[n]"], method="search")


@pytest.mark.parametrize("prime", list(itertools.islice(primes(0), 2)))
def test_a_constant_may_be_one_of_the_first_primes_of_the_seed(prime):
    assert identity_search.find(f"sum(x) + {prime} * sum(x**2)", ["x[n]"], method="search")([1, 2]) == 3 + 5 * prime
    assert identity_search.find(f"sum(x) / {prime}", ["x[n]"], method="search")([prime, prime]) == pytest.approx(2)


@pytest.mark.parametrize(
    ("slow", "declared", "depends"),
    [
        ("sum(x[i] * x[i + 1] for i in range(n - 1))", "x[n]", True),
        ("sum(x[i] * x[(i + 1) % n] for i in range(n))", "x[n] binary", True),
        ("x[0] * x", "x[n]", True),
        ("sum(x[n - 1])", "x[n,m]", True),
        (lambda x: (x[1:] * x[:-1]).sum(), "x[n]", True),
        ("sum(x[(i + 1) % n] for i in range(n))", "x[n]", False),
        ("sum(i**2 * (j - i) * x[i] * x[j] for i, j in combinations(range(n), 2))", "x[n] centered", False),
        ("[[sum(i**3 * x[i] for i in range(a)) for a in range(n)] for b in range(n)]", "x[n]", False),
        ("sum(x[i, j] for i in range(n) for j in range(m) if i < j)", "x[n,m]", False),
        (lambda x: x.cumsum().cumsum() / 3.0, "x[n]", False),
    ],
)
def test_exact_positions_are_told_from_order(slow, declared, depends):
    request = Request(slow, inputs=[declared]) if isinstance(slow, str) else Request(function=slow, inputs=[declared])
    assert (
        depends_on_spacing(request.open(None, 0, Budget(), method="search").target, MAX_RELATIONS, Budget()) == depends
    )


def test_a_scalar_input_has_no_positions():
    slow = Request("p * sum(x[i] * x[j] for i in range(n) for j in range(i))", inputs=["p", "x[n]"])
    assert not depends_on_spacing(slow.open(None, 0, Budget()).target, MAX_RELATIONS, Budget())


def test_a_shift_that_the_grammar_lacks_is_a_miss_that_says_so():
    with pytest.raises(NotFound, match="exact positions") as caught:
        identity_search.find("sum(x[i] * x[i + 1] for i in range(n - 1))", ["x[n]"], grammar="paper")
    assert caught.value.reason == "grammar"
