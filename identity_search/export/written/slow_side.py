"""The user's formula as mathematics: loops become sums, with their index sets and conditions below."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import TypeAlias

from identity_search.export.written import facts, maths
from identity_search.export.written.maths import ENTRYWISE, IDENTITY, ONES, Math
from identity_search.formula.syntax import parse
from identity_search.model.answer import Answer

_Bindings = Mapping[str, Math]
_Rank: TypeAlias = "int | list[_Rank]"
"""The number of axes of an array, or those of the items of a tuple, repeated as often as needed."""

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
_OPERATORS = {"sum": "Σ", "prod": "Π", "mean": "mean"}
_NOISE = ("bernoulli", "normal")
_DOTS = Math("symbol", text="…")


def slow_side(answer: Answer) -> Math:
    signature, source = answer.signature, answer.source
    scope = {each.name: maths.name(each.name, len(each.shape)) for each in signature.inputs}
    if source.kind == "python":
        return maths.call(facts.function_name(answer), *scope.values())
    if source.k is not None and "k" not in signature.dims:
        scope.setdefault("k", maths.number(source.k))
    return _math(parse(source.text), scope)


def _math(node: ast.expr, scope: _Bindings) -> Math:
    match node:
        case ast.Name(id=name):
            return scope.get(name) or maths.name(name)
        case ast.Constant(value=bool() | None as value):
            return Math("words", text=str(value))
        case ast.Constant(value=int() as value):
            return maths.number(value)
        case ast.Constant(value=float() as value):
            digits, _, exponent = repr(value).partition("e")
            scale = [Math("power", (maths.number(10), maths.number(int(exponent))))] if exponent else []
            return maths.times([Math("number", text=digits), *scale])
        case ast.UnaryOp(op=op, operand=operand):
            inner = _math(operand, scope)
            if isinstance(op, ast.Not):
                return _negated(inner)
            return maths.minus(inner) if isinstance(op, ast.USub) else inner
        case ast.BinOp(op=ast.Add() | ast.Sub()):
            return _sum(node, scope)
        case ast.BinOp(left=left, op=op, right=right):
            return _binary(op, _math(left, scope), _math(right, scope))
        case ast.BoolOp(op=op, values=values):
            return maths.infix("and" if isinstance(op, ast.And) else "or", *(_math(each, scope) for each in values))
        case ast.IfExp(test=test, body=body, orelse=otherwise):
            holds = _math(test, scope)
            sides = [(holds, body), (_negated(holds), otherwise)]
            terms = [maths.times([maths.fence("[]", condition), _math(value, scope)]) for condition, value in sides]
            return terms[0] if ast.unparse(otherwise) == "0" else maths.add(terms)
        case ast.Compare():
            return _comparison(node, scope)
        case ast.Attribute(value=array, attr="T"):
            inner = _math(array, scope)
            return maths.transposed(inner) if inner.rank > 1 else inner
        case ast.Set(elts=items):
            return maths.fence("{}", maths.infix(",", *(_math(item, scope) for item in items)))
        case ast.Subscript(value=ast.Attribute(attr="shape")):
            return Math("code", text=ast.unparse(node))
        case ast.Subscript(value=array, slice=where):
            return _subscript(_math(array, scope), where.elts if isinstance(where, ast.Tuple) else [where], scope)
        case ast.Tuple(elts=[_, *_] as items) | ast.List(elts=[_, *_] as items):
            listed = [_math(item, scope) for item in items]
            return maths.fence("()", maths.infix(",", *listed), 1 + max(item.rank for item in listed))
        case ast.ListComp() | ast.GeneratorExp():
            return _array(node, scope)
        case ast.Call(func=ast.Name(id=function), args=[ast.GeneratorExp() | ast.ListComp() as loops]) if (
            function in _OPERATORS and not node.keywords and _adds_up(function, loops, scope)
        ):
            return _loops(function, loops.elt, loops.generators, scope)
        case ast.Call(func=ast.Name(id=function), args=arguments, keywords=keywords):
            return _call(function, [_math(each, scope) for each in arguments], keywords, scope)
        case ast.Constant(value=str() as text):
            return Math("code", text=text)
    return Math("code", text=ast.unparse(node))


def _negated(condition: Math) -> Math:
    return maths.times([Math("symbol", text="¬"), condition])


def _sum(node: ast.expr, scope: _Bindings) -> Math:
    terms = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        term = _math(node.right, scope)
        terms.append(Math("minus", (term,), rank=term.rank) if isinstance(node.op, ast.Sub) else term)
        node = node.left
    return maths.add([_math(node, scope), *reversed(terms)])


def _binary(op: ast.operator, left: Math, right: Math) -> Math:
    rank = max(left.rank, right.rank)
    match op:
        case ast.Mult() if left.rank and right.rank:
            return Math("entrywise", (*(left.parts if left.kind == "entrywise" else [left]), right), rank=rank)
        case ast.Mult():
            return maths.times([left, right])
        case ast.MatMult():
            factors = left.parts if left.kind == "matmul" and left.rank > 1 else (left,)
            if left.rank == 1:
                is_row = left.kind == "matmul" and left.parts[0].kind == "transposed" and left.parts[0].rank == 1
                factors = left.parts if is_row else (maths.transposed(left),)
            rank = rank - (left.rank == 1) - (right.rank == 1) + (left.rank == right.rank == 1)
            return Math("matmul", (*factors, right), rank=rank)
        case ast.Div() if left.size > 24 or left.kind == "big":
            return Math("ratio", (maths.number(1), right, left), rank=rank)
        case ast.Div():
            return Math("ratio", (left, right), rank=rank)
        case ast.Pow():
            return Math("power", (left, right), ENTRYWISE if left.rank > 1 else "", left.rank)
        case ast.Mod():
            sides = (
                maths.fence("()", side) if side.kind in ("add", "minus", "times") else side for side in (left, right)
            )
            return maths.infix("mod", *sides)
    return maths.fence("⌊⌋", Math("ratio", (left, right)))


def _comparison(node: ast.Compare, scope: _Bindings) -> Math:
    sides = [_math(each, scope) for each in (node.left, *node.comparators)]
    sides = [maths.fence("()", side) if side.kind == "infix" and side.text != "mod" else side for side in sides]
    signs = [_RELATIONS[type(op)] for op in node.ops]
    if len(set(signs)) == 1 and signs[0] not in "∈∉":
        return maths.infix(signs[0], *sides)
    pairs = []
    for sign, left, right in zip(signs, sides, sides[1:], strict=False):
        is_set = sign in "∈∉" and right.kind == "fence"
        pairs.append(maths.infix(sign, left, replace(right, text="{}") if is_set else right))
    return maths.infix("and", *pairs)


def _subscript(array: Math, indices: Sequence[ast.expr], scope: _Bindings) -> Math:
    written = [Math("words", text=":") if ast.unparse(each) == ":" else _math(each, scope) for each in indices]
    dropped = sum(not isinstance(each, ast.Slice) for each in indices)
    dropped -= 2 * sum(isinstance(each, ast.Constant) and each.value is None for each in indices)
    if array.kind == "indexed" and all(each.kind != "words" for each in array.parts):
        return Math("indexed", (*array.parts, *written), rank=max(array.rank - dropped, 0))
    return Math("indexed", (array, *written), rank=max(array.rank - dropped, 0))


def _call(function: str, arguments: list[Math], keywords: Sequence[ast.keyword], scope: _Bindings) -> Math:
    named = [maths.infix("=", Math("code", text=each.arg or ""), _math(each.value, scope)) for each in keywords]
    rank = max((each.rank for each in arguments), default=0)
    match function, arguments, named:
        case "trace", [matrix], []:
            return maths.call("tr", matrix)
        case "factorial", [value], []:
            return Math("factorial", (value,))
        case "comb", [top, bottom], []:
            return Math("binomial", (top, bottom))
        case "outer", [left, right], []:
            return maths.matmul(left, maths.transposed(right), 2)
        case "matrix_power", [matrix, exponent], []:
            return Math("power", (matrix, exponent), rank=2)
        case "eye", [_], []:
            return IDENTITY
        case "ones", [shape], [] if len(_axes(shape)) < 3:
            return ONES if len(_axes(shape)) == 1 else maths.matmul(ONES, maths.transposed(ONES), 2)
        case "diag", [array], []:
            return maths.call("diag", array, rank=1) if array.rank == 2 else maths.call("Diag", array, rank=2)
        case "chain", [Math(kind="fence") as factors, Math(kind="number") as length], [] if length.text.isdigit():
            return _chain(_axes(factors), int(length.text))
        case "sum" | "mean" | "prod", [array, *axis], _:
            rank = max(array.rank - 1, 0) if axis or named else 0
        case "einsum", [subscripts, *_], _:
            letters, arrow, result = subscripts.text.replace(" ", "").partition("->")
            rank = len(result) if arrow else sum(letters.count(each) == 1 for each in letters if each != ",")
        case "len" | "var" | "vdot", _, []:
            rank = 0
        case "diagonal" | "arange", _, _:
            rank = 1
        case "ones", [shape], _:
            rank = len(_axes(shape))
        case "chain", _, _:
            rank = 2
    return maths.call(function, *(arguments + named or [_DOTS]), rank=rank)


def _chain(turn: Sequence[Math], length: int) -> Math:
    def product(factors: Sequence[Math]) -> Math:
        return Math("matmul", tuple(factors), rank=2) if len(factors) > 1 else factors[0]

    rounds, left = divmod(length, len(turn))
    whole = [Math("power", (product(turn), maths.number(rounds)), rank=2)] if rounds > 1 else list(turn) * rounds
    return product([*whole, *turn[:left]] or [IDENTITY])


def _axes(shape: Math) -> Sequence[Math]:
    """The items of a tuple; anything else is a tuple of one."""
    if shape.kind != "fence":
        return [shape]
    return shape.parts[0].parts if shape.parts[0].text == "," else shape.parts


def _adds_up(function: str, loops: ast.GeneratorExp | ast.ListComp, scope: _Bindings) -> bool:
    """The sum of a list runs over the axes of its items too, and Π before a matrix would mean a matrix product."""
    if isinstance(loops, ast.GeneratorExp) and function != "prod":
        return True
    return _array(loops, scope).rank <= (2 if function == "prod" else 1)


def _array(node: ast.ListComp | ast.GeneratorExp, scope: _Bindings) -> Math:
    ranges = []
    for loop in node.generators:
        scope, below, _ = _binder(loop, scope, with_limits=False)
        ranges += below
    body = _math(node.elt, scope)
    return Math("indexed", (maths.fence("[]", body), *ranges), rank=body.rank + 1)


def _loops(function: str, body: ast.expr, loops: Sequence[ast.comprehension], scope: _Bindings) -> Math:
    """Each loop gets its own sign, but a mean has one for all: with conditions, a mean of means is something else."""
    signs = []
    for loop in loops:
        scope, below, above = _binder(loop, scope, with_limits=function != "mean")
        signs.append((below, above))
    sign = _OPERATORS[function]
    if function == "mean":
        signs = [([condition for below, _ in signs for condition in below], [])]
        if all(isinstance(each.iter, ast.Call) and ast.unparse(each.iter.func) in _NOISE for each in loops):
            sign = "E"
    total = _math(body, scope)
    for below, above in reversed(signs):
        total = Math("big", (total, maths.infix("and", *below), *above), sign, total.rank)
    return total


def _binder(loop: ast.comprehension, outer: _Bindings, with_limits: bool) -> tuple[_Bindings, list[Math], list[Math]]:
    """The scope inside a loop, the rows below its sign, and what stands above it. Indices count from 0."""
    function, arguments = "", []
    if isinstance(loop.iter, ast.Call) and isinstance(loop.iter.func, ast.Name):
        function, arguments = loop.iter.func.id, [_math(each, outer) for each in loop.iter.args]
    scope = {**outer, **_bound(loop.target, _item_rank(loop.iter, outer))}
    target = _math(loop.target, scope)
    above: list[Math] = []
    match function, arguments:
        case "range", [_] | [_, _]:
            low, high = [maths.number(0), *arguments][-2:]
            if with_limits:
                below, above = [maths.infix("=", target, low)], [_before(high)]
            else:
                below = [maths.infix("≤", low, maths.infix("<", target, high))]
        case _:
            below = _membership(function, arguments, target) or [maths.infix("∈", target, _math(loop.iter, outer))]
    for condition in (_math(each, scope) for each in loop.ifs):
        below += condition.parts if condition.text == "and" and condition.kind == "infix" else [condition]
    return scope, below, above


def _item_rank(items: ast.expr, scope: _Bindings) -> _Rank:
    """It decides whether `*`, `**` and `@` on a loop's variable are set as operations on arrays."""
    match items:
        case ast.Call(func=ast.Name(id="binary" | "signs" | "bernoulli" | "normal"), args=[*_, shape]):
            return len(_axes(_math(shape, scope)))
        case ast.Call(func=ast.Name(id="zip" | "product" | "combinations" | "permutations" as function), args=sources):
            return [_item_rank(each, scope) for each in (sources if function in ("zip", "product") else sources[:1])]
        case ast.Call(func=ast.Name(id="enumerate"), args=[source]):
            return [0, _item_rank(source, scope)]
    return max(_math(items, scope).rank - 1, 0)


