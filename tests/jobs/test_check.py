import ast
import json
import random
import re
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner
from oracle import brute_force, random_inputs
from programs import multiplied_out

from identity_search.cli.main import main
from identity_search.emit.formats import render
from identity_search.ir.signature import Signature

KERNELS = ["K[n,n] symmetric hollow", "L[n,n] symmetric hollow"]
HSIC = "mean(K[i, j] * (L[i, j] + L[q, r] - 2 * L[i, q]) for i, j, q, r in permutations(range(n), 4))"
FAST_HSIC = "(trace(K @ L) + sum(K) * sum(L) / ((n - 1) * (n - 2)) - 2 * sum(K @ L) / (n - 2)) / (n * (n - 3))"
IDENTITIES = [
    (HSIC, FAST_HSIC, KERNELS),
    ("sum((v @ x)**3 for v in binary(n))", "2**(n - 3) * (sum(x)**3 + 3 * sum(x) * sum(x**2))", ["x[n]"]),
    (
        "sum(F[i, j] * G[j, l] for i, j, l in permutations(range(n), 3))",
        "sum(F @ G) - diag(F) @ sum(G, axis=1) - sum(F @ diag(G)) - sum(F * G.T) + 2 * trace(F * G)",
        ["F[n,n]", "G[n,n]"],
    ),
    (
        "mean((z @ F @ z) * (z @ G @ z) for z in signs(n))",
        "trace(F) * trace(G) + sum(F * G) + sum(F * G.T) - 2 * trace(F * G)",
        ["F[n,n]", "G[n,n]"],
    ),
    (
        "[sum(A[i, j] * A[j, l] for j, l in permutations(range(n), 2) if i not in (j, l)) for i in range(n)]",
        "sum(A @ A, axis=1) - 1 * sum(A * A.T, axis=1)",
        ["A[n,n] hollow binary"],
    ),
    (  # the order matters
        "sum(F[i, j] * (x[i] - x[j])**2 for i, j in combinations(range(n), 2))",
        "sum(sum(F.T[j, i] * (x[i]**2 - 2 * x[i] * x[j] + x[j]**2) for i in range(j)) for j in range(n))",
        ["F[n,n]", "x[n]"],
    ),
]
FUNCTIONS = """
import numpy as np

def pairs(x):
    return sum(x[i] * x[j] for i in range(len(x)) for j in range(i))

def pairs_in_floats(x):
    return (float(np.sum(x)) ** 2 - float(np.sum(x * x))) / 2

def pairs_of_six(x):
    return pairs(x[:6])

def pairs_but_for_long_inputs(x):
    return (x.sum() ** 2 - (x * x).sum()) / 2 + (x[0] if len(x) > 150 else 0)
"""
PAIRS = "(sum(x)**2 - x @ x) / 2"


def run(*arguments, inputs=()):
    result = CliRunner().invoke(main, [*map(str, arguments), *(word for each in inputs for word in ("-i", each))])
    assert result.exception is None or isinstance(result.exception, SystemExit), result.exception
    return result


def assert_counterexample_is_true(output, formulas, inputs):
    signature = Signature.parse(inputs)
    values = {name: int(size) for name, size in re.findall(r"(\w+) = (\d+)", output.splitlines()[0])}
    for declared in signature.inputs:
        array = np.array(ast.literal_eval(re.search(rf"^  {declared.name} = (.*)", output, re.M)[1]), dtype=object)
        assert not declared.symmetric or (array == array.T).all()
        assert not declared.hollow or not array.diagonal().any()
        assert not declared.centered or not np.any(array.sum(axis=0))
        assert np.abs(array).max() <= (1 if declared.binary else 20)
        values[declared.name] = array[()]
    shown = re.findall(r"gives (\S+)(?: at entry (.*))?", output)
    assert shown[0][0] != shown[1][0]
    for formula, (value, entry) in zip(formulas, shown, strict=True):
        assert brute_force(formula, values)[tuple(ast.literal_eval(entry or "[]"))] == Fraction(value)


def mutants(formula):
    """Every way to change one weight, one sign or one transpose."""
    changes = [
        (r"(?<![*=\d])\d+", lambda text: str(int(text) + 1)),
        (r" [-+] ", lambda text: " - " if text == " + " else " + "),
        (r"\b[A-Z](?:\.T)?", lambda text: text[0] if len(text) > 1 else f"{text}.T"),
    ]
    for pattern, change in changes:
        for match in re.finditer(pattern, formula):
            yield formula[: match.start()] + change(match[0]) + formula[match.end() :]


