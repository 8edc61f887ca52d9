"""The reading of a function, for the eye: in its own names, and with matrix products if it inverts matrices.

`[[sum(X[l, i] * X[l, j] for l in range(n)) + s * (i == j) for j in range(d)] for i in range(d)]` becomes
`X.T @ X + s * eye(d)`. In a reading, an entry has all its indices, and an index over a dimension spans its axis.
"""

import ast
from collections.abc import Container
from contextlib import suppress
from functools import cache
from itertools import count, permutations
from typing import Any, TypeAlias

from identity_search.errors import BadInput
from identity_search.ir.answer import Answer
from identity_search.read.printing import unparse
from identity_search.read.syntax import parse_formula

LONGEST_IN_PLACE = 60
"""Characters of a named array that is written out wherever it is used."""
LONGEST_PLAIN = 120
"""Characters. A mean over all pairs of rows has about 100. A longer reading is harder to follow than its source."""

_Axes: TypeAlias = dict[str, ast.expr]
"""The length of each index, in the order of the axes."""


def shown_reading(answer: Answer) -> str:
    """In full, in the names of `answer.shown_signature`. Empty for a formula, and for a function that was not read."""
    reading = answer.source.reading or ""
    with suppress(BadInput, RecursionError):
        tree = parse_formula(reading)
        is_renamed = rename_sizes(tree, answer)
        if _names(tree) & {"inv", "pinv", "solve", "det"}:
            return unparse(InMatrices(answer.shown_signature.dims).rewrite(tree))
        return unparse(tree) if is_renamed else reading
    return reading


def plain_reading(answer: Answer) -> str:
    """The shown reading if it is short and names no parts of its own, as `for s in [...]` does. Otherwise empty."""
    reading = shown_reading(answer)
    return reading if len(reading) <= LONGEST_PLAIN and " in [" not in reading else ""


def rename_sizes(tree: ast.expr, answer: Answer) -> bool:
    """Gives the sizes their shown names, and moves any loop variable out of the way. False if nothing changes."""
    dims, shown = answer.signature.dims, answer.shown_signature.dims
    nodes = [each for each in ast.walk(tree) if isinstance(each, ast.Name)]
    own = {*shown, *(each.name for each in answer.part_names)}
    new = {old: name for old, name in zip(dims, shown, strict=True) if old != name}
    taken = {*own, *(each.id for each in nodes), *(each.name for each in answer.signature.inputs)}
    for old in sorted(own.intersection(each.id for each in nodes if isinstance(each.ctx, ast.Store))):
        new[old] = next(name for number in count(1) if (name := f"{old}{number}") not in taken)
        taken.add(new[old])
    for node in nodes:
        node.id = new.get(node.id, node.id)
    return bool(new)


