"""Our exports beside formulas that are already good, run as they were typed."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from identity_search.bench.peer_cases import Case
from identity_search.bench.peers import Race, answer_to, race, run_race
from identity_search.bench.table import table
from identity_search.emit.numpy import compile_export
from identity_search.jobs.measure import duration

_LONG = 4_000_000
"""Entries of a vector: so many that the arithmetic is measured, and not the fixed cost of a call."""


def run_typed(scale: float, report: Callable[[str], None]) -> list[str]:
    """Markdown. `scale` multiplies every size, for a quick run."""
    rows = []
    for case in _cases():
        report(case.formula)
        rows.append(race(case, scale))
    gradient = _attention_gradient(scale)
    cells = (
        [f"`{row.case}`", row.sizes, *map(duration, (row.theirs, row.ours)), f"{1 / row.ratio:.2f}"] for row in rows
    )
    return [
        "## Formulas that are already good",
        "",
        *table(["Formula", "Sizes", "As typed", "Our export", "Ours / typed"], cells),
        f"Largest ratio: {max(1 / row.ratio for row in rows):.2f}.",
        "",
        f"Forward and backward through `{gradient.case}` in PyTorch at {gradient.sizes}: {duration(gradient.theirs)} "
        f"as typed, {duration(gradient.ours)} as exported, {gradient.ratio:.1f} times as fast.",
    ]


def _case(formula: str, inputs: str, run: Callable[..., Any], **sizes: int) -> Case:
    return Case(formula, formula, tuple(inputs.split()), sizes, "as typed", run)


def _cases() -> Iterator[Case]:
    power, pair, vectors = np.linalg.matrix_power, "A[n,n] B[n,n]", "x[n] y[n]"
    yield _case("matrix_power(A + B, 5)", pair, lambda a, b: power(a + b, 5), n=500)
    yield _case("sum(matrix_power(A - B, 16))", pair, lambda a, b: power(a - b, 16).sum(), n=500)
    yield _case("(A + B) @ (A - B)", pair, lambda a, b: (a + b) @ (a - b), n=500)
    yield _case("A @ B - B @ A", pair, lambda a, b: a @ b - b @ a, n=500)
    yield _case("(A * B) @ A.T", pair, lambda a, b: (a * b) @ a.T, n=500)
    yield _case("sum((A - B)**4)", pair, lambda a, b: ((a - b) ** 4).sum(), n=1000)
    yield _case("sum(abs(A - B), axis=1)", pair, lambda a, b: np.abs(a - b).sum(axis=1), n=1000)
    yield _case("sum((x - y)**2)", vectors, lambda x, y: ((x - y) ** 2).sum(), n=_LONG)
    yield _case("x @ y", vectors, lambda x, y: x @ y, n=_LONG)
    yield _case("(x + y)**2 * (x - y)", vectors, lambda x, y: (x + y) ** 2 * (x - y), n=_LONG)
    yield _case("var(x - y)", vectors, lambda x, y: np.var(x - y), n=_LONG)
    yield _case("mean(maximum(0, 1 - x * y))", vectors, lambda x, y: np.maximum(0, 1 - x * y).mean(), n=_LONG)
    yield _case("(x - mean(x)) / std(x)", "x[n]", lambda x: (x - x.mean()) / x.std(), n=_LONG)
    yield _case("sum((x[1:] - x[:-1])**2)", "x[n]", lambda x: ((x[1:] - x[:-1]) ** 2).sum(), n=_LONG)
    yield _case("clip(x, -1, 1)", "x[n]", lambda x: np.clip(x, -1, 1), n=_LONG)
    yield _case("roll(x, 1) - x", "x[n]", lambda x: np.roll(x, 1) - x, n=_LONG)
    yield _case("mean(x > y)", vectors, lambda x, y: (x > y).mean(), n=_LONG)
    yield _case("mean((x > 0) == (y > 0))", vectors, lambda x, y: ((x > 0) == (y > 0)).mean(), n=_LONG)
    yield _case("where(x > 0, x, y)", vectors, lambda x, y: np.where(x > 0, x, y), n=_LONG)
    yield _case("A + 3 * eye(n)", "A[n,n]", lambda a: a + 3 * np.eye(len(a)), n=1000)
    yield _case("cumsum(x)", "x[n]", np.cumsum, n=_LONG)
    yield _case("exp(x) / sum(exp(x))", "x[n]", lambda x: np.exp(x) / np.exp(x).sum(), n=_LONG)
    yield _case("sum(exp(outer(x, y)))", vectors, lambda x, y: np.exp(np.outer(x, y)).sum(), n=1000)
    rows, fit = {"n": 100_000, "d": 100}, "X[n,d] w[d] y[n]"
    yield _case("X.T @ X", "X[n,d]", lambda x: x.T @ x, **rows)
    yield _case("X - mean(X, axis=0)", "X[n,d]", lambda x: x - x.mean(axis=0), **rows)
    yield _case("sum((X @ w - y)**2)", fit, lambda x, w, y: ((x @ w - y) ** 2).sum(), **rows)
    yield _case("X.T @ (X @ w - y)", fit, lambda x, w, y: x.T @ (x @ w - y), **rows)
    yield _case(
        "mean(log(1 + exp(-y * (X @ w))))", fit, lambda x, w, y: np.log(1 + np.exp(-y * (x @ w))).mean(), **rows
    )
    yield _case("tanh(X @ W) @ V", "X[n,d] W[d,d] V[d,d]", lambda x, w, v: np.tanh(x @ w) @ v, **rows)
    yield _attention(600, lambda q, k, v: np.tril(q @ k.T) @ v)


def _attention(length: int, run: Callable[..., Any]) -> Case:
    return _case("tril(Q @ K.T) @ V", "Q[n,d] K[n,d] V[n,d]", run, n=length, d=64)


def _attention_gradient(scale: float) -> Race:
    import torch

    case = _attention(4096, lambda q, k, v: torch.tril(q @ k.T) @ v)
    answer = answer_to(case)
    sizes = tuple(round(size * scale) for size in case.sizes.values())
    inputs = [torch.tensor(each, requires_grad=True) for each in np.random.default_rng(0).normal(size=(3, *sizes))]

    def gradient(function: Callable[..., Any]) -> Any:
        return torch.cat(torch.autograd.grad(function(*inputs).square().sum(), inputs)).numpy()

    theirs, ours = partial(gradient, case.run), partial(gradient, compile_export(answer, "torch"))
    return run_race(case, answer.signature.describe(sizes), theirs, ours, scale)
