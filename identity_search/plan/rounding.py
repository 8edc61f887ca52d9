"""Running error analysis: a program for the magnitude that a fast form's rounding error is a few roundoffs of.

For `n * sum(x * x) - sum(x)**2` that is `n * sum(x * x) + 2 * abs(sum(x)) * sum(abs(x))`. The rough version has
`n * max(abs(x))` for the last sum, and is one number for all entries, so that it makes no array.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cache, reduce
from typing import Literal, TypeAlias

from identity_search.ir.graph import postorder, transform
from identity_search.ir.signature import Input, Shape
from identity_search.ir.tree import ONE, Tree, apply, with_children
from identity_search.ir.weight import Weight
from identity_search.ops.arithmetic import Combine, Raised, is_constant
from identity_search.ops.convolution import Convolution
from identity_search.ops.diagonals import DiagonalWindow
from identity_search.ops.entrywise import function_of, is_indicator
from identity_search.ops.fourier import Fourier
from identity_search.ops.moments import WindowMoment
from identity_search.ops.reduction import Folding
from identity_search.ops.repair import Expanded, Filter, Gauge, Measure
from identity_search.ops.scan import ChunkedScan, Window
from identity_search.ops.series import Series, SeriesMagnitude
from identity_search.plan.contraction import contract
from identity_search.plan.factors import (
    Factor,
    Nodes,
    apply_operation,
    dims_of,
    entrywise,
    number,
    on_axes,
    operands_of,
    raise_to,
    weighted_sum,
)

DEEPEST_SUMS = 2
"""Magnitudes are carried through so many sums of products. Through more, as along a chain of matrices, they would grow
by √n a step beyond the real errors, whose signs vary."""

MOST_STEPS = 200
"""In a longer form, only the magnitudes of its terms are added, so that the test is much shorter than the form."""

Peak: TypeAlias = Literal["peak", "peak_without_nan"]

_PARTS = ("real", "imag", "conj")
_NEVER_NEGATIVE = ("abs", "exp", "sqrt", "cosh")


class Region:
    """The sums and products that a fast form makes of its atoms."""

    def __init__(self, root: Tree, atoms: Collection[Tree], inputs: Sequence[Input]) -> None:
        self.root, self._atoms, self._inputs = root, atoms, inputs
        inside = {root}
        for step in reversed(postorder([root])):
            if step in inside:
                inside.update(step.children[at] for summand in self.summands(step) for at in summand)
        self.members = [step for step in postorder([root]) if step in inside]
        self.steps = [step for step in self.members if self.summands(step)]
        self.atoms = [step for step in self.members if not self.summands(step) and not is_constant(step)]
        self.adds = any(isinstance(step.operation, Combine) and len(step.children) > 1 for step in self.steps)
        self.adds |= any(isinstance(step.operation, Series) for step in self.steps)
        factors = (each for step in self.steps if step.rule for each in self.factors(step))
        self.has_mask = any(is_indicator(each) and len(each.shape) > 1 for each in factors)
        """Whether it multiplies by a matrix of 0 and 1."""
        self.is_never_negative = cache(self._is_never_negative)
        self.depth: dict[Tree, int] = {}
        """How many sums lie on the way to the atoms."""
        for step in self.members:
            self.is_never_negative(step)
            self.depth[step] = is_sum(step) + max(map(self.depth.__getitem__, self.factors(step)), default=0)

    def summands(self, step: Tree) -> list[tuple[int, ...]]:
        """For each term that the step adds, the places of the operands that it is linear in. Empty for an atom."""
        operation = step.operation
        if (
            operation is None
            or step.entries != "number"
            or isinstance(operation, Filter | Expanded)
            or is_constant(step)
        ):
            return []
        if step is not self.root and step in self._atoms:
            return []
        if isinstance(operation, Combine):
            return [(at,) for at in range(len(step.children))]
        if function_of(step) == "where":
            return [(1,), (2,)]
        if operation.only_moves or function_of(step) in _PARTS:
            return [(0,)]
        if isinstance(operation, WindowMoment):  # linear in no operand. Its centre keeps its terms as small as typed
            return [()]
        if isinstance(operation, Series):
            return [()] if operation.cancels else []
        if isinstance(operation, ChunkedScan) and operation.has_exponents:
            return [(2, 3, 4)]
        if operation.is_polynomial or isinstance(operation, ChunkedScan):
            return [tuple(at for at, child in enumerate(step.children) if child.entries == "number")]
        return [(len(step.children) - 1,)] if operation.sums_locally else []

    def factors(self, step: Tree) -> list[Tree]:
        return [step.children[at] for summand in self.summands(step) for at in summand]

    def _is_never_negative(self, step: Tree) -> bool:
        operation, factors = step.operation, self.factors(step)
        if operation is None:
            return step.input is None or self._inputs[step.input].binary
        if isinstance(operation, Combine):
            has_signs = any(_sign(weight) != 1 for weight in operation.weights)
            return not has_signs and all(map(self.is_never_negative, step.children))
        if isinstance(operation, Raised) and operation.exponent % 2 == 0:
            return True
        if step.rule and len(step.children) == 2 and len(set(zip(step.children, step.rule.operands, strict=True))) == 1:
            return True
        if factors and function_of(step) not in _PARTS and not isinstance(operation, Fourier):
            return all(map(self.is_never_negative, factors))
        return is_indicator(step) or function_of(step) in _NEVER_NEGATIVE


def is_sum(step: Tree) -> bool:
    return bool(step.operation and step.operation.bound_letters and not isinstance(step.operation, Folding))


class Magnitudes:
    """Entry by entry. A step has an *excess* if its error may be more than a few roundoffs of its own size."""

    def __init__(self, region: Region, is_shallow: bool = False) -> None:
        self._region = region
        self._is_shallow = is_shallow or len(region.steps) > MOST_STEPS
        self._excess: dict[Tree, Tree] = {}
        self._counts = {ONE}
        """The steps that only count, which floats do exactly."""
        self._cancelled: set[Tree] = set()
        """The steps with an excess that a subtraction has caused."""
        for step in region.members:
            self._add(step)

    @property
    def of_root(self) -> Tree | None:
        """None if no digit can be lost."""
        return self._excess.get(self._region.root)

    def _add(self, step: Tree) -> None:
        region, factors = self._region, self._region.factors(step)
        if isinstance(step.operation, Fourier):
            self._add_transform(step)
        elif isinstance(step.operation, Series) and step.operation.cancels:
            self._excess[step] = self._of_series(step, step.operation)
        elif is_indicator(step) or is_constant(step) or (factors and self._counts.issuperset(factors)):
            self._counts.add(step)
        elif isinstance(step.operation, Combine) and len(factors) > 1:
            is_exact = all(region.depth[each] == 0 and not region.summands(each) for each in factors)
            is_one_rounding = is_exact and [abs(w.as_fraction() or 0) for w in step.operation.weights] == [1, 1]
            has_excess = not self._excess.keys().isdisjoint(factors)
            if has_excess or not (is_one_rounding or region.is_never_negative(step) or _is_shift(step, region)):
                spare = _costliest(factors, region) if self._is_shallow and not has_excess else None
                terms = [None if at == spare else self.of(each) for at, each in enumerate(factors)]
                self._excess[step] = self._weighted(step, terms)
                self._cancelled.add(step)
        elif factors:
            self._add_product(step)

    def _add_transform(self, step: Tree) -> None:
        """The errors of an FFT are spread evenly, so each entry's is relative to the norm of all that it sums.

        Those of the sum as typed are larger. So where only squares are added, as in a periodogram, nothing is lost.
        """
        region, [operand] = self._region, step.children
        totals = [each for each in region.steps if isinstance(each.operation, Combine) and len(each.children) > 1]
        if totals and all(map(region.is_never_negative, totals)) and operand not in self._excess:
            return
        self._excess[step] = self._norms(step, self.of(operand))
        if operand in self._cancelled:
            self._cancelled.add(step)

    def _of_series(self, step: Tree, series: Series) -> Tree:
        bound = SeriesMagnitude(series.operands, series.result, series.function, series.highest)
        return apply(bound, *step.children, shape=step.shape)

    def _norms(self, transform: Tree, magnitude: Tree) -> Tree:
        result = on_axes(transform)
        terms = Factor(magnitude, operands_of(result)[0].nodes)
        squares = contract([terms, terms], tuple(node for node in terms.nodes if node in result.nodes))
        return weighted_sum([(1, entrywise("sqrt", squares))], result.nodes, dims_of([result])).tree

    def _add_product(self, step: Tree) -> None:
        region, factors = self._region, self._region.factors(step)
        places = [at for summand in region.summands(step) for at in summand]
        inexact = [at for at in places if self._counts_as_inexact(step.children[at], step)]
        if not self._cancelled.isdisjoint(factors):
            self._cancelled.add(step)
        if isinstance(step.operation, Combine) and inexact:
            self._excess[step] = self._weighted(step, [self.of(factors[0])])
        elif function_of(step) == "where" and inexact:
            self._excess[step] = self._on(step, {at: self.of(step.children[at]) for at in places})
        elif function_of(step) in _PARTS:
            self._excess[step] = self.of(factors[0])
        elif isinstance(step.operation, Raised) and inexact:
            self._excess[step] = self._power(factors[0], step.operation.exponent)
        elif is_sum(step) and (deep := [step.children[at] for at in inexact if self._is_deep(step.children[at])]):
            own = self._on(step, {at: self._size(step.children[at]) for at in places})
            size, share = on_axes(self._size(step)), Factor(total(map(self._loss, dict.fromkeys(deep))), ())
            self._excess[step] = total([own, contract([size, share], size.nodes).tree])
        elif step.operation and inexact:
            sizes = {at: self._size(step.children[at]) for at in places}
            alike = Counter((step.children[at], step.operation.operands[at]) for at in inexact)  # as in x * x
            operands = [*zip(step.children, step.operation.operands, strict=True)]
            terms = [
                (times, on_axes(self._on(step, sizes | {operands.index(each): self._excess[each[0]]})))
                for each, times in alike.items()
            ]
            self._excess[step] = weighted_sum(terms, terms[0][1].nodes).tree
        elif isinstance(step.operation, Convolution) and region.adds:  # the errors of an FFT are spread evenly
            norms = Factor(product(gauge("norm_of", each) for each in factors), ())
            self._excess[step] = weighted_sum([(1, norms)], self._nodes(step)[1], dims_of([on_axes(step)])).tree
        elif is_sum(step) and not self._is_shallow and not region.is_never_negative(step):
            self._excess[step] = self._on(step, {at: self._size(step.children[at]) for at in places})

    def _counts_as_inexact(self, operand: Tree, step: Tree) -> bool:
        return operand in self._cancelled or (operand in self._excess and not (is_sum(step) and self._is_deep(operand)))

    def _is_deep(self, step: Tree) -> bool:
        return self._region.depth[step] >= DEEPEST_SUMS

    def _loss(self, step: Tree) -> Tree:
        """How many times its size its magnitude is. Further sums pass such an error on as they do the value."""
        sides = (each if not each.shape else gauge("peak", each) for each in (self._excess[step], self._size(step)))
        return entrywise("divide", *map(on_axes, sides)).tree

    def of(self, step: Tree) -> Tree:
        return self._excess.get(step) or self._size(step)

    def _size(self, step: Tree) -> Tree:
        return step if self._region.is_never_negative(step) else entrywise("abs", on_axes(step)).tree

    def _on(self, step: Tree, operands: dict[int, Tree]) -> Tree:
        """The step's operation, with these in the places of some operands."""
        return with_children(step, [operands.get(at, child) for at, child in enumerate(step.children)])

    def _nodes(self, step: Tree) -> tuple[list[Nodes], Nodes]:
        """Of the magnitudes of its operands, and of its own."""
        return [each.nodes for each in operands_of(on_axes(step))], on_axes(step).nodes

    def _weighted(self, step: Tree, operands: Sequence[Tree | None]) -> Tree:
        assert isinstance(step.operation, Combine)
        given, nodes = self._nodes(step)
        terms = zip(step.operation.weights, operands, given, strict=True)
        parts = [self._positive(weight, Factor(tree, own)) for weight, tree, own in terms if tree]
        return weighted_sum(parts, nodes, dims_of([on_axes(step)])).tree

    def _positive(self, weight: Weight, factor: Factor) -> tuple[Weight, Factor]:
        if sign := _sign(weight):
            return weight * sign, factor
        scaled = weighted_sum([(weight, factor)], factor.nodes)
        return Weight.of(1), Factor(self._size(scaled.tree), factor.nodes)

    def _power(self, base: Tree, exponent: int) -> Tree:
        lower = raise_to(on_axes(self._size(base)), exponent - 1)
        return weighted_sum([(exponent, contract([lower, on_axes(self._excess[base])], lower.nodes))], lower.nodes).tree


