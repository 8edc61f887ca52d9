"""The links of a diagram, placed on its nodes and its arrays, and the dense array that each stands for.

The edge for x[j] < x[i] becomes an `Ordering` of x on the node j and x on the node i. Its array is n×n booleans.
"""

from collections.abc import Callable, Mapping
from itertools import islice
from typing import NamedTuple, TypeAlias

from identity_search.ir.diagram import AT_MOST, LESS, Edge
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.links import (
    Constraint,
    Decay,
    Deviation,
    Fading,
    Gates,
    Link,
    Ordering,
    Wave,
    arrays_of,
    below,
    map_link,
    nodes_of,
    on_edge,
)
from identity_search.ir.monoids import PROD
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight
from identity_search.ops.reduction import Reduce
from identity_search.plan.contraction import contract
from identity_search.plan.factors import (
    Factor,
    Nodes,
    all_nodes,
    apply_operation,
    as_number,
    dims_of,
    entrywise,
    integer_constant,
    weighted_sum,
)
from identity_search.plan.slicing import integer_array
from identity_search.plan.typed_steps import typed_step

_FUNCTIONS = {"<": "less", "<=": "at_most", "==": "equal"}

GATE_NODE = -(2**20)
"""The node of the axis along which gates are multiplied. No diagram has it."""


class Operands(NamedTuple):
    """What the labels of edges stand for."""

    trees: Mapping[int, Tree]
    links: Mapping[int, Link[int]]
    symmetric: frozenset[Tree] = frozenset()


PlacedLink: TypeAlias = Link[Factor]


def place_link(edge: Edge, operands: Operands, place: Callable[[Tree, Nodes], Factor]) -> PlacedLink | None:
    """None for an entry of an array, and for EQUAL."""
    label, nodes = edge
    if label in (LESS, AT_MOST):
        return Constraint(below(label, nodes), ">=")
    if (link := operands.links.get(label)) is None:
        return None
    if isinstance(link, Gates):
        *batch, low, high = nodes
        gates = as_number(place(operands.trees[link.gates], (*batch[: link.axis], GATE_NODE, *batch[link.axis :])))
        return Gates(gates, link.axis, on_edge(link.low, [low]), on_edge(link.high, [high]))
    if isinstance(link, Wave):
        return link._replace(left=on_edge(link.left, nodes[:1]), right=on_edge(link.right, nodes[1:]))
    unused = iter(nodes)

    def place_array(label: int) -> Factor:
        tree = operands.trees[label]
        return as_number(place(tree, tuple(islice(unused, len(tree.shape)))))

    return map_link(link, place_array, lambda form: on_edge(form, list(unused)))


def link_nodes(link: PlacedLink) -> set[int]:
    on_arrays = {node for array in arrays_of(link) for node in array.nodes} - {GATE_NODE}
    return on_arrays | {node for part in link if isinstance(part, Affine) for node in nodes_of(part)}


def as_array(link: PlacedLink, dims: Mapping[int, int]) -> Factor:
    """Booleans for a condition, and else numbers."""
    match link:
        case Constraint(form, _, int(dim)):
            remainder = entrywise("mod", integer_array(form, dims), integer_constant(Length.of(dim)))
            return entrywise("equal", remainder, integer_constant(Length()))
        case Constraint(form, test):
            low = Affine({node: -slope for node, slope in form.terms.items() if slope < 0})
            function = "at_most" if test == ">=" else "equal"
            return entrywise(function, integer_array(low, dims), integer_array(form + low, dims))
        case Ordering(sign, left, right):
            return entrywise(_FUNCTIONS[sign], left, right)
        case Decay(base, exponent):
            clipped = entrywise("maximum", integer_array(exponent, dims), integer_constant(Length()))
            return entrywise("power", base, clipped)
        case Gates(gates, _, low, high):
            places = integer_array(Affine({GATE_NODE: 1}), dims_of([gates]))
            ends = (
                entrywise("at_most", integer_array(low, dims), places),
                entrywise("less", places, integer_array(high, dims)),
            )
            operands = [entrywise("and", *ends), gates]
            nodes = tuple(node for node in all_nodes(operands) if node != GATE_NODE)
            return apply_operation(Reduce, operands, nodes, monoid=PROD)
        case Wave(function, step, period, left, right):
            products = entrywise("multiply", integer_array(left, dims), integer_array(right, dims))
            unit = (
                contract([entrywise("pi"), entrywise("imaginary_unit")], ()) if function == "exp" else entrywise("pi")
            )
            scale = weighted_sum([(Weight.of(2 * step) / Weight.linear(period), unit)], ())
            return entrywise(function, contract([as_number(products), scale], products.nodes))
        case Fading(rate, left, right):
            return entrywise("exp", typed_step("multiply", rate, as_array(Deviation(left, right), dims)))
        case Deviation(left, right):
            return weighted_sum([(1, left), (-1, right)], all_nodes(link))
    return entrywise("exp", weighted_sum([(1, link.left), (1, link.right)], all_nodes(link)))
