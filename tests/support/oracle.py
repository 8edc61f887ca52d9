"""The tests' own meaning of a formula: Python runs it. It shares no code with the package.

`brute_force` computes on exact numbers, and `float_value` on floats, with all of NumPy's functions. Both keep the
meanings in which a formula differs from Python, and `python_value` does not. They call `eval`, so they are for
formulas written in tests only.
"""

import ast
import functools
import itertools
import math
import operator
import warnings
from fractions import Fraction

import numpy as np

from identity_search.ir.signature import joined_lengths


def random_inputs(signature, sizes, rng):
    """The inputs and sizes by name, for `brute_force`. Entries are Python integers; `rng` is a `random.Random`."""
    values = {}
    for declared in signature.inputs:
        shape = [sizes[dim] for dim in declared.shape]
        pool = (0, 1, 1) if declared.binary else [number for number in range(-30, 31) if number]
        array = np.array([rng.choice(pool) for _ in range(math.prod(shape))], dtype=object).reshape(shape)
        for i, j in itertools.combinations(range(shape[0]), 2) if declared.symmetric else ():
            array[j, i] = array[i, j]
        for i in range(shape[0]) if declared.hollow else ():
            array[i, i] = 0
        if declared.centered:
            array[0] = array[0] - array.sum(axis=0)
        values[declared.name] = array[()]
    return values | dict(zip(signature.dims, sizes, strict=True))


def float_inputs(signature, sizes, rng, *, ties=True):
    """Like `random_inputs`, on floats and for every property. Entries are eighths, so short sums are exact.

    With `ties` they take few values, zero among them. `sparse` inputs are dense arrays with many zeros.
    """
    values = {}
    for declared in signature.inputs:
        shape = tuple(sizes[dim] for dim in declared.shape)
        count = math.prod(shape)
        pool = [-1.5, -1, -0.5, 0, 0.5, 1, 2] if ties else [number / 8 for number in range(-15, 16) if number]
        pool = [0, 1, 1] if declared.binary else pool
        entries = rng.choices(pool + [0] * len(pool) * declared.sparse, k=count)
        if declared.distinct:
            entries = [(number - count) / 8 for number in rng.sample(range(2 * count + 2), count)]
        array = np.array(entries, dtype=float).reshape(shape)
        if declared.complex:
            array = array + 1j * np.reshape(rng.choices(pool, k=count), shape)
        if declared.symmetric:
            array = np.triu(array) + np.triu(array, 1).T
        if declared.hollow:
            np.fill_diagonal(array, 0)
        if declared.centered:
            array[0] = array[0] - array.sum(axis=0)
        values[declared.name] = array.reshape(joined_lengths(shape, declared.layout))[()]
    return values | dict(zip(signature.dims, sizes, strict=True))


def arguments_of(signature, values):
    """The values in the order in which a caller passes them."""
    return signature.as_arguments([values[each.name] for each in signature.inputs], [values[n] for n in signature.dims])


class NoValue(Exception):
    """Python raises, or NumPy warns: it divides by zero, say, or takes the mean of nothing."""


def strictly(function, *arguments):
    """The result as a finite array of floats or complex numbers. Raises `NoValue`."""
    with warnings.catch_warnings(), np.errstate(all="raise", under="ignore"):
        warnings.simplefilter("error", RuntimeWarning)
        try:
            result = np.asarray(function(*arguments))
            result = result.astype(complex if result.dtype.kind in "cO" else float)
        except (ArithmeticError, IndexError, ValueError, RuntimeWarning) as error:
            raise NoValue(repr(error)) from error
    if not np.isfinite(result).all():
        raise NoValue("not finite")
    return result


def python_value(text, values):
    """What Python itself computes, with `np`, `math` and `itertools` imported. Raises `NoValue`."""
    return strictly(eval, f"({text}\n)", {"np": np, "math": math, **_ITERTOOLS, "itertools": itertools} | values)


def float_value(text, values):
    """A formula's value on floats. Raises `NoValue`."""
    tree = ast.fix_missing_locations(_Counting().visit(ast.parse(f"({text}\n)", mode="eval")))
    return strictly(eval, compile(tree, "<formula>", "eval"), _FLOAT_NAMES | values)


def is_close(found, expected, tolerance=1e-8):
    """The error is relative to the largest entry, or to 1."""
    found = np.asarray(found).astype(complex)
    scale = max(1, np.abs(expected).max(initial=0))
    return found.shape == expected.shape and bool(np.abs(found - expected).max(initial=0) <= tolerance * scale)


def brute_force(formula, values, normal_degree=5):
    """The exact value as an object array, with no axes for a scalar.

    `formula` is text, and `values` holds the inputs, the sizes and any k. A lowered `Formula` also does, and brings
    its own k. The mean over `normal` is exact up to `normal_degree` in each entry. Raises where Python does.
    """
    if not isinstance(formula, str):
        formula, values = formula.text, values if formula.k is None else {"k": formula.k} | values
    tree = ast.fix_missing_locations(_Exact().visit(ast.parse(f"({formula}\n)", mode="eval")))
    names = _NAMES | _Expectation(normal_degree).names() | values
    return np.array(eval(compile(tree, "<formula>", "eval"), names), dtype=object)


