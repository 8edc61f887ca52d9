"""How well the TreeRNN sorts unseen trees into their classes, and leads the search, by cell."""

import time
from dataclasses import dataclass
from statistics import fmean, geometric_mean
from typing import NamedTuple

from identity_search.bench.learning import Course, Sweep, Trial, run_sweep
from identity_search.bench.spread import Map
from identity_search.bench.table import table
from identity_search.budget import Budget
from identity_search.ir.tree import leaf
from identity_search.ops.grammar import load_grammar
from identity_search.scorers.classes import Classes
from identity_search.scorers.registry import CELLS, require_torch


class Accuracy(NamedTuple):
    """One degree, in the paper or in one run."""

    classes: int
    trees: int
    accuracy: dict[str, float]
    """By network."""


class Run(NamedTuple):
    """One seed."""

    degrees: dict[int, Accuracy]
    seconds: dict[str, float]
    """The processor time of training, by network."""


PUBLISHED = {
    3: Accuracy(12, 126, {"relu": 1.0}),
    4: Accuracy(125, 1520, {"relu": 0.969}),
    5: Accuracy(970, 13038, {"relu": 0.947}),
    6: Accuracy(1687, 24210, {"relu": 0.953}),
}
NETWORKS = {
    "linear": "`linear`",
    "relu": "`relu`, the paper's cell",
    "lstm": "`lstm`",
    "untrained": "Control: `linear` untrained, softmax fitted",
}
COURSES = (
    Course("sum_aat", 8, (30,), 11),
    Course("sum_ab", 8, (30,), 9),
    Course("sum_a2at", 7, (30,), 8),
    Course("increasing_paths", 4, (24,), 5),
)
"""The families of `bench learning` in which a scorer helps."""
_TIMEOUT = 20.0
"""Seconds: ample, so that candidates are compared, and not the machine's speed."""
_WARM_UP_CLASSES = 12
"""Of degree 2, where the curriculum starts."""
_EFFORT = 20_000
"""Applications tried in each round of making classes: enough for as many classes as were published."""


@dataclass(frozen=True)
class Exam:
    top: int = 6
    seeds: int = 2
    networks: tuple[str, ...] = tuple(NETWORKS)
    courses: tuple[Course, ...] = COURSES


FULL = Exam()
QUICK = Exam(top=4, seeds=1, networks=("linear", "untrained"), courses=COURSES[:1])


def run_exam(exam: Exam, spread: Map = map) -> list[Run]:
    require_torch()
    return list(spread(_run_seed, [(exam, seed) for seed in range(exam.seeds)]))


def _run_seed(task: tuple[Exam, int]) -> Run:
    from identity_search.scorers.cells import untrained_network
    from identity_search.scorers.pretraining import pretrain

    exam, seed = task
    rules, budget = load_grammar("paper").rules, Budget(jobs=1)
    counts = {2: _WARM_UP_CLASSES, **{degree: row.classes for degree, row in PUBLISHED.items() if degree <= exam.top}}
    classes = Classes([leaf(0, (0, 1))], rules, seed, _EFFORT, budget)
    datasets = [classes.dataset(degree, count) for degree, count in counts.items()]
    rows = [Accuracy(each.classes, len(each.train) + len(each.test), {}) for each in datasets]
    seconds = {}
    for name in exam.networks:
        begun = time.process_time()
        network = untrained_network(rules, name if name in CELLS else "linear", seed).requires_grad_(name in CELLS)
        for row, accuracy in zip(rows, pretrain(network, datasets, seed, budget), strict=True):
            row.accuracy[name] = accuracy
        seconds[name] = time.process_time() - begun
    return Run({degree: row for degree, row in zip(counts, rows, strict=True) if degree in PUBLISHED}, seconds)


def run_searches(exam: Exam, spread: Map = map) -> dict[str, list[Trial]]:
    """By cell, the same trials in the same order."""
    cells = [name for name in exam.networks if name in CELLS]
    return {cell: run_sweep(Sweep(exam.courses, ("rnn",), 1, _TIMEOUT, cell), spread) for cell in cells}


def render_exam(seeds: list[Run]) -> str:
    """As Markdown."""
    columns = [(PUBLISHED[degree], [run.degrees[degree] for run in seeds]) for degree in seeds[0].degrees]
    cells = {
        "Classes": [f"{min(row.classes for row in rows):,}" for _, rows in columns],
        "Trees": [f"{min(row.trees for row in rows):,}" for _, rows in columns],
        **{
            NETWORKS[name]: [f"{fmean(row.accuracy[name] for row in rows):.1%}" for _, rows in columns]
            for name in seeds[0].seconds
        },
        "Published: classes": [f"{paper.classes:,}" for paper, _ in columns],
        "Published: trees": [f"{paper.trees:,}" for paper, _ in columns],
        "Published: accuracy": [f"{paper.accuracy['relu']:.1%}" for paper, _ in columns],
    }
    seconds = {NETWORKS[name]: f"{fmean(run.seconds[name] for run in seeds):.0f}" for name in seeds[0].seconds}
    return "\n".join(
        [
            "# TreeRNN accuracy on held-out trees",
            "",
            "The trees are in one matrix `A[n,m]` and the grammar `paper`. Classes of any shape are drawn at random.",
            "A fifth of each class is held out. No held-out tree is a training tree or a part of one, even up to the",
            "order and grouping of elementwise factors, and no tree has a double transpose. One network learns the",
            "degrees in turn and is tested at the end, with one softmax over the classes of all degrees.",
            f"Seeds: {len(seeds)}. Accuracy and processor time are their means, and the counts are their least.",
            "Every cell takes the same number of steps.",
            "",
            *table(
                ["Degree", *seeds[0].degrees, "Training, s"],
                ([label, *row, seconds.get(label, "")] for label, row in cells.items()),
            ),
            "Published: Zaremba, Kurach and Fergus (2014), on their own dataset.",
            "",
        ]
    )


def render_searches(by_cell: dict[str, list[Trial]]) -> str:
    """As Markdown."""
    tasks = list(zip(*by_cell.values(), strict=True))
    rows = [[task[0].teacher, f"{task[0].family}, k = {task[0].k}", *map(_candidates, task)] for task in tasks]
    by_all = [task for task in tasks if all(trial.candidates for trial in task)]
    if columns := list(zip(*by_all, strict=True)):
        means = (geometric_mean(trial.candidates for trial in column) for column in columns)
        seconds = (sum(trial.seconds for trial in column) for column in columns)
        rows.append(["Geometric mean", f"the {len(by_all)} that all solved", *(f"{mean:,.0f}" for mean in means)])
        rows.append(["Processor time, s", "the same, in all", *(f"{total:.1f}" for total in seconds)])
    return "\n".join(
        [
            "## The cells in the search",
            "",
            "Candidates until the answer, with one seed. As in [the paper's experiment](learning.md), each model is",
            "trained on one family's low degrees, and then solves a high degree of it, and the other families.",
            "",
            *table(["Trained on", "Solves", *(f"`{cell}`" for cell in by_cell)], rows),
        ]
    )


def _candidates(trial: Trial) -> str:
    return "not solved" if trial.candidates is None else f"{trial.candidates:,}"
