"""The value of any formula as it was typed, on precise numbers: what an answer is checked against.

It follows the graph loop by loop, and shares nothing with derivation. Each node becomes a closure that reads the
variables from a list. Positions and conditions are Python's integers, and all else is `Precise`.
"""

import functools
import itertools
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from operator import add, itemgetter, mul
from typing import Any, TypeAlias

import numpy as np

from identity_search.budget import Budget
from identity_search.ir.elementary import OPERATORS
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.enumeration import Either
from identity_search.ir.formula.expression import Formula, Node
from identity_search.ir.formula.quantiles import Quantile
from identity_search.ir.formula.rounded import Rounded
from identity_search.ir.graph import count_uses, postorder
from identity_search.ir.length import extent, is_fixed
from identity_search.ir.signature import Sizes, extents
from identity_search.ir.target import OutOfReach, Undefined
from identity_search.verify.oracles.outcomes import Outcomes, outcomes
from identity_search.verify.oracles.quadrature import needs_quadrature, normal_mean
from identity_search.verify.oracles.subsets.states import Lookup
from identity_search.verify.precise.entries import FUNCTIONS, is_stated
from identity_search.verify.precise.gauss_jordan import OF_MATRICES
from identity_search.verify.precise.number import NAN, Objects, Precise, precise
from identity_search.verify.precise.quantiles import quantile_of
from identity_search.verify.precise.series import series_coefficient

Thunk: TypeAlias = Callable[[], Any]

MAX_ITERATIONS = 3_000_000
"""Of all loops together, for one value. That is a minute or so."""
_ITERATIONS_PER_TICK = 1 << 10
_GROWING = ("exp", "expm1", "sinh", "cosh")
"""Beyond the range of floats these have no value in Python either."""


def reference_value(formula: Formula, inputs: Sequence[Any], sizes: Sizes, budget: Budget | None = None) -> Objects:
    """An array of `Precise` in the shape of the result. `inputs` leaves out the integer inputs, which are in `sizes`.

    Raises `Undefined` where the formula has no value, and `OutOfReach` where its loops are too long. Few samples fill
    each of 256 bins, so in a result with an axis of a fixed length, an entry with no value is nan unless all are.
    """
    result = e.Array(formula.axes, formula.body)
    has_bins = any(map(is_fixed, result.shape))
    closures = _Closures(formula.body, inputs, sizes, budget)
    fill = closures.array_of(result, has_bins)
    closures.thunks.clear()  # or a cycle would keep all remembered values until the garbage collector comes
    return precise(fill())


@functools.lru_cache(maxsize=4)
def nodes_to_cache(root: Node) -> set[Node]:
    """The nodes whose values are worth keeping: those that are shared, or that a loop does not move."""
    nodes = postorder([root])
    uses = count_uses(nodes)
    kept = {node for node, count in uses.items() if count > 1}
    for node in nodes:
        moving = node.free.union(node.bound)
        kept.update(child for child in node.children if isinstance(node, e.Array) or child.free < moving)
    return {node for node in kept if node.children}


