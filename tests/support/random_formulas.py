"""Seeded random formulas, for comparing any part of the package with `oracle.brute_force`."""

import itertools
import re

INPUTS = ["A[n,m]", "S[n,n] symmetric", "x[n]", "y[m]", "c"]


FEATURES = ("functions", "complex", "axes", "positions", "slices", "windows", "decay", "comparisons", "sparse")


def random_case(rng, features, depth=2):
    """A formula that uses some of these features, and its declarations, for `oracle.float_value`.

    `windows` brings the integer input w. Only values that floats hold exactly are compared, so ties are true ties.
    """
    marks = " sparse" * ("sparse" in features)
    inputs = [f"A[n,m]{marks}", "x[n]", "u[n]", "y[m]", "c"]
    inputs += [f"S[n,n]{rng.choice(('', ' symmetric', ' symmetric hollow binary'))}{marks}"]
    inputs += ["z[n] complex"] * ("complex" in features) + ["T[b,h,n,m]"] * ("axes" in features)
    writer = _FeatureWriter(rng, features, inputs)
    text = writer.result(depth)
    used = set(re.findall(r"\w+", text))
    kept = [each for each in inputs if each[0] in used]
    for dim in sorted(used & {"n", "m", "b", "h"}) or "n":  # each dimension that is named needs an input
        holders = [each for each in kept + inputs[::-1] if dim in re.findall(r"\w+", each)]
        kept += holders[:1] * (holders[0] not in kept)
    return text, kept + ["w integer"] * ("w" in used)


def random_sizes(rng, signature, largest=6):
    """An integer input runs from 0 to past the longest axis. Batch axes are short."""
    tops = {"b": 2, "h": 2, "w": largest + 1}
    pairs = zip(signature.dims, signature.least, strict=True)
    return tuple(rng.randint(least, tops.get(name, largest)) for name, least in pairs)


def random_formula(rng, depth=3, *, positions=True, inputs=INPUTS):
    """Text over these declarations, whose result has up to two axes.

    Without `positions`, indices are only tested for equality, so that order never matters and nothing is out of range.
    """
    writer = _Writer(rng, positions, inputs)
    return writer.value(tuple(rng.choices(writer.dims, k=rng.choice((0, 0, 0, 1, 2)))), depth, {})


