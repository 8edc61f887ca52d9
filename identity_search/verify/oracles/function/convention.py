"""How a function takes its arguments: as NumPy's arrays of floats, or as tensors, lists, sparse matrices and so on.

One line of code can mean different things for each. `A * A` is a matrix product for SciPy's matrices, and `x.var()`
divides by n - 1 for tensors. So a function is called with what its user would pass.
"""

import inspect
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from identity_search.ir.signature import Signature


class Passing(NamedTuple):
    """How one argument is passed."""

    container: type | None = None
    """None for a NumPy array."""
    dtype: str = "float64"

    @property
    def is_tensor(self) -> bool:
        return self.container is not None and self.container.__module__.startswith("torch")

    def of(self, array: NDArray[Any]) -> Any:
        """A copy of the array, in this form. Exact and complex entries stay so."""
        keeps_type = array.dtype.kind in "Oc"
        array = array.astype(array.dtype if keeps_type else self.dtype)
        if self.container is None:
            return array[()]
        if self.is_tensor:
            import torch

            return torch.as_tensor(array)
        return self.container(array.tolist() if self.container in (list, tuple) else array)


Convention: TypeAlias = tuple[Passing, ...]
"""For each input that is not an `integer`."""


def conventions(function: Callable[..., Any], signature: Signature, shown: Convention | None) -> list[Convention]:
    """The ways to try, the likeliest first. `shown` is that of an example, whose containers are kept.

    Entries are float64 unless the function refuses that: `A & B` needs integers, and `torch.eye(n) @ A` float32.
    """
    kinds: list[list[type | None]] = [[None] * len(signature.inputs)]
    if shown is not None:
        kinds = [[each.container for each in shown]]
    elif torch := sys.modules.get("torch"):  # a function that needs it has had it imported
        kinds.insert(0 if _mentions_torch(function) else 1, [torch.Tensor] * len(signature.inputs))
    has_booleans = any(each.dtype == "bool" for each in shown or ())
    found = []
    for containers in kinds:
        has_tensor = any(Passing(container).is_tensor for container in containers)
        for real in ("float64", "float32") if has_tensor else ("float64",):
            for binary in (real, "bool") if has_booleans else (real, "int64", "bool"):
                dtypes = [binary if declared.binary else real for declared in signature.inputs]
                found.append(tuple(map(Passing, containers, dtypes)))
    return list(dict.fromkeys(found))


def as_array(result: Any) -> NDArray[Any]:
    """What a function returned, from whichever library."""
    if hasattr(result, "toarray"):
        return np.asarray(result.toarray())
    if hasattr(result, "detach"):
        return np.asarray(result.to_dense().numpy(force=True))
    return np.asarray(result)


def _mentions_torch(function: Callable[..., Any]) -> bool:
    """In an annotation, or through a name that it uses."""
    if not inspect.isroutine(function) or not hasattr(function, "__code__"):
        return False
    variables = inspect.getclosurevars(function)
    used = [*variables.globals.values(), *variables.nonlocals.values()]
    modules = [each.__name__ if inspect.ismodule(each) else getattr(each, "__module__", None) for each in used]
    is_annotated = any("Tensor" in str(each) for each in function.__annotations__.values())
    return is_annotated or any(str(module).partition(".")[0] == "torch" for module in modules)
