"""Sums that people bring, each with the cost of its fast form, and how to derive that form."""

import random
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np
from oracle import NoValue, arguments_of, brute_force, float_inputs, float_value
from random_formulas import random_sizes

from identity_search.budget import Budget
from identity_search.derive.choice import Chooser
from identity_search.ir.answer import Answer, Check, Source
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower

x, y, yn, u, w, X = "x[n]", "y[m]", "y[n]", "u[n]", "w integer", "X[n,d]"
QKV = ("Q[n,d]", "K[n,d]", "V[n,e]")
PAIRS = "for i, j in combinations(range(n), 2)"
BOTH = "for i in range(n) for j in range(n)"

FUNCTIONS = [
    ("O(n·d)", "mean(a @ b / (norm(a) * norm(b)) for a, b in combinations(X, 2))", X),
    ("O(n·d² + d³)", "diag(X @ inv(X.T @ X + eye(d)) @ X.T)", X),
    ("O(n)", "[sum(sin(b - a) for b in x) for a in x]", x),
    ("O(n)", "mean(cos(a + b - c - e) for a, b, c, e in permutations(x, 4))", x),
    ("O(n)", "mean(exp(a + b) for a, b in combinations(x, 2))", x),
    ("O(n + m)", "sum(log(sum(exp(a - b) for b in y)) for a in x)", x, y),
    ("O(n + m)", "sum(2**(a - b) for a in x for b in y)", x, y),
    ("O(n)", "mean((a - b)**2 / (a * b) for a, b in combinations(x, 2))", x),
    ("O(n)", "sum(abs(a - b)**2 for a in z for b in z)", "z[n] complex"),
    ("O(n·m)", "[abs(sum(exp(1j * (a - b) * q) for a in x for b in x)) for q in y]", x, y),
    ("O(n)", "[var([x[j] for j in range(n) if j != i]) for i in range(n)]", x),
    ("O(n²)", "sum(u[i] * u[j] / (x[i] - x[j])**2 for i, j in permutations(range(n), 2))", "x[n] distinct", u),
    ("O(n)", "sum(log(a) * b for a in x for b in x if a > 0)", x),
    ("O(b·h·n·d²)", "(Q @ Q.mT) @ Q", "Q[b,h,n,d]"),
]
POSITIONS = [
    ("O(n)", "[mean(x[:i + 1]) for i in range(n)]", x),
    ("O(n)", "[var(x[i:i + w]) for i in range(n - w + 1)]", x, w),
    ("O(n)", "[mean(x[max(0, i - w):i + 1]) for i in range(n)]", x, w),
    ("O(n)", "[sum(x[j] for j in range(n) if abs(i - j) <= w) for i in range(n)]", x, w),
    ("O(n)", "[max(x[i:i + w]) for i in range(n - w + 1)]", x, w),
    ("O(n)", "[min(x[max(0, i - w):i + w + 1]) for i in range(n)]", x, w),
    ("O(n·m)", "[[max(P[i:i + 2, j:j + 3]) for j in range(m - 2)] for i in range(n - 1)]", "P[n,m]"),
    ("O(n)", "sum(x[i] * x[(i + 1) % n] for i in range(n))", x),
    ("O(n)", "sum(x[i] * x[n - 1 - i] for i in range(n))", x),
    ("O(n·log n)", "[mean((x[t + h] - x[t])**2 for t in range(n - h)) for h in range(n)]", x),
    ("O(n·log n)", "[sum(x[j] * y[i - j] for j in range(i + 1)) for i in range(n)]", x, yn),
    ("O(n·log n)", "[sum(x[t] * x[(t + h) % n] for t in range(n)) for h in range(n)]", x),
    ("O(n·log n)", "[sum(x[j] / (1 + (i - j)**2) for j in range(n)) for i in range(n)]", x),
    ("O(n·log n)", "sum(x[i] * x[j] * x[i + j] for i in range(n) for j in range(n - i))", x),
    ("O(n·m)", "[[sum(P[:i + 1, :j + 1]) for j in range(m)] for i in range(n)]", "P[n,m]"),
    ("O(n)", "[sum(g**(j - i) * x[j] for j in range(i, n)) for i in range(n)]", x, "g"),
    ("O(n·log w + w·log w)", "[sum(g**(j - i) * x[j] for j in range(i, min(n, i + w))) for i in range(n)]", x, "g", w),
    ("O(n)", "[sum(g**s * (x[t + s + 1] - x[t + s]) for s in range(n - 1 - t)) for t in range(n - 1)]", x, "g"),
    ("O(n)", "[sum(exp(-abs(i - j) / 3) * x[j] for j in range(n)) for i in range(n)]", x),
    ("O(n)", "sum(sum(x[i:j + 1])**2 for i in range(n) for j in range(i, n))", x),
    ("O(n)", f"sum(min(i, j) * x[i] * x[j] {BOTH})", x),
    ("O(n)", "[log(sum(exp(x[:i + 1]))) for i in range(n)]", x),
    ("O(n·d·e)", "tril(Q @ K.T) @ V", *QKV),
]
COMPARISONS = [
    ("O(n·log n)", f"sum(abs(x[i] - x[j]) {BOTH})", x),
    ("O(n·log n)", "mean(max(a, b) for a, b in combinations(x, 2))", x),
    ("O(n·log n)", "mean(max(a, b, c) - min(c, a, b) for a, b, c in combinations(x, 3))", x),
    ("O(n·log n)", "mean(min(S)**2 for S in combinations(x, 4))", x),
    ("O(n·log n)", "sum(len({a, b, c}) == 3 for a, b, c in combinations(x, 3))", x),
    ("O(n·log n)", "sum(abs(a - b) < h for a, b in combinations(x, 2))", x, "h"),
    ("O(n·log n)", "[sum(b < a for b in x) + (sum(b == a for b in x) + 1) / 2 for a in x]", x),
    ("O(n·log n + m·log n)", "[mean(x <= t) for t in y]", x, y),
    ("O(n·log n + m·log n)", "[sum(max(0, 1 - abs(a - b)) for b in x) for a in y]", x, y),
    ("O(n·log n + m·log n)", "[sum(exp(-abs(a - b)) for b in x) for a in y]", x, y),
    ("O(n·log n)", "[mean(x[j] for j in range(n) if u[j] == u[i]) for i in range(n)]", x, u),
    ("O(n·log n)", "[sum(x[j] for j in range(i) if u[j] == u[i]) for i in range(n)]", x, u),
    ("O(n·log n)", f"sum(abs(x[i] - x[j]) {BOTH} if u[i] == u[j])", x, u),
    ("O(n·d·log n)", f"sum(sum(abs(X[i] - X[j])) {PAIRS})", X),
    ("O(n·log n)", f"sum(x[i] > x[j] {PAIRS})", x),
    ("O(n·log n)", f"sum(u[i] * u[j] * sign(x[i] - x[j]) * sign(y[i] - y[j]) {PAIRS})", x, yn, u),
    ("O(n·log n)", f"sum(max(0, 1 - (x[i] - x[j])) {BOTH} if y[i] > y[j])", x, yn),
    ("O(n·log n)", "sum(x[i] < x[j] < x[l] for i, j, l in combinations(range(n), 3))", x),
    ("O(n²)", "sum((x[i] < S[i, j] <= S[j, i]) * x[j] for i, j in permutations(range(n), 2))", x, "S[n,n] symmetric"),
    ("O(n²)", f"sum(log(S[i, j]) if S[i, j] > 0 else x[i] {BOTH} if i <= j)", x, "S[n,n] hollow"),
    ("O(n²)", f"sum(x[i] < x[j] and y[i] < y[j] and u[i] < u[j] {BOTH})", x, yn, u),
]


