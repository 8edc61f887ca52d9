"""Sums of squares along long rows, which PyTorch's norm takes six times as fast as its `einsum`."""

import torch
from torch import Tensor

from identity_search.emit.runtime.shared.long_sums import einsum_in_blocks, needs_blocks
from identity_search.emit.runtime.tensors.conversion import is_seen

NORM_ENTRIES = 2**18
"""On fewer, the tests before it take as long as the norm saves."""


def row_squares(x: Tensor) -> Tensor:
    """The square of a norm would round sums of integers, and has no second derivative at 0."""
    is_long = not torch.compiler.is_compiling() and x.numel() > NORM_ENTRIES and not needs_blocks(x, x.shape[1])
    is_plain = is_long and x.is_contiguous() and x.is_floating_point() and not x.requires_grad
    if is_plain and is_seen(x[0] != x[0].round()):
        squares: Tensor = torch.linalg.vector_norm(x, dim=1) ** 2
    else:
        squares = einsum_in_blocks("ij,ij->i", x, x)
    return squares
