"""The programs of the atoms of an expansion: a part is derived, and a centred array is a subtraction."""

import math

from identity_search.algebra.atoms import Centred, CentreOf, Conjugate, Part, Ramp, Stopped
from identity_search.algebra.ring import Ring
from identity_search.derive.form import Derivation, Solver
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.links import Link, arrays_of
from identity_search.ir.tree import Tree, leaf
from identity_search.ir.weight import Weight
from identity_search.ops import reduction
from identity_search.plan.contraction import contract
from identity_search.plan.factors import Factor, apply_operation, as_number, entrywise, on_axes, positions, weighted_sum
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
                return self._centre(centre)
            case Centred(of, centre, kept):
                return weighted_sum([(1, self._array(of)), (-1, self._array(centre, kept))], axes)
        return Factor(leaf(label, shape), axes)

    def _centre(self, centre: CentreOf) -> Factor:
        array = self._array(centre.of)
        kept = tuple(axis for axis in array.nodes if axis not in centre.axes)
        lengths = [array.tree.shape[axis] for axis in centre.axes]
        if centre.kind == "mean":
            total = contract([array], kept)
            return weighted_sum([(math.prod(map(Weight.size, lengths), start=Weight.of(1)) ** -1, total)], kept)
        if centre.kind == "robust":
            return apply_operation(reduction.Centre, [array], kept)
        for axis, dim in zip(centre.axes, lengths, strict=True):
            place = Length() if centre.kind == "first" else Length.of(dim) - 1
            array = read_at(array, axis, Affine({}, place), {}, self._ring.known)
        return array
