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

_TOKEN = re.compile(r"Σ_|[⁰¹²³⁴⁵⁶⁷⁸⁹]+|[0-9]+|[A-Za-z]+′*[₀-₉]*|\S")
_RELATIONS = {"<": operator.lt, ">": operator.gt, "≤": operator.le, "≥": operator.ge, "=": operator.eq}


def read(text, values, size):
    """The value of the right side, where every dimension has this size. A vector comes back as a column."""
    identity, *rest = re.sub(r"^\S.*\n\n", "", text).split("\n\n")  # without the title
    scope = {name: _column(value) for name, value in values.items()}
    scope |= {"𝟏": np.ones((size, 1), dtype=object), "𝐈": np.eye(size, dtype=object)}
    if rest[0].startswith("where"):
        for definition in re.split(r",   |\n  (?! )", rest[0])[1:]:
            left, right = definition.split(" = ", 1)
            name, _, axes = left.rstrip("]").partition("[")
            scope[name] = _tabulated(right, axes, scope, size)
    slow, fast = identity.split("\n  = ")
    axes = re.search(r"entry \[(.*?)\] of", slow)
    return _tabulated(fast, axes[1] if axes else "", scope, size)


def _column(value):
    return value[:, None] if np.ndim(value) == 1 else value if np.ndim(value) else value * Fraction(1)


def _tabulated(text, axes, scope, size):
    parser = _Parser(text, size)
    value = parser.sum()
    assert not parser.tokens, f"left over: {parser.tokens}"
    if not axes:
        return value(scope)
    names = axes.split(",")
    table = np.empty((size,) * len(names), dtype=object)
    for point in np.ndindex(table.shape):
        table[point] = value(scope | dict(zip(names, point, strict=True)))
    return _column(table)


def _same_shape(operation):
    def checked(left, right):
        assert np.shape(left) == np.shape(right)
        return operation(left, right)

    return checked


def _dot(left, right):
    return left @ right if np.ndim(left) and np.ndim(right) else left * right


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
    "sum": np.sum,
    "tr": np.trace,
    "diag": lambda matrix: np.diag(matrix)[:, None],
    "Diag": lambda column: np.diag(column[:, 0]),
    "triu": lambda matrix, offset=0: np.triu(matrix, int(offset)),
    "tril": lambda matrix, offset=0: np.tril(matrix, int(offset)),
}


def _lifted(function, *arguments):
    return lambda scope: function(*(argument(scope) for argument in arguments))


class _Parser:
    def __init__(self, text, size):
        self.tokens, self.size = _TOKEN.findall(text)[::-1], size

    def take(self, *options):
        return self.tokens.pop() if self.tokens and self.tokens[-1] in options else None

    def sum(self):
        value = _lifted(operator.neg, self.product()) if self.take("−") else self.product()
        while sign := self.take("+", "−"):
            value = _lifted(_INFIX[sign], value, self.product())
        return value

    def product(self):
        value, signs = self.marked(), ""
        while sign := self.take("·", "∘", "/"):
            value, signs = _lifted(_INFIX[sign], value, self.marked()), signs + sign
        assert not ("·" in signs and "∘" in signs) and "/" not in signs[:-1], "this needs brackets"
        return value

    def listed(self, closing):
        items = [self.sum()]
        while self.take(","):
            items.append(self.sum())
        assert self.take(closing)
        return items

    def exponent(self):
        return int(unicodedata.normalize("NFKC", self.tokens.pop()))

    def marked(self):
        value = self.atom()
        while self.tokens:
            if self.tokens[-1][0] in "⁰¹²³⁴⁵⁶⁷⁸⁹":
                value = _lifted(lambda base, n=self.exponent(): _power(base, n), value)  # noqa: B008
            elif self.take("°"):
                value = _lifted(lambda base, n=self.exponent(): base**n, value)  # noqa: B008
            elif self.take("^"):
                value = _lifted(_power, value, self.atom())
            elif self.take("ᵀ"):
                value = _lifted(np.transpose, value)
            elif self.take("!"):
                value = _lifted(lambda count: math.factorial(int(count)), value)
            elif self.take("["):
                value = _lifted(lambda array, *at: array[(*at, 0)[: array.ndim]], value, *self.listed("]"))
            else:
                break
        return value

    def atom(self):
        token = self.tokens.pop()
        if token == "(":
            return self.listed(")")[0]
        if token == "⟨":
            return _lifted(lambda left, right: np.sum(_INFIX["∘"](left, right)), *self.listed("⟩"))
        if token == "‖":
            inside, exponent = self.listed("‖")[0], self.exponent()
            assert exponent % 2 == 0
            return _lifted(lambda array: np.sum(array * array) ** (exponent // 2), inside)
        if token == "[":
            condition = self.condition(self.tokens.pop())
            assert self.take("]")
            return condition
        if token == "Σ_":
            return self.summed()
        if token in _FUNCTIONS and self.take("("):
            return _lifted(_FUNCTIONS[token], *self.listed(")"))
        return (lambda scope: int(token)) if token[0] in "0123456789" else (lambda scope: scope[token])

    def condition(self, left):
        holds, right = _RELATIONS[self.tokens.pop()], self.tokens.pop()
        return lambda scope: int(holds(scope[left], scope[right]))

    def summed(self):
        is_braced, names, condition = self.take("{"), [self.tokens.pop()], lambda scope: 1
        while is_braced and not self.take("}"):
            if self.take(","):
                names.append(self.tokens.pop())
            else:
                condition = self.condition(names[-1])
        body = self.product()

        def total(scope):
            points = itertools.product(range(self.size), repeat=len(names))
            scopes = [scope | dict(zip(names, point, strict=True)) for point in points]
            return sum(body(inner) for inner in scopes if condition(inner))

        return total
