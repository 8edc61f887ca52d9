"""Keeping standard output for the answer while a user's Python runs."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_STDOUT = 1


@contextmanager
def mute_output(python: str | None) -> Iterator[None]:
    """With --python, discard all that the process writes, as compiled code, other threads and child processes do.

    The library silences only the thread that calls the function, since the rest of the process is not its own.
    """
    with ExitStack() as stack:
        if python is not None:
            sys.stdout.flush()
            saved = os.dup(_STDOUT)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, _STDOUT)
            stack.callback(sys.stdout.flush)
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), _STDOUT)
        yield
