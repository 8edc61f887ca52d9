"""Reading functions: the graph, and the text that is printed from it, against real calls."""

import functools
import os
import random
from collections import Counter

import numpy as np
import pytest
from random_programs import INPUTS, random_program
from readings import count_matching_calls, function_from, function_of_lines

import identity_search
from identity_search.ir.signature import Signature
from identity_search.read.printing import formula_text
from identity_search.read.source.function import Unreadable, read_function

SIGNATURE = Signature.parse(["x[n]", "X[n,d]", "g", "w integer"])
SIZES = [(1, 1, 1), (2, 2, 0), (3, 1, 2), (5, 2, 2), (4, 2, 5)]


def function_with(body, before=""):
    return function_of_lines("x, X, g, w", f"n = len(x);; {body}", before)


@pytest.mark.parametrize(
    "body",
    [
        "out = np.zeros(n);; for i in range(w, n + 1):;; > out[i - 1] = x[i - w:i].sum();; return out",
        "return np.sqrt(x.astype(complex)) + np.concatenate([x, X[0]]).max()",
        # running totals and recurrences
        "s = 0;; out = [];; for i, a in enumerate(x):;; > s += a;; > out.append(s / (i + 1));; return np.array(out)",
        "G = 0.0;; out = np.zeros(n);; for t in reversed(range(n)):;; > G = x[t] + g * G;; > out[t] = G;; return out",
        "out = [];; G = 0;; for r in x[::-1]:;; > G = r + g * G;; > out.append(G);; return out[::-1]",
        "out = [];; G = 0;; for r in reversed(x):;; > G = r + g * G;; > out.insert(0, G);; return out",
        "y = np.empty(n);; y[0] = x[0];; for i in range(1, n):;; > y[i] = g * x[i] + (1 - g) * y[i - 1];; return y",
        "C = X.copy();; for i in range(1, n):;; > C[i] += C[i - 1];; return C",
        "C = np.zeros(n + 1);; for i in range(n):;; > C[i + 1] = C[i] + x[i];; return C[w:] - C[:n + 1 - w]",
        "S = 0;; out = np.zeros_like(X);; for i in range(n):;; > S = g * S + np.outer(X[i], X[i]);; "
        "> out[i] = X[i] @ S;; return out",
        "S = np.zeros((X.shape[1],) * 2);; rows = [];; for a in X:;; > S += np.outer(a, a);; > rows.append(a @ S);; "
        "return np.stack(rows)",
        "last = 0;; s = 0;; for a in x:;; > s += (a - last)**2;; > last = a;; return s + last",
        "p = 1.0;; s = 0;; for a in x:;; > s += p * a;; > p *= g;; return s",
        "sign = 1;; s = 0;; for a in x:;; > s += sign * a;; > sign = -sign;; return s",
        "s, q = 0, 0;; for a in x:;; > s, q = s + a, q + a * s;; return q",
        "s = 0;; for a in x[1:]:;; > s += x[1];; return s",
        # writes
        "D = np.zeros((n, n));; for i in range(n):;; > for j in range(i + 1, n):;; "
        ">> D[i, j] = D[j, i] = abs(x[i] - x[j]);; return D.sum(axis=1)",
        "D = np.zeros((n, n));; for i in range(n):;; > for j in range(i, n):;; >> D[i][j] = X[i] @ X[j];; "
        ">> D[j][i] = D[i][j];; return D @ x",
        "F = np.zeros_like(X);; for i, j in itertools.combinations(range(n), 2):;; > pull = x[i] * (X[j] - X[i]);; "
        "> F[i] += pull;; > F[j] -= pull;; return F",
        "c = [0] * (2 * n - 1);; for i in range(n):;; > for j in range(n):;; >> c[i + j] += x[i] * X[j, 0];; return c",
        "K = [[0.0] * n for _ in range(n)];; for i in range(n):;; > for j in range(n):;; >> K[i][j] = x[i] * j;; "
        "return np.array(K) @ x",
        "out = [None] * n;; for i in range(n):;; > out[i] = x[i] if i % 2 else g;; return np.array(out)",
        "K = np.exp(X @ X.T);; np.fill_diagonal(K, 0);; K /= 1 + K.sum(1, keepdims=True);; return K @ x",
        "K = np.outer(x, x);; K[K < 0] = 0;; K[np.arange(n), np.arange(n)] = 1;; K[0, 1:] *= 2;; return K",
        "out = np.zeros(n);; for i in range(n):;; > keep = np.ones(n, dtype=bool);; > keep[i] = False;; "
        "> out[i] = x[keep].mean();; return out",
        "out = np.zeros(n);; for i in range(n):;; > rest = np.concatenate([x[:i], x[i + 1:]]);; "
        "> out[i] = rest.var();; return out",
        "out = np.zeros(n);; for k in range(w):;; > out[k:] += x[:n - k];; return out",
        "out = np.zeros(n);; for i in range(n):;; > if i >= w:;; >> out[i] = x[i - w:i].sum();; > else:;; "
        ">> out[i] = x[:i].sum();; return out",
        "a, b, c = np.full(n, 0.0), np.array([0.0] * n), np.zeros(n, float);; "
        "a += x;; b[0] = g;; c -= x;; return a + b * c",
        "r = np.arange(n) / 1;; r += x;; c = (x > 0) * 1.0;; c *= g;; r[0], r[-1] = r[-1], r[0];; return r + c",
        "x = x.copy();; x -= x.mean();; y = x;; x = x * 2;; return x + y",
        "counts = np.zeros(n, dtype=int);; for i in range(n):;; > for j in range(n):;; >> if x[j] < x[i]:;; "
        ">>> counts[i] += 1;; return counts",
        "T = np.zeros(3);; for a in x:;; > for p in range(3):;; >> T[p] += a**p;; return T[1] * T[2] / T[0]",
        # branches, lists and iterators
        "up = down = 0;; for i in range(n):;; > for j in range(i):;; >> d = (x[i] - x[j]) * (i - j);; >> if d == 0:;; "
        ">>> continue;; >> elif d > 0:;; >>> up += 1;; >> else:;; >>> down += 1;; return (up - down) / (1 + up + down)",
        "if n < 2:;; > return 0.0;; if X.ndim != 2:;; > raise ValueError('a matrix');; assert n;; return x[0] * x[1]",
        "high = [a for a in x if a > 0];; low = [a for a in x if not a > 0];; "
        "return sum(a - b for a in high for b in low) + len(high)",
        "pairs = [(i, j) for i in range(n) for j in range(n) if i != j];; s = 0;; for i, j in pairs:;; "
        "> s += x[i] * X[j];; return s * np.ones(X.shape[1]) / (1 + len(pairs))",
        "out = [];; for a in x:;; > if a > 0:;; >> out.append(a);; > else:;; >> out.append(g);; return out",
        "K = [];; for a in X:;; > row = [];; > for b in X:;; >> row.append(a @ b);; > K.append(row);; return K",
        "return np.matmul(X > 0, (X > 0).T, dtype=int) + np.einsum('ij,kj', X > 0, X < 0, dtype=float)",
        "return X.sum(axis=1)[np.arange(X.shape[1])].sum()",
        "out = [g];; for a in x:;; > out += [2 * a];; return np.array(out + [1])",
        "return sum(x[i] * x[j] * x[l] for i, j, l in itertools.product(range(n), repeat=3) if len({i, j, l}) == 3)",
        "return sum(d for a in x for b in x if (d := a - b) > 0) + sum(map(lambda a: a * a, x))",
        "return sum(X) @ X[0] + sum((x > 0) + (X[:, 0] > 0)) + ((x[0] > 0) + (x[-1] > 0)) + ((n > 1) + (w > 1))",
        "return sum(x[i] for i in range(n) for j in range(n) if j not in (i, 0)) + sum([1, 2] + [3] * 2)",
        "for p in (1, 2, 3):;; > g = g + p;; > if p == 2:;; >> break;; else:;; > g = 0;; return g * p",
        "with np.errstate(all='ignore'):;; > print('hello');; > return np.where(x > 0, x, g).astype(np.float32) / 2",
        "return functools.reduce(operator.mul, [x, x, g]) + functools.reduce(lambda a, b: a + 2 * b, (1, 2, 3))",
        "return (distance.cdist(X, X, 'sqeuclidean') + distance.squareform(distance.pdist(X))) @ x",
        "out = np.full(n, np.nan);; for i in range(n):;; > out[i] = x[:i + 1].mean();; return out",
        "return np.array([np.sum(x[np.where(x > a)[0]]) + len(np.flatnonzero(x == a)) for a in x])",
        "s = 0;; for i in range(n):;; > others = [j for j in range(n) if j != i];; "
        "> s += x[i] * x[others].sum() + np.sum(X[np.arange(n) != i]);; return s",
        "return list(itertools.accumulate(x)) + [float(np.linalg.norm(x, np.inf))]",
        "s = 0;; for label in np.unique(x):;; > s += X[x == label].sum()**2;; return s + len(set(x))",
        "K = np.outer(x, x);; return K[np.ix_(x > 0, x < 1)].sum() + K[np.triu_indices_from(K, k=1)].sum()",
        "D = 1 + distance.cdist(X, X);; np.fill_diagonal(D, np.inf);; return (1 / D**2 + np.exp(-D / 2) + (D < 2)) @ x",
        "L = [np.zeros(n) for _ in x];; for i in range(n):;; > L[i] += x * i;; return L[0] + 2 * L[-1]",
        "return sum(len(v + v) * v[0] for v in itertools.product((0, 1), repeat=n)) + sum(tuple(x) + tuple(x))",
        "return x[int(n / 2)] + sum((p[0] + p[-1]) @ X[0] for p in itertools.permutations(X))",
        "s = 0;; for i in range(n):;; > for j in range(n):;; >> if j > i + w:;; >>> break;; >> s += x[i];; return s",
        "return [np.corrcoef(x[:i], X[:i, 0] + np.arange(i))[0, 1] for i in range(3, n + 1)]",
        "m = x[:, None] > x;; np.fill_diagonal(m, True);; return x[m[0] & ~np.eye(n, dtype=bool)[-1]].sum() + m @ x",
        "return [np.max(r := np.append(x[:i], x[i + 1:])) + np.cumsum(r)[-1] + r @ r[::-1] + sum(r) for i in range(n)]",
        "K = np.outer(x, x);; np.fill_diagonal(K, K.diagonal() + x);; K[np.diag_indices_from(K)] *= 2;; return K",
        "K = np.outer(x, x);; K.flat[:: n + 1] += g;; return K",
        "a, *rest, b = x[0], g, x, 2, 3;; c, *_ = (g,);; return a + b * c + rest[1] * len(rest)",
        "return [np.linalg.lstsq(X[:t], x[:t], rcond=None)[0] @ X[t] for t in range(1, n)]",
        "return [np.linalg.pinv(X[t:]) @ x[t:] for t in range(n)]",
        # names
        "def kernel(a, b, scale=2):;; > if a > b:;; >> return g;; > return (a - b) / scale;; g = g + 1;; "
        "return sum(kernel(a, b, scale=4) for a in x for b in x)",
        "import numpy as xp;; from math import cos as c;; np = x;; return xp.sum(np) + c(g) + np.sum()",
        "sum = lambda v: v[0];; abs = np.square;; return sum(abs(x))",
    ],
)
def test_styles(body):
    imports = "import functools, operator\nfrom scipy.spatial import distance"
    assert count_matching_calls(function_with(body, imports), SIGNATURE, SIZES, random.Random(body)) >= 2


