"""End the process when Ctrl-C or --timeout goes unheeded, as they do while a kernel is compiled.

Files are written atomically and checkpoints survive a kill, so nothing is lost that an orderly end would have saved
more than a second ago.
"""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from identity_search.budget import Budget

OWN_PROCESS = "own process"
"""The context's object when the command is the whole process, and not a call from other code."""

_GRACE = 0.7
"""Seconds for an orderly end to come first, short enough that the process still ends within one."""
_RESTORE_TERMINAL = "\r\x1b[K\x1b[?25h"


def heed_interrupts(status: int) -> None:
    """From now on, end the process with `status` shortly after Ctrl-C, whatever the main thread is doing.

    Python runs a handler only between steps of the main thread, but writes to the wakeup socket at once.
    """
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())

    def watch() -> None:
        while receiver.recv(1)[0] != signal.SIGINT:
            pass
        time.sleep(_GRACE)
        _end(status, "")

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def deadline(budget: "Budget", verdict: str = "Not found") -> Iterator[None]:
    """End the process if the block is still running shortly after the budget's time is up."""
    seconds = min(max(budget.remaining, 0) + _GRACE, threading.TIMEOUT_MAX)
    timer = threading.Timer(seconds, _end, (1, f"{verdict}: {budget.out_of_time()}\n"))
    if click.get_current_context().obj == OWN_PROCESS:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _end(status: int, message: str) -> None:
    try:
        print(_RESTORE_TERMINAL * sys.stderr.isatty() + message, end="", file=sys.stderr, flush=True)
    finally:
        os._exit(status)
