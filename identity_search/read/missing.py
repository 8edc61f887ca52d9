"""Keeping the entries that a mask leaves out, which may be nan, away from the algebra.

The algebra takes a condition for a factor, and 0 · nan is nan. So in `sum(x[~isnan(x)])`, each x[i] becomes
`masked(not isnan(x[i]), x[i])`. That is the same wherever it is read, 0 elsewhere, and opaque to the algebra.
"""

from collections.abc import Container
from functools import cache

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.number_kinds import inputs_in_values
from identity_search.ir.graph import postorder
from identity_search.read import notes
from identity_search.read.evaluation import evaluate_at

_TESTS = ("isnan", "isinf")


def mask_missing(root: Node) -> Node:
    """Each entry of an input that may be missing, masked by the tests and masks around it that share its indices."""
    tested = set().union(*(inputs_in_values(node.children[0]) for node in postorder([root]) if node.label in _TESTS))
    if masks := notes.current().masks:
        inputs = enumerate(notes.current().signature.inputs)
        tested |= {at for at, each in inputs if at not in masks and not (each.properties or each.sparse)}

    @cache
    def change(node: Node, guards: tuple[Node, ...]) -> Node:
        guards = tuple(guard for guard in guards if guard.free <= node.free)
        if not node.has_input or node.label in (*_TESTS, "masked"):
            return node
        if isinstance(node, e.Where):
            inside = (*guards, *filter(_is_mask, scalars.conjuncts(node.condition)))
            return e.with_children(node, [change(node.condition, guards), change(node.body, inside)])
        if guards and isinstance(node, e.Entry) and node.array in tested:
            return e.Call("masked", (scalars.conjunction(guards), node))
        if guards and isinstance(node, e.Entry) and isinstance(array := node.array, e.Array):
            is_plain = all(isinstance(index, e.Index) for index in node.indices)
            if is_plain and _reads(array, tested):
                return change(evaluate_at(array.body, dict(zip(array.axes, node.indices, strict=True))), guards)
        return e.with_children(node, [change(child, guards) for child in node.children])

    return change(root, ()) if tested else root


def as_selection(condition: Node) -> Node:
    """A function's condition on a binary input, as the comparison `0 < ok[i]`. As a factor, it would let a nan in.

    It stays a factor where no array can hold one. A zero of a sparse factor gives 0 in any case.
    """
    known = notes.current()
    inputs = known.signature.inputs
    if not (known.is_function and condition.has_input and any(each.shape and not each.binary for each in inputs)):
        return condition
    match condition:
        case e.Entry(int(flag)) if not inputs[flag].sparse:
            known.masks.add(flag)
            return scalars.less(scalars.ZERO, condition)
        case e.Not(e.Equal(e.Entry(int(flag)), e.Constant(0))):
            known.masks.add(flag)
        case e.Where() | e.Mul():
            parts = tuple(map(as_selection, condition.children))
            return condition if parts == condition.children else scalars.conjunction(parts)
        case _ if (opposite := scalars.complement(condition)) and (selection := as_selection(opposite)) is not opposite:
            return scalars.negation(selection)
    return condition


def _is_mask(condition: Node) -> bool:
    match e.without_not(condition):
        case e.Less(e.Constant(0), e.Entry(int(flag))) | e.Equal(e.Entry(int(flag)), e.Constant(0)):
            return flag in notes.current().masks
    return any(node.label in _TESTS for node in postorder([condition]))


def _reads(root: Node, inputs: Container[object]) -> bool:
    return any(isinstance(node, e.Entry) and node.array in inputs for node in postorder([root]))