class _Closures:
    def __init__(self, root: Node, inputs: Sequence[Any], sizes: Sizes, budget: Budget | None) -> None:
        self._inputs = [precise(array) for array in inputs]
        self._sizes, self._budget = sizes, budget
        self._iterations = 0
        self._slots: dict[e.Variable, int] = {}
        self._bound: list[Any] = []
        self.thunks: dict[Node, Thunk] = {}
        self._remembered = nodes_to_cache(root)

    def of(self, node: Node) -> Thunk:
        if node not in self.thunks:
            thunk = self._translate(node)
            self.thunks[node] = self._cache_by(node.free, thunk) if node in self._remembered else thunk
        return self.thunks[node]

    def array_of(self, array: e.Array, may_have_gaps: bool = False) -> Thunk:
        shape, entry = self._shape(array), self._entry_of(array)

        def fill() -> Objects:
            values, gaps = np.empty(shape, object), 0
            for place in self._count_iterations(itertools.product(*map(range, shape))):
                try:
                    values[place] = entry(place)
                except Undefined:
                    values[place], gaps = NAN, gaps + 1
                    if not may_have_gaps or gaps == values.size:
                        raise
            return values

        return fill

    def _translate(self, node: Node) -> Thunk:
        bound = self._bound
        match node:
            case e.Constant(value):
                constant = int(value) if value.denominator == 1 else Precise.of(value)
                return lambda: constant
            case e.Size(dim):
                size = extent(dim, self._sizes)
                return lambda: size
            case e.Index():
                slot = self._slot(node)
                return lambda: bound[slot]
            case e.Image(shuffle, position):
                slot, place = self._slot(shuffle), self._place([position], extents((shuffle.dim,), self._sizes))
                return lambda: bound[slot][place()[0]]
            case e.Entry():
                return self._entry(node)
            case Lookup():
                table, slots = node.table(), [self._slot(index) for index in node.indices]
                place_of = itemgetter(*slots)
                return lambda: table.item(place_of(bound))
            case e.MatrixCall(function, given, (degree,)) if function in e.SERIES:
                arrays, power = list(map(self.array_of, given)), self.of(degree)
                return lambda: series_coefficient(function, power(), *[array() for array in arrays])
            case e.MatrixCall():
                return self._matrix_entry(node)
            case Either():
                test, first, second = map(self.of, node.children)
                return lambda: first() if test() else second()
            case Quantile():
                return self._quantile(node)
            case e.Reduction():
                return self._reduction(node)
            case e.Where(condition, body):
                holds, value_there = self.of(condition), self.of(body)
                if condition.is_condition:
                    return lambda: value_there() if holds() else 0
                return lambda: factor * value_there() if (factor := holds()) else 0
        operation, operands = _operation(node), [self.of(child) for child in node.children]
        if len(operands) == 2:  # most are, and building a list takes as long as the arithmetic
            left, right = operands
            return lambda: operation(left(), right())
        if len(operands) == 1:
            (only,) = operands
            return lambda: operation(only())
        return lambda: operation(*[operand() for operand in operands])

    def _entry(self, node: e.Entry) -> Thunk:
        array, bound = node.array, self._bound
        if isinstance(array, e.Array):
            entry, place = self._entry_of(array), self._place(node.indices, self._shape(array))
            return lambda: entry(place())
        if isinstance(array, e.Noise):
            shape, slot = extents(array.shape, self._sizes), self._slot(array)
            place = self._place(node.indices, shape)
            return lambda: bound[slot].entries[place()]
        values = self._inputs[array]
        if len(node.indices) == 1:
            listed, position = values.tolist(), self.of(node.indices[0])
            return lambda: listed[_on_axis(position(), len(listed))]
        place = self._place(node.indices, values.shape)
        return lambda: values[place()]

    def _entry_of(self, array: e.Array) -> Callable[[tuple[int, ...]], Any]:
        """An entry is computed only when it is read, since the others need not have a value."""
        slots, body, bound = [self._slot(axis) for axis in array.axes], self.of(array.body), self._bound

        def entry(place: tuple[int, ...]) -> Any:
            outside = bound[:]
            for slot, index in zip(slots, place):  # noqa: B905, since `strict` is slow
                bound[slot] = index
            value = body()
            bound[:] = outside
            return value

        return entry

    def _place(self, indices: Sequence[Node], shape: tuple[int, ...]) -> Callable[[], tuple[int, ...]]:
        axes = [(self.of(index), length) for index, length in zip(indices, shape, strict=True)]
        if len(axes) == 1:
            ((only, count),) = axes
            return lambda: (_on_axis(only(), count),)
        if len(axes) == 2:
            (row, rows), (column, columns) = axes
            return lambda: (_on_axis(row(), rows), _on_axis(column(), columns))
        return lambda: tuple([_on_axis(position(), length) for position, length in axes])

    def _matrix_entry(self, node: e.MatrixCall) -> Thunk:
        operands, function = [self.array_of(operand) for operand in node.operands], OF_MATRICES[node.function]
        batch = frozenset[e.Variable]().union(*(operand.free for operand in node.operands))
        matrix = self._cache_by(batch, lambda: function(*[operand() for operand in operands]))
        place = self._place(node.indices, extents(node.shape, self._sizes))
        return lambda: _require_defined(matrix()[place()], "the formula inverts a singular matrix")

    def _quantile(self, node: Quantile) -> Thunk:
        kept, entry, level = self.array_of(node.kept), self._entry_of(node.entries), self.of(node.level)
        rising = self._cache_by(
            node.entries.free | node.kept.free, lambda: sorted(entry(at) for at, flag in np.ndenumerate(kept()) if flag)
        )
        return lambda: quantile_of(rising(), level(), node.interpolation)

    def _reduction(self, node: e.Reduction) -> Thunk:
        if isinstance(node.binder, e.Noise) and needs_quadrature(node.binder, node.body):
            return self._quadrature(node.binder, self.of(node.body))
        iterations, body = self._iterations_of(node.binder, node.body), self.of(node.body)
        if e.is_fold(node):
            return self._fold(node, iterations, body)

        def total() -> Any:
            value = 0
            for weight in self._count_iterations(iterations()):
                value = value + (body() if weight is None else weight * body())
            return value

        return total

    def _quadrature(self, noise: e.Noise, body: Thunk) -> Thunk:
        shape, slot = extents(noise.shape, self._sizes), self._slot(noise)

        def value_at(point: Objects) -> Any:
            self._bound[slot] = _Draw(next(self._count_iterations(iter([point]))).reshape(shape))
            return body()

        return lambda: normal_mean(value_at, math.prod(shape))

    def _fold(self, node: e.Reduction, iterations: Callable[[], Iterator[Any]], body: Thunk) -> Thunk:
        fold, slot = _FOLDS[node.monoid.name], self._slot(node.bound[0])
        is_kept = self.of(node.condition) if node.condition else lambda: True

        def terms() -> Iterator[tuple[int, Any]]:
            return ((self._bound[slot], body()) for _ in self._count_iterations(iterations()) if is_kept())

        return lambda: fold(dict(terms()))

    def _iterations_of(self, binder: e.Binder, body: Node) -> Callable[[], Iterator[Any]]:
        """A loop that binds the variables in each iteration, and yields the iteration's weight if it has one."""
        slots, bound = [self._slot(variable) for variable in e.bound_by(binder)], self._bound
        if isinstance(binder, e.Noise):
            return self._draws(binder, body)
        limits = [self.of(binder.low), self.of(binder.high)] if isinstance(binder, e.Range) else []

        def iterations() -> Iterator[None]:
            outside = bound[:]
            for values in _choices(binder, self._sizes, [limit() for limit in limits]):
                for slot, value in zip(slots, values):  # noqa: B905
                    bound[slot] = value
                yield None
            bound[:] = outside

        return iterations

    def _draws(self, noise: e.Noise, body: Node) -> Callable[[], Iterator[Any]]:
        shape, slot = extents(noise.shape, self._sizes), self._slot(noise)
        found = outcomes(noise, body, math.prod(shape))
        values = precise(np.array(found.values, object))
        weights = [self.of(weight) for weight in found.weights]
        functions = (each for each in postorder([body]) if isinstance(each, e.Call | e.Exponential))
        is_polynomial = all(noise not in each.children[-1].free for each in functions if each.children)
        chance = None if is_polynomial or not noise.chance else self.of(noise.chance)

        def iterations() -> Iterator[Any]:
            if chance and not 0 < chance() < 1:
                raise Undefined("the chance of its noise does not lie between 0 and 1")
            known = [weight() for weight in weights]
            for digits, kind in _fillings(found, math.prod(shape)):
                self._bound[slot] = _Draw(values[list(digits)].reshape(shape))
                yield known[kind] if known else None

        return iterations

    def _count_iterations(self, iterations: Iterator[Any]) -> Iterator[Any]:
        for iteration in iterations:
            self._iterations += 1
            if self._iterations > MAX_ITERATIONS:
                raise OutOfReach(f"its loops take over {MAX_ITERATIONS:,} iterations")
            if self._budget and self._iterations % _ITERATIONS_PER_TICK == 0:
                self._budget.tick()
            yield iteration

    def _cache_by(self, variables: frozenset[e.Variable], thunk: Thunk) -> Thunk:
        """Computed once for each value of these variables."""
        slots, bound = [self._slot(variable) for variable in variables], self._bound
        key_of = itemgetter(*slots) if slots else lambda _: None
        known: dict[Any, Any] = {}

        def recall() -> Any:
            value = known.get(key := key_of(bound))
            if value is None:
                value = known[key] = thunk()
            return value

        return recall

    def _slot(self, variable: e.Variable) -> int:
        if variable not in self._slots:
            self._slots[variable] = len(self._bound)
            self._bound.append(None)
        return self._slots[variable]

    def _shape(self, array: e.Array) -> tuple[int, ...]:
        return extents(array.shape, self._sizes)


