"""The n-gram scorer, model files, plug-ins and training."""

import json
import re
import sys
from collections import Counter
from functools import cache

import numpy as np
import pytest
import safetensors.numpy
from click.testing import CliRunner
from paths import ROOT

from identity_search.bench import transfer
from identity_search.bench.learning import Course, Sweep, run_sweep
from identity_search.bench.learning_report import plot_sweep, render_sweep
from identity_search.budget import Budget
from identity_search.cli.main import main
from identity_search.emit.numpy import compile_export
from identity_search.errors import BadInput
from identity_search.ir.diagram import expand_terms
from identity_search.ir.graph import postorder
from identity_search.ir.tree import apply, leaf
from identity_search.ir.weight import Weight
from identity_search.jobs.find.options import Options
from identity_search.jobs.find.request import Request
from identity_search.jobs.find.route import find_answer
from identity_search.jobs.train.rebuild import rebuild
from identity_search.jobs.train.syllabus import syllabus
from identity_search.jobs.train.training import Recipe, teach_scorer, train_on_family
from identity_search.ops.contraction import Rule
from identity_search.ops.grammar import load_grammar
from identity_search.read.target_file import load_family
from identity_search.scorers import store
from identity_search.scorers.lessons import lesson
from identity_search.scorers.ngram import Ngram
from identity_search.scorers.registry import SHIPPED, load_scorer
from identity_search.search.scorer import Naive

WIDE, PAPER = load_grammar("wide"), load_grammar("paper")
FAMILIES = [path.stem for path in (ROOT / "targets").glob("*.toml")]
TIMES, SUM = Rule.parse("ij,j->i"), Rule.parse("ij->i")


def solve(request, k, scorer, method="search", grammar=WIDE):
    budget = Budget(120, jobs=1)
    return find_answer(request.open(k, 0, budget), Options(method, grammar, scorer), budget)


def candidates(family, k, scorer):
    return solve(Request(family=family), k, scorer).stats.candidates


@cache
def trained(family, top=6):
    return train_on_family(family, range(1, top + 1), Recipe("ngram", WIDE), Budget(jobs=1))[1]


def product(positions, dim=0):
    """Square matrices, applied in turn to the row sums of the first."""
    first, *rest = (leaf(position, (dim, dim)) for position in positions)
    tree = apply(SUM, first)
    for matrix in rest:
        tree = apply(TIMES, matrix, tree)
    return tree


def score(scorer, tree):
    scorer.encode(postorder([tree]))
    return scorer.score(tree.rule, [scorer.encode([child]) for child in tree.children])[0]


def run(*words):
    return CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


def test_a_pattern_carries_over_to_other_inputs_and_dimensions():
    model = Ngram([product([0, 1] * 5)])
    assert score(model, product([3, 2] * 10, dim=4)) == 0
    assert -10 < score(model, product([3, 2] * 10 + [2], dim=4)) < -4


def test_named_subtrees_tell_inputs_apart():
    model = Ngram([product([0, 1, 2])])
    assert score(model, product([0, 1, 2])) > score(model, product([0, 1, 3]))


def test_depth_sets_how_far_down_a_subtree_is_read():
    lessons = [product([0, 1, 2, 3]), product([4, 5, 2, 6])]
    right, mixed = product([0, 1, 2, 3]), product([0, 1, 2, 6])
    assert score(Ngram(lessons, 2), right) == score(Ngram(lessons, 2), mixed)
    assert score(Ngram(lessons, 3), right) > score(Ngram(lessons, 3), mixed)
    with pytest.raises(BadInput, match="from 1 to 5"):
        Ngram(lessons, 6)


def test_an_unseen_rule_is_unlikely_and_not_impossible():
    odd = apply(Rule.parse("ij,ij->i"), leaf(0, (0, 0)), leaf(1, (0, 0)))
    assert -15 < score(Ngram([product([0, 1] * 5)]), odd) < -5