def test_names_resolve_as_python_resolves_them():
    before = """
import numpy
from numpy import linalg as la, exp as log
from types import SimpleNamespace
np = SimpleNamespace(sum=numpy.mean, third=1 / 3)
WEIGHTS = numpy.array([1, 2, 0.5])
def scaled(factor):
    def helper(*values, shift=numpy.pi):
        return factor * sum(values) + shift
    return helper
double = scaled(2)
"""
    function = function_with(
        "return np.sum(log(x)) * np.third + la.norm(x) + double(*WEIGHTS) + double(g, shift=0)", before
    )
    assert count_matching_calls(function, SIGNATURE, SIZES, random.Random(0))


class Model:
    scale = 3

    def loss(self, x, power=2):
        return self.scale * np.sum(x**power)


def test_lambdas_methods_and_partials():
    signature = Signature.parse(["x[n]"])
    functions = [lambda x: x @ x, lambda x: (lambda a: a + 1)(x).sum(), functools.partial(Model().loss, power=3)]
    assert [read_function(function, signature).text for function in functions] == [
        "sum(x[i] * x[i] for i in range(n))",
        "sum(x[i] + 1 for i in range(n))",
        "3 * sum(x[i]**3 for i in range(n))",
    ]


def test_a_graph_is_printed_in_index_notation_after_its_reading_has_ended():
    function = function_with("squares = (X**2).sum(1);; return np.exp(squares[:, None] - squares)")
    assert formula_text(read_function(function, SIGNATURE), names_arrays=False) == (
        "[[exp(sum(X[i, l]**2 for l in range(d)) - sum(X[j, l]**2 for l in range(d))) for j in range(n)] "
        "for i in range(n)]"
    )


