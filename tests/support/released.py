"""The results that earlier releases wrote, in data/v1 and data/v2, each with its slow side in plain Python.

The files are never written again: they stand for what users have on their disks.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from itertools import combinations, permutations, product
from typing import NamedTuple

import numpy as np


class Sample(NamedTuple):
    slow: Callable
    shapes: list
    """Of the inputs to try it on. An integer input is given by its value."""
    method: str = "derive"
    evidence: str = "proved"
    is_exact: bool = True
    """Whether fractions go in and come out."""
    prepare: Callable = lambda *inputs: inputs
    """Gives random inputs the properties that were declared."""

    def inputs(self):
        arrays = fractions(*(() if isinstance(shape, int) else shape for shape in self.shapes))
        arrays = arrays if self.is_exact else map(floats, arrays)
        pairs = zip(self.shapes, arrays, strict=True)
        return list(self.prepare(*(shape if isinstance(shape, int) else array for shape, array in pairs)))


def fractions(*shapes):
    rng = np.random.default_rng(0)
    return [np.array(rng.integers(-9, 10, shape), object) * Fraction(1, 3) for shape in shapes]


def floats(value):
    return value if isinstance(value, int) or np.iscomplexobj(value) else np.asarray(value, float)


def table(entry, *lengths):
    return np.array([entry(*place) for place in np.ndindex(lengths)]).reshape(lengths)


def hollow_symmetric(A):
    return [np.triu(A, 1) + np.triu(A, 1).T]


def ordered(x, y, A):
    triples = sum(x[i] * y[j] * x[l] for i, j, l in combinations(range(len(x)), 3))
    return triples + sum(A[i, j] * x[j] for i in range(len(x)) for j in range(i))


def rbm1(x):
    return sum((np.array(v) @ x) ** 3 for v in product((0, 1), repeat=len(x)))


def pairs(x):
    return sum(map(math.prod, combinations(x, 2)))


def triples(x):
    return sum(map(math.prod, combinations(x, 3)))


def mean_triple(x):
    return np.mean([a * b * c for a, b, c in permutations(x, 3)])


def taylor(x, y):
    return sum((a * b) ** power / math.factorial(power) for a in x for b in y for power in range(4))


def gini(x):
    return sum(abs(a - b) for a, b in combinations(x, 2))


def discounted_returns(r, gamma):
    return [sum(gamma**s * later for s, later in enumerate(r[t:])) for t in range(len(r))]


def squared_displacement(R):
    return [((R[lag:] - R[: len(R) - lag]) ** 2).sum(1).mean() for lag in range(len(R))]


def autocovariance(x):
    centred = x - x.mean()
    return [centred[lag:] @ centred[: len(x) - lag] / len(x) for lag in range(len(x))]


def running_sums(x, y):
    return [sum(x[: i + 1]) * sum(y[:i]) + sum(x[i:]) - sum(y[i + 1 :]) for i in range(len(x))]


def masks(A, B, x):
    return (np.tril(A) * B).sum() + (np.triu(A, 1) @ x).sum() + ((np.diag(x) - A) ** 2 @ x).sum()


def rolling_variance(x, w):
    return [((x[i : i + w] - x[i : i + w].mean()) ** 2).mean() for i in range(len(x) - w + 1)]


def strides(x, y):
    return [sum(x[: 2 * i]) + sum(y[len(y) - i :]) + len(x[3 * i : 3 * i + 20]) for i in range(len(x))]


def channel_decay(X, g):
    return table(lambda i, c: sum(g[c] ** (i - j - 1) * X[j, c] for j in range(i)), *X.shape)


def retention(Q, K, V, g):
    return table(lambda i, c: sum(g ** (j - i) * (Q[i] @ K[j]) * V[j, c] for j in range(i + 1, len(Q))), *V.shape)


def circular_2d(A, B):
    n, m = A.shape
    return table(lambda i, j: sum(A[p, q] * B[(i + p) % n, (j - q) % m] for p, q in np.ndindex(n, m)), n, m)


def groups(x, y):
    return [sum(x[:i][y[:i] == y[i]]) + sum(x >= y[i]) for i in range(len(x))]


def matrix_functions(A, B, x):
    solve, inverse = np.linalg.solve, np.linalg.inv
    return solve(A, x) * np.linalg.det(A) + inverse(A) @ x + np.linalg.pinv(B) @ x + np.diag(solve(A, B))


def gathers(x, A):
    return [i * x[i // 2] * math.factorial(i % 3) + A[(i + 1) % len(x), i * i % len(x)] for i in range(len(x))]


def conditions(x, y, A):
    means = [sum(A[i, (i + j) // 2] for j in range(len(x))) for i in range(len(x))]
    return x * (x == y) + means + np.tril(np.exp(A)).sum(1)


def guards(x, y):
    def entry(a, b):
        first = math.log(a) if a > 0 else min(max(b, -1), 0.5)
        return first + (a**b if 0 < a != 3 and b != 1 else np.sign(b) / 2)

    return list(map(entry, x, y))


def gaps(x, w):
    return (abs(x[:, None] - x) @ w).sum(), (x - x[:, None]) @ w


def _softmax(A, x):
    return np.exp(A) @ x / np.exp(A).sum(1)


def _squared_distances(X):
    return ((X[:, None] - X) ** 2).sum(2)


_VECTOR, _TWO_VECTORS = [(7,)], [(7,), (7,)]
_ATTENTION = [(5, 2), (5, 2), (5, 3)]

RESULTS = {
    "v1/searched": Sample(lambda A, B: (A @ B).sum(), [(4, 3), (3, 5)], "search"),
    "v1/derived": Sample(rbm1, [(5,)]),
    "v1/vector": Sample(lambda A: np.diag(A @ A @ A) / len(A), [(5, 5)], "search", prepare=hollow_symmetric),
    "v1/matrix": Sample(_squared_distances, [(4, 3)]),
    "v1/ordered": Sample(ordered, [(5,), (5,), (5, 5)], "search", "checked"),
    "v1/minimum": Sample(mean_triple, [(5,)], "search"),
    "v1/grammar": Sample(lambda A: (A @ A.T @ A).sum(), [(4, 3)], "search"),
    "v1/function": Sample(triples, [(5,)], "search", "checked"),
    "v1/lists": Sample(lambda x, X: 2 * x + x * x + (X.sum(1) ** 2).sum(), [(4,), (4, 3)], "search"),
    "v1/taylor": Sample(taylor, [(4,), (3,)], "search"),
    "v1/lopsided": Sample(lambda Q, K, V: (Q @ K.T) @ V, _ATTENTION, "search"),
    "v2/arrangements": Sample(lambda x: mean_triple(x) + x.mean(), [(5,)]),
    "v2/autocovariance": Sample(autocovariance, _VECTOR),
    "v2/cancellation": Sample(
        lambda x, y: [sum((a - b) ** 2 * (b - c) ** 2 * c for b in x for c in y) for a in x], _TWO_VECTORS, "search"
    ),
    "v2/causal_attention": Sample(lambda Q, K, V: np.tril(Q @ K.T) @ V, _ATTENTION, "search"),
    "v2/channel_decay": Sample(channel_decay, [(6, 3), (3,)]),
    "v2/circular": Sample(lambda x, y: [x @ np.roll(y[::-1], i + 1) for i in range(len(x))], _TWO_VECTORS),
    "v2/circular_2d": Sample(circular_2d, [(3, 4), (3, 4)]),
    "v2/clipped_windows": Sample(lambda X: [X[max(i - 7, 0) : i + 8].sum(0) for i in range(len(X))], [(20, 2)]),
    "v2/complex": Sample(
        lambda z, t: (abs(z[:, None] - z) ** 2).sum() * np.exp(1j * t),
        [(5,), ()],
        is_exact=False,
        prepare=lambda z, t: (z + 1j * z[::-1] ** 2, t),
    ),
    "v2/conditions": Sample(conditions, [(5,), (5,), (5, 5)], is_exact=False),
    "v2/convolution": Sample(np.convolve, [(6,), (4,)]),
    "v2/determinants": Sample(np.linalg.det, [(2, 3, 3)], is_exact=False),
    "v2/discounted_returns": Sample(discounted_returns, [(7,), ()]),
    "v2/distances": Sample(lambda X: np.sqrt(_squared_distances(X)), [(4, 3)], is_exact=False),
    "v2/dominance": Sample(lambda x, y: ((x[:, None] < x) & (y[:, None] < y)).sum(), [(20,), (20,)]),
    "v2/exponential_decay": Sample(lambda x, y: np.tril(np.exp(y - y[:, None])) @ x, _TWO_VECTORS, is_exact=False),
    "v2/extremes": Sample(lambda A, x: A.min(1) - A.max() + np.maximum.accumulate(x), [(5, 3), (5,)]),
    "v2/fixed_loops": Sample(lambda x: x.sum() * x[:14].sum(), [(16,)]),
    "v2/function": Sample(pairs, _VECTOR, "search", "checked"),
    "v2/gathers": Sample(gathers, [(7,), (7, 7)]),
    "v2/gini": Sample(gini, _VECTOR),
    "v2/grammar": Sample(lambda x: sum(b for a in x for b in x if a < b), [(20,)], "search"),
    "v2/groups": Sample(groups, [(20,), (20,)]),
    "v2/guards": Sample(guards, [(20,), (20,)], is_exact=False),
    "v2/laplace_kernel": Sample(lambda x: np.exp(-abs(x[:, None] - x)).sum(1), [(20,)], is_exact=False),
    "v2/laplacian": Sample(lambda A: np.diag(A.sum(1)) - A, [(4, 4)], "search", prepare=lambda A: [A + A.T]),
    "v2/lists": Sample(
        lambda x, X: 2 * x + x * x + (X.sum(1) ** 2).sum() + X[0].sum() + 3 * X[1:].size, [(4,), (4, 3)]
    ),
    "v2/masks": Sample(masks, [(4, 4), (4, 4), (4,)]),
    "v2/matrix_functions": Sample(matrix_functions, [(3, 3), (3, 3), (3,)], is_exact=False),
    "v2/patterns": Sample(lambda x: sum(a < c < b for a, b, c in combinations(x, 3)), [(20,)], "search"),
    "v2/prefix": Sample(lambda x, y, w: x[:w] @ y[:w], [(6,), (5,), 3]),
    "v2/ranks": Sample(lambda x, y: [sum(y[x <= a]) * sum(y[x > a]) for a in x], [(20,), (20,)]),
    "v2/reading": Sample(triples, _VECTOR, "search"),
    "v2/retention": Sample(retention, [*_ATTENTION, ()]),
    "v2/rolling_variance": Sample(rolling_variance, [(9,), 4]),
    "v2/row_gaps": Sample(lambda X: [2 * gini(row) for row in X], [(3, 6)]),
    "v2/running_columns": Sample(lambda X: X.cumsum(0) - X.cumsum(1), [(4, 3)]),
    "v2/running_sums": Sample(running_sums, _TWO_VECTORS),
    "v2/several": Sample(gaps, _TWO_VECTORS),
    "v2/shifts": Sample(lambda x: x[1:] @ x[:-1], _VECTOR, "search"),
    "v2/slices": Sample(lambda x, y: x[1:] - x[:-1] + x[0] + x[::-1][1:] * sum(y[::2]), _TWO_VECTORS),
    "v2/softmax": Sample(_softmax, [(4, 3), (3,)], is_exact=False),
    "v2/sparse": Sample(lambda A, U, V: ((A - U @ V.T) ** 2).sum(1) + A.max(1), [(4, 5), (4, 2), (5, 2)]),
    "v2/squared_displacement": Sample(squared_displacement, [(6, 2)]),
    "v2/strides": Sample(strides, [(25,), (25,)]),
    "v2/subsets": Sample(rbm1, [(5,)], "search"),
    "v2/taylor": Sample(taylor, [(4,), (3,)], "search"),
}