@pytest.mark.parametrize(("slow", "fast", "inputs"), IDENTITIES)
def test_a_changed_identity_is_rejected_exactly_when_brute_force_rejects_it(slow, fast, inputs):
    rng = random.Random(0)
    samples = [random_inputs(Signature.parse(inputs), (size,), rng) for size in (5, 5, 6)]
    truth = [brute_force(slow, values) for values in samples]
    changed = list(mutants(fast))
    rejected = 0
    for candidate in [fast, *rng.sample(changed, min(len(changed), 12))]:
        is_true = all(map(np.array_equal, truth, (brute_force(candidate, values) for values in samples)))
        result = run("check", slow, candidate, inputs=inputs)
        assert result.exit_code == (0 if is_true else 1), candidate
        if not is_true:
            assert_counterexample_is_true(result.output, (slow, candidate), inputs)
            rejected += 1
    assert rejected >= 3
    assert run("check", slow, fast, inputs=inputs).exit_code == 0


@pytest.mark.parametrize(
    ("formula", "size"),
    [
        ("sum(x[i] for i in range(n) if i < 6)", 7),
        ("sum(x) + sum(prod(x[i] for i in S) for S in combinations(range(n), 7))", 7),
        ("sum(x) * (1 + comb(n - 1, 6))", 7),
        ("sum(x[i] for i in range(n) if n <= 6)", 7),
        ("sum(x[i % 6] for i in range(n))", 7),
        ("sum(x) + sum(prod(x[i] for i in S) for S in combinations(range(n), 20))", 20),
        ("sum(x) * (1 + comb(n - 1, 120))", 121),
        ("sum(x[i] for i in range(n) if i < 500)", 501),
        ("sum(x[i] for i in range(n) if n != 2000)", 2000),
        ("sum(x[i] / (n - 1) for i, j in permutations(range(n), 2))", 1),
    ],
)
def test_a_formula_that_is_right_at_some_sizes_only_is_rejected_at_the_first_other(formula, size):
    result = run("check", "sum(x)", formula, inputs=["x[n]"])
    assert result.exit_code == 1
    assert result.output.startswith(f"Different at n = {size}.")
    if size <= 20:
        assert_counterexample_is_true(result.output, ("sum(x)", formula), ["x[n]"])
    else:
        assert len(result.output.split("Terms")[0]) < 300


