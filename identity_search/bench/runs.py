"""Whole runs of `find`: time and memory by family, search beside derivation, and one core beside all."""

import multiprocessing
import os
import tomllib
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from identity_search.bench.table import table
from identity_search.budget import Budget
from identity_search.errors import NotFound
from identity_search.jobs.find.options import Options
from identity_search.jobs.find.request import Request
from identity_search.jobs.find.route import find_answer

PHASES = ("sample", "enumerate", "evaluate", "solve", "weights", "plan", "check", "algebra")
_TIMEOUT = 120
"""Seconds, several times what the slowest listed run takes."""
_WARM_UP = ("rbm2", 5)
"""The smallest run that loads every kernel, and igraph."""


class Task(NamedTuple):
    family: str
    k: int
    method: str = "search"
    jobs: int | None = None


class Timed(NamedTuple):
    terms: int | None
    """None if it was not found."""
    candidates: int
    seconds: float
    spent: dict[str, float]
    peak: int = 0

    @property
    def time(self) -> str:
        return "not found" if self.terms is None else f"{self.seconds:.2f}"


def run_families(quick: bool, report: Callable[[str], None]) -> list[str]:
    rows = []
    for task in _tasks("families", quick):
        run = _time_in_own_process(task, report)
        shares = (f"{run.spent.get(phase, 0) / run.seconds:.0%}" for phase in PHASES)
        rows.append([*task[:2], run.terms or "", f"{run.candidates:,}", run.time, f"{run.peak / 1e6:,.0f}", *shares])
    return [
        "## Families",
        "",
        "Search with the naive scorer, through the check and the proof. Each run has a fresh process, with its",
        "libraries and kernels loaded before the clock starts. The last columns share out the time.",
        "",
        *table(["Family", "k", "Terms", "Candidates", "Seconds", "Peak MB", *PHASES], rows),
    ]


def run_methods(quick: bool, report: Callable[[str], None]) -> list[str]:
    rows = []
    for task in _tasks("methods", quick):
        searched, derived = (
            _time_in_own_process(task._replace(method=method), report) for method in ("search", "derive")
        )
        rows.append([*task[:2], derived.terms, searched.time, derived.time])
    for task in _tasks("derived", quick):
        derived = _time_in_own_process(task._replace(method="derive"), report)
        rows.append([*task[:2], derived.terms, "not tried", derived.time])
    return ["## Search and derivation", "", *table(["Family", "k", "Terms", "Search, s", "Derive, s"], rows)]


def run_cores(quick: bool, report: Callable[[str], None]) -> list[str]:
    cores, rows = Budget().jobs, []
    for task in _tasks("cores", quick):
        runs = [
            _time_in_own_process(task._replace(jobs=jobs), report)
            for _ in range(1 if quick else 3)
            for jobs in (1, cores)
        ]
        one, every = (min(runs[side::2], key=lambda run: run.seconds) for side in (0, 1))
        ratios = (f"{one.spent[phase] / every.spent[phase]:.2f}" for phase in PHASES[:4])
        rows.append([*task[:2], one.time, every.time, f"{one.seconds / every.seconds:.2f}", *ratios])
    header = ["Family", "k", "1 core, s", f"{cores} cores, s", "Speed-up", *PHASES[:4]]
    return ["## Cores", "", "The last columns give the speed-up of single phases.", "", *table(header, rows)]


def _tasks(part: str, quick: bool) -> Sequence[Task]:
    listed = tomllib.loads(Path(__file__).with_name("runs.toml").read_text(encoding="utf-8"))
    return [Task(family, k) for family, ks in listed["quick" if quick else "full"][part].items() for k in ks]


def _time_in_own_process(task: Task, report: Callable[[str], None]) -> Timed:
    report(f"{task.family} at k = {task.k}, by {task.method}")
    peak = 0
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        worker = pool.submit(os.getpid).result()
        future = pool.submit(_time_task, task)
        while wait([future], 0.02).not_done:
            with suppress(psutil.Error):
                peak = max(peak, psutil.Process(worker).memory_info().rss)
        return future.result()._replace(peak=peak)


def _time_task(task: Task) -> Timed:
    options = Options.choose(task.method, "naive" if task.method == "search" else None)

    def run(family: str, k: int) -> Timed:
        budget = Budget(_TIMEOUT, jobs=task.jobs)
        try:
            answer = find_answer(Request(family=family).open(k, 0, budget), options, budget)
        except NotFound:
            return Timed(None, 0, budget.elapsed, budget.spent)
        return Timed(len(answer.terms), answer.stats.candidates, budget.elapsed, budget.spent)

    run(*_WARM_UP)
    return run(task.family, task.k)
