"""The programs of the atoms of an expansion: a part is derived, and a centred array is a subtraction."""

import math

from identity_search.algebra.atoms import Centred, CentreOf, Conjugate, InGroups, InWindows, Part, Ramp, Stopped
from identity_search.algebra.ring import Ring
from identity_search.derive.form import Derivation, Solver
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.links import Link, arrays_of
from identity_search.ir.signature import Shape
from identity_search.ir.tree import Tree, leaf
from identity_search.ir.weight import Weight
from identity_search.ops import reduction
from identity_search.ops.comparison import Comparison
from identity_search.ops.moments import GroupCentre, WindowCentre
from identity_search.plan.contraction import contract
from identity_search.plan.factors import (
    Factor,
    apply_operation,
    as_number,
    dims_of,
    entrywise,
    on_axes,
    positions,
    weighted_sum,
)
from identity_search.plan.slicing import read_at


class SolvedAtoms:
    def __init__(self, ring: Ring, solve: Solver) -> None:
        self._ring, self._solve = ring, solve
        self.trees: dict[int, Tree] = {}
        self.links: dict[int, Link[int]] = {}
        self.parts: dict[Part, Derivation] = {}

    def add(self, label: int) -> None:
        if link := self._ring.atoms.link(label):
            self.links[label] = link
            for each in arrays_of(link):
                self.add(each)
        elif label >= 0 and label not in self.trees:
            self.trees[label] = self._atom_factor(label).tree

    def _array(self, label: int, nodes: tuple[int, ...] | None = None) -> Factor:
        self.add(label)
        tree = self.trees[label]
        return as_number(on_axes(tree) if nodes is None else Factor(tree, nodes))

    def _atom_factor(self, label: int) -> Factor:
        shape = self._ring.atoms[label].shape
        axes = tuple(range(len(shape)))
        match self._ring.atoms.definitions.get(label):
            case Part() as part:
                self.parts[part] = self._solve(part)
                return Factor(self.parts[part].program, axes)
            case Ramp(start, step):
                return as_number(positions(0, shape[0], start, step))
            case Conjugate(of):
                return entrywise("conj", self._array(of))
            case Stopped(of):
                return entrywise("detach", self._array(of))
            case CentreOf() as centre:
                return self._centre(centre, shape)
            case Centred(of, centre, kept):
                array = self._array(of)
                for each in self._subtrahends(centre):
                    array = weighted_sum([(1, array), (-1, Factor(each, kept))], axes)
                return array
        return Factor(leaf(label, shape), axes)

    def _subtrahends(self, label: int) -> list[Tree]:
        """The centre, in parts. An expansion takes Σ (x − mean(x)) for 0, so the rounding of the mean must not show.

        Such a mean is an entry and then the mean of the rest, which is 0 for constant data, and small for any offset.
        """
        centre = self._ring.atoms.definitions[label]
        if not (isinstance(centre, CentreOf) and centre.kind == "mean" and centre.axes == (0,)):
            return [self._array(label).tree]
        array = self._array(centre.of)
        entry = apply_operation(reduction.Centre, [array], array.nodes[1:])
        return [entry.tree, _mean(weighted_sum([(1, array), (-1, entry)], array.nodes), entry.nodes).tree]

    def _centre(self, centre: CentreOf, shape: Shape) -> Factor:
        array = self._array(centre.of)
        kept = tuple(axis for axis in array.nodes if axis not in centre.axes)
        axis, new = centre.axes[0], len(array.nodes)
        match centre.kind:
            case "mean":
                return _mean(array, kept)
            case "robust":
                return apply_operation(reduction.Centre, [array], kept)
            case InWindows(_, span):
                nodes = tuple(new if each == axis else each for each in array.nodes)
                return apply_operation(WindowCentre, [array], nodes, {new: shape[axis]}, axis=axis, span=span)
            case InGroups(pairs):
                keys = [key for u, v in pairs for key in (self._array(u, (axis,)), self._array(v, (new,)))]
                groups = apply_operation(Comparison, keys, (new, axis), signs=("==",) * len(pairs))
                common = apply_operation(reduction.Centre, [array], kept)
                return apply_operation(GroupCentre, [common, groups, array], array.nodes)
        place = Length() if centre.kind == "first" else Length.of(array.tree.shape[axis]) - 1
        return read_at(array, axis, Affine({}, place), {}, self._ring.known)


def _mean(array: Factor, kept: tuple[int, ...]) -> Factor:
    sizes = (Weight.size(dim) for node, dim in dims_of([array]).items() if node not in kept)
    return weighted_sum([(math.prod(sizes, start=Weight.of(1)) ** -1, contract([array], kept))], kept)