class _Draw:
    """One outcome of noise. Unlike its array, it can be a key."""

    def __init__(self, entries: Objects) -> None:
        self.entries = entries


def _choices(binder: e.Range | e.Tuples | e.Shuffle, sizes: Sizes, limits: list[int]) -> Iterator[tuple[Any, ...]]:
    if isinstance(binder, e.Range):
        return zip(range(*limits))
    if isinstance(binder, e.Shuffle):
        return zip(itertools.permutations(range(extent(binder.dim, sizes))))
    choose = itertools.combinations if binder.increasing else itertools.permutations
    return choose(range(extent(binder.indices[0].dim, sizes)), len(binder.indices))


def _fillings(found: Outcomes, entries: int) -> Iterator[tuple[tuple[int, ...], int]]:
    """The digits of each outcome, and its kind."""
    count = len(found.values)
    waiting: list[tuple[tuple[int, ...], int]] = [((), 0)]
    while waiting:
        digits, kind = waiting.pop()
        if len(digits) == entries:
            yield digits, kind
        else:
            moves = enumerate(found.moves[kind * count : (kind + 1) * count])
            waiting += [((*digits, digit), after) for digit, after in moves if after >= 0]


def _operation(node: Node) -> Callable[..., Any]:
    """For a node that is a plain function of its children."""
    match node:
        case e.Add((_, _)):
            return add
        case e.Mul((_, _)):
            return mul
        case e.Add():
            return lambda first, *terms: sum(terms, first)
        case e.Mul():
            return lambda first, *factors: math.prod(factors, start=first)
        case e.Power(_, exponent):
            return lambda base: base**exponent
        case e.Share():
            return lambda count, *_: node.at(count)
        case Rounded(name):
            return lambda *operands: _in_floats(OPERATORS[name], operands)
        case e.Comparison() if any(isinstance(part, Rounded) for part in postorder(node.children)):
            return lambda *sides: _PLAIN[type(node)](*(_in_floats(float, [side]) for side in sides))
        case e.Call(name):
            return lambda *arguments: _call(name, arguments)
    return _PLAIN[type(node)]


