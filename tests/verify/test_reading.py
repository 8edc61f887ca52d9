"""A function is read, compared with its calls, and known by its values if either fails."""

import itertools
import json
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
from click.testing import CliRunner

import identity_search
from identity_search import BadInput
from identity_search.budget import Budget
from identity_search.cli.main import main
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower
from identity_search.read.source.function import Unreadable
from identity_search.verify import reading as confirmation

X = np.array([3, -1, 4, 1, 5]) * Fraction(1)


def pairs(x):
    total = 0
    for i in range(len(x)):
        for j in range(i):
            total += x[i] * x[j]
    return total


def pairs_by_while(x):
    total, rest = 0, list(x)
    while rest:
        total += rest.pop() * sum(rest)
    return total


def gaps_by_while(x):
    total, i = 0, 0
    while i < len(x):
        total += abs(x - x[i]).sum()
        i += 1
    return total


def source_of(identity):
    return json.loads(identity.to_json())["source"]


def confirmed(function, *inputs):
    return confirmation.confirmed_reading(function, Signature.parse(inputs), None, 0, Budget())


@pytest.mark.parametrize("method", ["auto", "derive"])
def test_a_function_that_is_read_is_proved_and_has_a_cost_as_written(method):
    identity = identity_search.find(pairs, ["x[n]"], method=method)
    assert (identity.evidence, identity(X)) == ("proved", pairs(X))
    assert "O(n) instead of O(n²)" in str(identity)
    assert identity_search.check(source_of(identity)["reading"], "(sum(x)**2 - x @ x) / 2", ["x[n]"])


@pytest.mark.parametrize("options", [{"method": "search"}, {"scorer": "naive"}])
def test_the_search_uses_values_only(options):
    identity = identity_search.find(pairs, ["x[n]"], **options)
    assert (identity.evidence, source_of(identity)["reading"], identity(X)) == ("checked", None, pairs(X))


def test_a_saved_result_is_checked_without_the_file(tmp_path):
    identity_search.find(pairs, ["x[n]"]).save(tmp_path / "pairs.json")
    assert CliRunner().invoke(main, ["check", str(tmp_path / "pairs.json")]).stdout.startswith("Equal: proved")


def test_what_cannot_be_read_is_known_by_its_values_and_says_so():
    identity = identity_search.find(pairs_by_while, ["x[n]"])
    assert (identity.evidence, identity(X)) == ("checked", pairs(X))
    assert "could not be read" in str(identity)


def test_a_function_without_source_is_known_by_its_values():
    assert identity_search.find(eval("lambda x: x.sum() ** 2"), ["x[n]"])(X) == 144


@pytest.mark.parametrize(("method", "ending"), [("auto", "not a polynomial"), ("derive", "--method search")])
def test_a_refusal_points_at_the_line(method, ending):
    line = gaps_by_while.__code__.co_firstlineno + 2
    with pytest.raises(BadInput, match=rf"(?s)test_reading.py, line {line}: while i < len\(x\): .*{ending}"):
        identity_search.find(gaps_by_while, ["x[n]"], method=method)


@pytest.mark.parametrize(
    ("function", "misread"),
    [
        (pairs, "sum(x[i] * x[j] for i in range(n) for j in range(i + 1))"),
        (lambda x: (x[:, None] >= x).sum() - len(x), "sum(a > b for a in x for b in x)"),
        (lambda x: (x >= 1).sum(), "sum(x > 1)"),
        (lambda x: x[x != 0].size, "n + 0 * sum(x)"),
        (lambda x: abs(x).sum(), "sum(x)"),
        (lambda x: x[:12].sum(), "sum(x)"),
        (lambda x: x.sum() * (len(x) > 1), "sum(x)"),
        (lambda x: np.log(x).sum(), "sum(log2(x))"),
        (lambda x: x, "sum(x)"),
    ],
)
def test_a_wrong_reading_is_caught_by_calls(function, misread, monkeypatch):
    monkeypatch.setattr(confirmation, "read_function", lambda _, signature, **__: lower(misread, signature))
    with pytest.raises(Unreadable, match="its source reads as"):
        confirmed(function, "x[n]")


def test_after_a_wrong_reading_the_answer_comes_from_values(monkeypatch):
    monkeypatch.setattr(confirmation, "read_function", lambda _, signature, **__: lower("sum(x)**2", signature))
    identity = identity_search.find(pairs, ["x[n]"])
    assert (identity.evidence, identity(X)) == ("checked", pairs(X))


