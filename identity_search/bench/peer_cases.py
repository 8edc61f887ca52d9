"""Sums for which people use a library: each as its definition, and as the library's call."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from identity_search.ir.signature import Signature, Sizes
from identity_search.modular.draw import normal_inputs

EDGES_PER_NODE = 5


def _normal(signature: Signature, sizes: Sizes, rng: np.random.Generator) -> list[Any]:
    return [np.array(each, order="C") for each in normal_inputs(signature, sizes, rng)]


class Case(NamedTuple):
    name: str
    formula: str
    inputs: tuple[str, ...]
    sizes: dict[str, int]
    peer: str
    run: Callable[..., Any]
    draw: Callable[[Signature, Sizes, np.random.Generator], list[Any]] = _normal
    convert: Callable[..., Sequence[Any]] = lambda *given: given
    """From our arguments to the peer's own types. It is not timed."""
    least: Mapping[str, int] = {}
    """Sizes below which a quick run does not go, where a fit needs more rows than columns."""


def peer_cases() -> list[Case]:
    """Raises `ImportError` if a peer is not installed."""
    return [*_u_statistics(), *_contractions(), *_k_statistics(), *_series(), *_ranks(), *_graphs(), *_regressions()]


def _u_statistics() -> Iterator[Case]:
    from u_stats import ustat

    def case(name: str, subscripts: str, size: int) -> Case:
        matrices = list(zip("ABCDE", subscripts.split(","), strict=False))
        indices = sorted(set(subscripts) - {","})
        entries = " * ".join(f"{matrix}[{letters[0]}, {letters[1]}]" for matrix, letters in matrices)
        formula = f"mean({entries} for {', '.join(indices)} in permutations(range(n), {len(indices)}))"
        inputs = tuple(f"{matrix}[n,n]" for matrix, _ in matrices)
        return Case(name, formula, inputs, {"n": size}, "u-stats", lambda *given: ustat(list(given), f"{subscripts}->"))

    yield case("chain of 3 distinct indices", "ij,jl", 500)
    yield case("chain of 4 distinct indices", "ij,jl,lq", 500)
    yield case("chain of 5 distinct indices", "ij,jl,lq,qr", 300)
    yield case("cycle of 4 distinct indices", "ij,jl,lq,qi", 500)

    def hsic(first: Any, second: Any) -> Any:
        same, apart, joined = (ustat([first, second], subscripts) for subscripts in ("ij,ij->", "ij,qr->", "ij,iq->"))
        return same + apart - 2 * joined

    formula = "mean(K[i, j] * (L[i, j] + L[q, r] - 2 * L[i, q]) for i, j, q, r in permutations(range(n), 4))"
    kernels = ("K[n,n] symmetric hollow", "L[n,n] symmetric hollow")
    yield Case("unbiased HSIC", formula, kernels, {"n": 200}, "u-stats", hsic)


def _contractions() -> Iterator[Case]:
    from opt_einsum import contract

    def case(name: str, subscripts: str, operands: str, inputs: str, **sizes: int) -> Case:
        declared = tuple(inputs.split())
        positions = [[each[0] for each in declared].index(operand) for operand in operands]

        def run(*given: Any) -> Any:
            return contract(subscripts, *(given[at] for at in positions), optimize="optimal")

        return Case(name, f"einsum('{subscripts}', {', '.join(operands)})", declared, sizes, "opt_einsum", run)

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


