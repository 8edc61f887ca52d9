"""One step of a program in index notation, with its short operands written in place.

A scan of x comes out as `Σ_{j≤i} x[j]`, and a sum of `where(x > 0, log(x), 0)` as `Σ_{i: x[i]>0} log(x[i])`: ranges,
comparisons and guards become conditions below the Σ. The range of an index is stated unless an axis shows it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

from identity_search.emit.maths.fast.series import series_coefficient
from identity_search.ir.definition import Definition, Interpolation, Place
from identity_search.ir.formula.expression import LOG_PARTITIONS, SERIES
from identity_search.ir.formula.powers import Exponent
from identity_search.ir.inequalities import Affine, Sign, along, implies
from identity_search.ir.length import MAX_DIMS, Length
from identity_search.ir.monoids import PROD, SUM, Monoid
from identity_search.ir.signature import Signature
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight
from identity_search.notation import functions, maths
from identity_search.notation.maths import Math
from identity_search.notation.weights import indices, position, series_variable, state_name, weighted_sum
from identity_search.ops.arithmetic import Combine
from identity_search.ops.powers import power_math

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


class IndexNotation(NamedTuple):
    signature: Signature
    value: Callable[[Tree], Math]
    """An operand as a whole."""
    is_in_place: Callable[[Tree, Surroundings], bool]
    """Whether to write out an operand's entry instead."""

    def write(self, step: Tree) -> Math:
        axes, around = self.new_indices(step.shape, Surroundings())
        body = _Entry(self, step, [Affine({axis: 1}) for axis in axes], around).write()
        if not axes:
            return body
        if step.operation and step.operation.takes_matrices:
            body, axes = _whole_matrices(body, axes)
        return Math("array", (body, *(self.with_range(axis, around) for axis in axes)), rank=len(step.shape))

    def new_indices(self, dims: Sequence[int], around: Surroundings) -> tuple[list[Math], Surroundings]:
        names = indices(self.signature, len(around.dims) + len(dims))[len(around.dims) :]
        around.read_along.difference_update([pair for pair in around.read_along if pair[0] in names])
        return names, replace(around, dims={**around.dims, **dict(zip(names, dims, strict=True))})

    def with_range(self, index: Math, around: Surroundings) -> Math:
        """As in `i<n−1`, or the index alone if the axes that it reads show its range."""
        dim = around.dims[index]
        if dim < MAX_DIMS and {own for name, own in around.read_along if name == index} == {dim}:
            return index
        return maths.infix("<", index, position(Affine(offset=Length.of(dim)), self.signature))


