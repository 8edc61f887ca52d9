"""Ctrl-C ends the process within a second, with no traceback, whatever it is doing."""

import functools
import os
import signal
import sys
from types import FrameType

INTERRUPTED = 130
GRACE = 0.7
"""Seconds for an orderly end to come first, short enough that the process still ends within one."""
_RESTORE_TERMINAL = "\r\x1b[K\x1b[?25h"


@functools.cache  # once is enough
def heed_interrupts() -> None:
    """Python runs a handler only between steps of the main thread, but writes to the wakeup socket at once."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a shell has a background job ignore it
        signal.signal(signal.SIGINT, _interrupt)
    import socket
    import threading
    import time

    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())

    def watch() -> None:
        while receiver.recv(1)[0] != signal.SIGINT:
            pass
        time.sleep(GRACE)
        end_process(INTERRUPTED, "")

    threading.Thread(target=watch, daemon=True).start()


def _interrupt(_: int, frame: FrameType | None) -> None:
    """A command ends in order, except in an import: libraries turn a KeyboardInterrupt there into other errors."""
    modules = set()
    while frame:
        modules.add(frame.f_globals.get("__name__"))
        frame = frame.f_back
    if "identity_search.cli.main" not in modules or "importlib._bootstrap" in modules:
        end_process(INTERRUPTED, "Interrupted\n")
    raise KeyboardInterrupt


def end_process(status: int, message: str) -> None:
    try:
        print(_RESTORE_TERMINAL * sys.stderr.isatty() + message, end="", file=sys.stderr, flush=True)
    finally:
        os._exit(status)
