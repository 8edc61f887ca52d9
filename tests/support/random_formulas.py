"""Seeded random formulas, for comparing any part of the package with `oracle.brute_force`."""

import itertools

INPUTS = ["A[n,m]", "S[n,n] symmetric", "x[n]", "y[m]", "c"]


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
        return f"[{self.value(shape[1:], depth, scope | {name: shape[0]})} for {name} in range({shape[0]})]"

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
