"""Search and derivation are independent routes, and have to arrive at the same exact values."""

import json
import random
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner
from oracle import arguments_of, random_inputs

from identity_search.cli.main import main
from identity_search.emit.numpy import compile_export
from identity_search.store.result_file import load

GRAPH = "A[n,n] symmetric hollow binary"
KERNELS = ["K[n,n] symmetric hollow", "L[n,n] symmetric hollow"]
FAMILIES = [("rbm1", 6), ("rbm2", 4), ("sym", 6), ("sum_aat", 5), ("sum_ab", 4), ("sum_a2at", 4)]
FORMULAS = [
    ("diag(X @ S @ X.T)", ["X[n,d]", "S[d,d]"]),
    ("(eye(n) - 1 / n) @ K @ (eye(n) - 1 / n)", ["K[n,n]"]),
    ("sum(sum((X[i] - X[j])**2) for i in range(n) for j in range(i))", ["X[n,d]"]),
    ("mean(K[i, j] * (L[i, j] + L[q, r] - 2 * L[i, q]) for i, j, q, r in permutations(range(n), 4))", KERNELS),
    ("sum(A[i, j] * A[j, q] * A[q, r] * A[r, i] for i, j, q, r in permutations(range(n), 4)) / 8", [GRAPH]),
    ("[sum(A[i, j] * A[i, q] for j, q in combinations(range(n), 2)) for i in range(n)]", [GRAPH]),
    ("mean((z @ A @ z - trace(A))**2 for z in signs(n))", ["A[n,n] symmetric"]),
    ("mean(x[i] * x[j] * x[q] for i, j, q in combinations(range(n), 3))", ["x[n] centered"]),
]


def declared(formula, inputs):
    return [formula, *(word for each in inputs for word in ("-i", each))]


def find(request, *options):
    return CliRunner().invoke(main, ["find", *request, "--format", "json", *map(str, options)])


@pytest.mark.parametrize(
    "given", [["--target", name, "--k", str(k)] for name, k in FAMILIES] + [declared(*each) for each in FORMULAS]
)
def test_search_and_derivation_agree_and_are_proved(given, tmp_path):
    forms = []
    for method in ("search", "derive"):
        result = find(given, "--method", method, "--out", tmp_path / "result.json")
        assert result.exit_code == 0, result.output
        answer = load(tmp_path / "result.json")
        assert (answer.method, answer.evidence) == (method, "proved")
        values = random_inputs(answer.signature, (7, 4)[: len(answer.minimum)], random.Random(0))
        exact = (argument * Fraction(1) for argument in arguments_of(answer.signature, values))
        forms.append((np.array(compile_export(answer)(*exact)).tolist(), answer.minimum))
    assert forms[0] == forms[1]


@pytest.mark.parametrize("method", ["search", "derive"])
def test_a_sum_in_which_order_matters_is_proved(method):
    given = declared("sum(x[i] * y[j] for i, j in combinations(range(n), 2))", ["x[n]", "y[n]"])
    assert json.loads(find(given, "--method", method).stdout)["evidence"] == "proved"


def test_a_target_beyond_the_grammar_is_refused_with_the_term():
    result = find(["--target", "rbm2", "--k", "4"], "--grammar", "quadratic")
    assert result.exit_code == 1
    assert "quadratic cannot express" in result.stderr
    assert result.stderr.count("A[") == 4