class _Entry(Definition[Math]):
    def __init__(self, notation: IndexNotation, step: Tree, place: Place, around: Surroundings) -> None:
        assert step.operation
        names: list[Math] = []
        if bound := step.operation.bound_letters:
            names, around = notation.new_indices([step.dims[letter] for letter in bound], around)
            around = replace(around, is_summand=True)
        super().__init__(step, place, names)
        self._notation, self._around = notation, around

    def write(self) -> Math:
        return self.operation.define(self)

    def of(self, step: Tree, place: Place) -> "_Entry":
        return _Entry(self._notation, step, place, self._around)

    def read(self, step: Tree, place: Place) -> Math:
        if step.operation and self._notation.is_in_place(step, self._around):
            return self.of(step, place).write()
        for form, dim in zip(place, step.shape, strict=True):
            self.lies_along(form, dim)
        return _entry_of(self._notation.value(step), list(map(self.position, place)))

    def lies_along(self, form: Affine, dim: int) -> None:
        self._around.read_along.add((self.position(form), dim))

    def position(self, form: Affine) -> Math:
        return position(form, self._notation.signature)

    def weighted_sum(self, terms: Sequence[tuple[Weight, Math]]) -> Math:
        return weighted_sum([each for each in terms if each[1] != maths.number(0)], self._notation.signature)

    def power(self, base: Math, exponent: int) -> Math:
        return maths.power(base, exponent)

    def function(self, name: str, arguments: Sequence[Math]) -> Math:
        return functions.apply_function(name, arguments)

    def indicator(self, condition: Math) -> Math:
        return maths.fence("[]", condition)

    def choice(self) -> Math:
        condition, known = self.operand(0), self._around.known
        given = frozenset(maths.joined_by("and", condition))
        guarded = _Entry(self._notation, self.step, self.place, replace(self._around, known=known | given))
        chosen = guarded.operand(1)
        return chosen if given <= known else maths.cases(chosen, condition, self.operand(2))

    def compare(self, sign: Sign, left: Math, right: Math) -> Math:
        return functions.comparison(_SIGNS[sign], left, right)

    def precedes(self, low: Affine, high: Affine, or_equal: bool) -> Math:
        """With no index subtracted on either side."""
        gap = high + int(or_equal) - low
        below = Affine({name: -times for name, times in gap.terms.items() if times < 0})
        if below.terms:
            return self.between(None, below, gap + below)[0]
        sizes = (Length.of(dim) * slope for dim, slope in enumerate(gap.offset.slopes) if slope > 0)
        above = Affine(gap.terms, Length() if gap.terms else sum(sizes, Length()))
        return self.between(above - gap + 1, above, None)[0]

    def between(self, low: Affine | None, form: Affine, high: Affine | None) -> list[Math]:
        """As one chain, with the signs that leave no 1 in a bound."""
        chain = self.position(form)
        if high:
            is_closed = high.offset.offset > 0 and bool(high.terms)
            chain = maths.infix("≤" if is_closed else "<", chain, self.position(high - int(is_closed)))
        if low:
            is_open = low.offset.offset == 1 and bool(low.terms)
            bound = self.position(low - int(is_open))
            if high:
                chain = maths.infix("<" if is_open else "≤", bound, chain)
            else:
                chain = maths.infix(">" if is_open else "≥", chain, bound)
        return [chain] if low or high else []

    def on_axis(self, form: Affine, dim: int) -> list[Math]:
        """But for those that the ranges of the indices imply."""
        known = [bound for index, own in self._around.dims.items() for bound in along(index, own)]
        length = Affine(offset=Length.of(dim))
        low = None if implies(known, form) else Affine()
        high = None if implies(known, length - form - 1) else length
        return [self.precedes(low, form, or_equal=True)] if low and not high else self.between(low, form, high)

    def wrap_around(self, form: Affine, dim: int) -> Affine:
        """As it is, if it is plain that it lies within."""
        written, length = self.position(form), self.position(Affine(offset=Length.of(dim)))
        is_reduced = (written.kind, written.text, written.parts[-1:]) == ("infix", "mod", (length,))
        if is_reduced or not self.on_axis(form, dim):
            return form
        return Affine({functions.apply_function("mod", [written, length]): 1})

    def fold(self, monoid: Monoid, conditions: Sequence[Math], factors: Sequence[Math]) -> Math:
        if not self.indices:
            return maths.product([_tidy_product(factors), *map(self.indicator, conditions)])
        if monoid != SUM:
            return self._big("Π" if monoid == PROD else monoid.name, conditions, factors)
        guards, factors = _without_guards(factors)
        return self._big("Σ", [*conditions, *guards], factors)

    def quantile(self, interpolation: Interpolation, conditions: Sequence[Math], value: Math, level: Math) -> Math:
        if interpolation == "median":
            return self._big("median", conditions, [value])
        in_order = self._big("sorted", conditions, [value])
        if interpolation == "rank":
            return maths.subscript(maths.fence("()", in_order), [level])
        method = [] if interpolation == "linear" else [Math("words", text=interpolation)]
        return maths.call("quantile", in_order, level, *method)

    def state(self, values: Sequence[Fraction], level: int) -> Math:
        for form, dim in zip(self.place, self.step.shape, strict=True):
            self.lies_along(form, dim)
        name = state_name(self._notation.signature, level, len(self.place))
        return maths.subscript(name, list(map(self.position, self.place)))

    def over_states(self, state: Tree, values: Sequence[Fraction], level: int, term: Math) -> Math:
        listed = (self.weighted_sum([(Weight.of(each), maths.number(1))] if each else []) for each in values)
        lengths = (self.position(Affine(offset=Length.of(dim))) for dim in state.shape)
        arrays = Math("power", (maths.fence("{}", maths.infix(",", *listed)), maths.infix("×", *lengths)))
        return maths.sum_over(term, [maths.infix("∈", state_name(self._notation.signature, level, 0), arrays)])

    def centre(self) -> Math:
        return self._big("mean", [], self.operands())

    def _big(self, sign: str, conditions: Sequence[Math], factors: Sequence[Math]) -> Math:
        ranges = [self._notation.with_range(index, self._around) for index in self.indices]
        return Math("big", (_tidy_product(factors), _below(ranges, list(dict.fromkeys(conditions)))), sign)

    def matrix_function(self, name: str, batches: Sequence[Place], indices: Place) -> Math:
        """In a batch, `T[i]` is one matrix."""
        if name in SERIES:
            return self._series(name, self.position(indices[0]))
        matrix, *sides = map(self._in_batch, self.step.children, batches)
        if name == "det" or name in LOG_PARTITIONS:
            return maths.call(name, matrix)
        if name == "recurrence" or name.startswith("tensor"):
            return maths.subscript(
                maths.call(name, matrix, *sides, rank=len(indices)), list(map(self.position, indices))
            )
        inverse = functions.inverse(matrix, name)
        value = maths.matmul(inverse, sides[0], len(indices)) if sides else inverse
        return maths.subscript(value, list(map(self.position, indices)))

    def _series(self, name: str, degree: Math) -> Math:
        operands, lengths = self.operands(), [Length.of(self._around.dims[each]) for each in self.indices]
        if name == "subsets" and operands == [maths.number(1)] and len(lengths) == 1:
            return Math("binomial", (self.position(Affine(offset=lengths[0])), degree))
        last = self.indices[-1] if self.indices else None
        from_one = [maths.infix("≥", last, maths.number(1))] if last and name == "cumulants" else []

        def over(sign: str, term: Math) -> Math:
            return self._big(sign, from_one, [term]) if self.indices else term

        return series_coefficient(name, degree, series_variable(self._notation.signature), operands, over, last)

    def matrix_power(
        self, form: str, exponent: Exponent, most: Length, batches: Sequence[Place], indices: Place
    ) -> Math:
        operands = list(map(self._in_batch, self.step.children, batches))
        power = power_math(self.step, form, exponent, operands, self._notation.signature)
        return maths.subscript(power, list(map(self.position, indices)))

    def _in_batch(self, step: Tree, batch: Place) -> Math:
        """The array at this place along its first axes."""
        is_short = batch and len(step.shape) == len(batch) + 2 and self._notation.is_in_place(step, self._around)
        written = self._sum_of_multiples(step, batch) if is_short else None
        return written or maths.subscript(self._notation.value(step), list(map(self.position, batch)))

    def _sum_of_multiples(self, step: Tree, batch: Place) -> Math | None:
        """One matrix of a batch, if it has a form such as `A + s[i]·𝐈`."""
        operation = step.operation
        assert operation
        at, row, column = dict(zip(operation.result, batch, strict=False)), operation.result[-2], operation.result[-1]
        if len(at) < len(batch) or row in at or column in at:
            return None
        scalars, matrices = [], []
        for child, letters in zip(step.children, operation.operands, strict=True):
            if set(letters) <= set(at):
                scalars.append(self.read(child, [at[each] for each in letters]))
            elif set(letters[:-2]) <= set(at) and letters[-2:] in (row + column, column + row) and row != column:
                matrix = self._in_batch(child, [at[each] for each in letters[:-2]])
                matrices.append(matrix if letters[-1] == column else maths.transpose(matrix))
            else:
                return None
        if isinstance(operation, Combine) and not scalars:
            return self.weighted_sum(list(zip(operation.weights, matrices, strict=True)))
        matrices += [maths.IDENTITY] if row == column else []
        return maths.times([*scalars, *matrices]) if step.rule and not step.rule.where and len(matrices) == 1 else None


def _whole_matrices(entry: Math, axes: list[Math]) -> tuple[Math, list[Math]]:
    """`T[i]⁻¹` for each i, in place of `(T[i]⁻¹)[j,l]` for each i, j and l."""
    if entry.kind != "indexed" or entry.parts[0].kind not in ("inverse", "matmul", "power"):
        return entry, axes
    whole, *own = entry.parts
    batch = axes[: -len(own)]
    return (whole, batch) if batch and batch + own == axes else (entry, axes)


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
    if place and value.kind == "ratio" and value.parts[1].rank:
        return maths.over(*(_entry_of(side, place) if side.rank else side for side in value.parts))
    if place and (factors := maths.powers(value)).total() > 1:
        return maths.times(maths.power(_entry_of(base, place), n) for base, n in factors.items())
    return maths.subscript(value, place)
