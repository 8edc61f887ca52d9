"""Small random programs around one operation: any order of axes, batches, ties, and bounds beyond the ends."""

import random
from fractions import Fraction
from functools import cache
from typing import NamedTuple, get_args

import numpy as np
from by_loops import program_value
from programs import answer_of

from identity_search.ir.answer import Answer
from identity_search.ir.definition import Interpolation
from identity_search.ir.elementary import ELEMENTARY, FILLINGS
from identity_search.ir.formula.expression import LOG_PARTITIONS, SERIES
from identity_search.ir.formula.quantiles import TieRule
from identity_search.ir.length import Length
from identity_search.ir.library import TypedCall
from identity_search.ir.monoids import MAX, MIN, MONOIDS, SUM
from identity_search.ir.signature import Input, Signature, extents
from identity_search.ir.tree import ONE, apply, leaf
from identity_search.ir.weight import Weight
from identity_search.ops.arithmetic import Combine, Raised
from identity_search.ops.bands import Band, BandMoment
from identity_search.ops.comparison import ComparedSum, Comparison, Ranking, Sorted
from identity_search.ops.contraction import Rule
from identity_search.ops.convolution import Convolution, Lag
from identity_search.ops.diagonals import DiagonalWindow
from identity_search.ops.entrywise import COMPARISONS, ON_INTEGERS, Clamp, Entrywise
from identity_search.ops.enumeration import Branch, OverStates, State
from identity_search.ops.folds import ComparedFold, SpanFold
from identity_search.ops.fourier import Fourier
from identity_search.ops.gating import Gating
from identity_search.ops.indexing import Gather, Positions, Slice
from identity_search.ops.library import LibraryCall
from identity_search.ops.linear_algebra import FinePseudoInverse, LinearAlgebra
from identity_search.ops.moments import GroupCentre, WindowCentre, WindowMoment
from identity_search.ops.partition import LogPartition
from identity_search.ops.powers import FORMS, MatrixPower
from identity_search.ops.quantiles import AxisQuantile, BandQuantile, RangeQuantile
from identity_search.ops.reduction import Centre, Reduce
from identity_search.ops.rounded import Rounded, Threshold
from identity_search.ops.scan import ChunkedScan, Scan, Span, Window
from identity_search.ops.series import Series
from identity_search.ops.solvers import Shifted, Solution
from identity_search.ops.states import Recurrence
from identity_search.ops.tensor_algebra import TensorAlgebra

N, M, B, C, W = map(Length.of, range(5))
NIL = Length()


class Example(NamedTuple):
    answer: Answer
    arguments: list
    """Object arrays of fractions, and last the integer input."""
    wanted: np.ndarray


