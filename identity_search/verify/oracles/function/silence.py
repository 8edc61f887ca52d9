"""Discarding what one thread prints and warns, while the other threads of the process are still heard.

`redirect_stdout` and `catch_warnings` act on the whole process, and two that overlap restore each other's state.
"""

import io
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, TextIO

_silent_threads: list[threading.Thread] = []
_lock = threading.Lock()


@contextmanager
def silence_output(thread: threading.Thread) -> Iterator[None]:
    """Standard output carries the answer, and probing provokes warnings that the user's own calls would not."""
    with _lock:
        _silent_threads.append(thread)
        if not isinstance(sys.stdout, _SelectiveStream):
            sys.stdout = _selective(sys.stdout)
        warnings.simplefilter("ignore", _OnSilentThread)
    try:
        yield
    finally:
        with _lock:
            _silent_threads.remove(thread)
            if not _silent_threads:
                _restore()


def _restore() -> None:
    """If other code has replaced the stream or the filters since, ours may stay behind. They then change nothing."""
    if isinstance(sys.stdout, _SelectiveStream):
        sys.stdout = sys.stdout.original
    with suppress(ValueError):
        warnings.filters.remove(("ignore", None, _OnSilentThread, None, 0))  # type: ignore[attr-defined]


def _is_silent() -> bool:
    return threading.current_thread() in _silent_threads


class _Sink(io.BytesIO):
    def write(self, data: Any) -> int:
        return len(data)


class _SelectiveStream:
    """A sink to a silent thread, and the original stream to any other."""

    def __init__(self, original: TextIO | None) -> None:
        self.original = original
        self._sink = io.TextIOWrapper(_Sink(), encoding="utf-8")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sink if self.original is None or _is_silent() else self.original, name)


# The recent ones are kept alive: `print` holds no reference to sys.stdout, and crashes if it is freed in mid-call.
_selective = lru_cache(maxsize=8)(_SelectiveStream)


class _MatchesByThread(type):
    def __subclasscheck__(cls, _: type) -> bool:
        return _is_silent()


class _OnSilentThread(Warning, metaclass=_MatchesByThread):
    """As the category of a filter, it matches every warning of a silent thread, and no other."""
