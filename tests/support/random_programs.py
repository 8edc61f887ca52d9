"""Seeded random functions made of loops, branches and updates in place."""

import itertools

INPUTS = ["x[n]", "A[n,m]", "g"]


def random_program(rng):
    """The source of `f(x, A, g)`. Some hold a trap, such as an alias or a `break`, that a reader may decline."""
    return _Author(rng).function()


class _Author:
    """`scope` maps each index to its dimension, and each entry that a loop or a line has named to None."""

    def __init__(self, rng):
        self.rng, self.numbers = rng, itertools.count()
        self.totals, self.vectors = ["s", "t"][: rng.randint(1, 2)], ["v", "u"][: rng.randint(1, 2)]

    def pick(self, *options):
        return self.rng.choice(options)

    def function(self):
        lines = ["n, m = A.shape", "row, kept = np.zeros(m), np.ones(m)", "M = np.zeros((n, n))", "found = []"]
        lines += [f"{name} = {self.pick('0', '0.0', '1', 'g', 'x[0]')}" for name in self.totals]
        starts = ("np.zeros(n)", "np.zeros(n)", "np.ones_like(x)", "x.copy()", "2 * x", "[0.0] * n")
        lines += [f"{name} = {self.pick(*starts)}" for name in self.vectors]
        for _ in range(self.pick(1, 1, 2)):
            lines += self.loop({}, 2) + self.statement({}, 0) * (self.rng.random() < 0.3)
        text = "\n".join(lines)
        results = [f"{name} * {weight}" for weight, name in enumerate(self.totals, 1)]
        results += [f"np.array({name}) * {weight}" for weight, name in enumerate(self.vectors, 3)]
        results += ["M @ x"] * ("M[" in text) + ["row @ A[0]"] * (text.count("row") > 1)
        results += [self.pick("sum(found)", "len(found)", "np.sum(np.array(found)**2)")] * ("found." in text)
        return "\n    ".join(["def f(x, A, g):", *lines, f"return {' + '.join(results)}"]) + "\n"

    def indices(self, scope, dim="n"):
        return [name for name, kind in scope.items() if kind == dim]

    def index(self, scope):
        name = self.rng.choice(self.indices(scope) or ["0", "-1"])
        return name if self.rng.random() < 0.85 else self.pick(f"{name} - 1", f"n - 1 - {name}", f"({name} + 1) % n")

    def entry(self, scope):
        options = [f"x[{self.index(scope)}]"] * 2 + [name for name, kind in scope.items() if kind is None] * 2
        return self.rng.choice(options + [f"A[{self.index(scope)}, {name}]" for name in self.indices(scope, "m")] * 3)

    def value(self, scope, depth=1):
        if self.rng.random() < 0.12:  # what the loop itself changes
            vector = self.rng.choice(self.vectors)
            return self.pick(*self.totals, f"{vector}[{self.index(scope)}]")
        if depth and self.rng.random() < 0.6:
            left, right = self.value(scope, depth - 1), self.value(scope, depth - 1)
            return self.pick(
                f"({left} + {right})", f"{left} * {right}", f"({left} - {right})**2", f"abs({left} - {right})"
            )
        i, j = self.index(scope), self.index(scope)
        rarer = ("g", "2", f"({i})", f"A[{i}] @ A[{j}]", f"x[:{i}].sum()", f"math.cos({self.entry(scope)})")
        return self.entry(scope) if self.rng.random() < 0.7 else f"({self.rng.choice(rarer)})"

    def condition(self, scope):
        sign = self.pick("<", "<=", "==", "!=", ">")
        options = [f"{self.entry(scope)} {sign} {self.pick('0', self.entry(scope))}"] * 2
        options += [f"{self.index(scope)} {sign} {self.pick('1', self.index(scope))}"] * 2
        return self.pick(*options, f"{options[0]} {self.pick('and', 'or')} not {options[2]}")

    def loop(self, scope, depth):
        i, j, a = (f"{letter}{next(self.numbers)}" for letter in "ija")
        options = [(f"{i} in range({self.pick('n', 'len(x)')})", {i: "n"})] * 4 + [
            (f"{i} in range(m)", {i: "m"}),
            (f"{i} in range(1, n)", {i: "n"}),
            (f"{i} in {self.pick('reversed(range(n))', 'range(n - 1, -1, -1)', 'range(0, n, 2)')}", {i: "n"}),
            (f"{a} in {self.pick('x', 'x[1:]', 'x[x > 0]', '(g, 2)')}", {a: None}),
            (f"{i}, {a} in enumerate(x)", {i: "n", a: None}),
            (f"{i}, {j} in itertools.{self.pick('combinations', 'permutations')}(range(n), 2)", {i: "n", j: "n"}),
        ]
        for outer in self.indices(scope)[-1:]:
            options += [(f"{i} in range({self.pick(outer, f'{outer} + 1', f'{outer} + 1, n')})", {i: "n"})] * 4
        header, names = self.rng.choice(options)
        return [f"for {header}:", *self.block(scope | names, depth - 1)]

    def block(self, scope, depth):
        scope = dict(scope)
        return [f"    {line}" for _ in range(self.pick(1, 1, 2, 3)) for line in self.statement(scope, depth)]

    def statement(self, scope, depth):
        chance = self.rng.random()
        if depth > 0 and chance < 0.3:
            return self.loop(scope, depth)
        if depth > 0 and chance < 0.45:
            lines = [f"if {self.condition(scope)}:", *self.block(scope, depth - 1)]
            rest = self.pick([], ["else:"], [f"elif {self.condition(scope)}:"])
            return lines + rest + (self.block(scope, depth - 1) if rest else [])
        if scope and chance > 0.92:
            return [f"if {self.condition(scope)}:", "    continue"]
        if scope and chance > 0.85:
            line = f"{(name := f'e{next(self.numbers)}')} = {self.value(scope)}"
            scope[name] = None
            return [line]
        return self.trap(scope) if chance > 0.82 else [self.update(scope)]

    def update(self, scope):
        number, vector, value = self.rng.choice(self.totals), self.rng.choice(self.vectors), self.value(scope)
        i, j = self.index(scope), self.index(scope)
        common = (
            f"{number} {self.pick('+=', '+=', '-=')} {value}",
            f"{number} = {number} + {value}",
            f"{vector}[{i}] {self.pick('+=', '+=', '=')} {value}",
            f"M[{i}, {j}] += {value}",
            f"row += {value} * A[{i}]",
            f"found.append({value})",
        )
        rare = (
            f"{number} = {self.pick('g', '0.5')} * {number} + {value}",
            f"{number} = {value}",
            f"{vector}[{i}] *= {value}",
            f"{vector}[{i}] = {vector}[{i} - 1] * g + {value}",
            f"M[{i}, {j}] = M[{j}, {i}] = {value}",
            f"M[{i}, :{j}] {self.pick('=', '+=')} {value}",
            f"M[{i}] = x * {value}",
            f"M[x > 0, {j}] += {value}",
            f"row = g * row + A[{i}]",
            f"row *= {self.pick('g', value)}",
        )
        return self.rng.choice(common if self.rng.random() < 0.75 else rare)

    def trap(self, scope):
        vector, number, value = self.rng.choice(self.vectors), self.rng.choice(self.totals), self.value(scope)
        index = self.index(scope)
        return self.pick(
            [f"alias = {vector}", f"alias[{index}] += {value}"],
            [f"alias = M[{index}]", f"alias += {value}"],
            ["alias = row", f"row += {value}", f"{number} += alias[0]"],
            [f"row += {value}", f"{number} += kept[0]", f"kept = {self.pick('row', 'row.copy()', 'row[:]')}"],
            ["alias = row", f"row = row + {value}", f"{number} += alias[0]"],
            [f"x[{index}] = {value}"],
            [f"if {self.condition(scope)}:", f"    {'break' if scope else 'pass'}"],
            [f"if {self.condition(scope)}:", f"    return x * {number}"],
            ["for q in range(n):", "    last = x[q]", f"{number} += {self.pick('last', 'q')}"],
            ["counts = np.zeros(n, dtype=int)", f"counts[{index}] += {value}", f"{number} += counts.sum()"],
            ["counts = np.arange(n)", f"counts[{index}] = {value}", f"{number} += counts.sum()"],
            [f"{number} += (x[0] > 0) + ({self.entry(scope)} > 0)"],
        )