class RoughMagnitudes(Magnitudes):
    """One number that is at least the magnitude of every entry. On exact numbers it is 0, at no cost."""

    def __init__(self, region: Region, peak: Peak) -> None:
        self._peak, self._fine = peak, cache(lambda: Magnitudes(region))
        self._size = cache(self._size)  # type: ignore[method-assign]
        super().__init__(region)

    def _size(self, step: Tree) -> Tree:
        """A product or a move is not looked at, so that its array need not be kept."""
        region = self._region
        if step is ONE or is_indicator(step):
            return ONE
        if step in self._counts and is_sum(step):
            return self._on(step, dict(enumerate(map(self._size, region.factors(step)))))
        if (
            step.shape
            and len(region.summands(step)) == 1
            and not is_sum(step)
            and not isinstance(step.operation, Combine)
        ):
            sizes = [self._size(each) for each in region.factors(step)]
            exponent = step.operation.exponent if isinstance(step.operation, Raised) else 1
            return raise_to(Factor(product(sizes), ()), exponent).tree
        return gauge(self._peak, step)

    def _on(self, step: Tree, operands: dict[int, Tree]) -> Tree:
        if function_of(step) == "where":
            return total(operands.values())
        assert step.operation
        if not is_sum(step):
            return product(operands.values())
        if isinstance(step.operation, Convolution) and self._excess.keys().isdisjoint(step.children):
            return product(gauge("norm_of", each) for each in step.children)  # by Cauchy and Schwarz
        hides_weights = step.operation.discards and not isinstance(step.operation, DiagonalWindow)
        if hides_weights or not step.operation.is_polynomial:  # its weights have no known bound
            return gauge(self._peak, _on_floats_only(self._fine().of(step), step))
        count = reduce(Weight.__mul__, map(Weight.size, summed_shape(step)), Weight.of(1))
        return weighted_sum([(count, Factor(product(operands.values()), ()))], ()).tree

    def _of_series(self, step: Tree, series: Series) -> Tree:
        return gauge(self._peak, super()._of_series(step, series))

    def _norms(self, transform: Tree, magnitude: Tree) -> Tree:
        [count] = map(Weight.size, summed_shape(transform))
        return product([entrywise("sqrt", number(count)).tree, magnitude])

    def _nodes(self, step: Tree) -> tuple[list[Nodes], Nodes]:
        return [()] * len(step.children), ()


