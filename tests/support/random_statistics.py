"""Seeded random functions of the kinds that have a faster form, and data on which floats go wrong.

They take some of these: the vectors x and y, the sorted times t, the labels g, the matrices X and Y, a window w and a
rate of decay r.
"""

import re
from typing import NamedTuple

import numpy as np

KINDS = ("pairs", "windows", "prefixes", "groups", "comparisons", "decays", "convolutions", "matrices", "states")
KINDS += ("padded", "distinct", "folds", "nests", "ranks", "gates")
KINDS += ("lags", "shells", "diagonals")
DATA = ("benign", "drift", "outliers", "tenths", "duplicates", "nan", "inf")


class Program(NamedTuple):
    kind: str
    numpy: str
    """The source of `f`."""
    torch: str | None
    """The same for tensors, if PyTorch has all its functions."""
    length: int
    """Of the vectors to call it on: past the blocks of the routines, unless it loops over pairs in Python."""


def random_statistic(rng):
    kind = rng.choice(KINDS)
    author = _Author(rng)
    lines, rank = getattr(author, kind)()
    body = "\n    ".join([*lines, f"return {author.on_top(rank)}"])
    names = [name for name in "xytgXYwr" if re.search(rf"(?<![\w.]){name}\b", body)]
    source = f"def f({', '.join(names)}):\n    n = len({names[0]})\n    {body}\n"
    return Program(kind, source, _in_torch(source, names[0]), 70 if author.is_slow else 300)


def _in_torch(source, first):
    if "np.convolve" in source or "np.correlate" in source:
        return None
    if "np.quantile" in source:  # PyTorch's has an unstable sort, so no export can match its gradient at a tie
        return None
    source = source.replace("np.array(", "np.stack(").replace("ddof=1", "").replace("keepdims", "keepdim")
    source = re.sub(r"np\.zeros\(([^()]*)\)", rf"np.zeros(\1, dtype={first}.dtype)", source)
    return "import torch\n" + source.replace("np.", "torch.")


