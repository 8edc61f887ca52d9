"""Making an atom of a part of a formula, over the indices that it depends on.

Two parts are one atom if they apply the same function to equal expansions, whatever their indices are called.
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import islice, permutations

from identity_search.algebra.atoms import Carrier, Part
from identity_search.algebra.ring import NoNormalForm, Ring, Value
from identity_search.algebra.scope import Carriers
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import gap, linear_form, node_of
from identity_search.ir.formula.scalars import rebuild
from identity_search.ir.formula.substitution import substitute
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.signature import Atom
from identity_search.ir.weight import Weight

ITSELF = "itself"
"""The function of an atom that equals its one argument."""

MAX_ORIENTATIONS = 24
"""All the orders of four axes. An atom with more may be met again under another label, which only costs work."""


def axes_of(node: Node, carriers: Carriers) -> tuple[Carrier, ...]:
    """Its free indices, in the order of the widest array that it reads, so that little has to be transposed."""
    if not all(isinstance(variable, Index) for variable in node.free):
        raise NoNormalForm("noise or a permutation stands inside a function that is not a polynomial")
    parts = postorder([node]) if len(node.free) > 1 else []
    entries = sorted((part for part in parts if isinstance(part, e.Entry)), key=lambda entry: -len(entry.indices))
    seen = [*(index for entry in entries for index in entry.indices), *parts, *node.free]
    return tuple(carriers[each] for each in dict.fromkeys(seen) if isinstance(each, Index) and each in node.free)


def hoisted(
    ring: Ring,
    carriers: Carriers,
    node: Node,
    function: Hashable,
    arguments: Sequence[Value] = (),
    inner: Sequence[Index] = (),
) -> tuple[int, tuple[int, ...]]:
    """The edge for a node that is this function of these expansions, in which it binds the indices `inner`.

    A `Where` is 0 wherever its first argument is.
    """
    axes = axes_of(node, carriers)
    bound = [carriers.node(index) for index in inner]

    def key(order: Sequence[Carrier]) -> Hashable:
        nodes = {each: ~place for place, each in enumerate([*(carriers.node(axis.variable) for axis in order), *bound])}
        values = (ring.substituted(argument, nodes) for argument in arguments)
        own = tuple(frozenset((diagram, Weight.of(each)) for diagram, each in value.items()) for value in values)
        return (
            function,
            own if arguments else tuple(order),
            tuple(axis.dim for axis in order),
            tuple(i.dim for i in inner),
        )

    for order in islice(permutations(axes), MAX_ORIENTATIONS if arguments else 1):
        if (label := ring.atoms.find(key(order))) is not None:
            return label, tuple(carriers.node(axis.variable) for axis in order)
    nodes = tuple(carriers.node(axis.variable) for axis in axes)
    is_square = len(axes) == 2 and axes[0].dim == axes[1].dim and bool(arguments)
    follows_first = function == ITSELF or isinstance(node, e.Where)
    is_hollow = is_square and follows_first and not ring.substituted(arguments[0], {nodes[1]: nodes[0]})
    part = Part(node, axes)
    is_symmetric = is_square and key(axes) == key(axes[::-1])
    atom = Atom("", part.shape, is_symmetric, is_hollow, node.is_condition, complex=node.is_complex)
    return ring.atoms.label(part, atom, key(axes)), nodes


def through_positions(node: Node, carriers: Carriers) -> Node | None:
    """The node as an entry of an array with fewer axes, if it sees some indices only through one position.

    `exp(x[t + h])` is an entry of exp(x), `1 / (1 + (i - j)**2)` one of a kernel of the lag, and `f(x[p[i]])` of f(x).
    """
    images = [part for part in postorder([node]) if isinstance(part, e.Image) and part.shuffle in node.free]
    if images and all(image.free <= node.free for image in images):
        forms = {(image.shuffle, _spelling(image.position)): image for image in images}
        axes = {key: Index(image.shuffle.dim) for key, image in forms.items()}
        body = substitute(node, {image: axes[image.shuffle, _spelling(image.position)] for image in images})
        return e.Entry(e.Array(tuple(axes.values()), body), tuple(forms.values()))
    if len(node.free) < 2 or node.is_condition:
        return None
    seen: list[Affine] = []

    def noted(form: Affine) -> Node:
        seen.append(form)
        return node_of(form)

    _with_forms(node, node.free, noted)
    for lag in seen:
        variables = frozenset(each for each in lag.terms if isinstance(each, Index))
        touching = [form for form in seen if not variables.isdisjoint(form.terms)]
        if 1 < len(variables) == len(lag.terms) and variables <= node.free and all(_multiple(f, lag) for f in touching):
            return _of_lag(node, lag, variables, carriers)
    return None


def _of_lag(node: Node, lag: Affine, variables: frozenset[e.Variable], carriers: Carriers) -> Node:
    declared = range(len(carriers.least))
    dim, start = next((dim for dim in declared if carriers.is_inside(node_of(lag), dim)), None), Length()
    if dim is None:
        start = carriers.extreme(lag, -1)
        dim = (carriers.extreme(lag, 1) - start + 1).dim
    axis = Index(dim)

    def renamed(form: Affine) -> Node:
        times = _multiple(form, lag)
        return node_of(form + (Affine({axis: 1}, start) - lag) * times)

    return e.Entry(e.Array((axis,), _with_forms(node, variables, renamed)), (node_of(lag - start),))


def _multiple(form: Affine, lag: Affine) -> int:
    """How many times the lag's indices are in the form, or 0 if they are not there in proportion."""
    variable, slope = next(iter(lag.terms.items()))
    times = form.terms.get(variable, 0) // slope
    return times if all(form.terms.get(each, 0) == times * own for each, own in lag.terms.items()) else 0


def _with_forms(root: Node, variables: frozenset[e.Variable], change: Callable[[Affine], Node]) -> Node:
    """With each largest linear form that holds one of the variables changed."""
    copies: dict[Node, Node] = {}

    def copy(node: Node) -> Node:
        if node not in copies:
            copies[node] = node if variables.isdisjoint(node.free) else changed(node)
        return copies[node]

    def changed(node: Node) -> Node:
        if (form := linear_form(node)) is not None:
            return change(form)
        if isinstance(node, e.Less | e.Equal) and (form := linear_form(gap(node))) is not None:
            return type(node)(scalars.ZERO, change(form))
        if isinstance(node, e.Add) and len(linear := [t for t in node.terms if linear_form(t) is not None]) > 1:
            return scalars.add([copy(scalars.add(linear)), *(copy(t) for t in node.terms if t not in linear)])
        return rebuild(node, copy)

    return copy(root)


def _spelling(position: Node) -> Hashable:
    form = linear_form(position)
    return position if form is None else (frozenset(form.terms.items()), form.offset)