def quick_magnitude(region: Region, peak: Peak, squares: bool) -> Tree | None:
    """The one that every call pays for. It may be signed, and an entry that fails its test gets the sharper one.

    The entries of an array may differ widely in size, as running sums do, so each has the size of its own terms.
    If the part `squares` a sum, those cancel inside a product of sums, where only a bound sees them.
    """
    is_hidden = squares and any(is_sum(step) and region.depth[step] > 1 for step in region.steps)
    if not region.root.shape or is_hidden or any(_needs_bound(step, region) for step in region.steps):
        return RoughMagnitudes(region, peak).of_root
    if (found := Magnitudes(region, is_shallow=True).of_root) is None:
        return RoughMagnitudes(region, peak).of_root
    return _on_floats_only(found.children[0] if function_of(found) == "abs" else found, region.root)


def _needs_bound(step: Tree, region: Region) -> bool:
    """Whether the sizes of its terms would take an array larger than they are, or could hide what a sum has lost.

    In x[i]·Σ_j w[i, j] − Σ_j w[i, j]·x[j], with weights that add up to 0, both terms are small however large x is.
    """
    factors = region.factors(step)
    if isinstance(step.operation, Combine):
        return len(step.shape) > 1 and any(0 < len(each.shape) < len(step.shape) for each in factors)
    has_atom = any(each.degree and not region.depth[each] for each in factors)
    has_signed_sum = any(is_sum(each) and each.degree and not region.is_never_negative(each) for each in factors)
    return not is_sum(step) and has_atom and has_signed_sum


