"""Atoms: the arrays that the algebra does not look into. The label of an edge is its atom's place in one table."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

from identity_search.ir.diagram import AT_MOST
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.length import Length
from identity_search.ir.links import LINKS, Decay, Gates, Link, Wave, map_link
from identity_search.ir.signature import Atom, Shape, Signature
from identity_search.ops.scan import Span


class IndexAxis(NamedTuple):
    """The axis along which an index runs: at place p of the axis, the index is `start + p`."""

    variable: Index
    dim: int
    start: Length = Length()


class Part(NamedTuple):
    """A piece of a formula as an array, and so a target in its own right."""

    node: Node
    axes: tuple[IndexAxis, ...]

    @property
    def shape(self) -> Shape:
        return tuple(axis.dim for axis in self.axes)


class Ramp(NamedTuple):
    """The numbers `start + step * i`."""

    start: Length
    step: int


class Conjugate(NamedTuple):
    of: int


class Stopped(NamedTuple):
    """An input with its gradient stopped."""

    of: int


class InWindows(NamedTuple):
    """A centre for each window, of those that slide with a free node."""

    node: int
    span: Span


class InGroups(NamedTuple):
    """A centre for each group of entries with equal keys."""

    keys: tuple[tuple[int, int], ...]
    """Each with the atom that it is compared with, so that the program groups only once."""


CentreKind: TypeAlias = Literal["mean", "first", "last", "robust"] | InWindows | InGroups


class CentreOf(NamedTuple):
    """A value amid the entries of an atom, taken over some of its axes."""

    of: int
    axes: tuple[int, ...]
    kind: CentreKind


class Centred(NamedTuple):
    """An atom minus a centre, which lies along the axes that are `kept`."""

    of: int
    centre: int
    kept: tuple[int, ...]


Definition: TypeAlias = Part | Ramp | Conjugate | Stopped | CentreOf | Centred | Link[int]


class Atoms:
    """The inputs come first. Formulas that share a table have equal labels for equal atoms."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self.listed: list[Atom] = list(signature.inputs)
        self.definitions: dict[int, Definition] = {}
        self.reciprocals: dict[int, int] = {}
        """For some atoms, another whose product with it is 1 wherever both have a value."""
        self.pins: dict[int, tuple[int, int]] = {}
        """The dimension and the place of each marker that pins a node."""
        self._labels: dict[Hashable, int] = {}
        self._markers: dict[object, int] = {}

    def __getitem__(self, label: int) -> Atom:
        return self.listed[label]

    def find(self, key: Hashable) -> int | None:
        return self._labels.get(key)

    def label(self, definition: Definition, atom: Atom, key: Hashable = None) -> int:
        """Atoms with equal keys are one. The key is the definition, unless another is given."""
        key = key or (type(definition).__name__, definition, atom.shape)
        if key not in self._labels:
            self._labels[key] = len(self.listed)
            self.definitions[len(self.listed)] = definition
            self.listed.append(atom)
        return self._labels[key]

    def link(self, label: int) -> Link[int] | None:
        definition = self.definitions.get(label)
        return definition if isinstance(definition, LINKS) else None

    def marker(self, purpose: object) -> int:
        """The label for edges that only mark nodes until a sum over them is reached."""
        return self._markers.setdefault(purpose, AT_MOST - 1 - len(self._markers))

    def conjugate(self, label: int) -> int:
        if label < 0 or not self[label].complex:
            return label
        if isinstance(definition := self.definitions.get(label), Conjugate):
            return definition.of
        atom = self[label]
        if isinstance(definition, Wave):
            return self.label(definition._replace(step=-definition.step), atom)
        if isinstance(definition, Decay | Gates):
            return self.label(map_link(definition, self.conjugate, lambda form: form), atom)
        return self.label(Conjugate(label), Atom("", atom.shape, atom.symmetric, atom.hollow, complex=True))

    def stopped(self, label: int) -> int:
        return self.label(Stopped(label), replace(self[label], name=""))

    def halves(self, left: int, nodes: Sequence[int]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The nodes of an edge that reads two atoms, as those of the atom `left` and the rest."""
        count = len(self[left].shape)
        return tuple(nodes[:count]), tuple(nodes[count:])