class InMatrices:
    def __init__(self, dims: Container[str]) -> None:
        self._dims, self._named = dims, dict[str, ast.expr]()
        self._lengths: dict[str, str] = {}
        """Of the index of each enclosing list that runs over a whole dimension."""
        self.rewrite = cache(self._rewrite)

    def _rewrite(self, node: Any) -> Any:
        """A copy. An attempt that fails comes back to the same parts, hence the cache."""
        match node:
            case ast.Name(name):
                return self._named.get(name, node)
            case ast.ListComp() if array := self._array(node):
                return array
            case ast.Call(ast.Name("reshape"), [ast.ListComp() as blocks, *lengths]) if whole := self._kronecker(
                blocks, lengths
            ):
                return whole
            case ast.Call() if product := self._product(node, {}):
                return product
            case ast.Call(
                ast.Name("sum"), [ast.GeneratorExp(body, [ast.comprehension(ast.Name(name), ast.List([value]), [])])]
            ):
                if len(text := ast.unparse(self.rewrite(value))) <= LONGEST_IN_PLACE and " for " not in text:
                    self._named[name] = self.rewrite(value)
                    body = self.rewrite(body)
                    del self._named[name]
                    return body
        parts, outer = {}, self._lengths
        if isinstance(node, ast.ListComp):
            self._lengths = outer | {index: ast.unparse(length) for index, length in self._axis(node).items()}
        for field, old in ast.iter_fields(node):
            if isinstance(old, list):
                parts[field] = list(map(self.rewrite, old))
            else:
                parts[field] = self.rewrite(old) if isinstance(old, ast.AST) else old
        self._lengths = outer
        return type(node)(**parts)

    def _array(self, entry: ast.expr) -> ast.expr | None:
        axes: _Axes = {}
        while isinstance(entry, ast.ListComp) and len(axes) < 2 and (axis := self._axis(entry)):
            entry, axes = entry.elt, axes | axis
        return self._whole(entry, axes) if axes else None

    def _kronecker(self, blocks: ast.ListComp, lengths: list[ast.expr]) -> ast.expr | None:
        """For an array of four axes that is reshaped to a matrix with the first two as its rows."""
        entry: ast.expr = blocks
        axes: list[_Axes] = []
        while isinstance(entry, ast.ListComp) and (axis := self._axis(entry)):
            entry, axes = entry.elt, [*axes, axis]
        if len(axes) != 4:
            return None
        n, m, p, q = (ast.unparse(*axis.values()) for axis in axes)
        is_joined = list(map(ast.unparse, lengths)) == [f"{n} * {m}", f"{p} * {q}"]
        pair = self._factors(entry, axes[0] | axes[2], axes[1] | axes[3]) if is_joined else None
        return _call("kron", *pair) if pair else None

    def _axis(self, node: ast.ListComp | ast.GeneratorExp) -> _Axes:
        """Empty unless it has one loop, over a whole dimension."""
        match node.generators:
            case [ast.comprehension(ast.Name(index), ast.Call(ast.Name("range"), [ast.Name(dim) as length]), [])]:
                return {index: length} if dim in self._dims else {}
        return {}

    def _whole(self, entry: ast.expr, axes: _Axes) -> ast.expr | None:
        """The array of these entries, if they depend on all the axes and it has a form with no indices."""
        if not _names(entry) >= axes.keys():
            return None
        match entry:
            case ast.Subscript(array, keys) if _names(array).isdisjoint(axes):
                return self._part(array, keys.elts if isinstance(keys, ast.Tuple) else [keys], axes)
            case ast.Compare(ast.Name(left), [ast.Eq()], [ast.Name()]) if len(axes) == 2:
                return _call("eye", axes[left]) if len(set(map(ast.unparse, axes.values()))) == 1 else None
            case ast.IfExp(ast.Compare() as test, body, ast.Constant(0)) if self._whole(test, axes):
                vectors = (self._whole(body, {index: axes[index]}) for index in axes if len(_names(body) & {*axes}) < 2)
                return next((_call("diag", each) for each in vectors if each), None)
            case ast.IfExp(ast.Compare(ast.Name(high), [ast.GtE()], [ast.Name(low)]), body, ast.Constant(0)):
                matrix = self._whole(body, axes) if {low, high} == {*axes} and low != high else None
                return _call("tril" if [*axes] == [high, low] else "triu", matrix) if matrix else None
            case ast.BinOp(left, operator, right):
                sides = [
                    self._whole(each, axes) if _names(each) & {*axes} else self.rewrite(each) for each in (left, right)
                ]
                return ast.BinOp(sides[0], operator, sides[1]) if sides[0] and sides[1] else self._outer(entry, axes)
        return self._product(entry, axes)

    def _part(self, array: ast.expr, keys: list[ast.expr], axes: _Axes) -> ast.expr | None:
        """A matrix, its transpose, its diagonal, or a line of it."""
        order = [ast.unparse(key) for key in keys if _names(key) & axes.keys()]
        if len(keys) == 2 and order == [*axes] * 2:
            return _call("diag", self.rewrite(array))
        if sorted(order) != sorted(axes):
            return None
        places = [ast.Slice() if ast.unparse(key) in axes else self.rewrite(key) for key in keys]
        while places and isinstance(places[-1], ast.Slice):
            places.pop()
        part = self.rewrite(array)
        part = ast.Subscript(part, places[0] if len(places) == 1 else ast.Tuple(places)) if places else part
        return part if order == list(axes) else ast.Attribute(part, "T")

    def _outer(self, entry: ast.BinOp, axes: _Axes) -> ast.expr | None:
        lines = [{index: length} for index, length in axes.items()]
        pair = self._factors(entry, lines[0], lines[1]) if len(lines) == 2 else None
        return _call("outer", *pair) if pair else None

    def _product(self, entry: ast.expr, axes: _Axes) -> ast.expr | None:
        match entry:
            case ast.Call(ast.Name("sum"), [ast.GeneratorExp(term) as loop]) if inner := self._axis(loop):
                rows, columns = (dict(each) for each in ([*axes.items()][:1], [*axes.items()][1:]))
                if pair := self._factors(term, rows | inner, inner | columns):
                    return ast.BinOp(pair[0], ast.MatMult(), pair[1])
                if len(axes) == 1 and (pair := self._factors(term, axes | inner, inner | axes)):
                    return _call("diag", ast.BinOp(pair[0], ast.MatMult(), pair[1]))
            case ast.Call(ast.Name("sum"), [ast.GeneratorExp(term, [loop])]):
                return self._product_without_row(term, loop, axes)
        return None

    def _product_without_row(self, term: ast.expr, loop: ast.comprehension, axes: _Axes) -> ast.expr | None:
        """For a sum that skips the place of an outer loop over the same dimension."""
        match loop.ifs, self._axis(ast.GeneratorExp(term, [ast.comprehension(loop.target, loop.iter, [], 0)])):
            case [ast.Compare(ast.Name(index), [ast.NotEq()], [ast.Name(gap) as place])], inner if index in inner:
                rows, columns = (dict(each) for each in ([*axes.items()][:1], [*axes.items()][1:]))
                is_alike = gap not in {*axes, index} and self._lengths.get(gap) == ast.unparse(inner[index])
                if is_alike and (pair := self._factors(term, inner | rows, inner | columns)):
                    left, right = (_call("delete", each, place, ast.Constant(0)) for each in pair)
                    return ast.BinOp(ast.Attribute(left, "T") if rows else left, ast.MatMult(), right)
        return None

    def _factors(self, term: ast.expr, left: _Axes, right: _Axes) -> tuple[ast.expr, ast.expr] | None:
        """The two sides of a product, as arrays with these axes. Neither may depend on an axis of the other only."""
        if not (isinstance(term, ast.BinOp) and isinstance(term.op, ast.Mult)):
            return None
        for sides in permutations((term.left, term.right)):
            fits = [_names(side) & {*left, *right} for side in sides] == [{*left}, {*right}]
            if fits and (first := self._whole(sides[0], left)) and (second := self._whole(sides[1], right)):
                return first, second
        return None


def _names(node: ast.expr) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _call(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name), list(arguments), [])