def test_an_axis_of_length_one_is_dropped():
    formula = read_function(function_with("return X.sum(axis=0, keepdims=True)"), SIGNATURE)
    assert formula.signature.result == (1,)


def test_only_a_share_that_floats_round_otherwise_is_read_in_floats():
    assert "float_floor(n * 0.7)" in read_function(function_with("return x[:int(0.7 * n)].sum()"), SIGNATURE).text
    assert "float" not in read_function(function_with("return x[int(0.1 * n):7 * n // 10].sum()"), SIGNATURE).text


def test_a_backward_loop_that_reads_neighbours_is_reversed():
    body = "s = 0;; out = np.zeros(n);; for t in reversed(range(n - 1)):;; > s = g * s + x[t + 1] - x[t];; > out[t] = s"
    assert (
        identity_search.find(function_with(f"{body};; return out"), SIGNATURE.declarations, method="derive").cost
        == "O(n)"
    )


def test_several_results_and_the_cost_as_written():
    function = function_with(
        "s = 0;; out = np.zeros(n);; for i in range(n):;; > s += x[i];; > out[i] = s;; return s, out"
    )
    total, running = read_function(function, SIGNATURE)
    assert total.text == "sum(x[i] for i in range(n))"
    assert running.text == "[sum(x[j] for j in range(i + 1)) for i in range(n)]"
    assert running.cost.big_o(SIGNATURE) == "O(n)"