def _on_floats_only(magnitude: Tree, value: Tree) -> Tree:
    """With `magnitudes` for `abs`, which other numbers need not have."""
    given = set(postorder([value]))

    def change(step: Tree, children: list[Tree]) -> Tree:
        is_size = function_of(step) == "abs" and step not in given
        return gauge("magnitudes", children[0]) if is_size else with_children(step, children)

    return transform([magnitude], change)[0]


def _costliest(terms: Sequence[Tree], region: Region) -> int:
    """The place of the term to leave out of a magnitude: where they cancel, it is no larger than the others are."""
    return max(range(len(terms)), key=lambda at: (len(terms[at].shape), not region.is_never_negative(terms[at]), at))


def gauge(function: Measure, step: Tree) -> Tree:
    value = on_axes(step)
    return apply_operation(Gauge, [value], value.nodes if function == "magnitudes" else (), function=function).tree


def total(steps: Iterable[Tree]) -> Tree:
    """Of steps of one shape. The sum of none is the number 0."""
    terms = [on_axes(each) for each in steps]
    return weighted_sum([(1, each) for each in terms], terms[0].nodes if terms else ()).tree


def product(scalars: Iterable[Tree]) -> Tree:
    factors = [Factor(each, ()) for each in scalars if each is not ONE]
    return reduce(lambda left, right: contract([left, right], ()), factors).tree if factors else ONE


def summed_shape(step: Tree) -> Shape:
    operation = step.operation
    assert operation
    if isinstance(operation, DiagonalWindow):
        return (operation.width.dim,)
    if isinstance(operation, Window):
        low, high = operation.span.ends
        return ((high - low).dim,)
    return tuple(step.dims[letter] for letter in operation.bound_letters)


def _is_shift(step: Tree, region: Region) -> bool:
    """Whether it centres an input that is used further, as the programs of a search do."""
    first, *others = step.children
    is_centre = len(others) == 1 and len(others[0].shape) < len(first.shape) and others[0].degree == 1
    return step is not region.root and first.input is not None and is_centre and first in postorder(others)


def _sign(weight: Weight) -> int:
    """0 if it may depend on the sizes."""
    if (constant := weight.as_fraction()) is not None:
        return -1 if constant < 0 else 1
    summand, *others = weight.factorise()
    coefficients = [value for factor, exponent in summand.factors if exponent % 2 for value in factor.values()]
    if others or any(value < 0 for value in coefficients) or any(each.base == -1 for each in summand.growth):
        return 0
    return -1 if summand.constant < 0 else 1