def _bound(target: ast.expr, rank: _Rank) -> dict[str, Math]:
    if isinstance(target, ast.Tuple | ast.List):
        ranks = rank if isinstance(rank, list) and rank else [max(_as_array(rank) - 1, 0)]
        return {k: v for each, own in zip(target.elts, cycle(ranks)) for k, v in _bound(each, own).items()}
    return {target.id: maths.name(target.id, _as_array(rank))} if isinstance(target, ast.Name) else {}


def _as_array(rank: _Rank) -> int:
    return 1 + max(map(_as_array, rank), default=0) if isinstance(rank, list) else rank


def _membership(function: str, arguments: Sequence[Math], target: Math) -> list[Math]:
    """The rows that say what the target runs over, for the index sets that have a usual notation."""
    match function, arguments:
        case "binary" | "signs", [shape]:
            values = maths.infix(",", maths.number(0 if function == "binary" else -1), maths.number(1))
            return [
                maths.infix("∈", target, Math("power", (maths.fence("{}", values), maths.infix("×", *_axes(shape)))))
            ]
        case "bernoulli", [chance, shape]:
            law = maths.call("Bernoulli", chance)
            return [maths.infix("∼", target, Math("power", (law, maths.infix("×", *_axes(shape)))))]
        case "normal", [shape]:
            standard = maths.fence("()", maths.infix(",", maths.number(0), maths.number(1)))
            law = Math("power", (standard, maths.infix("×", *_axes(shape))))
            return [maths.infix("∼", target, maths.times([Math("symbol", text="𝒩"), law]))]
        case "combinations" | "permutations", [Math(kind="call", text="range", parts=[size]), *length]:
            if not length:
                return [maths.infix("∈", target, maths.indexed(Math("symbol", text="𝔖"), [size]))]
            if target.kind == "name" and function == "combinations":
                return [maths.infix("∈", target, Math("binomial", (maths.fence("[]", size), *length)))]
            if function == "combinations":
                return [maths.infix("≤", maths.number(0), maths.infix("<", *_axes(target), size))]
            distinct = Math("words", text="distinct")
            if target.kind == "name":
                return [maths.infix("∈", target, Math("power", (maths.fence("[]", size), *length))), distinct]
            return [maths.infix("<", maths.infix(",", *_axes(target)), size), distinct]
    return []


def _before(limit: Math) -> Math:
    if limit.kind == "number" and limit.text.isdigit():
        return maths.number(int(limit.text) - 1)
    terms = list(limit.parts) if limit.kind == "add" else [limit]
    return maths.add(terms[:-1] if terms[-1] == maths.number(1) else [*terms, maths.number(-1)])
