"""Giving an export's result the container that the function's has, as a list, a Python float or a Series."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from identity_search.verify.oracles.function.convention import as_array

Wrapper: TypeAlias = Callable[[Any, Sequence[Any]], Any]
"""From the export's result and the inputs, to the function's result."""

_NUMBERS = (bool, int, float, complex)


def wrapper_like(wanted: Any, got: Any, inputs: Sequence[Any]) -> Wrapper | None:
    """From what the function and the export gave on these inputs. None if no wrapper turns one into the other."""
    if isinstance(wanted, tuple):
        if not isinstance(got, tuple) or len(got) != len(wanted):
            return None
        parts = [wrapper_like(*pair, inputs) for pair in zip(wanted, got, strict=True)]
        return None if None in parts else partial(_as_tuple, getattr(type(wanted), "_make", tuple), parts)
    if type(wanted) is type(got) and type(got) in (list, *_NUMBERS):
        return _unchanged if as_array(wanted).shape == as_array(got).shape else None
    if hasattr(wanted, "detach") or hasattr(got, "detach"):
        return _tensor_wrapper(wanted, got)
    if hasattr(wanted, "toarray") or hasattr(got, "toarray"):
        is_alike = hasattr(wanted, "toarray") and hasattr(got, "toarray") and wanted.shape == got.shape
        return partial(_as_sparse, type(wanted), wanted.dtype) if is_alike else None
    if type(wanted) in _NUMBERS:
        return partial(_as_number, np.asarray(wanted).dtype) if np.shape(got) == () else None
    if isinstance(wanted, list):
        is_flat = not any(isinstance(item, np.ndarray) for item in wanted)
        return (_as_list if is_flat else _as_rows) if np.shape(wanted) == np.shape(got) else None
    if np.shape(wanted) != np.shape(got):
        return None
    if type(wanted) is np.ndarray or isinstance(wanted, np.generic):
        return partial(_as_array, wanted.dtype)
    return _labels_wrapper(wanted, inputs) if hasattr(wanted, "iloc") else None


def _tensor_wrapper(wanted: Any, got: Any) -> Wrapper | None:
    if not hasattr(got, "detach"):
        return None
    if type(wanted) in _NUMBERS:
        return (lambda result, _: result.item()) if got.ndim == 0 else None
    if isinstance(wanted, list):
        return _as_list if np.shape(wanted) == got.shape and not any(hasattr(x, "detach") for x in wanted) else None
    if not hasattr(wanted, "detach") or (wanted.shape, wanted.layout, wanted.device) != (
        got.shape,
        got.layout,
        got.device,
    ):
        return None
    return partial(_as_tensor, wanted.dtype)


def _labels_wrapper(wanted: Any, inputs: Sequence[Any]) -> Wrapper | None:
    """Each axis has to have the labels of an axis of an input."""
    sources = []
    for labels in wanted.axes:
        axes = ((place, axis) for place, each in enumerate(inputs) for axis in range(len(getattr(each, "axes", ()))))
        sources.append([(place, axis) for place, axis in axes if inputs[place].axes[axis].equals(labels)][:1])
    if not all(sources):
        return None
    named = [
        place
        for place, each in enumerate(inputs)
        if wanted.ndim == 1 and wanted.name is not None and getattr(each, "name", None) == wanted.name
    ]
    kind, dtype = type(wanted), wanted.to_numpy().dtype

    def with_labels(result: Any, inputs: Sequence[Any]) -> Any:
        name = {"name": inputs[named[0]].name} if named else {}
        return kind(_as_array(dtype, result), *(inputs[place].axes[axis] for [(place, axis)] in sources), **name)

    return with_labels


def _unchanged(result: Any, _: object) -> Any:
    return result


def _as_tuple(make: Callable[..., Any], parts: Sequence[Any], results: Any, inputs: Sequence[Any]) -> Any:
    return make([wrap(result, inputs) for wrap, result in zip(parts, results, strict=True)])


def _as_tensor(dtype: Any, result: Any, _: object) -> Any:
    return result if result.dtype == dtype else result.to(dtype)


def _as_sparse(kind: type, dtype: np.dtype[Any], result: Any, _: object) -> Any:
    return kind(result, dtype=dtype)


def _as_array(dtype: np.dtype[Any], result: Any, _: object = None) -> Any:
    """Nothing is truncated: `max(0, total)` is an integer on some inputs only."""
    array = np.asarray(result)
    if array.dtype == dtype:
        return array if array.ndim else array[()]
    try:
        with np.errstate(invalid="ignore"):
            cast = array.astype(dtype) if dtype.kind == "c" or array.dtype.kind != "c" else array
    except OverflowError:
        return result
    return cast[()] if dtype.kind in "fc" or np.array_equal(cast, array) else result


def _as_number(dtype: np.dtype[Any], result: Any, _: object) -> Any:
    number = _as_array(dtype, result)
    return number.item() if isinstance(number, np.generic) else number


def _as_list(result: Any, _: object) -> Any:
    return result.tolist()


def _as_rows(result: Any, _: object) -> Any:
    return list(result)
