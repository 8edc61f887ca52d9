"""One step of a program in index notation, with its short operands written in place.

Relations and guards become conditions below the Σ. The range of an index is stated unless an axis shows it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from identity_search.emit.maths.fast.simplified import is_mean
from identity_search.ir.inequalities import Affine, along, implies
from identity_search.ir.length import MAX_DIMS, Length
from identity_search.ir.operations import Combine, Entrywise, Gather, LinearAlgebra, Positions, Raised, Reduce, Slice
from identity_search.ir.relations import Apply, Band, Chunked, Comparison, Ranking, Sorted, Toeplitz
from identity_search.ir.signature import Signature
from identity_search.ir.tree import Tree
from identity_search.notation import functions, maths
from identity_search.notation.maths import Math
from identity_search.notation.weights import indices, position, positive_first, weighted
from identity_search.ops.contraction import Rule

_Forms: TypeAlias = Sequence[Affine]
"""A position for each axis. The variables are `Math`: indices, and whole numbers that are not linear in them."""
_Placed: TypeAlias = tuple[Tree, _Forms]
_SIGNS = {"<": "<", "<=": "≤", "==": "=", ">=": "≥", ">": ">"}
_ZERO = maths.number(0)


@dataclass(frozen=True)
class Surroundings:
    """What holds at the place where an entry is written."""

    dims: Mapping[Math, int] = field(default_factory=dict)
    """Of the indices in use."""
    known: frozenset[Math] = frozenset()
    """The conditions of the guards around it."""
    is_summand: bool = False
    read_along: set[tuple[Math, int]] = field(default_factory=set)
    """Each index that has been written alone on an axis, with the dimension of that axis."""


class IndexNotation:
    def __init__(
        self, signature: Signature, value: Callable[[Tree], Math], is_in_place: Callable[[Tree, Surroundings], bool]
    ) -> None:
        """`value` gives an operand as a whole, and `is_in_place` says whether to write out its entry instead."""
        self._signature, self._value, self._is_in_place = signature, value, is_in_place

    def written(self, tree: Tree) -> Math:
        axes, around = self._fresh(tree.shape, Surroundings())
        body = self._body(tree, [Affine({axis: 1}) for axis in axes], around)
        ranged = [self._range(axis, around) or axis for axis in axes]
        return Math("array", (body, *ranged), rank=len(axes)) if axes else body

    def _fresh(self, dims: Sequence[int], around: Surroundings) -> tuple[list[Math], Surroundings]:
        names = indices(self._signature, len(around.dims) + len(dims))[len(around.dims) :]
        around.read_along.difference_update([pair for pair in around.read_along if pair[0] in names])
        return names, replace(around, dims={**around.dims, **dict(zip(names, dims, strict=True))})

    def _range(self, index: Math, around: Surroundings) -> Math | None:
        dim = around.dims[index]
        if dim < MAX_DIMS and {own for name, own in around.read_along if name == index} == {dim}:
            return None
        return maths.infix("<", index, self._position(Affine(offset=Length.of(dim))))

    def _position(self, form: Affine) -> Math:
        return position(form, self._signature)

    def _entry(self, tree: Tree, place: _Forms, around: Surroundings) -> Math:
        if tree.operation and self._is_in_place(tree, around):
            return self._body(tree, place, around)
        written = [self._position(form) for form in place]
        around.read_along.update(zip(written, tree.shape, strict=False))
        return _entry_of(self._value(tree), written)

    def _body(self, tree: Tree, place: _Forms, around: Surroundings) -> Math:
        operation = tree.operation
        assert operation
        at = dict(zip(operation.result[::-1], place[::-1], strict=True))
        match operation:
            case Rule() | Apply() | Chunked() | Reduce():
                return self._summed(tree, at, place, around)
            case Combine(weights=weights):
                entries = [self._entry(*operand, around) for operand in _operands(tree, at)]
                terms = [weighted(*pair, self._signature) for pair in zip(weights, entries, strict=True)]
                return maths.add(positive_first(terms))
            case Raised(exponent=exponent):
                return maths.power(self._entry(*_operands(tree, at)[0], around), exponent)
            case Positions() | Ranking() | Entrywise(function="add"):
                return self._position(self._whole(tree, place, around))
            case Entrywise(function="where"):
                return self._chosen(_operands(tree, at), around)
            case Entrywise(function="at_most" | "less" as function) if tree.children[0].entries == "whole":
                low, high = (self._whole(*operand, around) for operand in _operands(tree, at))
                return self._ordered(low, high + (function == "at_most"))
            case Entrywise(function=function):
                entries = [self._entry(*operand, around) for operand in _operands(tree, at)]
                if function in ("number", "whole"):
                    return maths.fence("[]", entries[0]) if tree.children[0].entries == "truth" else entries[0]
                return functions.applied(function, entries)
            case Slice(operands=[word], result=result, axis=axis, start=start, step=step):
                moved = sum(
                    (at[letter] * step for letter in result if letter not in word or letter == word[axis]), Affine()
                )
                return self._entry(*_operands(tree, at | {word[axis]: moved + start})[0], around)
            case Gather(operands=[_, *words]):
                source, *wholes = tree.children
                forms = [
                    self._whole(each, [at[x] for x in word], around) for each, word in zip(wholes, words, strict=True)
                ]
                return self._entry(
                    source, [self._wrapped(*pair, around) for pair in zip(forms, source.shape, strict=True)], around
                )
            case LinearAlgebra():
                return self._of_matrices(tree, operation, at)
        assert isinstance(operation, Sorted)
        return self._entry(*_operands(tree, at)[0], around)

    def _whole(self, tree: Tree, place: _Forms, around: Surroundings) -> Affine:
        match tree.operation:
            case Positions(start=start, step=step):
                return sum((form * step for form in place), Affine(offset=start))
            case Ranking():
                return place[-1]
            case Entrywise(function="add", result=result):
                operands = _operands(tree, dict(zip(result, place, strict=True)))
                return sum((self._whole(*operand, around) for operand in operands), Affine())
        return Affine({self._entry(tree, place, around): 1})

    def _wrapped(self, form: Affine, dim: int, around: Surroundings) -> Affine:
        """Modulo the length of a dimension, unless it is plain that it lies within."""
        written, length = self._position(form), self._position(Affine(offset=Length.of(dim)))
        is_reduced = (written.kind, written.text, written.parts[-1:]) == ("infix", "mod", (length,))
        if is_reduced or not self._limits(form, dim, around):
            return form
        return Affine({functions.applied("mod", [written, length]): 1})

    def _limits(self, form: Affine, dim: int, around: Surroundings) -> list[Math]:
        """The conditions that keep a position on an axis, but for those that the ranges of the indices imply."""
        known = [bound for index, own in around.dims.items() for bound in along(index, own)]
        length = Affine(offset=Length.of(dim))
        low = None if implies(known, form) else Affine()
        high = None if implies(known, length - form - 1) else length
        if low and not high:
            return [self._ordered(low, form + 1)]
        return [self._between(low, form, high)] if low or high else []

    def _ordered(self, low: Affine, high: Affine) -> Math:
        """low < high, with no index subtracted on either side."""
        gap = high - low
        below = Affine({name: -times for name, times in gap.terms.items() if times < 0})
        if below.terms:
            return self._between(None, below, gap + below)
        sizes = (Length.of(dim) * slope for dim, slope in enumerate(gap.offset.slopes) if slope > 0)
        above = Affine(gap.terms, Length() if gap.terms else sum(sizes, Length()))
        return self._between(above - gap + 1, above, None)

    def _between(self, low: Affine | None, form: Affine, high: Affine | None) -> Math:
        """low ≤ form < high, with the signs that leave no 1 in a bound."""
        written = self._position(form)
        if high:
            is_closed = high.offset.offset > 0 and bool(high.terms)
            written = maths.infix("≤" if is_closed else "<", written, self._position(high - is_closed))
        if low:
            is_open = low.offset.offset == 1 and bool(low.terms)
            bound = self._position(low - is_open)
            return maths.infix("≤<"[is_open], bound, written) if high else maths.infix("≥>"[is_open], written, bound)
        return written

    def _chosen(self, operands: Sequence[_Placed], around: Surroundings) -> Math:
        condition = self._entry(*operands[0], around)
        given = frozenset(maths.joined_by("and", condition))
        chosen = self._entry(*operands[1], replace(around, known=around.known | given))
        return chosen if given <= around.known else maths.cases(chosen, condition, self._entry(*operands[2], around))

    def _summed(self, tree: Tree, at: dict[str, Affine], place: _Forms, outer: Surroundings) -> Math:
        operation = tree.operation
        assert operation
        names, around = self._fresh([tree.dims[letter] for letter in operation.summed], outer)
        around = replace(around, is_summand=outer.is_summand or bool(names))
        at = at | {letter: Affine({name: 1}) for letter, name in zip(operation.summed, names, strict=True)}
        conditions = self._conditions_of_rule(operation, at, place) if isinstance(operation, Rule) else []
        if isinstance(operation, Rule) and operation.is_running_sum:  # a reader takes both for places on one axis
            around.read_along.update((self._position(at[letter]), tree.dims[letter]) for letter in operation.new)
        factors: list[Math] = []
        for child, own in _operands(tree, at):
            if child.entries == "relation":
                conditions, factors = self._relation(child, own, around)
            else:
                factors.append(self._entry(child, own, around))
        sign = "mean" if is_mean(tree) else operation.function if isinstance(operation, Reduce) else "Σ"
        if names and sign == "Σ":
            guards, factors = _without_guards(factors)
            conditions += guards
        body = _tidy_product(factors)
        if not names:
            return maths.product([body, *(maths.fence("[]", each) for each in conditions)])
        ranges = [self._range(name, around) or name for name in names]
        return Math("big", (body, _below(ranges, list(dict.fromkeys(conditions)))), sign)

    def _conditions_of_rule(self, rule: Rule, at: Mapping[str, Affine], place: _Forms) -> list[Math]:
        """A diagonal that it fills, and its order."""
        pairs = [(at[letter], form) for letter, form in zip(rule.result, place, strict=True) if at[letter] != form]
        conditions = [maths.infix("=", *map(self._position, pair)) for pair in pairs]
        if rule.where:
            low, relation, high = rule.where
            sides, sign = ((high, low), relation.replace("<", ">")) if high in rule.summed else ((low, high), relation)
            conditions.append(maths.infix(_SIGNS[sign], *(self._position(at[letter]) for letter in sides)))
        return conditions

    def _relation(self, tree: Tree, place: _Forms, around: Surroundings) -> tuple[list[Math], list[Math]]:
        """The conditions under which an entry is not 0, and the factors of its value there."""
        relation = tree.operation
        if isinstance(relation, Toeplitz):
            return self._lagged(tree.children[0], relation, place, around)
        assert isinstance(relation, Band | Comparison)
        operands = _operands(tree, dict(zip(relation.result, place, strict=True)))
        values = [self._entry(*operand, around) for operand in operands]
        if isinstance(relation, Comparison):
            pairs = zip(relation.signs, values[::2], values[1::2], strict=False)
            conditions = [functions.compared(_SIGNS[sign], left, right) for sign, left, right in pairs]
            values = values[2 * len(relation.signs) :]
        else:
            i, j = place[-2:]
            if tree.shape[-2] == tree.shape[-1]:  # a reader takes both for places on one axis
                around.read_along.add((self._position(i), tree.shape[-2]))
            low, high = (bound and i * bound.step + bound.start for bound in (relation.low, relation.high))
            conditions = [self._between(low, j, high)]
            if len(values) == 1 and (distance := (low and j - low) or (high and high - j - 1)):
                return conditions, [functions.applied("power", [values[0], self._position(distance)])]
        return conditions, [maths.call("exp", maths.add(positive_first(values)))] if values else []

    def _lagged(
        self, kernel: Tree, relation: Toeplitz, place: _Forms, around: Surroundings
    ) -> tuple[list[Math], list[Math]]:
        many = len(relation.lags)
        batch, outer, inner = place[: -2 * many], place[-2 * many : -many], place[-many:]
        conditions, forms = [], []
        for lag, i, j, dim in zip(relation.lags, outer, inner, kernel.shape[-many:], strict=True):
            form = i * lag.outer + j * lag.inner + lag.start
            forms.append(self._wrapped(form, dim, around) if lag.is_cyclic else form)
            conditions += [] if lag.is_cyclic else self._limits(form, dim, around)
        return conditions, [self._entry(kernel, [*batch, *forms], around)]

    def _of_matrices(self, tree: Tree, operation: LinearAlgebra, at: Mapping[str, Affine]) -> Math:
        """In a batch, `T[i]` is one matrix."""
        rows, columns = operation.operands[0][-2], operation.operands[0][-1]
        matrices = [
            maths.indexed(self._value(child), [self._position(at[letter]) for letter in word[: word.index(rows)]])
            for child, word in zip(tree.children, operation.operands, strict=True)
        ]
        if operation.function == "det":
            return maths.call("det", *matrices)
        own = [self._position(at[letter]) for letter in operation.result[operation.result.index(columns) :]]
        inverse = functions.inverse(matrices[0], operation.function)
        return maths.indexed(maths.matmul(inverse, matrices[1], len(own)) if matrices[1:] else inverse, own)


def _operands(tree: Tree, at: Mapping[str, Affine]) -> list[_Placed]:
    assert tree.operation
    pairs = zip(tree.children, tree.operation.operands, strict=True)
    return [(child, [at[letter] for letter in word]) for child, word in pairs]


def _without_guards(factors: Sequence[Math]) -> tuple[list[Math], list[Math]]:
    """The conditions outside which a product is 0, and its factors where they hold."""
    conditions: list[Math] = []
    kept, waiting = [], list(factors)[::-1]
    while waiting:
        factor = waiting.pop()
        if factor.kind == "times":
            waiting += factor.parts[::-1]
        elif factor.kind == "cases" and factor.parts[2] == _ZERO:
            conditions += maths.joined_by("and", factor.parts[1])
            waiting.append(factor.parts[0])
        elif (factor.kind, factor.text) == ("fence", "[]"):
            conditions += maths.joined_by("and", factor.parts[0])
        else:
            kept.append(factor)
    return conditions, kept


def _tidy_product(factors: Sequence[Math]) -> Math:
    """Equal factors as a power, and in the usual order: scalars and positions, entries, functions, sums."""

    def order(factor: Math) -> int:
        if factor.kind in ("indexed", "big"):
            return 1 if factor.kind == "indexed" else 3
        return 2 if any(part.kind == "indexed" for part in (factor, *factor.parts)) or factor.kind == "call" else 0

    exponents = maths.powers(*maths.factors_of(factors))
    return maths.product(maths.power(base, exponents[base]) for base in sorted(exponents, key=order))


def _below(ranges: Sequence[Math], conditions: Sequence[Math]) -> Math:
    """As in `i,j`, `j≤i`, `i≤j<i+w` or `j: t[j]≥t[i]`."""
    if not conditions:
        return maths.infix(",", *ranges)
    first, *rest = conditions if ranges[1:] else [functions.about(ranges[0], each) for each in conditions]
    bounded = first.parts[1] if first.kind == "infix" and first.parts[1].text in ("<", "≤") else first
    if len(ranges) > 1 or bounded.text not in ("<", "≤", ">", "≥") or bounded.parts[0] != ranges[0]:
        first = maths.infix(":", maths.infix(",", *ranges), first)
    return maths.infix("and", first, *rest)


def _entry_of(value: Math, place: Sequence[Math]) -> Math:
    if value == maths.ONES:
        return maths.number(1)
    if value.kind == "transposed":
        return _entry_of(value.parts[0], place[::-1])
    if place and (factors := maths.powers(value)).total() > 1:
        return maths.times(maths.power(_entry_of(base, place), n) for base, n in factors.items())
    return maths.indexed(value, place)
