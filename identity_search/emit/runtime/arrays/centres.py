"""The primitives of local centres."""

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.arithmetic import is_float


def as_centre(x: AnyArray) -> AnyArray:
    """With 0 for each entry that is not finite."""
    return x if not is_float(x) or np.isfinite(x).all() else np.where(np.isfinite(x), x, 0)


def block_columns(x: AnyArray, width: int) -> AnyArray:
    """A new array, whose column b has the 2 * width - 1 rows from b * width on."""
    blocks = x.reshape(-1, width, *x.shape[1:]).swapaxes(0, 1)
    shape = (2 * width - 1, blocks.shape[1] - 1, *x.shape[1:])
    columns = np.empty(shape, x.dtype, "C" if x.size > 12 * width else "F")  # NumPy is slow on shorter rows
    columns[:width], columns[width:] = blocks[:, :-1], blocks[:-1, 1:]
    return columns