@pytest.mark.parametrize(
    "body",
    [
        "return X.var(dim=0) + X.std(0, unbiased=False) + x.var(correction=0) + x.var(False)",
        "total = torch.zeros((), dtype=X.dtype);; "
        "for i in range(n):;; > total += (X[i] - X).norm(dim=1).sum();; return total",
        "s = 0.0;; for a in x:;; > s += a.item() * g;; > s = s + F.relu(a);; return s",
        "K = X @ X.t();; K.fill_diagonal_(0);; return K.masked_fill(~torch.eye(n, dtype=torch.bool), 2).view(-1).sum()",
        "mask = torch.ones(n, n).triu(1).bool();; return (X @ X.T).masked_fill(mask, float('-inf')).softmax(-1) @ X",
        "K = (X @ X.T).fill_diagonal_(0).pow_(2);; for a in x:;; > K.add_(a);; K.clamp_(min=1);; return K.sum(1)",
        "return torch.max(x, torch.tensor(0.0)) + torch.tensordot(X, X.T, dims=1)",
        "B = X[None];; return (B.flatten(1).pow(2).sum(1) + x.unsqueeze(0).repeat(n, 1).mean()).squeeze()",
    ],
)
def test_torch(body):
    torch = pytest.importorskip("torch")
    function = function_with(body, "import torch\nimport torch.nn.functional as F")

    def convert(value):
        return value if isinstance(value, int) else torch.as_tensor(value)

    assert count_matching_calls(function, SIGNATURE, SIZES[1:], random.Random(0), convert) >= 2


