"""The TreeRNN: its dataset, its batching, its pretraining and its use as a scorer."""

from collections import defaultdict

import numpy as np
import pytest

from identity_search.bench.accuracy import Exam, render_exam, render_searches, run_exam
from identity_search.bench.learning import Trial
from identity_search.budget import Budget
from identity_search.ir.diagram import tree_diagrams
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Signature
from identity_search.ir.tree import apply, leaf
from identity_search.jobs.find.options import Options
from identity_search.jobs.find.request import Request
from identity_search.jobs.find.route import find_answer
from identity_search.jobs.train.training import lessons
from identity_search.ops.contraction import Rule
from identity_search.ops.grammar import load_grammar
from identity_search.scorers.classes import Classes
from identity_search.scorers.registry import load_scorer
from identity_search.scorers.store import save_model
from identity_search.search.scorer import Naive

pytest.importorskip("torch")

from identity_search.scorers.cells import untrained_network
from identity_search.scorers.pretraining import pretrain
from identity_search.scorers.rnn import Rnn

WIDE, PAPER = load_grammar("wide"), load_grammar("paper")
A = leaf(0, (0, 1))


@pytest.fixture(scope="module")
def datasets():
    classes = Classes([A], PAPER.rules, 0, 2000, Budget())
    return [classes.dataset(degree, 40) for degree in (2, 3, 4)]


def solve(family, k, scorer, method="search"):
    budget = Budget(120, jobs=1)
    return find_answer(Request(family=family).open(k, 0, budget), Options(method, WIDE, scorer), budget)


def spelling(tree):
    """The same for trees that differ only by double transposes, or in the order of elementwise factors."""
    if str(tree.rule) == "ij->ji" and tree.children[0].rule == tree.rule:
        return spelling(tree.children[0].children[0])
    parts = [spelling(child) for child in tree.children]
    if str(tree.rule) in ("ij,ij->ij", "i,i->i"):
        return ("*", *sorted((f for part in parts for f in (part[1:] if part[0] == "*" else [part])), key=repr))
    return (str(tree.rule), tree.shape, *parts)


def test_trees_share_a_class_exactly_when_their_diagrams_are_equal(datasets):
    for dataset in datasets:
        examples = dataset.train + dataset.test
        diagrams = tree_diagrams(Signature.parse(["A[n,m]"]).inputs, [tree for tree, _ in examples])
        labels = defaultdict(set)
        for tree, label in examples:
            labels[tree.shape, diagrams[tree]].add(label)
        assert sorted(map(sorted, labels.values())) == [[label] for label in range(dataset.classes)]


def test_held_out_trees_are_nowhere_in_the_training_trees(datasets):
    seen = {spelling(part) for part in postorder(tree for dataset in datasets for tree, _ in dataset.train)}
    for dataset in datasets:
        assert len(dataset.test) / len(dataset.train) == pytest.approx(0.25, abs=0.03)
        assert {label for _, label in dataset.test} == set(range(dataset.classes))
        assert seen.isdisjoint(spelling(tree) for tree, _ in dataset.test)


@pytest.mark.parametrize("cell", ["linear", "relu", "lstm"])
def test_batching_by_level_equals_one_tree_at_a_time(datasets, cell):
    unknown = apply(Rule.parse("ij,ij->i"), A, A)
    trees = postorder([unknown, *(tree for tree, _ in datasets[1].test[:30])])
    network = untrained_network(PAPER.rules, cell, 0)
    single = Rnn(network)
    assert np.allclose(Rnn(network).encode(trees), np.vstack([single.encode([tree]) for tree in trees]), atol=1e-4)


def lstm_by_equations(network, tree):
    """The output and the memory, by the N-ary equations of Tai, Socher and Manning, one child at a time."""
    arrays = {name: tensor.double().numpy() for name, tensor in network.state_dict().items()}
    if tree.rule:
        outputs, memories = zip(*(lstm_by_equations(network, child) for child in tree.children), strict=True)
        matrices = np.split(arrays[f"weights.{network.rules[tree.rule]}"], len(outputs))
        gates = sum(output @ matrix for output, matrix in zip(outputs, matrices, strict=True))
    else:
        gates, *memories = np.split(arrays["leaves"][tree.input], [5 * 96, 6 * 96])
    gates = gates + sum(arrays["axes"][8 * axis + dim] for axis, dim in enumerate(tree.shape))
    i, o, u, *f = np.split(gates, 5)
    c = np.tanh(u) / (1 + np.exp(-i)) + sum(memory / (1 + np.exp(-1 - f[k])) for k, memory in enumerate(memories))
    h = np.tanh(c) / (1 + np.exp(-o)) @ arrays["projection"]
    return np.append(h / np.sqrt(np.mean(h**2) + 1e-6), 1), c


def test_the_lstm_follows_the_published_equations(datasets):
    network = untrained_network(PAPER.rules, "lstm", 0)
    trees = postorder(tree for tree, _ in datasets[2].test[:20])
    assert np.allclose(Rnn(network).encode(trees), [lstm_by_equations(network, tree)[0] for tree in trees], atol=1e-4)


def test_an_lstm_learns_and_comes_back_from_its_file(datasets, tmp_path):
    network = untrained_network(PAPER.rules, "lstm", 1)
    assert pretrain(network, datasets[:1], 0, Budget())[0] > 0.7
    save_model(Rnn(network).to_model(), PAPER, tmp_path / "model")
    trees = postorder(tree for tree, _ in datasets[2].test[:20])
    assert np.array_equal(load_scorer(None, tmp_path / "model", PAPER).encode(trees), Rnn(network).encode(trees))


def test_cells_are_compared_on_the_searches_that_all_solved():
    counts = {"linear": (10, 1000, 7), "lstm": (40, 90, None)}
    trials = {cell: [Trial("rnn", "sym", "sym", 3, 0, count, 1.5) for count in counts[cell]] for cell in counts}
    text = " ".join(render_searches(trials).split())
    assert "| 7 | not solved |" in text
    assert "the 2 that all solved | 100 | 60 |" in text


def test_pretraining_beats_the_untrained_control():
    seeds = run_exam(Exam(top=4, seeds=1, networks=("linear", "untrained")))
    row = seeds[0].degrees[4]
    assert (row.classes, row.trees > 1520) == (125, True)
    assert row.accuracy["linear"] > 0.8 > 0.5 > row.accuracy["untrained"]
    assert f"{row.accuracy['linear']:.1%}" in render_exam(seeds)


def test_the_classifier_carries_a_family_past_its_lessons(tmp_path):
    answers = [solve("sum_a2at", k, Naive(), "derive") for k in range(1, 8)]
    scorer = Rnn(load_scorer("rnn", None, WIDE).network).learn(lessons(answers, WIDE, Budget()))
    save_model(scorer.to_model(), WIDE, tmp_path / "model")
    counts = [
        solve("sum_a2at", 14, each).stats.candidates for each in (scorer, load_scorer(None, tmp_path / "model", WIDE))
    ]
    assert counts[0] == counts[1] < 20_000


def test_the_shipped_network_helps_on_a_degree_that_it_never_saw():
    assert solve("sum_aat", 20, load_scorer("rnn", None, WIDE)).stats.candidates < 100_000
