"""The formula of a result of version 1 or 2, respelled so that it keeps its value.

Those versions took every list comprehension for an array, and broadcast the two sides of `a if c else b`. So

    2 * [a for a in x] + sum([outer(r, r) for r in X])

becomes `2 * array([a for a in x]) + np.sum([outer(r, r) for r in X])`.
"""

import ast
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from identity_search.errors import BadInput
from identity_search.ir.answer import Answer
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.signature import K
from identity_search.read import notes
from identity_search.read.library import reductions
from identity_search.read.lower import FormulaReader
from identity_search.read.printing import unparse
from identity_search.read.reading import Scope, choose_item
from identity_search.read.syntax import parse_formula
from identity_search.read.unrolling import read_keeping_loops
from identity_search.read.values import arrays, items, operators
from identity_search.read.values.items import Item


def respell_formula(answer: Answer) -> Answer:
    """Without the warnings on those spellings. A formula that cannot be read is left for `check` to refuse."""
    source = answer.source
    if source.kind == "formula":
        with suppress(BadInput, Fault):
            tree = parse_formula(source.text)

            def read() -> _OldReader:
                reader = _OldReader(source.k)
                reader.read(tree, Scope(reader.declared_names, reader.outside))
                return reader

            if any(isinstance(node, ast.ListComp | ast.IfExp) for node in ast.walk(tree)):
                reader = read_keeping_loops(read, lambda: notes.Notes(answer.signature, taylor=source.taylor))
                source = replace(source, text=unparse(reader.visit(tree))) if reader.changes else source
    warnings = tuple(each for each in answer.warnings if not each.startswith("In a formula "))
    return replace(answer, source=source, warnings=warnings)


class _OldReader(FormulaReader, ast.NodeTransformer):
    """Reads with the old meanings, and notes each node that needs another spelling. `visit` then respells them."""

    def __init__(self, k: K) -> None:
        super().__init__(k)
        self.changes: dict[ast.AST, Callable[..., ast.expr]] = {}

    def visit(self, node: ast.AST) -> ast.AST:
        self.generic_visit(node)
        return self.changes[node](node) if node in self.changes else node

    def value(self, node: ast.expr, scope: Scope) -> Item:
        match node:
            case ast.BinOp(left, ast.Add() | ast.Mult() as operator, right):
                sides = {side: self.read(side, scope) for side in (left, right)}
                lists = [side for side, value in sides.items() if items.is_comprehension(value)]
                has_number = any(isinstance(value, Node | items.Boolean) for value in sides.values())
                if len(lists) == 2 if isinstance(operator, ast.Add) else has_number:
                    self.changes |= dict.fromkeys(lists, _as_array)
                    sides |= {side: arrays.with_dtype(items.numeric(sides[side]), None) for side in lists}
                return operators.binary(type(operator), *sides.values())
            case ast.Call(ast.Name("sum"), [operand], []) if not isinstance(operand, ast.Starred):
                if not reductions.is_list_of_arrays(value := self.read(operand, scope)):
                    return reductions.bare_total(value)
                self.changes[node.func] = _numpy_sum
                return reductions.total(value)
        return super().value(node, scope)

    def choose(self, node: ast.IfExp, test: Node, yes: Item, no: Item) -> Item:
        try:
            return super().choose(node, test, yes, no)
        except Fault:
            self.changes[node] = _one_side_at_a_time
            return choose_item(test, yes, no)


def _as_array(node: ast.expr) -> ast.expr:
    return ast.Call(ast.Name("array"), [node], [])


def _numpy_sum(_: ast.Name) -> ast.expr:
    return ast.Attribute(ast.Name("np"), "sum")


def _one_side_at_a_time(node: ast.IfExp) -> ast.expr:
    """A side that is 0 still takes the shape of the other."""
    zero = ast.Constant(0)
    return ast.BinOp(ast.IfExp(node.test, node.body, zero), ast.Add(), ast.IfExp(node.test, zero, node.orelse))
