"""What an expansion keeps as atoms, and what can be read off the outer loops of a part."""

import math

from identity_search.algebra.atoms import IndexAxis, Part
from identity_search.algebra.expander import Policy
from identity_search.algebra.guards import Guarded
from identity_search.algebra.ring import NoNormalForm
from identity_search.algebra.scope import IndexScope
from identity_search.derive.form import Setting
from identity_search.ir.cost import amount
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.called import Called
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.substitution import variables_of
from identity_search.ir.graph import postorder


def literal_policy(root: Node) -> Policy:
    """Only the outer loops of this sum, their conditions and the product inside them are expanded."""
    loops, node = _outer_sums(root)
    if any(isinstance(loop, e.Noise | e.Shuffle) for loop in loops):
        raise NoNormalForm("it has a sum over noise or permutations of something that is not a polynomial")
    inside = postorder([node])
    bodies = {part.body for part in inside if isinstance(part, e.Array)}
    inner_loops = {part.binder for part in inside if e.is_sum(part)}

    def keeps(node: Node, _: IndexScope) -> bool:
        if isinstance(node, Called):
            return True
        if e.is_sum(node):
            return node.binder in inner_loops
        if isinstance(node, e.Power) and isinstance(node.base, e.Mul):  # the powers of its factors may overflow
            return node.has_input
        is_array = node in bodies and not isinstance(node, e.Entry)
        return node.has_input and not node.is_condition and (is_array or isinstance(node, e.Add))

    return Policy(keeps, "kept", is_literal=True)


def _outer_sums(node: Node) -> tuple[tuple[e.Binder, ...], Node]:
    """The loops of the sums that are directly inside each other, or under conditions, and what they add up."""
    loops: tuple[e.Binder, ...] = ()
    while True:
        if e.is_sum(node):
            loops, node = (*loops, node.binder), node.body
        elif isinstance(node, e.Where) and not isinstance(node, Guarded):
            node = node.body
        else:
            return loops, node


def unwrap_array(part: Part) -> Part:
    """A part that reads every entry of a computed array, as the body of that array. Any other is left as it is."""
    node, axes = part
    while isinstance(node, e.Entry) and isinstance(array := node.array, e.Array) and not isinstance(array, Called):
        pairs = dict(zip(node.indices, array.axes, strict=True))
        reads_all = all(isinstance(at, Index) and IndexAxis(at, axis.dim) in axes for at, axis in pairs.items())
        if not reads_all or len(pairs) < len(array.axes) or not array.free.isdisjoint(pairs):
            break
        node, axes = array.body, tuple(axis._replace(variable=pairs.get(axis.variable, axis.variable)) for axis in axes)
    return Part(node, axes)


def without_size_factors(node: Node) -> Node:
    """Without the factors that are functions of the sizes, as a mean has."""
    if isinstance(node, e.Mul):
        match [factor for factor in node.factors if factor.has_input or factor.free]:
            case [factor]:
                return without_size_factors(factor)
    elif isinstance(node, e.Entry) and isinstance(node.array, e.Array) and not isinstance(node.array, Called):
        return without_size_factors(node.array.body)
    return node


def steps_as_typed(part: Part, setting: Setting) -> float:
    """How often the body of the part's outer loops runs, at the typical sizes."""
    loops, _ = _outer_sums(without_size_factors(part.node))
    if any(isinstance(loop, e.Noise | e.Shuffle) for loop in loops):
        return math.inf
    return math.prod(float(amount((dim,), setting.typical)) for dim in outer_dims(part))


def outer_dims(part: Part) -> list[int]:
    """Of the part's axes and its outer loops."""
    loops, _ = _outer_sums(without_size_factors(part.node))
    return [*part.shape, *(index.dim for index in variables_of(loops) if isinstance(index, Index))]
