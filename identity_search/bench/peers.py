"""Our NumPy exports beside the libraries that people use for the same sums, on the same inputs."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np

from identity_search.bench.peer_cases import Case, peer_cases
from identity_search.bench.table import table
from identity_search.budget import Budget
from identity_search.emit.numpy import compile_export
from identity_search.errors import BadInput, InternalError
from identity_search.ir.answer import Answer
from identity_search.jobs.find.options import Options
from identity_search.jobs.find.request import Request
from identity_search.jobs.find.route import find_answer
from identity_search.jobs.measure import best_time, duration

ROUNDS = 7
"""The two sides take turns, so that a busy moment hurts both."""
LEVEL = 0.9
"""Two runs of the same BLAS calls differ by about this ratio."""


class Race(NamedTuple):
    case: str
    sizes: str
    peer: str
    theirs: float
    ours: float
    """Seconds for one call."""

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def run_peers(scale: float = 1.0, report: Callable[[str], None] | None = None) -> list[Race]:
    """`scale` multiplies every size, for a quick run. Raises `InternalError` if the two sides' values differ."""
    try:
        cases = peer_cases()
    except ImportError as error:
        raise BadInput(f"{error.name} is not installed. Run: pip install '.[peers]'") from None
    rows = []
    for case in cases:
        if report:
            report(f"{case.name}, beside {case.peer}")
        rows.append(race(case, scale))
    return rows


def render_peers(rows: Sequence[Race]) -> str:
    """A Markdown table, and its summary."""
    lines = table(
        ["Sum", "Sizes", "Peer", "Peer's time", "Our time", "Ratio"],
        ([*row[:3], duration(row.theirs), duration(row.ours), f"{row.ratio:,.2f}"] for row in rows),
    )
    behind = ", ".join(row.case for row in rows if row.ratio < LEVEL)
    verdict = f"Behind on: {behind}" if behind else f"Level (a ratio of {LEVEL} or more) or ahead on each"
    peers = {"all": rows} | {row.peer: [other for other in rows if other.peer == row.peer] for row in rows}
    means = ", ".join(f"{peer} {geometric_mean(row.ratio for row in own):.1f}" for peer, own in peers.items())
    return "\n".join([*lines, f"{verdict}. Geometric mean of the ratios: {means}.", ""])


def answer_to(case: Case) -> Answer:
    budget = Budget()
    options = Options.choose("auto", None, None, None, case.sizes, 0)
    return find_answer(Request(case.formula, inputs=case.inputs).open(None, 0, budget), options, budget)


def race(case: Case, scale: float) -> Race:
    answer = answer_to(case)
    sizes = tuple(max(case.least.get(dim, 6), round(case.sizes[dim] * scale)) for dim in answer.signature.dims)
    inputs = answer.signature.as_arguments(case.draw(answer.signature, sizes, np.random.default_rng(0)), sizes)
    theirs, ours = partial(case.run, *case.convert(*inputs)), partial(compile_export(answer), *inputs)
    return run_race(case, answer.signature.describe(sizes), theirs, ours, scale)


def run_race(case: Case, sizes: str, theirs: Callable[[], Any], ours: Callable[[], Any], scale: float) -> Race:
    wanted = theirs()
    if not np.abs(ours() - wanted).max() <= 1e-6 * np.abs(wanted).max():
        raise InternalError(f"our value for {case.name} differs from that of {case.peer}")
    rounds = [(best_time(theirs, 0.02 * scale), best_time(ours, 0.02 * scale)) for _ in range(ROUNDS)]
    return Race(case.name, sizes, case.peer, *map(min, zip(*rounds, strict=True)))
