"""End the process when --timeout goes unheeded, as it does while a kernel is compiled.

Files are written atomically and checkpoints survive a kill, so nothing is lost that an orderly end would have saved
more than a second ago.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from identity_search.cli.interrupts import GRACE, end_process

if TYPE_CHECKING:
    from identity_search.budget import Budget

OWN_PROCESS = "own process"
"""The context's object when the command is the whole process, and not a call from other code."""


@contextmanager
def deadline(budget: "Budget", verdict: str = "Not found") -> Iterator[None]:
    """End the process if the block is still running shortly after the budget's time is up."""
    seconds = min(max(budget.remaining, 0) + GRACE, threading.TIMEOUT_MAX)
    timer = threading.Timer(seconds, end_process, (1, f"{verdict}: {budget.out_of_time()}\n"))
    if click.get_current_context().obj == OWN_PROCESS:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
