"""The table of nodes: every tree of a result, each once, with its operands given by their earlier places."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from identity_search.ir.graph import postorder
from identity_search.ir.operations import Worded
from identity_search.ir.signature import MAX_DEGREE, Signature
from identity_search.ir.sparse_steps import SparseStep
from identity_search.ir.tree import ONE, Tree, apply, leaf
from identity_search.ops.contraction import Rule
from identity_search.store.codec import Codec
from identity_search.store.fields import Field
from identity_search.store.wellformed import fault

MAX_NODE_AXES = 32
"""NumPy 1's limit."""
MAX_UNFOLDED = 40 * MAX_DEGREE
"""The rules of one term with nothing shared, as its diagram has them. A few lines could otherwise stand for 2^100."""
MAX_NODE_DEGREE = MAX_DEGREE**2
"""A power of a function of a power multiplies two degrees, and nothing else comes near this."""
MAX_IN_PLACE = 200
"""The steps of one position or condition with nothing shared: it is written out in place, by recursion."""


def write_nodes(roots: Iterable[Tree], signature: Signature, codec: Codec) -> dict[Tree, dict[str, Any]]:
    """In the order of the table."""
    position = {tree: number for number, tree in enumerate(postorder(roots))}

    def entry(tree: Tree) -> dict[str, Any]:
        if tree.operation is None:
            return {"input": None if tree.input is None else signature.inputs[tree.input].name}
        links = {"of": [position[child] for child in tree.children], "shape": codec.write_shape(tree.shape)}
        if tree.rule:
            return {"rule": str(tree.rule), **links}
        return {"operation": type(tree.operation).__name__, **codec.write_record(tree.operation), **links}

    return {tree: entry(tree) for tree in position}


class StoredNodes:
    """A table that was read, and in which every node is well formed."""

    def __init__(self, field: Field, signature: Signature, codec: Codec) -> None:
        self._codec = codec
        self._leaves = {each.name: leaf(position, each.shape) for position, each in enumerate(signature.inputs)}
        self._operations = {kind.__name__: kind for kind in Worded.__subclasses__() if kind not in (Rule, SparseStep)}
        self._trees: list[Tree] = []
        self._unfolded: dict[Tree, int] = {}
        """For each tree of rules, its nodes when nothing is shared."""
        self._in_place: Counter[Tree] = Counter()
        for entry in field.entries():
            tree = self._leaf(entry["input"]) if entry.has("input") else self._inner(entry)
            self._trees.append(tree)
            if (tree.rule or not tree.operation) and all(child in self._unfolded for child in tree.children):
                self._unfolded[tree] = 1 + sum(self._unfolded[child] for child in tree.children)

    def tree(self, field: Field) -> Tree:
        return self._trees[field.integer(0, len(self._trees) - 1)]

    def factors(self, field: Field) -> tuple[Tree, ...]:
        trees = tuple(map(self.tree, field.entries()))
        self._require_small(field, [tree for tree in trees if tree in self._unfolded])
        return trees

    def _require_small(self, field: Field, trees: Sequence[Tree]) -> None:
        if (
            sum(tree.degree for tree in trees) > MAX_DEGREE
            or sum(map(self._unfolded.__getitem__, trees)) > MAX_UNFOLDED
        ):
            raise field.refuse(f"is too large: the limits are degree {MAX_DEGREE} and {MAX_UNFOLDED:,} operations")

    def _leaf(self, field: Field) -> Tree:
        return ONE if field.value is None else self._leaves[field.choice(list(self._leaves))]

    def _inner(self, entry: Field) -> Tree:
        operation: Worded
        if entry.has("rule"):
            operation = Rule.parse(entry["rule"].text(200))
        else:
            kind = self._operations[entry["operation"].choice(list(self._operations))]
            operation = self._codec.read_record(entry, kind)
        children = [self.tree(each) for each in entry["of"].entries()]
        shape = self._codec.read_shape(entry["shape"], MAX_NODE_AXES)
        try:
            tree = apply(operation, *children, shape=shape)
        except ValueError:
            raise entry.refuse("has an operation that does not fit its operands and its shape") from None
        if cause := fault(tree):
            raise entry.refuse(f"is not well formed: {cause}")
        if tree.degree > MAX_NODE_DEGREE:
            raise entry.refuse(f"is too large: a term may have degree {MAX_DEGREE} at most")
        if tree.entries != "number":
            self._in_place[tree] = 1 + sum(self._in_place[child] for child in children)
        if self._in_place[tree] > MAX_IN_PLACE:
            raise entry.refuse(f"is too large: a position or a condition may take {MAX_IN_PLACE} steps at most")
        return tree