class Drawing:
    """Each letter has one dimension throughout, and each array is a new input."""

    def __init__(self, rng, is_long, smooth):
        self.rng, self.smooth = rng, smooth
        self.sizes = (rng.randint(1, 5), rng.randint(1, 5), 2, rng.randint(1, 3), rng.randint(0, 5))
        if is_long:  # past the lengths at which the routines turn to blocks, chunks and transforms
            self.sizes = (rng.randint(66, 72), rng.randint(66, 72), 2, 1, rng.randint(33, 60))
        self.dims = {"i": 0, "j": 0, "k": 1, "l": 1, "a": 2, "b": 2, "c": 3, "d": 3, "e": 2, "f": 3}
        self.inputs, self.values = [], []
        self.array("ikac", int)

    def array(self, word, draw=None, **properties):
        """An axis whose length is not declared is gathered from one that is."""
        shape = tuple(min(self.dims[letter], 4) % 4 for letter in word)
        values = np.empty(extents(shape, self.sizes), object)
        for index in np.ndindex(values.shape):
            values[index] = draw() if draw else Fraction(self.rng.randint(-4, 4), 2)
            values[index] += Fraction(self.rng.randint(1, 999), 4096) * self.smooth
        self.inputs.append(Input(f"x{len(self.inputs)}", shape, **properties))
        self.values.append(values)
        tree = leaf(len(self.inputs) - 1, shape)
        if shape == tuple(map(self.dims.get, word)):
            return tree
        places = [self.step(Positions, [], letter, start=NIL, step=1) for letter in word]
        own = "stuvwx"[: len(word)]
        return self.step(Gather, [(own, tree), *zip(word, places, strict=True)], word)

    def step(self, kind, operands, result, **fields):
        operation = kind(tuple(word for word, _ in operands), result, **fields)
        return apply(operation, *(tree for _, tree in operands), shape=tuple(map(self.dims.get, result)))

    def operand(self, word, draw=None):
        word = self.shuffled(word)
        return word, self.array(word, draw)

    def shuffled(self, word):
        return "".join(self.rng.sample(word, len(word)))

    def some(self, letters):
        return "".join(letter for letter in letters if self.rng.random() < 0.4)

    def length(self):
        return self.rng.choice([N, N, N, M, N - W + 1, N - 2, N + M - 1, W, NIL + 2]).dim

    def start(self):
        return self.rng.choice([NIL, NIL, NIL + 1, NIL + 1, NIL - 1, W, -W, W + 1, N - 1, N - W, M + N])

    def each(self, function, *operands):
        word = self.shuffled("".join(dict.fromkeys("".join(word for word, _ in operands))))
        return word, self.step(Entrywise, operands, word, function=function)

    def integers(self, letter, start=None):
        return letter, self.step(
            Positions, [], letter, start=start or self.start(), step=self.rng.choice([1, 1, -1, 2])
        )

    def constant(self):
        weight = self.rng.choice([Weight.of(1), Weight.of(-2), Weight.of(Fraction(1, 2)), Weight.size(0)])
        return "", self.step(Combine, [("", ONE)], "", weights=(weight,))

    def number(self):
        return self.constant() if self.rng.random() < 0.25 else self.operand(self.some("ika"))

    def summand(self, summed, batch):
        """Ones, or an array with any of the batch axes and some of its own."""
        if self.rng.random() < 0.25:
            return summed, self.step(Combine, [("", ONE)], summed, weights=(Weight.of(1),))
        return self.operand(summed + self.some(batch + "ef"))

    def kept(self, operands, stays, summed):
        """The letters of a sum's result, in any order."""
        letters = dict.fromkeys(stays + "".join(own for own, _ in operands))
        return self.shuffled("".join(letter for letter in letters if letter not in summed))

    def over_span(self, kind, operands, span, summed="j", **fields):
        result = self.kept(operands, "i", summed)
        return self.step(kind, operands, result, axis=result.index("i"), span=span, **fields)

    def rule(self):
        rng = self.rng
        if rng.random() < 0.25:
            rest, sign = self.some("ak"), rng.choice(["<", "<=", ">", ">="])
            word = self.shuffled("ij" + rest)
            words = [word, word] if rng.random() < 0.4 else [self.shuffled(x + rest) for x in "ji"]
            condition = f" if i{sign}j"
        else:
            words, condition = [rng.choices("ijkab", k=rng.randint(0, 4)) for _ in range(rng.randint(1, 2))], ""
            words = list(map("".join, [*words, rng.choices("ijkab", k=rng.randint(0, 3))]))
        rule = Rule.parse(f"{','.join(words[:-1])}->{words[-1]}{condition}")
        return apply(rule, *map(self.array, words[:-1]), shape=tuple(map(self.dims.get, words[-1])))

    def kinks(self):
        operands = [self.operand("ik"), self.operand(self.some("ka"))]
        function, winner = self.rng.choice(["maximum", "minimum"]), self.rng.choice(["first", "second"])
        return self.step(Clamp, operands, self.kept(operands, "", ""), function=function, winner=winner)

    def calls(self):
        array = self.array("aj")
        sums = self.step(Scan, [("aj", array)], "ai", axis=1, span=Span(None, NIL + 1))
        call = TypedCall(self.rng.choice(["numpy.cumsum", "torch.Tensor.cumsum"]), "{}[:, None, :], 2", "[:, 0, :]")
        return self.step(LibraryCall, [("ai", sums), ("bj", array)], "ai", call=call)

    def contraction(self):
        self.dims["j"] = self.length()
        batch, rows, summed, columns = self.some("a"), self.some("ic"), "j" + self.some("b"), self.some("kd")
        operands = [self.operand(batch + rows + summed), self.operand(batch + summed + columns)]
        return self.step(Rule, operands, self.shuffled(batch + rows + columns))

    def combine(self):
        self.dims["k"] = self.length()
        operands = [self.rng.choice([("", ONE), self.number(), self.number()]) for _ in range(self.rng.randint(0, 4))]
        choices = [
            Weight.of(1),
            Weight.of(-1),
            Weight.size(4) - 2,
            Weight.size(0) ** -1,
            Weight.exponential(2, Weight.size(1)),
        ]
        word = self.shuffled("ika")
        total = self.step(Combine, operands, word, weights=tuple(self.rng.choices(choices, k=len(operands))))
        return self.step(Raised, [(word, total)], self.shuffled(word), exponent=self.rng.randint(2, 5))

    def elementary(self, name):
        def draw():
            return Fraction(self.rng.randint(1, 11), 16) + (name == "arccosh")

        is_plain = ELEMENTARY[name].is_rational or name == "cbrt"
        operands = [self.operand(self.some("ika"), None if is_plain else draw) for _ in range(ELEMENTARY[name].arity)]
        if name == "nonempty":
            operands[0] = self.each("exp", operands[0])
        if len(operands) == 2 and self.rng.random() < 0.5:
            operands[self.rng.randrange(2)] = self.constant()
        return self.each(name, *operands)[1]

    def conditions(self):
        rng = self.rng
        of_numbers = self.each(rng.choice(COMPARISONS), self.number(), self.number())
        of_integers = self.each(rng.choice(COMPARISONS), self.integers("i"), self.integers(rng.choice(["k", ""])))
        both = self.each(
            rng.choice(["and", "or"]), of_numbers, self.each("not", of_integers), *[of_integers] * rng.randrange(2)
        )
        condition = rng.choice([of_numbers, both, self.each("where", of_integers, of_numbers, both)])
        if rng.random() < 0.3:
            return self.each("number", rng.choice([condition, self.each("integer", condition)]))[1]
        return self.each("where", condition, self.number(), self.number())[1]

    def quotients(self):
        bottom = self.operand(self.some("ik"))
        is_safe = self.each("unequal", bottom, ("", self.step(Combine, [], "", weights=())))
        return self.each("where", is_safe, self.each("divide", self.number(), bottom), self.number())[1]

    def powers(self):
        base = self.operand(self.some("ia"), lambda: Fraction(self.rng.randint(1, 4), 2))
        exponent = self.rng.choice([self.integers("k"), self.integers(""), self.number()])
        return self.each("power", base, exponent)[1]

    def on_integers(self):
        name = self.rng.choice([*ON_INTEGERS, "maximum", "minimum", "abs", "sign", "factorial"])
        first = self.integers(self.rng.choice(["i", "i", ""]))
        if name == "factorial":
            return self.each(name, self.each("abs", first))[1]
        second = ("", self.step(Positions, [], "", start=self.rng.choice([M, -M, NIL + 3]), step=0))
        return self.each("number", self.each(name, *[first, second][: 1 + (name not in ("abs", "sign"))]))[1]

    def slices(self):
        word, tree = self.operand("i" + self.some("ka"))
        half = NIL + (self.sizes[0] + 1) // 2
        choices = [(NIL + 1, 1, N - 1), (N - 1, -1, N), (W, 1, N - W), (N - 3, -1, N - 2), (N - 1, 0, NIL)]
        start, step, length = self.rng.choice([*choices, (NIL, 2, half), (N - 1, -2, half), (NIL, 1, N - W - 1)])
        self.dims["j"] = length.dim
        result = self.shuffled(word.replace("i", "j" * bool(step)))
        return self.step(Slice, [(word, tree)], result, axis=word.index("i"), start=start, step=step)

    def gather(self):
        word, tree = self.operand("j" + self.some("lb"))
        places = [self.each("multiply", self.integers(self.some("i")), self.integers(self.some("k"))) for _ in word]
        result = "".join(dict.fromkeys("".join(own for own, _ in places)))
        return self.step(Gather, [(word, tree), *places], self.shuffled(result))

    def reduce(self):
        kept = self.some("ka")
        monoid, mask = self.monoid(), self.mask("i" + self.some(kept))
        operand = self.operand("i" + kept + self.some("" if mask or monoid.is_positional else "c"))
        return self.step(Reduce, [*mask, operand], kept, monoid=monoid)

    def monoid(self):
        return self.rng.choice([each for each in MONOIDS.values() if each != SUM])

    def mask(self, letters):
        """One operand or none."""
        return [self.each("less", self.operand(letters), self.operand(letters))] if self.rng.random() < 0.4 else []

    def matrices(self):
        name, batch = self.rng.choice(["inv", "pinv", "solve", "det"]), self.some("ab")
        self.dims["d"] = 2 if name == "pinv" else 3
        operands = [(batch + "cd", self.array(batch + "cd", lambda: Fraction(self.rng.randint(-999, 999), 256)))]
        result = {"det": "", "solve": "d" + self.some("k")}.get(name, "dc")
        if name == "solve":
            operands.append((batch + "c" + result[1:], self.array(batch + "c" + result[1:])))
        kind = self.rng.choice([LinearAlgebra, FinePseudoInverse]) if name == "pinv" else LinearAlgebra
        return self.step(kind, operands, batch + result, function=name)

    def tensors(self):
        name, batch = self.rng.choice(["tensorinv", "tensorsolve", "tensordet"]), self.some("a")
        operands = [(batch + "cefb", self.array(batch + "cefb", lambda: Fraction(self.rng.randint(-999, 999), 256)))]
        result = {"tensordet": "", "tensorsolve": "fb" + self.some("k")}.get(name, "fbce")
        if name == "tensorsolve":
            front = self.some("a")
            operands.append((front + "ce" + result[2:], self.array(front + "ce" + result[2:])))
            batch = batch or front
        return self.step(TensorAlgebra, operands, batch + result, function=name, factors=2)

    def regular(self, word):
        return word, self.array(word, lambda: Fraction(self.rng.randint(-999, 999), 256))

    def solution(self):
        triangle, batch = self.rng.choice([None, None, "lower", "upper"]), self.some("a")
        summed, kept = self.shuffled("cd") if triangle or not batch else "cd"
        side = self.operand(summed + self.some(batch + "be"))
        result = self.shuffled("".join(dict.fromkeys(batch + side[0].replace(summed, kept))))
        is_unit = bool(triangle) and self.rng.random() < 0.5
        return self.step(Solution, [self.regular(batch + "cd"), side], result, triangle=triangle, is_unit=is_unit)

    def shifted(self):
        function, batch = self.rng.choice(["det", "solve", "solve", "forms"]), "a" + self.some("b")
        scales = self.regular(self.some(batch)) if self.rng.random() < 0.5 else ("", ONE)
        summed, kept = self.shuffled("cd")
        words = {
            "det": [],
            "solve": [summed + self.some(batch + "ef")],
            "forms": [end + self.some("e") for end in "dc"],
        }
        operands = [self.regular("cd"), scales, self.regular(batch), *map(self.operand, words[function])]
        letters = dict.fromkeys(batch + "".join(words[function]) + (kept if function == "solve" else ""))
        result = "".join(each for each in letters if each not in (summed if function == "solve" else "cd"))
        return self.step(Shifted, operands, self.shuffled(result), function=function)

    def matrix_power(self, form=None):
        form, sides = form or self.rng.choice([*FORMS, "times"]), self.rng.choice(["cd", "ckd", "ikcj"])
        words = [self.some("a") + sides[at : at + 2] for at in range(len(sides) - 1)]
        words += [self.some("ae") + sides[-1]] * (form == "times")
        self.dims["l"] = self.rng.choice([B, C]).dim
        exponent = self.rng.choice(
            [
                {"first": W},
                {"first": C + 1},
                {"first": W + C, "divisor": 2, "is_exact": self.rng.random() < 0.5},
                {"first": NIL + self.rng.randint(0, 1), "slope": self.rng.randint(1, 2)},
                {"first": C + 1, "slope": -1},
            ]
        )
        own = {"whole": sides[0] + sides[-1], "trace": ""}.get(form, sides[0]) + "l" * ("slope" in exponent)
        operands = [(word, self.array(word)) for word in words]
        result = self.shuffled(self.kept(operands, "", sides) + own)
        return self.step(MatrixPower, operands, result, form=form, **exponent)

    def recurrence(self):
        rank, batch, varies = self.rng.choice([1, 2]), self.some("a"), self.some("j")
        self.dims.update(j=self.rng.choice([N, N, N - 2]).dim)
        state = "c" * (rank - 1)
        words = [batch + varies + state + "d", self.some("ab") + "j" + state]
        if self.rng.random() < 0.6:
            words.append(self.some("ae") + (state or "d"))
            self.dims["i"] = (Length.of(self.dims["j"]) + (1 if state else C)).dim
        operands = [(word, self.array(word)) for word in words]
        result = self.kept(operands, "i" * (len(words) - 2), "dj" if len(words) == 3 else "d")
        return self.step(Recurrence, operands, result, rank=rank)

    def span(self):
        self.dims.update(i=self.length(), j=self.length())
        step = self.rng.choice([1, 1, 1, -1, 0, 2])
        low, high = self.start(), self.start()
        span = Span(*self.rng.choice([(low, high), (low, low + W), (low, None), (None, high)]), step)
        return self.over_span(Window if len(span.ends) == 2 else Scan, [self.summand("j", "")], span)

    def moments(self):
        """Σ u · Σ u·(x − c)² − (Σ u·(x − c))², which does not depend on c."""
        self.dims.update(i=self.length(), j=self.length())
        span, x = self.window(), self.operand("j" + self.some("ac"))
        centre, weights = self.over_span(WindowCentre, [x], span), self.summand("j", "a")
        operands = [x, (centre.operation.result, centre), weights][: 2 if weights[1].children == (ONE,) else 3]
        sums = [self.over_span(WindowMoment, operands, span, powers=(power,)) for power in (1, 2)]
        first, second, count = (
            (each.operation.result, each) for each in (*sums, self.over_span(Window, [weights], span))
        )
        word = first[0]
        products = [(word, self.step(Rule, pair, word)) for pair in ((count, second), (first, first))]
        return self.step(Combine, products, word, weights=(Weight.of(1), Weight.of(-1)))

    def group_centres(self):
        """Σ (x[i] − c[i]) − Σ (x[j] − c[j]) over the j in the group of i, which does not depend on c."""
        key, (own, x) = self.array("j", lambda: self.rng.randint(0, 2)), self.operand("j" + self.some("ac"))
        groups, word = (
            ("ij", self.step(Comparison, [("j", key), ("i", key)], "ij", signs=("==",))),
            own.replace("j", "i"),
        )
        common = own.replace("j", ""), self.step(Centre, [(own, x)], own.replace("j", ""))
        signs = (Weight.of(1), Weight.of(-1))
        centres = self.step(GroupCentre, [common, groups, (own, x)], own)
        centred = self.step(Combine, [(own, x), (own, centres)], own, weights=signs)
        first = self.step(Rule, [("i", self.step(ComparedSum, [groups, ("", ONE)], "i")), (word, centred)], word)
        second = self.step(ComparedSum, [groups, (own, centred)], word)
        return self.step(Combine, [(word, first), (word, second)], word, weights=signs)

    def decay(self):
        self.dims.update(i=self.length(), j=self.length())
        span, batch = Span(*self.rng.sample([self.start(), None], 2)), self.some("ac")
        decay, words = self.rng.choice(
            [("power", [batch]), ("rate", [batch]), *[("exponential", [self.some(batch) + "i", batch + "j"])] * 2]
        )
        operands = [self.operand(word, lambda: Fraction(self.rng.randint(-2, 2), 2)) for word in words]
        if decay == "exponential" and self.rng.random() < 0.5:
            return self.over_span(Window, [*operands, self.summand("j", batch)], self.window())
        return self.over_span(Scan, [*operands, self.summand("j", batch)], span, decay=decay)

    def gates(self):
        self.dims.update(i=self.length(), j=self.length(), g=self.length())
        span, batch = Span(*self.rng.sample([self.start(), None], 2)), self.some("ac")
        monoid, base = self.rng.choice([SUM, SUM, MAX, MIN]), [self.operand(self.some(batch))] * self.rng.randrange(2)
        if monoid != SUM:
            self.dims["j"], base = self.dims["i"], []
            span = self.rng.choice([Span(None, NIL + 1), Span(None, NIL - 1), Span(NIL, None), Span(NIL + 1, None)])
        operands = [*base, self.operand("g" + batch, self.gate), self.summand("j", batch)]
        fields = {"gating": self.gating(span, -2 if monoid == SUM else 0), "monoid": monoid}
        return self.over_span(Scan, operands, span, "jg", decay="power" if base else None, **fields)

    def gate(self):
        return Fraction(self.rng.choice([-4, -3, 0, 2, 3, 4, 4, 5]), 4)

    def gating(self, span, least_extra):
        first, end = NIL + self.rng.randint(-1, 2), span.ends[0]
        return Gating(first, first + self.rng.randint(least_extra, 2) + (end - 1 if span.is_forward else -end))

    def window(self):
        low = self.start()
        return Span(low, self.rng.choice([self.start(), low + W, low + 2]))

    def folds(self):
        monoid = self.monoid()
        if self.rng.random() < 0.5:
            total = self.band() if self.rng.random() < 0.3 else self.comparison(self.rng.randrange(4))
            operands = [(total.operation.operands[0], total.children[0]), *self.mask("j")]
            operands.append(self.operand("j" + self.some("e")))
            return self.step(ComparedFold, operands, self.kept(operands, "i", "j"), monoid=monoid)
        self.dims.update(i=self.length(), j=self.length())
        span = self.rng.choice([self.window(), Span(*self.rng.sample([self.start(), None], 2))])
        operands = [*self.mask("j" + self.some("a")), self.operand("j" + self.some("ac"))]
        return self.over_span(SpanFold, operands, span, monoid=monoid)

    def comparison(self, orders):
        rng, batch = self.rng, self.some("ac")
        self.dims["j"] = self.length()
        self.dims["i"] = rng.choice([self.dims["j"], self.length()])
        signs = rng.choices(["<", "<=", ">", ">="], k=orders) + ["=="] * rng.choice(
            [1, 2] if not orders else [0, 0, 1, 2]
        )
        rng.shuffle(signs)
        operands = []
        for sign in signs:
            reach = 1 if sign == "==" else rng.choice([2, 1000])
            pair = [self.operand(x + self.some(batch * 2)[:1], lambda reach=reach: rng.randint(0, reach)) for x in "ji"]
            if rng.random() < 0.15:
                pair = [self.integers("j"), self.integers("i")]
            if self.dims["i"] == self.dims["j"] and rng.random() < 0.7:
                pair[1] = (pair[0][0].replace("j", "i"), pair[0][1])
            operands += pair
        if orders == 3:
            first, second, _ = (2 * at for at, sign in enumerate(signs) if sign != "==")
            operands[second] = operands[first]
            if operands[first][1].entries != operands[second + 1][1].entries:
                operands[second + 1] = operands[first + 1]
        summands = [(batch + "ij", self.step(Comparison, operands, batch + "ij", signs=tuple(signs)))]
        if orders < 2 and rng.random() < 0.3:
            summands += [self.operand(letter + self.some(batch)) for letter in "ij"]
        summands.append(("", ONE) if rng.random() < 0.25 else self.operand("j" + self.some(batch + "ef")))
        return self.step(ComparedSum, summands, self.kept(summands, "i", "j"))

    def band(self):
        rng, batch = self.rng, self.some("ac")
        self.dims.update(i=self.length(), j=self.length())
        u, v = (self.operand(letter + self.some(batch)) for letter in "ji")
        side, signs = rng.choice([1, -1]), rng.choices(["<", "<=", ">", ">="], k=rng.randint(1, 2))
        operands = [u, v, *(each for _ in signs for each in (u, self.operand("i" + self.some(batch))))]
        signs.insert(0, "<>"[side < 0] + self.some("="))
        if rng.random() < 0.4:
            operands += [self.operand(letter + self.some(batch), lambda: rng.randint(0, 1)) for letter in "ji"]
            signs.append("==")
        weights = ("", ONE) if rng.random() < 0.25 else self.operand("j" + self.some(batch + "ef"))
        if rng.random() < 0.3:
            kept = [at for at, sign in enumerate(signs) if not at or sign == "=="]
            keys, signs = [operands[2 * at + end] for at in kept for end in (0, 1)], [signs[at] for at in kept]
            relation = (batch + "ij", self.step(Comparison, keys, batch + "ij", signs=tuple(signs)))
            summands = [relation, u, v, self.operand(self.some(batch)), weights]
            return self.step(BandMoment, summands, self.kept(summands, "i", "j"), power=0, side=side)
        relation = (batch + "ij", self.step(Band, operands, batch + "ij", signs=tuple(signs)))
        if rng.random() < 0.4:
            summands = [relation, *(self.operand(x + self.some(batch)) for x in rng.choice(["", "ij"])), weights]
            return self.step(ComparedSum, summands, self.kept(summands, "i", "j"))
        summands = [relation, u, v, *[self.operand(self.some(batch))] * rng.randrange(2), weights]
        return self.step(BandMoment, summands, self.kept(summands, "i", "j"), power=rng.randrange(4), side=side)

    def quantiles(self):
        """Of at least one entry, since the meaning has no value otherwise."""
        rng, batch = self.rng, self.some("ac")
        interpolation = rng.choice(get_args(Interpolation))
        share = Fraction(1, 2) if interpolation == "median" else Fraction(rng.randint(1, 8), 8)
        level = "", self.step(Combine, [("", ONE)], "", weights=(Weight.of(share),))
        entries, kind = self.operand("j" + batch), rng.choice([AxisQuantile, RangeQuantile, BandQuantile])
        places = [(letter, self.step(Positions, [], letter, start=NIL, step=1)) for letter in "ji"]
        if kind is BandQuantile:
            key = self.array(batch[:1] + "j", lambda: rng.randint(0, 2))
            keys = [(batch[:1] + letter, key) for letter in "jiji"]
            signs = ("<=", rng.choice([">=", "<="]))
            others = [(batch[:1] + "ij", self.step(Band, keys, batch[:1] + "ij", signs=signs))]
        elif kind is RangeQuantile:
            count = "", self.step(Positions, [], "", start=W + 1, step=0)
            others = [places[1], rng.choice([count, self.each("add", count, places[1])])]
        else:
            others = [self.each("at_most", *places)] * rng.randrange(2)
        if interpolation == "rank":
            level = "", self.step(Positions, [], "", start=NIL, step=0)
        operands, ties = [entries, level, *others], rng.choice(get_args(TieRule))
        return self.step(kind, operands, self.kept(operands, "", "j"), interpolation=interpolation, ties=ties)

    def rounded(self):
        rng = self.rng
        positive = self.operand(self.some("ik"), lambda: Fraction(rng.randint(1, 4), 2))
        literal = "", self.step(Rounded, [self.constant(), self.constant()], "", function="divide")
        if rng.random() < 0.2:
            ratios = [("", self.step(Positions, [], "", start=NIL + each, step=0)) for each in (3, 1, 7, 10)]
            count = self.each("abs", self.integers(rng.choice(["i", ""])))
            return self.each("number", self.each(rng.choice(["float_floor", "float_ceil"]), count, *ratios))[1]
        operands = [rng.choice([self.number(), literal]), positive]
        word = self.kept(operands, "", "")
        if rng.random() < 0.2:  # an exact root can only be compared
            one = "", self.step(Combine, [("", ONE)], "", weights=(Weight.of(1),))
            root = self.step(Threshold, [self.operand("i"), one], "i", function="root", sign="<")
            return self.each("number", self.each("less", self.operand("ik"), ("i", root)))[1]
        if rng.random() < 0.5:
            function, sign = rng.choice(["subtract", "multiply", "divide"]), rng.choice(["<", "<=", ">", ">="])
            return self.step(Threshold, operands, word, function=function, sign=sign)
        function = rng.choice(["add", "subtract", "multiply", "divide", "mod", "floordiv"])
        return self.step(Rounded, operands, word, function=function)

    def convolution(self):
        rng, batch, rank = self.rng, self.some("a"), 1 + (self.rng.random() < 0.25 and max(self.sizes) < 6)
        self.dims.update({letter: self.length() for letter in "ijkl"}, p=0, q=1)
        own, stays, summed = "pq"[:rank], "ik"[:rank], "jl"[:rank]
        kernel = self.array(batch + own)
        if rng.random() < 0.3:
            self.dims.update(j=0, l=1)
            array = (batch + summed, kernel)
        else:
            array = self.summand(summed, batch)
        operands = [(batch + own, kernel), array]
        result = self.kept(operands, stays, own + summed)
        lags = tuple(
            Lag(result.index(i), array[0].index(j), self.start(), *rng.choices([1, -1], k=2), rng.random() < 0.3)
            for i, j in zip(stays, summed, strict=True)
        )
        return self.step(Convolution, operands, result, lags=lags)

    def series(self):
        rng, highest = self.rng, self.rng.choice([W, NIL + 3, NIL])
        function, batch, degrees = rng.choice(SERIES), self.some("ac"), self.some("g")
        self.dims.update(g=(highest + 1).dim, j=(highest + 1).dim if function == "cumulants" else self.length())
        own = batch + ("j" if function == "cumulants" else rng.choice(["j", "j", "jb", ""]))
        operands = [(own, self.array(own))]
        if function == "moments":
            chance = self.operand(self.some(batch))
            other = self.step(Combine, [("", ONE), chance], chance[0], weights=(Weight.of(1), Weight.of(-1)))
            operands += [self.operand(self.some("ae")), chance, self.constant(), (chance[0], other), self.operand("")]
        result = self.kept(operands, degrees, "jb")
        return self.step(Series, operands, result, function=function, highest=highest)

    def over_states(self, level=1, outer=None):
        """With its subscripts. A body takes a tile of states at once, unless it holds another such sum."""
        rng, own = self.rng, self.rng.choice(["c", "c", "ab"] if level else ["e"])
        values = rng.choice([(0, 1), (-1, 1), (0, 1, 3)][: 2 + (own == "c")])
        state = self.step(State, [], own, numerators=values, denominator=rng.choice([1, 2]), level=level)
        batch, kind = self.some("k"), rng.choice(["plain", "gather", "nest"] if level else ["plain"])
        read = state
        if kind == "gather":
            read = self.step(Gather, [("st"[: len(own)], state), *map(self.integers, own)], own)
        weights = self.operand(batch + own)
        body = batch, apply(Rule.parse(f"{weights[0]},{own}->{batch}"), weights[1], read)
        body = self.each("logaddexp", body, outer) if outer else body
        if kind == "nest":
            body = self.over_states(0, body)
        return body[0], self.step(OverStates, [(own, state), body], body[0], is_log=rng.random() < 0.5)

    def branch(self):
        word, first = self.over_states()
        test = self.each("less", *(("", self.step(Positions, [], "", start=each, step=0)) for each in (N, M)))
        return self.step(Branch, [test, (word, first), (word, self.array(word))], word)

    def log_partition(self):
        batch, function = self.some("ka"), self.rng.choice(list(LOG_PARTITIONS))
        self.dims["j"] = self.rng.choice([N, N, N - 2]).dim
        if function == "logtransfer":
            return self.step(LogPartition, [(batch + "jcd", self.array(batch + "jcd"))], batch, function=function)
        root = self.array(batch + "cf", lambda: Fraction(self.rng.randint(-99, 99), 400))
        self.values[-1] += np.eye(self.sizes[3], dtype=int)
        square = apply(Rule.parse(f"{batch}cf,{batch}df->{batch}cd"), root, root)
        return self.step(LogPartition, [(batch + "cd", square)], batch, function=function)

    def fourier(self):
        """Periods below and above the lengths, and one so long that the matrix is made."""
        self.dims.update(i=self.length(), j=self.length())
        rng, operands = self.rng, [self.summand("j", "a")]
        fields = {"function": rng.choice(["exp", "cos", "sin"]), "step": rng.choice([1, -1, -1, 2, -3])}
        fields["period"] = rng.choice([N, N, N * 2, M + 1, NIL + 3, NIL + 1000])
        return self.step(
            Fourier, operands, self.kept(operands, "i", "j"), first=self.start(), lowest=self.start(), **fields
        )

    def diagonals(self):
        """Of terms in one series, or in two, at t and at t + d."""
        rng, batch = self.rng, self.some("a")
        rows, columns = rng.choice([(N - W + 1, N - W + 1), (N - W + 1, N + 1), (W, W), (N, N)])
        self.dims.update(i=rows.dim, k=columns.dim, j=(rows + W - 1).dim, l=(rows + columns - 1).dim, p=0, q=2)
        own, letters = "pq"[: 1 + len(batch)], "jl" + batch
        series = [(own, self.array(own)) for _ in range(rng.randint(1, 2))]
        along, *lanes = ((each, self.step(Positions, [], each, start=NIL, step=1)) for each in "j" + batch)
        ahead = self.each("add", along, ("l", self.step(Positions, [], "l", start=-rows + 1, step=1)))
        left = "j" + batch, self.step(Gather, [series[0], along, *lanes], "j" + batch)
        right = letters, self.step(Gather, [series[-1], ahead, *lanes], letters)
        gap = self.step(Combine, [left, right], letters, weights=(Weight.of(1), Weight.of(rng.choice([-1, -1, 2]))))
        terms = rng.choice(
            [
                gap,
                self.step(Entrywise, [(letters, gap)], letters, function="abs"),
                self.step(Raised, [(letters, gap)], letters, exponent=rng.choice([2, 3])),
                self.step(Rule, [left, right], letters),
            ]
        )
        return self.step(DiagonalWindow, [(letters, terms)], "ik" + batch, width=W)

    def chunked(self):
        rng, batch, inner, outer = self.rng, self.some("a"), "c" + self.some("b"), self.some("ef")
        self.dims["i"] = self.dims["j"] = rng.choice([N, N, N - 1]).dim
        span = Span(*rng.sample([NIL + rng.randrange(2), None], 2))
        decay = [self.operand(self.some(batch), lambda: Fraction(rng.randint(-2, 2), 2))] * rng.randrange(2)
        operands = [
            self.operand(own)
            for own in ("i" + inner + batch, "j" + inner + self.some(batch), "j" + outer + self.some(batch))
        ]
        kind, gating, self.dims["g"] = rng.choice(["power", "gates", "gates", "exponential"]), None, self.length()
        if kind == "gates":
            gating = self.gating(span, 0)
            decay.append(self.operand("g" + self.some(batch) + rng.choice(["", inner]), self.gate))
        elif kind == "exponential":
            decay = [self.operand(letter + self.some(batch)) for letter in "ij"]
        return self.over_span(ChunkedScan, [*decay, *operands], span, "jg" + inner, gating=gating)

    def sorting(self):
        self.dims["i"] = self.rng.choice([N, N - 2]).dim
        word = self.some("ac") + "i"
        key = (word, self.array(word, lambda: Fraction(self.rng.randrange(2**20), 2**10)))
        if self.rng.random() < 0.3:
            return self.step(Sorted, [key], word)
        values = self.operand(word + self.some("e"))
        operands = [values, (word, self.step(Ranking, [key], word))]
        return self.step(Sorted, operands, values[0], is_inverse=self.rng.random() < 0.5)