@pytest.mark.parametrize(
    ("body", "line", "cause"),
    [
        ("while g > 1:;; > g /= 2;; return g", 3, "while loop"),
        ("return f(x, X, g, w - 1) if w else g", 3, "calls itself"),
        ("return np.random.permutation(x)", 3, "np.random.permutation is not a function that can be read"),
        ("return np.argsort(x)", 3, "depend on values"),
        ("y = x.copy();; z = y;; z += 1;; return y", 6, "shares its entries with z"),
        ("y = X.copy();; for row in y:;; > row += 1;; return y", 4, "changes what it runs over"),
        ("y = x.copy();; head = y[:1];; y[0] = 7;; return head.sum()", 6, "shares its entries with y"),
        ("s = np.zeros(n);; out = [];; for a in x:;; > s += a;; > out.append(s);; return out", 5, "shares its entries"),
        ("row = [0] * n;; K = [row for _ in x];; K[0][0] = 1;; return K", 5, "one and the same"),
        ("def bump(v):;; > v += 1;; bump(x);; return x", 4, "the caller sees"),
        ("for i in range(n):;; > last = x[i];; return last", 3, "after the loop"),
        ("s = 0;; for a in x:;; > if a < 0:;; >> break;; > s += a;; return s", 6, "break"),
        ("for a in x:;; > if a < 0:;; >> return a;; return g", 5, "return"),
        ("s = 1;; for a in x:;; > s = s * s + a;; return s", 4, "no closed form"),
        ("out = np.zeros(n, dtype=int);; out[0] += g;; return out", 4, "integers"),
        ("out = np.zeros_like(np.arange(n));; out += x;; return out", 4, "integers"),
        ("out = np.zeros(n);; out[np.arange(n) // 2] += x;; return out", 4, "twice"),
        ("pairs = zip(x, x);; return sum(a for a, _ in pairs) + sum(b for _, b in pairs)", 4, "used up"),
        ("terms = (g * a for a in x);; g = 2;; return sum(terms)", 5, "has changed"),
        ("return (float(g) > 0) + (x[0] > 0)", 3, "booleans"),
        ("out = np.full(n, np.nan);; out[1:] = x[1:];; return out.sum()", 5, "finite"),
        ("out = np.full(n, np.nan);; out[1:] = x[1:];; return out * (x > 0)", 5, "finite"),
        ("y = x * 1;; for a in np.unique(x):;; > y[x == a] = y.sum();; return y", 4, "no closed form"),
        ("y = x * 1;; for a in np.unique(x):;; > y[x <= a] = a;; return y", 4, "depends on the order"),
        ("y = x * 1;; for a in np.unique(x):;; > y[x == a] = 1;; > y[x + 1 == a] = 2;; return y", 4, "the order"),
        ("s = 0;; for a in np.unique(x):;; > s = g * s + a;; return s", 4, "depends on the order"),
        ("return np.where(x > 0, np.inf, 1) * x", 3, "finite"),
        ("return np.where(x > 0, np.inf, 1) + x", 3, "finite"),
        ("s = 0;; a, b = x * 1, x * 2;; for v in x:;; > a += v;; > s += b[0];; > b = a;; return s", 7, "shares its"),
        ("out = [];; a = x * 1;; for v in x:;; > a += v;; > a = x * v;; > out.append(a);; return out", 5, "shares its"),
        ("y = x.real;; y += 1;; return x", 5, "shares its entries"),
        ("s = 0;; for j in range(n):;; > if j == w:;; >> break;; > s += x[j];; return s", 6, "break"),
        ("y = x if g > 0 else 2 * x;; y *= 2;; return x", 5, "shares its entries"),
        ("Y = X.copy();; Y[0], Y[-1] = Y[-1], Y[0];; return Y", 4, "shares its entries"),
        ("fs = [lambda v: v * k for k in range(3)];; return sum(f(g) for f in fs)", 3, "has moved on"),
        ("gs = [(a * k for a in x) for k in range(3) for _ in (0, 1)];; return sum(map(sum, gs))", 4, "has changed"),
        ("return np.isnan(np.log(x)).sum()", 3, "may be undefined"),
        ("return x[int(g)]", 3, "depends on the values of an input. Declare a whole number"),
        ("return x[x > 0]", 3, "the result is"),
    ],
)
def test_what_is_declined_points_at_its_line(body, line, cause):
    with pytest.raises(Unreadable, match=rf"<cell \d+>, line {line}: .*{cause}"):
        read_function(function_with(body), SIGNATURE)


@pytest.mark.parametrize(
    "entry", ["x[0]", "x[0] if g > 0 else x[-1]", "max(x[0], g * 2)", "x.view(-1)[0]", "[a for a in x][0]"]
)
def test_an_entry_of_a_tensor_is_a_view(entry):
    pytest.importorskip("torch")
    with pytest.raises(Unreadable, match="shares its entries"):
        read_function(function_with(f"first = {entry};; first += 1;; return x"), SIGNATURE, tensors=True)


def test_a_function_without_source():
    with pytest.raises(Unreadable, match="source of <lambda> is not available"):
        read_function(eval("lambda x, X, g, w: g"), SIGNATURE)
    with pytest.raises(Unreadable, match="no source"):
        read_function(np.sum, SIGNATURE)


def test_random_programs_are_read_rightly_or_declined():
    outcomes, signature = Counter(), Signature.parse(INPUTS)
    for seed in range(int(os.environ.get("RANDOM_CASES", "60"))):
        rng = random.Random(seed)
        function = function_from(random_program(rng))
        try:
            outcomes["equal"] += bool(count_matching_calls(function, signature, [(1, 2), (2, 1), (3, 2), (4, 2)], rng))
        except Unreadable as error:
            assert error.__cause__ is None and "written down" not in str(error), seed
            outcomes["declined"] += 1
    assert outcomes["equal"] > outcomes["declined"]