@pytest.mark.parametrize("grammar", [WIDE, PAPER], ids=["wide", "paper"])
@pytest.mark.parametrize(("family", "k"), [("rbm2", 4), ("sum_a2at", 5), ("sym", 5)])
def test_a_lesson_has_the_pieces_of_its_answer_in_the_grammars_rules(family, k, grammar):
    answer = solve(Request(family=family), k, Naive(), "derive")
    trees = lesson(answer, grammar, Budget())

    def pieces(terms):
        return {piece for diagram in expand_terms(answer.signature.inputs, terms) for piece in diagram}

    assert pieces((Weight.of(1), [tree]) for tree in trees) == pieces(answer.terms)
    assert {tree.rule for tree in postorder(trees)} <= {None, *grammar.rules}


def test_the_right_prior_saves_candidates_and_a_wrong_one_only_delays():
    blind = Ngram(trained("sym", 4).trees)  # with its weights for the census, even this one finds the chain
    naive, right, wrong = (candidates("sum_aat", 10, each) for each in (Naive(), trained("sum_aat"), blind))
    assert 100 * right <= naive
    assert 10 * right <= wrong <= 1.05 * naive


@pytest.mark.parametrize(("family", "k"), [("sym", 9), ("rbm2", 4), ("sum_ab", 5)])
def test_a_chain_model_still_finds_other_families(family, k):
    assert candidates(family, k, trained("sum_aat")) <= 4 * candidates(family, k, Naive())


@pytest.mark.parametrize(
    ("formula", "inputs"),
    [
        ("sum(chain([Q.T, P], 31))", ["P[a,b]", "Q[a,b]"]),
        ("sum(chain([U, V, W], 30))", ["W[c,a]", "U[a,b]", "V[b,c]"]),
        ("v @ chain([M, M.T], 30)", ["v[r]", "M[r,c]"]),
        ("trace(matrix_power(M, 30))", ["M[r,r]"]),
    ],
)
def test_the_shipped_model_reaches_degree_30(formula, inputs):
    answer = solve(Request(formula, inputs=inputs), None, load_scorer(None, None, WIDE))
    assert answer.evidence == "proved"
    assert answer.stats.candidates < 100_000


def test_the_shipped_model_finds_a_sum_of_chains_among_too_many_terms_to_list():
    request = Request("x @ matrix_power(eye(n) + A, 5) @ x", inputs=["x[n]", "A[n,n]"])
    answer = solve(request, None, load_scorer(None, None, WIDE))
    assert sorted(term.weight.as_fraction() for term in answer.terms) == [1, 1, 5, 5, 10, 10]


def test_the_shipped_model_serves_another_grammar():
    assert solve(Request(family="sum_aat"), 25, load_scorer(None, None, PAPER), grammar=PAPER).evidence == "proved"


