"""Linear recurrences as a scan of matrices. Their powers may lose digits, so the result is tested step by step."""

import math

import torch
from torch import Tensor

from identity_search.emit.runtime.shared.repairs import allowed_loss
from identity_search.emit.runtime.shared.states import companion_matrices, feels_rounding, first_state, step_states
from identity_search.emit.runtime.tensors.arithmetic import in_double
from identity_search.emit.runtime.tensors.conversion import is_float
from identity_search.emit.runtime.tensors.floats import are_hidden, holds_anywhere
from identity_search.emit.runtime.tensors.primitives import interleave_rows, slice_with_zeros

STEP_PRODUCTS = 200_000
"""A matrix product takes about so many terms in the time that Python takes for one step."""

MOST_REFINEMENTS = 2
"""Each gains as many digits as the scan keeps, so more are rarely of use."""

STEP_ROUNDOFFS = 256
"""Rows that meet each step to within so many are nearly as accurate as those of a loop."""

STATE_BLOCK = 32
"""The entries of a block. Its products then take about as long as a pass over them."""


def solve_states(a: Tensor, b: Tensor, start: Tensor) -> Tensor:
    """With the axes that `run_recurrence` gives them. A large matrix beside few steps is not worth its powers."""
    groups, side, size = a.shape[1:]
    products = len(a) + math.log2(len(b))
    if groups * size**3 * products > len(b) * (STEP_PRODUCTS + groups * size**2 * b.shape[3]) and size > 16:
        rows: Tensor = step_states(a, b, start)
        return rows
    if len(a) == 1 and len(b) > STATE_BLOCK * max(STATE_BLOCK, size) and is_float(b) and not are_hidden(b):
        may_underflow = holds_anywhere((a != 0) & (a.abs() < torch.finfo(in_double(a).dtype).tiny ** (1 / STATE_BLOCK)))
        if not (may_underflow or feels_rounding(a.detach(), len(b), allowed_loss(a, a))):
            return block_states(a, b, start)
    a, b = companion_matrices(a), slice_with_zeros(b, 0, size, 2)
    return refined_states(a, torch.cat([b[:1] + a[:1] @ first_state(start), b[1:]]))[:, :, :side]


def block_states(a: Tensor, b: Tensor, start: Tensor) -> Tensor:
    """Constant coefficients make a block of rows one linear map of its terms, and of the rows before it."""
    (steps, groups, side, columns), order, size = b.shape, len(start), a.shape[3]
    length, wide = max(STATE_BLOCK // side, 2 * order), in_double(a)
    units = torch.eye((order + length) * side, dtype=wide.dtype, device=a.device).reshape(order + length, 1, side, -1)
    units = units.expand(-1, groups, -1, -1)
    responses = step_states(wide, units[order:], units[:order]).permute(1, 3, 0, 2).flatten(2)
    of_rows, of_terms = responses.to(b.dtype).split([size, length * side], 1)
    blocks = slice_with_zeros(b, 0, steps + -steps % length).permute(1, 3, 0, 2)
    driven = blocks.reshape(groups, -1, length * side) @ of_terms
    ends = driven[..., -size:].reshape(groups, columns, -1, size).permute(2, 0, 3, 1)
    ends = torch.cat([start.transpose(0, 1).reshape(1, groups, size, columns), ends[:-1]])
    before = refined_states(responses[None, :, :size, -size:].mT, ends).permute(1, 3, 0, 2)
    rows = torch.baddbmm(driven, before.reshape(groups, -1, size), of_rows)
    return rows.reshape(groups, columns, -1, side).permute(2, 0, 3, 1)[:steps]


def refined_states(a: Tensor, b: Tensor) -> Tensor:
    """Iterative refinement: a scan of the amounts by which the rows miss their steps corrects them.

    All rows are nan if that does not converge.
    """
    if not is_float(b):
        return scan_states(a, b)
    dtype, a, b = b.dtype, in_double(a), in_double(b)
    rows, tolerance = scan_states(a, b), max(torch.finfo(dtype).eps, STEP_ROUNDOFFS * torch.finfo(b.dtype).eps)
    for _ in range(MOST_REFINEMENTS):
        if not are_hidden(rows) and not holds_anywhere(misses_steps(a, b, rows, tolerance)):
            return rows.to(dtype)
        rows = rows + scan_states(a, b + times_states(a, slice_with_zeros(rows, -1, len(b) - 1)) - rows)
    return torch.where(misses_steps(a, b, rows, tolerance), math.nan, rows).to(dtype)


def misses_steps(a: Tensor, b: Tensor, rows: Tensor, tolerance: float) -> Tensor:
    """Of the odd rows. A scan makes each even one by a single step."""
    a, b, before, after = (x.detach() for x in (a[1::2] if len(a) > 1 else a, b[1::2], rows[:-1:2], rows[1::2]))
    sizes = b.abs() + times_states(a.abs(), before.abs())
    floor = sizes.sum(2, keepdim=True) / STEP_ROUNDOFFS + torch.finfo(b.dtype).tiny / tolerance  # for a chance 0
    return ((b + times_states(a, before) - after).abs() > tolerance * (sizes + floor)).any()


def scan_states(a: Tensor, b: Tensor) -> Tensor:
    """h[t] = a[t] @ h[t - 1] + b[t], by pairing neighbours. One matrix stands for all."""
    if len(b) < 2:
        return b
    first, second, third = (a, a, a) if len(a) == 1 else (a[:-1:2], a[1::2], a[2::2])
    odd = scan_states(second @ first, times_states(second, b[:-1:2]) + b[1::2])
    return interleave_rows(b[:1], odd, times_states(third, odd[: (len(b) - 1) // 2]) + b[2::2])


def times_states(a: Tensor, states: Tensor) -> Tensor:
    """Unlike `@`, this does not repeat a constant matrix for each step."""
    return torch.einsum("gij,tgjk->tgik", a[0], states) if len(a) == 1 else a @ states
