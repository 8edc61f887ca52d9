"""Files that earlier releases wrote, and a program written against the first. Only the public interface is used."""

import json
import pickle
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from paths import DATA
from released import RESULTS, discounted_returns, floats, fractions, gini, pairs, rbm1, triples

import identity_search
from identity_search.cli.main import main

MARKS = {
    "text": "Inputs",
    "json": '"terms"',
    "latex": "\\",
    "sympy": "sympy",
    "numpy": "def fast(",
    "torch": "def fast(",
    "matlab": "= fast(",
}
LEAST_N = {"v1/minimum": 3, "v2/arrangements": 3}
CHECKED_BY_VALUES = [
    *(name for name in RESULTS if name.startswith("v1/")),
    *("v2/discounted_returns", "v2/squared_displacement", "v2/several", "v2/function"),
]
"""The whole of `check` takes too long to run on all. Each one's proof is in test_proof.py."""
FUNCTIONS = {"v1/function": "v1/slow.py:triples", "v2/function": "v2/slow.py:unreadable"}


def run(*arguments):
    """The command has to succeed."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def enter_copy(tmp_path, monkeypatch):
    """For commands that write beside the files of a version."""

    def enter(version):
        shutil.copytree(DATA / version, tmp_path, dirs_exist_ok=True)
        monkeypatch.chdir(tmp_path)

    return enter


def path_of(name):
    return DATA / f"{name}.json"


def fast_of(source):
    module = {}
    exec(source, module)
    return module["fast"]


def assert_same(got, wanted, is_exact=False):
    for one, other in zip(got, wanted, strict=True) if isinstance(wanted, tuple) else [(got, wanted)]:
        assert np.shape(one) == np.shape(other)
        assert np.array_equal(one, other) if is_exact else np.allclose(floats(one), floats(other))


def test_every_stored_result_is_listed():
    assert set(DATA.glob("v*/*.json")) == set(map(path_of, RESULTS))


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_gives_the_right_value_also_once_saved_again(name, tmp_path):
    sample, identity = RESULTS[name], identity_search.load(path_of(name))
    identity.save(tmp_path / "again.json")
    for each in (identity, identity_search.load(tmp_path / "again.json")):
        assert_same(each(*sample.inputs()), sample.slow(*sample.inputs()), sample.is_exact)
        assert (each.method, each.evidence) == (sample.method, sample.evidence)
        assert each.minimum_sizes["n"] == LEAST_N.get(name, 1)


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_is_exported_in_every_format(name):
    exports = {form: run("export", path_of(name), "--format", form) for form in MARKS}
    assert [form for form, mark in MARKS.items() if mark not in exports[form]] == []
    inputs = RESULTS[name].inputs()
    assert_same(fast_of(exports["numpy"])(*map(floats, inputs)), RESULTS[name].slow(*inputs))
    assert identity_search.load(path_of(name)).to_sympy().free_symbols


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_runs_in_torch(name):
    torch = pytest.importorskip("torch")
    inputs = RESULTS[name].inputs()
    tensors = [each if isinstance(each, int) else torch.tensor(floats(each)) for each in inputs]
    got = fast_of(identity_search.load(path_of(name)).to_torch())(*tensors)
    arrays = tuple(each.numpy() for each in got) if isinstance(got, tuple) else got.numpy()
    assert_same(arrays, RESULTS[name].slow(*inputs))


@pytest.mark.parametrize("name", ["v1/matrix", "v2/distances"])
def test_a_released_result_keeps_its_digits(name):
    points = np.random.default_rng(0).normal(size=(30, 3))
    clusters = np.r_[points, points + 1e8]
    assert np.allclose(identity_search.load(path_of(name))(clusters), RESULTS[name].slow(clusters), rtol=1e-6, atol=0)


@pytest.mark.parametrize("name", ["v2/ranks", "v2/groups"])
def test_a_released_result_takes_a_nan_key(name):
    x, y = np.random.default_rng(0).normal(size=(2, 30))
    x[4] = np.nan
    np.testing.assert_allclose(identity_search.load(path_of(name))(x, y), RESULTS[name].slow(x, y))


@pytest.mark.parametrize("name", ["v1/ordered", "v2/subsets"])
def test_a_result_is_drawn(name):
    assert "<svg" in run("export", path_of(name), "--format", "svg")


def test_a_result_keeps_the_plan_for_its_typical_sizes():
    assert "O(n·d·e) instead of O(n²·d + n²·e)" in run("export", path_of("v1/lopsided"))


@pytest.mark.parametrize("name", CHECKED_BY_VALUES)
def test_a_result_passes_its_check(name):
    function = ["--python", DATA / FUNCTIONS[name]] if name in FUNCTIONS else []
    verdict = "Equal: proved" if RESULTS[name].evidence == "proved" else "Equal"
    assert verdict in run("check", path_of(name), *function)


def test_a_pickled_identity_opens():
    identity = pickle.loads((DATA / "v2" / "identity.pickle").read_bytes())
    inputs = fractions((6,), ())
    assert_same(identity(*inputs), discounted_returns(*inputs), is_exact=True)
    assert (identity.evidence, identity.cost) == ("proved", "O(n)")


def test_results_train_a_model(tmp_path):
    results = map(path_of, ["v1/searched", "v1/grammar", "v1/lopsided", "v2/subsets"])
    assert "Saved" in run("train", *results, "--out", tmp_path / "new.model")


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize(("scorer", "grammar"), [("ngram", None), ("rnn", DATA / "v1" / "grammar.toml")])
def test_a_model_leads_to_a_degree_that_it_has_not_seen(version, scorer, grammar):
    if scorer == "rnn":
        pytest.importorskip("torch")
    identity = identity_search.find(target="sum_aat", k=6, model=DATA / version / f"{scorer}.model", grammar=grammar)
    [A] = fractions((3, 4))
    assert identity(A) == (A @ A.T @ A @ A.T @ A @ A.T).sum()
    assert json.loads(identity.to_json())["scorer"] == scorer


def difference_powers(k):
    return lambda x: ((x[:, None] - x) ** k).sum()


@pytest.mark.parametrize(("version", "k", "slow"), [("v1", 2, difference_powers(4)), ("v2", 1, gini)])
def test_a_target_file_is_solved_in_a_grammar_file(version, k, slow):
    identity = identity_search.find(target=DATA / version / "target.toml", k=k, grammar=DATA / version / "grammar.toml")
    [x] = fractions((5,))
    assert identity(x) == slow(x)


@pytest.mark.parametrize(
    ("version", "name", "arguments", "slow"),
    [
        ("v1", "formula", ["--target", "rbm1", "--k", "3"], [rbm1]),
        ("v1", "function", ["--python", "slow.py:triples", "-i", "x[n]"], [triples]),
        ("v1", "range", ["--target", "target.toml", "--k", "1..2"], [difference_powers(2), difference_powers(4)]),
        ("v2", "finished", ["--target", "rbm1", "--k", "3"], [rbm1]),
        ("v2", "interrupted", ["--target", "rbm1", "--k", "3"], [rbm1]),
        ("v2", "function", ["--python", "slow.py:unreadable", "-i", "x[n]"], [pairs]),
    ],
)
def test_a_checkpoint_resumes(version, name, arguments, slow, enter_copy, tmp_path):
    enter_copy(version)
    run("find", *arguments, "--checkpoint", f"{name}.checkpoint", "--out", "found/")
    [x] = fractions((5,))
    for path, function in zip(sorted((tmp_path / "found").iterdir()), slow, strict=True):
        assert identity_search.load(path)(x) == function(x)
        assert json.loads(path.read_text(encoding="utf-8"))["stats"]["resumed_samples"] > 0


@pytest.mark.parametrize(
    ("version", "line"),
    [("v1", "O(n·m + m·p) instead of O(n·m·p)"), ("v2", "O(n) instead of O(n·w)")],
)
def test_a_gallery_is_built(version, line, enter_copy, tmp_path):
    enter_copy(version)
    run("gallery", "gallery.toml")
    assert line in (tmp_path / "README.md").read_text(encoding="utf-8")
    [x] = fractions((5,))
    assert identity_search.load("subsets.json")(x) == rbm1(x)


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
