"""Reads the plain text of an answer as a mathematician would, and computes it. It shares no code with the printer.

A value is a function of the names in scope. It gives a number or an array, and a vector is a column.
"""

import itertools
import math
import operator
import re
import unicodedata
from fractions import Fraction

import numpy as np

_TOKEN = re.compile(r"(?:Σ|mean|max|min)_|⁻¹|[⁰¹²³⁴⁵⁶⁷⁸⁹]+|[0-9]+|[A-Za-z]+′*[₀-₉]*|\S")
_RELATIONS = {
    "<": operator.lt,
    ">": operator.gt,
    "≤": operator.le,
    "≥": operator.ge,
    "=": operator.eq,
    "≠": operator.ne,
}
_OVER = {"Σ_": sum, "max_": max, "min_": min, "mean_": lambda values: sum(values) * Fraction(1, len(values))}
_FENCES = {"(": (")", lambda value: value), "|": ("|", abs), "⌊": ("⌋", math.floor), "[": ("]", int)}


def read(text, values, size, shape=None):
    """The value of the right side, where every declared dimension has this size. A vector comes back as a column."""
    identity, *rest = re.sub(r"^\S.*\n\n", "", text).split("\n\n")  # without the title
    scope = {name: _column(value) for name, value in values.items()}
    scope |= {"𝟏": np.ones((size, 1), dtype=object), "𝐈": np.eye(size, dtype=object), "π": math.pi, "𝐢": 1j}
    if rest[0].startswith("where"):
        for definition in re.split(r",   |\n  (?! )", rest[0])[1:]:
            left, right = definition.split(" = ", 1)
            name, _, axes = left.rstrip("]").partition("[")
            right, *ranges = re.split(r"\sfor\s", right)
            ends = dict(each.split(" < ") for each in ranges[0].split(", ")) if ranges else {}
            lengths = [
                int(_tabulate(ends[axis], "", scope, size)) if axis in ends else size for axis in axes.split(",")
            ]
            scope[name] = _tabulate(right, axes, scope, size, lengths)
    slow, fast = identity.split("\n  = ")
    axes = re.search(r"entry \[(.*?)\] of", slow)
    return _tabulate(fast, axes[1] if axes else "", scope, size, shape)


def _column(value):
    return value[:, None] if np.ndim(value) == 1 else value if np.ndim(value) else value * Fraction(1)


def _tabulate(text, axes, scope, size, shape=None):
    parser = _Parser(text, size)
    value = parser.cases()
    assert not parser.tokens, f"left over: {parser.tokens}"
    if not axes:
        return value(scope)
    names = axes.split(",")
    shape = tuple(shape or (size,) * len(names))[: len(names)]
    entries = [value(scope | dict(zip(names, at, strict=True))) for at in np.ndindex(shape)]
    entries = [np.squeeze(each) if np.ndim(each) else each for each in entries]
    return _column(np.array(entries, dtype=object).reshape(shape + np.shape(entries[0] if entries else 0)))


def _on_floats(function):
    return lambda *arrays: function(*(np.real_if_close(np.asarray(array, dtype=complex))[()] for array in arrays))


def _entry(array, *at):
    assert min(at) >= 0
    if array.shape[1:] == (1,) and len(at) == 1:
        return array[int(at[0]), 0]
    part = array[tuple(map(int, at))]
    return part[:, None] if np.ndim(part) == 1 else part


class _Shift(Fraction):
    """A mean or an extreme: the only scalars that may be taken from a matrix."""


def _same_shape(operation):
    def checked(left, right):
        shorter, longer = sorted([np.shape(left), np.shape(right)])
        is_beside_vector = not shorter and longer[1:] == (1,) and operation is not operator.mul
        assert shorter == longer or is_beside_vector or isinstance(right, _Shift)
        return operation(left, right)

    return checked


def _dot(left, right):
    if not (np.ndim(left) and np.ndim(right)):
        return left * right
    product = left @ right
    return product[0, 0] if product.shape == (1, 1) else product


def _power(base, exponent):
    is_matrix = np.ndim(base) == 2 and base.shape[1] > 1
    return np.linalg.matrix_power(base, int(exponent)) if is_matrix else (base * Fraction(1)) ** int(exponent)


_INFIX = {
    "+": _same_shape(operator.add),
    "−": _same_shape(operator.sub),
    "∘": _same_shape(operator.mul),
    "·": _dot,
    "/": lambda top, bottom: top * Fraction(1) / bottom,
}
_FUNCTIONS = {
    **{name: _on_floats(getattr(np, name)) for name in ("exp", "log", "cos", "sin", "tanh", "sqrt", "conj", "sign")},
    "Re": _on_floats(np.real),
    "Im": _on_floats(np.imag),
    "det": _on_floats(np.linalg.det),
    "not": operator.not_,
    "max": lambda first, *other: np.maximum(first, *other) if other else _Shift(np.max(first)),
    "min": lambda first, *other: np.minimum(first, *other) if other else _Shift(np.min(first)),
    "mean": lambda array: _Shift(np.sum(array), array.size),
    "sum": np.sum,
    "tr": np.trace,
    "diag": lambda matrix: np.diag(matrix)[:, None],
    "Diag": lambda column: np.diag(column[:, 0]),
    "triu": lambda matrix, offset=0: np.triu(matrix, int(offset)),
    "tril": lambda matrix, offset=0: np.tril(matrix, int(offset)),
}


