"""NumPy with its irrational functions replaced by precise ones, so that exported code can run on precise numbers."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from identity_search.verify.precise.entries import FUNCTIONS
from identity_search.verify.precise.gauss_jordan import OF_MATRICES
from identity_search.verify.precise.number import Precise, entrywise, precise

_CORE_AXES = {"inv": "(a,b)->(b,a)", "pinv": "(a,b)->(b,a)", "det": "(a,b)->()"}
_AS_THEY_ARE = ("abs", "maximum", "minimum", "float16", "float32")
"""NumPy's own work on any objects, and leave positions as integers. The last two are dtypes there."""


def _of_entries(name: str, *arrays: Any) -> Any:
    if name == "sign" and np.asarray(arrays[0]).dtype != object:
        return np.sign(*arrays)
    return entrywise(FUNCTIONS[name], *arrays)[()]


def _of_matrices(name: str, *arrays: Any) -> Any:
    axes = _CORE_AXES.get(name) or ("(a,a),(a)->(a)" if np.ndim(arrays[1]) == 1 else "(a,a),(a,b)->(a,b)")
    looped = np.vectorize(lambda *each: OF_MATRICES[name](*each)[()], [object], signature=axes)
    return looped(*map(precise, arrays))[()]


def _test(holds: Callable[[Any], bool], array: Any) -> Any:
    return entrywise(holds, array).astype(bool)[()]


class _WidestType:
    """Stands for `np.float64`, both as a dtype and as what makes a number."""

    dtype = np.dtype(object)
    __call__ = staticmethod(Precise.of)


class PreciseNumPy:
    """Stands where the code has `np`."""

    linalg = SimpleNamespace(**vars(np.linalg) | {name: partial(_of_matrices, name) for name in OF_MATRICES})
    float64 = _WidestType()
    isfinite = staticmethod(partial(_test, lambda entry: entry.is_finite))
    isnan = staticmethod(partial(_test, lambda entry: entry != entry))

    def __getattr__(self, name: str) -> Any:
        if name == "pi":
            return FUNCTIONS[name]()
        return partial(_of_entries, name) if name in FUNCTIONS and name not in _AS_THEY_ARE else getattr(np, name)
