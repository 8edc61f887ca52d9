"""The value of any program by plain Python loops, read off the docstrings of its operations."""

import itertools
import math
import operator
from fractions import Fraction

import numpy as np
import sympy

from identity_search.ir.graph import postorder
from identity_search.ir.operations import Combine, Entrywise, Gather, LinearAlgebra, Positions, Raised, Reduce, Slice
from identity_search.ir.relations import Band, Comparison, Ranking, Sorted, Toeplitz
from identity_search.ir.signature import extents

SIGNS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, ">=": operator.ge, ">": operator.gt}
FUNCTIONS = {
    "pi": lambda: math.pi,
    "imaginary_unit": lambda: 1j,
    "abs": abs,
    "sign": lambda a: (a > 0) - (a < 0),
    "conj": lambda a: a.conjugate(),
    "real": lambda a: a.real,
    "imag": lambda a: a.imag,
    "maximum": max,
    "minimum": min,
    "divide": lambda a, b: Fraction(1) * a / b if b else math.nan,
    "power": lambda a, b: (Fraction(1) * a) ** b,
    "add": operator.add,
    "multiply": operator.mul,
    "mod": operator.mod,
    "floordiv": operator.floordiv,
    "number": int,
    "whole": int,
    "less": operator.lt,
    "at_most": operator.le,
    "equal": operator.eq,
    "unequal": operator.ne,
    "and": lambda *truths: all(truths),
    "or": lambda *truths: any(truths),
    "not": operator.not_,
    "where": lambda truth, a, b: a if truth else b,
}


def program_value(program, inputs, sizes):
    """An object array. A centre is 0."""
    known = {}
    for tree in postorder([program]):
        if tree.operation is None:
            known[tree] = np.array(1 if tree.input is None else inputs[tree.input], object)
        else:
            known[tree] = _step_value(tree, [known[child] for child in tree.children], sizes)
    return known[program]


def _step_value(tree, arrays, sizes):
    operation = tree.operation
    length = {letter: extents((dim,), sizes)[0] for letter, dim in tree.dims.items()}
    result = np.zeros(extents(tree.shape, sizes), object)
    kept = "".join(dict.fromkeys(operation.result))
    for point in itertools.product(*(range(length[letter]) for letter in kept)):
        at = dict(zip(kept, point, strict=True))
        result[tuple(map(at.get, operation.result))] = _entry(operation, arrays, at, length, sizes)
    return result


def _entry(operation, arrays, at, length, sizes):
    words, pair = operation.operands, [at[letter] for letter in operation.result[-2:]]

    def read(place, **moved):
        return arrays[place][tuple({**at, **moved}[letter] for letter in words[place])]

    def everywhere():
        for point in itertools.product(*(range(length[letter]) for letter in operation.summed)):
            yield dict(zip(operation.summed, point, strict=True))

    def lane(place, letter):
        return [read(place, **{letter: index}) for index in range(length[letter])]

    def matrix(place, rows, columns):
        entries = [
            read(place, **{rows: i, columns: j}) for i in range(length[rows]) for j in range(length.get(columns, 1))
        ]
        return sympy.Matrix(length[rows], length.get(columns, 1), entries)

    match operation:
        case Combine(weights=weights):
            return sum(weight.at(sizes) * read(place) for place, weight in enumerate(weights))
        case Raised():
            return read(0) ** operation.exponent
        case Entrywise(function=name):
            return (FUNCTIONS.get(name) or getattr(math, name.replace("arc", "a")))(*map(read, range(len(arrays))))
        case Positions():
            return operation.start.at(sizes) + operation.step * sum(pair)
        case Slice(axis=axis):
            index = sum(at[letter] for letter in operation.result if letter not in words[0])
            return read(0, **{words[0][axis]: operation.start.at(sizes) + operation.step * index})
        case Gather():
            return arrays[0][tuple(read(place) % size for place, size in enumerate(arrays[0].shape, 1))]
        case Reduce(function=name):
            return {"max": max, "min": min, "centre": lambda _: 0}[name](read(0, **moved) for moved in everywhere())
        case LinearAlgebra(function=name):
            rows, columns = words[0][-2:]
            square = matrix(0, rows, columns)
            if name == "det":
                return Fraction(str(square.det()))
            if name == "solve":
                side = words[1][words[1].index(rows) + 1 :] or "none"
                return Fraction(str((square.inv() * matrix(1, rows, side))[at[columns], at.get(side, 0)]))
            return Fraction(str(getattr(square, name)()[at[columns], at[rows]]))
        case Ranking():
            keys = lane(0, words[0][-1])
            return sorted(range(len(keys)), key=keys.__getitem__)[at[words[0][-1]]]
        case Sorted():
            letter = words[-1][-1]
            if len(arrays) == 1:
                return sorted(lane(0, letter))[at[letter]]
            return read(0, **{letter: lane(1, letter).index(at[letter]) if operation.is_inverse else read(1)})
        case Band():
            i, j = pair
            low, high = (bound and bound.start.at(sizes) + bound.step * i for bound in (operation.low, operation.high))
            if (low is not None and j < low) or (high is not None and j >= high):
                return 0
            if len(arrays) == 1:
                return read(0) ** (j - low if high is None else high - 1 - j)
            return math.exp(read(0) + read(1)) if arrays else 1
        case Comparison(signs=signs):
            if not all(SIGNS[sign](read(2 * place), read(2 * place + 1)) for place, sign in enumerate(signs)):
                return 0
            return math.exp(read(-2) + read(-1)) if len(arrays) > 2 * len(signs) else 1
        case Toeplitz(lags=lags):
            moved, rank = {}, len(lags)
            for lag, own, i, j in zip(
                lags, words[0][-rank:], operation.result[-2 * rank :], operation.result[-rank:], strict=False
            ):
                place = lag.start.at(sizes) + lag.outer * at[i] + lag.inner * at[j]
                moved[own] = place % length[own] if lag.is_cyclic else place
            return read(0, **moved) if all(0 <= moved[own] < length[own] for own in moved) else 0
    low, sign, high = getattr(operation, "where", None) or ("", "", "")
    terms = (moved for moved in everywhere() if not sign or SIGNS[sign]({**at, **moved}[low], {**at, **moved}[high]))
    return sum(math.prod(read(place, **moved) for place in range(len(arrays))) for moved in terms)