class _Author:
    """Each kind gives lines that set s, and the number of axes of s."""

    def __init__(self, rng):
        self.rng, self.is_slow, self.is_finished = rng, False, False

    def pick(self, *options):
        return self.rng.choice(options)

    def on_top(self, rank):
        if self.is_finished:  # a nan may not be compared or added up
            return self.pick("s", "s / n")
        options = ["s"] * 6 + ["s / n", "np.sqrt(abs(s))", "np.log1p(abs(s))", "np.tanh(s / n)", "s**2", "s > 0"]
        options += ["np.clip(s, 0, None)", "1 / (1 + abs(s))"]
        return self.pick(*options, *["s.sum()", "s.max()", "(s * s).sum() / n", "np.where(s > 1, s, 0.0)"] * bool(rank))

    def polynomial(self):
        """Of two entries of x and of y, with `{i}` and `{j}` for their subscripts."""
        return self.pick(
            f"(x{{i}} - x{{j}})**{self.pick(2, 2, 3, 4)}",
            "(x{i} - x{j}) * (y{i} - y{j})",
            "(x{i} - y{j})**2",
            "(x{i} - x{j})**2 * y{j}",
            "x{i} * y{j}",
            "(1 + x{i} * x{j})**2",
            "x{j}",
            "x{j} - x{i}",
        )

    def over_pairs(self, term, test=None):
        """The sum over j for each i, or over both, by broadcasting or in loops."""
        style, is_total = self.pick("broadcast", "broadcast", "rows", "loops"), self.rng.random() < 0.35
        i, j = {"broadcast": ("[:, None]", "[None, :]"), "rows": ("[i]", ""), "loops": ("[i]", "[j]")}[style]
        lines = ["p = np.arange(n)"] if "p{" in term + (test or "") and style != "loops" else []
        if style == "loops":
            term, test = (text and text.replace("p{i}", "i").replace("p{j}", "j") for text in (term, test))
        term, test = (text and text.format(i=i, j=j) for text in (term, test))
        if style == "loops":
            self.is_slow, update = True, f"{'s' if is_total else 's[i]'} += {term}"
            inner = [f"        if {test}:", f"            {update}"] if test else [f"        {update}"]
            start = "s = 0.0" if is_total else "s = np.zeros(n)"
            return [start, "for i in range(n):", "    for j in range(n):", *inner], int(not is_total)
        if test:
            term = self.pick(f"np.where({test}, {term}, 0.0)", f"({test}) * ({term})")
        if style == "rows":
            lines.append(f"s = np.array([({term}).sum() for i in range(n)]){'.sum()' if is_total else ''}")
        else:
            lines.append(f"s = ({term}).sum({'' if is_total or not (test or '[:, None]' in term) else 1})")
            is_total = lines[-1].endswith("sum()")
        return lines, int(not is_total)

    def pairs(self):
        others = ("np.cos(x{i} - x{j})", "np.exp(0.1 * (x{j} - x{i}))", "np.sin(x{j} - y{i}) * y{j}")
        term = self.pick(self.polynomial(), self.polynomial(), self.pick(*others))
        test = self.pick(None, None, "p{i} != p{j}", "p{j} < p{i}")
        return self.over_pairs(term, test)

    def comparisons(self):
        width, sign = self.pick(0.3, 0.5, 2), self.pick("<", "<=", ">", ">=")
        if self.rng.random() < 0.35:
            return self.over_pairs(
                self.pick(
                    "abs(x{i} - x{j})",
                    "abs(x{i} - y{j}) * y{j}",
                    "abs(x{i} - x{j})**3",
                    "np.clip(1 - (x{i} - y{j}), 0, None)",
                    "np.sign(x{i} - x{j}) * np.sign(y{i} - y{j})",
                    "np.maximum(x{i}, y{j})",
                    f"np.clip(1 - ((t{{i}} - t{{j}}) / {width})**2, 0, None) * x{{j}}",
                    f"abs(x{{i}} - x{{j}}) {sign} {width}",
                )
            )
        test = self.pick(
            f"x{{j}} {sign} x{{i}}",
            f"y{{j}} {sign} x{{i}}",
            f"t{{j}} {sign} t{{i}}",
            f"abs(t{{i}} - t{{j}}) {self.pick('<', '<=')} {width}",
            f"x{{i}} - x{{j}} {sign} {width}",
            f"(x{{j}} {sign} x{{i}}) & (y{{j}} < y{{i}})",
            "(p{j} < p{i}) & (x{j} > x{i})",
        )
        return self.over_pairs(self.pick(self.polynomial(), "x{j}", "y{j}**2"), test)

    def statistic(self, part):
        """Lines that set v to a statistic of the entries of x, or of x and y, at this subscript."""
        a, b = f"x[{part}]", f"y[{part}]"
        centred = [f"d = {a} - {a}.mean()"]
        return self.pick(
            [f"v = {a}.{self.pick('sum()', 'mean()', 'var(ddof=1)', 'std(ddof=1)')}"],
            [f"v = {a}.{self.pick('mean()', 'var(ddof=1)')}"],
            [f"v = ({a} * {b}).sum()"],
            [f"v = (({a} - {b})**2).mean()"],
            [f"v = np.log(np.exp(0.1 * {a}).sum())"],
            [*centred, f"v = (d**{self.pick(2, 3, 4)}).mean()"],
            [*centred, "v = (d**4).mean() / (d**2).mean()**2"],
            [*centred, f"v = (d * ({b} - {b}.mean())).sum() / (d * d).sum()"],
        )

    def each(self, span, part):
        """The statistic of a part, for each i."""
        lines = self.statistic(part)
        if len(lines) == 1:
            return [f"s = np.array([{lines[0].removeprefix('v = ')} for i in range({span})])"], 1
        loop = [f"    {line}" for line in (*lines, "found.append(v)")]
        return ["found = []", f"for i in range({span}):", *loop, "s = np.array(found)"], 1

    def windows(self):
        width = self.pick("w", "w", 20, 50)
        return self.pick(
            self.each(f"n - {width} + 1", f"i:i + {width}"),
            self.each(f"{width}, n", f"i - {width}:i"),
            self.each("2, n", f"max(0, i - {width}):i + 1"),
        )

    def prefixes(self):
        if self.rng.random() < 0.3:
            return self.over_pairs(self.polynomial(), f"p{{j}} {self.pick('<', '<=', '>')} p{{i}}")
        return self.each(*self.pick(("3, n", ":i"), ("2, n", ":i + 1"), ("n - 2", "i:"), ("n", "np.arange(n) != i")))

    def padded(self):
        """A statistic of each full window, with a constant that is not finite before the first."""
        filling, lines = self.pick("np.nan", "np.nan", "np.inf", "-np.inf"), self.statistic("i - w + 1:i + 1")
        loop = [f"    {line}" for line in (*lines, "s[i] = v")]
        self.is_finished = True
        return ["s = np.zeros(n)", f"s[:] = {filling}", "for i in range(w - 1, n):", *loop], 1

    def distinct(self):
        """A loop over the distinct labels."""
        start, update, rank = self.pick(
            ("s = np.zeros(n)", "s[g == c] = v", 1),
            ("s = x * 1.0", "s[g == c] -= v", 1),
            ("s = np.zeros(n)", "s[g == c] = x[g == c] * v", 1),
            ("s = 0.0", "s = s + v", 0),
        )
        loop = [f"    {line}" for line in (*self.statistic("g == c"), update)]
        return [start, "for c in np.unique(g):", *loop], rank

    def ranks(self):
        width = self.pick("w", "w", 20)
        span, part = self.pick(
            (f"n - {width} + 1", f"i:i + {width}"),
            (f"{width}, n", f"i - {width}:i"),
            ("n", f"max(0, i - {width}):i + {width} + 1"),
            ("n", self.pick(":i + 1", "i:", "g == g[i]", "abs(t - t[i]) < 2")),
        )
        a = self.pick(f"x[{part}]", f"x[{part}]", f"(x * y)[{part}]", f"abs(x[{part}] - y[i])")
        value = self.pick(
            f"np.median({a})",
            f"x[i] - np.median({a})",
            f"np.quantile({a}, {self.pick('r', 0.25, 0.9)})",
            f"(x[{part}] {self.pick('<', '<=', '>')} x[i]).sum()",
            f"((x[{part}] < x[i]) * y[{part}]).sum()",
        )
        return [f"s = np.array([{value} for i in range({span})])"], 1

    def groups(self):
        if self.rng.random() < 0.4:
            test = self.pick("g{i} == g{j}", "g{i} != g{j}", "(g{i} == g{j}) & (p{j} < p{i})")
            return self.over_pairs(self.polynomial(), test)
        return self.each(*self.pick(("n", "g == g[i]"), ("n", "g == g[i]"), ("16", "g == i")))

    def folds(self):
        span, part = self.pick(
            ("n - w + 1", "i:i + w"),
            ("n", "max(0, i - w):i + 1"),
            ("n", ":i + 1"),
            ("n - 1", "i + 1:"),
            ("n", "g == g[i]"),
            ("n", "np.arange(n) != i"),
            ("n", "t <= t[i]"),
            ("n", "abs(t - t[i]) <= 0.5"),
            ("n", "(t >= t[i]) & (g <= g[i])"),
        )
        a, places = f"x[{part}]", [f"x[{part}].arg{name}()" for name in ("max", "min") if ":" in part]
        value = self.pick(
            *(f"{a}.{name}()" for name in ("max", "min")),
            f"{a}.max() - {a}.min()",
            f"({a} * y[i]).max()",
            f"abs({a} - y[i]).{self.pick('max', 'min')}()",
            f"(1 + {a} / 64).prod()",
            f"np.tanh({a}).prod()",
            f"({a} > 1).any() * x[i]",
            *(f"{place} * x[i]" for place in places),
        )
        return [f"s = np.array([{value} for i in range({span})])"], 1

    def nests(self):
        """The extreme of a term over pairs, in loops or by broadcasting."""
        name = self.pick("max", "min")
        term = self.pick(
            "x{j} - x{i}",
            "(x{j} - y{i}) / (1 + abs(y{i}))",
            "abs(x{i} - y{j})",
            "(x{i} - y{j})**2",
            "x{i} * y{j} + y{i}",
            "np.exp(-abs(x{i} - x{j} - 0.3))",
        )
        if self.rng.random() < 0.5:
            return [f"s = np.a{name}({term.format(i='[:, None]', j='')}, {self.pick(0, 1)})"], 1
        self.is_slow, term, sign = True, term.format(i="[i]", j="[j]"), ">" if name == "max" else "<"
        update = self.pick(f"s = {name}(s, {term})", f"if {term} {sign} s: s = {term}")
        inner = f"    for j in range({self.pick('n', 'i', 'i + 1, n')}):"
        return [
            f"s = {term.replace('[i]', '[0]').replace('[j]', '[1]')}",
            "for i in range(n):",
            inner,
            f"        {update}",
        ], 0

    def decays(self):
        rate, value = self.pick("r", "r", 0.5, 0.99), self.pick("x{j}", "x{j} * y{j}", "(x{i} - x{j})**2")
        if self.rng.random() < 0.25:
            update = f"    h = {rate} * h + {self.pick('x[i]', 'x[i] * y[i]', f'(1 - {rate}) * x[i]**2')}"
            return ["h = 0.0", "s = np.zeros(n)", "for i in range(n):", update, "    s[i] = h"], 1
        kernel, test = self.pick(
            (f"{rate}**abs(p{{i}} - p{{j}})", self.pick(None, "p{j} <= p{i}", "p{j} > p{i}")),
            ("np.exp(-abs(t{i} - t{j}))", self.pick(None, "t{j} < t{i}", "p{j} < p{i}")),
            ("np.exp(-abs(y{i} - y{j}) / 2)", None),
        )
        return self.over_pairs(f"{kernel} * {value}", test)

    def states(self):
        first, second = self.pick("r", 0.5, "np.cos(y[i]) / 2"), self.pick("-r / 2", -0.25)
        loop = ["s = np.zeros(n)", f"for i in {self.pick('range(n)', 'range(2, n)', 'range(n - 1, -1, -1)')}:"]
        new = f"x[i] + {first} * u + {second} * v"
        holt = ["last = u", "u = r * x[i] + (1 - r) * (u + v)", "v = 0.2 * (u - last) + 0.8 * v", "s[i] = u + v"]
        if self.rng.random() < 0.6:
            steps = self.pick([f"u, v = {new}, u", "s[i] = u"], holt)
            return [self.pick("u, v = 0.0, 0.0", "u, v = x[0], 1.0"), *loop, *(f"    {line}" for line in steps)], 1
        return self.pick(
            ["s = 1.0 * x", "for i in range(2, n):", f"    s[i] = x[i] + r * s[i - 1] + {second} * s[i - 2]"],
            [
                "s = 1.0 * x",
                "for i in range(n - 4, -1, -1):",
                f"    s[i] = x[i] + 0.4 * s[i + 1] + {second} * s[i + 3]",
            ],
            [
                "h = [x[0], x[1]]",
                "for i in range(2, n):",
                f"    h.append(x[i] + {first} * h[-1] - 0.3 * h[-2])",
                "s = np.array(h)",
            ],
        ), 1

    def gates(self):
        """Gates of either sign, some of them 0, and below 1 in size, so that the loop itself is accurate."""
        gate = self.pick("np.tanh(y[{}])", "r * (g[{}] > 0)", "0.9 / (1 + y[{}]**2)", "np.cos(y[{}])")
        order, term = self.pick("range(n)", "reversed(range(n))"), self.pick("x[{}]", "x[{}]**2")
        if self.rng.random() < 0.25:
            span, inner = self.pick(("i, n", "i:j"), ("i + 1", "j + 1:i + 1"), ("i + 1", "j:i + 1"))
            terms = f"{gate.format(inner).join('()')}.prod() * {term.format('j')} for j in range({span})"
            self.is_slow = True
            return [f"s = np.array([sum({terms}) for i in range(n)])"], 1
        step = self.pick(
            *[f"{gate} * h + {term}".format("i", "i")] * 3, "max(h + y[i] - r, x[i])", "min(h, x[i]) + y[i]"
        )
        start = self.pick("h = 0 * x[0]", "h = x[0]")
        return [start, "s = np.zeros(n)", f"for i in {order}:", f"    h = {step}", "    s[i] = h"], 1

    def convolutions(self):
        lags = self.pick("n", "n", "w", 40)
        return [
            self.pick(
                f"s = np.array([x[:n - i] @ {self.pick('x', 'y')}[i:] for i in range({lags})])",
                f"s = np.array([((x[i:] - x[:n - i])**2).mean() for i in range({lags})])",
                f"s = np.array([np.roll(x, i) @ y for i in range({lags})])",
                "s = np.array([x[i:i + w] @ y[:w] for i in range(n - w + 1)])",
                "s = np.array([((x[i:i + w] - y[:w])**2).sum() for i in range(n - w + 1)])",
                f"s = np.convolve(x, y, {self.pick('full', 'same')!r})",
                "s = 1 / (1 + abs(np.arange(n)[:, None] - np.arange(n))) @ x",
            )
        ], 1

    def lags(self):
        step = self.pick("x[i:] - x[:n - i]", "x[i:] - y[:n - i]", "np.roll(x, i) - x")
        return [f"s = np.array([(({step})**{self.pick(3, 4)}).mean() for i in range(n)])"], 1

    def shells(self):
        gap, (low, high) = self.pick("abs(x{i} - x{j})", "(x{i} - y{j})**2"), self.pick((0.1, 0.3), ("r", 2), (0, "r"))
        test = f"({low} {self.pick('<', '<=')} {gap}) & ({gap} {self.pick('<', '<=')} {high})"
        return self.over_pairs(self.pick("y{j}", "y{i} * y{j}"), test)

    def diagonals(self):
        self.is_slow, a, b = True, "x[i:i + w]", self.pick("x[j:j + w]", "y[j:j + w]")
        forms = ["((A - B)**2).sum()", "abs(A - B).mean()", "A @ B", "((A - A.mean()) * (B - B.mean())).sum()"]
        term = self.pick(*forms).replace("A", a).replace("B", b)
        return [f"s = np.array([np.array([{term} for j in range(n - w + 1)]) for i in range(n - w + 1)])"], 2

    def matrices(self):
        squares = "D = ((X[:, None] - Y[None, :])**2).sum(2)"
        return self.pick(
            ([squares, "s = D"], 2),
            ([squares, f"s = {self.pick('D.sum(1)', 'D @ x', '(D * D).sum(0)')}"], 1),
            (["s = ((X[:, None] - X[None, :])**2).sum(2)"], 2),
            (["s = ((X @ X.T - Y @ Y.T)**2).sum()"], 0),
            (["s = ((X @ X.T) * (Y @ Y.T)).sum()"], 0),
            (["C = X - X.mean(0)", "s = ((C @ C.T) * (Y @ Y.T)).sum()"], 0),
            ([f"s = {self.pick('(X @ Y.T)', '(1 + X @ Y.T)**2', 'np.tril(X @ Y.T)')} @ x"], 1),
            ([f"s = {self.pick('(X @ Y.T)', 'np.tril(X @ Y.T)')} @ X"], 2),
            (["K = X @ X.T", "s = K.sum(1) - np.diag(K)"], 1),
            (["K = (X @ Y.T)**2", "s = (K @ x) / K.sum(1)"], 1),
        )


