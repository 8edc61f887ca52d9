"""How well the TreeRNN sorts trees that it has not seen into their classes, beside the paper's figures."""

from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from identity_search.bench.spread import Map
from identity_search.bench.table import table
from identity_search.budget import Budget
from identity_search.ir.tree import leaf
from identity_search.ops.grammar import load_grammar
from identity_search.scorers.classes import Classes
from identity_search.scorers.registry import require_torch


class Accuracy(NamedTuple):
    """One degree, in the paper or in one run."""

    classes: int
    trees: int
    accuracy: dict[str, float]
    """By network."""


PUBLISHED = {
    3: Accuracy(12, 126, {"relu": 1.0}),
    4: Accuracy(125, 1520, {"relu": 0.969}),
    5: Accuracy(970, 13038, {"relu": 0.947}),
    6: Accuracy(1687, 24210, {"relu": 0.953}),
}
NETWORKS = {
    "linear": "Default cell",
    "relu": "The paper's cell, with ReLU",
    "untrained": "Control: untrained network, softmax fitted",
}
_WARM_UP_CLASSES = 12
"""Of degree 2, where the curriculum starts."""
_EFFORT = 20_000
"""Applications tried in each round of making classes: enough for as many classes as were published."""


@dataclass(frozen=True)
class Exam:
    top: int = 6
    seeds: int = 3
    networks: tuple[str, ...] = tuple(NETWORKS)


FULL = Exam()
QUICK = Exam(top=4, seeds=1, networks=("linear", "untrained"))


def run_exam(exam: Exam, spread: Map = map) -> list[dict[int, Accuracy]]:
    """For each seed, the rows by degree."""
    require_torch()
    return list(spread(_run_seed, [(exam, seed) for seed in range(exam.seeds)]))


def _run_seed(task: tuple[Exam, int]) -> dict[int, Accuracy]:
    from identity_search.scorers.pretraining import pretrain
    from identity_search.scorers.treernn import TreeRnn

    exam, seed = task
    rules, budget = load_grammar("paper").rules, Budget(jobs=1)
    counts = {2: _WARM_UP_CLASSES, **{degree: row.classes for degree, row in PUBLISHED.items() if degree <= exam.top}}
    classes = Classes([leaf(0, (0, 1))], rules, seed, _EFFORT, budget)
    datasets = [classes.dataset(degree, count) for degree, count in counts.items()]
    rows = [Accuracy(each.classes, len(each.train) + len(each.test), {}) for each in datasets]
    for name in exam.networks:
        network = TreeRnn(rules, "relu" if name == "relu" else "linear", seed).requires_grad_(name != "untrained")
        for row, accuracy in zip(rows, pretrain(network, datasets, seed, budget), strict=True):
            row.accuracy[name] = accuracy
    return {degree: row for degree, row in zip(counts, rows, strict=True) if degree in PUBLISHED}


def render_exam(seeds: list[dict[int, Accuracy]]) -> str:
    """As Markdown."""
    columns = [(PUBLISHED[degree], [rows[degree] for rows in seeds]) for degree in seeds[0]]
    cells = {
        "Classes": [f"{min(row.classes for row in rows):,}" for _, rows in columns],
        "Trees": [f"{min(row.trees for row in rows):,}" for _, rows in columns],
        **{
            NETWORKS[name]: [f"{fmean(row.accuracy[name] for row in rows):.1%}" for _, rows in columns]
            for name in columns[0][1][0].accuracy
        },
        "Published: classes": [f"{paper.classes:,}" for paper, _ in columns],
        "Published: trees": [f"{paper.trees:,}" for paper, _ in columns],
        "Published: accuracy": [f"{paper.accuracy['relu']:.1%}" for paper, _ in columns],
    }
    return "\n".join(
        [
            "# TreeRNN accuracy on held-out trees",
            "",
            "The trees are in one matrix `A[n,m]` and the grammar `paper`. Classes of any shape are drawn at random.",
            "A fifth of each class is held out. No held-out tree is a training tree or a part of one, even up to the",
            "order and grouping of elementwise factors, and no tree has a double transpose. One network learns the",
            "degrees in turn and is tested at the end, with one softmax over the classes of all degrees.",
            f"Seeds: {len(seeds)}. Accuracy is their mean, and the counts are their least.",
            "",
            *table(["Degree", *seeds[0]], ([label, *row] for label, row in cells.items())),
            "Published: Zaremba, Kurach and Fergus (2014), on their own dataset.",
            "",
        ]
    )