def _series() -> Iterator[Case]:
    import pandas as pd
    from scipy.ndimage import uniform_filter
    from scipy.signal import lfilter
    from statsmodels.tsa.stattools import acovf

    formula = "[sum((x[t] - mean(x)) * (x[t + h] - mean(x)) for t in range(n - h)) / n for h in range(n)]"
    yield Case("autocovariance", formula, ("x[n]",), {"n": 1_000_000}, "statsmodels", acovf)

    def rolling_variance(series: Any, width: int) -> Any:
        return series.rolling(width).var(ddof=0).to_numpy()[width - 1 :]

    formula, sizes = "[var(x[i:i + w]) for i in range(n - w + 1)]", {"n": 1_000_000, "w": 1000}
    case = Case("rolling variance", formula, ("x[n]", "w integer"), sizes, "pandas", rolling_variance)
    yield case._replace(convert=lambda x, width: (pd.Series(x), width))

    def box_filter(image: Any, width: int) -> Any:
        return uniform_filter(image, width)[tuple(slice(width // 2, n - (width - 1) // 2) for n in image.shape)]

    formula = "[[mean(X[i:i + w, j:j + w]) for j in range(m - w + 1)] for i in range(n - w + 1)]"
    yield Case("box filter", formula, ("X[n,m]", "w integer"), {"n": 2000, "m": 2000, "w": 51}, "scipy", box_filter)

    formula = "[sum(g**(i - j) * x[j] for j in range(i + 1)) for i in range(n)]"
    yield Case("decayed sum", formula, ("x[n]", "g"), {"n": 1_000_000}, "scipy", lambda x, g: lfilter([1], [1, -g], x))


def _ranks() -> Iterator[Case]:
    from dcor import distance_covariance_sqr
    from scipy.stats import kendalltau, mannwhitneyu

    def inputs_without_ties(signature: Signature, sizes: Sizes, rng: np.random.Generator) -> list[Any]:
        """Without ties, every definition of Kendall's tau is the same."""
        x = rng.standard_normal(sizes)
        return [x, x + rng.standard_normal(sizes)]

    pair, sizes = ("x[n]", "y[n]"), {"n": 200_000}
    formula = "mean(sign(x[i] - x[j]) * sign(y[i] - y[j]) for i, j in combinations(range(n), 2))"
    yield Case(
        "Kendall's tau", formula, pair, sizes, "scipy", lambda x, y: kendalltau(x, y).statistic, inputs_without_ties
    )

    kernel = "abs(x[i] - x[j]) * (abs(y[i] - y[j]) + abs(y[k] - y[l]) - 2 * abs(y[i] - y[k]))"
    formula = f"mean({kernel} for i, j, k, l in product(range(n), repeat=4))"
    yield Case("distance covariance", formula, pair, sizes, "dcor", distance_covariance_sqr, inputs_without_ties)

    formula = "sum((a > b) + (a == b) / 2 for a in x for b in y)"
    sizes = {"n": 500_000, "m": 500_000}
    yield Case("Mann-Whitney U", formula, ("x[n]", "y[m]"), sizes, "scipy", lambda x, y: mannwhitneyu(x, y).statistic)


def _graphs() -> Iterator[Case]:
    import networkx as nx

    def graph(signature: Signature, sizes: Sizes, rng: np.random.Generator) -> list[Any]:
        """A random graph's matrix of integers and, if there is a second input, a label for each node."""
        [n] = sizes
        matrix = nx.to_scipy_sparse_array(nx.gnm_random_graph(n, EDGES_PER_NODE * n, seed=0))
        return [matrix, rng.integers(0, 1 + int(n**0.5), n)][: len(signature.inputs)]

    def triangles(graph: Any) -> Any:
        return np.array(list(nx.triangles(graph).values()))

    def communities(matrix: Any, labels: Any) -> tuple[Any, ...]:
        return nx.Graph(matrix), list(nx.utils.groups(dict(enumerate(labels.tolist()))).values())

    matrix, sizes = "A[n,n] symmetric hollow binary sparse", {"n": 100_000}
    formula = "[sum(A[i, j] * A[j, k] * A[k, i] for j, k in combinations(range(n), 2)) for i in range(n)]"
    yield Case("triangles", formula, (matrix,), sizes, "networkx", triangles, graph, lambda A: [nx.Graph(A)])

    terms = "A[i, j] - sum(A[i]) * sum(A[j]) / sum(A) for i in range(n) for j in range(n) if c[i] == c[j]"
    formula, modularity = f"sum({terms}) / sum(A)", nx.community.modularity
    yield Case("modularity", formula, (matrix, "c[n]"), sizes, "networkx", modularity, graph, communities)


def _regressions() -> Iterator[Case]:
    from sklearn.linear_model import RidgeCV
    from statsmodels.regression.linear_model import OLS
    from statsmodels.regression.rolling import RollingOLS
    from statsmodels.stats.outliers_influence import OLSInfluence

    def with_penalties(signature: Signature, sizes: Sizes, rng: np.random.Generator) -> list[Any]:
        X, y, penalties = _normal(signature, sizes, rng)
        return [X, y, np.geomspace(0.01, 1000, len(penalties))]

    def ridge_errors(X: Any, y: Any, penalties: Any) -> Any:
        return RidgeCV(penalties, fit_intercept=False, store_cv_results=True).fit(X, y).cv_results_

    data, rows, values, least = ("X[n,d]", "y[n]"), "delete(X, i, 0)", "delete(y, i)", {"n": 20, "w": 10}
    fit = f"solve({rows}.T @ {rows} + a * eye(d), {rows}.T @ {values})"
    formula, sizes = f"[[(y[i] - X[i] @ {fit})**2 for a in alpha] for i in range(n)]", {"n": 20_000, "d": 100, "p": 50}
    inputs = (*data, "alpha[p]")
    yield Case("leave-one-out ridge", formula, inputs, sizes, "scikit-learn", ridge_errors, with_penalties, least=least)

    def influence(name: str, measure: str, entry: str, n: int) -> Case:
        def run(X: Any, y: Any) -> Any:
            return getattr(OLSInfluence(OLS(y, X).fit()), measure)

        return Case(name, f"[{entry} for i in range(n)]", data, {"n": n, "d": 10}, "statsmodels", run, least=least)

    # statsmodels has a closed form for the first, and fits again without each row for the second.
    fit = f"solve({rows}.T @ {rows}, {rows}.T @ {values})"
    yield influence("PRESS residuals", "resid_press", f"y[i] - X[i] @ {fit}", 200_000)
    yield influence("DFBETA", "dfbeta", f"solve(X.T @ X, X.T @ y) - {fit}", 1000)

    def rolling_fits(X: Any, y: Any, width: int) -> Any:
        return RollingOLS(y, X, window=width).fit(params_only=True).params[width - 1 :]

    formula = "[lstsq(X[i:i + w], y[i:i + w])[0] for i in range(n - w + 1)]"
    inputs, sizes = (*data, "w integer"), {"n": 50_000, "d": 6, "w": 250}
    yield Case("rolling regression", formula, inputs, sizes, "statsmodels", rolling_fits, least=least)
