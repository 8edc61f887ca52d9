"""Turn a slow sum into an exactly equal formula of lower complexity.

>>> identity = identity_search.find("sum(A @ B)", ["A[n,m]", "B[m,p]"])

The names in `__all__` are the public interface. Every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from identity_search.errors import BadInput, IdentitySearchError, InternalError, NotFound

if TYPE_CHECKING:
    from identity_search.api.functions import check, find, load, train
    from identity_search.api.identity import Identity
    from identity_search.search.scorer import Scorer

__all__ = [
    "BadInput",
    "Identity",
    "IdentitySearchError",
    "InternalError",
    "NotFound",
    "Scorer",
    "check",
    "find",
    "load",
    "train",
]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that `identity-search --help` waits for neither NumPy nor Numba."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("identity_search.api.functions"), name)


def __dir__() -> list[str]:
    return __all__
