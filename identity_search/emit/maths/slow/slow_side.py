"""The user's formula as mathematics: loops become sums, with their index sets and conditions below.

`sum(x[i] * x[j] for i, j in combinations(range(n), 2))` comes out as Σ_{0≤i<j<n} x[i]·x[j].
"""

import ast
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from identity_search.emit import facts
from identity_search.emit.maths.slow.library_calls import OPERATORS, call_math, operator_math
from identity_search.emit.maths.slow.loop_ranges import membership, span
from identity_search.emit.maths.slow.reading import shown_reading
from identity_search.errors import BadInput
from identity_search.ir.answer import Answer
from identity_search.notation import functions, maths
from identity_search.notation.maths import Math
from identity_search.read.ranks import ranks
from identity_search.read.syntax import parse_formula

Renamings: TypeAlias = Mapping[str, Math]
"""The names that are not written as they were typed."""

_RELATIONS: dict[type, str] = {
    ast.Eq: "=",
    ast.NotEq: "≠",
    ast.Lt: "<",
    ast.LtE: "≤",
    ast.Gt: ">",
    ast.GtE: "≥",
    ast.In: "∈",
    ast.NotIn: "∉",
}
_SIGNS = {"sum": "Σ", "fsum": "Σ", "prod": "Π", "mean": "mean", "max": "max", "min": "min"}
_NOISE = ("bernoulli", "normal")
_NOTHING = Math("words")
_MODULES = ("np", "numpy", "math", "itertools", "scipy")


def slow_side(answer: Answer, axes: Sequence[Math] = ()) -> Math:
    """With `axes`, its entry there. A function that was not read appears by its name."""
    signature, source = answer.shown_signature, answer.source
    try:
        tree = parse_formula(source.text if source.kind == "formula" else shown_reading(answer))
    except BadInput:
        return by_name(answer, axes)
    scope = {"k": maths.number(source.k)} if isinstance(source.k, int) else {}
    return Setter(ranks(tree, signature, source.k), axes).entry(tree, axes, scope)


def by_name(answer: Answer, indices: Sequence[Math]) -> Math:
    """A call of the function, at these indices."""
    arguments = map(maths.name, facts.arguments(answer.signature))
    return maths.subscript(maths.call(facts.function_name(answer), *arguments), indices)