@pytest.mark.parametrize(
    ("arguments", "inputs", "status", "phrases"),
    [
        (["trace(A @ B)", "sum(A * B.T)"], ["A[n,m]", "B[m,n]"], 0, ["proved for all sizes"]),
        ([HSIC, FAST_HSIC], KERNELS, 0, ["proved for n ≥ 4"]),
        (IDENTITIES[-1][:2], IDENTITIES[-1][2], 0, ["proved for all sizes", "n from 1 to"]),
        (["sum(x**k)", "x @ x", "--k", 2], ["x[n]"], 0, ["proved"]),
        (["-sum(x[i] for i in range(n))", "sum(-x)"], ["x[n]"], 0, ["proved"]),
        (["-inv(A)", "inv(A) * -1"], ["A[n,n]"], 0, ["proved"]),
        (["sum([a for a in x] + [a for a in x])", "2 * sum(x)"], ["x[n]"], 0, ["proved"]),
        (["sum(x[j] for j in range(14))", " + ".join(f"x[{j}]" for j in range(14))], ["x[n]"], 0, ["proved"]),
        (["p * p", "p"], ["p binary"], 0, ["proved"]),
        (["p * p", "p"], ["p"], 1, ["Counterexample"]),
        (["sum(x)", "sum(x) * (n - 1) / (n - 1)"], ["x[n]"], 0, ["n ≥ 2", "the second formula has none"]),
        (["A @ A", "sum(A @ A)"], ["A[n,n]"], 1, ["shape [n,n]"]),
        (["trace(A @ A)", "sum(A * A)"], ["A[n,n]"], 1, ["n = 2", "Terms that differ", "A[i,j]·A[j,i]"]),
        (["sum(x**3)", "sum(x**3) + (x @ x)**2"], ["x[n] centered"], 1, ["n = 2"]),
        (["sum(x)"], ["x[n]"], 2, ["two formulas"]),
        (["sum(x)", "sum(x)", "--python", "f.py:f"], ["x[n]"], 2, ["two formulas"]),
        (["sum(x)", "sum(x)"], [], 2, ["-i"]),
        (["sum(x)", "sum(y)"], ["x[n]"], 2, ["y is not declared"]),
        (["sum(x)", "sum(x)", "--k", 2], ["x[n]"], 2, ["--k"]),
        (["sum(x)", "sum(x[i + 1] for i in range(n))"], ["x[n]"], 2, ["the second formula has no value"]),
        (["sum(a < b for a in x for b in x)", "n * (n - 1) / 2"], ["x[n]"], 1, ["n = 2", "x = [0, 0]"]),
        (["sum(x * (x != 7))", "sum(x)"], ["x[n]"], 1, ["the first formula gives 0", "the second formula gives 7"]),
        (["sum(x >= 0.1)", "sum(x > 0.1)"], ["x[n]"], 1, ["1/10"]),
        (["sum(clip(x, -1e7, 1e7))", "sum(x)"], ["x[n]"], 1, ["10000001"]),
        (["sum(sqrt(x**2))", "sum(x)"], ["x[n]"], 1, ["x = [-1]"]),
        (["sum(exp(x))", "sum(exp(x)) * (1 + 1e-30)"], ["x[n]"], 1, ["they differ by -1e-30"]),
        (["vdot(z, z)", "z @ z"], ["z[n] complex"], 1, ["z = [1j]", "gives -1"]),
        (["sum(x[:w])", "sum(x[:w]) + (w == 0)"], ["x[n]", "w integer"], 1, ["n = 1, w = 0"]),
        (["sum(x) * (1 + comb(n // 2, 70))", "sum(x)"], ["x[n]"], 1, ["n = 140."]),
        (["sum(x) * (n > 20000)", "0"], ["x[n]"], 1, ["n = 20001.", "x = zeros((20001,)), but for"]),
        (["sum(exp(a - b) for a in x for b in x)", "sum(exp(x)) * sum(exp(-x))"], ["x[n]"], 0, ["Equal: proved"]),
        (["sum(sqrt(x)**2)", "sum(x)"], ["x[n]"], 0, ["for some inputs", "the first formula has none"]),
        (["tanh(p)", "sinh(p) / cosh(p)"], ["p"], 0, ["checked, not proved", "256 bits"]),
        (["log(-1 - p**2)", "0"], ["p"], 2, ["the first formula has no value"]),
        (["missing.json"], [], 2, ["cannot read"]),
        (["missing.json"], ["x[n]"], 2, ["its own inputs"]),
        (["sum(x)", "sum(x)", "--timeout", 1e-6], ["x[n]"], 1, ["Undecided", "time"]),
    ],
)
def test_what_check_says(arguments, inputs, status, phrases):
    result = run("check", *arguments, inputs=inputs)
    assert result.exit_code == status
    assert all(phrase in " ".join(result.output.split()) for phrase in phrases), result.output


def test_a_difference_on_one_binary_input_in_thousands_is_found():
    formulas = ("sum(prod(A[i, j] for i, j in permutations(S, 2)) for S in combinations(range(n), 6))", "0")
    result = run("check", *formulas, inputs=["A[n,n] symmetric hollow binary"])
    assert result.output.startswith("Different at n = 6.")
    assert_counterexample_is_true(result.output, formulas, ["A[n,n] symmetric hollow binary"])


def test_a_difference_on_few_sparse_graphs_is_found():
    paths = "(1 - A[p[0], p[2]]) * (1 - A[p[1], p[3]]) * (1 - A[p[0], p[3]])"
    paths += " * A[p[0], p[1]] * A[p[1], p[2]] * A[p[2], p[3]]"
    rare = f"sum({paths} * A[p[3], p[4]] * (1 - A[p[0], p[4]]) * A[p[4], p[1]] for p in combinations(range(n), 5))"
    result = run("check", rare, "0", inputs=["A[n,n] symmetric hollow binary"])
    assert result.output.startswith("Different at n = 5.")
    assert_counterexample_is_true(result.output, (rare, "0"), ["A[n,n] symmetric hollow binary"])


@pytest.fixture
def functions(tmp_path):
    path = tmp_path / "slow.py"
    path.write_text(FUNCTIONS)
    return path


@pytest.mark.parametrize(
    ("formula", "name", "start"),
    [
        (PAIRS, "pairs", "Equal: proved"),
        (PAIRS, "pairs_in_floats", "Equal: proved"),
        ("(sum(x)**2 + x @ x) / 2", "pairs", "Different at n = 1."),
        ("sum(x)**2 / 2 - x @ x / 3", "pairs_in_floats", "Different at n = 1."),
        (PAIRS, "pairs_of_six", "Different at n = 7."),
        (PAIRS, "pairs_but_for_long_inputs", "Different at n = 151."),
    ],
)
def test_a_formula_against_a_function(functions, formula, name, start):
    result = run("check", formula, "--python", f"{functions}:{name}", inputs=["x[n]"])
    assert result.output.startswith(start)
    assert result.exit_code == start.startswith("Different")
    if start == "Different at n = 1.":
        assert_counterexample_is_true(result.output, (PAIRS, formula), ["x[n]"])


