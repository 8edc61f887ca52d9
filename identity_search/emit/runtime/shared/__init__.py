"""The algorithms. For PyTorch's sake, no shape or branch depends on the entries, and no operand is written over."""

from identity_search.emit.runtime import Array


def align_axes(x: Array, like: Array) -> Array:
    """With axes of length 1 added at the end, so that it broadcasts from the first axis on."""
    return x if x.ndim >= like.ndim else x.reshape((*x.shape, *[1] * (like.ndim - x.ndim)))
