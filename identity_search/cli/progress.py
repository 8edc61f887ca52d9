"""Progress on standard error: a live line on a terminal, and nothing in a pipe."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(label: str = "") -> Iterator[Callable[[str], None]]:
    """Gives the function that sets the status after `label`. Also says, once, if kernels have to be compiled."""
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        is_given = False

        def on_start(self, _: object) -> None:
            if not self.is_given:
                self.is_given = True
                print("Compiling kernels. They are cached, so later runs start at once.", file=sys.stderr)

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        if not sys.stderr.isatty():
            yield lambda _: None
            return
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        columns = (SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
        console = Console(stderr=True)
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
            task = display.add_task("starting", total=None)
            yield lambda status: display.update(task, description=label + status)
