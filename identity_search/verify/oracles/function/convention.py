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

from identity_search.ir.signature import Layout, Signature, joined_lengths
from identity_search.read.source.bound import BoundFunction
from identity_search.read.source.captured import is_module


class Passing(NamedTuple):
    """How one argument is passed."""

    container: type | None = None
    """None for a NumPy array."""
    dtype: str = "float64"
    labels: tuple[int, ...] = ()
    """For each axis of a pandas object, 0 if its labels are 0, 1, 2, ..., and else a number that equal labels share."""
    device: str = "cpu"
    layout: Any = None
    """Of a sparse tensor."""
    requires_grad: bool = False
    unit_axes: tuple[int, ...] = ()
    """The places of axes of length 1 that are passed beside the declared ones, as that of a column is."""
    layout_of_axes: Layout = ()
    """As declared."""

    @property
    def is_tensor(self) -> bool:
        return self.container is not None and self.container.__module__.startswith("torch")

    def of(self, array: NDArray[Any]) -> Any:
        """A copy of the array, in this form. Exact and complex entries stay so."""
        keeps_type = array.dtype == object or (array.dtype.kind == "c" and "complex" not in self.dtype)
        array = array.astype(array.dtype if keeps_type else self.dtype.replace("bfloat16", "float32"))
        array = np.expand_dims(array.reshape(joined_lengths(array.shape, self.layout_of_axes)), self.unit_axes)
        if self.container is None:
            return array[()]
        if self.is_tensor:
            import torch

            tensor = torch.as_tensor(
                array, dtype=torch.bfloat16 if self.dtype == "bfloat16" else None, device=self.device
            )
            return (tensor.to_sparse(layout=self.layout) if self.layout else tensor).requires_grad_(self.requires_grad)
        if self.labels:
            labels = map(_sample_labels, self.labels, array.shape)
            return self.container(array, *labels, **({"name": "sample"} if array.ndim == 1 else {}))
        return self.container(array.tolist() if self.container in (list, tuple) else array)


Convention: TypeAlias = tuple[Passing, ...]
"""For each input that is not an `integer`."""


def conventions(function: Callable[..., Any], signature: Signature, shown: Convention | None) -> list[Convention]:
    """The ways to try, the likeliest first. `shown` is that of an example, whose containers are kept.

    Entries are float64 unless the function refuses that: `A & B` needs integers, and `torch.eye(n) @ A` float32.
    """
    kinds = [[Passing()] * len(signature.inputs)]
    if shown is not None:
        kinds = [[Passing(each.container, labels=each.labels, unit_axes=each.unit_axes) for each in shown]]
    elif torch := sys.modules.get("torch"):  # a function that needs it has had it imported
        kinds.insert(0 if _mentions_torch(function) else 1, [Passing(torch.Tensor)] * len(signature.inputs))
    has_booleans = any(each.dtype == "bool" for each in shown or ())
    found = []
    for passings in kinds:
        has_tensor = any(each.is_tensor for each in passings)
        for real in ("float64", "float32") if has_tensor else ("float64",):
            for binary in (real, "bool") if has_booleans else (real, "int64", "bool"):
                dtypes = [binary if declared.binary else real for declared in signature.inputs]
                found.append(tuple(each._replace(dtype=dtype) for each, dtype in zip(passings, dtypes, strict=True)))
    return [as_declared(each, signature) for each in dict.fromkeys(found)]


def as_declared(convention: Convention, signature: Signature) -> Convention:
    """With the axes joined that the declarations join."""
    pairs = zip(convention, signature.inputs, strict=True)
    return tuple(passing._replace(layout_of_axes=declared.layout) for passing, declared in pairs)


def as_array(result: Any) -> NDArray[Any]:
    """What a function returned, from whichever library."""
    if hasattr(result, "toarray"):
        return np.asarray(result.toarray())
    if hasattr(result, "detach"):
        dense = result.to_dense()
        return np.asarray((dense.float() if "bfloat16" in str(dense.dtype) else dense).numpy(force=True))
    if isinstance(result, list) and any(hasattr(item, "detach") for item in result):
        return np.array(list(map(as_array, result)))
    return np.asarray(result)


def _sample_labels(number: int, length: int) -> NDArray[Any] | None:
    """Positions in another order, so that a function which looks up or aligns labels gives other values."""
    return np.random.default_rng([number, length]).permutation(length) if number else None


def _mentions_torch(function: Callable[..., Any]) -> bool:
    """In an annotation, or through a name that it uses."""
    function = function.function if isinstance(function, BoundFunction) else function
    if is_module(getattr(function, "__self__", function)):
        return True
    if not inspect.isroutine(function) or not hasattr(function, "__code__"):
        return False
    variables = inspect.getclosurevars(function)
    used = [*variables.globals.values(), *variables.nonlocals.values()]
    modules = [each.__name__ if inspect.ismodule(each) else getattr(each, "__module__", None) for each in used]
    is_annotated = any("Tensor" in str(each) for each in function.__annotations__.values())
    return is_annotated or any(str(module).partition(".")[0] == "torch" for module in modules)
