"""What a program means, as a formula: each operation by its definition, with no regard to cost.

A relation is its matrix, sorting does nothing, and a centre is 0 or a free constant. Operations that act entry by
entry are written in place, so that a guard covers what it guards and needs no safe argument.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import count
from typing import TypeAlias

from identity_search.ir.cost import program_cost
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Formula, Index, Node
from identity_search.ir.formula.scalars import MINUS_ONE, ONE, ZERO, negation
from identity_search.ir.graph import postorder
from identity_search.ir.length import Length
from identity_search.ir.monoids import MONOIDS
from identity_search.ir.operations import Combine, Entrywise, Gather, LinearAlgebra, Positions, Raised, Reduce, Slice
from identity_search.ir.ratios import Vocabulary
from identity_search.ir.relations import Apply, Band, Chunked, Comparison, Ranking, Sign, Sorted, Toeplitz
from identity_search.ir.signature import Input, Signature
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight
from identity_search.ops.contraction import Rule

DEEPEST_IN_PLACE = 40
"""A longer chain of operations on entries is cut by an `Array`, so that writing it needs little recursion."""

_Place: TypeAlias = tuple[Node, ...]
"""A position for each axis."""
_Known: TypeAlias = frozenset[tuple[Tree, _Place]]
"""The entries of conditions that hold, because a guard further out says so."""


def meaning(program: Tree, signature: Signature, free_centres: bool = False) -> Formula:
    """With `free_centres`, each centre is a further input, so that a proof shows that the value ignores it."""
    centres = [tree for tree in postorder([program]) if _is_centre(tree) and free_centres]
    taken = {*signature.dims, *(each.name for each in signature.inputs)}
    names = (name for number in count(1) if (name := f"centre{number}") not in taken)
    definer = _Definer(signature, {tree: len(signature.inputs) + place for place, tree in enumerate(centres)})
    for tree in postorder([program])[:-1]:
        definer.prepare(tree)
    axes = tuple(map(Index, program.shape))
    inputs = (*signature.inputs, *(Input(name, tree.shape) for tree, name in zip(centres, names, strict=False)))
    shaped = replace(signature, inputs=inputs, result=program.shape)
    return Formula("the stored program", shaped, axes, definer.entry(program, axes, frozenset()), program_cost(program))


class _Definer:
    def __init__(self, signature: Signature, centres: Mapping[Tree, int]) -> None:
        self._inputs, self._centres = signature.inputs, centres
        self._whole: dict[Tree, Node] = {}
        """An `Array`, or the value of a scalar, for each tree that is not written in place."""
        self._heights: dict[Tree, int] = {}
        self._entries: dict[tuple[Tree, _Place, _Known], Node] = {}

    def prepare(self, tree: Tree) -> None:
        """Its operands have been prepared."""
        operation = tree.operation
        self._heights[tree] = 1 + max((self._heights[child] for child in tree.children), default=0)
        if operation is None or tree.entries != "number" or _is_centre(tree):
            return
        sums = isinstance(operation, LinearAlgebra) or (operation.summed and not isinstance(operation, Slice | Gather))
        if sums or self._heights[tree] > DEEPEST_IN_PLACE:
            axes = tuple(map(Index, tree.shape))
            body = self._defined(tree, axes, frozenset())
            self._whole[tree], self._heights[tree] = e.Array(axes, body) if axes else body, 0

    def entry(self, tree: Tree, place: _Place, known: _Known) -> Node:
        key = (tree, place, known)
        if key not in self._entries:
            whole = self._whole.get(tree) or self._defined(tree, place, known)
            self._entries[key] = e.Entry(whole, place) if isinstance(whole, e.Array) else whole
        return self._entries[key]

    def _defined(self, tree: Tree, place: _Place, known: _Known) -> Node:
        operation = tree.operation
        if operation is None:
            return ONE if tree.input is None else e.Entry(tree.input, place, self._inputs[tree.input].complex)
        if _is_centre(tree):
            return e.Entry(self._centres[tree], place) if tree in self._centres else ZERO
        bound = {letter: Index(tree.dims[letter]) for letter in operation.summed}
        at = bound | dict(zip(operation.result[::-1], place[::-1], strict=True))
        operands = _operands(tree, at)
        match operation:
            case Rule() | Apply() | Chunked():
                conditions, factors = self._factors(operands, known)
                if isinstance(operation, Rule):
                    conditions += _conditions_of_rule(operation, place, at)
                return _summed(list(bound.values()), _guarded(conditions, _product(factors)))
            case Combine(weights=weights):
                pairs = zip(weights, operands, strict=True)
                return _sum([_product([_weight(weight), self.entry(*operand, known)]) for weight, operand in pairs])
            case Raised(exponent=exponent):
                return e.Power(self.entry(*operands[0], known), exponent)
            case Entrywise(function="where"):
                return self._chosen(operands, known)
            case Entrywise(function=function):
                return _applied(function, [self.entry(*operand, known) for operand in operands])
            case Positions(start=start, step=step):
                return _position(start, *((step, index) for index in place))
            case Slice(axis=axis, start=start, step=step):
                [(child, inner)] = operands
                moves = [(step, at[letter]) for letter in operation.result if letter not in operation.operands[0]]
                position = _position(start, *moves) if moves or not step else _position(start, (step, inner[axis]))
                return self.entry(child, (*inner[:axis], position, *inner[axis + 1 :]), known)
            case Gather():
                source = tree.children[0]
                wholes = zip(operands[1:], source.shape, strict=True)
                wrapped = [e.Modulo(self.entry(*each, known), _position(Length.of(dim))) for each, dim in wholes]
                return self.entry(source, tuple(wrapped), known)
            case Reduce(function="max" | "min" as function):
                body = self.entry(*operands[0], known)
                for index in reversed(bound.values()):
                    body = e.Reduction(MONOIDS[function], e.Tuples((index,)), body)
                return body
            case LinearAlgebra():
                return self._of_matrices(tree, operation, at)
            case Sorted():
                return self.entry(*operands[0], known)
            case Ranking():
                return place[-1]
        conditions, factors = self._relation(tree, place, known)
        return _guarded(conditions, _product(factors))

    def _factors(self, operands: Sequence[tuple[Tree, _Place]], known: _Known) -> tuple[list[Node], list[Node]]:
        """The conditions of the relation, if one is among the operands, and all that is multiplied under them."""
        conditions: list[Node] = []
        factors = []
        for tree, place in operands:
            if tree.entries == "relation":
                conditions, decay = self._relation(tree, place, known)
                factors += decay
            else:
                factors.append(self.entry(tree, place, known))
        return conditions, factors

    def _chosen(self, operands: Sequence[tuple[Tree, _Place]], known: _Known) -> Node:
        condition, chosen, otherwise = operands
        given = _conjuncts(*condition)
        if given <= known:
            return self.entry(*chosen, known)
        holds = self.entry(*condition, known)
        first, second = self.entry(*chosen, known | given), self.entry(*otherwise, known)
        return _sum([_guarded([holds], first), _guarded([negation(holds)], second)])

    def _of_matrices(self, tree: Tree, operation: LinearAlgebra, at: Mapping[str, Node]) -> Node:
        """The letters from a matrix's rows on are its own, and those before them are a batch."""
        rows, columns = operation.operands[0][-2], operation.operands[0][-1]
        arrays = []
        for child, word in zip(tree.children, operation.operands, strict=True):
            axes = {letter: Index(tree.dims[letter]) for letter in word[word.index(rows) :]}
            place = tuple(axes.get(letter) or at[letter] for letter in word)
            arrays.append(e.Array(tuple(axes.values()), self.entry(child, place, frozenset())))
        own = "" if operation.function == "det" else operation.result[operation.result.index(columns) :]
        return e.MatrixCall(operation.function, tuple(arrays), tuple(at[letter] for letter in own))

    def _relation(self, tree: Tree, place: _Place, known: _Known) -> tuple[list[Node], list[Node]]:
        """The conditions under which an entry is not 0, and the factors of its value there."""
        relation = tree.operation
        assert isinstance(relation, Band | Comparison | Toeplitz)
        if isinstance(relation, Toeplitz):
            return self._lagged(tree.children[0], relation, place, known)
        values = [self.entry(*each, known) for each in _operands(tree, dict(zip(relation.result, place, strict=True)))]
        if isinstance(relation, Comparison):
            conditions = [_compared(sign, *values[2 * at : 2 * at + 2]) for at, sign in enumerate(relation.signs)]
            decay = values[2 * len(relation.signs) :]
            return conditions, [e.Call("exp", (_sum(decay),))] if decay else []
        i, j = place[-2:]
        conditions, distance = [], None
        if low := relation.low:
            conditions.append(_compared(">=", j, _position(low.start, (low.step, i))))
            distance = _position(-low.start, (1, j), (-low.step, i))
        if high := relation.high:
            conditions.append(_compared("<", j, _position(high.start, (high.step, i))))
            distance = _position(high.start - 1, (high.step, i), (-1, j))
        if len(values) == 1 and distance:
            return conditions, [e.Exponential(values[0], distance)]
        return conditions, [e.Call("exp", (_sum(values),))] if values else []

    def _lagged(self, kernel: Tree, relation: Toeplitz, place: _Place, known: _Known) -> tuple[list[Node], list[Node]]:
        many = len(relation.lags)
        batch, outer, inner = place[: -2 * many], place[-2 * many : -many], place[-many:]
        conditions, positions = [], []
        for lag, i, j, dim in zip(relation.lags, outer, inner, kernel.shape[-many:], strict=True):
            position, length = _position(lag.start, (lag.outer, i), (lag.inner, j)), _position(Length.of(dim))
            positions.append(e.Modulo(position, length) if lag.is_cyclic else position)
            conditions += [] if lag.is_cyclic else [_compared(">=", position, ZERO), _compared("<", position, length)]
        return conditions, [self.entry(kernel, (*batch, *positions), known)]


