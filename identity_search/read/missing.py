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
    """Each entry of an input that is tested for nan or inf, masked by those tests around it that share its indices."""
    tested = set().union(*(inputs_in_values(node.children[0]) for node in postorder([root]) if node.label in _TESTS))

    @cache
    def change(node: Node, guards: tuple[Node, ...]) -> Node:
        guards = tuple(guard for guard in guards if guard.free <= node.free)
        if not node.has_input or node.label in (*_TESTS, "masked"):
            return node
        if isinstance(node, e.Where):
            inside = (*guards, *filter(_has_test, scalars.conjuncts(node.condition)))
            return e.with_children(node, [change(node.condition, guards), change(node.body, inside)])
        if guards and isinstance(node, e.Entry) and node.array in tested:
            return e.Call("masked", (scalars.conjunction(guards), node))
        if guards and isinstance(node, e.Entry) and isinstance(array := node.array, e.Array):
            is_plain = all(isinstance(index, e.Index) for index in node.indices)
            if is_plain and _reads(array, tested):
                return change(evaluate_at(array.body, dict(zip(array.axes, node.indices, strict=True))), guards)
        return e.with_children(node, [change(child, guards) for child in node.children])

    return change(root, ()) if tested else root


def mask_by_input(mask: Node, value: Node) -> Node:
    """In a function, an entry of an input that a binary input selects, as in `x[ok]`. Any other value stays."""
    known, flag = notes.current(), scalars.complement(mask) or mask
    if not (known.is_function and isinstance(flag, e.Entry) and isinstance(value, e.Entry)):
        return value
    are_inputs = isinstance(flag.array, int) and isinstance(value.array, int) and flag.free <= value.free
    is_plain = are_inputs and isinstance(value.array, int) and not known.signature.inputs[value.array].properties
    return e.Call("masked", (mask, value)) if is_plain else value


def _has_test(condition: Node) -> bool:
    return any(node.label in _TESTS for node in postorder([condition]))


def _reads(root: Node, inputs: Container[object]) -> bool:
    return any(isinstance(node, e.Entry) and node.array in inputs for node in postorder([root]))
