"""The parts of `identity-search bench`, and the files that each makes."""

import platform
from collections.abc import Iterator, Sequence
from importlib.metadata import version

import psutil

from identity_search.bench import accuracy, learning, learning_report, runs, transfer
from identity_search.bench.kernels import run_kernels
from identity_search.bench.peers import render_peers, run_peers
from identity_search.bench.spread import Map
from identity_search.bench.typed import run_typed
from identity_search.budget import Budget


def machine() -> str:
    from llvmlite.binding import get_host_cpu_name

    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "python-flint"))
    return (
        f"{Budget().jobs} cores ({get_host_cpu_name()}, {platform.machine()}), "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}, {libraries}"
    )


def run_part(part: str, quick: bool, spread: Map, budget: Budget) -> Iterator[tuple[str, bytes]]:
    """The name and content of each file. The first is Markdown."""
    budget.report(part)
    if part == "learning":
        sweep = learning.QUICK if quick else learning.FULL
        done = learning.run_sweep(sweep, spread)
        yield "learning.md", _page([learning_report.render_sweep(sweep, done)])
        yield learning_report.PLOT, learning_report.plot_sweep(sweep, done)
    elif part == "transfer":
        yield "transfer.md", _page([transfer.render_page(transfer.QUICK if quick else transfer.FULL, spread)])
    elif part == "accuracy":
        exam = accuracy.QUICK if quick else accuracy.FULL
        sorting = accuracy.render_exam(accuracy.run_exam(exam, spread))
        yield "accuracy.md", _page([sorting, accuracy.render_searches(accuracy.run_searches(exam, spread))])
    elif part == "peers":
        yield "peers.md", _page(["## Peers", "", render_peers(run_peers(0.1 if quick else 1, budget.report))])
    elif part == "typed":
        yield "typed.md", _page(run_typed(0.1 if quick else 1, budget.report))
    elif part == "kernels":
        yield "kernels.md", _page(run_kernels(quick))
    else:
        run = {"families": runs.run_families, "methods": runs.run_methods, "cores": runs.run_cores}[part]
        yield f"{part}.md", _page(run(quick, budget.report))


def _page(lines: Sequence[str]) -> bytes:
    return ("\n".join(lines).rstrip() + "\n").encode()