def _is_centre(tree: Tree) -> bool:
    return isinstance(tree.operation, Reduce) and tree.operation.function == "centre"


def _operands(tree: Tree, at: Mapping[str, Node]) -> list[tuple[Tree, _Place]]:
    assert tree.operation
    pairs = zip(tree.children, tree.operation.operands, strict=True)
    return [(child, tuple(at[letter] for letter in word)) for child, word in pairs]


def _conjuncts(condition: Tree, place: _Place) -> _Known:
    operation = condition.operation
    if not (isinstance(operation, Entrywise) and operation.function == "and"):
        return frozenset([(condition, place)])
    operands = _operands(condition, dict(zip(operation.result, place, strict=True)))
    return frozenset().union(*(_conjuncts(*operand) for operand in operands))


def _conditions_of_rule(rule: Rule, place: _Place, at: Mapping[str, Node]) -> list[Node]:
    """A diagonal that it fills, and its order."""
    pairs = zip(rule.result, place, strict=True)
    conditions: list[Node] = [e.Equal(at[letter], index) for letter, index in pairs if at[letter] is not index]
    if rule.where:
        low, sign, high = rule.where
        conditions.append(_compared("<" if sign == "<" else "<=", at[low], at[high]))
    return conditions


def _applied(function: str, arguments: Sequence[Node]) -> Node:
    match function, arguments:
        case "number" | "whole", [value]:
            return value
        case "add", _:
            return _sum(arguments)
        case "multiply", _:
            return _product(arguments)
        case "divide", [top, bottom]:
            return _product([top, e.Inverse(bottom)])
        case "less", [left, right]:
            return _compared("<", left, right)
        case "at_most", [left, right]:
            return _compared("<=", left, right)
        case "unequal", [left, right]:
            return negation(e.Equal(left, right))
        case "not", [condition]:
            return negation(condition)
        case "and", _:
            return _guarded(arguments, ONE)
        case "or", _:
            return negation(_guarded([negation(each) for each in arguments], ONE))
    return _NODES[function](*arguments) if function in _NODES else e.Call(function, tuple(arguments))


