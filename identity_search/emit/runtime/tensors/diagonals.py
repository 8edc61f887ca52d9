"""Windows along diagonals, a strip of diagonals at a time."""

import math
from typing import Any

import torch
from torch import Tensor

from identity_search.emit.runtime.shared import align_axes
from identity_search.emit.runtime.shared.running_sums import window_sums
from identity_search.emit.runtime.tensors.floats import are_hidden

STRIP_ENTRIES = 2**19
"""So many terms stay in the cache, and outweigh the calls that a strip takes."""


def diagonal_windows(terms: Any, sizes: tuple[int, ...], sliding: int, commutes: int, *arrays: Tensor) -> Tensor:
    """Entry [i, j] is the sum of terms(*arrays)[t, rows - 1 - i + j] over i <= t < i + width.

    The last arrays are `sliding`: they have one axis for t + d. With no function, the terms are their products.
    """
    (rows, columns, width), fixed = sizes, len(arrays) - sliding
    terms = terms or (lambda *factors: math.prod(factors[1:], start=factors[0]))
    length, count = rows + width - 1, rows + columns - 1
    if min(sizes) <= 0:
        empty = [x[:0, :0] for x in arrays[:fixed]] + [x[:0, None][:, :0] for x in arrays[fixed:]]
        nothing: Tensor = terms(*empty).sum((0, 1))
        return nothing.expand(rows, columns, *nothing.shape).clone()
    arrays = (*[x.expand(length, count, *x.shape[2:]) for x in arrays[:fixed]], *arrays[fixed:])
    firsts = [x[:1, rows - 1 : rows] for x in arrays[:fixed]] + [x[None, rows - 1 : rows] for x in arrays[fixed:]]
    has_gradient = terms(*firsts).requires_grad
    step = count if are_hidden(arrays[0]) else max(8, STRIP_ENTRIES // length)
    strips, places = [], torch.arange(length, device=arrays[0].device)[:, None]
    for low, parts in zip(range(0, count, step), zip(*[x.split(step, 1) for x in arrays[:fixed]])):
        high = min(low + step, count)
        parts += tuple(x[low : high + length - 1].unfold(0, high - low, 1).movedim(-1, 1) for x in arrays[fixed:])
        if has_gradient:  # a term that no window has may have no derivative, so the first stands in for it
            other = places + torch.arange(low - rows + 1, high - rows + 1, device=places.device)
            is_read = (other >= 0) & (other < columns + width - 1)
            parts = tuple(torch.where(align_axes(is_read, x), x, first.detach()) for x, first in zip(parts, firsts))
        strips.append(window_sums(terms(*parts), 0, width, 1, rows))
    flat = torch.cat(strips, 1).flatten(0, 1)[rows - 1 :]
    return flat.unfold(0, columns, max(count - 1, 1))[:rows].movedim(-1, 1).contiguous()
