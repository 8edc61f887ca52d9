"""Sums over an index that two others slide with, as windows along the diagonals of one array.

Σ_k x[i + k]·y[j + k] has the terms x[t]·y[t + d] on the diagonal d = j − i. It is their sum over a window of t.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import permutations, product
from typing import NamedTuple

from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.links import Constraint
from identity_search.ops.diagonals import DiagonalWindow, skewed_shape
from identity_search.ops.indexing import Slice
from identity_search.plan.contraction import Contractor
from identity_search.plan.factors import Factor, apply_operation, dims_of, weighted_sum
from identity_search.plan.placed_links import PlacedLink
from identity_search.plan.slicing import is_inside, read_at


class Skew(NamedTuple):
    """Two variables that leave the terms as they are, if each takes its step while the summed one goes back by 1."""

    variables: tuple[Hashable, ...]
    dims: tuple[int, ...]
    steps: tuple[int, ...]
    width: Length

    @property
    def shape(self) -> tuple[int, ...]:
        return skewed_shape(self.dims[0], self.dims[1], self.width)

    def places(self, diagonal: Hashable) -> dict[Hashable, Affine]:
        """Of the two variables, where the summed one stands for the place along a diagonal."""
        ahead = Affine(), Affine({diagonal: 1}) - Length.of(self.dims[0]) + 1
        moves = zip(self.variables, self.dims, self.steps, ahead, strict=True)
        return {each: at if step > 0 else -at + Length.of(dim) - 1 for each, dim, step, at in moves}

    def sum_windows(self, terms: Factor, nodes: Sequence[int]) -> Factor:
        """Of terms on the place, the diagonal and any batch. The two variables get these nodes."""
        batch, dims = terms.nodes[2:], dict(zip(nodes, self.dims, strict=True))
        total = apply_operation(DiagonalWindow, [terms], (*nodes, *batch), dims, width=self.width)
        for axis in (axis for axis, step in enumerate(self.steps) if step < 0):
            backward = total._replace(nodes=(*total.nodes[:axis], terms.nodes[0], *total.nodes[axis + 1 :]))
            last = Length.of(self.dims[axis]) - 1
            total = apply_operation(Slice, [backward], total.nodes, dims, axis=axis, start=last, step=-1)
        return total


def skews(forms: Sequence[Affine], summed: Hashable, width: Length, dims: Mapping[Hashable, int]) -> Iterator[Skew]:
    """For terms that see the variables only through these forms. `dims` has those that may slide."""
    moving = [each for each in dims if any({each, summed} <= form.terms.keys() for form in forms)]
    for pair, steps in product(permutations(moving, 2), product((1, -1), repeat=2)):
        move = Affine({**dict(zip(pair, steps, strict=True)), summed: -1})
        if not any(sum(form.terms.get(each, 0) * step for each, step in move.terms.items()) for form in forms):
            yield Skew(pair, tuple(map(dims.__getitem__, pair)), steps, width)


def sum_two_windows(
    pair: Sequence[int],
    links: Sequence[PlacedLink],
    factors: Sequence[Factor],
    dims: Mapping[int, int],
    known: Sequence[Affine],
    maker: Contractor,
) -> Iterator[Factor]:
    """The sum of the factors over two nodes, if their links are one equation and the two ends of a window."""
    forms = [[each.form for each in links if isinstance(each, Constraint) and each.test == x] for x in ("==", ">=")]
    (equations, ends), (first, second) = forms, pair
    if (len(equations), len(ends), len(links)) != (1, 2, 3) or abs(equations[0].terms[first]) != 1:
        return
    tied = Affine({first: 1}) - equations[0] * equations[0].terms[first]
    low, high = sorted((end.substitute(first, tied) for end in ends), key=lambda end: -end.terms.get(second, 0))
    if (low + high).terms or low.terms.get(second) != 1:
        return
    along, diagonal, width = max(dims) + 1, max(dims) + 2, (low + high).offset + 1
    place = Affine({along: 1, second: 1}) - low
    places = {first: tied.substitute(second, place), second: place}
    if not all(is_inside(at, dims[node], {**dims, along: width.dim}, known) for node, at in places.items()):
        return
    free = {node: dim for node, dim in dims.items() if node not in dims_of(factors)}
    for skew in skews(list(places.values()), along, width, dict(free.items())):
        inner, read = {**dims, along: skew.shape[0], diagonal: skew.shape[1]}, list(factors)
        for node, at in places.items():
            for variable, value in skew.places(diagonal).items():
                at = at.substitute(variable, value)
            read = [read_at(each, node, at, inner, known) for each in read]
        terms = maker.product(read, inner)
        nodes = (along, diagonal, *(node for node in terms.nodes if node not in (along, diagonal)))
        rows = [node for variable in skew.variables for node in free if node == variable]
        yield skew.sum_windows(weighted_sum([(1, terms)], nodes, inner), rows)
