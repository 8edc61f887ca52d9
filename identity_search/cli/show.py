"""Printing an answer."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from identity_search.emit.formats import line_width, render, require_prose
from identity_search.errors import BadInput

if TYPE_CHECKING:
    from identity_search.ir.answer import Answer


def require_options(form: str, width: str | None, explains: bool) -> None:
    """That they suit the format. Before a run, so that a slip costs nothing."""
    if explains:
        require_prose(form)
    if width is not None:
        line_width(width)
        if form != "latex":
            raise BadInput("--width is the width of LaTeX. Add --format latex")


def show(answer: "Answer", form: str, width: str | None = None, explains: bool = False) -> None:
    """The answer goes to standard output, shortened only on a terminal, and warnings to standard error."""
    from identity_search.emit import text

    if form == "text" and sys.stdout.isatty() and not explains:
        click.echo(text.render(answer, summary=True).rstrip("\n"))
    else:
        click.echo(render(answer, form, width, explains), nl=False)
    show_warnings(each for result in (answer, *answer.others) for each in result.warnings)


def show_warnings(warnings: Iterable[str]) -> None:
    for warning in dict.fromkeys(warnings):
        click.echo(f"Warning: {warning}", err=True)