class Form(NamedTuple):
    cost: str
    text: str
    inputs: tuple[str, ...]

    @property
    def answer(self):
        return chosen(self.text, *self.inputs)


FORMS = [Form(cost, text, tuple(inputs)) for cost, text, *inputs in (*FUNCTIONS, *POSITIONS, *COMPARISONS)]


@cache
def chosen(text, *inputs, k=None, **typical):
    """The derived answer, before any check. By default n, m and w are large, and other dimensions are small."""
    formula = lower(text, Signature.parse(inputs), k)
    usual = {"n": 100_000, "m": 100_000, "w": 1000}
    chooser = Chooser(formula, tuple((usual | typical).get(dim, 20) for dim in formula.signature.dims), Budget())
    form, source = chooser.derive(), Source("formula", text, None, k, None, formula.cost)
    return Answer(
        formula.signature,
        source,
        form.terms,
        form.program,
        form.minimum,
        "derive",
        "proved",
        Check(((5,) * len(formula.signature.dims),), None, 1, None),
        conditions=formula.conditions,
        gain=chooser.gain(form.program),
        rules=form.rules,
        repairs=form.repairs,
    )


def python_value(formula, values):
    """A mean over noise is taken on exact numbers."""
    if "bernoulli(" in formula or "normal(" in formula:
        exact = {
            name: np.frompyfunc(Fraction, 1, 1)(x) if np.asarray(x).dtype == float else x for name, x in values.items()
        }
        return brute_force(formula, exact, normal_degree=8).astype(float)
    return float_value(formula, values)


def samples(answer, count, largest=6, ties=True, oracle=python_value):
    """Values by name, the arguments in order, and Python's value of the formula, at sizes that the answer claims."""
    rng, found = random.Random(answer.source.text), []
    for _ in range(100 * count):
        sizes = random_sizes(rng, answer.signature, largest)
        if min((a - b for a, b in zip(sizes, answer.minimum, strict=True))) < 0:
            continue
        if any(condition.at(sizes) < 0 for condition in answer.conditions):
            continue
        values = float_inputs(answer.signature, sizes, rng, ties=ties)
        try:
            wanted = oracle(answer.source.text, {"k": answer.source.k} | values)
        except NoValue:
            continue
        if wanted.size:
            found.append((values, arguments_of(answer.signature, values), wanted))
        if len(found) == count:
            return found
    raise AssertionError(f"too few inputs give {answer.source.text} a value")
