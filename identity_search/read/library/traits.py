"""What some rows of the table do beside computing a value: to the types of arrays, to memory, and to iterators."""

from collections.abc import Callable

from identity_search.read.library.spellings import SPELLINGS
from identity_search.read.values.items import Item


def _rows(names: str) -> set[Callable[..., Item]]:
    """The rows that have one of these names, in any library."""
    return {row for full, row in SPELLINGS.items() if full.rpartition(".")[2] in names.split()}


_SUMS = {
    **dict.fromkeys(_rows("diff matrix_power"), slice(1)),
    **dict.fromkeys(_rows("dot vdot inner tensordot convolve correlate"), slice(2)),
    **dict.fromkeys(_rows("einsum"), slice(1, None)),
}
ADD_UP = frozenset(_SUMS)
"""Given only booleans, NumPy returns whether what these would give on numbers is not zero."""
KEEP_TYPES = {
    **dict.fromkeys(_rows("abs amax amin floor ceil trunc real array asarray masked_fill diag tril triu"), slice(1)),
    **dict.fromkeys(_rows("roll pad delete take squeeze tile repeat broadcast_to"), slice(1)),
    **dict.fromkeys(_rows("concatenate stack vstack hstack column_stack"), slice(1)),
    **dict.fromkeys((SPELLINGS["torch.max"], SPELLINGS["torch.min"]), slice(2)),
    **dict.fromkeys(_rows("maximum minimum append kron") | {SPELLINGS["numpy.outer"]}, slice(2)),
    **dict.fromkeys((SPELLINGS[f"numpy.{name}.outer"] for name in ("maximum", "minimum")), slice(2)),
    **dict.fromkeys((SPELLINGS["numpy.clip"], SPELLINGS["builtins.max"], SPELLINGS["builtins.min"]), slice(None)),
    SPELLINGS["numpy.full"]: slice(1, 2),
    **dict.fromkeys((SPELLINGS["numpy.where"], SPELLINGS["torch.where"]), slice(1, 3)),
    **_SUMS,
}
"""The functions whose result has the type of their operands, with the places of those among the arguments."""
MAY_BE_VIEWS = _rows("real imag conj adjoint einsum")
"""What these compute may share its entries with an operand."""
ITERATORS = _rows("zip enumerate reversed ndindex") | {
    row for full, row in SPELLINGS.items() if full.startswith("itertools.")
}
"""In a function, what these return can be looped over only once."""
STOP_GRADIENTS = {
    *(f"torch.{name}" for name in ("detach", "tensor", "full", "full_like")),
    *(f"torch.Tensor.{name}" for name in ("detach", ".data", "item", "tolist", "numpy")),
    "formula.detach",
}
"""By name, since NumPy's functions have the same rows."""
