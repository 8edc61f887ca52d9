"""The terms of a `DiagonalWindow` as a routine, so that they are made a tile at a time and stay in the cache.

For (x[t] − y[t + d])², the step gets the vectors x and y, and a function that squares the difference of two tiles.
"""

import math
from collections.abc import Collection
from typing import TypeAlias

from identity_search.emit.code.language import Language
from identity_search.ir.length import MAX_DIMS, Length
from identity_search.ir.rewrite import Site, rewrite
from identity_search.ir.tree import Tree, apply
from identity_search.ops.arithmetic import Combine, Raised, is_constant
from identity_search.ops.contraction import LETTERS
from identity_search.ops.diagonals import DiagonalWindow, TiledDiagonalWindow
from identity_search.ops.entrywise import function_of
from identity_search.ops.indexing import Gather, Positions
from identity_search.ops.repair import Parameter, Routine
from identity_search.plan.factors import (
    Factor,
    apply_operation,
    dims_of,
    on_axes,
    operands_of,
    positions,
    reapply,
    weighted_sum,
)

_Site: TypeAlias = Site[Tree, Language]
_ALONG, _DIAGONAL, _SLIDING = -1, -2, -3
"""The nodes of t, d and t + d."""


@rewrite("terms in tiles", "Σ_t f(x[t], y[t + d]), with no array of all the terms", "f works entry by entry")
def tile_diagonals(step: Tree, site: _Site) -> Tree | None:
    count = len(site.setting.answer.signature.dims)
    if type(step.operation) is not DiagonalWindow or "diagonal_windows" not in site.setting.table:
        return None
    if count + 1 >= MAX_DIMS or site.setting.sparse_inputs():
        return None
    result, [whole] = on_axes(step), step.children
    terms, tile = Factor(whole, (_ALONG, _DIAGONAL, *result.nodes[2:])), {_ALONG: count, _DIAGONAL: count + 1}
    given: dict[Factor, Factor] = {}
    """The parameter for each array that the routine takes."""

    def in_tile(value: Factor) -> Factor:
        if is_constant(value.tree):
            return value
        dims = dims_of([value])
        if _is_tiled(value) and value.tree.operation:
            operands = list(map(in_tile, operands_of(value, len(LETTERS) + max(0, *value.nodes))))
            if value.tree.operation.only_moves and len(operands[0].nodes) == len(value.nodes):
                return operands[0]
            return reapply(value.tree.operation, operands, value.nodes, dims | tile)
        others = tuple(node for node in value.nodes if node not in tile)
        if others != value.nodes:
            first = (node for node in tile if node in value.nodes)
            value = _as_sliding(value, others) or weighted_sum([(1, value)], (*first, *others))
        nodes = others if others == value.nodes else (*tile, *others)
        own = Parameter((), LETTERS[: len(nodes)], f"part{len(given) + 1}", "number")
        return given.setdefault(value, Factor(apply(own, shape=tuple(map((dims | tile).__getitem__, nodes))), nodes))

    made = in_tile(terms)
    body = weighted_sum([(1, made)], terms.nodes, dims_of([terms]) | tile)
    along, across, sliding, kept = (
        [each for each in given if min([0, *each.nodes[:1]]) == node] for node in (_ALONG, _DIAGONAL, _SLIDING, 0)
    )
    if not along:
        return None
    fixed = along + across
    leading = tuple("".join(x for x, node in zip("td", tile, strict=True) if node in each.nodes) for each in fixed)
    places, captured = (tuple(given[each].tree for each in arrays) for arrays in (fixed + sliding, kept))
    is_aligned = [each.nodes for each in given.values()] == [terms.nodes] * 2
    is_product = is_aligned and made.tree.rule and set(made.tree.children) == set(places)
    routine = None if is_product else Routine("terms", (body.tree,), captured, places)
    pairs = {frozenset(pair) for pair in zip(places, places[len(fixed) :], strict=False)}
    commutes = leading == ("t",) * len(sliding) and _parity(body.tree, pairs) == 1
    details = {
        "width": step.operation.width,
        "terms": whole,
        "routine": routine,
        "leading": leading,
        "commutes": commutes,
    }
    return apply_operation(TiledDiagonalWindow, fixed + sliding + kept, result.nodes, dims_of([result]), **details).tree


def _is_tiled(value: Factor) -> bool:
    """What is compared or rounded stays outside, where it has the precision that it was typed in."""
    operation, rule = value.tree.operation, value.tree.rule
    if not operation or not {_ALONG, _DIAGONAL} <= set(value.nodes) or operation.is_discontinuous:
        return False
    has_lanes = rule.is_plain if rule else operation.is_entrywise
    return has_lanes and all(child.entries == "number" for child in value.tree.children)


def _as_sliding(value: Factor, others: tuple[int, ...]) -> Factor | None:
    """For an array that is gathered at t + d, the entries that it takes, with that sum as their first axis."""
    if not isinstance(value.tree.operation, Gather):
        return None
    source, *picks = operands_of(value, len(LETTERS) + max(0, *value.nodes))
    moving = [pick for pick in picks if {_ALONG, _DIAGONAL} & set(pick.nodes)]
    if len(moving) > 1 or function_of(moving[0].tree) != "add" or set(moving[0].nodes) != {_ALONG, _DIAGONAL}:
        return None
    ramps = [each.operation for each in moving[0].tree.children if each.shape]
    match ramps:
        case [Positions() as first, Positions() as second] if first.step == second.step:
            length = sum(map(Length.of, moving[0].tree.shape), Length()) - 1
            ramp = positions(_SLIDING, length.dim, first.start + second.start, first.step)
            picks = [ramp if pick in moving else pick for pick in picks]
            return apply_operation(Gather, [source, *picks], (_SLIDING, *others))
    return None


def _parity(step: Tree, pairs: Collection[frozenset[Tree]]) -> int:
    """1 if it stays the same where the two of each pair change places, and -1 if it changes its sign. Else 0."""
    if not (operation := step.operation) or not step.children:
        return int(not any(step in pair for pair in pairs))
    if frozenset(step.children) in pairs and operation.operands[1:] == operation.operands[:1]:
        if isinstance(operation, Combine):
            return {operation.weights[0]: 1, -operation.weights[0]: -1}.get(operation.weights[1], 0)
        return int(step.rule is not None)
    parities = [_parity(child, pairs) for child in step.children]
    if step.rule or isinstance(operation, Raised):
        return int(math.prod(parities) ** getattr(operation, "exponent", 1))
    if isinstance(operation, Combine):
        return parities[0] if len(set(parities)) == 1 else 0
    return int(all(each == 1 or (each and function_of(step) == "abs") for each in parities))
