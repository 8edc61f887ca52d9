"""Files that release 0.1.0 wrote, in data/v1, and a program written against it. Only the public interface is used.

The files are never written again: they stand for what users have on their disks.
"""

import json
import math
import shutil
from fractions import Fraction
from itertools import combinations, permutations, product

import numpy as np
import pytest
from click.testing import CliRunner
from paths import DATA

import identity_search
from identity_search.cli.main import main


def ordered(x, y, A):
    triples = sum(x[i] * y[j] * x[l] for i, j, l in combinations(range(len(x)), 3))
    return triples + sum(A[i, j] * x[j] for i in range(len(x)) for j in range(i))


def rbm1(x):
    return sum((np.array(v) @ x) ** 3 for v in product((0, 1), repeat=len(x)))


def triples(x):
    return sum(map(math.prod, combinations(x, 3)))


def taylor(x, y):
    return sum((a * b) ** power / math.factorial(power) for a in x for b in y for power in range(4))


# For each result: the slow side in plain Python, the shapes to try it at, its method and its evidence.
RESULTS = {
    "searched": (lambda A, B: (A @ B).sum(), [(4, 3), (3, 5)], "search", "proved"),
    "derived": (rbm1, [(5,)], "derive", "proved"),
    "vector": (lambda A: np.diag(A @ A @ A) / len(A), [(5, 5)], "search", "proved"),
    "matrix": (lambda X: ((X[:, None] - X) ** 2).sum(2), [(4, 3)], "derive", "proved"),
    "ordered": (ordered, [(5,), (5,), (5, 5)], "search", "checked"),
    "minimum": (lambda x: np.mean([a * b * c for a, b, c in permutations(x, 3)]), [(5,)], "search", "proved"),
    "grammar": (lambda A: (A @ A.T @ A).sum(), [(4, 3)], "search", "proved"),
    "function": (triples, [(5,)], "search", "checked"),
    "taylor": (taylor, [(4,), (3,)], "search", "proved"),
    "lopsided": (lambda Q, K, V: (Q @ K.T) @ V, [(5, 2), (5, 2), (5, 3)], "search", "proved"),
}
MARKS = {
    "text": "Inputs",
    "json": '"terms"',
    "latex": "\\",
    "sympy": "sympy",
    "numpy": "def fast(",
    "torch": "def fast(",
    "matlab": "= fast(",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The command, in a copy of the folder. It has to succeed."""
    shutil.copytree(DATA / "v1", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(*words):
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def fractions(*shapes):
    rng = np.random.default_rng(0)
    return [rng.integers(-9, 10, shape).astype(object) * Fraction(1, 3) for shape in shapes]


def case(name):
    slow, shapes, *_ = RESULTS[name]
    inputs = fractions(*shapes)
    if name == "vector":  # symmetric and hollow
        inputs = [np.triu(inputs[0], 1) + np.triu(inputs[0], 1).T]
    return inputs, slow(*inputs)


def fast_of(source):
    module = {}
    exec(source, module)
    return module["fast"]


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_gives_the_exact_value_also_once_saved_again(name, tmp_path):
    inputs, wanted = case(name)
    identity = identity_search.load(DATA / "v1" / f"{name}.json")
    identity.save(tmp_path / "again.json")
    for each in (identity, identity_search.load(tmp_path / "again.json")):
        assert np.array_equal(each(*inputs), wanted)
        assert (each.method, each.evidence) == RESULTS[name][2:]
        assert each.minimum_sizes["n"] == (3 if name == "minimum" else 1)


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_is_exported_in_every_format(name, run):
    exports = {form: run("export", f"{name}.json", "--format", form) for form in MARKS}
    assert [form for form, mark in MARKS.items() if mark not in exports[form]] == []
    inputs, wanted = case(name)
    floats = [array.astype(float) for array in inputs]
    assert np.allclose(fast_of(exports["numpy"])(*floats), np.asarray(wanted, float))
    assert identity_search.load(f"{name}.json").to_sympy().free_symbols


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_runs_in_torch(name):
    torch = pytest.importorskip("torch")
    inputs, wanted = case(name)
    fast = fast_of(identity_search.load(DATA / "v1" / f"{name}.json").to_torch())
    assert np.allclose(fast(*(torch.tensor(array.astype(float)) for array in inputs)), np.asarray(wanted, float))


def test_a_result_that_loses_digits_is_exported_with_a_warning(run):
    assert "Subtract the mean from X" in " ".join(run("export", "matrix.json").split())
    assert "Warning" not in run("export", "searched.json")


def test_a_result_is_drawn(run):
    assert "<svg" in run("export", "ordered.json", "--format", "svg")


def test_a_result_keeps_the_plan_for_its_typical_sizes(run):
    assert "O(n·d·e) instead of O(n²·d + n²·e)" in run("export", "lopsided.json")


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_passes_its_check(name, run):
    function = ["--python", "slow.py:triples"] if name == "function" else []
    assert "equal" in run("check", f"{name}.json", *function).lower()


def test_results_train_a_model(run):
    assert "Saved" in run("train", "searched.json", "grammar.json", "lopsided.json", "--out", "new.model")


@pytest.mark.parametrize(("scorer", "grammar"), [("ngram", None), ("rnn", DATA / "v1" / "grammar.toml")])
def test_a_model_leads_to_a_degree_that_it_has_not_seen(scorer, grammar):
    if scorer == "rnn":
        pytest.importorskip("torch")
    identity = identity_search.find(target="sum_aat", k=6, model=DATA / "v1" / f"{scorer}.model", grammar=grammar)
    [A] = fractions((3, 4))
    assert identity(A) == (A @ A.T @ A @ A.T @ A @ A.T).sum()
    assert json.loads(identity.to_json())["scorer"] == scorer


def test_a_target_file_is_solved_in_a_grammar_file():
    identity = identity_search.find(target=DATA / "v1" / "target.toml", k=2, grammar=DATA / "v1" / "grammar.toml")
    [x] = fractions((5,))
    assert identity(x) == sum((a - b) ** 4 for a in x for b in x)


@pytest.mark.parametrize(
    ("name", "words", "slow"),
    [
        ("formula", ["--target", "rbm1", "--k", "3"], [rbm1]),
        ("function", ["--python", "slow.py:triples", "-i", "x[n]"], [triples]),
        (
            "range",
            ["--target", "target.toml", "--k", "1..2"],
            [lambda x: ((x[:, None] - x) ** 2).sum(), lambda x: ((x[:, None] - x) ** 4).sum()],
        ),
    ],
)
def test_a_checkpoint_resumes(name, words, slow, run, tmp_path):
    run("find", *words, "--checkpoint", f"{name}.checkpoint", "--out", "found/")
    [x] = fractions((5,))
    for path, function in zip(sorted((tmp_path / "found").iterdir()), slow, strict=True):
        assert identity_search.load(path)(x) == function(x)
        assert json.loads(path.read_text(encoding="utf-8"))["stats"]["resumed_samples"] > 0


class OneAtATime:
    """The scorer of the released manual."""

    def encode(self, trees):
        return np.array([[tree.degree] for tree in trees])

    def score(self, rule, operands):
        smaller = np.minimum(operands[0], operands[-1])[:, 0]
        if str(rule) == "ij,j->i":
            return -5.0 * (smaller - 1)
        return np.full(len(smaller), -1.0 if len(operands) == 1 else -5.0)


class ChildrenFirst(OneAtATime):
    """Relies on the promised order, and on a tree's hash, rule, children and shape."""

    def __init__(self):
        self.seen = set()

    def encode(self, trees):
        for tree in trees:
            assert self.seen.issuperset(tree.children)
            assert bool(tree.children) == (tree.rule is not None)
            assert isinstance(tree.shape, tuple)
            self.seen.add(tree)
        return super().encode(trees)


@pytest.mark.parametrize("scorer", [OneAtATime, ChildrenFirst])
def test_a_users_own_scorer_reaches_a_high_degree(scorer):
    assert isinstance(scorer(), identity_search.Scorer)
    identity = identity_search.find(target="sum_aat", k=20, scorer=scorer())
    [A] = fractions((3, 4))
    assert identity(A) == np.linalg.matrix_power(A @ A.T, 10).sum()
    assert identity.method == "search"
