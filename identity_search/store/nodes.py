"""The table of nodes: every tree of a result, each once, with its operands given by their earlier places."""

import pkgutil
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from importlib import import_module
from typing import Any

from identity_search import ops
from identity_search.ir.graph import postorder
from identity_search.ir.operation import Operation, Requirements
from identity_search.ir.signature import MAX_DEGREE, MAX_UNFOLDED, Signature
from identity_search.ir.tree import ONE, Tree, apply, leaf
from identity_search.ops.contraction import Rule
from identity_search.store.codec import Codec
from identity_search.store.fields import Field
from identity_search.store.version2 import Migration

MAX_NODE_AXES = 32
"""NumPy 1's limit."""
MAX_NODE_DEGREE = MAX_DEGREE**2
"""A power of a function of a power multiplies two degrees, and nothing else comes near this."""
MAX_IN_PLACE = 200
"""The steps of one position or condition with nothing shared: it is written out in place, by recursion."""


@cache
def stored_operations() -> dict[str, type[Operation]]:
    """Every class in `ops` that has a `stored_as`, by that name."""
    modules = (import_module(f"{ops.__name__}.{each.name}") for each in pkgutil.iter_modules(ops.__path__))
    classes = (each for module in modules for each in vars(module).values() if isinstance(each, type))
    return {kind.stored_as: kind for kind in classes if issubclass(kind, Operation) and kind.stored_as}


def write_nodes(roots: Iterable[Tree], signature: Signature, codec: Codec) -> dict[Tree, dict[str, Any]]:
    """In the order of the table."""
    position = {tree: number for number, tree in enumerate(postorder(roots))}

    def entry(tree: Tree) -> dict[str, Any]:
        if tree.operation is None:
            return {"input": None if tree.input is None else signature.inputs[tree.input].name}
        links = {"of": [position[child] for child in tree.children], "shape": codec.write_shape(tree.shape)}
        if tree.rule:
            return {"rule": str(tree.rule), **links}
        return {"operation": tree.operation.stored_as, **codec.write_record(tree.operation), **links}

    return {tree: entry(tree) for tree in position}


class StoredNodes:
    """A table that was read, and in which every node is well formed."""

    def __init__(self, field: Field, version: int, signature: Signature, codec: Codec) -> None:
        self._codec, self._migration = codec, Migration(field) if version == 2 else None
        self._leaves = {each.name: leaf(position, each.shape) for position, each in enumerate(signature.inputs)}
        self._trees: list[Tree] = []
        self._unfolded: dict[Tree, int] = {}
        """For each tree of rules, its nodes when nothing is shared."""
        self._in_place: Counter[Tree] = Counter()
        for entry in self._migration.nodes if self._migration else field.entries():
            tree = self._leaf(entry["input"]) if entry.has("input") else self._inner(entry)
            self._trees.append(tree)
            if (tree.rule or not tree.operation) and all(child in self._unfolded for child in tree.children):
                self._unfolded[tree] = 1 + sum(self._unfolded[child] for child in tree.children)

    def tree(self, field: Field) -> Tree:
        """The one that the rest of the file refers to."""
        return self._earlier(self._migration.place(field) if self._migration else field)

    def _earlier(self, field: Field) -> Tree:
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
        operation: Operation
        if entry.has("rule"):
            operation = Rule.parse(entry["rule"].text(200))
        else:
            kind = stored_operations()[entry["operation"].choice(list(stored_operations()))]
            operation = self._codec.read_record(entry, kind)
        children = [self._earlier(each) for each in entry["of"].entries()]
        shape = self._codec.read_shape(entry["shape"], MAX_NODE_AXES)
        held = [child.entries for child in children]
        if not re.fullmatch(operation.operand_entries, "".join(each[0] for each in held)):
            raise entry.refuse(f"is not well formed: it does not apply to the operands ({', '.join(held)})")
        try:
            tree = apply(operation, *children, shape=shape)
        except ValueError:
            raise entry.refuse("has an operation that does not fit its operands and its shape") from None
        for requirement, holds in _requirements(tree, operation):
            if not holds:
                raise entry.refuse(f"is not well formed: it must {requirement}")
        if tree.degree > MAX_NODE_DEGREE:
            raise entry.refuse(f"is too large: a term may have degree {MAX_DEGREE} at most")
        if tree.entries != "number":
            self._in_place[tree] = 1 + sum(self._in_place[child] for child in children)
        if self._in_place[tree] > MAX_IN_PLACE:
            raise entry.refuse(f"is too large: a position or a condition may take {MAX_IN_PLACE} steps at most")
        return tree


def _requirements(step: Tree, operation: Operation) -> Requirements:
    subscripts = (*operation.operands, operation.result)
    yield "have letters as its subscripts", bool(re.fullmatch("[A-Za-z]*", "".join(subscripts)))
    yield (
        "be a rule, to have a letter twice",
        bool(step.rule) or all(len(set(each)) == len(each) for each in subscripts),
    )
    yield from operation.requirements(step)
