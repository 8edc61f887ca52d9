"""Progress in a notebook: one line under the cell, which is cleared when the work ends."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from identity_search.budget import Budget

REFRESH_SECONDS = 0.5
"""Work that ends sooner shows nothing."""


@contextmanager
def shown_in_notebook(budget: Budget) -> Iterator[None]:
    """Outside a Jupyter kernel this does nothing."""
    ipython = sys.modules.get("IPython")
    if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
        yield
        return

    line = ipython.display.display({"text/plain": ""}, raw=True, display_id=True)
    latest = "starting"
    ended = threading.Event()

    def note(status: str) -> None:
        nonlocal latest
        latest = status

    def refresh() -> None:
        while not ended.wait(REFRESH_SECONDS):
            line.update({"text/plain": f"{budget.elapsed:.0f} s: {latest}"}, raw=True)

    budget.progress = note
    thread = threading.Thread(target=refresh, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        line.update({"text/plain": ""}, raw=True)