class _Writer:
    """`scope` maps the name of an index to its dimension, and that of an array to its tuple of dimensions."""

    def __init__(self, rng, positions, inputs):
        self.rng, self.positions, self.numbers = rng, positions, itertools.count()
        parts = [declaration.split()[0].rstrip("]").partition("[") for declaration in inputs]
        self.arrays = {name: tuple(filter(None, dims.split(","))) for name, _, dims in parts}
        self.dims = sorted({dim for shape in self.arrays.values() for dim in shape})

    def value(self, shape, depth, scope):
        if depth <= 0:
            return self.leaf(shape, scope)
        forms = [self.arithmetic, self.loop, self.loop, self.contraction, self.noise]
        forms += [self.comprehension, self.structure] if shape else [self.loop]
        forms += [self.choice] if self.indices(scope) else []
        return self.rng.choice(forms)(shape, depth - 1, scope)

    def name(self, letter):
        return f"{letter}{next(self.numbers)}"

    def indices(self, scope, dim=None):
        return [name for name, kind in scope.items() if isinstance(kind, str) and dim in (None, kind)]

    def index(self, dim, scope):
        name = self.rng.choice(self.indices(scope, dim))
        if self.positions and self.rng.random() < 0.15:
            return self.rng.choice((f"{name} - 1", f"({name} + 2) % {dim}", f"{name} // 2", f"{name} + 1", "-1", "1"))
        return name

    def leaf(self, shape, scope):
        arrays = self.arrays | {name: kind for name, kind in scope.items() if isinstance(kind, tuple)}
        options = []
        for name, dims in arrays.items():
            for kept in itertools.combinations(range(len(dims)), len(shape)):
                fixed = [dim for axis, dim in enumerate(dims) if axis not in kept]
                if tuple(dims[axis] for axis in kept) == shape and all(self.indices(scope, dim) for dim in fixed):
                    keys = [":" if axis in kept else self.index(dim, scope) for axis, dim in enumerate(dims)]
                    options += [f"{name}[{', '.join(keys)}]" if fixed else name] * (4 if name in scope or fixed else 1)
            if len(shape) == 2 and dims == shape[::-1]:
                options.append(f"{name}.T")
        if options and self.rng.random() < 0.85:
            return self.rng.choice(options)
        return f"ones(({', '.join(shape)},))" if shape else self.number(scope)

    def number(self, scope):
        dim = self.rng.choice(self.dims)
        options = ["3", "0.25", dim, f"(1 / ({dim} - 2))", f"2**({dim} - 3)", f"comb({dim}, 2)", f"factorial({dim})"]
        for name in self.indices(scope) if self.positions else ():
            options += [name, f"(-1)**{name}", f"(1 / ({name} - 1))", f"comb({dim}, {name})"]
        return self.rng.choice(options)

    def condition(self, scope, depth=1):
        first = self.rng.choice(self.indices(scope))
        others = [name for name in self.indices(scope, scope[first]) if name != first]
        second, third = self.rng.choices(others or ["1" if self.positions else first], k=2)
        options = [f"{first} != {second}", f"{first} == {second}", f"{first} not in ({second}, {third})"]
        if self.positions:
            options += [f"{first} < {second}", f"{third} <= {first} < 2", f"({first} + {second}) % 2"]
            options += [f"{first} + 1 < {scope[first]}", f"({first} > 0 and {second} % {first} == 0)"]
        elif not others:
            return f"{first} == {first}"
        if depth and self.rng.random() < 0.3:
            joint = self.rng.choice(("and", "or", "and not"))
            return f"({self.condition(scope, 0)} {joint} {self.condition(scope, 0)})"
        return self.rng.choice(options)

    def arithmetic(self, shape, depth, scope):
        left = self.value(shape, depth, scope)
        if self.rng.random() < 0.25:
            return f"({left})**{self.rng.choice((2, 2, 3))}"
        right = self.value(shape[self.rng.choice((0, 0, 1, 2)) :], depth, scope)
        return f"({left} {self.rng.choice('+-**')} {right})"

    def choice(self, shape, depth, scope):
        return f"({self.value(shape, depth, scope)} if {self.condition(scope)} else {self.leaf(shape, scope)})"

    def contraction(self, shape, depth, scope):
        dim, cut = self.rng.choice(self.dims), self.rng.choice([c for c in (0, 1) if 0 <= len(shape) - c <= 1])
        if len(shape) < 2 and self.rng.random() < 0.4:
            inner = self.value((*shape[:cut], dim, *shape[cut:]), depth, scope)
            return f"{self.rng.choice(('sum', 'mean'))}({inner}, axis={cut})"
        return f"({self.value((*shape[:cut], dim), depth, scope)} @ {self.value((dim, *shape[cut:]), depth, scope)})"

    def structure(self, shape, depth, scope):
        if len(shape) == 1:
            square = self.value(shape * 2, depth, scope)
            return self.rng.choice((f"diag({square})", f"einsum('ij,ji->i', {square}, {self.leaf(shape * 2, scope)})"))
        rows, columns = (self.value((dim,), depth, scope) for dim in shape)
        options = [f"outer({rows}, {columns})", f"({self.value(shape[::-1], depth, scope)}).T"]
        if shape[0] == shape[1]:
            options += [f"diag({rows})", f"matrix_power(eye({shape[0]}) - {self.leaf(shape, scope)}, 3)"]
        return self.rng.choice(options)

    def comprehension(self, shape, depth, scope):
        name = self.name("i")
        return f"array([{self.value(shape[1:], depth, scope | {name: shape[0]})} for {name} in range({shape[0]})])"

    def loop(self, shape, depth, scope):
        dim, first, second, shuffle = self.rng.choice(self.dims), self.name("i"), self.name("j"), self.name("p")
        sets = [
            ([first], f"{first} in range({dim})"),
            ([first, second], f"{first} in range({dim}) for {second} in range({dim})"),
            ([first, second], f"{first}, {second} in permutations(range({dim}), 2)"),
            ([first, second], f"{first}, {second} in product(range({dim}), repeat=2)"),
            ([first, f"{shuffle}[{first}]"], f"{shuffle} in permutations(range({dim})) for {first} in range({dim})"),
        ]
        if self.positions:
            sets += [
                ([first, second], f"{first}, {second} in combinations(range({dim}), 2)"),
                ([first, second], f"{first}, {second} in permutations(range(1, {dim}), 2)"),
                ([first, second], f"{first} in range({dim}) for {second} in range({first} + 1, {dim})"),
                ([first], f"{first} in range({dim} - 1, -1, -2)"),
            ]
        names, clauses = self.rng.choice(sets)
        inner = scope | dict.fromkeys(names, dim)
        test = f" if {self.condition(inner)}" if self.rng.random() < 0.35 else ""
        body = f"{self.value(shape, depth, inner)} * {self.leaf((), inner)}"
        text = f"{self.rng.choice(('sum', 'sum', 'mean'))}({body} for {clauses}{test})"
        return f"({text} * ones(({', '.join(shape)},)))" if shape else text  # an empty sum is a scalar in Python

    def noise(self, shape, depth, scope):
        if any(isinstance(kind, tuple) for kind in scope.values()) and self.rng.random() < 0.7:
            return self.arithmetic(shape, depth, scope)
        dim, name = self.rng.choice(self.dims), self.name("z")
        chance = self.rng.choice(["0.3", *(name for name, dims in self.arrays.items() if not dims)])
        function, source = self.rng.choice(
            [
                ("sum", f"binary({dim})"),
                ("mean", f"signs({dim})"),
                ("mean", f"bernoulli({chance}, {dim})"),
                ("mean", f"normal({dim})"),
            ]
        )
        inner = scope if "normal" in source else scope | {name: (dim,)}  # the oracle's normal is exact to low degree
        moment = f"({name} @ {self.leaf((dim,), scope)} + 1)**{self.rng.choice((1, 2, 3))}"
        return f"{function}({self.value(shape, depth, inner)} * {moment} for {name} in {source})"


