"""Conditions as numbers that are 0 or 1. As in Python, what `and` and `or` do not reach is never evaluated."""

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from identity_search.formula import expression as e
from identity_search.formula import loops, scalars
from identity_search.formula.expression import Node
from identity_search.formula.fault import Fault
from identity_search.formula.loops import Item
from identity_search.model.signature import Signature


@dataclass(frozen=True)
class Conditions:
    signature: Signature
    read: Callable[[ast.expr], Item]

    def as_number(self, node: ast.expr) -> Node:
        """Outside an `if`, `2 and 3` is 3, so only comparisons may be joined."""
        for part in node.values if isinstance(node, ast.BoolOp) else ():
            if isinstance(part, ast.BoolOp):
                self.as_number(part)
            elif not isinstance(part, ast.Compare) and not isinstance(getattr(part, "op", None), ast.Not):
                raise Fault("outside an `if`, `and` and `or` join comparisons only. Write a comparison", part)
        return self.truth(node)

    def truth(self, node: ast.expr) -> Node:
        try:
            match node:
                case ast.UnaryOp(op=ast.Not()):
                    return scalars.negation(self.truth(node.operand))
                case ast.BoolOp(op=ast.And()):
                    return self.all_of(node.values)
                case ast.BoolOp():
                    return scalars.negation(_all(scalars.negation(self.truth(part)) for part in node.values))
                case ast.Compare():
                    return _all(self._links(node))
            return scalars.negation(self._equal(self.read(node), scalars.ZERO))
        except Fault as fault:
            fault.node = fault.node or node
            raise

    def all_of(self, nodes: Iterable[ast.expr]) -> Node:
        return _all(map(self.truth, nodes))

    def _links(self, node: ast.Compare) -> Iterator[Node]:
        left = self.read(node.left)
        for operator, side in zip(node.ops, node.comparators, strict=True):
            is_set = isinstance(side, ast.Set) and isinstance(operator, ast.In | ast.NotIn)
            right = tuple(map(self.read, vars(side)["elts"])) if is_set else self.read(side)
            match operator:
                case ast.Eq() | ast.NotEq():
                    holds = self._equal(left, right)
                case ast.In() | ast.NotIn():
                    holds = self._member(left, right)
                case ast.Lt() | ast.GtE():
                    holds = scalars.less(loops.scalar(left), loops.scalar(right))
                case _:
                    holds = scalars.less(loops.scalar(right), loops.scalar(left))
            yield scalars.negation(holds) if isinstance(operator, ast.NotEq | ast.NotIn | ast.GtE | ast.LtE) else holds
            left = right

    def _equal(self, left: Item, right: Item) -> Node:
        if isinstance(left, tuple) and isinstance(right, tuple):
            return _all(map(self._equal, left, right)) if len(left) == len(right) else scalars.ZERO
        sides = loops.scalar(left), loops.scalar(right)
        for flag, other in (sides, sides[::-1]):
            if self._is_flag(flag) and scalars.whole(other) in (0, 1):
                return flag if scalars.whole(other) else scalars.negation(flag)
        return scalars.equal(*sides)

    def _member(self, value: Item, items: Item) -> Node:
        if (listed := loops.items_of(items)) is not None:
            return scalars.negation(_all(scalars.negation(self._equal(value, item)) for item in listed))
        if isinstance(items, loops.Line) and items.item(probe := e.Index(items.axis.dim)) is probe:
            index = loops.scalar(value)
            return _all((scalars.negation(scalars.less(index, items.low)), scalars.less(index, items.high)))
        raise Fault("`in` needs a tuple of indices or a range, as in `i not in (j, l)`")

    def _is_flag(self, node: Node) -> bool:
        """Whether this is an entry that is 0 or 1."""
        if not isinstance(node, e.Entry) or isinstance(node.array, e.Array):
            return False
        if isinstance(node.array, e.Noise):
            return node.array.law != "normal" and set(node.array.values) <= {0, 1}
        return self.signature.inputs[node.array].binary


def _all(conditions: Iterable[Node]) -> Node:
    listed = []
    for condition in conditions:
        if scalars.whole(condition) == 0:
            return scalars.ZERO
        listed.append(condition)
    result: Node = scalars.ONE
    for condition in reversed(listed):
        result = scalars.where(condition, result)
    return result
