"""The primitives of local centres."""

import torch
from torch import Tensor

power_by_squaring = torch.pow


def as_centre(x: Tensor) -> Tensor:
    """With 0 for each entry that is not finite. The result does not depend on a centre, so it needs no gradient."""
    return torch.where(x.isfinite(), x, 0).detach()


def block_columns(x: Tensor, width: int) -> Tensor:
    """A new tensor, whose column b has the 2 * width - 1 rows from b * width on."""
    blocks = x.reshape(-1, width, *x.shape[1:]).transpose(0, 1)
    return torch.cat([blocks[:, :-1], blocks[:-1, 1:]])
