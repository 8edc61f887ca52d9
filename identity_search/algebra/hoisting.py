"""Making an atom of a part of a formula, over the indices that it depends on.

Two parts are one atom if they apply the same function to equal expansions, whatever their indices are called.

In Σ_ij exp(x[i])·exp(x[j]), both factors become entries of one atom, exp(x).
"""

from collections.abc import Hashable, Sequence
from itertools import islice, permutations

from identity_search.algebra.atoms import IndexAxis, Part
from identity_search.algebra.ring import NoNormalForm, Ring, Value
from identity_search.algebra.scope import IndexScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Atom
from identity_search.ir.weight import Weight

ITSELF = "itself"
"""The function of an atom that equals its one argument."""

MAX_ORIENTATIONS = 24
"""All the orders of four axes. An atom with more may be met again under another label, which only costs work."""


def axes_of(node: Node, scope: IndexScope) -> tuple[IndexAxis, ...]:
    """Its free indices, in the order of the widest array that it reads, so that little has to be transposed."""
    if not all(isinstance(variable, Index) for variable in node.free):
        raise NoNormalForm("noise or a permutation stands inside a function that is not a polynomial")
    parts = postorder([node]) if len(node.free) > 1 else []
    entries = sorted((part for part in parts if isinstance(part, e.Entry)), key=lambda entry: -len(entry.indices))
    seen = [*(index for entry in entries for index in entry.indices), *parts, *node.free]
    return tuple(scope[each] for each in dict.fromkeys(seen) if isinstance(each, Index) and each in node.free)


def hoist_as_atom(
    ring: Ring,
    scope: IndexScope,
    node: Node,
    function: Hashable,
    arguments: Sequence[Value] = (),
    inner: Sequence[Index] = (),
) -> tuple[int, tuple[int, ...]]:
    """The edge for a node that is this function of these expansions, in which it binds the indices `inner`.

    A `Where` is 0 wherever its first argument is.
    """
    axes = axes_of(node, scope)
    bound = [scope.node(index) for index in inner]

    def key(order: Sequence[IndexAxis]) -> Hashable:
        nodes = {each: ~place for place, each in enumerate([*(scope.node(axis.variable) for axis in order), *bound])}
        values = (ring.substitute(argument, nodes) for argument in arguments)
        own = tuple(frozenset((diagram, Weight.of(each)) for diagram, each in value.items()) for value in values)
        return (
            function,
            own if arguments else tuple(order),
            tuple(axis.dim for axis in order),
            tuple(i.dim for i in inner),
        )

    for order in islice(permutations(axes), MAX_ORIENTATIONS if arguments else 1):
        if (label := ring.atoms.find(key(order))) is not None:
            return label, tuple(scope.node(axis.variable) for axis in order)
    nodes = tuple(scope.node(axis.variable) for axis in axes)
    is_square = len(axes) == 2 and axes[0].dim == axes[1].dim and bool(arguments)
    follows_first = function == ITSELF or isinstance(node, e.Where)
    is_hollow = is_square and follows_first and not ring.substitute(arguments[0], {nodes[1]: nodes[0]})
    part = Part(node, axes)
    is_symmetric = is_square and key(axes) == key(axes[::-1])
    atom = Atom("", part.shape, is_symmetric, is_hollow, node.is_condition, complex=node.is_complex)
    return ring.atoms.label(part, atom, key(axes)), nodes
