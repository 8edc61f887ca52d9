"""Centring, so that a sum whose leading terms cancel keeps its digits.

Write x = c + d, where c is a computed centre. The expansion in d is Taylor's series about x = d, which is exact for any
c. If it has a lower degree in c than the sum has in x, the large parts have cancelled here and not in floating point.

Σ_ij (x[i] − x[j])² goes in as 2n·sum(x²) − 2·sum(x)², and comes out as 2n·sum(d²) where c is the mean.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import partial
from itertools import combinations, count
from typing import TypeAlias

from identity_search.algebra.atoms import Centred, CentreKind, CentreOf, InGroups, InWindows, Part, Ramp
from identity_search.algebra.constraints import Region
from identity_search.algebra.invariance import ignores_shift
from identity_search.algebra.locality import local_centre
from identity_search.algebra.ring import Ring, Value, has_both_signs
from identity_search.algebra.simplification import Simplifier
from identity_search.ir.diagram import Edge, flatten_pieces, labels_of, node_dims
from identity_search.ir.length import MAX_DIMS
from identity_search.ir.links import Deviation, Ordering, arrays_of, nodes_of
from identity_search.ir.signature import Atom, Shape

MAX_GROWTH = 4
"""Where the centre does not drop out, the terms multiply. Past this factor they cost more than the digits are worth."""

MAX_SHARED_GROWTH = 2
"""The same for a centre of several atoms, which gains only if they happen to share an offset."""

MAX_SHIFTED = 4
"""Among more atoms than this, only each alone and all together are tried for a shared centre."""

_Shift: TypeAlias = Mapping[int, tuple[int, ...]]
"""Atoms that move together, each with the axes along which the centre varies."""


class Centring:
    def __init__(self, ring: Ring, shape: Shape, part: Part | None = None) -> None:
        """`part` is what was expanded, if that is known."""
        self._ring, self._atoms, self._shape, self._part = ring, ring.atoms, shape, part
        self._free = node_dims((), shape)
        self._simplifier = Simplifier(ring, self._free)

    def centre_atoms(self, value: Value) -> Value:
        if not has_both_signs(value):
            return value
        labels = sorted(labels_of(value))
        movable = list(filter(self._can_move, labels))
        sizes = range(1, len(movable) + 1) if len(movable) <= MAX_SHIFTED else (1, len(movable))
        for group in (group for size in sizes for group in combinations(movable, size)):
            if not set(group) <= set(movable) or not self._cancels(value, dict.fromkeys(group, ())):
                continue  # what one centre for all entries leaves, no other centre takes away
            for shift in self._shifts(group):
                if self._cancels(value, shift) and (moved := self._shift_atoms(value, shift)) is not None:
                    value, movable = moved, [label for label in movable if label not in group]
                    break
        for label in filter(partial(self._is_ignored, value), movable):
            value = self._shift_atoms(value, {label: ()}, is_ignored=True) or value
        return value

    def _is_ignored(self, value: Value, label: int) -> bool:
        """Whether the part, and every atom in it, is written so that a shift of this input cannot change it."""
        if self._part is None or label in self._atoms.definitions or self._atoms[label].complex:
            return False
        links = filter(None, map(self._atoms.link, labels_of(value)))
        moving = (link for link in links if not (isinstance(link, Ordering) and link.left == link.right == label))
        read = {each for link in moving for each in arrays_of(link)}
        parts = [
            each for other in read | labels_of(value) if isinstance(each := self._atoms.definitions.get(other), Part)
        ]
        signature = self._atoms.signature
        return label not in read and all(ignores_shift(part, label, signature) for part in [self._part, *parts])

    def _can_move(self, label: int) -> bool:
        if label < 0 or self._atoms.link(label) or isinstance(self._atoms.definitions.get(label), Ramp):
            return False
        atom = self._atoms[label]
        return bool(atom.shape) and not (atom.binary or atom.hollow or atom.centered or getattr(atom, "sparse", False))

    def _shifts(self, group: Sequence[int]) -> Iterator[_Shift]:
        """A centre for each column, or the like, before one for all entries."""
        first, *_ = atoms = [self._atoms[label] for label in group]
        for gone in range(len(first.shape)) if len(first.shape) > 1 else ():
            shape = first.shape[:gone] + first.shape[gone + 1 :]
            choices = [[*_subsequences(atom.shape, shape, gone)] for atom in atoms]
            if all(choices) and not any(atom.symmetric for atom in atoms):
                yield {label: each[0] for label, each in zip(group, choices, strict=True)}
        yield dict.fromkeys(group, ())

    def _at_centre(self, shift: _Shift, kind: CentreKind) -> tuple[int, Callable[[Edge], Edge]]:
        """The label of the centre, and the map that puts it in place of each shifted atom."""
        label, kept = next(iter(shift.items()))
        atom = self._atoms[label]
        gone = tuple(axis for axis in range(len(atom.shape)) if axis not in kept)
        shape = tuple(atom.shape[axis] for axis in kept)
        centre = self._atoms.label(CentreOf(label, gone, kind), Atom("", shape, complex=atom.complex))

        def constant(edge: Edge) -> Edge:
            return (centre, tuple(edge[1][axis] for axis in shift[edge[0]])) if edge[0] in shift else edge

        return centre, constant

    def _cancels(self, value: Value, shift: _Shift) -> bool:
        """Whether the centre's degree is lower than that of the atoms."""
        degrees = {diagram: sum(each in shift for _, edges in diagram for each, _ in edges) for diagram in value}
        top = max(degrees.values())
        leading = {diagram: each for diagram, each in value.items() if degrees[diagram] == top}
        _, constant = self._at_centre(shift, "mean")
        return top > 0 and not self._simplifier.simplify(self._ring.map_edges(leading, constant))

    def _shift_atoms(self, value: Value, shift: _Shift, is_ignored: bool = False) -> Value | None:
        """None if that takes too many terms. If the shift `is_ignored`, the series has only its first term."""
        label, kept = next(iter(shift.items()))
        shape = self._atoms[label].shape
        gone = tuple(axis for axis in range(len(shape)) if axis not in kept)
        kind = self._kind(value, shift, {shape[axis] for axis in gone})
        centre, constant = self._at_centre(shift, kind)
        total = value if is_ignored else self._series(value, shift, constant)
        is_dropped = total == value and len(shift) == 1
        if is_dropped and (local := local_centre(self._regions(value), label, kept, self._atoms)):
            return self._shift_locally(value, label, *local)
        labels = {
            each: self._centred_label(each, centre, axes, each == label and kind == "mean" and gone == (0,))
            for each, axes in shift.items()
        }
        total = self._ring.map_edges(total, lambda edge: (labels.get(edge[0], edge[0]), edge[1]))
        most = MAX_GROWTH * (len(value) + 1) if len(shift) == 1 else MAX_SHARED_GROWTH * len(value) + 1
        return total if len(total) <= most else None

    def _shift_locally(self, value: Value, label: int, axis: int, kind: InWindows | InGroups) -> Value:
        """A group's centre lies beside each member. That of a window lies on the free node, so it takes a link."""
        atom = self._atoms[label]
        shape = list(atom.shape)
        if isinstance(kind, InWindows):
            shape[axis] = self._free[kind.node]
        centre = self._atoms.label(CentreOf(label, (axis,), kind), Atom("", tuple(shape), complex=atom.complex))
        if isinstance(kind, InGroups):
            centred = self._centred_label(label, centre, tuple(range(len(shape))), False)
            return self._ring.map_edges(value, lambda edge: (centred, edge[1]) if edge[0] == label else edge)
        link = self._atoms.label(Deviation(label, centre), Atom("", (*atom.shape, *shape), complex=atom.complex))

        def deviation(edge: Edge) -> Edge:
            own, nodes = edge
            return (link, (*nodes, *nodes[:axis], kind.node, *nodes[axis + 1 :])) if own == label else edge

        return self._ring.map_edges(value, deviation)

    def _regions(self, value: Value) -> list[Region]:
        return [self._simplifier.constraints.region(*flatten_pieces(diagram), self._free) for diagram in value]

    def _series(self, value: Value, shift: _Shift, constant: Callable[[Edge], Edge]) -> Value:
        total, term = dict(value), value
        for order in count(1):
            derivative: Value = {}
            for diagram, coefficient in term.items():
                dims, edges = flatten_pieces(diagram)
                for edge in {edge for edge in edges if edge[0] in shift}:
                    rest = [*edges, constant(edge)]
                    rest.remove(edge)
                    self._ring.add_to(
                        derivative, self._ring.graph(dims, rest), coefficient * Fraction(edges.count(edge), order)
                    )
            if not (term := self._simplifier.simplify(derivative)):
                break
            self._ring.add_to(total, term)
        return total

    def _centred_label(self, label: int, centre: int, kept: tuple[int, ...], sums_to_zero: bool) -> int:
        atom = self._atoms[label]
        is_complex = atom.complex or self._atoms[centre].complex
        return self._atoms.label(
            Centred(label, centre, kept),
            Atom("", atom.shape, atom.symmetric, centered=sums_to_zero, complex=is_complex),
        )

    def _kind(self, value: Value, shift: _Shift, gone: set[int]) -> CentreKind:
        """The mean, if every entry reaches every result anyway. A running result must not see what comes later."""
        regions = self._regions(value)
        parts = (self._atoms.definitions.get(label) for region in regions for label, _ in region.edges)
        is_selective = any(isinstance(part, Part) and part.node.is_condition for part in parts)
        is_positional = any(region.forms for region in regions)
        if not is_selective and not is_positional and gone.isdisjoint(self._shape) and max(gone) < MAX_DIMS:
            return "mean"
        slopes = {
            form.terms[node] > 0
            for region in regions
            for form in region.forms
            for node in nodes_of(form)
            if node >= 0 and min(nodes_of(form)) < 0
        }
        if len(slopes) == len(gone) == len(shift) == 1 and not is_selective and max(gone) < MAX_DIMS:
            return "last" if slopes.pop() else "first"
        return "robust"


def _subsequences(shape: Shape, wanted: Shape, gone: int) -> Iterator[tuple[int, ...]]:
    """The sets of axes that have these dimensions, with the one that leaves out the axis `gone` first."""
    found = (axes for axes in combinations(range(len(shape)), len(wanted)) if tuple(shape[a] for a in axes) == wanted)
    return iter(sorted(found, key=lambda axes: gone in axes))
