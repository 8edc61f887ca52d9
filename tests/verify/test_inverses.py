"""Identities of inverses are proved, and what is nearly one is not."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from click.testing import CliRunner
from inverse_identities import IDENTITIES, INPUTS, LIMITS
from tampering import tampered_programs

import identity_search
from identity_search.algebra.normal_form import PROOF_EFFORT
from identity_search.budget import Budget
from identity_search.cli.main import main
from identity_search.ir.meaning import meaning
from identity_search.ir.signature import Signature, extents
from identity_search.ir.target import Undefined
from identity_search.jobs import check
from identity_search.read.lower import lower
from identity_search.verify.oracles.reference import reference_value
from identity_search.verify.precise.number import is_same, precise
from identity_search.verify.proof.inverses.equality import prove_with_inverses
from identity_search.verify.proof.prove import prove_result

SIGNATURE = Signature.parse(INPUTS)


def is_proved(first, second):
    return any(prove_with_inverses(lower(first, SIGNATURE), lower(second, SIGNATURE), Budget(), PROOF_EFFORT))


def agreements(first, second, sizes, largest, count):
    """On random whole numbers, for each sample at which both have a value."""
    formulas, rng = [lower(text, SIGNATURE) for text in (first, second)], np.random.default_rng(0)
    for own, _ in product(sizes, range(count)):
        inputs = []
        for each in SIGNATURE.inputs:
            real, imaginary = rng.integers(-largest, largest + 1, (2, *extents(each.shape, own)))
            value = real + 1j * imaginary if each.complex else real + real.T if each.symmetric else real
            inputs.append(precise(value % 2 if each.binary else value))
        try:
            values = [reference_value(each, inputs, own, Budget()).ravel() for each in formulas]
        except Undefined:
            continue
        if all(entry.is_finite for value in values for entry in value):
            yield all(map(is_same, *values))


@pytest.mark.parametrize("name", IDENTITIES)
def test_an_identity_is_proved_and_its_near_misses_are_not(name):
    first, second, changes = IDENTITIES[name]
    assert is_proved(*(first, second)[:: 1 if len(name) % 2 else -1])
    assert set(agreements(first, second, [(3, 2, 1), (2, 3, 1)], 9, 1)) == {True}
    for change in changes:
        wrong = second.replace(*change)
        assert not all(agreements(first, wrong, [(3, 2, 1), (2, 3, 1)], 9, 2))
        assert not is_proved(first, wrong)


@pytest.mark.parametrize(("first", "second"), LIMITS)
def test_what_fails_only_at_the_edges_is_not_proved(first, second):
    assert not all(agreements(first, second, [(1, 2, 2), (2, 1, 2)], 1, 12))
    assert not is_proved(first, second)


def test_a_proof_through_a_further_inverse_holds_where_that_is_singular():
    """Neither side inverts A, and the proof does."""
    pair = "det(A @ B + A @ U @ V)", "det(A) * det(B + U @ V)"
    assert is_proved(*pair)
    assert set(agreements(*pair, [(1, 1, 1), (2, 1, 1)], 1, 10)) == {True}


def checked(*arguments):
    return CliRunner().invoke(main, ["check", *map(str, arguments)])


def test_check_states_the_condition_and_gives_a_counterexample():
    first, second = "inv(A + outer(x, x))", "inv(A) - outer(solve(A, x), x @ inv(A)) / (1 + x @ solve(A, x))"
    inputs = ["-i", "A[n,n]", "-i", "x[n]"]
    assert checked(first, second, *inputs).stdout.startswith(
        "Equal: proved for all sizes, wherever the inverses exist."
    )
    wrong = checked(first, second.replace("1 +", "2 +"), *inputs)
    assert (wrong.exit_code, wrong.stdout.splitlines()[0]) == (1, "Different at n = 1.")
    assert "nan" not in wrong.stdout


@pytest.fixture(scope="module")
def result():
    text = "2 * y @ solve(diag(d) + outer(x, x), y)"
    found = identity_search.find(text, ["x[n]", "y[n]", "d[n]"], method="derive")
    assert any(repair.pivots for repair in found._answer.repairs)
    return found


def verdict_on(answer, monkeypatch):
    monkeypatch.setattr(check, "load", lambda _: answer)
    return check.compare_result(None, None, 0, Budget())


def test_a_saved_result_is_proved_although_some_samples_have_a_singular_pivot(result, tmp_path):
    result.save(tmp_path / "result.json")
    output = checked(tmp_path / "result.json").stdout
    assert output.startswith("Equal: proved for all sizes, wherever the inverses exist.")
    assert "the result has none" not in " ".join(output.split())


def wrong_programs(program, signature):
    """A change that leaves the value as it was, such as b + a for a + b, does not count."""
    inputs = [precise(np.array(each)) for each in ([1, 2, 3], [2, -1, 5], [3, 7, 11])]

    def value(tree):
        return reference_value(meaning(tree, signature), inputs, (3,), Budget()).item()

    return [each for each in tampered_programs(program) if not is_same(value(program), value(each))]


def test_a_result_needs_its_safe_route(result, monkeypatch):
    answer = result._answer
    bare = verdict_on(replace(answer, repairs=()), monkeypatch)
    assert bare.witness.is_undefined
    assert 0 in bare.witness.inputs[2]
    [repair] = [each for each in answer.repairs if each.pivots]
    wrong = repair._replace(typed=wrong_programs(repair.typed, answer.signature)[0])
    verdict = verdict_on(replace(answer, repairs=(wrong,)), monkeypatch)
    assert (verdict.different, verdict.names[1]) == (True, "the result's safe route")


def test_a_tampered_program_is_not_proved(result):
    answer = result._answer
    formula, total = lower(answer.source.text, answer.signature), check._sum_of_terms(answer)
    wrong = [replace(answer, program=each) for each in wrong_programs(answer.program, answer.signature)[::3]]
    assert len(wrong) >= 3
    assert not any(prove_result(formula, each, total, Budget()).holds for each in wrong)
