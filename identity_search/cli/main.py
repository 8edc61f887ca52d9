"""The `identity-search` command, and the exit status of each kind of failure."""

import gc
import io
import os
import sys
from pathlib import Path
from typing import Any

import click

from identity_search.cli.backstop import OWN_PROCESS
from identity_search.cli.bench import bench
from identity_search.cli.check import check
from identity_search.cli.export import export
from identity_search.cli.find import find
from identity_search.cli.gallery import gallery
from identity_search.cli.interrupts import INTERRUPTED, heed_interrupts
from identity_search.cli.listing import listing
from identity_search.cli.train import train
from identity_search.errors import BadInput, InternalError, NotFound

NOT_FOUND, BAD_INPUT, INTERNAL_ERROR = 1, 2, 70


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """As the whole process, and not as a call from other code."""
        # A stream that the shell closed is None.
        sys.stdout, sys.stderr = (stream or Path(os.devnull).open("w") for stream in (sys.stdout, sys.stderr))  # noqa: SIM115
        heed_interrupts()
        gc.set_threshold(5_000_000)  # a large answer is millions of tuples, and few cycles: collecting took a quarter
        sys.setswitchinterval(0.0005)  # or a thread waits 5 ms between two kernels while another runs Python
        try:
            # On Windows, click would take the declaration x[n] for a pattern of file names.
            return self.main(*args, obj=OWN_PROCESS, windows_expand_args=False, **kwargs)
        finally:
            gc.freeze()  # or Python spends half a second on Numba's garbage before it exits

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BadInput as error:
            status, message = BAD_INPUT, f"Error: {error}"
        except NotFound as error:
            status, message = NOT_FOUND, f"Not found: {error}"
        except MemoryError:
            status, message = NOT_FOUND, "Not found: the machine's memory ran out. Lower --memory to narrow the search"
        except BrokenPipeError:
            raise  # the reader has had enough, and click ends quietly
        except OSError as error:
            status, message = BAD_INPUT, f"Error: {error}. Check the paths, and the free space where the output goes"
        except InternalError as error:
            status, message = INTERNAL_ERROR, f"INTERNAL ERROR: {error}. No answer is given. Please report this command"
        except KeyboardInterrupt:
            status, message = INTERRUPTED, "Interrupted"
        click.echo(message, err=True)
        raise click.exceptions.Exit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="identity-search")
def main() -> None:
    """Turn a slow sum into an exactly equal formula of lower complexity.

    \b
    identity-search find --target rbm1 --k 3
    identity-search find "sum(A @ B)" -i "A[n,m]" -i "B[m,p]"
    identity-search find --python slow.py:f -i "x[n]"
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


for command in (find, check, export, train, listing, gallery, bench):
    main.add_command(command)
