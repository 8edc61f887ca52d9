"""How kernels are compiled: serial, without the GIL, and cached on disk where a cache can be written."""

import hashlib
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_OWN_IMPORT = re.compile(rb"^ *(?:from|import) identity_search\.([\w.]+)", re.MULTILINE)
_FOR_ANNOTATIONS = re.compile(rb"^if TYPE_CHECKING:\r?\n(?: .*\n)*", re.MULTILINE)


def kernel(function: F) -> F:
    """Fused multiply-adds are allowed: every intermediate is an integer below 2^53, so they change nothing."""
    compiled = numba.njit(function, nogil=True, error_model="numpy", fastmath={"contract"})
    with suppress(RuntimeError, OSError):  # no writable cache folder, or no source files
        compiled._cache = _KernelCache(function)
    return cast(F, compiled)


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's own cache watches only the kernel's file, though what that imports is compiled in too.

    Here the name of each cache file stands for all those sources, so no other version of them can ever be served.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        digest = _sources_digest(Path(inspect.getfile(function)))
        self._cache_file = IndexDataCacheFile(self.cache_path, f"{self._impl.filename_base}.{digest}", digest)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own would first load the whole compiler, and SciPy. Compiled kernels need only its runtime."""
        try:
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        except Exception:  # a file that is empty or cut short, as after a power cut, can fail in any way
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # on a full disk, say, the kernel is merely compiled again next time
            super().save_overload(signature, compiled)


@cache
def _sources_digest(file: Path) -> str:
    """Of this file and every file of the package that it imports when it runs, directly or not."""
    sources: dict[Path, bytes] = {}
    waiting = [file]
    while waiting:
        if (path := waiting.pop()) not in sources:
            sources[path], imported = _source_and_imports(path)
            waiting += imported
    return hashlib.sha256(b"".join(sources.values())).hexdigest()[:16]


@cache
def _source_and_imports(file: Path) -> tuple[bytes, list[Path]]:
    source, imported = file.read_bytes(), []
    for name in _OWN_IMPORT.findall(_FOR_ANNOTATIONS.sub(b"", source)):
        module = _PACKAGE.joinpath(*name.decode().split("."))
        imported += sorted(module.glob("*.py")) if module.is_dir() else [module.with_suffix(".py")]
    return source, imported