_NODES: dict[str, type[Node]] = {
    "power": e.Exponential,
    "mod": e.Modulo,
    "floordiv": e.Quotient,
    "factorial": e.Factorial,
    "equal": e.Equal,
}


def _compared(sign: Sign, left: Node, right: Node) -> Node:
    if sign == "==":
        return e.Equal(left, right)
    less = e.Less(left, right) if sign in ("<", ">=") else e.Less(right, left)
    return negation(less) if sign in ("<=", ">=") else less


def _guarded(conditions: Sequence[Node], body: Node) -> Node:
    for condition in reversed(conditions):
        body = ZERO if body is ZERO else condition if body is ONE else e.Where(condition, body)
    return body


def _summed(indices: Sequence[Index], body: Node) -> Node:
    for index in reversed(indices):
        body = e.sum_over(e.Tuples((index,)), body)
    return body


def _position(start: Length, *moves: tuple[int, Node]) -> Node:
    """`start` plus whole multiples of positions."""
    sizes = [(slope, e.Size(dim)) for dim, slope in enumerate(start.slopes)]
    return _sum([*(_product([_number(times), each]) for times, each in [*moves, *sizes]), _number(start.offset)])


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


def _weight(weight: Weight) -> Node:
    if (constant := weight.as_fraction()) is not None:
        return _number(int(constant)) if constant.denominator == 1 else e.Constant(constant)
    ratios = _WEIGHTS.ratios(weight)
    return _signed_sum([(sign, top if low is ONE else _product([top, e.Inverse(low)])) for sign, top, low in ratios])
