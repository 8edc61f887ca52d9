"""What a program means, as a formula: each operation by its definition, with no regard to cost.

A scan of x, for one, becomes the array whose entry i is the sum over all j of `Where(j < i + 1, x[j])`. Sorting does
nothing, and a centre is 0 or a free constant. Operations that act entry by entry are written in place, so that a guard
covers what it guards and needs no safe argument.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache, reduce
from itertools import count
from typing import TypeAlias

from identity_search.ir.cost import program_cost
from identity_search.ir.definition import Definition, Interpolation, Place
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Formula, Index, Node
from identity_search.ir.formula.powers import Exponent, power_entry, power_times
from identity_search.ir.formula.quantiles import Quantile
from identity_search.ir.formula.scalars import MINUS_ONE, ONE, ZERO, negation
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine, Sign
from identity_search.ir.length import Length
from identity_search.ir.monoids import SUM, Monoid
from identity_search.ir.ratios import Vocabulary
from identity_search.ir.signature import Input, Signature
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight

DEEPEST_IN_PLACE = 40
"""A longer chain of operations on entries is cut by an `Array`, so that writing it needs little recursion."""

_Known: TypeAlias = frozenset[tuple[Tree, tuple[Node, ...]]]
"""The entries of conditions that hold, because a guard further out says so."""


Restate: TypeAlias = Callable[[Tree, Callable[[Tree], e.Array]], e.Array | None]
"""Another meaning for a step, if it has one, given a way to get those of its operands."""


def meaning(program: Tree, signature: Signature, free_centres: bool = False, restate: Restate | None = None) -> Formula:
    """With `free_centres`, each centre is a further input, so that a proof shows that the value ignores it."""
    steps = postorder([program])
    centres = [step for step in steps if free_centres and step.operation and step.operation.is_centre]
    taken = {*signature.dims, *(each.name for each in signature.inputs)}
    names = (name for number in count(1) if (name := f"centre{number}") not in taken)
    definer = _Definer(signature, {step: len(signature.inputs) + place for place, step in enumerate(centres)})
    for step in steps:
        if restate and (array := restate(step, definer.array)):
            definer.store(step, array)
        elif step is not program:
            definer.prepare(step)
    axes = tuple(map(Index, program.shape))
    body = definer.entry(program, _forms(axes), frozenset())
    free = (Input(next(names), step.shape, complex=definer.is_complex(step)) for step in centres)
    shaped = replace(signature, inputs=(*signature.inputs, *free), result=program.shape)
    return Formula("the stored program", shaped, axes, body, program_cost(program))


class _Definer:
    def __init__(self, signature: Signature, centres: Mapping[Tree, int]) -> None:
        self._inputs, self.centres = signature.inputs, centres
        self._arrays: dict[Tree, Node] = {}
        """An `Array`, or the value of a scalar, for each step that is not written in place."""
        self._heights: dict[Tree, int] = {}
        self._entries: dict[tuple[Tree, tuple[Node, ...], _Known], Node] = {}
        self._positions: dict[Affine, Node] = {}
        self.is_complex = cache(self._is_complex)
        self.noises: dict[Tree, e.Noise] = {}

    def prepare(self, step: Tree) -> None:
        """Its operands have been prepared."""
        operation = step.operation
        self._heights[step] = 1 + max((self._heights[child] for child in step.children), default=0)
        if operation is None or step.entries != "number" or operation.is_centre:
            return
        if operation.bound_letters or operation.takes_matrices or self._heights[step] > DEEPEST_IN_PLACE:
            axes = tuple(map(Index, step.shape))
            body = operation.define(_Entry(self, step, _forms(axes), frozenset()))
            self.store(step, e.Array(axes, body))

    def store(self, step: Tree, array: e.Array) -> None:
        self._arrays[step], self._heights[step] = array if array.axes else array.body, 0

    def array(self, step: Tree) -> e.Array:
        axes = tuple(map(Index, step.shape))
        return e.Array(axes, self.entry(step, _forms(axes), frozenset()))

    def entry(self, step: Tree, place: Place, known: _Known) -> Node:
        indices = self.positions(place)
        key = (step, indices, known)
        if key not in self._entries:
            if step in self._arrays:
                array = self._arrays[step]
                self._entries[key] = e.Entry(array, indices) if isinstance(array, e.Array) else array
            elif step.operation:
                self._entries[key] = step.operation.define(_Entry(self, step, place, known))
            else:
                self._entries[key] = self._leaf(step.input, indices)
        return self._entries[key]

    def _is_complex(self, centre: Tree) -> bool:
        [data] = centre.children
        return self.entry(data, _forms([Index(dim) for dim in data.shape]), frozenset()).is_complex

    def _leaf(self, position: int | None, indices: tuple[Node, ...]) -> Node:
        return ONE if position is None else e.Entry(position, indices, self._inputs[position].complex)

    def positions(self, place: Place) -> tuple[Node, ...]:
        """Equal forms give the same node, so that an entry that is read twice is written once."""
        for form in place:
            if form not in self._positions:
                self._positions[form] = _position(form)
        return tuple(map(self._positions.__getitem__, place))


class _Entry(Definition[Node]):
    def __init__(self, definer: _Definer, step: Tree, place: Place, known: _Known) -> None:
        assert step.operation
        self._bound = [Index(step.dims[letter]) for letter in step.operation.bound_letters]
        super().__init__(step, place, self._bound)
        self._definer, self._known = definer, known

    def of(self, step: Tree, place: Place) -> "_Entry":
        return _Entry(self._definer, step, place, self._known)

    def read(self, step: Tree, place: Place) -> Node:
        return self._definer.entry(step, place, self._known)

    def position(self, form: Affine) -> Node:
        return self._definer.positions([form])[0]

    def weighted_sum(self, terms: Sequence[tuple[Weight, Node]]) -> Node:
        return _sum([_product([weight_as_node(weight), value]) for weight, value in terms])

    def power(self, base: Node, exponent: int) -> Node:
        return e.Power(base, exponent)

    def function(self, name: str, arguments: Sequence[Node]) -> Node:
        return _apply_function(name, arguments)

    def indicator(self, condition: Node) -> Node:
        return condition

    def choice(self) -> Node:
        given = self._conjuncts(0)
        if given <= self._known:
            return self.operand(1)
        holds = self.operand(0)
        chosen = self._definer.entry(self.step.children[1], self.place_of(1), self._known | given)
        return _sum([_guard([holds], chosen), _guard([negation(holds)], self.operand(2))])

    def _conjuncts(self, operand: int) -> _Known:
        condition = self.step.children[operand]
        if not (condition.operation and condition.operation.is_conjunction):
            return frozenset([(condition, self._definer.positions(self.place_of(operand)))])
        return frozenset().union(*map(self.of_operand(operand)._conjuncts, range(len(condition.children))))

    def compare(self, sign: Sign, left: Node, right: Node) -> Node:
        return _compare(sign, left, right)

    def precedes(self, low: Affine, high: Affine, or_equal: bool) -> Node:
        if high.terms and low.terms and (low if or_equal else high).offset == Length(offset=1):
            low, high = (low - 1, high) if or_equal else (low, high - 1)  # j < i + 1 is j ≤ i, and i + 1 ≤ j is i < j
            or_equal = not or_equal
        return _compare("<=" if or_equal else "<", self.position(low), self.position(high))

    def between(self, low: Affine | None, form: Affine, high: Affine | None) -> list[Node]:
        ends = ((low, form, True), (form, high, False))
        return [self.precedes(below, above, or_equal) for below, above, or_equal in ends if below and above]

    def on_axis(self, form: Affine, dim: int) -> list[Node]:
        return self.between(Affine(), form, Affine(offset=Length.of(dim)))

    def wrap_around(self, form: Affine, dim: int) -> Affine:
        return Affine({e.Modulo(self.position(form), self.position(Affine(offset=Length.of(dim)))): 1})

    def fold(self, monoid: Monoid, conditions: Sequence[Node], factors: Sequence[Node]) -> Node:
        if monoid == SUM:
            body, test = _guard(conditions, _product(factors)), None
        else:
            body, test = _product(factors), _guard(conditions, ONE) if conditions else None
        for index in reversed(self._bound):
            body, test = e.Reduction(monoid, e.Tuples((index,)), body, test), None
        return body

    def quantile(self, interpolation: Interpolation, conditions: Sequence[Node], value: Node, level: Node) -> Node:
        entries, kept = (e.Array(tuple(self._bound), _guard(conditions, body)) for body in (value, ONE))
        return Quantile(entries, kept, level, interpolation)

    def state(self, values: Sequence[Fraction], level: int) -> Node:
        return e.Entry(self._noise(self.step, values), self._definer.positions(self.place))

    def over_states(self, state: Tree, values: Sequence[Fraction], level: int, term: Node) -> Node:
        return e.sum_over(self._noise(state, values), term)

    def _noise(self, state: Tree, values: Sequence[Fraction]) -> e.Noise:
        return self._definer.noises.setdefault(state, e.Noise(state.shape, "values", tuple(values)))

    def centre(self) -> Node:
        definer = self._definer
        if self.step not in definer.centres:
            return ZERO
        return e.Entry(definer.centres[self.step], definer.positions(self.place), definer.is_complex(self.step))

    def matrix_function(self, name: str, batches: Sequence[Place], indices: Place) -> Node:
        return e.MatrixCall(name, tuple(self._in_batches(batches)), self._definer.positions(indices))

    def matrix_power(
        self, form: str, exponent: Exponent, most: Length, batches: Sequence[Place], indices: Place
    ) -> Node:
        arrays, count, place = self._in_batches(batches), exponent.node, self._definer.positions(indices)
        if form == "times":
            return power_times(reduce(_matrix_product, arrays[:-1]), count, arrays[-1], place[0], most)
        matrix = reduce(_matrix_product, arrays)
        if form == "trace":
            row = Index(matrix.shape[0])
            return e.sum_over(e.Tuples((row,)), power_entry(matrix, count, row, row, most))
        return power_entry(matrix, count, place[0], place[-1], most)

    def _in_batches(self, batches: Sequence[Place]) -> list[e.Array]:
        arrays = []
        for child, batch in zip(self.step.children, batches, strict=True):
            axes = tuple(map(Index, child.shape[len(batch) :]))
            arrays.append(e.Array(axes, self._definer.entry(child, [*batch, *_forms(axes)], frozenset())))
        return arrays


def _matrix_product(left: e.Array, right: e.Array) -> e.Array:
    row, inner, column = map(Index, (*left.shape, right.shape[1]))
    term = e.Mul((e.Entry(left, (row, inner)), e.Entry(right, (inner, column))))
    return e.Array((row, column), e.sum_over(e.Tuples((inner,)), term))


def _forms(indices: Sequence[Index]) -> Place:
    return [Affine({index: 1}) for index in indices]


def _apply_function(function: str, arguments: Sequence[Node]) -> Node:
    match function, arguments:
        case "multiply", _:
            return _product(arguments)
        case "divide", [top, bottom]:
            return _product([top, e.Inverse(bottom)])
        case "less", [left, right]:
            return _compare("<", left, right)
        case "at_most", [left, right]:
            return _compare("<=", left, right)
        case "unequal", [left, right]:
            return negation(e.Equal(left, right))
        case "float_floor" | "float_ceil", _:
            return e.Share("floor" if function == "float_floor" else "ceil", tuple(arguments))
        case "not", [condition]:
            return negation(condition)
        case "and", _:
            return _guard(arguments, ONE)
        case "or", _:
            return negation(_guard([negation(each) for each in arguments], ONE))
    return _NODES[function](*arguments) if function in _NODES else e.Call(function, tuple(arguments))


_NODES: dict[str, type[Node]] = {
    "power": e.Exponential,
    "mod": e.Modulo,
    "floordiv": e.Quotient,
    "factorial": e.Factorial,
    "equal": e.Equal,
}


def _compare(sign: Sign, left: Node, right: Node) -> Node:
    if sign == "==":
        return e.Equal(left, right)
    less = e.Less(left, right) if sign in ("<", ">=") else e.Less(right, left)
    return negation(less) if sign in ("<=", ">=") else less


def _guard(conditions: Sequence[Node], body: Node) -> Node:
    for condition in reversed(conditions):
        body = ZERO if body is ZERO else condition if body is ONE else e.Where(condition, body)
    return body


def _position(form: Affine) -> Node:
    moves = [(times, each) for each, times in form.terms.items() if isinstance(each, Node)]
    sizes = [(slope, e.Size(dim)) for dim, slope in enumerate(form.offset.slopes)]
    return _signed_sum([*moves, *sizes, (form.offset.offset, ONE)])


def _number(value: int) -> Node:
    """Those of `ir.formula.scalars` limit the digits of what a user types, and a weight may have more."""
    return {0: ZERO, 1: ONE, -1: MINUS_ONE}.get(value) or e.Constant(Fraction(value))


def _sum(terms: Sequence[Node]) -> Node:
    kept = tuple(term for term in terms if term is not ZERO)
    return e.Add(kept) if len(kept) > 1 else kept[0] if kept else ZERO


def _product(factors: Sequence[Node]) -> Node:
    kept = tuple(factor for factor in factors if factor is not ONE)
    return ZERO if ZERO in kept else e.Mul(kept) if len(kept) > 1 else kept[0] if kept else ONE


def _signed_sum(terms: Sequence[tuple[int, Node]]) -> Node:
    return _sum([_product([_number(sign), term]) for sign, term in terms])


_WEIGHTS: Vocabulary[Node] = Vocabulary(_number, e.Size, e.Power, e.Exponential, e.Factorial, _product, _signed_sum)


def weight_as_node(weight: Weight) -> Node:
    if (constant := weight.as_fraction()) is not None:
        return _number(int(constant)) if constant.denominator == 1 else e.Constant(constant)
    ratios = _WEIGHTS.ratios(weight)
    return _signed_sum([(sign, top if low is ONE else _product([top, e.Inverse(low)])) for sign, top, low in ratios])