class Setter:
    def __init__(self, ranks: Mapping[ast.expr, int], axes: Sequence[Math]) -> None:
        self._ranks, self._axes = ranks, axes

    def entry(self, node: ast.expr, axes: Sequence[Math], scope: Renamings) -> Math:
        """The variable of a loop that fills an axis from 0 becomes that axis."""
        match node, axes:
            case ast.ListComp(generators=[ast.comprehension(target=ast.Name(id=name), ifs=[]) as loop]), [axis, *rest]:
                function, arguments, _ = call_of(loop.iter)
                if function == "range" and len(arguments) == 1:
                    return self.entry(vars(node)["elt"], rest, {**scope, name: axis})
        value = self._number(node, scope)
        return maths.subscript(
            maths.fence("()", value, value.rank) if axes and value.kind == "indexed" else value, axes
        )

    def _number(self, node: ast.expr, scope: Renamings) -> Math:
        """A condition that is used as a number is put in square brackets."""
        value = self._math(node, scope)
        is_condition = (value.kind == "infix" and value.text != "mod") or (value.kind, value.text) == ("call", "not")
        return maths.fence("[]", value, value.rank) if is_condition else value

    def _math(self, node: ast.expr, scope: Renamings) -> Math:
        value = self._math_without_rank(node, scope)
        return Math(value.kind, value.parts, value.text, self._ranks.get(node, value.rank))

    def _math_without_rank(self, node: ast.expr, scope: Renamings) -> Math:
        match node:
            case ast.Name(id=name):
                return scope.get(name) or maths.name(name)
            case ast.Constant(value=value):
                return _constant(value)
            case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=operand):
                return functions.negation(self._math(operand, scope))
            case ast.UnaryOp(op=op, operand=operand):
                inner = self._number(operand, scope)
                return maths.minus(inner) if isinstance(op, ast.USub) else inner
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self._sum(node, scope)
            case ast.BinOp(left=left, op=ast.BitAnd() | ast.BitOr() as op, right=right):
                sides = [self._math(side, scope) for side in (left, right)]
                return functions.apply_function("and" if isinstance(op, ast.BitAnd) else "or", sides)
            case ast.BinOp(left=left, op=op, right=right):
                return operator_math(type(op), self._number(left, scope), self._number(right, scope))
            case ast.BoolOp(op=op, values=values):
                sides = [self._math(each, scope) for each in values]
                return functions.apply_function("and" if isinstance(op, ast.And) else "or", sides)
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                return maths.cases(self._number(body, scope), self._math(test, scope), self._number(otherwise, scope))
            case ast.Compare():
                return self._comparison(node, scope)
            case ast.Attribute(attr="pi"):
                return functions.PI
            case ast.Attribute(attr="nan" | "inf" as name):
                return functions.NAN if name == "nan" else functions.INFINITY
            case ast.Attribute(value=array, attr="T" | "mT" | "real" | "imag" as name):
                return call_math(name, [self._number(array, scope)], [])
            case ast.Subscript(value=array, slice=where) if not ast.unparse(array).endswith(".shape"):
                return self._subscript(array, where.elts if isinstance(where, ast.Tuple) else [where], scope)
            case ast.Slice(lower=low, upper=high, step=step):
                ends = (low, high, step) if step else (low, high)
                return maths.infix("to", *(self._number(end, scope) if end else _NOTHING for end in ends))
            case ast.Set(elts=[_, *_] as items) | ast.Tuple(elts=[_, *_] as items) | ast.List(elts=[_, *_] as items):
                listed = maths.infix(",", *(self._number(item, scope) for item in items))
                return maths.fence("{}" if isinstance(node, ast.Set) else "()", listed)
            case ast.ListComp() | ast.GeneratorExp():
                return self._array(node, scope)
            case ast.Call():
                return self._call(node, scope)
        return Math("code", text=ast.unparse(node))

    def _sum(self, node: ast.expr, scope: Renamings) -> Math:
        terms = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            term = self._number(node.right, scope)
            terms.append(Math("minus", (term,), rank=term.rank) if isinstance(node.op, ast.Sub) else term)
            node = node.left
        return maths.add([self._number(node, scope), *reversed(terms)])

    def _comparison(self, node: ast.Compare, scope: Renamings) -> Math:
        sides = [self._number(each, scope) for each in (node.left, *node.comparators)]
        signs = [_RELATIONS[type(op)] for op in node.ops]
        if len(set(signs)) == 1 and signs[0] not in "∈∉":
            return maths.infix(signs[0], *sides)
        pairs = []
        for sign, left, right in zip(signs, sides, sides[1:], strict=False):
            is_set = sign in "∈∉" and right.kind == "fence"
            pairs.append(maths.infix(sign, left, maths.fence("{}", right.parts[0], right.rank) if is_set else right))
        return maths.infix("and", *pairs)

    def _subscript(self, node: ast.expr, indices: Sequence[ast.expr], scope: Renamings) -> Math:
        """`A[i][j]` is written as `A[i, j]`."""
        array, written = self._number(node, scope), [self._math(each, scope) for each in indices]
        are_scalars = all(not each.rank and each.kind in ("name", "number", "add") for each in array.parts[1:])
        if array.kind == "indexed" and are_scalars:
            return Math("indexed", (*array.parts, *written))
        return Math("indexed", (array, *written))

    def _call(self, node: ast.Call, scope: Renamings) -> Math:
        function, arguments, keywords = call_of(node)
        match arguments:
            case [ast.GeneratorExp() | ast.ListComp() as loops] if function in _SIGNS and not keywords:
                # NumPy sums over the axes of the items too, and Π before a matrix would mean a matrix product.
                rank = self._ranks.get(loops.elt, 0)
                if self._ranks.get(node, 0) == rank and (function != "prod" or rank < 2):
                    return self._loops(_SIGNS[function], loops, scope)
            case [test, chosen, otherwise] if function == "where":
                return maths.call(
                    function, self._math(test, scope), self._number(chosen, scope), self._number(otherwise, scope)
                )
        values = [self._number(each, scope) for each in arguments]
        if function in OPERATORS and len(values) == 2 and not keywords:
            return operator_math(OPERATORS[function], *values)
        named = [
            maths.infix("=", Math("code", text=each.arg or "**"), self._number(each.value, scope)) for each in keywords
        ]
        return call_math(function, values, named)

    def _array(self, node: ast.ListComp | ast.GeneratorExp, scope: Renamings) -> Math:
        ranges = []
        for loop in node.generators:
            scope, below, _ = self._binder(loop, scope, with_limits=False)
            ranges += below
        return Math("indexed", (maths.fence("[]", self._number(node.elt, scope)), *ranges))

    def _loops(self, sign: str, node: ast.ListComp | ast.GeneratorExp, scope: Renamings) -> Math:
        """Each loop gets its own sign, but a mean has one for all: with conditions, a mean of means differs."""
        limits = []
        for loop in node.generators:
            scope, below, above = self._binder(loop, scope, with_limits=sign in "ΣΠ")
            limits.append((below, above))
        if sign not in "ΣΠ":
            limits = [([condition for below, _ in limits for condition in below], [])]
        if sign == "mean" and all(call_of(loop.iter)[0] in _NOISE for loop in node.generators):
            sign = "E"
        total = self._number(node.elt, scope)
        for below, above in reversed(limits):
            total = Math("big", (total, maths.infix("and", *below), *above), sign, total.rank)
        return total

    def _binder(
        self, loop: ast.comprehension, outer: Renamings, with_limits: bool
    ) -> tuple[Renamings, list[Math], list[Math]]:
        """The scope inside a loop, the rows below its sign, and what stands above it. Indices count from 0."""
        function, given, keywords = call_of(loop.iter)
        arguments = [self._number(each, outer) for each in given]
        scope = dict(outer)
        for name in (each.id for each in ast.walk(loop.target) if isinstance(each, ast.Name)):
            is_taken = maths.name(name) in self._axes
            scope[name] = maths.name(f"{name}′" if is_taken else name)
        target = self._math(loop.target, scope)
        above: list[Math] = []
        if function == "range" and len(arguments) in (1, 2):
            low, high = [maths.number(0), *arguments][-2:]
            below, above = span(target, low, high, with_limits)
        else:
            usual = [] if keywords and function != "product" else membership(function, arguments, target)
            below = usual or [maths.infix("∈", target, self._number(loop.iter, outer))]
        for condition in loop.ifs:
            below += maths.joined_by("and", self._math(condition, scope))
        return scope, below, above