class _FeatureWriter(_Writer):
    """Each feature adds a method `with_...`, which makes a number. Noise is left out."""

    def __init__(self, rng, features, inputs):
        super().__init__(rng, False, inputs)
        self.features, self.dims = features, ["m", "n", "n"]

    def pick(self, *options):
        return self.rng.choice(options)

    def result(self, depth):
        whole = [name for name in ("axes", "slices", "windows", "sparse") if name in self.features]
        if whole and self.rng.random() < 0.4:
            return getattr(self, f"whole_{self.rng.choice(whole)}")(depth - 1)
        shape = tuple(self.rng.choices(self.dims, k=self.pick(0, 0, 0, 1, 1, 2)))
        return (self.comprehension if shape else self.loop)(shape, depth - 1, {})

    def value(self, shape, depth, scope):
        if not shape and self.rng.random() < 0.5:
            return self.special(depth, scope)
        if shape and depth > 0 and self.rng.random() < 0.3:
            return self.entrywise(self.value(shape, depth - 1, scope), self.leaf(shape, scope, real=True))
        return super().value(shape, depth, scope)

    def noise(self, shape, depth, scope):
        return self.loop(shape, depth, scope)

    def number(self, scope):
        return self.pick("3", "0.25", "n", "(1 / m)")

    def leaf(self, shape, scope, real=False):
        text = super().leaf(shape, scope)
        return f"real({text})" if real and "z" in text else text

    def loop(self, shape, depth, scope):
        first, second, third = self.name("i"), self.name("j"), self.name("l")
        sets = [
            {first: self.pick("n", "m")},
            {first: "n", second: "m"},
            {first: "n", second: "n"},
            {first: "n", second: "n", third: "n"},
        ]
        names = self.rng.choices(sets, (3, 2, 5, 1))[0]
        clauses = " for ".join(f"{name} in range({dim})" for name, dim in names.items())
        if len(names) > 1 and "m" not in names.values() and self.rng.random() < 0.6:
            clauses = f"{', '.join(names)} in {self.pick('permutations', 'combinations')}(range(n), {len(names)})"
        inner = scope | names
        test = f" if {self.condition(inner)}" if self.rng.random() < 0.3 else ""
        body = f"{self.special(depth, inner)} * {self.value(shape, depth - 1, inner)}"
        text = f"{self.pick('sum', 'sum', 'mean')}({body} for {clauses}{test})"
        return f"({text} * ones(({', '.join(shape)},)))" if shape else text

    def condition(self, scope, depth=1):
        options = [super().condition(scope, 0)]
        if "comparisons" in self.features:
            options += [
                self.compared(scope),
                f"({self.compared(scope)} {self.pick('and', 'or')} {self.compared(scope)})",
            ]
        if "positions" in self.features and len(self.indices(scope)) > 1:
            first, second = self.rng.sample(self.indices(scope), 2)
            options += [f"{first} < {second}", f"{first} + 1 >= {second}", f"abs({first} - {second}) <= 2"]
        return self.rng.choice(options)

    def special(self, depth, scope):
        """A number that uses a feature, under loops of its own if it needs indices."""
        if len(self.indices(scope, "n")) < 1:
            name = self.name("i")
            return f"sum({self.special(depth, scope | {name: 'n'})} for {name} in range(n))"
        return getattr(self, f"with_{self.rng.choice(self.features)}")(depth, scope, *self.pair(scope))

    def pair(self, scope):
        names = self.indices(scope, "n")
        return self.rng.sample(names, 2) if len(names) > 1 else names * 2

    def entry(self, scope):
        """A real number that floats hold exactly."""
        i, j = self.pair(scope) if self.indices(scope, "n") else ("0", "-1")
        columns = [f"y[{name}]" for name in self.indices(scope, "m")]
        return self.pick(f"x[{i}]", f"x[{j}]", f"u[{i}]", f"u[{j}]", f"S[{i}, {j}]", "c", *columns * 2)

    def entrywise(self, value, plain):
        options = [f"({value} * {plain})"]
        if "functions" in self.features:
            options += [f"({value} / (1 + {plain}**2))", f"({value} * {self.pick('exp', 'cos', 'tanh')}({plain}))"]
        if "comparisons" in self.features:
            options += [f"where({plain} > 0, {value}, {plain})", f"(maximum({plain}, c) * {value})"]
        return self.rng.choice(options)

    def with_functions(self, depth, scope, i, j):
        a, b = self.entry(scope), self.entry(scope)
        inner = self.leaf((), scope, real=True) if depth <= 0 else f"sum({a} * {self.pick('x', 'y', f'A[{i}]')})"
        return self.pick(
            f"{self.pick('exp', 'sin', 'cos')}({a} {self.pick('+', '-', '*')} {self.pick('', '2 * ')}{b})",
            f"{self.pick('tanh', 'arctan', 'cos')}({inner})",
            f"{self.pick('log', 'sqrt')}(1 + ({inner})**2)",
            f"({a} / {b})",
            f"(1 + {a}**2)**{self.pick('1.5', '-0.5', b)}",
            f"(1 / (x[{i}] - x[{j}]) if {i} != {j} else 0)",
            f"norm(A[{i}] - A[{j}])",
            f"(A[{i}] @ A[{j}] / norm(A[{i}]))",
            f"std(A[{i}])",
            f"(A[{i}] @ {self.pick('inv', 'pinv')}(eye(m) + A.T @ A) @ A[{j}])",
            f"solve(eye(n) + S @ S.T, x)[{i}]",
            f"det(eye(m) + outer(A[{i}], y))",
        )

    def with_complex(self, depth, scope, i, j):
        return self.pick(
            f"z[{i}] * conj(z[{j}])",
            f"abs(z[{i}] - z[{j}])**2",
            f"{self.pick('real', 'imag')}(z[{i}] * z[{j}])",
            f"exp(1j * (x[{i}] - x[{j}]))",
            f"vdot(z, S[{i}])",
            f"{self.pick('var', 'norm')}(z + x[{i}])",
            f"conj(z[{i}] + 1j * u[{j}])**2",
        )

    def with_axes(self, depth, scope, i, j):
        return self.pick(f"sum(T[:, :, {i}] * T[:, :, {j}])", f"mean(T[..., {i}, :] @ y)", f"sum(T[0, -1, {j}])")

    def with_positions(self, depth, scope, i, j):
        t = self.name("t")
        return self.pick(
            f"({i} - {j})",
            f"abs({i} - {j})",
            f"{self.pick('min', 'max')}({i}, {j})",
            f"(1 / ({i} + 1))",
            f"x[({i} {self.pick('+', '-')} {j}) % n]",
            f"x[{i} - 1]",
            f"u[n - 1 - {i}]",
            f"(x[{i} + {j}] if {i} + {j} < n else 0)",
            f"sum(x[{t}] * u[{t} + {i}] for {t} in range(n - {i}))",
            f"sum(x[{t}] * u[{i} - {t}] for {t} in range({i} + 1))",
            f"sum(x[{t}] * {self.entry(scope)} for {t} in range({i}, {j}))",
            f"cumsum(x * u)[{i}]",
        )

    def with_slices(self, depth, scope, i, j):
        ends = self.pick(f":{i} + 1", f"{i}:", f":{i}", f"{i}:{j} + 1", f"{i} - 1:", f"{i}:{i} + 2", f":-{i}", "1:-1")
        ends = self.pick(ends, ends, ends, f"{i}::-1", "::2")
        return self.pick(
            f"{self.pick('sum', 'sum', 'mean', 'var')}(x[{ends}])",
            f"(x[{ends}] @ u[{ends}])",
            f"sum(A[{ends}] @ y)",
            f"sum(S[{ends}, {j}:])",
            f"(x[:n - {i}] @ u[{i}:])",
        )

    def with_windows(self, depth, scope, i, j):
        t = self.name("t")
        ends = self.pick(f"{i}:{i} + w", f"max(0, {i} - w):{i} + 1", f"max(0, {i} - w):{i} + w + 1", ":w", "-w:")
        return self.pick(
            f"{self.pick('sum', 'sum', 'mean', 'var')}(x[{ends}])",
            f"(x[{ends}] @ u[{ends}])",
            f"sum(S[{ends}, {j}:{j} + w])",
            f"(abs({i} - {j}) <= w)",
            f"(x[{i} + w] if {i} + w < n else 0)",
            f"sum(x[({i} + {t}) % n] for {t} in range(w))",
        )

    def with_decay(self, depth, scope, i, j):
        t = self.name("t")
        return self.pick(
            f"(c**({i} - {j}) if {j} <= {i} else 0)",
            f"{self.pick('c', '0.5')}**abs({i} - {j})",
            f"sum(c**({i} - {t}) * x[{t}] for {t} in range({i} + 1))",
            f"sum(0.75**({t} - {i}) * x[{t}] * u[{t}] for {t} in range({i} + 1, n))",
            f"c**{i}",
            f"exp(-abs({i} - {j}) / 2)",
        )

    def compared(self, scope):
        a, b, sign = self.entry(scope), self.entry(scope), self.pick("<", "<=", ">", ">=", "==", "!=")
        return self.pick(f"{a} {sign} {b}", f"{a} {sign} {b}", f"{a} - {b} {sign} 0.5", f"abs({a} - {b}) {sign} 1")

    def with_comparisons(self, depth, scope, i, j):
        a, b = self.entry(scope), self.entry(scope)
        return self.pick(
            f"({self.compared(scope)})",
            f"({a} < {b} <= {self.entry(scope)})",
            f"{self.pick('abs', 'sign')}({a} - {b})",
            f"{self.pick('max', 'min')}({a}, {b})",
            f"max(0, 1 - {a} + {b})**2",
            f"clip({a} + {b}, -1, 0.5)",
            f"(log({a}) if {a} > 0 else {b})",
            f"sum(u[x {self.pick('<', '>=', '==')} x[{i}]])",
            f"sum(((x < x[{i}]) {self.pick('&', '|')} ~(u > u[{j}])) * S[{i}])",
            f"(x[{i}] - {self.pick('x', f'A[{i}]')}.{self.pick('max', 'min')}())",
        )

    def with_sparse(self, depth, scope, i, j):
        return self.pick(f"S[{i}, {j}]", f"(A[{i}] @ A[{j}])", f"sum(S[{i}])", f"(S[{i}, {j}] - x[{i}] * u[{j}])**2")

    def whole_axes(self, depth):
        rows = self.entrywise("T", "A")
        return self.pick(
            f"({rows} @ T.mT) @ T",
            f"sum(({rows}.mT @ T)**2, axis={self.pick('-1', '(0, 3)', '(2, 3)')})",
            f"einsum('...ij,...kj,k->...i', {rows}, T, {self.value(('n',), depth, {})})",
            f"tril(T @ {rows}.mT) @ T",
            f"({rows} - mean(T, axis=2, keepdims=True))**2 @ {self.value(('m',), depth, {})}",
        )

    def whole_slices(self, depth):
        first, second = self.value(("n",), depth, {}), self.leaf(("n",), {})
        return self.pick(
            f"({first})[1:] - ({second})[:-1]",
            f"({first})[::-1] * {second}",
            f"diff({first}, 2)",
            f"roll({first}, {self.pick(1, -2)}) @ {second}",
            f"convolve({first}, y)",
            f"correlate({first}, y, {self.pick('full', 'valid', 'same')!r})",
            f"[var(({first})[:i]) + {self.special(depth, {'i': 'n'})} for i in range(1, n)]",
            f"concatenate([{first}, y])",
        )

    def whole_windows(self, depth):
        first = self.value(("n",), depth, {})
        return self.pick(
            f"[{self.pick('sum', 'mean', 'var')}(({first})[i:i + w]) for i in range(n - w + 1)]",
            f"[x[i:i + w] @ u[i:i + w] * {self.special(depth, {'i': 'n'})} for i in range(n - w + 1)]",
            f"[sum(A[i - w:i], axis=0) * ({first})[i] for i in range(w, n)]",
            "[sum((x[i:i + m] - y)**2) for i in range(n - m + 1)]",
            f"({first})[w:] @ u[:n - w]",
            f"({first})[:w] * u[:w]",
        )

    def whole_sparse(self, depth):
        return self.pick(
            f"sum((A - outer({self.value(('n',), depth, {})}, y))**2)",
            f"sum({self.entrywise('(S @ S)', 'S')}, axis=1)",
            f"(A - mean(A, axis=0)).T @ {self.value(('n',), depth, {})}",
            f"sum(S * {self.entrywise('(A @ A.T)', 'outer(x, u)')})",
            f"trace(S @ S @ {self.entrywise('S', 'S.T')})",
        )