def test_the_shipped_ngram_model_is_what_its_syllabus_gives(tmp_path):
    """Solving the whole syllabus takes long, so a sample of it is solved, and the rest taken from the model."""
    shipped = load_scorer(None, None, WIDE)
    rebuild(tmp_path, ["ngram"], list(syllabus())[::8])
    sample = load_scorer(None, tmp_path / "ngram.model", WIDE).trees
    assert len(sample) >= 10
    assert set(sample) <= set(shipped.trees)
    store.save_model(Ngram().learn(shipped.trees).to_model(), WIDE, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (SHIPPED / "ngram.model").read_bytes()


def outline(factors):
    """The same for diagrams that differ only in the names of their inputs and indices, or by transposes."""
    uses, touches = Counter(name for name, _ in factors), Counter("".join(indices for _, indices in factors))
    return sorted((uses[name], sorted(touches[index] for index in indices)) for name, indices in factors)


def test_the_syllabus_has_no_family_and_no_target_of_the_benchmark():
    taught = list(syllabus())
    assert min(len(target.names) for target in taught) > max(len(load_family(name).inputs) for name in FAMILIES)
    terms = [term for target in taught for _, term in getattr(target, "terms", [(1, target)])]
    outlines = [outline(term.factors) for term in terms]
    unseen = (
        transfer.unseen(number, each.least, each.terms) for each in transfer.FULL for number in range(each.targets)
    )
    assert len(terms) > len(taught)
    assert not [term for target in unseen for _, term in target.terms if outline(term.factors) in outlines]


def test_the_table_of_unseen_targets_counts_those_solved():
    contest = transfer.Contest(2, (transfer.Entrant("naive"), transfer.Entrant("ngram", "hidden")), 1)
    text = "\n".join(transfer.render_contest(contest, [[None, 5], [4000, 7]]))
    assert re.search(r"`naive` +\| 1 of 2 +\| 4,000", text)
    assert re.search(r"`ngram`, census hidden +\| 2 of 2 +\| 6", text)


def test_training_learns_that_every_sort_of_excess_counts_against_a_tree():
    assert (load_scorer(None, None, WIDE).weights < -0.5).all()
    assert trained("sum_aat").is_conditioned
    assert not load_scorer(None, ROOT / "tests" / "data" / "v1" / "ngram.model", WIDE).is_conditioned


def test_an_ordered_family_is_carried_past_the_exhaustive_search():
    answer = solve(Request(family="increasing_paths"), 12, trained("increasing_paths", 4))
    A = np.random.default_rng(0).normal(size=(17, 17))
    assert np.isclose(compile_export(answer)(A), np.linalg.matrix_power(np.triu(A, 1), 12).sum())
    assert answer.stats.candidates < 5000


def test_a_scorer_goes_past_the_limit_on_the_degree_in_binary_inputs():
    request = Request("sum(chain([A, A.T], 16))", inputs=["A[n,m] binary"])
    assert solve(request, None, trained("sum_aat")).evidence == "proved"


def test_a_prior_steps_aside_for_an_answer_of_many_terms():
    assert candidates("rbm2", 6, load_scorer(None, None, WIDE)) < 1.05 * candidates("rbm2", 6, Naive())


def test_a_range_teaches_only_scorers_that_can_learn():
    answer = solve(Request(family="sum_ab"), 3, Naive())
    assert [tree.degree for tree in teach_scorer(Options("search", WIDE, Ngram()), answer).scorer.trees] == [3]
    naive = Options("search", WIDE, Naive())
    assert teach_scorer(naive, answer) is naive


@pytest.mark.parametrize("formula", ["(x + 1)**k", "matrix_power(A + eye(n), k)"])
def test_a_range_learns_from_an_answer_with_a_constant_term(formula):
    result = run("find", formula, "-i", "A[n,n]" if "A" in formula else "x[n]", "--k", "1..2", "--method", "search")
    assert (result.exit_code, result.stdout.count("proved")) == (0, 2)


@pytest.fixture
def model(tmp_path):
    store.save_model(Ngram([product([0, 1, 0, 1])], 3).to_model(), WIDE, tmp_path / "model")
    return tmp_path / "model"


def test_a_model_comes_back_as_it_was(model):
    scorer = load_scorer(None, model, WIDE)
    assert (scorer.trees, scorer.depth) == ((product([0, 1, 0, 1]),), 3)


def test_a_damaged_model_is_refused(model):
    data = model.read_bytes()
    foreign = safetensors.numpy.save({"weights": np.zeros(3)})
    for damaged in (b"", data[:5], data[: len(data) // 2], data[:-1], data.replace(b":3}", b":4}"), foreign, b"{}"):
        model.write_bytes(damaged)
        with pytest.raises(BadInput, match="truncated, damaged or not a model"):
            load_scorer("ngram", model, WIDE)


@pytest.mark.parametrize("number", [np.inf, np.nan])
@pytest.mark.parametrize("place", ["shape", "input", "depth", "weight"])
def test_a_model_with_a_number_that_is_not_finite_is_refused_whatever_its_checksum(number, place, model, monkeypatch):
    numbers = {"shape": 0, "input": 0, "depth": 3, "weight": 0, place: number}
    monkeypatch.setattr(store, "_table", lambda _: {"nodes": [[numbers["input"], [numbers["shape"]]]], "trees": [0]})
    arrays = {"weights": np.float32([numbers["weight"]])}
    store.save_model(store.Model("ngram", (), {"depth": numbers["depth"]}, arrays), WIDE, model)
    with pytest.raises(BadInput, match="damaged"):
        load_scorer("ngram", model, WIDE)


def test_a_model_for_something_else_is_refused(model, monkeypatch):
    with pytest.raises(BadInput, match="trained for the grammar 'wide'"):
        load_scorer("ngram", model, PAPER)
    with pytest.raises(BadInput, match="Use --scorer rnn"):
        load_scorer("ngram", SHIPPED / "rnn.model", WIDE)
    with pytest.raises(BadInput, match="has no model"):
        load_scorer("naive", model, WIDE)
    monkeypatch.setattr(store, "FORMAT_VERSION", 1)
    with pytest.raises(BadInput, match=r"format_version 2.*Upgrade"):
        load_scorer("ngram", model, WIDE)


@pytest.mark.parametrize("command", ["find --target sym --k 2", "train --target sym --k 2 --out model"])
def test_without_torch_the_rnn_says_how_to_install_it(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "torch", None)
    result = run(*command.split(), "--scorer", "rnn")
    assert result.exit_code == 2
    assert "pip install" in result.stderr


def test_the_documented_plug_in_works_through_an_entry_point(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "scorers.md").read_text(encoding="utf-8")
    (tmp_path / "my_scorer.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    group, entry = re.search(r'entry-points\."(.*)"\]\n(.*)', page).groups()
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    entries = [f"[{group}]", entry.replace('"', ""), "absent = my_scorer:absent", "tuple = builtins:slice"]
    (info / "entry_points.txt").write_text("\n".join(entries))
    monkeypatch.syspath_prepend(tmp_path)

    result = run("find", "--target", "sum_aat", "--k", 25, "--scorer", "one-at-a-time", "--format", "json")
    assert json.loads(result.stdout)["stats"]["candidates"] < 100_000
    for name, cause in (("absent", "failed to load"), ("tuple", "needs the methods"), ("typo", "one-at-a-time")):
        with pytest.raises(BadInput, match=cause):
            load_scorer(name, None, WIDE)


def test_training_on_saved_results_equals_training_on_the_family(tmp_path):
    run("find", "--target", "sum_ab", "--k", "1..4", "--method", "derive", "--out", tmp_path / "found")
    saved = run("train", tmp_path / "found", "--out", tmp_path / "saved")
    family = run("train", "--target", "sum_ab", "--k", "1..4", "--out", tmp_path / "family")
    assert "Trees learned: 4, up to degree 4" in saved.stdout
    assert "k = 4: solved" in family.stderr
    assert (tmp_path / "saved").read_bytes() == (tmp_path / "family").read_bytes()
    assert candidates("sum_ab", 30, load_scorer(None, tmp_path / "saved", WIDE)) < 5000


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "give either"),
        ("a.json --target sym", "give either"),
        ("a.json --k 1..3", "--k goes with --target"),
        ("a.json", "cannot read"),
        (".", "holds no saved results"),
        ("--target sym --k 1..2 --scorer naive", "cannot be trained"),
        ("--target sym --k 1..2 --cell relu", "belongs to the rnn"),
        ("--target sym --k 1..2 --scorer rnn --depth 2", "belongs to the ngram"),
    ],
)
def test_train_names_what_is_wrong_and_writes_nothing(words, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run("train", *words.split(), "--out", "model")
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert cause in result.stderr


def test_the_experiment_says_where_learning_helps():
    sweep = Sweep((Course("sum_aat", 4, (8,), 8), Course("sym", 3, (4,), 4)), ("naive", "ngram"), 1, 120)
    runs = run_sweep(sweep)
    text = render_sweep(sweep, runs)
    assert re.search(r"\| sum_aat +\| 8 +\| [\d,]+ times fewer", text)
    assert re.search(r"\| sym +\| 4 +\| no help", text)
    assert "not solved" not in text
    assert b"published limit" in plot_sweep(sweep, runs)
