"""The `export` command."""

import sys
from pathlib import Path

import click

from identity_search.cli.show import require_options, show
from identity_search.emit.formats import FORMATS, PICTURES, render
from identity_search.errors import BadInput
from identity_search.files import require_apart, require_writable, write_atomically

_BY_SUFFIX = {".tex": "latex", ".json": "json", ".py": "numpy", ".m": "matlab", ".svg": "svg", ".png": "png"}


@click.command()
@click.argument("result", type=click.Path(path_type=Path))
@click.option("--format", "form", type=click.Choice(FORMATS + PICTURES), help="Default: by --out's suffix, or text.")
@click.option("--out", type=click.Path(path_type=Path), help="Write to this file instead of standard output.")
@click.option("--width", metavar="page|column|POINTS", help="Of a line of LaTeX (default: page).")
@click.option("--explain", is_flag=True, help="Also show the derivation, step by step, in text or LaTeX.")
def export(result: Path, form: str | None, out: Path | None, width: str | None, explain: bool) -> None:
    """Print a saved RESULT in another format, or draw it."""
    from identity_search.store.result_file import load

    answer = load(result)
    form = form or _BY_SUFFIX.get(out.suffix.lower() if out else "", "text")
    require_options(form, width, explain)
    if out:
        require_writable(out)
        require_apart(out, result if form != "json" else None)
    if form in PICTURES:
        from identity_search.emit.drawing import draw

        if out:
            write_atomically(out, draw(answer, form))
        elif form == "png" and sys.stdout.isatty():
            raise BadInput("a PNG cannot be shown on a terminal. Add --out picture.png")
        else:
            click.echo(draw(answer, form), nl=False)
    elif out:
        write_atomically(out, render(answer, form, width, explain).encode())
    else:
        show(answer, form, width, explain)
