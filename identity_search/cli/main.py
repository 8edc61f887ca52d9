"""The `identity-search` command, and the exit status of each kind of failure."""

import io
import sys
from typing import Any

import click

from identity_search.cli.bench import bench
from identity_search.cli.check import check
from identity_search.cli.export import export
from identity_search.cli.find import find
from identity_search.cli.gallery import gallery
from identity_search.cli.listing import listing
from identity_search.cli.train import train
from identity_search.errors import BadInput, InternalError, NotFound

NOT_FOUND, BAD_INPUT, INTERNAL_ERROR, INTERRUPTED = 1, 2, 70, 130


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BadInput as error:
            status, message = BAD_INPUT, f"Error: {error}"
        except NotFound as error:
            status, message = NOT_FOUND, f"Not found: {error}"
        except MemoryError:
            status, message = NOT_FOUND, "Not found: the machine's memory ran out. Lower --memory to narrow the search"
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
