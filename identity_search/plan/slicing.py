"""Reading an array at positions that are linear in other nodes: a slice where one will do, and else a gather.

x at i + 1 is the slice `x[1:]`. x at i + j is a gather, at a matrix of positions.
"""

from collections.abc import Mapping, Sequence
from functools import reduce

from identity_search.ir.inequalities import Affine, along, implies
from identity_search.ir.length import Length
from identity_search.ir.links import nodes_of
from identity_search.ops.indexing import Gather, Slice
from identity_search.plan.factors import Factor, apply_operation, dims_of, entrywise, integer_constant, positions


def integer_array(form: Affine, dims: Mapping[int, int]) -> Factor:
    """The value of the form at every place of its nodes."""
    starts = [form.offset, *[Length()] * len(form.terms)]
    ramps = [
        positions(node, dims[node], start, form.terms[node])
        for node, start in zip(nodes_of(form), starts, strict=False)
    ]
    return reduce(lambda *pair: entrywise("add", *pair), ramps) if ramps else integer_constant(form.offset)


def is_inside(form: Affine, dim: int, dims: Mapping[int, int], known: Sequence[Affine]) -> bool:
    """Whether the position is on an axis of this dimension, at every place of its nodes."""
    facts = [*known, *(fact for node in nodes_of(form) for fact in along(node, dims[node]))]
    return implies(facts, form) and implies(facts, -form + Length.of(dim) - 1)


def read_at(array: Factor, node: int, form: Affine, dims: Mapping[int, int], known: Sequence[Affine]) -> Factor:
    """The array with the axis on this node read at the position `form`, modulo its length."""
    if node not in array.nodes:
        return array
    axis, others = array.nodes.index(node), nodes_of(form)
    dim = array.tree.shape[axis]
    if len(others) > 1 or set(others) & set(array.nodes) or not is_inside(form, dim, dims, known):
        return gather(array, {node: integer_array(form, dims)})
    nodes = (*array.nodes[:axis], *others, *array.nodes[axis + 1 :])
    step = sum(form.terms.values())
    if step == 1 and not form.offset and dims[others[0]] == dim:
        return Factor(array.tree, nodes)
    return apply_operation(Slice, [array], nodes, dims, axis=axis, start=form.offset, step=step)


def gather(array: Factor, indices: Mapping[int, Factor]) -> Factor:
    """The array with the axes on these nodes read at arrays of integers."""
    own = dims_of([array])
    picks = [indices.get(node) or positions(node, own[node], Length()) for node in array.nodes]
    nodes = tuple(dims_of(picks))
    apart = tuple(max((*nodes, 0)) + 1 + axis for axis in range(len(picks)))
    return apply_operation(Gather, [Factor(array.tree, apart), *picks], nodes)
