"""Derived answers with sparse inputs, and their values by Python itself on dense arrays."""

import re
import warnings
from functools import cache

import numpy as np
import scipy.sparse
from oracle import NoValue, arguments_of, float_inputs, float_value
from random_formulas import random_sizes

from identity_search.budget import Budget
from identity_search.derive.choice import Chooser
from identity_search.ir.answer import Answer, Check, Source
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower

FORMATS = [
    getattr(scipy.sparse, f"{name}_{kind}")
    for name in ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"]
    for kind in ("array", "matrix")
]


def sparse_answer(text, *inputs):
    """Planned for long axes, but for d and w, which are short. It is not verified."""
    formula = lower(text, Signature.parse(inputs))
    signature = formula.signature
    typical = tuple(16 if dim in "dw" else 100_000 for dim in signature.dims)
    found = Chooser(formula, typical, Budget(timeout=60)).derive()
    source = Source("formula", text)
    return Answer(
        signature,
        source,
        found.terms,
        found.program,
        found.minimum,
        "derive",
        "proved",
        Check(),
        conditions=formula.conditions,
        repairs=found.repairs,
    )


def samples(answer, rng, tries=6):
    """Dense arguments, each with the formula's value."""
    for _ in range(tries):
        sizes = random_sizes(rng, answer.signature, 5)
        if any(map(int.__lt__, sizes, answer.minimum)) or any(each.at(sizes) < 0 for each in answer.conditions):
            continue
        values = float_inputs(answer.signature, sizes, rng, ties=rng.random() < 0.6)
        try:
            wanted = float_value(answer.source.text, values)
        except NoValue:
            continue
        if wanted.size and wanted.ndim == len(answer.signature.result):
            yield arguments_of(answer.signature, values), wanted


def converted(answer, arguments, sparse, dense=lambda x: x):
    signature = answer.signature
    kinds = signature.as_arguments(
        [sparse if each.sparse else dense for each in signature.inputs], [int] * len(signature.dims)
    )
    with warnings.catch_warnings(action="ignore", category=scipy.sparse.SparseEfficiencyWarning):
        return [kind(argument) for kind, argument in zip(kinds, arguments, strict=True)]


def as_dense(value):
    return value.toarray() if scipy.sparse.issparse(value) else np.asarray(value)


DECLARATIONS = {
    "A": "A[n,n] symmetric hollow binary sparse",
    "W": "W[n,n] symmetric sparse",
    "P": "P[n,n] sparse",
    "Z": "Z[n,n] complex sparse",
    "X": "X[n,m] sparse",
    "M": "M[n,m] binary sparse",
    "U": "U[n,d]",
    "Q": "Q[n,d]",
    "V": "V[m,d]",
    "x": "x[n]",
    "c": "c[n]",
    "y": "y[m]",
    "t": "t",
}
LAPLACIAN = "(diag(W.sum(1)) - W)"
ON_PAIRS = "for i in range(n) for j in range(n)"
COSTS = {
    "sum((X - U @ V.T)**2)": "O(n·d² + m·d² + nnz(X)·d)",
    "sum((1 + t * X) * (X - U @ V.T)**2)": "O(n·d² + m·d² + nnz(X)·d)",
    "(M * (U @ V.T - X)).T @ U": "O(nnz(M)·d + nnz(X))",
    "sum(X * log(1 + (U @ V.T)**2))": "O(nnz(X)·d)",
    "sum(log(X[i, j]**2) * (U[i] @ V[j]) for i in range(n) for j in range(m) if X[i, j])": "O(nnz(X)·d)",
    "(X - X.mean(axis=0)).T @ ((X - X.mean(axis=0)) @ y)": "O(nnz(X))",
    "(abs(X) - abs(X).mean(axis=0)).T @ (abs(X) - abs(X).mean(axis=0)) @ y": "O(nnz(X))",
    f"matrix_power({LAPLACIAN}, 3) @ x": "O(nnz(W))",
    "matrix_power(X @ X.T, d) @ U": "O(nnz(X)·d²)",
    "array([c @ matrix_power(P, j + 1) @ x for j in range(m)]) * y": "O(nnz(P)·m)",
    f"{LAPLACIAN} @ {LAPLACIAN}": "O(nnz(W)²/n)",
    "(A + eye(n)) / sqrt(outer(A.sum(1) + 1, A.sum(1) + 1)) @ U": "O(nnz(A)·d)",
    "(A * exp(U @ Q.T)) @ U": "O(nnz(A)·d)",
    f"sum(W[i, j] * sum(abs(U[i] - U[j])) {ON_PAIRS})": "O(nnz(W)·d)",
    "[sum(W[i, j] * abs(U[i] - U[j]) for j in range(n)) for i in range(n)]": "O(nnz(W)·d)",
    f"sum(W[i, j] - sum(W[i]) * sum(W[j]) {ON_PAIRS} if c[i] == c[j])": "O(n·log n + nnz(W))",
    "sum(P[i, j] * P[j, k] * P[k, i] for i, j, k in combinations(range(n), 3))": "O(nnz(P)²/n)",
    "(A * (P + P @ P)**2).sum(axis=1)": "O(nnz(P)²/n + nnz(A))",
    "cos(X) @ y": "O(nnz(X))",
    "sum(abs(X - x[:, None]), axis=1)": "O(nnz(X))",
    "sum(log(2 + X**2 + t**2))": "O(nnz(X))",
    "(A * x).max(axis=1)": "O(nnz(A))",
    "X.min()": "O(nnz(X))",
    "X[0] @ y + sum(abs(X[1:] - X[:-1]))": "O(nnz(X))",
    "triu(P, 1) @ x": "O(nnz(P))",
    "sum(abs(Z - outer(x, c))**2)": "O(nnz(Z))",
    "exp(X - U @ V.T)": "O(n·m·d)",
}


def declared(text):
    return [declaration for name, declaration in DECLARATIONS.items() if name in re.findall(r"(?<!\.)\w+", text)]


@cache
def listed_answer(text):
    return sparse_answer(text, *declared(text))