def random_arguments(names, data, dtype, length, rng):
    """NumPy's arguments for these parameters. `rng` is NumPy's, and A is the matrix of `random_program`."""
    special = {"w": int(5 + rng.integers(length // 5)), "r": float(rng.choice([0.3, 0.9, 0.999]))}
    special["g"] = 0.75 if "A" in names else rng.permutation(length) % 16
    arrays = [name for name in names if name not in special]
    spoilt = rng.choice(arrays)
    for name in arrays:
        kind = "benign" if data in ("nan", "inf") and name != spoilt else data
        special[name] = _random_array(kind, (length, 3) if name.isupper() else (length,), name == "t", dtype, rng)
    return [special[name] for name in names]


def _random_array(data, shape, is_time, dtype, rng):
    """A drift leaves the noise about half of the digits of its type."""
    values = np.cumsum(rng.exponential(0.1, shape)) if is_time else rng.standard_normal(shape)
    large = 10.0 ** rng.integers(3, 9) if dtype == "float64" else 10.0 ** rng.integers(2, 4)
    places = rng.choice(values.size, min(3, values.size // 4), replace=False)
    if data == "drift":
        trend = np.linspace(0, rng.choice([0, 0.01, 1]) * large, len(values))
        values = (values.T + large + trend).T
    elif data == "outliers":
        values.flat[places] *= large
    elif data == "tenths":
        values = np.round(values, 1)
    elif data == "duplicates":  # a few values, in runs
        values = np.repeat(rng.choice(values.ravel()[:4], values.size // 25 + 1), 25)[: values.size].reshape(shape)
    values = np.sort(values) if is_time else values
    if dtype == "int64":
        return np.round(10 * values).astype(dtype)
    if data in ("nan", "inf"):
        values.flat[places[: rng.integers(1, 3)]] = np.nan if data == "nan" else rng.choice([np.inf, -np.inf])
    return values.astype(dtype)
