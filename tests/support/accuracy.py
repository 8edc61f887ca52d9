"""How far an answer may be from a function's own value, entry by entry. Nothing of the product is used.

The function is run again, with its source changed in two ways:

- In long doubles, with each comparison decided as it was before, but for one of the sum s. Where that gives another
  value, the function is not accurate itself, and any answer passes.
- With each sum moved by the tolerance times as much of its terms as cancels, and by its own rounding. How far that
  moves an entry is allowed too. The gradient of each step is moved likewise.
"""

import ast
import itertools
import math
import operator
import sys
from collections import deque

import numpy as np

_SUMS = ("sum", "mean", "var", "std", "convolve")
_RUNS = 8
"""The sign of a quotient of two rounding errors shows as noise in all but one case of 2⁸."""
_ROUNDINGS = 8
"""A sum by pairs of a few hundred terms is off by at most about so many units of roundoff."""


class _Instrument(ast.NodeTransformer):
    """Sends sums and comparisons through the object `probe`."""

    is_compared = False

    def visit_Compare(self, node):
        outer, self.is_compared = self.is_compared, True
        self.generic_visit(node)
        self.is_compared = outer
        return node if getattr(node.left, "id", None) == "s" else _probe("compare", node)

    def visit_BinOp(self, node):
        self.generic_visit(node)
        if isinstance(node.op, ast.MatMult):
            return _probe("matmul", node.left, node.right)
        if isinstance(node.op, ast.Add) and not self.is_compared:
            is_carried = any(getattr(each, "id", None) == "h" for each in ast.walk(node))
            return _probe("add", node.left, node.right, ast.Constant(int(is_carried)))
        return _probe("step", node)

    def visit_AugAssign(self, node):
        if isinstance(node.op, ast.Add | ast.Sub):
            total = ast.parse(ast.unparse(node.target), mode="eval").body
            node.value = _probe("addend", total, self.visit(node.value), ast.Constant(isinstance(node.op, ast.Sub)))
        return node

    def visit_Call(self, node):
        self.generic_visit(node)
        match node.func:
            case ast.Name("sum"):
                return _probe("python_sum", *node.args)
            case ast.Attribute(ast.Name("np" | "torch"), name) if name in _SUMS:
                return _probe(name, *node.args, keywords=node.keywords)
            case ast.Attribute(array, name) if name in _SUMS:
                return _probe(name, array, *node.args, keywords=node.keywords)
        return _probe("step", node)


def _probe(method, *arguments, keywords=()):
    return ast.Call(ast.Attribute(ast.Name("probe", ast.Load()), method, ast.Load()), list(arguments), list(keywords))


def _instrumented(source, probe):
    names = {"np": np, "math": math, "itertools": itertools, "probe": probe}
    exec(compile(ast.fix_missing_locations(_Instrument().visit(ast.parse(source))), "<gauge>", "exec"), names)
    return names["f"]


class _Probe:
    """Computes as the function does. With a `tolerance`, it moves each sum, and the gradient of each step."""

    def __init__(self, tolerance=0.0, roundoff=0.0, rng=None):
        self.tolerance, self.roundoff, self.rng = tolerance, roundoff, rng
        self.decisions, self.replays = deque(), False

    def compare(self, decision):
        if self.replays:
            return self.decisions.popleft()
        self.decisions.append(decision)
        return decision

    def step(self, value):
        if self.tolerance and getattr(value, "requires_grad", False):
            value.register_hook(lambda gradient: gradient * (1 + self.tolerance * self._signs(gradient)))
        return value

    def _signs(self, like):
        signs = 2.0 * self.rng.integers(2, size=np.shape(like)) - 1
        return like.new_tensor(signs) if hasattr(like, "new_tensor") else signs.astype(np.result_type(like))

    def _error(self, total, magnitude, roundings):
        if not self.tolerance or "float" not in str(getattr(total, "dtype", type(total))):
            return None
        error = self.tolerance * (magnitude - abs(total)) + roundings * self.roundoff * magnitude
        return self._signs(total) * (error.detach() if hasattr(error, "detach") else error)

    def _linear(self, function, *operands, roundings=_ROUNDINGS):
        total = function(*operands)
        error = self._error(total, function(*(abs(each * 1) for each in operands)), roundings)
        return total if error is None else self.step(total + error)

    def add(self, left, right, roundings):
        """The state h of a loop is a long sum, and is rounded as one."""
        return self._linear(operator.add, left, right, roundings=roundings)

    def addend(self, total, term, is_subtracted):
        error = self._error(total - term if is_subtracted else total + term, abs(total) + abs(term * 1), 1)
        return term if error is None else term + error

    def matmul(self, left, right):
        return self._linear(operator.matmul, left, right)

    def convolve(self, left, right, mode):
        return self._linear(lambda *pair: np.convolve(*pair, mode), left, right)

    def python_sum(self, items):
        terms = list(items)
        stack = sys.modules["torch"].stack if terms and hasattr(terms[0], "detach") else np.array
        return self.sum(stack(terms), 0)

    def sum(self, terms, *axis):
        return self._linear(lambda each: each.sum(*axis), terms)

    def mean(self, terms, *axis):
        return self._linear(lambda each: each.mean(*axis), terms)

    def var(self, values, ddof=1):
        return self.sum(self.step(values - self.mean(values)) ** 2) / max(len(values) - ddof, 0)

    def std(self, values, ddof=1):
        return self.var(values, ddof) ** 0.5


def in_long_doubles(source, arguments):
    """The value of a NumPy function that makes the decisions which it makes on the arguments as they are."""
    function = _instrumented(source, probe := _Probe())
    function(*(np.copy(each) if np.ndim(each) else each for each in arguments))
    probe.replays = True
    return np.asarray(function(*(each.astype(np.longdouble) if np.ndim(each) else each for each in arguments)))


def moved_functions(source, tolerance, roundoff):
    rng = np.random.default_rng(0)
    return [_instrumented(source, _Probe(tolerance, roundoff, rng))] * _RUNS


def differing(got, wanted, allowed):
    """Whether each entry is further off than is allowed, or is not the same nan or infinity."""
    got, wanted = np.asarray(got, np.longdouble), np.asarray(wanted, np.longdouble)
    is_same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    return ~(is_same | (np.isfinite(wanted) & (abs(got - wanted) <= allowed)))


def allowance(wanted, moved, tolerance):
    """`moved` holds the values of the moved functions. An entry that they make infinite or nan is anyone's guess."""
    wanted = np.asarray(wanted, np.longdouble)
    shifts = np.max([abs(np.asarray(each, np.longdouble) - wanted) for each in moved], axis=0)
    return tolerance * abs(wanted) + 2 * np.where(np.isnan(shifts), np.inf, shifts)
