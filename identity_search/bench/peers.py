"""Our NumPy exports beside the libraries that people use for the same sums, on the same inputs."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np

from identity_search.bench.table import table
from identity_search.budget import Budget
from identity_search.errors import BadInput, InternalError
from identity_search.export.numpy import compiled
from identity_search.model.answer import Answer
from identity_search.modular.draw import normal_inputs
from identity_search.run.find.options import Options
from identity_search.run.find.request import Request
from identity_search.run.find.route import find_answer
from identity_search.run.measure import best_time, duration

ROUNDS = 7
"""The two sides take turns, so that a busy moment hurts both."""
LEVEL = 0.9
"""Two runs of the same BLAS calls differ by about this ratio."""


class Case(NamedTuple):
    name: str
    formula: str
    inputs: tuple[str, ...]
    sizes: dict[str, int]
    peer: str
    run: Callable[..., Any]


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
        cases = [*_u_statistics(), *_contractions(), *_k_statistics()]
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
    sizes = tuple(max(6, round(case.sizes[dim] * scale)) for dim in answer.signature.dims)
    inputs = [np.ascontiguousarray(each) for each in normal_inputs(answer.signature, sizes, np.random.default_rng(0))]
    return timed(
        case, answer.signature.describe(sizes), partial(case.run, *inputs), partial(compiled(answer), *inputs), scale
    )


def timed(case: Case, sizes: str, theirs: Callable[[], Any], ours: Callable[[], Any], scale: float) -> Race:
    wanted = theirs()
    if not np.abs(ours() - wanted).max() <= 1e-6 * np.abs(wanted).max():
        raise InternalError(f"our value for {case.name} differs from that of {case.peer}")
    rounds = [(best_time(theirs, 0.02 * scale), best_time(ours, 0.02 * scale)) for _ in range(ROUNDS)]
    return Race(case.name, sizes, case.peer, *map(min, zip(*rounds, strict=True)))


def _u_statistics() -> Iterator[Case]:
    from u_stats import ustat

    def case(name: str, words: str, size: int) -> Case:
        matrices = list(zip("ABCDE", words.split(","), strict=False))
        indices = sorted(set(words) - {","})
        entries = " * ".join(f"{matrix}[{word[0]}, {word[1]}]" for matrix, word in matrices)
        formula = f"mean({entries} for {', '.join(indices)} in permutations(range(n), {len(indices)}))"
        inputs = tuple(f"{matrix}[n,n]" for matrix, _ in matrices)
        return Case(name, formula, inputs, {"n": size}, "u-stats", lambda *given: ustat(list(given), f"{words}->"))

    yield case("chain of 3 distinct indices", "ij,jl", 500)
    yield case("chain of 4 distinct indices", "ij,jl,lq", 500)
    yield case("chain of 5 distinct indices", "ij,jl,lq,qr", 300)
    yield case("cycle of 4 distinct indices", "ij,jl,lq,qi", 500)

    def hsic(first: Any, second: Any) -> Any:
        same, apart, joined = (ustat([first, second], words) for words in ("ij,ij->", "ij,qr->", "ij,iq->"))
        return same + apart - 2 * joined

    formula = "mean(K[i, j] * (L[i, j] + L[q, r] - 2 * L[i, q]) for i, j, q, r in permutations(range(n), 4))"
    kernels = ("K[n,n] symmetric hollow", "L[n,n] symmetric hollow")
    yield Case("unbiased HSIC", formula, kernels, {"n": 200}, "u-stats", hsic)


def _contractions() -> Iterator[Case]:
    from opt_einsum import contract

    def case(name: str, words: str, operands: str, inputs: str, **sizes: int) -> Case:
        declared = tuple(inputs.split())
        positions = [[each[0] for each in declared].index(operand) for operand in operands]

        def run(*given: Any) -> Any:
            return contract(words, *(given[at] for at in positions), optimize="optimal")

        return Case(name, f"einsum('{words}', {', '.join(operands)})", declared, sizes, "opt_einsum", run)

    yield case("sum of a product", "ij,jk->", "AB", "A[n,m] B[m,p]", n=500, m=500, p=500)
    yield case("trace of a product", "ij,ji->", "AB", "A[n,m] B[m,n]", n=2000, m=2000)
    yield case("quadratic form of each row", "ia,ab,ib->i", "XSX", "X[n,d] S[d,d]", n=100_000, d=50)
    yield case("low-rank energy", "ia,ja,ib,jb->", "UVUV", "U[n,d] V[m,d]", n=100_000, m=100_000, d=50)
    yield case("linear attention", "ia,ja,jb->ib", "QKV", "Q[n,d] K[n,d] V[n,e]", n=65_536, d=64, e=64)
    yield case("repeated operand", "nlp,nlq->l", "BB", "B[n,m,p]", n=100, m=100, p=200)
    yield case("gradient norms", "stp,stq,sup,suq->s", "GAGA", "G[b,t,p] A[b,t,q]", b=64, t=16, p=4096, q=4096)


def _k_statistics() -> Iterator[Case]:
    from scipy.stats import kstat

    kernels = {
        2: "x[i]**2 - x[i] * x[j]",
        3: "x[i]**3 - 3 * x[i]**2 * x[j] + 2 * x[i] * x[j] * x[l]",
        4: "x[i]**4 - 4 * x[i]**3 * x[j] - 3 * x[i]**2 * x[j]**2 + 12 * x[i]**2 * x[j] * x[l]"
        " - 6 * x[i] * x[j] * x[l] * x[q]",
    }
    for order, kernel in kernels.items():
        formula = f"mean({kernel} for {', '.join('ijlq'[:order])} in permutations(range(n), {order}))"
        yield Case(f"k-statistic {order}", formula, ("x[n]",), {"n": 1_000_000}, "scipy", partial(kstat, n=order))
