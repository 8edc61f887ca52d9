"""A list whose last items are read in the loop that fills it. Those become variables, which the loop carries.

`y.append(a * y[-1] + b * y[-2])` is read as `y2, y1 = y1, a * y1 + b * y2` and `y.append(y1)`.
"""

import ast
import copy
from collections.abc import Callable, Mapping

from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.read import positions
from identity_search.read.values import items
from identity_search.read.values.items import Item

MOST_ITEMS = 12
"""Each adds a row and a column to the matrix of a step."""


def with_tails(
    loop: ast.For, names: Mapping[str, Item], step: Node, read_key: Callable[[ast.expr], Node | None]
) -> tuple[ast.For, dict[str, tuple[str, Item]]]:
    """The loop so rewritten, and each new variable's list and first value. `step` counts the iterations from 0."""
    variables: dict[str, tuple[str, Item]] = {}
    indexed = {getattr(node.value, "id", "") for node in ast.walk(loop) if isinstance(node, ast.Subscript)}
    lists = {name for name in indexed if items.is_list(names.get(name))}
    for place, statement in reversed(list(enumerate(loop.body))):
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [_], [])) if name in lists:
                listed = items.items_of(names[name])
                if listed is None or not (lags := _lags(loop, name, place, len(listed), step, read_key)):
                    continue
                tail = [f"{name}[-{lag}]" for lag in range(1, max(lags.values()) + 1)]
                firsts = [*listed[::-1], *[scalars.ZERO] * len(tail)]  # Python raises if it reads one that is missing
                variables.update({each: (name, first) for each, first in zip(tail, firsts, strict=False)})
                reads = {
                    id(read): ast.copy_location(ast.Name(tail[lag - 1], ast.Load()), read) for read, lag in lags.items()
                }
                loop = copy.deepcopy(loop, reads)
                loop.body[place : place + 1] = _shift(loop.body[place], tail)
    return loop, variables


def _lags(
    loop: ast.For, name: str, place: int, length: int, step: Node, read_key: Callable[[ast.expr], Node | None]
) -> dict[ast.expr, int]:
    """How far from its end each read of the list is. Empty unless that is all the use of it, beside one `append`."""
    nodes = [(number, node) for number, statement in enumerate(loop.body) for node in ast.walk(statement)]
    lags: dict[ast.expr, int] = {}
    if any(isinstance(node, ast.Continue | ast.FunctionDef | ast.Lambda) for _, node in nodes):
        return {}
    for number, node in nodes:
        match node:
            case ast.Subscript(ast.Name(own), key, ast.Load()) if own == name and (position := read_key(key)):
                now = length + (number > place)
                lag = scalars.integer_value(positions.minus(positions.plus(step, now), position))
                lag = lag if lag and lag <= now else -(scalars.integer_value(position) or 0)
                lags.update({node: lag} if 0 < lag <= MOST_ITEMS else {})
    uses = sum(isinstance(node, ast.Name) and node.id == name for _, node in nodes)
    return lags if uses == len(lags) + 1 else {}


def _shift(append: ast.stmt, tail: list[str]) -> list[ast.stmt]:
    assert isinstance(append, ast.Expr) and isinstance(append.value, ast.Call)
    values = [append.value.args.pop(), *(ast.Name(each, ast.Load()) for each in tail[:-1])]
    append.value.args.append(ast.Name(tail[0], ast.Load()))
    targets = ast.Tuple([ast.Name(each, ast.Store()) for each in tail], ast.Store())
    shift = ast.copy_location(ast.Assign([targets], ast.Tuple(values, ast.Load())), append)
    return [ast.fix_missing_locations(each) for each in (shift, append)]