@pytest.mark.parametrize(
    ("function", "inputs"),
    [
        (lambda X: np.linalg.inv(X.T @ X), ["X[n,d]"]),
        (lambda X: np.linalg.pinv(X), ["X[n,d]"]),
        (lambda x: sum(0.1 * a + 0.2 * b > 0.3 for a in x for b in x), ["x[n]"]),
        (lambda x: np.log(x) + np.sqrt(x - 1), ["x[n]"]),
        (lambda x, w: np.array([x[i : i + w].sum() for i in range(len(x) - w + 1)]), ["x[n]", "w integer"]),
        (lambda z: np.vdot(z, z), ["z[n] complex"]),
        (lambda a, b: (a & b).sum(), ["a[n] binary", "b[n] binary"]),
    ],
)
def test_rounding_and_missing_values_do_not_pass_for_a_wrong_reading(function, inputs):
    assert len(confirmed(function, *inputs).formulas) == 1


def test_values_may_show_a_polynomial_that_the_text_hides():
    def extremes(x):
        return sum(
            max(a, b, c) * min(a, b, c) * (a + b + c - max(a, b, c) - min(a, b, c)) for a in x for b in x for c in x
        )

    identity = identity_search.find(extremes, ["x[n]"])
    assert (identity.cost, identity(X)) == ("O(n)", extremes(X))


def test_values_do_not_overrule_a_branch_that_the_text_shows():
    def thin_slab(x):
        x = np.asarray(x, dtype=float)
        return sum(a * b * (abs(a * b + a - b - 7.25) > 1e-3) for a in x for b in x)

    def long_inputs(x):
        if len(x) > 200_000:
            return 0.0
        return sum(max(a * b + a, a * a * b + b) + min(a * b + a, a * a * b + b) for a in x for b in x)

    inside = np.array([4.125, 1.0])
    assert identity_search.find(thin_slab, ["x[n]"])(inside) == pytest.approx(thin_slab(inside))
    assert identity_search.find(long_inputs, ["x[n]"]).evidence == "proved"


def test_several_results_give_one_identity(tmp_path):
    def moments(x):
        return pairs(x), [sum(a * b for b in x) for a in x]

    identity_search.find(moments, ["x[n]"], checkpoint=tmp_path / "run").save(tmp_path / "both.json")
    resumed = identity_search.find(moments, ["x[n]"], checkpoint=tmp_path / "run")
    for identity in (identity_search.load(tmp_path / "both.json"), resumed):
        total, each = identity(X)
        assert (total, list(each), identity.evidence) == (*moments(X), "proved")
    assert resumed.to_numpy().partition("def fast")[2].partition("\ndef ")[0].count("x.sum()") == 1


@pytest.mark.parametrize(("method", "evidence"), [("auto", "proved"), ("search", "checked")])
def test_a_torch_function_is_called_with_tensors(method, evidence):
    torch = pytest.importorskip("torch")

    def spread(x: torch.Tensor):
        return x.var()

    def off_diagonal(x):
        return (torch.outer(x, x) @ (1 - torch.eye(len(x)))).sum()

    x = torch.tensor([3.0, -1, 4, 1, 5])
    for function in (spread, off_diagonal):
        identity = identity_search.find(function, ["x[n]"], method=method)
        assert identity.evidence == evidence
        assert torch.allclose(identity(x), function(x))


def test_a_function_is_called_with_the_containers_of_its_example():
    A = scipy.sparse.csr_matrix([[1.0, 2], [0, 3]])
    assert identity_search.find(lambda A: (A * A).sum(), example=A)(A) == pytest.approx(18)
    assert identity_search.find(lambda x: sum(x + x) + len(x * 2), example=([1.0, 2],))([1, 2]) == 10


@pytest.mark.parametrize(
    ("first", "second", "evidence"),
    [
        (pairs, "(sum(x)**2 - x @ x) / 2", "proved"),
        (pairs, lambda x: sum(a * b for a, b in itertools.combinations(x, 2)), "proved"),
        ("(sum(x)**2 - x @ x) / 2", pairs_by_while, "checked"),
        (pairs_by_while, pairs_by_while, "checked"),
        (pairs, "sum(x)**2 / 2", None),
        (lambda x: (x.sum(), x @ x), lambda x: (x.sum(), x.sum() ** 2), None),
    ],
)
def test_check_takes_formulas_and_functions(first, second, evidence):
    verdict = identity_search.check(first, second, ["x[n]"])
    assert (bool(verdict), verdict.evidence) == (evidence is not None, evidence)
    assert ("Counterexample" in str(verdict)) == (evidence is None)
