"""The inverse and the determinant of a matrix, from those of its simplest associate.

An associate of P is Pᵀ, F·P or P·F for a factor F that may be inverted, or I + V·U if P is I + U·V. So A + U·C·V leads
to I + A⁻¹·U·C·V, to I + C·V·A⁻¹·U and to C⁻¹ + V·A⁻¹·U, which is Woodbury's identity. No step needs an inverse other
than that of F.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple, TypeAlias

from identity_search.algebra.matrices.structure import COLUMN, ROW, free_nodes
from identity_search.algebra.ring import Coefficient, NoNormalForm, Value, constant
from identity_search.ir.diagram import EQUAL, LESS, Diagram, flatten_pieces, labels_of, node_dims
from identity_search.ir.weight import Weight
from identity_search.verify.proof.inverses.existence import is_almost_always_invertible
from identity_search.verify.proof.inverses.squares import (
    TRANSPOSED,
    Square,
    as_minors,
    as_products,
    as_square,
    identity,
    is_diagonal,
    is_unchanged,
    placings,
    product,
)
from identity_search.verify.proof.inverses.unknowns import Inverted, Unknowns

MOST_ASSOCIATES = 10
"""Whose neighbours are tried. The textbook identities need up to half as many, and each takes a few milliseconds."""


class _Factor(NamedTuple):
    square: Square
    inverted: Inverted


_Back: TypeAlias = Callable[[Inverted], Inverted]
"""From what is known of an associate to the same for the matrix."""


class _Associate(NamedTuple):
    square: Square
    steps: list[_Back]
    is_update: bool
    """Whether it is I + U·V."""


class Associates:
    def __init__(self, unknowns: Unknowns, last_update: int | None) -> None:
        """A + U·V + x·yᵀ is an update of A + x·yᵀ or of A + U·V, if `last_update` is 0 or −1, and else of neither."""
        self._last_update = last_update
        self.has_choice = False
        """Whether another `last_update` would have mattered."""
        self.unknowns, self.ring = unknowns, unknowns.reducer.ring
        self._reduce = unknowns.reducer.reduce_on
        self._inverted: dict[Hashable, Inverted] = {}
        self._sizes: set[tuple[int, ...]] = set()
        """Of the squares that have been inverted."""
        self._assumed: dict[Hashable, Square] = {}
        self._offered: set[Hashable] = set()
        self._nonzero: set[int] = set()
        """The atoms for the logarithms of what may be inverted."""
        self._factors: dict[Hashable, _Factor] = {}

    def assume_invertible(self, square: Square) -> None:
        if square.value:
            self._assumed[self._normalise(square)[0].key] = square

    def offer(self, square: Square) -> bool:
        """As a factor of later matrices. It is taken if it is assumed to be invertible, or almost always is."""
        if square.key not in self._offered:
            if not (self._is_assumed(square) or is_almost_always_invertible(square, self.ring)):
                return False
            self._offered.add(square.key)
            self._factors[square.key] = _Factor(square, inverted := self.invert(square))
            self._offer_inverse(square, inverted)
            self._nonzero |= labels_of(each[0] for each in inverted.logarithm.items() if _is_whole_atom(*each))
        return True

    def may_invert(self, square: Square) -> bool:
        """Also if its determinant has only factors of those of the squares that were taken."""
        if not square.value or self.offer(square):
            return bool(square.value)
        return labels_of(self._without_constants(self.invert(square).logarithm)) <= self._nonzero

    def is_never_zero(self, logarithm: Value) -> bool:
        """Whether the product is made of determinants that are assumed not to be zero, and of their reciprocals."""
        known = [self._without_constants(self.invert(each).logarithm).items() for each in self._assumed.values()]
        alone = (term for terms in known if len(terms) == 1 for term, weight in terms if _is_whole_atom(term, weight))
        return labels_of(self._without_constants(logarithm)) <= labels_of(alone)

    def invert(self, square: Square) -> Inverted:
        if not square.value:
            raise NoNormalForm("it has the inverse, the determinant or the logarithm of zero")
        if square.key not in self._inverted:
            own = [] if square.dim is None else [ROW, COLUMN]
            standard, nodes = as_square(square.value, own, square.dims, self.ring)
            normal, back = self._normalise(standard)
            if normal.key not in self._inverted:
                found = self._by_structure(normal) or self._search(normal)
                self._inverted[normal.key] = Inverted(*(self._reduce(normal, each) for each in found))
                self._sizes.add(normal.size)
            self._inverted[square.key] = back(self._inverted[normal.key]).on_nodes(nodes, self.ring)
        return self._inverted[square.key]

    def invert_number(self, value: Value, dims: dict[int, int]) -> Inverted:
        """On the value's own nodes, whose dimensions `dims` has."""
        square, nodes = as_square(value, [], dims, self.ring)
        return self.invert(square).on_nodes(nodes, self.ring)

    def _is_assumed(self, square: Square) -> bool:
        return bool(square.value) and self._normalise(square)[0].key in self._assumed

    def _without_constants(self, logarithm: Value) -> Value:
        constants = {label for label, square in self.unknowns.logarithms.items() if not any(square.value)}
        return {each: weight for each, weight in logarithm.items() if constants.isdisjoint(labels_of([each]))}

    def _normalise(self, square: Square) -> tuple[Square, _Back]:
        """The first of it and its transpose, each divided by the weight of one of its terms."""
        ring, found = self.ring, []
        [one] = identity(square.dim, ring)
        for nodes in [{}] if square.dim is None else [{}, TRANSPOSED]:
            value = (nodes and self._reduce(square, ring.substitute(square.value, nodes))) or square.value
            weight = Weight.of(value[one if one in value else min(value)])
            scaled = ring.multiply(value, self.unknowns.reducer.reciprocal(weight))
            found.append((square._replace(value=scaled), nodes, weight))
        normal, nodes, weight = min(found, key=lambda each: each[0].terms())

        def back(inverted: Inverted) -> Inverted:
            scale = self.unknowns.invert_weight(weight).on_diagonal(square.dim, ring)
            return scale.times(inverted, square.dim, ring).on_nodes(nodes, ring)

        return normal, back

    # What needs no search

    def _by_structure(self, square: Square) -> Inverted | None:
        """For a product of numbers, a diagonal, a triangle or a minor."""
        ring = self.ring
        if square.dim is None:
            return self._by_common_factor(square)
        halves = [ring.edge(LESS, ROW, COLUMN), ring.edge(LESS, COLUMN, ROW)]
        filled = [each for each in halves if self._reduce(square, ring.multiply(square.value, each))]
        if len(filled) == 2:
            return self._by_whole(square)
        entries = self._reduce(square, ring.substitute(square.value, {COLUMN: ROW}))
        diagonal = self.invert_number(entries, square.dims).on_diagonal(square.dim, ring)
        return self.unknowns.invert_triangle(square, diagonal, filled[0]) if filled else diagonal

    def _by_whole(self, minor: Square) -> Inverted | None:
        """For A with its row i and its column j replaced by zeros, and c where they cross.

        With P = A⁻¹, its determinant is c·det A·P[j,i], and its inverse is P − P[:,i]·P[j,:]/P[j,i] with 1/c at [j,i].
        """
        ring = self.ring
        for whole, i, j, weight in as_minors(minor, ring):
            if self.may_invert(as_square(whole.value, [ROW, COLUMN], whole.dims, ring)[0]):
                inverse, logarithm = self.invert(whole)
                column, row = ring.substitute(inverse, {COLUMN: i}), ring.substitute(inverse, {ROW: j})
                pivot = self.invert_number(self._reduce(minor, ring.substitute(column, {ROW: j})), minor.dims)
                change = ring.multiply(ring.multiply(column, pivot.inverse), row)
                scale = self.unknowns.invert_weight(weight)
                crossing = ring.multiply(ring.graph((), [(EQUAL, (ROW, j)), (EQUAL, (COLUMN, i))]), scale.inverse)
                logarithm = ring.add(logarithm, pivot.logarithm, scale.logarithm)
                return Inverted(ring.add(ring.subtract(inverse, change), crossing), logarithm)
        return None

    def _by_common_factor(self, number: Square) -> Inverted | None:
        [first, *others] = number.value
        if not first and not others:
            return Inverted(constant(1), {})
        piece = next((each for each in first if all(each in other for other in others)), None)
        if piece is None or (len(first) == 1 and not others):
            return None
        places = {diagram: diagram.index(piece) for diagram in number.value}
        rest = {diagram[:at] + diagram[at + 1 :]: number.value[diagram] for diagram, at in places.items()}
        factor = self.invert(number._replace(value={(piece,): 1}))
        return factor.times(self.invert(number._replace(value=rest)), None, self.ring)

    # The search

    def _search(self, start: Square) -> Inverted:
        """First those like I + U·V and then the simplest, until one is met that is known or is of a simpler kind."""
        self._offer_base(start)
        waiting = [best := _Associate(start, [], is_update=False)]
        seen, tried = {start.key}, 0
        while waiting and (tried := tried + 1) <= MOST_ASSOCIATES:
            waiting.sort(key=lambda each: (not each.is_update, each.square.size))
            square, steps, _ = waiting.pop(0)
            for neighbour, back in self._neighbours(square):
                if not neighbour.value:
                    raise NoNormalForm("it has a matrix that is always singular")
                is_update = any(self._as_update(neighbour))
                is_promising = is_update or neighbour.dim != square.dim or neighbour.size[-1] <= square.size[-1]
                if not (is_promising or neighbour.size in self._sizes):
                    continue
                normal, scale = self._normalise(neighbour)
                found = _Associate(normal, [scale, back, *steps], is_update)
                if normal.key in self._inverted or _is_plain(normal, start):
                    return _go_back(self.invert(normal), found.steps)
                if is_promising and normal.key not in seen:
                    seen.add(normal.key)
                    waiting.append(found)
                    if normal.size < best.square.size and not self._has_more_inverses(normal, start):
                        best = found
        if best.steps:
            return _go_back(self.invert(best.square), best.steps)
        inverted = self.unknowns.invert(start)
        self._offer_inverse(start, inverted)
        return inverted

    def _has_more_inverses(self, square: Square, start: Square) -> bool:
        """Of matrices. Such an atom hides a long sum, so the square only looks simpler."""
        new = (labels_of(square.value) - labels_of(start.value)) & self.unknowns.inverses.keys()
        return any(self.unknowns.inverses[label].dim is not None for label in new)

    def _neighbours(self, square: Square) -> Iterator[tuple[Square, _Back]]:
        ring, dim = self.ring, square.dim
        self._offer_parts(square)
        yield from self._exchanges(square)
        for factor in list(self._placed_factors(square)):
            after = self._reduce(square, product(factor.inverse, square.value, dim, ring))
            yield square._replace(value=after), partial(factor.times, dim=dim, ring=ring)
            if dim is not None:
                before = self._reduce(square, product(square.value, factor.inverse, dim, ring))
                yield square._replace(value=before), partial(Inverted.times, right=factor, dim=dim, ring=ring)

    def _as_update(self, square: Square) -> Iterator[tuple[Value, Value, int | None]]:
        """U, V and the dimension that they share, if it is c·I + U·V."""
        [one] = identity(square.dim, self.ring)
        if square.dim is not None and one in square.value:
            update = {diagram: weight for diagram, weight in square.value.items() if diagram != one}
            yield from as_products(square._replace(value=update), self.ring)

    def _exchanges(self, square: Square) -> Iterator[tuple[Square, _Back]]:
        """I + V·U for I + U·V. The determinants are equal, and (I + U·V)⁻¹ = I − U·(I + V·U)⁻¹·V."""
        ring, one = self.ring, identity(square.dim, self.ring)
        assert all(Weight.of(square.value.get(each, 1)) == Weight.of(1) for each in one)  # it is normalised

        def back(left: Value, right: Value, inner: int | None, core: Inverted) -> Inverted:
            change = product(product(left, core.inverse, inner, ring), right, inner, ring)
            return core._replace(inverse=self._reduce(square, ring.subtract(one, change)))

        for left, right, inner in self._as_update(square):
            core = Square(ring.add(identity(inner, ring), product(right, left, square.dim, ring)), inner, square.batch)
            yield core._replace(value=self._reduce(core, core.value)), partial(back, left, right, inner)

    def _offer_base(self, square: Square) -> None:
        """What it is an update of: the terms that its batch shares, or all but one."""
        if square.dim is None or len(square.value) < 3:
            return
        base = {each: weight for each, weight in square.value.items() if free_nodes({each: 1}) <= {ROW, COLUMN}}
        updates = sorted(each for each in base if not is_diagonal(each))
        if len(base) == len(square.value):
            self.has_choice |= len(updates) > 1
            if len(updates) < 2 or self._last_update is None:
                return
            del base[updates[self._last_update]]
        if len(base) > 1:
            self.offer(Square(base, square.dim))

    def _offer_parts(self, square: Square) -> None:
        """The numbers that scale its terms, the square atoms in them, and its diagonal terms."""
        ring = self.ring
        for label, nodes in (edge for each in square.value for edge in flatten_pieces(each)[1] if edge[0] >= 0):
            dims = node_dims((), shape := ring.atoms[label].shape)
            entry = ring.edge(label, *dims)
            if max(nodes, default=ROW) < 0 and not {ROW, COLUMN} <= set(nodes):
                self.offer(as_square(entry, [], dims, ring)[0])
            if shape[-2:] == (square.dim, square.dim):
                self.offer(as_square(entry, [*dims][-2:], dims, ring)[0])
        if len(diagonal := {each: weight for each, weight in square.value.items() if is_diagonal(each)}) > 1:
            self.offer(as_square(ring.substitute(diagonal, {COLUMN: ROW}), [], square.dims, ring)[0])

    def _offer_inverse(self, square: Square, inverted: Inverted) -> None:
        """A factor is tried only on matrices that have its atoms, and there this inverse exists."""
        inverse, logarithm = square._replace(value=inverted.inverse), self.ring.subtract({}, inverted.logarithm)
        self._factors[inverse.key] = _Factor(inverse, Inverted(square.value, logarithm))

    def _placed_factors(self, square: Square) -> Iterator[Inverted]:
        """Those with no atom that the square lacks, on its nodes. A number may stand on the diagonal."""
        ring, labels = self.ring, labels_of(square.value) | {EQUAL}
        for own, inverted in self._factors.values():
            if not labels_of(own.value) <= labels:
                continue
            if own.dim is None:
                places = {node: dim for node, dim in square.dims.items() if node != COLUMN}
                for nodes in placings(own.batch_dims, places):
                    yield inverted.on_nodes(nodes, ring).on_diagonal(square.dim, ring)
            elif own.dim == square.dim:
                turns = [{}] if is_unchanged(own.value, TRANSPOSED, ring) else [{}, TRANSPOSED]
                for nodes in placings(own.batch_dims, square.batch_dims):
                    yield from (inverted.on_nodes(nodes | turn, ring) for turn in turns)


def _is_plain(square: Square, start: Square) -> bool:
    """Whether a matrix has become a diagonal or a number, or a number has become a constant."""
    if square.dim is None:
        return start.dim is not None or not any(square.value)
    return all(map(is_diagonal, square.value))


def _is_whole_atom(diagram: Diagram, weight: Coefficient) -> bool:
    """Whether this term of a logarithm has every entry of one atom, with an exponent that is zero at no size."""
    _, [(_, nodes), *others] = flatten_pieces(diagram)
    return not others and len(set(nodes)) == len(nodes) and Weight.of(weight).as_fraction() is not None


def _go_back(inverted: Inverted, steps: Sequence[_Back]) -> Inverted:
    return reduce(lambda known, step: step(known), steps, inverted)
