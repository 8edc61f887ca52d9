"""How kernels are compiled: serial, without the GIL, and cached on disk where a cache can be written."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Fused multiply-adds are allowed: every intermediate is an integer below 2^53, so they change nothing."""
    compiled = numba.njit(function, nogil=True, error_model="numpy", fastmath={"contract"})
    with suppress(RuntimeError):  # no writable cache folder
        compiled.enable_caching()
    return cast(F, compiled)