def _in_floats(function: Callable[..., float], operands: Sequence[Any]) -> Precise:
    try:
        return Precise.of(Fraction(function(*map(float, operands))))
    except (ArithmeticError, ValueError, TypeError):
        raise Undefined("the formula has no finite value in floats") from None


def _call(name: str, arguments: Sequence[Any]) -> Any:
    if name == "nonempty" and not arguments[0]:
        raise Undefined("the formula takes the maximum or the minimum of nothing")
    value = _require_defined(
        FUNCTIONS[name](*map(Precise.of, arguments)), f"the formula takes {name} where it has no value"
    )
    if name in _GROWING and abs(float(value.real)) > sys.float_info.max:
        raise Undefined(f"{name} overflows in the formula")
    is_position = name in ("abs", "sign", "maximum", "minimum") and all(type(each) is int for each in arguments)
    return int(value.re.p) if is_position else value


def _require_defined(value: Precise, cause: str) -> Precise:
    if not (value.is_finite or is_stated(value)):
        raise Undefined(cause)
    return value


def _on_axis(index: int, length: int) -> int:
    if not -length <= index < length:
        raise Undefined("an index in the formula is out of range")
    return index % length


def _divisor(value: Any) -> Any:
    if not value:
        raise Undefined("the formula divides by zero, or takes the mean of nothing")
    return value


def _factorial(position: int) -> int:
    if position < 0:
        raise Undefined("the formula takes the factorial of a negative number")
    return math.factorial(position)


_PLAIN: dict[type[Node], Callable[..., Any]] = {
    e.Inverse: lambda value: Precise.of(_divisor(value)).inverse(),
    e.Exponential: lambda base, exponent: _require_defined(
        Precise.of(base) ** exponent, "a power in the formula has no value"
    ),
    e.Factorial: _factorial,
    e.Modulo: lambda left, right: left % _divisor(right),
    e.Quotient: lambda left, right: left // _divisor(right),
    e.Equal: lambda left, right: int(left == right),
    e.Less: lambda left, right: int(left < right),
    e.Not: lambda condition: int(not condition),
}

_FOLDS: dict[str, Callable[[dict[int, Any]], Any]] = {
    "prod": lambda terms: math.prod(terms.values()),
    "max": lambda terms: max(terms.values(), default=0),
    "min": lambda terms: min(terms.values(), default=0),
    "argmax": lambda terms: max(terms, key=terms.__getitem__, default=0),
    "argmin": lambda terms: min(terms, key=terms.__getitem__, default=0),
}
"""For each monoid but the sum, by its name. The terms are keyed by their positions."""