def _delay_call(function, *arguments):
    return lambda scope: function(*(argument(scope) for argument in arguments))


class _Parser:
    def __init__(self, text, size):
        self.tokens, self.size = _TOKEN.findall(text)[::-1], size

    def take(self, *options):
        return self.tokens.pop() if self.tokens and self.tokens[-1] in options else None

    def cases(self):
        value = self.condition()
        if not self.take("if"):
            return value
        test = self.condition()
        assert self.take("else")
        otherwise = self.cases()
        return lambda scope: value(scope) if test(scope) else otherwise(scope)

    def condition(self, words=("or", "and")):
        if not words:
            return self.chain()
        parts, joined = [self.condition(words[1:])], any if words[0] == "or" else all
        while self.take(words[0]):
            parts.append(self.condition(words[1:]))
        return parts[0] if len(parts) == 1 else lambda scope: joined(part(scope) for part in parts)

    def chain(self):
        sides, signs = [self.sum()], []
        if self.take("mod"):
            sides = [_delay_call(operator.mod, sides[0], self.sum())]
        while sign := self.take(*_RELATIONS):
            signs.append(_RELATIONS[sign])
            sides.append(self.sum())
        holds = [_delay_call(sign, *pair) for sign, pair in zip(signs, itertools.pairwise(sides), strict=True)]
        return (lambda scope: all(each(scope) for each in holds)) if signs else sides[0]

    def sum(self):
        value = _delay_call(operator.neg, self.product()) if self.take("−") else self.product()
        while sign := self.take("+", "−"):
            value = _delay_call(_INFIX[sign], value, self.product())
        return value

    def product(self):
        value, signs = self.marked(), ""
        while sign := self.take("·", "∘", "/"):
            value, signs = _delay_call(_INFIX[sign], value, self.marked()), signs + sign
        assert not ("·" in signs and "∘" in signs) and "/" not in signs[:-1], "this needs brackets"
        return value

    def listed(self, closing):
        items = [self.cases()]
        while self.take(","):
            items.append(self.cases())
        assert self.take(closing)
        return items

    def exponent(self):
        return int(unicodedata.normalize("NFKC", self.tokens.pop()))

    def marked(self):
        value = self.atom()
        while self.tokens:
            if self.tokens[-1][0] in "⁰¹²³⁴⁵⁶⁷⁸⁹":
                value = _delay_call(lambda base, n=self.exponent(): _power(base, n), value)  # noqa: B008
            elif self.take("°"):
                value = _delay_call(lambda base, n=self.exponent(): base**n, value)  # noqa: B008
            elif self.take("^"):
                value = _delay_call(_power, value, self.atom())
            elif mark := self.take("⁻¹", "⁺"):
                value = _delay_call(_on_floats(np.linalg.pinv if mark == "⁺" else np.linalg.inv), value)
            elif self.take("ᵀ"):
                value = _delay_call(np.transpose, value)
            elif self.take("!"):
                value = _delay_call(lambda count: math.factorial(int(count)), value)
            elif self.take("["):
                value = _delay_call(_entry, value, *self.listed("]"))
            else:
                break
        return value

    def atom(self):
        token = self.tokens.pop()
        if token in _FENCES:
            closing, function = _FENCES[token]
            return _delay_call(function, *self.listed(closing))
        if token == "⟨":
            return _delay_call(lambda left, right: np.sum(_INFIX["∘"](left, right)), *self.listed("⟩"))
        if token == "‖":
            inside = self.listed("‖")[0]
            exponent = self.exponent() if self.tokens and self.tokens[-1][0] in "¹²³⁴⁵⁶⁷⁸⁹" else 1
            return _delay_call(lambda array: np.sum(abs(array) ** 2) ** Fraction(exponent, 2), inside)
        if token in _OVER:
            return self.summed(_OVER[token])
        if token in _FUNCTIONS and self.take("("):
            return _delay_call(_FUNCTIONS[token], *self.listed(")"))
        if token == "log":  # log|x|
            return _delay_call(_FUNCTIONS[token], self.atom())
        return (lambda scope: int(token)) if token[0] in "0123456789" else (lambda scope: scope[token])

    def summed(self, total):
        """Before a colon stand the indices, each perhaps with its end. `j≤i` and `i≤j<n` bind j."""
        ends, conditions = {}, []
        if not self.take("{"):
            ends[self.tokens.pop()] = None
        elif ":" in (ahead := self.tokens[::-1][: self.tokens[::-1].index("}")]) or self.binds_only(ahead):
            while not self.take(":", "}"):
                name = self.tokens.pop()
                ends[name] = self.sum() if self.take("<") else None
                self.take(",")
            conditions = self.listed("}") if ":" in ahead else []
        else:
            first = list(itertools.takewhile(lambda token: token != ",", ahead))
            signs = [at for at, token in enumerate(first) if token in _RELATIONS]
            ends[first[signs[-1] - 1]] = None
            conditions = self.listed("}")
        body = self.product()

        def value(scope):
            points = itertools.product(*(range(int(end(scope)) if end else self.size) for end in ends.values()))
            scopes = [scope | dict(zip(ends, point, strict=True)) for point in points]
            return total([body(inner) for inner in scopes if all(each(inner) for each in conditions)])

        return value

    @staticmethod
    def binds_only(tokens):
        """Whether these are indices and their ends in the sizes, with no condition between indices."""
        return all(re.fullmatch(r"\w′*(<[nmw\d+−·]+)?", part) for part in "".join(tokens).split(","))