def test_a_saved_result_is_recomputed_and_not_trusted(tmp_path):
    path = tmp_path / "result.json"
    assert run("find", HSIC, "--method", "derive", "--out", path, "--format", "json", inputs=KERNELS).exit_code == 0
    saved = path.read_text(encoding="utf-8")

    def check_after(change):
        table = json.loads(saved)
        change(table)
        path.write_text(json.dumps(table))
        return run("check", path)

    assert check_after(lambda table: table.update(evidence="checked")).output.startswith("Equal: proved for n ≥ 4")
    for change in (
        lambda table: table["terms"].pop(),
        lambda table: table["terms"].append(table["terms"][0]),
        lambda table: table["terms"][1]["weight"][0]["top"][0].update(times="7"),
        lambda table: table["source"].update(text=HSIC.replace("- 2", "+ 2")),
        lambda table: table.update(inputs=["K[n,n] symmetric", "L[n,n] symmetric"]),
    ):
        result = check_after(change)
        assert (result.exit_code, "Counterexample" in result.output) == (1, True)


@pytest.mark.parametrize(
    ("formula", "inputs", "options"),
    [
        ("sum(x[i] < x[l] < x[j] for i, j, l in combinations(range(n), 3))", ["x[n]"], ["--seed", 5]),
        ("sum(abs(Z - outer(x, c))**2)", ["Z[n,n] complex sparse", "x[n]", "c[n]"], ["--size", "Z=300000"]),
        ("sum(x) * (n > 200)", ["x[n]"], []),
    ],
)
def test_a_saved_result_is_proved_wherever_find_proved_it(formula, inputs, options, tmp_path):
    assert "proved for all" in run("find", formula, *options, "--out", tmp_path / "result.json", inputs=inputs).output
    assert run("check", tmp_path / "result.json").output.startswith("Equal: proved for all sizes")


def test_a_result_that_claims_too_small_a_size_is_rejected(tmp_path):
    path = tmp_path / "result.json"
    formula = "sum(x[i] / (n - 1) for i, j in permutations(range(n), 2))"
    run("find", formula, "--method", "derive", "--out", path, "--format", "json", inputs=["x[n]"])
    assert run("check", path).exit_code == 0
    path.write_text(json.dumps(json.loads(path.read_text(encoding="utf-8")) | {"minimum": {"n": 1}}))
    assert run("check", path).output.startswith("Different at n = 1.")


@pytest.mark.parametrize("least", [40, 10**6, 10**400], ids=["40", "a million", "beyond floats"])
def test_a_result_may_claim_a_large_size(tmp_path, least):
    path = tmp_path / "result.json"
    run("find", "sum(x) * sum(x**2)", "--method", "derive", "--out", path, inputs=["x[n]"])
    path.write_text(json.dumps(json.loads(path.read_text(encoding="utf-8")) | {"minimum": {"n": least}}))
    assert run("check", path).output.startswith(f"Equal: proved for n ≥ {least}")


def test_the_program_of_a_result_has_to_be_right_as_well_as_its_terms(tmp_path):
    path = tmp_path / "result.json"
    right, wrong = (multiplied_out(text, ["x[n]"]) for text in ("sum(x)**2 - x @ x", "sum(x)**2 + x @ x"))
    path.write_text(render(replace(right, program=wrong.program), "json"), encoding="utf-8")
    result = run("check", path)
    assert (result.exit_code, "the result's program gives 2" in result.output) == (1, True)


def test_a_result_never_runs_the_file_that_it_names(tmp_path, functions):
    path, trace = tmp_path / "result.json", tmp_path / "ran"
    read = tmp_path / "read.json"
    run("find", "--python", f"{functions}:pairs", "--out", path, "--method", "search", inputs=["x[n]"])
    run("find", "--python", f"{functions}:pairs", "--out", read, "--method", "derive", inputs=["x[n]"])
    functions.write_text(f"{FUNCTIONS}\nopen({str(trace)!r}, 'w').close()")
    assert run("check", read).output.startswith("Equal: proved")
    result = run("check", path)
    assert (result.exit_code, "--python" in result.output, trace.exists()) == (2, True, False)
    assert run("check", path, "--python", f"{functions}:pairs").exit_code == 0
    assert trace.exists()
    assert run("check", path, "--python", f"{functions}:pairs_of_six").exit_code == 1
