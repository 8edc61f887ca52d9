"""Sums over states and branches as routines, so that code computes a tile of states at a time, and one side only.

In Σ_h f(A @ h), the steps that change with h get an axis for the tile, and the product becomes one of two matrices.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from identity_search.ir.graph import postorder, transform
from identity_search.ir.length import Length
from identity_search.ir.tree import Tree, apply, with_children
from identity_search.ops.contraction import LETTERS, Rule
from identity_search.ops.enumeration import (
    Branch,
    BranchOfRoutines,
    OverStates,
    TilesOfStates,
    free_states,
    moving_steps,
    state_of,
)
from identity_search.ops.indexing import Gather, Slice
from identity_search.ops.library import resolve_calls
from identity_search.ops.repair import Parameter, Routine, Work
from identity_search.ops.scan import Scan, Window
from identity_search.plan.factors import (
    Factor,
    apply_operation,
    as_number,
    dims_of,
    is_well_formed,
    on_axes,
    positions,
    weighted_sum,
)
from identity_search.plan.rows import ROW, has_lanes
from identity_search.plan.tiles import fresh_nodes, is_worth_keeping, parameter, work_of

_WHOLE_TILE: Work = ((Fraction(2**18), ()),)
"""`TILE_ENTRIES` of the runtime. A state of this width has a tile to itself."""


class Enumerations:
    def __init__(self, tile_dim: int) -> None:
        """The states of a tile lie along this dimension, which a routine reads off its argument."""
        self._tile_dim = tile_dim

    def as_routines(self, programs: Sequence[Tree]) -> list[Tree]:
        """From the inside out, but for a sum that changes with an outer state: the outer sum sees to that."""
        free = free_states(programs)

        def change(step: Tree, children: list[Tree]) -> Tree:
            copy, operation = with_children(step, children), step.operation
            if free[step] or not isinstance(operation, OverStates | Branch):
                return copy
            return self._in_tiles(copy, operation) if isinstance(operation, OverStates) else _by_routines(copy)

        return transform(programs, change)

    def _in_tiles(self, step: Tree, operation: OverStates) -> Tree:
        state, [body] = step.children[0], resolve_calls(step.children[1:], ())
        listed, moving, free = state_of(state), moving_steps(state, body), free_states([body])
        tile = apply(Parameter((), LETTERS[: 1 + len(state.shape)], "states", "integer"), shape=self._tiled(state))
        numbers = as_number(on_axes(tile))
        rows = weighted_sum([(Fraction(1, listed.denominator), numbers)], numbers.nodes)

        read = dict.fromkeys(child for each in moving for child in each.children)
        fixed = (each for each in read if each.operation and not free[each])
        captured = [each for each in fixed if is_worth_keeping(each) or each.degree]
        copies = {each: parameter(f"kept{at + 1}", each) for at, each in enumerate(captured)}
        stand_ins = tuple(copies.values())
        if terms := self._for_all_rows(body, moving, copies | {state: rows.tree}):
            work = work_of(each for each in postorder([terms]) if self._tile_dim in each.shape)
            width = tuple((share, tuple(dim for dim in shape if dim != self._tile_dim)) for share, shape in work)
        else:
            terms, width = self._for_one_row(body, moving, copies | {state: _first_row(rows)}), _WHOLE_TILE

        inner = (each.children[0] for each in moving if isinstance(each.operation, OverStates))
        bits = [
            (Fraction(math.log2(len(state_of(each).numerators))).limit_denominator(8), each.shape) for each in inner
        ]
        return apply_operation(
            TilesOfStates,
            _apart(captured),
            on_axes(step).nodes,
            dims_of([on_axes(step)]),
            routine=Routine("terms", (terms,), stand_ins, (tile,)),
            numerators=listed.numerators,
            is_log=operation.is_log,
            width=width,
            inner_bits=tuple(bits[-1:]),
        ).tree

    def _for_all_rows(self, body: Tree, moving: Sequence[Tree], copies: dict[Tree, Tree]) -> Tree | None:
        """None if some step takes no further axis."""
        for step in moving[1:]:
            operation = step.operation
            if not operation or not (has_lanes(step) or operation.takes_matrices or type(operation) in (Scan, Window)):
                return None
            row, source = [each for each in LETTERS if each not in operation.letters][:2]
            children = [copies.get(child, child) for child in step.children]
            operands = [
                row + own if child in moving else own
                for child, own in zip(step.children, operation.operands, strict=True)
            ]
            if isinstance(operation, Gather) and step.children[0] in moving:
                operands[:1] = source + operation.operands[0], row
                children.insert(1, positions(ROW, self._tile_dim, Length()).tree)
            wider = replace(operation, operands=tuple(operands), result=row + operation.result)
            if isinstance(wider, Slice | Scan | Window):
                wider = replace(wider, axis=wider.axis + 1)
            elif isinstance(wider, Rule):
                wider = Rule.parse(str(wider))
            copies[step] = apply(wider, *children, shape=self._tiled(step))
            if not is_well_formed(copies[step]):
                return None
        return copies[body] if body in moving else None

    def _for_one_row(self, body: Tree, moving: Sequence[Tree], copies: dict[Tree, Tree]) -> Tree:
        for step in moving[1:]:
            copies[step] = with_children(step, [copies.get(child, child) for child in step.children])
        term = on_axes(*self.as_routines([copies.get(body, body)]))
        return weighted_sum([(1, term)], (ROW, *term.nodes), {ROW: self._tile_dim}).tree

    def _tiled(self, step: Tree) -> tuple[int, ...]:
        return self._tile_dim, *step.shape


def _first_row(rows: Factor) -> Tree:
    return apply_operation(Slice, [rows], rows.nodes[1:], axis=0, start=Length(), step=0).tree


def _by_routines(step: Tree) -> Tree:
    """Each side computes all that it needs, but for the parameters of a routine around it."""
    test, *sides = step.children
    captured = tuple(each for each in postorder(sides) if isinstance(each.operation, Parameter))
    routines = tuple(Routine("side", (each,), captured) for each in sides)
    result = on_axes(step)
    operands = _apart([test, *captured])
    return apply_operation(BranchOfRoutines, operands, result.nodes, dims_of([result]), routines=routines).tree


def _apart(steps: Sequence[Tree]) -> list[Factor]:
    return [Factor(each, fresh_nodes(each, at)) for at, each in enumerate(steps, 1)]