KINDS = {
    **{
        name: getattr(Drawing, name)
        for name in [
            "rule",
            "contraction",
            "combine",
            "conditions",
            "quotients",
            "powers",
            "on_integers",
            "kinks",
            "calls",
        ]
    },
    **{
        name: getattr(Drawing, name)
        for name in ["slices", "gather", "reduce", "matrices", "span", "decay", "convolution", "chunked", "sorting"]
    },
    **{name: getattr(Drawing, name) for name in ["moments", "group_centres", "folds", "gates"]},
    "quantiles": Drawing.quantiles,
    "solution": Drawing.solution,
    "shifted": Drawing.shifted,
    "band": Drawing.band,
    "fourier": Drawing.fourier,
    "series": Drawing.series,
    "states": Drawing.branch,
    "log partition": Drawing.log_partition,
    "tensors": Drawing.tensors,
    "recurrence": Drawing.recurrence,
    "matrix power": Drawing.matrix_power,
    "diagonals": Drawing.diagonals,
    "rounded": Drawing.rounded,
    **{f"{orders} orders": lambda drawing, orders=orders: drawing.comparison(orders) for orders in range(4)},
}


@cache
def example(kind, seed, is_long=False, smooth=False):
    """`kind` is in KINDS or ELEMENTARY. With `smooth`, no two entries are equal."""
    drawing = Drawing(random.Random(f"{kind} {seed}"), is_long, smooth)
    return example_of(drawing, KINDS[kind](drawing) if kind in KINDS else drawing.elementary(kind))


def example_of(drawing, program):
    signature = Signature(tuple("nmbcw"), tuple(drawing.inputs), program.shape, ((len(drawing.inputs), 4),))
    answer = answer_of(signature, [], signature.least, program=program)
    return Example(answer, [*drawing.values, drawing.sizes[4]], program_value(program, drawing.values, drawing.sizes))


def examples(kind, count, **options):
    if kind == "elementary":
        names = [name for name in ELEMENTARY if name not in FILLINGS]  # those have tests of their own
        return [example(name, seed, **options) for name in names for seed in range(1 + count // 16)]
    return [example(kind, seed, **options) for seed in range(count)]


def is_close(got, wanted, tolerance=1e-9):
    wanted = wanted.astype(complex)
    scale = 1 + abs(wanted).max(initial=0)
    return np.shape(got) == wanted.shape and np.allclose(np.asarray(got).astype(complex), wanted, 0, tolerance * scale)