class _Counting(ast.NodeTransformer):
    """A list comprehension is an array, except for a bare `sum`, and in arithmetic a comparison is 0 or 1."""

    def visit_Call(self, node):
        match node:
            case ast.Call(ast.Name("sum"), [ast.ListComp(item, loops)], []) if not isinstance(item, ast.ListComp):
                node.args = [ast.GeneratorExp(item, loops)]
        return self.generic_visit(node)

    def visit_ListComp(self, node):
        return _call("array", self.generic_visit(node))

    def visit_BinOp(self, node):
        self.generic_visit(node)
        if isinstance(node.op, ast.Add | ast.Sub | ast.MatMult):
            node.left, node.right = _call("_counted", node.left), _call("_counted", node.right)
        return node


def _counted(value):
    return value * 1 if getattr(value, "dtype", None) == np.dtype(bool) else value


class _Exact(_Counting):
    def visit_Constant(self, node):
        return _call("_fraction", ast.Constant(str(node.value))) if isinstance(node.value, float) else node

    def visit_BinOp(self, node):
        node = super().visit_BinOp(node)
        name = {ast.Div: "_over", ast.Pow: "_raised"}.get(type(node.op))
        return _call(name, node.left, node.right) if name else node


def _call(name, *arguments):
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


def _over(top, bottom):
    return top * Fraction(1) / bottom


def _raised(base, exponent):
    return _over(1, base**-exponent) if exponent < 0 else base**exponent


def _sum(items, axis=None, **options):
    return np.sum(items, axis, **options) if isinstance(items, np.ndarray) else sum(items)


def _fillings(values, shape):
    blank = np.empty(shape, dtype=object)
    return [np.array(pick, dtype=object).reshape(blank.shape) for pick in itertools.product(values, repeat=blank.size)]


class _Expectation:
    """`mean`, and the noise under it. While a draw is in use, `weight` includes its probability."""

    def __init__(self, normal_degree):
        self.weight = Fraction(1)
        self.points = range(normal_degree + 1)

    def names(self):
        return {"mean": self.mean, "bernoulli": self.bernoulli, "normal": self.normal}

    def mean(self, items, axis=None, **options):
        if isinstance(items, np.ndarray):
            total = np.sum(items, axis, **options)
            return _over(total, items.size // np.size(total))
        outer, self.weight = self.weight, Fraction(1)
        pairs = [(item, self.weight) for item in items]
        self.weight = outer
        return _over(sum(item * weight for item, weight in pairs), sum(weight for _, weight in pairs))

    def bernoulli(self, p, shape):
        return self.draws({0: 1 - p, 1: p}, shape)

    def normal(self, shape):
        return self.draws(_normal_weights(self.points), shape)

    def draws(self, chances, shape):
        before = self.weight
        for draw in _fillings(chances, shape):
            self.weight = before * math.prod(chances[value] for value in draw.flat)
            yield draw[()]
        self.weight = before


@functools.cache
def _normal_weights(points):
    """The weights on these points that give the standard normal's first moments, by Gaussian elimination."""
    moments = [0 if power % 2 else math.prod(range(1, power, 2)) for power in range(len(points))]
    rows = np.array([[Fraction(x**power) for x in points] + [moment] for power, moment in enumerate(moments)])
    for pivot in range(len(rows)):
        unit = rows[pivot] / rows[pivot, pivot]
        rows = rows - np.outer(rows[:, pivot], unit)
        rows[pivot] = unit
    return dict(zip(points, rows[:, -1], strict=True))


def _float_mean(items, axis=None, **options):
    if isinstance(items, np.ndarray):
        return np.mean(items, axis, **options)
    listed = list(items)
    return sum(listed) / len(listed)


def _extreme(python, numpy):
    return lambda first, *rest, **options: (numpy if isinstance(first, np.ndarray) else python)(first, *rest, **options)


_ITERTOOLS = {
    name: getattr(itertools, name)
    for name in ("combinations", "combinations_with_replacement", "permutations", "product", "pairwise")
}

_NAMES = {
    "_counted": _counted,
    "max": _extreme(max, np.max),
    "min": _extreme(min, np.min),
    "_fraction": Fraction,
    "_over": _over,
    "_raised": _raised,
    "np": np,
    "itertools": itertools,
    "math": math,
    "sum": _sum,
    "array": lambda items: np.array(items, dtype=object),
    "eye": lambda size: np.identity(size, dtype=object),
    "ones": lambda shape: np.full(shape, 1, dtype=object),
    "zeros": lambda shape: np.full(shape, 0, dtype=object),
    "chain": lambda factors, k: functools.reduce(operator.matmul, (factors[t % len(factors)] for t in range(k))),
    "binary": functools.partial(_fillings, (0, 1)),
    "signs": functools.partial(_fillings, (-1, 1)),
    "matrix_power": np.linalg.matrix_power,
    **{name: getattr(np, name) for name in ("trace", "diag", "outer", "einsum", "cumsum", "tril", "triu")},
    **{name: getattr(math, name) for name in ("prod", "factorial", "comb", "perm")},
    **{name: getattr(np, name) for name in ("sign", "maximum", "minimum", "where", "clip", "roll", "diff", "arange")},
    **_ITERTOOLS,
}

_FLOAT_NAMES = {
    **{name: value for module in (np.linalg, np) for name, value in vars(module).items() if not name.startswith("_")},
    **{name: _NAMES[name] for name in ("_counted", "np", "itertools", "math", "sum", "max", "min", "chain")},
    **{name: getattr(math, name) for name in ("prod", "factorial", "comb", "perm")},
    **_ITERTOOLS,
    "mean": _float_mean,
    "index_of_min": lambda pairs: min(pairs)[1],
    "binary": lambda shape: [each.astype(float) for each in _fillings((0, 1), shape)],
    "signs": lambda shape: [each.astype(float) for each in _fillings((-1, 1), shape)],
}
