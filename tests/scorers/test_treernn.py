"""The TreeRNN: its dataset, its batching, its pretraining and its use as a scorer."""

from collections import defaultdict

import numpy as np
import pytest

from identity_search.bench.accuracy import Exam, render_exam, run_exam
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

from identity_search.scorers.rnn import Rnn
from identity_search.scorers.treernn import TreeRnn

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


@pytest.mark.parametrize("cell", ["linear", "relu"])
def test_batching_by_level_equals_one_tree_at_a_time(datasets, cell):
    unknown = apply(Rule.parse("ij,ij->i"), A, A)
    trees = postorder([unknown, *(tree for tree, _ in datasets[1].test[:30])])
    network = TreeRnn(PAPER.rules, cell, 0)
    single = Rnn(network)
    assert np.allclose(Rnn(network).encode(trees), np.vstack([single.encode([tree]) for tree in trees]), atol=1e-4)


def test_pretraining_beats_the_untrained_control():
    seeds = run_exam(Exam(top=4, seeds=1, networks=("linear", "untrained")))
    row = seeds[0][4]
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