def call_of(node: ast.expr) -> tuple[str, list[ast.expr], list[ast.keyword]]:
    """The function's short name, and its arguments. `np.sum(A)` and `A.sum()` both become `sum(A)`."""
    if not isinstance(node, ast.Call):
        return "", [], []
    path = ast.unparse(node.func).split(".")
    if not isinstance(node.func, ast.Attribute) or (path[0] == "torch" and all(map(str.isidentifier, path))):
        return ".".join(path), node.args, node.keywords
    if path[0] in _MODULES and all(map(str.isidentifier, path)):
        return ".".join(path[-2:]) if path[-1] == "outer" and len(path) > 2 else path[-1], node.args, node.keywords
    return node.func.attr, [node.func.value, *node.args], node.keywords


def _constant(value: object) -> Math:
    match value:
        case bool() | None:
            return Math("words", text=str(value))
        case int():
            return maths.number(value)
        case float():
            digits, _, exponent = repr(value).partition("e")
            scale = [Math("power", (maths.number(10), maths.number(int(exponent))))] if exponent else []
            return maths.times([Math("number", text=digits.removesuffix(".0")), *scale])
        case complex():
            return maths.times([_constant(value.imag), functions.IMAGINARY_UNIT])
    return Math("code", text="..." if value is ... else str(value))
