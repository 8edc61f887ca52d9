"""The calls of NumPy and PyTorch that a program may make as they were typed, where it has nothing better.

That keeps the library's cut-offs, clipping, rounding, gradient and speed. `torch.softmax(x[:, None], dim=0)` is the
function `torch.softmax`, with the arguments `{}[:, None], dim=0`. The table and the grammar are closed, so a result
file holds no code.
"""

import re
from typing import NamedTuple


def _names(module: str, functions: str) -> frozenset[str]:
    return frozenset(f"{module}.{name}" for name in functions.split())


_JOINS = "concatenate concat stack vstack hstack column_stack"
_METHODS = (
    "softmax log_softmax logsumexp sigmoid relu clamp clip clamp_min clamp_max sqrt rsqrt round trunc hypot logaddexp "
    "xlogy sinc max min amax amin var std norm cov corrcoef pinverse cumsum diff roll tile flip tril triu "
    "cumprod cummax cummin logcumsumexp median quantile kthvalue sort"
)
_FUNCTIONAL = (
    "softmax log_softmax sigmoid logsigmoid relu leaky_relu elu silu softplus normalize pad conv1d linear "
    "mse_loss l1_loss huber_loss smooth_l1_loss margin_ranking_loss"
)

TORCH_CALLS = frozenset().union(
    _names("torch", f"{_METHODS} {_JOINS} cat cdist cosine_similarity"),
    _names("torch.Tensor", f"{_METHODS} repeat"),
    _names("torch.linalg", "norm vector_norm pinv lstsq slogdet"),
    _names("torch.nn.functional", _FUNCTIONAL),
)
EXACT_CALLS = frozenset().union(
    _names("numpy", f"{_JOINS} append cumsum roll tile convolve correlate"), _names("numpy.ndarray", "cumsum")
)
"""Those of NumPy that take arrays of exact numbers too."""
ROUNDING_CALLS = frozenset().union(
    _names("numpy", "round around rint corrcoef"),
    _names("numpy.ndarray", "round"),
    _names("numpy.linalg", "lstsq slogdet"),
)
"""On floats these give other values than their definitions, so a formula calls them too."""
NUMPY_CALLS = EXACT_CALLS | ROUNDING_CALLS | _names("numpy", "pad cov hypot logaddexp trunc")
CALLS = TORCH_CALLS | NUMPY_CALLS

_AXES = r"(\[(:|None|0)(, (:|None|0))*\])?"
_OPERAND = rf"\{{\}}{_AXES}(\.masked_fill\(\{{\}}{_AXES} != 0, -torch\.inf\))?"
_ITEM = rf"({_OPERAND}|-?\d{{1,18}}(\.\d+)?(e[-+]\d+)?|None|True|False|'[a-z]+')"
_ARGUMENT = rf"((?!out=|inplace=)[a-z_][a-z_0-9]*=)?({_ITEM}|\[{_ITEM}(, {_ITEM})*\])"


class TypedCall(NamedTuple):
    function: str
    """One of `CALLS`."""
    arguments: str
    """With `{}` for each operand. An operand has no axis of length 1, so an index puts those in."""
    part: str = ""
    """The index of one of several results, as in `[1]`, and then one that drops the axes of length 1."""

    @property
    def jumps(self) -> bool:
        return self.function.endswith(("round", "rint", "trunc"))

    @property
    def has_winner(self) -> bool:
        """Whether its gradient goes to the largest or the least entry, and so jumps at a tie."""
        return self.function.endswith((".max", ".min", ".amax", ".amin"))

    @property
    def is_singular(self) -> bool:
        """Whether some finite entries give it no value or no gradient, so that a mask may be there to hide them."""
        return self.function.endswith(("sqrt", "xlogy"))

    @property
    def is_well_formed(self) -> bool:
        fits = re.fullmatch(rf"{_ARGUMENT}(, {_ARGUMENT})*", self.arguments, re.ASCII)
        return self.function in CALLS and bool(fits and re.fullmatch(rf"(\[[01]\])?{_AXES}", self.part))
